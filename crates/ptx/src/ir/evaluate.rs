//! What each arithmetic operation means, to the bit. Constant folding and the interpreter call these; the JIT's
//! tests compare against them. Bits above a type's width are zero in operands and results.

use half::f16;

use super::{BinaryOp, Comparison, Number, Op, Relation, Rounding, Type, UnaryOp};

/// The one NaN that the card's single-precision arithmetic returns.
pub const CANONICAL_NAN: u32 = 0x7fff_ffff;
const CANONICAL_HALF_NAN: u64 = 0x7fff;
const QUIET_BIT: u64 = 1 << 51;
/// What double-precision arithmetic returns for an invalid operation.
const DEFAULT_DOUBLE_NAN: u64 = 0xfff8 << 48;

/// The result of an operation for which [`Op::is_arithmetic`] holds. `ty` is the type of its first operand.
#[inline(always)]
pub fn evaluate(op: Op, ty: Type, operands: &[u64]) -> u64 {
    match op {
        Op::Move => operands[0],
        Op::Unary(op) => evaluate_unary(op, ty, operands[0]),
        Op::Binary(op) => evaluate_binary(op, ty, operands[0], operands[1]),
        Op::Compare(comparison) => u64::from(evaluate_compare(comparison, ty, operands[0], operands[1])),
        Op::Select => operands[if operands[0] != 0 { 1 } else { 2 }],
        Op::Fma => {
            let [a, b, c] = [operands[0], operands[1], operands[2]];
            match ty {
                // The card prefers a NaN in `c` to one in `a`. No x86 instruction does, and a test would halve the speed.
                Type::B64 => from_double(double(a).mul_add(double(b), double(c)), [b, a, c]),
                _ => from_single(single(a).mul_add(single(b), single(c))),
            }
        }
        Op::FunnelLeft => ((operands[0] << 32 | operands[1]) << (operands[2] % 32)) >> 32,
        Op::Convert { from, to } => evaluate_convert(from, to, operands[0]),
        Op::Rare(op) => op.evaluate(operands),
        _ => unreachable!("{op:?} is not arithmetic"),
    }
}

#[inline(always)]
fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

#[inline(always)]
fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}

#[inline(always)]
fn from_single(value: f32) -> u64 {
    u64::from(if value.is_nan() { CANONICAL_NAN } else { value.to_bits() })
}

/// The first NaN among `operands` decides the bits of a NaN result.
#[inline(always)]
fn from_double<const N: usize>(value: f64, operands: [u64; N]) -> u64 {
    let nan =
        operands.iter().rev().fold(DEFAULT_DOUBLE_NAN, |nan, &bits| if double(bits).is_nan() { bits } else { nan });
    if value.is_nan() { nan | QUIET_BIT } else { value.to_bits() }
}

/// Applies one expression in either precision. The operands are listed in the order in which the card prefers NaNs.
macro_rules! float {
    ($ty:expr, [$($name:ident),*] => $result:expr) => {
        if $ty == Type::B64 {
            let operands = [$($name),*];
            $(let $name = double($name);)*
            from_double($result, operands)
        } else {
            $(let $name = single($name);)*
            from_single($result)
        }
    };
}

#[inline(always)]
pub fn evaluate_unary(op: UnaryOp, ty: Type, a: u64) -> u64 {
    let spare = 64 - ty.bits();
    match op {
        UnaryOp::Not => !a & ty.mask(),
        UnaryOp::CountOnes => u64::from(a.count_ones()),
        UnaryOp::LeadingZeros => u64::from(a.leading_zeros() - spare),
        UnaryOp::ReverseBits => a.reverse_bits() >> spare,
        UnaryOp::ZeroExtend => a,
        UnaryOp::SignExtend => Type::B32.signed(a) as u64,
        UnaryOp::Low => a & Type::B32.mask(),
        UnaryOp::High => a >> 32,
        UnaryOp::FloatNegate => float!(ty, [a] => -a),
        UnaryOp::FloatAbs => float!(ty, [a] => a.abs()),
        UnaryOp::FloatSqrt => float!(ty, [a] => a.sqrt()),
        UnaryOp::FloatRound(Rounding::Nearest) => float!(ty, [a] => a.round_ties_even()),
        UnaryOp::FloatRound(Rounding::Zero) => float!(ty, [a] => a.trunc()),
        UnaryOp::FloatRound(Rounding::Down) => float!(ty, [a] => a.floor()),
        UnaryOp::FloatRound(Rounding::Up) => float!(ty, [a] => a.ceil()),
        UnaryOp::Interpolate(curve, part) => curve.interpolate(part, a as u32).into(),
        UnaryOp::AnyNan | UnaryOp::Usually => a,
        UnaryOp::FloatTruncate => evaluate_convert(Number::F32, Number::S32, a),
        UnaryOp::FloatFlush => {
            let exponent = if ty == Type::B64 { 0x7ff << 52 } else { 0xff << 23 };
            if a & exponent == 0 { a & !(ty.mask() >> 1) } else { a }
        }
    }
}

