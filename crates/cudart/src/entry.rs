//! What happens around every call: the driver and a context are made ready, and a failure is remembered.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use crate::context;
use crate::driver::Driver;
use crate::error::{Error, Result, Status};

thread_local! {
    static LAST_ERROR: Cell<Status> = const { Cell::new(Status::SUCCESS) };
}

/// What a call needs before it starts.
pub(crate) trait Mode {
    const PER_THREAD: bool = false;

    fn prepare() -> Result<&'static Driver>;

    fn run(body: impl FnOnce(&Driver) -> Result) -> Status {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(Self::prepare()?)));
        finish(outcome.unwrap_or(Err(Error::Unknown)))
    }
}

/// The call needs only an initialised driver.
pub(crate) struct WithoutContext;

/// The call works in the thread's context, and its null stream is the legacy one.
pub(crate) struct InContext;

/// The call works in the thread's context, and its null stream is the thread's own: the `_ptsz` and `_ptds` forms.
pub(crate) struct PerThread;

impl Mode for WithoutContext {
    fn prepare() -> Result<&'static Driver> {
        Driver::initialised(false)
    }
}

impl Mode for InContext {
    fn prepare() -> Result<&'static Driver> {
        Driver::initialised(false).and_then(|cu| context::ensure(cu).map(|()| cu))
    }
}

impl Mode for PerThread {
    const PER_THREAD: bool = true;

    fn prepare() -> Result<&'static Driver> {
        InContext::prepare().and_then(|_| Driver::initialised(true))
    }
}

/// Turns a call's outcome into its status, and keeps a failure for `cudaGetLastError`.
pub(crate) fn finish(outcome: Result) -> Status {
    let Err(error) = outcome else { return Status::SUCCESS };
    // "Not ready" is an answer, not a failure.
    if error != Error::NotReady {
        LAST_ERROR.set(error.into());
    }
    error.into()
}

pub(crate) extern "C" fn cudaGetLastError() -> Status {
    LAST_ERROR.replace(Status::SUCCESS)
}

pub(crate) extern "C" fn cudaPeekAtLastError() -> Status {
    LAST_ERROR.get()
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
