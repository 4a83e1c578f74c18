//! Splits a kernel at its suspensions. A *phase* is all the code from one place where threads go on to the places
//! where they next stop, so it can run as a plain loop over the groups of a block.

use super::carry::{Carrier, Slot};
use super::divergence::Divergence;
use super::facts::{Facts, Shape};
use super::structure::Structure;
use super::suspension::Suspensions;
use super::{Refusal, flow, ssa};
use crate::ir::{
    BarrierOp, BlockId, Builder, Function, Instruction, Location, Op, Operand, PhaseOp, Terminator, WarpOp,
};

const MOST_INSTRUCTIONS: usize = 800_000;

/// What threads wait for before they run a phase.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The start of the block.
    Start,
    /// Only a turn for the other threads: these are polling.
    Turn,
    /// The same, but these only watch a clock.
    Delay,
    /// Nothing: the code was cut for its length.
    Cut,
    /// `threads` is 0 for all of the block's that have not exited.
    Barrier { op: BarrierOp, id: u32, threads: u32 },
    /// A barrier whose number, thread count and votes are in these slots. The count goes to `results`.
    ComputedBarrier { op: BarrierOp, operands: Vec<u32>, results: Vec<u32> },
    /// The members of a warp operation, which is then done on the values in these slots.
    Members { op: WarpOp, operands: Vec<u32>, results: Vec<u32> },
}

pub(super) struct Split {
    /// In register form.
    pub(super) phases: Vec<(Wait, Location, Function)>,
    pub(super) slots: Vec<Slot>,
}

struct Resume {
    wait: Wait,
    location: Location,
    /// Ends in a jump to `block`.
    before: BlockId,
    block: BlockId,
}

pub(super) fn split(
    mut function: Function,
    structure: &Structure,
    divergence: &Divergence,
    suspensions: &Suspensions,
) -> Result<Split, Refusal> {
    let suspends = |block: BlockId| suspensions.stops_in(block);
    let mut restore_in: Vec<BlockId> = function.block_ids().collect();
    for header in function.block_ids().rev().filter(|&header| !structure.body(header).any(suspends)) {
        structure.body(header).for_each(|block| restore_in[block.index()] = structure.preheader(header));
    }

    let computes_barriers = function.instructions().any(is_computed_barrier);
    let (resumes, slots, lockstep) = (Vec::new(), Vec::new(), suspensions.lockstep);
    let mut cutter = Cutter { function: &mut function, resumes, slots, computes_barriers, lockstep };
    let mut ends: Vec<BlockId> = cutter.function.block_ids().collect();
    for (end, stops) in ends.iter_mut().zip(&suspensions.stops) {
        let block = *end;
        for (number, &position) in stops.iter().rev().enumerate() {
            let rest = cutter.cut_at(block, position);
            *end = if number == 0 { rest } else { *end };
        }
    }
    let Cutter { resumes, mut slots, .. } = cutter;

    if !resumes.is_empty() {
        // A preheader that was cut now ends in its last piece.
        for (block, place) in restore_in.iter_mut().enumerate().filter(|(block, place)| place.index() != *block) {
            debug_assert!(place.index() < block);
            *place = ends[place.index()];
        }
        restore_in.extend(function.block_ids().skip(restore_in.len()));
        let mut is_resume = vec![false; function.blocks.len()];
        resumes.iter().for_each(|resume| is_resume[resume.block.index()] = true);
        Carrier { divergence, lockstep, restore_in: &restore_in, slots: &mut slots }.carry(&mut function, &is_resume);
    }

    ssa::leave(&mut function);
    for resume in &resumes {
        let before = &mut function[resume.before];
        before.terminator = Terminator::Exit;
        if let Some(position) =
            before.instructions.iter().position(|each| matches!(each.op, Op::Phase(PhaseOp::Suspend { .. })))
        {
            before.instructions[position..].rotate_left(1);
        }
    }
    let start = (Wait::Start, Location::default(), BlockId::ENTRY);
    let entries = std::iter::once(start).chain(resumes.into_iter().map(|each| (each.wait, each.location, each.block)));
    let (mut phases, mut size) = (Vec::new(), 0);
    for (wait, location, entry) in entries {
        let phase = extract(&function, entry);
        size += phase.instructions().count();
        if size > MOST_INSTRUCTIONS {
            return Err(Refusal::TooLarge { limit: MOST_INSTRUCTIONS });
        }
        phases.push((wait, location, phase));
    }
    Ok(Split { phases, slots })
}

