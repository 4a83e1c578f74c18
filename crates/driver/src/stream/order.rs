//! The order among a context's streams that no event states: the legacy stream's, and that of `cuCtxWaitEvent`.
//!
//! Only streams that may have work are listed, so idle ones cost nothing. A green context has an order of its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::MutexGuard;

use super::work::Action;
use super::{Event, Point, Points, Queue, Stream, StreamKind, Work, check_may_wait};
use crate::context::{Context, GreenContext, destroyed};
use crate::{Handle, Result};

#[derive(Default)]
pub(crate) struct StreamOrder {
    /// `None` once the context is destroyed.
    legacy: Option<Arc<Stream>>,
    all: BusyQueues,
    /// The blocking streams that have been given work since the legacy stream last was.
    blocking: BusyQueues,
    /// What the whole context has been told to wait for.
    barrier: Points,
}

/// Queues by their id, of which some may have become idle.
#[derive(Default)]
struct BusyQueues {
    queues: BTreeMap<u64, Arc<Queue>>,
    /// How many were left when the idle ones were last dropped.
    kept: usize,
}

impl BusyQueues {
    fn insert(&mut self, queue: &Arc<Queue>) {
        if self.queues.len() > 2 * self.kept + 16 {
            self.drop_idle();
        }
        self.queues.entry(queue.id()).or_insert_with(|| queue.clone());
    }

    fn tails(&mut self) -> impl Iterator<Item = Point> {
        self.drop_idle();
        self.queues.values().map(Queue::tail)
    }

    fn drop_idle(&mut self) {
        self.queues.retain(|_, queue| !queue.is_idle());
        self.kept = self.queues.len();
    }
}

impl StreamOrder {
    /// Gives a new context its legacy stream.
    pub(crate) fn open(context: Arc<Context>) -> Arc<Context> {
        context.streams().legacy = Some(Arc::new(Stream::new(Handle::NULL, &context, StreamKind::Legacy)));
        context
    }

    pub(crate) fn open_green(green: &Arc<GreenContext>) {
        let legacy =
            Stream { green: Some(green.clone()), ..Stream::new(Handle::NULL, green.primary(), StreamKind::Legacy) };
        green.streams().legacy = Some(Arc::new(legacy));
    }

    /// The work outside a stream of this kind that its next work must follow.
    fn before(&mut self, kind: StreamKind) -> Points {
        self.barrier.retain(|point| !point.is_past());
        let mut points = self.barrier.clone();
        match (kind, &self.legacy) {
            (StreamKind::Legacy, _) => points.extend(self.blocking.tails()),
            (StreamKind::Blocking, Some(legacy)) if !legacy.queue.is_idle() => points.push(legacy.tail()),
            _ => {}
        }
        points
    }

    /// The points after all work so far.
    fn ends(&mut self) -> Points {
        let mut points = self.before(StreamKind::NonBlocking);
        points.extend(self.all.tails());
        points
    }
}

impl Stream {
    /// Puts work after all earlier work in this stream, in those that it is implicitly ordered with, and before `after`.
    /// No capture sees it, and it neither fails nor waits.
    pub(crate) fn push(&self, work: Work, after: &[Point]) -> Point {
        self.push_as(self.kind, work, after)
    }

    /// For work that the card does not do, and that must therefore bring no order with it.
    pub(crate) fn push_bookkeeping(&self, work: Work) -> Point {
        self.push_as(StreamKind::NonBlocking, work, &[])
    }

