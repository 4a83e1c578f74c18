//! Copies through a tensor map, and `tensormap`, which edits one.

use std::mem::offset_of;

use super::async_copy::{REDUCERS, counter, receivers, transfer};
use super::memory::{SCOPES, cache_policy};
use crate::error::Result;
use crate::ir::tensor_map::{MAX_RANK, TensorElement, TensorMap};
use crate::ir::{Access, AsyncOp, BinaryOp, Op, Operand, Proxy, TensorAccess, Transfer, WarpOp};
use crate::lower::Context;
use crate::lower::address::Address;
use crate::lower::operands::{Fit, Values};
use crate::syntax::Type::{self, B32, B64, S32, U16};
use crate::syntax::{OperandKind, Space};

/// `cp.async.bulk.tensor`, with its reducing and prefetching forms.
pub(super) fn copy(cx: &mut Context) -> Result<()> {
    let rank = cx.require_one(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)])?;
    if cx.take("prefetch") {
        cx.require("L2").and(cx.require("global"))?;
        let is_im2col = mode(cx, "im2col", rank)?;
        map_and_coordinates(cx, 0, rank)?;
        if is_im2col {
            cx.source_vector(1, U16, rank - 2)?;
        }
        return cache_policy(cx, 1 + usize::from(is_im2col));
    }
    let (transfer, source) = transfer(cx)?;
    let is_store = transfer == Transfer::ToGlobal;
    if !is_store && source != Space::Global {
        return Err(cx.error("a tensor is in .global"));
    }
    let reduce = (is_store && cx.take("reduce")).then(|| cx.require_one(REDUCERS)).transpose()?;
    let is_im2col = mode(cx, if is_store { "im2col_no_offs" } else { "im2col" }, rank)?;
    let shared = cx.generic_address(usize::from(is_store), Some(Space::Shared))?;
    let ((map, mut numbers), mut next) = (map_and_coordinates(cx, usize::from(!is_store), rank)?, 2);
    let counter = counter(cx, transfer, &mut next)?;
    if is_im2col && !is_store {
        numbers.extend(cx.source_vector(next, U16, rank - 2)?);
        next += 1;
    }
    let operands = [&[shared, map, counter, receivers(cx, transfer, next)?], &numbers[..]].concat();
    let access = TensorAccess { rank: rank as u8, is_im2col, reduce };
    cx.push(Op::Async(AsyncOp::Tensor(transfer, access)), &[], &operands);
    Ok(())
}

/// Whether the mode is im2col, which `name` spells.
fn mode(cx: &mut Context, name: &str, rank: usize) -> Result<bool> {
    let is_im2col = cx.take_one(&[("tile", false), (name, true)]).unwrap_or(false);
    if is_im2col && rank < 3 {
        return Err(cx.error("an im2col tensor has at least three dimensions"));
    }
    Ok(is_im2col)
}

/// `[map, {coordinates}]`
fn map_and_coordinates(cx: &mut Context, index: usize, rank: usize) -> Result<(Operand, Values)> {
    let operand = cx.operand(index)?;
    if let OperandKind::Image(parts) = &operand.kind
        && let [map, coordinates] = &parts[..]
        && let Some(name) = map.bare_name()
    {
        let address = if cx.is_register(name) {
            let (value, _) = cx.integer_register(name, map.offset)?;
            cx.pointer(value, None, map.offset)?
        } else {
            let variable = cx.locate(name, map.offset)?;
            if variable.shape.space != Space::Global {
                return Err(cx.error_at(map.offset, "a tensor map needs a generic address, which `cvta` gives"));
            }
            cx.as_generic(variable.address)
        };
        return Ok((address, cx.read_vector(coordinates, S32, rank, Fit::Exact)?));
    }
    Err(cx.error_at(operand.offset, "this operand must be `[map, {coordinates}]`"))
}

pub(super) fn edit_map(cx: &mut Context) -> Result<()> {
    cx.needs(90, (8, 3))?;
    if cx.require_one(&[("replace", true), ("cp_fenceproxy", false)])? { replace(cx) } else { publish(cx) }
}

/// A field of a tensor map: where it is, its bytes, and how its value is given.
#[derive(Clone, Copy)]
struct Field(usize, u8, Given);

