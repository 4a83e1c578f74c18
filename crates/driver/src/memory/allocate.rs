//! The memory that a context allocates and frees: device, pinned, registered and managed.

use std::any::Any;
use std::sync::Arc;

use cardless_abi::*;

use super::pages::PAGE;
use super::{Access, AddressRange, AddressSpace, Allocation, Backing, DeviceAddress, Mapping, MemoryError};
use super::{MemoryKind, Storage, host_memory, is_mapped};
use crate::context::Context;
use crate::device::Device;
use crate::device::limits::ALIGNMENT;
use crate::{Driver, Error, Result, graph, pool, require};

const MAX_MARGIN: usize = 64 << 10;

/// The card starts an allocation that fills most of such a page on a page of its own. Taichi relies on that.
const LARGE_PAGE: usize = 2 << 20;

impl Storage {
    /// Zeroed bytes for an allocation of `size`, with margins. Programs that overrun a buffer slightly, or read the
    /// row before a matrix, get away with it on the card.
    pub fn with_margins(size: usize) -> Result<Self, MemoryError> {
        Self::aligned(size, 64)
    }

    /// The addresses that an allocation in this storage needs, and its own address among them.
    pub fn reserve_addresses(&self) -> Result<(AddressRange, DeviceAddress), MemoryError> {
        let alignment = if self.backing.size() > LARGE_PAGE / 2 { LARGE_PAGE } else { ALIGNMENT };
        let lead = self.offset.next_multiple_of(alignment);
        // The gap keeps an access past the margin from landing in the next allocation.
        // Under the checker it is wide enough for a wrong row or slice.
        let size = self.backing.size();
        let gap = if Driver::running().settings.is_checking() { size.clamp(4 << 20, 1 << 30) } else { ALIGNMENT };
        let range = AddressRange::reserve(lead - self.offset + size + gap, alignment)?;
        let address = range.start() + lead;
        Ok((range, address))
    }

    fn aligned(size: usize, alignment: usize) -> Result<Self, MemoryError> {
        let margin = (size / 8).clamp(1, MAX_MARGIN).next_multiple_of(ALIGNMENT.max(alignment));
        let total = size.checked_next_multiple_of(ALIGNMENT).and_then(|size| size.checked_add(2 * margin));
        let total = total.ok_or(MemoryError::HostFull { bytes: size })?;
        let backing = Arc::new(Backing::aligned(total, alignment)?);
        // To the checker, an access before the start belongs to this allocation and not to an empty one.
        let before = if Driver::running().settings.is_checking() { 0 } else { margin };
        Ok(Self { backing, offset: margin, margins: [before, total - margin - size] })
    }

    /// For memory that the host reaches too, whose device address is its host address.
    pub(crate) fn host_visible(size: usize) -> Result<(Self, DeviceAddress), MemoryError> {
        let storage = Self::aligned(size, if size < PAGE { ALIGNMENT } else { PAGE })?;
        let address = DeviceAddress(storage.backing.as_ptr().expose_provenance() as u64) + storage.offset;
        Ok((storage, address))
    }
}

impl Context {
    pub fn allocate(&self, size: usize) -> Result<Arc<Allocation>> {
        require!(size > 0, "cannot allocate 0 bytes");
        self.allocate_on_device(size, MemoryKind::Device)
    }

    /// Managed memory may exceed the device's, since a card pages it.
    pub fn allocate_managed(&self, size: usize) -> Result<Arc<Allocation>> {
        require!(size > 0, "cannot allocate 0 bytes");
        self.allocate_host_visible(size, MemoryKind::Managed)
    }

    pub fn allocate_pinned(&self, size: usize, flags: u32) -> Result<Arc<Allocation>> {
        self.allocate_host_visible(size, MemoryKind::Pinned { flags })
    }

    /// Lets kernels reach the program's own memory.
    ///
    /// # Safety
    /// The bytes must stay valid until they are unregistered.
    pub unsafe fn register(&self, start: *mut u8, size: usize, flags: u32, writable: bool) -> Result<()> {
        let address = DeviceAddress(start.expose_provenance() as u64);
        require!(!start.is_null() && size > 0, "cannot register {size} bytes at {address}");
        require!(!AddressSpace::get().is_device_address(address), "{address} is a device address");
        if !is_mapped(address.0, size) {
            return Err(MemoryError::NotHostMemory { address: address.0, size }.into());
        }
        // SAFETY: the caller's promise.
        let storage = Storage::without_margins(Arc::new(unsafe { Backing::borrowed(start, size) }), 0);
        let access = Access::Devices { readers: u16::MAX, writers: if writable { u16::MAX } else { 0 } };
        self.adopt(address, size, MemoryKind::Registered { flags }, access, storage, Box::new(())).map(drop)
    }

