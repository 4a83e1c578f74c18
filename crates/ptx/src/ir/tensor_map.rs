//! What the 128 opaque bytes of a tensor map hold here. The driver writes them, and so does `tensormap.replace`.
//!
//! Sizes are kept less one, so that zeros are a valid map for a kernel to start from, as on the card.

use bytemuck::{Pod, Zeroable};

use super::Scalar;
use super::rare::Format;

pub const MAX_RANK: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct TensorMap {
    pub address: u64,
    /// CUTLASS and Triton clear a bit of this word behind the driver's back.
    pub unused: u64,
    /// In bytes, from the second dimension on.
    pub strides: [u64; MAX_RANK],
    pub last_indices: [u32; MAX_RANK],
    /// The box that a copy moves, less one. For im2col, the channels of a pixel and then the pixels.
    pub box_lasts: [u16; MAX_RANK],
    /// How many elements a copy skips after each that it takes.
    pub skips: [u8; MAX_RANK],
    pub last_dimension: u8,
    /// A [`TensorElement`]'s number.
    pub element: u8,
    /// 0 for none; 1 and 2 for groups of 16 and 32 bytes.
    pub interleave: u8,
    /// 0 for none; 1, 2 and 3 for rows of 32, 64 and 128 bytes.
    pub swizzle: u8,
    /// Not 0 if what lies outside the tensor reads as [`OUTSIDE_NAN`].
    pub fills_with_nan: u8,
    /// For im2col, how far the pixels' box is from the first and from the last corner of the image.
    pub corners: [[i16; 3]; 2],
    pub is_im2col: u8,
    pub padding: [u8; 19],
}

const _: () = assert!(size_of::<TensorMap>() == 128);

/// Every 16 bits of a float outside its tensor, if the map asks for NaNs. `fma.oob` takes it for zero.
pub const OUTSIDE_NAN: u16 = 0x7ff7;

/// In the order of `tensormap.replace`'s numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorElement {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    FlushedF32,
    F64,
    BF16,
    TF32,
    FlushedTF32,
}

impl TensorElement {
    pub fn numbered(number: u8) -> Option<Self> {
        use TensorElement::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, FlushedF32, F64, BF16, TF32, FlushedTF32]
            .get(usize::from(number))
            .copied()
    }

    pub const fn scalar(self) -> Scalar {
        match self {
            Self::U8 => Scalar::Unsigned(1),
            Self::U16 => Scalar::Unsigned(2),
            Self::U32 => Scalar::Unsigned(4),
            Self::U64 => Scalar::Unsigned(8),
            Self::S32 => Scalar::Signed(4),
            Self::S64 => Scalar::Signed(8),
            Self::F16 => Scalar::Float(Format::F16),
            Self::BF16 => Scalar::Float(Format::BF16),
            Self::F32 | Self::TF32 => Scalar::Float(Format::F32),
            Self::F64 => Scalar::Float(Format::F64),
            Self::FlushedF32 | Self::FlushedTF32 => Scalar::FlushedFloat,
        }
    }
}
