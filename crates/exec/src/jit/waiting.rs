//! Decides which of a block's waiting threads may go on: those that poll, those whose warp operation has all of its
//! members, and those at a barrier that is full.

use cardless_ptx::ir::{BarrierOp, Location, WARP_SIZE};
use cardless_ptx::passes::Wait;
use smallvec::{SmallVec, smallvec};

use super::arena::Arena;
use super::block::Phases;
use super::compile::Description;
use crate::lanes::{LaneMask, Lanes};
use crate::{FaultKind, collective};

const BARRIERS: usize = BarrierOp::ALL;

#[derive(Clone, Copy, Default)]
struct Barrier {
    /// In groups, which are warps wherever a barrier has a thread count.
    arrived: u32,
    expected: Option<u32>,
    counts: bool,
}

#[derive(Default)]
pub(super) struct Waiting {
    barriers: [Barrier; BARRIERS],
    /// The barrier that has counted each group.
    counted_at: Vec<Option<usize>>,
}

#[derive(Default)]
pub(super) struct Released {
    pub(super) phases: Phases,
    pub(super) any_polled: bool,
}

/// The masks of one block, by phase and group.
struct Board<'a> {
    description: &'a Description,
    pending: &'a [u32],
    waiting: &'a mut [u32],
    ready: &'a mut [u32],
    released: Released,
}

impl<'a> Board<'a> {
    fn place(&self, phase: u32, group: usize) -> usize {
        phase as usize * self.description.threads.len() + group
    }

    /// Each phase that some of the group's lanes wait for.
    fn waits(&self, group: usize) -> SmallVec<[(u32, &'a Wait, LaneMask); 4]> {
        let wait = |&phase: &u32| {
            (phase, &self.description.phases[phase as usize].wait, LaneMask(self.waiting[self.place(phase, group)]))
        };
        self.pending.iter().map(wait).filter(|(.., lanes)| !lanes.is_empty()).collect()
    }

    fn release(&mut self, phase: u32, group: usize, lanes: LaneMask) {
        let place = self.place(phase, group);
        self.waiting[place] &= !lanes.0;
        self.ready[place] |= lanes.0;
        if !self.released.phases.contains(&phase) {
            self.released.phases.push(phase);
        }
    }

    /// How many warps that have not exited meet at the barrier `id` of a warpgroup.
    fn warpgroup_size(&self, id: usize) -> u32 {
        let members = (0..self.description.threads.len()).filter(|&group| BarrierOp::of_warpgroup(group as u32) == id);
        let is_ready = |group| self.released.phases.iter().any(|&phase| self.ready[self.place(phase, group)] != 0);
        members.filter(|&group| is_ready(group) || !self.waits(group).is_empty()).count() as u32
    }

    fn release_all(&mut self, group: usize) {
        self.waits(group).into_iter().for_each(|(phase, _, lanes)| self.release(phase, group, lanes));
    }
}

impl Waiting {
    pub(super) fn reset(&mut self, groups: usize) {
        self.barriers = Default::default();
        self.counted_at.clear();
        self.counted_at.resize(groups, None);
    }

    /// Moves lanes from `waiting` to `ready`, and drops from `pending` the phases that nobody waits for any more.
    pub(super) fn release(
        &mut self,
        description: &Description,
        arena: &Arena,
        pending: &mut Phases,
        waiting: &mut [u32],
        ready: &mut [u32],
    ) -> Result<Released, (FaultKind, Location)> {
        let groups = description.threads.len();
        let mut board = Board { description, pending, waiting, ready, released: Released::default() };
        let live_groups = (0..groups).filter(|&group| !board.waits(group).is_empty()).count() as u32;
        for group in 0..groups {
            let waits = board.waits(group);
            self.arrive(&mut board, group, &waits, live_groups, arena)?;
            meet(&mut board, arena, group, &waits);
            for &(phase, _, lanes) in waits.iter().filter(|(_, wait, _)| **wait == Wait::Turn) {
                board.release(phase, group, lanes);
                board.released.any_polled = true;
            }
        }
        (0..BARRIERS).for_each(|id| self.open_if_full(&mut board, id, live_groups, arena));
        let released = board.released;
        if released.phases.is_empty() {
            let line = |&phase: &u32| description.phases[phase as usize].location.ptx_line.to_string();
            let lines: Vec<String> = pending.iter().map(line).collect();
            let waits = format!("every thread waits, on PTX line {}, for threads that cannot come", lines.join(" or "));
            return Err((FaultKind::Deadlock { waits }, description.phases[pending[0] as usize].location));
        }
        pending.retain(|&mut phase| waiting[phase as usize * groups..][..groups].iter().any(|&lanes| lanes != 0));
        Ok(released)
    }

