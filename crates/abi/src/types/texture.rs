// Written by tools/abi/generate.py. Do not edit.

use crate::*;

c_handle! { CUtexref }
c_handle! { CUsurfref }
c_alias! { CUtexObject_v1 = u64 }
c_alias! { CUtexObject = CUtexObject_v1 }
c_alias! { CUsurfObject_v1 = u64 }
c_alias! { CUsurfObject = CUsurfObject_v1 }
c_alias! { CUDA_RESOURCE_DESC = CUDA_RESOURCE_DESC_v1 }
c_alias! { CUDA_TEXTURE_DESC = CUDA_TEXTURE_DESC_v1 }
c_alias! { CUDA_RESOURCE_VIEW_DESC = CUDA_RESOURCE_VIEW_DESC_v1 }
c_define! { CUDA_ARRAY3D_SURFACE_LDST: u32 = 0x02 }
c_define! { CUDA_ARRAY3D_TEXTURE_GATHER: u32 = 0x08 }
c_define! { CUDA_ARRAY3D_DEPTH_TEXTURE: u32 = 0x10 }
c_define! { CU_TRSA_OVERRIDE_FORMAT: u32 = 0x01 }
c_define! { CU_TRSF_READ_AS_INTEGER: u32 = 0x01 }
c_define! { CU_TRSF_NORMALIZED_COORDINATES: u32 = 0x02 }
c_define! { CU_TRSF_SRGB: u32 = 0x10 }
c_define! { CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION: u32 = 0x20 }
c_define! { CU_TRSF_SEAMLESS_CUBEMAP: u32 = 0x40 }

c_enum! { CUaddress_mode(u32):
    CU_TR_ADDRESS_MODE_WRAP = 0,
    CU_TR_ADDRESS_MODE_CLAMP = 1,
    CU_TR_ADDRESS_MODE_MIRROR = 2,
    CU_TR_ADDRESS_MODE_BORDER = 3,
}

c_enum! { CUfilter_mode(u32):
    CU_TR_FILTER_MODE_POINT = 0,
    CU_TR_FILTER_MODE_LINEAR = 1,
}

c_enum! { CUresourcetype(u32):
    CU_RESOURCE_TYPE_ARRAY = 0,
    CU_RESOURCE_TYPE_MIPMAPPED_ARRAY = 1,
    CU_RESOURCE_TYPE_LINEAR = 2,
    CU_RESOURCE_TYPE_PITCH2D = 3,
}

c_enum! { CUresourceViewFormat(u32):
    CU_RES_VIEW_FORMAT_NONE = 0,
    CU_RES_VIEW_FORMAT_UINT_1X8 = 1,
    CU_RES_VIEW_FORMAT_UINT_2X8 = 2,
    CU_RES_VIEW_FORMAT_UINT_4X8 = 3,
    CU_RES_VIEW_FORMAT_SINT_1X8 = 4,
    CU_RES_VIEW_FORMAT_SINT_2X8 = 5,
    CU_RES_VIEW_FORMAT_SINT_4X8 = 6,
    CU_RES_VIEW_FORMAT_UINT_1X16 = 7,
    CU_RES_VIEW_FORMAT_UINT_2X16 = 8,
    CU_RES_VIEW_FORMAT_UINT_4X16 = 9,
    CU_RES_VIEW_FORMAT_SINT_1X16 = 10,
    CU_RES_VIEW_FORMAT_SINT_2X16 = 11,
    CU_RES_VIEW_FORMAT_SINT_4X16 = 12,
    CU_RES_VIEW_FORMAT_UINT_1X32 = 13,
    CU_RES_VIEW_FORMAT_UINT_2X32 = 14,
    CU_RES_VIEW_FORMAT_UINT_4X32 = 15,
    CU_RES_VIEW_FORMAT_SINT_1X32 = 16,
    CU_RES_VIEW_FORMAT_SINT_2X32 = 17,
    CU_RES_VIEW_FORMAT_SINT_4X32 = 18,
    CU_RES_VIEW_FORMAT_FLOAT_1X16 = 19,
    CU_RES_VIEW_FORMAT_FLOAT_2X16 = 20,
    CU_RES_VIEW_FORMAT_FLOAT_4X16 = 21,
    CU_RES_VIEW_FORMAT_FLOAT_1X32 = 22,
    CU_RES_VIEW_FORMAT_FLOAT_2X32 = 23,
    CU_RES_VIEW_FORMAT_FLOAT_4X32 = 24,
    CU_RES_VIEW_FORMAT_UNSIGNED_BC1 = 25,
    CU_RES_VIEW_FORMAT_UNSIGNED_BC2 = 26,
    CU_RES_VIEW_FORMAT_UNSIGNED_BC3 = 27,
    CU_RES_VIEW_FORMAT_UNSIGNED_BC4 = 28,
    CU_RES_VIEW_FORMAT_SIGNED_BC4 = 29,
    CU_RES_VIEW_FORMAT_UNSIGNED_BC5 = 30,
    CU_RES_VIEW_FORMAT_SIGNED_BC5 = 31,
    CU_RES_VIEW_FORMAT_UNSIGNED_BC6H = 32,
    CU_RES_VIEW_FORMAT_SIGNED_BC6H = 33,
    CU_RES_VIEW_FORMAT_UNSIGNED_BC7 = 34,
}

