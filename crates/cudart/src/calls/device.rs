//! Choosing, describing, setting up and resetting devices.

use super::prelude::*;

const MAP_HOST: u32 = CU_CTX_MAP_HOST.0;
const INIT_FLAGS_ARE_VALID: u32 = 1;

unsafe extern "C" fn cudaGetDeviceCount(count: *mut i32) -> Status {
    // Programs that skip the status still see that there is no device.
    let _ = write(count, 0);
    WithoutContext::run(|cu| write(count, context::device_count(cu)?))
}

unsafe extern "C" fn cudaGetDevice(device: *mut i32) -> Status {
    WithoutContext::run(|cu| write(device, context::device(cu)?))
}

extern "C" fn cudaSetDevice(device: i32) -> Status {
    WithoutContext::run(|cu| context::select(cu, device))
}

unsafe extern "C" fn cudaInitDevice(device: i32, device_flags: u32, flags: u32) -> Status {
    WithoutContext::run(|cu| {
        context::check_device(cu, device)?;
        match flags {
            0 => {}
            INIT_FLAGS_ARE_VALID => cu.cuDevicePrimaryCtxSetFlags_v2(device, device_flags & !MAP_HOST)?,
            _ => return Err(Error::InvalidValue),
        }
        context::primary(cu, device).map(drop)
    })
}

unsafe extern "C" fn cudaSetValidDevices(devices: *const i32, count: i32) -> Status {
    WithoutContext::run(|cu| {
        if !(0..=context::device_count(cu)?).contains(&count) {
            return Err(Error::InvalidValue);
        }
        (0..count as usize).try_for_each(|index| context::check_device(cu, read(devices.wrapping_add(index))?))?;
        context::prefer(cu, if count == 0 { 0 } else { read(devices)? })
    })
}

/// All devices are alike, so the first matches as well as any.
unsafe extern "C" fn cudaChooseDevice(device: *mut i32, properties: *const u8) -> Status {
    WithoutContext::run(|_| read(properties).and_then(|_| write(device, 0)))
}

unsafe extern "C" fn cudaSetDeviceFlags(flags: u32) -> Status {
    WithoutContext::run(|cu| {
        let device = context::device(cu)?;
        cu.cuDevicePrimaryCtxSetFlags_v2(device, flags & !MAP_HOST)
    })
}

unsafe extern "C" fn cudaGetDeviceFlags(flags: *mut u32) -> Status {
    WithoutContext::run(|cu| {
        let of_primary = || output(|flags| cu.cuDevicePrimaryCtxGetState(context::device(cu)?, flags, &mut 0));
        let found = match context::primary_device(context::current(cu)?) {
            Some(_) => of_primary()?,
            None => output(|flags| cu.cuCtxGetFlags(flags))?,
        };
        // Pinned memory is always mapped.
        write(flags, found | MAP_HOST)
    })
}

unsafe extern "C" fn cudaDeviceReset() -> Status {
    WithoutContext::run(|cu| cu.cuDevicePrimaryCtxReset_v2(context::device(cu)?))
}

unsafe extern "C" fn get_properties<const VERSION: u32>(properties: *mut u8, device: i32) -> Status {
    let layout = match VERSION {
        11 => Layout::Cuda11,
        12 => Layout::Cuda12,
        _ => Layout::Cuda13,
    };
    WithoutContext::run(|cu| {
        write(properties, 0)?;
        context::check_device(cu, device)?;
        let bytes = device_properties(cu, device, layout)?;
        properties.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        Ok(())
    })
}

unsafe extern "C" fn cudaDeviceGetTexture1DLinearMaxWidth(
    width: *mut usize,
    format: *const ChannelFormat,
    device: i32,
) -> Status {
    WithoutContext::run(|cu| {
        let (format, channels) = read(format)?.to_driver()?;
        cu.cuDeviceGetTexture1DLinearMaxWidth(width, format, channels, device)
    })
}

unsafe extern "C" fn cudaDeviceEnablePeerAccess(peer: i32, flags: u32) -> Status {
    InContext::run(|cu| cu.cuCtxEnablePeerAccess(context::primary(cu, peer)?, flags))
}

unsafe extern "C" fn cudaDeviceDisablePeerAccess(peer: i32) -> Status {
    InContext::run(|cu| cu.cuCtxDisablePeerAccess(context::primary(cu, peer)?))
}

/// Every device has double precision, so there is nothing to convert.
unsafe extern "C" fn keep_double(value: *mut f64) -> Status {
    WithoutContext::run(|_| read(value).map(drop))
}

exports! {
    cudaGetDeviceCount,
    cudaGetDevice,
    cudaSetDevice,
    cudaInitDevice,
    cudaSetValidDevices,
    cudaChooseDevice,
    cudaSetDeviceFlags,
    cudaGetDeviceFlags,
    cudaDeviceReset,
    cudaDeviceSynchronize = cuCtxSynchronize<M>,

    cudaGetDeviceProperties @ 12 = get_properties<11>,
    cudaGetDeviceProperties_v2 = get_properties<12>,
    cudaGetDeviceProperties @ 13 = get_properties<13>,
    cudaDeviceGetAttribute = cuDeviceGetAttribute<WithoutContext>,
    cudaDeviceGetByPCIBusId = cuDeviceGetByPCIBusId<WithoutContext>,
    cudaDeviceGetPCIBusId = cuDeviceGetPCIBusId<WithoutContext>,
    cudaDeviceGetHostAtomicCapabilities = cuDeviceGetHostAtomicCapabilities<WithoutContext>,
    cudaDeviceGetTexture1DLinearMaxWidth,
    cudaDeviceGetStreamPriorityRange = cuCtxGetStreamPriorityRange<M>,

    cudaDeviceGetLimit = cuCtxGetLimit<M>,
    cudaDeviceSetLimit = cuCtxSetLimit<M>,
    cudaDeviceGetCacheConfig = cuCtxGetCacheConfig<M>,
    cudaDeviceSetCacheConfig = cuCtxSetCacheConfig<M>,
    cudaDeviceGetSharedMemConfig = cuCtxGetSharedMemConfig<M>,
    cudaDeviceSetSharedMemConfig = cuCtxSetSharedMemConfig<M>,
    cudaCtxResetPersistingL2Cache = cuCtxResetPersistingL2Cache<M>,
    cudaDeviceFlushGPUDirectRDMAWrites = cuFlushGPUDirectRDMAWrites<M>,
    cudaDeviceRegisterAsyncNotification = cuDeviceRegisterAsyncNotification<WithoutContext>,
    cudaDeviceUnregisterAsyncNotification = cuDeviceUnregisterAsyncNotification<WithoutContext>,

    cudaDeviceCanAccessPeer = cuDeviceCanAccessPeer<WithoutContext>,
    cudaDeviceGetP2PAttribute = cuDeviceGetP2PAttribute<WithoutContext>,
    cudaDeviceGetP2PAtomicCapabilities = cuDeviceGetP2PAtomicCapabilities<WithoutContext>,
    cudaDeviceEnablePeerAccess,
    cudaDeviceDisablePeerAccess,

    cudaThreadExit = cudaDeviceReset,
    cudaThreadSynchronize = cuCtxSynchronize<M>,
    cudaThreadGetLimit = cuCtxGetLimit<M>,
    cudaThreadSetLimit = cuCtxSetLimit<M>,
    cudaThreadGetCacheConfig = cuCtxGetCacheConfig<M>,
    cudaThreadSetCacheConfig = cuCtxSetCacheConfig<M>,
    cudaSetDoubleForDevice = keep_double,
    cudaSetDoubleForHost = keep_double,
}
