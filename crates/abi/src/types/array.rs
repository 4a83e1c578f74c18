// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_handle! { CUarray }
c_handle! { CUmipmappedArray }
c_alias! { CUDA_ARRAY_DESCRIPTOR = CUDA_ARRAY_DESCRIPTOR_v2 }
c_alias! { CUDA_ARRAY3D_DESCRIPTOR = CUDA_ARRAY3D_DESCRIPTOR_v2 }
c_alias! { CUDA_ARRAY_SPARSE_PROPERTIES = CUDA_ARRAY_SPARSE_PROPERTIES_v1 }
c_alias! { CUDA_ARRAY_MEMORY_REQUIREMENTS = CUDA_ARRAY_MEMORY_REQUIREMENTS_v1 }
c_alias! { CUarrayMapInfo = CUarrayMapInfo_v1 }
c_define! { CU_ARRAY_SPARSE_PROPERTIES_SINGLE_MIPTAIL: u32 = 0x1 }
c_define! { CU_TENSOR_MAP_NUM_QWORDS: u32 = 16 }
c_define! { CUDA_ARRAY3D_LAYERED: u32 = 0x01 }
c_define! { CUDA_ARRAY3D_2DARRAY: u32 = 0x01 }
c_define! { CUDA_ARRAY3D_CUBEMAP: u32 = 0x04 }
c_define! { CUDA_ARRAY3D_COLOR_ATTACHMENT: u32 = 0x20 }
c_define! { CUDA_ARRAY3D_SPARSE: u32 = 0x40 }
c_define! { CUDA_ARRAY3D_DEFERRED_MAPPING: u32 = 0x80 }
c_define! { CUDA_ARRAY3D_VIDEO_ENCODE_DECODE: u32 = 0x100 }

c_enum! { CUarray_format(u32):
    CU_AD_FORMAT_UNSIGNED_INT8 = 1,
    CU_AD_FORMAT_UNSIGNED_INT16 = 2,
    CU_AD_FORMAT_UNSIGNED_INT32 = 3,
    CU_AD_FORMAT_SIGNED_INT8 = 8,
    CU_AD_FORMAT_SIGNED_INT16 = 9,
    CU_AD_FORMAT_SIGNED_INT32 = 10,
    CU_AD_FORMAT_HALF = 16,
    CU_AD_FORMAT_FLOAT = 32,
    CU_AD_FORMAT_NV12 = 176,
    CU_AD_FORMAT_UNORM_INT8X1 = 192,
    CU_AD_FORMAT_UNORM_INT8X2 = 193,
    CU_AD_FORMAT_UNORM_INT8X4 = 194,
    CU_AD_FORMAT_UNORM_INT16X1 = 195,
    CU_AD_FORMAT_UNORM_INT16X2 = 196,
    CU_AD_FORMAT_UNORM_INT16X4 = 197,
    CU_AD_FORMAT_SNORM_INT8X1 = 198,
    CU_AD_FORMAT_SNORM_INT8X2 = 199,
    CU_AD_FORMAT_SNORM_INT8X4 = 200,
    CU_AD_FORMAT_SNORM_INT16X1 = 201,
    CU_AD_FORMAT_SNORM_INT16X2 = 202,
    CU_AD_FORMAT_SNORM_INT16X4 = 203,
    CU_AD_FORMAT_BC1_UNORM = 145,
    CU_AD_FORMAT_BC1_UNORM_SRGB = 146,
    CU_AD_FORMAT_BC2_UNORM = 147,
    CU_AD_FORMAT_BC2_UNORM_SRGB = 148,
    CU_AD_FORMAT_BC3_UNORM = 149,
    CU_AD_FORMAT_BC3_UNORM_SRGB = 150,
    CU_AD_FORMAT_BC4_UNORM = 151,
    CU_AD_FORMAT_BC4_SNORM = 152,
    CU_AD_FORMAT_BC5_UNORM = 153,
    CU_AD_FORMAT_BC5_SNORM = 154,
    CU_AD_FORMAT_BC6H_UF16 = 155,
    CU_AD_FORMAT_BC6H_SF16 = 156,
    CU_AD_FORMAT_BC7_UNORM = 157,
    CU_AD_FORMAT_BC7_UNORM_SRGB = 158,
    CU_AD_FORMAT_P010 = 159,
    CU_AD_FORMAT_P016 = 161,
    CU_AD_FORMAT_NV16 = 162,
    CU_AD_FORMAT_P210 = 163,
    CU_AD_FORMAT_P216 = 164,
    CU_AD_FORMAT_YUY2 = 165,
    CU_AD_FORMAT_Y210 = 166,
    CU_AD_FORMAT_Y216 = 167,
    CU_AD_FORMAT_AYUV = 168,
    CU_AD_FORMAT_Y410 = 169,
    CU_AD_FORMAT_Y416 = 177,
    CU_AD_FORMAT_Y444_PLANAR8 = 178,
    CU_AD_FORMAT_Y444_PLANAR10 = 179,
    CU_AD_FORMAT_YUV444_8bit_SemiPlanar = 180,
    CU_AD_FORMAT_YUV444_16bit_SemiPlanar = 181,
    CU_AD_FORMAT_UNORM_INT_101010_2 = 80,
    CU_AD_FORMAT_MAX = 2147483647,
}

