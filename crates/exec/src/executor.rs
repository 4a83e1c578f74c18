//! The entry point: one executor serves every device and stream of a process.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::Instant;

use crate::check::{CheckedLaunch, Checker, Footprint};
use crate::launch::{Pool, Run};
use crate::observe::LaunchObserver;
use crate::stats::Stats;
use crate::{Fault, InstructionSet, Launch, Settings};

/// Runs kernels. Any number of threads may use one at once. It starts no thread until a launch needs help.
pub struct Executor {
    settings: Settings,
    instruction_set: InstructionSet,
    pool: OnceLock<Pool>,
    stats: Stats,
    checker: Option<Checker>,
}

impl Executor {
    /// An executor that follows `settings`.
    pub fn new(settings: Settings) -> Self {
        let host = InstructionSet::of_host();
        let instruction_set = settings.instruction_set.map_or(host, |cap| cap.min(host));
        let checker = settings.check.as_deref().map(Checker::new);
        Self { settings, checker, instruction_set, pool: OnceLock::new(), stats: Stats::default() }
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The widest instructions that both the processor and the settings allow.
    pub fn instruction_set(&self) -> InstructionSet {
        self.instruction_set
    }

    /// How many threads share a large launch.
    pub fn threads(&self) -> usize {
        self.pool().threads()
    }

    /// Runs a kernel to its end or its first fault: on the calling thread, with help if the launch is large.
    pub fn run(&self, launch: &Launch<'_>) -> Result<(), Fault> {
        self.run_observed(launch).0
    }

    /// As [`run`](Self::run), and also gives the memory that the kernel touched, if the checker is on.
    pub fn run_observed(&self, launch: &Launch<'_>) -> (Result<(), Fault>, Footprint) {
        let Some(checker) = self.checker() else { return (self.run_under(launch, None), Footprint::default()) };
        let checked = Box::new(CheckedLaunch::new(checker, launch, self.instruction_set));
        (checked.finish(self.run_under(launch, Some(&*checked))), checked.footprint())
    }

    /// The checker, if [`Settings::check`] turned it on.
    pub fn checker(&self) -> Option<&Checker> {
        self.checker.as_ref()
    }

    fn run_under(&self, launch: &Launch<'_>, observer: Option<&dyn LaunchObserver>) -> Result<(), Fault> {
        let started = self.settings.stats.then(Instant::now);
        let run = Run::new(self, launch, observer);
        let result = run.complete();
        if let Some(started) = started {
            self.stats.record(launch.kernel, started.elapsed(), run.engines());
        }
        result
    }

    /// Calls `task` with each index below `count`, on the calling thread and any idle workers.
    pub fn for_each(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        self.pool().for_each(count, task);
    }

    /// Each kernel's launches, time and engine. `None` unless [`Settings::stats`] is set and something ran.
    pub fn stats_table(&self) -> Option<String> {
        self.stats.table()
    }

    pub(crate) fn pool(&self) -> &Pool {
        self.pool.get_or_init(|| {
            let threads = self.settings.threads.or_else(|| std::thread::available_parallelism().ok());
            Pool::new(threads.map_or(1, NonZeroUsize::get))
        })
    }
}
