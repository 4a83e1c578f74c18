//! Selects whose condition [usually](UnaryOp::Usually) holds. What only their other value needs is worked out behind
//! a branch, and not where it stands.

use cardless_ptx::ir::{Function, Op, Operand, Register, UnaryOp};
use cardless_ptx::passes::Definitions;

use super::Emitter;
use crate::jit::llvm::text::Value;

/// By register.
pub(super) struct RareValues {
    is_bypassing: Vec<bool>,
    is_needed_always: Vec<bool>,
}

impl RareValues {
    pub(super) fn of(function: &Function, definitions: &Definitions<'_>) -> Self {
        let none = vec![false; function.registers.len()];
        let (mut is_bypassing, mut is_needed_always) = (none.clone(), none);
        let need =
            |needed: &mut [bool], operand: &Operand| operand.as_register().inspect(|it| needed[it.index()] = true);
        for block in &function.blocks {
            let incoming = block.phis.iter().flat_map(|phi| &phi.incoming).map(|(_, value)| value);
            incoming.chain(block.terminator.operands()).for_each(|operand| _ = need(&mut is_needed_always, operand));
        }
        // Blocks are in an order in which a value comes before its uses.
        for instruction in function.blocks.iter().rev().flat_map(|block| block.instructions.iter().rev()) {
            let mut operands = &instruction.operands[..];
            if instruction.op.is_arithmetic() {
                let (result, hint) = (instruction.results[0].index(), Op::Unary(UnaryOp::Usually));
                is_bypassing[result] = instruction.op == Op::Select
                    && definitions.instruction(operands[0]).is_some_and(|it| it.op == hint);
                match is_needed_always[result] {
                    false => continue,
                    true if is_bypassing[result] => operands = &operands[..2],
                    true => {}
                }
            } else {
                instruction.results.iter().for_each(|result| is_needed_always[result.index()] = true);
            }
            operands.iter().for_each(|operand| _ = need(&mut is_needed_always, operand));
        }
        Self { is_bypassing, is_needed_always }
    }

    pub(super) fn has(&self, register: Register) -> bool {
        !self.is_needed_always[register.index()]
    }

    pub(super) fn is_bypassed_by(&self, select: Register) -> bool {
        self.is_bypassing[select.index()] && !self.has(select)
    }
}

impl Emitter<'_, '_> {
    pub(super) fn select_usually(&mut self, [condition, usual, other]: [Operand; 3], result: Register) -> Value {
        let condition = self.loose(condition, !self.facts(condition).is_uniform());
        let (condition, usual) = (self.as_condition(condition), self.handed_on(usual, result));
        let (fails, rare, done) = (self.out.not(condition), self.out.label(), self.out.label());
        let always = if condition.ty.is_vector() { self.never(fails) } else { condition };
        self.out.expect(always, rare);
        let first = (self.out.current(), usual);
        self.out.jump(done);
        self.out.enter(rare);
        let mut made = Vec::new();
        self.work_out(other, &mut made);
        let other = self.handed_on(other, result);
        let mixed = self.out.select(condition, usual, other);
        made.into_iter().for_each(|register| self.forms[register.index()] = None);
        let second = (self.out.current(), mixed);
        self.out.go_on_in(done);
        self.out.phi(&[first, second])
    }

    /// Notes in `made` the registers that it defines.
    fn work_out(&mut self, value: Operand, made: &mut Vec<Register>) {
        let Some(register) = value.as_register().filter(|it| self.forms[it.index()].is_none()) else { return };
        let instruction = self.definitions.instruction(register).expect("only arithmetic is put off");
        instruction.operands.iter().for_each(|&operand| self.work_out(operand, made));
        self.operation(instruction);
        made.push(register);
    }
}
