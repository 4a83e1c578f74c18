//! Logic, shifts and bit fields.

use super::{BITS, WORD_INTEGERS};
use crate::error::Result;
use crate::ir::BinaryOp::*;
use crate::ir::{self, Comparison, Op, Operand, Relation, UnaryOp};
use crate::lower::Context;
use crate::syntax::Type::{self, B16, B32, B64, Pred, S16, S32, S64, U16, U32, U64};

const LOGICAL: &[Type] = &[Pred, B16, B32, B64];

pub(super) fn logic(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(LOGICAL)?;
    let [a, b] = cx.sources(ty)?;
    let op = match cx.opcode() {
        "and" => And,
        "or" => Or,
        _ => Xor,
    };
    let result = cx.binary(op, a, b);
    cx.write(0, ty, result)
}

pub(super) fn not(cx: &mut Context) -> Result<()> {
    let bitwise = cx.opcode() == "not";
    let ty = cx.take_type(if bitwise { LOGICAL } else { BITS })?;
    let value = cx.source(1, ty)?;
    let result = if bitwise {
        let inverted = cx.unary(UnaryOp::Not, value);
        cx.truncate(inverted, ty.bits())
    } else {
        let (is_zero, storage) = (cx.compare_with(Relation::Equal, value, 0), cx.type_of(value));
        cx.number_from(is_zero, storage)
    };
    cx.write(0, ty, result)
}

/// The function of `inputs` whose truth table is `table`, the first input being the highest bit of the index.
fn from_table(cx: &mut Context, table: u32, inputs: &[Operand]) -> Operand {
    let Some((&input, rest)) = inputs.split_first() else { return Operand::b32(table.wrapping_neg()) };
    let rows = 1 << rest.len();
    let all = (1 << rows) - 1;
    let (when_set, when_clear) = (table >> rows, table & all);
    let mut with = |op, input, table| {
        let other = from_table(cx, table, rest);
        if other == Operand::b32(if op == And { u32::MAX } else { 0 }) { input } else { cx.binary(op, input, other) }
    };
    match (when_set, when_clear) {
        _ if when_set == when_clear => from_table(cx, when_set, rest),
        (_, 0) => with(And, input, when_set),
        _ if when_set == all => with(Or, input, when_clear),
        _ if when_set == when_clear ^ all => with(Xor, input, when_clear),
        _ => {
            let change = with(And, input, when_set ^ when_clear);
            let base = from_table(cx, when_clear, rest);
            cx.binary(Xor, change, base)
        }
    }
}

pub(super) fn look_up(cx: &mut Context) -> Result<()> {
    cx.needs(50, (4, 3))?;
    cx.take_type(&[B32])?;
    let (inputs, table) = (cx.sources::<3>(B32)?, cx.immediate(4)?);
    let result = from_table(cx, table as u32 & 0xff, &inputs);
    let Some(combine) = cx.take_one(&[("and", And), ("or", Or)]) else { return cx.write(0, B32, result) };
    cx.needs(70, (8, 2))?;
    let (word, Some(predicate)) = cx.destinations()? else { return Err(cx.error("it writes a pair, `d|p`")) };
    let (is_nonzero, other) = (cx.compare_with(Relation::NotEqual, result, 0), cx.source(5, Pred)?);
    let combined = cx.binary(combine, is_nonzero, other);
    cx.write_or_discard(word, B32, result)?;
    cx.write_or_discard(predicate, Pred, combined)
}

pub(super) fn shift(cx: &mut Context) -> Result<()> {
    let left = cx.opcode() == "shl";
    let ty = cx.take_type(if left { BITS } else { &[B16, B32, B64, U16, U32, U64, S16, S32, S64] })?;
    let (value, amount) = (cx.source(1, ty)?, cx.source(2, U32)?);
    let result = if left || ty.is_signed() {
        let value = cx.extend(value, ty);
        let shifted = cx.binary(if left { ShiftLeft } else { ShiftRightSigned }, value, amount);
        cx.truncate(shifted, ty.bits())
    } else {
        cx.binary(ShiftRightUnsigned, value, amount)
    };
    cx.write(0, ty, result)
}

/// Operand `index`, limited to 32 by `.clamp` or taken modulo 32 by `.wrap`.
fn bit_count(cx: &mut Context, index: usize, clamps: bool) -> Result<Operand> {
    let count = cx.source(index, U32)?;
    Ok(if clamps { cx.binary_with(MinUnsigned, count, 32) } else { cx.truncate(count, 5) })
}

fn clamps(cx: &mut Context) -> Result<bool> {
    cx.require_one(&[("clamp", true), ("wrap", false)])
}

pub(super) fn funnel_shift(cx: &mut Context) -> Result<()> {
    cx.needs(32, (3, 1))?;
    let (left, clamps) = (cx.require_one(&[("l", true), ("r", false)])?, clamps(cx)?);
    cx.take_type(&[B32])?;
    let ([low, high], amount) = (cx.sources(B32)?, bit_count(cx, 3, clamps)?);
    let leftward = if left { amount } else { cx.binary(Sub, Operand::b32(32), amount) };
    let mut result = cx.arithmetic(Op::FunnelLeft, &[high, low, leftward]);
    let by_whole_word = cx.compare_with(Relation::Equal, leftward, 32);
    if (clamps || !left) && by_whole_word != Operand::pred(false) {
        result = cx.select(by_whole_word, low, result);
    }
    cx.write(0, B32, result)
}

