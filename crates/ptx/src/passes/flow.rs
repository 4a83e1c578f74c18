//! Questions about a control-flow graph, and renumbering its blocks.

use smallvec::SmallVec;

use crate::ir::{BlockId, Function, Terminator};

pub(super) type Predecessors = Vec<SmallVec<[BlockId; 2]>>;

pub(super) fn predecessors(function: &Function) -> Predecessors {
    let mut predecessors: Predecessors = vec![SmallVec::new(); function.blocks.len()];
    for block in function.block_ids() {
        for successor in function[block].terminator.successors() {
            if predecessors[successor.index()].last() != Some(&block) {
                predecessors[successor.index()].push(block);
            }
        }
    }
    predecessors
}

/// The blocks that `entry` reaches, each before its successors except along cycles.
pub(super) fn reverse_postorder(function: &Function, entry: BlockId) -> Vec<BlockId> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::new();
    let mut stack = vec![(entry, function[entry].terminator.successors())];
    seen[entry.index()] = true;
    while let Some((block, successors)) = stack.last_mut() {
        match successors.pop() {
            Some(next) if !std::mem::replace(&mut seen[next.index()], true) => {
                stack.push((next, function[next].terminator.successors()));
            }
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Keeps only the blocks of `order`, numbered in that order. For register form.
pub(super) fn renumber(function: &mut Function, order: &[BlockId]) {
    let mut renamed = vec![BlockId::ENTRY; function.blocks.len()];
    for (position, block) in order.iter().enumerate() {
        renamed[block.index()] = BlockId(position as u32);
    }
    function.blocks = order.iter().map(|&block| std::mem::take(&mut function[block])).collect();
    for block in &mut function.blocks {
        block.terminator.retarget(|target| renamed[target.index()]);
    }
}

pub(super) fn sort_blocks(function: &mut Function) {
    let order = reverse_postorder(function, BlockId::ENTRY);
    renumber(function, &order);
}

/// Each block's immediate dominator. Every block must come after its dominators, as in reverse postorder.
pub(super) fn dominators(predecessors: &Predecessors) -> Vec<BlockId> {
    let mut dominator: Vec<Option<BlockId>> = vec![None; predecessors.len()];
    dominator[0] = Some(BlockId::ENTRY);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (block, sources) in predecessors.iter().enumerate().skip(1) {
            let known = sources.iter().copied().filter(|source| dominator[source.index()].is_some());
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    let later = if a > b { &mut a } else { &mut b };
                    *later = dominator[later.index()].unwrap_or(BlockId::ENTRY);
                }
                a
            });
            changed |= std::mem::replace(&mut dominator[block], common) != common;
        }
    }
    dominator.into_iter().map(|block| block.unwrap_or(BlockId::ENTRY)).collect()
}

/// Marks what `next` reaches from `starts`, those included.
pub(super) fn reachable<I: IntoIterator<Item = BlockId>>(
    blocks: usize,
    starts: impl IntoIterator<Item = BlockId>,
    mut next: impl FnMut(BlockId) -> I,
) -> Vec<bool> {
    let mut reached = vec![false; blocks];
    let mut stack: Vec<BlockId> = starts.into_iter().collect();
    while let Some(block) = stack.pop() {
        if !std::mem::replace(&mut reached[block.index()], true) {
            stack.extend(next(block));
        }
    }
    reached
}

/// Sends the edges from `sources` to `target` through one new, empty block. For register form.
pub(super) fn interpose(function: &mut Function, sources: &[BlockId], target: BlockId) -> BlockId {
    let between = function.new_block();
    function[between].terminator = Terminator::Jump(target);
    for &source in sources {
        function[source].terminator.retarget(|old| if old == target { between } else { old });
    }
    between
}

/// Ends `last` with the terminator that `first` had, and tells the phis that it leads to.
pub(super) fn hand_over_end(function: &mut Function, first: BlockId, last: BlockId, terminator: Terminator) {
    for successor in terminator.successors().into_iter().filter(|_| first != last) {
        let incoming = function[successor].phis.iter_mut().flat_map(|phi| &mut phi.incoming);
        incoming.filter(|(source, _)| *source == first).for_each(|(source, _)| *source = last);
    }
    function[last].terminator = terminator;
}
