//! Decides what each symbol of each module stands for.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};

use super::builtins;
use crate::error::{Error, ErrorKind, Rejection};
use crate::ir::{Service, VariableId, window};
use crate::module::{Contents, Module, Summary, Symbol, SymbolId};
use crate::syntax::{Linkage, Space};

/// A symbol of one of the modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Definition {
    pub(super) module: u16,
    pub(super) symbol: SymbolId,
}

impl Definition {
    /// Another symbol of the same module.
    pub(super) fn beside(self, symbol: SymbolId) -> Self {
        Self { symbol, ..self }
    }
}

#[derive(Debug)]
pub(super) struct Links {
    pub(super) modules: Vec<Module>,
    /// For each symbol of each module, its definition. One that has none stands for the first declaration of its name.
    targets: Vec<Vec<Definition>>,
    /// Everything that is not in shared memory, in the order of [`VariableId`].
    pub(super) variables: Vec<Definition>,
    /// Those in constant memory, with their sizes.
    pub(super) constants: Vec<(VariableId, u64)>,
    /// The device functions that a pointer may lead to.
    pub(super) address_taken: Vec<Definition>,
    /// How many symbols the process had linked before each module.
    first_symbols: Vec<u64>,
}

impl Links {
    pub(super) fn resolve(mut modules: Vec<Module>) -> Result<Self, Error> {
        let stands_alone = modules.len() == 1;
        modules.extend(builtins::module_for(&modules)?);
        if modules.len() > u16::MAX.into() {
            let cause = format!("at most {} modules can be linked together", u16::MAX);
            return Err(Rejection::invalid(0, cause).locate(&[]));
        }
        if modules.len() > 1 {
            modules.iter().for_each(|module| module.0.check_all());
        }
        static LINKED: AtomicU64 = AtomicU64::new(0);
        let counts = modules.iter().map(|module| module.0.symbols.len() as u64);
        let first_symbols = counts.map(|count| LINKED.fetch_add(count, Ordering::Relaxed)).collect();
        let mut links = Self {
            modules,
            targets: Vec::new(),
            variables: Vec::new(),
            constants: Vec::new(),
            address_taken: Vec::new(),
            first_symbols,
        };
        links.targets = links.find_targets()?;
        let needs_memory = |&definition: &Definition| {
            let symbol = links.symbol(definition);
            let placed = symbol.is_defined() || stands_alone;
            placed && symbol.as_variable().is_some_and(|variable| variable.shape.space != Space::Shared)
        };
        links.variables = links.definitions().filter(needs_memory).collect();
        let shapes = links.variables.iter().filter_map(|&it| Some(links.symbol(it).as_variable()?.shape));
        let constants = shapes.zip(0..).filter(|(shape, _)| shape.space == Space::Const);
        links.constants = constants.map(|(shape, id)| (VariableId(id), shape.bytes)).collect();
        links.address_taken = links.check_references(stands_alone)?;
        Ok(links)
    }

    pub(super) fn module(&self, definition: Definition) -> &Contents {
        &self.modules[usize::from(definition.module)].0
    }

    pub(super) fn symbol(&self, definition: Definition) -> &Symbol {
        self.module(definition).symbol(definition.symbol)
    }

    pub(super) fn summary(&self, function: Definition) -> Option<&Summary> {
        self.module(function).summary(function.symbol)
    }

    pub(super) fn target(&self, of: Definition) -> Definition {
        self.targets[usize::from(of.module)][of.symbol.index()]
    }

    pub(super) fn variable_id(&self, definition: Definition) -> Option<VariableId> {
        self.variables.binary_search(&definition).ok().map(|index| VariableId(index as u32))
    }

    /// No other program's function has the same, so a call through another's pointer faults. It is never zero in its
    /// low word, which is all that a 32-bit pointer keeps.
    pub(super) fn function_address(&self, definition: Definition) -> u64 {
        let number = self.first_symbols[usize::from(definition.module)] + u64::from(definition.symbol.0);
        window::FUNCTION + 16 * (number % u64::from(u32::MAX / 16) + 1)
    }

    /// What the driver supplies in place of a function that no module defines.
    pub(super) fn service(&self, definition: Definition) -> Option<Service> {
        let symbol = self.symbol(definition);
        if symbol.is_defined() || symbol.as_function().is_none() { None } else { builtins::service(&symbol.name) }
    }

    pub(super) fn is_exported(&self, definition: Definition) -> bool {
        self.symbol(definition).linkage != Linkage::Internal
    }

    pub(super) fn is_at_module_scope(&self, definition: Definition) -> bool {
        self.module(definition).names.get(&self.symbol(definition).name) == Some(&definition.symbol)
    }

