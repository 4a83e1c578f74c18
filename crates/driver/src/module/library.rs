//! Libraries: code that is loaded once, and becomes a module in each context that uses it.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use cardless_abi::*;
use cardless_ptx::{KernelInfo, Program};
use parking_lot::Mutex;

use super::variables::Managed;
use super::{Code, Function, Module, Tuning};
use crate::context::Context;
use crate::device::Device;
use crate::memory::DeviceAddress;
use crate::{Error, Handle, HandleKind, HandleTable, Result, stream};

static LIBRARIES: HandleTable<Library> = HandleTable::new(HandleKind::Library, CUDA_ERROR_INVALID_HANDLE);
static KERNELS: HandleTable<Kernel> = HandleTable::new(HandleKind::Kernel, CUDA_ERROR_INVALID_HANDLE);

pub struct Library {
    handle: Handle,
    code: Arc<Code>,
    managed: Arc<Managed>,
    /// For each device, what can be set on each kernel.
    tunings: Vec<OnceLock<Arc<[Mutex<Tuning>]>>>,
    /// `None` once the library is unloaded.
    parts: Mutex<Option<Parts>>,
}

struct Parts {
    modules: Vec<Arc<Module>>,
    /// Each kernel's handle, made when first asked for.
    kernels: Vec<Handle>,
}

/// A kernel of a library, in no context.
pub struct Kernel {
    handle: Handle,
    library: Arc<Library>,
    index: usize,
}

impl Library {
    pub fn load(code: Code) -> Result<Arc<Self>> {
        let managed = Arc::new(Managed::allocate(code.program(), Device::get(0)?, Handle::NULL)?);
        let parts = Parts { modules: Vec::new(), kernels: vec![Handle::NULL; code.program().kernels().len()] };
        Ok(LIBRARIES.insert_with(|handle| Self {
            handle,
            code: Arc::new(code),
            managed,
            tunings: Device::all().iter().map(|_| OnceLock::new()).collect(),
            parts: Mutex::new(Some(parts)),
        })?)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(LIBRARIES.get(handle)?)
    }

    /// Waits for the work of each context that has used the library.
    pub fn unload(&self) -> Result<()> {
        stream::check_may_wait()?;
        LIBRARIES.remove(self.handle)?;
        let Parts { modules, kernels } = self.parts.lock().take().ok_or_else(unloaded)?;
        kernels.into_iter().for_each(|kernel| drop(KERNELS.remove(kernel)));
        for module in modules {
            module.context.finish_work()?;
            // The end of its context may have come first.
            let _ = module.release();
        }
        self.managed.unmap();
        Ok(())
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn program(&self) -> &Program {
        self.code.program()
    }

    /// The library's module in `context`, which is loaded there if this is its first use.
    pub fn module(&self, context: &Arc<Context>) -> Result<Arc<Module>> {
        let mut parts = self.parts.lock();
        let modules = &mut parts.as_mut().ok_or_else(unloaded)?.modules;
        if let Some(module) = modules.iter().find(|module| module.context() == context) {
            return Ok(module.clone());
        }
        modules.retain(|module| !module.context.is_destroyed());
        let tunings = self.tunings(context.device()).clone();
        let module = Module::instantiate(context, self.code.clone(), self.managed.clone(), Some(tunings))?;
        modules.push(module.clone());
        Ok(module)
    }

    pub fn kernel(self: &Arc<Self>, name: &str) -> Result<Arc<Kernel>> {
        self.kernel_at(self.code.find_kernel(name)?)
    }

    /// `index` is a kernel's place in the program.
    pub fn kernel_at(self: &Arc<Self>, index: usize) -> Result<Arc<Kernel>> {
        let mut parts = self.parts.lock();
        let handle = &mut parts.as_mut().ok_or_else(unloaded)?.kernels[index];
        if handle.is_null() {
            *handle = KERNELS.insert_with(|handle| Kernel { handle, library: self.clone(), index })?.handle;
        }
        Kernel::get(*handle)
    }

    /// The address and size of a managed variable.
    pub fn managed(&self, name: &str) -> Result<(DeviceAddress, usize)> {
        let (index, variable) = self.code.find_variable(name, |variable| variable.managed)?;
        Ok((self.managed.find(index).ok_or_else(unloaded)?.address(), variable.bytes as usize))
    }

    fn tunings(&self, device: &Device) -> &Arc<[Mutex<Tuning>]> {
        self.tunings[device.ordinal()]
            .get_or_init(|| self.program().kernels().iter().map(|_| Mutex::default()).collect())
    }
}

impl Kernel {
    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(KERNELS.get(handle)?)
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn library(&self) -> &Arc<Library> {
        &self.library
    }

    pub fn info(&self) -> &KernelInfo {
        &self.library.program().kernels()[self.index]
    }

    pub fn c_name(&self) -> &CStr {
        self.library.code.c_name(self.index)
    }

    pub fn function(&self, context: &Arc<Context>) -> Result<Arc<Function>> {
        self.library.module(context)?.function_at(self.index)
    }

    pub fn attribute(&self, device: &Device, attribute: CUfunction_attribute) -> Result<i32> {
        let tuning = *self.library.tunings(device)[self.index].lock();
        tuning.get(&self.library.code, self.index, attribute)
    }

    pub fn set_attribute(&self, device: &Device, attribute: CUfunction_attribute, value: i32) -> Result<()> {
        self.library.tunings(device)[self.index].lock().set(self.library.program(), self.index, attribute, value)
    }
}

fn unloaded() -> Error {
    Error::new(CUDA_ERROR_INVALID_HANDLE, "the library has been unloaded")
}
