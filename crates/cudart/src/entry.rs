//! What happens around every call: what it needs is made ready, its arguments are converted, and a failure is
//! remembered.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Deref;
use std::panic::{self, AssertUnwindSafe};

use cardless_abi::CUdeviceptr;

use crate::context;
use crate::driver::Driver;
use crate::error::{Error, Result, Status};
use crate::registry::HostAddress;
use crate::version::Runtime;

thread_local! {
    static LAST_ERROR: Cell<Result> = const { Cell::new(Ok(())) };
}

/// What a function needs before it starts, which is its first parameter.
pub(crate) trait Need: Sized {
    fn prepare(runtime: Runtime) -> Result<Self>;
}

/// Nothing, not even a driver.
impl Need for Runtime {
    fn prepare(runtime: Runtime) -> Result<Self> {
        Ok(runtime)
    }
}

/// An initialised driver, and a current context.
impl Need for Driver {
    fn prepare(runtime: Runtime) -> Result<Self> {
        Self::initialised(runtime).and_then(|cu| context::ensure(&cu).map(|()| cu))
    }
}

/// An initialised driver alone.
pub(crate) struct WithoutContext(Driver);

impl Need for WithoutContext {
    fn prepare(runtime: Runtime) -> Result<Self> {
        Driver::initialised(runtime).map(Self)
    }
}

impl Deref for WithoutContext {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        &self.0
    }
}

/// Runs a function's body, and keeps a failure for `cudaGetLastError`.
pub(crate) fn run<T, C: Returned<T>>(runtime: Runtime, body: &dyn Fn() -> Result<T>) -> C {
    let outcome = panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Error::Unknown));
    // "Not ready" is an answer, not a failure.
    if let Err(error) = outcome
        && error != Error::NotReady
    {
        LAST_ERROR.set(Err(error));
    }
    C::from_outcome(outcome, runtime)
}

pub(crate) fn cudaGetLastError(runtime: &Runtime) -> Result<Status> {
    Ok(Status::of(LAST_ERROR.replace(Ok(())), *runtime))
}

pub(crate) fn cudaPeekAtLastError(runtime: &Runtime) -> Result<Status> {
    Ok(Status::of(LAST_ERROR.get(), *runtime))
}

/// What C gets from a function that returns `Result<T>`.
pub(crate) trait Returned<T> {
    fn from_outcome(outcome: Result<T>, runtime: Runtime) -> Self;
}

impl Returned<()> for Status {
    fn from_outcome(outcome: Result, runtime: Runtime) -> Self {
        Self::of(outcome, runtime)
    }
}

impl<T: Default> Returned<T> for T {
    fn from_outcome(outcome: Result<T>, _: Runtime) -> T {
        outcome.unwrap_or_default()
    }
}

/// How a function may take a parameter that the table declares as `C`. Any other mismatch does not compile.
pub(crate) trait FromC<C> {
    fn from_c(value: C) -> Self;
}

impl<T> FromC<T> for T {
    fn from_c(value: T) -> T {
        value
    }
}

macro_rules! casts {
    ($($from:ty => $($to:ty),+;)*) => {$($(
        impl FromC<$from> for $to {
            fn from_c(value: $from) -> Self {
                value as Self
            }
        }
    )+)*};
}

// The runtime's addresses are pointers where the driver's are integers, and the two disagree about `const`.
casts! {
    *mut c_void => CUdeviceptr, HostAddress, *mut CUdeviceptr;
    *const c_void => CUdeviceptr, HostAddress, *mut c_void;
    *mut *mut c_void => *mut CUdeviceptr;
    *const *mut c_void => *mut CUdeviceptr;
    *const *const c_void => *mut CUdeviceptr;
    *const usize => *mut usize;
    u32 => u64;
}

/// Reads the caller's argument.
///
/// # Safety
/// `pointer` is null or readable.
pub(crate) unsafe fn read<T: Copy>(pointer: *const T) -> Result<T> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { pointer.read_unaligned() }).ok_or(Error::InvalidValue)
}

/// Gives the caller a result.
///
/// # Safety
/// `pointer` is null or writable.
pub(crate) unsafe fn write<T>(pointer: *mut T, value: T) -> Result {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { pointer.write_unaligned(value) }).ok_or(Error::InvalidValue)
}

/// The value that a driver call writes through a pointer.
pub(crate) fn output<T: Default>(call: impl FnOnce(&mut T) -> Result) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}
