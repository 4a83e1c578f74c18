//! Which work is sure to come before which, whatever the schedule.
//!
//! A piece of work follows its queue's earlier work, the points that it waits for, and all that the host had waited
//! for when it was submitted. The host's threads count as one, since their own locks cannot be seen. Work that nothing
//! pending or future can race with is forgotten, which keeps clocks and histories short.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use cardless_exec::check::{Clock, Origin};
use parking_lot::Mutex;

use super::access::Access;
use super::{checker, origin, pinned};

/// How many accesses of a queue are kept while the host does not wait for it.
const HISTORY: usize = 4096;
/// How far back a new access looks for an equal one to replace, as a loop of launches leaves.
const LOOK_BACK: usize = 16;

static ORDER: LazyLock<Mutex<Order>> = LazyLock::new(Mutex::default);

thread_local! {
    /// The work that this thread is running. A conditional node runs more work inside its own.
    static RUNNING: RefCell<Vec<Running>> = const { RefCell::new(Vec::new()) };
}

/// A piece of work: the id of its queue, and its number there. A clock has the number that each queue has reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub queue: u64,
    pub number: u64,
}

impl Position {
    fn is_in(self, clock: &Clock) -> bool {
        clock.get(self.queue) >= self.number
    }
}

#[derive(Default)]
struct Order {
    host: Clock,
    timelines: BTreeMap<u64, Timeline>,
    /// By queue, oldest first. No list is empty.
    accesses: BTreeMap<u64, VecDeque<Arc<Record>>>,
    /// The host's waits since work was last forgotten.
    waits: usize,
    /// What was known when each unfinished piece of work was submitted, oldest first.
    pending: BTreeMap<u64, Clock>,
    tickets: u64,
    /// Frees that have run, and that `exec` hears of only when an access is sure to follow them. Work that races with
    /// a free so gets the same finding whichever runs first.
    frees: Vec<Free>,
}

#[derive(Default)]
struct Timeline {
    /// Work up to this number has been forgotten.
    forgotten: u64,
    submitted: u64,
    /// The queue's clock from each number on.
    clocks: VecDeque<(u64, Clock)>,
}

pub(super) struct Record {
    pub position: Position,
    pub origin: Origin,
    pub access: Access,
    /// Holds every byte of the access.
    span: Range<u64>,
}

struct Free {
    position: Position,
    start: u64,
    origin: Origin,
}

struct Running {
    position: Position,
    clock: Clock,
    origin: Origin,
}

/// Goes with a piece of work from its submission to its run.
pub(crate) struct Ticket {
    serial: u64,
    position: Position,
    after: Vec<Position>,
    known: Clock,
    origin: Origin,
}

impl Ticket {
    /// The call that is submitting work. Slow, so to be found before any lock is taken.
    pub(crate) fn origin() -> Option<Origin> {
        checker().map(|_| with_running(|outer| outer.origin.clone()).unwrap_or_else(origin))
    }

    pub(crate) fn new(position: Position, after: impl Iterator<Item = Position>, origin: Origin) -> Box<Self> {
        let mut order = ORDER.lock();
        let within = |outer: &mut Running| {
            let mut clock = outer.clock.clone();
            clock.raise(outer.position.queue, outer.position.number);
            clock
        };
        let known = with_running(within).unwrap_or_else(|| order.host.clone());
        let fresh = || Timeline { forgotten: position.number - 1, ..Timeline::default() };
        order.timelines.entry(position.queue).or_insert_with(fresh).submitted = position.number;
        order.tickets += 1;
        let serial = order.tickets;
        order.pending.insert(serial, known.clone());
        Box::new(Self { serial, position, after: after.collect(), known, origin })
    }

    /// Runs the work, or one step of it.
    pub(crate) fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (position, origin, mut clock) = (self.position, self.origin.clone(), self.known.clone());
        {
            let order = ORDER.lock();
            let previous = Position { number: position.number - 1, ..position };
            self.after.drain(..).chain([previous]).for_each(|earlier| order.learn(&mut clock, earlier));
        }
        let is_tracked =
            RUNNING.try_with(|running| running.borrow_mut().push(Running { position, clock, origin })).is_ok();
        let outcome = work();
        if let Some(finished) = is_tracked.then(|| RUNNING.with_borrow_mut(Vec::pop)).flatten() {
            self.known = finished.clock;
        }
        outcome
    }

    /// Makes the next step follow other work.
    pub(crate) fn follow(&mut self, earlier: impl Iterator<Item = Position>) {
        self.after.extend(earlier);
    }

    pub(crate) fn finish(self) {
        let mut order = ORDER.lock();
        order.pending.remove(&self.serial);
        if let Some(timeline) = order.timelines.get_mut(&self.position.queue) {
            timeline.clocks.push_back((self.position.number, self.known));
        }
    }
}

/// Tells `exec` of the frees that the running work follows, because that work is about to touch memory.
pub(crate) fn before_access() {
    if checker().is_some() {
        with_running(|running| ORDER.lock().announce_frees(|free| free.position.is_in(&running.clock)));
    }
}

/// Notes that the host, or the work that this thread runs, has seen `position` done.
pub(crate) fn reached(position: Position) {
    if checker().is_none() {
        return;
    }
    let mut order = ORDER.lock();
    if with_running(|running| order.learn(&mut running.clock, position)).is_none() {
        let mut host = order.host.clone();
        order.learn(&mut host, position);
        order.host = host;
        order.forget_covered();
        drop(order);
        pinned::compare_sources();
    }
}

