//! NVIDIA's assembler joins neighbouring accesses to shared memory where it can prove their alignment. The rules here
//! are inferred from Nsight Compute's counts.

use cardless_ptx::ir::{BinaryOp, Function, Instruction, Op, Operand, UnaryOp};

use super::plan::Access;
use crate::Operation;

const WIDEST: u32 = 16;

/// For each register, how many of its low bits are sure to be zero, up to those of the widest access.
pub(super) struct Alignments(Vec<u32>);

impl Alignments {
    pub(super) fn of(function: &Function) -> Self {
        let mut known = Self(vec![WIDEST.ilog2(); function.registers.len()]);
        function.parameters.iter().for_each(|parameter| known.0[parameter.index()] = 0);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for instruction in function.instructions() {
                let zeros = known.after(instruction);
                for result in &instruction.results {
                    has_changed |= zeros < known.0[result.index()];
                    known.0[result.index()] = zeros.min(known.0[result.index()]);
                }
            }
        }
        known
    }

    fn zeros(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Register(register) => self.0[register.index()],
            Operand::Constant(_, bits) => bits.trailing_zeros().min(WIDEST.ilog2()),
        }
    }

    fn after(&self, instruction: &Instruction) -> u32 {
        use BinaryOp::*;
        let zeros = |index: usize| self.zeros(instruction.operands[index]);
        match instruction.op {
            Op::Move | Op::Unary(UnaryOp::Low | UnaryOp::ZeroExtend | UnaryOp::SignExtend) | Op::Binary(Join) => {
                zeros(0)
            }
            Op::Binary(Add | Sub | Or | Xor) => zeros(0).min(zeros(1)),
            Op::Binary(And) => zeros(0).max(zeros(1)),
            Op::Binary(Mul) => zeros(0) + zeros(1),
            Op::Binary(ShiftLeft) => {
                zeros(0) + instruction.operands[1].as_constant().map_or(0, |bits| bits.min(64) as u32)
            }
            Op::Select => zeros(1).min(zeros(2)),
            _ => 0,
        }
    }

    pub(super) fn bytes(&self, operand: Operand) -> u32 {
        1 << self.zeros(operand)
    }
}

/// `accesses` are all plain loads, or all plain stores, from one base with that `alignment`, with nothing between them.
pub(super) fn merge(accesses: &mut Vec<Access>, alignment: u32) {
    accesses.sort_by_key(|access| access.offset);
    accesses.dedup_by(|a, b| a.operation == Operation::Read && (a.offset, a.bytes) == (b.offset, b.bytes));
    for width in [16, 8, 4].into_iter().filter(|&width| width <= alignment) {
        let same_window =
            |a: &Access, b: &Access| a.offset.div_euclid(width as i32) == b.offset.div_euclid(width as i32);
        let merged = accesses.chunk_by(same_window).flat_map(|window| {
            let (first, bytes) = (window[0], window.iter().map(|access| access.bytes).sum::<u32>());
            let are_apart = window.windows(2).all(|pair| pair[0].offset + pair[0].bytes as i32 <= pair[1].offset);
            // An instruction moves up to four elements, which are not bytes. A load may fetch a fourth word in vain.
            let fits =
                window.iter().all(|access| access.element == first.element) && (2..=width / 2).contains(&first.element);
            let is_full =
                bytes == width || (first.operation, first.element, bytes, width) == (Operation::Read, 4, 12, 16);
            let whole = Access { offset: first.offset & -(width as i32), bytes: width, ..first };
            if are_apart && fits && is_full && 4 * first.element >= width { vec![whole] } else { window.to_vec() }
        });
        *accesses = merged.collect();
    }
}