c_enum! { CUarraySparseSubresourceType(u32):
    CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_SPARSE_LEVEL = 0,
    CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL = 1,
}

c_record! { struct CUDA_RESOURCE_DESC_v1:
    resType: CUresourcetype = set,
    res: CUDA_RESOURCE_DESC_v1_res = set,
    flags: u32 = set,
}

c_record! { union CUDA_RESOURCE_DESC_v1_res:
    array: CUDA_RESOURCE_DESC_v1_res_array = set,
    mipmap: CUDA_RESOURCE_DESC_v1_res_mipmap = set,
    linear: CUDA_RESOURCE_DESC_v1_res_linear = set,
    pitch2D: CUDA_RESOURCE_DESC_v1_res_pitch2D = set,
    reserved: CUDA_RESOURCE_DESC_v1_res_reserved,
}

c_record! { struct CUDA_RESOURCE_DESC_v1_res_array:
    hArray: CUarray = set,
}

c_record! { struct CUDA_RESOURCE_DESC_v1_res_mipmap:
    hMipmappedArray: CUmipmappedArray = set,
}

c_record! { struct CUDA_RESOURCE_DESC_v1_res_linear:
    devPtr: CUdeviceptr = set,
    format: CUarray_format = set,
    numChannels: u32 = set,
    sizeInBytes: usize = set,
}

c_record! { struct CUDA_RESOURCE_DESC_v1_res_pitch2D:
    devPtr: CUdeviceptr = set,
    format: CUarray_format = set,
    numChannels: u32 = set,
    width: usize = set,
    height: usize = set,
    pitchInBytes: usize = set,
}

c_record! { struct CUDA_RESOURCE_DESC_v1_res_reserved:
    reserved: [i32; 32],
}

c_record! { struct CUDA_TEXTURE_DESC_v1:
    addressMode: [CUaddress_mode; 3] = set,
    filterMode: CUfilter_mode = set,
    flags: u32 = set,
    maxAnisotropy: u32 = set,
    mipmapFilterMode: CUfilter_mode = set,
    mipmapLevelBias: f32 = set,
    minMipmapLevelClamp: f32 = set,
    maxMipmapLevelClamp: f32 = set,
    borderColor: [f32; 4] = set,
    reserved: [i32; 12],
}

c_record! { struct CUDA_RESOURCE_VIEW_DESC_v1:
    format: CUresourceViewFormat = set,
    width: usize = set,
    height: usize = set,
    depth: usize = set,
    firstMipmapLevel: u32 = set,
    lastMipmapLevel: u32 = set,
    firstLayer: u32 = set,
    lastLayer: u32 = set,
    reserved: [u32; 16],
}
