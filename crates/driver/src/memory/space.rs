//! Every allocation by address, and each context's view of them.
//!
//! A view is updated when memory comes or goes, so a launch only has to clone it.

use std::collections::BTreeMap;
use std::sync::Arc;

use cardless_exec::AddressMap;
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use super::addresses::ARENA;
use super::{Access, Allocation, Backing, DeviceAddress, Mapping, MemoryError, MemoryKind, Storage};
use crate::device::Device;
use crate::{Handle, check};

pub(crate) type SharedMap = Arc<Mutex<AddressMap>>;

static STATE: RwLock<State> = RwLock::new(State {
    allocations: BTreeMap::new(),
    slabs: BTreeMap::new(),
    promises: BTreeMap::new(),
    views: Vec::new(),
});

struct State {
    allocations: BTreeMap<DeviceAddress, Arc<Allocation>>,
    /// What views hold in place of the allocations of pools and graphs: see [`Slab`](super::Slab).
    slabs: BTreeMap<DeviceAddress, Arc<Allocation>>,
    /// The start and size of memory that graphs will allocate, and that their nodes may name already.
    promises: BTreeMap<DeviceAddress, usize>,
    views: Vec<View>,
}

/// What one context's kernels can reach.
struct View {
    context: Handle,
    device: &'static Device,
    /// The contexts that it has enabled access to.
    peers: Vec<Handle>,
    map: SharedMap,
}

/// Contiguous host bytes, which stay valid while this lives.
pub(crate) struct Span {
    pub backing: Arc<Backing>,
    pub offset: usize,
    pub size: usize,
}

/// Makes memory appear at its address.
pub fn map(mapping: Mapping) -> Result<Arc<Allocation>, MemoryError> {
    let allocation = Arc::new(Allocation::new(mapping));
    let (address, size) = (allocation.address(), allocation.size());
    let mut state = STATE.write();
    let last_before_end = state.allocations.range(..allocation.end()).next_back();
    if let Some((&other, existing)) = last_before_end.filter(|(_, existing)| existing.end() > address) {
        return Err(MemoryError::Overlap { address, size, kind: existing.kind(), other });
    }
    state.views_of(&allocation).for_each(|view| view.show(&allocation));
    state.allocations.insert(address, allocation.clone());
    drop(state);
    // The memory of pools and graphs comes and goes in stream order instead.
    if !allocation.kind().lies_in_slab() && !matches!(allocation.kind(), MemoryKind::Internal | MemoryKind::Heap) {
        check::allocated(allocation.bytes(), allocation.kind().contents());
    }
    Ok(allocation)
}

/// Takes memory away from later work. Work that is running keeps it. False if it was already gone.
pub fn unmap(allocation: &Allocation) -> bool {
    let mut state = STATE.write();
    let is_mapped = state.holds(allocation);
    if is_mapped {
        state.views_of(allocation).for_each(|view| view.hide(allocation));
        state.allocations.remove(&allocation.address());
        if !allocation.kind().lies_in_slab() {
            tell_checker_of_free(allocation);
        }
    }
    is_mapped
}

pub(super) fn map_slab(mapping: Mapping) -> Arc<Allocation> {
    let slab = Arc::new(Allocation::new(mapping));
    let mut state = STATE.write();
    state.views.iter().for_each(|view| view.show(&slab));
    state.slabs.insert(slab.address(), slab.clone());
    slab
}

pub(super) fn unmap_slab(slab: &Allocation) {
    let mut state = STATE.write();
    state.views.iter().for_each(|view| view.hide(slab));
    state.slabs.remove(&slab.address());
}

pub(crate) fn promise(address: DeviceAddress, size: usize) {
    STATE.write().promises.insert(address, size);
}

pub(crate) fn withdraw_promise(address: DeviceAddress) {
    STATE.write().promises.remove(&address);
}

pub fn set_access(allocation: &Allocation, access: Access) {
    update(allocation, |state| state.1 = access);
}

/// Moves an allocation's bytes to shareable memory, unless they are there. No work may be using them.
pub fn make_shareable(allocation: &Allocation) -> Result<Storage, MemoryError> {
    let old = allocation.storage();
    if old.backing.file().is_none() {
        let backing = Backing::shareable(old.backing.size())?;
        backing.copy_from(&old.backing);
        update(allocation, |(storage, _)| {
            if storage.backing.file().is_none() {
                storage.backing = Arc::new(backing);
            }
        });
    }
    Ok(allocation.storage())
}

/// The allocation that holds `address`.
pub fn find(address: DeviceAddress) -> Result<Arc<Allocation>, MemoryError> {
    STATE.read().find(address).cloned().ok_or(MemoryError::NotAllocated { address })
}

