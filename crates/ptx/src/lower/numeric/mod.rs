//! Instructions whose results depend on the card's number formats: floats, conversions, video and matrices.

mod approximations;
mod classes;
mod conversion;
mod expand;
mod extrema;
mod float;
mod formula;
mod matrix;
mod modifiers;
mod narrow;
mod video;

use super::Context;
use crate::error::Result;
use crate::ir::rare::{Format, Operation};
use crate::ir::{AtomicOp, Function, RareOp};
use crate::syntax::Type;

pub(super) fn lower(cx: &mut Context<'_, '_>) -> Result<()> {
    match cx.opcode() {
        "add" => float::arithmetic(cx, Operation::Add),
        "sub" => float::arithmetic(cx, Operation::Sub),
        "mul" => float::arithmetic(cx, Operation::Mul),
        "fma" | "mad" => float::multiply_add(cx),
        "div" => float::divide(cx),
        "rcp" => float::reciprocal(cx),
        "sqrt" => float::square_root(cx),
        "rsqrt" => float::reciprocal_square_root(cx),
        "sin" | "cos" | "lg2" | "ex2" | "tanh" => float::transcendental(cx),
        "abs" => float::change_sign(cx, Operation::Abs),
        "neg" => float::change_sign(cx, Operation::Negate),
        "min" => extrema::extremum(cx, Operation::Min),
        "max" => extrema::extremum(cx, Operation::Max),
        "redux" => extrema::reduce(cx),
        "copysign" => float::copy_sign(cx),
        "testp" => classes::test_property(cx),
        "cvt" => conversion::lower(cx),
        "mma" => matrix::multiply(cx),
        "wmma" => matrix::wmma(cx),
        "wgmma" => matrix::wgmma(cx),
        "ldmatrix" => matrix::load_rows(cx),
        "stmatrix" => matrix::store_rows(cx),
        "movmatrix" => matrix::transpose(cx),
        _ => video::lower(cx),
    }
}

/// The last step of lowering a function. The card's compiler does not `optimise` when it builds for a debugger.
pub(super) fn finish(function: &mut Function, optimise: bool) {
    matrix::place_completions(function);
    expand::finish(function, optimise);
}

/// The update of an atomic `add`, `min` or `max` on a 16-bit float or a pair of them.
pub(super) fn half_atomic(name: &str, ty: Type) -> AtomicOp {
    let operation = match name {
        "min" => Operation::Min,
        "max" => Operation::Max,
        _ => Operation::Add,
    };
    let format = if matches!(ty, Type::F16 | Type::F16x2) { Format::F16 } else { Format::BF16 };
    AtomicOp::Rare(RareOp::half_atomic(operation, format, ty.bits() == 32))
}
