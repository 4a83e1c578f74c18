//! The C functions of the CUDA driver API: pointers in, status out.
//!
//! Every symbol in the table of `cardless-abi` has an `extern "C"` function here. It converts the arguments, calls the
//! Rust function of the same name in `calls/`, and turns the result into a status. A symbol for which there is none
//! returns `CUDA_ERROR_NOT_SUPPORTED` and says so. Nothing is exported under its C name: `cardless-libcuda` does that.

#![allow(non_snake_case, reason = "functions keep their C names")]

mod arguments;
mod call;
mod calls;
mod describe;
mod entry;
mod image;
mod jit_options;
mod objects;
mod unchecked;

pub use entry::functions::*;
pub use entry::{is_implemented, lookup};
