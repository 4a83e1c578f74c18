//! Streams: ordered, asynchronous work, and the events that order one stream after another.

mod dispatch;
mod event;
mod lane;
mod list;
mod operation;
mod queue;
mod submit;
mod values;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering};

use cardless_abi::*;

pub(crate) use dispatch::start as start_dispatcher;
pub use event::{Event, EventOptions, Recording};
pub(crate) use lane::Lane;
pub(crate) use list::StreamList;
pub use operation::{HostFunction, Operation, Task};
pub(crate) use operation::{check_may_wait, forbid_waits};
pub use queue::Point;
pub(crate) use values::poll_until;
pub use values::{Comparison, ValueBatch, ValueOperation, Word};

use crate::context::Context;
use crate::graph::capture;
use crate::launch::Hints;
use crate::{Handle, HandleKind, HandleTable, Result};
use queue::Queue;

static STREAMS: HandleTable<Stream> = HandleTable::new(HandleKind::Stream, CUDA_ERROR_INVALID_HANDLE);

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
    id: u64,
    kind: StreamKind,
    queue: Arc<Queue>,
    priority: AtomicI32,
    hints: Hints,
    /// A closed stream stays on its context's list until its work is done.
    is_closed: AtomicBool,
}

impl Stream {
    pub fn create(context: &Arc<Context>, kind: StreamKind) -> Result<Arc<Self>> {
        let stream = STREAMS.insert_with(|handle| Self::new(handle, context, kind))?;
        StreamList::add(&stream).inspect_err(|_| drop(STREAMS.remove(stream.handle)))?;
        Ok(stream)
    }

    /// A stream without a handle, for the driver's own use. [`Self::close`] ends it.
    pub fn hidden(context: &Arc<Context>, kind: StreamKind) -> Result<Arc<Self>> {
        let stream = Arc::new(Self::new(Handle::NULL, context, kind));
        StreamList::add(&stream)?;
        Ok(stream)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(STREAMS.get(handle)?)
    }

    /// Returns at once. Work in the stream still runs.
    pub fn destroy(handle: Handle) -> Result<()> {
        let stream = STREAMS.remove(handle)?;
        capture::forget_stream(&stream);
        stream.close();
        Ok(())
    }

    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.context().streams().prune();
    }

    /// Null for a default or hidden stream.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// A number that no other stream of this process ever has.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn kind(&self) -> StreamKind {
        self.kind
    }

    pub fn context(&self) -> &Arc<Context> {
        self.queue.context()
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

    fn new(handle: Handle, context: &Arc<Context>, kind: StreamKind) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self {
            handle,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            kind,
            queue: Queue::new(context.clone()),
            priority: AtomicI32::new(0),
            hints: Hints::default(),
            is_closed: AtomicBool::new(false),
        }
    }
}

/// Ends the streams and events of a context that is being destroyed.
pub(crate) fn release_all(context: &Context) {
    capture::forget_context(context);
    let streams = std::mem::take(&mut *context.streams());
    drop(streams);
    STREAMS.remove_where(|stream| **stream.context() == *context);
    event::release_all(context);
}
