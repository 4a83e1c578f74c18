// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_alias! { CUDA_MEMCPY2D<'a> = CUDA_MEMCPY2D_v2<'a> }
c_alias! { CUDA_MEMCPY3D<'a> = CUDA_MEMCPY3D_v2<'a> }
c_alias! { CUDA_MEMCPY3D_PEER<'a> = CUDA_MEMCPY3D_PEER_v1<'a> }
c_alias! { CUmemcpyAttributes = CUmemcpyAttributes_v1 }
c_alias! { CUoffset3D = CUoffset3D_v1 }
c_alias! { CUmemcpy3DOperand = CUmemcpy3DOperand_v1 }
c_alias! { CUDA_MEMCPY3D_BATCH_OP = CUDA_MEMCPY3D_BATCH_OP_v1 }
c_define! { CU_MEM_CREATE_USAGE_HW_DECOMPRESS: u32 = 0x2 }
c_define! { CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS: u32 = 0x2 }

c_enum! { CUmemcpyFlags(u32):
    CU_MEMCPY_FLAG_DEFAULT = 0,
    CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE = 1,
}

c_enum! { CUmemcpySrcAccessOrder(u32):
    CU_MEMCPY_SRC_ACCESS_ORDER_INVALID = 0,
    CU_MEMCPY_SRC_ACCESS_ORDER_STREAM = 1,
    CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL = 2,
    CU_MEMCPY_SRC_ACCESS_ORDER_ANY = 3,
    CU_MEMCPY_SRC_ACCESS_ORDER_MAX = 2147483647,
}

c_enum! { CUmemcpy3DOperandType(u32):
    CU_MEMCPY_OPERAND_TYPE_POINTER = 1,
    CU_MEMCPY_OPERAND_TYPE_ARRAY = 2,
    CU_MEMCPY_OPERAND_TYPE_MAX = 2147483647,
}

c_enum! { CUmemDecompressAlgorithm(u32):
    CU_MEM_DECOMPRESS_UNSUPPORTED = 0,
    CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE = 1,
    CU_MEM_DECOMPRESS_ALGORITHM_SNAPPY = 2,
    CU_MEM_DECOMPRESS_ALGORITHM_LZ4 = 4,
}

