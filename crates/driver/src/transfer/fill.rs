//! The one fill that every `cuMemset*` call and memset node is.

use super::operand::Operand;
use super::{Extent, PitchedRange, Place, Side, TransferError, bytes};
use crate::memory::DeviceAddress;
use crate::stream::Work;
use crate::{Result, check};

/// The element that a fill repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    U8(u8),
    U16(u16),
    U32(u32),
}

impl Pattern {
    pub fn size(self) -> usize {
        match self {
            Self::U8(_) => 1,
            Self::U16(_) => 2,
            Self::U32(_) => 4,
        }
    }

    pub(crate) fn repeated(self) -> u32 {
        match self {
            Self::U8(byte) => u32::from(byte) * 0x0101_0101,
            Self::U16(half) => u32::from(half) * 0x0001_0001,
            Self::U32(word) => word,
        }
    }
}

/// A validated fill.
#[derive(Clone)]
pub struct Fill {
    pattern: Pattern,
    extent: Extent,
    /// As it was given, even where it does not matter.
    pitch: usize,
    /// `None` if there is nothing to fill.
    target: Option<Operand>,
}

impl Fill {
    /// `height` rows of `width` elements, `pitch` bytes apart. The pitch of a single row does not matter.
    pub fn new(address: DeviceAddress, pattern: Pattern, width: usize, height: usize, pitch: usize) -> Result<Self> {
        let size = pattern.size();
        let extent = Extent::new(width.checked_mul(size).ok_or(TransferError::Overflow)?, height, 1);
        if extent.is_empty() {
            return Ok(Self { pattern, extent, pitch, target: None });
        }
        let (given_pitch, pitch) = (pitch, if height == 1 { 0 } else { pitch });
        if height > 1 && pitch < extent.bytes {
            return Err(TransferError::PitchTooSmall { x: 0, bytes: extent.bytes, pitch }.into());
        }
        if !address.is_aligned_to(size) || !pitch.is_multiple_of(size) {
            return Err(TransferError::Misaligned { address, pitch, size }.into());
        }
        let target = Operand::new(&Side { pitch, ..Side::at(Place::Device(address)) }, extent, true)?;
        Ok(Self { pattern, extent, pitch: given_pitch, target: Some(target) })
    }

    pub fn pattern(&self) -> Pattern {
        self.pattern
    }

    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// What it writes, unless it is empty.
    pub fn range(&self) -> Option<PitchedRange> {
        self.target.as_ref().map(|target| target.range(self.extent))
    }

    /// Whether a call that names no stream waits for it. As on the card, it does if the host can see the memory.
    pub(crate) fn makes_calls_wait(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.memory.makes_calls_wait())
    }

    pub(crate) fn check_memory_exists(&self) -> Result<()> {
        Ok(self.target.iter().try_for_each(|target| target.memory.check_exists())?)
    }

    pub(crate) fn into_work(self) -> Work {
        Work::on_memory("a memset failed", move || self.run())
    }

    fn run(&self) -> Result<()> {
        if let Some(target) = &self.target {
            bytes::fill(&target.resolve()?, self.extent, self.pattern.repeated(), self.pattern.size());
            check::filled(target.range(self.extent).device_rows(), self.pattern.repeated());
        }
        Ok(())
    }
}
