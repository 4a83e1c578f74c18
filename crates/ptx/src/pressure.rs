//! A lower bound on the registers that a kernel needs on a card, for when no assembler has said.
//!
//! An assembler reorders, recomputes and keeps uniform values apart, so most values prove nothing. But one that differs
//! between threads, and that a loop carries or that was loaded before the loop, has a register all through it.

use crate::ir::{Function, Instruction, Op, Register, Special, Type};

/// Past this many words of liveness, which no real kernel nears, the bound is 0.
const MAX_WORDS: usize = 1 << 22;

/// Of a function in register form.
pub fn least_registers(function: &Function) -> u32 {
    let (weights, is_counter) = (weights(function), counters(function));
    let held: Vec<usize> =
        (0..weights.len()).filter(|&register| weights[register] > 0 || is_counter[register]).collect();
    let words = held.len().div_ceil(64);
    if words == 0 || words * function.blocks.len() > MAX_WORDS {
        return 0;
    }
    let bit = |register: Register| held.binary_search(&register.index()).ok().map(|at| (at / 64, 1u64 << (at % 64)));
    let mut live_in = vec![vec![0u64; words]; function.blocks.len()];
    // Each pass only adds, so stopping early leaves a bound.
    for _ in 0..4 {
        for id in function.block_ids().rev() {
            let mut live = vec![0; words];
            for successor in function[id].terminator.successors() {
                live.iter_mut().zip(&live_in[successor.index()]).for_each(|(word, more)| *word |= more);
            }
            for instruction in function[id].instructions.iter().rev() {
                instruction.results.iter().filter_map(|&it| bit(it)).for_each(|(word, mask)| live[word] &= !mask);
                inputs(instruction).filter_map(bit).for_each(|(word, mask)| live[word] |= mask);
            }
            live_in[id.index()] = live;
        }
    }
    let need = |live: &[u64]| -> u32 {
        let live = || (0..held.len()).filter(|at| live[at / 64] >> (at % 64) & 1 != 0).map(|at| held[at]);
        if live().any(|register| is_counter[register]) { 0 } else { live().map(|register| weights[register]).sum() }
    };
    // The rest is a margin for what an assembler may yet merge.
    loop_headers(function).into_iter().map(|header| need(&live_in[header])).max().unwrap_or(0) * 3 / 4
}

fn inputs(instruction: &Instruction) -> impl Iterator<Item = Register> {
    instruction.operands.iter().filter_map(|operand| operand.as_register())
}

/// The card's registers that each value is sure to take while it is live.
fn weights(function: &Function) -> Vec<u32> {
    let count = function.registers.len();
    let (mut varies, mut is_data, mut writes) = (vec![false; count], vec![false; count], vec![0u32; count]);
    let (mut is_loaded, mut is_narrow) = (vec![false; count], vec![false; count]);
    for pass in 0..2 {
        for instruction in function.instructions() {
            let differs = matches!(instruction.op, Op::Special(Special::ThreadIndex(_) | Special::Lane))
                || inputs(instruction).any(|input| varies[input.index()]);
            let loaded_bytes = if let Op::Load(access) = instruction.op { Some(access.bytes) } else { None };
            let loads = differs && loaded_bytes.is_some();
            let from_data = loads || inputs(instruction).any(|input| is_data[input.index()]);
            let narrow = loaded_bytes.map_or_else(|| inputs(instruction).any(|it| is_narrow[it.index()]), |n| n < 4);
            for result in instruction.results.iter().map(|result| result.index()) {
                varies[result] |= differs;
                is_data[result] |= from_data;
                is_loaded[result] |= loads;
                is_narrow[result] = narrow;
                writes[result] += u32::from(pass == 0);
            }
        }
    }
    let weight = |(register, ty): (usize, &Type)| match ty {
        _ if is_narrow[register] || !(is_loaded[register] || varies[register] && writes[register] > 1) => 0,
        Type::Pred => 0,
        Type::B32 => 1,
        // Pointers that step together share one counter.
        Type::B64 => 2 * u32::from(is_data[register]),
    };
    function.registers.iter().enumerate().map(weight).collect()
}

/// The registers that may decide a branch from constants alone. An assembler may unroll a loop that they count.
fn counters(function: &Function) -> Vec<bool> {
    let (mut is_known, mut decides) = (vec![false; function.registers.len()], vec![false; function.registers.len()]);
    for instruction in function.instructions().chain(function.instructions()) {
        let known = instruction.op.is_arithmetic() && inputs(instruction).all(|input| is_known[input.index()]);
        instruction.results.iter().for_each(|result| is_known[result.index()] |= known);
    }
    for condition in
        function.blocks.iter().flat_map(|block| block.terminator.operands()).filter_map(|it| it.as_register())
    {
        decides[condition.index()] = is_known[condition.index()];
    }
    let backwards = || function.blocks.iter().rev().flat_map(|block| block.instructions.iter().rev());
    for instruction in backwards().chain(backwards()) {
        if instruction.results.iter().any(|result| decides[result.index()]) {
            inputs(instruction).for_each(|input| decides[input.index()] = true);
        }
    }
    decides
}

/// The blocks that a depth-first walk comes back to.
fn loop_headers(function: &Function) -> Vec<usize> {
    let (mut seen, mut is_open) = (vec![false; function.blocks.len()], vec![false; function.blocks.len()]);
    let (mut headers, mut stack) = (Vec::new(), vec![(0, false)]);
    while let Some((block, is_leaving)) = stack.pop() {
        if is_leaving {
            is_open[block] = false;
        } else if !std::mem::replace(&mut seen[block], true) {
            is_open[block] = true;
            stack.push((block, true));
            for successor in function.blocks[block].terminator.successors().into_iter().map(|it| it.index()) {
                if is_open[successor] { headers.push(successor) } else { stack.push((successor, false)) }
            }
        }
    }
    headers.sort_unstable();
    headers.dedup();
    headers
}
