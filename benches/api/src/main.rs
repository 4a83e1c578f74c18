//! Times the safe API against the same calls from C, and from `cudarc` where it has them, on the system's driver.
//!
//!     CUDA_INCLUDE=/usr/local/cuda/include cargo run --release --manifest-path benches/api/Cargo.toml

mod timing;

use std::sync::Arc;

use cardless::sys::{CUDA_SUCCESS, CUdeviceptr, CUfunction, CUgraphExec, CUresult, CUstream, CUtexref};
use cardless::{Buffer, Driver, Graph, LaunchConfig, Module, Stream, Volume};
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, PushKernelArg};
use timing::compare;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const KERNELS: &str = include_str!("../../../crates/cardless/examples/kernels.ptx");
const THREADS: u32 = 32;
const SHORT_CALLS: usize = 200;

unsafe extern "C" {
    fn c_open();
    fn c_launch(count: usize, stream: CUstream, scale: CUfunction, input: CUdeviceptr, output: CUdeviceptr)
    -> CUresult;
    fn c_rebind(
        count: usize,
        stream: CUstream,
        fetch: CUfunction,
        image: CUtexref,
        inputs: &[CUdeviceptr; 2],
        output: CUdeviceptr,
    ) -> CUresult;
    fn c_copy(
        count: usize,
        stream: CUstream,
        from: CUdeviceptr,
        to: CUdeviceptr,
        pitch: usize,
        size: &[usize; 3],
    ) -> CUresult;
    fn c_replay(count: usize, stream: CUstream, graph: CUgraphExec) -> CUresult;
}

/// All three ways queue on one stream, which `cudarc` owns.
struct Bench {
    module: Module,
    stream: Stream,
    cudarc: Cudarc,
}

struct Cudarc {
    stream: Arc<CudaStream>,
    scale: CudaFunction,
}

impl Cudarc {
    fn scale(&self, input: &CudaSlice<f32>, output: &mut CudaSlice<f32>) -> Result<()> {
        let config =
            cudarc::driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: both slices hold a float for each thread.
        unsafe {
            self.stream.launch_builder(&self.scale).arg(input).arg(output).arg(&2.0f32).arg(&THREADS).launch(config)
        }?;
        Ok(())
    }

    fn slice(&self) -> Result<CudaSlice<f32>> {
        Ok(self.stream.alloc_zeros(THREADS as usize)?)
    }
}

impl Bench {
    fn new() -> Result<Self> {
        let context = Driver::best()?.device(0)?.primary_context()?;
        let other = CudaContext::new(0)?;
        // SAFETY: there is only one stream. This is `cudarc` at its fastest, with no events around a launch.
        unsafe { other.disable_event_tracking() };
        let cudarc =
            Cudarc { stream: other.new_stream()?, scale: other.load_module(KERNELS.into())?.load_function("scale")? };
        // SAFETY: the driver is loaded, and `Bench` drops the stream's owner last.
        let stream = unsafe {
            c_open();
            Stream::from_raw(&context, CUstream(cudarc.stream.cu_stream().addr()))
        };
        Ok(Self { module: Module::load(&context, KERNELS)?, stream, cudarc })
    }

    fn buffer(&self) -> Result<Buffer<f32>> {
        Ok(Buffer::zeroed(&self.stream, THREADS as usize)?)
    }

    fn finish_c(&self, status: CUresult) -> Result<()> {
        if status == CUDA_SUCCESS { Ok(self.stream.synchronize()?) } else { Err(format!("C: {status:?}").into()) }
    }

    fn repeat(&self, count: usize, call: impl FnMut(usize) -> Result<()>) -> Result<()> {
        (0..count).try_for_each(call)?;
        Ok(self.stream.synchronize()?)
    }

    /// Checks that a kernel launched here can work on memory that `cudarc` owns.
    fn share_memory(&self) -> Result<()> {
        let slice = self.cudarc.stream.clone_htod(&[1.0f32, 2.0])?;
        let (address, mut output) = (slice.device_ptr(&self.cudarc.stream).0, self.buffer()?);
        // SAFETY: the slice outlives the buffer, and both libraries use one stream.
        unsafe {
            let input = Buffer::<f32>::from_raw(self.stream.context(), address, 2);
            self.stream.launch(&self.module.kernel("scale")?, one_block(), (&input, &mut output, 3.0f32, 2u32))?;
        }
        assert_eq!(self.stream.read(output.slice(..2))?, [3.0, 6.0]);
        Ok(())
    }

