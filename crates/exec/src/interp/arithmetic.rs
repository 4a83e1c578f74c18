//! One function for each arithmetic operation and type. Each is the same loop over [`evaluate`], which the compiler
//! folds to that operation and vectorises.

use cardless_ptx::ir::{BinaryOp, Comparison, Number, Op, Relation, Rounding, Type, UnaryOp, WARP_SIZE, evaluate};

use super::registers::{Registers, Slot, Word};
use crate::lanes::LaneMask;

/// The slots are the result and three operands, of which unused ones are [`Slot::ZERO`].
///
/// On x86-64 the processor must have [`InstructionSet::Avx2`](crate::InstructionSet::Avx2).
pub(super) type LaneFunction = unsafe fn(&Registers, &[Slot; 4], LaneMask);

// An unoptimised build would copy all of `evaluate` into each function, and fold none of it.
#[cfg_attr(not(debug_assertions), inline(always))]
fn apply<A: Word, B: Word, C: Word, R: Word>(op: Op, ty: Type, file: &Registers, slots: &[Slot; 4], lanes: LaneMask) {
    let (a, b, c) = (file.get::<A>(slots[1]), file.get::<B>(slots[2]), file.get::<C>(slots[3]));
    let mut results = [R::truncate(0); WARP_SIZE];
    for lane in 0..WARP_SIZE {
        results[lane] = R::truncate(evaluate(op, ty, &[a[lane].into(), b[lane].into(), c[lane].into()]));
    }
    file.set(slots[0], lanes, results);
}

/// The function for `op`, whose first operand is a `ty`. `None` leaves it to a loop over the active lanes.
pub(super) fn lane_function(op: Op, ty: Type, wide_result: bool) -> Option<LaneFunction> {
    use BinaryOp::*;
    use Comparison::*;
    use Number::*;
    use Op::{Binary, Compare, Convert, Fma, FunnelLeft, Move, Select, Unary};
    use Relation::*;
    use UnaryOp::*;
    use cardless_ptx::ir::segments::{Curve, Part};

    macro_rules! offer {
        ($ty:ident: ($a:ty, $b:ty, $c:ty) -> $result:ty; $($op:expr),+ $(,)?) => {
            if ty == Type::$ty && wide_result == (size_of::<$result>() == 8) {
                $(if op == $op {
                    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,f16c"))]
                    unsafe fn run(registers: &Registers, slots: &[Slot; 4], lanes: LaneMask) {
                        apply::<$a, $b, $c, $result>($op, Type::$ty, registers, slots, lanes);
                    }
                    return Some(run);
                })+
            }
        };
    }
    macro_rules! offer_comparisons {
        ($ty:ident, $word:ty; $($kind:ident),+) => {$(
            offer!($ty: ($word, $word, u32) -> u32; Compare($kind(Equal)), Compare($kind(NotEqual)),
                Compare($kind(Less)), Compare($kind(LessOrEqual)), Compare($kind(Greater)), Compare($kind(GreaterOrEqual)));
        )+};
    }
    macro_rules! offer_for_width {
        ($ty:ident, $word:ty) => {
            offer!($ty: ($word, $word, u32) -> $word; Binary(Add), Binary(Sub), Binary(Mul), Binary(And), Binary(Or),
                Binary(Xor), Binary(FloatAdd), Binary(FloatSub), Binary(FloatMul), Binary(FloatDiv), Binary(FloatMin),
                Binary(FloatMax), Binary(MulHighSigned), Binary(MulHighUnsigned), Binary(DivSigned), Binary(DivUnsigned),
                Binary(RemSigned), Binary(RemUnsigned), Binary(MinSigned), Binary(MinUnsigned), Binary(MaxSigned),
                Binary(MaxUnsigned));
            offer!($ty: ($word, u32, u32) -> $word; Move, Binary(ShiftLeft), Binary(ShiftRightSigned),
                Binary(ShiftRightUnsigned), Unary(Not), Unary(CountOnes), Unary(LeadingZeros), Unary(ReverseBits),
                Unary(FloatNegate), Unary(FloatAbs), Unary(FloatSqrt), Unary(FloatFlush),
                Unary(FloatRound(Rounding::Nearest)), Unary(FloatRound(Rounding::Zero)),
                Unary(FloatRound(Rounding::Down)), Unary(FloatRound(Rounding::Up)));
            offer!($ty: ($word, $word, $word) -> $word; Fma);
            offer!(Pred: (u32, $word, $word) -> $word; Select);
            offer!($ty: ($word, $word, u32) -> u32; Compare(EitherNan));
            offer_comparisons!($ty, $word; Signed, Unsigned, Ordered, Unordered);
        };
    }
    macro_rules! offer_conversions {
        ($ty:ident: $word:ty => $result:ty; $($from:ident to $to:ident),+) => {
            offer!($ty: ($word, u32, u32) -> $result; $(Convert { from: $from, to: $to }),+);
        };
    }
    macro_rules! offer_curves {
        ($part:ident; $($curve:ident),+) => {
            offer!(B32: (u32, u32, u32) -> u32; $(Unary(Interpolate(Curve::$curve, Part::$part))),+);
        };
    }

    offer_for_width!(B32, u32);
    offer_for_width!(B64, u64);
    offer!(Pred: (u32, u32, u32) -> u32; Move, Unary(Not), Unary(Usually), Binary(And), Binary(Or), Binary(Xor));
    offer!(B32: (u32, u32, u32) -> u32; FunnelLeft, Unary(FloatTruncate), Unary(AnyNan));
    offer_curves!(UpperWord; Reciprocal, ReciprocalRoot, Root, Power, Logarithm, Sine, Tanh);
    offer_curves!(LastByte; Logarithm, Sine, Tanh);
    offer!(B32: (u32, u32, u32) -> u64; Unary(ZeroExtend), Unary(SignExtend), Binary(Join));
    offer!(B64: (u64, u32, u32) -> u32; Unary(Low), Unary(High));
    offer_conversions!(B32: u32 => u32; S32 to F32, U32 to F32, F32 to S32, F32 to U32, F16 to F32, F32 to F16);
    offer_conversions!(B32: u32 => u64; S32 to F64, U32 to F64, F32 to F64, F32 to S64, F32 to U64);
    offer_conversions!(B64: u64 => u32; F64 to F32, F64 to S32, F64 to U32, S64 to F32, U64 to F32);
    offer_conversions!(B64: u64 => u64; S64 to F64, U64 to F64, F64 to S64, F64 to U64);
    None
}
