//! One instruction while it is lowered: its modifiers, its guard, and its results.
//!
//! Results are written only when the instruction is complete, so a source stays valid after a write to its register.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::state::State;
use crate::Features;
use crate::error::{Rejection, Result};
use crate::ir::{BlockId, Builder, Op, Operand, Register, Terminator};
use crate::module::Version;
use crate::syntax::{InstructionSyntax, Space, Type};

pub(crate) struct Context<'a, 't> {
    ir: Builder<'a>,
    pub(super) state: &'a mut State<'t>,
    pub(super) instruction: &'a InstructionSyntax<'t>,
    pub(super) offset: u32,
    /// A bit for each modifier that nothing has asked for yet.
    modifiers_left: u32,
    /// One more than the last operand that was asked for.
    pub(super) operands_taken: usize,
    /// A bit for each operand whose selector, or whose minus sign, has been dealt with.
    pub(super) selectors_taken: u32,
    pub(super) signs_taken: u32,
    guard: Option<Guard>,
    writes: SmallVec<[(Register, Operand); 4]>,
}

#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub(super) predicate: Operand,
    pub(super) negated: bool,
}

impl Guard {
    /// Puts what the guard allows where a true predicate leads.
    fn order<T>(self, allowed: T, skipped: T) -> (T, T) {
        if self.negated { (skipped, allowed) } else { (allowed, skipped) }
    }

    pub(super) fn branch(self, allowed: BlockId, skipped: BlockId) -> Terminator {
        let (then, otherwise) = self.order(allowed, skipped);
        Terminator::Branch { condition: self.predicate, then, otherwise }
    }
}

impl<'a> Deref for Context<'a, '_> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        &self.ir
    }
}

impl<'a> DerefMut for Context<'a, '_> {
    fn deref_mut(&mut self) -> &mut Builder<'a> {
        &mut self.ir
    }
}

impl<'a, 't> Context<'a, 't> {
    pub(super) fn run<T>(
        ir: &mut Builder<'_>,
        state: &mut State<'t>,
        instruction: &InstructionSyntax<'t>,
        offset: u32,
        action: impl FnOnce(&mut Context<'_, 't>) -> Result<T>,
    ) -> Result<T> {
        let mut cx = Context {
            ir: Builder { function: ir.function, block: ir.block, location: ir.location },
            state,
            instruction,
            offset,
            modifiers_left: (1 << instruction.modifiers.len()) - 1,
            operands_taken: 0,
            selectors_taken: 0,
            signs_taken: 0,
            guard: None,
            writes: SmallVec::new(),
        };
        let result = action(&mut cx);
        ir.block = cx.ir.block;
        result
    }

    /// The state beside the function, for the calls that need both.
    pub(super) fn parts(&mut self) -> (&mut State<'t>, &mut crate::ir::Function) {
        (self.state, self.ir.function)
    }

