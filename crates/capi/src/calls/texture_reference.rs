//! Texture and surface references.

use cardless_driver::module::{Function, Module};
use cardless_driver::texture::{Array, ChannelFormat, MipmappedArray, PitchedRows, SurfaceReference, TextureReference};

use super::prelude::*;

objects::handles! {
    CUtexref => TextureReference,
    CUsurfref => SurfaceReference,
}

type Reference = Arc<TextureReference>;

pub(crate) fn cuModuleGetTexRef(out: Out<CUtexref>, module: Arc<Module>, name: &str) -> Result<()> {
    out.give(module.texture_reference(name)?)
}

pub(crate) fn cuTexRefCreate(out: Out<CUtexref>) -> Result<()> {
    out.give(TextureReference::create(&Context::current()?, None)?.handle())
}

pub(crate) fn cuTexRefDestroy(reference: Reference) -> Result<()> {
    reference.destroy();
    Ok(())
}

/// Every reference of a module is available to its kernels, so this only checks its arguments.
pub(crate) fn cuParamSetTexRef(_: Arc<Function>, _unit: i32, _: Reference) -> Result<()> {
    Ok(())
}

pub(crate) fn cuTexRefSetAddress_v2(
    offset: Option<Out<usize>>,
    reference: Reference,
    address: DeviceAddress,
    bytes: usize,
) -> Result<()> {
    let skipped = reference.bind_buffer(address, bytes, offset.is_some())?;
    set_optional(offset, skipped);
    Ok(())
}

pub(crate) fn cuTexRefSetAddress2D_v3(
    reference: Reference,
    descriptor: &CUDA_ARRAY_DESCRIPTOR,
    address: DeviceAddress,
    pitch: usize,
) -> Result<()> {
    let format = ChannelFormat { format: descriptor.Format, channels: descriptor.NumChannels };
    reference.bind_rows(PitchedRows { address, format, width: descriptor.Width, height: descriptor.Height, pitch })
}

pub(crate) use cuTexRefSetAddress2D_v3 as cuTexRefSetAddress2D_v2;

pub(crate) fn cuTexRefSetArray(reference: Reference, array: Arc<Array>, flags: u32) -> Result<()> {
    check_flags(flags, CU_TRSA_OVERRIDE_FORMAT)?;
    reference.bind_array(&array, flags != 0)
}

pub(crate) fn cuTexRefSetMipmappedArray(reference: Reference, array: Arc<MipmappedArray>, flags: u32) -> Result<()> {
    check_flags(flags, CU_TRSA_OVERRIDE_FORMAT)?;
    reference.bind_mipmapped(&array, flags != 0)
}

pub(crate) fn cuTexRefSetFormat(reference: Reference, format: CUarray_format, channels: i32) -> Result<()> {
    reference.set_format(ChannelFormat { format, channels: channels as u32 })
}

pub(crate) fn cuTexRefSetAddressMode(reference: Reference, dimension: i32, mode: CUaddress_mode) -> Result<()> {
    reference.set_address_mode(dimension, mode)
}

pub(crate) fn cuTexRefSetFilterMode(reference: Reference, mode: CUfilter_mode) -> Result<()> {
    reference.set_filter(mode)
}

pub(crate) fn cuTexRefSetFlags(reference: Reference, flags: u32) -> Result<()> {
    reference.set_flags(flags)
}

pub(crate) fn cuTexRefSetMaxAnisotropy(reference: Reference, ratio: u32) -> Result<()> {
    reference.set_max_anisotropy(ratio)
}

pub(crate) fn cuTexRefSetMipmapFilterMode(reference: Reference, mode: CUfilter_mode) -> Result<()> {
    reference.set_level_filter(mode)
}

pub(crate) fn cuTexRefSetMipmapLevelBias(reference: Reference, bias: f32) -> Result<()> {
    reference.set_level_bias(bias)
}

pub(crate) fn cuTexRefSetMipmapLevelClamp(reference: Reference, least: f32, greatest: f32) -> Result<()> {
    reference.set_level_clamp(least, greatest)
}

pub(crate) unsafe fn cuTexRefSetBorderColor(reference: Reference, colour: List<f32>) -> Result<()> {
    // SAFETY: the program's promise.
    let colour = unsafe { colour.get(4) }?;
    reference.set_border(std::array::from_fn(|channel| colour[channel]))
}

pub(crate) fn cuTexRefGetAddress_v2(out: Out<CUdeviceptr>, reference: Reference) -> Result<()> {
    out.give(reference.state().address()?)
}

pub(crate) fn cuTexRefGetArray(out: Out<CUarray>, reference: Reference) -> Result<()> {
    out.give(reference.state().array()?)
}

pub(crate) fn cuTexRefGetMipmappedArray(out: Out<CUmipmappedArray>, reference: Reference) -> Result<()> {
    out.give(reference.state().mipmapped_array()?)
}

pub(crate) fn cuTexRefGetFormat(
    format: Option<Out<CUarray_format>>,
    channels: Option<Out<i32>>,
    reference: Reference,
) -> Result<()> {
    let current = reference.state().format;
    set_optional(format, current.format);
    set_optional(channels, current.channels as i32);
    Ok(())
}

pub(crate) fn cuTexRefGetAddressMode(out: Out<CUaddress_mode>, reference: Reference, dimension: i32) -> Result<()> {
    out.give(reference.state().address_mode(dimension)?)
}

pub(crate) fn cuTexRefGetFilterMode(out: Out<CUfilter_mode>, reference: Reference) -> Result<()> {
    out.give(reference.state().sampler.filterMode)
}

pub(crate) fn cuTexRefGetFlags(out: Out<u32>, reference: Reference) -> Result<()> {
    out.give(reference.state().sampler.flags)
}

pub(crate) fn cuTexRefGetMaxAnisotropy(out: Out<i32>, reference: Reference) -> Result<()> {
    out.give(reference.state().sampler.maxAnisotropy as i32)
}

pub(crate) fn cuTexRefGetMipmapFilterMode(out: Out<CUfilter_mode>, reference: Reference) -> Result<()> {
    out.give(reference.state().sampler.mipmapFilterMode)
}

pub(crate) fn cuTexRefGetMipmapLevelBias(out: Out<f32>, reference: Reference) -> Result<()> {
    out.give(reference.state().sampler.mipmapLevelBias)
}

pub(crate) fn cuTexRefGetMipmapLevelClamp(least: Out<f32>, greatest: Out<f32>, reference: Reference) -> Result<()> {
    let sampler = reference.state().sampler;
    least.set(sampler.minMipmapLevelClamp);
    greatest.give(sampler.maxMipmapLevelClamp)
}

pub(crate) unsafe fn cuTexRefGetBorderColor(colour: List<f32>, reference: Reference) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { colour.get_mut(4) }?.copy_from_slice(&reference.state().sampler.borderColor);
    Ok(())
}

pub(crate) fn cuModuleGetSurfRef(out: Out<CUsurfref>, module: Arc<Module>, name: &str) -> Result<()> {
    out.give(module.surface_reference(name)?)
}

pub(crate) fn cuSurfRefSetArray(reference: Arc<SurfaceReference>, array: Arc<Array>, flags: u32) -> Result<()> {
    check_flags(flags, 0u32)?;
    Ok(reference.bind(&array)?)
}

pub(crate) fn cuSurfRefGetArray(out: Out<CUarray>, reference: Arc<SurfaceReference>) -> Result<()> {
    out.give(reference.array()?)
}
