//! Allocating and freeing device, managed, pinned and registered memory.

use cardless_driver::device::limits;
use cardless_driver::graph::capture;
use cardless_driver::memory::{Access, Allocation, MemoryKind, space};

use super::prelude::*;

pub(crate) fn cuMemGetInfo_v2(free: Option<Out<usize>>, total: Option<Out<usize>>) -> Result<()> {
    let device = Context::current()?.device();
    set_optional(free, device.free_memory());
    set_optional(total, device.total_memory());
    Ok(())
}

pub(crate) fn cuMemAlloc_v2(out: Out<CUdeviceptr>, size: usize) -> Result<()> {
    capture::check_unsafe_call()?;
    out.give(super::narrow::wide_context()?.allocate(size)?.address())
}

pub(crate) fn cuMemAllocPitch_v2(
    out: Out<CUdeviceptr>,
    pitch_out: Out<usize>,
    width: usize,
    height: usize,
    element_size: u32,
) -> Result<()> {
    capture::check_unsafe_call()?;
    let context = Context::current()?;
    let pitch = row_pitch(width, element_size)?;
    out.set(context.allocate(pitch.saturating_mul(height))?.address());
    pitch_out.give(pitch)
}

pub(super) fn row_pitch(width: usize, element_size: u32) -> Result<usize> {
    require!(matches!(element_size, 4 | 8 | 16), "the element's size must be 4, 8 or 16, not {element_size}");
    Ok(width.checked_next_multiple_of(limits::ALIGNMENT).unwrap_or(usize::MAX))
}

pub(crate) fn cuMemAllocManaged(out: Out<CUdeviceptr>, size: usize, flags: u32) -> Result<()> {
    capture::check_unsafe_call()?;
    let context = Context::current()?;
    require!(
        flags == CU_MEM_ATTACH_GLOBAL.0 || flags == CU_MEM_ATTACH_HOST.0,
        "the flags must be CU_MEM_ATTACH_GLOBAL or CU_MEM_ATTACH_HOST, not {flags:#x}"
    );
    out.give(context.allocate_managed(size)?.address())
}

pub(crate) fn cuMemFree_v2(address: DeviceAddress) -> Result<()> {
    capture::check_unsafe_call()?;
    check_current_if_any()?;
    if address.is_null() { Ok(()) } else { submit::free(address) }
}

/// Memory can be freed by a thread that has no context, as a garbage collector's often has not.
fn check_current_if_any() -> Result<()> {
    Context::current_even_if_faulted().map_or(Ok(()), |context| context.check())
}

pub(crate) fn cuMemGetAddressRange_v2(
    start: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    address: DeviceAddress,
) -> Result<()> {
    Context::current()?;
    let allocation = space::find(address).map_err(|error| Error::from(error).with_status(CUDA_ERROR_NOT_FOUND))?;
    if allocation.access() == Access::NOBODY {
        return Err(Error::new(CUDA_ERROR_NOT_FOUND, format!("no device has been given access to {address}")));
    }
    set_optional(start, allocation.address());
    set_optional(size, allocation.size());
    Ok(())
}

pub(crate) fn cuMemAllocHost_v2(out: Out<*mut c_void>, size: usize) -> Result<()> {
    cuMemHostAlloc(out, size, 0)
}

pub(crate) fn cuMemHostAlloc(out: Out<*mut c_void>, size: usize, flags: u32) -> Result<()> {
    capture::check_unsafe_call()?;
    let context = Context::current()?;
    check_flags(flags, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED)?;
    out.give(if size == 0 { DeviceAddress::NULL } else { context.allocate_pinned(size, flags)?.address() })
}

pub(crate) fn cuMemFreeHost(address: DeviceAddress) -> Result<()> {
    capture::check_unsafe_call()?;
    check_current_if_any()?;
    if address.is_null() { Ok(()) } else { submit::free_pinned(address) }
}

pub(crate) unsafe fn cuMemHostRegister_v2(start: *mut c_void, size: usize, flags: u32) -> Result<()> {
    capture::check_unsafe_call()?;
    let context = Context::current()?;
    let sharing = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    check_flags(flags, sharing | CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY)?;
    // SAFETY: the program must keep registered memory until it unregisters it.
    unsafe { context.register(start.cast(), size, flags, flags & CU_MEMHOSTREGISTER_READ_ONLY == 0) }
}

pub(crate) use cuMemHostRegister_v2 as cuMemHostRegister;

pub(crate) fn cuMemHostUnregister(address: DeviceAddress) -> Result<()> {
    capture::check_unsafe_call()?;
    check_current_if_any()?;
    require!(!address.is_null(), "the address is null");
    submit::unregister(address)
}

pub(crate) fn cuMemHostGetDevicePointer_v2(out: Out<CUdeviceptr>, address: DeviceAddress, flags: u32) -> Result<()> {
    check_flags(flags, 0u32)?;
    require!(host_allocation(address)?.kind().is_host(), "{address} is managed memory, which has one address");
    out.give(address)
}

pub(crate) fn cuMemHostGetFlags(out: Out<u32>, address: DeviceAddress) -> Result<()> {
    let flags = match host_allocation(address)?.kind() {
        MemoryKind::Pinned { flags } => flags & CU_MEMHOSTALLOC_WRITECOMBINED,
        _ => 0,
    };
    // With unified addressing, all pinned memory is mapped.
    out.give(flags | CU_MEMHOSTALLOC_DEVICEMAP)
}

fn host_allocation(address: DeviceAddress) -> Result<Arc<Allocation>> {
    Context::current()?;
    let allocation = space::find(address)?;
    require!(allocation.kind().is_host_visible(), "{address} is {}", allocation.kind());
    Ok(allocation)
}
