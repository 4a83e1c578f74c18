//! From a direction to a face of a cube, and normalized coordinates on it.

use cardless_ptx::ir::{Relation, Rounding, UnaryOp};

use super::code::{Flag, Value};

const SIGN: u32 = 1 << 31;
/// The bits of the floats whose reciprocals are normal too.
const ORDINARY: std::ops::Range<u32> = f32::MIN_POSITIVE.to_bits()..(253 << 23);

pub(super) struct Projection<'a> {
    pub(super) face: Value<'a>,
    pub(super) coordinates: [Value<'a>; 2],
    /// The direction has no length, or is not finite.
    pub(super) unsure: Flag<'a>,
}

pub(super) fn project(direction: [Value<'_>; 3]) -> Projection<'_> {
    // As integers, magnitudes are in order, and a NaN is above all.
    let longest =
        direction.map(|coordinate| coordinate & !SIGN).into_iter().reduce(Value::max_signed).expect("there are three");
    let unsure = (longest - ORDINARY.start).unsigned(Relation::GreaterOrEqual, ORDINARY.end - ORDINARY.start);
    let reciprocal = longest.constant(1.0).float_div(longest);
    let [x, y, z] = direction.map(|coordinate| coordinate.float_mul(reciprocal).unary(UnaryOp::FloatFlush));

    let [along_x, along_y, along_z] = [x, y, z].map(|coordinate| coordinate & !SIGN);
    let is_z = along_z.signed(Relation::GreaterOrEqual, along_x.max_signed(along_y));
    let is_y = along_y.signed(Relation::GreaterOrEqual, along_x);
    let choose = |of_x, of_y, of_z| is_z.select(of_z, is_y.select(of_y, of_x));
    // Adding it to a float's bits turns the float round if the face is a negative one.
    let sign = choose(x, y, z) & SIGN;
    let (s, t) = (choose(z + SIGN + sign, x, x + sign), choose(y + SIGN, z + sign, y + SIGN));
    let face = choose(x.constant(0), x.constant(2), x.constant(4)) + (sign >> 31);

    Projection { face, coordinates: [s, t].map(normalize), unsure }
}

/// From -1 to 1, cut to 22 fraction bits, and then from 0 to 1.
fn normalize(coordinate: Value<'_>) -> Value<'_> {
    coordinate.float_mul((1 << 22) as f32).float_round(Rounding::Down).float_mul_add(1.0 / (1 << 23) as f32, 0.5)
}
