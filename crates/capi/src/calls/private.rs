//! NVIDIA's private interfaces, which are all refused.
//!
//! Its compilers ask for some and carry on without. Its runtime cannot, so when that asks, the user is told which file
//! holds it and what to do.

use std::ffi::CStr;
use std::path::{Path, PathBuf};

use cardless_driver::device::file_holding;
use cardless_driver::log::{self, Level};

use super::prelude::*;

/// The first four bytes of the identifier that NVIDIA's runtime asks for as it starts.
const RUNTIME_INTERFACE: [u8; 4] = [0x6b, 0xd5, 0xfb, 0x6c];

pub(crate) fn cuGetExportTable(table: Out<*const c_void>, identifier: &CUuuid) -> Result<()> {
    table.set(std::ptr::null());
    if identifier.bytes.map(|byte| byte as u8).starts_with(&RUNTIME_INTERFACE) {
        let error = explain(&caller().unwrap_or_else(|| "the program".into()));
        log::failure(Level::Error, "cuGetExportTable", &error);
        crate::unchecked::report("cuGetExportTable", &error);
    }
    Err(Error::not_supported("NVIDIA's private interfaces are not supported"))
}

fn explain(holder: &Path) -> Error {
    let name = holder.file_name().unwrap_or_default().to_string_lossy();
    if cardless_abi::is_closed_library(&name) {
        return Error::not_supported(format!("{name} is one of NVIDIA's closed libraries, which need a real GPU"))
            .with_help("use kernels that are built from source, such as those of Thrust, CUB or CUTLASS");
    }
    let help = if is_loaded(c"libcardless_runtime.so") {
        "its symbol table has been stripped, so it cannot be redirected; do not strip it, or build with `nvcc -cudart shared`"
    } else {
        "start the program with `cardless run`, which redirects it"
    };
    Error::not_supported(format!("{} holds NVIDIA's own CUDA runtime, which cannot run here", holder.display()))
        .with_help(help)
}

/// The file of the nearest function on the stack that is not in this library.
fn caller() -> Option<PathBuf> {
    let mut frames = [std::ptr::null_mut(); 32];
    // SAFETY: the buffer holds that many addresses.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) } as usize;
    let own = file_holding((caller as *const c_void).addr());
    frames[..depth].iter().filter_map(|&frame| file_holding(frame.addr())).find(|file| Some(file) != own.as_ref())
}

fn is_loaded(library: &CStr) -> bool {
    // SAFETY: the name is a C string, and nothing is loaded. The one library asked about is never unloaded anyway.
    !unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
}
