//! What follows from the compute capability, and from a kernel's registers.

use std::ffi::CString;
use std::ptr::null_mut;

use crate::support::*;

fn start() {
    ok!(cuInit(0));
    ok!(cuCtxSetCurrent(get!(cuDevicePrimaryCtxRetain(0))));
}

/// A kernel whose loop carries so many values.
fn carrying(values: usize, directives: &str) -> CString {
    let each = |line: &dyn Fn(usize) -> String| (0..values).map(line).collect::<String>();
    let loads = each(&|at| format!("ld.global.u32 %v{at}, [p + {}];", 4 * at));
    let steps = each(&|at| format!("mad.lo.u32 %v{at}, %v{at}, 3, %v{};", (at + 1) % values));
    let stores = each(&|at| format!("st.global.u32 [p + {}], %v{at};", 4 * at));
    let text = format!(
        ".version 8.0\n.target sm_75\n.address_size 64\n.entry k(.param .u64 data, .param .u32 rounds) {directives} {{
        .reg .b32 %v<{values}>, n; .reg .b64 p; .reg .pred more;
        ld.param.u64 p, [data]; mov.u32 n, %tid.x; mad.wide.u32 p, n, {}, p; ld.param.u32 n, [rounds]; {loads}
        again: {steps} sub.u32 n, n, 1; setp.ne.u32 more, n, 0; @more bra again; {stores} }}",
        4 * values
    );
    CString::new(text).unwrap()
}

fn function(text: &CString) -> CUfunction {
    get!(cuModuleGetFunction(get!(cuModuleLoadData(text.as_ptr().cast())), c"k".as_ptr()))
}

fn launch(function: CUfunction, threads: u32) -> CUresult {
    let (mut data, mut rounds) = (upload(&vec![0; 1 << 20]), 1u32);
    let mut arguments = [(&raw mut data).cast(), (&raw mut rounds).cast()];
    unsafe { cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, CUstream::NULL, arguments.as_mut_ptr(), null_mut()) }
}

#[test]
fn registers_limit_a_block_and_occupancy_unless_the_assembler_was_bounded() {
    in_own_process(&[("PATH", "")], || {
        start();
        let hungry = function(&carrying(112, ""));
        assert_eq!(
            [1024, 512].map(|threads| launch(hungry, threads)),
            [CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, CUDA_SUCCESS]
        );
        assert!((65..=112).contains(&get!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_NUM_REGS, hungry))));
        assert!((512..1024).contains(&get!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, hungry))));
        assert_eq!(get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(hungry, 512, 0)), 1);

        let (mut option, mut value) = (CU_JIT_MAX_REGISTERS, std::ptr::without_provenance_mut(64));
        let capped = get!(cuModuleLoadDataEx(carrying(112, "").as_ptr().cast(), 1, &mut option, &mut value));
        let capped = get!(cuModuleGetFunction(capped, c"k".as_ptr()));
        let bounded = [carrying(112, ".maxntid 1024"), carrying(112, ".maxnreg 64"), carrying(56, "")];
        for function in bounded.iter().map(function).chain([capped]) {
            assert_eq!(launch(function, 1024), CUDA_SUCCESS);
        }
        ok!(cuCtxSynchronize());
    });
}

#[test]
fn limits_and_targets_follow_the_capability() {
    let stderr = in_own_process(&[("CARDLESS_COMPUTE_CAPABILITY", "8.6"), ("PATH", "")], || {
        start();
        let attributes = [
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        ];
        assert_eq!(attributes.map(|attribute| get!(cuDeviceGetAttribute(attribute, 0))), [6, 1536, 99 << 10]);
        let small = function(&carrying(1, ""));
        let resident = [32, 512].map(|threads| get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(small, threads, 0)));
        assert_eq!(resident, [16, 3]);
        gives!(
            CUDA_ERROR_INVALID_VALUE,
            cuFuncSetAttribute(small, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100 << 10)
        );
        let newer = CString::new(format!("{HEADER}.entry k() {{}}")).unwrap();
        gives!(CUDA_ERROR_INVALID_PTX, cuModuleLoadData(&mut Default::default(), newer.as_ptr().cast()));
    });
    assert!(stderr.is_none_or(|text| text.contains("--compute-capability 9.0")));
}
