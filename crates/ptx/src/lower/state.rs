//! What lowering knows about the function that it is in.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Bindings;
use super::scope::{Key, Named, Role, Scopes};
use crate::error::{Rejection, Result};
use crate::ir::{self, BlockId, Function, Register};
use crate::limits;
use crate::module::{Contents, Summary, Symbol, SymbolId};
use crate::syntax::{Declaration, Linkage, Shape, Space, Type};

pub(super) struct State<'t> {
    pub(super) module: &'t Contents,
    pub(super) is_kernel: bool,
    /// Absent while checking. The summary is what the check found.
    pub(super) linked: Option<(&'t dyn Bindings, &'t Summary)>,
    /// It reads only declarations.
    pub(super) skims: bool,
    first_nested: SymbolId,
    pub(super) scopes: Scopes<'t>,
    pub(super) summary: Summary,
    /// The body's `.global`, `.const` and `.shared` variables.
    pub(super) nested: Vec<Symbol>,
    /// The one block from which a device function returns.
    pub(super) return_block: BlockId,
    noted: FxHashSet<SymbolId>,
    /// Registers are made on first use. A parameter has one for each word, and anything else only word 0.
    registers: FxHashMap<(Key, u32), Register>,
    /// Indexed by register: whether it outlives the instruction that made it.
    lasting: Vec<bool>,
    carry: Option<Register>,
    argument_bytes: u64,
}

/// The IR type that holds a PTX type. A `.b128` takes two of them.
pub(super) fn storage(ty: Type) -> ir::Type {
    match ty.bits() {
        _ if ty == Type::Pred => ir::Type::Pred,
        ..=32 => ir::Type::B32,
        _ => ir::Type::B64,
    }
}

impl<'t> State<'t> {
    pub(super) fn new(module: &'t Contents, is_kernel: bool, first_nested: SymbolId) -> Self {
        Self {
            module,
            is_kernel,
            linked: None,
            skims: false,
            first_nested,
            scopes: Scopes::default(),
            summary: Summary::default(),
            nested: Vec::new(),
            return_block: BlockId::ENTRY,
            noted: FxHashSet::default(),
            registers: FxHashMap::default(),
            lasting: Vec::new(),
            carry: None,
            argument_bytes: 0,
        }
    }

    pub(super) fn symbol(&self, id: SymbolId) -> &Symbol {
        self.module.symbols.get(id.index()).unwrap_or_else(|| &self.nested[(id.0 - self.first_nested.0) as usize])
    }

    /// The variable or function of the module that `name` means here.
    pub(super) fn find_symbol(&self, name: &str) -> Option<SymbolId> {
        let Some(key) = self.scopes.find(name) else { return self.module.names.get(name).copied() };
        if let Named::Symbol(first) = *self.scopes.get(key) { Some(SymbolId(first.0 + key.index)) } else { None }
    }

    pub(super) fn note_use(&mut self, symbol: SymbolId, line: u32) {
        if self.noted.insert(symbol) {
            self.summary.uses.push((symbol, line));
        }
    }

    /// The first of `count` consecutive registers that belong to `key`.
    pub(super) fn registers(&mut self, function: &mut Function, key: (Key, u32), ty: ir::Type, count: u8) -> Register {
        *self.registers.entry(key).or_insert_with(|| lasting_registers(&mut self.lasting, function, ty, count))
    }

    pub(super) fn register_count(&self) -> usize {
        self.registers.len()
    }

    pub(super) fn carry(&mut self, function: &mut Function) -> Register {
        *self.carry.get_or_insert_with(|| lasting_registers(&mut self.lasting, function, ir::Type::Pred, 1))
    }

    pub(super) fn is_lasting(&self, register: Register) -> bool {
        self.lasting.get(register.index()).is_some_and(|&lasting| lasting)
    }

    pub(super) fn count_argument_bytes(&mut self, bytes: u64, offset: u32) -> Result<()> {
        self.argument_bytes += bytes;
        if self.argument_bytes > limits::ARGUMENT_BYTES {
            let cause = format!("a function may pass at most {} bytes of arguments in all", limits::ARGUMENT_BYTES);
            return Err(Rejection::invalid(offset, cause));
        }
        Ok(())
    }

    pub(super) fn declare(&mut self, function: &mut Function, declaration: Declaration<'t>) -> Result<Key> {
        let Declaration { name, offset, shape, count, .. } = declaration;
        if shape.bytes == 0 {
            return Err(Rejection::invalid(offset, format!("`{name}` needs a length")));
        }
        let named = match shape.space {
            Space::Reg => Named::Register(shape),
            Space::Local => {
                Named::Local { shape, frame_offset: allocate(function, &shape, count.unwrap_or(1), offset)? }
            }
            Space::Param => {
                self.count_argument_bytes(shape.bytes.saturating_mul(count.unwrap_or(1).into()).min(1 << 40), offset)?;
                Named::Parameter { shape, role: Role::Argument, frame_offset: None, declared_at: offset }
            }
            Space::Global | Space::Const | Space::Shared => Named::Symbol(self.hoist(declaration)?),
        };
        self.scopes.declare(name, count, named, offset)
    }

    /// Makes a symbol of the module for each name that `declaration` has, and returns the first.
    fn hoist(&mut self, declaration: Declaration<'t>) -> Result<SymbolId> {
        let first = SymbolId(self.first_nested.0 + self.nested.len() as u32);
        let count = declaration.count.unwrap_or(1) as usize;
        Symbol::check_count(first.index() + count, declaration.offset)?;
        for single in std::iter::repeat_n(declaration, count) {
            let find = |name: &str| self.find_symbol(name).filter(|&id| self.symbol(id).has_fixed_address());
            let symbol = Symbol::variable(single, Linkage::Internal, find)?;
            self.nested.push(symbol);
        }
        Ok(first)
    }
}

fn lasting_registers(lasting: &mut Vec<bool>, function: &mut Function, ty: ir::Type, count: u8) -> Register {
    let first = function.registers.len();
    function.registers.resize(first + usize::from(count), ty);
    lasting.resize(first, false);
    lasting.resize(function.registers.len(), true);
    Register(first as u32)
}

/// The distance between the variables of one `name<count>` declaration.
pub(super) fn stride(shape: &Shape) -> u64 {
    shape.bytes.next_multiple_of(shape.alignment.into())
}

/// Room in the frame for `count` variables.
pub(super) fn allocate(function: &mut Function, shape: &Shape, count: u32, offset: u32) -> Result<u32> {
    let start = function.frame_bytes.next_multiple_of(shape.alignment);
    let end = stride(shape).saturating_mul(count.into()).saturating_add(start.into());
    if end > limits::FRAME_BYTES.into() {
        let cause = format!("a function may have at most {} bytes of local memory", limits::FRAME_BYTES);
        return Err(Rejection::invalid(offset, cause));
    }
    function.frame_bytes = end as u32;
    function.frame_alignment = function.frame_alignment.max(shape.alignment);
    Ok(start)
}
