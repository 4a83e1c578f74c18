//! Makes a loop that may wait yield in every round. Takes and leaves structured SSA.
//!
//! Any loop lets other groups and blocks run, because compiled code is preempted in it. A yield does so at once, and
//! also lets the other lanes of its own group pass.

use rustc_hash::FxHashSet;

use super::structure::Structure;
use crate::ir::{BlockId, Builder, Function, Instruction, Memories, Op, Operand, Order, PhaseOp, Register, Waits};

pub(super) fn add_yields(function: &mut Function, structure: &Structure) {
    for header in function.block_ids() {
        let Some(latch) = structure.latch(header) else { continue };
        let Some(op) = (Loop { function, structure, header, latch }).pause() else { continue };
        let last = function[structure.parent(latch)].instructions.last();
        let location = last.map(|instruction| instruction.location).unwrap_or_default();
        Builder { function, block: latch, location }.push(op, &[], &[]);
    }
}

#[derive(Default)]
struct Registers(FxHashSet<Register>);

impl Registers {
    fn has_any<'a>(&self, values: impl IntoIterator<Item = &'a Operand>) -> bool {
        values.into_iter().filter_map(|value| value.as_register()).any(|register| self.0.contains(&register))
    }
}

/// Whether a load or an atomic gives a value that another thread may have written.
fn reads_others(instruction: &Instruction) -> bool {
    let effects = instruction.op.effects();
    effects.reads.overlaps(Memories::GLOBAL | Memories::CLUSTER)
        && effects.may_fault
        && !effects.has_state
        && !instruction.results.is_empty()
}

struct Loop<'a> {
    function: &'a Function,
    structure: &'a Structure,
    header: BlockId,
    latch: BlockId,
}

impl Loop<'_> {
    fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.structure.body(self.header).flat_map(|block| &self.function[block].instructions)
    }

    fn always_runs(&self, block: BlockId) -> bool {
        self.structure.is_under(self.latch, block)
    }

    /// What should end each round.
    fn pause(&self) -> Option<Op> {
        let yields = |block: BlockId| self.function[block].instructions.iter().any(|each| each.op == Op::Yield);
        if self.structure.body(self.header).any(|block| self.always_runs(block) && yields(block)) {
            return None;
        }
        // Older code waits with plain loads beside a fence or a sleep, or with nothing else to do.
        let pauses = |op: Op| matches!(op, Op::Fence(..)) || op.effects().waits == Waits::Turn;
        let plain_loads_poll = self.instructions().any(|each| pauses(each.op)) || self.only_rereads();
        let polls = |instruction: &Instruction| {
            let order = instruction.op.effects().order;
            let skips_cache = matches!(instruction.op, Op::Load(access) if access.skips_cache);
            reads_others(instruction)
                && (order.is_strong() || skips_cache || (order == Order::Weak && plain_loads_poll))
        };
        if self.end_depends_on(polls) {
            return Some(Op::Yield);
        }
        let reads_clock = |each: &Instruction| each.op.effects().reads_clock && !each.op.effects().has_state;
        self.end_depends_on(reads_clock).then_some(Op::Phase(PhaseOp::Delay))
    }

    /// Whether every round reads the same places, and writes nothing that others see.
    fn only_rereads(&self) -> bool {
        let mut changing = Registers::default();
        let writes = self.instructions().fold(Memories::NONE, |all, each| all | each.op.effects().writes);
        !writes.overlaps(Memories::GLOBAL | Memories::CLUSTER)
            && self.structure.body(self.header).all(|block| {
                changing.0.extend(self.function[block].phis.iter().map(|phi| phi.result));
                self.function[block].instructions.iter().all(|instruction| {
                    let changes = changing.has_any(&instruction.operands);
                    if changes || instruction.op.effects().reads.overlaps(writes) {
                        changing.0.extend(&instruction.results);
                    }
                    !(changes && reads_others(instruction))
                })
            })
    }

    /// Follows the sources' results through registers, branches and the block's own memory.
    fn end_depends_on(&self, is_source: impl Fn(&Instruction) -> bool) -> bool {
        if !self.instructions().any(&is_source) {
            return false;
        }
        let (mut tainted, mut memory, mut path_is_tainted) = (Registers::default(), Memories::NONE, false);
        loop {
            let before = (tainted.0.len(), memory, path_is_tainted);
            for block in self.structure.body(self.header) {
                for phi in &self.function[block].phis {
                    if tainted.has_any(phi.incoming.iter().map(|each| &each.1))
                        || (path_is_tainted && block != self.header)
                    {
                        tainted.0.insert(phi.result);
                    }
                }
                for instruction in &self.function[block].instructions {
                    let effects = instruction.op.effects();
                    let taints = is_source(instruction)
                        || tainted.has_any(&instruction.operands)
                        || effects.reads.overlaps(memory);
                    if taints {
                        tainted.0.extend(&instruction.results);
                    }
                    if (taints || path_is_tainted) && effects.writes != Memories::GLOBAL {
                        memory = memory | effects.writes;
                    }
                }
                let terminator = &self.function[block].terminator;
                let decides = tainted.has_any(terminator.operands());
                let exits = terminator.successors().iter().any(|&next| !self.structure.is_in_loop(next, self.header));
                if exits && (decides || (path_is_tainted && !self.always_runs(block))) {
                    return true;
                }
                path_is_tainted |= decides;
            }
            if before == (tainted.0.len(), memory, path_is_tainted) {
                return self.structure.exits(self.header).is_empty();
            }
        }
    }
}
