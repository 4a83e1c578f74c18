//! `mma.sync` and `mma.sp`.

use super::{LAYOUTS, append_product, require_whole_warp, take_element, take_shape, take_sparsity};
use crate::error::Result;
use crate::ir::matrix::{Element, Method, Shape};
use crate::ir::rare::Format;
use crate::ir::{MatrixOp, Rounding};
use crate::lower::Context;
use crate::lower::numeric::modifiers::ROUNDINGS;

const HALF: Element = Element::Float(Format::F16);
const SINGLE: Element = Element::Float(Format::F32);

/// How a product of these elements is computed, if there is one. A block of floats has `block_bits` of each factor.
pub(super) fn take_method(cx: &mut Context<'_, '_>, [d, a, b, c]: [Element; 4], block_bits: usize) -> Result<Method> {
    let is_integer = |element| matches!(element, Element::Signed(..=8) | Element::Unsigned(_));
    let is_eight_bit_float = |element| matches!(element, Element::Float(Format::E4M3 | Format::E5M2));
    let sums_in = |allowed: &[Element]| allowed.contains(&c) && allowed.contains(&d);
    let blocks = Method::Blocks((block_bits / a.bits()) as u8);
    Ok(match a {
        HALF if a == b && sums_in(&[HALF, SINGLE]) => blocks,
        Element::Float(Format::BF16) | Element::Tf32 if a == b && sums_in(&[SINGLE]) => blocks,
        Element::Float(Format::F64) if a == b && sums_in(&[a]) => {
            Method::Chained(cx.take_one(ROUNDINGS).unwrap_or(Rounding::Nearest))
        }
        _ if is_eight_bit_float(a) && is_eight_bit_float(b) && sums_in(&[HALF, SINGLE]) => Method::InterleavedPairs,
        Element::Unsigned(1) if a == b && sums_in(&[Element::Signed(32)]) => {
            cx.require("popc")?;
            cx.require_one(&[("xor", Method::Differences), ("and", Method::Integer { saturate: false })])?
        }
        _ if is_integer(a) && is_integer(b) && a.bits() == b.bits() && sums_in(&[Element::Signed(32)]) => {
            Method::Integer { saturate: cx.take("satfinite") }
        }
        _ => return Err(cx.error("there is no product of these types")),
    })
}

/// A shape is known by its rows, and by how many registers a lane needs for eight of them.
fn has_shape(Shape { m, n, k }: Shape, element: Element, sparse: bool) -> bool {
    let bits = usize::from(k) * element.bits().min(32) / if sparse { 2 } else { 1 };
    let is_float = matches!(element, Element::Float(_));
    n == 8
        && match (m, bits, element.bits(), sparse) {
            (8, 128, 64, false) | (16, 128 | 256 | 512, 64, false) => true,
            (_, _, 64, _) | (_, _, 1, true) => false,
            (8, 128, ..=8, false) | (16, 128, 8, true) => !is_float,
            (16, 128 | 256, ..) => true,
            _ => false,
        }
}

pub(crate) fn multiply(cx: &mut Context<'_, '_>) -> Result<()> {
    let sparse = cx.take_any(&["sp", "sp::ordered_metadata"]);
    require_whole_warp(cx)?;
    let shape = take_shape(cx)?;
    let [a_by_rows, b_by_rows] = [cx.require_one(LAYOUTS)?, cx.require_one(LAYOUTS)?];
    let elements @ [d, a, b, c] = [take_element(cx)?, take_element(cx)?, take_element(cx)?, take_element(cx)?];
    let mut method = take_method(cx, elements, 256)?;
    if a == HALF && !sparse && shape == (Shape { m: 8, n: 8, k: 4 }) && (c, d) != (SINGLE, HALF) {
        cx.needs(70, (6, 4))?;
        method = Method::QuadPairs { a_by_rows, b_by_rows };
    } else if !has_shape(shape, a, sparse) || c != d {
        return Err(cx.error("there is no product of this shape and these types"));
    } else if !a_by_rows || b_by_rows {
        return Err(cx.error("this shape needs .row.col"));
    } else {
        cx.needs(75, (6, 5))?;
    }
    let mut op = MatrixOp { shape, a, b, c, d, method, sparsity: None };
    if !sparse {
        return append_product(cx, op, None, None);
    }
    cx.needs(80, (7, 1))?;
    let metadata = take_sparsity(cx, &mut op, 4)?;
    append_product(cx, op, None, Some(metadata))
}
