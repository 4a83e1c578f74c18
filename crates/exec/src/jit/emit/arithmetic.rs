//! Integer and logical operations, on scalars and vectors alike.

use cardless_ptx::ir::{BinaryOp, Comparison, Instruction, Op, Relation, Type, UnaryOp};
use cardless_ptx::passes::{self, Shape};

use super::Emitter;
use super::float::is_double;
use super::values::Form;
use crate::jit::llvm::Ordered;
use crate::jit::llvm::text::{Element, Value};

pub(super) fn is_slow(op: Op) -> bool {
    use BinaryOp::{DivSigned, DivUnsigned, FloatDiv, RemSigned, RemUnsigned};
    matches!(
        op,
        Op::Rare(_)
            | Op::Unary(UnaryOp::FloatSqrt | UnaryOp::Interpolate(..) | UnaryOp::Usually)
            | Op::Binary(DivSigned | DivUnsigned | RemSigned | RemUnsigned | FloatDiv)
    )
}

impl Emitter<'_, '_> {
    pub(super) fn arithmetic(&mut self, instruction: &Instruction) {
        let (op, result) = (instruction.op, instruction.results[0]);
        if let Some(indexed) = self.as_indexed(instruction) {
            self.forms[result.index()] = Some(Form::Indexed(indexed));
            return;
        }
        let as_vector = self.facts(result).shape == Shape::Varying;
        let clamp = self.as_clamp(instruction);
        let value = match (op, &instruction.operands[..]) {
            (Op::Select, &[_, a, b]) if clamp.is_some() => {
                let (a, b) = (self.handed_on(a, result), self.handed_on(b, result));
                self.select_by_order(clamp == Some(Relation::Less), a, b)
            }
            (Op::Select, &[condition, a, b]) if self.rare.is_bypassed_by(result) => {
                self.select_usually([condition, a, b], result)
            }
            (Op::Select, &[condition, a, b]) => {
                let condition = self.loose(condition, !self.facts(condition).is_uniform());
                let condition = self.as_condition(condition);
                let (a, b) = (self.handed_on(a, result), self.handed_on(b, result));
                self.out.select(condition, a, b)
            }
            (Op::Unary(UnaryOp::FloatFlush), &[a]) => {
                let a = self.handed_on(a, result);
                self.flush(a)
            }
            (_, operands) => {
                let is_tolerant = passes::ignores_nan_bits(op);
                let fetch = |&each| if is_tolerant { self.loose(each, as_vector) } else { self.exact(each, as_vector) };
                let operands: smallvec::SmallVec<[Value; 3]> = operands.iter().map(fetch).collect();
                self.compute(op, &operands)
            }
        };
        self.define(result, value);
    }

    /// For a select that takes its first float if that is less, or greater, than its second.
    fn as_clamp(&self, instruction: &Instruction) -> Option<Relation> {
        let (Op::Select, &[condition, a, b]) = (instruction.op, &instruction.operands[..]) else { return None };
        let test = self.definitions.instruction(condition)?;
        match (test.op, &test.operands[..]) {
            (Op::Compare(Comparison::Ordered(Relation::Less)), pair) if pair == [a, b] => Some(Relation::Less),
            (Op::Compare(Comparison::Ordered(Relation::Less)), pair) if pair == [b, a] => Some(Relation::Greater),
            (Op::Compare(Comparison::Ordered(Relation::Greater)), pair) if pair == [a, b] => Some(Relation::Greater),
            (Op::Compare(Comparison::Ordered(Relation::Greater)), pair) if pair == [b, a] => Some(Relation::Less),
            _ => None,
        }
    }

