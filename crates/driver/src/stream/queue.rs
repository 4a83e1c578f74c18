//! A stream's pending work, in order, and the threads that run or await it.
//!
//! Work is numbered as it arrives, and a [`Point`] is reached when all work up to its number is done. No thread belongs
//! to a queue. One that waits for a point runs the work before it, which it would have to wait for anyway, and the
//! [dispatcher](super::dispatch) finds a thread for work that nobody waits for. Work that must follow another queue's
//! holds no thread meanwhile: its queue is set aside until that point is reached.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use smallvec::SmallVec;

use super::dispatch::DISPATCHER;
use super::{Rest, Runner, Work};
use crate::check::{self, Position, Ticket};
use crate::context::Context;

/// How long a waiting thread polls before it sleeps, which costs the finishing thread a system call.
const POLL_FOR: Duration = Duration::from_micros(30);

pub(crate) type Points = SmallVec<[Point; 1]>;

/// A place in a stream's order.
#[derive(Clone)]
pub struct Point {
    queue: Arc<Queue>,
    number: u64,
}

impl Point {
    pub fn is_reached(&self) -> bool {
        self.queue.done.load(Ordering::Acquire) >= self.number
    }

    /// Like [`Self::is_reached`], but also has pending work started now, since the caller is watching for it.
    pub fn poll(&self) -> bool {
        let reached = self.is_reached();
        if reached {
            check::reached(self.position())
        } else {
            DISPATCHER.hurry()
        }
        reached
    }

    /// Whether there is no need to wait for it. The checker also wants to hear of waits that end at once.
    pub(super) fn is_past(&self) -> bool {
        self.is_reached() && check::host_knows(self.position())
    }

    pub(crate) fn position(&self) -> Position {
        Position { queue: self.queue.id, number: self.number }
    }

    /// Runs or awaits the work before this point.
    pub(crate) fn reach(&self) {
        self.reach_unobserved();
        check::reached(self.position());
    }

    /// For a wait that the card would not make, and that the checker must therefore not count on.
    pub(crate) fn reach_unobserved(&self) {
        // A stack rather than recursion: a chain of waits can be as long as there are streams.
        let mut goals = Points::new();
        loop {
            let goal = goals.last().unwrap_or(self);
            match goal.queue.help_until(goal.number) {
                Some(obstacle) => goals.push(obstacle),
                None if goals.pop().is_none() => return,
                None => {}
            }
        }
    }

    /// The point before the last piece of work.
    pub(super) fn previous(&self) -> Self {
        Self { queue: self.queue.clone(), number: self.number - 1 }
    }

    /// Has `waiter` offered to the dispatcher once this point is reached. False if it already is.
    fn notify_when_reached(&self, waiter: &Arc<Queue>) -> bool {
        let mut state = self.queue.state.lock();
        let pending = !self.is_reached();
        if pending {
            let place = state.followers.partition_point(|(number, _)| *number <= self.number);
            state.followers.insert(place, (self.number, waiter.clone()));
        }
        pending
    }
}

/// One that is no stream's has no implicit order, and nothing waits for it unless it is told to.
pub(crate) struct Queue {
    id: u64,
    context: Arc<Context>,
    state: Mutex<State>,
    /// Signalled when work that a sleeping thread waits for is done.
    progress: Condvar,
    submitted: AtomicU64,
    done: AtomicU64,
}

#[derive(Default)]
struct State {
    pending: VecDeque<Entry>,
    /// Whether a thread is running a piece of work.
    running: bool,
    /// Whether the dispatcher has the queue on its list.
    offered: bool,
    /// The lowest number that a sleeping thread waits for.
    awaited: Option<u64>,
    /// Queues set aside until this one has done a given number of pieces, lowest first.
    followers: VecDeque<(u64, Arc<Queue>)>,
}

struct Entry {
    after: Points,
    work: Work,
    ticket: Option<Box<Ticket>>,
    /// Whether the piece of work ends with this step, unless the step leaves a rest.
    is_last: bool,
}

impl State {
    /// Whether a thread of the dispatcher's could take the next piece of work, once nothing is in its way.
    fn has_open_work(&self) -> bool {
        !self.running && self.pending.front().is_some_and(|next| !matches!(next.work.runner, Runner::Thread(_)))
    }

    /// A point that the next piece of work still waits for.
    fn obstacle(&mut self) -> Option<Point> {
        let after = &mut self.pending.front_mut()?.after;
        while after.last().is_some_and(Point::is_reached) {
            after.pop();
        }
        after.last().cloned()
    }
}

