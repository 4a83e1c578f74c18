//! Asks for memory ahead of the accesses whose order the processor cannot foresee. A prefetch of any address is harmless.

use std::ops::RangeInclusive;

use cardless_ptx::ir::{BinaryOp, Op, Operand};
use cardless_ptx::passes::Shape;

use super::Emitter;
use crate::jit::llvm::text::{Label, Ty, Value, Variable};

const CACHE_LINE: u64 = 64;
const SHORT_ROWS: RangeInclusive<u64> = 64..=512;
/// A loop with smaller steps is likelier to walk down the columns of a matrix that is in the cache.
const LEAST_LEAP: u64 = 32 << 10;
const ROUNDS_AHEAD: u64 = 2;
const BYTES_AHEAD: u64 = 2048;
const MOST_LINES_OF_A_RUN: usize = 4;
const INSTALMENT: u64 = 8 * CACHE_LINE;

/// Rows that are being asked for, a few lines at a time.
#[derive(Clone, Copy)]
pub(super) struct Order {
    rows: Operand,
    next: Variable,
    /// Instalments.
    left: Variable,
}

#[derive(Clone, Copy)]
enum Level {
    Second = 2,
    First = 3,
}

impl Emitter<'_, '_> {
    /// Whether each lane may work through a short row of its own: at a fixed stride, or from an offset that it has loaded.
    pub(super) fn may_walk_along_rows(&self, address: Operand) -> bool {
        let (rows, structure) = (self.without_uniform_terms(address), &self.routine.structure);
        match (self.facts(address).shape, rows.as_register(), structure.loops_around(self.block).next()) {
            (Shape::Affine { stride }, ..) => SHORT_ROWS.contains(&(stride as u64)),
            (Shape::Varying, Some(start), Some(header)) => {
                rows != address && !structure.is_in_loop(self.definitions.block(start), header)
            }
            _ => false,
        }
    }

    /// Once for each group, this puts the next group's rows on order, having asked for what was left of its own.
    /// `locate` gives the host's place for an address.
    pub(super) fn prefetch_next_rows(&mut self, address: Operand, locate: impl FnOnce(&mut Self, Value) -> Value) {
        let rows = self.without_uniform_terms(address);
        if self.orders.iter().any(|order| order.rows == rows) {
            return;
        }
        let [latest, next, left] = [Ty::I32, Ty::I64, Ty::I64].map(|ty| self.out.variable(ty));
        for (variable, initial) in [(latest, u64::MAX), (next, 0), (left, 0)] {
            self.out.set_at_entry(variable, variable.ty.constant(initial));
        }
        let order = Order { rows, next, left };
        self.orders.push(order);
        let (before, again, done) = (self.out.get(latest), self.out.label(), self.out.label());
        let is_news = self.out.compare("icmp ne", before, self.group);
        self.out.only_if(is_news, done);
        self.out.set(latest, self.group);
        self.out.go_on_in(again);
        self.take_instalment(order, Some(again));
        let (lanes, steps) = (self.vector(address), u64::from(self.width - 1));
        let [first, last] = [0, steps].map(|lane| self.out.lane(lanes, Ty::I32.constant(lane)));
        let span = self.out.binary("sub", last, first);
        // Rows of mixed lengths are worth it at half the least stride.
        let (least, most) = (SHORT_ROWS.start() / 2 * steps, SHORT_ROWS.end() * steps);
        let excess = self.out.binary_with("sub", span, least);
        let are_short = self.out.compare_with("icmp ule", excess, most - least);
        self.out.only_if(are_short, done);
        let following = locate(self, last);
        let (following, whole) =
            (self.out.cast("ptrtoint", following, Ty::I64), self.out.binary_with("udiv", span, INSTALMENT));
        let instalments = self.out.binary_with("add", whole, 1);
        self.out.set(next, following);
        self.out.set(left, instalments);
        self.out.go_on_in(done);
    }