pub(super) fn whole_word(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(&[B32, B64])?;
    let value = cx.source(1, ty)?;
    let op = match cx.opcode() {
        "popc" => UnaryOp::CountOnes,
        "clz" => UnaryOp::LeadingZeros,
        _ => UnaryOp::ReverseBits,
    };
    let result = cx.unary(op, value);
    if op == UnaryOp::ReverseBits {
        return cx.write(0, ty, result);
    }
    let count = cx.resize(result, ir::Type::B32);
    cx.write(0, U32, count)
}

pub(super) fn find_highest(cx: &mut Context) -> Result<()> {
    let (as_shift, ty) = (cx.take("shiftamt"), cx.take_type(WORD_INTEGERS)?);
    let mut value = cx.source(1, ty)?;
    if ty.is_signed() {
        let sign = cx.binary_with(ShiftRightSigned, value, (ty.bits() - 1).into());
        value = cx.binary(Xor, value, sign);
    }
    let zeros = cx.unary(UnaryOp::LeadingZeros, value);
    let zeros = cx.resize(zeros, ir::Type::B32);
    let result = if as_shift {
        let none = cx.compare_with(Relation::Equal, zeros, ty.bits().into());
        cx.select(none, Operand::b32(u32::MAX), zeros)
    } else {
        cx.binary(Sub, Operand::b32(ty.bits() - 1), zeros)
    };
    cx.write(0, U32, result)
}

/// `fns`: the position of the nth set bit, counting up or down from a base.
pub(super) fn find_nth(cx: &mut Context) -> Result<()> {
    cx.needs(30, (6, 0))?;
    cx.take_type(&[B32])?;
    let (mask, base, offset) = (cx.source(1, B32)?, cx.source(2, U32)?, cx.source(3, S32)?);
    // Counting down is counting up in the mirror image.
    let downward = cx.compare(Comparison::Signed(Relation::Less), offset, Operand::b32(0));
    let mirror = cx.select(downward, Operand::b32(31), Operand::b32(0));
    let (reversed, negated) = (cx.unary(UnaryOp::ReverseBits, mask), cx.binary(Sub, Operand::b32(0), offset));
    let (mask, wanted) = (cx.select(downward, reversed, mask), cx.select(downward, negated, offset));
    let base = cx.binary(Xor, base, mirror);
    // An offset of zero asks only about the base itself.
    let only_base = cx.compare_with(Relation::Equal, wanted, 0);
    let window = cx.select(only_base, Operand::b32(1), Operand::b32(u32::MAX));
    let window = cx.binary(ShiftLeft, window, base);
    let (candidates, wanted) = (cx.binary(And, mask, window), cx.binary_with(MaxUnsigned, wanted, 1));
    let is_short = |cx: &mut Context, bits| {
        let count = cx.unary(UnaryOp::CountOnes, bits);
        cx.compare(Comparison::Unsigned(Relation::Less), count, wanted)
    };
    let mut position = Operand::b32(0);
    for step in [16, 8, 4, 2, 1] {
        let further = cx.binary_with(Add, position, step);
        let below = low_bits(cx, ir::Type::B32, further);
        let below = cx.binary(And, candidates, below);
        let too_few = is_short(cx, below);
        position = cx.select(too_few, further, position);
    }
    let (position, absent) = (cx.binary(Xor, position, mirror), is_short(cx, candidates));
    let result = cx.select(absent, Operand::b32(u32::MAX), position);
    cx.write(0, B32, result)
}

/// The low `count` bits set, or all of them.
fn low_bits(cx: &mut Context, ty: ir::Type, count: Operand) -> Operand {
    let above = cx.binary(ShiftLeft, Operand::constant(ty, u64::MAX), count);
    cx.unary(UnaryOp::Not, above)
}

/// The position and the length of a field, from operand `index` on. The card keeps only a byte of each for a word, and
/// all of each for 64 bits.
fn field_bounds(cx: &mut Context, ty: Type, index: usize) -> Result<[Operand; 2]> {
    let bounds = [cx.source(index, U32)?, cx.source(index + 1, U32)?];
    Ok(if ty.bits() == 32 { bounds.map(|value| cx.truncate(value, 8)) } else { bounds })
}

/// The low `count` bits of `value`, extended by the sign of `ty`. No bits give zero.
fn extend_low_bits(cx: &mut Context, value: Operand, ty: Type, count: Operand) -> Operand {
    if !ty.is_signed() {
        let storage = cx.type_of(value);
        let mask = low_bits(cx, storage, count);
        return cx.binary(And, value, mask);
    }
    let count = cx.binary_with(MinUnsigned, count, ty.bits().into());
    let spare = cx.binary(Sub, Operand::b32(ty.bits()), count);
    let raised = cx.binary(ShiftLeft, value, spare);
    cx.binary(ShiftRightSigned, raised, spare)
}

