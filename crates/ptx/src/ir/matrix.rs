//! Pure operations on fragments that a whole warp holds.

use super::WARP_SIZE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixOp {}

impl MatrixOp {
    /// Each row is one operand, without the mask of members, or one result, in every lane.
    pub fn evaluate(self, _operands: &[[u64; WARP_SIZE]], _results: &mut [[u64; WARP_SIZE]]) {
        match self {}
    }
}
