//! The taint that an engine carries with a value that nothing defined.
//!
//! Compilers load speculatively, and libraries such as CUB read whole tiles and ignore the part past the end, so the
//! read alone is no bug. It becomes one when the value decides a branch, forms an address, or leaves the block.
//! Values are followed byte by byte as long as they are only moved, because a structure is loaded with its padding.

use cardless_ptx::ir::{SiteId, WARP_SIZE};

use super::At;

/// For each lane, where its value became undefined.
pub(crate) type Taint = [Option<Undefined>; WARP_SIZE];

pub(crate) const DEFINED: Taint = [None; WARP_SIZE];

/// A read of bytes that nothing wrote, or a shuffle from a lane that is absent.
#[derive(Clone, Copy)]
pub(crate) struct Undefined {
    pub(crate) site: SiteId,
    pub(crate) thread: u32,
    /// For a shuffle, the lane.
    pub(crate) address: u64,
    /// A bit for each byte of the value that derives from it.
    pub(crate) bytes: u8,
    /// Whether a wide access also read written bytes, and these have only been moved since, as a structure's padding is.
    pub(crate) is_padding: bool,
}

impl Undefined {
    pub(crate) fn new(at: At, lane: usize, address: u64) -> Self {
        Self { site: at.location.site, thread: at.thread(lane), address, bytes: u8::MAX, is_padding: false }
    }

    /// `None` if no byte is left.
    pub(crate) fn in_bytes(self, bytes: u8) -> Option<Self> {
        (bytes != 0).then_some(Self { bytes, ..self })
    }

    /// After a computation that mixes all bytes.
    pub(crate) fn spread(self) -> Self {
        Self { bytes: u8::MAX, is_padding: false, ..self }
    }
}
