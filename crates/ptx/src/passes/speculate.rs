//! If-conversion: a branch over arithmetic alone becomes that arithmetic and some selects.

use rustc_hash::FxHashMap;

use super::flow::predecessors;
use crate::ir::{BlockId, Builder, Function, Op, Operand, Register, Terminator};

/// The most instructions in one arm, since all threads will now run them.
const LONGEST_ARM: usize = 256;

/// For register form. It leaves the arms behind, empty and unreachable.
pub(crate) fn speculate(function: &mut Function) {
    let mut entries: Vec<usize> = predecessors(function).iter().map(|sources| sources.len()).collect();
    for head in function.block_ids().rev() {
        let Terminator::Branch { condition, then, otherwise } = function[head].terminator else { continue };
        let [(first, join), (second, other_join)] = [then, otherwise].map(|start| arm(function, &entries, start));
        if join != other_join || then == otherwise {
            continue;
        }
        let mut builder = Builder::new(function, head);
        let [first, second] = [first, second].map(|blocks| append_renamed(&mut builder, &blocks));
        let mut assigned: Vec<Register> = first.keys().chain(second.keys()).copied().collect();
        assigned.sort();
        assigned.dedup();
        // An arm may assign the condition.
        let condition = builder.arithmetic(Op::Move, &[condition]);
        for register in assigned {
            let [a, b] = [&first, &second].map(|names| Operand::from(*names.get(&register).unwrap_or(&register)));
            builder.push(Op::Select, &[register], &[condition, a, b]);
        }
        function[head].terminator = Terminator::Jump(join);
        entries[join.index()] -= 1;
    }
}

/// The arithmetic blocks that only one path enters, from `start` on, and the block that follows them.
fn arm(function: &Function, entries: &[usize], start: BlockId) -> (Vec<BlockId>, BlockId) {
    let (mut blocks, mut at, mut length) = (Vec::new(), start, 0);
    while let Terminator::Jump(next) = function[at].terminator {
        length += function[at].instructions.len().max(1);
        let is_private = entries[at.index()] == 1 && at != BlockId::ENTRY;
        if !is_private || length > LONGEST_ARM || !function[at].instructions.iter().all(|it| it.op.is_arithmetic()) {
            break;
        }
        blocks.push(std::mem::replace(&mut at, next));
    }
    (blocks, at)
}

/// Gives, for each register that the blocks assign, the new one that has its last value.
fn append_renamed(builder: &mut Builder<'_>, blocks: &[BlockId]) -> FxHashMap<Register, Register> {
    let mut names = FxHashMap::default();
    for &block in blocks {
        for mut instruction in std::mem::take(&mut builder.function[block].instructions) {
            for operand in &mut instruction.operands {
                *operand =
                    operand.as_register().and_then(|it| names.get(&it)).map_or(*operand, |&it| Operand::Register(it));
            }
            for result in &mut instruction.results {
                let renamed = builder.function.new_register(builder.function.type_of(*result));
                names.insert(std::mem::replace(result, renamed), renamed);
            }
            builder.location = instruction.location;
            builder.function[builder.block].instructions.push(instruction);
        }
    }
    names
}
