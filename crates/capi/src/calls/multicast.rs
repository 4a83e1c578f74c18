//! Multicast objects. They are mapped, and released, by the calls of virtual memory management.

use cardless_driver::mapped::{GRANULARITY, PhysicalMemory};
use cardless_driver::memory::space;
use cardless_driver::multicast::{self, Multicast};

use super::prelude::*;

type MemoryHandle = CUmemGenericAllocationHandle;

pub(crate) fn cuMulticastGetGranularity(
    out: Out<usize>,
    properties: &CUmulticastObjectProp,
    option: CUmulticastGranularity_flags,
) -> Result<()> {
    require!(option.name().is_some(), "{option:?} is no kind of granularity");
    multicast::check_properties(properties)?;
    out.give(GRANULARITY)
}

pub(crate) fn cuMulticastCreate(out: Out<MemoryHandle>, properties: &CUmulticastObjectProp) -> Result<()> {
    out.give(Multicast::create(properties)?.0)
}

pub(crate) fn cuMulticastAddDevice(object: MemoryHandle, device: &'static Device) -> Result<()> {
    Multicast::get(Handle(object))?.add_device(device)
}

pub(crate) fn cuMulticastBindMem(
    object: MemoryHandle,
    start: usize,
    memory: MemoryHandle,
    offset: usize,
    size: usize,
    flags: u64,
) -> Result<()> {
    check_flags(flags, 0u64)?;
    Multicast::get(Handle(object))?.bind(start, PhysicalMemory::get(Handle(memory))?, offset, size)
}

pub(crate) fn cuMulticastBindAddr(
    object: MemoryHandle,
    start: usize,
    address: DeviceAddress,
    size: usize,
    flags: u64,
) -> Result<()> {
    check_flags(flags, 0u64)?;
    let mapping = space::find(address)?;
    if mapping.kind().pool().is_some() {
        return Err(Error::not_supported("binding a pool's memory to a multicast object"));
    }
    Multicast::get(Handle(object))?.bind(start, PhysicalMemory::behind(&mapping)?, address - mapping.address(), size)
}

pub(crate) fn cuMulticastUnbind(
    object: MemoryHandle,
    device: &'static Device,
    start: usize,
    size: usize,
) -> Result<()> {
    Multicast::get(Handle(object))?.unbind(device, start, size)
}
