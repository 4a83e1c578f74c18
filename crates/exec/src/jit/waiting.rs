//! Decides which of a block's waiting threads may go on: those that poll, those whose warp operation has all of its
//! members, and those at a barrier that is full.

use cardless_ptx::ir::{BarrierOp, Location, WARP_SIZE};
use cardless_ptx::passes::Wait;
use smallvec::{SmallVec, smallvec};

use super::arena::Arena;
use super::compile::Description;
use super::schedule::{Phases, Schedule};
use crate::lanes::{LaneMask, Lanes};
use crate::{FaultKind, collective};

const BARRIERS: usize = BarrierOp::ALL;

#[derive(Clone, Copy, Default)]
struct Barrier {
    /// In groups, which are warps wherever a barrier has a thread count.
    arrived: u32,
    expected: Option<u32>,
    counts: bool,
    /// The true predicates that came through slots.
    votes: u32,
}

#[derive(Default)]
pub(super) struct Waiting {
    barriers: [Barrier; BARRIERS],
    /// The barrier that has counted each group.
    counted_at: Vec<Option<usize>>,
}

/// The masks of one block, by phase and group.
struct Board<'a> {
    description: &'a Description,
    pending: &'a [u32],
    preempted: &'a [u32],
    waiting: &'a mut [u32],
    ready: &'a mut [u32],
    released: Phases,
}

impl<'a> Board<'a> {
    fn place(&self, phase: u32, group: usize) -> usize {
        phase as usize * self.description.groups + group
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
        if !self.released.contains(&phase) {
            self.released.push(phase);
        }
    }

    fn is_live(&self, group: usize) -> bool {
        self.preempted.contains(&(group as u32)) || !self.waits(group).is_empty()
    }

    /// How many warps that have not exited meet at the barrier `id` of a warpgroup.
    fn warpgroup_size(&self, id: usize) -> u32 {
        let members = (0..self.description.groups).filter(|&group| BarrierOp::of_warpgroup(group as u32) == id);
        let is_ready = |group| self.released.iter().any(|&phase| self.ready[self.place(phase, group)] != 0);
        members.filter(|&group| is_ready(group) || self.is_live(group)).count() as u32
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

    /// Makes lanes ready, and gives their phases. What nobody waits for any more is no longer pending.
    pub(super) fn release(
        &mut self,
        description: &Description,
        arena: &Arena,
        schedule: &mut Schedule,
    ) -> Result<Phases, (FaultKind, Location)> {
        let (groups, preempted) = (schedule.groups(), schedule.preempted_groups());
        let (ready, waiting, pending) = schedule.banks();
        let mut board = Board { description, pending, preempted: &preempted, waiting, ready, released: Phases::new() };
        let live_groups = (0..groups as usize).filter(|&group| board.is_live(group)).count() as u32;
        for group in 0..groups {
            let (is_whole, group) = (!preempted.contains(&group), group as usize);
            let waits = board.waits(group);
            if is_whole {
                self.arrive(&mut board, group, &waits, live_groups, arena)?;
                meet(&mut board, arena, group, &waits);
            }
            for &(phase, wait, lanes) in &waits {
                if matches!(wait, Wait::Turn | Wait::Delay | Wait::Cut) {
                    board.release(phase, group, lanes);
                }
            }
        }
        (0..BARRIERS).for_each(|id| self.open_if_full(&mut board, id, live_groups, arena));
        let (released, groups) = (board.released, description.groups);
        if released.is_empty() && preempted.is_empty() {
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
        let slots = Slots { description: board.description, arena, group };
        let barrier_of = |&(_, wait, lanes): &(u32, &Wait, LaneMask)| match *wait {
            Wait::Barrier { op, id, threads } => Some((op, id, threads)),
            Wait::ComputedBarrier { op, ref operands, .. } => {
                let [id, threads] = [0, 1].map(|at| slots.read(operands[at], lanes.first()) as u32);
                Some((op, id % BarrierOp::NAMED as u32, threads))
            }
            _ => None,
        };
        let Some((op, id, threads)) = waits.first().and_then(barrier_of) else { return Ok(()) };
        let is_together = waits.iter().all(|wait| barrier_of(wait).is_some_and(|(_, other, _)| other == id));
        if !is_together || self.counted_at[group].is_some() {
            return Ok(());
        }
        if id as usize >= BarrierOp::NAMED {
            let kind =
                FaultKind::IllegalInstruction { reason: format!("barrier {id}, but there are {}", BarrierOp::NAMED) };
            return Err((kind, board.description.phases[waits[0].0 as usize].location));
        }
        let id = if op == BarrierOp::Warpgroup { BarrierOp::of_warpgroup(group as u32) } else { id as usize };
        let barrier = &mut self.barriers[id];
        for (_, wait, lanes) in waits {
            if let Wait::ComputedBarrier { op: BarrierOp::Count, operands, .. } = wait {
                barrier.votes += lanes.filter(|lane| slots.read(operands[2], lane) != 0).0.count_ones();
            }
        }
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
            let slots = Slots { description: board.description, arena, group };
            for (_, wait, lanes) in board.waits(group) {
                let Wait::ComputedBarrier { op: BarrierOp::Count, results, .. } = wait else { continue };
                lanes.into_iter().for_each(|lane| slots.write(results[0], lane, barrier.votes.into()));
            }
            board.release_all(group);
        }
    }
}

/// One group's part of the slots.
struct Slots<'a> {
    description: &'a Description,
    arena: &'a Arena,
    group: usize,
}

impl Slots<'_> {
    /// A lane's offset and size. A slot for the whole group has one word.
    fn place(&self, slot: u32, lane: usize) -> (usize, usize) {
        let (start, bytes) = self.description.map.slots[slot as usize];
        let stride = bytes / self.description.layout.width as usize;
        (start + self.group * bytes + lane * stride, stride.max(4))
    }

    fn read(&self, slot: u32, lane: usize) -> u64 {
        let (offset, bytes) = self.place(slot, lane);
        self.arena.read_value(offset, bytes)
    }

    fn write(&self, slot: u32, lane: usize, value: u64) {
        let (offset, bytes) = self.place(slot, lane);
        self.arena.write_value(offset, bytes, value);
    }
}

/// Performs each warp operation for which all members now wait with the same mask, in whatever phase.
fn meet(board: &mut Board<'_>, arena: &Arena, group: usize, waits: &[(u32, &Wait, LaneMask)]) {
    let slots = Slots { description: board.description, arena, group };
    let read = |slot, lane| slots.read(slot, lane);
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
                lanes.into_iter().for_each(|lane| slots.write(slot, lane, values[lane]));
            }
            board.release(phase, group, lanes);
        }
    }
}
