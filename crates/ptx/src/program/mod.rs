//! Modules linked into a program, and its kernels lowered one at a time.

mod builtins;
mod device_calls;
mod footprint;
mod kernel;
mod linker;
mod variable;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

pub use device_calls::{DeviceCall, STATUS_BITS};
pub use footprint::Footprint;
pub(crate) use footprint::RESERVED_SHARED_BYTES;
pub use variable::{Variable, VariableKind};

use crate::error::{Error, Unsupported};
use crate::ir::{self, VariableId};
use crate::module::{Header, Module, Tuning};
use crate::syntax::Shape;
use linker::{Definition, Links};

/// Where one of a kernel's parameters lies among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub offset: u32,
    pub bytes: u32,
}

/// What a launch needs to know of a kernel before it is lowered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelInfo {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub parameter_bytes: u32,
    pub tuning: Tuning,
    /// That of the kernel's module.
    pub header: Header,
    definition: Definition,
    footprint: OnceLock<Footprint>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LowerOptions {
    /// Leaves unused bytes around each shared variable, so that an overrun lands in no other. Turns branches over
    /// arithmetic into selects, so that an undefined condition only makes their results undefined. Makes `.cg` volatile.
    pub for_checker: bool,
}

/// Modules with every name resolved.
#[derive(Debug)]
pub struct Program {
    links: Links,
    variables: Vec<Variable>,
    kernels: Vec<KernelInfo>,
    variable_names: FxHashMap<Box<str>, VariableId>,
    kernel_names: FxHashMap<Box<str>, usize>,
}

impl Program {
    /// A program of one module.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::link(vec![Module::parse(bytes)?])
    }

    /// Resolves `.extern` names to `.visible` definitions, or failing that to `.common` and `.weak` ones. In a module
    /// that stands alone, an `.extern` variable is its own definition.
    pub fn link(modules: Vec<Module>) -> Result<Self, Error> {
        let links = Links::resolve(modules)?;
        let variables = links.variables.iter().filter_map(|&definition| Variable::new(&links, definition)).collect();
        let kernels = links.definitions().filter_map(|definition| KernelInfo::new(&links, definition)).collect();
        let (variable_names, kernel_names) = Default::default();
        let mut program = Self { links, variables, kernels, variable_names, kernel_names };
        program.index_names();
        program.check_shared_memory()?;
        Ok(program)
    }

    /// Where modules use one name for several things, the host gets the one that they export, or else the first.
    fn index_names(&mut self) {
        for exported in [true, false] {
            let in_turn = |definition| self.links.is_exported(definition) == exported;
            for (&definition, id) in self.links.variables.iter().zip(0..) {
                if in_turn(definition) && self.links.is_at_module_scope(definition) {
                    self.variable_names.entry(self.links.symbol(definition).name.clone()).or_insert(VariableId(id));
                }
            }
            for (index, kernel) in self.kernels.iter().enumerate().filter(|(_, kernel)| in_turn(kernel.definition)) {
                self.kernel_names.entry(kernel.name.as_str().into()).or_insert(index);
            }
        }
    }

    /// Indexed by [`VariableId`].
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    pub fn find_variable(&self, name: &str) -> Option<VariableId> {
        self.variable_names.get(name).copied()
    }

    pub fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    /// An index into [`Self::kernels`].
    pub fn find_kernel(&self, name: &str) -> Option<usize> {
        self.kernel_names.get(name).copied()
    }

    /// The index of the kernel that a pointer in this program leads to.
    pub fn kernel_at(&self, address: u64) -> Option<usize> {
        self.kernels.binary_search_by_key(&address, |kernel| self.links.function_address(kernel.definition)).ok()
    }

    /// What a kernel uses, with everything that it may call. Found on first use, without lowering.
    pub fn footprint(&self, kernel: usize) -> &Footprint {
        let kernel = &self.kernels[kernel];
        kernel.footprint.get_or_init(|| Footprint::of(&self.links, kernel))
    }

    /// The kernel with every function that it may call, in register form.
    pub fn lower(&self, kernel: usize, options: LowerOptions) -> Result<ir::Kernel, Unsupported> {
        match &self.footprint(kernel).unsupported {
            Some(unsupported) => Err(unsupported.clone()),
            None => kernel::lower(&self.links, &self.kernels[kernel], options),
        }
    }

    fn check_shared_memory(&self) -> Result<(), Error> {
        self.kernels.iter().try_for_each(|kernel| footprint::check_own_shared_memory(&self.links, kernel))
    }
}

impl KernelInfo {
    fn new(links: &Links, definition: Definition) -> Option<Self> {
        let symbol = links.symbol(definition);
        let function = symbol.as_function().filter(|function| function.body.is_some())?;
        let tuning = function.tuning?;
        let (parameters, parameter_bytes) = lay_out_parameters(&function.prototype.parameters);
        let (name, header) = (symbol.name.to_string(), links.module(definition).header);
        Some(Self { name, parameters, parameter_bytes, tuning, header, definition, footprint: OnceLock::new() })
    }
}

/// Also returns where the last one ends, which stops growing once it is far past any limit.
pub(crate) fn lay_out_parameters(shapes: &[Shape]) -> (Vec<Parameter>, u32) {
    const FAR: u32 = 1 << 30;
    let mut end = 0u32;
    let place = |shape: &Shape| {
        let parameter =
            Parameter { offset: end.next_multiple_of(shape.alignment), bytes: shape.bytes.min(FAR.into()) as u32 };
        end = FAR.min(parameter.offset + parameter.bytes);
        parameter
    };
    (shapes.iter().map(place).collect(), end)
}