/// A host function may tell the host how far its stream is, as XLA's do, so the host learns that when one runs. It is
/// held back a moment, in which a host that does not wait for it will have submitted its next work.
pub(crate) fn before_host_function(submitted: Instant) {
    const DELAY: Duration = Duration::from_millis(5);
    if checker().is_some() {
        std::thread::sleep(DELAY.saturating_sub(submitted.elapsed()));
        pinned::forget_sources();
        with_running(|running| ORDER.lock().host.join(&running.clock));
    }
}

/// Whether later work follows `position`, which is done, without being told to. It always does without the checker.
pub(crate) fn host_knows(position: Position) -> bool {
    checker().is_none() || {
        let order = ORDER.lock();
        let is_forgotten =
            order.timelines.get(&position.queue).is_none_or(|timeline| position.number <= timeline.forgotten);
        is_forgotten || position.is_in(&order.host)
    }
}

/// Names the work that was submitted last.
pub(super) fn newest() -> u64 {
    ORDER.lock().tickets
}

pub(super) fn has_finished_up_to(work: u64) -> bool {
    ORDER.lock().pending.keys().next().is_none_or(|&oldest| oldest > work)
}

/// Adds an access by the running work. Gives its record, and those of other work that it conflicts with.
pub(super) fn record(access: Access) -> Option<(Arc<Record>, Vec<Arc<Record>>)> {
    with_running(|Running { position, clock, origin }| {
        let mut order = ORDER.lock();
        let (span, mut rivals) = (access.span(), Vec::new());
        order.accesses.retain(|&queue, others| {
            let known = if queue == position.queue { u64::MAX } else { clock.get(queue) };
            let unordered = others.range(others.partition_point(|other| other.position.number <= known)..);
            let near = unordered.filter(|other| other.span.start < span.end && span.start < other.span.end);
            rivals.extend(near.filter(|other| access.conflict(&other.access).is_some()).cloned());
            // Whatever races with an equal access that this one follows, races with this one too.
            others.pop_back_if(|last| last.position.number <= known && last.span == span && last.access == access);
            !others.is_empty()
        });
        let record = Arc::new(Record { position: *position, origin: origin.clone(), access, span });
        let accesses = order.accesses.entry(position.queue).or_default();
        if let Some(age) = accesses.iter().rev().take(LOOK_BACK).position(|older| older.access == record.access) {
            accesses.remove(accesses.len() - 1 - age);
        } else if accesses.len() == HISTORY {
            accesses.pop_front();
        }
        accesses.push_back(record.clone());
        (record, rivals)
    })
}

/// Makes the running work follow the host, and all work with an access that `signals` picks.
pub(super) fn acquire(signals: impl Fn(&Access) -> bool) {
    with_running(|running| {
        let order = ORDER.lock();
        running.clock.join(&order.host);
        for accesses in order.accesses.values() {
            if let Some(signal) = accesses.iter().rfind(|record| signals(&record.access)) {
                order.learn(&mut running.clock, signal.position);
            }
        }
    });
}

/// Notes that the running work frees the allocation at `start`.
pub(super) fn defer_free(start: u64) {
    let free = with_running(|running| Free { position: running.position, start, origin: running.origin.clone() });
    ORDER.lock().frees.extend(free);
}

/// Tells `exec` now of the frees of these addresses, which are being allocated again.
pub(super) fn flush_frees(addresses: Range<u64>) {
    ORDER.lock().announce_frees(|free| addresses.contains(&free.start));
}

/// The call that submitted the running work.
pub(super) fn running_origin() -> Option<Origin> {
    with_running(|running| running.origin.clone())
}

fn with_running<T>(action: impl FnOnce(&mut Running) -> T) -> Option<T> {
    RUNNING.try_with(|running| running.borrow_mut().last_mut().map(action)).ok().flatten()
}

impl Order {
    /// Adds to `clock` work that is done, and all that it followed.
    fn learn(&self, clock: &mut Clock, position: Position) {
        let Some(timeline) = self.timelines.get(&position.queue) else { return };
        if let Some(index) = timeline.clocks.partition_point(|(number, _)| *number <= position.number).checked_sub(1) {
            clock.join(&timeline.clocks[index].1);
        }
        clock.raise(position.queue, position.number);
    }

    fn announce_frees(&mut self, is_due: impl Fn(&Free) -> bool) {
        let Some(checker) = checker() else { return };
        self.frees.extract_if(.., |free| is_due(free)).for_each(|free| checker.freed(free.start, free.origin));
    }

    /// Forgets the work that everything pending follows, as everything to come will. With many queues, it does so
    /// only now and then.
    fn forget_covered(&mut self) {
        let horizon = self.pending.values().next().unwrap_or(&self.host).clone();
        self.announce_frees(|free| free.position.is_in(&horizon));
        self.waits += 1;
        if self.waits * 16 < self.timelines.len() {
            return;
        }
        self.waits = 0;
        self.timelines.retain(|&queue, Timeline { forgotten, submitted, clocks }| {
            *forgotten = horizon.get(queue).max(*forgotten);
            clocks.drain(..clocks.partition_point(|(number, _)| number <= forgotten));
            forgotten < submitted
        });
        self.accesses.retain(|queue, accesses| {
            let forgotten = self.timelines.get(queue).map_or(u64::MAX, |timeline| timeline.forgotten);
            accesses.drain(..accesses.partition_point(|record| record.position.number <= forgotten));
            !accesses.is_empty()
        });
        if self.timelines.is_empty() {
            self.host = Clock::default();
        }
    }
}
