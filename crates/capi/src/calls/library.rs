//! Libraries and their kernels, which belong to no context.

use std::path::Path;

use cardless_driver::module::{Code, Kernel, Library};

use super::check_cache_preference;
use super::function::give_parameter;
use super::module::give_variable;
use super::prelude::*;
use crate::image;
use crate::jit_options::JitOptions;

pub(crate) unsafe fn cuLibraryLoadData(
    out: Out<CUlibrary>,
    image: *const c_void,
    jit_options: List<CUjit_option>,
    jit_values: List<*mut c_void>,
    jit_count: u32,
    options: List<CUlibraryOption>,
    _values: List<*mut c_void>,
    count: u32,
) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe {
        let jit_options = JitOptions::new(jit_count, jit_options, jit_values)?;
        jit_options.report(|| {
            load(
                out,
                options.get(count as usize)?,
                image::read(image).map(|code| code.with_max_registers(jit_options.max_registers())),
            )
        })
    }
}

pub(crate) unsafe fn cuLibraryLoadFromFile(
    out: Out<CUlibrary>,
    path: &Path,
    jit_options: List<CUjit_option>,
    jit_values: List<*mut c_void>,
    jit_count: u32,
    options: List<CUlibraryOption>,
    _values: List<*mut c_void>,
    count: u32,
) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe {
        let jit_options = JitOptions::new(jit_count, jit_options, jit_values)?;
        jit_options.report(|| {
            load(
                out,
                options.get(count as usize)?,
                image::read_file(path).map(|code| code.with_max_registers(jit_options.max_registers())),
            )
        })
    }
}

/// Neither option matters to a loader that has read the whole image by the time it returns.
fn load(out: Out<CUlibrary>, options: &[CUlibraryOption], code: Result<Code>) -> Result<()> {
    require!(options.iter().all(|option| option.0 < CU_LIBRARY_NUM_OPTIONS.0), "an option of the library is unknown");
    out.give(Library::load(code?)?.handle())
}

pub(crate) fn cuLibraryUnload(library: Arc<Library>) -> Result<()> {
    library.unload()
}

pub(crate) fn cuLibraryGetModule(out: Out<CUmodule>, library: Arc<Library>) -> Result<()> {
    out.give(library.module(&Context::current()?)?.handle())
}

pub(crate) fn cuLibraryGetKernel(out: Out<CUkernel>, library: Arc<Library>, name: &str) -> Result<()> {
    out.give(library.kernel(name)?.handle())
}

pub(crate) fn cuLibraryGetKernelCount(count: Out<u32>, library: Arc<Library>) -> Result<()> {
    count.give(library.program().kernels().len() as u32)
}

pub(crate) unsafe fn cuLibraryEnumerateKernels(out: List<CUkernel>, room: u32, library: Arc<Library>) -> Result<()> {
    // SAFETY: the list has `room` places.
    let places = unsafe { out.get_mut(room as usize) }?;
    for (index, place) in places.iter_mut().take(library.program().kernels().len()).enumerate() {
        *place = library.kernel_at(index)?.handle().into_c();
    }
    Ok(())
}

pub(crate) fn cuLibraryGetGlobal(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: Arc<Library>,
    name: &str,
) -> Result<()> {
    give_variable(address, size, library.module(&Context::current()?)?.global(name)?)
}

pub(crate) fn cuLibraryGetManaged(
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: Arc<Library>,
    name: &str,
) -> Result<()> {
    give_variable(address, size, library.managed(name)?)
}

pub(crate) fn cuKernelGetFunction(out: Out<CUfunction>, kernel: Arc<Kernel>) -> Result<()> {
    out.give(kernel.function(&Context::current()?)?.handle())
}

pub(crate) fn cuKernelGetLibrary(out: Out<CUlibrary>, kernel: Arc<Kernel>) -> Result<()> {
    out.give(kernel.library().handle())
}

pub(crate) fn cuKernelGetName(name: Out<*const c_char>, kernel: Arc<Kernel>) -> Result<()> {
    name.give(kernel.c_name().as_ptr())
}

pub(crate) fn cuKernelGetParamInfo(
    kernel: Arc<Kernel>,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result<()> {
    give_parameter(kernel.info(), index, offset, size)
}

pub(crate) fn cuKernelGetAttribute(
    value: Out<i32>,
    attribute: CUfunction_attribute,
    kernel: Arc<Kernel>,
    device: &Device,
) -> Result<()> {
    value.give(kernel.attribute(device, attribute)?)
}

pub(crate) fn cuKernelSetAttribute(
    attribute: CUfunction_attribute,
    value: i32,
    kernel: Arc<Kernel>,
    device: &Device,
) -> Result<()> {
    kernel.set_attribute(device, attribute, value)
}

pub(crate) fn cuKernelSetCacheConfig(_: Arc<Kernel>, preference: CUfunc_cache, _: &Device) -> Result<()> {
    check_cache_preference(preference)
}
