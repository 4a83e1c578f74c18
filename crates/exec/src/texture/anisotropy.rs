//! Anisotropic filtering: a row of samples along a footprint's long axis, in each level that is read.

use smallvec::SmallVec;

use super::mipmap::{LEVEL, Lod};

/// A unit vector has this many steps.
const UNIT: i32 = 64;

/// A footprint that is longer than it is wide.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    /// Of the long axis, in 64ths.
    pub(super) direction: [i32; 2],
    /// The logarithm of its length, in samples.
    pub(super) length: Lod,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sample {
    /// From the point that was asked for, in 128ths of a texel of the level.
    pub(super) offset: [i32; 2],
    /// At most 256.
    pub(super) weight: u32,
}

/// The samples in one level, whose weights sum to its share times `2^extra_bits`.
pub(super) struct Row {
    pub(super) samples: SmallVec<[Sample; 18]>,
    pub(super) extra_bits: u32,
}

/// The unit vector along `vector`, as the card looks it up: by the four top bits of the longer component.
pub(super) fn direction(vector: [f64; 2]) -> [i32; 2] {
    let exponents = vector.map(|component| (component.abs().to_bits() >> 52) as i32);
    let top = exponents[0].max(exponents[1]);
    let centres = vector.map(|component| (component.abs() * 2f64.powi(1026 - top.max(4))).floor() + 0.5);
    let is_on_axis = exponents[0].abs_diff(exponents[1]) > 5;
    std::array::from_fn(|axis| {
        let steps = if is_on_axis {
            UNIT * i32::from(exponents[axis] == top)
        } else {
            (f64::from(UNIT) * centres[axis] / centres[0].hypot(centres[1])).round() as i32
        };
        if vector[axis] < 0.0 { -steps } else { steps }
    })
}

impl Line {
    /// One sample.
    pub(super) const POINT: Self = Self { direction: [0; 2], length: 0 };

    /// The samples in a level that has `share` of 256, and is `coarser` than the level of detail.
    ///
    /// In a finer level the samples are as many, and lie further apart than its texels. In a coarser one they are
    /// a texel apart, and fewer.
    pub(super) fn row(self, share: u32, coarser: Lod) -> Row {
        let length = self.length - coarser.max(0);
        if length <= 0 {
            return Row { samples: [Sample { offset: [0; 2], weight: share }].into_iter().collect(), extra_bits: 0 };
        }
        let spacing = ((f64::from(2 * UNIT) * power_of_two(-coarser.min(0))).round() as i32) >> 1;
        // One over the length is `reciprocal / 256 / 2^doublings`.
        let (doublings, reciprocal) = match (256.0 * power_of_two(-(length % LEVEL))).round() as u32 {
            128 => (length / LEVEL + 1, 256),
            reciprocal => (length / LEVEL, reciprocal),
        };
        // Below a length of 2, two samples of one weight move apart.
        let half_step = self.direction.map(|steps| {
            let steps = if doublings == 0 { (steps * (256 - reciprocal as i32) + 64) >> 7 } else { steps };
            (steps * spacing).div_euclid(UNIT)
        });
        let extra_bits = doublings.clamp(1, 2) as u32;
        let weight = if doublings == 0 { 256 } else { reciprocal >> (doublings as u32 - extra_bits) };

        // The outermost pair takes what the others leave. Running totals are rounded, so that the shares add up.
        let half = 128 << extra_bits;
        let pairs = u32::div_ceil(half, weight) as i32;
        let total_before =
            |index: i32| ((half as i32 + index * weight as i32).clamp(0, 2 * half as i32) as u32 * share + 128) >> 8;
        let sample = |index: i32| Sample {
            offset: half_step.map(|step| step * (2 * index + 1)),
            weight: total_before(index + 1) - total_before(index),
        };
        Row { samples: (-pairs..pairs).map(sample).filter(|sample| sample.weight > 0).collect(), extra_bits }
    }
}

fn power_of_two(exponent: Lod) -> f64 {
    (f64::from(exponent) / f64::from(LEVEL)).exp2()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directions_are_the_card_s() {
        let found = [[256.0, 7.0], [256.0, 8.0], [-260.0, 100.0], [256.0, -480.0]].map(direction);
        assert_eq!(found, [[64, 0], [64, 4], [-59, 24], [31, -56]]);
    }

    #[test]
    fn rows_are_the_card_s() {
        // A footprint of 6.375 by 1.5 texels, in the two levels that it reads.
        let line = Line { direction: [64, 0], length: 536 };
        let parts = |row: Row| {
            row.samples
                .iter()
                .map(|sample| (sample.offset[0], sample.weight << (2 - row.extra_bits)))
                .collect::<Vec<_>>()
        };
        assert_eq!(parts(line.row(107, -149)), [(-480, 13), (-288, 101), (-96, 100), (96, 100), (288, 101), (480, 13)]);
        assert_eq!(parts(line.row(149, 107)), [(-192, 112), (-64, 186), (64, 186), (192, 112)]);
    }
}
