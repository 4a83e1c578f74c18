//! Streams, and the order between them. Copies, launches and graphs add their methods in their own modules.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::event::readiness;
use crate::graph::Recording;
use crate::resource::Resource;
use crate::sys::*;
use crate::usage::Access;
use crate::{Context, ErrorKind, Event, Result, lock};

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running the function of a [`Stream::call`], from which the driver must not be called.
#[inline]
pub(crate) fn is_in_call() -> bool {
    IS_IN_CALL.get()
}

/// A queue of work that runs in order, beside the host and other streams.
pub struct Stream {
    pub(crate) queue: Arc<Queue>,
    /// Present if the work goes into a graph instead of running.
    pub(crate) recording: Option<Arc<Recording>>,
}

/// The driver's stream. Resources that were used on it keep it after the `Stream` is gone.
pub(crate) struct Queue {
    /// The event by which other queues wait for this one. It is made on first use.
    marker: Mutex<Option<Event>>,
    pub(crate) context: Context,
    pub(crate) raw: CUstream,
    is_owned: bool,
    is_abandoned: AtomicBool,
}

impl Queue {
    /// Makes later work here wait for what `other` has queued so far.
    pub(crate) fn follow(&self, other: &Queue) -> Result<()> {
        let mut slot = lock(&other.marker);
        let marker = match &mut *slot {
            Some(marker) => marker,
            empty => empty.insert(Event::untimed(&other.context)?),
        };
        call!(other.context.enter()?, cuEventRecord(marker.as_raw(), other.raw))?;
        call!(self.context.enter()?, cuStreamWaitEvent(self.raw, marker.as_raw(), 0))
    }

    #[inline]
    pub(crate) fn synchronize(&self) -> Result<()> {
        call!(self.context.enter()?, cuStreamSynchronize(self.raw))
    }

    fn is_done(&self) -> Result<bool> {
        readiness(call!(self.context.enter()?, cuStreamQuery(self.raw)))
    }

    /// Whether its `Stream` is gone and its work is done, so that nothing need wait for it again.
    pub(crate) fn is_retired(&self) -> bool {
        self.is_abandoned.load(Ordering::Acquire) && self.is_done() == Ok(true)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.is_owned {
            let _ = self.context.enter().and_then(|driver| call!(driver, cuStreamDestroy_v2(self.raw)));
        }
    }
}

impl Stream {
    /// A new stream, which does not synchronise with the driver's default stream.
    pub fn new(context: &Context) -> Result<Self> {
        Self::with_priority(context, 0)
    }

    /// A new stream whose kernels go before those of streams with a higher number. The default is 0, the least urgent.
    pub fn with_priority(context: &Context, priority: i32) -> Result<Self> {
        let raw = query!(context.enter()?, cuStreamCreateWithPriority(_, CU_STREAM_NON_BLOCKING.0, priority))?;
        Ok(Self::wrap(context, raw, true))
    }

    /// Uses a stream that other code owns, or the default stream if `raw` is null.
    ///
    /// # Safety
    ///
    /// `raw` must be a stream of `context`, and not the per-thread stream. It must outlive the result and all that is
    /// used on it, and must not be capturing while they are used.
    pub unsafe fn from_raw(context: &Context, raw: CUstream) -> Self {
        Self::wrap(context, raw, false)
    }

    fn wrap(context: &Context, raw: CUstream, is_owned: bool) -> Self {
        let (marker, is_abandoned) = Default::default();
        Self {
            queue: Arc::new(Queue { marker, context: context.clone(), raw, is_owned, is_abandoned }),
            recording: None,
        }
    }

    /// The driver's handle.
    #[inline]
    pub fn as_raw(&self) -> CUstream {
        self.queue.raw
    }

