//! Leaves a lowered function with only the blocks that matter, in the order of the text.

use crate::ir::{BlockId, Function, Terminator};

/// Branches past `placeholders`, drops unreachable blocks, and joins those that only a label had split.
///
/// Other empty blocks stay: one may be where the lanes of a loop meet before they go round again.
pub(super) fn tidy(function: &mut Function, placeholders: &[BlockId]) {
    let mut forward: Vec<BlockId> = function.block_ids().collect();
    for &block in placeholders {
        if let Terminator::Jump(target) = function[block].terminator {
            forward[block.index()] = target;
        }
    }
    for block in &mut function.blocks {
        block.terminator.retarget(|mut target| {
            while forward[target.index()] != target {
                target = forward[target.index()];
            }
            target
        });
    }

    let entries = count_entries(function);
    let mut renumbered = vec![BlockId::ENTRY; function.blocks.len()];
    let mut previous = None;
    for (index, block) in std::mem::take(&mut function.blocks).into_iter().enumerate() {
        let falls_in = previous.filter(|&last| function[last].terminator == Terminator::Jump(BlockId(index as u32)));
        match (entries[index], falls_in) {
            (0, _) => {}
            (1, Some(last)) => {
                function[last].instructions.extend(block.instructions);
                function[last].terminator = block.terminator;
            }
            _ => {
                renumbered[index] = BlockId(function.blocks.len() as u32);
                previous = Some(renumbered[index]);
                function.blocks.push(block);
            }
        }
    }
    for block in &mut function.blocks {
        block.terminator.retarget(|target| renumbered[target.index()]);
    }
}

/// How many edges from reachable blocks lead to each block. The start counts as one.
fn count_entries(function: &Function) -> Vec<u32> {
    let mut entries = vec![0; function.blocks.len()];
    let mut edges = vec![BlockId::ENTRY];
    while let Some(block) = edges.pop() {
        entries[block.index()] += 1;
        if entries[block.index()] == 1 {
            edges.extend(function[block].terminator.successors());
        }
    }
    entries
}
