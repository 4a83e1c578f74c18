//! Finds the loads whose value some threads throw away.
//!
//! Triton has every thread load an element that is smaller than its layout, and a predicate on the thread's index lets
//! one of them store the result. The others' reads can race with that store to no effect.

use cardless_ptx::ir::{self, BinaryOp, Function, Instruction, Op, Operand, SiteId, Space, Special, Terminator};
use rustc_hash::FxHashMap;

/// How far back a predicate is followed.
const DEEPEST: u32 = 8;

/// A set of values of `threadIdx.x`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Threads([u64; 16]);

impl Threads {
    const ALL: Self = Self([u64::MAX; 16]);

    pub(super) fn contains(&self, x: u32) -> bool {
        self.0[x as usize / 64] >> (x % 64) & 1 != 0
    }

    fn with(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| combine(self.0[word], other.0[word])))
    }
}

/// The function's plain global loads that have such threads, with those threads.
pub(super) fn discarding_threads(function: &Function) -> Vec<(SiteId, Threads)> {
    let mut definitions = vec![Vec::new(); function.registers.len()];
    for instruction in function.instructions() {
        instruction.results.iter().for_each(|result| definitions[result.index()].push(instruction));
    }
    let reached = reaching_threads(function, &definitions);
    if reached.iter().all(|&threads| threads == Threads::ALL) {
        return Vec::new();
    }
    let mut pending = Vec::new();
    for (block, &threads) in function.blocks.iter().zip(&reached) {
        let effects = block.instructions.iter().filter(|it| !it.op.is_arithmetic()).flat_map(|it| &it.operands);
        pending.extend(effects.chain(block.terminator.operands()).map(|&operand| (operand, threads)));
    }
    let mut users = vec![Threads::default(); function.registers.len()];
    while let Some((operand, threads)) = pending.pop() {
        let Some(index) = operand.as_register().map(ir::Register::index) else { continue };
        let grown = users[index].with(threads, |a, b| a | b);
        if std::mem::replace(&mut users[index], grown) != grown {
            let sources = definitions[index].iter().filter(|it| it.op.is_arithmetic()).flat_map(|it| &it.operands);
            pending.extend(sources.map(|&operand| (operand, grown)));
        }
    }
    let loads = function.blocks.iter().zip(reached).flat_map(|(block, threads)| {
        let is_plain =
            |it: &&Instruction| matches!(it.op, Op::Load(how) if how.space == Space::Global && !how.order.is_strong());
        block.instructions.iter().filter(is_plain).map(move |load| (load, threads))
    });
    let discarding = loads.filter_map(|(load, threads)| {
        let idle = load.results.iter().fold(threads, |idle, it| idle.with(users[it.index()], |a, b| a & !b));
        (idle != Threads::default() && idle != threads).then_some((load.location.site, idle))
    });
    discarding.collect()
}

/// By block, the threads that may come there. Only a predicated store narrows them.
fn reaching_threads(function: &Function, definitions: &[Vec<&Instruction>]) -> Vec<Threads> {
    let (mut reached, mut known) = (vec![Threads::default(); function.blocks.len()], FxHashMap::default());
    reached[0] = Threads::ALL;
    for block in &function.blocks {
        for (edge, next) in block.terminator.successors().into_iter().enumerate() {
            let stores = function[next].instructions.last().is_some_and(|it| matches!(it.op, Op::Store(_)));
            let threads = match block.terminator {
                Terminator::Branch { condition, .. } if edge == 0 && stores => {
                    *known.entry(condition).or_insert_with(|| may_hold(function, definitions, condition, DEEPEST))
                }
                _ => Threads::ALL,
            };
            reached[next.index()] = reached[next.index()].with(threads, |a, b| a | b);
        }
    }
    reached
}

fn only_definition<'f>(definitions: &[Vec<&'f Instruction>], operand: Operand) -> Option<&'f Instruction> {
    match definitions[operand.as_register()?.index()][..] {
        [only] => Some(only),
        _ => None,
    }
}

fn may_hold(function: &Function, definitions: &[Vec<&Instruction>], predicate: Operand, depth: u32) -> Threads {
    match only_definition(definitions, predicate) {
        Some(it) if depth > 0 && matches!(it.op, Op::Move | Op::Binary(BinaryOp::And)) => {
            let each = it.operands.iter().map(|&operand| may_hold(function, definitions, operand, depth - 1));
            each.fold(Threads::ALL, |all, threads| all.with(threads, |a, b| a & b))
        }
        _ => {
            let mut threads = Threads::default();
            for x in 0..1024 {
                let Some(holds) = value(function, definitions, predicate, x, DEEPEST) else { return Threads::ALL };
                threads.0[x as usize / 64] |= holds << (x % 64);
            }
            threads
        }
    }
}

/// If `threadIdx.x` alone decides it.
fn value(function: &Function, definitions: &[Vec<&Instruction>], operand: Operand, x: u64, depth: u32) -> Option<u64> {
    if let Some(bits) = operand.as_constant() {
        return Some(bits);
    }
    let definition = only_definition(definitions, operand).filter(|_| depth > 0)?;
    if definition.op == Op::Special(Special::ThreadIndex(0)) {
        return Some(x);
    }
    let operands = definition.op.is_arithmetic().then_some(&definition.operands)?;
    let values: smallvec::SmallVec<[u64; 3]> =
        operands.iter().map(|&operand| value(function, definitions, operand, x, depth - 1)).collect::<Option<_>>()?;
    Some(ir::evaluate(definition.op, function.type_of(operands[0]), &values))
}
