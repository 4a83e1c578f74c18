//! Memory pools, and allocating and freeing in stream order.

use std::os::fd::IntoRawFd;

use cardless_driver::graph::capture;
use cardless_driver::pool::{Home, Policy, Pool, Properties};
use cardless_driver::sharing::IpcHandle;

use super::ipc::{descriptor, require_descriptor};
use super::prelude::*;
use crate::objects::handles;

handles! { CUmemoryPool => Pool }

pub(crate) fn cuMemAllocAsync(out: Out<CUdeviceptr>, size: usize, stream: Arc<Stream>) -> Result<()> {
    cuMemAllocFromPoolAsync(out, size, Pool::current_for(Home::Device(stream.context().device()))?, stream)
}

pub(crate) fn cuMemAllocFromPoolAsync(
    out: Out<CUdeviceptr>,
    size: usize,
    pool: Arc<Pool>,
    stream: Arc<Stream>,
) -> Result<()> {
    out.give(submit::allocate(&stream, &pool, size)?)
}

pub(crate) fn cuMemFreeAsync(address: DeviceAddress, stream: Arc<Stream>) -> Result<()> {
    submit::free_async(&stream, address)
}

pub(crate) fn cuMemPoolCreate(out: Out<CUmemoryPool>, properties: &CUmemPoolProps) -> Result<()> {
    let properties = Properties::new(properties)?;
    capture::check_unsafe_call()?;
    out.give(Pool::create(properties)?.handle())
}

pub(crate) fn cuMemPoolDestroy(pool: Handle) -> Result<()> {
    Pool::destroy(pool)
}

pub(crate) fn cuMemPoolTrimTo(pool: Arc<Pool>, bytes: usize) -> Result<()> {
    capture::check_unsafe_call().map(|()| pool.shrink_to(bytes))
}

pub(crate) fn cuDeviceGetDefaultMemPool(out: Out<CUmemoryPool>, device: &'static Device) -> Result<()> {
    out.give(Pool::default_for(Home::Device(device))?.handle())
}

pub(crate) fn cuDeviceGetMemPool(out: Out<CUmemoryPool>, device: &'static Device) -> Result<()> {
    out.give(Pool::current_for(Home::Device(device))?.handle())
}

pub(crate) fn cuDeviceSetMemPool(device: CUdevice, pool: Arc<Pool>) -> Result<()> {
    pool.make_current(Home::Device(Device::get(device).map_err(|error| error.with_status(CUDA_ERROR_INVALID_VALUE))?))
}

pub(crate) fn cuMemGetDefaultMemPool(
    out: Out<CUmemoryPool>,
    location: &CUmemLocation,
    kind: CUmemAllocationType,
) -> Result<()> {
    out.give(Pool::default_for(Home::new(*location, kind)?)?.handle())
}

pub(crate) fn cuMemGetMemPool(
    out: Out<CUmemoryPool>,
    location: &CUmemLocation,
    kind: CUmemAllocationType,
) -> Result<()> {
    out.give(Pool::current_for(Home::new(*location, kind)?)?.handle())
}

pub(crate) fn cuMemSetMemPool(location: &CUmemLocation, kind: CUmemAllocationType, pool: Arc<Pool>) -> Result<()> {
    pool.make_current(Home::new(*location, kind)?)
}

/// The part of a policy that an attribute switches, if it is one of those.
fn switch(policy: &mut Policy, attribute: CUmemPool_attribute) -> Option<&mut bool> {
    match attribute {
        CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES => Some(&mut policy.follows_events),
        CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC => Some(&mut policy.is_opportunistic),
        CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => Some(&mut policy.adds_dependencies),
        _ => None,
    }
}

pub(crate) unsafe fn cuMemPoolGetAttribute(
    pool: Arc<Pool>,
    attribute: CUmemPool_attribute,
    out: Out<c_void>,
) -> Result<()> {
    if let Some(is_on) = switch(&mut pool.policy(), attribute) {
        // SAFETY: a switch is an `int`.
        return unsafe { out.cast::<i32>() }.give(*is_on);
    }
    // SAFETY: every other attribute has 64 bits.
    unsafe { out.cast::<u64>() }.give(match attribute {
        CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.policy().release_threshold,
        CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => pool.reserved().current as u64,
        CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => pool.reserved().high as u64,
        CU_MEMPOOL_ATTR_USED_MEM_CURRENT => pool.used().current as u64,
        CU_MEMPOOL_ATTR_USED_MEM_HIGH => pool.used().high as u64,
        other => return Err(Error::invalid_value(format!("{other:?} is no attribute of a pool"))),
    })
}

pub(crate) unsafe fn cuMemPoolSetAttribute(
    pool: Arc<Pool>,
    attribute: CUmemPool_attribute,
    value: Out<c_void>,
) -> Result<()> {
    if switch(&mut pool.policy(), attribute).is_some() {
        // SAFETY: a switch is an `int`.
        let is_on = unsafe { value.cast::<i32>().get() } != 0;
        pool.change_policy(|policy| switch(policy, attribute).into_iter().for_each(|switch| *switch = is_on));
        return Ok(());
    }
    require!(attribute.name().is_some(), "{attribute:?} is no attribute of a pool");
    // SAFETY: every other attribute has 64 bits.
    match (attribute, unsafe { value.cast::<u64>().get() }) {
        (CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, bytes) => pool.change_policy(|policy| policy.release_threshold = bytes),
        (CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, 0) => pool.reset_reserved_high(),
        (CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0) => pool.reset_used_high(),
        (_, value) => return Err(Error::invalid_value(format!("{attribute:?} cannot be set to {value}"))),
    }
    Ok(())
}

pub(crate) unsafe fn cuMemPoolSetAccess(pool: Arc<Pool>, grants: List<CUmemAccessDesc>, count: usize) -> Result<()> {
    // SAFETY: the program's promise.
    pool.set_access(unsafe { grants.get(count) }?)
}

pub(crate) fn cuMemPoolGetAccess(out: Out<CUmemAccess_flags>, pool: Arc<Pool>, location: &CUmemLocation) -> Result<()> {
    let is_accessible = pool.is_accessible_from(*location)?;
    out.give(if is_accessible { CU_MEM_ACCESS_FLAGS_PROT_READWRITE } else { CU_MEM_ACCESS_FLAGS_PROT_NONE })
}

pub(crate) unsafe fn cuMemPoolExportToShareableHandle(
    out: Out<c_void>,
    pool: Arc<Pool>,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result<()> {
    require_descriptor(kind, flags)?;
    // SAFETY: a handle of this type is an `int`.
    unsafe { out.cast::<i32>() }.give(pool.export()?.into_raw_fd())
}

pub(crate) unsafe fn cuMemPoolImportFromShareableHandle(
    out: Out<CUmemoryPool>,
    handle: *mut c_void,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result<()> {
    require_descriptor(kind, flags)?;
    // SAFETY: the program's promise.
    out.give(Pool::import(unsafe { descriptor(handle) }?)?.handle())
}

pub(crate) fn cuMemPoolExportPointer(out: Out<CUmemPoolPtrExportData>, address: DeviceAddress) -> Result<()> {
    out.give(CUmemPoolPtrExportData { reserved: Pool::export_pointer(address)?.to_bytes() })
}

pub(crate) fn cuMemPoolImportPointer(
    out: Out<CUdeviceptr>,
    pool: Arc<Pool>,
    data: &CUmemPoolPtrExportData,
) -> Result<()> {
    out.give(pool.import_pointer(&IpcHandle::from_bytes(data.reserved))?)
}