#[inline(always)]
pub fn evaluate_binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> u64 {
    let (signed_a, signed_b) = (ty.signed(a), ty.signed(b));
    let wide = ty == Type::B64;
    let bits = match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::MulHighSigned if wide => ((i128::from(signed_a) * i128::from(signed_b)) >> 64) as u64,
        BinaryOp::MulHighSigned => (signed_a.wrapping_mul(signed_b) >> 32) as u64,
        BinaryOp::MulHighUnsigned if wide => ((u128::from(a) * u128::from(b)) >> 64) as u64,
        BinaryOp::MulHighUnsigned => a.wrapping_mul(b) >> 32,
        BinaryOp::DivSigned | BinaryOp::DivUnsigned | BinaryOp::RemSigned | BinaryOp::RemUnsigned if b == 0 => u64::MAX,
        BinaryOp::DivSigned => signed_a.wrapping_div(signed_b) as u64,
        BinaryOp::DivUnsigned => a / b,
        BinaryOp::RemSigned => signed_a.wrapping_rem(signed_b) as u64,
        BinaryOp::RemUnsigned => a % b,
        BinaryOp::MinSigned => signed_a.min(signed_b) as u64,
        BinaryOp::MinUnsigned => a.min(b),
        BinaryOp::MaxSigned => signed_a.max(signed_b) as u64,
        BinaryOp::MaxUnsigned => a.max(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::ShiftLeft | BinaryOp::ShiftRightUnsigned if b >= u64::from(ty.bits()) => 0,
        BinaryOp::ShiftLeft => a << b,
        BinaryOp::ShiftRightUnsigned => a >> b,
        BinaryOp::ShiftRightSigned => (signed_a >> b.min(u64::from(ty.bits()) - 1)) as u64,
        BinaryOp::Join => return b << 32 | a,
        BinaryOp::FloatAdd => float!(ty, [b, a] => a + b),
        BinaryOp::FloatSub => float!(ty, [b, a] => a - b),
        BinaryOp::FloatMul => float!(ty, [b, a] => a * b),
        BinaryOp::FloatDiv => float!(ty, [a, b] => a / b),
        BinaryOp::FloatMin => {
            float!(ty, [b, a] => if a < b || b.is_nan() || (a == b && a.is_sign_negative()) { a } else { b })
        }
        BinaryOp::FloatMax => {
            float!(ty, [b, a] => if a > b || b.is_nan() || (a == b && a.is_sign_positive()) { a } else { b })
        }
    };
    bits & ty.mask()
}

#[inline(always)]
fn holds<T: PartialOrd>(relation: Relation, a: T, b: T) -> bool {
    match relation {
        Relation::Equal => a == b,
        Relation::NotEqual => a != b,
        Relation::Less => a < b,
        Relation::LessOrEqual => a <= b,
        Relation::Greater => a > b,
        Relation::GreaterOrEqual => a >= b,
    }
}

#[inline(always)]
pub fn evaluate_compare(comparison: Comparison, ty: Type, a: u64, b: u64) -> bool {
    let wide = ty == Type::B64;
    let nan = if wide { double(a).is_nan() | double(b).is_nan() } else { single(a).is_nan() | single(b).is_nan() };
    let floats =
        |relation| if wide { holds(relation, double(a), double(b)) } else { holds(relation, single(a), single(b)) };
    match comparison {
        Comparison::Signed(relation) => holds(relation, ty.signed(a), ty.signed(b)),
        Comparison::Unsigned(relation) => holds(relation, a, b),
        Comparison::Ordered(relation) => !nan & floats(relation),
        Comparison::Unordered(relation) => nan | floats(relation),
        Comparison::EitherNan => nan,
    }
}

#[inline(always)]
pub fn evaluate_convert(from: Number, to: Number, a: u64) -> u64 {
    use Number::{F16, F32, F64, S32, S64, U32, U64};
    macro_rules! integer_to_float {
        ($value:expr) => {
            if to == F64 { ($value as f64).to_bits() } else { u64::from(($value as f32).to_bits()) }
        };
    }
    macro_rules! float_to_integer {
        ($value:expr) => {
            match to {
                // The card gives 0 for a NaN only from single precision to 32 bits.
                _ if $value.is_nan() && (from == F64 || to.storage() == Type::B64) => 1 << (to.storage().bits() - 1),
                S32 => u64::from($value as i32 as u32),
                U32 => u64::from($value as u32),
                S64 => $value as i64 as u64,
                _ => $value as u64,
            }
        };
    }
    match (from, to) {
        (S32, F32 | F64) => integer_to_float!(a as i32),
        (U32, F32 | F64) => integer_to_float!(a as u32),
        (S64, F32 | F64) => integer_to_float!(a as i64),
        (U64, F32 | F64) => integer_to_float!(a),
        (F32, S32 | U32 | S64 | U64) => float_to_integer!(single(a)),
        (F64, S32 | U32 | S64 | U64) => float_to_integer!(double(a)),
        (F32, F64) => f64::from(single(a)).to_bits(),
        (F64, F32) => u64::from((double(a) as f32).to_bits()),
        (F16, F32) => from_single(f16::from_bits(a as u16).to_f32()),
        (F32, F16) if single(a).is_nan() => CANONICAL_HALF_NAN,
        (F32, F16) => u64::from(f16::from_f32(single(a)).to_bits()),
        _ => unreachable!("the IR has no conversion from {from:?} to {to:?}"),
    }
}
