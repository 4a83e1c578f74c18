//! How a texture is read, and the manual's rules on which settings go together.

use crate::sys::*;
use crate::{ErrorKind, Format, Result};

/// What a fetch outside the texture reads. All but `Clamp` need normalized coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddressMode {
    /// The nearest edge.
    #[default]
    Clamp,
    /// The texture again.
    Wrap,
    /// The texture again, every other copy reflected.
    Mirror,
    /// The border colour.
    Border,
}

impl AddressMode {
    pub(crate) fn to_raw(self) -> CUaddress_mode {
        match self {
            Self::Clamp => CU_TR_ADDRESS_MODE_CLAMP,
            Self::Wrap => CU_TR_ADDRESS_MODE_WRAP,
            Self::Mirror => CU_TR_ADDRESS_MODE_MIRROR,
            Self::Border => CU_TR_ADDRESS_MODE_BORDER,
        }
    }

    pub(crate) fn from_raw(raw: CUaddress_mode) -> Self {
        [Self::Wrap, Self::Mirror, Self::Border].into_iter().find(|mode| mode.to_raw() == raw).unwrap_or_default()
    }
}

/// How a fetch between texels, or between mipmap levels, is answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    /// With the nearest one.
    #[default]
    Point,
    /// With a blend of its neighbours. The fetch must return floats.
    Linear,
}

impl Filter {
    pub(crate) fn to_raw(self) -> CUfilter_mode {
        match self {
            Self::Point => CU_TR_FILTER_MODE_POINT,
            Self::Linear => CU_TR_FILTER_MODE_LINEAR,
        }
    }

    pub(crate) fn from_raw(raw: CUfilter_mode) -> Self {
        if raw == CU_TR_FILTER_MODE_LINEAR { Self::Linear } else { Self::Point }
    }
}

/// Every setting of a texture. The default reads the nearest texel of level 0, at clamped coordinates in texels, with
/// integers of 8 and 16 bits scaled to floats.
///
/// ```
/// # use cardless::*;
/// let tiled = Sampler::default().normalized().address_mode(AddressMode::Wrap).filter(Filter::Linear);
/// assert_eq!(tiled.address_modes, [AddressMode::Wrap; 3]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sampler {
    /// The address modes along x, y and z.
    pub address_modes: [AddressMode; 3],
    /// The filter between texels.
    pub filter: Filter,
    /// Whether coordinates run from 0 to 1 instead of counting texels.
    pub is_normalized: bool,
    /// Whether integers of 8 and 16 bits are returned as they are. Those of 32 bits always are.
    pub reads_integers: bool,
    /// Whether 8-bit colours are decoded from sRGB.
    pub is_srgb: bool,
    /// Whether the blend between levels is computed in full, where the hardware would cut corners.
    pub is_exact_trilinear: bool,
    /// Whether filtering crosses the edges of a cube's faces. Only texture objects can do so.
    pub is_seamless: bool,
    /// What [`AddressMode::Border`] reads.
    pub border_color: [f32; 4],
    /// The most samples along a stretched footprint. Both 0 and 1 turn anisotropic filtering off.
    pub max_anisotropy: u32,
    /// The filter between mipmap levels.
    pub mipmap_filter: Filter,
    /// What is added to the level of detail.
    pub mipmap_level_bias: f32,
    /// The least and the greatest level of detail.
    pub mipmap_level_clamp: (f32, f32),
}

macro_rules! builders {
    ($($(#[$doc:meta])* $method:ident($($parameter:ident: $kind:ty),*) { $($field:ident: $value:expr),* })*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $method(self, $($parameter: $kind),*) -> Self {
            Self { $($field: $value,)* ..self }
        }
    )*};
}

impl Sampler {
    builders! {
        /// Uses `mode` along all three axes.
        address_mode(mode: AddressMode) { address_modes: [mode; 3] }
        /// Uses `filter` between texels.
        filter(filter: Filter) { filter: filter }
        /// Takes coordinates from 0 to 1.
        normalized() { is_normalized: true }
        /// Returns integers as they are.
        integers() { reads_integers: true }
        /// Decodes colours from sRGB.
        srgb() { is_srgb: true }
        /// Filters across the edges of a cube's faces.
        seamless() { is_seamless: true }
        /// Reads `color` outside the texture, along all three axes.
        border(color: [f32; 4]) { address_modes: [AddressMode::Border; 3], border_color: color }
        /// Takes up to `samples` samples along a stretched footprint.
        anisotropy(samples: u32) { max_anisotropy: samples }
        /// Uses the levels from `least` to `greatest`, with `filter` between them.
        mipmaps(filter: Filter, least: f32, greatest: f32) { mipmap_filter: filter, mipmap_level_clamp: (least, greatest) }
        /// Adds `bias` to the level of detail.
        level_bias(bias: f32) { mipmap_level_bias: bias }
    }

    /// The driver accepts what these rules forbid, and kernels then read something else than was asked for.
    #[inline]
    pub(crate) fn check(&self, format: Format, call: &'static str) -> Result<()> {
        let unclamped = self.address_modes.into_iter().find(|&mode| mode != AddressMode::Clamp);
        if let Some(mode) = unclamped.filter(|_| !self.is_normalized) {
            return ErrorKind::NeedsNormalizedCoordinates(mode).fail(call);
        }
        if [self.filter, self.mipmap_filter].contains(&Filter::Linear) && format.reads_integers(self.reads_integers) {
            return ErrorKind::FilteredIntegers(format).fail(call);
        }
        Ok(())
    }

    fn switches(&mut self) -> [(&mut bool, u32); 5] {
        [
            (&mut self.reads_integers, CU_TRSF_READ_AS_INTEGER),
            (&mut self.is_normalized, CU_TRSF_NORMALIZED_COORDINATES),
            (&mut self.is_srgb, CU_TRSF_SRGB),
            (&mut self.is_exact_trilinear, CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
            (&mut self.is_seamless, CU_TRSF_SEAMLESS_CUBEMAP),
        ]
    }

    pub(crate) fn flags(mut self) -> u32 {
        self.switches().into_iter().filter(|(is_on, _)| **is_on).map(|(_, flag)| flag).sum()
    }

    pub(crate) fn with_flags(mut self, flags: u32) -> Self {
        self.switches().into_iter().for_each(|(is_on, flag)| *is_on = flags & flag != 0);
        self
    }

    pub(crate) fn descriptor(&self) -> CUDA_TEXTURE_DESC {
        CUDA_TEXTURE_DESC::default()
            .addressMode(self.address_modes.map(AddressMode::to_raw))
            .filterMode(self.filter.to_raw())
            .flags(self.flags())
            .maxAnisotropy(self.max_anisotropy)
            .mipmapFilterMode(self.mipmap_filter.to_raw())
            .mipmapLevelBias(self.mipmap_level_bias)
            .minMipmapLevelClamp(self.mipmap_level_clamp.0)
            .maxMipmapLevelClamp(self.mipmap_level_clamp.1)
            .borderColor(self.border_color)
    }
}
