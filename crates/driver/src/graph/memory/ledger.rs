//! The memory that devices set aside for graphs, which heaps have some, and which allocations are live.
//!
//! Graphs share what is set aside. A launch needs its own heaps, beside whatever other graphs cannot give up: their
//! live allocations, and heaps that another stream is still using. The reserve grows to fit, and shrinks only when it is
//! trimmed. The ledger is locked before pools, the address space and streams.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::PlannedAllocation;
use super::planner::Heap;
use crate::device::{Charge, Device, MAX_DEVICES};
use crate::memory::{Backing, CHUNK, DeviceAddress, Gauge, MemoryError, space};
use crate::stream::{Point, Stream};
use crate::{Result, pool, require};

/// Idle heaps keep their host memory up to these amounts, so that graphs can take turns cheaply.
const SPARE_BYTES: usize = 256 << 20;
const SPARE_HEAPS: usize = 64;

static LEDGER: Mutex<Ledger> =
    Mutex::new(Ledger { reserves: [const { Reserve::EMPTY }; MAX_DEVICES], residents: BTreeMap::new(), launches: 0 });

struct Ledger {
    reserves: [Reserve; MAX_DEVICES],
    /// The heaps that have memory, by address.
    residents: BTreeMap<DeviceAddress, Resident>,
    launches: u64,
}

struct Reserve {
    chunks: Vec<Charge>,
    /// The card reports the same number of bytes as used and as reserved, but keeps a high mark for each.
    gauges: [Gauge; 2],
}

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Used,
    Reserved,
}

struct Resident {
    heap: Weak<Heap>,
    device: &'static Device,
    size: usize,
    /// By offset.
    live: BTreeMap<usize, Arc<PlannedAllocation>>,
    /// For each stream, the point after its last launch or free.
    users: SmallVec<[(u64, Point); 1]>,
    last_launch: u64,
}

/// What one launch of an executable graph does with memory.
#[derive(Default)]
pub(crate) struct MemoryUse {
    heaps: Vec<Arc<Heap>>,
    /// Allocations that it leaves live.
    outliving: Vec<Arc<PlannedAllocation>>,
    /// Other graphs' allocations that it frees.
    released: Vec<Arc<PlannedAllocation>>,
}

impl MemoryUse {
    pub(crate) fn new(allocated: &[Arc<PlannedAllocation>], freed: &[Arc<PlannedAllocation>]) -> Self {
        let except = |these: &[Arc<PlannedAllocation>], those: &[Arc<PlannedAllocation>]| {
            let mut seen: FxHashSet<_> = those.iter().map(Arc::as_ptr).collect();
            these.iter().filter(|allocation| seen.insert(Arc::as_ptr(allocation))).cloned().collect()
        };
        let mut seen = FxHashSet::default();
        let heaps = allocated.iter().map(|allocation| &allocation.heap).filter(|heap| seen.insert(Arc::as_ptr(heap)));
        Self {
            heaps: heaps.cloned().collect(),
            outliving: except(allocated, freed),
            released: except(freed, allocated),
        }
    }

    /// Gives the heaps memory ahead of a launch.
    pub(crate) fn upload(&self, stream: &Stream) -> Result<()> {
        Ok(LEDGER.lock().admit(&self.heaps, stream)?)
    }

    /// Calls `submit` with the points that the launch must wait for, unless memory forbids it. `submit` must not wait,
    /// and returns the end of the launch.
    pub(crate) fn launch(
        &self,
        stream: &Stream,
        auto_free: bool,
        submit: impl FnOnce(&[Point]) -> Point,
    ) -> Result<Point> {
        if self.heaps.is_empty() && self.released.is_empty() {
            return Ok(submit(&[]));
        }
        let mut ledger = LEDGER.lock();
        for allocation in &self.released {
            require!(ledger.is_live(allocation), "the graph frees {}, which is not allocated", allocation.address());
        }
        if !auto_free && let Some(allocation) = self.outliving.iter().find(|allocation| ledger.is_live(allocation)) {
            let message = format!("the graph allocates {}, which an earlier launch left unfreed", allocation.address());
            return Err(crate::Error::invalid_value(message)
                .with_help("free it first, or instantiate with CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH"));
        }
        ledger.admit(&self.heaps, stream)?;
        self.outliving.iter().try_for_each(|allocation| ledger.make_live(allocation))?;
        self.released.iter().for_each(|allocation| ledger.end_life(allocation));
        // Another stream may not have come to its free of the memory that this launch allocates again.
        let users = self.heaps.iter().flat_map(|heap| &ledger.residents[&heap.slab.start()].users);
        let earlier: SmallVec<[Point; 1]> =
            users.filter(|user| user.0 != stream.id()).map(|user| user.1.clone()).collect();
        let end = submit(&earlier);
        for heap in self.heaps.iter().chain(self.released.iter().map(|allocation| &allocation.heap)) {
            ledger.resident(heap).note_user(stream, &end);
        }
        Ok(end)
    }
}

