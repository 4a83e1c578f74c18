//! Memory accesses under the checker.
//!
//! A lane whose access would fault is reported and left out, and the launch fails only at its end, so that one run
//! finds every bug.

use cardless_ptx::ir::{Access, AtomicOp, BinaryOp, Op, Order, Scope, Space, TextureOp, WARP_SIZE};

use super::machine::Machine;
use super::memory::{Places, Request};
use super::program::{Instruction, Program};
use super::registers::Slot;
use super::warp::Warp;
use crate::check::{Problem, Site, UnwrittenRead, Watch};
use crate::lanes::{LaneMask, Lanes};
use crate::{Fault, FaultKind, Operation};

impl Program {
    /// One for each step.
    pub(crate) fn sites(&self) -> &[Site] {
        self.sites.get_or_init(|| self.instructions.iter().map(site).collect())
    }
}

fn site(instruction: &Instruction) -> Site {
    let location = instruction.location;
    let Some((access, Request { operation, bytes, .. })) = Request::of(instruction) else {
        let operation = match instruction.op {
            Op::Texture(TextureOp::SurfaceStore(_)) => Operation::Write,
            Op::Texture(TextureOp::SurfaceReduce(..)) => Operation::Atomic,
            _ => Operation::Read,
        };
        let (fences, uses_old_value) = (matches!(instruction.op, Op::Fence(..)), operation != Operation::Write);
        let (order, scope) = (Order::Weak, Scope::Device);
        return Site { location, operation, bytes: 0, order, scope, compares: false, fences, uses_old_value };
    };
    let compares = matches!(instruction.op, Op::Atomic(_, AtomicOp::CompareExchange));
    // Cooperative groups initialise their words of shared memory by clearing one bit at a time.
    let clears_bits =
        matches!(instruction.op, Op::Atomic(_, AtomicOp::Binary(BinaryOp::And))) && access.scope == Scope::Block;
    let uses_old_value = !clears_bits && !matches!(instruction.op, Op::Store(_) | Op::Atomic(_, AtomicOp::Exchange));
    let fences = matches!(access.order, Order::Release | Order::AcquireRelease | Order::Sequential);
    Site { location, operation, bytes, order: access.order, scope: access.scope, compares, fences, uses_old_value }
}