    /// The context that it belongs to.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.queue.context
    }

    /// Waits for its work. A kernel's fault is reported here, if not before.
    #[inline]
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_capture("synchronize")?;
        self.queue.synchronize()
    }

    /// Whether all its work is done.
    pub fn is_done(&self) -> Result<bool> {
        self.refuse_capture("is_done")?;
        self.queue.is_done()
    }

    /// Sets `event` after the work queued so far.
    pub fn record(&self, event: &Event) -> Result<()> {
        self.refuse_capture("record")?;
        self.context().must_own("the event", event.context(), "record")?;
        call!(self.context().enter()?, cuEventRecord(event.as_raw(), self.as_raw()))
    }

    /// Makes later work wait for `event`, which may belong to another context.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.refuse_capture("wait")?;
        self.context().same_driver(event.context(), "wait")?;
        call!(self.context().enter()?, cuStreamWaitEvent(self.as_raw(), event.as_raw(), 0))
    }

    /// A new stream that starts after the work queued here so far. In a capture, it is a new branch of the graph.
    pub fn fork(&self) -> Result<Stream> {
        let mut branch = Stream::new(self.context())?;
        if let Some(recording) = &self.recording {
            recording.add_branch(&branch.queue)?;
            branch.recording = Some(recording.clone());
        }
        branch.queue.follow(&self.queue)?;
        Ok(branch)
    }

    /// Makes later work wait for what `other` has queued so far.
    pub fn join(&self, other: &Stream) -> Result<()> {
        self.context().same_driver(other.context(), "join")?;
        if self.recording.as_ref().map(Arc::as_ptr) != other.recording.as_ref().map(Arc::as_ptr) {
            return ErrorKind::OutsideItsGraph("a capturing stream").fail("join");
        }
        self.queue.follow(&other.queue)
    }

    /// Runs `function` on a thread of the driver's once the work before it is done. Later work waits for it.
    ///
    /// The driver cannot be called from there. So this crate's methods give `CUDA_ERROR_NOT_PERMITTED`, and its objects
    /// leak if they are dropped. A panic ends only `function`.
    pub fn call<F: FnOnce() + Send + 'static>(&self, function: F) -> Result<()> {
        unsafe extern "C" fn run<F: FnOnce()>(function: *mut c_void) {
            IS_IN_CALL.set(true);
            // SAFETY: the pointer is the box from below, and the driver calls this once.
            let _ = catch_unwind(AssertUnwindSafe(unsafe { Box::from_raw(function.cast::<F>()) }));
            IS_IN_CALL.set(false);
        }
        self.refuse_capture("call")?;
        let driver = self.context().enter()?;
        let function = Box::into_raw(Box::new(function));
        // SAFETY: `run` takes the box over. If it was never queued, the box is still this function's.
        unsafe {
            call_raw!(driver, cuLaunchHostFunc(self.as_raw(), Some(run::<F>), function.cast()))
                .inspect_err(|_| drop(Box::from_raw(function)))
        }
    }

    /// Orders the next piece of work after conflicting uses of `resource`, and keeps `resource` for it.
    #[inline]
    pub(crate) fn admit(&self, resource: &Arc<Resource>, access: Access, call: &'static str) -> Result<()> {
        if resource.source.is_none() && resource.usage.admits(&self.queue, access) {
            return Ok(());
        }
        self.admit_slowly(resource, access, call)
    }

    fn admit_slowly(&self, resource: &Arc<Resource>, access: Access, call: &'static str) -> Result<()> {
        match &self.recording {
            Some(recording) => recording.admit(&self.queue, resource, access, call)?,
            None if resource.usage.admits(&self.queue, access) => {}
            None => {
                resource.check_reachable(self.context(), None, call)?;
                resource.usage.admit(&self.queue, access)?;
            }
        }
        resource.source.as_ref().map_or(Ok(()), |(source, access)| self.admit(source, *access, call))
    }

    #[inline]
    pub(crate) fn refuse_capture(&self, call: &'static str) -> Result<()> {
        if self.recording.is_some() {
            return ErrorKind::Invalid("this cannot be captured into a graph").fail(call);
        }
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Asking a capturing stream whether it is done would spoil the capture.
        self.queue.is_abandoned.store(self.recording.is_none(), Ordering::Release);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:#x} in {:?})", self.as_raw().0, self.context())
    }
}
