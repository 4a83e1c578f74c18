//! Virtual memory management: a program reserves addresses, creates physical memory, and maps one to the other.

use std::collections::BTreeMap;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use cardless_abi::*;
use parking_lot::Mutex;

use crate::context::Context;
use crate::device::{Charge, Device};
use crate::memory::{Access, AddressRange, Allocation, Backing, DeviceAddress, Mapping, MemoryError, MemoryKind};
use crate::memory::{PAGE, Storage, host_memory, space};
use crate::pool::{check_peer, device_at, location_of, rights, wants_descriptor};
use crate::sharing::{self, Purpose};
use crate::texture::PoolPlace;
use crate::{Error, Handle, HandleKind, HandleTable, Result, check, require};

/// Every size and address here is a multiple of this.
pub const GRANULARITY: usize = 2 << 20;

static PHYSICAL: HandleTable<PhysicalMemory> = HandleTable::new(HandleKind::PhysicalMemory, CUDA_ERROR_INVALID_VALUE);
/// Held throughout every call that changes what is reserved or mapped.
static RESERVATIONS: Mutex<BTreeMap<DeviceAddress, AddressRange>> = Mutex::new(BTreeMap::new());

/// What is behind each mapping, by the id of its allocation. A leaf lock.
static MAPPED: Mutex<BTreeMap<u64, Arc<PhysicalMemory>>> = Mutex::new(BTreeMap::new());

/// Memory without an address. It lasts while it has a handle or a mapping.
pub struct PhysicalMemory {
    backing: Arc<Backing>,
    /// `None` for the host's.
    device: Option<&'static Device>,
    location: CUmemLocation,
    handle_types: CUmemAllocationHandleType,
    /// Only reported back: a program cannot tell compressed memory from any other.
    compression: u8,
    /// It is for arrays, and cannot be mapped at an address.
    is_tile_pool: bool,
    /// Its handle, and how often that has to be released. Null when that is 0.
    references: Mutex<(Handle, u64)>,
    _charge: Option<Charge>,
}

impl PhysicalMemory {
    pub fn create(size: usize, properties: &CUmemAllocationProp) -> Result<Handle> {
        require!(properties.r#type == CU_MEM_ALLOCATION_TYPE_PINNED, "the type is {:?}, not pinned", properties.r#type);
        require!(properties.win32HandleMetaData.is_null(), "win32HandleMetaData is not null");
        check_granular("size", size)?;
        let (location, handle_types) = (properties.location, properties.requestedHandleTypes);
        let (device, is_exportable) = (device_at(location)?, wants_descriptor(handle_types)?);
        let compression = properties.allocFlags.compressionType;
        let most = if device.is_some() { CU_MEM_ALLOCATION_COMP_GENERIC } else { CU_MEM_ALLOCATION_COMP_NONE };
        require!(u32::from(compression) <= most.0, "this memory cannot have compression type {compression}");
        let charge = device.map(|device| device.charge(size)).transpose()?;
        if device.is_none() && size > host_memory() {
            return Err(MemoryError::HostFull { bytes: size }.into());
        }
        let backing = if is_exportable {
            Backing::of_file(sharing::labelled_file(
                Purpose::PhysicalMemory,
                device.unwrap_or(&Device::all()[0]),
                size,
            )?)?
        } else {
            Backing::aligned(size, PAGE)?
        };
        let (backing, references) = (Arc::new(backing), Mutex::new((Handle::NULL, 0)));
        let is_tile_pool = u32::from(properties.allocFlags.usage) & CU_MEM_CREATE_USAGE_TILE_POOL != 0;
        Arc::new(Self {
            backing,
            device,
            location,
            handle_types,
            compression,
            is_tile_pool,
            references,
            _charge: charge,
        })
        .retain()
    }

    pub fn import(file: BorrowedFd<'_>) -> Result<Handle> {
        let device = sharing::read_label(file, Purpose::PhysicalMemory)?;
        let imported = Self {
            backing: Arc::new(Backing::of_file(sharing::duplicate(file)?)?),
            device: Some(device),
            location: location_of(device),
            handle_types: CU_MEM_HANDLE_TYPE_NONE,
            compression: 0,
            is_tile_pool: false,
            references: Mutex::new((Handle::NULL, 0)),
            _charge: None,
        };
        Arc::new(imported).retain()
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(PHYSICAL.get(handle)?)
    }

    /// Takes one more reference to the memory that is mapped at `address`.
    pub fn retain_at(address: DeviceAddress) -> Result<Handle> {
        Self::behind(&*space::find(address)?)?.retain()
    }

    pub fn release(handle: Handle) -> Result<()> {
        let memory = Self::get(handle)?;
        let (current, count) = &mut *memory.references.lock();
        require!(*current == handle, "{handle} has been released");
        *count -= 1;
        if *count == 0 {
            PHYSICAL.remove(std::mem::replace(current, Handle::NULL))?;
        }
        Ok(())
    }

    pub(crate) fn backing(&self) -> &Arc<Backing> {
        &self.backing
    }

    pub(crate) fn device(&self) -> Option<&'static Device> {
        self.device
    }

