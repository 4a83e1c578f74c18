//! The driver that the command carries, loaded into the command itself, as programs load it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr;

use cardless::Driver;
use cardless_abi::{CUDA_SUCCESS, CUresult, Describe};

use crate::error::{Error, Result};
use crate::libraries;

type GetProcAddress = unsafe extern "C" fn(*const c_char, *mut *mut c_void, c_int, u64) -> CUresult;

/// Once this is loaded, it is what `libcuda.so.1` means in the process. So look for NVIDIA's first.
pub struct OwnDriver {
    path: PathBuf,
    describe: Describe,
}

impl OwnDriver {
    /// Loads it, but leaves its settings open until [`Self::start`].
    pub fn load() -> Result<Self> {
        let (path, mut address) = (libraries::unpack()?.join("libcuda.so.1"), ptr::null_mut());
        // SAFETY: the library is our own, has these functions with these signatures, and is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(&path).map_err(Error::new)?));
            let find = library.get::<GetProcAddress>(b"cuGetProcAddress").map_err(Error::new)?;
            if find(c"cardlessDescribe".as_ptr(), &mut address, 0, 0) != CUDA_SUCCESS {
                return Err(Error::new(format!("{} is not this command's driver", path.display())));
            }
            Ok(Self { path, describe: std::mem::transmute::<*mut c_void, Describe>(address) })
        }
    }

    pub fn start(&self) -> Result<Driver> {
        // SAFETY: the library is our own.
        Ok(unsafe { Driver::from_library(&self.path) }?)
    }

    /// See [`Describe`].
    pub fn describe(&self, topic: &CStr) -> std::result::Result<String, String> {
        let mut text = [0u8; 4096];
        // SAFETY: the buffer has that size.
        let status = unsafe { (self.describe)(topic.as_ptr(), text.as_mut_ptr().cast(), text.len()) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned();
        if status == CUDA_SUCCESS { Ok(text) } else { Err(text) }
    }
}
