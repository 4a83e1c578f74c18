//! How the interpreter shows itself to an observer, and its memory accesses under a guard.
//!
//! A guarded lane whose access would fault is left out, and the launch fails only at its end, so that one run finds
//! every bug.

use cardless_ptx::ir::{Access, Op, Space};
use smallvec::SmallVec;

use super::machine::{Context, Machine};
use super::memory::{Places, Request};
use super::program::Instruction;
use super::registers::Slot;
use super::warp::Warp;
use crate::Operation;
use crate::lanes::{LaneMask, Lanes};
use crate::observe::{At, Event, Guard, Values};

impl Context<'_> {
    #[inline(always)]
    pub(super) fn notify(&mut self, at: At, event: Event<'_>) {
        if let Some(observer) = &mut self.observer {
            observer.notify(at, event);
        }
    }

    #[inline(always)]
    pub(super) fn guard(&mut self) -> Option<&mut dyn Guard> {
        self.observer.as_mut()?.guard()
    }
}

impl Machine<'_, '_> {
    #[inline(always)]
    pub(super) fn at(&self) -> At {
        let (warp, location) = (self.warp.index as usize, self.instruction().location);
        At { block: self.block.index, warp, lanes: self.path.lanes, location }
    }

    #[inline(always)]
    pub(super) fn notify(&mut self, event: Event<'_>) {
        self.notify_for(self.path.lanes, event);
    }

    #[inline(always)]
    pub(super) fn notify_for(&mut self, lanes: LaneMask, event: Event<'_>) {
        if self.context.observer.is_some() {
            self.context.notify(At { lanes, ..self.at() }, event);
        }
    }

    /// The probes that it runs have at most two operands.
    #[inline(always)]
    pub(super) fn probe(&mut self, instruction: &Instruction, number: u32) {
        let (at, read) = (self.at(), |index| instruction.operands.get(index).map(|&slot| self.registers.read(slot)));
        let (first, second) = (read(0), read(1));
        let operands: SmallVec<[_; 2]> = [&first, &second].into_iter().flatten().map(Values::Each).collect();
        if let Some(observer) = &mut self.context.observer {
            observer.reach(at, number, &operands);
        }
    }

    #[inline(always)]
    pub(super) fn guarded_access(&mut self, instruction: &Instruction, access: Access, request: Request) {
        let all_lanes = self.path.lanes;
        while !self.path.lanes.is_empty() {
            let (addresses, mut places) = (self.addresses(instruction.operands[0], access), Places::default());
            if self.locate(request, &addresses, &mut places).is_ok() {
                self.access_places(instruction, access, request, &addresses, &places);
                break;
            }
            self.drop_faulting_lanes(request, &addresses);
        }
        let dropped = all_lanes - std::mem::replace(&mut self.path.lanes, all_lanes);
        if !dropped.is_empty() {
            instruction.results.iter().for_each(|&slot| self.registers.fill(slot, dropped, 0));
        }
    }

    #[inline(always)]
    fn access_places(
        &mut self,
        instruction: &Instruction,
        access: Access,
        request: Request,
        addresses: &Lanes,
        places: &Places,
    ) {
        if self.context.program.has_local_memory && matches!(access.space, Space::Local | Space::Generic) {
            self.check_frames(request, addresses);
        }
        let (at, registers, values) = (self.at(), self.registers, &instruction.operands[1..]);
        let store =
            &mut |lanes: LaneMask| lanes.filter(|lane| places.store_lane(&registers, values, access.bytes, lane));
        let may_be_undefined = access.space != Space::Parameter
            && self.context.guard().is_some_and(|guard| guard.access(at, addresses, store));
        match instruction.op {
            Op::Load(_) => self.load(instruction, access, addresses, places),
            Op::Atomic(_, op) => self.atomic(instruction, access, op, addresses, places),
            _ if self.warp.tainted.is_empty() => {}
            _ => self.taint_stored(values, addresses),
        }
        // Had the lanes' values differed, they would have raced.
        if let (&[slot], Operation::Write, true) = (values, request.operation, places.are_one()) {
            let value = registers.lane(slot, at.lanes.first()) & u64::MAX >> (64 - 8 * access.bytes);
            self.notify(Event::StoredUniform { address: addresses[0], value });
        }
        if !instruction.results.is_empty() && (access.order.is_strong() || request.operation == Operation::Atomic) {
            self.notify(Event::Polled(addresses));
        }
        if may_be_undefined {
            self.taint_loaded(&instruction.results, addresses);
        }
    }

    #[cold]
    fn drop_faulting_lanes(&mut self, request: Request, addresses: &Lanes) {
        for lane in self.path.lanes {
            let Err(kind) = self.place(request, addresses[lane], lane) else { continue };
            self.path.lanes -= LaneMask::only(lane);
            let fault = &self.fault(kind, lane);
            self.notify_for(LaneMask::only(lane), Event::Refused { address: addresses[lane], fault });
        }
    }

    fn check_frames(&mut self, request: Request, addresses: &Lanes) {
        let mut stray = self.path.lanes.filter(|lane| Space::of_generic(addresses[lane]).0 == Space::Local);
        for depth in (0..=self.path.calls.len()).rev() {
            let registers = Warp::registers_at(&mut self.warp.file, &self.path.calls[..depth], self.context.program);
            let [starts, ends] = [Slot::FRAME, Slot::STACK].map(|slot| registers.get::<u32>(slot));
            stray = stray.filter(|lane| {
                let address = addresses[lane] as u32;
                address < starts[lane] || address + request.bytes > ends[lane]
            });
            if stray.is_empty() {
                return;
            }
        }
        self.notify_for(stray, Event::OutsideFrames(addresses));
    }
}
