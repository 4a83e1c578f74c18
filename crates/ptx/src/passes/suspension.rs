//! Finds where threads must be able to stop and let others run: at barriers, at yields, and at warp
//! operations whose members may not arrive together. Takes structured, closed SSA.

use super::divergence::Divergence;
use super::flow;
use super::structure::Structure;
use crate::ir::{BlockId, Function, Instruction, Op, Operand, PhaseOp, WarpOp};

pub(super) struct Suspensions {
    /// The instructions to stop at, as positions in each block.
    pub(super) stops: Vec<Vec<usize>>,
    /// The lanes of a group that have not exited always stop at the same place at the same time.
    pub(super) lockstep: bool,
    /// Moreover, none of them exits before the others stop.
    pub(super) groups_stay_whole: bool,
}

pub(super) fn find(function: &Function, structure: &Structure, divergence: &Divergence) -> Suspensions {
    let positions = |block: BlockId, wanted: &dyn Fn(&Instruction) -> bool| -> Vec<usize> {
        function[block].instructions.iter().enumerate().filter(|(_, each)| wanted(each)).map(|(at, _)| at).collect()
    };
    let mut found = Suspensions {
        stops: function.block_ids().map(|block| positions(block, &always_stops)).collect(),
        lockstep: true,
        groups_stay_whole: true,
    };
    found.judge(function, structure, divergence);
    let stops = if members_may_part(function, divergence) {
        function.block_ids().map(|block| positions(block, &|each| always_stops(each) || is_meeting(each))).collect()
    } else {
        found.with_meetings_of_parted_lanes(function, structure, divergence)
    };
    if stops != found.stops {
        (found.stops, found.lockstep, found.groups_stay_whole) = (stops, false, false);
    }
    found
}

impl Suspensions {
    fn judge(&mut self, function: &Function, structure: &Structure, divergence: &Divergence) {
        let stops_in = |block: &BlockId| self.stops_in(*block);
        let starts = function.block_ids().filter(stops_in);
        let leads_to_stop =
            flow::reachable(function.blocks.len(), starts, |block| structure.predecessors(block).iter().copied());
        let (mut lockstep, mut whole) = (true, true);
        for (&branch, fork) in &divergence.forks {
            if fork.region.iter().any(stops_in) {
                whole = false;
                lockstep &= !function[branch].terminator.successors().iter().all(|side| leads_to_stop[side.index()]);
            }
        }
        (self.lockstep, self.groups_stay_whole) = (lockstep, whole);
    }

    pub(super) fn stops_in(&self, block: BlockId) -> bool {
        !self.stops[block.index()].is_empty()
    }

    /// Adds the warp operations that some lanes can reach while others have stopped on the way. The lanes are together
    /// again after a meeting of the whole warp or block that no branch lets them miss.
    fn with_meetings_of_parted_lanes(
        &self,
        function: &Function,
        structure: &Structure,
        divergence: &Divergence,
    ) -> Vec<Vec<usize>> {
        let count = function.blocks.len();
        let waits_in = |block: &BlockId| self.stops_in(*block) || function[*block].instructions.iter().any(is_meeting);
        let leads_to_wait = flow::reachable(count, function.block_ids().filter(waits_in), |block| {
            structure.predecessors(block).iter().copied()
        });
        let (mut may_be_missed, mut to_visit) = (vec![false; count], Vec::new());
        for (&branch, fork) in &divergence.forks {
            if function[branch].terminator.successors().iter().all(|side| leads_to_wait[side.index()]) {
                fork.region.iter().for_each(|block| may_be_missed[block.index()] = true);
                if fork.region.iter().any(|&block| self.stops_in(block)) {
                    to_visit.extend(&fork.region);
                }
            }
        }
        // Lanes that take different barriers can stay out of step for good.
        let has_barrier = |block: usize| function.blocks[block].instructions.iter().any(is_barrier);
        let barriers_gather = (0..count).all(|block| !may_be_missed[block] || !has_barrier(block));
        let gathers = |instruction: &Instruction| match instruction.op {
            Op::Barrier(_) => barriers_gather,
            _ => instruction.operands[0] == Operand::b32(u32::MAX),
        };
        let mut stops = self.stops.clone();
        flow::reachable(count, to_visit, |block| {
            let instructions = function[block].instructions.iter().enumerate();
            for (position, meeting) in instructions.filter(|(_, each)| is_meeting(each)) {
                if let Err(place) = stops[block.index()].binary_search(&position) {
                    stops[block.index()].insert(place, position);
                }
                if !may_be_missed[block.index()] && gathers(meeting) {
                    return Default::default();
                }
            }
            function[block].terminator.successors()
        });
        stops
    }
}

pub(super) fn always_stops(instruction: &Instruction) -> bool {
    is_barrier(instruction) || matches!(instruction.op, Op::Yield | Op::Phase(PhaseOp::Delay | PhaseOp::Cut))
}

fn is_barrier(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Barrier(_))
}

fn is_meeting(instruction: &Instruction) -> bool {
    is_barrier(instruction) || members_meet(instruction).is_some()
}

fn members_meet(instruction: &Instruction) -> Option<WarpOp> {
    match instruction.op {
        Op::Warp(op) if op != WarpOp::ActiveMask => Some(op),
        _ => None,
    }
}

/// Whether lanes that skip a warp operation can reach one of the same kind, and so may be meant to meet it there.
fn members_may_part(function: &Function, divergence: &Divergence) -> bool {
    let ops_in = |block: BlockId| function[block].instructions.iter().filter_map(members_meet);
    divergence.forks.iter().any(|(&branch, fork)| {
        if fork.region.iter().all(|&block| ops_in(block).next().is_none()) {
            return false;
        }
        let mut apart = vec![false; function.blocks.len()];
        fork.region.iter().for_each(|block| apart[block.index()] = true);
        // For each side, the first operations that its lanes can come to before a barrier.
        let next_ops = |side: BlockId| {
            let first_stop = |block: BlockId| function[block].instructions.iter().find(|each| is_meeting(each));
            let reached = flow::reachable(function.blocks.len(), [side], |block| match first_stop(block) {
                Some(_) => Default::default(),
                None => function[block].terminator.successors(),
            });
            let blocks = function.block_ids().filter(|block| reached[block.index()]);
            blocks.filter_map(|block| Some((block, members_meet(first_stop(block)?)?))).collect::<Vec<_>>()
        };
        let sides: Vec<_> = function[branch].terminator.successors().into_iter().map(next_ops).collect();
        sides[0].iter().any(|&(here, op)| {
            sides[1].iter().any(|&(there, other)| op == other && (apart[here.index()] || apart[there.index()]))
        })
    })
}
