//! `mov`, and conversions of addresses.

use crate::error::Result;
use crate::ir::{self, BinaryOp, Operand, Relation, UnaryOp, window};
use crate::lower::Context;
use crate::lower::operands::{Fit, Values};
use crate::lower::state::storage;
use crate::syntax::Type::{self, *};
use crate::syntax::{self, Class, OperandKind, Prefix, Space};

pub(super) fn copy(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(&[Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F32, F64])?;
    let (to, from) = (cx.operand(0)?, cx.operand(1)?);
    if let Some(count) = cx.take_one(&[("v2", 2), ("v4", 4)]) {
        let values = match from.bare_name().filter(|name| !cx.is_register(name) && count == 4) {
            Some(name) => {
                let axis = |axis| OperandKind::Name { name, selector: Some(axis), prefix: Prefix::None };
                let parts = ["x", "y", "z", "w"].map(|name| syntax::Operand { kind: axis(name), offset: from.offset });
                parts.iter().map(|part| scalar(cx, part, ty)).collect::<Result<_>>()?
            }
            None => cx.read_vector(from, ty, count, Fit::Exact)?,
        };
        return cx.write_elements(to, ty, &values, Fit::Exact);
    }
    match (cx.length_of(to), cx.length_of(from)) {
        (1, 1) if ty == B128 || matches!(from.kind, OperandKind::Vector(_)) => {
            let values = cx.read_vector(from, ty, 1, Fit::Exact)?;
            cx.write_elements(to, ty, &values, Fit::Exact)
        }
        (1, 1) => {
            let value = scalar(cx, from, ty)?;
            cx.write_elements(to, ty, &[value], Fit::Exact)
        }
        (1, count) => {
            let element = element_type(cx, ty, count)?;
            let parts = cx.read_vector(from, element, count, Fit::Exact)?;
            let whole = joined(cx, &parts, element, ty);
            cx.write_elements(to, ty, &whole, Fit::Exact)
        }
        (count, _) => {
            let element = element_type(cx, ty, count)?;
            let whole =
                if ty == B128 { cx.read_vector(from, ty, 1, Fit::Exact)? } else { [scalar(cx, from, ty)?][..].into() };
            let parts = split(cx, &whole, element, ty);
            cx.write_elements(to, element, &parts, Fit::Exact)
        }
    }
}

/// A register, a constant, a special register, or an address.
fn scalar<'t>(cx: &mut Context<'_, 't>, from: &syntax::Operand<'t>, ty: Type) -> Result<Operand> {
    if let Some((value, size)) = cx.special_register(from)? {
        // Old PTX reads the indices as 16 bits, and `%gridid` as 32.
        let narrows =
            matches!(from.kind, OperandKind::Name { selector: Some(_), .. }) || from.bare_name() == Some("%gridid");
        if ty.is_float() || !(ty.bits() == size.bits() || (narrows && (16..size.bits()).contains(&ty.bits()))) {
            return Err(cx.error_at(from.offset, format!("this special register is {size}, where {ty} is needed")));
        }
        let value = cx.resize(value, storage(ty));
        return Ok(cx.truncate(value, ty.bits()));
    }
    let holds_address = !ty.is_float() && ty != Pred;
    match (&from.kind, from.bare_name()) {
        (_, Some(name)) if holds_address && !cx.is_register(name) => cx.address_of(name, ty, from.offset),
        (&OperandKind::Element { array, index, addend }, _) if holds_address => {
            let element = cx.element(array, index, addend, from.offset)?;
            let address = cx.flatten(element.address);
            let address = cx.resize(address, storage(ty));
            Ok(cx.truncate(address, ty.bits()))
        }
        _ => cx.read(from, ty, Fit::Exact),
    }
}

fn element_type(cx: &Context, whole: Type, count: usize) -> Result<Type> {
    let fits = |element: &Type| element.bits() as usize * count == whole.bits() as usize;
    let element = [B8, B16, B32, B64].into_iter().find(fits).filter(|_| whole.class() == Class::Bits && count <= 4);
    element.ok_or_else(|| cx.error("only .b16, .b32, .b64 and .b128 can be made of two or four parts"))
}

fn joined(cx: &mut Context, parts: &[Operand], element: Type, whole: Type) -> Values {
    if element == B64 {
        return parts.into();
    }
    let words = cx.join_words(element, parts);
    if whole.bits() <= 32 {
        return words.into();
    }
    words.chunks(2).map(|pair| cx.binary(BinaryOp::Join, pair[0], pair[1])).collect()
}

