//! Work on a stream: closures over the driver's host tasks.

use std::ffi::{CString, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{mem, ptr};

use cardless_abi::task::{self as raw, Axis};
use cardless_abi::{CUDA_ERROR_LAUNCH_FAILED, CUDA_SUCCESS, CUresult, CUstream};
use parking_lot::Mutex;

use crate::{Argument, Call, Class, Error, Function, Result, Word, Workers, driver};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stream(pub CUstream);

impl Argument for Stream {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        Word::read_parts(call, name).map(|word| Self(CUstream(word.value as usize)))
    }
}

/// Where one call's work goes.
#[derive(Clone, Copy)]
pub struct Queue {
    pub function: &'static Function,
    pub stream: Stream,
}

type Body = Box<dyn Fn(&Task) -> Result + Send + Sync>;

impl Queue {
    /// Puts `body` on the stream. It runs once, or once for each launch of a graph. If it fails, the context faults.
    pub fn launch(self, body: impl Fn(&Task) -> Result + Send + Sync + 'static) -> Result {
        self.submit(Box::new(body))
    }

    /// Runs `body` in the stream's order, and waits for its result. Its failure is only this call's.
    pub fn evaluate<R: Send + 'static>(self, body: impl Fn(&Task) -> Result<R> + Send + Sync + 'static) -> Result<R> {
        let result = Arc::new(Mutex::new(Err(Error::internal("the task has not run"))));
        let shared = result.clone();
        self.launch(move |task| match body(task) {
            Err(fault) if matches!(fault.class(), Class::Driver(_)) => Err(fault),
            outcome => {
                *shared.lock() = outcome;
                Ok(())
            }
        })?;
        // SAFETY: the call takes no pointer.
        unsafe { driver::cuStreamSynchronize(self.stream.0) }?;
        mem::replace(&mut result.lock(), Err(Error::internal("the result has been taken")))
    }

    fn submit(self, body: Body) -> Result {
        static LAUNCH: OnceLock<Result<usize>> = OnceLock::new();
        driver::ensure_context()?;
        let address = LAUNCH.get_or_init(|| driver::extension(raw::LAUNCH_TASK)).clone()?;
        let task = raw::Task {
            name: self.function.c_name.as_ptr(),
            ranges: ptr::null(),
            range_count: 0,
            run: Some(run),
            destroy: Some(destroy),
            data: Box::into_raw(Box::new(body)).cast(),
            flags: 0,
        };
        // SAFETY: that is the function's type, and `data` is what `run` and `destroy` expect.
        driver::check(unsafe { mem::transmute::<usize, raw::LaunchTask>(address)(self.stream.0, &task) })
    }
}

unsafe extern "C" fn run(body: *mut c_void, call: *mut raw::Call) -> CUresult {
    // SAFETY: `submit` made `body`, and the driver's `call` is valid until this returns.
    let (body, task) = unsafe {
        let pool = Pool { threads: (*call).threads, for_each: (*call).for_each };
        (&*body.cast::<Body>(), Task { call, pool })
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(&task)));
    let Err(error) = outcome.unwrap_or_else(|_| Err(Error::internal("cardless has a bug here; please report it")))
    else {
        return CUDA_SUCCESS;
    };
    if let Class::Driver(status) = error.class() {
        return CUresult(status);
    }
    // SAFETY: as above, and the message is a C string.
    unsafe { ((*call).fail)(call, CString::new(error.message()).unwrap_or_default().as_ptr()) };
    CUDA_ERROR_LAUNCH_FAILED
}

unsafe extern "C" fn destroy(body: *mut c_void) {
    // SAFETY: `submit` made it, and the driver calls this once.
    drop(unsafe { Box::from_raw(body.cast::<Body>()) });
}

/// What a task does to memory, for the checker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Reads without using the values, so they need not have been written.
    Copy,
    Write,
    Update,
}

/// A running task.
pub struct Task {
    call: *mut raw::Call,
    pool: Pool,
}

impl Task {
    pub fn workers(&self) -> &dyn Workers {
        &self.pool
    }

    /// Whether the context has faulted or ended, so that waiting is in vain.
    pub fn is_cancelled(&self) -> bool {
        // SAFETY: the call and its flag are valid while the task runs.
        let flag: &AtomicBool = unsafe { &*(*self.call).is_cancelled };
        flag.load(Ordering::Relaxed)
    }

    /// The host's address for runs of `bytes` bytes from `address` on, along `axes`.
    pub(crate) fn reach(
        &self,
        name: &str,
        address: u64,
        bytes: usize,
        axes: &[Axis],
        access: Access,
    ) -> Result<*mut u8> {
        let mut c_name = [0; 40];
        let length = name.len().min(c_name.len() - 1);
        c_name[..length].copy_from_slice(&name.as_bytes()[..length]);
        let access = match access {
            Access::Read => raw::READ,
            Access::Copy => raw::READ | raw::MAY_BE_UNWRITTEN,
            Access::Write => raw::WRITE,
            Access::Update => raw::READ | raw::WRITE,
        };
        let (name, axis_count) = (c_name.as_ptr().cast(), axes.len());
        let range = raw::Range { name, address, bytes, axes: axes.as_ptr(), axis_count, access };
        let mut pointer = ptr::null_mut();
        // SAFETY: a task is not `Sync`, so this is the thread that it runs on. The pointers are to locals.
        driver::check(unsafe { ((*self.call).map)(self.call, &range, &mut pointer) })?;
        Ok(pointer.cast())
    }
}

struct Pool {
    threads: usize,
    for_each: unsafe extern "C" fn(usize, unsafe extern "C" fn(*mut c_void, usize), *mut c_void),
}

impl Workers for Pool {
    fn threads(&self) -> usize {
        self.threads
    }

    fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        type Job<'a> = (&'a (dyn Fn(usize) + Sync), AtomicBool);

        unsafe extern "C" fn one(job: *mut c_void, index: usize) {
            // SAFETY: it is the job below, which outlives every call.
            let (work, has_panicked) = unsafe { &*job.cast::<Job>() };
            has_panicked.fetch_or(panic::catch_unwind(AssertUnwindSafe(|| work(index))).is_err(), Ordering::Relaxed);
        }

        if count == 1 {
            return work(0);
        }
        let job: Job = (work, AtomicBool::new(false));
        // SAFETY: `one` takes the job that it is given.
        unsafe { (self.for_each)(count, one, ptr::from_ref(&job).cast_mut().cast()) };
        assert!(!job.1.into_inner(), "a worker has panicked");
    }
}
