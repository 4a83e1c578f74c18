//! Times the driver's own work: large copies against `memcpy`, a tiny launch, and the start.
//!
//! `cargo run --release -p cardless-capi --example bench_driver`

use std::hint::black_box;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use cardless_abi::*;
use cardless_capi::*;

const SIZE: usize = 256 << 20;
const ROW: usize = 1 << 10;
const PITCH: usize = 1536;
const KERNEL: &std::ffi::CStr = c".version 8.0 .target sm_90 .address_size 64
.visible .entry store(.param .u64 out) { .reg .b64 p; ld.param.u64 p, [out]; st.global.u32 [p], 1; ret; }";

macro_rules! call {
    ($call:expr) => {
        // SAFETY: every pointer is to a local of the right type, or to memory of the size that the call names.
        assert_eq!(unsafe { $call }, CUDA_SUCCESS)
    };
}

fn allocate(size: usize) -> CUdeviceptr {
    let mut address = 0;
    call!(cuMemAlloc_v2(&mut address, size));
    call!(cuMemsetD8_v2(address, 1, size));
    address
}

/// The best of several runs, each with its wait.
fn best(mut work: impl FnMut()) -> Duration {
    let time = |_| {
        let start = Instant::now();
        work();
        call!(cuCtxSynchronize());
        start.elapsed()
    };
    (0..9).map(time).min().unwrap_or_default()
}

fn main() {
    let start = Instant::now();
    let (mut ours, mut theirs, mut module, mut function) = Default::default();
    call!(cuInit(0));
    call!(cuCtxCreate_v2(&mut ours, 0, 0));
    call!(cuModuleLoadData(&mut module, KERNEL.as_ptr().cast()));
    call!(cuModuleGetFunction(&mut function, module, c"store".as_ptr()));
    let out = allocate(4);
    let launch = || {
        let mut arguments = [(&raw const out).cast_mut().cast()];
        call!(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, CUstream::NULL, arguments.as_mut_ptr(), null_mut()));
    };
    launch();
    call!(cuMemcpyDtoH_v2([0u32].as_mut_ptr().cast(), out, 4));
    println!("cuInit to the first result       {:8.2?}", start.elapsed());

    let each = |work: &dyn Fn()| best(|| (0..10_000).for_each(|_| work())) / 10_000;
    println!("launch and cuCtxSynchronize      {:8.2?}", each(&|| (launch(), call!(cuCtxSynchronize())).0));
    println!("launch, one wait for 10,000      {:8.2?}", each(&launch));
    println!("allocate, clear and free 4 KiB   {:8.2?}", each(&|| call!(cuMemFree_v2(allocate(4096)))));

    let source = allocate(SIZE / ROW * PITCH);
    call!(cuCtxSynchronize());
    call!(cuCtxCreate_v2(&mut theirs, 0, 1));
    let target = allocate(SIZE / ROW * PITCH);
    let (host, mut other) = (vec![1u8; SIZE], vec![2u8; SIZE]);
    let memcpy = best(|| black_box(&mut other).copy_from_slice(black_box(&host)));
    println!("256 MiB, memcpy                  {memcpy:8.2?}");
    let rows = CUDA_MEMCPY3D_PEER::default().WidthInBytes(ROW).Height(512).Depth(SIZE / ROW / 512);
    let rows = rows.srcMemoryType(CU_MEMORYTYPE_DEVICE).srcDevice(source).srcContext(ours).srcPitch(PITCH);
    let rows = rows.dstMemoryType(CU_MEMORYTYPE_DEVICE).dstDevice(target).dstContext(theirs).dstPitch(PITCH);
    let copies = [
        ("host to device", best(|| call!(cuMemcpyHtoD_v2(target, host.as_ptr().cast(), SIZE)))),
        ("device to host", best(|| call!(cuMemcpyDtoH_v2(other.as_mut_ptr().cast(), target, SIZE)))),
        ("peer, contiguous", best(|| call!(cuMemcpyPeer(target, theirs, source, ours, SIZE)))),
        ("peer, rows of 1 KiB", best(|| call!(cuMemcpy3DPeer(&rows)))),
    ];
    for (name, time) in copies {
        println!("256 MiB, {name:23} {time:8.2?}  {:.2} x memcpy", time.as_secs_f64() / memcpy.as_secs_f64());
    }
}
