//! The kinds of work that a program can give a stream, and how each enters a queue.

use std::sync::Arc;
use std::time::Instant;

use cardless_abi::*;

use crate::check;
use crate::context::Context;
use crate::external::SemaphoreBatch;
use crate::launch::KernelLaunch;
use crate::stream::{Event, Point, Runner, ValueBatch, Work, forbid_waits};
use crate::task::HostTask;
use crate::transfer::{Fill, Transfer};

/// One piece of work, already validated.
pub enum Operation {
    Kernel(KernelLaunch),
    Copy(Transfer),
    Fill(Fill),
    Host(HostFunction),
    Task(Arc<HostTask>),
    Values(ValueBatch),
    Semaphores(SemaphoreBatch),
    Record(Arc<Event>),
    /// Holds the stream until the event's latest recording, as of the submission, is reached.
    Wait(Arc<Event>),
    /// Work for which graphs have no node.
    Other(Work),
}

impl Operation {
    pub(crate) const NOTHING: Self = Self::Other(Work::NOTHING);

    /// Has `push` queue the operation's work after the points that it must follow, and gives the point after it.
    pub(crate) fn enqueue(self, push: impl FnOnce(Work, &[Point]) -> Point) -> Point {
        let work = match self {
            Self::Record(event) => return event.record(|work| push(work, &[])),
            Self::Wait(event) => return push(Work::NOTHING, &event.points()),
            Self::Kernel(launch) => launch.into_work(),
            Self::Copy(transfer) => transfer.into_work(),
            Self::Fill(fill) => fill.into_work(),
            Self::Task(task) => Work::on_memory("a library's work failed", move || task.run()),
            Self::Semaphores(batch) => batch.into_work(),
            Self::Values(batch) => Work::new(move |context| batch.run(context)),
            Self::Host(function) => {
                let submitted = Instant::now();
                let call = move |context: &Arc<Context>| {
                    check::before_host_function(submitted);
                    let outcome = function.call(context);
                    check::forget_sources();
                    outcome
                };
                Work::new(call).run_by(Runner::Driver)
            }
            Self::Other(work) => work,
        };
        push(work, &[])
    }
}

/// A function of the program's, which is told the context's status.
#[derive(Clone)]
pub struct HostFunction {
    function: Arc<dyn Fn(CUresult) + Send + Sync>,
    origin: Option<(CUhostFn, usize)>,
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

    fn call(&self, context: &Context) -> crate::Result<()> {
        context.console().flush();
        forbid_waits(|| (self.function)(context.check().map_or_else(|error| error.status(), |()| CUDA_SUCCESS)));
        Ok(())
    }
}
