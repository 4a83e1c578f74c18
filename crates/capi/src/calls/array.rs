//! Arrays and mipmapped arrays.

use cardless_driver::graph::capture;
use cardless_driver::memory::ArrayStorage;
use cardless_driver::texture::{Array, MipmappedArray};

use super::prelude::*;

objects::handles! {
    CUarray => Array,
    CUmipmappedArray => MipmappedArray,
}

/// The elements of an array, for copies.
pub(crate) fn array_storage(array: CUarray) -> Result<ArrayStorage> {
    let array = Array::get(Handle(array.0 as u64)).map_err(|error| error.with_status(CUDA_ERROR_INVALID_VALUE))?;
    Ok(array.storage().clone().of_array(array.handle()))
}

pub(crate) fn cuArrayCreate_v2(out: Out<CUarray>, descriptor: &CUDA_ARRAY_DESCRIPTOR) -> Result<()> {
    let CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels } = *descriptor;
    cuArray3DCreate_v2(out, &CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth: 0, Format, NumChannels, Flags: 0 })
}

pub(crate) fn cuArray3DCreate_v2(out: Out<CUarray>, descriptor: &CUDA_ARRAY3D_DESCRIPTOR) -> Result<()> {
    capture::check_unsafe_call()?;
    out.give(Array::create(&Context::current()?, descriptor)?.handle())
}

pub(crate) fn cuArrayDestroy(array: Arc<Array>) -> Result<()> {
    array.destroy()
}

pub(crate) fn cuArrayGetDescriptor_v2(out: Out<CUDA_ARRAY_DESCRIPTOR>, array: Arc<Array>) -> Result<()> {
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Format, NumChannels, .. } = array.descriptor();
    out.give(CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels })
}

pub(crate) fn cuArray3DGetDescriptor_v2(out: Out<CUDA_ARRAY3D_DESCRIPTOR>, array: Arc<Array>) -> Result<()> {
    out.give(array.descriptor())
}

pub(crate) fn cuMipmappedArrayCreate(
    out: Out<CUmipmappedArray>,
    descriptor: &CUDA_ARRAY3D_DESCRIPTOR,
    levels: u32,
) -> Result<()> {
    capture::check_unsafe_call()?;
    out.give(MipmappedArray::create(&Context::current()?, descriptor, levels)?.handle())
}

pub(crate) fn cuMipmappedArrayGetLevel(out: Out<CUarray>, array: Arc<MipmappedArray>, level: u32) -> Result<()> {
    out.give(array.level(level)?.handle())
}

pub(crate) fn cuMipmappedArrayDestroy(array: Arc<MipmappedArray>) -> Result<()> {
    array.destroy()
}
