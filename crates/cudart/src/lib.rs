//! The CUDA runtime API, from 9.2 to 13, on top of `libcuda.so.1`.
//!
//! This is `libcardless_runtime.so`. Programs reach it in two ways, and both end in `table::lookup`:
//!
//! - each `libcudart.so` is a table of jumps into it (`forwarder.c`);
//! - when it is preloaded, `redirect` points any copy of NVIDIA's runtime in the process at it.
//!
//! Devices, memory and streams all live in the driver. The state here is what a program registered (`registry`), the
//! texture references that it bound (`bindings`), and each thread's device and last error. The driver is not loaded until a call needs it.

#![allow(non_snake_case, reason = "the functions have their C names")]

mod bindings;
mod calls;
mod context;
mod driver;
mod entry;
mod error;
mod python_path;
mod redirect;
mod registry;
mod table;
mod types;
mod version;

/// Says on standard error why something cannot work, and what to do about it.
fn complain(cause: impl std::fmt::Display, help: &str) {
    use std::io::Write;
    // A closed standard error is not the program's problem.
    let _ = std::io::stderr().write_all(format!("cardless: {cause}\n  help: {help}\n").as_bytes());
}

fn refuse(feature: &str) -> error::Error {
    let cause = format_args!("{feature} is not supported (cudaErrorNotSupported)");
    complain(cause, "docs/clients.md lists what the runtime leaves out");
    error::Error::NotSupported
}
