//! A kernel as the interpreter runs it: one array of steps, with registers allocated to rows.

use cardless_ptx::ir::{Location, Op, Type};
use smallvec::SmallVec;

use super::arithmetic::LaneFunction;
use super::registers::{RegisterFile, Rows, Slot};

/// An index into [`Program::steps`].
pub(super) type Pc = u32;

/// Each function's steps are contiguous. Every jump goes forward except [`Step::Repeat`], which is the last step of
/// its loop, so running the lanes with the lowest `Pc` first brings lanes together as early as possible.
pub(crate) struct Program {
    pub(super) steps: Vec<Step>,
    /// The rest of what is known about each step.
    pub(super) instructions: Vec<Instruction>,
    pub(super) functions: Vec<Function>,
    pub(super) constants: RegisterFile,
    /// Enough stack for any chain of calls without recursion.
    pub(super) static_stack_bytes: u32,
    pub(super) has_local_memory: bool,
}

pub(super) enum Step {
    Arithmetic(LaneFunction, [Slot; 4]),
    /// Whatever [`Instruction::op`] says.
    Operation,
    Jump(Pc),
    Branch {
        condition: Slot,
        then: Pc,
        otherwise: Pc,
    },
    Switch(Box<[Pc]>),
    Repeat(Pc),
    Return,
    Exit,
}

pub(super) struct Instruction {
    /// [`Op::Move`] for a step that only transfers control.
    pub(super) op: Op,
    /// The type of the first operand.
    pub(super) ty: Type,
    pub(super) operands: SmallVec<[Slot; 4]>,
    pub(super) results: SmallVec<[Slot; 4]>,
    pub(super) location: Location,
}

pub(super) struct Function {
    pub(super) entry: Pc,
    pub(super) address: Option<u64>,
    pub(super) rows: Rows,
    pub(super) parameters: Vec<Slot>,
    /// Registers that may be read before they are written.
    pub(super) zeroed: Vec<Slot>,
    pub(super) frame_bytes: u32,
    pub(super) frame_alignment: u32,
}

/// What a call takes from the stack beside its frame, as a return address does on the card.
pub(super) const CALL_BYTES: u32 = 8;
