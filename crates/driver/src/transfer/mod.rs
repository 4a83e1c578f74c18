//! Copies and fills. Each is a box of bytes, validated in full before any byte is written.
//!
//! Addresses are looked up again each time that the work runs, since a graph's memory comes and goes.

mod bytes;
mod copy;
mod fill;
mod operand;

use cardless_abi::*;

pub(crate) use copy::HostWait;
pub use copy::Transfer;
pub use fill::{Fill, Pattern};
pub use operand::{PitchedRange, Place, Side};

use crate::Cause;
use crate::memory::DeviceAddress;

/// A size or a position: bytes along a row, rows, and slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub bytes: usize,
    pub rows: usize,
    pub slices: usize,
}

impl Extent {
    pub const fn new(bytes: usize, rows: usize, slices: usize) -> Self {
        Self { bytes, rows, slices }
    }

    pub const fn linear(bytes: usize) -> Self {
        Self::new(bytes, 1, 1)
    }

    pub const fn is_empty(self) -> bool {
        self.bytes == 0 || self.rows == 0 || self.slices == 0
    }

    /// The bytes in a box that has been validated.
    pub(crate) const fn volume(self) -> usize {
        self.bytes * self.rows * self.slices
    }
}

impl std::fmt::Display for Extent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "({}, {}, {})", self.bytes, self.rows, self.slices)
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    #[error("the address is null")]
    Null,
    #[error("{bytes} bytes from byte {x} do not fit in a pitch of {pitch}")]
    PitchTooSmall { x: usize, bytes: usize, pitch: usize },
    #[error("pitch {pitch} is above the device's largest, {}", crate::device::limits::PITCH)]
    PitchTooLarge { pitch: usize },
    #[error("{rows} rows from row {y} do not fit in a slice of {height}")]
    SliceTooLow { y: usize, rows: usize, height: usize },
    #[error("a box of {extent} at {origin} leaves an array of {size}, all in bytes, rows and slices")]
    OutsideArray { extent: Extent, origin: Extent, size: Extent },
    #[error("the box ends beyond the last address")]
    Overflow,
    #[error("address {address} or pitch {pitch} is not a multiple of the element's {size} bytes")]
    Misaligned { address: DeviceAddress, pitch: usize, size: usize },
    #[error("{address} is read-only")]
    ReadOnly { address: DeviceAddress },
    #[error("no device has been given access to {address}")]
    NoAccess { address: DeviceAddress },
}

impl Cause for TransferError {
    fn status(&self) -> CUresult {
        CUDA_ERROR_INVALID_VALUE
    }
}
