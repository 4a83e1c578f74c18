//! From the API's description of a sampler to the texture unit's.

use cardless_abi::*;
use cardless_exec::texture::{AddressMode, Filter, Sampler};

use super::Resource;
use crate::{Result, require};

/// The flags that a reference accepts, two of which mean nothing. An object adds seamless cubes.
pub(super) const REFERENCE_FLAGS: u32 = CU_TRSF_SEAMLESS_CUBEMAP - 1;

pub(super) fn address_mode(mode: CUaddress_mode) -> Option<AddressMode> {
    match mode {
        CU_TR_ADDRESS_MODE_WRAP => Some(AddressMode::Wrap),
        CU_TR_ADDRESS_MODE_CLAMP => Some(AddressMode::Clamp),
        CU_TR_ADDRESS_MODE_MIRROR => Some(AddressMode::Mirror),
        CU_TR_ADDRESS_MODE_BORDER => Some(AddressMode::Border),
        _ => None,
    }
}

pub(super) fn check_filter(mode: CUfilter_mode) -> Result<()> {
    require!(matches!(mode, CU_TR_FILTER_MODE_POINT | CU_TR_FILTER_MODE_LINEAR), "{} is not a filter mode", mode.0);
    Ok(())
}

pub(super) fn sampler(description: &CUDA_TEXTURE_DESC, resource: &Resource) -> Sampler {
    let filter = |mode| if mode == CU_TR_FILTER_MODE_LINEAR { Filter::Linear } else { Filter::Point };
    let has = |flag| description.flags & flag != 0;
    let is_mipmapped = matches!(resource, Resource::Mipmapped(_));
    // A mipmapped array always takes normalized coordinates, but wraps and mirrors only with the flag.
    let is_allowed =
        |mode: &AddressMode| !is_mipmapped || has(CU_TRSF_NORMALIZED_COORDINATES) || *mode == AddressMode::Border;
    Sampler {
        address: description.addressMode.map(|mode| address_mode(mode).filter(is_allowed).unwrap_or_default()),
        filter: filter(description.filterMode),
        level_filter: if is_mipmapped { filter(description.mipmapFilterMode) } else { Filter::Point },
        normalized: has(CU_TRSF_NORMALIZED_COORDINATES) || is_mipmapped,
        read_as_integer: has(CU_TRSF_READ_AS_INTEGER),
        srgb: has(CU_TRSF_SRGB),
        seamless: has(CU_TRSF_SEAMLESS_CUBEMAP),
        full_trilinear: has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        max_anisotropy: description.maxAnisotropy,
        level_bias: description.mipmapLevelBias,
        level_clamp: [description.minMipmapLevelClamp, description.maxMipmapLevelClamp],
        border: description.borderColor.map(f32::to_bits),
    }
}
