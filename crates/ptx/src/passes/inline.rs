//! Flattens a kernel into one function without calls or switches. Each call gets its own part of one local frame.

use super::stack::{self, Demand, RecursiveCall, Reentrant, Stack};
use super::{Refusal, flow};
use crate::ir::{
    BinaryOp, BlockId, Builder, Comparison, Function, FunctionId, Instruction, Kernel, Op, Operand, Register, Relation,
    Terminator, Type,
};

const MOST_INSTRUCTIONS: usize = 400_000;
const DEEPEST_CALL: usize = 128;

pub(super) fn flatten(kernel: &Kernel) -> Result<(Function, Option<Demand>), Refusal> {
    let mut flat = Function { name: kernel.name.clone(), ..Function::default() };
    let ([entry, from, resume], stack) = ([(); 3].map(|()| flat.new_block()), Stack::new(&mut flat));
    let (active, copies, is_recursive) = (Vec::new(), Vec::new(), vec![None; kernel.functions.len()]);
    let mut inliner = Inliner { kernel, flat, stack, active, copies, is_recursive, instructions: 0 };
    inliner.expand(FunctionId(0), &Call { from, resume, arguments: &[], results: &[], frames_end: 0 })?;
    let Inliner { mut flat, copies, .. } = inliner;
    let (base, own_frame) = (flat.frame_bytes.next_multiple_of(4), kernel.functions[0].frame_bytes);
    let mut builder = Builder::new(&mut flat, entry);
    builder.assign(stack.top, Operand::b32(base));
    builder.assign(stack.used, Operand::b32(own_frame));
    builder.finish_block(Terminator::Jump(from), from);
    let most_saved = stack::connect(&mut flat, stack, &copies);
    let has_stack = flat.instructions().any(|instruction| instruction.op == Op::SetStackPointer);
    Ok((flat, has_stack.then(|| Demand { free_bytes: stack::free_bytes(&kernel.functions), most_saved })))
}

/// What an instruction may call: through a pointer, each function whose address is taken and whose parameters fit.
fn callees(kernel: &Kernel, instruction: &Instruction) -> Vec<FunctionId> {
    let fits = |callee: &Function| callee.address.is_some() && callee.parameters.len() < instruction.operands.len();
    match instruction.op {
        Op::Call(callee) => vec![callee],
        Op::CallIndirect => {
            (0..).zip(&kernel.functions).filter(|each| fits(each.1)).map(|each| FunctionId(each.0)).collect()
        }
        _ => Vec::new(),
    }
}

fn is_recursive(kernel: &Kernel, id: FunctionId) -> bool {
    let called = |id: FunctionId| kernel.functions[id.index()].instructions().flat_map(|each| callees(kernel, each));
    let (mut seen, mut next) = (vec![false; kernel.functions.len()], called(id).collect::<Vec<_>>());
    while let Some(callee) = next.pop() {
        if !std::mem::replace(&mut seen[callee.index()], true) {
            next.extend(called(callee));
        }
    }
    seen[id.index()]
}

struct Inliner<'a> {
    kernel: &'a Kernel,
    flat: Function,
    stack: Stack,
    /// The functions that are being expanded, each with its place in `copies` if it is recursive.
    active: Vec<(FunctionId, Option<usize>)>,
    copies: Vec<Reentrant>,
    /// By function, once it is known.
    is_recursive: Vec<Option<bool>>,
    instructions: usize,
}

#[derive(Clone, Copy)]
struct Call<'a> {
    from: BlockId,
    resume: BlockId,
    arguments: &'a [Operand],
    results: &'a [Register],
    /// The first local address after the fixed frames of the callers.
    frames_end: u32,
}

