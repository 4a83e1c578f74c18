//! The footprint of `tex.grad`: from two derivatives to a level of detail and a line of samples.
//!
//! The card works in floats of nine fraction bits, and estimates a length without a square root. Each such float is
//! held here in an `f64`, where every step is exact but for the cuts that are spelled out.

use super::anisotropy::{self, Line};
use super::mipmap::{LEVEL, Lod};

/// The fraction of a base-2 logarithm in 256ths, by the first eight fraction bits of its argument.
const LOGARITHM: [u8; 256] = [
    0, 2, 4, 5, 6, 8, 9, 11, 12, 13, 15, 16, 18, 19, 20, 22, 23, 24, 26, 27, 28, 30, 31, 32, 34, 35, 36, 38, 39, 40,
    42, 43, 44, 45, 47, 48, 49, 50, 52, 53, 54, 55, 57, 58, 59, 60, 62, 63, 64, 65, 66, 68, 69, 70, 71, 72, 74, 75, 76,
    77, 78, 79, 81, 82, 83, 84, 85, 86, 88, 89, 90, 91, 92, 93, 94, 95, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106,
    107, 109, 110, 111, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130,
    131, 132, 133, 135, 136, 137, 137, 138, 139, 140, 141, 142, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153,
    154, 155, 156, 157, 158, 159, 160, 161, 162, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172, 173, 173, 174,
    175, 176, 177, 178, 179, 180, 181, 181, 182, 183, 184, 185, 186, 187, 188, 188, 189, 190, 191, 192, 193, 194, 195,
    195, 196, 197, 198, 199, 200, 200, 201, 202, 203, 204, 205, 205, 206, 207, 208, 209, 210, 210, 211, 212, 213, 214,
    214, 215, 216, 217, 218, 218, 219, 220, 221, 222, 222, 223, 224, 225, 226, 226, 227, 228, 229, 229, 230, 231, 232,
    233, 233, 234, 235, 236, 236, 237, 238, 239, 239, 240, 241, 242, 242, 243, 244, 245, 245, 246, 247, 248, 248, 249,
    250, 251, 251, 252, 253, 253, 254, 255, 255,
];

/// The logarithm of zero: below every level, and safe to add to another.
const VANISHING: Lod = -(1 << 20);

/// A derivative in texels of the largest level.
type Vector = [f64; 3];

pub(super) struct Gradient {
    dx: Vector,
    dy: Vector,
}

impl Gradient {
    /// From derivatives of normalized coordinates.
    pub(super) fn new(dx: [f32; 3], dy: [f32; 3], extent: [u32; 3]) -> Self {
        let in_texels = |derivative: [f32; 3]| {
            std::array::from_fn(|axis| multiply(cut(finite(derivative[axis])), cut(extent[axis].into())))
        };
        Self { dx: in_texels(dx), dy: in_texels(dy) }
    }

    /// The level of detail where the derivatives lie in different planes, so that only their lengths mean anything.
    pub(super) fn by_lengths(&self) -> Lod {
        logarithm(length(self.dx).max(length(self.dy)))
    }

    /// The level of detail, and the line of samples if the footprint may be `spare` levels longer than that.
    pub(super) fn resolve(&self, spare: Lod) -> (Lod, Line) {
        let (dx_length, dy_length) = (length(self.dx), length(self.dy));
        let (longer, shorter) = if dx_length > dy_length { (self.dx, self.dy) } else { (self.dy, self.dx) };
        let (sum, difference) = (diagonal(longer, shorter.map(|component| -component)), diagonal(longer, shorter));
        // The long axis is the first of these that no other is longer than.
        let candidates = [(dx_length, self.dx), sum, (dy_length, self.dy), difference];
        let (longest, [x, y, _]) =
            candidates.into_iter().fold(candidates[0], |best, next| if next.0 > best.0 { next } else { best });
        let major = logarithm(longest);
        if spare == 0 {
            return (major, Line::POINT);
        }
        let area = subtract(multiply(self.dy[1], self.dx[0]), multiply(self.dy[0], self.dx[1]));
        let minor = (logarithm(area.abs()) - major).clamp(major - spare, major);
        (minor, Line { direction: anisotropy::direction([x, y]), length: major - minor.max(0) })
    }
}

/// The largest magnitude, 11/32 of the second and 1/4 of the third.
fn length(vector: Vector) -> f64 {
    let [a, b, c] = descending(vector);
    cut(a + cut(scale(b, 1.375) / 4.0 + c / 4.0))
}

/// 11/16 of the difference, which stands for a division by the square root of 2, and the length of that.
fn diagonal(from: Vector, less: Vector) -> (f64, Vector) {
    let difference: Vector = std::array::from_fn(|axis| subtract(from[axis], less[axis]));
    let shrink = |component: f64| (scale(component.abs(), 1.375) / 2.0).copysign(component);
    let [a, b, c] = descending(difference);
    (cut(shrink(a) + cut(scale(b, 121.0 / 64.0) / 8.0 + shrink(c) / 4.0)), difference.map(shrink))
}

fn finite(value: f32) -> f64 {
    if value.is_normal() || value.is_infinite() { value.clamp(f32::MIN, f32::MAX).into() } else { 0.0 }
}

fn descending(vector: Vector) -> Vector {
    let mut magnitudes = vector.map(f64::abs);
    magnitudes.sort_unstable_by(|a, b| b.total_cmp(a));
    magnitudes
}

/// To nine fraction bits, toward zero.
pub(super) fn cut(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & !((1 << 43) - 1))
}

/// The greatest power of two that is not above the magnitude.
fn leading(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & 0x7ff << 52)
}

/// A magnitude times a constant between 1 and 2, rounded at the magnitude's last bit.
fn scale(magnitude: f64, constant: f64) -> f64 {
    cut(magnitude * constant + leading(magnitude) / 1024.0)
}

/// The smaller operand keeps one guard bit.
fn subtract(a: f64, b: f64) -> f64 {
    let unit = leading(a.abs().max(b.abs())) / 1024.0;
    if unit == 0.0 { 0.0 } else { cut(((a / unit).trunc() - (b / unit).trunc()) * unit) }
}

/// The multiplier drops every partial product's bits below 2^-12, and makes up for them with a constant.
fn multiply(a: f64, b: f64) -> f64 {
    let significand = |value: f64, bits: u32| (value.to_bits() >> (52 - bits)) & ((1 << bits) - 1) | 1 << bits;
    let (multiplicand, multiplier) = (significand(a, 12), significand(b, 12));
    let sum: u64 =
        (0..=12).filter(|shift| multiplier >> (12 - shift) & 1 != 0).map(|shift| multiplicand >> shift).sum();
    cut((sum + 7) as f64 / 4096.0 * leading(a) * leading(b)).copysign(a * b)
}

fn logarithm(magnitude: f64) -> Lod {
    if magnitude == 0.0 {
        return VANISHING;
    }
    let bits = magnitude.to_bits();
    ((bits >> 52) as Lod - 1023) * LEVEL + Lod::from(LOGARITHM[usize::from((bits >> 44) as u8)])
}
