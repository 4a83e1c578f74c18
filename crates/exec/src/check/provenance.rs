//! Which parameters and variables each global address derives from, and so which allocations a launch can write.

use cardless_ptx::ir::{
    self, AsyncOp, BinaryOp, Function, Instruction, Memories, Op, Operand, Space, Transfer, Type, VariableId,
};

use super::launch::CheckedLaunch;

/// A bit for each source that a value may derive from.
type Sources = u64;
/// It was loaded from memory, say.
const UNKNOWN: Sources = 1 << 63;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// At this offset.
    Parameter(usize),
    Variable(VariableId),
}

#[derive(Default)]
pub(super) struct Provenance {
    sources: Vec<Source>,
    /// Each different set of sources that an access has.
    pub(super) loads: Vec<Sources>,
    pub(super) stores: Vec<Sources>,
    pub(super) atomics: Vec<Sources>,
}

impl Provenance {
    pub(super) fn of(kernel: &ir::Kernel) -> Self {
        let mut found = Self::default();
        for function in &kernel.functions {
            let registers = found.trace(function);
            for instruction in function.instructions() {
                let address = || instruction.operands[0].as_register().map_or(0, |it| registers[it.index()]);
                let (list, sources) = match instruction.op {
                    Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) if access.space.window().is_some() => {
                        continue;
                    }
                    Op::Load(_) => (&mut found.loads, address()),
                    Op::Store(_) | Op::Async(AsyncOp::Bulk(Transfer::ToGlobal, _)) => (&mut found.stores, address()),
                    Op::Atomic(..) => (&mut found.atomics, address()),
                    Op::Call(_) | Op::CallIndirect | Op::Async(AsyncOp::Wait { .. }) => continue,
                    op if op.effects().writes.overlaps(Memories::GLOBAL) => (&mut found.stores, UNKNOWN),
                    op if op.effects().reads.overlaps(Memories::GLOBAL) => (&mut found.loads, UNKNOWN),
                    _ => continue,
                };
                if sources != 0 && !list.contains(&sources) {
                    list.push(sources);
                }
            }
        }
        found
    }

    fn trace(&mut self, function: &Function) -> Vec<Sources> {
        let (mut registers, mut has_changed) = (vec![0; function.registers.len()], true);
        while std::mem::take(&mut has_changed) {
            for instruction in function.instructions() {
                for (index, &result) in
                    instruction.results.iter().enumerate().filter(|(_, it)| function.type_of(**it) == Type::B64)
                {
                    let sources = registers[result.index()] | self.of_result(instruction, index, &registers);
                    has_changed |= std::mem::replace(&mut registers[result.index()], sources) != sources;
                }
            }
        }
        registers
    }

    fn of_result(&mut self, instruction: &Instruction, index: usize, registers: &[Sources]) -> Sources {
        use BinaryOp::*;
        let operands = instruction.operands.iter().filter_map(|operand| operand.as_register());
        match (instruction.op, &instruction.operands[..]) {
            (Op::Load(access), &[Operand::Constant(_, base)]) if access.space == Space::Parameter => {
                self.bit(Source::Parameter((base as u32).wrapping_add_signed(access.offset) as usize + 8 * index))
            }
            (Op::Address(variable), _) => self.bit(Source::Variable(variable)),
            // A constant upper word names shared or local memory.
            (Op::Binary(Join), [_, Operand::Register(_)]) => UNKNOWN,
            (Op::Binary(Mul | DivSigned | DivUnsigned | RemSigned | RemUnsigned | ShiftLeft), _) => 0,
            (op, _) if op.is_arithmetic() => operands.fold(0, |all, register| all | registers[register.index()]),
            _ => UNKNOWN,
        }
    }

    fn bit(&mut self, source: Source) -> Sources {
        let index = self.sources.iter().position(|&known| known == source).unwrap_or(self.sources.len());
        if index == self.sources.len() && index < 63 {
            self.sources.push(source);
        }
        1 << index
    }

    /// The starts of the allocations that these `accesses` may reach. `None` if they may reach any.
    pub(super) fn allocations(&self, accesses: &[Sources], checked: &CheckedLaunch<'_>) -> Option<Vec<u64>> {
        let (launch, mut starts) = (checked.launch, Vec::new());
        for &sources in accesses {
            let (mut has_target, own) =
                (false, self.sources.iter().enumerate().filter(|(bit, _)| sources >> bit & 1 != 0));
            for (_, source) in own {
                let address = match *source {
                    Source::Parameter(offset) => u64::from_le_bytes(*launch.parameters.get(offset..)?.first_chunk()?),
                    Source::Variable(variable) => *launch.variables.get(variable.index())?,
                };
                let start = checked.entry_at(address).map(|entry| entry.range().start);
                // A null pointer is an output that the launch does without.
                has_target |= start.is_some() || address == 0;
                starts.extend(start);
            }
            if !has_target || sources & UNKNOWN != 0 {
                return None;
            }
        }
        Some(starts)
    }
}
