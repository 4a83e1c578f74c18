// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_handle! { CUgraph }
c_handle! { CUgraphNode }
c_handle! { CUgraphExec }
c_handle! { CUuserObject }
c_handle! { CUgraphDeviceNode }
c_alias! { CUgraphConditionalHandle = u64 }
c_alias! { CUDA_BATCH_MEM_OP_NODE_PARAMS<'a> = CUDA_BATCH_MEM_OP_NODE_PARAMS_v1<'a> }
c_alias! { CUDA_KERNEL_NODE_PARAMS<'a> = CUDA_KERNEL_NODE_PARAMS_v2<'a> }
c_alias! { CUDA_MEMSET_NODE_PARAMS = CUDA_MEMSET_NODE_PARAMS_v1 }
c_alias! { CUDA_HOST_NODE_PARAMS = CUDA_HOST_NODE_PARAMS_v1 }
c_alias! { CUkernelNodeAttrID = CUlaunchAttributeID }
c_alias! { CUkernelNodeAttrValue_v1 = CUlaunchAttributeValue }
c_alias! { CUkernelNodeAttrValue = CUkernelNodeAttrValue_v1 }
c_alias! { CUgraphExecUpdateResultInfo = CUgraphExecUpdateResultInfo_v1 }
c_alias! { CUDA_MEM_ALLOC_NODE_PARAMS<'a> = CUDA_MEM_ALLOC_NODE_PARAMS_v1<'a> }
c_define! { CU_GRAPH_COND_ASSIGN_DEFAULT: u32 = 0x1 }
c_define! { CU_GRAPH_KERNEL_NODE_PORT_DEFAULT: u32 = 0 }
c_define! { CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC: u32 = 1 }
c_define! { CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER: u32 = 2 }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_ACCESS_POLICY_WINDOW: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_COOPERATIVE }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_CLUSTER_DIMENSION: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_PRIORITY: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_PRIORITY }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_MEM_SYNC_DOMAIN: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE }
c_define! { CU_KERNEL_NODE_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT }

c_enum! { CUstreamUpdateCaptureDependencies_flags(u32):
    CU_STREAM_ADD_CAPTURE_DEPENDENCIES = 0,
    CU_STREAM_SET_CAPTURE_DEPENDENCIES = 1,
}

c_enum! { CUgraphConditionalNodeType(u32):
    CU_GRAPH_COND_TYPE_IF = 0,
    CU_GRAPH_COND_TYPE_WHILE = 1,
    CU_GRAPH_COND_TYPE_SWITCH = 2,
}

c_enum! { CUgraphNodeType(u32):
    CU_GRAPH_NODE_TYPE_KERNEL = 0,
    CU_GRAPH_NODE_TYPE_MEMCPY = 1,
    CU_GRAPH_NODE_TYPE_MEMSET = 2,
    CU_GRAPH_NODE_TYPE_HOST = 3,
    CU_GRAPH_NODE_TYPE_GRAPH = 4,
    CU_GRAPH_NODE_TYPE_EMPTY = 5,
    CU_GRAPH_NODE_TYPE_WAIT_EVENT = 6,
    CU_GRAPH_NODE_TYPE_EVENT_RECORD = 7,
    CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL = 8,
    CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT = 9,
    CU_GRAPH_NODE_TYPE_MEM_ALLOC = 10,
    CU_GRAPH_NODE_TYPE_MEM_FREE = 11,
    CU_GRAPH_NODE_TYPE_BATCH_MEM_OP = 12,
    CU_GRAPH_NODE_TYPE_CONDITIONAL = 13,
}

c_enum! { CUgraphDependencyType(u32):
    CU_GRAPH_DEPENDENCY_TYPE_DEFAULT = 0,
    CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC = 1,
}

c_enum! { CUgraphInstantiateResult(u32):
    CUDA_GRAPH_INSTANTIATE_SUCCESS = 0,
    CUDA_GRAPH_INSTANTIATE_ERROR = 1,
    CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE = 2,
    CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED = 3,
    CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED = 4,
    CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED = 5,
}

c_enum! { CUstreamCaptureStatus(u32):
    CU_STREAM_CAPTURE_STATUS_NONE = 0,
    CU_STREAM_CAPTURE_STATUS_ACTIVE = 1,
    CU_STREAM_CAPTURE_STATUS_INVALIDATED = 2,
}

c_enum! { CUstreamCaptureMode(u32):
    CU_STREAM_CAPTURE_MODE_GLOBAL = 0,
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1,
    CU_STREAM_CAPTURE_MODE_RELAXED = 2,
}

c_enum! { CUgraphExecUpdateResult(u32):
    CU_GRAPH_EXEC_UPDATE_SUCCESS = 0,
    CU_GRAPH_EXEC_UPDATE_ERROR = 1,
    CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED = 2,
    CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED = 3,
    CU_GRAPH_EXEC_UPDATE_ERROR_FUNCTION_CHANGED = 4,
    CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED = 5,
    CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED = 6,
    CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE = 7,
    CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED = 8,
}

