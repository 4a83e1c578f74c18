//! How the command asks its driver about the engines. `cuGetProcAddress` finds it as `cardlessDescribe`.

use std::ffi::c_char;

use crate::CUresult;

/// Writes a line about `topic`: `llvm` for the JIT's, or `engines` for those that have run. On failure, the line says
/// why there is no such thing.
pub type Describe = unsafe extern "C" fn(topic: *const c_char, text: *mut c_char, capacity: usize) -> CUresult;
