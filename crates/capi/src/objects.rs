//! Conversions between C's handles and addresses and the driver's objects.

use std::sync::Arc;

use cardless_abi::*;
use cardless_driver::context::{Context, GreenContext};
use cardless_driver::device::Device;
use cardless_driver::memory::DeviceAddress;
use cardless_driver::module::{Function, Kernel, Library, Linker, Module};
use cardless_driver::stream::{Event, Stream};
use cardless_driver::{Handle, HandleKind, Result};

use crate::arguments::{FromC, IntoC};
use crate::call;

/// Lets these C handles be taken and given as a [`Handle`]. With `=> Type`, one can also be taken as the `Arc<Type>`
/// that `Type::get` finds.
macro_rules! handles {
    ($($c:ident $(=> $object:ty)?),* $(,)?) => {$(
        impl $crate::arguments::FromC<$c> for cardless_driver::Handle {
            unsafe fn from_c(handle: $c, _: &'static str) -> cardless_driver::Result<Self> {
                Ok(Self(handle.0 as u64))
            }
        }

        impl $crate::arguments::IntoC<$c> for cardless_driver::Handle {
            fn into_c(self) -> $c {
                $c(self.0 as usize)
            }
        }

        $(impl $crate::arguments::FromC<$c> for std::sync::Arc<$object> {
            unsafe fn from_c(handle: $c, _: &'static str) -> cardless_driver::Result<Self> {
                <$object>::get(cardless_driver::Handle(handle.0 as u64))
            }
        })?
    )*};
}
#[allow(unused_imports)]
pub(crate) use handles;

handles! {
    CUcontext => Context,
    CUgreenCtx => GreenContext,
    CUstream,
    CUevent => Event,
    CUmodule => Module,
    CUfunction,
    CUlibrary => Library,
    CUkernel => Kernel,
    CUlinkState => Linker,
}

/// The stream that a handle means in this call, even if its context has faulted.
pub(crate) fn stream(handle: CUstream) -> Result<Arc<Stream>> {
    match handle {
        CUstream::NULL | CU_STREAM_LEGACY | CU_STREAM_PER_THREAD => {
            let is_per_thread = handle == CU_STREAM_PER_THREAD || handle.is_null() && call::is_per_thread();
            match context_and_green(CUcontext::NULL)? {
                (_, Some(green)) => green.default_stream(),
                (context, None) if is_per_thread => context.thread_stream(),
                (context, None) => context.legacy_stream(),
            }
        }
        _ => Stream::get(Handle(handle.0 as u64)),
    }
}

/// The stream of a call that names none.
pub(crate) fn default_stream() -> Result<Arc<Stream>> {
    let stream = stream(CUstream::NULL)?;
    stream.context().check()?;
    Ok(stream)
}

/// The named context, or for null the current one.
pub(crate) fn context_or_current(handle: CUcontext) -> Result<Arc<Context>> {
    if handle.is_null() { Context::current_even_if_faulted() } else { Context::get(Handle(handle.0 as u64)) }
}

/// Like [`context_or_current`], with the green context that the handle was converted from.
pub(crate) fn context_and_green(handle: CUcontext) -> Result<(Arc<Context>, Option<Arc<GreenContext>>)> {
    let context = context_or_current(handle)?;
    let green =
        context.green_behind(if handle.is_null() { Context::current_handle() } else { Handle(handle.0 as u64) });
    Ok((context, green))
}

/// A library's kernel may stand wherever a function does. It then means its function in `context`.
pub(crate) fn function(handle: CUfunction, context: impl FnOnce() -> Result<Arc<Context>>) -> Result<Arc<Function>> {
    let handle = Handle(handle.0 as u64);
    if handle.is_a(HandleKind::Kernel) {
        return Kernel::get(handle)?.function(&context()?);
    }
    let function = Function::get(handle)?;
    function.context().check()?;
    Ok(function)
}

/// Implements [`FromC`] with a function of the value alone.
macro_rules! conversions {
    ($($c:ty => $rust:ty = $convert:expr;)*) => {$(
        impl FromC<$c> for $rust {
            unsafe fn from_c(value: $c, _: &'static str) -> Result<Self> {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    CUstream => Arc<Stream> = stream;
    CUfunction => Arc<Function> = |handle| function(handle, Context::current);
    CUdevice => &'static Device = Device::get;
    CUdeviceptr => DeviceAddress = |address| Ok(DeviceAddress(address));
    *mut c_void => DeviceAddress = |pointer: *mut c_void| Ok(DeviceAddress(pointer.expose_provenance() as u64));
    *const c_void => DeviceAddress = |pointer: *const c_void| Ok(DeviceAddress(pointer.expose_provenance() as u64));
}

impl IntoC<CUdevice> for &Device {
    fn into_c(self) -> CUdevice {
        self.ordinal() as CUdevice
    }
}

impl IntoC<CUdeviceptr> for DeviceAddress {
    fn into_c(self) -> CUdeviceptr {
        self.0
    }
}

impl IntoC<*mut c_void> for DeviceAddress {
    fn into_c(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}
