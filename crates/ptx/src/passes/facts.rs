//! What is known of a value across the lanes of a group, and how each operation passes that on.

use crate::ir::BinaryOp::{
    Add, And, DivUnsigned, Join, MinSigned, MinUnsigned, Mul, Or, RemUnsigned, ShiftLeft, ShiftRightSigned,
    ShiftRightUnsigned, Sub, Xor,
};
use crate::ir::{BinaryOp, Comparison, Op, Relation, Type, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in every lane.
    Uniform,
    /// Each lane holds `stride` more than the one before. A `B64` does so unless the `B32` that it was widened from
    /// wraps between two lanes.
    Affine {
        stride: i64,
    },
    Varying,
}

impl Shape {
    fn with_stride(stride: i64, ty: Type) -> Self {
        match ty.signed(stride as u64) {
            0 if ty != Type::B64 => Self::Uniform,
            0 => Self::Varying,
            stride => Self::Affine { stride },
        }
    }

    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Uniform => Some(0),
            Self::Affine { stride } => Some(stride),
            Self::Varying => None,
        }
    }
}

/// The bounds and the zeros hold in every lane of a uniform or affine value, and in the active lanes of a varying one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub shape: Shape,
    /// How many low bits are zero; in the first lane, for an affine value.
    pub(super) first_zeros: u32,
    /// Bounds of the value read as unsigned.
    pub least: u64,
    pub most: u64,
    /// Made from values that the lanes loaded, and so unlikely to follow a pattern.
    pub is_data: bool,
}

impl Facts {
    pub(super) fn unknown(shape: Shape, ty: Type) -> Self {
        Self { shape, first_zeros: 0, least: 0, most: ty.mask(), is_data: false }
    }

    pub(super) fn constant(bits: u64) -> Self {
        Self { shape: Shape::Uniform, first_zeros: bits.trailing_zeros(), least: bits, most: bits, is_data: false }
    }

    /// How many low bits are zero in every lane.
    pub fn zeros(self) -> u32 {
        self.first_zeros.min(self.shape.stride().unwrap_or(0).trailing_zeros())
    }

    pub fn is_uniform(self) -> bool {
        self.shape == Shape::Uniform
    }

    pub(super) fn varying(self) -> Self {
        Self { shape: Shape::Varying, first_zeros: self.zeros(), ..self }
    }

    /// What holds of a value that is `self` in all lanes, or else `other` in all.
    pub(super) fn either(self, other: Self, ty: Type) -> Self {
        let keeps_shape = self.shape == other.shape && (self.is_uniform() || ty != Type::B64);
        let (a, b) = if keeps_shape { (self, other) } else { (self.varying(), other.varying()) };
        Self {
            shape: a.shape,
            first_zeros: a.first_zeros.min(b.first_zeros),
            least: a.least.min(b.least),
            most: a.most.max(b.most),
            is_data: a.is_data || b.is_data,
        }
    }

    fn known(self) -> Option<u64> {
        (self.least == self.most && self.is_uniform()).then_some(self.least)
    }

    /// The bits in which the lanes differ, if they count up in those bits alone, from zero.
    fn lane_bits(self, width: u32) -> Option<u64> {
        let stride = u32::try_from(self.shape.stride()?).ok().filter(|stride| stride.is_power_of_two())?;
        let span = u64::from(stride) * u64::from(width);
        (span.trailing_zeros() <= self.first_zeros.min(31)).then_some(span - u64::from(stride))
    }
}

/// The facts of an arithmetic operation's result of type `ty`. `operand_type` is that of its first operand.
pub(super) fn of_arithmetic(op: Op, ty: Type, operand_type: Type, operands: &[Facts], width: u32) -> Facts {
    let all_uniform = operands.iter().all(|operand| operand.is_uniform());
    if let (Op::Select, &[condition, a, b]) = (op, operands) {
        return if condition.is_uniform() { a.either(b, ty) } else { a.either(b, ty).varying() };
    }
    let shape = if all_uniform { Shape::Uniform } else { shape(op, ty, operand_type, operands, width) };
    let zeros_of = |facts: Facts| if shape == Shape::Varying { facts.zeros() } else { facts.first_zeros };
    let (least, most) = bounds(op, ty, operands).unwrap_or((0, ty.mask()));
    let first_zeros = match (op, operands) {
        _ if least == most => least.trailing_zeros(),
        (Op::Binary(Add | Sub | Or | Xor), &[a, b]) => zeros_of(a).min(zeros_of(b)),
        (Op::Binary(And), &[a, b]) => zeros_of(a).max(zeros_of(b)),
        (Op::Binary(Mul), &[a, b]) => zeros_of(a) + zeros_of(b),
        (Op::Binary(ShiftLeft), &[a, b]) => zeros_of(a) + b.least.min(64) as u32,
        (Op::Binary(ShiftRightSigned | ShiftRightUnsigned), &[a, b]) => {
            zeros_of(a).min(ty.bits() - 1).saturating_sub(b.most.min(64) as u32)
        }
        (Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend | UnaryOp::Low) | Op::Binary(Join), _) => {
            zeros_of(operands[0]).min(32)
        }
        _ => 0,
    };
    let is_data = shape == Shape::Varying && operands.iter().any(|operand| operand.is_data);
    Facts { shape, first_zeros: first_zeros.min(64), least, most, is_data }
}

