//! Which accesses happen before which: by barriers, by warp operations, and by fences with atomics.
//!
//! A block has one counter, which ticks at each of those events, and an access is stamped with its value. A thread
//! *knows* another up to a time if it is ordered after all of that thread's accesses with earlier stamps. What
//! barriers teach is kept in small arrays; what arrives through memory, in [`Clock`]s.

use std::sync::atomic::{AtomicBool, Ordering};

use cardless_ptx::ir::{Scope, WARP_SIZE};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::clock::Clock;
use crate::lanes::LaneMask;

const MAX_WARPS: usize = 32;
const BARRIERS: usize = cardless_ptx::ir::BarrierOp::ALL;
const SHARDS: usize = 16;

/// A thread, and a time on its block's counter.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) block: u64,
    pub(super) thread: u32,
    pub(super) time: u32,
}

/// The keys of a [`Clock`]: a thread, a whole warp, or a whole block.
mod key {
    pub(super) fn thread(block: u64, thread: usize) -> u64 {
        block << 11 | thread as u64
    }

    pub(super) fn warp(block: u64, warp: usize) -> u64 {
        thread(block, 1024 + warp)
    }

    pub(super) fn block(block: u64) -> u64 {
        thread(block, 2047)
    }
}

/// What has been released to the whole launch at each global address.
#[derive(Default)]
pub(super) struct Releases {
    any: AtomicBool,
    shards: [Mutex<FxHashMap<u64, Clock>>; SHARDS],
}

impl Releases {
    pub(super) fn exist(&self) -> bool {
        self.any.load(Ordering::SeqCst)
    }

    fn shard(&self, address: u64) -> &Mutex<FxHashMap<u64, Clock>> {
        &self.shards[(address / 8) as usize % SHARDS]
    }
}

#[derive(Default)]
pub(super) struct BlockOrder {
    block: u64,
    pub(super) time: u32,
    /// Every thread knows the whole block up to here.
    pub(super) floor: u32,
    warps: Vec<WarpOrder>,
    barriers: [Option<Box<Meeting>>; BARRIERS],
    /// What has been released to this block only, by generic address.
    releases: FxHashMap<u64, Clock>,
}

#[derive(Default)]
struct WarpOrder {
    /// How far all lanes know each whole warp of the block.
    known: [u32; MAX_WARPS],
    acquired: Clock,
    /// Needed only after a fence, an acquire, or a synchronisation of some of the lanes.
    lanes: Option<Box<[LaneOrder; WARP_SIZE]>>,
    /// The widest fence since the last barrier.
    recent_fence: Option<Scope>,
}

#[derive(Clone, Default)]
struct LaneOrder {
    /// How far it knows each lane of its warp.
    known: [u32; WARP_SIZE],
    acquired: Clock,
    /// The time of its last fence of at least that scope.
    block_fence: u32,
    device_fence: u32,
}

/// What the warps that have arrived at a barrier bring to it.
#[derive(Default)]
struct Meeting {
    known: [u32; MAX_WARPS],
    acquired: Clock,
    fence: Option<Scope>,
}

fn raise_all(times: &mut [u32; 32], others: &[u32; 32]) {
    times.iter_mut().zip(others).for_each(|(time, &other)| *time = other.max(*time));
}

impl WarpOrder {
    fn fence(&mut self, lanes: LaneMask, scope: Scope, time: u32) {
        let all = self.lanes.get_or_insert_default();
        for lane in lanes {
            all[lane].block_fence = time;
            if scope > Scope::Block {
                all[lane].device_fence = time;
            }
        }
    }

    fn pool_acquired(&mut self) {
        for lane in self.lanes.iter_mut().flat_map(|lanes| lanes.iter_mut()) {
            self.acquired.join(&std::mem::take(&mut lane.acquired));
        }
    }
}

impl BlockOrder {
    pub(super) fn start(&mut self, block: u64, warps: u32) {
        (self.block, self.time, self.floor) = (block, 0, 0);
        self.warps.clear();
        self.warps.resize_with(warps as usize, WarpOrder::default);
        self.barriers = Default::default();
        self.releases.clear();
    }

    fn tick(&mut self) -> u32 {
        self.time = self.time.saturating_add(1);
        self.time
    }

    /// Whether an access at `earlier` happens before what this lane does now.
    pub(super) fn knows(&self, warp: usize, lane: usize, earlier: Moment) -> bool {
        let Moment { block, thread, time } = earlier;
        let (other_warp, other_lane) = (thread as usize / WARP_SIZE, thread as usize % WARP_SIZE);
        let own = &self.warps[warp];
        let own_lane = own.lanes.as_ref().map(|lanes| &lanes[lane]);
        if block == self.block {
            let by_warp = || other_lane == lane || own_lane.is_some_and(|own| time < own.known[other_lane]);
            if time < self.floor || time < own.known[other_warp] || (other_warp == warp && by_warp()) {
                return true;
            }
        }
        let keys = [key::block(block), key::warp(block, other_warp), key::thread(block, thread as usize)];
        let mut clocks = [Some(&own.acquired), own_lane.map(|own| &own.acquired)].into_iter().flatten();
        clocks.any(|clock| !clock.is_empty() && keys.iter().any(|&key| time < clock.get(key)))
    }

