//! Flattens a kernel into one function without calls or switches. Each call gets its own part of one local frame.

use super::{Refusal, flow};
use crate::ir::{
    BinaryOp, BlockId, Builder, Comparison, Function, FunctionId, Instruction, Kernel, Op, Operand, Register, Relation,
    Terminator,
};

const MOST_INSTRUCTIONS: usize = 400_000;
const DEEPEST_CALL: usize = 128;

pub(super) fn flatten(kernel: &Kernel) -> Result<Function, Refusal> {
    let mut inliner = Inliner { kernel, flat: Function::default(), active: Vec::new(), instructions: 0 };
    inliner.flat.name.clone_from(&kernel.name);
    let (entry, end) = (inliner.flat.new_block(), inliner.flat.new_block());
    inliner.expand(FunctionId(0), &Call { from: entry, resume: end, arguments: &[], results: &[], stack: 0 })?;
    Ok(inliner.flat)
}

struct Inliner<'a> {
    kernel: &'a Kernel,
    flat: Function,
    active: Vec<FunctionId>,
    instructions: usize,
}

#[derive(Clone, Copy)]
struct Call<'a> {
    from: BlockId,
    resume: BlockId,
    arguments: &'a [Operand],
    results: &'a [Register],
    /// The first free local address.
    stack: u32,
}