    /// Counts a group once all of its lanes are at one barrier.
    fn arrive(
        &mut self,
        board: &mut Board<'_>,
        group: usize,
        waits: &[(u32, &Wait, LaneMask)],
        live_groups: u32,
        arena: &Arena,
    ) -> Result<(), (FaultKind, Location)> {
        let Some(&(phase, &Wait::Barrier { op, id, threads }, _)) = waits.first() else { return Ok(()) };
        let is_together =
            waits.iter().all(|(_, wait, _)| matches!(wait, Wait::Barrier { id: other, .. } if *other == id));
        if !is_together || self.counted_at[group].is_some() {
            return Ok(());
        }
        if id as usize >= BarrierOp::NAMED {
            let kind =
                FaultKind::IllegalInstruction { reason: format!("barrier {id}, but there are {}", BarrierOp::NAMED) };
            return Err((kind, board.description.phases[phase as usize].location));
        }
        let id = if op == BarrierOp::Warpgroup { BarrierOp::of_warpgroup(group as u32) } else { id as usize };
        let barrier = &mut self.barriers[id];
        barrier.arrived += 1;
        barrier.expected = (threads != 0).then(|| threads.div_ceil(WARP_SIZE as u32));
        barrier.counts |= op == BarrierOp::Count;
        if op == BarrierOp::Arrive {
            board.release_all(group)
        } else {
            self.counted_at[group] = Some(id)
        }
        self.open_if_full(board, id, live_groups, arena);
        Ok(())
    }

    fn open_if_full(&mut self, board: &mut Board<'_>, id: usize, live_groups: u32, arena: &Arena) {
        let barrier = self.barriers[id];
        let expected =
            || if id < BarrierOp::NAMED { barrier.expected.unwrap_or(live_groups) } else { board.warpgroup_size(id) };
        if barrier.arrived == 0 || barrier.arrived < expected() {
            return;
        }
        self.barriers[id] = Barrier::default();
        if barrier.counts {
            arena.finish_count();
        }
        for (group, counted_at) in self.counted_at.iter_mut().enumerate().filter(|(_, at)| **at == Some(id)) {
            *counted_at = None;
            board.release_all(group);
        }
    }
}

/// Performs each warp operation for which all members now wait with the same mask, in whatever phase.
fn meet(board: &mut Board<'_>, arena: &Arena, group: usize, waits: &[(u32, &Wait, LaneMask)]) {
    let slots = &board.description.map.slots;
    let place = |slot: u32, lane: usize| {
        let (start, bytes) = slots[slot as usize];
        (start + group * bytes + lane * bytes / WARP_SIZE, bytes / WARP_SIZE)
    };
    let read = |slot: u32, lane: usize| {
        let (offset, bytes) = place(slot, lane);
        arena.read_value(offset, bytes)
    };
    if !waits.iter().any(|(_, wait, _)| matches!(wait, Wait::Members { .. })) {
        return;
    }
    let live = waits.iter().fold(LaneMask::NONE, |live, &(.., lanes)| live | lanes);
    let (mut wants, mut unmet) = ([None; WARP_SIZE], LaneMask::NONE);
    for &(_, wait, lanes) in waits {
        let Wait::Members { op, operands, .. } = wait else { continue };
        lanes.into_iter().for_each(|lane| wants[lane] = Some((*op, LaneMask(read(operands[0], lane) as u32))));
        unmet |= lanes;
    }
    while !unmet.is_empty() {
        let want = wants[unmet.first()];
        let present = unmet.filter(|lane| wants[lane] == want);
        unmet -= present;
        let Some((op, _)) = want.filter(|&(_, members)| ((members & live) - present).is_empty()) else { continue };
        let parties = waits.iter().filter_map(|&(phase, wait, lanes)| match wait {
            Wait::Members { operands, results, .. } if !(lanes & present).is_empty() => {
                Some((phase, operands, results, lanes & present))
            }
            _ => None,
        });
        let (mut inputs, mut outputs): (SmallVec<[Lanes; 3]>, SmallVec<[Lanes; 1]>) = (smallvec![], smallvec![]);
        for (_, operands, results, lanes) in parties.clone() {
            inputs.resize(operands.len(), [0; WARP_SIZE]);
            outputs.resize(results.len(), [0; WARP_SIZE]);
            for (values, &slot) in inputs.iter_mut().zip(operands) {
                lanes.into_iter().for_each(|lane| values[lane] = read(slot, lane));
            }
        }
        collective::perform(op, present, &inputs, &mut outputs);
        for (phase, _, results, lanes) in parties {
            for (values, &slot) in outputs.iter().zip(results) {
                for lane in lanes {
                    let (offset, bytes) = place(slot, lane);
                    arena.write_value(offset, bytes, values[lane]);
                }
            }
            board.release(phase, group, lanes);
        }
    }
}
