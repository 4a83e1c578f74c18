//! `textureReference`, the base of every `texture<>`.

use cardless_abi::*;

use super::ChannelFormat;
use crate::driver::Driver;
use crate::error::{Error, Result};

#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct TextureReference {
    normalised_coordinates: u32,
    filter: CUfilter_mode,
    address_modes: [CUaddress_mode; 3],
    pub format: ChannelFormat,
    srgb: u32,
    max_anisotropy: u32,
    mipmap_filter: CUfilter_mode,
    level_bias: f32,
    min_level: f32,
    max_level: f32,
    /// Reserved, and so zero, before CUDA 11.
    disable_trilinear_optimisation: u32,
    reserved: [u32; 14],
}

/// The template arguments of a `texture<>`, after its texel.
#[derive(Clone, Copy, Default)]
pub(crate) struct TextureType {
    pub geometry: i32,
    pub reads_normalised_floats: bool,
}

impl TextureType {
    /// How many of the address modes count. The others stay at clamp.
    fn axes(self) -> usize {
        const LAYERED_1D: i32 = 0xf1;
        match self.geometry {
            1 | LAYERED_1D => 1,
            3 => 3,
            _ => 2,
        }
    }
}

impl TextureReference {
    /// Sets the sampler of the driver's reference, which is bound to texels of `format`.
    pub fn apply(&self, cu: &Driver, handle: CUtexref, kind: TextureType, format: ChannelFormat) -> Result {
        let as_integers = format.is_integer() && !kind.reads_normalised_floats;
        if as_integers && self.filter == CU_TR_FILTER_MODE_LINEAR {
            return Err(Error::InvalidFilterSetting);
        } else if format.is_integer() && !as_integers && format.bits[0] == 32 {
            return Err(Error::InvalidNormSetting);
        }
        let flags = super::flags([
            (as_integers, CU_TRSF_READ_AS_INTEGER),
            (self.normalised_coordinates != 0, CU_TRSF_NORMALIZED_COORDINATES),
            (self.srgb != 0, CU_TRSF_SRGB),
            (self.disable_trilinear_optimisation != 0, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        ]);
        // SAFETY: none of the calls takes a pointer.
        unsafe {
            cu.cuTexRefSetFlags(handle, flags)?;
            cu.cuTexRefSetFilterMode(handle, self.filter)?;
            cu.cuTexRefSetMipmapFilterMode(handle, self.mipmap_filter)?;
            cu.cuTexRefSetMipmapLevelBias(handle, self.level_bias)?;
            cu.cuTexRefSetMipmapLevelClamp(handle, self.min_level, self.max_level)?;
            cu.cuTexRefSetMaxAnisotropy(handle, self.max_anisotropy)?;
            let mut modes = (0..).zip(&self.address_modes[..kind.axes()]);
            modes.try_for_each(|(axis, &mode)| cu.cuTexRefSetAddressMode(handle, axis, mode))
        }
    }
}
