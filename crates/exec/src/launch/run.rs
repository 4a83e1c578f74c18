//! A launch in progress: which blocks are left, who works on them, and whether it must stop.
//!
//! Blocks are handed out in increasing order, so a block that waits for an earlier one always waits for a block that
//! some thread already holds. A cluster is handed out whole, and counts here as one block.

use std::borrow::Cow;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::float_mode::DefaultFloatMode;
use super::pool::Job;
use crate::engine::Engines;
use crate::observe::LaunchObserver;
use crate::services::Assertions;
use crate::stats::EnginesUsed;
use crate::{Executor, Fault, FaultKind, Launch};

/// Long enough to hide the cost of taking a chunk, short enough to balance the load.
const CHUNK_TIME: Duration = Duration::from_micros(200);
/// The least work for which another thread pays off.
const TIME_PER_HELPER: Duration = Duration::from_micros(8);

/// What the threads of one launch share.
pub(crate) struct Run<'a> {
    pub(crate) executor: &'a Executor,
    pub(crate) launch: &'a Launch<'a>,
    pub(crate) observer: Option<&'a dyn LaunchObserver>,
    pub(crate) assertions: Assertions,
    /// No other launch of the process has the same.
    pub(crate) serial: u64,
    block_count: u64,
    next_block: AtomicU64,
    deadline: Option<Instant>,
    stopped: AtomicBool,
    /// Kept only for a cooperative launch.
    any_finished: AtomicBool,
    fault: Mutex<Option<Fault>>,
    engines: Mutex<EnginesUsed>,
}

