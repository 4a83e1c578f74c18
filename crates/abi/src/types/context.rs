// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_handle! { CUcontext }
c_handle! { CUgreenCtx }
c_handle! { CUdevResourceDesc }
c_alias! { CUexecAffinitySmCount = CUexecAffinitySmCount_v1 }
c_alias! { CUexecAffinityParam = CUexecAffinityParam_v1 }
c_alias! { CUdevResource = CUdevResource_v1 }

c_enum! { CUctx_flags(u32):
    CU_CTX_SCHED_AUTO = 0,
    CU_CTX_SCHED_SPIN = 1,
    CU_CTX_SCHED_YIELD = 2,
    CU_CTX_SCHED_BLOCKING_SYNC = 4,
    CU_CTX_BLOCKING_SYNC = 4,
    CU_CTX_SCHED_MASK = 7,
    CU_CTX_MAP_HOST = 8,
    CU_CTX_LMEM_RESIZE_TO_MAX = 16,
    CU_CTX_COREDUMP_ENABLE = 32,
    CU_CTX_USER_COREDUMP_ENABLE = 64,
    CU_CTX_SYNC_MEMOPS = 128,
    CU_CTX_FLAGS_MASK = 255,
}

c_enum! { cl_context_flags(u32):
    NVCL_CTX_SCHED_AUTO = 0,
    NVCL_CTX_SCHED_SPIN = 1,
    NVCL_CTX_SCHED_YIELD = 2,
    NVCL_CTX_SCHED_BLOCKING_SYNC = 4,
}

c_enum! { CUlimit(u32):
    CU_LIMIT_STACK_SIZE = 0,
    CU_LIMIT_PRINTF_FIFO_SIZE = 1,
    CU_LIMIT_MALLOC_HEAP_SIZE = 2,
    CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH = 3,
    CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT = 4,
    CU_LIMIT_MAX_L2_FETCH_GRANULARITY = 5,
    CU_LIMIT_PERSISTING_L2_CACHE_SIZE = 6,
    CU_LIMIT_SHMEM_SIZE = 7,
    CU_LIMIT_CIG_ENABLED = 8,
    CU_LIMIT_CIG_SHMEM_FALLBACK_ENABLED = 9,
    CU_LIMIT_MAX = 10,
}

c_enum! { CUexecAffinityType(u32):
    CU_EXEC_AFFINITY_TYPE_SM_COUNT = 0,
    CU_EXEC_AFFINITY_TYPE_MAX = 1,
}

c_enum! { CUcigDataType(u32):
    CIG_DATA_TYPE_D3D12_COMMAND_QUEUE = 1,
    CIG_DATA_TYPE_NV_BLOB = 2,
}

c_enum! { CUgreenCtxCreate_flags(u32):
    CU_GREEN_CTX_DEFAULT_STREAM = 1,
}

c_enum! { CUdevSmResourceSplit_flags(u32):
    CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING = 1,
    CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE = 2,
}

c_enum! { CUdevResourceType(u32):
    CU_DEV_RESOURCE_TYPE_INVALID = 0,
    CU_DEV_RESOURCE_TYPE_SM = 1,
    CU_DEV_RESOURCE_TYPE_MAX = 2,
}

c_record! { struct CUexecAffinitySmCount_v1:
    val: u32 = set,
}

c_record! { struct CUexecAffinityParam_v1:
    r#type: CUexecAffinityType = set,
    param: CUexecAffinityParam_v1_param = set,
}

c_record! { union CUexecAffinityParam_v1_param:
    smCount: CUexecAffinitySmCount = set,
}

c_record! { struct CUctxCigParam:
    sharedDataType: CUcigDataType = set,
    sharedData: *mut c_void = set,
}

c_record! { struct CUctxCreateParams<'a>:
    execAffinityParams: *mut CUexecAffinityParam,
    numExecAffinityParams: i32,
    cigParams: *mut CUctxCigParam,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUctxCreateParams, execAffinityParams: &'a mut [CUexecAffinityParam] => from_mut, numExecAffinityParams }
borrowing_setter! { CUctxCreateParams, cigParams: &'a mut CUctxCigParam => from_mut }

c_record! { struct CUdevSmResource:
    smCount: u32 = set,
    minSmPartitionSize: u32 = set,
    smCoscheduledAlignment: u32 = set,
}

c_record! { struct CUdevResource_v1:
    r#type: CUdevResourceType = set,
    _internal_padding: [u8; 92],
    u: CUdevResource_v1_u = set,
}

c_record! { union CUdevResource_v1_u:
    sm: CUdevSmResource = set,
    _oversize: [u8; 48] = set,
}
