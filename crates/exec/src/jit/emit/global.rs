//! Global and generic accesses. Each is checked against its own window; on a miss, a callout does the access and aims
//! the window at the region that it found.

use std::mem::offset_of;

use cardless_ptx::ir::{Access, Instruction, Op};
use cardless_ptx::passes::Shape;

use super::Emitter;
use super::gather;
use super::transfer::{self, Extent, Pattern};
use super::values::{Form, Indexed};
use crate::jit::arena::Window;
use crate::jit::llvm::text::{Label, Memory, Ty, Value};
use crate::jit::site::{Aim, Request};

/// With a larger scale, an index's distance from a window could overflow.
const LARGEST_SCALE: i64 = 1 << 30;

#[derive(Clone, Copy)]
struct Check {
    window: usize,
    alignment: u32,
    miss: Label,
}

impl Emitter<'_, '_> {
    pub(super) fn global_access(&mut self, instruction: &Instruction, access: Access) {
        let (address, Extent { bytes, alignment }) = (instruction.operands[0], Extent::of(instruction, access));
        let check = Check { window: self.module.windows, alignment, miss: self.out.label() };
        self.module.windows += 1;
        let mut paths = self.paths();
        let mut go = |this: &mut Self, (pointer, pattern): (Value, Pattern)| {
            if let Pattern::Run { stride } = pattern {
                this.prefetch_later_run(
                    pointer,
                    u64::from(stride * this.width),
                    !matches!(instruction.op, Op::Load(_)),
                );
            }
            let results = this.transfer(instruction, access, pointer, pattern);
            this.arrive(&mut paths, instruction, results);
        };
        let facts = self.facts(address);
        let run = facts.shape.stride().and_then(|stride| transfer::as_run(instruction, access, stride));
        let may_be_run = transfer::may_be_run(instruction, access, facts);
        if matches!(instruction.op, Op::Load(_)) && self.may_walk_along_rows(address) {
            self.prefetch_next_rows(address, |this, address| this.locate_unchecked(check, address));
        }
        let mut span = u64::from(bytes) * u64::from(self.width);
        match self.form(address) {
            Form::Scalar(address) => {
                span = bytes.into();
                let pointer = self.locate_run(check, address);
                go(self, (pointer, Pattern::Single));
            }
            Form::Indexed(indexed) if (1..=LARGEST_SCALE).contains(&indexed.scale) => {
                let stride = run.unwrap_or(bytes);
                if run.is_some() || (may_be_run && i64::from(bytes) % indexed.scale == 0) {
                    let (step, spread) = (i64::from(stride) / indexed.scale, self.out.label());
                    if run.is_none() {
                        let indices = self.vector(indexed.index);
                        let is_run = self.counts_up(indices, step);
                        self.out.only_if(is_run, spread);
                    }
                    span = u64::from(stride) * u64::from(self.width);
                    let pointer = self.locate_indexed_run(check, indexed, step);
                    go(self, (pointer, Pattern::Run { stride }));
                    self.out.enter(spread);
                }
                if run.is_some() {
                    self.out.statement(format_args!("unreachable"));
                } else {
                    let place = self.locate_indices(check, indexed);
                    go(self, place);
                }
            }
            _ => {
                let (host, offsets) = self.locate_addresses(check, instruction);
                if may_be_run {
                    let (is_run, spread) = (self.counts_up(offsets, bytes.into()), self.out.label());
                    self.out.only_if(is_run, spread);
                    let first = self.out.lane(offsets, Ty::I32.constant(0));
                    let first = self.out.resize(first, 64);
                    let pointer = self.locate_offset(Check { miss: spread, ..check }, first);
                    go(self, (pointer, Pattern::Run { stride: bytes }));
                    self.out.enter(spread);
                }
                go(self, (host, Pattern::Spread { indices: offsets, scale: 1 }));
            }
        }
        self.out.enter(check.miss);
        let reach = if matches!(instruction.op, Op::Load(_)) { gather::bytes_read(bytes) } else { bytes };
        let results =
            self.request(Request::PerformAndAim(Aim { window: check.window, span, reach: reach.into() }), instruction);
        self.arrive(&mut paths, instruction, results);
        self.merge(paths, instruction);
    }

    /// Where an access would be, were it in the window.
    fn locate_unchecked(&mut self, check: Check, address: Value) -> Value {
        let start = self.window_field(check, Ty::I64, offset_of!(Window, start));
        let offset = self.out.binary("sub", address, start);
        let host = self.window_field(check, Ty::POINTER, offset_of!(Window, host));
        self.out.offset(host, offset, 1)
    }

    fn window_field(&mut self, check: Check, ty: Ty, field: usize) -> Value {
        let pointer = self.in_arena(self.module.map.window_field(check.window, field));
        self.out.load(ty, Memory::Windows.at(pointer))
    }

    fn locate_run(&mut self, check: Check, address: Value) -> Value {
        let start = self.window_field(check, Ty::I64, offset_of!(Window, start));
        let offset = self.out.binary("sub", address, start);
        self.locate_offset(check, offset)
    }

    fn locate_offset(&mut self, check: Check, offset: Value) -> Value {
        // Rotating turns any misaligned offset into a huge one, so one comparison checks both.
        let place =
            self.out.intrinsic("fshr", Ty::I64, &[offset, offset, Ty::I64.constant(check.alignment.ilog2().into())]);
        let runs = self.window_field(check, Ty::I64, offset_of!(Window, runs));
        let fits = self.out.compare("icmp ult", place, runs);
        self.out.expect(fits, check.miss);
        let host = self.window_field(check, Ty::POINTER, offset_of!(Window, host));
        self.out.offset(host, offset, 1)
    }

