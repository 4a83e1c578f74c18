//! Finds threads for stream work that nobody waits for.
//!
//! Waking a thread costs more than a small kernel, and most work is soon run by the thread that waits for it. So
//! submitting wakes nobody. A *watcher* looks at the list of offered queues at short intervals, and hands those still
//! there to *runners*. When nothing has been offered for a while it sleeps until something is, so an idle process uses
//! no processor time. Runners are added as long as the existing ones are stuck, because a kernel may spin on a flag
//! that another stream will set.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::queue::Queue;

/// The watcher's interval while its help is needed. It doubles each time that it was not, up to the longest.
const SHORTEST_INTERVAL: Duration = Duration::from_micros(40);
const LONGEST_INTERVAL: Duration = Duration::from_micros(640);
/// Looks that find nothing before the watcher sleeps.
const QUIET_LOOKS: u32 = 8;
/// Runners that are started without hesitation. More come only when these make no headway for `STUCK_AFTER`.
const EAGER_RUNNERS: usize = 4;
const STUCK_AFTER: Duration = Duration::from_millis(1);
const MAX_RUNNERS: usize = 1024;
const SPARE_RUNNER_LINGERS: Duration = Duration::from_secs(2);
const RUNNER_STACK: usize = 8 << 20;
const WATCHER_STACK: usize = 256 << 10;

pub(super) static DISPATCHER: Dispatcher = Dispatcher {
    state: Mutex::new(State {
        offered: VecDeque::new(),
        watcher_sleeps: false,
        runners: 0,
        idle_runners: 0,
        last_taken: None,
    }),
    wake_watcher: Condvar::new(),
    wake_runner: Condvar::new(),
};

pub(super) struct Dispatcher {
    state: Mutex<State>,
    wake_watcher: Condvar,
    wake_runner: Condvar,
}

struct State {
    offered: VecDeque<Arc<Queue>>,
    watcher_sleeps: bool,
    runners: usize,
    idle_runners: usize,
    last_taken: Option<Instant>,
}

/// Starts the watcher, and one runner so that work gets done even if no later thread can be started.
pub(crate) fn start() -> std::io::Result<()> {
    DISPATCHER.add_runner(&mut DISPATCHER.state.lock())?;
    thread::Builder::new()
        .name("cardless-watch".into())
        .stack_size(WATCHER_STACK)
        .spawn(|| DISPATCHER.watch())
        .map(drop)
}

impl Dispatcher {
    pub(super) fn offer(&self, queue: Arc<Queue>) {
        let mut state = self.state.lock();
        state.offered.push_back(queue);
        if std::mem::take(&mut state.watcher_sleeps) {
            self.wake_watcher.notify_one();
        }
    }

    /// Starts offered work now rather than at the watcher's next look.
    pub(super) fn hurry(&self) {
        if !self.state.lock().offered.is_empty() {
            self.wake_runner.notify_one();
        }
    }

    fn watch(&'static self) {
        let mut state = self.state.lock();
        let (mut interval, mut quiet_looks) = (SHORTEST_INTERVAL, 0);
        loop {
            if state.offered.is_empty() && quiet_looks >= QUIET_LOOKS {
                state.watcher_sleeps = true;
                self.wake_watcher.wait(&mut state);
                interval = SHORTEST_INTERVAL;
            }
            self.wake_watcher.wait_for(&mut state, interval);
            quiet_looks = if state.offered.is_empty() { quiet_looks + 1 } else { 0 };
            let mut offered = std::mem::take(&mut state.offered);
            MutexGuard::unlocked(&mut state, || offered.retain(|queue| queue.confirm_offer()));
            interval = if offered.is_empty() { LONGEST_INTERVAL.min(interval * 2) } else { SHORTEST_INTERVAL };
            let unattended = offered.len();
            offered.append(&mut state.offered);
            state.offered = offered;
            self.summon_runners(&mut state, unattended);
        }
    }

    fn summon_runners(&'static self, state: &mut State, wanted: usize) {
        for _ in 0..wanted.min(state.idle_runners) {
            self.wake_runner.notify_one();
        }
        let are_stuck = || state.last_taken.is_none_or(|taken| taken.elapsed() > STUCK_AFTER);
        if wanted > state.idle_runners && state.runners < MAX_RUNNERS && (state.runners < EAGER_RUNNERS || are_stuck())
        {
            // If the system has no thread to give, the work waits for a runner to come free.
            let _ = self.add_runner(state);
        }
    }

    fn add_runner(&'static self, state: &mut State) -> std::io::Result<()> {
        thread::Builder::new().name("cardless-stream".into()).stack_size(RUNNER_STACK).spawn(|| self.run())?;
        state.runners += 1;
        state.idle_runners += 1;
        Ok(())
    }

    fn run(&self) {
        let mut state = self.state.lock();
        loop {
            while let Some(queue) = state.offered.pop_front() {
                state.idle_runners -= 1;
                state.last_taken = Some(Instant::now());
                MutexGuard::unlocked(&mut state, move || queue.drain());
                state.idle_runners += 1;
            }
            if state.runners <= EAGER_RUNNERS {
                self.wake_runner.wait(&mut state);
            } else if self.wake_runner.wait_for(&mut state, SPARE_RUNNER_LINGERS).timed_out()
                && state.runners > EAGER_RUNNERS
            {
                state.runners -= 1;
                state.idle_runners -= 1;
                return;
            }
        }
    }
}
