//! Modules, libraries and the linker.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use crate::support::*;

fn load_library(image: *const c_void) -> CUlibrary {
    get!(cuLibraryLoadData(image, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0))
}

#[test]
fn invalid_ptx_is_located_in_the_error_log_and_on_standard_error() {
    const PLACE: &str = "line 5, column 3";
    let stderr = in_own_process(&[], || {
        let _machine = Machine::new();
        let (text, mut log) = (ptx(".entry kernel() {\n  mull.lo.u32 a, b, c;\n}"), [1 as c_char; 200]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), log.len() as *mut c_void];
        let (options, slots) = (options.as_mut_ptr(), values.as_mut_ptr());
        gives!(
            CUDA_ERROR_INVALID_PTX,
            cuModuleLoadDataEx(&mut CUmodule::default(), text.as_ptr().cast(), 2, options, slots)
        );
        let log = unsafe { CStr::from_ptr(log.as_ptr()) }.to_str().unwrap();
        assert!(log.contains(PLACE) && log.contains("mull"), "{log}");
        assert_eq!(values[1] as usize, log.len());
    });
    assert!(stderr.is_none_or(|text| text.contains(PLACE) && text.contains("CUDA_ERROR_INVALID_PTX")));
}

#[test]
fn a_library_has_globals_in_each_context_and_managed_variables_once() {
    let machine = Machine::new();
    let variables = ".global .u32 own = 10; .global .attribute(.managed) .u32 common = 20;";
    let body = "red.global.add.u32 [own], 1; red.global.add.u32 [common], 1;";
    let library = load_library(ptx(&format!("{variables} {}", Kernel::text(body))).as_ptr().cast());
    let kernel: CUkernel = get!(cuLibraryGetKernel(library, c"kernel".as_ptr()));
    for device in 0..DEVICES {
        machine.select(device);
        (0..=device).for_each(|_| assert_eq!(Kernel(CUfunction(kernel.0)).run(0, 0), CUDA_SUCCESS));
        assert_eq!(word(get!(cuLibraryGetGlobal(null_mut(), library, c"own".as_ptr()))), 11 + device as u32);
    }
    let (common, function) =
        (get!(cuLibraryGetManaged(null_mut(), library, c"common".as_ptr())), get!(cuKernelGetFunction(kernel)));
    assert_eq!(word(common), 30);
    ok!(cuLibraryUnload(library));
    assert_eq!(Kernel(function).try_launch(CUstream::NULL, 0, 0), CUDA_ERROR_INVALID_HANDLE);
    gives!(CUDA_ERROR_INVALID_VALUE, cuMemsetD8_v2(common, 0, 1));
}

#[test]
fn the_linkers_image_loads_anywhere_and_links_again() {
    let _machine = Machine::new();
    let call = Kernel::text(".param .b32 r; call (r), seven; ld.param.b32 v, [r]; st.u32 [a], v;");
    let caller = ptx(&format!(".extern .func (.param .b32 r) seven(); {call}"));
    let callee = ptx(".visible .func (.param .b32 r) seven() { st.param.b32 [r], 7; ret; }");
    let link = |inputs: &[(CUjitInputType, &[u8])]| {
        let (mut linker, mut image, mut size) = (CUlinkState::NULL, null_mut(), 0);
        ok!(cuLinkCreate_v2(0, null_mut(), null_mut(), &mut linker));
        for &(kind, input) in inputs {
            ok!(cuLinkAddData_v2(linker, kind, input.as_ptr() as _, input.len(), null(), 0, null_mut(), null_mut()));
        }
        ok!(cuLinkComplete(linker, &mut image, &mut size));
        let image = unsafe { std::slice::from_raw_parts(image.cast::<u8>(), size) }.to_vec();
        ok!(cuLinkDestroy(linker));
        image
    };
    let part = link(&[(CU_JIT_INPUT_PTX, callee.as_bytes())]);
    let whole = link(&[(CU_JIT_INPUT_PTX, caller.as_bytes_with_nul()), (CU_JIT_INPUT_CUBIN, &part)]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("déjà vu.cubin");
    std::fs::write(&path, &whole).unwrap();
    let modules = [
        get!(cuModuleLoadData(whole.as_ptr().cast())),
        get!(cuModuleLoad(CString::new(path.to_str().unwrap()).unwrap().as_ptr())),
        get!(cuLibraryGetModule(load_library(whole.as_ptr().cast()))),
    ];
    for module in modules {
        let out = allocate(4);
        assert_eq!((Kernel::of(module).run(out, 0), word(out)), (CUDA_SUCCESS, 7));
    }
}

#[test]
fn unloading_waits_for_kernels_and_returns_the_variables_memory() {
    let _machine = Machine::new();
    let out = allocate(4);
    let before: usize = get!(cuMemGetInfo_v2(null_mut()));
    let text = format!(".global .u32 big[100000] = {{8}}; {}", Kernel::text("ld.global.u32 v, [big]; st.u32 [a], v;"));
    let module = get!(cuModuleLoadData(ptx(&text).as_ptr().cast()));
    Kernel::of(module).launch(CUstream::NULL, out, 0);
    ok!(cuModuleUnload(module));
    assert_eq!((word(out), get!(cuMemGetInfo_v2(null_mut()))), (8, before));
    gives!(CUDA_ERROR_INVALID_HANDLE, cuModuleUnload(module));
}

#[test]
fn the_log_holds_the_reasons_for_failures() {
    let _machine = Machine::new();
    let (mut position, mut text, mut size) = (get!(cuLogsCurrent(0)), [0; 1000], 1000);
    gives!(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad(&mut CUmodule::default(), c"missing.ptx".as_ptr()));
    ok!(cuLogsDumpToMemory(&mut position, text.as_mut_ptr(), &mut size, 0));
    let text = unsafe { CStr::from_ptr(text.as_ptr()) }.to_str().unwrap();
    assert!(text.contains("missing.ptx") && text.lines().count() == 1 && text.len() == size, "{text}");
}
