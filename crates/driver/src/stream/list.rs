//! A context's streams: its default ones, the order that the legacy stream imposes, and waiting for them all.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::queue::Points;
use super::{Event, Operation, Point, Stream, StreamKind, check_may_wait};
use crate::context::{Context, destroyed};
use crate::{Handle, Result};

#[derive(Default)]
pub(crate) struct StreamList {
    /// The legacy stream comes first. Empty once the context is destroyed.
    all: Vec<Arc<Stream>>,
    /// What the whole context has been told to wait for.
    barrier: Option<Arc<Event>>,
}

impl StreamList {
    /// Gives a new context its legacy stream.
    pub(crate) fn open(context: &Arc<Context>) {
        context.streams().all.insert(0, Arc::new(Stream::new(Handle::NULL, context, StreamKind::Legacy)));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Stream>> {
        self.all.iter()
    }

    /// Puts a new stream on its context's list.
    pub(super) fn add(stream: &Arc<Stream>) -> Result<()> {
        let mut list = stream.context().streams();
        stream.context().check_alive()?;
        list.all.push(stream.clone());
        let barrier = list.barrier.clone();
        drop(list);
        if let Some(barrier) = barrier {
            stream.push(Some(Operation::Wait(barrier)), &[]);
        }
        Ok(())
    }

    /// Has streams that are added from now on wait for `barrier`, and gives those that are here already.
    pub(super) fn set_barrier(&mut self, barrier: &Arc<Event>) -> Vec<Arc<Stream>> {
        self.barrier = (!self.all.is_empty()).then(|| barrier.clone());
        self.all.clone()
    }

    pub(super) fn prune(&mut self) {
        self.all.retain(|stream| !(stream.is_closed.load(Ordering::Relaxed) && stream.queue.is_idle()));
    }

    /// The streams whose work so far comes before any new work in `stream`.
    pub(crate) fn implicitly_before(&self, stream: &Stream) -> impl Iterator<Item = &Arc<Stream>> {
        let (candidates, kind) = match stream.kind {
            StreamKind::Legacy => (self.all.len(), StreamKind::Blocking),
            StreamKind::Blocking => (1, StreamKind::Legacy),
            StreamKind::NonBlocking => (0, StreamKind::Legacy),
        };
        self.iter().take(candidates).filter(move |other| other.kind == kind)
    }
}

/// The ends of those streams that have work left.
pub(super) fn busy_tails<'a>(streams: impl Iterator<Item = &'a Arc<Stream>>) -> Points {
    streams.filter(|stream| !stream.queue.is_idle()).map(|stream| stream.tail()).collect()
}

/// A thread's own default streams, one for each context that it has used so.
struct ThreadStreams(Vec<Arc<Stream>>);

impl Drop for ThreadStreams {
    fn drop(&mut self) {
        // No lock is taken here: this also runs when the child of a `fork` exits.
        self.0.iter().for_each(|stream| stream.is_closed.store(true, Ordering::Relaxed));
    }
}

thread_local! {
    static THREAD_STREAMS: RefCell<ThreadStreams> = const { RefCell::new(ThreadStreams(Vec::new())) };
}

impl Context {
    pub fn legacy_stream(&self) -> Result<Arc<Stream>> {
        self.streams().all.first().cloned().ok_or_else(|| destroyed(self.handle()))
    }

    /// The calling thread's own default stream.
    pub fn thread_stream(self: &Arc<Self>) -> Result<Arc<Stream>> {
        let own = THREAD_STREAMS.try_with(|streams| {
            let streams = &mut streams.borrow_mut().0;
            if let Some(stream) = streams.iter().find(|stream| stream.context() == self) {
                return Ok(stream.clone());
            }
            streams.retain(|stream| !stream.context().is_destroyed());
            self.streams().prune();
            let stream = Stream::hidden(self, StreamKind::Blocking)?;
            streams.push(stream.clone());
            Ok(stream)
        });
        // While the thread ends, the legacy stream keeps its last calls in order after its earlier ones.
        own.unwrap_or_else(|_| self.legacy_stream())
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.streams().iter().any(|stream| !stream.queue.is_idle())
    }

    /// Waits for all work so far, whatever becomes of it, and writes out what its kernels printed.
    pub(crate) fn finish_work(&self) -> Result<()> {
        check_may_wait()?;
        let tails = busy_tails(self.streams().iter());
        tails.iter().for_each(Point::reach);
        self.console().flush();
        Ok(())
    }
}