c_enum! { CUarray_cubemap_face(u32):
    CU_CUBEMAP_FACE_POSITIVE_X = 0,
    CU_CUBEMAP_FACE_NEGATIVE_X = 1,
    CU_CUBEMAP_FACE_POSITIVE_Y = 2,
    CU_CUBEMAP_FACE_NEGATIVE_Y = 3,
    CU_CUBEMAP_FACE_POSITIVE_Z = 4,
    CU_CUBEMAP_FACE_NEGATIVE_Z = 5,
}

c_enum! { CUtensorMapDataType(u32):
    CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0,
    CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1,
    CU_TENSOR_MAP_DATA_TYPE_UINT32 = 2,
    CU_TENSOR_MAP_DATA_TYPE_INT32 = 3,
    CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4,
    CU_TENSOR_MAP_DATA_TYPE_INT64 = 5,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT16 = 6,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT32 = 7,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT64 = 8,
    CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 = 9,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ = 10,
    CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 = 11,
    CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ = 12,
    CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B = 13,
    CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B = 14,
    CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B = 15,
}

c_enum! { CUtensorMapInterleave(u32):
    CU_TENSOR_MAP_INTERLEAVE_NONE = 0,
    CU_TENSOR_MAP_INTERLEAVE_16B = 1,
    CU_TENSOR_MAP_INTERLEAVE_32B = 2,
}

c_enum! { CUtensorMapSwizzle(u32):
    CU_TENSOR_MAP_SWIZZLE_NONE = 0,
    CU_TENSOR_MAP_SWIZZLE_32B = 1,
    CU_TENSOR_MAP_SWIZZLE_64B = 2,
    CU_TENSOR_MAP_SWIZZLE_128B = 3,
    CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B = 4,
    CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B_FLIP_8B = 5,
    CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B = 6,
}

c_enum! { CUtensorMapL2promotion(u32):
    CU_TENSOR_MAP_L2_PROMOTION_NONE = 0,
    CU_TENSOR_MAP_L2_PROMOTION_L2_64B = 1,
    CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2,
    CU_TENSOR_MAP_L2_PROMOTION_L2_256B = 3,
}

c_enum! { CUtensorMapFloatOOBfill(u32):
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0,
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA = 1,
}

c_enum! { CUtensorMapIm2ColWideMode(u32):
    CU_TENSOR_MAP_IM2COL_WIDE_MODE_W = 0,
    CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128 = 1,
}

c_record! { struct CUDA_ARRAY_DESCRIPTOR_v2:
    Width: usize = set,
    Height: usize = set,
    Format: CUarray_format = set,
    NumChannels: u32 = set,
}

c_record! { struct CUDA_ARRAY3D_DESCRIPTOR_v2:
    Width: usize = set,
    Height: usize = set,
    Depth: usize = set,
    Format: CUarray_format = set,
    NumChannels: u32 = set,
    Flags: u32 = set,
}

c_record! { struct CUDA_ARRAY_SPARSE_PROPERTIES_v1:
    tileExtent: CUDA_ARRAY_SPARSE_PROPERTIES_v1_tileExtent = set,
    miptailFirstLevel: u32 = set,
    miptailSize: u64 = set,
    flags: u32 = set,
    reserved: [u32; 4],
}

c_record! { struct CUDA_ARRAY_SPARSE_PROPERTIES_v1_tileExtent:
    width: u32 = set,
    height: u32 = set,
    depth: u32 = set,
}

c_record! { struct CUDA_ARRAY_MEMORY_REQUIREMENTS_v1:
    size: usize = set,
    alignment: usize = set,
    reserved: [u32; 4],
}

c_record! { #[repr(align(128))] struct CUtensorMap:
    opaque: [u64; 16] = set,
}

c_record! { struct CUarrayMapInfo_v1:
    resourceType: CUresourcetype = set,
    resource: CUarrayMapInfo_v1_resource = set,
    subresourceType: CUarraySparseSubresourceType = set,
    subresource: CUarrayMapInfo_v1_subresource = set,
    memOperationType: CUmemOperationType = set,
    memHandleType: CUmemHandleType = set,
    memHandle: CUarrayMapInfo_v1_memHandle = set,
    offset: u64 = set,
    deviceBitMask: u32 = set,
    flags: u32 = set,
    reserved: [u32; 2],
}

c_record! { union CUarrayMapInfo_v1_resource:
    mipmap: CUmipmappedArray = set,
    array: CUarray = set,
}

c_record! { union CUarrayMapInfo_v1_subresource:
    sparseLevel: CUarrayMapInfo_v1_subresource_sparseLevel = set,
    miptail: CUarrayMapInfo_v1_subresource_miptail = set,
}

c_record! { struct CUarrayMapInfo_v1_subresource_sparseLevel:
    level: u32 = set,
    layer: u32 = set,
    offsetX: u32 = set,
    offsetY: u32 = set,
    offsetZ: u32 = set,
    extentWidth: u32 = set,
    extentHeight: u32 = set,
    extentDepth: u32 = set,
}

c_record! { struct CUarrayMapInfo_v1_subresource_miptail:
    layer: u32 = set,
    offset: u64 = set,
    size: u64 = set,
}

c_record! { union CUarrayMapInfo_v1_memHandle:
    memHandle: CUmemGenericAllocationHandle = set,
}

c_record! { struct CUDA_ARRAY_DESCRIPTOR_v1:
    Width: u32 = set,
    Height: u32 = set,
    Format: CUarray_format = set,
    NumChannels: u32 = set,
}

c_record! { struct CUDA_ARRAY3D_DESCRIPTOR_v1:
    Width: u32 = set,
    Height: u32 = set,
    Depth: u32 = set,
    Format: CUarray_format = set,
    NumChannels: u32 = set,
    Flags: u32 = set,
}
