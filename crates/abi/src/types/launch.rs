// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_handle! { CUfunction }
c_alias! { CUhostFn = Option<unsafe extern "C" fn(userData: *mut c_void)> }
c_alias! { CUaccessPolicyWindow = CUaccessPolicyWindow_v1 }
c_alias! { CUoccupancyB2DSize = Option<unsafe extern "C" fn(blockSize: i32) -> usize> }
c_alias! { CUDA_LAUNCH_PARAMS<'a> = CUDA_LAUNCH_PARAMS_v1<'a> }
c_define! { CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW }
c_define! { CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY }
c_define! { CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC: u32 = 0x01 }
c_define! { CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC: u32 = 0x02 }
c_define! { CU_LAUNCH_KERNEL_REQUIRED_BLOCK_DIM: u32 = 1 }
c_define! { CU_LAUNCH_PARAM_END_AS_INT: u32 = 0x00 }
c_define! { CU_LAUNCH_PARAM_END: *mut c_void = std::ptr::without_provenance_mut(0x00) }
c_define! { CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT: u32 = 0x01 }
c_define! { CU_LAUNCH_PARAM_BUFFER_POINTER: *mut c_void = std::ptr::without_provenance_mut(0x01) }
c_define! { CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT: u32 = 0x02 }
c_define! { CU_LAUNCH_PARAM_BUFFER_SIZE: *mut c_void = std::ptr::without_provenance_mut(0x02) }
c_define! { CU_PARAM_TR_DEFAULT: i32 = -1 }

c_enum! { CUoccupancy_flags(u32):
    CU_OCCUPANCY_DEFAULT = 0,
    CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE = 1,
}

c_enum! { CUfunction_attribute(u32):
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
    CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES = 2,
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3,
    CU_FUNC_ATTRIBUTE_NUM_REGS = 4,
    CU_FUNC_ATTRIBUTE_PTX_VERSION = 5,
    CU_FUNC_ATTRIBUTE_BINARY_VERSION = 6,
    CU_FUNC_ATTRIBUTE_CACHE_MODE_CA = 7,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT = 9,
    CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET = 10,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH = 11,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT = 12,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH = 13,
    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14,
    CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE = 15,
    CU_FUNC_ATTRIBUTE_MAX = 16,
}

c_enum! { CUfunc_cache(u32):
    CU_FUNC_CACHE_PREFER_NONE = 0,
    CU_FUNC_CACHE_PREFER_SHARED = 1,
    CU_FUNC_CACHE_PREFER_L1 = 2,
    CU_FUNC_CACHE_PREFER_EQUAL = 3,
}

c_enum! { CUsharedconfig(u32):
    CU_SHARED_MEM_CONFIG_DEFAULT_BANK_SIZE = 0,
    CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE = 1,
    CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE = 2,
}

c_enum! { CUshared_carveout(i32):
    CU_SHAREDMEM_CARVEOUT_DEFAULT = -1,
    CU_SHAREDMEM_CARVEOUT_MAX_SHARED = 100,
    CU_SHAREDMEM_CARVEOUT_MAX_L1 = 0,
}

c_enum! { CUaccessProperty(u32):
    CU_ACCESS_PROPERTY_NORMAL = 0,
    CU_ACCESS_PROPERTY_STREAMING = 1,
    CU_ACCESS_PROPERTY_PERSISTING = 2,
}

c_enum! { CUsynchronizationPolicy(u32):
    CU_SYNC_POLICY_AUTO = 1,
    CU_SYNC_POLICY_SPIN = 2,
    CU_SYNC_POLICY_YIELD = 3,
    CU_SYNC_POLICY_BLOCKING_SYNC = 4,
}

c_enum! { CUclusterSchedulingPolicy(u32):
    CU_CLUSTER_SCHEDULING_POLICY_DEFAULT = 0,
    CU_CLUSTER_SCHEDULING_POLICY_SPREAD = 1,
    CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING = 2,
}

c_enum! { CUlaunchMemSyncDomain(u32):
    CU_LAUNCH_MEM_SYNC_DOMAIN_DEFAULT = 0,
    CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE = 1,
}

