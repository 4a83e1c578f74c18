//! `mbarrier`: a barrier in shared memory that counts arrivals and the bytes of asynchronous copies.

use crate::error::Result;
use crate::ir::mbarrier::{COUNT_BITS, PHASE_BIT};
use crate::ir::{self, MbarrierOp, Op, Operand, Order, Scope, UnaryOp};
use crate::lower::Context;
use crate::syntax::Space;
use crate::syntax::Type::{B64, Pred, U32, U64};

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
    let relaxed = |op| Op::Mbarrier(op, Order::Relaxed, Scope::Block);
    match cx.require_one(&names.map(|name| (name, name)))? {
        "init" => {
            cx.take("layout::v0");
            let operands = [own_object(cx, 0)?, cx.source(1, U32)?];
            cx.push(relaxed(MbarrierOp::Init), &[], &operands);
            Ok(())
        }
        "inval" => own_object(cx, 0).map(|object| cx.push(relaxed(MbarrierOp::Invalidate), &[], &[object])),
        name @ ("arrive" | "arrive_drop") => arrive(cx, name == "arrive_drop"),
        name @ ("expect_tx" | "complete_tx") => {
            let op = if name == "expect_tx" { MbarrierOp::ExpectBytes } else { MbarrierOp::CompleteBytes };
            let op = ordered(cx, op, ("relaxed", Order::Relaxed))?;
            let operands = [object(cx, 0)?, cx.source(1, U32)?];
            cx.push(op, &[], &operands);
            Ok(())
        }
        "pending_count" => {
            let state = cx.source(1, U64)?;
            let low = cx.unary(UnaryOp::Low, state);
            let pending = cx.truncate(low, COUNT_BITS);
            cx.write(0, U32, pending)
        }
        name => test(cx, name == "try_wait"),
    }
}

/// The generic address of an mbarrier anywhere in the cluster.
fn object(cx: &mut Context, index: usize) -> Result<Operand> {
    match cx.take_space() {
        space @ (None | Some(Space::Shared)) => cx.generic_address(index, space),
        Some(_) => Err(cx.error("an mbarrier is in shared memory")),
    }
}

pub(super) fn own_object(cx: &mut Context, index: usize) -> Result<Operand> {
    if cx.names_cluster_space() {
        return Err(cx.error("it works only on the block's own mbarriers, in .shared::cta"));
    }
    object(cx, index)
}

/// With the `default` order, or relaxed.
fn ordered(cx: &mut Context, op: MbarrierOp, default: (&str, Order)) -> Result<Op> {
    let order = cx.take_one(&[default, ("relaxed", Order::Relaxed)]);
    let scope = cx.take_one(&[("cta", Scope::Block), ("cluster", Scope::Cluster)]);
    if order.is_some() != scope.is_some() {
        return Err(cx.error("it takes an order and a scope together, or neither"));
    }
    Ok(Op::Mbarrier(op, order.unwrap_or(default.1), scope.unwrap_or(Scope::Block)))
}

fn arrive(cx: &mut Context, drops: bool) -> Result<()> {
    let op = ordered(cx, MbarrierOp::Arrive { drops }, ("release", Order::Release))?;
    let (expects_bytes, object) = (cx.take("expect_tx"), object(cx, 1)?);
    let has_count = cx.take("noComplete") || (!expects_bytes && cx.operand_count() > 2);
    let count = if has_count { cx.source(2, U32)? } else { Operand::b32(1) };
    let bytes = if expects_bytes { cx.source(2, U32)? } else { Operand::b32(0) };
    let destination = cx.operand(0)?;
    if cx.names_cluster_space() && !destination.is_sink() {
        return Err(cx.error("an arrival in .shared::cluster returns nothing, so its first operand is `_`"));
    }
    let state = cx.value(op, ir::Type::B64, &[object, count, bytes]);
    cx.write_or_discard(destination, U64, state)
}

/// Only tests, as `try_wait` may: the caller's loop is what waits.
fn test(cx: &mut Context, may_suspend: bool) -> Result<()> {
    let (op, object) = (ordered(cx, MbarrierOp::Test, ("acquire", Order::Acquire))?, own_object(cx, 1)?);
    let parity = if cx.take("parity") {
        cx.source(2, U32)?
    } else {
        let state = cx.source(2, U64)?;
        let upper = cx.unary(UnaryOp::High, state);
        cx.field(upper, PHASE_BIT - 32, 1)
    };
    if may_suspend {
        cx.needs(90, (7, 8))?;
        if cx.operand_count() > 3 {
            cx.source(3, U32)?;
        }
    }
    cx.push(Op::Yield, &[], &[]);
    let is_over = cx.value(op, ir::Type::Pred, &[object, parity]);
    cx.write(0, Pred, is_over)
}
