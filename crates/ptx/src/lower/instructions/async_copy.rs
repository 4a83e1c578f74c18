//! `cp.async` and its bulk form. A copy is complete when its instruction is, so waiting for one does nothing.

use super::mbarrier::{self, count_down, worth};
use super::memory::{PREFETCH_SIZES, cache_policy};
use crate::error::Result;
use crate::ir::{self, BinaryOp, Comparison, Op, Operand, Order, Relation, Scope, Terminator};
use crate::lower::Context;
use crate::lower::address::Address;
use crate::syntax::Space;
use crate::syntax::Type::{B64, Pred, U32};

const BULK_STEP: u32 = 16;

pub(super) fn lower(cx: &mut Context) -> Result<()> {
    cx.needs(80, (7, 0))?;
    cx.require("async")?;
    let is_bulk = cx.take("bulk");
    if ["tensor", "reduce", "multicast::cluster"].iter().any(|modifier| cx.has(modifier)) {
        Err(cx.unsupported())
    } else if cx.take("commit_group") || (!is_bulk && cx.take("wait_all")) {
        Ok(())
    } else if cx.take("wait_group") {
        let _ = is_bulk && cx.take_any(&["read", "sync_restrict::proxy::async"]);
        cx.immediate(0).map(drop)
    } else if is_bulk {
        bulk(cx)
    } else if cx.take("mbarrier") {
        cx.require("arrive")?;
        cx.take_type(&[B64])?;
        // Without `.noinc` the arrival is one that the instruction itself adds to those pending.
        let (done, object) = (if cx.take("noinc") { mbarrier::ARRIVAL } else { 0 }, mbarrier::object(cx, 0)?);
        count_down(cx, object, Operand::b64(done), Order::Release);
        Ok(())
    } else {
        small(cx)
    }
}

fn small(cx: &mut Context) -> Result<()> {
    let sizes: &[u64] = cx.require_one(&[("ca", &[4, 8, 16][..]), ("cg", &[16])])?;
    if (cx.take_space(), cx.take_space()) != (Some(Space::Shared), Some(Space::Global)) {
        return Err(cx.error("it copies to .shared from .global"));
    }
    cx.take_any(PREFETCH_SIZES);
    let (to, from) = (cx.address(0, Some(Space::Shared))?, cx.address(1, Some(Space::Global))?);
    let bytes = Some(cx.immediate(2)?).filter(|bytes| sizes.contains(bytes));
    let bytes = bytes.ok_or_else(|| cx.error("it copies 16 bytes, or with .ca also 4 or 8"))? as u32;
    let is_limited = cx.operand_count() > 3 + usize::from(cx.has("L2::cache_hint"));
    cache_policy(cx, 3 + usize::from(is_limited))?;
    let available = if is_limited { available_bytes(cx, bytes)? } else { Operand::b32(bytes) };
    if is_limited && cx.is_literal(3) && available.as_constant().is_some_and(|available| available > bytes.into()) {
        return Err(cx.error("the source cannot be longer than the copy"));
    }
    if available == Operand::b32(bytes) {
        copy(cx, to, from, bytes);
        return Ok(());
    }

    let condition = cx.compare_with(Relation::GreaterOrEqual, available, bytes.into());
    let (whole, partial) = (cx.function.new_block(), cx.function.new_block());
    cx.finish_block(Terminator::Branch { condition, then: whole, otherwise: partial }, whole);
    copy(cx, to, from, bytes);
    cx.block = partial;
    let zeros = [vec![to.base], vec![Operand::b32(0); bytes as usize / 4]].concat();
    cx.push(Op::Store(to.access(4, Order::Weak, Scope::Device)), &[], &zeros);
    copy_in_steps(cx, to, from, available, 1);
    let after = cx.block;
    cx.function[whole].terminator = Terminator::Jump(after);
    Ok(())
}

/// Operand 3: how much of the source exists, or a predicate that says that none does. The rest is filled with zeros.
fn available_bytes(cx: &mut Context, bytes: u32) -> Result<Operand> {
    let is_constant = cx.immediate(3).is_ok();
    match cx.source(3, Pred) {
        Ok(ignored) if !is_constant => Ok(cx.select(ignored, Operand::b32(0), Operand::b32(bytes))),
        _ => cx.source(3, U32),
    }
}

fn bulk(cx: &mut Context) -> Result<()> {
    if cx.take("prefetch") {
        cx.require("L2").and(cx.require("global"))?;
        cx.address(0, Some(Space::Global))?;
        cx.source(1, U32)?;
        return cache_policy(cx, 2);
    }
    let (to_space, from_space) = (cx.take_space(), cx.take_space());
    let signals = match (to_space, from_space) {
        (Some(Space::Shared), Some(Space::Global | Space::Shared)) => true,
        (Some(Space::Global), Some(Space::Shared)) => false,
        _ => return Err(cx.error("it copies between .shared and .global, or within .shared")),
    };
    cx.require(if signals { "mbarrier::complete_tx::bytes" } else { "bulk_group" })?;
    let (to, from, bytes) = (cx.address(0, to_space)?, cx.address(1, from_space)?, cx.source(2, U32)?);
    copy_in_steps(cx, to, from, bytes, BULK_STEP);
    if signals {
        let (object, done) = (cx.address(3, to_space)?, worth(cx, bytes, mbarrier::BYTE));
        count_down(cx, object, done, Order::Release);
    }
    cache_policy(cx, 3 + usize::from(signals))
}

/// One aligned access each way.
fn copy(cx: &mut Context, to: Address, from: Address, bytes: u32) {
    let element = bytes.min(4);
    let load = Op::Load(from.access(element, Order::Weak, Scope::Device));
    let mut operands = cx.values(load, ir::Type::B32, (bytes / element) as usize, &[from.base]);
    operands.insert(0, to.base);
    cx.push(Op::Store(to.access(element, Order::Weak, Scope::Device)), &[], &operands);
}

fn copy_in_steps(cx: &mut Context, to: Address, from: Address, bytes: Operand, step: u32) {
    let copied = cx.function.new_register(ir::Type::B32);
    cx.assign(copied, Operand::b32(0));
    let test = cx.end_block(Terminator::Jump);
    let condition = cx.compare(Comparison::Unsigned(Relation::Less), copied.into(), bytes);
    let (body, after) = (cx.function.new_block(), cx.function.new_block());
    cx.finish_block(Terminator::Branch { condition, then: body, otherwise: after }, body);
    let [to, from] = [to, from].map(|address| {
        let distance = cx.resize(copied.into(), address.space.address_type());
        Address { base: cx.binary(BinaryOp::Add, address.base, distance), ..address }
    });
    copy(cx, to, from, step);
    cx.push(Op::Binary(BinaryOp::Add), &[copied], &[copied.into(), Operand::b32(step)]);
    cx.finish_block(Terminator::Jump(test), after);
}
