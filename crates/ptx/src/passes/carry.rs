//! Gets values across suspensions: what is cheap is computed again, and the rest is saved in a slot.
//!
//! A slot is written where its value is defined, so it is always current, and every use in another block may read it.

use rustc_hash::FxHashMap;

use super::divergence::Divergence;
use super::facts::{Facts, Shape};
use super::simplify::is_repeatable;
use super::ssa::Definitions;
use super::{flow, ssa};
use crate::ir::{BinaryOp, BlockId, Builder, Function, Instruction, Op, Operand, PhaseOp, Register, Type, UnaryOp};

/// The most scalar operations to repeat in place of one save and restore.
const MOST_REPEATED: u32 = 10;

/// A place that keeps one value for each thread; or for each group, if the value is uniform or affine.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub ty: Type,
    pub facts: Facts,
}

pub(super) struct Carrier<'a> {
    pub(super) divergence: &'a Divergence,
    pub(super) lockstep: bool,
    /// For each block, where its restores go: before the loops around it that never suspend.
    pub(super) restore_in: &'a [BlockId],
    pub(super) slots: &'a mut Vec<Slot>,
}

#[derive(Clone)]
enum Way {
    Repeat(Instruction),
    Restore { slot: u32 },
}

impl Carrier<'_> {
    /// `resumes` marks the blocks at which a phase starts.
    pub(super) fn carry(&mut self, function: &mut Function, resumes: &[bool]) {
        let crossing = live_at_resumes(function, resumes);
        let definitions = Definitions::of(function);
        let homes: Vec<BlockId> =
            (0..function.registers.len() as u32).map(|each| definitions.block(Register(each))).collect();
        let mut ways: FxHashMap<Register, Way> = FxHashMap::default();
        let mut undecided: Vec<Register> =
            (0..crossing.len() as u32).map(Register).filter(|each| crossing[each.index()]).collect();
        while let Some(register) = undecided.pop() {
            if ways.contains_key(&register) {
                continue;
            }
            let way = match definitions.instruction(register) {
                Some(instruction) if self.is_worth_repeating(function, &definitions, instruction) => {
                    undecided.extend(instruction.operands.iter().filter_map(|operand| operand.as_register()));
                    Way::Repeat(instruction.clone())
                }
                _ => {
                    let (ty, facts) = (function.type_of(register), self.divergence.facts(register));
                    let is_scalar = self.lockstep && (facts.is_uniform() || ty != Type::B64);
                    self.slots.push(Slot { ty, facts: if is_scalar { facts } else { facts.varying() } });
                    Way::Restore { slot: self.slots.len() as u32 - 1 }
                }
            };
            ways.insert(register, way);
        }

        let mut rewriter = Rewriter { ways, crossing, homes, fetched: FxHashMap::default() };
        for block in function.block_ids() {
            rewriter.rewrite_block(function, block);
        }
        for block in function.block_ids() {
            for number in 0..function[block].phis.len() {
                for (edge, (source, value)) in function[block].phis[number].incoming.clone().into_iter().enumerate() {
                    let value = rewriter.replace(&mut Builder::new(function, source), value);
                    function[block].phis[number].incoming[edge].1 = value;
                }
            }
        }
        self.hoist_restores(function);
    }

    fn is_worth_repeating(
        &self,
        function: &Function,
        definitions: &Definitions<'_>,
        instruction: &Instruction,
    ) -> bool {
        if !is_repeatable(instruction) {
            return false;
        }
        let result = instruction.results[0];
        let is_widening = matches!(
            instruction.op,
            Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend)
                | Op::Binary(BinaryOp::Add | BinaryOp::ShiftLeft | BinaryOp::Mul)
        );
        let changing =
            instruction.operands.iter().filter(|&&operand| !self.divergence.facts(operand).is_uniform()).count();
        // An address is kept as its 32-bit index, which is half the size and keeps its pattern.
        let is_address = function.type_of(result) == Type::B64 && is_widening && changing == 1;
        let mut budget = MOST_REPEATED;
        (is_address && chain_is_short(definitions, result)) || self.is_cheap(definitions, result.into(), &mut budget)
    }

    /// Whether a value follows from the launch and the thread's place alone, within `budget`.
    fn is_cheap(&self, definitions: &Definitions<'_>, value: Operand, budget: &mut u32) -> bool {
        let Some(instruction) = definitions.instruction(value) else { return value.as_constant().is_some() };
        let cost = match instruction.op {
            Op::Special(_) | Op::Address(_) | Op::Load(_) => 0,
            Op::Rare(_) | Op::Convert { .. } | Op::LoadTexel { .. } | Op::Unary(UnaryOp::FloatSqrt) => return false,
            Op::Binary(BinaryOp::FloatDiv | BinaryOp::DivSigned | BinaryOp::DivUnsigned) => return false,
            Op::Binary(BinaryOp::RemSigned | BinaryOp::RemUnsigned) => return false,
            _ if self.divergence.facts(value).shape == Shape::Varying => 3,
            _ => 1,
        };
        let Some(left) = budget.checked_sub(cost).filter(|_| is_repeatable(instruction)) else { return false };
        *budget = left;
        instruction.operands.iter().all(|&operand| self.is_cheap(definitions, operand, budget))
    }

    /// Moves each restore out of the loops that neither suspend nor save to its slot.
    fn hoist_restores(&self, function: &mut Function) {
        let mut saved_near = vec![None; self.slots.len()];
        for block in function.block_ids() {
            for instruction in &function[block].instructions {
                if let Op::Phase(PhaseOp::Save { slot }) = instruction.op {
                    saved_near[slot as usize] = Some(self.restore_in[block.index()]);
                }
            }
        }
        for block in function.block_ids().filter(|&block| self.restore_in[block.index()] != block) {
            let outside = self.restore_in[block.index()];
            let hoists = |each: &mut Instruction| matches!(each.op, Op::Phase(PhaseOp::Restore { slot }) if saved_near[slot as usize] != Some(outside));
            let hoisted: Vec<Instruction> = function[block].instructions.extract_if(.., hoists).collect();
            function[outside].instructions.extend(hoisted);
        }
    }
}

