//! Why an array, a binding or a view is refused.

use cardless_abi::*;

use crate::{Cause, Error};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TextureError {
    #[error("{:#x} is not a format", .0.0)]
    UnknownFormat(CUarray_format),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("a texel of {format:?} cannot have {channels} channels")]
    Channels { format: CUarray_format, channels: u32 },
    #[error("{kind} cannot be {} x {} x {}: {rule}", size[0], size[1], size[2])]
    Shape { kind: &'static str, size: [usize; 3], rule: &'static str },
    #[error("the {what} is {value}, and the limit is {limit}")]
    TooLarge { what: &'static str, value: usize, limit: usize },
    #[error("address {address:#x} is not a multiple of {alignment}")]
    UnalignedAddress { address: u64, alignment: usize },
    #[error("pitch {pitch} is not a multiple of {alignment}")]
    UnalignedPitch { pitch: usize, alignment: usize },
    #[error("pitch {pitch} is less than a row of {row} bytes")]
    ShortPitch { pitch: usize, row: usize },
    #[error("the reference is not bound to {0}")]
    NotBoundTo(&'static str),
    #[error("the view does not fit its array: {0}")]
    View(String),
    #[error("the array was not made for surfaces")]
    NotASurface,
}

impl Cause for TextureError {
    fn status(&self) -> CUresult {
        if matches!(self, Self::Unsupported(_)) { CUDA_ERROR_NOT_SUPPORTED } else { CUDA_ERROR_INVALID_VALUE }
    }

    fn help(&self) -> Option<&str> {
        match self {
            Self::Channels { channels: 3, .. } => Some("pad texels of three channels to four"),
            Self::UnalignedAddress { .. } => Some("the start of an allocation is always aligned"),
            Self::UnalignedPitch { .. } | Self::ShortPitch { .. } => Some("cuMemAllocPitch returns a pitch that fits"),
            Self::NotASurface => Some("create it with cuArray3DCreate and CUDA_ARRAY3D_SURFACE_LDST"),
            _ => None,
        }
    }
}

pub(super) fn check_limit(what: &'static str, value: usize, limit: usize) -> Result<(), TextureError> {
    if value > limit { Err(TextureError::TooLarge { what, value, limit }) } else { Ok(()) }
}

/// A handle inside a description is a bad value, not a bad handle.
pub(super) fn bad_handle_as_value(error: Error) -> Error {
    if error.status() == CUDA_ERROR_INVALID_HANDLE { error.with_status(CUDA_ERROR_INVALID_VALUE) } else { error }
}