    fn push_as(&self, kind: StreamKind, work: Work, after: &[Point]) -> Point {
        // The order stays locked until the work is in, or two threads could each miss the other's work.
        let mut order = self.order();
        let mut pending = order.before(kind);
        pending.extend(after.iter().filter(|point| !point.is_past()).cloned());
        match work.action {
            Action::Nothing if pending.is_empty() => return self.tail(),
            Action::Stamp(_) if pending.is_empty() && self.queue.is_idle() => {
                work.perform(self.context());
                return self.tail();
            }
            _ => {}
        }
        let end = self.queue.push(work, pending);
        if order.legacy.is_some() {
            order.all.insert(&self.queue);
            match self.kind {
                StreamKind::Legacy if kind == self.kind => order.blocking = BusyQueues::default(),
                StreamKind::Blocking => order.blocking.insert(&self.queue),
                _ => {}
            }
        }
        end
    }

    /// Whether new work would start at once.
    pub(crate) fn is_ready(&self) -> bool {
        self.queue.is_idle() && self.order().before(self.kind).is_empty()
    }

    /// What a wait for the stream waits for.
    pub(crate) fn ends(&self) -> Points {
        let kind = if self.kind == StreamKind::Legacy { self.kind } else { StreamKind::NonBlocking };
        let mut points = self.order().before(kind);
        points.push(self.tail());
        points
    }

    fn order(&self) -> MutexGuard<'_, StreamOrder> {
        self.green.as_ref().map_or_else(|| self.context().streams(), |green| green.streams())
    }
}

thread_local! {
    /// A thread's own default streams, one for each context that it has used so.
    static THREAD_STREAMS: RefCell<Vec<Arc<Stream>>> = const { RefCell::new(Vec::new()) };
}

impl Context {
    pub fn legacy_stream(&self) -> Result<Arc<Stream>> {
        self.streams().legacy.clone().ok_or_else(|| destroyed(self.handle()))
    }

    /// The calling thread's own default stream.
    pub fn thread_stream(self: &Arc<Self>) -> Result<Arc<Stream>> {
        let own = THREAD_STREAMS.try_with(|streams| {
            let mut streams = streams.borrow_mut();
            streams.retain(|stream| !stream.context().is_destroyed());
            streams.iter().find(|stream| stream.context() == self).cloned().unwrap_or_else(|| {
                let stream = Arc::new(Stream::new(Handle::NULL, self, StreamKind::Blocking));
                streams.push(stream.clone());
                stream
            })
        });
        // While the thread ends, the legacy stream keeps its last calls in order after its earlier ones.
        own.or_else(|_| self.legacy_stream())
    }

    /// The points after all work so far.
    pub(crate) fn ends(&self) -> Points {
        let mut points = self.streams().ends();
        points.extend(self.green_contexts().iter().flat_map(|green| green.ends()));
        points
    }

    pub(crate) fn is_busy(&self) -> bool {
        !self.ends().is_empty()
    }

    /// Waits for all work so far, whatever becomes of it, and writes out what its kernels printed.
    pub(crate) fn finish_work(&self) -> Result<()> {
        check_may_wait()?;
        self.ends().iter().for_each(Point::reach);
        self.console().flush();
        Ok(())
    }

    /// Records `event` after all work so far in every stream, or in those of one green context.
    pub(crate) fn record(self: &Arc<Self>, only: Option<&GreenContext>, event: &Event) {
        let ends = only.map_or_else(|| self.ends(), GreenContext::ends);
        event.record(|work| Stream::new(Handle::NULL, self, StreamKind::NonBlocking).push(work, &ends));
    }

    /// Makes all later work wait for `event`, also in streams that are yet to be made.
    pub(crate) fn wait(&self, only: Option<Arc<GreenContext>>, event: &Event) {
        let points = event.points();
        if only.is_none() {
            self.streams().barrier.extend(points.clone());
        }
        for green in only.map_or_else(|| self.green_contexts(), |green| vec![green]) {
            green.streams().barrier.extend(points.clone());
        }
    }
}

impl GreenContext {
    pub fn default_stream(&self) -> Result<Arc<Stream>> {
        self.streams().legacy.clone().ok_or_else(|| destroyed(self.as_context()))
    }

    pub(crate) fn ends(&self) -> Points {
        self.streams().ends()
    }
}
