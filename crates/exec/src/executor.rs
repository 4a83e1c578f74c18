//! The entry point: one executor serves every device and stream of a process.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::Instant;

use crate::check::{CheckedLaunch, Checker, Footprint};
use crate::lanes::Vectors;
use crate::launch::{Pool, Run};
use crate::observe::{Both, LaunchObserver};
use crate::profile::{ProfiledLaunch, Profiler};
use crate::stats::Stats;
use crate::{Fault, InstructionSet, Launch, Settings};

/// Runs kernels. Any number of threads may use one at once. It starts no thread until a launch needs help.
pub struct Executor {
    settings: Settings,
    instruction_set: InstructionSet,
    pool: OnceLock<Pool>,
    stats: Stats,
    checker: Option<Checker>,
    profiler: Option<Profiler>,
}

impl Executor {
    /// An executor that follows `settings`.
    pub fn new(settings: Settings) -> Self {
        let host = InstructionSet::of_host();
        let instruction_set = settings.instruction_set.map_or(host, |cap| cap.min(host));
        let checker = settings.check.as_deref().map(Checker::new);
        let profiler = settings.profile.as_deref().map(Profiler::new);
        Self { settings, checker, profiler, instruction_set, pool: OnceLock::new(), stats: Stats::default() }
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
        let vectors = || Vectors::up_to(self.instruction_set);
        let checked = self.checker().map(|checker| Box::new(CheckedLaunch::new(checker, launch, vectors())));
        let profiled = self.profiler().map(|profiler| Box::new(ProfiledLaunch::new(profiler, launch, vectors())));
        let with = |kernel| Launch { kernel, ..*launch };
        let outcome = match (checked.as_deref(), profiled.as_deref()) {
            (None, None) => self.run_under(launch, None),
            (Some(checked), None) => self.run_under(&with(checked.kernel()), Some(checked)),
            (None, Some(profiled)) => self.run_under(&with(profiled.kernel()), Some(profiled)),
            (Some(checked), Some(profiled)) => {
                self.run_under(&with(profiled.kernel()), Some(&Both([checked as &dyn LaunchObserver, profiled])))
            }
        };
        profiled.into_iter().for_each(|profiled| profiled.finish());
        match checked {
            Some(checked) => (checked.finish(outcome), checked.footprint()),
            None => (outcome, Footprint::default()),
        }
    }

    /// The profiler, while [`Settings::profile`] names a folder that exists.
    pub fn profiler(&self) -> Option<&Profiler> {
        self.profiler.as_ref().filter(|profiler| profiler.is_on())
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