/// Where the result is uniform or affine, its first lane is the operation on the operands' first lanes.
fn shape(op: Op, ty: Type, operand_type: Type, operands: &[Facts], width: u32) -> Shape {
    let Some(strides) =
        operands.iter().map(|operand| operand.shape.stride()).collect::<Option<smallvec::SmallVec<[i64; 4]>>>()
    else {
        return Shape::Varying;
    };
    let is_narrow = operand_type == Type::B32;
    let stride = match (op, operands) {
        (Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend | UnaryOp::Low), _) => Some(strides[0]),
        (Op::Unary(UnaryOp::Not), _) if is_narrow => Some(-strides[0]),
        (Op::Binary(Join), &[_, high]) if high.is_uniform() => Some(strides[0]),
        (Op::Binary(Add), _) if is_narrow || strides.contains(&0) => Some(strides[0].wrapping_add(strides[1])),
        (Op::Binary(Sub), _) if is_narrow || strides[1] == 0 => Some(strides[0].wrapping_sub(strides[1])),
        (Op::Binary(Mul), &[_, b]) => b.known().map(|factor| strides[0].wrapping_mul(factor as i64)),
        (Op::Binary(ShiftLeft), &[_, b]) => b.known().filter(|&by| by < 32).map(|by| strides[0] << by),
        (Op::Binary(op), &[a, b]) if is_narrow && b.is_uniform() => stride_in_bits(op, a, b, width),
        (Op::Binary(op @ (And | Or | Xor)), &[a, b]) if is_narrow && a.is_uniform() => stride_in_bits(op, b, a, width),
        (Op::Compare(Comparison::Signed(relation) | Comparison::Unsigned(relation)), &[a, b]) if is_narrow => {
            lanes_agree(relation, a, b, width).then_some(0)
        }
        _ => None,
    };
    stride.map_or(Shape::Varying, |stride| Shape::with_stride(stride, ty))
}

/// The stride of `a op b` for an affine `a` and a uniform `b`, where the operation treats the lanes' own bits alike.
fn stride_in_bits(op: BinaryOp, a: Facts, b: Facts, width: u32) -> Option<i64> {
    let stride = a.shape.stride()?;
    if matches!(op, Or | Xor) && b.most >> a.zeros().min(63) == 0 {
        return Some(stride);
    }
    let lane_bits = a.lane_bits(width)?;
    let span = lane_bits + stride as u64;
    match (op, b.known()) {
        (Or | Xor, _) if b.zeros() >= span.ilog2() => Some(stride),
        (Or | Xor, Some(bits)) if bits & lane_bits == 0 => Some(stride),
        (And, Some(bits)) if bits & lane_bits == 0 => Some(0),
        (And, Some(bits)) if bits & lane_bits == lane_bits => Some(stride),
        (ShiftRightSigned | ShiftRightUnsigned, Some(by)) if by >= u64::from(span.ilog2()) => Some(0),
        (ShiftRightSigned | ShiftRightUnsigned, Some(by)) if by <= u64::from(stride.ilog2()) => Some(stride >> by),
        (DivUnsigned, Some(divisor)) if divisor.is_multiple_of(span) => Some(0),
        (RemUnsigned, Some(divisor)) if divisor != 0 && divisor.is_multiple_of(span) => Some(stride),
        _ => None,
    }
}

/// Whether a comparison's threshold can only fall between two groups.
fn lanes_agree(relation: Relation, a: Facts, b: Facts, width: u32) -> bool {
    let (Some(lane_bits), true) = (a.lane_bits(width), b.is_uniform()) else { return false };
    let span = lane_bits.next_power_of_two();
    match relation {
        Relation::Less | Relation::GreaterOrEqual => b.zeros() >= span.ilog2(),
        Relation::LessOrEqual | Relation::Greater => b.known().is_some_and(|bits| (bits + 1).is_multiple_of(span)),
        Relation::Equal | Relation::NotEqual => false,
    }
}

fn bounds(op: Op, ty: Type, operands: &[Facts]) -> Option<(u64, u64)> {
    let a = operands[0];
    let b = operands.get(1).copied().unwrap_or(a);
    let wide = |facts: Facts| (i128::from(facts.least), i128::from(facts.most));
    let ((a_least, a_most), (b_least, b_most)) = (wide(a), wide(b));
    let is_positive = |facts: Facts| facts.most <= Type::B32.mask() >> 1;
    let (least, most) = match op {
        Op::Unary(UnaryOp::ZeroExtend | UnaryOp::Low) => (a_least, a_most),
        Op::Unary(UnaryOp::SignExtend) if is_positive(a) => (a_least, a_most),
        Op::Unary(UnaryOp::CountOnes | UnaryOp::LeadingZeros) => (0, 64),
        Op::Binary(Add) => (a_least + b_least, a_most + b_most),
        Op::Binary(Sub) => (a_least - b_most, a_most - b_least),
        Op::Binary(Mul) => (a_least.checked_mul(b_least)?, a_most.checked_mul(b_most)?),
        Op::Binary(ShiftLeft) if b_most < 32 => (a_least << b_least, a_most << b_most),
        Op::Binary(ShiftRightUnsigned) if b_most < 64 => (a_least >> b_most, a_most >> b_least),
        Op::Binary(ShiftRightSigned) if is_positive(a) && b_most < 64 => (a_least >> b_most, a_most >> b_least),
        Op::Binary(And | MinUnsigned) => (0, a_most.min(b_most)),
        Op::Binary(MinSigned) if is_positive(a) && is_positive(b) => (0, a_most.min(b_most)),
        Op::Binary(Or | Xor) => (0, i128::from(u64::MAX.checked_shr((a.most | b.most).leading_zeros()).unwrap_or(0))),
        Op::Binary(DivUnsigned) if b_least > 0 => (0, a_most / b_least),
        Op::Binary(RemUnsigned) if b_least > 0 => (0, a_most.min(b_most - 1)),
        _ => return None,
    };
    // Bounds survive wrapping if both wrap the same number of times.
    (least >> ty.bits() == most >> ty.bits()).then_some((least as u64 & ty.mask(), most as u64 & ty.mask()))
}
