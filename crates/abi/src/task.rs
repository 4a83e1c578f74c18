//! Host tasks: how a library puts work of its own on a stream. This interface is cardless's, not NVIDIA's.
//!
//! A task is a function that runs on the host in stream order, on the device memory that it names. Like a kernel it can
//! be captured in a graph, can fault, and is seen by the checker. `cuGetProcAddress` gives a [`LaunchTask`] for the name
//! [`LAUNCH_TASK`], at any version.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicBool;

use crate::{CUdeviceptr, CUresult, CUstream};

/// The name under which `cuGetProcAddress` finds the [`LaunchTask`].
pub const LAUNCH_TASK: &CStr = c"cardlessLaunchTask";

/// Puts a task on a stream, where null is the legacy stream. All that the task points to, but its `data`, is copied.
pub type LaunchTask = unsafe extern "C" fn(stream: CUstream, task: *const Task) -> CUresult;

/// In [`Range::access`]: the task reads the bytes.
pub const READ: u32 = 1;
/// In [`Range::access`]: the task writes the bytes, and the checker takes all of them as written.
pub const WRITE: u32 = 2;
/// In [`Range::access`]: reading bytes that nothing wrote is no finding, as for a copy or half of a matrix.
pub const MAY_BE_UNWRITTEN: u32 = 4;

/// In [`Task::flags`]: the task runs on the launching thread, before the launch returns. The checker does not count
/// that as a wait. In a capture it becomes a node like any other, and each launch of the graph returns when it is done.
pub const ON_CALLING_THREAD: u32 = 1;

/// A piece of work for a stream.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Task {
    /// What findings and errors call it, such as `cublasSgemm`.
    pub name: *const c_char,
    /// The memory that it uses.
    pub ranges: *const Range,
    /// How many `ranges` there are.
    pub range_count: usize,
    /// Does the work, on any thread, and once for each launch of a graph that holds the task. It is skipped after a
    /// fault, and a status other than success is one. It must not submit work, wait for it, or free memory.
    ///
    /// It may be null with [`ON_CALLING_THREAD`] outside a capture, for a caller that does the work itself straight
    /// after the launch. `data` then gets the host address of each range, which is valid while its allocation lives.
    pub run: Option<unsafe extern "C" fn(data: *mut c_void, call: *mut Call) -> CUresult>,
    /// If not null, is called once, on any thread, when `run` will not be called again: also if the launch is refused.
    pub destroy: Option<unsafe extern "C" fn(data: *mut c_void)>,
    /// Passed to `run` and `destroy`.
    pub data: *mut c_void,
    /// 0 or [`ON_CALLING_THREAD`].
    pub flags: u32,
}

/// A run of bytes, repeated along any number of axes: a vector, a matrix, a batch or a tensor.
///
/// A task reaches what a kernel in its stream would. Any other range is `CUDA_ERROR_ILLEGAL_ADDRESS` when it runs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Range {
    /// What findings and errors call it, such as `A`. May be null.
    pub name: *const c_char,
    /// Of the first byte.
    pub address: CUdeviceptr,
    /// The length of one run.
    pub bytes: usize,
    /// In any order.
    pub axes: *const Axis,
    /// How many `axes` there are.
    pub axis_count: usize,
    /// [`READ`], [`WRITE`] or both, and perhaps [`MAY_BE_UNWRITTEN`].
    pub access: u32,
}

/// One direction in which a [`Range`] repeats.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// How often. With 0 the range is empty.
    pub count: usize,
    /// In bytes. Runs may overlap.
    pub stride: usize,
}

/// What a task gets while it runs. All of it is valid until `run` returns.
#[repr(C)]
pub struct Call {
    /// The host address of each of the task's ranges, which has the same strides there. Null for an empty range.
    pub pointers: *const *mut c_void,
    /// Gives the host address of a range that is known only now, as from an array of pointers. If it fails, `run`
    /// should return its status. Only for the thread that `run` was called on.
    pub map: unsafe extern "C" fn(call: *mut Call, range: *const Range, pointer: *mut *mut c_void) -> CUresult,
    /// Sets the message for the failure that `run` is about to return. Only for the thread that `run` was called on.
    pub fail: unsafe extern "C" fn(call: *mut Call, message: *const c_char),
    /// How many threads `for_each` can use.
    pub threads: usize,
    /// Calls `work` with each index below `count`, on this thread and on any idle workers.
    pub for_each: unsafe extern "C" fn(count: usize, work: unsafe extern "C" fn(*mut c_void, usize), data: *mut c_void),
    /// Set once the context has faulted or ended. A task that may wait without end must look at it now and then.
    pub is_cancelled: *const AtomicBool,
}

/// The name under which `cuGetProcAddress` finds the [`SetCaller`].
pub const SET_CALLER: &CStr = c"cardlessSetCaller";

/// Makes findings say that this thread's calls come from `place`, such as a line of Python, until it is set to null.
pub type SetCaller = unsafe extern "C" fn(place: *const c_char) -> CUresult;
