//! Brings control flow into the shape that the later passes and the JIT rely on:
//!
//! - at most one block ends the thread, and the entry has no predecessor;
//! - every cycle is a loop with one preheader and one latch, both ending in a jump;
//! - a block that a loop exits to has no other predecessor;
//! - blocks are numbered in a preorder of the dominator tree that is also topological, so a subtree and a loop are each
//!   a range of numbers. What follows a loop hangs under the loop's header, after the loop's own blocks.

use super::flow::{self, Predecessors};
use super::{Refusal, reducible};
use crate::ir::{BlockId, Function, Operand, Terminator};

#[derive(Clone, Debug)]
pub struct Structure {
    pub(super) predecessors: Predecessors,
    parent: Vec<BlockId>,
    children: Vec<Vec<BlockId>>,
    subtree_end: Vec<u32>,
    loops: Loops,
}

impl Structure {
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    pub fn parent(&self, block: BlockId) -> BlockId {
        self.parent[block.index()]
    }

    pub fn children(&self, block: BlockId) -> &[BlockId] {
        &self.children[block.index()]
    }

    /// Whether `block` is `root` or hangs under it.
    pub fn is_under(&self, block: BlockId, root: BlockId) -> bool {
        (root.0..self.subtree_end[root.index()]).contains(&block.0)
    }

    /// The last block of the loop that `header` heads, if it heads one.
    pub fn latch(&self, header: BlockId) -> Option<BlockId> {
        self.loops.latch[header.index()]
    }

    pub(super) fn preheader(&self, header: BlockId) -> BlockId {
        self.predecessors(header)[0]
    }

    pub fn is_in_loop(&self, block: BlockId, header: BlockId) -> bool {
        self.latch(header).is_some_and(|latch| (header..=latch).contains(&block))
    }

    /// The headers of the loops around `block`, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.loops.around(block)
    }

    /// The blocks of the loop that `header` heads.
    pub fn body(&self, header: BlockId) -> impl Iterator<Item = BlockId> + use<> {
        (header.0..self.latch(header).map_or(0, |latch| latch.0 + 1)).map(BlockId)
    }

    pub(super) fn exits(&self, header: BlockId) -> &[BlockId] {
        &self.loops.exits[header.index()]
    }

    /// Describes a function that already has the shape.
    fn of(function: &Function) -> Self {
        let predecessors = flow::predecessors(function);
        let loops = Loops::find(function, &predecessors);
        let mut parent = flow::dominators(&predecessors);
        let mut children = vec![Vec::new(); parent.len()];
        for block in function.block_ids().skip(1) {
            let dominator = parent[block.index()];
            let left = loops.around(dominator).take_while(|&header| !loops.contains(header, block)).last();
            parent[block.index()] = left.unwrap_or(dominator);
            children[parent[block.index()].index()].push(block);
        }
        let mut subtree_end: Vec<u32> = (1..=parent.len() as u32).collect();
        for block in (1..parent.len()).rev() {
            let above = parent[block].index();
            subtree_end[above] = subtree_end[above].max(subtree_end[block]);
        }
        Self { predecessors, parent, children, subtree_end, loops }
    }

    fn preorder(&self) -> Vec<BlockId> {
        let mut order = Vec::with_capacity(self.parent.len());
        let mut stack = vec![BlockId::ENTRY];
        while let Some(block) = stack.pop() {
            order.push(block);
            let mut children = self.children(block).to_vec();
            children.sort_by_key(|&child| !self.loops.contains(block, child));
            stack.extend(children.into_iter().rev());
        }
        order
    }
}

/// Indexed by block. A loop is named by its header.
#[derive(Clone, Debug)]
struct Loops {
    innermost: Vec<Option<BlockId>>,
    outer: Vec<Option<BlockId>>,
    latch: Vec<Option<BlockId>>,
    exits: Vec<Vec<BlockId>>,
}

