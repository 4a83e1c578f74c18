//! The memory that a context owns: device, pinned, registered and managed.

use std::sync::Arc;

use super::Context;
use crate::device::limits::ALIGNMENT;
use crate::memory::{Access, Allocation, Backing, DeviceAddress, Mapping, MemoryError, MemoryKind, Pages, Storage};
use crate::memory::{host_memory, is_mapped, populate, space};
use crate::{Error, Result, require};

impl Context {
    pub fn allocate(&self, size: usize) -> Result<Arc<Allocation>> {
        require!(size > 0, "cannot allocate 0 bytes");
        self.allocate_on_device(size, MemoryKind::Device)
    }

    /// Device memory whose addresses fit in 32 bits, for the oldest forms of the API.
    pub fn allocate_low(&self, size: usize) -> Result<Arc<Allocation>> {
        require!(size > 0, "cannot allocate 0 bytes");
        let charge = self.device().charge(size)?;
        let storage = Storage::with_margins(size)?;
        storage.poison(size);
        let range =
            Pages::untouchable_and_low(storage.backing.size()).ok_or(MemoryError::NoAddresses { bytes: size })?;
        let address = DeviceAddress(range.start().addr() as u64) + storage.offset;
        self.adopt(address, size, MemoryKind::Device, Access::Owner, storage, Box::new((range, charge)))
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
        require!(!space::is_device_address(address), "{address} is a device address");
        if !is_mapped(address.0, size) {
            return Err(MemoryError::NotHostMemory { address: address.0, size }.into());
        }
        if !populate(address.0, size, writable) {
            let error = format!(
                "not all of the {size} bytes at {address} are {}",
                if writable { "writable" } else { "readable" }
            );
            return Err(
                Error::invalid_value(error).with_help("CU_MEMHOSTREGISTER_READ_ONLY registers read-only memory")
            );
        }
        // SAFETY: the caller's promise.
        let storage = Storage::without_margins(Arc::new(unsafe { Backing::borrowed(start, size) }), 0);
        let access = Access::Devices { readers: u16::MAX, writers: if writable { u16::MAX } else { 0 } };
        self.adopt(address, size, MemoryKind::Registered { flags }, access, storage, Box::new(())).map(drop)
    }

    pub(crate) fn allocate_on_device(&self, size: usize, kind: MemoryKind) -> Result<Arc<Allocation>> {
        let charge = self.device().charge(size.checked_next_multiple_of(ALIGNMENT).unwrap_or(size))?;
        let storage = Storage::with_margins(size)?;
        if kind == MemoryKind::Device {
            storage.poison(size);
        }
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

    /// Waits for the work that may use an allocation. Programs rely on this before a free, as the card does it.
    pub(crate) fn wait_for_users(allocation: &Allocation) -> Result<()> {
        Self::users_of(allocation).try_for_each(|context| context.finish_work())
    }

    /// The contexts that have work which may use an allocation.
    pub(crate) fn users_of(allocation: &Allocation) -> impl Iterator<Item = Arc<Self>> {
        let may_use = |context| allocation.was_named_in(context) || space::rights(context, allocation).is_some();
        Self::all().into_iter().filter(move |context| context.is_busy() && may_use(context.handle()))
    }

    pub(crate) fn adopt(
        &self,
        address: DeviceAddress,
        size: usize,
        kind: MemoryKind,
        access: Access,
        storage: Storage,
        holds: Box<dyn Send + Sync>,
    ) -> Result<Arc<Allocation>> {
        let (device, context) = (self.device(), self.handle());
        let allocation = space::map(Mapping { address, size, kind, device, context, access, storage, holds })?;
        // Another thread may have destroyed the context, and swept its memory, meanwhile.
        self.check_alive().inspect_err(|_| {
            space::unmap(&allocation);
        })?;
        Ok(allocation)
    }
}
