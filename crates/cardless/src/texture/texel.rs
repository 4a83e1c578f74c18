//! The types that a texture can hold.

use std::fmt;

use crate::Pod;
use crate::sys::*;

/// What a texel is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Format {
    /// The type of each channel.
    pub channel: CUarray_format,
    /// The number of channels: 1, 2 or 4.
    pub channels: u32,
}

impl Format {
    /// Whether a fetch returns integers, given whether the sampler asks for them.
    pub(crate) fn reads_integers(self, is_asked: bool) -> bool {
        match self.channel {
            CU_AD_FORMAT_FLOAT | CU_AD_FORMAT_HALF => false,
            CU_AD_FORMAT_UNSIGNED_INT32 | CU_AD_FORMAT_SIGNED_INT32 => true,
            _ => is_asked,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {:?}", self.channels, self.channel)
    }
}

mod sealed {
    pub trait Sealed {}
}

/// The type of one channel of a texel: an integer of 8, 16 or 32 bits, `f32`, or `half::f16` with the `half` feature.
pub trait Channel: Texel {}

/// A [`Channel`], or an array of 1, 2 or 4 of them.
pub trait Texel: Pod + sealed::Sealed {
    /// The format that the driver is told.
    const FORMAT: Format;
}

macro_rules! channels {
    ($($kind:ty = $format:ident),*) => {$(
        impl sealed::Sealed for $kind {}
        impl Channel for $kind {}
        impl Texel for $kind {
            const FORMAT: Format = Format { channel: $format, channels: 1 };
        }
    )*};
}

channels! {
    u8 = CU_AD_FORMAT_UNSIGNED_INT8, u16 = CU_AD_FORMAT_UNSIGNED_INT16, u32 = CU_AD_FORMAT_UNSIGNED_INT32,
    i8 = CU_AD_FORMAT_SIGNED_INT8, i16 = CU_AD_FORMAT_SIGNED_INT16, i32 = CU_AD_FORMAT_SIGNED_INT32,
    f32 = CU_AD_FORMAT_FLOAT
}
#[cfg(feature = "half")]
channels! { half::f16 = CU_AD_FORMAT_HALF }

macro_rules! vectors {
    ($($channels:literal),*) => {$(
        impl<C: Channel> sealed::Sealed for [C; $channels] {}
        impl<C: Channel> Texel for [C; $channels] {
            const FORMAT: Format = Format { channel: C::FORMAT.channel, channels: $channels };
        }
    )*};
}

vectors!(1, 2, 4);
