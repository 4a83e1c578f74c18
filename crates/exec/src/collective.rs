//! What each warp operation gives, once its lanes have met.

use cardless_ptx::ir::{Type, WARP_SIZE, WarpOp, evaluate_binary};

use crate::lanes::{LaneMask, Lanes};
use crate::tensor;

/// `lanes` may hold several groups, each with its own mask of members in the first operand.
#[inline(always)]
pub(crate) fn perform(op: WarpOp, lanes: LaneMask, operands: &[Lanes], results: &mut [Lanes]) {
    let group = |lane: usize| LaneMask(operands[0][lane] as u32) & lanes;
    match (op, results) {
        (WarpOp::Matrix(op), results) => tensor::multiply(op, &operands[1..], results),
        (WarpOp::Shuffle, [result]) => {
            for (result, &source) in result.iter_mut().zip(&operands[2]) {
                let source = source as usize % WARP_SIZE;
                *result = lanes.choose(source, operands[1][source], 0);
            }
        }
        (WarpOp::Ballot, [result]) => {
            let votes = lanes & LaneMask::where_true(|lane| operands[1][lane] != 0);
            (0..WARP_SIZE).for_each(|lane| result[lane] = (votes & group(lane)).0.into());
        }
        (WarpOp::Match, [result]) => {
            let (values, mut unmatched) = (&operands[1], lanes);
            while !unmatched.is_empty() {
                let value = values[unmatched.first()];
                let same = unmatched & LaneMask::where_true(|lane| values[lane] == value);
                same.into_iter().for_each(|lane| result[lane] = (same & group(lane)).0.into());
                unmatched -= same;
            }
        }
        (WarpOp::Reduce(op), [result]) => {
            let mut unreduced = lanes;
            while !unreduced.is_empty() {
                let members = group(unreduced.first());
                let values = members.into_iter().map(|lane| operands[1][lane]);
                let total = values.reduce(|a, b| evaluate_binary(op, Type::B32, a, b)).unwrap_or(0);
                let same = unreduced.filter(|lane| group(lane) == members);
                same.into_iter().for_each(|lane| result[lane] = total);
                unreduced -= same;
            }
        }
        _ => {}
    }
}
