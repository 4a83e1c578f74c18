//! Gives every cycle a single entry, so that it is a loop. A cycle with several gets a new header, which goes to the
//! entry that a selector names.

use super::Refusal;
use super::flow::{self, Predecessors};
use crate::ir::{BlockId, Builder, Comparison, Function, Operand, Relation, Terminator, Type};

const MOST_CYCLES: usize = 256;

/// Takes and leaves the blocks in reverse postorder.
pub(super) fn make_reducible(function: &mut Function) -> Result<(), Refusal> {
    for _ in 0..MOST_CYCLES {
        let predecessors = flow::predecessors(function);
        let Some(start) = first_irreducible(&predecessors) else { return Ok(()) };
        let count = function.blocks.len();
        let onward = flow::reachable(count, [start], |block| {
            function[block].terminator.successors().into_iter().filter(|&next| next > start)
        });
        let cycle = flow::reachable(count, [start], |block| {
            predecessors[block.index()].iter().copied().filter(|source| onward[source.index()])
        });
        let is_entry = |block: &BlockId| {
            cycle[block.index()] && predecessors[block.index()].iter().any(|from| !cycle[from.index()])
        };
        let entries: Vec<BlockId> = function.block_ids().filter(is_entry).collect();
        dispatch(function, &entries, &predecessors);
        flow::sort_blocks(function);
    }
    Err(Refusal::TooManyIrreducibleCycles { limit: MOST_CYCLES })
}

/// The first block that an edge goes back to from a block that it does not dominate.
fn first_irreducible(predecessors: &Predecessors) -> Option<BlockId> {
    let dominator = flow::dominators(predecessors);
    (0..predecessors.len() as u32).map(BlockId).find(|&target| {
        predecessors[target.index()].iter().filter(|&&source| source >= target).any(|&source| {
            let mut above = source;
            while above > target {
                above = dominator[above.index()];
            }
            above != target
        })
    })
}

fn dispatch(function: &mut Function, entries: &[BlockId], predecessors: &Predecessors) {
    let selector = function.new_register(Type::B32);
    let header = function.new_block();
    let mut test = header;
    for (number, &entry) in entries.iter().enumerate() {
        let number = Operand::b32(number as u32);
        for &source in &predecessors[entry.index()] {
            let edge = flow::interpose(function, &[source], entry);
            let mut builder = Builder::new(function, edge);
            builder.assign(selector, number);
            builder.finish_block(Terminator::Jump(header), header);
        }
        if Some(&entry) == entries.last() {
            function[test].terminator = Terminator::Jump(entry);
        } else {
            let otherwise = function.new_block();
            let mut builder = Builder::new(function, test);
            let condition = builder.compare(Comparison::Unsigned(Relation::Equal), selector.into(), number);
            builder.finish_block(Terminator::Branch { condition, then: entry, otherwise }, otherwise);
            test = otherwise;
        }
    }
}