/// The allocation that begins at `address`.
pub fn find_start(address: DeviceAddress) -> Result<Arc<Allocation>, MemoryError> {
    let allocation = find(address)?;
    let start = allocation.address();
    if start == address { Ok(allocation) } else { Err(MemoryError::NotTheStart { address, start }) }
}

/// The allocation that holds all `size` bytes at `address`.
pub fn find_range(address: DeviceAddress, size: usize) -> Result<Arc<Allocation>, MemoryError> {
    let allocation = find(address)?;
    let available = allocation.end() - address;
    if size <= available { Ok(allocation) } else { Err(MemoryError::Overrun { address, size, available }) }
}

/// Every allocation, in order of address.
pub fn allocations() -> Vec<Arc<Allocation>> {
    STATE.read().allocations.values().cloned().collect()
}

/// The allocations that have any of `size` bytes at `address`, in order of address.
pub(crate) fn overlapping(address: DeviceAddress, size: usize) -> Vec<Arc<Allocation>> {
    let state = STATE.read();
    let first = state.find(address).map_or(address, |allocation| allocation.address());
    let end = DeviceAddress(address.0.saturating_add(size as u64));
    state.allocations.range(first..end).map(|(_, allocation)| allocation.clone()).collect()
}

/// Whether `address` is of the kind that only devices can use, allocated or not.
pub fn is_device_address(address: DeviceAddress) -> bool {
    ARENA.contains(address)
}

/// Checks that work may name `size` bytes at `address`. Gives their first allocation, unless they are only
/// promised by a graph.
pub fn check(address: DeviceAddress, size: usize) -> Result<Option<Arc<Allocation>>, MemoryError> {
    let mut first = None;
    let state = STATE.read();
    let outcome = state.walk(address, size, |allocation, _, _| {
        first.get_or_insert_with(|| allocation.clone());
    });
    match (outcome, state.promised_end(address)) {
        (Ok(()), _) => Ok(first),
        (Err(_), Some(end)) if size <= end - address => Ok(None),
        (Err(_), Some(end)) => Err(MemoryError::Overrun { address, size, available: end - address }),
        (Err(error), None) => Err(error),
    }
}

/// The host bytes that are at these addresses now.
pub(crate) fn resolve(address: DeviceAddress, size: usize) -> Result<SmallVec<[Span; 1]>, MemoryError> {
    let mut spans = SmallVec::new();
    let mut add_span = |allocation: &Arc<Allocation>, skipped, size| {
        let Storage { backing, offset, .. } = allocation.storage();
        spans.push(Span { backing, offset: offset + skipped, size });
    };
    let state = STATE.read();
    // Work runs long after its call, by when a pool may have been told to free the memory, or to allocate it anew.
    match containing(&state.slabs, address).filter(|slab| size <= slab.end() - address) {
        Some(slab) => add_span(slab, address - slab.address(), size),
        None => state.walk(address, size, add_span)?,
    }
    Ok(spans)
}

/// How kernels of `context` may use an allocation: not at all, or whether they may write.
pub fn rights(context: Handle, allocation: &Allocation) -> Option<bool> {
    STATE.read().views.iter().find(|view| view.context == context)?.rights(allocation)
}

pub(crate) fn add_context(context: Handle, device: &'static Device) -> SharedMap {
    let view = View { context, device, peers: Vec::new(), map: SharedMap::default() };
    let map = view.map.clone();
    let mut state = STATE.write();
    let alone = state.allocations.values().filter(|allocation| !allocation.kind().lies_in_slab());
    alone.chain(state.slabs.values()).for_each(|allocation| view.show(allocation));
    state.views.push(view);
    map
}

/// Forgets a context, and frees the memory that it owns.
pub(crate) fn remove_context(context: Handle) {
    let mut state = STATE.write();
    let State { allocations, views, .. } = &mut *state;
    views.extract_if(.., |view| view.context == context).for_each(|view| *view.map.lock() = AddressMap::new());
    let owned: Vec<_> = allocations.values().filter(|each| each.context() == context).cloned().collect();
    for allocation in &owned {
        views.iter().for_each(|view| view.hide(allocation));
        allocations.remove(&allocation.address());
    }
    views.iter_mut().for_each(|view| view.peers.retain(|&peer| peer != context));
    drop(state);
    report_leaks(&owned, "the end of a context");
    owned.iter().for_each(|allocation| tell_checker_of_free(allocation));
}

/// Lets the kernels of `context` reach the memory of `peer`, or stops that. False if nothing changed.
pub(crate) fn set_peer_access(context: Handle, peer: Handle, enabled: bool) -> bool {
    let mut state = STATE.write();
    let State { allocations, views, .. } = &mut *state;
    let Some(view) = views.iter_mut().find(|view| view.context == context) else { return false };
    if view.peers.contains(&peer) == enabled {
        return false;
    }
    let theirs = allocations.values().filter(|allocation| allocation.context() == peer);
    theirs.clone().for_each(|allocation| view.hide(allocation));
    view.peers.retain(|&other| other != peer);
    view.peers.extend(enabled.then_some(peer));
    theirs.for_each(|allocation| view.show(allocation));
    true
}