fn chain_is_short(definitions: &Definitions<'_>, address: Register) -> bool {
    let wider = |value: &Operand| {
        let instruction = definitions.instruction(*value).filter(|each| matches!(each.op, Op::Binary(_)))?;
        instruction.operands.iter().rev().copied().find(|&operand| definitions.instruction(operand).is_some())
    };
    std::iter::successors(Some(address.into()), wider).nth(4 * MOST_REPEATED as usize).is_none()
}

fn live_at_resumes(function: &Function, resumes: &[bool]) -> Vec<bool> {
    let mut unfolded = function.clone();
    ssa::leave(&mut unfolded);
    let (assigned, read) = ssa::assignments_and_reads(&unfolded);
    let predecessors = flow::predecessors(function);
    let mut live = vec![usize::MAX; function.blocks.len()];
    let crosses = |register: usize| {
        let mut stack = read[register].to_vec();
        while let Some(block) = stack.pop() {
            if resumes[block.index()] {
                return true;
            }
            if std::mem::replace(&mut live[block.index()], register) != register {
                stack.extend(predecessors[block.index()].iter().filter(|from| !assigned[register].contains(from)));
            }
        }
        false
    };
    (0..function.registers.len()).map(crosses).collect()
}

struct Rewriter {
    ways: FxHashMap<Register, Way>,
    crossing: Vec<bool>,
    homes: Vec<BlockId>,
    fetched: FxHashMap<(BlockId, Register), Operand>,
}

impl Rewriter {
    fn rewrite_block(&mut self, function: &mut Function, block: BlockId) {
        let instructions = std::mem::take(&mut function[block].instructions);
        let phis: Vec<Register> = function[block].phis.iter().map(|phi| phi.result).collect();
        let mut builder = Builder::new(function, block);
        self.save(&mut builder, &phis);
        for mut instruction in instructions {
            builder.location = instruction.location;
            instruction.operands.iter_mut().for_each(|operand| *operand = self.replace(&mut builder, *operand));
            builder.push(instruction.op, &instruction.results, &instruction.operands);
            self.save(&mut builder, &instruction.results);
        }
        let mut terminator = builder.function[block].terminator.clone();
        terminator.operands_mut().iter_mut().for_each(|operand| *operand = self.replace(&mut builder, *operand));
        builder.finish_block(terminator, block);
    }

    fn save(&self, builder: &mut Builder<'_>, defined: &[Register]) {
        for &register in defined {
            if let Some(&Way::Restore { slot }) = self.ways.get(&register) {
                builder.push(Op::Phase(PhaseOp::Save { slot }), &[], &[register.into()]);
            }
        }
    }

    fn replace(&mut self, builder: &mut Builder<'_>, value: Operand) -> Operand {
        if value.as_register().is_some_and(|register| self.crossing[register.index()]) {
            self.fetch(builder, value)
        } else {
            value
        }
    }

    fn fetch(&mut self, builder: &mut Builder<'_>, value: Operand) -> Operand {
        let Some(register) = value.as_register().filter(|each| self.homes[each.index()] != builder.block) else {
            return value;
        };
        if let Some(&copy) = self.fetched.get(&(builder.block, register)) {
            return copy;
        }
        let ty = builder.type_of(value);
        let copy = match self.ways[&register].clone() {
            Way::Restore { slot } => builder.value(Op::Phase(PhaseOp::Restore { slot }), ty, &[]),
            Way::Repeat(mut instruction) => {
                instruction.operands.iter_mut().for_each(|operand| *operand = self.fetch(builder, *operand));
                builder.value(instruction.op, ty, &instruction.operands)
            }
        };
        self.fetched.insert((builder.block, register), copy);
        copy
    }
}
