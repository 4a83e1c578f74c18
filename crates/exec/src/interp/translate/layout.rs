//! Orders a function's blocks so that every loop is contiguous, and every other edge goes forward.
//!
//! This is Bourdoncle's weak topological order: sort the strongly connected components, and do the same inside each
//! one without the edges to its header. It needs no special case for irreducible loops.

use cardless_ptx::ir::{BlockId, Function};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Block(BlockId),
    /// The end of the loop with this header, where lanes gather before the next iteration.
    Latch(BlockId),
}

enum Task {
    Emit(Place),
    /// The blocks of a loop, header first.
    Loop(Vec<BlockId>),
}

/// Leaves out blocks that cannot be reached.
pub(super) fn lay_out(function: &Function) -> Vec<Place> {
    let successors = function.blocks.iter().map(|block| block.terminator.successors()).collect();
    let mut search = Search { successors, marks: vec![Mark::Unvisited; function.blocks.len()] };
    let (mut order, mut tasks) = (Vec::new(), Vec::new());
    search.push_components(BlockId::ENTRY, &mut tasks);
    while let Some(task) = tasks.pop() {
        match task {
            Task::Emit(place) => order.push(place),
            Task::Loop(blocks) => {
                let header = blocks[0];
                order.push(Place::Block(header));
                tasks.push(Task::Emit(Place::Latch(header)));
                blocks[1..].iter().for_each(|block| search.marks[block.index()] = Mark::Unvisited);
                for next in search.successors[header.index()].clone() {
                    search.push_components(next, &mut tasks);
                }
            }
        }
    }
    order
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Unvisited,
    /// At this height of the search's stack.
    Open(usize),
    /// In a finished component, or outside the loop being searched.
    Closed,
}

struct Search {
    successors: Vec<SmallVec<[BlockId; 2]>>,
    marks: Vec<Mark>,
}

impl Search {
    /// Tarjan's algorithm. It finds the last component first, which is the order that a stack of tasks wants.
    fn push_components(&mut self, root: BlockId, tasks: &mut Vec<Task>) {
        struct Visit {
            block: BlockId,
            edges_done: usize,
            lowest: usize,
        }
        if self.marks[root.index()] != Mark::Unvisited {
            return;
        }
        self.marks[root.index()] = Mark::Open(0);
        let (mut open, mut visits) = (vec![root], vec![Visit { block: root, edges_done: 0, lowest: 0 }]);
        while let Some(visit) = visits.last_mut() {
            let successors = &self.successors[visit.block.index()];
            if let Some(&next) = successors.get(visit.edges_done) {
                visit.edges_done += 1;
                match self.marks[next.index()] {
                    Mark::Unvisited => {
                        self.marks[next.index()] = Mark::Open(open.len());
                        visits.push(Visit { block: next, edges_done: 0, lowest: open.len() });
                        open.push(next);
                    }
                    Mark::Open(height) => visit.lowest = visit.lowest.min(height),
                    Mark::Closed => {}
                }
                continue;
            }
            let (block, lowest) = (visit.block, visit.lowest);
            visits.pop();
            if open[lowest] == block {
                let component = open.split_off(lowest);
                component.iter().for_each(|member| self.marks[member.index()] = Mark::Closed);
                let is_loop = component.len() > 1 || successors.contains(&block);
                tasks.push(if is_loop { Task::Loop(component) } else { Task::Emit(Place::Block(block)) });
            } else if let Some(parent) = visits.last_mut() {
                parent.lowest = parent.lowest.min(lowest);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use cardless_ptx::ir::{Block, Operand, Terminator};

    use super::*;

    /// A latch is shown as the complement of its header.
    fn order(edges: &[&[u32]]) -> Vec<i32> {
        let block = |targets: &&[u32]| {
            let targets = targets.iter().map(|&target| BlockId(target)).collect();
            Block { terminator: Terminator::Switch { index: Operand::b32(0), targets }, ..Block::default() }
        };
        let function = Function { blocks: edges.iter().map(block).collect(), ..Function::default() };
        let number = |place| match place {
            Place::Block(block) => block.0 as i32,
            Place::Latch(header) => !(header.0 as i32),
        };
        lay_out(&function).into_iter().map(number).collect()
    }

    #[test]
    fn a_join_follows_both_arms() {
        assert_eq!(order(&[&[2, 3], &[], &[1], &[1], &[0]]), [0, 3, 2, 1]);
    }

    #[test]
    fn nested_loops_are_contiguous_and_exits_follow_them() {
        assert_eq!(order(&[&[1], &[3, 2], &[], &[3, 4, 2], &[1]]), [0, 1, 3, !3, 4, !1, 2]);
    }

    #[test]
    fn an_irreducible_loop_has_one_header() {
        assert_eq!(order(&[&[1, 2], &[2, 3], &[1], &[]]), [0, 1, 2, !1, 3]);
    }
}
