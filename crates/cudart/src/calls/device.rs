//! Choosing, describing, setting up and resetting devices.

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuCtxGetCacheConfig as cudaDeviceGetCacheConfig, cuCtxGetCacheConfig as cudaThreadGetCacheConfig,
    cuCtxGetLimit as cudaDeviceGetLimit, cuCtxGetLimit as cudaThreadGetLimit,
    cuCtxGetSharedMemConfig as cudaDeviceGetSharedMemConfig,
    cuCtxGetStreamPriorityRange as cudaDeviceGetStreamPriorityRange,
    cuCtxResetPersistingL2Cache as cudaCtxResetPersistingL2Cache, cuCtxSetCacheConfig as cudaDeviceSetCacheConfig,
    cuCtxSetCacheConfig as cudaThreadSetCacheConfig, cuCtxSetLimit as cudaDeviceSetLimit,
    cuCtxSetLimit as cudaThreadSetLimit, cuCtxSetSharedMemConfig as cudaDeviceSetSharedMemConfig,
    cuCtxSynchronize as cudaDeviceSynchronize, cuCtxSynchronize as cudaThreadSynchronize,
    cuFlushGPUDirectRDMAWrites as cudaDeviceFlushGPUDirectRDMAWrites,
};
pub(crate) use crate::driver::without_context::{
    cuDeviceCanAccessPeer as cudaDeviceCanAccessPeer, cuDeviceGetAttribute as cudaDeviceGetAttribute,
    cuDeviceGetByPCIBusId as cudaDeviceGetByPCIBusId,
    cuDeviceGetHostAtomicCapabilities as cudaDeviceGetHostAtomicCapabilities,
    cuDeviceGetP2PAtomicCapabilities as cudaDeviceGetP2PAtomicCapabilities,
    cuDeviceGetP2PAttribute as cudaDeviceGetP2PAttribute, cuDeviceGetPCIBusId as cudaDeviceGetPCIBusId,
    cuDeviceRegisterAsyncNotification as cudaDeviceRegisterAsyncNotification,
    cuDeviceUnregisterAsyncNotification as cudaDeviceUnregisterAsyncNotification,
};
use crate::version::Releases;

const MAP_HOST: u32 = CU_CTX_MAP_HOST.0;
const INIT_FLAGS_ARE_VALID: u32 = 1;

pub(crate) unsafe fn cudaGetDeviceCount(runtime: &Runtime, count: *mut i32) -> Result {
    // Programs that skip the status still see that there is no device.
    let _ = write(count, 0);
    write(count, context::device_count(&Driver::initialised(*runtime)?)?)
}

pub(crate) unsafe fn cudaGetDevice(cu: &WithoutContext, device: *mut i32) -> Result {
    write(device, context::device(cu)?)
}

pub(crate) fn cudaSetDevice(cu: &WithoutContext, device: i32) -> Result {
    context::select(cu, device)
}

pub(crate) unsafe fn cudaInitDevice(cu: &WithoutContext, device: i32, device_flags: u32, flags: u32) -> Result {
    context::check_device(cu, device)?;
    match flags {
        0 => {}
        INIT_FLAGS_ARE_VALID => cu.cuDevicePrimaryCtxSetFlags_v2(device, device_flags & !MAP_HOST)?,
        _ => return Err(Error::InvalidValue),
    }
    context::primary(cu, device).map(drop)
}

pub(crate) unsafe fn cudaSetValidDevices(cu: &WithoutContext, devices: *mut i32, count: i32) -> Result {
    if !(0..=context::device_count(cu)?).contains(&count) {
        return Err(Error::InvalidValue);
    }
    (0..count as usize).try_for_each(|index| context::check_device(cu, read(devices.wrapping_add(index))?))?;
    context::prefer(cu, if count == 0 { 0 } else { read(devices)? })
}

/// All devices are alike, so the first matches as well as any.
pub(crate) unsafe fn cudaChooseDevice(_: &WithoutContext, device: *mut i32, properties: *const Properties) -> Result {
    read(properties.cast::<u8>()).and_then(|_| write(device, 0))
}

pub(crate) unsafe fn cudaSetDeviceFlags(cu: &WithoutContext, flags: u32) -> Result {
    let device = context::device(cu)?;
    cu.cuDevicePrimaryCtxSetFlags_v2(device, flags & !MAP_HOST)
}

pub(crate) unsafe fn cudaGetDeviceFlags(cu: &WithoutContext, flags: *mut u32) -> Result {
    let of_primary = || output(|flags| cu.cuDevicePrimaryCtxGetState(context::device(cu)?, flags, &mut 0));
    let found = match context::primary_device(context::current(cu)?) {
        Some(_) => of_primary()?,
        None => output(|flags| cu.cuCtxGetFlags(flags))?,
    };
    // Pinned memory is always mapped.
    write(flags, found | MAP_HOST)
}

pub(crate) unsafe fn cudaDeviceReset(cu: &WithoutContext) -> Result {
    cu.cuDevicePrimaryCtxReset_v2(context::device(cu)?)
}

unsafe fn describe_device(cu: &Driver, properties: *mut Properties, device: i32, layout: Runtime) -> Result {
    write(properties.cast::<u8>(), 0)?;
    context::check_device(cu, device)?;
    layout.write(properties, Properties::of(cu, device, layout.major())?)
}

pub(crate) unsafe fn cudaGetDeviceProperties(cu: &WithoutContext, properties: *mut Properties, device: i32) -> Result {
    // CUDA 12's headers call the `_v2` form, and its library keeps this one as CUDA 11 had it.
    let releases =
        if cu.runtime.major() == 12 { Releases { oldest: 11080, newest: 11080 } } else { cu.runtime.releases };
    describe_device(cu, properties, device, Runtime { releases, ..cu.runtime })
}

pub(crate) unsafe fn cudaGetDeviceProperties_v2(
    cu: &WithoutContext,
    properties: *mut Properties,
    device: i32,
) -> Result {
    describe_device(cu, properties, device, cu.runtime)
}

pub(crate) unsafe fn cudaDeviceGetTexture1DLinearMaxWidth(
    cu: &WithoutContext,
    width: *mut usize,
    format: *const ChannelFormat,
    device: i32,
) -> Result {
    let (format, channels) = read(format)?.to_driver()?;
    cu.cuDeviceGetTexture1DLinearMaxWidth(width, format, channels, device)
}

pub(crate) unsafe fn cudaDeviceEnablePeerAccess(cu: &Driver, peer: i32, flags: u32) -> Result {
    cu.cuCtxEnablePeerAccess(context::primary(cu, peer)?, flags)
}

pub(crate) unsafe fn cudaDeviceDisablePeerAccess(cu: &Driver, peer: i32) -> Result {
    cu.cuCtxDisablePeerAccess(context::primary(cu, peer)?)
}

/// Every device has double precision, so there is nothing to convert.
pub(crate) unsafe fn cudaSetDoubleForDevice(_: &WithoutContext, value: *mut f64) -> Result {
    read(value).map(drop)
}

pub(crate) use {cudaDeviceReset as cudaThreadExit, cudaSetDoubleForDevice as cudaSetDoubleForHost};