    fn symbols(&self) -> impl Iterator<Item = Definition> {
        let of_module = |(contents, module): (&Module, u16)| {
            contents.0.symbol_ids().map(move |symbol| Definition { module, symbol })
        };
        self.modules.iter().zip(0..).flat_map(of_module)
    }

    /// The symbols that stand for themselves.
    pub(super) fn definitions(&self) -> impl Iterator<Item = Definition> {
        self.symbols().filter(|&symbol| self.target(symbol) == symbol)
    }

    pub(super) fn error(&self, kind: ErrorKind, about: Definition, cause: &str) -> Error {
        let symbol = self.symbol(about);
        let module = if self.modules.len() > 1 { format!(" (in module {})", about.module + 1) } else { String::new() };
        let rejection = Rejection::new(kind, symbol.offset, format!("`{}` {cause}{module}", symbol.name));
        rejection.locate(self.module(about).text.as_bytes())
    }

    fn find_targets(&self) -> Result<Vec<Vec<Definition>>, Error> {
        let strength = |definition| {
            let symbol = self.symbol(definition);
            let common_bytes =
                symbol.as_variable().filter(|_| symbol.linkage == Linkage::Common).map(|it| it.shape.bytes);
            (symbol.is_defined(), symbol.linkage, common_bytes)
        };
        let mut exported = FxHashMap::<&str, Definition>::default();
        for candidate in self.symbols().filter(|&symbol| self.is_exported(symbol)) {
            let symbol = self.symbol(candidate);
            let best = exported.entry(&symbol.name).or_insert(candidate);
            let other = self.symbol(*best);
            let agree = other.agrees_with(symbol) || other.adds_a_result_to(symbol) || symbol.adds_a_result_to(other);
            if *best != candidate && !agree {
                return Err(self.error(ErrorKind::Invalid, candidate, "is declared differently in another module"));
            }
            if *best != candidate && [*best, candidate].map(strength) == [(true, Linkage::Visible, None); 2] {
                return Err(self.error(ErrorKind::Invalid, candidate, "is also defined in another module"));
            }
            if strength(candidate) > strength(*best) {
                *best = candidate;
            }
        }
        let by_name = |symbol| if self.is_exported(symbol) { exported[&*self.symbol(symbol).name] } else { symbol };
        let alias = |symbol: Definition| Some(symbol.beside(self.symbol(symbol).as_function()?.alias?));
        let mut targets = vec![Vec::new(); self.modules.len()];
        for symbol in self.symbols() {
            let target = alias(by_name(symbol)).map_or(by_name(symbol), by_name);
            if alias(target).is_some() {
                return Err(self.error(ErrorKind::Invalid, symbol, "is an alias of an alias"));
            }
            targets[usize::from(symbol.module)].push(target);
        }
        Ok(targets)
    }

    /// Checks that all that is used exists, and returns the device functions whose address is taken. Among several
    /// modules, a function that nothing leads to may use what is missing.
    fn check_references(&self, stands_alone: bool) -> Result<Vec<Definition>, Error> {
        let is_device_function =
            |definition| self.symbol(definition).as_function().is_some_and(|it| it.tuning.is_none());
        let mut users: Vec<_> = self.definitions().filter(|&it| stands_alone || !is_device_function(it)).collect();
        let mut seen: FxHashSet<_> = users.iter().copied().collect();
        let (mut next, mut address_taken) = (0, BTreeSet::new());
        while let Some(&user) = users.get(next) {
            next += 1;
            let symbol = self.symbol(user);
            if symbol.linkage == Linkage::Internal && !symbol.is_defined() {
                return Err(self.error(ErrorKind::Unresolved, user, "is declared without .extern, and never defined"));
            }
            for (used, takes_address) in symbol.references() {
                let target = self.existing_target(user.beside(used))?;
                users.extend(seen.insert(target).then_some(target));
                address_taken.extend((takes_address && is_device_function(target)).then_some(target));
            }
        }
        Ok(address_taken.into_iter().collect())
    }

    fn existing_target(&self, used: Definition) -> Result<Definition, Error> {
        let target = self.target(used);
        let symbol = self.symbol(target);
        let exists = symbol.is_defined()
            || match symbol.as_variable() {
                Some(variable) => variable.shape.space == Space::Shared || self.variable_id(target).is_some(),
                None => self.service(target).is_some() || builtins::is_device_runtime(&symbol.name),
            };
        if exists {
            Ok(target)
        } else {
            Err(self.error(ErrorKind::Unresolved, used, "is used, and no module defines it"))
        }
    }
}
