//! Binding `texture<>` and `surface<>`, which CUDA 12 removed.

use super::prelude::*;
use crate::bindings::Reference;
use crate::registry::Kind;

/// A `surface<>` is only a format, which nothing reads.
type SurfaceReference = ChannelFormat;

pub(crate) unsafe fn cudaGetTextureReference(
    _: &Driver,
    reference: *mut *const TextureReference,
    symbol: HostAddress,
) -> Result {
    registry::symbol(Kind::Texture, symbol).ok_or(Error::InvalidTexture)?;
    write(reference, symbol as _)
}

pub(crate) unsafe fn cudaGetSurfaceReference(
    _: &Driver,
    reference: *mut *const SurfaceReference,
    symbol: HostAddress,
) -> Result {
    registry::symbol(Kind::Surface, symbol).ok_or(Error::InvalidSurface)?;
    write(reference, symbol as _)
}

/// Linear memory as a reference can be bound to it.
struct Memory {
    /// The aligned address below the one that was given, and how far below.
    start: CUdeviceptr,
    offset: usize,
    /// From the given address to the end of its allocation.
    bytes: usize,
}

impl Memory {
    /// An unaligned address needs a place for its offset.
    unsafe fn at(cu: &Driver, address: CUdeviceptr, offset_out: *mut usize) -> Result<Self> {
        let (base, size) = output(|(base, size)| cu.cuMemGetAddressRange_v2(base, size, address))?;
        let offset = address as usize % context::attribute(cu, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?;
        if write(offset_out, offset).is_err() && offset != 0 {
            return Err(Error::InvalidValue);
        }
        Ok(Self {
            start: address - offset as CUdeviceptr,
            offset,
            bytes: size.saturating_sub((address - base) as usize),
        })
    }
}

pub(crate) unsafe fn cudaBindTexture(
    cu: &Driver,
    offset: *mut usize,
    reference: *const TextureReference,
    address: CUdeviceptr,
    format: *const ChannelFormat,
    bytes: usize,
) -> Result {
    let (reference, memory) = (Reference::find(cu, reference)?, Memory::at(cu, address, offset)?);
    let format = read_format(format)?;
    reference.check_format(format)?;
    // The default size is endless, and the card binds a texel even for none.
    let bytes = (memory.offset + bytes.min(memory.bytes)).max(format.element().1);
    reference.bind(cu, format, Some(memory.offset), || {
        cu.cuTexRefSetAddress_v2(null_mut(), reference.handle, memory.start, bytes)
    })
}

/// The rows start at the aligned address, and are no wider for that.
pub(crate) unsafe fn cudaBindTexture2D(
    cu: &Driver,
    offset: *mut usize,
    reference: *const TextureReference,
    address: CUdeviceptr,
    format: *const ChannelFormat,
    width: usize,
    height: usize,
    pitch: usize,
) -> Result {
    let (reference, memory) = (Reference::find(cu, reference)?, Memory::at(cu, address, offset)?);
    let alignment = context::attribute(cu, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)?;
    let pitch = if height == 1 { pitch.checked_next_multiple_of(alignment).unwrap_or(pitch) } else { pitch };
    if width == 0 || height == 0 || !pitch.is_multiple_of(alignment) {
        return Err(Error::InvalidValue);
    }
    let format = read_format(format)?;
    reference.check_format(format)?;
    let (Format, NumChannels) = format.to_driver()?;
    let rows = CUDA_ARRAY_DESCRIPTOR { Width: width, Height: height, Format, NumChannels };
    reference.bind(cu, format, Some(memory.offset), || {
        cu.cuTexRefSetAddress2D_v3(reference.handle, &rows, memory.start, pitch)
    })
}

unsafe fn read_format(format: *const ChannelFormat) -> Result<ChannelFormat> {
    read(format).map_err(|_| Error::InvalidChannelDescriptor)
}

/// The format of an array, which must be the one that the caller names and fit the reference.
unsafe fn agreed_format(
    cu: &Driver,
    reference: &Reference,
    array: CUarray,
    named: *const ChannelFormat,
) -> Result<ChannelFormat> {
    let (format, named) = (describe_array(cu, array)?.0, read_format(named)?);
    reference.check_format(named)?;
    if named == format { Ok(format) } else { Err(Error::InvalidValue) }
}

pub(crate) unsafe fn cudaBindTextureToArray(
    cu: &Driver,
    reference: *const TextureReference,
    array: CUarray,
    format: *const ChannelFormat,
) -> Result {
    let reference = Reference::find(cu, reference)?;
    let format = agreed_format(cu, &reference, array, format)?;
    reference.bind(cu, format, None, || cu.cuTexRefSetArray(reference.handle, array, CU_TRSA_OVERRIDE_FORMAT))
}

pub(crate) unsafe fn cudaBindTextureToMipmappedArray(
    cu: &Driver,
    reference: *const TextureReference,
    array: CUmipmappedArray,
    format: *const ChannelFormat,
) -> Result {
    let reference = Reference::find(cu, reference)?;
    let format = agreed_format(cu, &reference, output(|level| cu.cuMipmappedArrayGetLevel(level, array, 0))?, format)?;
    reference.bind(cu, format, None, || cu.cuTexRefSetMipmappedArray(reference.handle, array, CU_TRSA_OVERRIDE_FORMAT))
}

pub(crate) fn cudaUnbindTexture(cu: &Driver, reference: *const TextureReference) -> Result {
    Reference::find(cu, reference)?.unbind(cu)
}

pub(crate) unsafe fn cudaGetTextureAlignmentOffset(
    cu: &Driver,
    offset: *mut usize,
    reference: *const TextureReference,
) -> Result {
    write(offset, Reference::find(cu, reference)?.offset()?)
}

pub(crate) unsafe fn cudaBindSurfaceToArray(
    cu: &Driver,
    reference: *const SurfaceReference,
    array: CUarray,
    _: *const ChannelFormat,
) -> Result {
    let symbol = registry::symbol(Kind::Surface, reference as HostAddress).ok_or(Error::InvalidSurface)?;
    cu.cuSurfRefSetArray(symbol.in_module(cu, Driver::cuModuleGetSurfRef, Error::InvalidSurface)?, array, 0)
}
