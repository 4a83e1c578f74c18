//! Which of a block's threads may run which phase, and the calls that run them.

use std::mem::offset_of;

use cardless_ptx::passes::Wait;
use smallvec::SmallVec;

use super::arena::{Arena, Header};
use super::compile::{Compiled, Description};
use super::emit::FAULTED;
use super::fiber::{Call, Fiber, Spares};
use crate::memory::NoRoom;

/// How many barriers one round may pass, while all threads stop at the same ones.
const BARRIERS_IN_A_ROW: u32 = 16;

pub(super) type Phases = SmallVec<[u32; 8]>;

pub(super) enum Failure {
    /// The callout's context has the fault.
    Faulted,
    NoRoom(NoRoom),
}

/// What the calls of one turn need. The arena is set up for the code and its launch.
pub(super) struct Caller<'a> {
    pub(super) compiled: &'a Compiled,
    pub(super) arena: &'a Arena,
    pub(super) spares: &'a mut Spares,
}

/// A call that has stopped in one group's loop.
struct Preempted {
    fiber: Fiber,
    call: Call,
    phase: u32,
    group: u32,
    frame: u32,
}

#[derive(Default)]
pub(super) struct Schedule {
    /// Each group's lanes that are threads.
    threads: Vec<u32>,
    /// Two banks of lane masks, by phase and group: those that may go on, and those that wait.
    masks: Vec<u32>,
    /// Where the first of those starts.
    ready: usize,
    /// The phases that threads wait for.
    pub(super) pending: Phases,
    preempted: Vec<Preempted>,
}

impl Schedule {
    pub(super) fn set_up(&mut self, description: &Description, threads: u32) {
        self.preempted.clear();
        self.pending.clear();
        self.threads.clear();
        self.threads.extend(description.layout.lanes(threads));
        self.masks.clear();
        self.masks.resize(2 * description.phases.len() * description.groups, 0);
        self.ready = 0;
    }

    /// How many the launch's blocks have.
    pub(super) fn groups(&self) -> u32 {
        self.threads.len() as u32
    }

    pub(super) fn threads(&mut self) -> &mut [u32] {
        &mut self.threads
    }

    pub(super) fn masks(&self) -> &[u32] {
        &self.masks
    }

    /// The lanes that may go on, those that wait, and the phases that they wait for.
    pub(super) fn banks(&mut self) -> (&mut [u32], &mut [u32], &mut Phases) {
        let half = self.masks.len() / 2;
        let (first, second) = self.masks.split_at_mut(half);
        if self.ready == 0 { (first, second, &mut self.pending) } else { (second, first, &mut self.pending) }
    }

    pub(super) fn preempted_groups(&self) -> SmallVec<[u32; 4]> {
        self.preempted.iter().map(|each| each.group).collect()
    }

    #[inline]
    pub(super) fn has_preempted(&self) -> bool {
        !self.preempted.is_empty()
    }

    /// Runs a phase for every group that is ready for it, or the first phase for all.
    #[inline(always)]
    pub(super) fn call(&mut self, caller: &mut Caller<'_>, phase: u32) -> Result<(), Failure> {
        let taken = self.enter(caller, phase)?;
        self.note(&caller.compiled.description, phase, taken)
    }

    #[inline(always)]
    fn enter(&mut self, caller: &mut Caller<'_>, phase: u32) -> Result<u64, Failure> {
        let (description, banks) = (&caller.compiled.description, self.masks.as_mut_ptr());
        let mut call = Call {
            function: caller.compiled.functions[phase as usize],
            arena: caller.arena.header().cast(),
            ready: banks.wrapping_add(self.ready + phase as usize * description.groups),
            arrived: banks.wrapping_add(self.masks.len() / 2 - self.ready),
        };
        let code = &description.phases[phase as usize];
        match phase {
            0 if code.has_loops => self.masks[self.ready..][..self.threads.len()].copy_from_slice(&self.threads),
            // Without loops, the first phase only reads its masks.
            0 => call.ready = self.threads.as_mut_ptr(),
            _ => {}
        }
        if code.has_loops || code.is_long {
            return self.call_on_fibers(caller, phase, call);
        }
        // SAFETY: the arena is set up, and `set_up` has sized the banks.
        Ok(unsafe { call.make() })
    }

