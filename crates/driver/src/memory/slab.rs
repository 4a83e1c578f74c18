//! Slabs: the large stretches of memory that pools and graphs cut their allocations from.
//!
//! As on the card, kernels reach the whole of a slab for as long as it is backed, so allocating and freeing change no
//! address map. Calls that take an address know only the allocations.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Access, AddressRange, Allocation, Backing, DeviceAddress, Mapping, MemoryError, space};
use super::{MemoryKind, Storage};
use crate::device::Device;
use crate::device::limits::ALIGNMENT;
use crate::{Handle, check};

/// The unit in which pools and graphs take device memory, and give it back.
pub(crate) const CHUNK: usize = 32 << 20;

/// Under the checker, how much a pool or a graph spends on not reusing addresses, so that stale ones are noticed.
pub(crate) const QUARANTINE: usize = 128 << 20;

/// The part of a slab that an allocation of `size` takes up. The checker needs a gap to tell neighbours apart.
pub(crate) fn padded(size: usize) -> usize {
    let gap = if check::is_on() { ALIGNMENT } else { 0 };
    size.checked_next_multiple_of(ALIGNMENT).unwrap_or(size).saturating_add(gap)
}

pub(crate) struct Slab {
    start: DeviceAddress,
    capacity: usize,
    kind: MemoryKind,
    device: &'static Device,
    whole: Mutex<Option<Arc<Allocation>>>,
    _addresses: Option<AddressRange>,
}

impl Slab {
    /// Device addresses with nothing behind them yet. No other slab's touch them.
    pub(crate) fn reserve(device: &'static Device, kind: MemoryKind, capacity: usize) -> Result<Self, MemoryError> {
        let range = AddressRange::reserve(capacity.saturating_add(ALIGNMENT), CHUNK)?;
        Ok(Self { start: range.start(), capacity, kind, device, whole: Mutex::new(None), _addresses: Some(range) })
    }

    /// A backed slab whose addresses are the host's too.
    pub(crate) fn on_host(device: &'static Device, kind: MemoryKind, backing: Backing, access: Access) -> Self {
        let start = DeviceAddress(backing.as_ptr().expose_provenance() as u64);
        let slab = Self { start, capacity: backing.size(), kind, device, whole: Mutex::new(None), _addresses: None };
        slab.back(backing, access);
        slab
    }

    pub(crate) fn start(&self) -> DeviceAddress {
        self.start
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(crate) fn device(&self) -> &'static Device {
        self.device
    }

    pub(crate) fn contains(&self, address: DeviceAddress) -> bool {
        self.start <= address && address - self.start < self.capacity
    }

    /// Puts `backing` at the start of a slab that has none.
    pub(crate) fn back(&self, backing: Backing, access: Access) {
        let (size, storage) = (backing.size(), Storage::without_margins(Arc::new(backing), 0));
        let mapping = self.mapping(self.start, size, access, storage);
        *self.whole.lock() = Some(space::map_slab(mapping));
    }

    pub(crate) fn unback(&self) {
        if let Some(whole) = self.whole.lock().take() {
            space::unmap_slab(&whole);
        }
    }

    pub(crate) fn set_access(&self, access: Access) {
        if let Some(whole) = &*self.whole.lock() {
            space::set_access(whole, access);
        }
    }

    /// Gives the pages of one chunk back to the system.
    pub(crate) fn discard(&self, chunk: usize) {
        if let Some(whole) = &*self.whole.lock() {
            whole.storage().backing.discard(chunk * CHUNK, CHUNK);
        }
    }

    /// Makes part of a backed slab known to the calls that take an address.
    pub(crate) fn cut(&self, address: DeviceAddress, size: usize) -> Result<Arc<Allocation>, MemoryError> {
        let whole = self.whole.lock().clone().ok_or(MemoryError::NotAllocated { address })?;
        let storage = Storage::without_margins(whole.storage().backing, address - self.start);
        space::map(self.mapping(address, size, whole.access(), storage))
    }

    fn mapping(&self, address: DeviceAddress, size: usize, access: Access, storage: Storage) -> Mapping {
        let (kind, device, holds) = (self.kind, self.device, Box::new(()));
        Mapping { address, size, kind, device, context: Handle::NULL, access, storage, holds }
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        self.unback();
    }
}

/// A number of bytes, and the most that it has been.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gauge {
    pub current: usize,
    pub high: usize,
}

impl Gauge {
    pub(crate) fn set(&mut self, bytes: usize) {
        self.current = bytes;
        self.high = self.high.max(bytes);
    }

    pub(crate) fn reset_high(&mut self) {
        self.high = self.current;
    }
}
