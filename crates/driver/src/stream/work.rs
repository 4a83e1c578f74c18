//! What a queue holds: a closure, and which threads may run it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};
use std::thread::ThreadId;
use std::time::Instant;

use cardless_abi::*;

use super::Points;
use crate::context::Context;
use crate::log::{self, Level};
use crate::{Error, Result, check};

type Body = dyn FnOnce(&Arc<Context>) -> Result<Option<Rest>> + Send;

/// What is left of a piece of work that must wait for other queues. It holds no thread meanwhile.
pub(crate) struct Rest {
    pub after: Points,
    /// In order. Each may leave a rest of its own, which comes before the next.
    pub steps: Vec<Work>,
}

pub struct Work {
    pub(super) action: Action,
    pub(super) runner: Runner,
}

pub(super) enum Action {
    Nothing,
    /// Notes the time for an event.
    Stamp(Arc<OnceLock<Instant>>),
    /// With how its failure is announced.
    Run(&'static str, Box<Body>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runner {
    /// A thread that waits for it, or else one of the driver's.
    Any,
    /// The program's code must not run on a thread of the program's that happens to wait.
    Driver,
    /// A thread that has promised to wait for it.
    Thread(ThreadId),
}

impl Work {
    /// Only takes its place in the order.
    pub const NOTHING: Self = Self { action: Action::Nothing, runner: Runner::Any };

    /// Runs even after a fault, so that it can let go of what it holds. An error is a fault of the queue's context.
    pub fn new(body: impl FnOnce(&Arc<Context>) -> Result<()> + Send + 'static) -> Self {
        Self::in_steps(|context| body(context).map(|()| None))
    }

    pub(crate) fn in_steps(body: impl FnOnce(&Arc<Context>) -> Result<Option<Rest>> + Send + 'static) -> Self {
        Self { action: Action::Run("work in a stream failed", Box::new(body)), runner: Runner::Any }
    }

    pub fn infallible(body: impl FnOnce() + Send + 'static) -> Self {
        Self::new(|_| {
            body();
            Ok(())
        })
    }

    /// Work on device memory, which is skipped after a fault.
    pub fn on_memory(failure: &'static str, body: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self::on_memory_in_steps(failure, || body().map(|()| None))
    }

    pub(crate) fn on_memory_in_steps(
        failure: &'static str,
        body: impl FnOnce() -> Result<Option<Rest>> + Send + 'static,
    ) -> Self {
        let body = |context: &Arc<Context>| {
            check::before_access();
            if context.check().is_ok() { body() } else { Ok(None) }
        };
        Self { action: Action::Run(failure, Box::new(body)), runner: Runner::Any }
    }

    pub(crate) fn run_by(self, runner: Runner) -> Self {
        Self { runner, ..self }
    }

    pub(super) fn perform(self, context: &Arc<Context>) -> Option<Rest> {
        match self.action {
            Action::Nothing => {}
            Action::Stamp(time) => drop(time.set(Instant::now())),
            Action::Run(failure, body) => {
                let bug = |_| Err(Error::new(CUDA_ERROR_UNKNOWN, "cardless has a bug, and the work was abandoned"));
                match panic::catch_unwind(AssertUnwindSafe(|| body(context))).unwrap_or_else(bug) {
                    Ok(rest) => return rest,
                    Err(fault) => {
                        if context.check().is_ok() {
                            log::failure(Level::Error, failure, &fault);
                        }
                        context.fail(fault.reported());
                    }
                }
            }
        }
        None
    }
}

thread_local! {
    static IS_IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

/// Runs code of the program's as a piece of a stream's work.
pub(crate) fn forbid_waits<T>(foreign: impl FnOnce() -> T) -> T {
    let outer = IS_IN_HOST_FUNCTION.replace(true);
    let outcome = foreign();
    IS_IN_HOST_FUNCTION.set(outer);
    outcome
}

/// A host function that waited for work would be waiting for itself.
pub(crate) fn check_may_wait() -> Result<()> {
    if IS_IN_HOST_FUNCTION.get() {
        return Err(Error::new(CUDA_ERROR_NOT_PERMITTED, "a host function or stream callback must not call CUDA"));
    }
    Ok(())
}