    /// A fence followed by a barrier or a warp operation stands for a fence by all who meet there: that is how one
    /// thread publishes the work of many.
    pub(super) fn fence(&mut self, warp: usize, lanes: LaneMask, scope: Scope) {
        self.fence_for_one_access(warp, lanes, scope);
        self.warps[warp].recent_fence = self.warps[warp].recent_fence.max(Some(scope));
    }

    pub(super) fn fence_for_one_access(&mut self, warp: usize, lanes: LaneMask, scope: Scope) {
        let time = self.tick();
        self.warps[warp].fence(lanes, scope, time);
    }

    pub(super) fn has_fenced(&self, warp: usize, lane: usize) -> bool {
        self.warps[warp].lanes.as_ref().is_some_and(|lanes| lanes[lane].block_fence > 0)
    }

    /// `group` met in a warp operation. It is `whole` if it holds every live lane.
    pub(super) fn sync_lanes(&mut self, warp: usize, group: LaneMask, whole: bool) {
        let time = self.tick();
        let own = &mut self.warps[warp];
        if let Some(scope) = own.recent_fence {
            own.fence(group, scope, time);
        }
        if whole {
            own.known[warp] = time;
            return own.pool_acquired();
        }
        let lanes = own.lanes.get_or_insert_default();
        let (mut known, mut acquired) = ([0; WARP_SIZE], Clock::default());
        for lane in group {
            raise_all(&mut known, &lanes[lane].known);
            known[lane] = time;
            acquired.join(&lanes[lane].acquired);
        }
        for lane in group {
            (lanes[lane].known, lanes[lane].acquired) = (known, acquired.clone());
        }
    }

    pub(super) fn arrive(&mut self, warp: usize, barrier: usize) {
        let time = self.tick();
        let (own, meeting) = (&mut self.warps[warp], self.barriers[barrier].get_or_insert_default());
        own.known[warp] = time;
        own.pool_acquired();
        raise_all(&mut meeting.known, &own.known);
        meeting.acquired.join(&own.acquired);
        meeting.fence = meeting.fence.max(own.recent_fence.take());
    }

    pub(super) fn complete(&mut self, barrier: usize, waiters: impl Iterator<Item = usize>, whole_block: bool) {
        let (time, meeting) = (self.tick(), self.barriers[barrier].take().unwrap_or_default());
        if whole_block {
            self.floor = time;
        }
        for warp in waiters {
            let own = &mut self.warps[warp];
            raise_all(&mut own.known, &meeting.known);
            own.acquired = meeting.acquired.clone();
            if let Some(scope) = meeting.fence {
                own.fence(LaneMask::ALL, scope, time);
            }
        }
    }

    /// Before an atomic or volatile write: publishes what the lane knew at its last fence. `launch` is `None` if the
    /// write is for this block only.
    pub(super) fn release(&mut self, warp: usize, lane: usize, address: u64, launch: Option<&Releases>) {
        let Some(own) = self.warps[warp].lanes.as_ref().map(|lanes| &lanes[lane]) else { return };
        let (block_fence, mut published) = (own.block_fence, 0);
        if let Some(launch) = launch.filter(|_| own.device_fence > 0) {
            published = own.device_fence;
            let view = self.view_at(warp, lane, own, published);
            launch.any.store(true, Ordering::SeqCst);
            launch.shard(address).lock().entry(address).or_default().join(&view);
        }
        if block_fence > published {
            let view = self.view_at(warp, lane, own, block_fence);
            self.releases.entry(address).or_default().join(&view);
        }
    }

    pub(super) fn may_release(&self, warp: usize) -> bool {
        self.warps[warp].lanes.is_some()
    }

    pub(super) fn may_acquire(&self, launch: &Releases) -> bool {
        !self.releases.is_empty() || launch.exist()
    }

    /// After an atomic or volatile read. No fence need follow: the CUDA samples omit it, and the card forgives that.
    pub(super) fn acquire(&mut self, warp: usize, lane: usize, address: u64, launch: Option<&Releases>) {
        let global = launch.and_then(|launch| launch.shard(address).lock().get(&address).cloned());
        for clock in [global.as_ref(), self.releases.get(&address)].into_iter().flatten() {
            self.warps[warp].lanes.get_or_insert_default()[lane].acquired.join(clock);
        }
    }

    fn view_at(&self, warp: usize, lane: usize, own: &LaneOrder, time: u32) -> Clock {
        let (block, known) = (self.block, &self.warps[warp].known);
        let mut view = Clock::default();
        view.raise(key::block(block), self.floor.min(time));
        for (other, &known) in known.iter().enumerate().filter(|&(_, &known)| known > self.floor) {
            view.raise(key::warp(block, other), known.min(time));
        }
        for other in (0..WARP_SIZE).filter(|&other| own.known[other] > known[warp]) {
            view.raise(key::thread(block, warp * WARP_SIZE + other), own.known[other].min(time));
        }
        view.raise(key::thread(block, warp * WARP_SIZE + lane), time);
        view.join(&self.warps[warp].acquired);
        view.join(&own.acquired);
        view
    }
}
