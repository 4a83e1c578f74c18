//! `bar` and `barrier`.

use super::cluster;
use crate::error::Result;
use crate::ir::{self, BarrierOp, Op, Operand, Relation, UnaryOp, WARP_SIZE, WarpOp};
use crate::lower::Context;
use crate::syntax::Type::{Pred, U32};

const BARRIERS: u64 = 16;

pub(super) fn lower(cx: &mut Context) -> Result<()> {
    if cx.opcode() == "barrier" {
        cx.needs(30, (6, 0))?;
        cx.take("aligned");
        if cx.take("cluster") {
            return cluster::barrier(cx);
        }
    } else if cx.take("warp") {
        cx.needs(30, (6, 0))?;
        cx.require("sync")?;
        let members = cx.source(0, U32)?;
        cx.push(Op::Warp(WarpOp::Sync), &[], &[members]);
        return Ok(());
    }
    cx.take("cta");
    let op = cx.require_one(&[("sync", BarrierOp::Sync), ("arrive", BarrierOp::Arrive), ("red", BarrierOp::Count)])?;
    if op == BarrierOp::Count {
        return reduce(cx);
    }
    let operands = barrier_and_count(cx, 0, op == BarrierOp::Arrive || cx.operand_count() > 1)?;
    cx.push(Op::Barrier(op), &[], &operands);
    Ok(())
}

fn barrier_and_count(cx: &mut Context, first: usize, has_count: bool) -> Result<[Operand; 2]> {
    let barrier = cx.source(first, U32)?;
    let count = if has_count { cx.source(first + 1, U32)? } else { Operand::b32(0) };
    if cx.is_literal(first) && barrier.as_constant().is_some_and(|barrier| barrier >= BARRIERS) {
        return Err(cx.error(format!("barriers are numbered from 0 to {}", BARRIERS - 1)));
    }
    if has_count
        && cx.is_literal(first + 1)
        && count.as_constant().is_some_and(|count| !count.is_multiple_of(WARP_SIZE as u64))
    {
        return Err(cx.error(format!("the number of threads is a multiple of {WARP_SIZE}")));
    }
    Ok([cx.truncate(barrier, BARRIERS.ilog2()), count])
}

fn reduce(cx: &mut Context) -> Result<()> {
    // All agree when none dissents.
    let test = cx.require_one(&[("popc", None), ("and", Some(Relation::Equal)), ("or", Some(Relation::NotEqual))])?;
    let ty = cx.take_type(if test.is_some() { &[Pred] } else { &[U32] })?;
    let has_count = cx.operand_count() > 3;
    let [barrier, count] = barrier_and_count(cx, 1, has_count)?;
    let mut counted = cx.source(2 + usize::from(has_count), Pred)?;
    if test == Some(Relation::Equal) {
        counted = cx.unary(UnaryOp::Not, counted);
    }
    let total = cx.value(Op::Barrier(BarrierOp::Count), ir::Type::B32, &[barrier, count, counted]);
    let result = test.map_or(total, |relation| cx.compare_with(relation, total, 0));
    cx.write(0, ty, result)
}
