//! Arrays and mipmapped arrays.

use cardless_driver::graph::capture;
use cardless_driver::mapped::PhysicalMemory;
use cardless_driver::memory::ArrayStorage;
use cardless_driver::stream::Work;
use cardless_driver::texture::{Array, ArrayPart, MipmappedArray};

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

pub(crate) fn cuArrayGetSparseProperties(out: Out<CUDA_ARRAY_SPARSE_PROPERTIES>, array: Arc<Array>) -> Result<()> {
    out.give(array.pages()?.sparse_properties()?)
}

pub(crate) fn cuMipmappedArrayGetSparseProperties(
    out: Out<CUDA_ARRAY_SPARSE_PROPERTIES>,
    array: Arc<MipmappedArray>,
) -> Result<()> {
    out.give(array.pages()?.sparse_properties()?)
}

pub(crate) fn cuArrayGetMemoryRequirements(
    out: Out<CUDA_ARRAY_MEMORY_REQUIREMENTS>,
    array: Arc<Array>,
    _: &Device,
) -> Result<()> {
    out.give(array.pages()?.requirements()?)
}

pub(crate) fn cuMipmappedArrayGetMemoryRequirements(
    out: Out<CUDA_ARRAY_MEMORY_REQUIREMENTS>,
    array: Arc<MipmappedArray>,
    _: &Device,
) -> Result<()> {
    out.give(array.pages()?.requirements()?)
}

/// Nothing is mapped unless all can be.
pub(crate) unsafe fn cuMemMapArrayAsync(list: List<CUarrayMapInfo>, count: u32, stream: Arc<Stream>) -> Result<()> {
    capture::forbid(&stream)?;
    require!(count > 0, "the list of mappings is empty");
    // SAFETY: the program's promise.
    let changes = unsafe { list.get(count as usize) }?.iter().map(|each| plan_mapping(each, stream.context().device()));
    let changes = changes.collect::<Result<Vec<_>>>()?;
    submit::operation(&stream, Operation::Other(Work::infallible(|| changes.into_iter().for_each(|change| change()))))
}

fn plan_mapping(info: &CUarrayMapInfo, device: &Device) -> Result<impl FnOnce() + Send + use<>> {
    require!(info.flags == 0 && info.reserved == [0; 2], "the flags and the reserved words must be 0");
    require!(info.deviceBitMask == 1 << device.ordinal(), "deviceBitMask must name only the stream's device");
    require!(info.memHandleType == CU_MEM_HANDLE_TYPE_GENERIC, "{:?} is no type of handle", info.memHandleType);
    // SAFETY: any bytes are a value of each member.
    let (array, level, tail, memory) = unsafe {
        (info.resource.array, info.subresource.sparseLevel, info.subresource.miptail, info.memHandle.memHandle)
    };
    let pages = match info.resourceType {
        CU_RESOURCE_TYPE_ARRAY => Array::get(Handle(array.0 as u64))?.pages()?,
        CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => MipmappedArray::get(Handle(array.0 as u64))?.pages()?,
        other => return Err(Error::invalid_value(format!("{other:?} is no kind of array"))),
    };
    let part = match info.subresourceType {
        CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_SPARSE_LEVEL => ArrayPart::Level {
            level: level.level,
            layer: level.layer,
            origin: [level.offsetX, level.offsetY, level.offsetZ],
            extent: [level.extentWidth, level.extentHeight, level.extentDepth],
        },
        CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_MIPTAIL => {
            ArrayPart::Tail { layer: tail.layer, offset: tail.offset, bytes: tail.size }
        }
        other => return Err(Error::invalid_value(format!("{other:?} is no part of an array"))),
    };
    let memory = match info.memOperationType {
        CU_MEM_OPERATION_TYPE_MAP => {
            Some(PhysicalMemory::get(Handle(memory))?.for_arrays(info.offset as usize, device)?)
        }
        CU_MEM_OPERATION_TYPE_UNMAP => None,
        other => return Err(Error::invalid_value(format!("{other:?} is neither a mapping nor its removal"))),
    };
    pages.plan(part, memory)
}
