//! Appends instructions to a function.

use smallvec::SmallVec;

use super::{
    Access, BinaryOp, BlockId, Comparison, Function, Instruction, Location, Number, Op, Operand, Register, Terminator,
    Type, UnaryOp, evaluate,
};

/// Each value that it returns is a constant or a new register, which nothing else assigns.
pub struct Builder<'a> {
    pub function: &'a mut Function,
    /// Where instructions go.
    pub block: BlockId,
    pub location: Location,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function, block: BlockId) -> Self {
        Self { function, block, location: Location::default() }
    }

    pub fn type_of(&self, operand: Operand) -> Type {
        self.function.type_of(operand)
    }

    /// Appends an instruction that writes the given registers.
    pub fn push(&mut self, op: Op, results: &[Register], operands: &[Operand]) {
        let (results, operands) = (SmallVec::from_slice(results), SmallVec::from_slice(operands));
        self.function[self.block].instructions.push(Instruction { op, results, operands, location: self.location });
    }

    /// Appends an instruction with one result.
    pub fn value(&mut self, op: Op, ty: Type, operands: &[Operand]) -> Operand {
        let result = self.function.new_register(ty);
        self.push(op, &[result], operands);
        result.into()
    }

    /// Appends an arithmetic operation, or folds it if all of its operands are constants.
    pub fn arithmetic(&mut self, op: Op, operands: &[Operand]) -> Operand {
        let first = self.type_of(operands[0]);
        let ty = op.result_type(if op == Op::Select { self.type_of(operands[2]) } else { first });
        match operands.iter().map(|operand| operand.as_constant()).collect::<Option<SmallVec<[u64; 4]>>>() {
            Some(constants) => Operand::constant(ty, evaluate(op, first, &constants)),
            None => self.value(op, ty, operands),
        }
    }

    pub fn assign(&mut self, register: Register, value: Operand) {
        self.push(Op::Move, &[register], &[value]);
    }

    pub fn unary(&mut self, op: UnaryOp, a: Operand) -> Operand {
        self.arithmetic(Op::Unary(op), &[a])
    }

    pub fn binary(&mut self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        self.arithmetic(Op::Binary(op), &[a, b])
    }

    /// `a op constant`, the constant taking the type that the operation needs.
    pub fn binary_with(&mut self, op: BinaryOp, a: Operand, constant: u64) -> Operand {
        let shifts = matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRightSigned | BinaryOp::ShiftRightUnsigned);
        let ty = if shifts { Type::B32 } else { self.type_of(a) };
        self.binary(op, a, Operand::constant(ty, constant))
    }

    pub fn compare(&mut self, comparison: Comparison, a: Operand, b: Operand) -> Operand {
        self.arithmetic(Op::Compare(comparison), &[a, b])
    }

    pub fn select(&mut self, condition: Operand, then: Operand, otherwise: Operand) -> Operand {
        self.arithmetic(Op::Select, &[condition, then, otherwise])
    }

    pub fn fma(&mut self, a: Operand, b: Operand, c: Operand) -> Operand {
        self.arithmetic(Op::Fma, &[a, b, c])
    }

    pub fn convert(&mut self, from: Number, to: Number, a: Operand) -> Operand {
        self.arithmetic(Op::Convert { from, to }, &[a])
    }

    pub fn load(&mut self, access: Access, address: Operand) -> Operand {
        self.value(Op::Load(access), access.element_type(), &[address])
    }

    pub fn store(&mut self, access: Access, address: Operand, value: Operand) {
        self.push(Op::Store(access), &[], &[address, value]);
    }

    /// Ends the current block, and goes on in `next`.
    pub fn finish_block(&mut self, terminator: Terminator, next: BlockId) {
        self.function[self.block].terminator = terminator;
        self.block = next;
    }
}
