//! The few functions of `libcuda.so.1` that the libraries need. It is loaded from this library's folder on first use.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;
use std::{mem, ptr};

use cardless_abi::*;

use crate::{Class, Error, Result};

/// The address of `name` in one of cardless's libraries.
fn symbol(library: &CStr, name: &CStr) -> Option<usize> {
    // SAFETY: the names are C strings, `Dl_info` is plain data, and what is opened stays open.
    unsafe {
        let mut handle = libc::dlopen(library.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD);
        let mut info: libc::Dl_info = mem::zeroed();
        if handle.is_null() && libc::dladdr(symbol as *const c_void, &mut info) != 0 {
            let own = CStr::from_ptr(info.dli_fname).to_bytes();
            let folder = &own[..own.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)];
            handle = libc::dlopen(CString::new([folder, library.to_bytes()].concat()).ok()?.as_ptr(), libc::RTLD_NOW);
        }
        (!handle.is_null()).then(|| libc::dlsym(handle, name.as_ptr()) as usize).filter(|&address| address != 0)
    }
}

fn missing(name: &CStr) -> Error {
    Error::internal(format_args!("cardless's driver is not loaded, or lacks {name:?}"))
        .help("start the program with `cardless run`")
}

/// A function of cardless's own, which `cuGetProcAddress` knows.
pub(crate) fn extension(name: &CStr) -> Result<usize> {
    let mut address = ptr::null_mut();
    // SAFETY: the pointers are to a C string and a local.
    let _ = unsafe { cuGetProcAddress_v2(name.as_ptr(), &mut address, 13000, 0, ptr::null_mut()) };
    Some(address as usize).filter(|&address| address != 0).ok_or_else(|| missing(name))
}

pub(crate) fn check(status: CUresult) -> Result {
    match status {
        CUDA_SUCCESS => Ok(()),
        _ => Err(Error::new(Class::Driver(status.0), format_args!("the driver gave {status:?}"))),
    }
}

macro_rules! functions {
    ($($library:literal $name:ident($($parameter:ident: $kind:ty),*);)*) => {$(
        /// # Safety
        /// As for the C function.
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub unsafe fn $name($($parameter: $kind),*) -> Result {
            static ADDRESS: OnceLock<Option<usize>> = OnceLock::new();
            let name = || CString::new(stringify!($name)).unwrap_or_default();
            let address = ADDRESS.get_or_init(|| symbol($library, &name())).ok_or_else(|| missing(&name()))?;
            // SAFETY: this is the function's signature, and the caller vouches for the arguments.
            check(unsafe { mem::transmute::<usize, unsafe extern "C" fn($($kind),*) -> CUresult>(address)($($parameter),*) })
        }
    )*};
}

functions! {
    c"libcuda.so.1" cuCtxGetCurrent(context: *mut CUcontext);
    c"libcuda.so.1" cuCtxPopCurrent_v2(context: *mut CUcontext);
    c"libcuda.so.1" cuCtxPushCurrent_v2(context: CUcontext);
    c"libcuda.so.1" cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut u32, is_active: *mut i32);
    c"libcuda.so.1" cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    c"libcuda.so.1" cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    c"libcuda.so.1" cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    c"libcuda.so.1" cuDeviceGetCount(count: *mut i32);
    c"libcuda.so.1" cuDeviceGetAttribute(value: *mut i32, attribute: CUdevice_attribute, device: CUdevice);
    c"libcuda.so.1" cuGetProcAddress_v2(name: *const c_char, address: *mut *mut c_void, version: i32, flags: u64, status: *mut c_void);
    c"libcuda.so.1" cuPointerGetAttributes(count: u32, attributes: *const CUpointer_attribute, values: *const *mut c_void, address: u64);
    c"libcuda.so.1" cuStreamIsCapturing(stream: CUstream, status: *mut u32);
    c"libcuda.so.1" cuStreamSynchronize(stream: CUstream);
    c"libcudart.so.13" cudaEventCreateWithFlags(event: *mut CUevent, flags: u32);
    c"libcudart.so.13" cudaEventDestroy(event: CUevent);
    c"libcudart.so.13" cudaEventRecord(event: CUevent, stream: CUstream);
    c"libcudart.so.13" cudaEventSynchronize(event: CUevent);
    c"libcudart.so.13" cudaFree(address: u64);
    c"libcudart.so.13" cudaGetDevice(device: *mut i32);
    c"libcudart.so.13" cudaMalloc(address: *mut u64, bytes: usize);
    c"libcudart.so.13" cudaMemcpy2D(to: u64, to_pitch: usize, from: u64, from_pitch: usize, width: usize, height: usize, kind: u32);
    c"libcudart.so.13" cudaMemcpy2DAsync(to: u64, to_pitch: usize, from: u64, from_pitch: usize, width: usize, height: usize, kind: u32, stream: CUstream);
    c"libcudart.so.13" cudaSetDevice(device: i32);
    c"libcudart.so.13" cudaStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
}

