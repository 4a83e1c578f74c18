// Written by tools/abi/generate.py. Do not edit.

#[doc(hidden)]
#[macro_export]
macro_rules! __module_functions {
    ($($rows:tt)*) => { $crate::__pool_functions! { $($rows)*
        cuKernelGetAttribute(pi: *mut i32, attrib: CUfunction_attribute, kernel: CUkernel, dev: CUdevice) = cuKernelGetAttribute in module since 12000;
        cuKernelGetFunction(pFunc: *mut CUfunction, kernel: CUkernel) = cuKernelGetFunction in module since 12000;
        cuKernelGetLibrary(pLib: *mut CUlibrary, kernel: CUkernel) = cuKernelGetLibrary in module since 12050;
        cuKernelGetName(name: *mut *const c_char, hfunc: CUkernel) = cuKernelGetName in module since 12030;
        cuKernelGetParamInfo(kernel: CUkernel, paramIndex: usize, paramOffset: *mut usize, paramSize: *mut usize) = cuKernelGetParamInfo in module since 12040;
        cuKernelSetAttribute(attrib: CUfunction_attribute, val: i32, kernel: CUkernel, dev: CUdevice) = cuKernelSetAttribute in module since 12000;
        cuKernelSetCacheConfig(kernel: CUkernel, config: CUfunc_cache, dev: CUdevice) = cuKernelSetCacheConfig in module since 12000;
        cuLibraryEnumerateKernels(kernels: *mut CUkernel, numKernels: u32, lib: CUlibrary) = cuLibraryEnumerateKernels in module since 12040;
        cuLibraryGetGlobal(dptr: *mut CUdeviceptr, bytes: *mut usize, library: CUlibrary, name: *const c_char) = cuLibraryGetGlobal in module since 12000;
        cuLibraryGetKernel(pKernel: *mut CUkernel, library: CUlibrary, name: *const c_char) = cuLibraryGetKernel in module since 12000;
        cuLibraryGetKernelCount(count: *mut u32, lib: CUlibrary) = cuLibraryGetKernelCount in module since 12040;
        cuLibraryGetManaged(dptr: *mut CUdeviceptr, bytes: *mut usize, library: CUlibrary, name: *const c_char) = cuLibraryGetManaged in module since 12000;
        cuLibraryGetModule(pMod: *mut CUmodule, library: CUlibrary) = cuLibraryGetModule in module since 12000;
        cuLibraryGetUnifiedFunction(fptr: *mut *mut c_void, library: CUlibrary, symbol: *const c_char) = cuLibraryGetUnifiedFunction in module since 12000;
        cuLibraryLoadData(library: *mut CUlibrary, code: *const c_void, jitOptions: *mut CUjit_option, jitOptionsValues: *mut *mut c_void, numJitOptions: u32, libraryOptions: *mut CUlibraryOption, libraryOptionValues: *mut *mut c_void, numLibraryOptions: u32) = cuLibraryLoadData in module since 12000;
        cuLibraryLoadFromFile(library: *mut CUlibrary, fileName: *const c_char, jitOptions: *mut CUjit_option, jitOptionsValues: *mut *mut c_void, numJitOptions: u32, libraryOptions: *mut CUlibraryOption, libraryOptionValues: *mut *mut c_void, numLibraryOptions: u32) = cuLibraryLoadFromFile in module since 12000;
        cuLibraryUnload(library: CUlibrary) = cuLibraryUnload in module since 12000;
        cuLinkAddData(state: CUlinkState, r#type: CUjitInputType, data: *mut c_void, size: usize, name: *const c_char, numOptions: u32, options: *mut CUjit_option, optionValues: *mut *mut c_void) = cuLinkAddData in module since 5050;
        cuLinkAddData_v2(state: CUlinkState, r#type: CUjitInputType, data: *mut c_void, size: usize, name: *const c_char, numOptions: u32, options: *mut CUjit_option, optionValues: *mut *mut c_void) = cuLinkAddData in module since 6050;
        cuLinkAddFile(state: CUlinkState, r#type: CUjitInputType, path: *const c_char, numOptions: u32, options: *mut CUjit_option, optionValues: *mut *mut c_void) = cuLinkAddFile in module since 5050;
        cuLinkAddFile_v2(state: CUlinkState, r#type: CUjitInputType, path: *const c_char, numOptions: u32, options: *mut CUjit_option, optionValues: *mut *mut c_void) = cuLinkAddFile in module since 6050;
        cuLinkComplete(state: CUlinkState, cubinOut: *mut *mut c_void, sizeOut: *mut usize) = cuLinkComplete in module since 5050;
        cuLinkCreate(numOptions: u32, options: *mut CUjit_option, optionValues: *mut *mut c_void, stateOut: *mut CUlinkState) = cuLinkCreate in module since 5050;
        cuLinkCreate_v2(numOptions: u32, options: *mut CUjit_option, optionValues: *mut *mut c_void, stateOut: *mut CUlinkState) = cuLinkCreate in module since 6050;
        cuLinkDestroy(state: CUlinkState) = cuLinkDestroy in module since 5050;
        cuModuleEnumerateFunctions(functions: *mut CUfunction, numFunctions: u32, r#mod: CUmodule) = cuModuleEnumerateFunctions in module since 12040;
        cuModuleGetFunction(hfunc: *mut CUfunction, hmod: CUmodule, name: *const c_char) = cuModuleGetFunction in module since 2000;
        cuModuleGetFunctionCount(count: *mut u32, r#mod: CUmodule) = cuModuleGetFunctionCount in module since 12040;
        cuModuleGetGlobal(dptr: *mut CUdeviceptr_v1, bytes: *mut u32, hmod: CUmodule, name: *const c_char) = cuModuleGetGlobal in module since 2000;
        cuModuleGetGlobal_v2(dptr: *mut CUdeviceptr, bytes: *mut usize, hmod: CUmodule, name: *const c_char) = cuModuleGetGlobal in module since 3020;
        cuModuleGetLoadingMode(mode: *mut CUmoduleLoadingMode) = cuModuleGetLoadingMode in module since 11070;
        cuModuleLoad(module: *mut CUmodule, fname: *const c_char) = cuModuleLoad in module since 2000;
        cuModuleLoadData(module: *mut CUmodule, image: *const c_void) = cuModuleLoadData in module since 2000;
        cuModuleLoadDataEx(module: *mut CUmodule, image: *const c_void, numOptions: u32, options: *mut CUjit_option, optionValues: *mut *mut c_void) = cuModuleLoadDataEx in module since 2010;
        cuModuleLoadFatBinary(module: *mut CUmodule, fatCubin: *const c_void) = cuModuleLoadFatBinary in module since 2000;
        cuModuleUnload(hmod: CUmodule) = cuModuleUnload in module since 2000;
    } };
}
