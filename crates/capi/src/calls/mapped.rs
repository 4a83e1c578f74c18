//! Virtual memory management.

use std::os::fd::IntoRawFd;

use cardless_driver::mapped::{self, GRANULARITY, PhysicalMemory};
use cardless_driver::multicast::{self, Multicast};

use super::ipc::{descriptor, require_descriptor};
use super::prelude::*;

type MemoryHandle = CUmemGenericAllocationHandle;

pub(crate) fn cuMemGetAllocationGranularity(
    out: Out<usize>,
    _: &CUmemAllocationProp,
    option: CUmemAllocationGranularity_flags,
) -> Result<()> {
    require!(option.name().is_some(), "{option:?} is no kind of granularity");
    out.give(GRANULARITY)
}

pub(crate) fn cuMemAddressReserve(
    out: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    hint: DeviceAddress,
    flags: u64,
) -> Result<()> {
    check_flags(flags, 0u64)?;
    out.give(mapped::reserve(size, alignment, hint)?)
}

pub(crate) fn cuMemAddressFree(address: DeviceAddress, size: usize) -> Result<()> {
    require!(!multicast::is_mapped(address, size), "a multicast object is still mapped at {address}");
    mapped::unreserve(address, size)
}

pub(crate) fn cuMemCreate(
    out: Out<MemoryHandle>,
    size: usize,
    properties: &CUmemAllocationProp,
    flags: u64,
) -> Result<()> {
    check_flags(flags, 0u64)?;
    out.give(PhysicalMemory::create(size, properties)?.0)
}

pub(crate) fn cuMemRelease(handle: MemoryHandle) -> Result<()> {
    Multicast::release(Handle(handle)).or_else(|_| PhysicalMemory::release(Handle(handle)))
}

pub(crate) fn cuMemRetainAllocationHandle(out: Out<MemoryHandle>, address: DeviceAddress) -> Result<()> {
    out.give(PhysicalMemory::retain_at(address)?.0)
}

pub(crate) fn cuMemGetAllocationPropertiesFromHandle(
    out: Out<CUmemAllocationProp>,
    handle: MemoryHandle,
) -> Result<()> {
    out.give(PhysicalMemory::get(Handle(handle))?.properties())
}

pub(crate) fn cuMemMap(
    address: DeviceAddress,
    size: usize,
    offset: usize,
    handle: MemoryHandle,
    flags: u64,
) -> Result<()> {
    check_flags(flags, 0u64)?;
    if let Ok(object) = Multicast::get(Handle(handle)) {
        return object.map(address, size, offset);
    }
    require!(!multicast::is_mapped(address, size), "a multicast object is already mapped at {address}");
    PhysicalMemory::get(Handle(handle))?.map(address, size, offset)
}

pub(crate) fn cuMemUnmap(address: DeviceAddress, size: usize) -> Result<()> {
    if multicast::is_mapped(address, size) { multicast::unmap(address, size) } else { mapped::unmap(address, size) }
}

pub(crate) unsafe fn cuMemSetAccess(
    address: DeviceAddress,
    size: usize,
    grants: List<CUmemAccessDesc>,
    count: usize,
) -> Result<()> {
    let set_access = if multicast::is_mapped(address, size) { multicast::set_access } else { mapped::set_access };
    // SAFETY: the program's promise.
    set_access(address, size, unsafe { grants.get(count) }?)
}

pub(crate) fn cuMemGetAccess(out: Out<u64>, location: &CUmemLocation, address: DeviceAddress) -> Result<()> {
    let flags = match mapped::access_at(address, *location)? {
        None => CU_MEM_ACCESS_FLAGS_PROT_NONE,
        Some(false) => CU_MEM_ACCESS_FLAGS_PROT_READ,
        Some(true) => CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    };
    out.give(u64::from(flags.0))
}

pub(crate) unsafe fn cuMemExportToShareableHandle(
    out: Out<c_void>,
    handle: MemoryHandle,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result<()> {
    require_descriptor(kind, flags)?;
    if Multicast::get(Handle(handle)).is_ok() {
        return Err(Error::not_supported("sharing a multicast object with another process"));
    }
    // SAFETY: a handle of this type is an `int`.
    unsafe { out.cast::<i32>() }.give(PhysicalMemory::get(Handle(handle))?.export()?.into_raw_fd())
}

pub(crate) unsafe fn cuMemImportFromShareableHandle(
    out: Out<MemoryHandle>,
    handle: *mut c_void,
    kind: CUmemAllocationHandleType,
) -> Result<()> {
    require_descriptor(kind, 0)?;
    // SAFETY: the program's promise.
    out.give(PhysicalMemory::import(unsafe { descriptor(handle) }?)?.0)
}
