//! The variables and functions of one module.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

use crate::error::{Rejection, Result, Unsupported};
use crate::limits;
use crate::syntax::{Declaration, Linkage, Position, Shape, Signature, Slot, Space};

/// An index into a module's symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SymbolId(pub(crate) u32);

impl SymbolId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
pub(crate) struct Symbol {
    pub(crate) name: Box<str>,
    pub(crate) linkage: Linkage,
    /// Where it is declared in the text.
    pub(crate) offset: u32,
    pub(crate) kind: SymbolKind,
}

#[derive(Debug)]
pub(crate) enum SymbolKind {
    Variable(VariableSymbol),
    Function(Box<FunctionSymbol>),
}

#[derive(Debug)]
pub(crate) struct VariableSymbol {
    pub(crate) shape: Shape,
    pub(crate) managed: bool,
    pub(crate) contents: Arc<Vec<u8>>,
    pub(crate) addresses: Vec<(Slot, SymbolId)>,
    pub(crate) fields: Vec<(String, String)>,
}

#[derive(Debug)]
pub(crate) struct FunctionSymbol {
    /// Present for a kernel.
    pub(crate) tuning: Option<Tuning>,
    pub(crate) prototype: Prototype,
    pub(crate) body: Option<Body>,
    /// The function that `.alias` makes this another name for.
    pub(crate) alias: Option<SymbolId>,
}

