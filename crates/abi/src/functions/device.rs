// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __device_functions {
    ($($rows:tt)*) => { $crate::__graph_functions! { $($rows)*
        cuDeviceCanAccessPeer(canAccessPeer: *mut i32, dev: CUdevice, peerDev: CUdevice) = cuDeviceCanAccessPeer in device since 4000;
        cuDeviceComputeCapability(major: *mut i32, minor: *mut i32, dev: CUdevice) = cuDeviceComputeCapability in device since 2000;
        cuDeviceGet(device: *mut CUdevice, ordinal: i32) = cuDeviceGet in device since 2000;
        cuDeviceGetAttribute(pi: *mut i32, attrib: CUdevice_attribute, dev: CUdevice) = cuDeviceGetAttribute in device since 2000;
        cuDeviceGetByPCIBusId(dev: *mut CUdevice, pciBusId: *const c_char) = cuDeviceGetByPCIBusId in device since 4010;
        cuDeviceGetCount(count: *mut i32) = cuDeviceGetCount in device since 2000;
        cuDeviceGetHostAtomicCapabilities(capabilities: *mut u32, operations: *const CUatomicOperation, count: u32, dev: CUdevice) = cuDeviceGetHostAtomicCapabilities in device since 13000;
        cuDeviceGetLuid(luid: *mut c_char, deviceNodeMask: *mut u32, dev: CUdevice) = cuDeviceGetLuid in device since 10000;
        cuDeviceGetName(name: *mut c_char, len: i32, dev: CUdevice) = cuDeviceGetName in device since 2000;
        cuDeviceGetP2PAtomicCapabilities(capabilities: *mut u32, operations: *const CUatomicOperation, count: u32, srcDevice: CUdevice, dstDevice: CUdevice) = cuDeviceGetP2PAtomicCapabilities in device since 13000;
        cuDeviceGetP2PAttribute(value: *mut i32, attrib: CUdevice_P2PAttribute, srcDevice: CUdevice, dstDevice: CUdevice) = cuDeviceGetP2PAttribute in device since 8000;
        cuDeviceGetPCIBusId(pciBusId: *mut c_char, len: i32, dev: CUdevice) = cuDeviceGetPCIBusId in device since 4010;
        cuDeviceGetProperties(prop: *mut CUdevprop, dev: CUdevice) = cuDeviceGetProperties in device since 2000;
        cuDeviceGetUuid(uuid: *mut CUuuid, dev: CUdevice) = cuDeviceGetUuid in device since 9020;
        cuDeviceGetUuid_v2(uuid: *mut CUuuid, dev: CUdevice) = cuDeviceGetUuid in device since 11040;
        cuDeviceRegisterAsyncNotification(device: CUdevice, callbackFunc: CUasyncCallback, userData: *mut c_void, callback: *mut CUasyncCallbackHandle) = cuDeviceRegisterAsyncNotification in device since 12040;
        cuDeviceTotalMem(bytes: *mut u32, dev: CUdevice) = cuDeviceTotalMem in device since 2000;
        cuDeviceTotalMem_v2(bytes: *mut usize, dev: CUdevice) = cuDeviceTotalMem in device since 3020;
        cuDeviceUnregisterAsyncNotification(device: CUdevice, callback: CUasyncCallbackHandle) = cuDeviceUnregisterAsyncNotification in device since 12040;
        cuFlushGPUDirectRDMAWrites(target: CUflushGPUDirectRDMAWritesTarget, scope: CUflushGPUDirectRDMAWritesScope) = cuFlushGPUDirectRDMAWrites in device since 11030;
    } };
}
