//! Streams: ordered, asynchronous work, and the events that order one stream after another.

mod dispatch;
mod event;
mod hints;
mod order;
mod queue;
mod shared;
mod values;
mod work;

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use cardless_abi::*;

pub(crate) use dispatch::start as start_dispatcher;
pub(crate) use event::CapturedEvent;
pub use event::{Event, EventOptions};
pub use hints::Hints;
pub(crate) use order::StreamOrder;
pub use queue::Point;
pub(crate) use queue::{Points, Queue};
pub(crate) use shared::SharedEvent;
pub(crate) use values::poll_until;
pub use values::{Comparison, ValueBatch, ValueOperation, Word};
pub use work::Work;
pub(crate) use work::{Rest, Runner, check_may_wait, forbid_waits};

use crate::context::{Context, GreenContext};
use crate::{Handle, HandleKind, HandleTable, Result};

static STREAMS: HandleTable<Stream> = HandleTable::new(HandleKind::Stream, CUDA_ERROR_INVALID_HANDLE);

/// A thread that gets this far ahead of a stream waits for half of it, as it would for the card's launch queue.
const MAX_BACKLOG: u64 = 16_384;

/// From the greatest priority to the least. Priorities are reported back, and change no order.
pub const PRIORITIES: std::ops::RangeInclusive<i32> = -5..=0;

/// How a stream relates to its context's legacy stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    /// The null stream, whose work follows that of all blocking streams.
    Legacy,
    /// Its work follows that of the legacy stream.
    Blocking,
    NonBlocking,
}

pub struct Stream {
    handle: Handle,
    kind: StreamKind,
    green: Option<Arc<GreenContext>>,
    queue: Arc<Queue>,
    priority: AtomicI32,
    hints: Hints,
}

impl Stream {
    pub fn create(context: &Arc<Context>, green: Option<Arc<GreenContext>>, kind: StreamKind) -> Result<Arc<Self>> {
        let stream = STREAMS.insert_with(|handle| Self { green, ..Self::new(handle, context, kind) })?;
        context.sweep_if_destroyed(release_all)?;
        Ok(stream)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(STREAMS.get(handle)?)
    }

    /// Takes its handle away. Work in the stream still runs.
    pub(crate) fn unregister(handle: Handle) -> Result<Arc<Self>> {
        Ok(STREAMS.remove(handle)?)
    }

    /// Null for a default stream.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// A number that no other stream of this process ever has.
    pub fn id(&self) -> u64 {
        self.queue.id()
    }

    pub fn kind(&self) -> StreamKind {
        self.kind
    }

    pub fn context(&self) -> &Arc<Context> {
        self.queue.context()
    }

    pub fn green(&self) -> Option<&Arc<GreenContext>> {
        self.green.as_ref()
    }

    pub fn priority(&self) -> i32 {
        self.priority.load(Ordering::Relaxed)
    }

    /// Takes the nearest of [`PRIORITIES`].
    pub fn set_priority(&self, priority: i32) {
        self.priority.store(priority.clamp(*PRIORITIES.start(), *PRIORITIES.end()), Ordering::Relaxed);
    }

    pub fn hints(&self) -> &Hints {
        &self.hints
    }

    /// The point after all work so far.
    pub fn tail(&self) -> Point {
        self.queue.tail()
    }

    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    pub(crate) fn check_accepts_work(&self) -> Result<()> {
        check_may_wait()?;
        self.context().check()
    }

    /// Like [`Self::push`], but does the work on this thread when its turn has come. The checker sees no wait.
    pub(crate) fn run_here(&self, work: Work) -> Point {
        let end = self.push(work.run_by(Runner::Thread(std::thread::current().id())), &[]);
        end.previous().reach_unobserved();
        end.reach_unobserved();
        end
    }

    /// The point after all work so far. `value` is dropped there.
    pub(crate) fn keep_until_reached(&self, value: impl Send + 'static) -> Point {
        self.push(Work::infallible(|| drop(value)), &[])
    }

    pub(crate) fn limit_backlog(&self) {
        if self.queue.backlog() > MAX_BACKLOG {
            self.queue.before_last(MAX_BACKLOG / 2).reach_unobserved();
        }
    }

    fn new(handle: Handle, context: &Arc<Context>, kind: StreamKind) -> Self {
        Self {
            handle,
            kind,
            green: None,
            queue: Queue::new(context.clone()),
            priority: AtomicI32::new(0),
            hints: Hints::default(),
        }
    }
}

/// Ends the streams and events of a context that is being destroyed.
pub(crate) fn release_all(context: &Context) {
    let streams = std::mem::take(&mut *context.streams());
    drop(streams);
    STREAMS.remove_where(|stream| **stream.context() == *context);
    event::release_all(context);
}
