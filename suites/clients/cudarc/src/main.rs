//! cudarc: NVRTC, streams that it orders by events, graphs, unified memory and two devices, against the host.

use std::error::Error;
use std::sync::Arc;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaModule, CudaSlice, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::compile_ptx;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const COUNT: usize = 4096;
const GRID: LaunchConfig = LaunchConfig { grid_dim: (16, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 1024 };
const LINE: Line = Line { slope: 2.0, offset: 1.0 };

#[repr(C)]
struct Line {
    slope: f32,
    offset: f32,
}

// SAFETY: the kernels declare the same struct.
unsafe impl DeviceRepr for Line {}

/// What comes of applying `LINE` so many `times` to 0, 1, 2 and so on. Every step is exact.
fn on_host(times: usize) -> Vec<f32> {
    (0..COUNT).map(|i| (0..times).fold(i as f32, |value, _| LINE.slope * value + LINE.offset)).collect()
}

fn open(ordinal: usize) -> Result<(Arc<CudaContext>, Arc<CudaModule>)> {
    let context = CudaContext::new(ordinal)?;
    let module = context.load_module(compile_ptx(include_str!("kernels.cu"))?)?;
    Ok((context, module))
}

fn apply(module: &Arc<CudaModule>, stream: &CudaStream, values: &mut CudaSlice<f32>) -> Result {
    // SAFETY: the arguments are the kernel's, and there is a value for each thread.
    unsafe { stream.launch_builder(&module.load_function("apply")?).arg(&LINE).arg(values).launch(GRID) }?;
    Ok(())
}

fn streams_and_devices() -> Result {
    let (context, module) = open(0)?;
    let stream = context.default_stream();
    let mut values = stream.clone_htod(&on_host(0))?;
    // cudarc orders work only while several streams exist, so these outlive the copy.
    let forks = [stream.fork()?, stream.fork()?];
    for fork in forks.iter().chain(&forks) {
        apply(&module, fork, &mut values)?;
    }
    assert_eq!(stream.clone_dtoh(&values)?, on_host(4));

    let (other, module) = open(CudaContext::device_count()? as usize - 1)?;
    let stream = other.new_stream()?;
    let mut copy = stream.clone_dtod(&values)?;
    apply(&module, &stream, &mut copy)?;
    // SAFETY: the copy below fills it.
    let mut pinned = unsafe { other.alloc_pinned(COUNT) }?;
    stream.memcpy_dtoh(&copy, &mut pinned)?;
    assert_eq!(pinned.as_slice()?, on_host(5));
    Ok(())
}

fn constants_and_unified_memory() -> Result {
    let (context, module) = open(0)?;
    let (stream, weights) = (context.default_stream(), [3, -1, 4, 2]);
    stream.memcpy_htod(&weights.map(i32::to_ne_bytes).concat(), &mut module.get_global("weights", &stream)?)?;
    // SAFETY: it is filled before it is read.
    let mut values = unsafe { context.alloc_unified::<i32>(COUNT, true) }?;
    values.as_mut_slice()?.iter_mut().zip(0..).for_each(|(value, i)| *value = i * i % 1000);
    let (mut total, kernel) = (stream.alloc_zeros::<i32>(1)?, module.load_function("weighted_sum")?);
    // SAFETY: the arguments are the kernel's, and there is a value for each thread.
    unsafe { stream.launch_builder(&kernel).arg(&values).arg(&mut total).launch(GRID) }?;
    let expected: i32 = values.as_slice()?.iter().zip(weights.iter().cycle()).map(|(value, by)| value * by).sum();
    assert_eq!(stream.clone_dtoh(&total)?, [expected]);
    Ok(())
}

fn captured_graph() -> Result {
    let (context, module) = open(0)?;
    // SAFETY: only one stream is used. A capture cannot wait for the events that cudarc would record before it.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream()?;
    let mut values = stream.clone_htod(&on_host(0))?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    apply(&module, &stream, &mut values)?;
    let mut scratch = stream.clone_dtod(&values)?;
    apply(&module, &stream, &mut scratch)?;
    stream.memcpy_dtod(&scratch, &mut values)?;
    drop(scratch);
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags)?.ok_or("nothing was captured")?;
    (0..3).try_for_each(|_| graph.launch())?;
    assert_eq!(stream.clone_dtoh(&values)?, on_host(6));
    Ok(())
}

fn main() -> Result {
    streams_and_devices()?;
    constants_and_unified_memory()?;
    captured_graph()
}