    /// At the end of a round of any loop. All at once, the requests would stall the processor.
    pub(super) fn prefetch_ordered_rows(&mut self) {
        self.orders.clone().into_iter().for_each(|order| self.take_instalment(order, None));
    }

    /// If any is left, asks for one and goes on at `then`.
    fn take_instalment(&mut self, Order { next, left, .. }: Order, then: Option<Label>) {
        let (count, done) = (self.out.get(left), self.out.label());
        let any = self.out.compare_with("icmp ne", count, 0);
        self.out.only_if(any, done);
        let address = self.out.get(next);
        let pointer = self.out.cast("inttoptr", address, Ty::POINTER);
        for line in (0..INSTALMENT).step_by(CACHE_LINE as usize) {
            self.prefetch(pointer, Ty::I64.constant(line), Level::Second);
        }
        let (further, fewer) =
            (self.out.binary_with("add", address, INSTALMENT), self.out.binary_with("sub", count, 1));
        self.out.set(next, further);
        self.out.set(left, fewer);
        self.out.jump(then.unwrap_or(done));
        self.out.enter(done);
    }

    /// What stays of an address while a loop walks along the rows.
    fn without_uniform_terms(&self, address: Operand) -> Operand {
        let sum = self.definitions.instruction(address).filter(|each| each.op == Op::Binary(BinaryOp::Add));
        match sum.map(|sum| &sum.operands[..]) {
            Some(&[rest, term]) if self.facts(term).is_uniform() => self.without_uniform_terms(rest),
            _ => address,
        }
    }

    /// Asks for a run that a later group will want. The processor does not look past the end of a page, nor ahead of stores.
    pub(super) fn prefetch_later_run(&mut self, run: Value, bytes: u64, is_store: bool) {
        let lines = (0..bytes).step_by(CACHE_LINE as usize).take(MOST_LINES_OF_A_RUN);
        if self.loop_may_leap() {
            let later = self.after_leaps(run);
            lines.for_each(|line| self.prefetch(later, Ty::I64.constant(line), Level::First));
        } else if is_store || self.routine.structure.loops_around(self.block).next().is_none() {
            lines.for_each(|line| self.prefetch(run, Ty::I64.constant(BYTES_AHEAD + line), Level::Second));
        }
    }

    /// Where a loop that strides over the grid will be, supposing that its last leap is repeated.
    fn after_leaps(&mut self, run: Value) -> Value {
        let (previous, here) = (self.out.variable(Ty::I64), self.out.cast("ptrtoint", run, Ty::I64));
        self.out.set_at_entry(previous, Ty::I64.constant(0));
        let before = self.out.get(previous);
        self.out.set(previous, here);
        let leap = self.out.binary("sub", here, before);
        let ahead = self.out.binary_with("mul", leap, ROUNDS_AHEAD);
        self.out.offset(run, ahead, 1)
    }

    /// Whether the innermost loop adds a large or unknown amount to one of its counters.
    fn loop_may_leap(&self) -> bool {
        let Some(header) = self.routine.structure.loops_around(self.block).next() else { return false };
        self.routine.function[header].phis.iter().any(|phi| {
            let next = self.definitions.instruction(phi.incoming[1].1);
            next.filter(|each| each.op == Op::Binary(BinaryOp::Add)).is_some_and(|sum| {
                sum.operands.iter().any(|&step| match step {
                    Operand::Constant(ty, step) => ty.signed(step).unsigned_abs() >= LEAST_LEAP,
                    _ => step != phi.result.into() && self.facts(step).is_uniform(),
                })
            })
        })
    }

    fn prefetch(&mut self, base: Value, distance: Value, level: Level) {
        let pointer = self.out.offset(base, distance, 1);
        let [read, level, data] = [0, level as u64, 1].map(|choice| Ty::I32.constant(choice));
        self.out.call_for_effect("llvm.prefetch.p0", &[pointer, read, level, data]);
    }
}
