// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __texture_functions {
    ($($rows:tt)*) => { $crate::__deliver_functions! { $($rows)*
        cuDeviceGetTexture1DLinearMaxWidth(maxWidthInElements: *mut usize, format: CUarray_format, numChannels: u32, dev: CUdevice) = cuDeviceGetTexture1DLinearMaxWidth in texture since 11010;
        cuModuleGetSurfRef(pSurfRef: *mut CUsurfref, hmod: CUmodule, name: *const c_char) = cuModuleGetSurfRef in texture since 3000;
        cuModuleGetTexRef(pTexRef: *mut CUtexref, hmod: CUmodule, name: *const c_char) = cuModuleGetTexRef in texture since 2000;
        cuParamSetTexRef(hfunc: CUfunction, texunit: i32, hTexRef: CUtexref) = cuParamSetTexRef in texture since 2000;
        cuSurfObjectCreate(pSurfObject: *mut CUsurfObject, pResDesc: *const CUDA_RESOURCE_DESC) = cuSurfObjectCreate in texture since 5000;
        cuSurfObjectDestroy(surfObject: CUsurfObject) = cuSurfObjectDestroy in texture since 5000;
        cuSurfObjectGetResourceDesc(pResDesc: *mut CUDA_RESOURCE_DESC, surfObject: CUsurfObject) = cuSurfObjectGetResourceDesc in texture since 5000;
        cuSurfRefGetArray(phArray: *mut CUarray, hSurfRef: CUsurfref) = cuSurfRefGetArray in texture since 3000;
        cuSurfRefSetArray(hSurfRef: CUsurfref, hArray: CUarray, Flags: u32) = cuSurfRefSetArray in texture since 3000;
        cuTexObjectCreate(pTexObject: *mut CUtexObject, pResDesc: *const CUDA_RESOURCE_DESC, pTexDesc: *const CUDA_TEXTURE_DESC, pResViewDesc: *const CUDA_RESOURCE_VIEW_DESC) = cuTexObjectCreate in texture since 5000;
        cuTexObjectDestroy(texObject: CUtexObject) = cuTexObjectDestroy in texture since 5000;
        cuTexObjectGetResourceDesc(pResDesc: *mut CUDA_RESOURCE_DESC, texObject: CUtexObject) = cuTexObjectGetResourceDesc in texture since 5000;
        cuTexObjectGetResourceViewDesc(pResViewDesc: *mut CUDA_RESOURCE_VIEW_DESC, texObject: CUtexObject) = cuTexObjectGetResourceViewDesc in texture since 5000;
        cuTexObjectGetTextureDesc(pTexDesc: *mut CUDA_TEXTURE_DESC, texObject: CUtexObject) = cuTexObjectGetTextureDesc in texture since 5000;
        cuTexRefCreate(pTexRef: *mut CUtexref) = cuTexRefCreate in texture since 2000;
        cuTexRefDestroy(hTexRef: CUtexref) = cuTexRefDestroy in texture since 2000;
        cuTexRefGetAddress(pdptr: *mut CUdeviceptr_v1, hTexRef: CUtexref) = cuTexRefGetAddress in texture since 2000;
        cuTexRefGetAddressMode(pam: *mut CUaddress_mode, hTexRef: CUtexref, dim: i32) = cuTexRefGetAddressMode in texture since 2000;
        cuTexRefGetAddress_v2(pdptr: *mut CUdeviceptr, hTexRef: CUtexref) = cuTexRefGetAddress in texture since 3020;
        cuTexRefGetArray(phArray: *mut CUarray, hTexRef: CUtexref) = cuTexRefGetArray in texture since 2000;
        cuTexRefGetBorderColor(pBorderColor: *mut f32, hTexRef: CUtexref) = cuTexRefGetBorderColor in texture since 8000;
        cuTexRefGetFilterMode(pfm: *mut CUfilter_mode, hTexRef: CUtexref) = cuTexRefGetFilterMode in texture since 2000;
        cuTexRefGetFlags(pFlags: *mut u32, hTexRef: CUtexref) = cuTexRefGetFlags in texture since 2000;
        cuTexRefGetFormat(pFormat: *mut CUarray_format, pNumChannels: *mut i32, hTexRef: CUtexref) = cuTexRefGetFormat in texture since 2000;
        cuTexRefGetMaxAnisotropy(pmaxAniso: *mut i32, hTexRef: CUtexref) = cuTexRefGetMaxAnisotropy in texture since 5000;
        cuTexRefGetMipmapFilterMode(pfm: *mut CUfilter_mode, hTexRef: CUtexref) = cuTexRefGetMipmapFilterMode in texture since 5000;
        cuTexRefGetMipmapLevelBias(pbias: *mut f32, hTexRef: CUtexref) = cuTexRefGetMipmapLevelBias in texture since 5000;
        cuTexRefGetMipmapLevelClamp(pminMipmapLevelClamp: *mut f32, pmaxMipmapLevelClamp: *mut f32, hTexRef: CUtexref) = cuTexRefGetMipmapLevelClamp in texture since 5000;
        cuTexRefGetMipmappedArray(phMipmappedArray: *mut CUmipmappedArray, hTexRef: CUtexref) = cuTexRefGetMipmappedArray in texture since 5000;
        cuTexRefSetAddress(ByteOffset: *mut u32, hTexRef: CUtexref, dptr: CUdeviceptr_v1, bytes: u32) = cuTexRefSetAddress in texture since 2000;
        cuTexRefSetAddress2D(hTexRef: CUtexref, desc: *const CUDA_ARRAY_DESCRIPTOR_v1, dptr: CUdeviceptr_v1, Pitch: u32) = cuTexRefSetAddress2D in texture since 2020;
        cuTexRefSetAddress2D_v2(hTexRef: CUtexref, desc: *const CUDA_ARRAY_DESCRIPTOR, dptr: CUdeviceptr, Pitch: usize) = cuTexRefSetAddress2D in texture since 3020;
        cuTexRefSetAddress2D_v3(hTexRef: CUtexref, desc: *const CUDA_ARRAY_DESCRIPTOR, dptr: CUdeviceptr, Pitch: usize) = cuTexRefSetAddress2D in texture since 4010;
        cuTexRefSetAddressMode(hTexRef: CUtexref, dim: i32, am: CUaddress_mode) = cuTexRefSetAddressMode in texture since 2000;
        cuTexRefSetAddress_v2(ByteOffset: *mut usize, hTexRef: CUtexref, dptr: CUdeviceptr, bytes: usize) = cuTexRefSetAddress in texture since 3020;
        cuTexRefSetArray(hTexRef: CUtexref, hArray: CUarray, Flags: u32) = cuTexRefSetArray in texture since 2000;
        cuTexRefSetBorderColor(hTexRef: CUtexref, pBorderColor: *mut f32) = cuTexRefSetBorderColor in texture since 8000;
        cuTexRefSetFilterMode(hTexRef: CUtexref, fm: CUfilter_mode) = cuTexRefSetFilterMode in texture since 2000;
        cuTexRefSetFlags(hTexRef: CUtexref, Flags: u32) = cuTexRefSetFlags in texture since 2000;
        cuTexRefSetFormat(hTexRef: CUtexref, fmt: CUarray_format, NumPackedComponents: i32) = cuTexRefSetFormat in texture since 2000;
        cuTexRefSetMaxAnisotropy(hTexRef: CUtexref, maxAniso: u32) = cuTexRefSetMaxAnisotropy in texture since 5000;
        cuTexRefSetMipmapFilterMode(hTexRef: CUtexref, fm: CUfilter_mode) = cuTexRefSetMipmapFilterMode in texture since 5000;
        cuTexRefSetMipmapLevelBias(hTexRef: CUtexref, bias: f32) = cuTexRefSetMipmapLevelBias in texture since 5000;
        cuTexRefSetMipmapLevelClamp(hTexRef: CUtexref, minMipmapLevelClamp: f32, maxMipmapLevelClamp: f32) = cuTexRefSetMipmapLevelClamp in texture since 5000;
        cuTexRefSetMipmappedArray(hTexRef: CUtexref, hMipmappedArray: CUmipmappedArray, Flags: u32) = cuTexRefSetMipmappedArray in texture since 5000;
    } };
}