c_enum! { CUgraphMem_attribute(u32):
    CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT = 0,
    CU_GRAPH_MEM_ATTR_USED_MEM_HIGH = 1,
    CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT = 2,
    CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH = 3,
}

c_enum! { CUgraphChildGraphNodeOwnership(u32):
    CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE = 0,
    CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE = 1,
}

c_enum! { CUgraphDebugDot_flags(u32):
    CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE = 1,
    CU_GRAPH_DEBUG_DOT_FLAGS_RUNTIME_TYPES = 2,
    CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS = 4,
    CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS = 8,
    CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS = 16,
    CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS = 32,
    CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS = 64,
    CU_GRAPH_DEBUG_DOT_FLAGS_EXT_SEMAS_SIGNAL_NODE_PARAMS = 128,
    CU_GRAPH_DEBUG_DOT_FLAGS_EXT_SEMAS_WAIT_NODE_PARAMS = 256,
    CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_ATTRIBUTES = 512,
    CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES = 1024,
    CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS = 2048,
    CU_GRAPH_DEBUG_DOT_FLAGS_MEM_FREE_NODE_PARAMS = 4096,
    CU_GRAPH_DEBUG_DOT_FLAGS_BATCH_MEM_OP_NODE_PARAMS = 8192,
    CU_GRAPH_DEBUG_DOT_FLAGS_EXTRA_TOPO_INFO = 16384,
    CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS = 32768,
}

c_enum! { CUuserObject_flags(u32):
    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC = 1,
}

c_enum! { CUuserObjectRetain_flags(u32):
    CU_GRAPH_USER_OBJECT_MOVE = 1,
}

c_enum! { CUgraphInstantiate_flags(u32):
    CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH = 1,
    CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD = 2,
    CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH = 4,
    CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY = 8,
}

