//! Float arithmetic. Operands and results are integers of the same width.
//!
//! In double precision the card hands on the bits of a NaN operand, and so does the processor, preferring its first.
//! LLVM may swap operands, so those instructions are written as assembly, in the order that gives the card's choice.

use cardless_ptx::ir::Rounding;

use super::Emitter;
use crate::jit::llvm::Ordered;
use crate::jit::llvm::text::Value;

const QUIET_BIT: u64 = 1 << 51;

pub(super) fn is_double(value: Value) -> bool {
    value.ty.bits() == 64
}

fn sign_bit(value: Value) -> u64 {
    1 << (value.ty.bits() - 1)
}

/// The value of a constant that is not a NaN.
fn known_number(value: Value) -> Option<f64> {
    let bits = value.as_constant()?;
    Some(if is_double(value) { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() })
        .filter(|number| !number.is_nan())
}

impl Emitter<'_, '_> {
    pub(super) fn float_compare(&mut self, predicate: &str, a: Value, b: Value) -> Value {
        let (a, b) = (self.out.as_float(a), self.out.as_float(b));
        self.out.compare(predicate, a, b)
    }

    pub(super) fn is_nan(&mut self, a: Value) -> Value {
        self.float_compare("fcmp uno", a, a)
    }

    pub(super) fn float_intrinsic(&mut self, name: &str, operands: &[Value]) -> Value {
        let floats: Vec<Value> = operands.iter().map(|&each| self.out.as_float(each)).collect();
        let result = self.out.intrinsic(name, floats[0].ty, &floats);
        self.out.as_int(result)
    }

    pub(super) fn flush(&mut self, a: Value) -> Value {
        let exponent = self.out.binary_with("and", a, if is_double(a) { 0x7ff << 52 } else { 0xff << 23 });
        let is_tiny = self.out.compare_with("icmp eq", exponent, 0);
        let sign = self.out.binary_with("and", a, sign_bit(a));
        self.out.select(is_tiny, sign, a)
    }

    pub(super) fn round(&mut self, rounding: Rounding, a: Value) -> Value {
        let name = match rounding {
            Rounding::Nearest => "roundeven",
            Rounding::Zero => "trunc",
            Rounding::Down => "floor",
            Rounding::Up => "ceil",
        };
        self.float_intrinsic(name, &[a])
    }

    pub(super) fn negate(&mut self, a: Value) -> Value {
        let float = self.out.as_float(a);
        let negated = self.out.value(float.ty, format_args!("fneg {float}"));
        let negated = self.out.as_int(negated);
        if is_double(a) { self.unless_nan(a, a, negated) } else { negated }
    }

    pub(super) fn absolute(&mut self, a: Value) -> Value {
        let size = self.float_intrinsic("fabs", &[a]);
        if is_double(a) { self.unless_nan(a, a, size) } else { size }
    }

    /// `otherwise`, or `nan` made quiet where `tested` is a NaN.
    fn unless_nan(&mut self, tested: Value, nan: Value, otherwise: Value) -> Value {
        let (is_nan, quiet) = (self.is_nan(tested), self.out.binary_with("or", nan, QUIET_BIT));
        self.out.select(is_nan, quiet, otherwise)
    }

    pub(super) fn single(&mut self, name: &str, a: Value, b: Value) -> Value {
        let (a, b) = (self.out.as_float(a), self.out.as_float(b));
        let result = self.out.binary(name, a, b);
        self.out.as_int(result)
    }

    pub(super) fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        if is_double(a) {
            self.in_order(Ordered::MultiplyAdd, &[b, a, c])
        } else {
            self.float_intrinsic("fma", &[a, b, c])
        }
    }

    pub(super) fn in_order(&mut self, op: Ordered, operands: &[Value]) -> Value {
        let lanes = self.module.target.vector_bits() / 64;
        let split = operands.iter().map(|&each| {
            let float = self.out.as_float(each);
            self.out.pieces(float, lanes)
        });
        let split: Vec<Vec<Value>> = split.collect();
        let pieces = (0..split[0].len()).map(|piece| {
            let operands: Vec<Value> = split.iter().map(|each| each[piece]).collect();
            self.module.target.in_order(self.out, op, &operands)
        });
        let pieces: Vec<Value> = pieces.collect();
        let result = self.out.concatenate(&pieces);
        self.out.as_int(result)
    }

    /// `a` if it is less (or else greater) than `b`, and otherwise `b`. As floats, this is one instruction.
    pub(super) fn select_by_order(&mut self, takes_less: bool, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|each| self.out.as_float(each));
        let wins = self.out.compare(if takes_less { "fcmp olt" } else { "fcmp ogt" }, a, b);
        let chosen = self.out.select(wins, a, b);
        self.out.as_int(chosen)
    }

    pub(super) fn extreme(&mut self, is_min: bool, a: Value, b: Value) -> Value {
        let (a, b) = if known_number(a).is_some() { (b, a) } else { (a, b) };
        // Against a constant, one comparison also settles NaNs and the sign of zero.
        let wins_ties = known_number(b).is_some_and(|number| number == 0.0 && number.is_sign_positive() == is_min);
        let predicate =
            [["fcmp ogt", "fcmp oge"], ["fcmp olt", "fcmp ole"]][usize::from(is_min)][usize::from(wins_ties)];
        let [float_a, float_b] = [a, b].map(|each| self.out.as_float(each));
        let wins = self.out.compare(predicate, float_a, float_b);
        let chosen = self.out.select(wins, float_a, float_b);
        let chosen = self.out.as_int(chosen);
        if known_number(b).is_some() {
            return chosen;
        }
        let (are_equal, merged) =
            (self.float_compare("fcmp oeq", a, b), self.out.binary(if is_min { "or" } else { "and" }, a, b));
        let chosen = self.out.select(are_equal, merged, chosen);
        let b_is_nan = self.is_nan(b);
        let chosen = self.out.select(b_is_nan, a, chosen);
        if is_double(a) { self.unless_nan(chosen, b, chosen) } else { chosen }
    }
}
