//! `mma.m8n8k4` on halves, which Hopper computes with ordinary fused multiply-adds.
//!
//! Lanes `4q..4q + 4` hold the first half of product `q`, and the four that are 16 further on hold the second.

use super::tensor_core::{narrow, widen};
use super::{Inputs, Lanes};
use crate::ir::WARP_SIZE;
use crate::ir::rare::Format;

pub(super) const PRODUCTS: usize = 4;
const DEPTH: usize = 4;
const SUMS_PER_LANE: usize = 8;

/// The row and the column of a lane's element of C or D.
fn place_of_sum(format: Format, lane: usize, element: usize) -> (usize, usize) {
    let half = lane / 16 * 4;
    match format {
        Format::F16 => (half + lane % 4, element),
        _ => (half + (lane & 1) + (element & 2), (element & 5) + (lane & 2)),
    }
}

fn read(registers: &[Lanes], format: Format, lane: usize, element: usize) -> f32 {
    let bit = element * format.bits() as usize;
    widen(format, registers[bit / 32][lane] >> (bit % 32))
}

pub(super) fn multiply(inputs: &Inputs<'_>, [a_by_rows, b_by_rows]: [bool; 2], results: &mut [Lanes]) {
    let (c_format, d_format) = (inputs.op.c.format(), inputs.op.d.format());
    let places = || (0..WARP_SIZE).flat_map(|lane| (0..SUMS_PER_LANE).map(move |element| (lane, element)));
    let mut addends = [[[0.0; 8]; 8]; PRODUCTS];
    for (lane, element) in places() {
        let (row, column) = place_of_sum(c_format, lane, element);
        addends[lane % 16 / 4][row][column] = read(inputs.c, c_format, lane, element);
    }
    results.fill([0; WARP_SIZE]);
    for (lane, element) in places() {
        let (product, (row, column)) = (lane % 16 / 4, place_of_sum(d_format, lane, element));
        let factor = |registers, lane_holds_line: bool, line: usize, k: usize| {
            let (lane, element) = if lane_holds_line { (line % 4, k) } else { (k, line % 4) };
            read(registers, Format::F16, line / 4 * 16 + product * 4 + lane, element)
        };
        let step = |sum, k| factor(inputs.a, a_by_rows, row, k) * factor(inputs.b, !b_by_rows, column, k) + sum;
        let addend = addends[product][row][column];
        let sum =
            if d_format == Format::F16 { (0..DEPTH).fold(addend, step) } else { (0..DEPTH).fold(0.0, step) + addend };
        let bit = element * d_format.bits() as usize;
        results[bit / 32][lane] |= narrow(d_format, sum) << (bit % 32);
    }
}
