//! The runtime's descriptions of external memory and semaphores, where they are not the driver's.

use cardless_abi::*;

use super::{ChannelFormat, Extent};
use crate::error::Result;

/// `cudaExternalMemoryMipmappedArrayDesc`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct ExternalArray {
    offset: u64,
    format: ChannelFormat,
    extent: Extent,
    flags: u32,
    levels: u32,
}

impl ExternalArray {
    pub fn to_driver(self) -> Result<CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC> {
        let description =
            CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC::default().offset(self.offset).numLevels(self.levels);
        Ok(description.arrayDesc(self.format.array(self.extent, self.flags)?))
    }
}

/// The parameters of a signal or a wait before CUDA 11.2: the first `WORDS` words of today's, and then the flags.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct EarlyParameters<const WORDS: usize> {
    pub words: [u64; WORDS],
    pub flags: u32,
}

pub(crate) type SignalV1 = EarlyParameters<3>;
pub(crate) type WaitV1 = EarlyParameters<4>;