/// Frees a live allocation: after the work so far in `stream`, or now.
pub(crate) fn free_allocation(address: DeviceAddress, stream: Option<&Stream>) -> Result<()> {
    let mut ledger = LEDGER.lock();
    let heap = ledger.residents.range(..=address).next_back();
    let planned = heap.and_then(|(&start, resident)| resident.live.get(&(address - start)).cloned());
    let planned = planned.ok_or(MemoryError::NotAllocated { address })?;
    ledger.end_life(&planned);
    if let Some(stream) = stream {
        ledger.resident(&planned.heap).note_user(stream, &stream.keep_until_reached(planned.clone()));
    }
    Ok(())
}

pub fn reserved_memory(device: &Device, mark: Mark) -> Gauge {
    LEDGER.lock().reserves[device.ordinal()].gauges[mark as usize]
}

pub fn reset_high_mark(device: &Device, mark: Mark) {
    LEDGER.lock().reserves[device.ordinal()].gauges[mark as usize].reset_high();
}

/// Gives back all that no live allocation and no pending work needs.
pub fn trim_memory(device: &Device) {
    let mut ledger = LEDGER.lock();
    let mut kept = 0;
    ledger.residents.retain(|_, resident| {
        let Some(heap) = resident.heap.upgrade() else { return false };
        if resident.device != device {
            return true;
        }
        let needed = resident.needed_chunks(|_| true);
        kept += needed.len();
        if needed.is_empty() {
            heap.slab.unback();
        }
        (0..resident.chunks()).filter(|chunk| needed.binary_search(chunk).is_err()).for_each(|n| heap.slab.discard(n));
        !needed.is_empty()
    });
    let reserve = &mut ledger.reserves[device.ordinal()];
    reserve.chunks.truncate(kept);
    reserve.update_gauges();
}

impl Ledger {
    fn resident(&mut self, heap: &Heap) -> &mut Resident {
        self.residents.get_mut(&heap.slab.start()).expect("a heap that is in use has memory")
    }

    fn is_live(&self, allocation: &PlannedAllocation) -> bool {
        let start = allocation.heap.slab.start();
        self.residents.get(&start).is_some_and(|resident| resident.live.contains_key(&(allocation.address() - start)))
    }

    fn make_live(&mut self, allocation: &Arc<PlannedAllocation>) -> Result<(), MemoryError> {
        if !self.is_live(allocation) {
            let (slab, address, size) = (&allocation.heap.slab, allocation.address(), allocation.request().size);
            slab.cut(address, size)?;
            self.resident(&allocation.heap).live.insert(address - slab.start(), allocation.clone());
        }
        Ok(())
    }

    fn end_life(&mut self, allocation: &PlannedAllocation) {
        let address = allocation.address();
        self.resident(&allocation.heap).live.remove(&(address - allocation.heap.slab.start()));
        if let Ok(live) = space::find_start(address) {
            space::unmap(&live);
        }
    }

