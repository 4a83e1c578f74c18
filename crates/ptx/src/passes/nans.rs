//! Where the bits of a single-precision NaN matter.
//!
//! The card's arithmetic returns one NaN and the processor's returns many. A NaN stays a NaN through further
//! arithmetic, so compiled code puts the bits right only where a value leaves it.

use crate::ir::{
    BinaryOp, CANONICAL_NAN, Comparison, Function, Instruction, Number, Op, Operand, Register, Type, UnaryOp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    NeverOtherNan,
    /// Any NaN in it stands for the card's.
    Loose,
    /// Every bit is meant.
    Exact,
}

#[derive(Clone, Debug)]
pub struct Nans {
    kinds: Vec<Kind>,
    bits_matter: Vec<bool>,
}

/// Whether an operation treats all NaNs in its operands alike.
pub fn ignores_nan_bits(op: Op) -> bool {
    match op {
        Op::Compare(comparison) => !matches!(comparison, Comparison::Signed(_) | Comparison::Unsigned(_)),
        Op::Convert { from, to } => from == Number::F32 && to != Number::F64,
        Op::Unary(UnaryOp::FloatTruncate | UnaryOp::AnyNan) => true,
        op => is_float_arithmetic(op),
    }
}

fn is_float_arithmetic(op: Op) -> bool {
    use BinaryOp::{FloatAdd, FloatDiv, FloatMax, FloatMin, FloatMul, FloatSub};
    matches!(
        op,
        Op::Fma
            | Op::Unary(UnaryOp::FloatNegate | UnaryOp::FloatAbs | UnaryOp::FloatSqrt | UnaryOp::FloatRound(_))
            | Op::Binary(FloatAdd | FloatSub | FloatMul | FloatDiv | FloatMin | FloatMax)
    )
}

/// The operands that an instruction hands on as its result, if it hands on NaNs unchanged.
pub fn handed_on(instruction: &Instruction) -> Option<&[Operand]> {
    match instruction.op {
        Op::Select => Some(&instruction.operands[1..]),
        Op::Unary(UnaryOp::FloatFlush) => Some(&instruction.operands),
        _ => None,
    }
}

impl Nans {
    /// Whether a NaN in this value may have other bits than the card's.
    pub fn is_loose(&self, value: Operand) -> bool {
        self.kind(value) == Kind::Loose
    }

    /// Whether a phi, or an instruction that hands its operands on, must be given exact ones.
    pub fn needs_exact_sources(&self, result: Register) -> bool {
        self.kinds[result.index()] == Kind::Exact && self.bits_matter[result.index()]
    }

    fn kind(&self, value: Operand) -> Kind {
        match value {
            Operand::Register(register) => self.kinds[register.index()],
            Operand::Constant(_, bits) if f32::from_bits(bits as u32).is_nan() && bits != u64::from(CANONICAL_NAN) => {
                Kind::Exact
            }
            Operand::Constant(..) => Kind::NeverOtherNan,
        }
    }

    pub(super) fn analyse(function: &Function) -> Self {
        let count = function.registers.len();
        let mut this = Self { kinds: vec![Kind::Exact; count], bits_matter: vec![false; count] };
        let mut carriers: Vec<(Register, Vec<Operand>)> = Vec::new();
        for block in &function.blocks {
            carriers
                .extend(block.phis.iter().map(|phi| (phi.result, phi.incoming.iter().map(|each| each.1).collect())));
            for instruction in &block.instructions {
                match handed_on(instruction) {
                    Some(sources) => carriers.push((instruction.results[0], sources.to_vec())),
                    None if ignores_nan_bits(instruction.op) => {}
                    None => instruction.operands.iter().for_each(|&operand| _ = this.demand(operand)),
                }
                let kind = match instruction.op {
                    Op::Convert { from: Number::F16, .. } => Kind::Loose,
                    Op::Convert { from, to: Number::F32 } if from != Number::F64 => Kind::NeverOtherNan,
                    op if is_float_arithmetic(op) && function.type_of(instruction.results[0]) == Type::B32 => {
                        Kind::Loose
                    }
                    _ => continue,
                };
                this.kinds[instruction.results[0].index()] = kind;
            }
            block.terminator.operands().iter().for_each(|&operand| _ = this.demand(operand));
        }
        carriers.retain(|&(result, _)| function.type_of(result) == Type::B32);
        carriers.iter().for_each(|(result, _)| this.kinds[result.index()] = Kind::NeverOtherNan);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (result, sources) in &carriers {
                let kind = sources.iter().map(|&source| this.kind(source)).max().unwrap_or(Kind::Exact);
                changed |= std::mem::replace(&mut this.kinds[result.index()], kind) != kind;
            }
            for (result, sources) in carriers.iter().rev() {
                if this.bits_matter[result.index()] {
                    sources.iter().for_each(|&source| changed |= this.demand(source));
                }
            }
        }
        this
    }

    /// Returns whether that is news.
    fn demand(&mut self, value: Operand) -> bool {
        value.as_register().is_some_and(|register| !std::mem::replace(&mut self.bits_matter[register.index()], true))
    }
}
