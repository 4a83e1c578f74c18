//! The names and labels that are visible inside a function.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::{Rejection, Result};
use crate::ir::{BlockId, Function, Terminator};
use crate::limits;
use crate::module::{Prototype, SymbolId};
use crate::syntax::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// What the function receives.
    Input,
    /// What the function returns.
    Result,
    /// Declared in the body, for a call.
    Argument,
}

#[derive(Clone, Debug)]
pub(super) enum Named {
    Register(Shape),
    Local {
        shape: Shape,
        frame_offset: u32,
    },
    KernelParameter {
        shape: Shape,
        offset: u32,
    },
    /// Lives in registers, a word in each, unless its address is taken.
    Parameter {
        shape: Shape,
        role: Role,
        frame_offset: Option<u32>,
        declared_at: u32,
    },
    Symbol(SymbolId),
    /// A `.callprototype` or `.calltargets`.
    Prototype(Prototype),
    BranchTargets(Arc<[BlockId]>),
}

/// One name of a declaration, which has several if it is `name<count>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    declaration: u32,
    pub(super) index: u32,
}

struct Entry {
    named: Named,
    count: u32,
    shadowed: Option<u32>,
}

/// A label that is used before it is defined.
#[derive(Clone, Copy)]
struct Wanted {
    placeholder: BlockId,
    offset: u32,
}

#[derive(Default)]
struct Scope<'t> {
    first_entry: u32,
    /// Each name, and whether it is the stem of a range.
    names: Vec<(&'t str, bool)>,
    labels: FxHashMap<Box<str>, BlockId>,
    wanted: FxHashMap<Box<str>, Wanted>,
}

