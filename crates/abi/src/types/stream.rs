// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_handle! { CUevent }
c_handle! { CUstream }
c_alias! { CUipcEventHandle = CUipcEventHandle_v1 }
c_alias! { CUstreamBatchMemOpParams = CUstreamBatchMemOpParams_v1 }
c_alias! { CUstreamAttrID = CUlaunchAttributeID }
c_alias! { CUstreamAttrValue_v1 = CUlaunchAttributeValue }
c_alias! { CUstreamAttrValue = CUstreamAttrValue_v1 }
c_alias! { CUstreamCallback = Option<unsafe extern "C" fn(hStream: CUstream, status: CUresult, userData: *mut c_void)> }
c_define! { CU_STREAM_LEGACY: CUstream = CUstream(0x1) }
c_define! { CU_STREAM_PER_THREAD: CUstream = CUstream(0x2) }
c_define! { CU_STREAM_ATTRIBUTE_PRIORITY: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_PRIORITY }
c_define! { CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP }
c_define! { CU_STREAM_ATTRIBUTE_MEM_SYNC_DOMAIN: CUlaunchAttributeID = CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN }

c_enum! { CUevent_sched_flags(u32):
    CU_EVENT_SCHED_AUTO = 0,
    CU_EVENT_SCHED_SPIN = 1,
    CU_EVENT_SCHED_YIELD = 2,
    CU_EVENT_SCHED_BLOCKING_SYNC = 4,
}

c_enum! { cl_event_flags(u32):
    NVCL_EVENT_SCHED_AUTO = 0,
    NVCL_EVENT_SCHED_SPIN = 1,
    NVCL_EVENT_SCHED_YIELD = 2,
    NVCL_EVENT_SCHED_BLOCKING_SYNC = 4,
}

c_enum! { CUstream_flags(u32):
    CU_STREAM_DEFAULT = 0,
    CU_STREAM_NON_BLOCKING = 1,
}

c_enum! { CUevent_flags(u32):
    CU_EVENT_DEFAULT = 0,
    CU_EVENT_BLOCKING_SYNC = 1,
    CU_EVENT_DISABLE_TIMING = 2,
    CU_EVENT_INTERPROCESS = 4,
}

c_enum! { CUevent_record_flags(u32):
    CU_EVENT_RECORD_DEFAULT = 0,
    CU_EVENT_RECORD_EXTERNAL = 1,
}

c_enum! { CUevent_wait_flags(u32):
    CU_EVENT_WAIT_DEFAULT = 0,
    CU_EVENT_WAIT_EXTERNAL = 1,
}

c_enum! { CUstreamWaitValue_flags(u32):
    CU_STREAM_WAIT_VALUE_GEQ = 0,
    CU_STREAM_WAIT_VALUE_EQ = 1,
    CU_STREAM_WAIT_VALUE_AND = 2,
    CU_STREAM_WAIT_VALUE_NOR = 3,
    CU_STREAM_WAIT_VALUE_FLUSH = 1073741824,
}

c_enum! { CUstreamWriteValue_flags(u32):
    CU_STREAM_WRITE_VALUE_DEFAULT = 0,
    CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER = 1,
}

c_enum! { CUstreamBatchMemOpType(u32):
    CU_STREAM_MEM_OP_WAIT_VALUE_32 = 1,
    CU_STREAM_MEM_OP_WRITE_VALUE_32 = 2,
    CU_STREAM_MEM_OP_WAIT_VALUE_64 = 4,
    CU_STREAM_MEM_OP_WRITE_VALUE_64 = 5,
    CU_STREAM_MEM_OP_BARRIER = 6,
    CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES = 3,
}

c_enum! { CUstreamMemoryBarrier_flags(u32):
    CU_STREAM_MEMORY_BARRIER_TYPE_SYS = 0,
    CU_STREAM_MEMORY_BARRIER_TYPE_GPU = 1,
}

c_record! { struct CUipcEventHandle_v1:
    reserved: [c_char; 64],
}

c_record! { union CUstreamBatchMemOpParams_v1:
    operation: CUstreamBatchMemOpType = set,
    waitValue: CUstreamBatchMemOpParams_v1_waitValue = set,
    writeValue: CUstreamBatchMemOpParams_v1_writeValue = set,
    flushRemoteWrites: CUstreamBatchMemOpParams_v1_flushRemoteWrites = set,
    memoryBarrier: CUstreamBatchMemOpParams_v1_memoryBarrier = set,
    pad: [u64; 6],
}

c_record! { struct CUstreamBatchMemOpParams_v1_waitValue:
    operation: CUstreamBatchMemOpType = set,
    address: CUdeviceptr = set,
    u: CUstreamBatchMemOpParams_v1_waitValue_u = set,
    flags: u32 = set,
    alias: CUdeviceptr = set,
}

c_record! { union CUstreamBatchMemOpParams_v1_waitValue_u:
    value: u32 = set,
    value64: u64 = set,
}

c_record! { struct CUstreamBatchMemOpParams_v1_writeValue:
    operation: CUstreamBatchMemOpType = set,
    address: CUdeviceptr = set,
    u: CUstreamBatchMemOpParams_v1_writeValue_u = set,
    flags: u32 = set,
    alias: CUdeviceptr = set,
}

c_record! { union CUstreamBatchMemOpParams_v1_writeValue_u:
    value: u32 = set,
    value64: u64 = set,
}

c_record! { struct CUstreamBatchMemOpParams_v1_flushRemoteWrites:
    operation: CUstreamBatchMemOpType = set,
    flags: u32 = set,
}

c_record! { struct CUstreamBatchMemOpParams_v1_memoryBarrier:
    operation: CUstreamBatchMemOpType = set,
    flags: u32 = set,
}
