//! Moving integers between PTX's widths and the IR's two.

use super::Context;
use crate::ir::{self, BinaryOp, Operand, UnaryOp};
use crate::syntax::Type;

impl Context<'_, '_> {
    /// Copies bit `bits - 1` into the bits above it.
    pub(crate) fn sign_extend(&mut self, value: Operand, bits: u32) -> Operand {
        let spare = self.type_of(value).bits().saturating_sub(bits).into();
        if spare == 0 {
            return value;
        }
        let raised = self.binary_with(BinaryOp::ShiftLeft, value, spare);
        self.binary_with(BinaryOp::ShiftRightSigned, raised, spare)
    }

    /// Clears all but the low `bits`.
    pub(crate) fn truncate(&mut self, value: Operand, bits: u32) -> Operand {
        if bits >= self.type_of(value).bits() { value } else { self.binary_with(BinaryOp::And, value, (1 << bits) - 1) }
    }

    /// The same number in the whole of its register.
    pub(super) fn extend(&mut self, value: Operand, ty: Type) -> Operand {
        if ty.is_signed() { self.sign_extend(value, ty.bits()) } else { value }
    }

    /// The same number in 64 bits.
    pub(super) fn widen(&mut self, value: Operand, ty: Type) -> Operand {
        if self.type_of(value) == ir::Type::B64 {
            return value;
        }
        let value = self.extend(value, ty);
        self.unary(if ty.is_signed() { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend }, value)
    }

    /// The low word, or the value zero-extended, to suit `ty`.
    pub(super) fn resize(&mut self, value: Operand, ty: ir::Type) -> Operand {
        match (self.type_of(value), ty) {
            (ir::Type::B64, ir::Type::B32) => self.unary(UnaryOp::Low, value),
            (ir::Type::B32, ir::Type::B64) => self.unary(UnaryOp::ZeroExtend, value),
            _ => value,
        }
    }

    /// `bits` bits of a word, from `start` up.
    pub(super) fn field(&mut self, word: Operand, start: u32, bits: u32) -> Operand {
        let lowered =
            if start == 0 { word } else { self.binary_with(BinaryOp::ShiftRightUnsigned, word, start.into()) };
        if start + bits >= self.type_of(word).bits() { lowered } else { self.truncate(lowered, bits) }
    }

    /// Fields of `bits` bits each, the first lowest, in one word.
    pub(super) fn pack(&mut self, fields: &[Operand], bits: u32) -> Operand {
        let mut word = fields[0];
        for (&field, position) in fields[1..].iter().zip(1..) {
            let raised = self.binary_with(BinaryOp::ShiftLeft, field, (bits * position).into());
            word = self.binary(BinaryOp::Or, word, raised);
        }
        word
    }

    pub(super) fn plus(&mut self, value: Operand, addend: i64) -> Operand {
        if addend == 0 { value } else { self.binary_with(BinaryOp::Add, value, addend as u64) }
    }

    /// 1 or 0.
    pub(super) fn number_from(&mut self, predicate: Operand, ty: ir::Type) -> Operand {
        self.select(predicate, Operand::constant(ty, 1), Operand::constant(ty, 0))
    }

    pub(super) fn compare_with(&mut self, relation: ir::Relation, value: Operand, unsigned: u64) -> Operand {
        let constant = Operand::constant(self.type_of(value), unsigned);
        self.compare(ir::Comparison::Unsigned(relation), value, constant)
    }
}