/// A copy of what `entry` reaches.
fn extract(function: &Function, entry: BlockId) -> Function {
    let order = flow::reverse_postorder(function, entry);
    let mut phase =
        Function { registers: function.registers.clone(), frame_bytes: function.frame_bytes, ..Function::default() };
    phase.blocks.resize_with(function.blocks.len(), Default::default);
    order.iter().for_each(|&block| phase[block] = function[block].clone());
    flow::renumber(&mut phase, &order);
    phase
}

fn is_computed_barrier(instruction: &Instruction) -> bool {
    match (instruction.op, &instruction.operands[..]) {
        (Op::Barrier(op), &[Operand::Constant(..), Operand::Constant(_, threads), ..]) => {
            op == BarrierOp::Count && threads != 0
        }
        (op, _) => matches!(op, Op::Barrier(_)),
    }
}

struct Cutter<'a> {
    function: &'a mut Function,
    resumes: Vec<Resume>,
    slots: Vec<Slot>,
    /// If one barrier needs slots, all have them, since any two may count together.
    computes_barriers: bool,
    lockstep: bool,
}

impl Cutter<'_> {
    /// Replaces an instruction with a suspension, and returns the block of what follows it.
    fn cut_at(&mut self, block: BlockId, position: usize) -> BlockId {
        let Instruction { op, results, operands, location } = self.function[block].instructions.remove(position);
        let (mut saved, mut restored) = (Vec::new(), Vec::new());
        if matches!(op, Op::Warp(_)) || self.computes_barriers {
            let shape = if self.lockstep { Shape::Uniform } else { Shape::Varying };
            saved = operands.iter().map(|&each| self.new_slot(each, Shape::Varying)).collect();
            restored = results.iter().map(|&each| self.new_slot(each.into(), shape)).collect();
        }
        let (wait, counted) = match (op, &operands[..]) {
            (Op::Barrier(op), &[Operand::Constant(_, id), Operand::Constant(_, threads), ref votes @ ..])
                if saved.is_empty() =>
            {
                (Wait::Barrier { op, id: id as u32, threads: threads as u32 }, votes)
            }
            (Op::Barrier(op), _) => {
                (Wait::ComputedBarrier { op, operands: saved.clone(), results: restored.clone() }, &[][..])
            }
            (Op::Warp(op), _) => (Wait::Members { op, operands: saved.clone(), results: restored.clone() }, &[][..]),
            (Op::Yield, _) => (Wait::Turn, &[][..]),
            (Op::Phase(PhaseOp::Delay), _) => (Wait::Delay, &[][..]),
            (Op::Phase(PhaseOp::Cut), _) => (Wait::Cut, &[][..]),
            _ => unreachable!("{op:?} does not suspend"),
        };
        let rest = self.cut(block, position, wait, location, counted);
        let mut builder = Builder { function: self.function, block, location };
        for (slot, &operand) in saved.into_iter().zip(&operands) {
            builder.push(Op::Phase(PhaseOp::Save { slot }), &[], &[operand]);
        }
        builder.block = rest;
        let reads = restored.into_iter().map(|slot| PhaseOp::Restore { slot }).chain([PhaseOp::BarrierCount]);
        for (read, &result) in reads.zip(&results) {
            builder.push(Op::Phase(read), &[result], &[]);
            builder.function[rest].instructions.rotate_right(1);
        }
        rest
    }

    fn new_slot(&mut self, value: Operand, shape: Shape) -> u32 {
        let ty = self.function.type_of(value);
        self.slots.push(Slot { ty, facts: Facts::unknown(shape, ty) });
        self.slots.len() as u32 - 1
    }

    fn cut(&mut self, block: BlockId, position: usize, wait: Wait, location: Location, counted: &[Operand]) -> BlockId {
        let rest = self.function.new_block();
        self.function[rest].instructions = self.function[block].instructions.split_off(position);
        let terminator = std::mem::replace(&mut self.function[block].terminator, Terminator::Jump(rest));
        flow::hand_over_end(self.function, block, rest, terminator);
        self.resumes.iter_mut().filter(|earlier| earlier.before == block).for_each(|earlier| earlier.before = rest);
        self.resumes.push(Resume { wait, location, before: block, block: rest });
        let suspend = Op::Phase(PhaseOp::Suspend { next: self.resumes.len() as u32 });
        Builder { function: self.function, block, location }.push(suspend, &[], counted);
        rest
    }
}
