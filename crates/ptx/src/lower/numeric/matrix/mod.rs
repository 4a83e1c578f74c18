//! Matrix instructions, which a whole warp runs together.

mod completion;
mod mma;
mod rows;
mod wgmma;
mod wmma;

pub(super) use completion::place_completions;
pub(super) use mma::multiply;
pub(super) use rows::{load_rows, store_rows, transpose};
pub(super) use wgmma::wgmma;
pub(super) use wmma::wmma;

use smallvec::SmallVec;

use super::modifiers::FloatType;
use crate::error::Result;
use crate::ir::matrix::{Element, Role, Shape};
use crate::ir::rare::Format;
use crate::ir::{self, MatrixOp, Op, Operand, Special, WarpOp};
use crate::lower::Context;
use crate::syntax::Type;

const WHOLE_WARP: Operand = Operand::b32(u32::MAX);
const LAYOUTS: &[(&str, bool)] = &[("row", true), ("col", false)];

const ELEMENTS: &[Type] = {
    use Type::*;
    &[B1, U4, S4, U8, S8, S32, E4m3, E5m2, F16, Bf16, Tf32, F32, F64]
};

fn take_element(cx: &mut Context<'_, '_>) -> Result<Element> {
    let ty = cx.take_type(ELEMENTS)?;
    Ok(match FloatType::of(ty) {
        Some(float) => Element::Float(float.format),
        None if ty == Type::Tf32 => Element::Tf32,
        None if ty.is_signed() => Element::Signed(ty.bits() as u8),
        None => Element::Unsigned(ty.bits() as u8),
    })
}

/// M, N and K.
fn take_sizes(cx: &mut Context<'_, '_>) -> Result<[u16; 3]> {
    let sizes = cx.take_with(|modifier| {
        let (m, rest) = modifier.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    });
    sizes.ok_or_else(|| cx.error("it needs a shape, such as .m16n8k16"))
}

fn take_shape(cx: &mut Context<'_, '_>) -> Result<Shape> {
    let [m, n, k] = take_sizes(cx)?;
    let [m, n] = [m, n].map(|size| u8::try_from(size).unwrap_or(u8::MAX));
    Ok(Shape { m, n, k })
}

/// Returns the metadata, which is operand `index`, and gives `op` the selector after it.
fn take_sparsity(cx: &mut Context<'_, '_>, op: &mut MatrixOp, index: usize) -> Result<Operand> {
    let (metadata, selector, choices) =
        (cx.source(index, Type::B32)?, cx.immediate(index + 1)?, op.sparsity_selectors());
    if selector >= choices as u64 {
        return Err(cx.error(format!("the selector must be below {choices}")));
    }
    op.sparsity = Some(selector as u8);
    Ok(metadata)
}

fn require_whole_warp(cx: &mut Context<'_, '_>) -> Result<()> {
    cx.require("sync")?;
    cx.require("aligned")
}

/// Stands on both sides of an access by the warp, which is ordered with what each of its lanes does.
fn meet(cx: &mut Context<'_, '_>) {
    cx.push(Op::Warp(WarpOp::Sync), &[], &[WHOLE_WARP]);
}

fn lane(cx: &mut Context<'_, '_>) -> Operand {
    cx.value(Op::Special(Special::Lane), ir::Type::B32, &[])
}

/// The type of the registers that hold a fragment.
fn register_type(element: Element) -> Type {
    match element {
        Element::Float(Format::F64) => Type::F64,
        Element::Float(Format::F32) => Type::F32,
        _ => Type::B32,
    }
}

/// Reads operands 1 to 3, and writes operand 0. A factor may have `factor_registers`, more than the product reads.
fn append_product(
    cx: &mut Context<'_, '_>,
    op: MatrixOp,
    factor_registers: Option<usize>,
    metadata: Option<Operand>,
) -> Result<()> {
    let mut operands = SmallVec::<[Operand; 32]>::from_slice(&[WHOLE_WARP]);
    for (index, role) in [(1, Role::A), (2, Role::B), (3, Role::C)] {
        let count = op.register_count(role);
        let given = factor_registers.filter(|_| role != Role::C).unwrap_or(count);
        operands.extend_from_slice(&cx.source_vector(index, register_type(op.fragment(role).element), given)?[..count]);
    }
    operands.extend(metadata);
    let storage = if op.d.bits() == 64 { ir::Type::B64 } else { ir::Type::B32 };
    let results = cx.values(Op::Warp(WarpOp::Matrix(op)), storage, op.register_count(Role::D), &operands);
    cx.write_vector(0, register_type(op.d), &results)
}
