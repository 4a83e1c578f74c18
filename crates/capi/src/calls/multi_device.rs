//! A cooperative launch on several devices at once, which CUDA 13 removed.

use cardless_driver::graph::capture;
use cardless_driver::launch::{KernelLaunch, Shape};

use super::kernel_arguments;
use super::prelude::*;

/// Nothing is launched unless all can be. The grids run apart, and cannot wait for each other.
pub(crate) unsafe fn cuLaunchCooperativeKernelMultiDevice(
    list: List<CUDA_LAUNCH_PARAMS<'_>>,
    count: u32,
    flags: u32,
) -> Result<()> {
    const NO_WAIT_BEFORE: u32 = CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_PRE_LAUNCH_SYNC;
    const NO_WAIT_AFTER: u32 = CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC;
    check_flags(flags, NO_WAIT_BEFORE | NO_WAIT_AFTER)?;
    require!((1..=Device::all().len()).contains(&(count as usize)), "there are not {count} devices to launch on");
    // SAFETY: the program's promise.
    let list = unsafe { list.get(count as usize) }?;
    let (mut streams, mut launches) = (Vec::<Arc<Stream>>::new(), Vec::new());
    let sizes = |each: &CUDA_LAUNCH_PARAMS| {
        (
            [each.gridDimX, each.gridDimY, each.gridDimZ],
            [each.blockDimX, each.blockDimY, each.blockDimZ],
            each.sharedMemBytes,
        )
    };
    for each in list {
        let stream = Stream::get(Handle(each.hStream.0 as u64))?;
        capture::forbid(&stream)?;
        if streams.iter().any(|other| other.context().device() == stream.context().device()) {
            return Err(Error::new(CUDA_ERROR_INVALID_DEVICE, "two of the streams are on one device"));
        }
        require!(sizes(each) == sizes(&list[0]), "the launches differ in their sizes");
        let (function, (grid, block, shared_bytes)) =
            (objects::function(each.function, || Ok(stream.context().clone()))?, sizes(each));
        // SAFETY: the program's promise.
        let arguments = unsafe { kernel_arguments(&function, each.kernelParams, std::ptr::null_mut()) }?;
        launches.push(KernelLaunch::new(
            function,
            Shape { is_cooperative: true, ..Shape::new(grid, block, shared_bytes) },
            arguments,
        )?);
        streams.push(stream);
    }
    let join_unless = |flag| if flags & flag == 0 { submit::join(&streams) } else { Ok(()) };
    join_unless(NO_WAIT_BEFORE)?;
    streams.iter().zip(launches).try_for_each(|(stream, launch)| submit::launch(stream, launch))?;
    join_unless(NO_WAIT_AFTER)
}
