//! `cp.async`, its bulk and reducing forms, `st.async` and `red.async`.

use super::memory::{PREFETCH_SIZES, cache_policy};
use super::{atomic, mbarrier, memory, tensor};
use crate::error::Result;
use crate::ir::rare::Format;
use crate::ir::{AsyncOp, Group, Op, Operand, Reducer, Reduction, Scalar, Transfer};
use crate::lower::Context;
use crate::lower::operands::Values;
use crate::syntax::Type::{self, *};
use crate::syntax::{Class, Space};

const COUNTS_BYTES: &str = "mbarrier::complete_tx::bytes";
pub(super) const REDUCERS: &[(&str, Reducer)] = &[
    ("add", Reducer::Add),
    ("min", Reducer::Min),
    ("max", Reducer::Max),
    ("inc", Reducer::Increment),
    ("dec", Reducer::Decrement),
    ("and", Reducer::And),
    ("or", Reducer::Or),
    ("xor", Reducer::Xor),
];

pub(super) fn lower(cx: &mut Context) -> Result<()> {
    cx.needs(80, (7, 0))?;
    cx.require("async")?;
    let is_bulk = cx.take("bulk");
    let group = if is_bulk { Group::Bulk } else { Group::Copies };
    if cx.take("commit_group") {
        cx.push(Op::Async(AsyncOp::Commit(group)), &[], &[]);
    } else if !is_bulk && cx.take("wait_all") {
        cx.push(Op::Async(AsyncOp::Commit(group)), &[], &[]);
        cx.push(Op::Async(AsyncOp::Wait { group, sources_only: false }), &[], &[Operand::b32(0)]);
    } else if cx.take("wait_group") {
        let sources_only = is_bulk && cx.take_any(&["read", "sync_restrict::proxy::async"]);
        let latest = Operand::b32(cx.immediate(0)?.try_into().unwrap_or(u32::MAX));
        cx.push(Op::Async(AsyncOp::Wait { group, sources_only }), &[], &[latest]);
    } else if is_bulk {
        return if cx.take("tensor") { tensor::copy(cx) } else { bulk(cx) };
    } else if cx.take("mbarrier") {
        cx.require("arrive")?;
        cx.take_type(&[B64])?;
        let (expected, object) = (cx.take("noinc"), mbarrier::own_object(cx, 0)?);
        cx.push(Op::Async(AsyncOp::ArriveAfterCopies { expected }), &[], &[object]);
    } else {
        return small(cx);
    }
    Ok(())
}

