//! `cardlessLaunchTask`, through which libraries put host tasks on streams.

use std::ffi::CStr;

use cardless_abi::task::{Call, ON_CALLING_THREAD, Range, Task};
use cardless_driver::graph::capture;
use cardless_driver::task::{HostTask, TaskMemory};
use cardless_driver::{Driver, StridedRange};
use cardless_exec::check::Origin;

use super::prelude::*;
use crate::arguments::FromC;
use crate::call::Signature;

/// A task's functions and their data, which is destroyed on drop.
struct Callbacks(Task);

// SAFETY: the interface says that both functions may be called on any thread. The other pointers are not used.
unsafe impl Send for Callbacks {}
// SAFETY: as above.
unsafe impl Sync for Callbacks {}

impl Drop for Callbacks {
    fn drop(&mut self) {
        if let Some(destroy) = self.0.destroy {
            // SAFETY: the library asked for this.
            unsafe { destroy(self.0.data) }
        }
    }
}

/// A [`Call`], and behind it what its functions need.
#[repr(C)]
struct Running<'a, 'task> {
    call: Call,
    memory: &'a mut TaskMemory<'task>,
    failure: Option<Error>,
}

/// A [`cardless_abi::task::LaunchTask`].
///
/// # Safety
/// The task is null, or as its documentation says.
pub(crate) unsafe extern "C" fn launch_task(stream: CUstream, task: *const Task) -> CUresult {
    const SIGNATURE: Signature = Signature::new("cardlessLaunchTask", false, &[]);
    // SAFETY: the caller's promise.
    unsafe {
        let callbacks = std::cell::Cell::new(task.as_ref().copied().map(Callbacks));
        SIGNATURE.call(&[], &|| {
            let callbacks = callbacks.take().ok_or_else(|| Error::invalid_value("task is null"))?;
            launch(stream, callbacks).map(|()| CUDA_SUCCESS)
        })
    }
}

/// A [`cardless_abi::task::SetCaller`].
///
/// # Safety
/// `place` is null or a C string.
pub(crate) unsafe extern "C" fn set_caller(place: *const c_char) -> CUresult {
    // SAFETY: the caller's promise.
    Origin::set_caller((!place.is_null()).then(|| unsafe { CStr::from_ptr(place) }.to_string_lossy().into_owned()));
    CUDA_SUCCESS
}

unsafe fn launch(stream: CUstream, callbacks: Callbacks) -> Result<()> {
    let Task { name, ranges, range_count, run, flags, .. } = callbacks.0;
    check_flags(flags, ON_CALLING_THREAD)?;
    require!(run.is_some() || flags == ON_CALLING_THREAD, "run is null");
    let stream = objects::stream(stream)?;
    if run.is_none() {
        capture::forbid_in_capture(&stream)?;
    }
    // SAFETY: the caller's promise.
    let (name, ranges) = unsafe {
        let ranges = List::new(ranges, "ranges").get(range_count)?.iter().map(|range| read_range(range));
        (<&str>::from_c(name, "name")?, ranges.collect::<Result<_>>()?)
    };
    let body = move |pointers: &[*mut u8], memory: &mut TaskMemory<'_>| callbacks.run(pointers, memory);
    submit::task(&stream, HostTask::new(stream.context(), name, ranges, flags != 0, body))
}

unsafe fn read_range(range: &Range) -> Result<StridedRange> {
    // SAFETY: the caller's promise.
    let (name, axes) = unsafe {
        let name = if range.name.is_null() { "" } else { <&str>::from_c(range.name, "name")? };
        (name, List::new(range.axes, "axes").get(range.axis_count)?)
    };
    StridedRange::new(name, range.address, range.bytes, axes, range.access)
}

impl Callbacks {
    fn run(&self, pointers: &[*mut u8], memory: &mut TaskMemory<'_>) -> Result<()> {
        let Some(run) = self.0.run else {
            // SAFETY: without `run`, the data is a list with room for a pointer to each range.
            unsafe { List::new(self.0.data.cast(), "data").get_mut(pointers.len()) }?.copy_from_slice(pointers);
            return memory.check_pointers_last();
        };
        let (threads, is_cancelled) = (Driver::get()?.executor().threads(), &raw const *memory.context().cancel_flag());
        let call = Call { pointers: pointers.as_ptr().cast(), map, fail, threads, for_each, is_cancelled };
        let mut running = Running { call, memory, failure: None };
        // SAFETY: the library asked for this, and a `Running` begins with its `Call`.
        match unsafe { run(self.0.data, (&raw mut running).cast()) } {
            CUDA_SUCCESS => Ok(()),
            status => Err(running.failure.unwrap_or_else(|| Error::new(status, "it failed")).with_status(status)),
        }
    }
}

unsafe extern "C" fn map(call: *mut Call, range: *const Range, pointer: *mut *mut c_void) -> CUresult {
    let running = call.cast::<Running<'_, '_>>();
    // SAFETY: the task passes the call that it was given, on the same thread, and valid pointers.
    unsafe {
        match read_range(&*range).and_then(|range| (*running).memory.map(range)) {
            Ok(host) => {
                pointer.write(host.cast());
                CUDA_SUCCESS
            }
            Err(error) => (*running).failure.insert(error).status(),
        }
    }
}

unsafe extern "C" fn fail(call: *mut Call, message: *const c_char) {
    // SAFETY: as above.
    unsafe {
        let error = Error::new(CUDA_ERROR_LAUNCH_FAILED, CStr::from_ptr(message).to_string_lossy());
        (*call.cast::<Running<'_, '_>>()).failure = Some(error);
    }
}

unsafe extern "C" fn for_each(count: usize, work: unsafe extern "C" fn(*mut c_void, usize), data: *mut c_void) {
    let data = data.expose_provenance();
    // SAFETY: the task asks for this.
    let work = |index| unsafe { work(std::ptr::with_exposed_provenance_mut(data), index) };
    match Driver::get() {
        Ok(driver) => driver.executor().for_each(count, &work),
        Err(_) => (0..count).for_each(work),
    }
}
