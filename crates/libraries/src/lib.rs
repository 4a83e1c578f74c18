//! `libcardless_libraries.so`: cuBLAS, cuFFT, cuRAND, cuSOLVER, cuSPARSE, NCCL, NVML, and what answers for cuDNN and CUPTI.
//!
//! Programs link with small libraries that have NVIDIA's names (`stand_in.c`), and those call this one.

#[cfg(test)]
mod coverage;
mod cudnn;
mod cupti;

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicPtr, Ordering};

use cardless_library::{Function, Library, Registers};

/// Each library, by the name of its table.
static LIBRARIES: &[(&str, &Library)] = &[
    ("cublas", &cardless_cublas::CUBLAS),
    ("cublasLt", &cardless_cublas::CUBLAS_LT),
    ("cufft", &cardless_cufft::CUFFT),
    ("curand", &cardless_curand::CURAND),
    ("cusolver", &cardless_cusolver::CUSOLVER),
    ("cusparse", &cardless_cusparse::CUSPARSE),
    ("nccl", &cardless_nccl::NCCL),
    ("nvidia-ml", &cardless_nvml::NVML),
    ("cudnn", &cudnn::CUDNN),
    ("cupti", &cupti::CUPTI),
];

/// One symbol of a stand-in.
#[repr(C)]
struct Export {
    /// Null until the first call.
    function: AtomicPtr<Function>,
    name: *const c_char,
}

/// # Safety
/// Only `stand_in.c` calls this, for a call that is valid as the library's manual says.
#[unsafe(no_mangle)]
unsafe extern "C" fn cardless_library_call(table: *const c_char, export: &Export, registers: &Registers) -> usize {
    let mut function = export.function.load(Ordering::Acquire);
    // SAFETY: the names are C strings, a function is never freed, and the caller vouches for the arguments.
    unsafe {
        if function.is_null() {
            let [table, name] = [table, export.name].map(|text| CStr::from_ptr(text).to_string_lossy());
            let (_, library) = LIBRARIES.iter().find(|library| library.0 == table).expect("each stand-in has a table");
            function = Box::into_raw(Box::new(library.function(&name)));
            export.function.store(function, Ordering::Release);
        }
        (*function).call(registers)
    }
}

/// # Safety
/// The arguments are those of a `main`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cardless_nvidia_smi(count: c_int, words: *const *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    let word = |index| unsafe { CStr::from_ptr(*words.add(index)) }.to_string_lossy().into_owned();
    cardless_nvml::smi::run(&(1..count as usize).map(word).collect::<Vec<_>>())
}
