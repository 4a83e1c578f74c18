//! `cardlessDescribe`, which `cardless doctor` and `cardless demo` call.

use std::ffi::{CStr, c_char};

use cardless_abi::*;
use cardless_exec::{compiler, has_compiled, has_interpreted};

pub(crate) const DESCRIBE: Describe = describe;

unsafe extern "C" fn describe(topic: *const c_char, text: *mut c_char, capacity: usize) -> CUresult {
    // SAFETY: the caller passes a C string.
    let answer = match unsafe { CStr::from_ptr(topic) }.to_bytes() {
        b"llvm" => compiler().map(|library| {
            let [major, minor, patch] = library.version;
            format!("{major}.{minor}.{patch}, {}", library.path.display())
        }),
        b"engines" => Ok(match (has_compiled(), has_interpreted()) {
            (true, true) => "jit and interpreter".into(),
            (true, false) => "jit".into(),
            (false, _) => "interpreter".into(),
        }),
        _ => Err("no such topic".into()),
    };
    let (Ok(line) | Err(line)) = &answer;
    // SAFETY: the caller's buffer has that capacity, and the precision keeps the read within `line`.
    unsafe { libc::snprintf(text, capacity, c"%.*s".as_ptr(), line.len() as i32, line.as_ptr()) };
    if answer.is_ok() { CUDA_SUCCESS } else { CUDA_ERROR_NOT_FOUND }
}