fn update(allocation: &Allocation, change: impl FnOnce(&mut (Storage, Access))) {
    let state = STATE.write();
    change(&mut allocation.state.lock());
    let is_slab = state.slabs.get(&allocation.address()).is_some_and(|slab| slab.id() == allocation.id());
    if is_slab || state.holds(allocation) && !allocation.kind().lies_in_slab() {
        for view in &state.views {
            // Showing replaces the old regions in one step, so a launch that begins now finds one or the other.
            if view.rights(allocation).is_some() { view.show(allocation) } else { view.remove(allocation) }
        }
    }
}

/// Warns of those of `allocations` that the program should have freed `before` something.
pub(crate) fn report_leaks(allocations: &[Arc<Allocation>], before: &str) {
    let is_owned = |kind| matches!(kind, MemoryKind::Device | MemoryKind::Managed | MemoryKind::Pinned { .. });
    let leaks = allocations.iter().filter(|each| is_owned(each.kind()) || each.kind().lies_in_slab());
    check::report_leaks(leaks.map(|leak| leak.bytes()), before);
}

fn tell_checker_of_free(allocation: &Allocation) {
    check::freed(allocation.address().0);
    if check::is_on() && matches!(allocation.kind(), MemoryKind::Managed | MemoryKind::Pinned { .. }) {
        check::quarantine(allocation.storage().backing, allocation.size());
    }
}

fn containing(all: &BTreeMap<DeviceAddress, Arc<Allocation>>, address: DeviceAddress) -> Option<&Arc<Allocation>> {
    all.range(..=address).next_back().map(|(_, found)| found).filter(|found| address < found.end())
}

impl State {
    fn find(&self, address: DeviceAddress) -> Option<&Arc<Allocation>> {
        containing(&self.allocations, address)
    }

    fn promised_end(&self, address: DeviceAddress) -> Option<DeviceAddress> {
        self.promises.range(..=address).next_back().map(|(&start, &size)| start + size).filter(|&end| address < end)
    }

    /// The views that must be told when `allocation` comes or goes.
    fn views_of(&self, allocation: &Allocation) -> impl Iterator<Item = &View> {
        self.views.iter().take(if allocation.kind().lies_in_slab() { 0 } else { usize::MAX })
    }

    fn holds(&self, allocation: &Allocation) -> bool {
        self.allocations.get(&allocation.address()).is_some_and(|held| held.id() == allocation.id())
    }

    /// Calls `visit` with each allocation that the range passes through, and the offset and size of its part.
    fn walk(
        &self,
        address: DeviceAddress,
        size: usize,
        mut visit: impl FnMut(&Arc<Allocation>, usize, usize),
    ) -> Result<(), MemoryError> {
        let mut allocation = self.find(address).ok_or(MemoryError::NotAllocated { address })?;
        let mut covered = 0;
        loop {
            let next = address + covered;
            let part = (allocation.end() - next).min(size - covered);
            visit(allocation, next - allocation.address(), part);
            covered += part;
            if covered == size {
                return Ok(());
            }
            let joins = |next: &&Arc<Allocation>| [allocation, next].iter().all(|one| one.kind() == MemoryKind::Mapped);
            let following = self.allocations.get(&allocation.end()).filter(joins);
            allocation = following.ok_or(MemoryError::Overrun { address, size, available: covered })?;
        }
    }
}

impl View {
    fn rights(&self, allocation: &Allocation) -> Option<bool> {
        match allocation.access() {
            Access::Owner => {
                (self.device == allocation.device() || self.peers.contains(&allocation.context())).then_some(true)
            }
            access => access.rights_of(self.device),
        }
    }

    fn show(&self, allocation: &Allocation) {
        let is_registered = matches!(allocation.kind(), MemoryKind::Registered { .. });
        let Some(writable) = self.rights(allocation).filter(|_| !is_registered) else { return };
        let (region, margin) = allocation.regions();
        let mut map = self.map.lock();
        for region in [Some(region), margin].into_iter().flatten() {
            map.insert(if writable { region } else { region.read_only() });
        }
    }

    fn hide(&self, allocation: &Allocation) {
        if self.rights(allocation).is_some() {
            self.remove(allocation);
        }
    }

    fn remove(&self, allocation: &Allocation) {
        let before = allocation.state.lock().0.margins[0];
        let mut map = self.map.lock();
        map.remove(allocation.address().0);
        if before > 0 {
            map.remove(allocation.address().0 - before as u64);
        }
    }
}