fn split(cx: &mut Context, values: &[Operand], element: Type, whole: Type) -> Values {
    if element == B64 {
        return values.into();
    }
    let words = if whole.bits() <= 32 { values.to_vec() } else { cx.join_words(B64, values) };
    let starts = (0..whole.bits()).step_by(element.bits() as usize);
    starts.map(|start| cx.field(words[start as usize / 32], start % 32, element.bits())).collect()
}

fn named_space(cx: &mut Context) -> Result<Space> {
    cx.take_space().ok_or_else(|| cx.error("it needs a state space"))
}

pub(super) fn convert_address(cx: &mut Context) -> Result<()> {
    let (to_generic, space, ty) = (!cx.take("to"), named_space(cx)?, cx.take_type(&[U64])?);
    let (from, mut ir_space) = (cx.operand(1)?, cx.ir_space(Some(space)));
    let variable = match from.kind {
        OperandKind::Name { name, selector: None, prefix: Prefix::None } if !cx.is_register(name) => {
            Some(cx.element(name, None, 0, from.offset)?)
        }
        OperandKind::Sum { name, addend } if !cx.is_register(name) => {
            let mut located = cx.locate(name, from.offset)?;
            located.address = cx.displaced(located.address, addend);
            Some(located)
        }
        OperandKind::Element { array, index, addend } => Some(cx.element(array, index, addend, from.offset)?),
        _ => None,
    };
    let address = match variable {
        Some(_) if !to_generic => return Err(cx.error_at(from.offset, "this must be a generic address in a register")),
        Some(located) if located.shape.space != space => {
            return Err(cx.error_at(from.offset, format!("this variable is in {}", located.shape.space)));
        }
        Some(located) => {
            ir_space = located.address.space;
            cx.as_number(located.address)
        }
        None => {
            let value = cx.source(1, ty)?;
            cx.resize(value, ir_space.address_type())
        }
    };
    let window = Operand::b32(cx.shared_window() as u32);
    let result = match ir_space {
        _ if !to_generic => cx.resize(address, ir::Type::B64),
        ir::Space::Shared => cx.binary(BinaryOp::Join, address, window),
        _ => cx.generic(ir_space, address),
    };
    cx.write(0, ty, result)
}

pub(super) fn is_in_space(cx: &mut Context) -> Result<()> {
    let space = named_space(cx)?;
    let address = cx.source(1, U64)?;
    let (upper, shared) = (cx.unary(UnaryOp::High, address), cx.shared_window());
    let result = match space {
        Space::Shared if cx.has_ranked_addresses() && !cx.names_cluster_space() => {
            let own = cx.with_own_rank(Operand::b32(0));
            let start = cx.binary(BinaryOp::Join, own, Operand::b32(shared as u32));
            let distance = cx.binary(BinaryOp::Sub, address, start);
            cx.compare_with(Relation::Less, distance, 1 << window::RANK_SHIFT)
        }
        Space::Shared => cx.compare_with(Relation::Equal, upper, shared),
        Space::Local => cx.compare_with(Relation::Equal, upper, window::LOCAL >> 32),
        Space::Param => cx.compare_with(Relation::Equal, upper, window::PARAMETER >> 32),
        Space::Const => is_constant(cx, address)?,
        // A kernel's parameters lie within global memory on the card.
        Space::Global | Space::Reg => {
            let [shared, local] =
                [shared, window::LOCAL >> 32].map(|window| cx.compare_with(Relation::Equal, upper, window));
            let (in_window, constant) = (cx.binary(BinaryOp::Or, shared, local), is_constant(cx, address)?);
            let elsewhere = cx.binary(BinaryOp::Or, in_window, constant);
            cx.unary(UnaryOp::Not, elsewhere)
        }
    };
    cx.write(0, Pred, result)
}

/// Constant memory has no window, so this tries each constant variable.
fn is_constant(cx: &mut Context, address: Operand) -> Result<Operand> {
    const BYTES_OF_CODE: u64 = 32;
    let variables = cx.state.linked.map_or(&[][..], |(bindings, _)| bindings.constants());
    cx.state.count_argument_bytes(BYTES_OF_CODE * variables.len() as u64, cx.offset)?;
    Ok(variables.iter().fold(Operand::pred(false), |found, &(variable, bytes)| {
        let start = cx.value(ir::Op::Address(variable), ir::Type::B64, &[]);
        let distance = cx.binary(BinaryOp::Sub, address, start);
        let inside = cx.compare_with(Relation::Less, distance, bytes);
        cx.binary(BinaryOp::Or, found, inside)
    }))
}
