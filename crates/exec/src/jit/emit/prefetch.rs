//! Asks for memory ahead of the loads whose order the processor cannot foresee. A prefetch of any address is harmless.

use std::ops::RangeInclusive;

use cardless_ptx::ir::{BinaryOp, Op, Operand};

use super::Emitter;
use crate::jit::llvm::text::{Ty, Value};

const CACHE_LINE: u64 = 64;
pub(super) const SHORT_ROWS: RangeInclusive<i64> = 64..=512;
/// A loop with smaller steps is likelier to walk down the columns of a matrix that is in the cache.
const LEAST_LEAP: u64 = 32 << 10;
const ROUNDS_AHEAD: u64 = 2;
const MOST_LINES_OF_A_RUN: usize = 4;

#[derive(Clone, Copy)]
enum Level {
    Second = 2,
    First = 3,
}

impl Emitter<'_, '_> {
    /// Each lane works through a short row of its own. Once for each group, this asks for all of the next group's
    /// rows. `locate` gives this group's first.
    pub(super) fn prefetch_next_rows(&mut self, stride: u64, locate: impl FnOnce(&mut Self) -> Value) {
        let (latest, line) = (self.out.variable(Ty::I32), self.out.variable(Ty::I64));
        self.out.set_at_entry(latest, Ty::I32.constant(u64::MAX));
        let (before, again, done) = (self.out.get(latest), self.out.label(), self.out.label());
        let is_news = self.out.compare("icmp ne", before, self.group);
        self.out.only_if(is_news, done);
        self.out.set(latest, self.group);
        let (rows, span) = (locate(self), stride * u64::from(self.width));
        self.out.set(line, Ty::I64.constant(span));
        self.out.go_on_in(again);
        let distance = self.out.get(line);
        self.prefetch(rows, distance, Level::Second);
        let further = self.out.binary_with("add", distance, CACHE_LINE);
        self.out.set(line, further);
        let is_done = self.out.compare_with("icmp uge", further, 2 * span);
        self.out.only_if(is_done, again);
        self.out.go_on_in(done);
    }

    /// In a loop that leaps through memory, as one that strides over the grid does, asks for a later round's run,
    /// supposing that the last leap is repeated.
    pub(super) fn prefetch_later_run(&mut self, run: Value, bytes: u64) {
        if !self.loop_may_leap() {
            return;
        }
        let (previous, here) = (self.out.variable(Ty::I64), self.out.cast("ptrtoint", run, Ty::I64));
        self.out.set_at_entry(previous, Ty::I64.constant(0));
        let before = self.out.get(previous);
        self.out.set(previous, here);
        let leap = self.out.binary("sub", here, before);
        let ahead = self.out.binary_with("mul", leap, ROUNDS_AHEAD);
        let later = self.out.offset(run, ahead, 1);
        for line in (0..bytes).step_by(CACHE_LINE as usize).take(MOST_LINES_OF_A_RUN) {
            self.prefetch(later, Ty::I64.constant(line), Level::First);
        }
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
