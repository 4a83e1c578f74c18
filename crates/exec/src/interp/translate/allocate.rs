//! Gives each register a row by linear scan, so that a warp's registers fit the processor's cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cardless_ptx::ir::{BlockId, Function, Operand, Register, Type};
use smallvec::SmallVec;

use crate::interp::registers::{Rows, Slot};

/// After this many steps of liveness analysis, the remaining registers get rows of their own.
const ANALYSIS_BUDGET: usize = 20_000_000;

pub(super) struct Allocation {
    /// By register.
    pub(super) slots: Vec<Slot>,
    pub(super) rows: Rows,
    /// Registers that some path reads before writing.
    pub(super) live_at_entry: Vec<Slot>,
}

/// The first and last position at which a register holds a value that matters.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    const EMPTY: Self = Self { start: u32::MAX, end: 0 };

    fn include(&mut self, position: u32) {
        *self = Self { start: self.start.min(position), end: self.end.max(position) };
    }
}

#[derive(Clone)]
struct Mentions {
    span: Span,
    written_in: SmallVec<[BlockId; 2]>,
    /// Blocks that read it before they write it.
    needed_by: SmallVec<[BlockId; 2]>,
}

pub(super) fn allocate(function: &Function, order: &[BlockId]) -> Allocation {
    let (mut mentions, block_spans) = find_mentions(function, order);
    let live_at_entry = extend_over_live_blocks(function, order, &mut mentions, &block_spans);
    function.parameters.iter().for_each(|parameter| mentions[parameter.index()].span.include(0));

    let mut by_start: Vec<_> = (0..mentions.len()).filter(|&index| mentions[index].span.start != u32::MAX).collect();
    by_start.sort_by_key(|&index| mentions[index].span.start);
    let mut slots = vec![Slot::ZERO; mentions.len()];
    let mut banks = [Slot::RESERVED.narrow, Slot::RESERVED.wide].map(|rows| Bank { rows, ..Bank::default() });
    for index in by_start {
        let ty = function.registers[index];
        slots[index] = Slot::register(ty, banks[usize::from(ty == Type::B64)].take(mentions[index].span));
    }
    Allocation {
        live_at_entry: live_at_entry.into_iter().map(|register| slots[register.index()]).collect(),
        rows: Rows { narrow: banks[0].rows, wide: banks[1].rows },
        slots,
    }
}

#[derive(Default)]
struct Bank {
    rows: u32,
    free: Vec<u32>,
    /// The end of a span, and its row.
    taken: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Bank {
    fn take(&mut self, span: Span) -> u32 {
        while let Some(&Reverse((end, row))) = self.taken.peek()
            && end < span.start
        {
            self.taken.pop();
            self.free.push(row);
        }
        let row = self.free.pop().unwrap_or(self.rows);
        self.rows = self.rows.max(row + 1);
        self.taken.push(Reverse((span.end, row)));
        row
    }
}

/// An instruction reads at one position and writes at the next, so a result can take an operand's row.
fn find_mentions(function: &Function, order: &[BlockId]) -> (Vec<Mentions>, Vec<Span>) {
    let unmentioned = Mentions { span: Span::EMPTY, written_in: SmallVec::new(), needed_by: SmallVec::new() };
    let mut mentions = vec![unmentioned; function.registers.len()];
    let mut block_spans = vec![Span::EMPTY; function.blocks.len()];
    let mut position = 0;
    for &id in order {
        let (block, start) = (&function[id], position);
        let steps = block.instructions.iter().map(|instruction| (&instruction.operands[..], &instruction.results[..]));
        for (operands, results) in steps.chain([(block.terminator.operands(), &[][..])]) {
            for register in operands.iter().copied().filter_map(Operand::as_register) {
                let register = &mut mentions[register.index()];
                register.span.include(position);
                if register.written_in.last() != Some(&id) && register.needed_by.last() != Some(&id) {
                    register.needed_by.push(id);
                }
            }
            for register in results {
                let register = &mut mentions[register.index()];
                register.span.include(position + 1);
                if register.written_in.last() != Some(&id) {
                    register.written_in.push(id);
                }
            }
            position += 2;
        }
        block_spans[id.index()] = Span { start, end: position - 1 };
    }
    (mentions, block_spans)
}

/// Walks back from each use to the writes that reach it. Gives the registers for which that walk reaches the entry.
fn extend_over_live_blocks(
    function: &Function,
    order: &[BlockId],
    mentions: &mut [Mentions],
    block_spans: &[Span],
) -> Vec<Register> {
    let mut predecessors = vec![SmallVec::<[BlockId; 2]>::new(); function.blocks.len()];
    for &id in order {
        function[id].terminator.successors().into_iter().for_each(|next| predecessors[next.index()].push(id));
    }
    // The register for which each block was last found to be live on entry, or to hold a write.
    let (mut live_in, mut writes) = (vec![None; function.blocks.len()], vec![None; function.blocks.len()]);
    let (mut live_at_entry, mut budget) = (Vec::new(), ANALYSIS_BUDGET);
    for (register, mention) in (0..).map(Register).zip(mentions).filter(|(_, mention)| !mention.needed_by.is_empty()) {
        if budget == 0 {
            mention.span = Span { start: 0, end: u32::MAX };
            live_at_entry.push(register);
            continue;
        }
        mention.written_in.iter().for_each(|block| writes[block.index()] = Some(register));
        while let Some(block) = mention.needed_by.pop() {
            if live_in[block.index()].replace(register) == Some(register) {
                continue;
            }
            mention.span.include(block_spans[block.index()].start);
            for &before in &predecessors[block.index()] {
                budget = budget.saturating_sub(1);
                mention.span.include(block_spans[before.index()].end);
                if writes[before.index()] != Some(register) {
                    mention.needed_by.push(before);
                }
            }
        }
        if live_in[BlockId::ENTRY.index()] == Some(register) {
            live_at_entry.push(register);
        }
    }
    live_at_entry
}
