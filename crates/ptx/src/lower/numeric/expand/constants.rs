//! Works out float arithmetic on constants, and drops what nothing reads, as NVIDIA's assembler does before it fuses.

use smallvec::SmallVec;

use crate::ir::{BlockId, Function, Op, Operand, evaluate};

pub(super) fn fold(function: &mut Function) {
    let count = function.registers.len();
    let (mut assignments, mut is_read) = (vec![0u8; count], vec![false; count]);
    let results = function.instructions().flat_map(|instruction| &instruction.results);
    for register in results.chain(&function.parameters) {
        assignments[register.index()] = assignments[register.index()].saturating_add(1);
    }
    let at_ends = function.blocks.iter().flat_map(|block| block.terminator.operands());
    let operands = function.instructions().flat_map(|instruction| &instruction.operands).chain(at_ends);
    operands.filter_map(|operand| operand.as_register()).for_each(|register| is_read[register.index()] = true);

    // A register that is assigned more than once is known only in the block that assigned it.
    let mut known: Vec<Option<(Operand, BlockId)>> = vec![None; count];
    for id in function.block_ids() {
        let mut instructions = std::mem::take(&mut function[id].instructions);
        instructions.retain(|each| !matches!(each.op, Op::Rare(_)) || is_read[each.results[0].index()]);
        for instruction in &mut instructions {
            if !instruction.op.is_arithmetic() {
                instruction.results.iter().for_each(|result| known[result.index()] = None);
                continue;
            }
            let folded = |&operand: &Operand| {
                let at = operand.as_register().map(|register| register.index());
                let constant = at.and_then(|at| known[at].filter(|&(_, block)| assignments[at] == 1 || block == id));
                constant.map_or(operand, |(constant, _)| constant)
            };
            let (mut operands, result): (SmallVec<_>, _) =
                (instruction.operands.iter().map(folded).collect(), instruction.results[0]);
            let bits: Option<SmallVec<[u64; 4]>> = operands.iter().map(|each: &Operand| each.as_constant()).collect();
            let value = bits.map(|bits| evaluate(instruction.op, function.type_of(operands[0]), &bits));
            let value = value.map(|bits| Operand::constant(function.type_of(result), bits));
            known[result.index()] = value.map(|value| (value, id));
            if matches!(instruction.op, Op::Rare(_)) {
                if let Some(value) = value {
                    (instruction.op, operands) = (Op::Move, smallvec::smallvec![value]);
                }
                instruction.operands = operands;
            }
        }
        function[id].instructions = instructions;
    }
}
