//! Atomic updates and fences.

use super::memory::{SCOPES, cache_policy};
use crate::error::Result;
use crate::ir::{self, Access, AtomicOp, BinaryOp, Op, Operand, Order, Proxy, Relation, Scope, Terminator, UnaryOp};
use crate::lower::operands::{Fit, Values};
use crate::lower::state::storage;
use crate::lower::{Context, numeric};
use crate::syntax::Space;
use crate::syntax::Type::{self, *};

const ORDERS: &[(&str, Order)] = &[
    ("relaxed", Order::Relaxed),
    ("release", Order::Release),
    ("acquire", Order::Acquire),
    ("acq_rel", Order::AcquireRelease),
];

/// The operation and its type.
fn operation(cx: &mut Context, space: Option<Space>, is_vector: bool) -> Result<(AtomicOp, Type)> {
    let names = ["add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"].map(|name| (name, name));
    let name = cx.require_one(&names[..if cx.opcode() == "atom" { 10 } else { 8 }])?;
    let ty = cx.take_type(match (name, is_vector) {
        ("add", true) => &[F32, F16, F16x2, Bf16, Bf16x2],
        ("min" | "max", true) => &[F16, F16x2, Bf16, Bf16x2],
        (_, true) => return Err(cx.error("only .add, .min and .max work on vectors")),
        ("add", _) => &[U32, S32, U64, F32, F64, F16, F16x2, Bf16, Bf16x2],
        ("min" | "max", _) => &[U32, S32, U64, S64],
        ("inc" | "dec", _) => &[U32],
        ("exch", _) => &[B32, B64, B128],
        ("cas", _) => &[B16, B32, B64, B128],
        _ => &[B32, B64],
    })?;
    match ty {
        B128 => cx.needs(90, (8, 3)),
        Bf16 | Bf16x2 => cx.needs(90, (7, 8)),
        F16 | B16 => cx.needs(70, (6, 3)),
        F16x2 => cx.needs(60, (6, 2)),
        F64 => cx.needs(60, (5, 0)),
        _ => Ok(()),
    }?;
    let by_sign = |signed, unsigned| AtomicOp::Binary(if ty.is_signed() { signed } else { unsigned });
    let op = match (name, ty) {
        (_, F16 | F16x2 | Bf16 | Bf16x2) => cx.require("noftz").map(|()| numeric::half_atomic(name, ty))?,
        (_, F32) if cx.take("noftz") => cx.needs(90, (9, 4)).map(|()| AtomicOp::Binary(BinaryOp::FloatAdd))?,
        // The card flushes subnormals in global memory, and not in shared.
        (_, F32) if space != Some(Space::Shared) => AtomicOp::FlushingAdd,
        (_, F32 | F64) => AtomicOp::Binary(BinaryOp::FloatAdd),
        ("add", _) => AtomicOp::Binary(BinaryOp::Add),
        ("min", _) => by_sign(BinaryOp::MinSigned, BinaryOp::MinUnsigned),
        ("max", _) => by_sign(BinaryOp::MaxSigned, BinaryOp::MaxUnsigned),
        ("and", _) => AtomicOp::Binary(BinaryOp::And),
        ("or", _) => AtomicOp::Binary(BinaryOp::Or),
        ("xor", _) => AtomicOp::Binary(BinaryOp::Xor),
        ("inc", _) => AtomicOp::Increment,
        ("dec", _) => AtomicOp::Decrement,
        ("exch", _) => AtomicOp::Exchange,
        _ => AtomicOp::CompareExchange,
    };
    Ok((op, ty))
}

/// Unlike in a store, a scalar cannot stand in braces.
fn operand(cx: &mut Context, index: usize, ty: Type, count: usize) -> Result<Values> {
    if count == 1 && ty != B128 { Ok([cx.source(index, ty)?][..].into()) } else { cx.source_vector(index, ty, count) }
}

