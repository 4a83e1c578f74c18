//! Turns a product and the sums that use it into fused multiply-adds, where the card's compiler does.
//!
//! That is where neither names a rounding mode, both flush alike, and the product, perhaps moved or negated, is used
//! by nothing but sums in its own block. A sum of two such products fuses with the one that has fewer uses,
//! or else with the first.

use rustc_hash::FxHashMap;

use super::as_arithmetic;
use crate::ir::rare::{Arithmetic, Clamp, Operation};
use crate::ir::{Builder, Function, Instruction, Op, Operand, RareOp, Register};

/// For each register, whether some block reads it before assigning it.
pub(super) fn live_between_blocks(function: &Function) -> Vec<bool> {
    let mut live = vec![false; function.registers.len()];
    let mut assigned_in = vec![None; function.registers.len()];
    for id in function.block_ids() {
        let block = &function[id];
        let steps = block.instructions.iter().map(|instruction| (&instruction.operands[..], &instruction.results[..]));
        for (operands, results) in steps.chain([(block.terminator.operands(), &[][..])]) {
            for register in operands.iter().filter_map(|operand| operand.as_register()) {
                live[register.index()] |= assigned_in[register.index()] != Some(id);
            }
            results.iter().for_each(|result| assigned_in[result.index()] = Some(id));
        }
    }
    live
}

/// A value that is the result of the multiplication at `position`.
#[derive(Clone, Copy)]
struct Product {
    position: usize,
    negated: bool,
}

/// How the products of one block are used.
struct Uses {
    /// By position: the rounded product is needed.
    needed: Vec<bool>,
    /// The position of each sum, with the products that are its terms.
    sums: Vec<(usize, [Option<Product>; 2])>,
    last_assignment: FxHashMap<Register, usize>,
}

fn is_fusable_product(instruction: &Instruction) -> bool {
    as_arithmetic(instruction).is_some_and(|op| op.operation == Operation::Mul && op.fusable && op.clamp == Clamp::None)
}

impl Uses {
    fn find(instructions: &[Instruction], read_at_end: &[Operand], live: &[bool]) -> Self {
        let mut uses =
            Self { needed: vec![false; instructions.len()], sums: Vec::new(), last_assignment: FxHashMap::default() };
        let mut held = FxHashMap::<Register, Product>::default();
        for (position, instruction) in instructions.iter().enumerate() {
            let product_in = |operand: &Operand| held.get(&operand.as_register()?).copied();
            let op = as_arithmetic(instruction);
            let kind = |op: Arithmetic| (op.format, op.packed, op.flush);
            let of_this_kind = |index: usize| {
                let product = product_in(instruction.operands.get(index)?)?;
                (as_arithmetic(&instructions[product.position]).map(kind) == op.map(kind)).then_some(product)
            };
            let mut passed = [None; 2];
            let mut result = is_fusable_product(instruction).then_some(Product { position, negated: false });
            match op.map(|op| (op.operation, op.fusable)) {
                None if instruction.op == Op::Move => {
                    passed[0] = product_in(&instruction.operands[0]);
                    result = passed[0];
                }
                Some((Operation::Negate, _)) => {
                    passed[0] = of_this_kind(0);
                    result = passed[0].map(|product| Product { negated: !product.negated, ..product });
                }
                Some((Operation::Add | Operation::Sub, true)) => {
                    passed = [0, 1].map(of_this_kind);
                    uses.sums.push((position, passed));
                }
                _ => {}
            }
            let others =
                instruction.operands.iter().enumerate().filter(|&(index, _)| index > 1 || passed[index].is_none());
            others
                .filter_map(|(_, operand)| product_in(operand))
                .for_each(|product| uses.needed[product.position] = true);
            for &register in &instruction.results {
                uses.last_assignment.insert(register, position);
                match result {
                    Some(product) => held.insert(register, product),
                    None => held.remove(&register),
                };
            }
        }
        for (register, product) in held {
            uses.needed[product.position] |= live[register.index()] || read_at_end.contains(&register.into());
        }
        uses
    }

    /// By the position of a sum: which of its terms to fuse, and that term's product.
    fn choose(&mut self) -> FxHashMap<usize, (usize, Product)> {
        let (mut chosen, mut use_counts) = (FxHashMap::default(), vec![0; self.needed.len()]);
        self.sums.iter().flat_map(|sum| sum.1).flatten().for_each(|product| use_counts[product.position] += 1);
        for &(position, terms) in &self.sums {
            let mut order = [0, 1];
            order.sort_by_key(|&index| terms[index].map(|product| use_counts[product.position]));
            for (index, product) in order.into_iter().filter_map(|index| Some((index, terms[index]?))) {
                if self.needed[product.position] || chosen.contains_key(&position) {
                    self.needed[product.position] = true;
                } else {
                    chosen.insert(position, (index, product));
                }
            }
        }
        chosen
    }
}

/// Rewrites the builder's block.
pub(super) fn fuse(builder: &mut Builder<'_>, live: &[bool]) {
    let block = &mut builder.function[builder.block];
    if !block.instructions.iter().any(is_fusable_product) {
        return;
    }
    let mut uses = Uses::find(&block.instructions, block.terminator.operands(), live);
    let chosen = uses.choose();
    let mut factors: FxHashMap<usize, [Operand; 2]> =
        chosen.values().map(|(_, product)| (product.position, [Operand::b32(0); 2])).collect();
    for (position, instruction) in std::mem::take(&mut block.instructions).into_iter().enumerate() {
        builder.location = instruction.location;
        if let Some(factors) = factors.get_mut(&position) {
            *factors = [0, 1].map(|index| {
                let factor = instruction.operands[index];
                let overwritten = factor.as_register().and_then(|register| uses.last_assignment.get(&register));
                if overwritten >= Some(&position) {
                    builder.value(Op::Move, builder.type_of(factor), &[factor])
                } else {
                    factor
                }
            });
            if !uses.needed[position] {
                continue;
            }
        }
        match (chosen.get(&position), as_arithmetic(&instruction)) {
            (Some(&(index, product)), Some(sum)) => {
                let with = |operation, clamp| Op::Rare(RareOp::Arithmetic(Arithmetic { operation, clamp, ..sum }));
                let mut negate_if = |negate: bool, value| {
                    if negate { builder.arithmetic(with(Operation::Negate, Clamp::None), &[value]) } else { value }
                };
                let subtracts = sum.operation == Operation::Sub;
                let [a, b] = factors[&product.position];
                let a = negate_if(product.negated != (subtracts && index == 1), a);
                let c = negate_if(subtracts && index == 0, instruction.operands[1 - index]);
                builder.push(with(Operation::Fma, sum.clamp), &instruction.results, &[a, b, c]);
            }
            _ => builder.function[builder.block].instructions.push(instruction),
        }
    }
}
