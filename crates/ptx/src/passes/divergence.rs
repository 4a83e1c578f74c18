//! Where the lanes of a group part and meet again, and what is known of each value. Takes structured, closed SSA.
//!
//! The two depend on each other: a branch on a varying value parts the lanes, and a phi where they meet is varying.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::facts::{self, Facts, Shape};
use super::layout::{Layout, MOST_THREADS};
use super::structure::Structure;
use crate::ir::{
    BlockId, Function, Instruction, MbarrierOp, Op, Operand, PhaseOp, Register, Space, Special, Terminator, Type,
    WarpOp,
};

/// How the lanes arrive at one block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// Some of the lanes that ran the block's parent may come while others do not.
    pub is_partial: bool,
    /// Lanes may come along different edges, or in different rounds of a loop.
    pub is_join: bool,
    /// The block heads a loop that lanes may leave at different times.
    pub loop_diverges: bool,
}

/// What follows from one branch on a varying value.
#[derive(Clone, Debug, Default)]
pub struct Fork {
    /// The block that all of its lanes come to.
    pub reunion: Option<BlockId>,
    /// The blocks that may run while its lanes are apart.
    pub(super) region: Vec<BlockId>,
}

#[derive(Clone, Debug)]
pub struct Divergence {
    facts: Vec<Option<Facts>>,
    arrivals: Vec<Arrival>,
    pub(super) forks: BTreeMap<BlockId, Fork>,
}

/// What a function's values start from.
pub(super) struct Sources<'a> {
    pub(super) layout: &'a Layout,
    pub(super) slots: &'a [Facts],
    pub(super) parameters: &'a [Shape],
}

impl Divergence {
    pub fn facts(&self, value: impl Into<Operand>) -> Facts {
        self.facts_so_far(value.into()).unwrap_or(Facts::unknown(Shape::Varying, Type::B64))
    }

    pub fn arrival(&self, block: BlockId) -> Arrival {
        self.arrivals[block.index()]
    }

    /// The fork that ends a block, if its branch is on a varying value.
    pub fn fork(&self, block: BlockId) -> Option<&Fork> {
        self.forks.get(&block)
    }

    fn facts_so_far(&self, value: Operand) -> Option<Facts> {
        match value {
            Operand::Register(register) => *self.facts.get(register.index())?,
            Operand::Constant(_, bits) => Some(Facts::constant(bits)),
        }
    }

    pub(super) fn analyse(function: &Function, structure: &Structure, sources: &Sources<'_>) -> Self {
        let arrivals = vec![Arrival::default(); function.blocks.len()];
        let mut this = Self { facts: vec![None; function.registers.len()], arrivals, forks: BTreeMap::new() };
        for (&parameter, &shape) in function.parameters.iter().zip(sources.parameters) {
            this.facts[parameter.index()] = Some(Facts::unknown(shape, function.type_of(parameter)));
        }
        let has_loops = function.block_ids().any(|block| structure.latch(block).is_some());
        loop {
            let mut changed = false;
            for block in function.block_ids() {
                changed |= this.visit_phis(function, structure, block);
                for instruction in &function[block].instructions {
                    for &result in &instruction.results {
                        this.facts[result.index()] = Some(this.of_result(function, instruction, result, sources));
                    }
                }
                if let Terminator::Branch { condition, .. } = function[block].terminator
                    && !this.facts(condition).is_uniform()
                    && !this.forks.contains_key(&block)
                {
                    this.follow_fork(function, structure, block);
                    changed = true;
                }
            }
            if !(changed && has_loops) {
                return this;
            }
        }
    }

    fn visit_phis(&mut self, function: &Function, structure: &Structure, block: BlockId) -> bool {
        let mut changed = false;
        for phi in &function[block].phis {
            let (ty, before) = (function.type_of(phi.result), self.facts[phi.result.index()]);
            let incoming = phi.incoming.iter().filter_map(|&(_, value)| self.facts_so_far(value));
            let Some(mut merged) = incoming.chain(before).reduce(|a, b| a.either(b, ty)) else { continue };
            if self.arrival(block).is_join || (ty == Type::B64 && !merged.is_uniform()) {
                merged = merged.varying();
            }
            if structure.latch(block).is_some() {
                (merged.least, merged.most) = (0, ty.mask());
            }
            changed |= self.facts[phi.result.index()].replace(merged) != Some(merged);
        }
        changed
    }

