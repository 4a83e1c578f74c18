//! The linker.

use std::path::Path;

use cardless_driver::module::{self, Linker};

use super::prelude::*;
use crate::image;
use crate::jit_options::JitOptions;

pub(crate) unsafe fn cuLinkCreate_v2(
    count: u32,
    options: List<CUjit_option>,
    values: List<*mut c_void>,
    out: Out<CUlinkState>,
) -> Result<()> {
    Context::current()?;
    // SAFETY: both lists have `count` elements, and the program keeps them valid while the linker lives.
    unsafe {
        let options = JitOptions::new(count, options, values)?;
        options.report(|| {
            let linker = Linker::create(move |failure, time| options.write(failure, time))?;
            linker.limit_registers(options.max_registers());
            out.give(linker.handle())
        })
    }
}

pub(crate) unsafe fn cuLinkAddData_v2(
    linker: Arc<Linker>,
    kind: CUjitInputType,
    data: *mut c_void,
    size: usize,
    _name: *const c_char,
    count: u32,
    options: List<CUjit_option>,
    values: List<*mut c_void>,
) -> Result<()> {
    require!(size > 0, "the input is empty");
    check_kind(kind)?;
    // SAFETY: the program's promise.
    unsafe {
        linker.limit_registers(JitOptions::new(count, options, values)?.max_registers());
        let parts = image::parts_within(List::new(data.cast::<u8>(), "data").get(size)?)?;
        linker.logging(|| parts.into_iter().try_for_each(|part| linker.add(part)))
    }
}

pub(crate) unsafe fn cuLinkAddFile_v2(
    linker: Arc<Linker>,
    kind: CUjitInputType,
    path: &Path,
    count: u32,
    options: List<CUjit_option>,
    values: List<*mut c_void>,
) -> Result<()> {
    check_kind(kind)?;
    // SAFETY: the program's promise.
    unsafe {
        linker.limit_registers(JitOptions::new(count, options, values)?.max_registers());
        linker.logging(|| linker.add(&module::read_file(path)?))
    }
}

pub(crate) use {
    cuLinkAddData_v2 as cuLinkAddData, cuLinkAddFile_v2 as cuLinkAddFile, cuLinkCreate_v2 as cuLinkCreate,
};

pub(crate) fn cuLinkComplete(linker: Arc<Linker>, image: Out<*mut c_void>, size: Option<Out<usize>>) -> Result<()> {
    let linked = linker.logging(|| linker.complete())?;
    set_optional(size, linked.len());
    image.give(linked.cast::<c_void>().cast_mut())
}

pub(crate) fn cuLinkDestroy(linker: Handle) -> Result<()> {
    Linker::destroy(linker)
}

/// An input's contents say what it is. So an earlier result of this linker may come back labelled as a cubin.
fn check_kind(kind: CUjitInputType) -> Result<()> {
    if kind == CU_JIT_INPUT_NVVM {
        return Err(Error::not_supported("only PTX can be linked, not NVVM IR").with_help("compile without -dlto"));
    }
    require!(kind.0 < CU_JIT_NUM_INPUT_TYPES.0, "{} is no kind of input", kind.0);
    Ok(())
}
