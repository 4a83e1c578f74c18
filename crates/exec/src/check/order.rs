//! Which accesses happen before what a block's threads do now.
//!
//! A block has one counter, which ticks at each synchronisation, and an access is stamped with its value. A thread
//! *knows* another up to a time if it is ordered after all of that thread's accesses with earlier stamps. What
//! barriers teach is kept in small arrays; what arrives through memory, as [`Knowledge`].

use cardless_ptx::ir::WARP_SIZE;

use super::clock::Clock;
use super::knowledge::{Knowledge, Shared, View};
use crate::lanes::LaneMask;

const MAX_WARPS: usize = 32;
const BARRIERS: usize = cardless_ptx::ir::BarrierOp::ALL;

/// A thread, and a time on its block's counter.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) block: u64,
    pub(super) thread: u32,
    pub(super) time: u32,
    /// Of an operation that the thread only started, and that is not in its program order.
    pub(super) is_asynchronous: bool,
}

impl Moment {
    /// The time of an asynchronous operation until it completes.
    pub(super) const IN_FLIGHT: u32 = u32::MAX;

    pub(super) fn warp_and_lane(self) -> (usize, usize) {
        (self.thread as usize / WARP_SIZE, self.thread as usize % WARP_SIZE)
    }

    /// The key of a [`Clock`] that names just its thread, or just that thread's asynchronous operations.
    pub(super) fn key(self) -> u64 {
        key::thread(self.block, self.thread as usize + if self.is_asynchronous { 2048 } else { 0 })
    }
}

/// The keys of a [`Clock`]: a thread, a whole warp, or a whole block.
mod key {
    pub(super) fn thread(block: u64, thread: usize) -> u64 {
        block << 12 | thread as u64
    }

    pub(super) fn warp(block: u64, warp: usize) -> u64 {
        thread(block, 1024 + warp)
    }

    pub(super) fn block(block: u64) -> u64 {
        thread(block, 2047)
    }
}

/// A scope, as far as one launch can tell scopes apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Reach {
    Block,
    Cluster,
    Grid,
}

impl Reach {
    pub(super) const COUNT: usize = 3;

    /// This one and the narrower ones, widest first.
    pub(super) fn and_below(self) -> impl Iterator<Item = Self> {
        [Self::Grid, Self::Cluster, Self::Block].into_iter().filter(move |&reach| reach <= self)
    }
}

/// How far an earlier access is ordered before a thread's next one, weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ordering {
    None,
    /// It was released, and the thread has read the flag but not acquired.
    Observed,
    /// The two lanes have met in a shuffle or a vote since.
    Converged,
    /// A lane acquired it, and then met this one in a shuffle or a vote.
    AcquiredByNeighbour,
    HappensBefore,
}

#[derive(Default)]
pub(super) struct BlockOrder {
    block: u64,
    pub(super) time: u32,
    /// Every thread knows the whole block up to here.
    pub(super) floor: u32,
    warps: Vec<WarpOrder>,
    barriers: [Meeting; BARRIERS],
}

#[derive(Default)]
struct WarpOrder {
    /// How far all lanes know each whole warp of the block.
    known: [u32; MAX_WARPS],
    /// When all lanes last met in a shuffle or a vote.
    converged: u32,
    knowledge: Shared,
    /// Needed only once some of the lanes have synchronised.
    lanes: Option<Box<[LaneOrder; WARP_SIZE]>>,
    /// The lanes that have knowledge of their own.
    learned: LaneMask,
}

#[derive(Default)]
struct LaneOrder {
    /// How far it knows each lane of its warp, and when it last met each.
    known: [u32; WARP_SIZE],
    converged: [u32; WARP_SIZE],
    knowledge: Shared,
}

/// What the warps that have arrived at a barrier bring to it.
#[derive(Default)]
struct Meeting {
    known: [u32; MAX_WARPS],
    knowledge: Shared,
}

fn raise_all(times: &mut [u32; 32], others: &[u32; 32]) {
    times.iter_mut().zip(others).for_each(|(time, &other)| *time = other.max(*time));
}

impl WarpOrder {
    fn pool_knowledge(&mut self) {
        let Some(lanes) = &mut self.lanes else { return };
        for lane in std::mem::take(&mut self.learned) {
            self.knowledge.join(&std::mem::take(&mut lanes[lane].knowledge));
        }
    }