impl Inliner<'_> {
    fn expand(&mut self, id: FunctionId, call: &Call<'_>) -> Result<(), Refusal> {
        let callee = &self.kernel.functions[id.index()];
        if self.active.contains(&id) {
            return Err(Refusal::Recursion { function: callee.name.clone() });
        }
        self.instructions += callee.instructions().count() + callee.blocks.len();
        if self.instructions > MOST_INSTRUCTIONS || self.active.len() > DEEPEST_CALL {
            return Err(Refusal::TooLarge { limit: MOST_INSTRUCTIONS });
        }
        self.active.push(id);
        let frame = call.stack.next_multiple_of(callee.frame_alignment.max(1));
        let stack = frame.saturating_add(callee.frame_bytes);
        self.flat.frame_bytes = self.flat.frame_bytes.max(stack);

        let (first_register, first_block) = (self.flat.registers.len() as u32, self.flat.blocks.len() as u32);
        let register = |register: Register| Register(first_register + register.0);
        let operand = |operand: Operand| operand.as_register().map_or(operand, |old| register(old).into());
        self.flat.registers.extend(&callee.registers);
        self.flat.blocks.resize_with(self.flat.blocks.len() + callee.blocks.len(), Default::default);
        let parameters: Vec<Register> = callee.parameters.iter().copied().map(register).collect();
        self.pass_words(call.from, &parameters, call.arguments, BlockId(first_block));

        for (number, block) in callee.blocks.iter().enumerate() {
            let mut current = BlockId(first_block + number as u32);
            for instruction in &block.instructions {
                let mut instruction = instruction.clone();
                instruction.operands.iter_mut().for_each(|each| *each = operand(*each));
                instruction.results.iter_mut().for_each(|each| *each = register(*each));
                current = self.append(current, instruction, frame, stack)?;
            }
            let mut terminator = block.terminator.clone();
            terminator.operands_mut().iter_mut().for_each(|each| *each = operand(*each));
            terminator.retarget(|target| BlockId(first_block + target.0));
            match terminator {
                Terminator::Return(words) => self.pass_words(current, call.results, &words, call.resume),
                Terminator::Switch { index, targets } => self.search(current, index, &targets, 0),
                other => self.flat[current].terminator = other,
            }
        }
        self.active.pop();
        Ok(())
    }

    /// Returns the block in which the code goes on.
    fn append(&mut self, block: BlockId, instruction: Instruction, frame: u32, stack: u32) -> Result<BlockId, Refusal> {
        let Instruction { op, results, operands, location } = &instruction;
        match *op {
            Op::FrameAddress => Builder::new(&mut self.flat, block).assign(results[0], Operand::b32(frame)),
            Op::StackPointer | Op::SetStackPointer => return Err(Refusal::StackAllocation { line: location.ptx_line }),
            Op::Call(callee) => {
                let resume = self.flat.new_block();
                self.expand(callee, &Call { from: block, resume, arguments: operands, results, stack })?;
                return Ok(resume);
            }
            Op::CallIndirect => {
                let resume = self.flat.new_block();
                let call = Call { from: block, resume, arguments: &operands[1..], results, stack };
                self.expand_indirect(&instruction, call)?;
                return Ok(resume);
            }
            _ => self.flat[block].instructions.push(instruction),
        }
        Ok(block)
    }

    /// Tries each function whose address is taken and whose parameters fit. What is left of the call is a fault.
    fn expand_indirect(&mut self, instruction: &Instruction, mut call: Call<'_>) -> Result<(), Refusal> {
        let pointer = instruction.operands[0];
        for (number, candidate) in self.kernel.functions.iter().enumerate() {
            let Some(address) = candidate.address else { continue };
            if candidate.parameters.len() > call.arguments.len() {
                continue;
            }
            let (then, otherwise) = (self.flat.new_block(), self.flat.new_block());
            let mut builder = Builder::new(&mut self.flat, call.from);
            let condition = builder.compare(Comparison::Unsigned(Relation::Equal), pointer, Operand::b64(address));
            builder.finish_block(Terminator::Branch { condition, then, otherwise }, otherwise);
            self.expand(FunctionId(number as u32), &Call { from: then, ..call })?;
            call.from = otherwise;
        }
        let mut builder = Builder::new(&mut self.flat, call.from);
        builder.location = instruction.location;
        builder.push(Op::CallIndirect, &[], &[pointer]);
        builder.finish_block(Terminator::Jump(call.resume), call.resume);
        Ok(())
    }

    fn pass_words(&mut self, block: BlockId, registers: &[Register], words: &[Operand], next: BlockId) {
        let mut builder = Builder::new(&mut self.flat, block);
        for (position, &register) in registers.iter().enumerate() {
            builder.assign(register, words.get(position).copied().unwrap_or(Operand::b32(0)));
        }
        builder.finish_block(Terminator::Jump(next), next);
    }

    /// Ends `block` with a binary search for `targets[index - first]`.
    fn search(&mut self, block: BlockId, index: Operand, targets: &[BlockId], first: u32) {
        if targets.iter().all(|&target| target == targets[0]) {
            self.flat[block].terminator = Terminator::Jump(targets[0]);
            return;
        }
        let (lower, upper) = targets.split_at(targets.len() / 2);
        let middle = first + lower.len() as u32;
        let (then, otherwise) = (self.flat.new_block(), self.flat.new_block());
        let mut builder = Builder::new(&mut self.flat, block);
        let condition = builder.compare(Comparison::Unsigned(Relation::Less), index, Operand::b32(middle));
        builder.finish_block(Terminator::Branch { condition, then, otherwise }, then);
        self.search(then, index, lower, first);
        self.search(otherwise, index, upper, middle);
    }
}

/// Rewrites every instruction: `replace` either emits a replacement, which may have blocks of its own, and returns
/// `None`, or gives the instruction back.
pub fn rewrite(function: &mut Function, mut replace: impl FnMut(&mut Builder<'_>, Instruction) -> Option<Instruction>) {
    for block in function.block_ids() {
        let instructions = std::mem::take(&mut function[block].instructions);
        let terminator = std::mem::take(&mut function[block].terminator);
        let mut builder = Builder::new(function, block);
        for instruction in instructions {
            builder.location = instruction.location;
            let kept = replace(&mut builder, instruction);
            builder.function[builder.block].instructions.extend(kept);
        }
        let last = builder.block;
        flow::hand_over_end(function, block, last, terminator);
    }
}

/// Turns the offset of each access into an addition, which the analyses of addresses then see like any other.
pub(super) fn spell_out_offsets(function: &mut Function) {
    rewrite(function, |builder, mut instruction| {
        if let Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) = &mut instruction.op
            && access.offset != 0
        {
            let offset = i64::from(std::mem::take(&mut access.offset)) as u64;
            instruction.operands[0] = builder.binary_with(BinaryOp::Add, instruction.operands[0], offset);
        }
        Some(instruction)
    });
}
