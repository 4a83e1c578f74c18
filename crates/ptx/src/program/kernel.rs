//! Lowers one kernel with everything that it reaches.

use rustc_hash::FxHashMap;

use super::footprint::{RESERVED_SHARED_BYTES, Reach, SharedLayout};
use super::linker::{Definition, Links};
use super::{KernelInfo, LowerOptions};
use crate::error::Unsupported;
use crate::ir::{self, FunctionId, SharedVariable, VariableId};
use crate::lower::{self, Bindings, Callee, Placement};
use crate::module::SymbolId;

const SHARED_GAP_BYTES: u32 = 256;

pub(super) fn lower(links: &Links, kernel: &KernelInfo, options: LowerOptions) -> Result<ir::Kernel, Unsupported> {
    let reach = Reach::of(links, kernel.definition);
    let shared = SharedLayout::of(links, &reach.variables, if options.for_checker { SHARED_GAP_BYTES } else { 0 });
    let ids = reach.functions.iter().copied().zip((0..).map(FunctionId)).collect();
    let mut bodies = reach.functions.iter().filter_map(|&function| links.summary(function));
    let names_other_blocks = bodies.any(|body| body.names_other_blocks);
    let lower_function = |&definition: &Definition| {
        let module = links.module(definition);
        let bindings =
            KernelBindings { links, shared: &shared, ids: &ids, module: definition.module, names_other_blocks };
        let mut function = match links.service(definition) {
            Some(service) => lower::service_wrapper(&links.symbol(definition).name, service),
            // The function passed its check, so only a limit that linking brings nearer can refuse it now.
            None => lower::function(module, definition.symbol, &bindings).map_err(|rejection| {
                let error = rejection.locate(module.text.as_bytes());
                Unsupported { what: error.cause, line: error.line }
            })?,
        };
        let has_pointer = links.address_taken.binary_search(&definition).is_ok();
        function.address = has_pointer.then(|| links.function_address(definition));
        Ok(function)
    };
    let mut functions = reach.functions.iter().map(lower_function).collect::<Result<Vec<_>, _>>()?;
    if options.for_checker {
        functions.iter_mut().for_each(crate::passes::speculate);
        crate::passes::make_uncached_volatile(&mut functions);
    }
    let mut lowered = ir::Kernel {
        name: kernel.name.clone(),
        functions,
        site_count: 0,
        parameter_bytes: kernel.parameter_bytes,
        shared_variables: shared_variables(links, &reach, &shared),
        dynamic_shared_offset: shared.dynamic_start,
        files: links.modules.iter().flat_map(|module| module.0.files.iter().cloned()).collect(),
        modules: links.modules.iter().map(|module| module.text().clone()).collect(),
    };
    lower::announce_exits(&mut lowered.functions);
    lowered.number_sites();
    Ok(lowered)
}

fn shared_variables(links: &Links, reach: &Reach, shared: &SharedLayout) -> Vec<SharedVariable> {
    let mut bodies = reach.functions.iter().filter_map(|&function| links.summary(function));
    let reserved = SharedVariable { name: "reserved shared memory".into(), offset: 0, bytes: RESERVED_SHARED_BYTES };
    let declared = reach.variables.iter().filter_map(|&variable| {
        let &(offset, bytes) = shared.statics.get(&variable)?;
        Some(SharedVariable { name: links.symbol(variable).name.to_string(), offset, bytes })
    });
    bodies.any(|body| body.uses_reserved_shared).then_some(reserved).into_iter().chain(declared).collect()
}

struct KernelBindings<'a> {
    links: &'a Links,
    shared: &'a SharedLayout,
    ids: &'a FxHashMap<Definition, FunctionId>,
    module: u16,
    names_other_blocks: bool,
}

impl KernelBindings<'_> {
    fn target(&self, symbol: SymbolId) -> Definition {
        self.links.target(Definition { module: self.module, symbol })
    }
}

impl Bindings for KernelBindings<'_> {
    fn placement(&self, symbol: SymbolId) -> Placement {
        let target = self.target(symbol);
        match self.links.variable_id(target) {
            Some(id) => Placement::Variable(id),
            None if self.links.symbol(target).as_function().is_some() => {
                Placement::Function(self.links.function_address(target))
            }
            None => Placement::Shared(self.shared.statics.get(&target).map_or(self.shared.dynamic_start, |at| at.0)),
        }
    }

    fn callee(&self, symbol: SymbolId) -> Callee {
        let target = self.target(symbol);
        let returns = self.links.symbol(target).as_function().is_some_and(|it| !it.prototype.results.is_empty());
        self.links.service(target).map_or_else(|| Callee::Function { id: self.ids[&target], returns }, Callee::Service)
    }

    fn static_shared_bytes(&self) -> u32 {
        self.shared.static_bytes
    }

    fn names_other_blocks(&self) -> bool {
        self.names_other_blocks
    }

    fn constants(&self) -> &[(VariableId, u64)] {
        &self.links.constants
    }

    fn module_index(&self) -> u16 {
        self.module
    }

    fn first_file(&self) -> usize {
        self.links.modules[..self.module.into()].iter().map(|module| module.0.files.len()).sum()
    }
}
