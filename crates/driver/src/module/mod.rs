//! Code: modules in a context, libraries in all of them, and the linker that joins several images into one.

mod code;
mod function;
mod library;
mod linker;
mod registers;
mod tuning;
mod variables;

use std::sync::Arc;

use cardless_abi::*;
use cardless_ptx::{Program, VariableKind};
use parking_lot::Mutex;

pub use code::{Code, LoadError, read_file};
pub use function::{Function, StagedLaunch};
pub use library::{Kernel, Library};
pub use linker::Linker;

use crate::context::Context;
use crate::memory::DeviceAddress;
use crate::{Error, Handle, HandleKind, HandleTable, Result, require};
use tuning::Tuning;
use variables::{Managed, Variables};

static MODULES: HandleTable<Module> = HandleTable::new(HandleKind::Module, CUDA_ERROR_INVALID_HANDLE);

/// Code with its variables in one context.
pub struct Module {
    handle: Handle,
    context: Arc<Context>,
    code: Arc<Code>,
    variables: Variables,
    /// The handle of each kernel's function, made when first asked for. `None` once the module is unloaded.
    functions: Mutex<Option<Vec<Handle>>>,
    /// In a library's module, what has been set on each of the library's kernels for this device.
    library_tunings: Option<Arc<[Mutex<Tuning>]>>,
}

impl Module {
    pub fn load(context: &Arc<Context>, code: Code) -> Result<Arc<Self>> {
        let managed = Managed::allocate(code.program(), context.device(), context.handle())?;
        Self::instantiate(context, Arc::new(code), Arc::new(managed), None)
    }

    /// A module whose context has not faulted.
    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        let module = MODULES.get(handle)?;
        module.context.check()?;
        Ok(module)
    }

    /// Waits for the context's work, which may be using the module.
    pub fn unload(&self) -> Result<()> {
        if self.library_tunings.is_some() {
            return Err(Error::new(CUDA_ERROR_NOT_PERMITTED, "the module belongs to a library")
                .with_help("cuLibraryUnload unloads it"));
        }
        self.context.finish_work()?;
        self.release()
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn program(&self) -> &Program {
        self.code.program()
    }

    pub fn function(self: &Arc<Self>, name: &str) -> Result<Arc<Function>> {
        self.function_at(self.code.find_kernel(name)?)
    }

    /// `index` is a kernel's place in the program.
    pub fn function_at(self: &Arc<Self>, index: usize) -> Result<Arc<Function>> {
        let mut functions = self.functions.lock();
        let unloaded = || Error::new(CUDA_ERROR_INVALID_HANDLE, "the module has been unloaded");
        let handle = &mut functions.as_mut().ok_or_else(unloaded)?[index];
        if handle.is_null() {
            *handle = Function::create(self, index)?.handle();
        }
        Function::get(*handle)
    }

    /// The address and size of a global or constant variable.
    pub fn global(&self, name: &str) -> Result<(DeviceAddress, usize)> {
        require!(self.program().find_kernel(name).is_none(), "{name:?} is a kernel, not a variable");
        let (index, variable) = self
            .code
            .find_variable(name, |variable| matches!(variable.kind, VariableKind::Global | VariableKind::Constant))?;
        Ok((DeviceAddress(self.addresses()[index]), variable.bytes as usize))
    }

    pub fn texture_reference(&self, name: &str) -> Result<Handle> {
        self.reference(name, VariableKind::Texture)
    }

    pub fn surface_reference(&self, name: &str) -> Result<Handle> {
        self.reference(name, VariableKind::Surface)
    }

    fn reference(&self, name: &str, kind: VariableKind) -> Result<Handle> {
        Ok(Handle(self.addresses()[self.code.find_variable(name, |variable| variable.kind == kind)?.0]))
    }

    /// Each variable's device address, in the program's order.
    pub(crate) fn addresses(&self) -> &[u64] {
        self.variables.addresses()
    }

    fn instantiate(
        context: &Arc<Context>,
        code: Arc<Code>,
        managed: Arc<Managed>,
        library_tunings: Option<Arc<[Mutex<Tuning>]>>,
    ) -> Result<Arc<Self>> {
        let variables = Variables::allocate(code.program(), context, managed)?;
        let functions = Mutex::new(Some(vec![Handle::NULL; code.program().kernels().len()]));
        let context = context.clone();
        let module =
            MODULES.insert_with(|handle| Self { handle, context, code, variables, functions, library_tunings })?;
        module.context.sweep_if_destroyed(release_all)?;
        Ok(module)
    }

    fn release(&self) -> Result<()> {
        MODULES.remove(self.handle)?;
        let functions = self.functions.lock().take();
        functions.into_iter().flatten().filter(|handle| !handle.is_null()).for_each(Function::destroy);
        self.variables.unmap();
        if self.library_tunings.is_none() {
            self.variables.managed().unmap();
        }
        Ok(())
    }
}

/// Unloads the modules of a context that is being destroyed.
pub(crate) fn release_all(context: &Context) {
    for (_, module) in MODULES.entries() {
        if *module.context == *context {
            // Another thread may have unloaded it first.
            let _ = module.release();
        }
    }
}
