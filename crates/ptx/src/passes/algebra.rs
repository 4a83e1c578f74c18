//! Identities that hold to the bit. They mostly serve the analyses: an address should end up as sums and shifts, in
//! the narrowest type that holds it.

use super::simplify::Simplifier;
use crate::ir::BinaryOp::{
    Add, And, DivUnsigned, FloatDiv, FloatMul, Join, Mul, Or, RemUnsigned, ShiftLeft, ShiftRightSigned,
    ShiftRightUnsigned, Sub, Xor,
};
use crate::ir::UnaryOp::{High, Low, Not, SignExtend, ZeroExtend};
use crate::ir::{BinaryOp, Comparison, Op, Operand, Relation, Type, UnaryOp};

/// A simpler value for an operation of type `ty`, if there is one.
pub(super) fn apply(s: &mut Simplifier<'_>, op: Op, operands: &[Operand], ty: Type) -> Option<Operand> {
    match (op, operands) {
        (Op::Move, &[a]) => Some(a),
        (Op::Unary(op), &[a]) => unary(s, op, a),
        (Op::Binary(op @ (Add | Mul | And | Or | Xor)), &[a @ Operand::Constant(..), b]) => Some(binary(s, op, b, a)),
        (Op::Binary(op), &[a, Operand::Constant(_, constant)]) => with_constant(s, op, a, constant, ty),
        (Op::Binary(And | Or), &[a, b]) if a == b => Some(a),
        (Op::Binary(Sub | Xor), &[a, b]) if a == b => Some(Operand::Constant(ty, 0)),
        (Op::Binary(Join), &[low, high]) => match (s.expression(low)?, s.expression(high)?) {
            ((Op::Unary(Low), whole), (Op::Unary(High), same)) if whole == same => Some(whole[0]),
            _ => None,
        },
        (Op::Select, &[Operand::Constant(_, condition), a, b]) => Some(if condition != 0 { a } else { b }),
        (Op::Select, &[_, a, b]) if a == b => Some(a),
        (Op::Select, &[condition, a, b]) => match s.expression(condition)? {
            (Op::Unary(Not), inverse) => Some(s.build(Op::Select, &[inverse[0], b, a])),
            _ => None,
        },
        (
            Op::Compare(Comparison::Signed(relation) | Comparison::Unsigned(relation)),
            &[a, b @ Operand::Constant(..)],
        ) => test_of_choice(s, relation, a, b),
        _ => None,
    }
}

fn binary(s: &mut Simplifier<'_>, op: BinaryOp, a: Operand, b: Operand) -> Operand {
    s.build(Op::Binary(op), &[a, b])
}

fn unary(s: &mut Simplifier<'_>, op: UnaryOp, a: Operand) -> Option<Operand> {
    let (inner, operands) = s.expression(a)?;
    match (op, inner) {
        (Not, Op::Unary(Not)) | (Low, Op::Unary(ZeroExtend | SignExtend) | Op::Binary(Join)) => Some(operands[0]),
        (High, Op::Binary(Join)) => Some(operands[1]),
        (High, Op::Unary(ZeroExtend)) => Some(Operand::b32(0)),
        (Low, Op::Binary(inner @ (Add | Sub | Mul | And | Or | Xor))) => {
            let [a, b] = [0, 1].map(|position| s.build(Op::Unary(Low), &[operands[position]]));
            Some(binary(s, inner, a, b))
        }
        (Low, Op::Binary(ShiftLeft)) => {
            let low = s.build(Op::Unary(Low), &[operands[0]]);
            Some(binary(s, ShiftLeft, low, operands[1]))
        }
        (Low, Op::Binary(ShiftRightUnsigned | ShiftRightSigned)) if operands[1] == Operand::b32(32) => {
            Some(s.build(Op::Unary(High), &[operands[0]]))
        }
        _ => None,
    }
}

fn with_constant(s: &mut Simplifier<'_>, op: BinaryOp, a: Operand, constant: u64, ty: Type) -> Option<Operand> {
    let value = |bits: u64| Operand::constant(ty, bits);
    let exponent = Operand::b32(constant.trailing_zeros());
    match (op, constant) {
        (Add | Or | Xor | ShiftLeft | ShiftRightSigned | ShiftRightUnsigned, 0) => Some(a),
        (Mul | And, 0) => Some(value(0)),
        (Join, 0) => Some(s.build(Op::Unary(ZeroExtend), &[a])),
        (And, _) if constant == ty.mask() => Some(a),
        (Or, _) if constant == ty.mask() => Some(value(constant)),
        (Xor, _) if constant == ty.mask() => Some(s.build(Op::Unary(Not), &[a])),
        (Sub, _) => Some(binary(s, Add, a, value(constant.wrapping_neg()))),
        (Mul, _) if constant.is_power_of_two() => Some(binary(s, ShiftLeft, a, exponent)),
        (DivUnsigned, _) if constant.is_power_of_two() => Some(binary(s, ShiftRightUnsigned, a, exponent)),
        (RemUnsigned, _) if constant.is_power_of_two() => Some(binary(s, And, a, value(constant - 1))),
        (FloatDiv, _) => exact_reciprocal(ty, constant).map(|reciprocal| binary(s, FloatMul, a, reciprocal)),
        (And, _) if ty == Type::B64 && constant <= Type::B32.mask() => {
            let low = s.build(Op::Unary(Low), &[a]);
            let masked = binary(s, And, low, Operand::b32(constant as u32));
            Some(s.build(Op::Unary(ZeroExtend), &[masked]))
        }
        (Add | Mul | And | Or | Xor, _) => match s.expression(a)? {
            (inner, operands) if inner == Op::Binary(op) && operands[1].as_constant().is_some() => {
                let combined = binary(s, op, operands[1], value(constant));
                Some(binary(s, op, operands[0], combined))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The reciprocal of a power of two, where both are normal numbers.
fn exact_reciprocal(ty: Type, bits: u64) -> Option<Operand> {
    if ty == Type::B64 {
        let (divisor, reciprocal) = (f64::from_bits(bits), f64::from_bits(bits).recip());
        (bits << 12 == 0 && divisor.is_normal() && reciprocal.is_normal()).then(|| Operand::f64(reciprocal))
    } else {
        let (divisor, reciprocal) = (f32::from_bits(bits as u32), f32::from_bits(bits as u32).recip());
        ((bits as u32) << 9 == 0 && divisor.is_normal() && reciprocal.is_normal()).then(|| Operand::f32(reciprocal))
    }
}

/// A test of which of two constants a select chose is the select's own condition.
fn test_of_choice(s: &mut Simplifier<'_>, relation: Relation, choice: Operand, tested: Operand) -> Option<Operand> {
    let (Op::Select, operands) = s.expression(choice)? else { return None };
    let [then, otherwise] =
        [operands[1].as_constant()?, operands[2].as_constant()?].map(|bits| Some(bits) == tested.as_constant());
    match relation {
        Relation::Equal | Relation::NotEqual if then == otherwise => {
            Some(Operand::pred(then == (relation == Relation::Equal)))
        }
        Relation::Equal | Relation::NotEqual if then == (relation == Relation::Equal) => Some(operands[0]),
        Relation::Equal | Relation::NotEqual => Some(s.build(Op::Unary(Not), &[operands[0]])),
        _ => None,
    }
}
