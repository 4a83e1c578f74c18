//! The launches of CUDA 3 and before, whose block shape and arguments are set on the function beforehand.

use cardless_driver::launch::{Arguments, KernelLaunch, Shape};
use cardless_driver::module::Function;

use super::launch::check_packed_size;
use super::prelude::*;

/// The most bytes of parameters that a kernel can have.
const MAX_PARAMETERS: usize = 32_764;

pub(crate) fn cuFuncSetBlockShape(function: Arc<Function>, x: i32, y: i32, z: i32) -> Result<()> {
    let block = [x, y, z].map(i32::cast_unsigned);
    Shape::check_block(block)?;
    function.staged().block = Some(block);
    Ok(())
}

pub(crate) fn cuFuncSetSharedSize(function: Arc<Function>, bytes: u32) -> Result<()> {
    function.staged().shared_bytes = bytes;
    Ok(())
}

pub(crate) fn cuParamSetSize(function: Arc<Function>, size: u32) -> Result<()> {
    require!(size as usize <= MAX_PARAMETERS, "no kernel has {size} bytes of parameters");
    function.staged().size = size as usize;
    Ok(())
}

pub(crate) fn cuParamSeti(function: Arc<Function>, offset: i32, value: u32) -> Result<()> {
    stage(&function, offset, &value.to_ne_bytes())
}

pub(crate) fn cuParamSetf(function: Arc<Function>, offset: i32, value: f32) -> Result<()> {
    stage(&function, offset, &value.to_ne_bytes())
}

pub(crate) unsafe fn cuParamSetv(function: Arc<Function>, offset: i32, value: *mut c_void, size: u32) -> Result<()> {
    // SAFETY: the value has `size` bytes.
    stage(&function, offset, unsafe { List::new(value.cast::<u8>(), "ptr").get(size as usize) }?)
}

fn stage(function: &Function, offset: i32, bytes: &[u8]) -> Result<()> {
    let end = offset.cast_unsigned() as usize + bytes.len();
    require!(end <= MAX_PARAMETERS, "{} bytes at offset {offset} are outside any kernel's parameters", bytes.len());
    let parameters = &mut function.staged().parameters;
    parameters.resize(parameters.len().max(end), 0);
    parameters[end - bytes.len()..end].copy_from_slice(bytes);
    Ok(())
}

pub(crate) fn cuLaunch(function: Arc<Function>) -> Result<()> {
    cuLaunchGrid(function, 1, 1)
}

pub(crate) fn cuLaunchGrid(function: Arc<Function>, width: i32, height: i32) -> Result<()> {
    cuLaunchGridAsync(function, width, height, objects::default_stream()?)
}

pub(crate) fn cuLaunchGridAsync(function: Arc<Function>, width: i32, height: i32, stream: Arc<Stream>) -> Result<()> {
    let staged = function.staged().clone();
    check_packed_size(&function, staged.size)?;
    let shape = Shape::new(
        [width.cast_unsigned(), height.cast_unsigned(), 1],
        staged.block.unwrap_or([1; 3]),
        staged.shared_bytes,
    );
    submit::launch(&stream, KernelLaunch::new(function, shape, Arguments::from_vec(staged.parameters))?)
}