    pub(crate) fn opcode(&self) -> &'t str {
        self.instruction.opcode
    }

    /// The opcode with its modifiers.
    pub(super) fn spelling(&self) -> String {
        self.instruction.modifiers.iter().fold(self.opcode().to_owned(), |name, modifier| name + "." + modifier)
    }

    pub(crate) fn error(&self, cause: impl std::fmt::Display) -> Rejection {
        self.error_at(self.offset, cause)
    }

    #[cold]
    pub(super) fn error_at(&self, offset: u32, cause: impl std::fmt::Display) -> Rejection {
        Rejection::invalid(offset, format!("`{}`: {cause}", self.spelling()))
    }

    pub(crate) fn unknown_opcode(&self) -> Rejection {
        Rejection::invalid(self.offset, format!("there is no instruction `{}`", self.opcode()))
    }

    /// The instruction is valid, but a kernel that reaches it cannot run.
    pub(crate) fn unsupported(&self) -> Rejection {
        Rejection::unsupported(self.offset, self.spelling())
    }

    /// The instruction, as it is spelled, exists only from this architecture and this version of PTX on.
    pub(crate) fn needs(&self, sm: u32, (major, minor): (u32, u32)) -> Result<()> {
        let header = self.state.module.header;
        if header.sm < sm {
            return Err(self.error(format!("it needs `.target sm_{sm}` or later")));
        }
        if header.version < Version::new(major, minor) {
            return Err(self.error(format!("it needs `.version {major}.{minor}` or later")));
        }
        Ok(())
    }

    /// The same, for an instruction that only the `a` and `f` targets of these families have.
    pub(crate) fn needs_family(&self, families: &[u32], version: (u32, u32)) -> Result<()> {
        let header = self.state.module.header;
        if header.features == Features::Portable || !families.contains(&(header.sm / 10 * 10)) {
            let targets: Vec<_> = families.iter().map(|sm| format!("sm_{sm}a")).collect();
            return Err(self.error(format!("it needs `.target {}`", targets.join("` or `"))));
        }
        self.needs(0, version)
    }

    fn modifiers(&self) -> impl Iterator<Item = (usize, &'t str)> + use<'a, 't> {
        let left = self.modifiers_left;
        self.instruction.modifiers.iter().copied().enumerate().filter(move |(index, _)| left >> index & 1 == 1)
    }

    /// Whether every modifier has been taken.
    pub(super) fn is_spelled_out(&self) -> bool {
        self.modifiers_left == 0
    }

    pub(crate) fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|(_, found)| found == modifier)
    }

    /// Takes the first modifier that `recognise` knows.
    pub(crate) fn take_with<T>(&mut self, mut recognise: impl FnMut(&'t str) -> Option<T>) -> Option<T> {
        let (index, value) = self.modifiers().find_map(|(index, modifier)| Some((index, recognise(modifier)?)))?;
        self.modifiers_left &= !(1 << index);
        Some(value)
    }

    pub(crate) fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier])
    }

    /// Takes one of `modifiers`, where it does not matter which.
    pub(crate) fn take_any(&mut self, modifiers: &[&str]) -> bool {
        self.take_with(|found| modifiers.contains(&found).then_some(())).is_some()
    }

    pub(crate) fn take_one<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take_with(|found| choices.iter().find(|(name, _)| *name == found).map(|&(_, value)| value))
    }

    pub(crate) fn require(&mut self, modifier: &str) -> Result<()> {
        self.require_one(&[(modifier, ())])
    }

    pub(crate) fn require_one<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.take_one(choices).ok_or_else(|| self.lacks(choices.iter().map(|choice| choice.0)))
    }

    #[cold]
    fn lacks<'n>(&self, choices: impl Iterator<Item = &'n str>) -> Rejection {
        let choices: Vec<_> = choices.map(|name| format!(".{name}")).collect();
        self.error(format!("it needs {}{}", if choices.len() > 1 { "one of " } else { "" }, choices.join(" ")))
    }

    /// The types that have not been taken, in order.
    pub(crate) fn types(&self) -> SmallVec<[Type; 4]> {
        self.modifiers().filter_map(|(_, modifier)| Type::named(modifier)).collect()
    }

    /// Takes the next type, which must be one of `allowed`.
    pub(crate) fn take_type(&mut self, allowed: &[Type]) -> Result<Type> {
        let ty = self.take_with(Type::named).filter(|ty| allowed.contains(ty));
        ty.ok_or_else(|| self.lacks(allowed.iter().map(|ty| ty.name())))
    }

    /// `None` means generic addresses. [`Self::address`] tells a cluster's shared memory from the block's.
    pub(crate) fn take_space(&mut self) -> Option<Space> {
        self.take_with(|modifier| match modifier {
            "shared::cta" | "shared::cluster" => Some(Space::Shared),
            "param::entry" | "param::func" => Some(Space::Param),
            "reg" => None,
            _ => Space::named(modifier),
        })
    }

    pub(super) fn assign_at_end(&mut self, register: Register, value: Operand) {
        self.writes.push((register, value));
    }

    /// What `register` will hold after the writes so far.
    pub(super) fn pending_value(&mut self, register: Register) -> Operand {
        let position = self.writes.iter().position(|write| write.0 == register);
        position.map_or(register.into(), |position| self.writes.remove(position).1)
    }

    /// Leaves the guard to the caller.
    pub(super) fn take_guard(&mut self) -> Option<Guard> {
        self.guard.take()
    }

    /// Lowers the instruction by `lower`, checks that nothing is left over, and applies the guard and the writes.
    pub(super) fn guarded(&mut self, lower: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.guard = self.instruction.guard.as_ref().map(|guard| self.guard_operand(guard)).transpose()?;
        let (block, first) = (self.block, self.function[self.block].instructions.len());
        lower(self)?;
        if let Some((_, modifier)) = self.modifiers().find(|&(index, _)| !self.is_harmless_repeat(index)) {
            return Err(self.error(format!("`.{modifier}` is not allowed here")));
        }
        if let Some(surplus) = self.instruction.operands.get(self.operands_taken) {
            return Err(self.error_at(surplus.offset, format!("it takes only {} operands", self.operands_taken)));
        }
        let Some(guard) = self.guard else {
            self.commit();
            return Ok(());
        };
        if self.block == block && self.function[block].instructions[first..].iter().all(|next| next.op.is_arithmetic())
        {
            for index in 0..self.writes.len() {
                let (then, otherwise) = guard.order(self.writes[index].1, self.writes[index].0.into());
                self.writes[index].1 = self.select(guard.predicate, then, otherwise);
            }
            self.commit();
        } else {
            self.commit();
            self.branch_around(guard, block, first);
        }
        Ok(())
    }

    /// `ptxas` lets some flags be given twice.
    fn is_harmless_repeat(&self, index: usize) -> bool {
        const FLAGS: [&str; 9] = ["sync", "uni", "cc", "sat", "satfinite", "approx", "relu", "NaN", "shiftamt"];
        let modifiers = &self.instruction.modifiers;
        FLAGS.contains(&modifiers[index]) && modifiers[..index].contains(&modifiers[index])
    }

    /// Moves the code from instruction `first` of `start` on behind a branch.
    fn branch_around(&mut self, guard: Guard, start: BlockId, first: usize) {
        let ended_in = self.block;
        let (inside, after) = (self.function.new_block(), self.function.new_block());
        self.function[ended_in].terminator = Terminator::Jump(after);
        self.function[inside].instructions = self.function[start].instructions.split_off(first);
        self.function[inside].terminator =
            std::mem::replace(&mut self.function[start].terminator, guard.branch(inside, after));
        self.block = after;
    }

    fn commit(&mut self) {
        let mut writes = std::mem::take(&mut self.writes);
        // In `mov.v2.b32 {a, b}, {b, a}` one write must not change what another reads.
        if writes.len() > 1 {
            for index in 0..writes.len() {
                let value = writes[index].1;
                if writes.iter().any(|&(register, _)| value == register.into()) {
                    let ty = self.type_of(value);
                    writes[index].1 = self.value(Op::Move, ty, &[value]);
                }
            }
        }
        let is_shared = |value| writes.iter().filter(|write| write.1 == value).count() > 1;
        let moves: SmallVec<[_; 4]> =
            writes.iter().filter(|&&(register, value)| is_shared(value) || !self.redirect(value, register)).collect();
        for &(register, value) in moves {
            self.assign(register, value);
        }
    }

    /// Saves a move by having the last instruction write `register`, if it is what made the temporary `value`.
    fn redirect(&mut self, value: Operand, register: Register) -> bool {
        let Some(temporary) = value.as_register().filter(|&made| !self.state.is_lasting(made)) else { return false };
        let function = &mut *self.ir.function;
        let Some(last) = function.blocks[self.ir.block.index()].instructions.last_mut() else { return false };
        let position = last.results.iter().position(|&result| result == temporary);
        let Some(position) = position.filter(|_| !last.results.contains(&register)) else { return false };
        last.results[position] = register;
        true
    }
}