    /// Each time that a group is preempted, a new call takes the groups after it.
    fn call_on_fibers(&mut self, caller: &mut Caller<'_>, phase: u32, call: Call) -> Result<u64, Failure> {
        loop {
            let frame = self.preempted.len() as u32;
            caller.arena.write(offset_of!(Header, frame), frame);
            // SAFETY: as in `enter`.
            if let Some(taken) = unsafe { caller.spares.next().map_err(Failure::NoRoom)?.resume(call) } {
                return Ok(taken);
            }
            if let Some(fiber) = caller.spares.take() {
                let group = caller.arena.read(offset_of!(Header, group));
                self.preempted.push(Preempted { fiber, call, phase, group, frame });
                self.note_all(&caller.compiled.description, phase);
            }
        }
    }

    /// Lets each preempted call run until it ends or is preempted again.
    #[cold]
    pub(super) fn resume(&mut self, caller: &mut Caller<'_>) -> Result<(), Failure> {
        let description = &caller.compiled.description;
        for mut each in std::mem::take(&mut self.preempted) {
            let phase = each.phase;
            caller.arena.write(offset_of!(Header, frame), each.frame);
            // SAFETY: as in `enter`.
            match unsafe { each.fiber.resume(each.call) } {
                Some(taken) => {
                    caller.spares.put(each.fiber);
                    self.note(description, phase, taken)?;
                }
                None => {
                    self.preempted.push(Preempted { group: caller.arena.read(offset_of!(Header, group)), ..each });
                    self.note_all(description, phase);
                }
            }
        }
        let ((_, waiting, pending), groups) = (self.banks(), description.groups);
        pending.retain(|&mut phase| waiting[phase as usize * groups..][..groups].iter().any(|&lanes| lanes != 0));
        Ok(())
    }

    /// `taken` has a bit for each of the phase's successors that threads now wait for.
    #[inline(always)]
    fn note(&mut self, description: &Description, phase: u32, mut taken: u64) -> Result<(), Failure> {
        if taken == FAULTED {
            return Err(Failure::Faulted);
        }
        while taken != 0 {
            self.add_pending(description.phases[phase as usize].successors[taken.trailing_zeros() as usize]);
            taken &= taken - 1;
        }
        Ok(())
    }

    /// A preempted call has not told where the groups that it has finished wait.
    fn note_all(&mut self, description: &Description, phase: u32) {
        description.phases[phase as usize].successors.iter().for_each(|&next| self.add_pending(next));
    }

    #[inline(always)]
    fn add_pending(&mut self, phase: u32) {
        if !self.pending.contains(&phase) {
            self.pending.push(phase);
        }
    }

    /// Where every barrier is for the whole block, all threads that are left go on together, once all have arrived.
    #[inline(always)]
    pub(super) fn run_plain_round(&mut self, caller: &mut Caller<'_>) -> Result<(), Failure> {
        let (description, groups) = (&caller.compiled.description, caller.compiled.description.groups);
        let is_cut = |&phase: &u32| matches!(description.phases[phase as usize].wait, Wait::Cut);
        if let Some(at) = self.pending.iter().position(is_cut) {
            let (ready, waiting, pending) = self.banks();
            let phase = pending.remove(at);
            let row = phase as usize * groups..(phase as usize + 1) * groups;
            ready[row.clone()].swap_with_slice(&mut waiting[row]);
            return self.call(caller, phase);
        } else if self.has_preempted() {
            return Ok(());
        }
        let [mut phase] = self.pending[..] else {
            self.open_barrier(caller.arena);
            return std::mem::take(&mut self.pending).into_iter().try_for_each(|phase| self.call(caller, phase));
        };
        self.pending.clear();
        for _ in 0..BARRIERS_IN_A_ROW {
            self.open_barrier(caller.arena);
            let taken = self.enter(caller, phase)?;
            match description.phases[phase as usize].successors.get(taken.trailing_zeros() as usize) {
                Some(next) if taken.is_power_of_two() && !is_cut(next) && !self.has_preempted() => phase = *next,
                _ => return self.note(description, phase, taken),
            }
        }
        self.pending.push(phase);
        Ok(())
    }

    #[inline(always)]
    fn open_barrier(&mut self, arena: &Arena) {
        self.ready = self.masks.len() / 2 - self.ready;
        arena.finish_count();
    }
}