fn small(cx: &mut Context) -> Result<()> {
    let sizes: &[u64] = cx.require_one(&[("ca", &[4, 8, 16][..]), ("cg", &[16])])?;
    if (cx.take_space(), cx.take_space()) != (Some(Space::Shared), Some(Space::Global)) || cx.names_cluster_space() {
        return Err(cx.error("it copies to .shared from .global"));
    }
    cx.take_any(PREFETCH_SIZES);
    let (to, from) = (cx.generic_address(0, Some(Space::Shared))?, cx.generic_address(1, Some(Space::Global))?);
    let bytes = Some(cx.immediate(2)?).filter(|bytes| sizes.contains(bytes));
    let bytes = bytes.ok_or_else(|| cx.error("it copies 16 bytes, or with .ca also 4 or 8"))? as u32;
    let is_limited = cx.operand_count() > 3 + usize::from(cx.has("L2::cache_hint"));
    cache_policy(cx, 3 + usize::from(is_limited))?;
    let available = if is_limited { available_bytes(cx, bytes)? } else { Operand::b32(bytes) };
    if is_limited && cx.is_literal(3) && available.as_constant().is_some_and(|available| available > bytes.into()) {
        return Err(cx.error("the source cannot be longer than the copy"));
    }
    cx.push(Op::Async(AsyncOp::Copy { bytes: bytes as u8 }), &[], &[to, from, available]);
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

/// Takes the two spaces of a bulk copy and how it completes. Also gives the space of its source.
pub(super) fn transfer(cx: &mut Context) -> Result<(Transfer, Space)> {
    let spaces = ["shared::cluster", "shared::cta", "global"].map(|name| (name, name));
    let (transfer, source) = match (cx.take_one(&spaces), cx.take_one(&spaces)) {
        (Some("shared::cluster"), Some("global")) if cx.take("multicast::cluster") => {
            (Transfer::Multicast, Space::Global)
        }
        (Some("shared::cluster"), Some("global")) => (Transfer::ToShared, Space::Global),
        (Some("shared::cta"), Some("global")) => cx.needs(90, (8, 6)).map(|()| (Transfer::ToShared, Space::Global))?,
        (Some("shared::cluster"), Some("shared::cta")) => (Transfer::ToShared, Space::Shared),
        (Some("global"), Some("shared::cta")) => (Transfer::ToGlobal, Space::Shared),
        _ => return Err(cx.error("it copies between .shared and .global, or to .shared::cluster from .shared::cta")),
    };
    cx.require(if transfer == Transfer::ToGlobal { "bulk_group" } else { COUNTS_BYTES })?;
    Ok((transfer, source))
}

/// The mbarrier at operand `next`, if the transfer has one.
pub(super) fn counter(cx: &mut Context, transfer: Transfer, next: &mut usize) -> Result<Operand> {
    if transfer == Transfer::ToGlobal {
        return Ok(Operand::b64(0));
    }
    *next += 1;
    cx.generic_address(*next - 1, Some(Space::Shared))
}

/// The last operands of a bulk copy, from `next` on: the blocks that it goes to, and a policy for the cache.
pub(super) fn receivers(cx: &mut Context, transfer: Transfer, next: usize) -> Result<Operand> {
    let is_multicast = transfer == Transfer::Multicast;
    cache_policy(cx, next + usize::from(is_multicast))?;
    if is_multicast { cx.source(next, U16) } else { Ok(Operand::b32(0)) }
}

fn bulk(cx: &mut Context) -> Result<()> {
    if cx.take("prefetch") {
        cx.require("L2").and(cx.require("global"))?;
        cx.address(0, Some(Space::Global))?;
        bulk_size(cx, 1)?;
        return cache_policy(cx, 2);
    }
    let (reduces, (transfer, source)) = (cx.take("reduce"), transfer(cx)?);
    if reduces && source != Space::Shared {
        return Err(cx.error("it reduces from .shared::cta"));
    }
    let in_global = transfer == Transfer::ToGlobal;
    let reduction = reduces.then(|| reduction(cx, in_global)).transpose()?;
    let to = cx.generic_address(0, Some(if in_global { Space::Global } else { Space::Shared }))?;
    let (from, bytes, mut next) = (cx.generic_address(1, Some(source))?, bulk_size(cx, 2)?, 3);
    let (counter, mask) = (counter(cx, transfer, &mut next)?, receivers(cx, transfer, next)?);
    cx.push(Op::Async(AsyncOp::Bulk(transfer, reduction)), &[], &[to, from, counter, mask, bytes]);
    Ok(())
}

fn bulk_size(cx: &mut Context, index: usize) -> Result<Operand> {
    if cx.immediate(index).is_ok_and(|bytes| !bytes.is_multiple_of(16)) {
        return Err(cx.error("the size is a multiple of 16"));
    }
    cx.source(index, U32)
}

/// Takes the operation and its type. Shared memory has fewer than global memory.
fn reduction(cx: &mut Context, in_global: bool) -> Result<Reduction> {
    let reducer = cx.require_one(REDUCERS)?;
    let ty = cx.take_type(match (reducer, in_global) {
        (Reducer::Add, true) => &[U32, S32, U64, F16, Bf16, F32, F64],
        (Reducer::Add, false) if cx.opcode() == "red" => &[U32, S32, U64, S64],
        (Reducer::Add, false) => &[U32, S32, U64],
        (Reducer::Min | Reducer::Max, true) => &[U32, S32, U64, S64, F16, Bf16],
        (Reducer::Min | Reducer::Max, false) => &[U32, S32],
        (Reducer::Increment | Reducer::Decrement, _) => &[U32],
        (Reducer::And | Reducer::Or | Reducer::Xor, true) => &[B32, B64],
        (Reducer::And | Reducer::Or | Reducer::Xor, false) => &[B32],
    })?;
    if reducer == Reducer::Add && matches!(ty, F16 | Bf16) {
        cx.require("noftz")?;
    }
    Ok(Reduction { reducer, scalar: scalar(if (reducer, ty) == (Reducer::Add, S64) { U64 } else { ty }) })
}

pub(super) fn scalar(ty: Type) -> Scalar {
    match ty {
        F16 | F16x2 => Scalar::Float(Format::F16),
        Bf16 | Bf16x2 => Scalar::Float(Format::BF16),
        F32 => Scalar::Float(Format::F32),
        F64 => Scalar::Float(Format::F64),
        _ if ty.class() == Class::Signed => Scalar::Signed(ty.bytes() as u8),
        _ => Scalar::Unsigned(ty.bytes() as u8),
    }
}

/// `st.async` and `red.async`.
pub(super) fn store(cx: &mut Context) -> Result<()> {
    cx.needs(90, (8, 1))?;
    cx.require("async")?;
    if cx.has("release") {
        // Nothing can wait for this form, so it may as well be done at once.
        cx.needs(100, (8, 7))?;
        return if cx.opcode() == "st" { memory::store(cx) } else { atomic::update(cx) };
    }
    let space = cx.take("shared::cluster").then_some(Space::Shared);
    cx.require(COUNTS_BYTES)?;
    let (reduction, ty, count) = if cx.opcode() == "red" {
        cx.require("relaxed").and(cx.require("cluster"))?;
        let types = cx.types();
        (Some(reduction(cx, false)?), types[0], 1)
    } else {
        cx.take_any(&["weak", "cluster"]);
        let count = cx.take_one(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
        let types: &[Type] = &[B32, U32, S32, F32, B64, U64, S64, F64];
        (None, cx.take_type(if count == 4 { &types[..4] } else { types })?, count)
    };
    cx.state.summary.names_other_blocks = true;
    let mut operands: Values = [cx.generic_address(0, space)?, cx.generic_address(2, space)?][..].into();
    operands.extend(cx.source_vector(1, ty, count)?);
    cx.push(Op::Async(AsyncOp::Store(ty.bytes() as u8, reduction)), &[], &operands);
    Ok(())
}
