//! Launching kernels.

use cardless_driver::graph::capture;
use cardless_driver::launch::{Arguments, KernelLaunch, Shape};
use cardless_driver::module::Function;
use cardless_driver::stream::Event;

use super::cuEventRecord;
use super::prelude::*;

/// An `extra` list holds two settings. One much longer has lost its end.
const MAX_EXTRA_SETTINGS: usize = 16;
/// Versions after 13.0 add attributes. The card's driver ignores those that it does not know.
const NEWEST_ATTRIBUTE: u32 = 127;

/// Copies a kernel's arguments from either of the two forms in which C gives them.
///
/// # Safety
/// `pointers` is null or has a valid pointer for each parameter. `extra` is null or a list as `cuLaunchKernel` takes.
pub(crate) unsafe fn kernel_arguments(
    function: &Function,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result<Arguments> {
    let info = function.info();
    let mut arguments = Arguments::from_elem(0, info.parameter_bytes as usize);
    // SAFETY: the caller's promise.
    let packed = unsafe { packed_arguments(extra) }?;
    if let Some(packed) = packed {
        require!(pointers.is_null(), "the arguments are given both in kernelParams and in extra");
        require!(!packed.is_empty() || arguments.is_empty(), "the buffer of arguments is empty");
        check_packed_size(function, packed.len())?;
        arguments[..packed.len()].copy_from_slice(packed);
        return Ok(arguments);
    }
    let count = info.parameters.len();
    require!(count == 0 || !pointers.is_null(), "kernel `{}` has {count} parameters, but none is given", info.name);
    for (index, parameter) in info.parameters.iter().enumerate() {
        // SAFETY: the list has a pointer for each parameter.
        let value = unsafe { pointers.add(index).read_unaligned() };
        require!(!value.is_null(), "kernelParams[{index}] is null");
        let place = &mut arguments[parameter.offset as usize..][..parameter.bytes as usize];
        // SAFETY: the pointer is to a value of the parameter's size.
        unsafe { value.cast::<u8>().copy_to_nonoverlapping(place.as_mut_ptr(), place.len()) };
    }
    Ok(arguments)
}

/// Too few bytes pass, as on the card, and the rest are zero.
pub(super) fn check_packed_size(function: &Function, size: usize) -> Result<()> {
    let expected = function.info().parameter_bytes as usize;
    if size > expected {
        let message = format!("kernel `{}` has {expected} bytes of parameters, not {size}", function.name());
        return Err(Error::new(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, message));
    }
    Ok(())
}

/// # Safety
/// As for [`kernel_arguments`].
unsafe fn packed_arguments<'a>(extra: *mut *mut c_void) -> Result<Option<&'a [u8]>> {
    if extra.is_null() {
        return Ok(None);
    }
    let (mut buffer, mut size) = (std::ptr::null_mut::<u8>(), 0);
    // SAFETY: the list is pairs of a key and a value up to its end mark, and the values are as their keys say.
    unsafe {
        for setting in (0..MAX_EXTRA_SETTINGS).map(|index| extra.add(2 * index)) {
            let value = || setting.add(1).read_unaligned();
            match setting.read_unaligned().addr() as u32 {
                CU_LAUNCH_PARAM_END_AS_INT if buffer.is_null() => return Ok(None),
                CU_LAUNCH_PARAM_END_AS_INT => {
                    require!(size <= u32::MAX as usize, "{size} bytes of arguments are too many");
                    return Ok(Some(std::slice::from_raw_parts(buffer, size)));
                }
                CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT => buffer = value().cast::<u8>(),
                CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT if !value().is_null() => {
                    size = value().cast::<usize>().read_unaligned()
                }
                _ => break,
            }
        }
    }
    Err(Error::invalid_value("extra must hold a buffer and a pointer to its size, then CU_LAUNCH_PARAM_END"))
}

/// # Safety
/// As for [`kernel_arguments`].
unsafe fn launch(
    function: CUfunction,
    shape: Shape,
    stream: &Arc<Stream>,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result<()> {
    let checked = || {
        let function = objects::function(function, || Ok(stream.context().clone()))?;
        // SAFETY: the caller's promise.
        let arguments = unsafe { kernel_arguments(&function, pointers, extra) }?;
        KernelLaunch::new(function, shape, arguments)
    };
    submit::launch(stream, checked().inspect_err(|error| capture::invalidate(stream, error))?)
}

pub(crate) unsafe fn cuLaunchKernel(
    function: CUfunction,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Arc<Stream>,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result<()> {
    let shape = Shape::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes);
    // SAFETY: the program's promise.
    unsafe { launch(function, shape, &stream, pointers, extra) }
}

pub(crate) unsafe fn cuLaunchCooperativeKernel(
    function: CUfunction,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Arc<Stream>,
    pointers: *mut *mut c_void,
) -> Result<()> {
    let shape = Shape::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes);
    // SAFETY: the program's promise.
    unsafe { launch(function, Shape { is_cooperative: true, ..shape }, &stream, pointers, std::ptr::null_mut()) }
}

pub(crate) unsafe fn cuLaunchKernelEx(
    config: &CUlaunchConfig<'_>,
    function: CUfunction,
    pointers: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result<()> {
    let stream = objects::stream(config.hStream)?;
    // SAFETY: the program's promise.
    let (shape, events) = unsafe { read_config(config) }?;
    // SAFETY: the program's promise.
    unsafe { launch(function, shape, &stream, pointers, extra) }?;
    // Both kinds of event may fire as late as the kernel's end.
    events.into_iter().try_for_each(|event| cuEventRecord(event, stream.clone()))
}

/// The shape that a configuration asks for, and the events that its launch triggers.
///
/// # Safety
/// Its list has as many attributes as it says.
pub(super) unsafe fn read_config(config: &CUlaunchConfig<'_>) -> Result<(Shape, Vec<Arc<Event>>)> {
    let grid = [config.gridDimX, config.gridDimY, config.gridDimZ];
    let mut shape = Shape::new(grid, [config.blockDimX, config.blockDimY, config.blockDimZ], config.sharedMemBytes);
    let mut events = Vec::new();
    let event = |handle: CUevent| Event::get(Handle(handle.0 as u64));
    // SAFETY: the caller's promise. Any bytes are a value of each member, and `id` says which the program has set.
    unsafe {
        for CUlaunchAttribute { id, value, .. } in List::new(config.attrs, "attrs").get(config.numAttrs as usize)? {
            match *id {
                CU_LAUNCH_ATTRIBUTE_COOPERATIVE => shape.is_cooperative = value.cooperative != 0,
                CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                    let cluster = [value.clusterDim.x, value.clusterDim.y, value.clusterDim.z];
                    shape.cluster = (cluster != [0; 3]).then_some(cluster);
                }
                CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => events.push(event(value.programmaticEvent.event)?),
                CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => events.push(event(value.launchCompletionEvent.event)?),
                CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
                    if value.deviceUpdatableKernelNode.deviceUpdatable != 0 =>
                {
                    return Err(Error::not_supported("kernels cannot update graph nodes"));
                }
                // The rest only tune the hardware.
                _ => require!(
                    id.0 <= NEWEST_ATTRIBUTE && *id != CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY,
                    "{id:?} is no attribute of a launch"
                ),
            }
        }
    }
    Ok((shape, events))
}
