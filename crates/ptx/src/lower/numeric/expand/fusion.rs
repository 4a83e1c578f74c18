//! Turns a product and the sums that use it into fused multiply-adds, where the card's compiler does.
//!
//! That is where neither names a rounding mode, both flush alike, and the product, perhaps moved or times ±1, is used by
//! nothing but sums. Unless one factor is a constant, those must be in its own *region*: a block, or the part of one
//! between divisions and roots, which have branches on the card.
//!
//! Products with one use are fused first, and then the others, sum by sum. A sum of two products takes the one with fewer
//! uses, or else the first, and from then on the other is never fused.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::as_arithmetic;
use crate::ir::rare::{Arithmetic, Clamp, Format, Operation};
use crate::ir::{Builder, Function, Instruction, Op, Operand, RareOp, Register};

/// What a whole function does with one register. A position counts its instructions, block by block.
#[derive(Clone, Copy, Default)]
struct Life {
    assignments: u32,
    last_assignment: usize,
    /// How many reads come before any assignment in their block.
    reads_from_outside: u32,
}

fn lives(function: &Function) -> Vec<Life> {
    let (mut lives, mut position) = (vec![Life::default(); function.registers.len()], 0);
    for block in &function.blocks {
        let start = position;
        let steps = block.instructions.iter().map(|instruction| (&instruction.operands[..], &instruction.results[..]));
        for (operands, results) in steps.chain([(block.terminator.operands(), &[][..])]) {
            for register in operands.iter().filter_map(|operand| operand.as_register()) {
                let life = &mut lives[register.index()];
                life.reads_from_outside += u32::from(life.assignments == 0 || life.last_assignment < start);
            }
            for result in results {
                let life = &mut lives[result.index()];
                (life.assignments, life.last_assignment) = (life.assignments + 1, position);
            }
            position += 1;
        }
    }
    lives
}

/// A value that is the result of the multiplication at `position`.
#[derive(Clone, Copy)]
struct Product {
    position: usize,
    op: Arithmetic,
    negated: bool,
    /// `None` if it has a constant factor, and so may be fused anywhere.
    region: Option<usize>,
}

#[derive(Default)]
struct Uses {
    /// By the position of a multiplication: the rounded product is needed.
    needed: Vec<bool>,
    /// The position of each sum, with the products that are its terms.
    sums: Vec<(usize, [Option<Product>; 2])>,
    /// The registers that hold products: those that the current block assigned, and those that keep them for good.
    held: FxHashMap<Register, Product>,
    /// With the reads that have not been seen yet.
    kept: FxHashMap<Register, (Product, u32)>,
    region: usize,
}

impl Uses {
    fn find(function: &Function, lives: &[Life]) -> Self {
        let mut uses = Self::default();
        for block in &function.blocks {
            let start = uses.needed.len();
            block.instructions.iter().for_each(|instruction| uses.step(instruction));
            uses.needed.push(false);
            for (register, product) in std::mem::take(&mut uses.held) {
                let life = lives[register.index()];
                if block.terminator.operands().contains(&register.into()) {
                    uses.needed[product.position] = true;
                } else if product.region.is_none() && product.position >= start && life.assignments == 1 {
                    uses.kept.insert(register, (product, life.reads_from_outside));
                } else {
                    uses.needed[product.position] |= life.reads_from_outside > 0;
                }
            }
            uses.region += 1;
        }
        uses.kept.values().for_each(|&(product, unseen)| uses.needed[product.position] |= unseen > 0);
        uses
    }

    fn read(&mut self, operand: Operand) -> Option<Product> {
        let register = operand.as_register()?;
        self.held.get(&register).copied().or_else(|| {
            let (product, unseen) = self.kept.get_mut(&register)?;
            *unseen -= 1;
            Some(*product)
        })
    }