impl Inliner<'_> {
    fn expand(&mut self, id: FunctionId, call: &Call<'_>) -> Result<(), Refusal> {
        let callee = &self.kernel.functions[id.index()];
        if let Some(&(_, Some(copy))) = self.active.iter().find(|active| active.0 == id) {
            self.call_again(copy, call);
            return Ok(());
        }
        self.instructions += callee.instructions().count() + callee.blocks.len();
        if self.instructions > MOST_INSTRUCTIONS || self.active.len() > DEEPEST_CALL {
            return Err(Refusal::TooLarge { limit: MOST_INSTRUCTIONS });
        }
        let (first_register, first_block) = (self.flat.registers.len() as u32, self.flat.blocks.len() as u32);
        let register = |register: Register| Register(first_register + register.0);
        let operand = |operand: Operand| operand.as_register().map_or(operand, |old| register(old).into());
        self.flat.registers.extend(&callee.registers);
        self.flat.blocks.resize_with(self.flat.blocks.len() + callee.blocks.len(), Default::default);
        let parameters: Vec<Register> = callee.parameters.iter().copied().map(register).collect();
        let (entry, leave, outer_stack) = (self.flat.new_block(), self.flat.new_block(), Stack::new(&mut self.flat));
        self.pass_words(call.from, &parameters, call.arguments, entry);
        let is_returned = |terminator: &&Terminator| matches!(terminator, Terminator::Return(_));
        let words = callee.blocks.iter().map(|block| &block.terminator).filter(is_returned);
        let results = self.new_words(words.map(|each| each.operands().len()).max().unwrap_or(0));
        let (back, is_recursive) = (
            self.flat.new_block(),
            *self.is_recursive[id.index()].get_or_insert_with(|| is_recursive(self.kernel, id)),
        );
        let returned: Vec<Operand> = results.iter().map(|&word| word.into()).collect();
        self.pass_words(back, call.results, &returned, call.resume);

        let mut builder = Builder::new(&mut self.flat, entry);
        builder.location = callee.instructions().next().map(|first| first.location).unwrap_or_default();
        self.stack.copy_to(&mut builder, outer_stack);
        let (frame, frames_end) = if is_recursive {
            (self.stack.push_frame(&mut builder, callee), call.frames_end)
        } else {
            let frame = call.frames_end.next_multiple_of(callee.frame_alignment.max(1));
            (Operand::b32(frame), frame.saturating_add(callee.frame_bytes))
        };
        builder.finish_block(Terminator::Jump(BlockId(first_block)), leave);
        outer_stack.copy_to(&mut builder, self.stack);
        builder.finish_block(Terminator::Jump(back), call.from);
        self.active.push((id, is_recursive.then_some(self.copies.len())));
        if is_recursive {
            let (caller, unwind) = (builder.function.new_register(Type::B32), builder.function.new_block());
            builder.assign(caller, Operand::b32(0));
            builder.block = leave;
            let condition = builder.compare(Comparison::Unsigned(Relation::Equal), caller.into(), Operand::b32(0));
            builder.finish_block(Terminator::Branch { condition, then: back, otherwise: unwind }, unwind);
            let (first_register, results, calls) = (Register(first_register), results.clone(), Vec::new());
            self.copies.push(Reentrant { entry, first_register, parameters, results, caller, unwind, calls });
        }
        self.flat.frame_bytes = self.flat.frame_bytes.max(frames_end);

        for (number, block) in callee.blocks.iter().enumerate() {
            let mut current = BlockId(first_block + number as u32);
            for instruction in &block.instructions {
                let mut instruction = instruction.clone();
                instruction.operands.iter_mut().for_each(|each| *each = operand(*each));
                instruction.results.iter_mut().for_each(|each| *each = register(*each));
                current = self.append(current, instruction, frame, frames_end)?;
            }
            let mut terminator = block.terminator.clone();
            terminator.operands_mut().iter_mut().for_each(|each| *each = operand(*each));
            terminator.retarget(|target| BlockId(first_block + target.0));
            match terminator {
                Terminator::Return(words) => self.pass_words(current, &results, &words, leave),
                Terminator::Switch { index, targets } => search(&mut self.flat, current, index, &targets, 0),
                other => self.flat[current].terminator = other,
            }
        }
        self.active.pop();
        Ok(())
    }

    fn new_words(&mut self, count: usize) -> Vec<Register> {
        (0..count).map(|_| self.flat.new_register(Type::B32)).collect()
    }

    fn call_again(&mut self, copy: usize, call: &Call<'_>) {
        let (arguments, resume) = (self.new_words(call.arguments.len()), self.flat.new_block());
        self.pass_words(call.from, &arguments, call.arguments, resume);
        self.pass_words(resume, call.results, &[], call.resume);
        self.copies[copy].calls.push(RecursiveCall {
            from: call.from,
            resume,
            arguments,
            results: call.results.to_vec(),
        });
    }

    /// Returns the block in which the code goes on.
    fn append(
        &mut self,
        block: BlockId,
        instruction: Instruction,
        frame: Operand,
        frames_end: u32,
    ) -> Result<BlockId, Refusal> {
        let Instruction { op, results, operands, location } = &instruction;
        let mut builder = Builder { function: &mut self.flat, block, location: *location };
        match *op {
            Op::FrameAddress => builder.assign(results[0], frame),
            Op::StackPointer => builder.assign(results[0], self.stack.top.into()),
            Op::SetStackPointer => self.stack.move_to(&mut builder, operands[0], 0),
            Op::Call(callee) => {
                let resume = self.flat.new_block();
                self.expand(callee, &Call { from: block, resume, arguments: operands, results, frames_end })?;
                return Ok(resume);
            }
            Op::CallIndirect => {
                let resume = self.flat.new_block();
                let call = Call { from: block, resume, arguments: &operands[1..], results, frames_end };
                self.expand_indirect(&instruction, call)?;
                return Ok(resume);
            }
            _ => self.flat[block].instructions.push(instruction),
        }
        Ok(block)
    }

    /// Tries each callee. What is left of the call is a fault.
    fn expand_indirect(&mut self, instruction: &Instruction, mut call: Call<'_>) -> Result<(), Refusal> {
        let pointer = instruction.operands[0];
        for callee in callees(self.kernel, instruction) {
            let Some(address) = self.kernel.functions[callee.index()].address else { continue };
            let (then, otherwise) = (self.flat.new_block(), self.flat.new_block());
            let mut builder = Builder::new(&mut self.flat, call.from);
            let condition = builder.compare(Comparison::Unsigned(Relation::Equal), pointer, Operand::b64(address));
            builder.finish_block(Terminator::Branch { condition, then, otherwise }, otherwise);
            self.expand(callee, &Call { from: then, ..call })?;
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
}

/// Ends `block` with a binary search for `targets[index - first]`.
pub(super) fn search(function: &mut Function, block: BlockId, index: Operand, targets: &[BlockId], first: u32) {
    if targets.iter().all(|&target| target == targets[0]) {
        function[block].terminator = Terminator::Jump(targets[0]);
        return;
    }
    let (lower, upper) = targets.split_at(targets.len() / 2);
    let middle = first + lower.len() as u32;
    let (then, otherwise) = (function.new_block(), function.new_block());
    let mut builder = Builder::new(function, block);
    let condition = builder.compare(Comparison::Unsigned(Relation::Less), index, Operand::b32(middle));
    builder.finish_block(Terminator::Branch { condition, then, otherwise }, then);
    search(function, then, index, lower, first);
    search(function, otherwise, index, upper, middle);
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
