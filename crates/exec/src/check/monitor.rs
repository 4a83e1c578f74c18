//! The checker on one host thread: it keeps the state of that thread's blocks, and takes their events.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use cardless_ptx::ir::{Location, Op, Proxy, Service, SiteId, Space, TextureOp, WarpOp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::asynchronous::Queues;
use super::cluster::{CheckedCluster, Visits};
use super::compiled::Attempt;
use super::footprint::Flags;
use super::knowledge::View;
use super::launch::CheckedLaunch;
use super::order::{BlockOrder, Moment, Reach};
use super::problem::{Occurrence, Problem};
use super::products::UndefinedSums;
use super::proxy::ProxyFences;
use super::repeat::{Course, Trace};
use super::shadow::{PAGE_BYTES, Page};
use super::shadowed::Recent;
use super::silent::SilentStores;
use super::site::Site;
use super::undefined::{LocalWritten, UndefinedBytes};
use super::{Allocation, Contents, Kind, Origin};
use crate::lanes::{LaneMask, Lanes};
use crate::memory::ByteSet;
use crate::observe::{At, Event, Guard, Observer, Taint, Values};
use crate::{FaultKind, Region};

/// Kept free after each `malloc`, so that an overrun does not land in the next one.
const HEAP_GAP: u64 = 32;

pub(super) struct Monitor<'a> {
    pub(super) launch: &'a CheckedLaunch<'a>,
    /// The event in hand, and its block.
    pub(super) at: At,
    pub(super) block: Box<CheckedBlock>,
    /// The thread's other resident blocks.
    pub(super) parked: FxHashMap<u64, Box<CheckedBlock>>,
    pub(super) clusters: FxHashMap<u64, CheckedCluster>,
    pub(super) undefined: UndefinedBytes,
    pub(super) allocations: Recent,
    pub(super) flags: Flags,
    /// Compiled code reports nothing, and only suspects.
    pub(super) is_compiled: bool,
    pub(super) is_suspect: bool,
    pub(super) clean_trace: Arc<Trace>,
    /// The region that compiled code wrote last.
    pub(super) region: Option<&'a Region>,
    /// The block after the latest that has started.
    pub(super) next_block: u64,
    /// By kind and sites, the bug's key in the journal and how often this thread has met it.
    tallies: FxHashMap<(Kind, SiteId, SiteId), (u64, u64)>,
    /// By handle, the textures that it has sampled, with the address of those that nothing wrote.
    pub(super) sampled: FxHashMap<u64, Option<u64>>,
}

#[derive(Default)]
pub(super) struct CheckedBlock {
    /// `None` between blocks.
    pub(super) index: Option<u64>,
    pub(super) attempt: Attempt,
    pub(super) course: Course,
    pub(super) order: BlockOrder,
    pub(super) shared_pages: Vec<Page>,
    pub(super) shared_written: ByteSet,
    pub(super) silent_stores: SilentStores,
    /// By warp.
    pub(super) local_written: Vec<LocalWritten>,
    pub(super) proxy_fences: Vec<ProxyFences>,
    /// By warp and accumulator.
    pub(super) undefined_sums: FxHashMap<(usize, u16), UndefinedSums>,
    pub(super) queues: Queues,
    pub(super) visits: Visits,
    /// What has been released to this block, by address.
    pub(super) releases: FxHashMap<u64, View>,
    pub(super) polled: FxHashSet<u64>,
    /// Whether it has read a counter or a flag of other blocks, as opposed to a lock.
    pub(super) has_waited: bool,
    /// Whether it has touched memory that can change unseen.
    pub(super) listens_to_host: bool,
    pub(super) grid_barriers: u64,
}

impl CheckedBlock {
    fn new(checked: &CheckedLaunch<'_>) -> Box<Self> {
        let shared_bytes = u64::from(checked.launch.kernel.shared_limit(checked.launch.dynamic_shared_bytes));
        let warps = 0..checked.launch.warps_per_block();
        Box::new(Self {
            shared_pages: (0..shared_bytes.div_ceil(PAGE_BYTES)).map(|_| Page::default()).collect(),
            shared_written: ByteSet::none_of(shared_bytes),
            local_written: warps.clone().map(|_| LocalWritten::default()).collect(),
            proxy_fences: warps.map(|_| ProxyFences::new()).collect(),
            ..Self::default()
        })
    }

    fn start(&mut self, index: u64, warps: u32) {
        self.index = Some(index);
        self.order.start(index, warps);
        self.attempt.clear();
        self.shared_pages.iter_mut().for_each(Page::clear);
        self.shared_written.mark(0..self.shared_written.size(), false);
        self.proxy_fences.iter_mut().for_each(ProxyFences::clear);
        self.undefined_sums.clear();
        self.queues.clear();
        self.visits.clear();
        self.silent_stores.clear();
        self.local_written.iter_mut().for_each(LocalWritten::clear);
        self.releases.clear();
        self.polled.clear();
        (self.has_waited, self.listens_to_host, self.grid_barriers) = (false, false, 0);
    }
}

