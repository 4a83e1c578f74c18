//! Events: marks in a stream that the host and other streams can wait for.

use std::time::Duration;

use crate::sys::*;
use crate::{Context, Result};

/// A mark in a stream, set by [`Stream::record`](crate::Stream::record).
#[derive(Debug)]
pub struct Event {
    context: Context,
    raw: CUevent,
}

impl Event {
    /// An event that also notes the time.
    pub fn new(context: &Context) -> Result<Self> {
        Self::with_flags(context, CU_EVENT_DEFAULT)
    }

    /// A cheaper event, for ordering only.
    pub fn untimed(context: &Context) -> Result<Self> {
        Self::with_flags(context, CU_EVENT_DISABLE_TIMING)
    }

    fn with_flags(context: &Context, flags: CUevent_flags) -> Result<Self> {
        Ok(Self { raw: query!(context.enter()?, cuEventCreate(_, flags.0))?, context: context.clone() })
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> CUevent {
        self.raw
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Waits for the work before the mark.
    pub fn synchronize(&self) -> Result<()> {
        call!(self.context.enter()?, cuEventSynchronize(self.raw))
    }

    /// Whether the work before the mark is done.
    pub fn is_done(&self) -> Result<bool> {
        readiness(call!(self.context.enter()?, cuEventQuery(self.raw)))
    }

    /// Waits for both marks, and returns the time from `start` to this one: zero if `start` is the later.
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        self.context.must_own("the starting event", &start.context, "elapsed_since")?;
        start.synchronize()?;
        self.synchronize()?;
        let milliseconds = query!(self.context.driver(), cuEventElapsedTime(_, start.raw, self.raw))?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let _ = self.context.enter().and_then(|driver| call!(driver, cuEventDestroy_v2(self.raw)));
    }
}

/// Turns the answer of a query for progress into whether the work is done.
pub(crate) fn readiness(answer: Result<()>) -> Result<bool> {
    match answer {
        Err(error) if error.status() == Some(CUDA_ERROR_NOT_READY) => Ok(false),
        other => other.map(|()| true),
    }
}
