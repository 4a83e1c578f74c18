//! `libcuda.so.1`, loaded and initialised on first use, as a value with a method for each function.
#![allow(dead_code, clippy::too_many_arguments, reason = "generated from the whole table of functions")]

use std::ffi::{CStr, CString};
use std::sync::OnceLock;
use std::{mem, ptr};

use cardless_abi::*;

use crate::complain;
use crate::error::{Error, Result};

/// The driver's functions, with one meaning for the null stream.
pub(crate) struct Driver {
    /// In the order of [`FUNCTIONS`]. Zero where the driver has no such function.
    addresses: Vec<usize>,
}

struct Library {
    legacy: Driver,
    per_thread: Driver,
}

impl Driver {
    /// The driver, perhaps not initialised, which is enough to ask for its version.
    pub fn loaded() -> Result<&'static Self> {
        Ok(&library()?.legacy)
    }

    /// The initialised driver. With `per_thread`, its null stream is the calling thread's own.
    pub fn initialised(per_thread: bool) -> Result<&'static Self> {
        static INITIALISED: OnceLock<Result> = OnceLock::new();
        let library = library()?;
        // SAFETY: the call takes no pointer.
        (*INITIALISED.get_or_init(|| unsafe { library.legacy.cuInit(0) }))?;
        Ok(if per_thread { &library.per_thread } else { &library.legacy })
    }
}

fn library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    LIBRARY.get_or_init(load).as_ref().ok_or(Error::InsufficientDriver)
}

fn load() -> Option<Library> {
    const NAME: &CStr = c"libcuda.so.1";
    // SAFETY: the name is a C string, and a CUDA driver's constructors ask nothing of their caller.
    let open = |name: &CStr, flags| ptr::NonNull::new(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | flags) });
    let handle =
        open(NAME, libc::RTLD_NOLOAD).or_else(|| open(&beside_this_library(NAME)?, 0)).or_else(|| open(NAME, 0));
    let Some(handle) = handle else {
        complain("cannot load libcuda.so.1", "start the program with `cardless run`");
        return None;
    };
    let find = |symbol: &str, suffix: &str| {
        let name = CString::new([symbol, suffix].concat()).ok()?;
        // SAFETY: the handle is never closed, and the name is a C string.
        Some(unsafe { libc::dlsym(handle.as_ptr(), name.as_ptr()) } as usize).filter(|&address| address != 0)
    };
    let table = |suffixes: &[&str]| {
        let address = |function: &FunctionInfo| suffixes.iter().find_map(|suffix| find(function.symbol, suffix));
        Driver { addresses: FUNCTIONS.iter().map(|function| address(function).unwrap_or(0)).collect() }
    };
    Some(Library { legacy: table(&[""]), per_thread: table(&["_ptsz", "_ptds", ""]) })
}

/// The path of `name` in this library's folder, which holds even if the program has reset `LD_LIBRARY_PATH`.
fn beside_this_library(name: &CStr) -> Option<CString> {
    // SAFETY: `Dl_info` is plain data, and when `dladdr` succeeds its file name is a C string.
    let path = unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        (libc::dladdr(load as *const c_void, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname).to_bytes())?
    };
    let folder = &path[..=path.iter().rposition(|&byte| byte == b'/')?];
    CString::new([folder, name.to_bytes()].concat()).ok()
}

macro_rules! functions {
    ($($symbol:ident($($parameter:ident: $kind:ty),*)
        = $base:ident in $topic:ident since $version:literal $(per_thread_of $legacy:ident)?;)*) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        enum Slot { $($symbol),* }

        impl Driver {
            $(pub unsafe fn $symbol(&self, $($parameter: $kind),*) -> Result {
                type Function = Option<unsafe extern "C" fn($($kind),*) -> CUresult>;
                // SAFETY: the slot holds null or the function of this name, whose arguments the caller vouches for.
                Error::check(unsafe {
                    let function = mem::transmute::<usize, Function>(self.addresses[Slot::$symbol as usize]);
                    function.ok_or(Error::CallRequiresNewerDriver)?($($parameter),*)
                })
            })*
        }

        /// Each driver function as a runtime function, for the many that differ only in name.
        pub(crate) mod forwarded {
            use super::*;
            use crate::{entry::Mode, error::Status};

            $(pub unsafe extern "C" fn $symbol<M: Mode>($($parameter: $kind),*) -> Status {
                // SAFETY: the two functions have the same contract.
                M::run(|cu| unsafe { cu.$symbol($($parameter),*) })
            })*
        }
    };
}

for_each_function!(functions);