    fn admit(&mut self, heaps: &[Arc<Heap>], stream: &Stream) -> Result<(), MemoryError> {
        self.launches += 1;
        self.residents.retain(|_, resident| resident.heap.strong_count() > 0);
        for heap in heaps {
            self.residents.entry(heap.slab.start()).and_modify(|resident| resident.last_launch = self.launches);
        }
        for device in Device::all().iter().filter(|&device| heaps.iter().any(|heap| heap.slab.device() == device)) {
            let own = heaps.iter().filter(|heap| heap.slab.device() == device);
            self.make_room(device, own.map(|heap| heap.size().div_ceil(CHUNK)).sum(), stream)?;
        }
        for heap in heaps {
            let (start, device, size) = (heap.slab.start(), heap.slab.device(), heap.size());
            if !self.residents.contains_key(&start) {
                self.evict_idle(device);
                heap.slab.back(Backing::new(size.next_multiple_of(CHUNK))?, heap.access);
                let (heap, live, users) = (Arc::downgrade(heap), BTreeMap::new(), SmallVec::new());
                self.residents.insert(start, Resident { heap, device, size, live, users, last_launch: self.launches });
            }
        }
        Ok(())
    }

    /// The residents of `device` that the launch in hand does not use.
    fn others(&self, device: &Device) -> impl Iterator<Item = (&DeviceAddress, &Resident)> {
        self.residents.iter().filter(move |(_, other)| other.device == device && other.last_launch != self.launches)
    }

    fn make_room(&mut self, device: &'static Device, own: usize, stream: &Stream) -> Result<(), MemoryError> {
        let beside = |counts: &dyn Fn(u64) -> bool| {
            own + self.others(device).map(|(_, other)| other.needed_chunks(counts).len()).sum::<usize>()
        };
        let all = own + self.others(device).map(|(_, other)| other.chunks()).sum::<usize>();
        if all <= self.reserves[device.ordinal()].chunks.len() {
            return Ok(());
        }
        // Where memory is short, the card makes the streams take turns.
        let (side_by_side, in_turn) = (beside(&|user| user != stream.id()), beside(&|_| false));
        let reserve = &mut self.reserves[device.ordinal()];
        reserve.grow_to(device, side_by_side).or_else(|_| {
            pool::reclaim(device);
            reserve.grow_to(device, in_turn)
        })
    }

    fn evict_idle(&mut self, device: &Device) {
        let idle = self.others(device).filter(|(_, other)| other.live.is_empty() && !other.is_busy(|_| true));
        let mut idle: Vec<_> = idle.map(|(&start, other)| (other.last_launch, other.size, start)).collect();
        idle.sort_unstable_by(|a, b| b.cmp(a));
        let mut kept = 0;
        for (rank, (_, size, start)) in idle.into_iter().enumerate() {
            kept += size;
            if (kept > SPARE_BYTES || rank >= SPARE_HEAPS)
                && let Some(heap) = self.residents.remove(&start).and_then(|resident| resident.heap.upgrade())
            {
                heap.slab.unback();
            }
        }
    }
}

impl Reserve {
    const EMPTY: Self = Self { chunks: Vec::new(), gauges: [Gauge { current: 0, high: 0 }; 2] };

    fn grow_to(&mut self, device: &'static Device, chunks: usize) -> Result<(), MemoryError> {
        let missing = chunks.saturating_sub(self.chunks.len());
        let mut charge = device.try_charge(missing * CHUNK)?;
        self.chunks.extend((0..missing).map(|_| charge.split_off(CHUNK)));
        self.update_gauges();
        Ok(())
    }

    fn update_gauges(&mut self) {
        self.gauges.iter_mut().for_each(|gauge| gauge.set(self.chunks.len() * CHUNK));
    }
}

impl Resident {
    fn chunks(&self) -> usize {
        self.size.div_ceil(CHUNK)
    }

    fn is_busy(&self, counts: impl Fn(u64) -> bool) -> bool {
        self.users.iter().any(|(stream, point)| counts(*stream) && !point.is_reached())
    }

    /// In order, the chunks that hold live allocations; or all, while a stream that `counts` may use the heap.
    fn needed_chunks(&self, counts: impl Fn(u64) -> bool) -> Vec<usize> {
        if self.is_busy(counts) {
            return (0..self.chunks()).collect();
        }
        let covered =
            self.live.iter().flat_map(|(offset, live)| offset / CHUNK..(offset + live.request().size).div_ceil(CHUNK));
        let mut chunks: Vec<_> = covered.collect();
        chunks.dedup();
        chunks
    }

    fn note_user(&mut self, stream: &Stream, point: &Point) {
        self.users.retain(|(other, point)| *other != stream.id() && !point.is_reached());
        self.users.push((stream.id(), point.clone()));
    }
}
