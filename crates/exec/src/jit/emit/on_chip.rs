//! Accesses to shared memory and to the parameters, which lie in the arena with slack around them.

use std::mem::offset_of;

use cardless_ptx::ir::{Access, Instruction, Space};

use super::Emitter;
use super::transfer::{self, Extent, Pattern};
use crate::jit::arena::Header;
use crate::jit::llvm::text::{Ty, Value};
use crate::jit::site::Request;

/// The size of a space.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    /// What every launch has.
    pub(super) at_least: u32,
    pub(super) actual: Value,
}

impl Limit {
    pub(super) fn fixed(bytes: u32) -> Self {
        Self { at_least: bytes, actual: Ty::I32.constant(bytes.into()) }
    }
}

impl Emitter<'_, '_> {
    pub(super) fn on_chip_access(&mut self, instruction: &Instruction, access: Access) {
        let map = self.module.map;
        let (start, limit) = if access.space == Space::Shared {
            let actual = self.fixed(Ty::I32, offset_of!(Header, shared_limit));
            (map.shared, Limit { at_least: self.module.static_shared, actual })
        } else {
            (map.parameters, Limit::fixed(map.parameter_bytes))
        };
        let (address, extent) = (instruction.operands[0], Extent::of(instruction, access));
        let facts = self.facts(address);
        let is_shared = access.space == Space::Shared;
        let run =
            facts.shape.stride().and_then(|stride| transfer::as_run(instruction, access, stride)).filter(|_| is_shared);
        self.check_bounds(instruction, extent, run, limit);

        let (base, mut paths) = (self.in_arena(start), self.paths());
        let mut go = |this: &mut Self, pointer: Value, pattern: Pattern| {
            let results = this.transfer(instruction, access, pointer, pattern);
            this.arrive(&mut paths, instruction, results);
        };
        if facts.is_uniform() || run.is_some() {
            let first = self.exact(address, false);
            let pointer = self.out.offset(base, first, 1);
            go(self, pointer, run.map_or(Pattern::Single, |stride| Pattern::Run { stride }));
        } else {
            let offsets = self.exact(address, true);
            let bytes = extent.bytes;
            if is_shared && transfer::may_be_run(instruction, access, facts) {
                let (is_run, spread) = (self.counts_up(offsets, bytes.into()), self.out.label());
                self.out.only_if(is_run, spread);
                let first = self.out.lane(offsets, Ty::I32.constant(0));
                let pointer = self.out.offset(base, first, 1);
                go(self, pointer, Pattern::Run { stride: bytes });
                self.out.enter(spread);
            }
            go(self, base, Pattern::Spread { indices: offsets, scale: 1 });
        }
        self.merge(paths, instruction);
    }

    /// Faults unless every active lane's access is aligned and within the limit. `run` is the stride, if the lanes'
    /// addresses are few enough bytes apart to be checked as one.
    pub(super) fn check_bounds(&mut self, instruction: &Instruction, extent: Extent, run: Option<u32>, limit: Limit) {
        let (address, Extent { bytes, alignment }) = (instruction.operands[0], extent);
        let facts = self.facts(address);
        if facts.zeros() >= alignment.ilog2() && facts.most + u64::from(bytes) <= u64::from(limit.at_least) {
            return;
        }
        let is_scalar = facts.is_uniform() || run.is_some();
        let offsets = self.exact(address, !is_scalar);
        let span = run.map_or(bytes, |stride| stride * (self.width - 1) + bytes);
        let room = self.out.intrinsic("usub.sat", Ty::I32, &[limit.actual, Ty::I32.constant((span - 1).into())]);
        let room = self.out.splat(room, offsets.ty.lanes);
        let mut is_doubtful = self.out.compare("icmp uge", offsets, room);
        if facts.zeros() < alignment.ilog2() {
            let is_misaligned = self.misaligned(offsets, alignment);
            is_doubtful = self.out.binary("or", is_doubtful, is_misaligned);
        }
        let is_fine = if is_scalar { self.out.not(is_doubtful) } else { self.never(is_doubtful) };
        let (doubt, done) = (self.out.label(), self.out.label());
        self.out.expect(is_fine, doubt);
        self.out.jump(done);
        self.out.enter(doubt);
        // Only a run can be in doubt through its inactive lanes alone, as at the end of an array.
        if run.is_some() && !facts.is_uniform() {
            self.check_bounds(instruction, extent, None, limit);
            self.out.jump(done)
        } else {
            self.request(Request::Validate, instruction);
            self.out.jump(self.fault)
        }
        self.out.enter(done);
    }
}