impl<'a> Monitor<'a> {
    pub(super) fn new(launch: &'a CheckedLaunch<'a>, is_compiled: bool) -> Self {
        Self {
            launch,
            is_compiled,
            is_suspect: false,
            clean_trace: launch.clean_trace.lock().clone(),
            region: None,
            next_block: 0,
            at: At::default(),
            block: CheckedBlock::new(launch),
            parked: FxHashMap::default(),
            clusters: FxHashMap::default(),
            undefined: UndefinedBytes::default(),
            allocations: Default::default(),
            flags: Flags::default(),
            tallies: FxHashMap::default(),
            sampled: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, at: At) {
        self.at = at;
        if self.block.index != Some(at.block) {
            self.switch_block();
        }
    }

    /// A block that is not parked is new, and takes the place of one that has ended if it can.
    fn switch_block(&mut self) {
        let parked = self.parked.remove(&self.at.block);
        if let Some(next) = parked.or_else(|| self.block.index.map(|_| CheckedBlock::new(self.launch))) {
            let last = std::mem::replace(&mut self.block, next);
            self.parked.extend(last.index.map(|index| (index, last)));
        }
        if self.block.index.is_none() {
            self.next_block = self.at.block + 1;
            self.block.start(self.at.block, self.launch.launch.warps_per_block());
        }
    }

    #[inline(always)]
    pub(super) fn site(&self) -> &'a Site {
        &self.launch.sites[self.at.location.site]
    }

    #[inline]
    pub(super) fn moment(&self, lane: usize) -> Moment {
        Moment {
            block: self.at.block,
            thread: self.at.thread(lane),
            time: self.block.order.time,
            is_asynchronous: false,
        }
    }

    pub(super) fn report(&mut self, lane: usize, problem: Problem) {
        self.report_at(self.moment(lane), self.at.location, problem);
    }

    /// Only the first of a bug's occurrences in a process is described.
    #[cold]
    pub(super) fn report_at(&mut self, moment: Moment, location: Location, problem: Problem) {
        if self.is_compiled {
            return self.is_suspect = true;
        }
        let occurrence = Occurrence { problem, location, moment };
        let (site, other_site) = occurrence.sites();
        match self.tallies.entry((occurrence.problem.kind(), site, other_site)) {
            Entry::Occupied(tally) => tally.into_mut().1 += 1,
            Entry::Vacant(tally) => _ = tally.insert((self.launch.introduce(&occurrence), 1)),
        }
    }

    pub(super) fn meet(&mut self, live: LaneMask, members: &Lanes) {
        let members = |lane: usize| LaneMask(members[lane] as u32);
        let At { lanes, warp, .. } = self.at;
        for lane in lanes - LaneMask::where_true(|lane| members(lane).contains(lane)) {
            self.report(lane, Problem::LaneOutsideMask { mask: members(lane).0 });
        }
        let is_sync = self.site().op == Op::Warp(WarpOp::Sync);
        let mut unsynchronised = lanes;
        while !unsynchronised.is_empty() {
            let first = unsynchronised.first();
            let group = (members(first) & lanes) | LaneMask::only(first);
            let meet = if is_sync { BlockOrder::sync_lanes } else { BlockOrder::converge };
            meet(&mut self.block.order, warp, group, group == live);
            unsynchronised -= group;
        }
    }

    fn origin(&self, function: &str) -> Origin {
        Origin::named(format!("{function} in kernel `{}`", self.launch.launch.kernel.name()))
    }
}