/// The device that the runtime API would use on this thread.
pub fn current_device() -> Result<i32> {
    let mut device = 0;
    // SAFETY: the pointer is to a local.
    unsafe { cudaGetDevice(&mut device) }.map(|()| device)
}

pub fn set_device(device: i32) -> Result {
    // SAFETY: the call takes no pointer.
    unsafe { cudaSetDevice(device) }
}

/// Gives the thread a context as the runtime API would, since NVIDIA's libraries are built on that.
pub fn ensure_context() -> Result {
    thread_local!(static IS_INITIALISED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    if !IS_INITIALISED.get() {
        current_device()?;
        IS_INITIALISED.set(true);
    }
    let mut context = CUcontext::NULL;
    // SAFETY: the pointer is to a local.
    unsafe { cuCtxGetCurrent(&mut context) }?;
    if context.is_null() { set_device(current_device()?) } else { Ok(()) }
}

/// Ten times the major number of the current device's compute capability, plus the minor.
pub fn capability() -> Result<i32> {
    let (device, mut major, mut minor) = (current_device()?, 0, 0);
    // SAFETY: the pointers are to locals.
    unsafe {
        cuDeviceGetAttribute(&mut major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)?;
        cuDeviceGetAttribute(&mut minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)?;
    }
    Ok(10 * major + minor)
}

/// Whether `address` is of memory that only a device can touch.
pub(crate) fn is_device_memory(address: u64) -> bool {
    let (mut kind, mut is_managed) = (CUmemorytype(0), 0u32);
    let attributes = [CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED];
    let values = [(&raw mut kind).cast(), (&raw mut is_managed).cast()];
    // SAFETY: the pointers are to locals of the attributes' types.
    let is_known = unsafe { cuPointerGetAttributes(2, attributes.as_ptr(), values.as_ptr(), address) }.is_ok();
    is_known && kind == CU_MEMORYTYPE_DEVICE && is_managed == 0
}

/// The bytes that this process uses of the device on a PCI bus. Asking starts neither the driver nor a context.
pub fn used_memory(bus: usize) -> usize {
    let (mut count, mut is_active, mut context, mut free, mut total) = (0, 0, CUcontext::NULL, 0, 0);
    // SAFETY: the pointers are to locals.
    let mut ask = || unsafe {
        cuDeviceGetCount(&mut count)?;
        for device in 0..count {
            let mut found = 0;
            cuDeviceGetAttribute(&mut found, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device)?;
            cuDevicePrimaryCtxGetState(device, &mut 0, &mut is_active)?;
            if found as usize == bus && is_active != 0 {
                cuDevicePrimaryCtxRetain(&mut context, device)?;
                cuCtxPushCurrent_v2(context)?;
                let _ = cuMemGetInfo_v2(&mut free, &mut total);
                cuCtxPopCurrent_v2(&mut context)?;
                cuDevicePrimaryCtxRelease_v2(device)?;
            }
        }
        Result::<()>::Ok(())
    };
    // SAFETY: the name is a C string, and nothing is loaded.
    if !unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD) }.is_null() {
        let _ = ask();
    }
    total - free
}