impl Queue {
    pub(crate) fn new(context: Arc<Context>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (submitted, done) = (AtomicU64::new(0), AtomicU64::new(0));
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, context, state: Mutex::default(), progress: Condvar::new(), submitted, done })
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    /// Where the faults of its work go.
    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// The point after all work so far.
    pub(crate) fn tail(self: &Arc<Self>) -> Point {
        Point { queue: self.clone(), number: self.submitted.load(Ordering::Acquire) }
    }

    /// How many pieces of work are not done.
    pub(super) fn backlog(&self) -> u64 {
        let done = self.done.load(Ordering::Acquire);
        self.submitted.load(Ordering::Acquire).saturating_sub(done)
    }

    /// Whether its end [is past](Point::is_past).
    pub(super) fn is_idle(&self) -> bool {
        let position = || Position { queue: self.id, number: self.submitted.load(Ordering::Acquire) };
        self.backlog() == 0 && check::host_knows(position())
    }

    /// The point after all work so far but the last `spared` pieces.
    pub(super) fn before_last(self: &Arc<Self>, spared: u64) -> Point {
        Point { queue: self.clone(), number: self.submitted.load(Ordering::Acquire).saturating_sub(spared) }
    }

    pub(crate) fn push(self: &Arc<Self>, work: Work, after: Points) -> Point {
        let origin = Ticket::origin();
        let mut state = self.state.lock();
        let number = self.submitted.load(Ordering::Relaxed) + 1;
        self.submitted.store(number, Ordering::Release);
        let position = Position { queue: self.id, number };
        let ticket = origin.map(|origin| Ticket::new(position, after.iter().map(Point::position), origin));
        state.pending.push_back(Entry { after, work, ticket, is_last: true });
        if state.pending.len() == 1 {
            self.offer(&mut state);
        }
        Point { queue: self.clone(), number }
    }

    /// Runs work on a thread of the dispatcher's, for as long as there is some that can run.
    pub(super) fn drain(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.offered = false;
        while state.has_open_work() {
            match state.obstacle() {
                None => self.run_next(&mut state),
                Some(obstacle) => {
                    if MutexGuard::unlocked(&mut state, || obstacle.notify_when_reached(self)) {
                        return;
                    }
                }
            }
        }
    }

    /// Whether the dispatcher should keep the queue on its list: not if a waiting thread has taken or done the work.
    pub(super) fn confirm_offer(&self) -> bool {
        let mut state = self.state.lock();
        state.offered = state.has_open_work();
        state.offered
    }

    /// Works towards `number`. Returns the point of another queue that must be reached first, if there is one.
    fn help_until(self: &Arc<Self>, number: u64) -> Option<Point> {
        let is_done = || self.done.load(Ordering::Acquire) >= number;
        if is_done() {
            return None;
        }
        let mut state = self.state.lock();
        let mut has_polled = false;
        while !is_done() {
            if !state.running {
                if let Some(obstacle) = state.obstacle() {
                    self.offer(&mut state);
                    return Some(obstacle);
                }
                let runner = state.pending[0].work.runner;
                if runner == Runner::Any || runner == Runner::Thread(std::thread::current().id()) {
                    self.run_next(&mut state);
                    continue;
                }
                self.offer(&mut state);
                DISPATCHER.hurry();
            }
            if has_polled {
                state.awaited = Some(state.awaited.map_or(number, |other| other.min(number)));
                self.progress.wait(&mut state);
            } else {
                MutexGuard::unlocked(&mut state, || poll_briefly(is_done));
                has_polled = true;
            }
        }
        self.offer(&mut state);
        None
    }

    fn run_next(&self, state: &mut MutexGuard<'_, State>) {
        let Some(Entry { work, mut ticket, mut is_last, .. }) = state.pending.pop_front() else { return };
        state.running = true;
        let rest = MutexGuard::unlocked(state, || match &mut ticket {
            Some(ticket) => ticket.run(|| work.perform(&self.context)),
            None => work.perform(&self.context),
        });
        state.running = false;
        if let Some(Rest { after, mut steps }) = rest {
            steps.extend(steps.is_empty().then_some(Work::NOTHING));
            for work in steps.into_iter().rev() {
                let is_last = std::mem::take(&mut is_last);
                state.pending.push_front(Entry { after: Points::new(), work, ticket: None, is_last });
            }
            ticket.iter_mut().for_each(|ticket| ticket.follow(after.iter().map(Point::position)));
            state.pending[0].after = after;
        }
        if !is_last {
            state.pending[0].ticket = ticket;
            return;
        }
        ticket.into_iter().for_each(|ticket| ticket.finish());
        let done = self.done.load(Ordering::Relaxed) + 1;
        self.done.store(done, Ordering::Release);
        if state.awaited.take_if(|awaited| *awaited <= done).is_some() {
            self.progress.notify_all();
        }
        let released = state.followers.partition_point(|(number, _)| *number <= done);
        if released > 0 {
            let released: SmallVec<[_; 2]> = state.followers.drain(..released).collect();
            MutexGuard::unlocked(state, || {
                released.iter().for_each(|(_, queue)| queue.offer(&mut queue.state.lock()));
                DISPATCHER.hurry();
            });
        }
    }

    /// Makes sure that pending work will be run even if nobody waits for it.
    fn offer(self: &Arc<Self>, state: &mut State) {
        if !state.offered && state.has_open_work() {
            state.offered = true;
            DISPATCHER.offer(self.clone());
        }
    }
}

fn poll_briefly(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < POLL_FOR {
        std::thread::yield_now();
    }
}
