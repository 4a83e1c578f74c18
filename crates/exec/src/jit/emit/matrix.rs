//! Matrix instructions. Their fragments go to Rust as they are, with no decoding on either side.

use cardless_ptx::ir::{Instruction, MatrixOp, Operand, Type, WgmmaOp};

use super::Emitter;
use crate::jit::llvm::text::{Memory, Value};
use crate::jit::site::{Request, Site};
use crate::tensor;

impl Emitter<'_, '_> {
    pub(super) fn matrix_product(&mut self, instruction: &Instruction, op: MatrixOp) {
        if let Some(plan) = tensor::Plan::of(op) {
            self.call_in_place(Request::Multiply(plan), instruction, &instruction.operands[1..], plan.first_sum())
        } else {
            self.call_out(instruction)
        }
    }

    pub(super) fn wgmma(&mut self, instruction: &Instruction, op: WgmmaOp) {
        match op {
            WgmmaOp::Issue(_) | WgmmaOp::Commit => self.call_out(instruction),
            WgmmaOp::Complete { .. } => {
                self.call_in_place(Request::CompleteProducts, instruction, &instruction.operands, 0)
            }
            WgmmaOp::Wait { .. } | WgmmaOp::Fence => {}
        }
    }

    fn call_in_place(
        &mut self,
        request: Request,
        instruction: &Instruction,
        operands: &[Operand],
        first_result: usize,
    ) {
        for (row, &operand) in operands.iter().enumerate() {
            let (value, pointer) = (self.exact(operand, true), self.close_row(row));
            self.out.store(value, Memory::Rows.at(pointer));
        }
        let (op, location, elements) = (instruction.op, instruction.location, operands.len() as u32);
        self.call(Site { request, op, operands: Vec::new(), results: Vec::new(), elements, location });
        for (row, &result) in (first_result..).zip(&instruction.results) {
            let pointer = self.close_row(row);
            let value = self.load_stored(Type::B32, true, Memory::Rows, pointer);
            self.define(result, value);
        }
    }

    fn close_row(&mut self, row: usize) -> Value {
        self.in_arena(self.module.map.rows + size_of::<tensor::Register>() * row)
    }
}
