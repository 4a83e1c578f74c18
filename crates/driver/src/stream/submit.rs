//! The one way into a stream, and the ways to wait for it.

use std::sync::Arc;

use super::list::busy_tails;
use super::operation::Work;
use super::queue::Points;
use super::{Event, Operation, Point, Recording, Stream, StreamKind, check_may_wait};
use crate::context::Context;
use crate::graph::capture;
use crate::{Result, pool};

/// A thread that gets this far ahead of a stream waits for half of it, as it would for the card's launch queue.
const MAX_BACKLOG: u64 = 16_384;

impl Stream {
    /// Puts work after all earlier work in this stream, and after that of the streams it is implicitly ordered with.
    pub fn submit(self: &Arc<Self>, operation: Operation) -> Result<()> {
        self.check_accepts_work()?;
        if let Some(operation) = capture::intercept(self, operation)? {
            operation.check_memory_exists()?;
            // An idle stream always takes work, so that a program with no memory left can still fetch its results.
            self.push(Some(operation), &[]);
            self.limit_backlog();
        }
        Ok(())
    }

    /// Like [`Self::submit`], but unless a capture takes the work, this thread does it when its turn has come.
    pub(crate) fn run_here(self: &Arc<Self>, operation: Operation) -> Result<()> {
        self.check_accepts_work()?;
        if let Some(operation) = capture::intercept(self, operation)? {
            let end = self.enqueue(Work::RunOn(std::thread::current().id(), operation), &[]);
            end.previous().reach_unobserved();
            end.reach_unobserved();
        }
        self.context().check()
    }

    pub(crate) fn check_accepts_work(&self) -> Result<()> {
        check_may_wait()?;
        self.context().check()
    }

    /// Like [`Self::submit`], but it also follows `after`, no capture sees it, and it neither fails nor waits.
    pub(crate) fn push(&self, operation: Option<Operation>, after: &[Point]) -> Point {
        place(operation, |work, also_after| self.enqueue(work, after.iter().chain(also_after)))
    }

    /// The point after all work so far. `value` is dropped there.
    pub(crate) fn keep_until_reached(&self, value: impl Send + Sync + 'static) -> Point {
        let keep = Operation::task(move |_| {
            let _kept = &value;
            Ok(())
        });
        self.push(Some(keep), &[])
    }

    pub(crate) fn limit_backlog(&self) {
        if self.queue.backlog() > MAX_BACKLOG {
            self.queue.before_last(MAX_BACKLOG / 2).reach();
        }
    }

    /// Waits for all work so far.
    pub fn synchronize(&self) -> Result<()> {
        check_may_wait()?;
        self.awaited().iter().for_each(Point::reach);
        pool::release_surplus();
        self.context().console().flush();
        self.context().check()
    }

    /// Whether all work so far is done.
    pub fn is_done(&self) -> Result<bool> {
        let is_done = self.awaited().iter().all(Point::poll);
        self.context().check()?;
        Ok(is_done)
    }

    /// Whether new work would start at once.
    pub fn is_ready(&self) -> bool {
        let streams = self.context().streams();
        self.queue.is_idle() && streams.implicitly_before(self).all(|stream| stream.queue.is_idle())
    }

    fn awaited(&self) -> Points {
        let mut points = Points::new();
        if self.kind == StreamKind::Legacy {
            points = busy_tails(self.context().streams().implicitly_before(self));
        }
        points.push(self.tail());
        points
    }

    fn enqueue<'a>(&self, work: Work, after: impl IntoIterator<Item = &'a Point>) -> Point {
        // The list stays locked until the work is in, or two threads could each miss the other's work.
        let streams = self.context().streams();
        let mut pending = busy_tails(streams.implicitly_before(self));
        pending.extend(after.into_iter().filter(|point| !point.is_past()).cloned());
        match work {
            Work::Nothing if pending.is_empty() => self.tail(),
            Work::Stamp(_) if pending.is_empty() && self.queue.is_idle() => {
                work.perform(self.context());
                self.tail()
            }
            _ => self.queue.push(work, pending),
        }
    }
}

/// Turns an operation into work and the points that it follows, has `enqueue` queue those, and gives the point after.
pub(super) fn place(operation: Option<Operation>, enqueue: impl FnOnce(Work, &[Point]) -> Point) -> Point {
    match operation {
        None => enqueue(Work::Nothing, &[]),
        Some(Operation::Record(event)) => {
            let time = event.is_timed().then(Arc::default);
            let announce = || event.shared().map_or(Work::Nothing, |shared| Work::Run(shared.announce()));
            let point = enqueue(time.clone().map_or_else(announce, Work::Stamp), &[]);
            event.set_latest(Recording::new([point.clone()], time));
            point
        }
        Some(Operation::Wait(event)) => enqueue(Work::Nothing, event.latest().as_ref().map_or(&[], Recording::points)),
        Some(operation) => enqueue(Work::Run(operation), &[]),
    }
}

impl Context {
    /// Records `event` after all work so far in every stream.
    pub fn record(self: &Arc<Self>, event: Arc<Event>) -> Result<()> {
        capture::check_context_wait(self)?;
        let streams: Vec<_> = self.streams().iter().cloned().collect();
        let joined = Stream::hidden(self, StreamKind::NonBlocking)?;
        let outcome = streams.iter().try_for_each(|stream| {
            let marker = Event::hidden(self);
            stream.submit(Operation::Record(marker.clone()))?;
            joined.submit(Operation::Wait(marker))
        });
        let outcome = outcome.and_then(|()| joined.submit(Operation::Record(event)));
        joined.close();
        outcome
    }

    /// Makes all later work wait for `event`, also in streams that are yet to be made.
    pub fn wait(self: &Arc<Self>, event: &Arc<Event>) -> Result<()> {
        capture::check_context_wait(self)?;
        // Being new, this stream also follows the barrier that it replaces.
        let (joined, barrier) = (Stream::hidden(self, StreamKind::NonBlocking)?, Event::hidden(self));
        let outcome = joined.submit(Operation::Wait(event.clone()));
        let outcome = outcome.and_then(|()| joined.submit(Operation::Record(barrier.clone())));
        joined.close();
        outcome?;
        let streams = self.streams().set_barrier(&barrier);
        streams.iter().try_for_each(|stream| stream.submit(Operation::Wait(barrier.clone())))
    }
}
