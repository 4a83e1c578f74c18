//! Gives a graph's allocations their addresses, and decides which free nodes may be added.
//!
//! An allocation is freed either by its own graph, once, or else from outside, by any number of other graphs and calls.
//! It is the first once its graph has a free node for it, and the second once that graph has been instantiated without
//! one or another graph has one.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::gaps::Gaps;
use super::{AllocationRequest, FreeSet};
use crate::device::Device;
use crate::memory::{Access, CHUNK, DeviceAddress, MemoryKind, QUARANTINE, Slab, padded, space};
use crate::{Error, Result, check, require};

/// The addresses that a heap reserves, unless one allocation needs more.
const HEAP: usize = 16 * CHUNK;

/// The allocations that their own graph does not free. Locked to change who frees one.
static UNFREED: Mutex<BTreeMap<DeviceAddress, Weak<PlannedAllocation>>> = Mutex::new(BTreeMap::new());

/// Addresses of one graph, on one device and with one set of peers.
pub(super) struct Heap {
    pub slab: Slab,
    pub access: Access,
    /// The end of the highest allocation. It no longer changes once the graph has been instantiated.
    size: AtomicUsize,
}

impl Heap {
    pub(super) fn size(&self) -> usize {
        self.size.load(Ordering::Relaxed)
    }
}

/// What an allocation node stands for, in every launch.
pub struct PlannedAllocation {
    request: AllocationRequest,
    address: DeviceAddress,
    pub(super) heap: Arc<Heap>,
    is_freed_inside: AtomicBool,
    is_freed_outside: AtomicBool,
}

impl PlannedAllocation {
    pub fn request(&self) -> &AllocationRequest {
        &self.request
    }

    pub fn address(&self) -> DeviceAddress {
        self.address
    }

    pub(crate) fn bytes(&self) -> std::ops::Range<u64> {
        self.address.0..(self.address + self.request.size).0
    }
}

impl Drop for PlannedAllocation {
    fn drop(&mut self) {
        if !*self.is_freed_inside.get_mut() {
            UNFREED.lock().remove(&self.address);
            space::withdraw_promise(self.address);
        }
    }
}

#[derive(Default)]
pub(crate) struct Planner {
    zones: Vec<Zone>,
    /// The allocations that this graph may still free itself.
    own: FxHashMap<DeviceAddress, Arc<PlannedAllocation>>,
    /// The allocations that it can no longer free: its own from before an instantiation, and others' that it does free.
    barred: FxHashSet<DeviceAddress>,
    frees: usize,
}

/// The heaps among which addresses are reused.
struct Zone {
    device: &'static Device,
    access: Access,
    heaps: Vec<Arc<Heap>>,
    /// Whether the last heap may grow.
    is_open: bool,
    gaps: Gaps,
    total_size: usize,
}

impl Planner {
    /// Plans an allocation node that comes after the free nodes in `earlier`.
    pub(crate) fn allocate(&mut self, request: AllocationRequest, earlier: &FreeSet) -> Result<Arc<PlannedAllocation>> {
        let (heap, address) = self.zone(&request).place(padded(request.size), earlier)?;
        space::promise(address, request.size);
        let (is_freed_inside, is_freed_outside) = Default::default();
        let allocation = Arc::new(PlannedAllocation { request, address, heap, is_freed_inside, is_freed_outside });
        UNFREED.lock().insert(address, Arc::downgrade(&allocation));
        self.own.insert(address, allocation.clone());
        Ok(allocation)
    }

    /// Plans a free node that comes after those in `earlier`, and adds it to them.
    pub(crate) fn free(&mut self, address: DeviceAddress, earlier: &mut FreeSet) -> Result<Arc<PlannedAllocation>> {
        require!(
            !self.barred.contains(&address),
            "this graph frees {address} already, or allocates it and has been instantiated without freeing it"
        );
        let Some(allocation) = self.own.get(&address).cloned() else { return self.free_foreign(address) };
        {
            let mut unfreed = UNFREED.lock();
            require!(!allocation.is_freed_outside.load(Ordering::Relaxed), "another graph frees {address}");
            allocation.is_freed_inside.store(true, Ordering::Relaxed);
            unfreed.remove(&address);
        }
        space::withdraw_promise(address);
        self.own.remove(&address);
        let (number, end) = (self.frees, address + padded(allocation.request.size));
        self.frees += 1;
        self.zone(&allocation.request).gaps.give(address.0..end.0, number, earlier);
        earlier.set(number, true);
        Ok(allocation)
    }

    /// Fixes what has been planned so far, because an executable graph now relies on it.
    pub(crate) fn seal(&mut self) {
        self.barred.extend(self.own.drain().map(|(address, _)| address));
        self.zones.iter_mut().for_each(|zone| zone.is_open = false);
    }

    fn free_foreign(&mut self, address: DeviceAddress) -> Result<Arc<PlannedAllocation>> {
        let unfreed = UNFREED.lock();
        let allocation = unfreed.get(&address).and_then(Weak::upgrade).ok_or_else(|| {
            Error::invalid_value(format!("{address} is not from an allocation node, or its own graph frees it"))
        })?;
        if allocation.is_freed_outside.swap(true, Ordering::Relaxed) {
            check::tolerated(
                "an allocation may be freed by only one graph",
                format_args!("several graphs free {address}"),
            );
        }
        self.barred.insert(address);
        Ok(allocation)
    }

    fn zone(&mut self, request: &AllocationRequest) -> &mut Zone {
        let &AllocationRequest { device, access, .. } = request;
        let index = self.zones.iter().position(|zone| zone.device == device && zone.access == access);
        let index = index.unwrap_or_else(|| {
            let gaps = Gaps::default();
            self.zones.push(Zone { device, access, heaps: Vec::new(), is_open: false, gaps, total_size: 0 });
            self.zones.len() - 1
        });
        &mut self.zones[index]
    }
}

impl Zone {
    fn place(&mut self, size: usize, earlier: &FreeSet) -> Result<(Arc<Heap>, DeviceAddress)> {
        let may_reuse = !check::is_on() || self.total_size + size > QUARANTINE;
        if may_reuse && let Some(address) = self.gaps.take(size as u64, earlier).map(DeviceAddress) {
            let heap = self.heaps.iter().rfind(|heap| heap.slab.contains(address)).expect("every gap lies in a heap");
            return Ok((heap.clone(), address));
        }
        if !self.heaps.last().is_some_and(|heap| self.is_open && heap.size() + size <= heap.slab.capacity()) {
            let slab = Slab::reserve(self.device, MemoryKind::Graph, size.next_multiple_of(CHUNK).max(HEAP))?;
            self.heaps.push(Arc::new(Heap { slab, access: self.access, size: AtomicUsize::new(0) }));
            self.is_open = true;
        }
        let heap = &self.heaps[self.heaps.len() - 1];
        self.total_size += size;
        Ok((heap.clone(), heap.slab.start() + heap.size.fetch_add(size, Ordering::Relaxed)))
    }
}
