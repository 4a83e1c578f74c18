//! What the checker keeps for one launch, shared by the threads that run it.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cardless_ptx::ir::{Order, SiteId};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::allocations::{Entry, History};
use super::footprint::Flags;
use super::model::Side;
use super::monitor::Monitor;
use super::order::Reach;
use super::probes::Probe;
use super::release::Releases;
use super::repeat::Trace;
use super::shadowed::Shadowed;
use super::site::Sites;
use super::stamp::{Stamp, StampLayout};
use super::{Allocation, Checker, Contents, Origin};
use crate::lanes::Vectors;
use crate::observe::{LaunchObserver, Observer};
use crate::{Fault, Kernel, Launch, Operation};

/// How long a launch goes on after an access that would have ended it on the card, to find and count more bugs.
const GRACE: Duration = Duration::from_secs(2);
/// After compiled code has handed blocks back so often in one launch, the kernel stays in the interpreter.
const MOST_SETBACKS: u32 = 4;

pub(crate) struct CheckedLaunch<'a> {
    pub(super) checker: &'a Checker,
    pub(super) launch: &'a Launch<'a>,
    pub(super) sites: &'a Sites,
    pub(super) vectors: Vectors,
    /// The starts of the allocations that it may write. `None` if it may write any.
    targets: Option<Vec<u64>>,
    /// Why compiled code cannot check it, if it cannot.
    obstacle: Option<&'static str>,
    pub(super) setbacks: AtomicU32,
    /// That of the latest block that was checked in full.
    pub(super) clean_trace: Mutex<Arc<Trace>>,
    pub(super) blocks_per_cluster: u64,
    pub(super) layout: StampLayout,
    pub(super) releases: Releases,
    /// By the allocation's start and serial number.
    pub(super) shadowed: Mutex<FxHashMap<(u64, u64), Arc<Shadowed>>>,
    /// Whole textures, each with a site that sampled it.
    pub(super) texture_reads: Mutex<FxHashMap<Range<u64>, SiteId>>,
    pub(super) flags: Mutex<Flags>,
    /// How often each bug has happened, by its key in the journal.
    pub(super) counts: Mutex<FxHashMap<u64, u64>>,
    deferred: OnceLock<(Fault, Instant)>,
}

impl<'a> CheckedLaunch<'a> {
    pub(crate) fn new(checker: &'a Checker, launch: &'a Launch<'a>, vectors: Vectors) -> Self {
        checker.journal.add_launches(1);
        let sites = launch.kernel.checked.get_or_init(|| Box::new(Sites::of(launch.kernel)));
        let mut checked = Self {
            checker,
            launch,
            sites,
            blocks_per_cluster: launch.blocks_per_cluster().into(),
            vectors,
            targets: None,
            obstacle: sites.probed.as_ref().err().copied(),
            setbacks: AtomicU32::new(0),
            clean_trace: Mutex::default(),
            layout: StampLayout::new(launch.block_count(), launch.threads_per_block(), sites.count()),
            releases: Releases::default(),
            shadowed: Mutex::default(),
            texture_reads: Mutex::default(),
            flags: Mutex::default(),
            counts: Mutex::default(),
            deferred: OnceLock::new(),
        };
        let reached = |accesses: &[_]| sites.provenance.allocations(accesses, &checked);
        let (stored, reduced) = (reached(&sites.provenance.stores), reached(&sites.provenance.atomics));
        let targets = stored.zip(reduced);
        // Compiled code puts reductions off until their block has ended, which no plain access may notice.
        let are_apart = sites.provenance.atomics.is_empty()
            || targets.as_ref().zip(reached(&sites.provenance.loads)).is_some_and(|((stored, reduced), loaded)| {
                !reduced.iter().any(|start| stored.contains(start) || loaded.contains(start))
            });
        if !are_apart || checked.has_clusters() {
            checked.obstacle.get_or_insert("the checker follows its atomics and clusters");
        }
        checked.targets = targets.map(|(stored, reduced)| [stored, reduced].concat());
        checked
    }

