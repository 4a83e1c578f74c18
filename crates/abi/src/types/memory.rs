// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_alias! { CUmemFabricHandle = CUmemFabricHandle_v1 }
c_alias! { CUipcMemHandle = CUipcMemHandle_v1 }
c_alias! { CUDA_POINTER_ATTRIBUTE_P2P_TOKENS = CUDA_POINTER_ATTRIBUTE_P2P_TOKENS_v1 }
c_alias! { CUmemGenericAllocationHandle_v1 = u64 }
c_alias! { CUmemGenericAllocationHandle = CUmemGenericAllocationHandle_v1 }
c_alias! { CUmemLocation = CUmemLocation_v1 }
c_alias! { CUmemAllocationProp = CUmemAllocationProp_v1 }
c_alias! { CUmulticastObjectProp = CUmulticastObjectProp_v1 }
c_alias! { CUmemAccessDesc = CUmemAccessDesc_v1 }
c_define! { CU_IPC_HANDLE_SIZE: u32 = 64 }
c_define! { CU_MEMHOSTALLOC_PORTABLE: u32 = 0x01 }
c_define! { CU_MEMHOSTALLOC_DEVICEMAP: u32 = 0x02 }
c_define! { CU_MEMHOSTALLOC_WRITECOMBINED: u32 = 0x04 }
c_define! { CU_MEMHOSTREGISTER_PORTABLE: u32 = 0x01 }
c_define! { CU_MEMHOSTREGISTER_DEVICEMAP: u32 = 0x02 }
c_define! { CU_MEMHOSTREGISTER_IOMEMORY: u32 = 0x04 }
c_define! { CU_MEMHOSTREGISTER_READ_ONLY: u32 = 0x08 }

c_enum! { CUipcMem_flags(u32):
    CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1,
}

c_enum! { CUmemAttach_flags(u32):
    CU_MEM_ATTACH_GLOBAL = 1,
    CU_MEM_ATTACH_HOST = 2,
    CU_MEM_ATTACH_SINGLE = 4,
}

c_enum! { CUpointer_attribute(u32):
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_DEVICE_POINTER = 3,
    CU_POINTER_ATTRIBUTE_HOST_POINTER = 4,
    CU_POINTER_ATTRIBUTE_P2P_TOKENS = 5,
    CU_POINTER_ATTRIBUTE_SYNC_MEMOPS = 6,
    CU_POINTER_ATTRIBUTE_BUFFER_ID = 7,
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE = 10,
    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11,
    CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12,
    CU_POINTER_ATTRIBUTE_MAPPED = 13,
    CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES = 14,
    CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE = 15,
    CU_POINTER_ATTRIBUTE_ACCESS_FLAGS = 16,
    CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE = 17,
    CU_POINTER_ATTRIBUTE_MAPPING_SIZE = 18,
    CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR = 19,
    CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID = 20,
    CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE = 21,
}

c_enum! { CUmemorytype(u32):
    CU_MEMORYTYPE_HOST = 1,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_MEMORYTYPE_ARRAY = 3,
    CU_MEMORYTYPE_UNIFIED = 4,
}

c_enum! { CUmem_advise(u32):
    CU_MEM_ADVISE_SET_READ_MOSTLY = 1,
    CU_MEM_ADVISE_UNSET_READ_MOSTLY = 2,
    CU_MEM_ADVISE_SET_PREFERRED_LOCATION = 3,
    CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION = 4,
    CU_MEM_ADVISE_SET_ACCESSED_BY = 5,
    CU_MEM_ADVISE_UNSET_ACCESSED_BY = 6,
}

c_enum! { CUmem_range_attribute(u32):
    CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY = 1,
    CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION = 2,
    CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY = 3,
    CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION = 4,
    CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE = 5,
    CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID = 6,
    CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE = 7,
    CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID = 8,
}

c_enum! { CUDA_POINTER_ATTRIBUTE_ACCESS_FLAGS(u32):
    CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE = 0,
    CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ = 1,
    CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE = 3,
}

