//! The metadata of `mma.sp`, which says where in a row of A each stored element belongs.
//!
//! A row is cut into chunks of four units, two of which are stored. A nibble holds the two indices.

use super::{Lanes, MatrixOp};

/// The column of each element that `row` stores.
pub(super) fn columns(op: MatrixOp, metadata: &Lanes, selector: usize, row: usize) -> Vec<usize> {
    let (bits, k) = (op.a.bits(), usize::from(op.shape.k));
    let unit_bits = bits.clamp(8, 16);
    let units_per_row = k / 2 * bits / unit_bits;
    // Each group of four lanes serves two rows, and one lane holds 16 indices.
    let first_lane = row % 8 * 4 + selector * units_per_row / 8;
    let in_one_piece = if unit_bits == 16 { 8 } else { 16 };
    let column = |element: usize| {
        let unit = element * bits / unit_bits;
        let slot = (unit / in_one_piece * 2 + row / 8) * in_one_piece + unit % in_one_piece;
        let index = (metadata[first_lane + slot / 16] >> (slot % 16 * 2) & 3) as usize;
        ((unit / 2 * 4 + index) * unit_bits + element * bits % unit_bits) / bits
    };
    (0..k / 2).map(column).collect()
}
