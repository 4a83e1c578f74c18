//! The metadata of `mma.sp`, which says where in a row of A each stored element belongs.
//!
//! A row is cut into chunks of four units, two of which are stored. A nibble holds the two indices.

use super::{Lanes, MatrixOp};

fn unit_bits(op: MatrixOp) -> usize {
    op.a.bits().clamp(8, 16)
}

/// How many lanes hold the metadata of two rows. Each has 16 indices.
pub(super) fn lanes_per_group(op: MatrixOp) -> usize {
    usize::from(op.shape.k) * op.a.bits() / unit_bits(op) / 16
}

impl MatrixOp {
    /// The column of each element that `row` of a sparse A stores.
    #[inline]
    pub fn stored_columns(self, metadata: &Lanes, row: usize) -> impl Iterator<Item = usize> {
        let (bits, unit_bits) = (self.a.bits().ilog2(), unit_bits(self).ilog2());
        let first_lane = row % 8 * 4 + usize::from(self.sparsity.unwrap_or(0)) * lanes_per_group(self);
        // A row's indices come in pieces of 8 or 16, which take turns with those of the row that is eight further on.
        let piece_bits = 7 - unit_bits;
        (0..usize::from(self.shape.k) / 2).map(move |element| {
            let (unit, bit) = (element << bits >> unit_bits, (element << bits) & ((1 << unit_bits) - 1));
            let slot = unit + (((unit >> piece_bits) + row / 8) << piece_bits);
            let index = (metadata[first_lane + slot / 16] >> (slot % 16 * 2) & 3) as usize;
            (((unit / 2 * 4 + index) << unit_bits) + bit) >> bits
        })
    }
}