/// What a kernel's directives ask of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tuning {
    /// `.maxntid`. Only the product is a limit.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_threads: Option<[u32; 3]>,
    /// `.minnctapersm`
    pub min_blocks: Option<u32>,
    /// `.maxnreg`
    pub max_registers: Option<u32>,
    /// `.reqnctapercluster`
    pub required_cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`
    pub max_cluster_blocks: Option<u32>,
    /// `.explicitcluster`
    pub needs_cluster: bool,
    /// `.blocksareclusters`
    pub grid_counts_clusters: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Prototype {
    pub(crate) results: Arc<[Shape]>,
    pub(crate) parameters: Arc<[Shape]>,
}

impl Prototype {
    pub(crate) fn of(signature: &Signature<'_>) -> Self {
        let shapes = |list: &[Declaration<'_>]| list.iter().map(|declaration| declaration.shape).collect();
        Self { results: shapes(&signature.results), parameters: shapes(&signature.parameters) }
    }

    /// Whether both pass the same bytes.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let same = |a: &[Shape], b: &[Shape]| a.iter().map(|a| a.bytes).eq(b.iter().map(|b| b.bytes));
        same(&self.results, &other.results) && same(&self.parameters, &other.parameters)
    }
}

/// What checking a function's body found. The body itself is read again from the text when a kernel needs it.
#[derive(Debug)]
pub(crate) struct Body {
    pub(crate) signature: Position,
    /// Just after the opening brace.
    pub(crate) statements: Position,
    /// Variables that the body declares in `.global`, `.const` and `.shared` are the module's symbols from here on.
    pub(crate) first_nested: SymbolId,
    /// Empty while the body has only been skimmed.
    pub(crate) summary: OnceLock<Summary>,
}

#[derive(Debug, Default)]
pub(crate) struct Summary {
    /// Each variable that the body names and each function that it calls, with the line of the first use.
    pub(crate) uses: Vec<(SymbolId, u32)>,
    pub(crate) function_addresses: Vec<SymbolId>,
    pub(crate) calls_indirectly: bool,
    pub(crate) uses_reserved_shared: bool,
    pub(crate) names_other_blocks: bool,
    /// Parameters whose address is taken, by their offset in the text.
    pub(crate) addressed_parameters: FxHashSet<u32>,
    pub(crate) frame_bytes: u32,
    pub(crate) statement_count: usize,
    pub(crate) unsupported: Option<Unsupported>,
}

impl Symbol {
    /// Whether a module may have `count` symbols.
    pub(crate) fn check_count(count: usize, offset: u32) -> Result<()> {
        if count <= limits::SYMBOLS {
            return Ok(());
        }
        Err(Rejection::invalid(
            offset,
            format!("a module may have at most {} variables and functions", limits::SYMBOLS),
        ))
    }

    /// `find` resolves the names in the initial value.
    pub(crate) fn variable(
        declaration: Declaration<'_>,
        linkage: Linkage,
        find: impl Fn(&str) -> Option<SymbolId>,
    ) -> Result<Self> {
        let Declaration { name, offset, shape, managed, initializer, .. } = declaration;
        let broken_rule = match linkage {
            Linkage::Extern => initializer.as_ref().map(|_| "is .extern, so it cannot have an initial value"),
            _ if shape.bytes == 0 => Some("needs a length, since it is not .extern"),
            Linkage::Common if shape.space != Space::Global => Some("is .common, so it must be in .global"),
            _ => None,
        };
        if let Some(rule) = broken_rule {
            return Err(Rejection::invalid(offset, format!("`{name}` {rule}")));
        }
        let initializer = *initializer.unwrap_or_default();
        let addresses = initializer.addresses.iter().map(|&(slot, name, offset)| {
            let cause = || format!("`{name}` is not a function or a .global or .const variable declared before here");
            Ok((slot, find(name).ok_or_else(|| Rejection::invalid(offset, cause()))?))
        });
        let variable = VariableSymbol {
            shape,
            managed,
            addresses: addresses.collect::<Result<_>>()?,
            fields: initializer.fields.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            contents: Arc::new(initializer.bytes),
        };
        Ok(Self { name: name.into(), linkage, offset, kind: SymbolKind::Variable(variable) })
    }

    pub(crate) fn as_variable(&self) -> Option<&VariableSymbol> {
        match &self.kind {
            SymbolKind::Variable(variable) => Some(variable),
            SymbolKind::Function(_) => None,
        }
    }

    pub(crate) fn as_function(&self) -> Option<&FunctionSymbol> {
        match &self.kind {
            SymbolKind::Function(function) => Some(function),
            SymbolKind::Variable(_) => None,
        }
    }

    pub(crate) fn body(&self) -> Option<&Body> {
        self.as_function()?.body.as_ref()
    }

    /// The symbols that its checked body or its initial value names, and for each whether its address is what is wanted.
    pub(crate) fn references(&self) -> impl Iterator<Item = (SymbolId, bool)> {
        let in_contents =
            self.as_variable().into_iter().flat_map(|it| &it.addresses).map(|&(_, symbol)| (symbol, true));
        let in_body = self.body().and_then(|body| body.summary.get()).into_iter().flat_map(|summary| {
            let addresses = summary.function_addresses.iter().map(|&symbol| (symbol, true));
            addresses.chain(summary.uses.iter().map(|&(symbol, _)| (symbol, false)))
        });
        in_contents.chain(in_body)
    }

    pub(crate) fn is_defined(&self) -> bool {
        match &self.kind {
            SymbolKind::Variable(_) => self.linkage != Linkage::Extern,
            SymbolKind::Function(function) => function.body.is_some() || function.alias.is_some(),
        }
    }

    /// Whether an initial value may hold its address.
    pub(crate) fn has_fixed_address(&self) -> bool {
        self.as_variable().is_none_or(|variable| variable.shape.space != Space::Shared)
    }

    /// Whether this declares, with a result, a function that `other` defines without one. Numba declares every `void`
    /// function of C so, and relies on link-time optimisation to reconcile the two.
    pub(crate) fn adds_a_result_to(&self, other: &Self) -> bool {
        let (Some(declared), Some(defined)) = (self.as_function(), other.as_function()) else { return false };
        let without_result = Prototype { results: Arc::default(), parameters: declared.prototype.parameters.clone() };
        let are_device_functions = declared.tuning.is_none() && defined.tuning.is_none();
        are_device_functions
            && !self.is_defined()
            && other.is_defined()
            && without_result.agrees_with(&defined.prototype)
    }

    /// Whether both can be declarations of one thing.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (SymbolKind::Variable(a), SymbolKind::Variable(b)) => {
                let (a, b) = (a.shape, b.shape);
                let any_size = a.bytes == 0 || b.bytes == 0 || [self.linkage, other.linkage].contains(&Linkage::Common);
                (a.space, a.opaque) == (b.space, b.opaque) && (a.bytes == b.bytes || any_size)
            }
            (SymbolKind::Function(a), SymbolKind::Function(b)) => {
                a.tuning.is_some() == b.tuning.is_some() && a.prototype.agrees_with(&b.prototype)
            }
            _ => false,
        }
    }
}
