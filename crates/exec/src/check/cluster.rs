//! mbarriers, the cluster's barrier, and the lifetime of shared memory that other blocks use.

use cardless_ptx::ir::{AsyncOp, ClusterOp, Location, MbarrierOp, Op, Space, window};
use rustc_hash::FxHashMap;

use super::asynchronous::{Groups, InFlight};
use super::clock::Clock;
use super::knowledge::View;
use super::monitor::{CheckedBlock, Monitor};
use super::order::{Moment, Reach};
use super::problem::Problem;
use super::release::by_address;
use crate::cluster::{Event, Ticket};
use crate::lanes::{LaneMask, Lanes};

/// Stands for the cluster's barrier among the addresses of mbarriers.
const CLUSTER_BARRIER: u64 = 0;

#[derive(Default)]
pub(super) struct CheckedCluster {
    barriers: FxHashMap<u64, Phases>,
    signals: FxHashMap<Ticket, Signal>,
    /// The lanes of the current instruction that have arrived, and where, but have not yet released.
    arriving: Vec<(u64, LaneMask)>,
    ended_blocks: u64,
}

/// What has arrived in the current phase, and in those that are over.
#[derive(Default)]
struct Phases {
    current: Arrivals,
    over: Arrivals,
}

#[derive(Clone, Default)]
struct Arrivals {
    released: View,
    /// What came before relaxed arrivals.
    relaxed: View,
}

/// What will count on an mbarrier.
enum Signal {
    Copy([InFlight; 2]),
    /// The thread's small copies, of which it had issued this many.
    Copies {
        issuer: Moment,
        issued: u64,
    },
}

/// For each warp of another block that has used a block's shared memory, its latest use.
pub(super) type Visits = FxHashMap<(u64, usize), (Moment, Location)>;

