//! Folds constants, applies [`super::algebra`], merges equal values and drops unused ones. Takes structured SSA, and
//! leaves SSA that is no longer closed over loops.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::algebra;
use super::structure::Structure;
use crate::ir::{BlockId, Function, Instruction, Location, Op, Operand, Register, Space, Type, evaluate};

/// How deeply rules may call for further rules.
const DEEPEST_REWRITE: u32 = 12;

type Expression = (Op, SmallVec<[Operand; 3]>);

/// Whether an instruction gives the same result wherever it stands, given the same operands.
pub(super) fn is_repeatable(instruction: &Instruction) -> bool {
    let is_fixed = match instruction.op {
        Op::Load(access) => access.space == Space::Parameter && instruction.operands[0].as_constant().is_some(),
        op => op.effects().is_pure(),
    };
    is_fixed && instruction.results.len() == 1
}

pub(super) struct Simplifier<'a> {
    function: &'a mut Function,
    structure: &'a Structure,
    block: BlockId,
    location: Location,
    depth: u32,
    /// Indexed by register.
    expressions: Vec<Option<Expression>>,
    available: FxHashMap<Expression, (BlockId, Register)>,
}

impl Simplifier<'_> {
    pub(super) fn type_of(&self, value: Operand) -> Type {
        self.function.type_of(value)
    }

    pub(super) fn expression(&self, value: Operand) -> Option<Expression> {
        self.expressions.get(value.as_register()?.index())?.clone()
    }

    /// The simplest form of an arithmetic operation.
    pub(super) fn build(&mut self, op: Op, operands: &[Operand]) -> Operand {
        let first = self.type_of(operands[0]);
        let ty = op.result_type(if op == Op::Select { self.type_of(operands[2]) } else { first });
        if let Some(constants) = operands.iter().map(|each| each.as_constant()).collect::<Option<SmallVec<[u64; 4]>>>()
        {
            return Operand::constant(ty, evaluate(op, first, &constants));
        }
        self.depth += 1;
        let simpler = if self.depth < DEEPEST_REWRITE { algebra::apply(self, op, operands, ty) } else { None };
        self.depth -= 1;
        simpler.unwrap_or_else(|| self.reuse_or_append(op, operands, ty))
    }

    fn reuse_or_append(&mut self, op: Op, operands: &[Operand], ty: Type) -> Operand {
        let expression = (op, SmallVec::from_slice(operands));
        if let Some(&(home, register)) = self.available.get(&expression)
            && self.is_cheap_to_reach(home)
        {
            return register.into();
        }
        let result = self.function.new_register(ty);
        self.expressions.resize(result.index(), None);
        self.expressions.push(Some(expression.clone()));
        let (results, operands) = (smallvec::smallvec![result], expression.1.clone());
        self.function[self.block].instructions.push(Instruction { op, results, operands, location: self.location });
        self.available.insert(expression, (self.block, result));
        result.into()
    }

    /// A value taken out of a loop costs a phi, and no longer looks the same in all lanes.
    fn is_cheap_to_reach(&self, home: BlockId) -> bool {
        self.structure.is_under(self.block, home)
            && self
                .structure
                .loops_around(home)
                .next()
                .is_none_or(|header| self.structure.is_in_loop(self.block, header))
    }
}

pub(super) fn simplify(function: &mut Function, structure: &Structure) {
    let mut replacements: Vec<Option<Operand>> = vec![None; function.registers.len()];
    let replaced = |replacements: &[Option<Operand>], operand: Operand| {
        operand.as_register().and_then(|register| *replacements.get(register.index())?).unwrap_or(operand)
    };
    let mut simplifier = Simplifier {
        function,
        structure,
        block: BlockId::ENTRY,
        location: Location::default(),
        depth: 0,
        expressions: Vec::new(),
        available: FxHashMap::default(),
    };
    for block in simplifier.function.block_ids() {
        simplifier.block = block;
        simplifier.function[block].phis.retain(|phi| {
            let values = phi.incoming.iter().map(|&(_, value)| replaced(&replacements, value));
            let mut others = values.filter(|&value| value != phi.result.into());
            let only = others.next().filter(|&first| others.all(|other| other == first));
            replacements[phi.result.index()] = only;
            only.is_none()
        });
        for mut instruction in std::mem::take(&mut simplifier.function[block].instructions) {
            instruction.operands.iter_mut().for_each(|operand| *operand = replaced(&replacements, *operand));
            simplifier.location = instruction.location;
            let value = if instruction.op.is_arithmetic() {
                simplifier.build(instruction.op, &instruction.operands)
            } else if is_repeatable(&instruction) {
                let ty = simplifier.function.type_of(instruction.results[0]);
                simplifier.reuse_or_append(instruction.op, &instruction.operands, ty)
            } else {
                simplifier.function[block].instructions.push(instruction);
                continue;
            };
            replacements[instruction.results[0].index()] = Some(value);
        }
    }
    for block in &mut function.blocks {
        let incoming = block.phis.iter_mut().flat_map(|phi| &mut phi.incoming).map(|(_, value)| value);
        incoming
            .chain(block.terminator.operands_mut())
            .for_each(|operand| *operand = replaced(&replacements, *operand));
    }
    remove_unused(function);
}

/// A load stays even if its value is unused, because it may fault.
fn has_effect(instruction: &Instruction) -> bool {
    !is_repeatable(instruction) && !instruction.op.effects().is_removable()
}

/// Which registers of a function in SSA something reads.
pub fn used_registers(function: &Function) -> Vec<bool> {
    let mut sources: Vec<SmallVec<[Operand; 3]>> = vec![SmallVec::new(); function.registers.len()];
    let mut needed: Vec<Operand> = Vec::new();
    for block in &function.blocks {
        for phi in &block.phis {
            sources[phi.result.index()] = phi.incoming.iter().map(|&(_, value)| value).collect();
        }
        for instruction in &block.instructions {
            if has_effect(instruction) {
                needed.extend(&instruction.operands);
            } else {
                instruction.results.iter().for_each(|result| sources[result.index()].clone_from(&instruction.operands));
            }
        }
        needed.extend(block.terminator.operands());
    }
    let mut used = vec![false; function.registers.len()];
    while let Some(operand) = needed.pop() {
        if let Some(register) = operand.as_register()
            && !std::mem::replace(&mut used[register.index()], true)
        {
            needed.extend(&sources[register.index()]);
        }
    }
    used
}

pub(super) fn remove_unused(function: &mut Function) {
    let used = used_registers(function);
    for block in &mut function.blocks {
        block.phis.retain(|phi| used[phi.result.index()]);
        block.instructions.retain_mut(|instruction| {
            let is_used = instruction.results.iter().any(|result| used[result.index()]);
            if !is_used && matches!(instruction.op, Op::Atomic(..)) {
                instruction.results.clear();
            }
            is_used || has_effect(instruction)
        });
    }
}