impl Loops {
    fn find(function: &Function, predecessors: &Predecessors) -> Self {
        let none = vec![None; predecessors.len()];
        let exits = vec![Vec::new(); predecessors.len()];
        let mut loops = Self { innermost: none.clone(), outer: none.clone(), latch: none, exits };
        for header in function.block_ids().rev() {
            let Some(&latch) = predecessors[header.index()].iter().find(|&&source| source >= header) else { continue };
            loops.latch[header.index()] = Some(latch);
            loops.innermost[header.index()] = Some(header);
            let mut stack = vec![latch];
            while let Some(block) = stack.pop() {
                match loops.around(block).last() {
                    Some(outermost) if outermost == header => {}
                    Some(inner) => {
                        loops.outer[inner.index()] = Some(header);
                        stack.extend(&predecessors[inner.index()]);
                    }
                    None => {
                        loops.innermost[block.index()] = Some(header);
                        stack.extend(&predecessors[block.index()]);
                    }
                }
            }
        }
        for block in function.block_ids() {
            for target in function[block].terminator.successors() {
                let left: Vec<_> = loops.around(block).take_while(|&header| !loops.contains(header, target)).collect();
                left.into_iter().for_each(|header| loops.exits[header.index()].push(target));
            }
        }
        loops
    }

    fn around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.innermost[block.index()], |header| self.outer[header.index()])
    }

    fn contains(&self, header: BlockId, block: BlockId) -> bool {
        self.around(block).any(|around| around == header)
    }
}

/// For register form, with no `Switch`. A `Return`, if there is one, must be the only end.
pub(super) fn structure(function: &mut Function) -> Result<Structure, Refusal> {
    straighten(function);
    reducible::make_reducible(function)?;
    add_preheaders_and_latches(function);
    dedicate_exits(function);
    let order = Structure::of(function).preorder();
    flow::renumber(function, &order);
    Ok(Structure::of(function))
}

/// Removes decided branches and empty blocks, joins chains of blocks, and leaves one entry and one end.
fn straighten(function: &mut Function) {
    let end = function.new_block();
    for block in &mut function.blocks[..end.index()] {
        block.terminator = match std::mem::take(&mut block.terminator) {
            Terminator::Branch { condition: Operand::Constant(_, 0), otherwise, .. } => Terminator::Jump(otherwise),
            Terminator::Branch { condition: Operand::Constant(..), then, .. } => Terminator::Jump(then),
            Terminator::Exit => Terminator::Jump(end),
            other => other,
        };
    }
    let start = function.new_block();
    function[start].terminator = Terminator::Jump(BlockId::ENTRY);
    let order = flow::reverse_postorder(function, start);
    flow::renumber(function, &order);

    // Going backward resolves a run of empty blocks in one step each, and leaves cycles of them alone.
    let mut destination: Vec<BlockId> = function.block_ids().collect();
    for block in function.block_ids().rev() {
        let terminator = &mut function[block].terminator;
        terminator.retarget(|target| destination[target.index()]);
        match *terminator {
            Terminator::Branch { then, otherwise, .. } if then == otherwise => *terminator = Terminator::Jump(then),
            _ => {}
        }
        match function[block].terminator {
            Terminator::Jump(next) if next > block && function[block].instructions.is_empty() => {
                destination[block.index()] = next;
            }
            _ => {}
        }
    }
    flow::sort_blocks(function);

    let predecessors = flow::predecessors(function);
    for block in function.block_ids() {
        while let Terminator::Jump(next) = function[block].terminator
            && predecessors[next.index()].len() == 1
        {
            let absorbed = std::mem::take(&mut function[next]);
            function[block].instructions.extend(absorbed.instructions);
            function[block].terminator = absorbed.terminator;
        }
    }
    flow::sort_blocks(function);
}

fn add_preheaders_and_latches(function: &mut Function) {
    let predecessors = flow::predecessors(function);
    for header in function.block_ids() {
        let (back, forward): (Vec<_>, Vec<_>) = predecessors[header.index()].iter().partition(|&&from| from >= header);
        if back.is_empty() {
            continue;
        }
        for sources in [forward, back] {
            let is_alone = matches!(sources[..], [only] if only != header && function[only].terminator == Terminator::Jump(header));
            if !is_alone {
                flow::interpose(function, &sources, header);
            }
        }
    }
    flow::sort_blocks(function);
}

fn dedicate_exits(function: &mut Function) {
    let predecessors = flow::predecessors(function);
    let loops = Loops::find(function, &predecessors);
    for block in function.block_ids() {
        let Some(header) = loops.innermost[block.index()] else { continue };
        for target in function[block].terminator.successors() {
            if !loops.contains(header, target) && predecessors[target.index()].len() > 1 {
                flow::interpose(function, &[block], target);
            }
        }
    }
    flow::sort_blocks(function);
}