pub(super) fn extract(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(WORD_INTEGERS)?;
    let (value, [position, length]) = (cx.source(1, ty)?, field_bounds(cx, ty, 2)?);
    let lowered = cx.binary(if ty.is_signed() { ShiftRightSigned } else { ShiftRightUnsigned }, value, position);
    let result = extend_low_bits(cx, lowered, ty, length);
    cx.write(0, ty, result)
}

pub(super) fn insert(cx: &mut Context) -> Result<()> {
    let ty = cx.take_type(&[B32, B64])?;
    let ([field, base], [position, length]) = (cx.sources(ty)?, field_bounds(cx, ty, 3)?);
    let storage = cx.type_of(base);
    let mask = low_bits(cx, storage, length);
    let [field, mask] = [field, mask].map(|bits| cx.binary(ShiftLeft, bits, position));
    let difference = cx.binary(Xor, base, field);
    let change = cx.binary(And, difference, mask);
    let result = cx.binary(Xor, base, change);
    cx.write(0, ty, result)
}

pub(super) fn mask(cx: &mut Context) -> Result<()> {
    cx.needs(70, (7, 6))?;
    let clamps = clamps(cx)?;
    cx.take_type(&[B32])?;
    let (position, length) = (bit_count(cx, 1, clamps)?, bit_count(cx, 2, clamps)?);
    let ones = low_bits(cx, ir::Type::B32, length);
    let result = cx.binary(ShiftLeft, ones, position);
    cx.write(0, B32, result)
}

pub(super) fn extend(cx: &mut Context) -> Result<()> {
    cx.needs(70, (7, 6))?;
    let (clamps, ty) = (clamps(cx)?, cx.take_type(&[U32, S32])?);
    let (value, count) = (cx.source(1, ty)?, bit_count(cx, 2, clamps)?);
    let result = extend_low_bits(cx, value, ty, count);
    cx.write(0, ty, result)
}

/// `clmad`: one half of a product in which every addition is an exclusive or.
pub(super) fn carryless_multiply(cx: &mut Context) -> Result<()> {
    cx.needs(80, (9, 3))?;
    let upper = cx.require_one(&[("lo", false), ("hi", true)])?;
    cx.take_type(&[U64])?;
    let [a, b, mut sum] = cx.sources(U64)?;
    for bit in u32::from(upper)..64 {
        let (shift, distance) = if upper { (ShiftRightUnsigned, 64 - bit) } else { (ShiftLeft, bit) };
        let (shifted, factor) = (cx.binary(shift, a, Operand::b32(distance)), cx.binary_with(And, b, 1 << bit));
        let is_set = cx.compare_with(Relation::NotEqual, factor, 0);
        let term = cx.select(is_set, shifted, Operand::b64(0));
        sum = cx.binary(Xor, sum, term);
    }
    cx.write(0, U64, sum)
}

/// The four selectors that each mode of `prmt` chooses among, the first lowest.
const PERMUTATIONS: [(&str, u64); 6] = [
    ("f4e", 0x6543_5432_4321_3210),
    ("b4e", 0x0123_7012_6701_5670),
    ("rc8", 0x3333_2222_1111_0000),
    ("ecl", 0x3333_3222_3211_3210),
    ("ecr", 0x3210_2210_1110_0000),
    ("rc16", 0x3232_1010_3232_1010),
];

pub(super) fn permute(cx: &mut Context) -> Result<()> {
    cx.take_type(&[B32])?;
    let [low, high, mut selector] = cx.sources(B32)?;
    if let Some(table) = cx.take_one(&PERMUTATIONS) {
        let row = cx.truncate(selector, 2);
        let start = cx.binary_with(ShiftLeft, row, 4);
        let chosen = cx.binary(ShiftRightUnsigned, Operand::b64(table), start);
        selector = cx.unary(UnaryOp::Low, chosen);
    }
    let bytes = [0, 4, 8, 12].map(|start| {
        let nibble = cx.field(selector, start, 4);
        if let Some(nibble) = nibble.as_constant().filter(|&nibble| nibble < 8) {
            return cx.field(if nibble < 4 { low } else { high }, nibble as u32 % 4 * 8, 8);
        }
        let [from_high, spreads_sign] = [4, 8].map(|bit| {
            let flag = cx.binary_with(And, nibble, bit);
            cx.compare_with(Relation::NotEqual, flag, 0)
        });
        let (word, index) = (cx.select(from_high, high, low), cx.binary_with(Xor, nibble, 3));
        let index = cx.truncate(index, 2);
        let distance = cx.binary_with(ShiftLeft, index, 3);
        let on_top = cx.binary(ShiftLeft, word, distance);
        let sign = cx.binary_with(ShiftRightSigned, on_top, 31);
        let chosen = cx.select(spreads_sign, sign, on_top);
        cx.field(chosen, 24, 8)
    });
    let result = cx.pack(&bytes, 8);
    cx.write(0, B32, result)
}
