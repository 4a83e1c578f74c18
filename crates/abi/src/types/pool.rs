// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_handle! { CUmemoryPool }
c_alias! { CUmemPoolProps = CUmemPoolProps_v1 }
c_alias! { CUmemPoolPtrExportData = CUmemPoolPtrExportData_v1 }
c_define! { CU_MEM_CREATE_USAGE_TILE_POOL: u32 = 0x1 }

c_enum! { CUmemPool_attribute(u32):
    CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES = 1,
    CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC = 2,
    CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES = 3,
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
    CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
    CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH = 6,
    CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7,
    CU_MEMPOOL_ATTR_USED_MEM_HIGH = 8,
}

c_record! { struct CUmemPoolProps_v1:
    allocType: CUmemAllocationType = set,
    handleTypes: CUmemAllocationHandleType = set,
    location: CUmemLocation = set,
    win32SecurityAttributes: *mut c_void = set,
    maxSize: usize = set,
    usage: u16 = set,
    reserved: [u8; 54],
}

c_record! { struct CUmemPoolPtrExportData_v1:
    reserved: [u8; 64],
}