c_record! { struct CUDA_BATCH_MEM_OP_NODE_PARAMS_v1<'a>:
    ctx: CUcontext = set,
    count: u32,
    paramArray: *mut CUstreamBatchMemOpParams,
    flags: u32 = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_BATCH_MEM_OP_NODE_PARAMS_v1, paramArray: &'a mut [CUstreamBatchMemOpParams] => from_mut, count }

c_record! { struct CUDA_BATCH_MEM_OP_NODE_PARAMS_v2<'a>:
    ctx: CUcontext = set,
    count: u32,
    paramArray: *mut CUstreamBatchMemOpParams,
    flags: u32 = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_BATCH_MEM_OP_NODE_PARAMS_v2, paramArray: &'a mut [CUstreamBatchMemOpParams] => from_mut, count }

c_record! { struct CUDA_KERNEL_NODE_PARAMS_v1<'a>:
    func: CUfunction = set,
    gridDimX: u32 = set,
    gridDimY: u32 = set,
    gridDimZ: u32 = set,
    blockDimX: u32 = set,
    blockDimY: u32 = set,
    blockDimZ: u32 = set,
    sharedMemBytes: u32 = set,
    kernelParams: *mut *mut c_void,
    extra: *mut *mut c_void,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_KERNEL_NODE_PARAMS_v1, kernelParams: &'a mut [*mut c_void] => from_mut }
borrowing_setter! { CUDA_KERNEL_NODE_PARAMS_v1, extra: &'a mut [*mut c_void] => from_mut }

c_record! { struct CUDA_KERNEL_NODE_PARAMS_v2<'a>:
    func: CUfunction = set,
    gridDimX: u32 = set,
    gridDimY: u32 = set,
    gridDimZ: u32 = set,
    blockDimX: u32 = set,
    blockDimY: u32 = set,
    blockDimZ: u32 = set,
    sharedMemBytes: u32 = set,
    kernelParams: *mut *mut c_void,
    extra: *mut *mut c_void,
    kern: CUkernel = set,
    ctx: CUcontext = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_KERNEL_NODE_PARAMS_v2, kernelParams: &'a mut [*mut c_void] => from_mut }
borrowing_setter! { CUDA_KERNEL_NODE_PARAMS_v2, extra: &'a mut [*mut c_void] => from_mut }

c_record! { struct CUDA_KERNEL_NODE_PARAMS_v3<'a>:
    func: CUfunction = set,
    gridDimX: u32 = set,
    gridDimY: u32 = set,
    gridDimZ: u32 = set,
    blockDimX: u32 = set,
    blockDimY: u32 = set,
    blockDimZ: u32 = set,
    sharedMemBytes: u32 = set,
    kernelParams: *mut *mut c_void,
    extra: *mut *mut c_void,
    kern: CUkernel = set,
    ctx: CUcontext = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_KERNEL_NODE_PARAMS_v3, kernelParams: &'a mut [*mut c_void] => from_mut }
borrowing_setter! { CUDA_KERNEL_NODE_PARAMS_v3, extra: &'a mut [*mut c_void] => from_mut }

c_record! { struct CUDA_MEMSET_NODE_PARAMS_v1:
    dst: CUdeviceptr = set,
    pitch: usize = set,
    value: u32 = set,
    elementSize: u32 = set,
    width: usize = set,
    height: usize = set,
}

c_record! { struct CUDA_MEMSET_NODE_PARAMS_v2:
    dst: CUdeviceptr = set,
    pitch: usize = set,
    value: u32 = set,
    elementSize: u32 = set,
    width: usize = set,
    height: usize = set,
    ctx: CUcontext = set,
}

c_record! { struct CUDA_HOST_NODE_PARAMS_v1:
    r#fn: CUhostFn = set,
    userData: *mut c_void = set,
}

c_record! { struct CUDA_HOST_NODE_PARAMS_v2:
    r#fn: CUhostFn = set,
    userData: *mut c_void = set,
}

c_record! { struct CUDA_CONDITIONAL_NODE_PARAMS:
    handle: CUgraphConditionalHandle = set,
    r#type: CUgraphConditionalNodeType = set,
    size: u32 = set,
    phGraph_out: *mut CUgraph = set,
    ctx: CUcontext = set,
}

c_record! { struct CUgraphEdgeData:
    from_port: u8 = set,
    to_port: u8 = set,
    r#type: u8 = set,
    reserved: [u8; 5],
}

c_record! { struct CUDA_GRAPH_INSTANTIATE_PARAMS:
    flags: u64 = set,
    hUploadStream: CUstream = set,
    hErrNode_out: CUgraphNode = set,
    result_out: CUgraphInstantiateResult = set,
}

c_record! { struct CUDA_MEMCPY_NODE_PARAMS<'a>:
    flags: i32 = set,
    reserved: i32,
    copyCtx: CUcontext = set,
    copyParams: CUDA_MEMCPY3D<'a> = set,
}

c_record! { struct CUgraphExecUpdateResultInfo_v1:
    result: CUgraphExecUpdateResult = set,
    errorNode: CUgraphNode = set,
    errorFromNode: CUgraphNode = set,
}

c_record! { struct CUDA_MEM_ALLOC_NODE_PARAMS_v1<'a>:
    poolProps: CUmemPoolProps = set,
    accessDescs: *const CUmemAccessDesc,
    accessDescCount: usize,
    bytesize: usize = set,
    dptr: CUdeviceptr = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_MEM_ALLOC_NODE_PARAMS_v1, accessDescs: &'a [CUmemAccessDesc] => from_ref, accessDescCount }

c_record! { struct CUDA_MEM_ALLOC_NODE_PARAMS_v2<'a>:
    poolProps: CUmemPoolProps = set,
    accessDescs: *const CUmemAccessDesc,
    accessDescCount: usize,
    bytesize: usize = set,
    dptr: CUdeviceptr = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_MEM_ALLOC_NODE_PARAMS_v2, accessDescs: &'a [CUmemAccessDesc] => from_ref, accessDescCount }

c_record! { struct CUDA_MEM_FREE_NODE_PARAMS:
    dptr: CUdeviceptr = set,
}

c_record! { struct CUDA_CHILD_GRAPH_NODE_PARAMS:
    graph: CUgraph = set,
    ownership: CUgraphChildGraphNodeOwnership = set,
}

c_record! { struct CUDA_EVENT_RECORD_NODE_PARAMS:
    event: CUevent = set,
}

c_record! { struct CUDA_EVENT_WAIT_NODE_PARAMS:
    event: CUevent = set,
}

c_record! { struct CUgraphNodeParams<'a>:
    r#type: CUgraphNodeType = set,
    reserved0: [i32; 3],
    u: CUgraphNodeParams_u<'a> = set,
    reserved2: i64,
}

c_record! { union CUgraphNodeParams_u<'a>:
    reserved1: [i64; 29],
    kernel: CUDA_KERNEL_NODE_PARAMS_v3<'a> = set,
    memcpy: CUDA_MEMCPY_NODE_PARAMS<'a> = set,
    memset: CUDA_MEMSET_NODE_PARAMS_v2 = set,
    host: CUDA_HOST_NODE_PARAMS_v2 = set,
    graph: CUDA_CHILD_GRAPH_NODE_PARAMS = set,
    eventWait: CUDA_EVENT_WAIT_NODE_PARAMS = set,
    eventRecord: CUDA_EVENT_RECORD_NODE_PARAMS = set,
    extSemSignal: CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_v2<'a> = set,
    extSemWait: CUDA_EXT_SEM_WAIT_NODE_PARAMS_v2<'a> = set,
    alloc: CUDA_MEM_ALLOC_NODE_PARAMS_v2<'a> = set,
    free: CUDA_MEM_FREE_NODE_PARAMS = set,
    memOp: CUDA_BATCH_MEM_OP_NODE_PARAMS_v2<'a> = set,
    conditional: CUDA_CONDITIONAL_NODE_PARAMS = set,
}