impl<'a> Machine<'_, 'a> {
    /// `None` unless the checker is on.
    #[inline(always)]
    pub(super) fn watch(&mut self) -> Option<Watch<'_, 'a>> {
        let (block, warp) = (self.block.monitor.as_deref_mut()?, self.warp.index as usize);
        Some(Watch { monitor: self.context.monitor?, block, warp, site: self.path.pc })
    }

    pub(super) fn checked_access(
        &mut self,
        instruction: &Instruction,
        access: Access,
        request: Request,
    ) -> Result<(), Fault> {
        #[cfg(target_arch = "x86_64")]
        if self.context.vectorised {
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,f16c")]
            fn with_avx2(
                machine: &mut Machine<'_, '_>,
                instruction: &Instruction,
                access: Access,
                request: Request,
            ) -> Result<(), Fault> {
                machine.screen_and_access(instruction, access, request)
            }
            // SAFETY: `vectorised` says that the processor has these features.
            return unsafe { with_avx2(self, instruction, access, request) };
        }
        self.screen_and_access(instruction, access, request)
    }

    #[inline(always)]
    fn screen_and_access(&mut self, instruction: &Instruction, access: Access, request: Request) -> Result<(), Fault> {
        let all_lanes = self.path.lanes;
        let (mut addresses, mut places) = (self.addresses(instruction.operands[0], access), Places::default());
        while self.locate(request, &addresses, &mut places).is_err() {
            self.drop_faulting_lanes(request, &addresses);
            if self.path.lanes.is_empty() {
                self.path.lanes = all_lanes;
                instruction.results.iter().for_each(|&slot| self.registers.fill(slot, self.writable, 0));
                return Ok(());
            }
            addresses = self.addresses(instruction.operands[0], access);
        }
        let (lanes, registers) = (self.path.lanes, self.registers);
        let mut unwritten = LaneMask::NONE;
        if self.context.program.has_local_memory && matches!(access.space, Space::Local | Space::Generic) {
            self.check_frames(request, &addresses);
        }
        if access.space != Space::Parameter
            && let Some(mut watch) = self.watch()
        {
            let perform = |lane| places.store_lane(&registers, &instruction.operands[1..], access.bytes, lane);
            unwritten = watch.access(lanes, &addresses, perform);
        }
        match instruction.op {
            Op::Load(_) => self.load(instruction, access, &addresses, &places),
            Op::Atomic(_, op) => self.atomic(instruction, access, op, &addresses, &places),
            _ if self.block.tainted_bytes.is_empty() && self.warp.tainted.is_empty() => {}
            _ => self.taint_stored(instruction, access, &addresses),
        }
        if request.operation == Operation::Write && places.are_one() {
            self.note_flag(instruction, access, addresses[lanes.first()]);
        }
        if !instruction.results.is_empty()
            && (access.order.is_strong() || request.operation == Operation::Atomic)
            && let Some(mut watch) = self.watch()
        {
            watch.acquire(lanes, &addresses);
        }
        if !unwritten.is_empty() || !self.block.tainted_bytes.is_empty() {
            self.note_unwritten(instruction, access, &addresses, unwritten);
        }
        self.path.lanes = all_lanes;
        if lanes != all_lanes {
            instruction.results.iter().for_each(|&slot| self.registers.fill(slot, all_lanes - lanes, 0));
        }
        Ok(())
    }

    /// After a store in which all lanes had one address. Had their values differed, they would have raced.
    fn note_flag(&mut self, instruction: &Instruction, access: Access, address: u64) {
        let ([_, slot], Space::Global) = (&instruction.operands[..], Space::of_generic(address).0) else { return };
        let value = self.registers.lane(*slot, self.path.lanes.first()) & u64::MAX >> (64 - 8 * access.bytes);
        if let Some(mut watch) = self.watch() {
            watch.stored_flag(address, access.bytes, value);
        }
    }

    #[cold]
    fn drop_faulting_lanes(&mut self, request: Request, addresses: &Lanes) {
        for lane in self.path.lanes {
            let address = addresses[lane];
            let Err(kind) = self.place(request, address, lane) else { continue };
            self.path.lanes -= LaneMask::only(lane);
            if let Some(monitor) = self.context.monitor {
                monitor.defer(|| self.fault(kind.clone(), lane));
            }
            let Some(mut watch) = self.watch() else { continue };
            match kind {
                FaultKind::Misaligned(_) => watch.report(lane, Problem::Misaligned { address }),
                FaultKind::InvalidAddressSpace(_) => watch.report(lane, Problem::Forbidden { address }),
                _ => watch.report_stray(lane, address),
            }
        }
    }

    /// Reports local accesses that lie in no frame of the lane's chain of calls.
    fn check_frames(&mut self, request: Request, addresses: &Lanes) {
        let mut stray = self.path.lanes.filter(|lane| Space::of_generic(addresses[lane]).0 == Space::Local);
        for depth in (0..=self.path.calls.len()).rev() {
            if stray.is_empty() {
                return;
            }
            let registers = Warp::registers_at(&mut self.warp.file, &self.path.calls[..depth], self.context.program);
            let [starts, ends] = [Slot::FRAME, Slot::STACK].map(|slot| registers.get::<u32>(slot));
            stray = stray.filter(|lane| {
                let address = addresses[lane] as u32;
                address < starts[lane] || address + request.bytes > ends[lane]
            });
        }
        if let Some(mut watch) = self.watch() {
            stray.into_iter().for_each(|lane| watch.report_stray(lane, addresses[lane]));
        }
    }

    /// An atomic that combines unwritten bytes is a bug at once. What a load gives may never be used.
    #[cold]
    fn note_unwritten(&mut self, instruction: &Instruction, access: Access, addresses: &Lanes, unwritten: LaneMask) {
        let site = self.path.pc;
        let mut reads = [None; WARP_SIZE];
        for lane in unwritten {
            reads[lane] = Some(UnwrittenRead::new(site, self.warp.thread(lane), addresses[lane]));
        }
        match instruction.op {
            Op::Load(_) => self.taint_loaded(instruction, access, addresses, &reads),
            _ => self.report_reads(&reads),
        }
    }
}
