//! Decides where the products of `wgmma` complete: at a wait that may cover them, and otherwise before anything that
//! touches their registers or leaves the function. NVIDIA's assembler adds a wait in the same places.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{BlockId, Function, Instruction, Location, Op, Operand, Register, Terminator, WgmmaOp};

/// For each accumulator, the fewest commits that can have followed its latest product.
type Ages = Vec<u16>;
/// It has no product in flight.
const IDLE: u16 = u16::MAX;

#[derive(Default)]
struct Accumulators {
    registers: Vec<Vec<Register>>,
    holding: FxHashMap<Register, SmallVec<[u16; 2]>>,
}

pub(crate) fn place_completions(function: &mut Function) {
    let accumulators = Accumulators::take_from(function);
    if accumulators.registers.is_empty() {
        return;
    }
    let idle = vec![IDLE; accumulators.registers.len()];
    let mut on_entry = vec![idle; function.blocks.len()];
    let mut stale: std::collections::BTreeSet<BlockId> = function.block_ids().collect();
    while let Some(id) = stale.pop_first() {
        let mut ages = on_entry[id.index()].clone();
        accumulators.walk(function, id, &mut ages, |_, _, _| {});
        for next in function[id].terminator.successors() {
            for (known, &age) in on_entry[next.index()].iter_mut().zip(&ages).filter(|(known, age)| **age < **known) {
                *known = age;
                stale.insert(next);
            }
        }
    }
    for (id, mut ages) in function.block_ids().zip(on_entry) {
        let mut completions = Vec::new();
        accumulators.walk(function, id, &mut ages, |position, accumulator, keep| {
            let instructions = &function[id].instructions;
            let location = instructions.get(position).or(instructions.last()).map(|each| each.location);
            completions.push((position, accumulators.completion(accumulator, keep, location.unwrap_or_default())));
        });
        for (position, completion) in completions.into_iter().rev() {
            function[id].instructions.insert(position, completion);
        }
    }
}

impl Accumulators {
    /// Gives each issue the number of its accumulator in place of the registers.
    fn take_from(function: &mut Function) -> Self {
        let (mut found, mut numbers) = (Self::default(), FxHashMap::default());
        for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            let Op::Wgmma(WgmmaOp::Issue(product)) = &mut instruction.op else { continue };
            let sums = instruction.operands.drain(instruction.operands.len() - product.sum_count()..);
            let sums: Vec<Register> = sums.filter_map(Operand::as_register).collect();
            product.accumulator = *numbers.entry(sums).or_insert_with_key(|sums| {
                let number = found.registers.len() as u16;
                sums.iter().for_each(|&sum| found.holding.entry(sum).or_default().push(number));
                found.registers.push(sums.clone());
                number
            });
        }
        found
    }

    fn completion(&self, accumulator: u16, keep: Option<u8>, location: Location) -> Instruction {
        let sums = self.registers[usize::from(accumulator)].iter().copied();
        let op = Op::Wgmma(WgmmaOp::Complete { accumulator, keep });
        Instruction { op, results: sums.clone().collect(), operands: sums.map(Operand::from).collect(), location }
    }

    /// Takes `ages` through a block, and calls `complete` with the position of each completion that it needs.
    fn walk(
        &self,
        function: &Function,
        id: BlockId,
        ages: &mut Ages,
        mut complete: impl FnMut(usize, u16, Option<u8>),
    ) {
        let (block, all) = (&function[id], 0..self.registers.len() as u16);
        let mut settle = |ages: &mut Ages, position, accumulator: u16, keep: Option<u8>| {
            let age = &mut ages[usize::from(accumulator)];
            if *age != IDLE {
                complete(position, accumulator, keep);
                if keep.is_none_or(|keep| *age > keep.into()) {
                    *age = IDLE;
                }
            }
        };
        let holders = |register: Register| self.holding.get(&register).into_iter().flatten().copied();
        for (position, instruction) in block.instructions.iter().enumerate() {
            let read = instruction.operands.iter().filter_map(|operand| operand.as_register());
            for accumulator in read.chain(instruction.results.iter().copied()).flat_map(holders) {
                settle(ages, position, accumulator, None);
            }
            match instruction.op {
                Op::Wgmma(WgmmaOp::Issue(product)) => {
                    let overlapping =
                        self.registers[usize::from(product.accumulator)].iter().copied().flat_map(holders);
                    for other in overlapping.filter(|&other| other != product.accumulator) {
                        settle(ages, position, other, None);
                    }
                    ages[usize::from(product.accumulator)] = 0;
                }
                Op::Wgmma(WgmmaOp::Commit) => ages.iter_mut().for_each(|age| *age += u16::from(*age <= u8::MAX.into())),
                Op::Wgmma(WgmmaOp::Wait { keep }) => {
                    all.clone().for_each(|each| settle(ages, position, each, Some(keep)))
                }
                Op::Call(_) | Op::CallIndirect => all.clone().for_each(|each| settle(ages, position, each, None)),
                _ => {}
            }
        }
        let end = block.instructions.len();
        if matches!(block.terminator, Terminator::Return(_)) {
            all.for_each(|each| settle(ages, end, each, None));
        }
        for accumulator in block.terminator.operands().iter().filter_map(|each| each.as_register()).flat_map(holders) {
            settle(ages, end, accumulator, None);
        }
    }
}
