//! Loading modules, and finding what is in them.

use std::path::Path;

use cardless_driver::graph::capture;
use cardless_driver::module::{Code, Module};

use super::prelude::*;
use crate::image;
use crate::jit_options::JitOptions;

pub(crate) fn cuModuleLoad(out: Out<CUmodule>, path: &Path) -> Result<()> {
    load(out, || image::read_file(path))
}

pub(crate) unsafe fn cuModuleLoadData(out: Out<CUmodule>, image: *const c_void) -> Result<()> {
    // SAFETY: the program's promise.
    load(out, || unsafe { image::read(image) })
}

pub(crate) use cuModuleLoadData as cuModuleLoadFatBinary;

pub(crate) unsafe fn cuModuleLoadDataEx(
    out: Out<CUmodule>,
    image: *const c_void,
    count: u32,
    options: List<CUjit_option>,
    values: List<*mut c_void>,
) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe {
        let options = JitOptions::new(count, options, values)?;
        options.report(|| load(out, || Ok(image::read(image)?.with_max_registers(options.max_registers()))))
    }
}

fn load(out: Out<CUmodule>, code: impl FnOnce() -> Result<Code>) -> Result<()> {
    let context = Context::current()?;
    out.give(Module::load(&context, code()?)?.handle())
}

pub(crate) fn cuModuleUnload(module: Arc<Module>) -> Result<()> {
    capture::check_unsafe_call()?;
    module.unload()
}

/// In either mode, every kernel is checked when its module is loaded, and translated when it is first launched.
pub(crate) fn cuModuleGetLoadingMode(mode: Out<CUmoduleLoadingMode>) -> Result<()> {
    mode.give(cardless_driver::environment::get().module_loading)
}

pub(crate) fn cuModuleGetFunction(out: Out<CUfunction>, module: Arc<Module>, name: &str) -> Result<()> {
    out.give(module.function(name)?.handle())
}

pub(crate) fn cuModuleGetFunctionCount(count: Out<u32>, module: Arc<Module>) -> Result<()> {
    count.give(module.program().kernels().len() as u32)
}

pub(crate) unsafe fn cuModuleEnumerateFunctions(out: List<CUfunction>, room: u32, module: Arc<Module>) -> Result<()> {
    // SAFETY: the list has `room` places.
    let places = unsafe { out.get_mut(room as usize) }?;
    for (index, place) in places.iter_mut().take(module.program().kernels().len()).enumerate() {
        *place = module.function_at(index)?.handle().into_c();
    }
    Ok(())
}

pub(crate) fn cuModuleGetGlobal_v2(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    module: Arc<Module>,
    name: &str,
) -> Result<()> {
    give_variable(address, size, module.global(name)?)
}

pub(super) fn give_variable(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    variable: (DeviceAddress, usize),
) -> Result<()> {
    require!(address.is_some() || size.is_some(), "both results are null");
    set_optional(address, variable.0);
    set_optional(size, variable.1);
    Ok(())
}
