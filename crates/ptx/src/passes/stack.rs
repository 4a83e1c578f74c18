//! A stack in local memory, for recursion and `alloca`. Works on register form, for the inliner.
//!
//! A recursive call saves its live registers and jumps to the start of the copy of the callee that is running. The
//! return jumps back by a number.

use super::inline::{rewrite, search};
use super::{Refusal, ssa};
use crate::ir::{
    Access, BinaryOp, BlockId, Builder, Comparison, Function, Op, Operand, Register, Relation, Space, Terminator, Type,
    UnaryOp,
};

/// What a call counts against the limit beside its frame, as in the interpreter.
const CALL_BYTES: u32 = 8;
const MOST_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Stack {
    /// The first free local address, a multiple of 4.
    pub(super) top: Register,
    /// The bytes that count against the limit, which saved registers do not.
    pub(super) used: Register,
}

impl Stack {
    pub(super) fn new(function: &mut Function) -> Self {
        Self { top: function.new_register(Type::B32), used: function.new_register(Type::B32) }
    }

    /// Leaves an [`Op::SetStackPointer`] of the bytes used, for [`Demand::reserve`].
    pub(super) fn move_to(self, builder: &mut Builder<'_>, top: Operand, overhead: u32) {
        let growth = builder.binary(BinaryOp::Sub, top, self.top.into());
        let used = builder.binary(BinaryOp::Add, self.used.into(), growth);
        let used = builder.binary_with(BinaryOp::Add, used, overhead.into());
        builder.push(Op::SetStackPointer, &[], &[used]);
        let aligned = align(builder, top, 4);
        let padding = builder.binary(BinaryOp::Sub, aligned, top);
        let used = builder.binary(BinaryOp::Add, used, padding);
        builder.assign(self.top, aligned);
        builder.assign(self.used, used);
    }

    /// Gives the address of a new frame.
    pub(super) fn push_frame(self, builder: &mut Builder<'_>, callee: &Function) -> Operand {
        let frame = align(builder, self.top.into(), callee.frame_alignment.max(1));
        let top = builder.binary_with(BinaryOp::Add, frame, callee.frame_bytes.into());
        self.move_to(builder, top, CALL_BYTES);
        frame
    }

    pub(super) fn copy_to(self, builder: &mut Builder<'_>, other: Self) {
        builder.assign(other.top, self.top.into());
        builder.assign(other.used, self.used.into());
    }
}

fn align(builder: &mut Builder<'_>, address: Operand, alignment: u32) -> Operand {
    let raised = builder.binary_with(BinaryOp::Add, address, (alignment - 1).into());
    builder.binary_with(BinaryOp::And, raised, (!(alignment - 1)).into())
}

/// An inlined copy of a function that may be called while it runs.
pub(super) struct Reentrant {
    pub(super) entry: BlockId,
    /// Its own registers, and those of what it calls, start here.
    pub(super) first_register: Register,
    pub(super) parameters: Vec<Register>,
    pub(super) results: Vec<Register>,
    /// 0 for the call that was inlined, and otherwise one more than an index into `calls`.
    pub(super) caller: Register,
    /// Where it goes when it returns to one of `calls`.
    pub(super) unwind: BlockId,
    pub(super) calls: Vec<RecursiveCall>,
}

/// Until [`connect`], `from` jumps to `resume`, which gives the results any value.
pub(super) struct RecursiveCall {
    pub(super) from: BlockId,
    pub(super) resume: BlockId,
    pub(super) arguments: Vec<Register>,
    pub(super) results: Vec<Register>,
}

/// Makes the recursive calls and their returns. Gives the most bytes that one saves.
pub(super) fn connect(function: &mut Function, stack: Stack, copies: &[Reentrant]) -> u32 {
    let resumes: Vec<BlockId> = copies.iter().flat_map(|copy| &copy.calls).map(|call| call.resume).collect();
    let (mut live, mut most) = (ssa::live_at(function, &resumes).into_iter(), 0);
    for copy in copies.iter().filter(|copy| !copy.calls.is_empty()) {
        for (call, number) in copy.calls.iter().zip(1..) {
            let mut saved = live.next().unwrap_or_default();
            saved.retain(|&register| register >= copy.first_register);
            let mut builder = Builder::new(function, call.from);
            most = most.max(save(&mut builder, stack, &saved));
            pass(&mut builder, &copy.parameters, &call.arguments);
            builder.assign(copy.caller, Operand::b32(number));
            builder.finish_block(Terminator::Jump(copy.entry), call.resume);
            builder.function[call.resume].instructions.clear();
            pass(&mut builder, &call.results, &copy.results);
            restore(&mut builder, stack, &saved);
        }
        let resumes: Vec<BlockId> = copy.calls.iter().map(|call| call.resume).collect();
        search(function, copy.unwind, copy.caller.into(), &resumes, 1);
    }
    most
}