    fn step(&mut self, instruction: &Instruction) {
        let (position, op) = (self.needed.len(), as_arithmetic(instruction));
        self.needed.push(false);
        let mut read: SmallVec<[_; 3]> = instruction.operands.iter().map(|&operand| self.read(operand)).collect();
        let kind = |op: Arithmetic| (op.format, op.packed, op.flush);
        let mut pass_on = |index: usize| {
            let is_near = |product: &Product| product.region.is_none_or(|region| region == self.region);
            read[index].take_if(|product| is_near(product) && op.is_none_or(|op| kind(op) == kind(product.op)))
        };
        let negate_if = |negate: bool, product: Product| Product { negated: product.negated != negate, ..product };
        let mut result = None;
        match op {
            None if instruction.op == Op::Move => result = pass_on(0),
            Some(Arithmetic { operation: Operation::Negate, .. }) => result = pass_on(0).map(|it| negate_if(true, it)),
            Some(op @ Arithmetic { operation: Operation::Mul, fusable: true, clamp: Clamp::None, .. }) => {
                let (factors, one) = (&instruction.operands, op.format.one());
                let unit = factors[1].as_constant().filter(|bits| bits & op.format.nan() == one && !op.packed);
                let has_constant = factors.iter().any(|factor| factor.as_constant().is_some());
                let own = Product { position, op, negated: false, region: (!has_constant).then_some(self.region) };
                result = unit.and_then(|bits| Some(negate_if(bits != one, pass_on(0)?))).or(Some(own));
            }
            Some(Arithmetic { operation: Operation::Add | Operation::Sub, fusable: true, .. }) => {
                let terms = [0, 1].map(pass_on);
                if let [Some(first), Some(second)] = terms {
                    self.needed[first.position] |= first.position == second.position;
                }
                self.sums.push((position, terms));
            }
            Some(Arithmetic {
                operation: Operation::Div | Operation::Sqrt, format: Format::F32 | Format::F64, ..
            }) => self.region += 1,
            _ => {}
        }
        read.into_iter().flatten().for_each(|product| self.needed[product.position] = true);
        for &register in &instruction.results {
            match result {
                Some(product) => self.held.insert(register, product),
                None => self.held.remove(&register),
            };
        }
    }

    /// By the position of a sum: which of its terms to fuse, and that term's product.
    fn choose(&mut self) -> FxHashMap<usize, (usize, Product)> {
        let (mut chosen, mut use_counts) = (FxHashMap::default(), vec![0; self.needed.len()]);
        self.sums.iter().flat_map(|sum| sum.1).flatten().for_each(|product| use_counts[product.position] += 1);
        for most_uses in [1, usize::MAX] {
            for &(position, terms) in &self.sums {
                let uses = |&(_, product): &(usize, Product)| use_counts[product.position];
                let candidates = (0..2).filter_map(|index| Some((index, terms[index]?)));
                let best =
                    candidates.filter(|it| !self.needed[it.1.position] && uses(it) <= most_uses).min_by_key(uses);
                if let (Some((index, product)), Entry::Vacant(entry)) = (best, chosen.entry(position)) {
                    entry.insert((index, product));
                    terms[1 - index].into_iter().for_each(|other| self.needed[other.position] = true);
                }
            }
        }
        // A sum that went without still reads the product.
        for (_, terms) in self.sums.iter().filter(|(position, _)| !chosen.contains_key(position)) {
            terms.iter().flatten().for_each(|product| self.needed[product.position] = true);
        }
        chosen
    }
}

pub(super) fn fuse(function: &mut Function) {
    let lives = lives(function);
    let mut uses = Uses::find(function, &lives);
    let chosen = uses.choose();
    let mut factors: FxHashMap<usize, [Operand; 2]> =
        chosen.values().map(|(_, product)| (product.position, [Operand::b32(0); 2])).collect();
    let mut start = 0;
    for block in function.block_ids() {
        let instructions = std::mem::take(&mut function[block].instructions);
        let (mut builder, positions) = (Builder::new(function, block), start..);
        start += instructions.len() + 1;
        for (position, instruction) in positions.zip(instructions) {
            builder.location = instruction.location;
            if let Some(factors) = factors.get_mut(&position) {
                let may_travel = instruction.operands.iter().any(|factor| factor.as_constant().is_some());
                *factors = [0, 1].map(|index| match instruction.operands[index] {
                    factor @ Operand::Register(register)
                        if may_travel || lives[register.index()].last_assignment >= position =>
                    {
                        builder.value(Op::Move, builder.type_of(factor), &[factor])
                    }
                    factor => factor,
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
                _ => builder.function[block].instructions.push(instruction),
            }
        }
    }
}