impl Monitor<'_> {
    fn cluster(&mut self) -> &mut CheckedCluster {
        self.clusters.entry(self.launch.cluster_of(self.at.block)).or_default()
    }

    fn rank(&self) -> u64 {
        self.at.block % self.launch.blocks_per_cluster
    }

    /// The block whose memory a generic address names, and the address as that block has it.
    #[inline]
    pub(super) fn resolve(&self, address: u64) -> (u64, u64) {
        let owner = |(rank, offset): (u32, u32)| {
            (self.at.block - self.rank() + u64::from(rank), window::SHARED + u64::from(offset))
        };
        window::in_cluster(address).map_or((self.at.block, address), owner)
    }

    /// A name for a shared address that is the same in all blocks of the cluster.
    pub(super) fn name_in_cluster(&self, address: u64) -> Option<u64> {
        match Space::of_generic(address) {
            (Space::Shared, offset) => Some(window::of_rank(self.rank() as u32, offset as u32)),
            _ => window::in_cluster(address).map(|_| address),
        }
    }

    /// Whether a generic address names the shared memory of a block that the cluster has, or had.
    pub(super) fn is_in_cluster(&self, address: u64) -> bool {
        window::in_cluster(address).is_some_and(|(rank, _)| u64::from(rank) < self.launch.blocks_per_cluster)
    }

    /// `None` if it has ended.
    pub(super) fn block_mut(&mut self, index: u64) -> Option<&mut CheckedBlock> {
        if index == self.at.block {
            Some(&mut self.block)
        } else {
            self.parked.get_mut(&index).map(|block| &mut **block)
        }
    }

    /// Notes that the lanes use the shared memory of another block, which must not exit until it has heard of that.
    pub(super) fn visit(&mut self, owner: u64, lanes: LaneMask) {
        let (at, moment) = (self.at, self.moment(lanes.first()));
        match self.parked.get_mut(&owner) {
            Some(block) => _ = block.visits.insert((at.block, at.warp), (moment, at.location)),
            None if owner != at.block => self.report(lanes.first(), Problem::OwnerMayHaveExited { owner }),
            None => {}
        }
    }

    pub(super) fn leave_cluster(&mut self) {
        let index = self.at.block;
        let mut early: Vec<_> =
            self.block.visits.values().filter(|(moment, _)| !self.block.order.has_heard_of(*moment)).copied().collect();
        if let Some(cluster) = self.clusters.get(&self.launch.cluster_of(index)) {
            let copies = cluster
                .signals
                .values()
                .filter_map(|signal| if let Signal::Copy(sides) = signal { Some(sides) } else { None });
            for sides in copies {
                let mut owners =
                    sides.iter().flat_map(|side| &side.spans).filter_map(|span| window::in_cluster(span.address));
                let is_remote = sides[1].spans.iter().any(|span| self.resolve(span.address).0 != sides[1].issuer.block);
                if is_remote && owners.any(|(rank, _)| u64::from(rank) == self.rank()) {
                    early.push((sides[1].issuer, self.launch.sites[sides[1].site].location));
                }
            }
            self.cluster().ended_blocks += 1;
        } else if self.launch.has_clusters() {
            self.cluster().ended_blocks += 1;
        }
        for (moment, location) in early {
            self.report_at(moment, location, Problem::OwnerMayHaveExited { owner: index });
        }
        let (cluster, size) = (self.launch.cluster_of(index), self.launch.blocks_per_cluster);
        if self.clusters.get(&cluster).is_some_and(|cluster| cluster.ended_blocks == size) {
            self.clusters.remove(&cluster);
        }
    }

    /// `at` has one lane.
    pub(super) fn cluster_event(&mut self, event: &Event) {
        match *event {
            Event::Issued { ref pieces, counts_on } => {
                let [reads, writes] = self.bulk_copy(pieces);
                let Some(ticket) = counts_on else {
                    self.enqueue(Groups::BulkSources, reads);
                    return self.enqueue(Groups::BulkWrites, writes);
                };
                self.cluster().signals.insert(ticket, Signal::Copy([reads, writes]));
            }
            Event::Promised(ticket) => {
                let issuer = self.moment(self.at.lanes.first());
                let issued = self.block.queues.get(&(issuer.thread, Groups::Copies)).map_or(0, |queue| queue.issued);
                self.cluster().signals.insert(ticket, Signal::Copies { issuer, issued });
            }
            Event::Delivered(ticket) => self.deliver(ticket),
            Event::Arrived(mbarrier) => self.arrive(mbarrier),
            Event::ArrivedAtCluster => self.arrive(CLUSTER_BARRIER),
            Event::PhaseCompleted(mbarrier) => self.complete_phase(mbarrier),
            Event::ClusterBarrierCompleted => self.complete_phase(CLUSTER_BARRIER),
        }
    }

    /// After an asynchronous operation, or one on an mbarrier or the cluster's barrier.
    pub(super) fn performed(&mut self, operands: &[Lanes], results: &[Lanes]) {
        let lanes = self.at.lanes;
        let passed = || lanes.filter(|lane| results[0][lane] != 0);
        match self.site().op {
            Op::Async(AsyncOp::Copy { bytes }) => {
                self.small_copies(bytes.into(), [0, 1, 2].map(|index| &operands[index]))
            }
            Op::Async(AsyncOp::Commit(group)) => {
                for &groups in Groups::of(group, false) {
                    lanes.into_iter().for_each(|lane| self.commit(lane, groups));
                }
            }
            Op::Async(AsyncOp::Wait { group, sources_only }) => {
                for &groups in Groups::of(group, sources_only) {
                    lanes.into_iter().for_each(|lane| self.wait(lane, groups, operands[0][lane]));
                }
            }
            Op::Mbarrier(MbarrierOp::Test, ..) => {
                for (address, lanes) in by_address(passed(), &operands[0]) {
                    self.pass(self.name_in_cluster(address).unwrap_or(address), lanes);
                }
            }
            Op::Cluster(ClusterOp::Test) if !passed().is_empty() => self.pass(CLUSTER_BARRIER, passed()),
            Op::Wgmma(op) => self.product(op, operands),
            _ => self.release_arrivals(),
        }
    }

    fn arrive(&mut self, barrier: u64) {
        let lanes = self.at.lanes;
        self.visit(self.resolve(barrier).0, lanes);
        match self.cluster().arriving.last_mut() {
            Some((last, others)) if *last == barrier => *others |= lanes,
            _ => self.cluster().arriving.push((barrier, lanes)),
        }
    }

    /// Scopes play no part: CUTLASS arrives at another block's mbarrier with that of its own.
    fn release_arrivals(&mut self) {
        let (warp, releases) = (self.at.warp, self.site().releases());
        for (barrier, lanes) in std::mem::take(&mut self.cluster().arriving) {
            let order = &mut self.block.order;
            let (past, fenced) = (order.past(warp, lanes), order.fenced(warp, lanes, Reach::Block));
            let (past, fenced) = (order.release(warp, lanes, past), order.release(warp, lanes, fenced));
            let current = &mut self.cluster().barriers.entry(barrier).or_default().current;
            current.released.join(if releases { &past } else { &fenced });
            if !releases {
                current.relaxed.join(&past);
            }
        }
    }

    fn complete_phase(&mut self, barrier: u64) {
        self.release_arrivals();
        let phases = self.cluster().barriers.entry(barrier).or_default();
        phases.over = phases.current.clone();
    }

    fn pass(&mut self, barrier: u64, lanes: LaneMask) {
        let Some(over) = self.cluster().barriers.get(&barrier).map(|phases| phases.over.clone()) else { return };
        let (warp, acquires, order) = (self.at.warp, self.site().acquires(), &mut self.block.order);
        if acquires {
            order.acquire(warp, lanes, &over.released);
        } else {
            order.observe(warp, lanes, Reach::Block, &over.released);
        }
        if !over.relaxed.near.is_empty() {
            order.observe(warp, lanes, Reach::Block, &over.relaxed);
        }
    }

    /// What an mbarrier completes gets a moment in this block, which only those know who have waited for the phase.
    fn deliver(&mut self, ticket: Ticket) {
        let Some(signal) = self.cluster().signals.remove(&ticket) else { return };
        let mut published = Clock::default();
        let (thread, operations) = match signal {
            Signal::Copy(sides) => (sides[0].issuer.thread, Vec::from(sides)),
            Signal::Copies { issuer, issued } => {
                let Some(block) = self.block_mut(issuer.block) else { return };
                let now = block.order.tick();
                let queue = block.queues.entry((issuer.thread, Groups::Copies)).or_default();
                let completed = queue.issued - queue.pending.len() as u64;
                // Those that the thread has itself waited for are its own accesses by now.
                published.raise(issuer.key(), if completed >= issued { now } else { issuer.time });
                queue.has_signalled = true;
                (
                    issuer.thread,
                    queue.pending.drain(..issued.saturating_sub(completed) as usize).map(|(_, it)| it).collect(),
                )
            }
        };
        let moment = Moment { block: self.at.block, thread, time: self.block.order.time, is_asynchronous: true };
        operations.iter().for_each(|operation| self.complete(operation, moment));
        published.raise(moment.key(), self.block.order.tick());
        self.cluster().barriers.entry(ticket.mbarrier).or_default().current.released.near.join(&published);
    }

    /// The lane waits for copies of its own that an mbarrier has already completed.
    pub(super) fn acquire_signalled(&mut self, lane: usize) {
        let mut view = View::default();
        view.near.raise(Moment { is_asynchronous: true, ..self.moment(lane) }.key(), self.block.order.tick());
        self.block.order.acquire(self.at.warp, LaneMask::only(lane), &view);
    }
}
