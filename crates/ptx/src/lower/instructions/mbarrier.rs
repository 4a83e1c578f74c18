//! `mbarrier`, as atomic updates of its 64-bit object in shared memory.
//!
//! | bits | |
//! |---|---|
//! | 0 to 19 | arrivals still pending in this phase |
//! | 20 to 39 | arrivals expected in each phase |
//! | 40 | the parity of the phase |
//! | 41 to 63 | bytes still pending, which may wrap below zero for a while |
//!
//! The state that an arrival returns is the object as that arrival found it.

use crate::error::Result;
use crate::ir::BinaryOp::*;
use crate::ir::{self, AtomicOp, Comparison, Op, Operand, Order, Relation, Scope, Terminator, UnaryOp};
use crate::lower::Context;
use crate::lower::address::Address;
use crate::syntax::Space;
use crate::syntax::Type::{B64, Pred, U32, U64};

const COUNT_BITS: u32 = 20;
const COUNT_MASK: u64 = (1 << COUNT_BITS) - 1;
const PHASE_BIT: u32 = 40;
/// What one arrival, one expected arrival and one byte are worth in the object.
pub(super) const ARRIVAL: u64 = 1;
const EXPECTED_ARRIVAL: u64 = 1 << COUNT_BITS;
pub(super) const BYTE: u64 = 1 << (PHASE_BIT + 1);
const OUTSTANDING: u64 = COUNT_MASK | BYTE.wrapping_neg();

pub(super) fn lower(cx: &mut Context) -> Result<()> {
    cx.needs(80, (7, 0))?;
    cx.take_type(&[B64])?;
    let names = [
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "expect_tx",
        "complete_tx",
        "test_wait",
        "try_wait",
        "pending_count",
    ];
    match cx.require_one(&names.map(|name| (name, name)))? {
        "init" => {
            cx.take("layout::v0");
            let (object, count) = (object(cx, 0)?, cx.source(1, U32)?);
            let count = cx.truncate(count, COUNT_BITS);
            let fresh = worth(cx, count, ARRIVAL + EXPECTED_ARRIVAL);
            cx.store(object.access(8, Order::Relaxed, Scope::Block), object.base, fresh);
            Ok(())
        }
        "inval" => object(cx, 0).map(drop),
        name @ ("arrive" | "arrive_drop") => arrive(cx, name == "arrive_drop"),
        name @ ("expect_tx" | "complete_tx") => {
            order(cx, "relaxed", Order::Relaxed)?;
            let (object, bytes) = (object(cx, 0)?, cx.source(1, U32)?);
            let done = worth(cx, bytes, if name == "complete_tx" { BYTE } else { BYTE.wrapping_neg() });
            count_down(cx, object, done, Order::Relaxed);
            Ok(())
        }
        "pending_count" => {
            let state = cx.source(1, U64)?;
            let low = cx.unary(UnaryOp::Low, state);
            let pending = cx.truncate(low, COUNT_BITS);
            cx.write(0, U32, pending)
        }
        name => wait(cx, name == "try_wait"),
    }
}

pub(super) fn object(cx: &mut Context, index: usize) -> Result<Address> {
    match cx.take_space() {
        space @ (None | Some(Space::Shared)) => cx.address(index, space),
        Some(_) => Err(cx.error("an mbarrier is in shared memory")),
    }
}

/// `default`, which `name` spells, or relaxed.
fn order(cx: &mut Context, name: &str, default: Order) -> Result<Order> {
    let (order, has_scope) =
        (cx.take_one(&[(name, default), ("relaxed", Order::Relaxed)]), cx.take_any(&["cta", "cluster"]));
    if order.is_some() != has_scope {
        return Err(cx.error("it takes an order and a scope together, or neither"));
    }
    Ok(order.unwrap_or(default))
}

pub(super) fn worth(cx: &mut Context, count: Operand, unit: u64) -> Operand {
    let count = cx.unary(UnaryOp::ZeroExtend, count);
    cx.binary_with(Mul, count, unit)
}

fn arrive(cx: &mut Context, drops: bool) -> Result<()> {
    let order = order(cx, "release", Order::Release)?;
    let (expects_bytes, object) = (cx.take("expect_tx"), object(cx, 1)?);
    let has_count = cx.take("noComplete") || (!expects_bytes && cx.operand_count() > 2);
    let count = if has_count { cx.source(2, U32)? } else { Operand::b32(1) };
    let mut done = worth(cx, count, if drops { ARRIVAL + EXPECTED_ARRIVAL } else { ARRIVAL });
    if expects_bytes {
        let bytes = cx.source(2, U32)?;
        let promised = worth(cx, bytes, BYTE);
        done = cx.binary(Sub, done, promised);
    }
    let state = count_down(cx, object, done, order);
    let destination = cx.operand(0)?;
    if cx.instruction.modifiers.contains(&"shared::cluster") && !destination.is_sink() {
        return Err(cx.error("an arrival in .shared::cluster returns nothing, so its first operand is `_`"));
    }
    cx.write_or_discard(destination, U64, state)
}

/// Subtracts `done` from the object, starts the next phase if nothing is left outstanding, and returns what it was.
pub(super) fn count_down(cx: &mut Context, object: Address, done: Operand, order: Order) -> Operand {
    let retry = cx.end_block(Terminator::Jump);
    let old = cx.load(object.access(8, Order::Relaxed, Scope::Block), object.base);
    let reduced = cx.binary(Sub, old, done);
    let outstanding = cx.binary_with(And, reduced, OUTSTANDING);
    let completes = cx.compare_with(Relation::Equal, outstanding, 0);
    let expected = cx.field(reduced, COUNT_BITS, COUNT_BITS);
    let refilled = cx.binary(Or, reduced, expected);
    let next_phase = cx.binary_with(Xor, refilled, 1 << PHASE_BIT);
    let new = cx.select(completes, next_phase, reduced);
    let swap = Op::Atomic(object.access(8, order, Scope::Block), AtomicOp::CompareExchange);
    let found = cx.value(swap, ir::Type::B64, &[object.base, new, old]);
    let condition = cx.compare(Comparison::Unsigned(Relation::Equal), found, old);
    cx.end_block(|then| Terminator::Branch { condition, then, otherwise: retry });
    old
}

/// Only tests, as `try_wait` may. The caller's loop is what lets other threads run.
fn wait(cx: &mut Context, may_suspend: bool) -> Result<()> {
    let (order, object) = (order(cx, "acquire", Order::Acquire)?, object(cx, 1)?);
    let awaited = if cx.take("parity") {
        let parity = cx.source(2, U32)?;
        worth(cx, parity, 1 << PHASE_BIT)
    } else {
        cx.source(2, U64)?
    };
    if may_suspend {
        cx.needs(90, (7, 8))?;
        if cx.operand_count() > 3 {
            cx.source(3, U32)?;
        }
    }
    let now = cx.load(object.access(8, order, Scope::Block), object.base);
    let changed = cx.binary(Xor, now, awaited);
    let phase = cx.binary_with(And, changed, 1 << PHASE_BIT);
    let is_over = cx.compare_with(Relation::NotEqual, phase, 0);
    cx.write(0, Pred, is_over)
}