    fn of_result(
        &self,
        function: &Function,
        instruction: &Instruction,
        result: Register,
        sources: &Sources<'_>,
    ) -> Facts {
        let ty = function.type_of(result);
        let operands: SmallVec<[Facts; 4]> = instruction.operands.iter().map(|&operand| self.facts(operand)).collect();
        let uniform_if = |condition: bool| match condition {
            true => Facts::unknown(Shape::Uniform, ty),
            false => Facts { is_data: true, ..Facts::unknown(Shape::Varying, ty) },
        };
        let all_uniform = operands.iter().all(|operand| operand.is_uniform());
        match instruction.op {
            op if op.is_arithmetic() => {
                let operand_type = function.type_of(instruction.operands[0]);
                facts::of_arithmetic(op, ty, operand_type, &operands, sources.layout.width)
            }
            Op::Special(special) => of_special(special, ty, sources.layout),
            Op::Load(access) => {
                let may_be_local =
                    access.space == Space::Local || (access.space == Space::Generic && function.frame_bytes > 0);
                Facts { most: u64::MAX >> (64 - 8 * access.bytes), ..uniform_if(all_uniform && !may_be_local) }
            }
            Op::Address(_) | Op::TextureField(_) | Op::LoadTexel { .. } | Op::Mbarrier(MbarrierOp::Test, ..) => {
                uniform_if(all_uniform)
            }
            Op::Warp(WarpOp::ActiveMask) | Op::Phase(PhaseOp::BarrierCount) | Op::Barrier(_) => uniform_if(true),
            Op::Warp(WarpOp::Ballot | WarpOp::Reduce(_)) => uniform_if(operands[0].is_uniform()),
            Op::Warp(WarpOp::Shuffle) => uniform_if(operands[0].is_uniform() && operands[2].is_uniform()),
            Op::Phase(PhaseOp::Restore { slot }) => sources.slots[slot as usize],
            _ => uniform_if(false),
        }
    }

    /// Walks onward from a branch in block order, with each block labelled by the side that its lanes came from.
    fn follow_fork(&mut self, function: &Function, structure: &Structure, branch: BlockId) {
        let mut fork = Fork::default();
        let mut frontier: BTreeMap<BlockId, BlockId> =
            function[branch].terminator.successors().into_iter().map(|side| (side, side)).collect();
        let mut lanes_never_return = false;
        while let Some((block, label)) = frontier.pop_first() {
            if frontier.is_empty() && !lanes_never_return {
                fork.reunion = Some(block);
                break;
            }
            fork.region.push(block);
            self.arrivals[block.index()].is_partial |= structure.is_under(branch, structure.parent(block));
            let successors = function[block].terminator.successors();
            lanes_never_return |= successors.is_empty();
            for next in successors {
                if next > block {
                    if *frontier.entry(next).or_insert(label) != label {
                        frontier.insert(next, next);
                        self.arrivals[next.index()].is_join = true;
                    }
                } else if structure.is_in_loop(branch, next) {
                    self.arrivals[next.index()].loop_diverges = true;
                    fork.region.extend(structure.body(next));
                    for &exit in structure.exits(next) {
                        frontier.insert(exit, exit);
                        self.arrivals[exit.index()].is_join = true;
                    }
                } else {
                    lanes_never_return |= structure.exits(next).is_empty();
                }
            }
        }
        self.forks.insert(branch, fork);
    }
}

fn of_special(special: Special, ty: Type, layout: &Layout) -> Facts {
    let counting = |lanes: u32| Facts {
        shape: Shape::Affine { stride: 1 },
        first_zeros: if lanes == layout.width { 64 } else { layout.width.ilog2() },
        least: 0,
        most: u64::from(lanes - 1),
        is_data: false,
    };
    let at_most = |most: u32| Facts { most: u64::from(most), ..Facts::unknown(Shape::Uniform, ty) };
    match special {
        Special::ThreadIndex(0) => counting(layout.groups_per_row() * layout.width),
        Special::ThreadIndex(axis) => at_most(layout.rows[usize::from(axis)] - 1),
        Special::Lane => counting(layout.width),
        Special::BlockIndex(0) | Special::GridSize(0) => at_most(i32::MAX as u32),
        Special::BlockIndex(_) | Special::GridSize(_) => at_most(u32::from(u16::MAX)),
        Special::BlockSize(_) => at_most(MOST_THREADS),
        Special::Warp => Facts::unknown(Shape::Varying, ty),
        Special::Multiprocessor
        | Special::DynamicSharedBytes
        | Special::Environment(_)
        | Special::GridId
        | Special::Clock
        | Special::GlobalTimer
        | Special::ClusterSize(_)
        | Special::ClusterRank
        | Special::IsExplicitCluster => Facts::unknown(Shape::Uniform, ty),
    }
}
