//! PTX functions to IR.
//!
//! Lowering an instruction is also what checks it: it asks a [`Context`] for modifiers and typed operands, and what does
//! not fit, or is left over, is an error. Each function is lowered once to check it, with nothing linked, and again for
//! each kernel that is launched and reaches it.

mod address;
mod body;
mod context;
mod instructions;
mod layout;
mod location;
mod numeric;
mod operands;
mod parameters;
mod scope;
mod state;
mod widths;

pub(crate) use context::Context;
pub(crate) use instructions::{announce_exits, service_wrapper};

use crate::error::{Rejection, Result};
use crate::ir::{Function, FunctionId, Service, VariableId};
use crate::module::{Contents, Summary, Symbol, SymbolId};
use crate::syntax::{Parser, Signature};
use state::State;

/// Where the linker put a variable or a function.
#[derive(Clone, Copy)]
pub(crate) enum Placement {
    Variable(VariableId),
    Shared(u32),
    Function(u64),
}

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    /// Its definition may return nothing where its caller expects a result.
    Function {
        id: FunctionId,
        returns: bool,
    },
    Service(Service),
}

/// What the symbols of one module stand for in one kernel.
pub(crate) trait Bindings {
    fn placement(&self, symbol: SymbolId) -> Placement;
    fn callee(&self, symbol: SymbolId) -> Callee;
    fn static_shared_bytes(&self) -> u32;
    /// Whether some function of the kernel can name the shared memory of another block.
    fn names_other_blocks(&self) -> bool;
    /// Every constant variable of the program, with its size.
    fn constants(&self) -> &[(VariableId, u64)];
    fn module_index(&self) -> u16;
    /// Where the module's source files begin among the program's.
    fn first_file(&self) -> usize;
}

/// Checks the body that `parser` has just entered, or only `skims` its declarations. Also returns the variables that it
/// adds to the module.
pub(crate) fn check<'t>(
    module: &Contents,
    parser: &mut Parser<'t>,
    signature: &Signature<'t>,
    is_kernel: bool,
    skims: bool,
) -> Result<(Summary, Vec<Symbol>)> {
    let mut state = State::new(module, is_kernel, SymbolId(module.symbols.len() as u32));
    state.skims = skims;
    state.summary.frame_bytes = body::lower(&mut state, parser, signature)?.frame_bytes;
    Ok((state.summary, state.nested))
}

/// Checks a function that was skimmed.
pub(crate) fn check_later(module: &Contents, symbol: &Symbol) -> Result<Summary> {
    let (state, function) = read_again(module, symbol, None)?;
    Ok(Summary { frame_bytes: function.frame_bytes, ..state.summary })
}

pub(crate) fn function(module: &Contents, id: SymbolId, bindings: &dyn Bindings) -> Result<Function> {
    let symbol = module.symbol(id);
    let (state, mut function) = read_again(module, symbol, module.summary(id).map(|checked| (bindings, checked)))?;
    function.name = symbol.name.to_string();
    layout::tidy(&mut function, &state.scopes.placeholders);
    numeric::finish(&mut function, !module.header.debug);
    Ok(function)
}

fn read_again<'t>(
    module: &'t Contents,
    symbol: &Symbol,
    linked: Option<(&'t dyn Bindings, &'t Summary)>,
) -> Result<(State<'t>, Function)> {
    let body = symbol.body().ok_or_else(|| Rejection::invalid(symbol.offset, "a function with no body"))?;
    let is_kernel = symbol.as_function().is_some_and(|function| function.tuning.is_some());
    let (_, mut signature) = Parser::new(&module.text, body.signature)?.signature()?;
    let mut statements = Parser::new(&module.text, body.statements)?;
    if is_kernel {
        signature.parameters.extend(module.header.parameters_in_body(&statements)?);
    }
    let mut state = State::new(module, is_kernel, body.first_nested);
    state.linked = linked;
    let function = body::lower(&mut state, &mut statements, &signature)?;
    Ok((state, function))
}
