//! `multimem`: an access to every device's copy of multicast memory, as a loop over [their addresses](ir::window::replica).

use super::async_copy::{REDUCERS, scalar};
use super::memory::SCOPES;
use crate::error::Result;
use crate::ir::rare::{Conversion, Format, Source};
use crate::ir::{self, Access, AtomicOp, BinaryOp, Op, Operand, Order, RareOp, Reducer, Reduction, Relation};
use crate::ir::{Rounding, Scalar, Scope, Service, Terminator};
use crate::lower::Context;
use crate::lower::operands::Values;
use crate::lower::state::storage;
use crate::syntax::Space;
use crate::syntax::Type::{self, *};

const HALVES: &[Type] = &[F16, F16x2, Bf16, Bf16x2];

/// What is at each address.
#[derive(Clone, Copy)]
struct Vector {
    ty: Type,
    count: usize,
    access: Access,
}

pub(super) fn lower(cx: &mut Context) -> Result<()> {
    cx.needs(90, (8, 1))?;
    let of_later_cards = |modifier: &&str| modifier.starts_with("e4m3") || modifier.starts_with("e5m2");
    if cx.instruction.modifiers.iter().any(of_later_cards) || cx.has("cp") || cx.has("async") {
        return Err(cx.unsupported());
    }
    let name = cx.require_one(&["ld_reduce", "st", "red"].map(|name| (name, name)))?;
    let one_way = if name == "ld_reduce" { ("acquire", Order::Acquire) } else { ("release", Order::Release) };
    let order = cx.take_one(&[("relaxed", Order::Relaxed), one_way]);
    let is_weak = order.is_none() && name != "red";
    let scope = if is_weak { cx.take("weak").then_some(Scope::System) } else { cx.take_one(SCOPES) };
    if !is_weak && order.is_some() != scope.is_some() {
        return Err(cx.error("it takes an order and a scope together, or neither"));
    }
    let order = order.unwrap_or(if is_weak { Order::Weak } else { Order::Relaxed });
    let space = cx.take("global").then_some(Space::Global);
    let address = cx.generic_address(usize::from(name == "ld_reduce"), space)?;
    let reducers: Vec<_> = REDUCERS.iter().copied().filter(|(name, _)| !["inc", "dec"].contains(name)).collect();
    let reducer = (name != "st").then(|| cx.require_one(&reducers)).transpose()?;
    let count = cx.take_one(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    let ty = cx.take_type(match reducer {
        None => &[B32, B64, U32, U64, S32, S64, F16, F16x2, Bf16, Bf16x2, F32, F64],
        Some(Reducer::Add) => &[U32, U64, S32, F16, F16x2, Bf16, Bf16x2, F32, F64],
        Some(Reducer::Min | Reducer::Max) if name == "red" => &[U32, U64, S32, S64],
        Some(Reducer::Min | Reducer::Max) => &[U32, U64, S32, S64, F16, F16x2, Bf16, Bf16x2],
        Some(_) => &[B32, B64],
    })?;
    if ![32, 64, 128].contains(&(ty.bits() as usize * count)) || (count > 1 && !(ty == F32 || HALVES.contains(&ty))) {
        return Err(cx.error("it moves one word or double word, or up to 128 bits of smaller floats"));
    }
    let weak = Access::weak(ir::Space::Global, ty.bytes() as u8, 0);
    let vector = Vector { ty, count, access: Access { order, scope: scope.unwrap_or(Scope::System), ..weak } };
    let Some(reducer) = reducer else {
        let values = cx.source_vector(1, ty, count)?;
        for_each_replica(cx, address, |cx, address| {
            cx.push(Op::Store(vector.access), &[], &[&[address], &values[..]].concat())
        });
        return Ok(());
    };
    let reduction = Reduction { reducer, scalar: if ty == F32 { Scalar::FlushedFloat } else { scalar(ty) } };
    let op = reduction.atomic().ok_or_else(|| cx.error("there is no such reduction"))?;
    if name == "red" { reduce(cx, address, vector, op) } else { load(cx, address, vector, reduction.scalar, op) }
}

/// The first copy of multicast memory, or else the address itself.
fn first_replica(cx: &mut Context, address: Operand) -> Operand {
    let first = cx.value(Op::Service(Service::NextReplica), ir::Type::B64, &[address]);
    let is_ordinary = cx.compare_with(Relation::Equal, first, 0);
    cx.select(is_ordinary, address, first)
}

fn for_each_replica(cx: &mut Context, address: Operand, body: impl Fn(&mut Context, Operand)) {
    let first = first_replica(cx, address);
    body(cx, first);
    for_each_replica_after(cx, first, body);
}

fn for_each_replica_after(cx: &mut Context, first: Operand, body: impl Fn(&mut Context, Operand)) {
    let address = cx.function.new_register(ir::Type::B64);
    cx.assign(address, first);
    let test = cx.end_block(Terminator::Jump);
    cx.push(Op::Service(Service::NextReplica), &[address], &[address.into()]);
    let condition = cx.compare_with(Relation::NotEqual, address.into(), 0);
    let (inside, after) = (cx.function.new_block(), cx.function.new_block());
    cx.finish_block(Terminator::Branch { condition, then: inside, otherwise: after }, inside);
    body(cx, address.into());
    cx.finish_block(Terminator::Jump(test), after);
}

impl Vector {
    fn is_packed(self) -> bool {
        matches!(self.ty, F16x2 | Bf16x2)
    }

    /// With each pair as two halves.
    fn scalars(self, cx: &mut Context, values: Values) -> Values {
        if !self.is_packed() {
            return values;
        }
        values.into_iter().flat_map(|pair| [0, 16].map(|start| cx.field(pair, start, 16))).collect()
    }
}

fn reduce(cx: &mut Context, address: Operand, vector: Vector, op: AtomicOp) -> Result<()> {
    let values = cx.source_vector(1, vector.ty, vector.count)?;
    let (values, bytes) = (vector.scalars(cx, values), vector.access.bytes >> u8::from(vector.is_packed()));
    for_each_replica(cx, address, |cx, address| {
        for (offset, &value) in (0..).step_by(bytes.into()).zip(&values) {
            cx.push(Op::Atomic(Access { bytes, offset, ..vector.access }, op), &[], &[address, value]);
        }
    });
    Ok(())
}

/// Combines the copies in the order of their devices.
fn load(cx: &mut Context, address: Operand, vector: Vector, scalar: Scalar, op: AtomicOp) -> Result<()> {
    let is_sum_of_halves = HALVES.contains(&vector.ty) && cx.instruction.modifiers.contains(&"add");
    let widened = (is_sum_of_halves && cx.take("acc::f32")).then_some(scalar);
    let op = match op {
        AtomicOp::Binary(op) => Op::Binary(op),
        AtomicOp::Rare(op) if widened.is_none() => Op::Rare(op),
        _ => Op::Binary(BinaryOp::FloatAdd),
    };
    let convert = |cx: &mut Context, value: Operand, widens: bool| {
        let Some(Scalar::Float(half)) = widened else { return value };
        let (from, to) = if widens { (half, Format::F32) } else { (Format::F32, half) };
        cx.arithmetic(Op::Rare(RareOp::Convert(Conversion::new(Source::Float(from), to, Rounding::Nearest))), &[value])
    };
    let read = |cx: &mut Context, address: Operand| -> Values {
        let values = cx.values(Op::Load(vector.access), storage(vector.ty), vector.count, &[address]);
        vector.scalars(cx, values).into_iter().map(|value| convert(cx, value, true)).collect()
    };
    let first = first_replica(cx, address);
    let start = read(cx, first);
    let totals: Vec<_> = start.iter().map(|_| cx.function.new_register(storage(vector.ty))).collect();
    totals.iter().zip(start).for_each(|(&total, value)| cx.assign(total, value));
    for_each_replica_after(cx, first, |cx, address| {
        for (&total, value) in totals.iter().zip(read(cx, address)) {
            cx.push(op, &[total], &[total.into(), value]);
        }
    });
    let totals: Values = totals.iter().map(|&total| convert(cx, total.into(), false)).collect();
    let results: Values =
        totals.chunks(1 + usize::from(vector.is_packed())).map(|halves| cx.pack(halves, 16)).collect();
    cx.write_vector(0, vector.ty, &results)
}
