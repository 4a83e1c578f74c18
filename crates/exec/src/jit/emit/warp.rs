//! Warp operations whose members are known to arrive together. A group is then a whole warp.

use cardless_ptx::ir::{self, BinaryOp, Instruction, Op, Operand, WARP_SIZE, WarpOp};
use cardless_ptx::passes::Shape;

use super::Emitter;
use super::gather::Lanes;
use super::mask::Mask;
use crate::jit::llvm::text::{Memory, Ty, Value};

/// How many operations deep to look for a source lane that depends on the lane alone.
const DEEPEST_PATTERN: u32 = 8;

impl Emitter<'_, '_> {
    pub(super) fn warp_operation(&mut self, instruction: &Instruction, op: WarpOp) {
        let value = match (op, &instruction.operands[..]) {
            (WarpOp::Sync, _) => return self.out.statement(format_args!("fence syncscope(\"singlethread\") seq_cst")),
            (WarpOp::ActiveMask, _) => self.bits(self.mask),
            (WarpOp::Ballot, &[members, predicate]) => {
                let predicate = self.vector(predicate);
                let voters = self.among_active(predicate);
                let votes = self.bits(Mask::of(voters));
                self.among_members(members, votes)
            }
            (WarpOp::Reduce(op), &[members, value]) if self.facts(members).is_uniform() => {
                let values = self.exact(value, true);
                self.reduce(op, values)
            }
            (WarpOp::Shuffle, &[_, value, source]) => self.shuffle(value, source),
            (WarpOp::Matrix(op), _) => return self.matrix_product(instruction, op),
            _ => return self.call_out(instruction),
        };
        self.define(instruction.results[0], value);
    }

    fn among_members(&mut self, members: Operand, lanes: Value) -> Value {
        let members = self.compact(members);
        let lanes = self.out.splat(lanes, members.ty.lanes);
        self.out.binary("and", members, lanes)
    }

    /// Combines the active lanes with an integer operation.
    pub(super) fn reduce(&mut self, op: BinaryOp, values: Value) -> Value {
        let sign = 1u64 << (values.ty.bits() - 1);
        let (name, neutral) = match op {
            BinaryOp::Add => ("add", 0),
            BinaryOp::And => ("and", u64::MAX),
            BinaryOp::Or => ("or", 0),
            BinaryOp::Xor => ("xor", 0),
            BinaryOp::MinSigned => ("smin", sign - 1),
            BinaryOp::MaxSigned => ("smax", sign),
            BinaryOp::MinUnsigned => ("umin", u64::MAX),
            BinaryOp::MaxUnsigned => ("umax", 0),
            _ => unreachable!("lanes are not combined with {op:?}"),
        };
        let active = self.blend(self.mask, values, values.ty.constant(neutral));
        self.out.intrinsic(&format!("vector.reduce.{name}"), values.ty.scalar(), &[active])
    }

    fn shuffle(&mut self, value: Operand, source: Operand) -> Value {
        let (values, sources) = (self.exact(value, true), self.compact(source));
        let sources = self.out.binary_with("and", sources, WARP_SIZE as u64 - 1);
        let values = self.blend(self.mask, values, values.ty.constant(0));
        if !sources.ty.is_vector() {
            self.out.lane(values, sources)
        } else if let Some(pattern) = self.lane_pattern(source, DEEPEST_PATTERN) {
            self.out.shuffle(values, values, pattern.map(|lane| (lane % WARP_SIZE as u64) as u32))
        } else {
            let base = Memory::Stack.at(self.spill(values));
            self.gather(Lanes { base, indices: sources, scale: 4 }, Ty::I32, Mask::All)
        }
    }

    /// The value in each lane, if that is the same in every group.
    fn lane_pattern(&self, value: Operand, depth: u32) -> Option<[u64; WARP_SIZE]> {
        let facts = self.facts(value);
        match facts.shape {
            Shape::Uniform if facts.least == facts.most => return Some([facts.least; WARP_SIZE]),
            Shape::Affine { stride: 1 } if facts.most - facts.least == WARP_SIZE as u64 - 1 => {
                return Some(std::array::from_fn(|lane| facts.least + lane as u64));
            }
            _ => {}
        }
        let instruction = self
            .definitions
            .instruction(value)
            .filter(|each| each.op.is_arithmetic() && !matches!(each.op, Op::Rare(_)))?;
        let depth = depth.checked_sub(1)?;
        let operands: Vec<_> =
            instruction.operands.iter().map(|&each| self.lane_pattern(each, depth)).collect::<Option<_>>()?;
        let ty = self.type_of(instruction.operands[0]);
        Some(std::array::from_fn(|lane| {
            ir::evaluate(instruction.op, ty, &operands.iter().map(|operand| operand[lane]).collect::<Vec<_>>())
        }))
    }
}
