//! The kinds of work that a stream does.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Instant;

use cardless_abi::*;

use super::Event;
use crate::context::Context;
use crate::launch::KernelLaunch;
use crate::log::{self, Level};
use crate::task::HostTask;
use crate::transfer::{Fill, Transfer};
use crate::{Error, Result, check};

/// One piece of work, already validated. It can be kept and run any number of times.
#[derive(Clone)]
pub enum Operation {
    Kernel(KernelLaunch),
    Copy(Transfer),
    Fill(Fill),
    Host(HostFunction),
    Library(Arc<HostTask>),
    Record(Arc<Event>),
    /// Holds the stream until the event's latest recording, as of the submission, is reached.
    Wait(Arc<Event>),
    Task(Arc<dyn Task>),
}

/// Work of any other kind.
pub trait Task: std::any::Any + Send + Sync {
    /// Runs even after a fault, so that it can let go of what it holds. An error is a fault of `context`.
    fn run(&self, context: &Arc<Context>) -> Result<()>;

    /// Whether it calls the program's code, and so must not run on a thread of the program's that happens to wait.
    fn needs_driver_thread(&self) -> bool {
        false
    }
}

/// A function of the program's, which is told the context's status.
#[derive(Clone)]
pub struct HostFunction {
    function: Arc<dyn Fn(CUresult) + Send + Sync>,
    origin: Option<(CUhostFn, usize)>,
}

impl<F: Fn(&Arc<Context>) -> Result<()> + Send + Sync + 'static> Task for F {
    fn run(&self, context: &Arc<Context>) -> Result<()> {
        self(context)
    }
}

thread_local! {
    static IS_IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

impl HostFunction {
    pub fn new(function: impl Fn(CUresult) + Send + Sync + 'static) -> Self {
        Self { function: Arc::new(function), origin: None }
    }

    /// Notes the C function and argument that this calls. Only such a function can be a node of a graph.
    #[must_use]
    pub fn with_origin(self, function: CUhostFn, data: usize) -> Self {
        Self { origin: Some((function, data)), ..self }
    }

    pub fn origin(&self) -> Option<(CUhostFn, usize)> {
        self.origin
    }

    fn call(&self, context: &Context) {
        context.console().flush();
        forbid_waits(|| (self.function)(context.check().map_or_else(|error| error.status(), |()| CUDA_SUCCESS)));
    }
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

impl Operation {
    pub(crate) fn task(task: impl Fn(&Arc<Context>) -> Result<()> + Send + Sync + 'static) -> Self {
        Self::Task(Arc::new(task))
    }

    pub(super) fn check_memory_exists(&self) -> Result<()> {
        match self {
            Self::Copy(transfer) => transfer.check_memory_exists(),
            Self::Fill(fill) => fill.check_memory_exists(),
            _ => Ok(()),
        }
    }

    /// Does the work now, on this thread. A failure becomes a fault of `context`, after which only host functions and
    /// tasks still run. An event is recorded as reached now, or is waited for.
    pub fn run(&self, context: &Arc<Context>) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.try_run(context)))
            .unwrap_or_else(|_| Err(Error::new(CUDA_ERROR_UNKNOWN, "cardless has a bug, and the work was abandoned")));
        if let Err(fault) = outcome {
            if context.check().is_ok() {
                log::failure(Level::Error, self.describe(), &fault);
            }
            context.fail(fault.reported());
        }
    }

    fn try_run(&self, context: &Arc<Context>) -> Result<()> {
        if matches!(self, Self::Kernel(_) | Self::Copy(_) | Self::Fill(_) | Self::Library(_)) {
            check::before_access();
        }
        match self {
            Self::Kernel(_) | Self::Copy(_) | Self::Fill(_) | Self::Library(_) if context.check().is_err() => {}
            Self::Kernel(launch) => launch.run()?,
            Self::Copy(transfer) => transfer.run().inspect(|()| check::copied(transfer))?,
            Self::Fill(fill) => fill.run().inspect(|()| check::filled(fill))?,
            Self::Library(task) => task.run()?,
            Self::Host(function) => function.call(context),
            Self::Record(event) => event.record_now(),
            Self::Wait(event) => event.latest().iter().flat_map(|recording| recording.points()).for_each(|p| p.reach()),
            Self::Task(task) => task.run(context)?,
        }
        Ok(())
    }

    fn describe(&self) -> &'static str {
        match self {
            Self::Kernel(_) => "a launch failed",
            Self::Copy(_) => "a copy failed",
            Self::Fill(_) => "a memset failed",
            _ => "work in a stream failed",
        }
    }
}

/// What an operation leaves in a queue, once events have been turned into points.
pub(super) enum Work {
    Run(Operation),
    /// For one thread alone, which is waiting to run it.
    RunOn(ThreadId, Operation),
    /// Notes the time for an event.
    Stamp(Arc<OnceLock<Instant>>),
    Nothing,
}

impl Work {
    pub(super) fn perform(self, context: &Arc<Context>) {
        match self {
            Self::Run(operation) | Self::RunOn(_, operation) => operation.run(context),
            Self::Stamp(time) => drop(time.set(Instant::now())),
            Self::Nothing => {}
        }
    }

    /// Whether this thread, which is waiting for the work, may do it.
    pub(super) fn suits_waiting_thread(&self) -> bool {
        match self {
            Self::Run(Operation::Host(_)) => false,
            Self::Run(Operation::Task(task)) => !task.needs_driver_thread(),
            Self::RunOn(thread, _) => *thread == thread::current().id(),
            _ => true,
        }
    }
}