    pub(crate) fn allocate_on_device(&self, size: usize, kind: MemoryKind) -> Result<Arc<Allocation>> {
        let charge = self.device().charge(size.checked_next_multiple_of(ALIGNMENT).unwrap_or(size))?;
        let storage = Storage::with_margins(size)?;
        let (range, address) = storage.reserve_addresses()?;
        self.adopt(address, size, kind, Access::Owner, storage, Box::new((range, charge)))
    }

    pub(crate) fn allocate_host_visible(&self, size: usize, kind: MemoryKind) -> Result<Arc<Allocation>> {
        // The system lends any amount that is not touched, but a card would have to lock or page it.
        if size > host_memory() {
            return Err(MemoryError::HostFull { bytes: size }.into());
        }
        let (storage, address) = Storage::host_visible(size)?;
        self.adopt(address, size, kind, Access::EVERYONE, storage, Box::new(()))
    }

    pub(super) fn adopt(
        &self,
        address: DeviceAddress,
        size: usize,
        kind: MemoryKind,
        access: Access,
        storage: Storage,
        holds: Box<dyn Any + Send + Sync>,
    ) -> Result<Arc<Allocation>> {
        let (device, context) = (self.device(), self.handle());
        let allocation =
            AddressSpace::get().map(Mapping { address, size, kind, device, context, access, storage, holds })?;
        // Another thread may have destroyed the context, and swept its memory, meanwhile.
        self.check_alive().inspect_err(|_| {
            AddressSpace::get().unmap(&allocation);
        })?;
        Ok(allocation)
    }
}

impl AddressSpace {
    /// Frees device or managed memory, or a pool's or a graph's.
    pub fn free(&self, address: DeviceAddress) -> Result<()> {
        let allocation = self.find_start(address)?;
        match allocation.kind() {
            MemoryKind::Device | MemoryKind::Managed | MemoryKind::ImportedPool(_) => self.retire(&allocation),
            MemoryKind::Graph => {
                self.wait_until_unused(&allocation).and_then(|()| graph::free_allocation(&allocation, None))
            }
            kind if kind.lies_in_slab() => {
                self.wait_until_unused(&allocation).and_then(|()| pool::free_now(&allocation))
            }
            kind => Err(MemoryError::WrongKind { address, kind }.into()),
        }
    }

    pub fn free_pinned(&self, address: DeviceAddress) -> Result<()> {
        let allocation = self.find_start(address)?;
        match allocation.kind() {
            MemoryKind::Pinned { .. } => self.retire(&allocation),
            kind => Err(MemoryError::WrongKind { address, kind }.into()),
        }
    }

    pub fn unregister(&self, address: DeviceAddress) -> Result<()> {
        let not_registered = |error| Error::from(error).with_status(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
        let allocation = self.find(address).map_err(not_registered)?;
        match allocation.kind() {
            MemoryKind::Registered { .. } => self.retire(&*self.find_start(address)?),
            kind => Err(MemoryError::WrongKind { address, kind }.into()),
        }
    }

    /// Waits for the work that may use an allocation. Programs rely on this before a free, as the card does it.
    pub(crate) fn wait_until_unused(&self, allocation: &Allocation) -> Result<()> {
        for context in Context::all() {
            if context.is_busy() && self.rights(context.handle(), allocation).is_some() {
                context.finish_work()?;
            }
        }
        Ok(())
    }

    fn retire(&self, allocation: &Allocation) -> Result<()> {
        self.wait_until_unused(allocation)?;
        if self.unmap(allocation) { Ok(()) } else { Err(MemoryError::NotAllocated { address: allocation.address() })? }
    }
}

/// Takes back what the pools and graphs of a device hold but do not use.
pub(crate) fn reclaim(device: &'static Device) {
    pool::reclaim(device);
    graph::trim_memory(device);
}
