//! What the checker keeps for one block, and the events, other than memory accesses, that an engine shows it.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use cardless_ptx::ir::{Scope, WARP_SIZE};
use rustc_hash::FxHashMap;

use super::echo::Echoes;
use super::footprint::Flags;
use super::launch::{LaunchMonitor, Watched};
use super::order::{BlockOrder, Moment};
use super::problem::{Occurrence, Problem};
use super::shadow::{PAGE_BYTES, Page};
use super::sparse::WrittenBytes;
use super::{Allocation, Contents, Kind, Origin};
use crate::FaultKind;
use crate::lanes::{LaneMask, Lanes};

pub(super) const CACHED_ALLOCATIONS: usize = 16;
/// Kept free after each `malloc`, so that an overrun does not land in the next one.
const HEAP_GAP: u64 = 32;

pub(crate) struct BlockMonitor {
    pub(super) index: u64,
    pub(super) order: BlockOrder,
    pub(super) shared_pages: Vec<Page>,
    pub(super) shared_written: WrittenBytes,
    /// The allocation that each site last touched. Sites share entries.
    pub(super) allocations: [Option<Arc<Watched>>; CACHED_ALLOCATIONS],
    pub(super) echoes: Echoes,
    pub(super) flags: Flags,
    /// By warp and address, the lanes that have made a volatile or atomic read. Kept only for kernels with fences.
    pub(super) polled: FxHashMap<(usize, u64), LaneMask>,
    /// Whether it has read a counter or a flag of other blocks, as opposed to a lock.
    pub(super) has_waited: bool,
    /// Whether it has polled memory that can change unseen.
    pub(crate) listens_to_host: bool,
    pub(super) grid_barriers: u64,
    /// By kind and sites, the bug's key in the journal and how often this block has met it.
    tallies: FxHashMap<(Kind, u32, u32), (u64, u64)>,
    /// By handle, the textures that it has sampled, with the address of those that nothing wrote.
    pub(super) sampled: FxHashMap<u64, Option<u64>>,
    warps: u32,
}

impl BlockMonitor {
    pub(crate) fn new(monitor: &LaunchMonitor<'_>) -> Self {
        let launch = monitor.launch;
        let shared_bytes = u64::from(launch.kernel.shared_limit(launch.dynamic_shared_bytes));
        Self {
            index: 0,
            order: BlockOrder::default(),
            shared_pages: (0..shared_bytes.div_ceil(PAGE_BYTES)).map(|_| Page::default()).collect(),
            shared_written: WrittenBytes::none_of(shared_bytes),
            allocations: Default::default(),
            echoes: Echoes::default(),
            flags: Flags::default(),
            polled: FxHashMap::default(),
            has_waited: false,
            listens_to_host: false,
            grid_barriers: 0,
            tallies: FxHashMap::default(),
            sampled: FxHashMap::default(),
            warps: launch.warps_per_block(),
        }
    }

    pub(crate) fn start(&mut self, index: u64) {
        self.index = index;
        self.order.start(index, self.warps);
        self.shared_pages.iter_mut().for_each(Page::clear);
        self.shared_written.mark(0..self.shared_pages.len() as u64 * PAGE_BYTES, false);
        self.echoes.clear();
        self.polled.clear();
        (self.has_waited, self.listens_to_host, self.grid_barriers) = (false, false, 0);
    }

    /// Hands in the counts of every block that it has watched.
    pub(crate) fn finish(self, monitor: &LaunchMonitor<'_>) {
        monitor.flags.lock().merge(self.flags);
        for (key, count) in self.tallies.into_values() {
            *monitor.counts.lock().entry(key).or_default() += count;
        }
    }

    pub(crate) fn arrive(&mut self, warp: u32, barrier: usize) {
        self.order.arrive(warp as usize, barrier);
    }

    pub(crate) fn complete_barrier(&mut self, barrier: usize, waiters: impl Iterator<Item = u32>, whole_block: bool) {
        self.order.complete(barrier, waiters.map(|warp| warp as usize), whole_block);
    }
}

/// One warp at one instruction.
pub(crate) struct Watch<'w, 'a> {
    pub(crate) monitor: &'w LaunchMonitor<'a>,
    pub(crate) block: &'w mut BlockMonitor,
    pub(crate) warp: usize,
    pub(crate) site: u32,
}

impl Watch<'_, '_> {
    #[inline]
    pub(super) fn moment(&self, lane: usize) -> Moment {
        Moment { block: self.block.index, thread: (self.warp * WARP_SIZE + lane) as u32, time: self.block.order.time }
    }

    /// Only the first of a bug's occurrences in a process is described.
    #[cold]
    pub(crate) fn report(&mut self, lane: usize, problem: Problem) {
        let occurrence = Occurrence { problem, site: self.site, moment: self.moment(lane) };
        let (site, other_site) = occurrence.sites();
        match self.block.tallies.entry((occurrence.problem.kind(), site, other_site)) {
            Entry::Occupied(tally) => tally.into_mut().1 += 1,
            Entry::Vacant(tally) => _ = tally.insert((self.monitor.introduce(&occurrence), 1)),
        }
    }

    /// Says whether other blocks should have a turn now. Those that wait where this block has just waited must see
    /// what ended that wait, and not only what this block publishes next, which would order more than the program does.
    pub(crate) fn fence(&mut self, lanes: LaneMask, scope: Scope) -> bool {
        self.block.order.fence(self.warp, lanes, scope);
        scope > Scope::Block && std::mem::take(&mut self.block.has_waited)
    }

    /// After a plain store of one element, in which all lanes had the same global address and value.
    pub(crate) fn stored_flag(&mut self, address: u64, bytes: u8, value: u64) {
        self.block.flags.note(address..address + u64::from(bytes), Some(value));
    }

    /// `lanes` have met in a warp operation, each with its own mask of `members`. Shuffles and votes count as
    /// `__syncwarp` does, since on the card they bring the lanes together just the same.
    pub(crate) fn warp_operation(&mut self, lanes: LaneMask, live: LaneMask, members: &Lanes) {
        let members = |lane: usize| LaneMask(members[lane] as u32);
        for lane in lanes - LaneMask::where_true(|lane| members(lane).contains(lane)) {
            self.report(lane, Problem::LaneOutsideMask { mask: members(lane).0 });
        }
        let mut unsynchronised = lanes;
        while !unsynchronised.is_empty() {
            let first = unsynchronised.first();
            let group = (members(first) & lanes) | LaneMask::only(first);
            self.block.order.sync_lanes(self.warp, group, group == live);
            unsynchronised -= group;
        }
    }

    pub(crate) fn malloc(&mut self, size: u64, alignment: u64) -> u64 {
        let launch = self.monitor.launch;
        let Some(start) = launch.heap.and_then(|heap| heap.allocate_aligned(size.saturating_add(HEAP_GAP), alignment))
        else {
            return 0;
        };
        let origin = self.origin("malloc");
        self.monitor.checker.allocated(Allocation { start, size, origin, contents: Contents::Unwritten });
        start
    }

    pub(crate) fn free(&mut self, address: u64) -> Result<(), FaultKind> {
        if address != 0 && !self.monitor.launch.heap.is_some_and(|heap| heap.retire(address)) {
            return Err(FaultKind::InvalidFree { address });
        }
        self.monitor.checker.freed(address, self.origin("free"));
        Ok(())
    }

    fn origin(&self, function: &str) -> Origin {
        Origin::named(format!("{function} in kernel `{}`", self.monitor.launch.kernel.name()))
    }
}
