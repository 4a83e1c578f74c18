//! Float arithmetic with any modifiers, from branch-free operations that round to nearest.

use super::formats::{canonical, clamp, for_each_part, least_normal, load, narrow, neighbour, store, widen, zero_if};
use crate::ir::rare::{Arithmetic, Clamp, Format, Operation};
use crate::ir::{Comparison, Op, RareOp, Relation, Rounding};
use crate::lower::numeric::formula::{Bits, Float};

/// What the operation that made a value promises about it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Promise {
    pub(super) flushed: bool,
    /// Between 0 and 1.
    pub(super) saturated: bool,
}

/// `operands` is padded to three.
pub(super) fn expand<'a>(op: Arithmetic, operands: [Bits<'a>; 3], promises: [Promise; 3]) -> Bits<'a> {
    use Operation::{Add, Div, Fma, Mul, Sub};
    let count = op.operation.operand_count();
    if op.format == Format::F64 && op.rounding != Rounding::Nearest && !matches!(op.operation, Add | Sub) {
        return Bits::apply(Op::Rare(RareOp::Arithmetic(op)), &operands[..count]);
    }
    for_each_part(op.packed, operands, |parts| {
        let mut values = parts.map(Bits::float);
        for (value, promise) in values.iter_mut().zip(promises).take(count) {
            *value = load(op.format, value.bits(), op.flush && !promise.flushed);
        }
        if let Some(result) = offset_unit_interval(op, values, promises[0]) {
            return result.bits();
        }
        let result = rounded(op, values);
        let flushed = match op.operation {
            _ if !op.flush => result,
            Add | Sub | Mul | Fma if op.format == Format::F16 => zero_if(result, result.abs().less(LEAST_KEPT_HALF)),
            _ if cannot_underflow(op, values) => result,
            Add | Sub => result.flush_if(true),
            Mul | Div | Fma => {
                // What counts is the result rounded with all of its precision, which twice the result has.
                let [a, b, c] = values;
                let doubled = rounded(op, [a + a, b, if op.operation == Fma { c + c } else { c }]);
                zero_if(result, doubled.abs().less(2.0 * least_normal(op.format)))
            }
            _ => result,
        };
        store(op.format, clamp(flushed, op.clamp))
    })
}

fn constant(single: Float<'_>) -> Option<f64> {
    single.bits().as_constant().map(|bits| Format::F32.decode(bits))
}

/// Whether a constant keeps the result from being subnormal, as in the polynomials of code built for fast maths.
fn cannot_underflow(op: Arithmetic, [a, b, c]: [Float<'_>; 3]) -> bool {
    /// What cancels against a term this large has no bits as low as a subnormal's.
    const LARGE_TERM: f64 = 1e-20;
    let at_least = |value, bound| constant(value).is_some_and(|constant| constant.abs() >= bound);
    match op.operation {
        Operation::Add | Operation::Sub => at_least(a, LARGE_TERM) || at_least(b, LARGE_TERM),
        Operation::Mul => at_least(a, 1.0) || at_least(b, 1.0),
        Operation::Fma => at_least(c, LARGE_TERM),
        _ => false,
    }
}

/// The least value that rounds to a normal half at a normal half's precision.
const LEAST_KEPT_HALF: f64 = (1.0 - 1.0 / 4096.0) / 16384.0;

/// For a 16-bit format, a single that rounds to the right result. Single precision has more than twice their bits, so
/// only a fused multiply-add can suffer from being rounded twice.
fn rounded<'a>(op: Arithmetic, values: [Float<'a>; 3]) -> Float<'a> {
    let [a, b, c] = values;
    let native = |values: &[Float<'a>]| {
        let operands: smallvec::SmallVec<[Bits<'a>; 3]> = values.iter().map(|value| value.bits()).collect();
        Bits::apply(op.operation.native(), &operands).float()
    };
    let to_single = |double| canonical(narrow(Format::F32, double, op.rounding).float());
    let values = &values[..op.operation.operand_count()];
    match (op.operation, op.rounding) {
        (Operation::Identity, _) if op.clamp == Clamp::Unit || op.format != Format::F32 => a,
        (Operation::Identity, _) => canonical(a),
        (Operation::Fma, _) if op.format.bits() == 16 => fma_to_odd(a, b, c),
        (_, Rounding::Nearest) => native(values),
        (Operation::Add, rounding) => directed_sum(op.format, a, b, rounding),
        (Operation::Sub, rounding) => directed_sum(op.format, a, -b, rounding),
        // A product of singles is exact in double precision, and rounding twice in one direction is harmless.
        (Operation::Fma, rounding) => to_single(directed_sum(Format::F64, widen(a) * widen(b), widen(c), rounding)),
        // An inexact quotient or root of singles is too far from every single for a double to round to one.
        _ => {
            let doubles: Vec<_> = values.iter().copied().map(widen).collect();
            to_single(native(&doubles))
        }
    }
}

/// Taking the larger term from the rounded sum is exact, and taking the smaller errs only toward equality.
fn directed_sum<'a>(format: Format, a: Float<'a>, b: Float<'a>, rounding: Rounding) -> Float<'a> {
    // Rounding down, terms that cancel give -0.
    let sum = if rounding == Rounding::Down { -(-a - b) } else { a + b };
    let (without_a, without_b) = (sum - a, sum - b);
    let too_high = || without_a.greater(b) | without_b.greater(a);
    let too_low = || without_a.less(b) | without_b.less(a);
    let overshot = match rounding {
        Rounding::Down => too_high(),
        Rounding::Up => too_low(),
        _ => too_high().replaced_if(sum.less(0.0), too_low()),
    };
    sum.replaced_if(overshot, neighbour(format, sum.bits(), rounding).float())
}

/// `a * b + c` for operands of at most 12 bits, cut to single precision, with the lowest bit set if that lost anything.
fn fma_to_odd<'a>(a: Float<'a>, b: Float<'a>, c: Float<'a>) -> Float<'a> {
    let sum = a.mul_add(b, c);
    let lost = (a.mul_add(b, -sum) + c).replaced_if(c.abs().greater((a * b).abs()), a.mul_add(b, c - sum));
    let inexact = lost.bits().compare(Comparison::Ordered(Relation::NotEqual), 0);
    let odd = (sum.bits() + (sum.bits() ^ lost.bits()).shift_signed(31)) | 1;
    sum.replaced_if(inexact, odd.float())
}

/// `fma.rm.f32` of a saturated value, a whole constant and a much larger one, with which `expf` finds its exponent.
/// The result is then so near the addend that their difference, and so the sign of the error, is exact.
fn offset_unit_interval<'a>(op: Arithmetic, [a, b, c]: [Float<'a>; 3], promise: Promise) -> Option<Float<'a>> {
    let plain =
        Arithmetic { rounding: Rounding::Down, flush: op.flush, ..Arithmetic::new(Operation::Fma, Format::F32) };
    let (factor, addend) = (constant(b)?, constant(c)?);
    let applies = op == plain && promise.saturated && factor.fract() == 0.0 && factor.abs() < addend / 2.0;
    (applies && (1.0..=f64::from(u32::MAX)).contains(&addend)).then(|| {
        let sum = a.mul_add(b, c);
        (sum.bits() - a.mul_add(b, c - sum).less(0.0).choose(1, 0)).float()
    })
}
