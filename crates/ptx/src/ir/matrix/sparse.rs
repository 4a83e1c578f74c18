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

/// The column of each element that `row` stores.
pub(super) fn columns(op: MatrixOp, metadata: &Lanes, selector: usize, row: usize) -> Vec<usize> {
    let (bits, k) = (op.a.bits(), usize::from(op.shape.k));
    let (unit_bits, first_lane) = (unit_bits(op), row % 8 * 4 + selector * lanes_per_group(op));
    let in_one_piece = if unit_bits == 16 { 8 } else { 16 };
    let column = |element: usize| {
        let unit = element * bits / unit_bits;
        let slot = (unit / in_one_piece * 2 + row / 8) * in_one_piece + unit % in_one_piece;
        let index = (metadata[first_lane + slot / 16] >> (slot % 16 * 2) & 3) as usize;
        ((unit / 2 * 4 + index) * unit_bits + element * bits % unit_bits) / bits
    };
    (0..k / 2).map(column).collect()
}