c_enum! { CUlaunchAttributeID(u32):
    CU_LAUNCH_ATTRIBUTE_IGNORE = 0,
    CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW = 1,
    CU_LAUNCH_ATTRIBUTE_COOPERATIVE = 2,
    CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY = 3,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4,
    CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE = 5,
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT = 7,
    CU_LAUNCH_ATTRIBUTE_PRIORITY = 8,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP = 9,
    CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN = 10,
    CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION = 11,
    CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT = 12,
    CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE = 13,
    CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT = 14,
    CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING = 16,
    CU_LAUNCH_ATTRIBUTE_MAX = 17,
}

c_enum! { CUfunctionLoadingState(u32):
    CU_FUNCTION_LOADING_STATE_UNLOADED = 0,
    CU_FUNCTION_LOADING_STATE_LOADED = 1,
    CU_FUNCTION_LOADING_STATE_MAX = 2,
}

c_record! { struct CUaccessPolicyWindow_v1:
    base_ptr: *mut c_void = set,
    num_bytes: usize = set,
    hitRatio: f32 = set,
    hitProp: CUaccessProperty = set,
    missProp: CUaccessProperty = set,
}

c_record! { struct CUlaunchMemSyncDomainMap:
    default_: u8 = set,
    remote: u8 = set,
}

c_record! { union CUlaunchAttributeValue:
    pad: [c_char; 64],
    accessPolicyWindow: CUaccessPolicyWindow = set,
    cooperative: i32 = set,
    syncPolicy: CUsynchronizationPolicy = set,
    clusterDim: CUlaunchAttributeValue_clusterDim = set,
    clusterSchedulingPolicyPreference: CUclusterSchedulingPolicy = set,
    programmaticStreamSerializationAllowed: i32 = set,
    programmaticEvent: CUlaunchAttributeValue_programmaticEvent = set,
    launchCompletionEvent: CUlaunchAttributeValue_launchCompletionEvent = set,
    priority: i32 = set,
    memSyncDomainMap: CUlaunchMemSyncDomainMap = set,
    memSyncDomain: CUlaunchMemSyncDomain = set,
    preferredClusterDim: CUlaunchAttributeValue_preferredClusterDim = set,
    deviceUpdatableKernelNode: CUlaunchAttributeValue_deviceUpdatableKernelNode = set,
    sharedMemCarveout: u32 = set,
    nvlinkUtilCentricScheduling: u32 = set,
}

c_record! { struct CUlaunchAttributeValue_clusterDim:
    x: u32 = set,
    y: u32 = set,
    z: u32 = set,
}

c_record! { struct CUlaunchAttributeValue_programmaticEvent:
    event: CUevent = set,
    flags: i32 = set,
    triggerAtBlockStart: i32 = set,
}

c_record! { struct CUlaunchAttributeValue_launchCompletionEvent:
    event: CUevent = set,
    flags: i32 = set,
}

c_record! { struct CUlaunchAttributeValue_preferredClusterDim:
    x: u32 = set,
    y: u32 = set,
    z: u32 = set,
}

c_record! { struct CUlaunchAttributeValue_deviceUpdatableKernelNode:
    deviceUpdatable: i32 = set,
    devNode: CUgraphDeviceNode = set,
}

c_record! { struct CUlaunchAttribute:
    id: CUlaunchAttributeID = set,
    pad: [c_char; 4],
    value: CUlaunchAttributeValue = set,
}

c_record! { struct CUlaunchConfig<'a>:
    gridDimX: u32 = set,
    gridDimY: u32 = set,
    gridDimZ: u32 = set,
    blockDimX: u32 = set,
    blockDimY: u32 = set,
    blockDimZ: u32 = set,
    sharedMemBytes: u32 = set,
    hStream: CUstream = set,
    attrs: *mut CUlaunchAttribute,
    numAttrs: u32,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUlaunchConfig, attrs: &'a mut [CUlaunchAttribute] => from_mut, numAttrs }

c_record! { struct CUDA_LAUNCH_PARAMS_v1<'a>:
    function: CUfunction = set,
    gridDimX: u32 = set,
    gridDimY: u32 = set,
    gridDimZ: u32 = set,
    blockDimX: u32 = set,
    blockDimY: u32 = set,
    blockDimZ: u32 = set,
    sharedMemBytes: u32 = set,
    hStream: CUstream = set,
    kernelParams: *mut *mut c_void,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_LAUNCH_PARAMS_v1, kernelParams: &'a mut [*mut c_void] => from_mut }