fn pass(builder: &mut Builder<'_>, registers: &[Register], words: &[Register]) {
    for (position, &register) in registers.iter().enumerate() {
        builder.assign(register, words.get(position).map_or(Operand::b32(0), |&word| word.into()));
    }
}

/// Returns the bytes that it took.
fn save(builder: &mut Builder<'_>, stack: Stack, registers: &[Register]) -> u32 {
    let mut bytes = 0;
    for value in registers.iter().map(|&register| Operand::from(register)) {
        let words = match builder.type_of(value) {
            Type::Pred => vec![builder.select(value, Operand::b32(1), Operand::b32(0))],
            Type::B32 => vec![value],
            Type::B64 => vec![builder.unary(UnaryOp::Low, value), builder.unary(UnaryOp::High, value)],
        };
        for word in words {
            builder.store(Access::weak(Space::Local, 4, bytes), stack.top.into(), word);
            bytes += 4;
        }
    }
    let top = builder.binary_with(BinaryOp::Add, stack.top.into(), bytes as u64);
    builder.assign(stack.top, top);
    bytes as u32
}

fn restore(builder: &mut Builder<'_>, stack: Stack, registers: &[Register]) {
    let mut bytes = 0;
    for &register in registers.iter().rev() {
        let mut pop = |builder: &mut Builder<'_>| {
            bytes += 4;
            builder.load(Access::weak(Space::Local, 4, -bytes), stack.top.into())
        };
        let last = pop(builder);
        let value = match builder.type_of(register.into()) {
            Type::Pred => builder.compare(Comparison::Unsigned(Relation::NotEqual), last, Operand::b32(0)),
            Type::B32 => last,
            Type::B64 => {
                let low = pop(builder);
                builder.binary(BinaryOp::Join, low, last)
            }
        };
        builder.assign(register, value);
    }
    let top = builder.binary_with(BinaryOp::Sub, stack.top.into(), bytes as u64);
    builder.assign(stack.top, top);
}

/// What a flat function asks of a stack whose limit is not yet known.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    /// What the limit does not cover: one frame of each function.
    pub(super) free_bytes: u32,
    pub(super) most_saved: u32,
}

impl Demand {
    /// Lengthens the frame. Each [`Op::SetStackPointer`] that is left is an overflow.
    pub(super) fn reserve(self, function: &mut Function, stack_bytes: u32) -> Result<(), Refusal> {
        let limit = u64::from(self.free_bytes) + u64::from(stack_bytes);
        let saved = (limit / u64::from(CALL_BYTES) + 1) * u64::from(self.most_saved);
        let bytes = u64::from(function.frame_bytes) + limit + saved + 8;
        if bytes > MOST_BYTES {
            return Err(Refusal::StackTooLarge { limit: MOST_BYTES });
        }
        function.frame_bytes = bytes as u32;
        rewrite(function, |builder, instruction| {
            if instruction.op != Op::SetStackPointer {
                return Some(instruction);
            }
            let greater = Comparison::Unsigned(Relation::Greater);
            let condition = builder.compare(greater, instruction.operands[0], Operand::b32(limit as u32));
            let (then, otherwise) = (builder.function.new_block(), builder.function.new_block());
            builder.function[then].instructions.push(instruction);
            builder.function[then].terminator = Terminator::Jump(otherwise);
            builder.finish_block(Terminator::Branch { condition, then, otherwise }, otherwise);
            None
        });
        Ok(())
    }
}

/// Frames and a call's overhead for every function once.
pub(super) fn free_bytes(functions: &[Function]) -> u32 {
    let bytes = |function: &Function| function.frame_bytes.saturating_add(function.frame_alignment + CALL_BYTES);
    functions.iter().map(bytes).fold(0, u32::saturating_add)
}