    /// All that any of `lanes` has learned.
    fn knowledge_of(&self, lanes: LaneMask) -> impl Iterator<Item = &Knowledge> {
        let own = (lanes & self.learned).into_iter().filter_map(|lane| self.lanes.as_ref()?[lane].knowledge.get());
        self.knowledge.get().into_iter().chain(own)
    }

    fn teach(&mut self, lanes: LaneMask, mut lesson: impl FnMut(&mut Shared)) {
        if lanes == LaneMask::ALL {
            return lesson(&mut self.knowledge);
        }
        self.learned |= lanes;
        let all = self.lanes.get_or_insert_default();
        lanes.into_iter().for_each(|lane| lesson(&mut all[lane].knowledge));
    }
}

impl BlockOrder {
    pub(super) fn start(&mut self, block: u64, warps: u32) {
        if self.time > 0 {
            self.barriers = Default::default();
        }
        (self.block, self.time, self.floor) = (block, 0, 0);
        self.warps.clear();
        self.warps.resize_with(warps as usize, WarpOrder::default);
    }

    pub(super) fn tick(&mut self) -> u32 {
        self.time = (self.time + 1).min(Moment::IN_FLIGHT - 1);
        self.time
    }

    /// How an access at `earlier` is ordered before what any of these lanes does now.
    pub(super) fn ordering(&self, warp: usize, lanes: LaneMask, earlier: Moment) -> Ordering {
        let (Moment { block, time, .. }, (other_warp, other_lane)) = (earlier, earlier.warp_and_lane());
        let (own, mut ordering) = (&self.warps[warp], Ordering::None);
        if block == self.block && time < self.floor {
            return Ordering::HappensBefore;
        }
        if block == self.block && !earlier.is_asynchronous {
            let in_any_lane = |times: fn(&LaneOrder) -> &[u32; WARP_SIZE]| {
                own.lanes.as_ref().is_some_and(|all| lanes.into_iter().any(|lane| time < times(&all[lane])[other_lane]))
            };
            let is_neighbour = other_warp == warp;
            if time < own.known[other_warp]
                || is_neighbour && (lanes.contains(other_lane) || in_any_lane(|it| &it.known))
            {
                return Ordering::HappensBefore;
            }
            if is_neighbour && (time < own.converged || in_any_lane(|it| &it.converged)) {
                ordering = Ordering::Converged;
            }
        }
        let keys = [key::block(block), earlier.key(), key::warp(block, other_warp)];
        let keys = &keys[..if earlier.is_asynchronous { 2 } else { 3 }];
        own.knowledge_of(lanes).map(|knowledge| knowledge.ordering(keys, time)).fold(ordering, Ordering::max)
    }

    /// Whether any thread of the block has had word of an access at `earlier`.
    pub(super) fn has_heard_of(&self, earlier: Moment) -> bool {
        (0..self.warps.len()).any(|warp| self.ordering(warp, LaneMask::ALL, earlier) != Ordering::None)
    }

    /// `group` has passed a `__syncwarp`. It is `whole` if it holds every live lane.
    pub(super) fn sync_lanes(&mut self, warp: usize, group: LaneMask, whole: bool) {
        let time = self.tick();
        let own = &mut self.warps[warp];
        if whole {
            own.known[warp] = time;
            return own.pool_knowledge();
        }
        let lanes = own.lanes.get_or_insert_default();
        let (mut known, mut knowledge) = ([0; WARP_SIZE], Shared::default());
        for lane in group {
            raise_all(&mut known, &lanes[lane].known);
            known[lane] = time;
            knowledge.join(&lanes[lane].knowledge);
        }
        for lane in group {
            (lanes[lane].known, lanes[lane].knowledge) = (known, knowledge.clone());
        }
        own.learned |= group;
    }

    /// `group` has met in a shuffle or a vote.
    pub(super) fn converge(&mut self, warp: usize, group: LaneMask, whole: bool) {
        let time = self.tick();
        let (own, mut heard) = (&mut self.warps[warp], Shared::default());
        if let Some(lanes) = &own.lanes {
            (group & own.learned).into_iter().for_each(|lane| heard.overhear(&lanes[lane].knowledge));
        }
        if whole {
            own.converged = time;
            return own.knowledge.join(&heard);
        }
        let met = std::array::from_fn(|lane| if group.contains(lane) { time } else { 0 });
        let lanes = own.lanes.get_or_insert_default();
        group.into_iter().for_each(|lane| raise_all(&mut lanes[lane].converged, &met));
        if heard.get().is_some() {
            own.teach(group, |knowledge| knowledge.join(&heard));
        }
    }