impl Observer for Monitor<'_> {
    fn notify(&mut self, at: At, event: Event<'_>) {
        self.enter(at);
        let (lane, sites, order) = (at.lanes.first(), self.launch.sites, &mut self.block.order);
        // A kernel may have no instruction at all.
        let site = || &sites[at.location.site];
        match event {
            Event::BlockStarted | Event::BlockRan => self.launch.checker.note_activity(),
            Event::BlockEnded => {
                self.commit_attempt();
                self.keep_trace();
                self.leave_cluster();
                self.undefined.retain(|&(_, (block, _)), _| block != at.block);
                self.block.index = None;
            }
            Event::Abandoned => self.tallies.clear(),
            Event::Arrived(barrier) => order.arrive(at.warp, barrier),
            Event::BarrierCompleted { barrier, waiters, whole_block } => {
                order.complete(barrier, LaneMask(waiters).into_iter(), whole_block)
            }
            Event::Met { live, members } => self.meet(live, members),
            Event::Fence if matches!(site().op, Op::ProxyFence(Proxy::Async { shared: true, .. }, _)) => {
                self.proxy_fence()
            }
            Event::Fence => order.fence(at.warp, at.lanes, site().reach, [site().acquires(), site().releases()]),
            Event::FramesStarted { starts, bytes } => self.block.local_written[at.warp].forget(at.lanes, starts, bytes),
            Event::Polled(addresses) => self.acquire(addresses),
            Event::StoredUniform { address, value } if Space::of_generic(address).0 == Space::Global => {
                self.flags.note(address..address + u64::from(site().bytes), Some(value))
            }
            Event::StoredUniform { .. } => {}
            Event::Cluster(event) => self.cluster_event(event),
            Event::Performed { operands, results } => self.performed(operands, results),
            Event::StoredUndefined { addresses, element, taint } => self.store_undefined(addresses, element, taint),
            Event::Used(taint) => self.report_undefined(taint),
            Event::ByteUsed(address) => self.use_byte(address),
            Event::Refused { address, fault } => {
                self.launch.defer(fault);
                match fault.kind() {
                    FaultKind::Misaligned(_) => self.report(lane, Problem::Misaligned { address }),
                    FaultKind::InvalidAddressSpace(_) => self.report(lane, Problem::Forbidden { address }),
                    FaultKind::AbsentBlock { .. } if self.is_in_cluster(address) => {
                        self.report(lane, Problem::OwnerMayHaveExited { owner: self.resolve(address).0 })
                    }
                    _ => self.report_stray(lane, address),
                }
            }
            Event::OutsideFrames(addresses) => at.lanes.into_iter().for_each(|it| self.report_stray(it, addresses[it])),
        }
    }

    fn reach(&mut self, at: At, probe: u32, operands: &[Values<'_>]) -> bool {
        self.enter(at);
        self.launch.vectors.run(
            #[inline(always)]
            || self.check_probe(probe, operands),
        )
    }

    fn guard(&mut self) -> Option<&mut dyn Guard> {
        Some(self)
    }
}

impl Guard for Monitor<'_> {
    fn access(&mut self, at: At, addresses: &Lanes, store: &mut dyn FnMut(LaneMask) -> LaneMask) -> bool {
        self.enter(at);
        let unwritten = self.check_access(*self.site(), at.lanes, addresses, store);
        (!unwritten.is_empty() || !self.undefined.is_empty()) && self.track_undefined(addresses, unwritten)
    }

    fn loaded(&mut self, at: At, addresses: &Lanes, element: u32) -> Taint {
        self.enter(at);
        self.load_undefined(addresses, element)
    }

    fn sums(&mut self, at: At, accumulator: u16, registers: usize) -> Option<Vec<Taint>> {
        self.enter(at);
        self.undefined_sums(accumulator, registers)
    }

    fn texture(&mut self, at: At, op: TextureOp, operands: &[Lanes]) -> Option<Box<Taint>> {
        self.enter(at);
        self.check_texture(op, operands)
    }

    fn service(&mut self, _: At, service: Service, [first, second, ..]: [u64; 4]) -> Option<Result<u64, FaultKind>> {
        let (checker, heap) = (self.launch.checker, self.launch.launch.heap?);
        match service {
            Service::Malloc => {
                let (size, origin, contents) = (first, self.origin("malloc"), Contents::Unwritten);
                let start = heap.allocate_aligned(size.saturating_add(HEAP_GAP), second);
                if let Some(start) = start {
                    checker.allocated(Allocation { start, size, origin, contents });
                }
                Some(Ok(start.unwrap_or(0)))
            }
            Service::Free if first != 0 && heap.retire(first) => {
                checker.freed(first, self.origin("free"));
                Some(Ok(0))
            }
            Service::Free if first != 0 => Some(Err(FaultKind::InvalidFree { address: first })),
            Service::NextReplica | Service::Free | Service::Printf | Service::AssertFail | Service::Runtime => None,
        }
    }

    /// Blocks that wait where this one has just waited must see what ended that wait, and not only what this block
    /// publishes next, which would order more than the program does.
    fn should_yield(&mut self, at: At) -> bool {
        self.enter(at);
        self.site().reach == Reach::Grid && std::mem::take(&mut self.block.has_waited)
    }

    fn take_back(&mut self, claimed: Range<u64>) -> Vec<Range<u64>> {
        self.take_back_blocks(claimed)
    }

    fn activity(&mut self, at: At) -> Option<u64> {
        self.enter(at);
        (!self.block.listens_to_host).then(|| self.launch.checker.activity())
    }
}

impl Drop for Monitor<'_> {
    fn drop(&mut self) {
        self.launch.flags.lock().merge(std::mem::take(&mut self.flags));
        for &(key, count) in self.tallies.values() {
            *self.launch.counts.lock().entry(key).or_default() += count;
        }
    }
}