c_record! { struct CUDA_MEMCPY2D_v2<'a>:
    srcXInBytes: usize = set,
    srcY: usize = set,
    srcMemoryType: CUmemorytype = set,
    srcHost: *const c_void,
    srcDevice: CUdeviceptr = set,
    srcArray: CUarray = set,
    srcPitch: usize = set,
    dstXInBytes: usize = set,
    dstY: usize = set,
    dstMemoryType: CUmemorytype = set,
    dstHost: *mut c_void,
    dstDevice: CUdeviceptr = set,
    dstArray: CUarray = set,
    dstPitch: usize = set,
    WidthInBytes: usize = set,
    Height: usize = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_MEMCPY2D_v2, srcHost<T>: &'a [T] => from_ref }
borrowing_setter! { CUDA_MEMCPY2D_v2, dstHost<T>: &'a mut [T] => from_mut }

c_record! { struct CUDA_MEMCPY3D_v2<'a>:
    srcXInBytes: usize = set,
    srcY: usize = set,
    srcZ: usize = set,
    srcLOD: usize = set,
    srcMemoryType: CUmemorytype = set,
    srcHost: *const c_void,
    srcDevice: CUdeviceptr = set,
    srcArray: CUarray = set,
    reserved0: *mut c_void,
    srcPitch: usize = set,
    srcHeight: usize = set,
    dstXInBytes: usize = set,
    dstY: usize = set,
    dstZ: usize = set,
    dstLOD: usize = set,
    dstMemoryType: CUmemorytype = set,
    dstHost: *mut c_void,
    dstDevice: CUdeviceptr = set,
    dstArray: CUarray = set,
    reserved1: *mut c_void,
    dstPitch: usize = set,
    dstHeight: usize = set,
    WidthInBytes: usize = set,
    Height: usize = set,
    Depth: usize = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_MEMCPY3D_v2, srcHost<T>: &'a [T] => from_ref }
borrowing_setter! { CUDA_MEMCPY3D_v2, dstHost<T>: &'a mut [T] => from_mut }

c_record! { struct CUDA_MEMCPY3D_PEER_v1<'a>:
    srcXInBytes: usize = set,
    srcY: usize = set,
    srcZ: usize = set,
    srcLOD: usize = set,
    srcMemoryType: CUmemorytype = set,
    srcHost: *const c_void,
    srcDevice: CUdeviceptr = set,
    srcArray: CUarray = set,
    srcContext: CUcontext = set,
    srcPitch: usize = set,
    srcHeight: usize = set,
    dstXInBytes: usize = set,
    dstY: usize = set,
    dstZ: usize = set,
    dstLOD: usize = set,
    dstMemoryType: CUmemorytype = set,
    dstHost: *mut c_void,
    dstDevice: CUdeviceptr = set,
    dstArray: CUarray = set,
    dstContext: CUcontext = set,
    dstPitch: usize = set,
    dstHeight: usize = set,
    WidthInBytes: usize = set,
    Height: usize = set,
    Depth: usize = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_MEMCPY3D_PEER_v1, srcHost<T>: &'a [T] => from_ref }
borrowing_setter! { CUDA_MEMCPY3D_PEER_v1, dstHost<T>: &'a mut [T] => from_mut }

c_record! { struct CUmemcpyAttributes_v1:
    srcAccessOrder: CUmemcpySrcAccessOrder = set,
    srcLocHint: CUmemLocation = set,
    dstLocHint: CUmemLocation = set,
    flags: u32 = set,
}

c_record! { struct CUoffset3D_v1:
    x: usize = set,
    y: usize = set,
    z: usize = set,
}

c_record! { struct CUmemcpy3DOperand_v1:
    r#type: CUmemcpy3DOperandType = set,
    op: CUmemcpy3DOperand_v1_op = set,
}

c_record! { union CUmemcpy3DOperand_v1_op:
    ptr: CUmemcpy3DOperand_v1_op_ptr = set,
    array: CUmemcpy3DOperand_v1_op_array = set,
}

c_record! { struct CUmemcpy3DOperand_v1_op_ptr:
    ptr: CUdeviceptr = set,
    rowLength: usize = set,
    layerHeight: usize = set,
    locHint: CUmemLocation = set,
}

c_record! { struct CUmemcpy3DOperand_v1_op_array:
    array: CUarray = set,
    offset: CUoffset3D = set,
}

c_record! { struct CUDA_MEMCPY3D_BATCH_OP_v1:
    src: CUmemcpy3DOperand = set,
    dst: CUmemcpy3DOperand = set,
    extent: CUextent3D = set,
    srcAccessOrder: CUmemcpySrcAccessOrder = set,
    flags: u32 = set,
}

c_record! { struct CUmemDecompressParams:
    srcNumBytes: usize = set,
    dstNumBytes: usize = set,
    dstActBytes: *mut u32 = set,
    src: *const c_void = set,
    dst: *mut c_void = set,
    algo: CUmemDecompressAlgorithm = set,
    padding: [u8; 20],
}

c_record! { struct CUDA_MEMCPY2D_v1<'a>:
    srcXInBytes: u32 = set,
    srcY: u32 = set,
    srcMemoryType: CUmemorytype = set,
    srcHost: *const c_void,
    srcDevice: CUdeviceptr_v1 = set,
    srcArray: CUarray = set,
    srcPitch: u32 = set,
    dstXInBytes: u32 = set,
    dstY: u32 = set,
    dstMemoryType: CUmemorytype = set,
    dstHost: *mut c_void,
    dstDevice: CUdeviceptr_v1 = set,
    dstArray: CUarray = set,
    dstPitch: u32 = set,
    WidthInBytes: u32 = set,
    Height: u32 = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_MEMCPY2D_v1, srcHost<T>: &'a [T] => from_ref }
borrowing_setter! { CUDA_MEMCPY2D_v1, dstHost<T>: &'a mut [T] => from_mut }

c_record! { struct CUDA_MEMCPY3D_v1<'a>:
    srcXInBytes: u32 = set,
    srcY: u32 = set,
    srcZ: u32 = set,
    srcLOD: u32 = set,
    srcMemoryType: CUmemorytype = set,
    srcHost: *const c_void,
    srcDevice: CUdeviceptr_v1 = set,
    srcArray: CUarray = set,
    reserved0: *mut c_void,
    srcPitch: u32 = set,
    srcHeight: u32 = set,
    dstXInBytes: u32 = set,
    dstY: u32 = set,
    dstZ: u32 = set,
    dstLOD: u32 = set,
    dstMemoryType: CUmemorytype = set,
    dstHost: *mut c_void,
    dstDevice: CUdeviceptr_v1 = set,
    dstArray: CUarray = set,
    reserved1: *mut c_void,
    dstPitch: u32 = set,
    dstHeight: u32 = set,
    WidthInBytes: u32 = set,
    Height: u32 = set,
    Depth: u32 = set,
    _borrow: PhantomData<&'a ()>,
}
borrowing_setter! { CUDA_MEMCPY3D_v1, srcHost<T>: &'a [T] => from_ref }
borrowing_setter! { CUDA_MEMCPY3D_v1, dstHost<T>: &'a mut [T] => from_mut }