    /// The kernel as compiled code is to run it.
    pub(crate) fn kernel(&self) -> &'a Kernel {
        self.sites.probed.as_ref().map_or(self.launch.kernel, |probed| &probed.kernel)
    }

    #[inline(always)]
    pub(super) fn probe(&self, number: u32) -> &'a Probe {
        let Ok(probed) = &self.sites.probed else { unreachable!("the kernel has probes") };
        &probed.probes[number as usize]
    }

    /// Whether `address` is that of the counter behind `grid.sync()`.
    pub(super) fn is_grid_barrier(&self, address: u64) -> bool {
        self.launch.grid_barrier() == Some(address)
    }

    pub(super) fn has_clusters(&self) -> bool {
        self.blocks_per_cluster > 1
    }

    pub(super) fn cluster_of(&self, block: u64) -> u64 {
        block / self.blocks_per_cluster
    }

    /// The narrowest scope that holds both blocks.
    pub(super) fn apart(&self, one: u64, other: u64) -> Reach {
        match one == other {
            true => Reach::Block,
            false if self.has_clusters() && self.cluster_of(one) == self.cluster_of(other) => Reach::Cluster,
            false => Reach::Grid,
        }
    }

    /// The access that a stamp records. Its flags say what the site alone does not.
    pub(super) fn side(&self, stamp: Stamp) -> Side {
        let mut site = self.sites[self.layout.site(stamp)];
        site.is_flag = stamp.is(Stamp::FLAG);
        if site.is_deferred {
            let written = if stamp.is(Stamp::STRONG) { Operation::Atomic } else { Operation::Write };
            site = site.side_of_copy(if stamp.is(Stamp::WRITES) { written } else { Operation::Read });
        } else if stamp.is(Stamp::STRONG) && !site.is_strong() {
            site.order = Order::Relaxed;
        }
        Side { site, moment: self.layout.moment(stamp) }
    }

    /// The live allocation that holds `address`.
    pub(super) fn shadow_of(&self, address: u64) -> Option<Arc<Shadowed>> {
        let entry = self.entry_at(address).filter(|entry| !entry.is_freed())?;
        let start = entry.range().start;
        let is_read_only = self.targets.as_ref().is_some_and(|targets| !targets.contains(&start));
        let mut shadowed = self.shadowed.lock();
        Some(Arc::clone(
            shadowed.entry((start, entry.history.serial)).or_insert_with(|| Shadowed::new(entry, is_read_only)),
        ))
    }

    pub(super) fn entry_at(&self, address: u64) -> Option<Entry> {
        let table = self.checker.allocations.read();
        if let Some(entry) = table.overlapping(address..address.saturating_add(1)).next() {
            return Some(entry.clone());
        }
        let region = self.launch.memory.find(address)?;
        let (start, size) = (region.start(), region.size());
        (address - start < size && table.overlapping(start..start + size).next().is_none()).then(|| {
            let allocation =
                Allocation { start, size, origin: Origin::named("the driver"), contents: Contents::HostVisible };
            Entry { history: Arc::new(History { allocation, serial: 0, freed_by: OnceLock::new() }), written: None }
        })
    }

    /// The launch will end with this fault, unless an earlier one was deferred.
    pub(super) fn defer(&self, fault: &Fault) {
        self.deferred.get_or_init(|| (fault.clone(), Instant::now()));
    }

    /// Writes the counts, reports the fault if there is one, and gives the launch's outcome.
    pub(crate) fn finish(&self, outcome: Result<(), Fault>) -> Result<(), Fault> {
        for (&key, &count) in self.counts.lock().iter() {
            self.checker.journal.add(key, count, || unreachable!("a bug is described before it is counted"));
        }
        if let Err(fault) = &outcome {
            self.report_fault(fault);
        }
        self.deferred.get().map_or(outcome, |(fault, _)| Err(fault.clone()))
    }
}

impl LaunchObserver for CheckedLaunch<'_> {
    fn observer(&self, is_compiled: bool) -> Box<dyn Observer + '_> {
        Box::new(Monitor::new(self, is_compiled))
    }

    fn needs_interpreter(&self) -> Option<&'static str> {
        if self.setbacks.load(Relaxed) >= MOST_SETBACKS {
            self.sites.is_troubled.store(true, Relaxed);
        }
        self.obstacle.or_else(|| self.sites.is_troubled.load(Relaxed).then_some("the checker took a closer look"))
    }

    fn unprobed(&self) -> Option<&Kernel> {
        Some(self.launch.kernel)
    }

    /// With its bad loads reading zero, a kernel may never end by itself.
    fn has_seen_enough(&self) -> bool {
        self.deferred.get().is_some_and(|(_, since)| since.elapsed() > GRACE)
    }
}