/// One thread's view of a [`Run`]: what an engine may ask while it runs blocks.
pub(crate) struct Worker<'a> {
    pub(crate) run: &'a Run<'a>,
    /// Only the launching thread recruits.
    job: Option<&'a Job<'a>>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        executor: &'a Executor,
        launch: &'a Launch<'a>,
        observer: Option<&'a dyn LaunchObserver>,
    ) -> Self {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        Self {
            executor,
            launch,
            observer,
            assertions: Assertions::default(),
            serial: LAUNCHES.fetch_add(1, Relaxed),
            block_count: launch.cluster_count(),
            next_block: AtomicU64::new(0),
            deadline: executor.settings().timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            stopped: AtomicBool::new(false),
            any_finished: AtomicBool::new(false),
            fault: Mutex::new(None),
            engines: Mutex::default(),
        }
    }

    /// Runs every block, and gives the first fault.
    pub(crate) fn complete(&self) -> Result<(), Fault> {
        if self.block_count > 1 {
            let help = || Worker { run: self, job: None }.work();
            self.executor.pool().scope(&help, |job| Worker { run: self, job: Some(job) }.work());
        } else {
            Worker { run: self, job: None }.work();
        }
        self.assertions.fault(self.launch).map_or(Ok(()), Err)?;
        if self.stopped.load(Relaxed) { self.fault.lock().take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    /// How many blocks no thread has taken yet.
    pub(crate) fn blocks_left(&self) -> u64 {
        self.block_count.saturating_sub(self.next_block.load(Relaxed))
    }

    /// Takes the next `count` blocks, or as many as are left.
    pub(crate) fn claim(&self, count: u64) -> Option<Range<u64>> {
        if self.blocks_left() == 0 {
            return None;
        }
        let start = self.next_block.fetch_add(count, Relaxed);
        (start < self.block_count).then(|| start..self.block_count.min(start + count))
    }

    /// Notes for the statistics that some blocks ran as compiled code.
    pub(crate) fn note_compiled(&self) {
        crate::stats::note_engine(true);
        if self.executor.settings().stats {
            self.engines.lock().compiled = true;
        }
    }

    /// Notes for the statistics why some blocks were interpreted.
    pub(crate) fn note_interpreted(&self, reason: impl FnOnce() -> Cow<'static, str>) {
        crate::stats::note_engine(false);
        if self.executor.settings().stats {
            self.engines.lock().interpreted = Some(reason());
        }
    }

    pub(crate) fn engines(&self) -> EnginesUsed {
        self.engines.lock().clone()
    }

    #[inline]
    pub(super) fn note_finished_block(&self) {
        if self.launch.cooperative_workspace.is_some() {
            self.any_finished.store(true, Relaxed);
        }
    }

    /// Fails if blocks wait in `grid.sync()` although another has ended.
    pub(super) fn check_grid_barrier(&self) -> Result<(), Fault> {
        let Some(address) = self.launch.grid_barrier().filter(|_| self.any_finished.load(Relaxed)) else {
            return Ok(());
        };
        let Some(region) = self.launch.memory.find(address) else { return Ok(()) };
        // SAFETY: the workspace is aligned, holds the counter, and stays mapped while the launch runs.
        let counter =
            unsafe { AtomicU32::from_ptr(region.host().as_ptr().add((address - region.start()) as usize).cast()) };
        // The top bit is the phase, and the rest is zero between barriers.
        if counter.load(Relaxed) << 1 == 0 {
            return Ok(());
        }
        Err(self.fault(FaultKind::Deadlock { waits: "blocks wait in grid.sync() for one that has ended".to_owned() }))
    }

    /// A fault of the launch as a whole.
    pub(crate) fn fault(&self, kind: FaultKind) -> Fault {
        Fault::new(kind, self.launch.kernel)
    }

    pub(crate) fn check_stop(&self) -> Result<(), FaultKind> {
        if self.stopped.load(Relaxed)
            || self.launch.cancel.load(Relaxed)
            || self.assertions.is_grace_over()
            || self.observer.is_some_and(LaunchObserver::has_seen_enough)
        {
            return Err(FaultKind::Cancelled);
        }
        match (self.deadline, self.executor.settings().timeout) {
            (Some(deadline), Some(limit)) if Instant::now() > deadline => Err(FaultKind::Timeout { limit }),
            _ => Ok(()),
        }
    }

    fn stop(&self, fault: Fault) {
        self.fault.lock().get_or_insert(fault);
        self.stopped.store(true, Relaxed);
    }
}

impl Worker<'_> {
    /// An engine calls this about every millisecond, or more often, while a block runs long or waits, and gives up
    /// on an error: a timeout, a cancellation, or a fault on another thread.
    pub(crate) fn heartbeat(&self) -> Result<(), FaultKind> {
        self.recruit(self.run.blocks_left());
        self.run.check_stop()
    }

    fn recruit(&self, helpers: u64) {
        if let Some(job) = self.job {
            job.recruit(helpers.try_into().unwrap_or(usize::MAX));
        }
    }

    fn work(&self) {
        let _mode = DefaultFloatMode::enter();
        let outcome = catch_unwind(AssertUnwindSafe(|| Engines::on_this_thread(|engines| self.run_chunks(engines))));
        match outcome {
            Ok(Ok(())) => {}
            Ok(Err(fault)) => self.run.stop(fault),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                self.run.stop(self.run.fault(FaultKind::Internal { reason: text.unwrap_or("a panic").to_owned() }));
            }
        }
    }

    fn run_chunks(&self, engines: &mut Engines) -> Result<(), Fault> {
        let run = self.run;
        if run.block_count == 1 {
            run.next_block.store(1, Relaxed);
            return engines.run_blocks(self, 0..1);
        }
        let (kernel, warps) = (run.launch.kernel, u64::from(run.launch.warps_per_cluster()));
        let mut nanos_per_block = kernel.nanos_per_warp().map(|nanos| nanos.saturating_mul(warps));
        let (mut count, mut chunk_started) = (1, Instant::now());
        loop {
            if let Some(nanos) = nanos_per_block {
                let left = run.blocks_left();
                let helpers = left.saturating_mul(nanos) / TIME_PER_HELPER.as_nanos() as u64;
                self.recruit(helpers.min(left).saturating_sub(1));
                // Blocks that return at once say little about the next ones, so chunks grow by steps.
                let fair_share = if helpers > 1 { left / (2 * run.executor.threads() as u64) } else { left };
                count = (CHUNK_TIME.as_nanos() as u64 / nanos).min(fair_share).clamp(1, count * 8);
            }
            let Some(blocks) = run.claim(count) else { break };
            let taken = blocks.end - blocks.start;
            run.check_stop().map_err(|kind| run.fault(kind))?;
            engines.run_blocks(self, blocks)?;
            let now = Instant::now();
            nanos_per_block = Some(((now - chunk_started).as_nanos() as u64 / taken).max(1));
            chunk_started = now;
        }
        if let (Some(nanos), Some(_)) = (nanos_per_block, self.job) {
            kernel.set_nanos_per_warp(nanos.div_ceil(warps));
        }
        Ok(())
    }
}