c_enum! { CUmemAllocationHandleType(u32):
    CU_MEM_HANDLE_TYPE_NONE = 0,
    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1,
    CU_MEM_HANDLE_TYPE_WIN32 = 2,
    CU_MEM_HANDLE_TYPE_WIN32_KMT = 4,
    CU_MEM_HANDLE_TYPE_FABRIC = 8,
    CU_MEM_HANDLE_TYPE_MAX = 2147483647,
}

c_enum! { CUmemAccess_flags(u32):
    CU_MEM_ACCESS_FLAGS_PROT_NONE = 0,
    CU_MEM_ACCESS_FLAGS_PROT_READ = 1,
    CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
    CU_MEM_ACCESS_FLAGS_PROT_MAX = 2147483647,
}

c_enum! { CUmemLocationType(u32):
    CU_MEM_LOCATION_TYPE_INVALID = 0,
    CU_MEM_LOCATION_TYPE_NONE = 0,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_MEM_LOCATION_TYPE_HOST = 2,
    CU_MEM_LOCATION_TYPE_HOST_NUMA = 3,
    CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT = 4,
    CU_MEM_LOCATION_TYPE_MAX = 2147483647,
}

c_enum! { CUmemAllocationType(u32):
    CU_MEM_ALLOCATION_TYPE_INVALID = 0,
    CU_MEM_ALLOCATION_TYPE_PINNED = 1,
    CU_MEM_ALLOCATION_TYPE_MANAGED = 2,
    CU_MEM_ALLOCATION_TYPE_MAX = 2147483647,
}

c_enum! { CUmemAllocationGranularity_flags(u32):
    CU_MEM_ALLOC_GRANULARITY_MINIMUM = 0,
    CU_MEM_ALLOC_GRANULARITY_RECOMMENDED = 1,
}

c_enum! { CUmemRangeHandleType(u32):
    CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD = 1,
    CU_MEM_RANGE_HANDLE_TYPE_MAX = 2147483647,
}

c_enum! { CUmemRangeFlags(u32):
    CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE = 1,
}

c_enum! { CUmemOperationType(u32):
    CU_MEM_OPERATION_TYPE_MAP = 1,
    CU_MEM_OPERATION_TYPE_UNMAP = 2,
}

c_enum! { CUmemHandleType(u32):
    CU_MEM_HANDLE_TYPE_GENERIC = 0,
}

c_enum! { CUmemAllocationCompType(u32):
    CU_MEM_ALLOCATION_COMP_NONE = 0,
    CU_MEM_ALLOCATION_COMP_GENERIC = 1,
}

c_enum! { CUmulticastGranularity_flags(u32):
    CU_MULTICAST_GRANULARITY_MINIMUM = 0,
    CU_MULTICAST_GRANULARITY_RECOMMENDED = 1,
}

c_record! { struct CUmemFabricHandle_v1:
    data: [u8; 64] = set,
}

c_record! { struct CUipcMemHandle_v1:
    reserved: [c_char; 64],
}

c_record! { struct CUDA_POINTER_ATTRIBUTE_P2P_TOKENS_v1:
    p2pToken: u64 = set,
    vaSpaceToken: u32 = set,
}

c_record! { struct CUmemLocation_v1:
    r#type: CUmemLocationType = set,
    id: i32 = set,
}

c_record! { struct CUmemAllocationProp_v1:
    r#type: CUmemAllocationType = set,
    requestedHandleTypes: CUmemAllocationHandleType = set,
    location: CUmemLocation = set,
    win32HandleMetaData: *mut c_void = set,
    allocFlags: CUmemAllocationProp_v1_allocFlags = set,
}

c_record! { struct CUmemAllocationProp_v1_allocFlags:
    compressionType: u8 = set,
    gpuDirectRDMACapable: u8 = set,
    usage: u16 = set,
    reserved: [u8; 4],
}

c_record! { struct CUmulticastObjectProp_v1:
    numDevices: u32 = set,
    size: usize = set,
    handleTypes: u64 = set,
    flags: u64 = set,
}

c_record! { struct CUmemAccessDesc_v1:
    location: CUmemLocation = set,
    flags: CUmemAccess_flags = set,
}