    /// For an index that grows by `step` from lane to lane.
    fn locate_indexed_run(&mut self, check: Check, indexed: Indexed, step: i64) -> Value {
        let first = self.first_lane(indexed.index);
        let greatest = u64::from(if indexed.signed { i32::MAX as u32 } else { u32::MAX });
        let facts = self.facts(indexed.index);
        if facts.shape == Shape::Varying || facts.most > i32::MAX as u64 {
            let last_start = greatest - step as u64 * u64::from(self.width - 1);
            let stays_in_order =
                self.out.compare_with(if indexed.signed { "icmp sle" } else { "icmp ule" }, first, last_start);
            self.out.expect(stays_in_order, check.miss);
        }
        let address = self.apply_index(indexed, first);
        self.locate_run(check, address)
    }

    /// Works out once which indices fall in the window, so that each lane needs one 32-bit comparison.
    fn locate_indices(&mut self, check: Check, indexed: Indexed) -> (Value, Pattern) {
        let scale = indexed.scale as u64;
        let (least, end) = if indexed.signed { (i64::from(i32::MIN), 1 << 31) } else { (0, 1 << 32) };
        let start = self.window_field(check, Ty::I64, offset_of!(Window, start));
        let distance = self.out.binary("sub", start, indexed.base);
        let first = self.divide_upward(distance, scale);
        let first = self.out.intrinsic("smax", Ty::I64, &[first, Ty::I64.constant(least as u64)]);
        let scaled = self.out.binary_with("mul", first, scale);
        let origin = self.out.binary("sub", scaled, distance);
        let reach = self.window_field(check, Ty::I64, offset_of!(Window, reach));
        let room = self.out.binary("sub", reach, origin);
        let (count, left) = (self.divide_upward(room, scale), self.out.binary("sub", Ty::I64.constant(end), first));
        let count = self.out.intrinsic("smin", Ty::I64, &[count, left]);
        for (predicate, a, b) in [("icmp ult", origin, reach), ("icmp sgt", count, Ty::I64.constant(0))] {
            let holds = self.out.compare(predicate, a, b);
            self.out.expect(holds, check.miss);
        }

        let (first, count, indices) =
            (self.out.resize(first, 32), self.out.resize(count, 32), self.vector(indexed.index));
        let (first, count) = (self.out.splat(first, self.width), self.out.splat(count, self.width));
        let indices = self.out.binary("sub", indices, first);
        let mut is_bad = self.out.compare("icmp uge", indices, count);
        let origin_word = self.out.resize(origin, 32);
        if scale.is_multiple_of(check.alignment.into()) {
            let is_aligned = self.misaligned(origin_word, check.alignment);
            let is_aligned = self.out.not(is_aligned);
            self.out.expect(is_aligned, check.miss);
        } else {
            let (scaled, origins) =
                (self.out.binary_with("mul", indices, scale), self.out.splat(origin_word, self.width));
            let offsets = self.out.binary("add", scaled, origins);
            let is_misaligned = self.misaligned(offsets, check.alignment);
            is_bad = self.out.binary("or", is_bad, is_misaligned);
        }
        let is_fine = self.never(is_bad);
        self.out.expect(is_fine, check.miss);
        let host = self.window_field(check, Ty::POINTER, offset_of!(Window, host));
        (self.out.offset(host, origin, 1), Pattern::Spread { indices, scale: scale as u32 })
    }

    fn divide_upward(&mut self, value: Value, divisor: u64) -> Value {
        if divisor.is_power_of_two() {
            let raised = self.out.binary_with("add", value, divisor - 1);
            return self.out.binary_with("ashr", raised, divisor.ilog2().into());
        }
        let (quotient, remainder) =
            (self.out.binary_with("sdiv", value, divisor), self.out.binary_with("srem", value, divisor));
        let is_short = self.out.compare_with("icmp sgt", remainder, 0);
        let carry = self.out.resize(is_short, 64);
        self.out.binary("add", quotient, carry)
    }

    pub(super) fn misaligned(&mut self, offsets: Value, bytes: u32) -> Value {
        let rest = self.out.binary_with("and", offsets, (bytes - 1).into());
        self.out.compare_with("icmp ne", rest, 0)
    }

    /// For addresses with no known pattern: the window's memory, and each lane's 32-bit offset in it.
    fn locate_addresses(&mut self, check: Check, instruction: &Instruction) -> (Value, Value) {
        let (addresses, start) =
            (self.vector(instruction.operands[0]), self.window_field(check, Ty::I64, offset_of!(Window, start)));
        let starts = self.out.splat(start, self.width);
        let distances = self.out.binary("sub", addresses, starts);
        let (offsets, upper) = (self.out.resize(distances, 32), self.out.binary_with("lshr", distances, 32));
        let (upper, stray) =
            (self.out.resize(upper, 32), self.out.binary_with("and", offsets, (check.alignment - 1).into()));
        let stray = self.out.binary("or", upper, stray);
        let reach = self.window_field(check, Ty::I32, offset_of!(Window, reach));
        let reach = self.out.splat(reach, self.width);
        let (is_stray, is_beyond) =
            (self.out.compare_with("icmp ne", stray, 0), self.out.compare("icmp uge", offsets, reach));
        let is_bad = self.out.binary("or", is_stray, is_beyond);
        let is_fine = self.never(is_bad);
        self.out.expect(is_fine, check.miss);
        (self.window_field(check, Ty::POINTER, offset_of!(Window, host)), offsets)
    }
}
