//! A warp's local memory. The lanes' stacks are interleaved, so that all of them grow by appending.

use cardless_ptx::ir::WARP_SIZE;

use crate::memory::{NoRoom, lengthen};

/// The largest access, which therefore never straddles two pieces.
const PIECE_BYTES: u64 = 32;
/// A small overrun of the top frame does not fault on the card.
const SLACK_BYTES: u64 = 256;

#[derive(Default, Hash)]
pub(super) struct LocalMemory {
    pieces: Vec<[[u128; 2]; WARP_SIZE]>,
    /// Addresses below this exist in every lane.
    size: u64,
}

impl LocalMemory {
    pub(super) fn reset(&mut self) {
        self.size = 0;
    }

    pub(super) fn grow_to(&mut self, stack_top: u64) -> Result<(), NoRoom> {
        let size = self.size.max((stack_top + SLACK_BYTES).next_multiple_of(PIECE_BYTES));
        lengthen(&mut self.pieces, (size / PIECE_BYTES) as usize, [[0; 2]; WARP_SIZE])?;
        self.size = size;
        Ok(())
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn host(&mut self) -> *mut u8 {
        self.pieces.as_mut_ptr().cast()
    }

    pub(super) fn word(&self, address: u32, lane: usize) -> u32 {
        bytemuck::cast_slice(&self.pieces)[Self::offset(address.into(), lane) as usize / 4]
    }

    /// How far from [`host`](Self::host) a lane's byte is.
    #[inline(always)]
    pub(super) fn offset(address: u64, lane: usize) -> u64 {
        (address / PIECE_BYTES).wrapping_mul(PIECE_BYTES * WARP_SIZE as u64)
            | (lane as u64 * PIECE_BYTES)
            | (address % PIECE_BYTES)
    }
}
