//! How each IR value is held: as a scalar where the lanes follow a pattern, and as a vector only where one is needed.

use cardless_ptx::ir::{BinaryOp, CANONICAL_NAN, Instruction, Op, Operand, Register, Type, UnaryOp};
use cardless_ptx::passes::{Facts, Shape};

use super::Emitter;
use crate::jit::llvm::text::{Ty, Value};

#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    /// The first lane of a uniform or affine value.
    Scalar(Value),
    Vector(Value),
    Indexed(Indexed),
}

/// The `B64` that is `base + index * scale`, for a uniform base and a widened `B32` index.
#[derive(Clone, Copy, Debug)]
pub(super) struct Indexed {
    pub(super) base: Value,
    pub(super) index: Operand,
    pub(super) scale: i64,
    pub(super) signed: bool,
}

impl Emitter<'_, '_> {
    pub(super) fn facts(&self, value: impl Into<Operand>) -> Facts {
        self.routine.divergence.facts(value)
    }

    pub(super) fn type_of(&self, value: impl Into<Operand>) -> Type {
        self.routine.function.type_of(value)
    }

    pub(super) fn vector_ty(&self, ty: Type) -> Ty {
        if ty == Type::Pred { self.mask_ty() } else { Ty::int(ty.bits()).times(self.width) }
    }

    /// The type in which a register that is not indexed is held.
    pub(super) fn held_ty(&self, register: Register) -> Ty {
        let ty = self.type_of(register);
        if self.facts(register).shape == Shape::Varying { self.vector_ty(ty) } else { Ty::int(ty.bits()) }
    }

    pub(super) fn form(&self, value: Operand) -> Form {
        match value {
            Operand::Constant(ty, bits) => Form::Scalar(Ty::int(ty.bits()).constant(bits)),
            Operand::Register(register) => self.forms[register.index()].expect("a value is defined before its uses"),
        }
    }

    /// A scalar stands for every lane, if the register is varying.
    pub(super) fn define(&mut self, register: Register, value: Value) {
        let form = match self.facts(register).shape {
            Shape::Varying => Form::Vector(self.broadcast(value)),
            _ => Form::Scalar(value),
        };
        self.forms[register.index()] = Some(form);
    }

    pub(super) fn broadcast(&mut self, value: Value) -> Value {
        let value = if value.ty == Ty::I1 { self.out.cast("sext", value, self.mask_ty().scalar()) } else { value };
        self.out.splat(value, self.width)
    }

    pub(super) fn first_lane(&mut self, value: Operand) -> Value {
        match self.form(value) {
            Form::Scalar(scalar) => scalar,
            Form::Vector(vector) => self.out.lane(vector, Ty::I32.constant(0)),
            Form::Indexed(indexed) => {
                let index = self.first_lane(indexed.index);
                self.apply_index(indexed, index)
            }
        }
    }

    pub(super) fn vector(&mut self, value: Operand) -> Value {
        match self.form(value) {
            Form::Vector(vector) => vector,
            Form::Scalar(scalar) => {
                let same = self.broadcast(scalar);
                match self.facts(value).shape {
                    Shape::Affine { stride } => self.out.binary("add", same, same.ty.counting(0, stride)),
                    _ => same,
                }
            }
            Form::Indexed(indexed) => {
                let index = self.vector(indexed.index);
                self.apply_index(indexed, index)
            }
        }
    }

    /// The address for one index, or for a vector of them.
    pub(super) fn apply_index(&mut self, indexed: Indexed, index: Value) -> Value {
        let wide = self.out.cast(if indexed.signed { "sext" } else { "zext" }, index, Ty::I64.times(index.ty.lanes));
        let scaled = self.out.binary_with("mul", wide, indexed.scale as u64);
        let base = self.out.splat(indexed.base, index.ty.lanes);
        self.out.binary("add", base, scaled)
    }

    /// Any NaN in the result may have other bits than the card's.
    pub(super) fn loose(&mut self, value: Operand, as_vector: bool) -> Value {
        if as_vector { self.vector(value) } else { self.first_lane(value) }
    }

    pub(super) fn exact(&mut self, value: Operand, as_vector: bool) -> Value {
        if !self.routine.nans.is_loose(value) {
            return self.loose(value, as_vector);
        }
        let held = self.loose(value, !self.facts(value).is_uniform());
        let fixed = self.with_exact_nans(held);
        if as_vector { self.broadcast(fixed) } else { fixed }
    }

    /// Gives the result of float arithmetic the card's NaN. In double precision it has that already.
    pub(super) fn with_exact_nans(&mut self, value: Value) -> Value {
        if value.ty.bits() == 64 {
            return value;
        }
        let is_nan = self.is_nan(value);
        self.out.select(is_nan, value.ty.constant(CANONICAL_NAN.into()), value)
    }

    /// Exact, and a scalar if it is uniform.
    pub(super) fn compact(&mut self, value: Operand) -> Value {
        self.exact(value, !self.facts(value).is_uniform())
    }

    /// An operand of a phi or a select whose result is `result`.
    pub(super) fn handed_on(&mut self, value: Operand, result: Register) -> Value {
        let as_vector = self.facts(result).shape == Shape::Varying;
        if self.routine.nans.needs_exact_sources(result) {
            self.exact(value, as_vector)
        } else {
            self.loose(value, as_vector)
        }
    }

    /// The indexed form of an instruction's result, if it has one. Every affine `B64` does.
    pub(super) fn as_indexed(&mut self, instruction: &Instruction) -> Option<Indexed> {
        let (operands, result) = (&instruction.operands[..], instruction.results[0]);
        if self.type_of(result) != Type::B64 || self.facts(result).is_uniform() {
            return None;
        }
        let widened = |base, signed| Some(Indexed { base, index: operands[0], scale: 1, signed });
        let indexed = |position: usize| match self.form(operands[position]) {
            Form::Indexed(indexed) if self.facts(operands[1 - position]).is_uniform() => Some(indexed),
            _ => None,
        };
        let known =
            |value: Operand| Some(self.facts(value)).filter(|facts| facts.is_uniform() && facts.least == facts.most);
        let (indexed, op, other, factor) = match instruction.op {
            _ if self.routine.nans.is_loose(operands[0]) => return None,
            Op::Unary(UnaryOp::ZeroExtend) => return widened(Ty::I64.constant(0), false),
            Op::Unary(UnaryOp::SignExtend) => return widened(Ty::I64.constant(0), true),
            Op::Binary(BinaryOp::Join) if self.facts(operands[1]).is_uniform() => {
                let high = self.exact(operands[1], false);
                let high = self.out.resize(high, 64);
                return widened(self.out.binary_with("shl", high, 32), false);
            }
            Op::Binary(BinaryOp::Add) if indexed(1).is_some() => (indexed(1)?, "add", operands[0], 1),
            Op::Binary(BinaryOp::Add) => (indexed(0)?, "add", operands[1], 1),
            Op::Binary(BinaryOp::Sub) => (indexed(0)?, "sub", operands[1], 1),
            Op::Binary(op @ (BinaryOp::Mul | BinaryOp::ShiftLeft)) => {
                let amount = known(operands[1])?.least;
                let factor = if op == BinaryOp::Mul { amount } else { 1u64.checked_shl(amount.try_into().ok()?)? };
                (indexed(0)?, "mul", Operand::b64(factor), factor as i64)
            }
            _ => return None,
        };
        let other = self.first_lane(other);
        let base = self.out.binary(op, indexed.base, other);
        Some(Indexed { base, scale: indexed.scale.wrapping_mul(factor), ..indexed })
    }
}