    pub fn export(&self) -> Result<OwnedFd> {
        let file = self.backing.file().filter(|_| self.handle_types != CU_MEM_HANDLE_TYPE_NONE);
        sharing::duplicate(file.ok_or_else(|| Error::invalid_value("the memory was created without this handle type"))?)
    }

    pub fn properties(&self) -> CUmemAllocationProp {
        let mut pinned = CUmemAllocationProp::default().r#type(CU_MEM_ALLOCATION_TYPE_PINNED);
        pinned.allocFlags.compressionType = self.compression;
        pinned.location(self.location).requestedHandleTypes(self.handle_types)
    }

    /// The place at `offset` in a pool of tiles on `device`.
    pub fn for_arrays(self: Arc<Self>, offset: usize, device: &Device) -> Result<PoolPlace> {
        require!(self.is_tile_pool, "the memory was created without CU_MEM_CREATE_USAGE_TILE_POOL");
        require!(self.device == Some(device), "the memory is not on the stream's device");
        Ok(PoolPlace { backing: self.backing.clone(), offset, owner: self })
    }

    /// Puts all of it at `address`, where nothing can use it until [`set_access`] allows that.
    pub fn map(self: &Arc<Self>, address: DeviceAddress, size: usize, offset: usize) -> Result<()> {
        require!(address.is_aligned_to(GRANULARITY) && size > 0, "cannot map {size} bytes at {address}");
        require!(!self.is_tile_pool, "a pool of tiles can only be mapped into arrays");
        if offset != 0 || size != self.backing.size() {
            let whole = self.backing.size();
            return Err(Error::not_supported(format!(
                "as on the card, a mapping takes all {whole} bytes of its handle"
            )));
        }
        let reservations = RESERVATIONS.lock();
        require!(enclosing(&reservations, address).is_some(), "{address} has not been reserved");
        // The card lets a mapping run past the end of its reservation. Here it takes the addresses that it needs.
        let mut reserved_to = address;
        while let Some(range) = enclosing(&reservations, reserved_to).filter(|_| reserved_to - address < size) {
            reserved_to = range.start() + range.size();
        }
        let beyond = size.saturating_sub(reserved_to - address);
        let overhang = AddressRange::reserve_at(reserved_to, beyond);
        require!(beyond == 0 || overhang.is_some(), "{size} bytes at {address} run past their reservation");
        if beyond > 0 {
            let breach = format_args!("the mapping at {address} runs {beyond} bytes past its reservation");
            check::tolerated("a mapping must lie in addresses from cuMemAddressReserve", breach);
        }
        let mapping = space::map(Mapping {
            address,
            size,
            kind: MemoryKind::Mapped,
            device: self.device.unwrap_or(&Device::all()[0]),
            context: Handle::NULL,
            access: Access::NOBODY,
            storage: Storage::without_margins(self.backing.clone(), 0),
            holds: Box::new(overhang),
        })?;
        MAPPED.lock().insert(mapping.id(), self.clone());
        Ok(())
    }

    /// The memory of a mapping.
    pub fn behind(allocation: &Allocation) -> Result<Arc<Self>> {
        let wrong_kind = MemoryError::WrongKind { address: allocation.address(), kind: allocation.kind() };
        Ok(MAPPED.lock().get(&allocation.id()).cloned().ok_or(wrong_kind)?)
    }

    fn retain(self: &Arc<Self>) -> Result<Handle> {
        let (handle, count) = &mut *self.references.lock();
        if *count == 0 {
            *handle = PHYSICAL.insert(self.clone())?;
        }
        *count += 1;
        Ok(*handle)
    }
}