pub(super) fn update(cx: &mut Context) -> Result<()> {
    let returns = cx.opcode() == "atom";
    let (order, scope) = (cx.take_one(if returns { ORDERS } else { &ORDERS[..2] }), cx.take_one(SCOPES));
    if order.is_some() {
        cx.needs(70, (6, 0))?;
    } else if scope.is_some() {
        cx.needs(60, (5, 0))?;
    }
    let (space, count) = (cx.take_space(), cx.take_one(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1));
    let (op, ty) = operation(cx, space, count > 1)?;
    if count > 1 {
        cx.needs(90, (8, 1))?;
    }
    let in_global = matches!(space, None | Some(Space::Global));
    if !(in_global || (space == Some(Space::Shared) && count == 1)) || ty.bits() as usize * count > 128 {
        return Err(cx.error("it works on .global, .shared or generic scalars, and on global vectors up to 128 bits"));
    }

    let first = usize::from(returns);
    let address = cx.address(first, space)?;
    let mut values = operand(cx, first + 1, ty, count)?;
    if op == AtomicOp::CompareExchange {
        values.insert_many(0, operand(cx, first + 2, ty, 1)?);
    } else if in_global {
        cache_policy(cx, first + 2)?;
    }
    let destination = if returns { Some(cx.operand(0)?).filter(|operand| !operand.is_sink()) } else { None };
    let result_count = if ty == B128 { 2 } else { usize::from(destination.is_some()) };
    let mut access = address.access(ty.bytes(), order.unwrap_or(Order::Relaxed), scope.unwrap_or(Scope::Device));
    let mut old = Values::new();
    // Each element of a vector is updated on its own.
    for element in values.chunks(values.len() / count) {
        let operands = [&[address.base], element].concat();
        old.extend(if op == AtomicOp::FlushingAdd && access.space == ir::Space::Generic && count == 1 {
            add_in_either_space(cx, access, &operands, result_count)
        } else {
            cx.values(Op::Atomic(access, op), storage(ty), result_count, &operands)
        });
        access.offset += i32::from(access.bytes);
    }
    destination.map_or(Ok(()), |destination| cx.write_elements(destination, ty, &old, Fit::Exact))
}

/// A single-precision add at a generic address, which flushes only if that turns out to be global.
fn add_in_either_space(cx: &mut Context, access: Access, operands: &[Operand], result_count: usize) -> Values {
    let results: Vec<_> = (0..result_count).map(|_| cx.function.new_register(ir::Type::B32)).collect();
    let upper = cx.unary(UnaryOp::High, operands[0]);
    let window = cx.shared_window();
    let condition = cx.compare_with(Relation::Equal, upper, window);
    let [shared, global, after] = [(); 3].map(|()| cx.function.new_block());
    cx.finish_block(Terminator::Branch { condition, then: shared, otherwise: global }, shared);
    cx.push(Op::Atomic(access, AtomicOp::Binary(BinaryOp::FloatAdd)), &results, operands);
    cx.finish_block(Terminator::Jump(after), global);
    cx.push(Op::Atomic(access, AtomicOp::FlushingAdd), &results, operands);
    cx.finish_block(Terminator::Jump(after), after);
    results.into_iter().map(Operand::from).collect()
}

pub(super) fn fence(cx: &mut Context) -> Result<()> {
    if cx.take("proxy") {
        return proxy_fence(cx);
    }
    let (order, scope) = if cx.opcode() == "membar" {
        (Order::Sequential, cx.require_one(&[("cta", Scope::Block), ("gl", Scope::Device), ("sys", Scope::System)])?)
    } else {
        cx.needs(70, (6, 0))?;
        cx.take_any(&["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
        let _ = cx.take("sync_restrict::read") && cx.take("alias");
        let order = if cx.take("sc") { Some(Order::Sequential) } else { cx.take_one(&ORDERS[1..]) };
        (order.unwrap_or(Order::AcquireRelease), cx.require_one(SCOPES)?)
    };
    cx.push(Op::Fence(order, scope), &[], &[]);
    Ok(())
}

fn proxy_fence(cx: &mut Context) -> Result<()> {
    let (mut scope, mut operands) = (Scope::System, Values::new());
    let proxy = if cx.take("alias") {
        if cx.take_any(&["acquire", "release"]) {
            cx.needs(90, (9, 4)).and(cx.require("sys"))?;
        }
        cx.needs(60, (7, 5)).map(|()| Proxy::Alias)?
    } else if cx.needs(90, (8, 0)).map(|()| cx.take("async"))? {
        let only_global = cx.take_one(&[("global", true), ("shared::cta", false), ("shared::cluster", false)]);
        Proxy::Async { global: only_global != Some(false), shared: only_global != Some(true) }
    } else {
        let of_tensor_map = cx.require_one(&[("tensormap::generic", true), ("async::generic", false)])?;
        let acquires = cx.require_one(&[("acquire", true), ("release", false)])?;
        scope = cx.require_one(SCOPES)?;
        if !of_tensor_map {
            if acquires || !cx.take("sync_restrict::shared::cluster::read") {
                cx.require(if acquires { "sync_restrict::shared::cluster" } else { "sync_restrict::shared::cta" })?;
            }
            Proxy::Async { global: false, shared: true }
        } else if acquires {
            operands.push(cx.generic_address(0, None)?);
            cx.immediate(1).map(|_| Proxy::TensorMapAcquire)?
        } else {
            Proxy::TensorMapRelease
        }
    };
    cx.push(Op::ProxyFence(proxy, scope), &[], &operands);
    Ok(())
}