    fn launch(&self) -> Result<()> {
        let (stream, scale, input, mut output) =
            (&self.stream, self.module.kernel("scale")?, self.buffer()?, self.buffer()?);
        let (from, to, other_input, mut other_output) =
            (input.as_raw(), output.as_raw(), self.cudarc.slice()?, self.cudarc.slice()?);
        // SAFETY: each buffer holds a float for each thread.
        let mut c = |count| self.finish_c(unsafe { c_launch(count, stream.as_raw(), scale.as_raw(), from, to) });
        // SAFETY: as above.
        let mut launch = |_| Ok(unsafe { stream.launch(&scale, one_block(), (&input, &mut output, 2.0f32, THREADS)) }?);
        let mut cudarc = |count| self.repeat(count, |_| self.cudarc.scale(&other_input, &mut other_output));
        compare("Launch", SHORT_CALLS, &mut [&mut c, &mut |count| self.repeat(count, &mut launch), &mut cudarc])
    }

    fn rebind_and_launch(&self) -> Result<()> {
        let (stream, fetch, image) = (&self.stream, self.module.kernel("fetch_index")?, self.module.texture("image")?);
        let (inputs, mut output) = ([self.buffer()?, self.buffer()?], self.buffer()?);
        let (from, to) = (inputs.each_ref().map(Buffer::as_raw), output.as_raw());
        // SAFETY: each buffer holds a float for each thread.
        let mut c = |count| {
            self.finish_c(unsafe { c_rebind(count, stream.as_raw(), fetch.as_raw(), image.as_raw(), &from, to) })
        };
        let mut rebind = |turn: usize| {
            let offset = image.bind_buffer(&inputs[turn % 2])?.texels() as u32;
            // SAFETY: as above.
            Ok(unsafe { stream.launch(&fetch, one_block(), (&mut output, offset)) }?)
        };
        compare("Rebind and launch", SHORT_CALLS, &mut [&mut c, &mut |count| self.repeat(count, &mut rebind)])
    }

    fn copy(&self, name: &str, calls: usize, size: [usize; 3]) -> Result<()> {
        let (stream, extent) = (&self.stream, (size[0], size[1], size[2]));
        let (source, mut target) = (Volume::<f32>::zeroed(stream, extent)?, Volume::zeroed(stream, extent)?);
        let (from, to, pitch) = (source.as_raw(), target.as_raw(), source.pitch());
        // SAFETY: both volumes have this size and pitch.
        let mut c = |count| self.finish_c(unsafe { c_copy(count, stream.as_raw(), from, to, pitch, &size) });
        let mut copy = |_| Ok(stream.copy(source.view(.., .., ..size[2]), target.view_mut(.., .., ..size[2]))?);
        compare(name, calls, &mut [&mut c, &mut |count| self.repeat(count, &mut copy)])
    }

    /// The graph allocates, runs two kernels and frees.
    fn replay(&self) -> Result<()> {
        let (stream, scale, mut values) = (&self.stream, self.module.kernel("scale")?, self.buffer()?);
        let mut graph = Graph::capture(stream.context(), |stream| {
            let mut scratch = stream.allocate::<f32>(THREADS as usize)?;
            // SAFETY: each buffer holds a float for each thread.
            unsafe {
                stream.launch(&scale, one_block(), (&values, &mut scratch, 2.0f32, THREADS))?;
                stream.launch(&scale, one_block(), (&scratch, &mut values, 2.0f32, THREADS))
            }
        })?;

        let (other, mut other_values) = (&self.cudarc, self.cudarc.slice()?);
        other.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        // SAFETY: the first kernel writes all of it.
        let mut scratch = unsafe { other.stream.alloc(THREADS as usize) }?;
        other.scale(&other_values, &mut scratch)?;
        other.scale(&scratch, &mut other_values)?;
        drop(scratch);
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
        let other_graph = other.stream.end_capture(flags)?.ok_or("cudarc captured nothing")?;

        let raw = graph.as_raw();
        // SAFETY: the graph is alive.
        let mut c = |count| self.finish_c(unsafe { c_replay(count, stream.as_raw(), raw) });
        let mut safe = |count| self.repeat(count, |_| Ok(stream.launch_graph(&mut graph)?));
        let mut cudarc = |count| self.repeat(count, |_| Ok(other_graph.launch()?));
        compare("Graph replay", SHORT_CALLS, &mut [&mut c, &mut safe, &mut cudarc])
    }
}

fn one_block() -> LaunchConfig {
    LaunchConfig::new(1, THREADS as usize)
}

fn main() -> Result<()> {
    let bench = Bench::new()?;
    let device = bench.stream.context().device();
    println!("{}, {} driver for CUDA {:?}\n", device.name()?, device.driver().vendor(), device.driver().version()?);
    bench.share_memory()?;
    timing::print_heading();
    bench.launch()?;
    bench.rebind_and_launch()?;
    bench.copy("3D copy, 4 KiB", SHORT_CALLS, [16, 16, 4])?;
    bench.copy("3D copy, 256 MiB", 4, [512, 512, 256])?;
    bench.replay()
}