    fn compute(&mut self, op: Op, operands: &[Value]) -> Value {
        match (op, operands) {
            (Op::Unary(op), &[a]) => self.unary(op, a),
            (Op::Binary(op), &[a, b]) => self.binary(op, a, b),
            (Op::Compare(comparison), &[a, b]) => {
                let condition = self.compare(comparison, a, b);
                self.as_predicate(condition)
            }
            (Op::Fma, &[a, b, c]) => self.fma(a, b, c),
            (Op::FunnelLeft, _) => self.out.intrinsic("fshl", operands[0].ty, operands),
            (Op::Convert { from, to }, &[a]) => self.convert(from, to, a),
            _ => unreachable!("{op:?} is not computed from {} operands", operands.len()),
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        match op {
            UnaryOp::Not => self.out.not(a),
            UnaryOp::CountOnes => self.out.intrinsic("ctpop", a.ty, &[a]),
            UnaryOp::LeadingZeros => {
                self.out.intrinsic("ctlz", a.ty, &[a, a.ty.scalar().of(Element::Int(1)).constant(0)])
            }
            UnaryOp::ReverseBits => self.out.intrinsic("bitreverse", a.ty, &[a]),
            UnaryOp::ZeroExtend => self.out.resize(a, 64),
            UnaryOp::SignExtend => self.out.cast("sext", a, a.ty.of(Element::Int(64))),
            UnaryOp::Low => self.out.resize(a, 32),
            UnaryOp::High => {
                let shifted = self.out.binary_with("lshr", a, 32);
                self.out.resize(shifted, 32)
            }
            UnaryOp::Interpolate(curve, part) => self.interpolate(curve, part, a),
            UnaryOp::AnyNan | UnaryOp::Usually => a,
            UnaryOp::FloatTruncate => self.truncate(a),
            UnaryOp::FloatFlush => self.flush(a),
            UnaryOp::FloatNegate => self.negate(a),
            UnaryOp::FloatAbs => self.absolute(a),
            UnaryOp::FloatSqrt => self.float_intrinsic("sqrt", &[a]),
            UnaryOp::FloatRound(rounding) => self.round(rounding, a),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        match op {
            BinaryOp::Add => self.out.binary("add", a, b),
            BinaryOp::Sub => self.out.binary("sub", a, b),
            BinaryOp::Mul => self.out.binary("mul", a, b),
            BinaryOp::And => self.out.binary("and", a, b),
            BinaryOp::Or => self.out.binary("or", a, b),
            BinaryOp::Xor => self.out.binary("xor", a, b),
            BinaryOp::MinSigned => self.out.intrinsic("smin", a.ty, &[a, b]),
            BinaryOp::MinUnsigned => self.out.intrinsic("umin", a.ty, &[a, b]),
            BinaryOp::MaxSigned => self.out.intrinsic("smax", a.ty, &[a, b]),
            BinaryOp::MaxUnsigned => self.out.intrinsic("umax", a.ty, &[a, b]),
            BinaryOp::MulHighSigned => self.multiply_high("sext", a, b),
            BinaryOp::MulHighUnsigned => self.multiply_high("zext", a, b),
            BinaryOp::DivSigned | BinaryOp::DivUnsigned | BinaryOp::RemSigned | BinaryOp::RemUnsigned => {
                self.divide(op, a, b)
            }
            BinaryOp::ShiftLeft => self.shift("shl", a, b),
            BinaryOp::ShiftRightUnsigned => self.shift("lshr", a, b),
            BinaryOp::ShiftRightSigned => self.shift("ashr", a, b),
            BinaryOp::Join => {
                let (low, high) = (self.out.resize(a, 64), self.out.resize(b, 64));
                let high = self.out.binary_with("shl", high, 32);
                self.out.binary("or", low, high)
            }
            BinaryOp::FloatMin | BinaryOp::FloatMax => self.extreme(op == BinaryOp::FloatMin, a, b),
            BinaryOp::FloatAdd if is_double(a) => self.in_order(Ordered::Add, &[b, a]),
            BinaryOp::FloatSub if is_double(a) => self.fma(a.ty.constant((-1f64).to_bits()), b, a),
            BinaryOp::FloatMul if is_double(a) => self.in_order(Ordered::Multiply, &[b, a]),
            BinaryOp::FloatDiv if is_double(a) => self.in_order(Ordered::Divide, &[a, b]),
            BinaryOp::FloatAdd => self.single("fadd", a, b),
            BinaryOp::FloatSub => self.single("fsub", a, b),
            BinaryOp::FloatMul => self.single("fmul", a, b),
            BinaryOp::FloatDiv => self.single("fdiv", a, b),
        }
    }

    fn multiply_high(&mut self, widen: &str, a: Value, b: Value) -> Value {
        let bits = a.ty.bits();
        let [a, b] = [a, b].map(|each| self.out.cast(widen, each, each.ty.of(Element::Int(2 * bits))));
        let product = self.out.binary("mul", a, b);
        let high = self.out.binary_with("lshr", product, bits.into());
        self.out.resize(high, bits)
    }

    fn shift(&mut self, op: &str, a: Value, amount: Value) -> Value {
        let bits = u64::from(a.ty.bits());
        if let Some(amount) = amount.as_constant().filter(|&amount| amount < bits) {
            return self.out.binary_with(op, a, amount);
        }
        let amount = self.out.resize(amount, a.ty.bits());
        let fits = self.out.compare_with("icmp ult", amount, bits);
        if op == "ashr" {
            let limited = self.out.select(fits, amount, a.ty.constant(bits - 1));
            return self.out.binary(op, a, limited);
        }
        let shifted = self.out.binary(op, a, amount);
        self.out.select(fits, shifted, a.ty.constant(0))
    }

    fn divide(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let is_signed = matches!(op, BinaryOp::DivSigned | BinaryOp::RemSigned);
        let is_remainder = matches!(op, BinaryOp::RemSigned | BinaryOp::RemUnsigned);
        let name = [["udiv", "urem"], ["sdiv", "srem"]][usize::from(is_signed)][usize::from(is_remainder)];
        let all_ones = if a.ty.bits() == 64 { Type::B64 } else { Type::B32 }.mask();
        if b.as_constant().is_some_and(|divisor| divisor != 0 && divisor != all_ones) {
            return self.out.binary(name, a, b);
        }
        // The processor traps on a divisor of 0, and on the least number over -1.
        let by_zero = self.out.compare_with("icmp eq", b, 0);
        let negates = is_signed.then(|| self.out.compare_with("icmp eq", b, all_ones));
        let traps = negates.map_or(by_zero, |negates| self.out.binary("or", by_zero, negates));
        let divisor = self.out.select(traps, b.ty.constant(1), b);
        let mut result = if a.ty.is_vector() && a.ty.bits() == 32 {
            // Doubles divide 32-bit integers exactly, and in vectors.
            let (to_float, to_int) = if is_signed { ("sitofp", "fptosi") } else { ("uitofp", "fptoui") };
            let [top, bottom] = [a, divisor].map(|each| self.out.cast(to_float, each, each.ty.of(Element::Double)));
            let quotient = self.out.binary("fdiv", top, bottom);
            let quotient = self.out.cast(to_int, quotient, a.ty);
            let product = self.out.binary("mul", quotient, divisor);
            if is_remainder { self.out.binary("sub", a, product) } else { quotient }
        } else {
            self.out.binary(name, a, divisor)
        };
        if let Some(negates) = negates.filter(|_| !is_remainder) {
            let negated = self.out.binary("sub", a.ty.constant(0), a);
            result = self.out.select(negates, negated, result);
        }
        self.out.select(by_zero, a.ty.constant(all_ones), result)
    }

    fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        let (kind, prefix, relation) = match comparison {
            Comparison::Signed(relation @ (Relation::Equal | Relation::NotEqual))
            | Comparison::Unsigned(relation @ (Relation::Equal | Relation::NotEqual)) => ("icmp", "", Some(relation)),
            Comparison::Signed(relation) => ("icmp", "s", Some(relation)),
            Comparison::Unsigned(relation) => ("icmp", "u", Some(relation)),
            Comparison::Ordered(relation) => ("fcmp", "o", Some(relation)),
            Comparison::Unordered(relation) => ("fcmp", "u", Some(relation)),
            Comparison::EitherNan => ("fcmp", "uno", None),
        };
        let relation = relation.map_or("", |relation| match relation {
            Relation::Equal => "eq",
            Relation::NotEqual => "ne",
            Relation::Less => "lt",
            Relation::LessOrEqual => "le",
            Relation::Greater => "gt",
            Relation::GreaterOrEqual => "ge",
        });
        let [a, b] = [a, b].map(|each| if kind == "fcmp" { self.out.as_float(each) } else { each });
        self.out.compare(&format!("{kind} {prefix}{relation}"), a, b)
    }
}