    pub(super) fn arrive(&mut self, warp: usize, barrier: usize) {
        let time = self.tick();
        let (own, meeting) = (&mut self.warps[warp], &mut self.barriers[barrier]);
        own.known[warp] = time;
        own.pool_knowledge();
        raise_all(&mut meeting.known, &own.known);
        meeting.knowledge.join(&own.knowledge);
    }

    pub(super) fn complete(&mut self, barrier: usize, waiters: impl Iterator<Item = usize>, whole_block: bool) {
        let (time, meeting) = (self.tick(), std::mem::take(&mut self.barriers[barrier]));
        if whole_block {
            self.floor = time;
        }
        for warp in waiters {
            raise_all(&mut self.warps[warp].known, &meeting.known);
            self.warps[warp].knowledge = meeting.knowledge.clone();
        }
    }

    /// Lanes that pass a fence together count as having passed it for each other.
    pub(super) fn fence(&mut self, warp: usize, lanes: LaneMask, reach: Reach, [acquires, releases]: [bool; 2]) {
        if acquires {
            let mut seen = View::default();
            for knowledge in self.warps[warp].knowledge_of(lanes) {
                reach.and_below().for_each(|reach| seen.join(&knowledge.observed[reach as usize]));
            }
            self.acquire(warp, lanes, &seen);
        }
        if releases {
            let past = self.past(warp, lanes);
            self.warps[warp].teach(lanes, |knowledge| {
                reach.and_below().for_each(|reach| knowledge.edit().fenced[reach as usize] = past.clone())
            });
        }
    }

    pub(super) fn acquire(&mut self, warp: usize, lanes: LaneMask, view: &View) {
        self.warps[warp].teach(lanes, |knowledge| knowledge.edit().acquired.join(view));
    }

    pub(super) fn observe(&mut self, warp: usize, lanes: LaneMask, reach: Reach, view: &View) {
        self.warps[warp].teach(lanes, |knowledge| knowledge.edit().observed[reach as usize].join(view));
    }

    pub(super) fn may_have_fenced(&self, warp: usize) -> bool {
        self.warps[warp].knowledge.get().is_some() || !self.warps[warp].learned.is_empty()
    }

    /// The accesses that a fence of at least that reach has covered for these lanes.
    pub(super) fn fenced(&self, warp: usize, lanes: LaneMask, reach: Reach) -> Clock {
        let mut fenced = Clock::default();
        self.warps[warp].knowledge_of(lanes).for_each(|knowledge| fenced.join(&knowledge.fenced[reach as usize]));
        fenced
    }

    /// What these lanes publish with the accesses of `near`.
    pub(super) fn release(&self, warp: usize, lanes: LaneMask, near: Clock) -> View {
        let mut far = Clock::default();
        self.warps[warp].knowledge_of(lanes).for_each(|knowledge| knowledge.add_far_to(&mut far));
        View { near, far }
    }

    /// The accesses nearby that happen before what these lanes do next.
    pub(super) fn past(&mut self, warp: usize, lanes: LaneMask) -> Clock {
        let (time, block) = (self.tick(), self.block);
        let (own, mut past) = (&self.warps[warp], Clock::default());
        past.raise(key::block(block), self.floor);
        // Lanes that were last together in a shuffle have had their earlier accesses issued, so the fence covers those.
        let mut warps = own.known;
        warps[warp] = if lanes == LaneMask::ALL { time } else { warps[warp].max(own.converged) };
        for (other, &known) in warps.iter().enumerate().filter(|&(_, &known)| known > self.floor) {
            past.raise(key::warp(block, other), known);
        }
        let mut neighbours = std::array::from_fn(|lane| if lanes.contains(lane) { time } else { 0 });
        if let Some(all) = &own.lanes {
            lanes.into_iter().for_each(|lane| raise_all(&mut neighbours, &all[lane].known));
        }
        for (lane, &known) in neighbours.iter().enumerate().filter(|&(_, &known)| known > warps[warp]) {
            past.raise(key::thread(block, warp * WARP_SIZE + lane), known);
        }
        for knowledge in own.knowledge_of(lanes) {
            past.join(&knowledge.acquired.near);
            past.join(&knowledge.overheard.near);
        }
        past
    }
}
