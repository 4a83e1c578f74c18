//! Worker threads that help whichever thread has work to share.
//!
//! The thread that owns a job always works on it too, so a job ends even if no worker ever comes. Workers start on
//! first use, spin for a moment after a job, and then sleep.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// Longer than the gap between the launches of a busy program, and too short to notice in an idle one.
const SPIN_TIME: Duration = Duration::from_micros(100);

pub(crate) struct Pool {
    workers: usize,
    board: Arc<Board>,
}

#[derive(Default)]
struct Board {
    state: Mutex<BoardState>,
    /// `state.offers.len()`, for spinning on without the lock.
    offered: AtomicUsize,
    job_posted: Condvar,
    helper_left: Condvar,
}

#[derive(Default)]
struct BoardState {
    offers: Vec<Offer>,
    started: usize,
    sleeping: usize,
    closed: bool,
}

struct Offer {
    /// Valid until the job is withdrawn and its last helper has left.
    job: &'static Job<'static>,
    places: usize,
}

/// Work that other threads can be asked to join.
pub(crate) struct Job<'a> {
    pool: &'a Pool,
    help: &'a (dyn Fn() + Sync),
    posted: AtomicBool,
    helpers: AtomicUsize,
}

impl Pool {
    /// A pool that, with the calling thread, makes `threads`.
    pub(crate) fn new(threads: usize) -> Self {
        Self { workers: threads.saturating_sub(1), board: Arc::default() }
    }

    pub(crate) fn threads(&self) -> usize {
        self.workers + 1
    }

    /// Calls `lead`, which may recruit workers to call `help`, and returns when all have finished. Neither closure
    /// may let a panic escape on a worker.
    pub(crate) fn scope<R>(&self, help: &(dyn Fn() + Sync), lead: impl FnOnce(&Job<'_>) -> R) -> R {
        lead(&Job { pool: self, help, posted: AtomicBool::new(false), helpers: AtomicUsize::new(0) })
    }

    /// Calls `task` once with each index below `count`.
    pub(crate) fn for_each(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let (next, panic) = (AtomicUsize::new(0), Mutex::new(None));
        let take_turns = || {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let tasks = || indices.take_while(|&index| index < count).for_each(task);
            if let Err(payload) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(tasks)) {
                *panic.lock() = Some(payload);
            }
        };
        self.scope(&take_turns, |job| {
            job.recruit(count.saturating_sub(1));
            take_turns();
        });
        if let Some(payload) = panic.into_inner() {
            std::panic::resume_unwind(payload);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.board.state.lock().closed = true;
        self.board.job_posted.notify_all();
    }
}

impl Job<'_> {
    /// Asks for up to `wanted` helpers. Only the first request counts.
    pub(crate) fn recruit(&self, wanted: usize) {
        let places = wanted.min(self.pool.workers);
        if places == 0 || self.posted.load(Ordering::Relaxed) || self.posted.swap(true, Ordering::Relaxed) {
            return;
        }
        // SAFETY: a job exists only inside `Pool::scope`, which neither moves nor forgets it, and its `drop` withdraws
        // the offer and waits for every helper.
        let job = unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(self) };
        let board = &self.pool.board;
        let mut state = board.state.lock();
        state.offers.push(Offer { job, places });
        board.offered.store(state.offers.len(), Ordering::Relaxed);
        let (missing, sleeping) = (self.pool.workers - state.started, state.sleeping);
        state.started = self.pool.workers;
        drop(state);
        if sleeping > 0 {
            board.job_posted.notify_all();
        }
        for _ in 0..missing {
            let board = Arc::clone(board);
            // A worker that cannot start only costs speed.
            _ = std::thread::Builder::new().name("cardless-worker".into()).spawn(move || board.serve());
        }
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if !self.posted.load(Ordering::Relaxed) {
            return;
        }
        let board = &self.pool.board;
        let mut state = board.state.lock();
        state.offers.retain(|offer| !std::ptr::addr_eq(offer.job, self));
        board.offered.store(state.offers.len(), Ordering::Relaxed);
        drop(state);
        let all_left = || self.helpers.load(Ordering::Acquire) == 0;
        if !spin_until(all_left) {
            board.helper_left.wait_while(&mut board.state.lock(), |_| !all_left());
        }
    }
}

impl Board {
    fn serve(&self) {
        while let Some(job) = self.next_job() {
            (job.help)();
            // The job may be gone as soon as the count falls. The lock keeps its owner from missing the signal.
            let _state = self.state.lock();
            job.helpers.fetch_sub(1, Ordering::Release);
            self.helper_left.notify_all();
        }
    }

    fn next_job(&self) -> Option<&'static Job<'static>> {
        loop {
            let saw_offer = spin_until(|| self.offered.load(Ordering::Relaxed) > 0);
            let mut state = self.state.lock();
            if state.closed {
                return None;
            }
            if let Some(offer) = state.offers.first_mut() {
                let job = offer.job;
                job.helpers.fetch_add(1, Ordering::Relaxed);
                offer.places -= 1;
                if offer.places == 0 {
                    state.offers.remove(0);
                    self.offered.store(state.offers.len(), Ordering::Relaxed);
                }
                return Some(job);
            }
            if !saw_offer {
                state.sleeping += 1;
                self.job_posted.wait(&mut state);
                state.sleeping -= 1;
            }
        }
    }
}

/// Whether `ready` became true within [`SPIN_TIME`].
fn spin_until(ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN_TIME {
            return false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_index_runs_once_with_several_callers() {
        let pool = Pool::new(3);
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for count in 0..100 {
                        let runs: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
                        pool.for_each(count, &|index| _ = runs[index].fetch_add(1, Ordering::Relaxed));
                        assert!(runs.into_iter().all(|runs| runs.into_inner() == 1));
                    }
                });
            }
        });
    }

    #[test]
    fn sleeping_workers_wake() {
        let pool = Pool::new(2);
        for _ in 0..2 {
            let meeting = std::sync::Barrier::new(2);
            pool.for_each(2, &|_| _ = meeting.wait());
            std::thread::sleep(SPIN_TIME * 20);
        }
        assert_eq!(pool.board.state.lock().started, 1);
    }

    #[test]
    fn a_panic_reaches_the_caller() {
        let pool = Pool::new(2);
        let run = || pool.for_each(8, &|index| assert_ne!(index, 5));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err());
    }
}