/// `hint` is followed only to extend a reservation, which is what growing containers need of it.
pub fn reserve(size: usize, alignment: usize, hint: DeviceAddress) -> Result<DeviceAddress> {
    check_granular("size", size)?;
    require!(alignment == 0 || alignment.is_power_of_two(), "alignment {alignment} is not a power of two");
    require!(hint.is_aligned_to(GRANULARITY), "address {hint} is not a multiple of {GRANULARITY}");
    let alignment = alignment.max(GRANULARITY);
    let mut reservations = RESERVATIONS.lock();
    let extends = hint.0.checked_sub(1).is_some_and(|last| enclosing(&reservations, DeviceAddress(last)).is_some());
    let hinted = (extends && hint.is_aligned_to(alignment)).then(|| AddressRange::reserve_at(hint, size)).flatten();
    let range = hinted.map_or_else(|| AddressRange::reserve_with_room(size, alignment), Ok)?;
    let start = range.start();
    reservations.insert(start, range);
    Ok(start)
}

pub fn unreserve(address: DeviceAddress, size: usize) -> Result<()> {
    let mut reservations = RESERVATIONS.lock();
    let is_whole = reservations.get(&address).is_some_and(|range| range.size() == size);
    require!(is_whole, "{size} bytes at {address} are not one whole reservation");
    require!(space::overlapping(address, size).is_empty(), "memory is still mapped at {address}");
    reservations.remove(&address);
    Ok(())
}

/// The start and size of the reservation that holds `address`.
pub fn reservation_of(address: DeviceAddress) -> Option<(DeviceAddress, usize)> {
    enclosing(&RESERVATIONS.lock(), address).map(|range| (range.start(), range.size()))
}

/// Removes the mappings in a range, which may have holes but may not cut a mapping.
pub fn unmap(address: DeviceAddress, size: usize) -> Result<()> {
    let mappings = mappings_in(address, size)?;
    // Programs unmap behind kernels that are still queued, and on the card the call waits for those.
    mappings.iter().try_for_each(|mapping| Context::wait_for_users(mapping))?;
    for mapping in &mappings {
        space::unmap(mapping);
        let _memory = MAPPED.lock().remove(&mapping.id());
    }
    Ok(())
}

/// Changes who may use a range that is mapped throughout.
pub fn set_access(address: DeviceAddress, size: usize, grants: &[CUmemAccessDesc]) -> Result<()> {
    require!(!grants.is_empty(), "the list of locations is empty");
    let mappings = mappings_in(address, size)?;
    let mapped: usize = mappings.iter().map(|mapping| mapping.size()).sum();
    require!(mapped == size, "only {mapped} of the {size} bytes at {address} are mapped");
    let _one_at_a_time = RESERVATIONS.lock();
    let granted = |mapping: &Arc<Allocation>| {
        grants.iter().try_fold(mapping.access(), |access, grant| {
            let device = device_at(grant.location).map_err(|error| error.with_status(CUDA_ERROR_INVALID_VALUE))?;
            let device = device.ok_or_else(|| Error::not_supported("the host cannot be given access to a mapping"))?;
            let (reads, writes) = rights(grant.flags)?;
            if let Some(home) = PhysicalMemory::behind(mapping)?.device.filter(|_| reads) {
                check_peer(device, home)?;
            }
            Ok(access.with(device, reads, writes))
        })
    };
    let accesses = mappings.iter().map(granted).collect::<Result<Vec<_>>>()?;
    mappings.iter().zip(accesses).for_each(|(mapping, access)| space::set_access(mapping, access));
    Ok(())
}

/// How `location` may use the mapping at `address`: not at all, or whether it may write.
pub fn access_at(address: DeviceAddress, location: CUmemLocation) -> Result<Option<bool>> {
    let mapping = space::find(address)?;
    PhysicalMemory::behind(&mapping)?;
    Ok(device_at(location)?.and_then(|device| mapping.access().rights_of(device)))
}

fn mappings_in(address: DeviceAddress, size: usize) -> Result<Vec<Arc<Allocation>>> {
    check_granular("size", size)?;
    require!(address.is_aligned_to(GRANULARITY) && reservation_of(address).is_some(), "{address} is no reserved page");
    let mappings = space::overlapping(address, size);
    for mapping in &mappings {
        PhysicalMemory::behind(mapping)?;
        let is_inside = address <= mapping.address() && mapping.end() - address <= size;
        require!(is_inside, "{size} bytes at {address} hold only part of the mapping at {}", mapping.address());
    }
    Ok(mappings)
}

fn enclosing(reservations: &BTreeMap<DeviceAddress, AddressRange>, address: DeviceAddress) -> Option<&AddressRange> {
    let (&start, range) = reservations.range(..=address).next_back()?;
    (address - start < range.size()).then_some(range)
}

fn check_granular(what: &str, bytes: usize) -> Result<()> {
    require!(
        bytes > 0 && bytes.is_multiple_of(GRANULARITY),
        "{what} {bytes} is not a positive multiple of {GRANULARITY}"
    );
    Ok(())
}