impl Scope<'_> {
    /// Takes over the labels that an inner block lacked. It walks only the smaller of each two tables, so that labels do
    /// not cost more for being deep.
    fn inherit(&mut self, mut wanted: FxHashMap<Box<str>, Wanted>, function: &mut Function) {
        let mut forward = |from: Wanted, to| function[from.placeholder].terminator = Terminator::Jump(to);
        if wanted.len() < self.labels.len() {
            wanted.retain(|name, &mut from| self.labels.get(name).map(|&to| forward(from, to)).is_none());
        } else {
            let found = self.labels.iter().filter_map(|(name, &to)| Some((wanted.remove(name)?, to)));
            found.for_each(|(from, to)| forward(from, to));
        }
        if wanted.len() > self.wanted.len() {
            std::mem::swap(&mut wanted, &mut self.wanted);
        }
        for (name, from) in wanted {
            let kept = self.wanted.entry(name).or_insert(from);
            if kept.placeholder != from.placeholder {
                forward(from, kept.placeholder);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Scopes<'t> {
    entries: Vec<Entry>,
    singles: FxHashMap<&'t str, u32>,
    ranges: FxHashMap<&'t str, u32>,
    innermost: Scope<'t>,
    outer: Vec<Scope<'t>>,
    /// Empty blocks that stood for a label before it was defined. Each jumps to another, or to the real block.
    pub(super) placeholders: Vec<BlockId>,
}

impl<'t> Scopes<'t> {
    pub(super) fn get(&self, key: Key) -> &Named {
        &self.entries[key.declaration as usize].named
    }

    pub(super) fn get_mut(&mut self, key: Key) -> &mut Named {
        &mut self.entries[key.declaration as usize].named
    }

    pub(super) fn find(&self, name: &str) -> Option<Key> {
        let single = if self.singles.is_empty() { None } else { self.singles.get(name) };
        let single = single.map(|&declaration| Key { declaration, index: 0 });
        match (single, self.find_in_range(name)) {
            (Some(single), Some(ranged)) if single.declaration > ranged.declaration => Some(single),
            (single, ranged) => ranged.or(single),
        }
    }

    fn find_in_range(&self, name: &str) -> Option<Key> {
        let (stem, digits) = name.split_at(name.len() - name.bytes().rev().take_while(u8::is_ascii_digit).count());
        let index: u32 = digits.parse().ok()?;
        let mut declaration = *self.ranges.get(stem)?;
        while index >= self.entries[declaration as usize].count {
            declaration = self.entries[declaration as usize].shadowed?;
        }
        Some(Key { declaration, index })
    }

    pub(super) fn declare(&mut self, name: &'t str, count: Option<u32>, named: Named, offset: u32) -> Result<Key> {
        let declaration = self.entries.len() as u32;
        let earlier = match count {
            Some(_) => self.ranges.get(name).copied(),
            None => self.find(name).map(|key| key.declaration),
        };
        if earlier.is_some_and(|earlier| earlier >= self.innermost.first_entry) {
            return Err(Rejection::invalid(offset, format!("`{name}` is declared twice")));
        }
        if self.entries.len() == limits::SYMBOLS {
            return Err(Rejection::invalid(
                offset,
                format!("a function may declare at most {} names", limits::SYMBOLS),
            ));
        }
        let shadowed = if count.is_some() { &mut self.ranges } else { &mut self.singles }.insert(name, declaration);
        self.entries.push(Entry { named, count: count.unwrap_or(1), shadowed });
        self.innermost.names.push((name, count.is_some()));
        Ok(Key { declaration, index: 0 })
    }

    /// How many blocks are open inside the function's own.
    pub(super) fn depth(&self) -> usize {
        self.outer.len()
    }

    pub(super) fn open(&mut self, offset: u32) -> Result<()> {
        if self.outer.len() == limits::NESTING {
            return Err(Rejection::invalid(offset, format!("nesting may be at most {} deep", limits::NESTING)));
        }
        let inner = Scope { first_entry: self.entries.len() as u32, ..Scope::default() };
        self.outer.push(std::mem::replace(&mut self.innermost, inner));
        Ok(())
    }

    /// Hands labels that the block used, and did not define, to the block around it. Returns whether there is one.
    pub(super) fn close(&mut self, function: &mut Function) -> Result<bool> {
        let Some(parent) = self.outer.pop() else {
            let missing = self.innermost.wanted.iter().map(|(name, wanted)| (wanted.offset, name)).min();
            let error = |(offset, name)| Err(Rejection::invalid(offset, format!("there is no label `{name}` here")));
            return missing.map_or(Ok(false), error);
        };
        let closed = std::mem::replace(&mut self.innermost, parent);
        for &(name, is_range) in closed.names.iter().rev() {
            let table = if is_range { &mut self.ranges } else { &mut self.singles };
            if let Some(shadowed) = table.remove(name).and_then(|entry| self.entries[entry as usize].shadowed) {
                table.insert(name, shadowed);
            }
        }
        self.innermost.inherit(closed.wanted, function);
        Ok(true)
    }

    /// The block that a branch to `name` goes to.
    pub(super) fn label(&mut self, name: &str, offset: u32, function: &mut Function) -> BlockId {
        let Scope { labels, wanted, .. } = &self.innermost;
        if let Some(block) = labels.get(name).copied().or_else(|| Some(wanted.get(name)?.placeholder)) {
            return block;
        }
        let placeholder = self.placeholder(function);
        self.innermost.wanted.insert(name.into(), Wanted { placeholder, offset });
        placeholder
    }

    pub(super) fn placeholder(&mut self, function: &mut Function) -> BlockId {
        let block = function.new_block();
        self.placeholders.push(block);
        block
    }

    pub(super) fn define_label(&mut self, name: &str, offset: u32, function: &mut Function) -> Result<BlockId> {
        let block = function.new_block();
        if self.innermost.labels.insert(name.into(), block).is_some() {
            return Err(Rejection::invalid(offset, format!("the label `{name}` is defined twice")));
        }
        if let Some(wanted) = self.innermost.wanted.remove(name) {
            function[wanted.placeholder].terminator = Terminator::Jump(block);
        }
        Ok(block)
    }
}