#[derive(Clone, Copy)]
enum Given {
    Whole(Type),
    /// For one dimension, and kept less this much.
    ByDimension(Type, i64),
    /// A constant, of which those below this are known.
    Choice(u64),
}

const FIELDS: &[(&str, Field)] = &[
    ("global_address", Field(offset_of!(TensorMap, address), 8, Given::Whole(B64))),
    ("rank", Field(offset_of!(TensorMap, last_dimension), 1, Given::Whole(B32))),
    ("box_dim", Field(offset_of!(TensorMap, box_lasts), 2, Given::ByDimension(B32, 1))),
    ("global_dim", Field(offset_of!(TensorMap, last_indices), 4, Given::ByDimension(B32, 1))),
    ("global_stride", Field(offset_of!(TensorMap, strides), 8, Given::ByDimension(B64, 0))),
    ("element_stride", Field(offset_of!(TensorMap, skips), 1, Given::ByDimension(B32, 1))),
    ("elemtype", Field(offset_of!(TensorMap, element), 1, Given::Choice(TensorElement::FlushedTF32 as u64 + 1))),
    ("interleave_layout", Field(offset_of!(TensorMap, interleave), 1, Given::Choice(3))),
    ("swizzle_mode", Field(offset_of!(TensorMap, swizzle), 1, Given::Choice(4))),
    ("swizzle_atomicity", Field(offset_of!(TensorMap, padding), 1, Given::Choice(1))),
    ("fill_mode", Field(offset_of!(TensorMap, fills_with_nan), 1, Given::Choice(2))),
];

fn replace(cx: &mut Context) -> Result<()> {
    cx.require("tile").and(cx.require("b1024"))?;
    if cx.has("swizzle_atomicity") {
        cx.needs(100, (8, 6))?;
    }
    let Field(mut start, bytes, given) = cx.require_one(FIELDS)?;
    let space = cx.take_one(&[("global", Space::Global), ("shared::cta", Space::Shared), ("shared", Space::Shared)]);
    let map = cx.address(0, space)?;
    let value = match given {
        Given::Whole(ty) => cx.take_type(&[ty]).and_then(|ty| cx.source(1, ty))?,
        Given::ByDimension(ty, less) => {
            let dimension = Some(cx.immediate(1)? as usize).filter(|&dimension| dimension < MAX_RANK);
            start += usize::from(bytes) * dimension.ok_or_else(|| cx.error("dimensions are numbered from 0 to 4"))?;
            let value = cx.take_type(&[ty]).and_then(|ty| cx.source(2, ty))?;
            cx.plus(value, -less)
        }
        Given::Choice(known) => match cx.take_type(&[B32]).and_then(|_| cx.immediate(1))? {
            choice if choice < known => Operand::b32(choice as u32),
            _ => return cx.needs(100, (8, 6)).and(Err(cx.unsupported())),
        },
    };
    cx.store(Access::weak(map.space, bytes, map.offset + start as i32), map.base, value);
    Ok(())
}

/// `tensormap.cp_fenceproxy`: each lane of the warp copies a word.
fn publish(cx: &mut Context) -> Result<()> {
    ["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"]
        .into_iter()
        .try_for_each(|modifier| cx.require(modifier))?;
    let scope = cx.require_one(SCOPES)?;
    let (to, from) = (cx.address(0, Some(Space::Global))?, cx.address(1, Some(Space::Shared))?);
    if cx.immediate(2)? != size_of::<TensorMap>() as u64 {
        return Err(cx.error("the size is 128"));
    }
    let lane = cx.lane();
    let distance = cx.binary_with(BinaryOp::Mul, lane, 4);
    let [(to, target), (from, source)] = [to, from].map(|Address { space, base, offset }| {
        let distance = cx.resize(distance, space.address_type());
        (Access::weak(space, 4, offset), cx.binary(BinaryOp::Add, base, distance))
    });
    let meet = |cx: &mut Context| cx.push(Op::Warp(WarpOp::Sync), &[], &[Operand::b32(u32::MAX)]);
    meet(cx);
    let word = cx.load(from, source);
    cx.store(to, target, word);
    meet(cx);
    cx.push(Op::ProxyFence(Proxy::TensorMapRelease, scope), &[], &[]);
    Ok(())
}
