//! `cudaChannelFormatDesc`, which gives bits per channel where the driver has a format and a channel count.

use cardless_abi::*;

use super::Extent;
use crate::driver::Driver;
use crate::entry::output;
use crate::error::{Error, Result};

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ChannelFormat {
    pub bits: [i32; 4],
    pub kind: u32,
}

const SIGNED: u32 = 0;
const UNSIGNED: u32 = 1;
const FLOAT: u32 = 2;

/// Formats for one, two or four equal channels: the kind, and the bits of a channel.
const PLAIN: [(u32, i32, CUarray_format); 8] = [
    (SIGNED, 8, CU_AD_FORMAT_SIGNED_INT8),
    (SIGNED, 16, CU_AD_FORMAT_SIGNED_INT16),
    (SIGNED, 32, CU_AD_FORMAT_SIGNED_INT32),
    (UNSIGNED, 8, CU_AD_FORMAT_UNSIGNED_INT8),
    (UNSIGNED, 16, CU_AD_FORMAT_UNSIGNED_INT16),
    (UNSIGNED, 32, CU_AD_FORMAT_UNSIGNED_INT32),
    (FLOAT, 16, CU_AD_FORMAT_HALF),
    (FLOAT, 32, CU_AD_FORMAT_FLOAT),
];

/// Kinds that fix their channels.
const FIXED: [(u32, [i32; 4], CUarray_format); 28] = [
    (4, [8, 8, 8, 0], CU_AD_FORMAT_NV12),
    (5, [8, 0, 0, 0], CU_AD_FORMAT_UNORM_INT8X1),
    (6, [8, 8, 0, 0], CU_AD_FORMAT_UNORM_INT8X2),
    (7, [8; 4], CU_AD_FORMAT_UNORM_INT8X4),
    (8, [16, 0, 0, 0], CU_AD_FORMAT_UNORM_INT16X1),
    (9, [16, 16, 0, 0], CU_AD_FORMAT_UNORM_INT16X2),
    (10, [16; 4], CU_AD_FORMAT_UNORM_INT16X4),
    (11, [8, 0, 0, 0], CU_AD_FORMAT_SNORM_INT8X1),
    (12, [8, 8, 0, 0], CU_AD_FORMAT_SNORM_INT8X2),
    (13, [8; 4], CU_AD_FORMAT_SNORM_INT8X4),
    (14, [16, 0, 0, 0], CU_AD_FORMAT_SNORM_INT16X1),
    (15, [16, 16, 0, 0], CU_AD_FORMAT_SNORM_INT16X2),
    (16, [16; 4], CU_AD_FORMAT_SNORM_INT16X4),
    (17, [8; 4], CU_AD_FORMAT_BC1_UNORM),
    (18, [8; 4], CU_AD_FORMAT_BC1_UNORM_SRGB),
    (19, [8; 4], CU_AD_FORMAT_BC2_UNORM),
    (20, [8; 4], CU_AD_FORMAT_BC2_UNORM_SRGB),
    (21, [8; 4], CU_AD_FORMAT_BC3_UNORM),
    (22, [8; 4], CU_AD_FORMAT_BC3_UNORM_SRGB),
    (23, [8, 0, 0, 0], CU_AD_FORMAT_BC4_UNORM),
    (24, [8, 0, 0, 0], CU_AD_FORMAT_BC4_SNORM),
    (25, [8, 8, 0, 0], CU_AD_FORMAT_BC5_UNORM),
    (26, [8, 8, 0, 0], CU_AD_FORMAT_BC5_SNORM),
    (27, [16, 16, 16, 0], CU_AD_FORMAT_BC6H_UF16),
    (28, [16, 16, 16, 0], CU_AD_FORMAT_BC6H_SF16),
    (29, [8; 4], CU_AD_FORMAT_BC7_UNORM),
    (30, [8; 4], CU_AD_FORMAT_BC7_UNORM_SRGB),
    (31, [10, 10, 10, 2], CU_AD_FORMAT_UNORM_INT_101010_2),
];

impl ChannelFormat {
    /// The driver's format and channel count.
    pub fn to_driver(self) -> Result<(CUarray_format, u32)> {
        let channels = self.bits.iter().filter(|&&bits| bits != 0).count() as u32;
        let formats = PLAIN.iter().map(|row| row.2).filter(|_| matches!(channels, 1 | 2 | 4));
        let mut formats = formats.chain(FIXED.iter().map(|row| row.2));
        let format = formats.find(|&format| Self::from_driver(format, channels) == Ok(self));
        Ok((format.ok_or(Error::InvalidChannelDescriptor)?, channels))
    }

    pub fn array(self, extent: Extent, flags: u32) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
        let ((Format, NumChannels), Extent { width, height, depth }) = (self.to_driver()?, extent);
        Ok(CUDA_ARRAY3D_DESCRIPTOR { Width: width, Height: height, Depth: depth, Format, NumChannels, Flags: flags })
    }

    pub fn from_driver(format: CUarray_format, channels: u32) -> Result<Self> {
        let repeated = |bits| [0, 1, 2, 3].map(|channel| if channel < channels { bits } else { 0 });
        let plain = PLAIN.iter().map(|&(kind, bits, format)| (kind, repeated(bits), format));
        let (kind, bits, _) = plain.chain(FIXED).find(|row| row.2 == format).ok_or(Error::InvalidChannelDescriptor)?;
        Ok(Self { bits, kind })
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, SIGNED | UNSIGNED)
    }

    /// BC6H holds halves.
    pub fn is_float(self) -> bool {
        matches!(self.kind, FLOAT | 27 | 28)
    }

    /// Whether this is one of the kinds that always read as normalised floats.
    pub fn is_normalised(self) -> bool {
        matches!(self.kind, 5..=26 | 29..=31)
    }

    /// The texels along each side of an element, and the element's bytes.
    pub fn element(self) -> (usize, usize) {
        match self.kind {
            17 | 18 | 23 | 24 => (4, 8),
            19..=30 => (4, 16),
            _ => (1, self.bits.iter().sum::<i32>() as usize / 8),
        }
    }
}

pub(crate) fn describe_array(cu: &Driver, array: CUarray) -> Result<(ChannelFormat, CUDA_ARRAY3D_DESCRIPTOR)> {
    // SAFETY: the pointer is to a local.
    let descriptor = output(|descriptor| unsafe { cu.cuArray3DGetDescriptor_v2(descriptor, array) })?;
    Ok((ChannelFormat::from_driver(descriptor.Format, descriptor.NumChannels)?, descriptor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_translate() {
        let translate = |bits, kind| ChannelFormat { bits, kind }.to_driver();
        assert_eq!(translate([16, 16, 0, 0], FLOAT), Ok((CU_AD_FORMAT_HALF, 2)));
        assert_eq!(translate([16, 16, 16, 0], 27), Ok((CU_AD_FORMAT_BC6H_UF16, 3)));
        for bits in [[8, 8, 8, 0], [8, 0, 8, 0], [8, 16, 0, 0], [0; 4], [-8, 0, 0, 0], [64, 0, 0, 0]] {
            assert_eq!(translate(bits, UNSIGNED), Err(Error::InvalidChannelDescriptor), "{bits:?}");
        }
    }
}
