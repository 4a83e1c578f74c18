//! Conversions between integers and floats.

use cardless_ptx::ir::Number;

use super::Emitter;
use crate::jit::llvm::text::{Element, Value};

const HALF_NAN: u64 = 0x7fff;

impl Emitter<'_, '_> {
    pub(super) fn convert(&mut self, from: Number, to: Number, a: Value) -> Value {
        let float_ty = a.ty.of(Element::Int(to.storage().bits())).as_float();
        let result = match (from, to) {
            (Number::S32 | Number::S64, _) => self.out.cast("sitofp", a, float_ty),
            (Number::U32 | Number::U64, _) => self.out.cast("uitofp", a, float_ty),
            (_, Number::S32 | Number::U32 | Number::S64 | Number::U64) => return self.saturate(to, a),
            (_, Number::F16) => {
                let single = self.out.as_float(a);
                let half = self.out.cast("fptrunc", single, a.ty.of(Element::Half));
                let half = self.out.as_int(half);
                let (half, is_nan) = (self.out.resize(half, 32), self.is_nan(a));
                return self.out.select(is_nan, a.ty.constant(HALF_NAN), half);
            }
            _ => {
                let bits = if from == Number::F16 { self.out.resize(a, 16) } else { a };
                let float = self.out.as_float(bits);
                self.out.cast(if from == Number::F64 { "fptrunc" } else { "fpext" }, float, float_ty)
            }
        };
        self.out.as_int(result)
    }

    pub(super) fn truncate(&mut self, a: Value) -> Value {
        let float = self.out.as_float(a);
        let converted = self.out.cast("fptosi", float, a.ty.of(Element::Int(32)));
        self.out.value(converted.ty, format_args!("freeze {converted}"))
    }

    /// LLVM's saturating conversions are done lane by lane on x86, so the limits are spelled out.
    fn saturate(&mut self, to: Number, a: Value) -> Value {
        let (bits, is_signed) = (to.storage().bits(), matches!(to, Number::S32 | Number::S64));
        let ty = a.ty.of(Element::Int(bits));
        let mut float_constant = |number: f64| {
            let constant = if a.ty.bits() == 64 { number.to_bits() } else { (number as f32).to_bits().into() };
            self.out.as_float(a.ty.constant(constant))
        };
        let end = 2f64.powi(bits as i32 - i32::from(is_signed));
        let (least, end) = (float_constant(if is_signed { -end } else { 0.0 }), float_constant(end));
        let float = self.out.as_float(a);
        let is_above_least = self.out.compare("fcmp ogt", float, least);
        let raised = self.out.select(is_above_least, float, least);
        let converted = self.out.cast(if is_signed { "fptosi" } else { "fptoui" }, raised, ty);
        let is_too_large = self.out.compare("fcmp oge", float, end);
        let limited =
            self.out.select(is_too_large, ty.constant(to.storage().mask() >> u32::from(is_signed)), converted);
        let for_nan = if a.ty.bits() == 32 && bits == 32 { 0 } else { 1 << (bits - 1) };
        // A NaN has become the least number so far.
        if (for_nan != 0) == is_signed {
            return limited;
        }
        let is_nan = self.is_nan(a);
        self.out.select(is_nan, ty.constant(for_nan), limited)
    }
}
