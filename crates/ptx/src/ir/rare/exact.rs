//! Finite numbers with enough precision that rounding them once gives the correctly rounded result.
//!
//! Where a result has more bits than fit, its lowest bit is set to stand for them.

use crate::ir::Rounding;

/// `significand * 2^scale`
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact {
    negative: bool,
    significand: u128,
    scale: i32,
}

/// Leaves room for the carry of a sum.
const WORKING_BITS: u32 = 126;

impl From<f64> for Exact {
    fn from(finite: f64) -> Self {
        let bits = finite.abs().to_bits();
        let field = (bits >> 52).max(1);
        let significand = u128::from(bits - ((field - 1) << 52));
        Self { negative: finite.is_sign_negative(), significand, scale: field as i32 - 1075 }
    }
}

impl From<i128> for Exact {
    fn from(integer: i128) -> Self {
        Self { negative: integer < 0, significand: integer.unsigned_abs(), scale: 0 }
    }
}

impl Exact {
    pub(crate) fn is_negative(self) -> bool {
        self.negative
    }

    /// The exponent of the leading bit, unless the number is zero.
    pub(crate) fn exponent(self) -> Option<i32> {
        Some(self.scale + self.significand.checked_ilog2()? as i32)
    }

    /// Whether a directed rounding moves this number away from zero.
    pub(crate) fn grows_under(self, rounding: Rounding) -> bool {
        rounding == if self.negative { Rounding::Down } else { Rounding::Up }
    }

    /// The magnitude in units of `2^scale`, rounded.
    pub(crate) fn count_units(self, scale: i32, rounding: Rounding) -> u128 {
        let quarters = self.significand_at(scale - 2);
        let increment = match rounding {
            Rounding::Nearest => 1 + (quarters >> 2 & 1),
            _ if self.grows_under(rounding) => 3,
            _ => 0,
        };
        (quarters + increment) >> 2
    }

    /// Each factor has at most 53 bits.
    pub(crate) fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            significand: self.significand * other.significand,
            scale: self.scale + other.scale,
        }
    }

    /// `rounding` decides only the sign of a sum that is zero.
    pub(crate) fn plus(self, other: Self, rounding: Rounding) -> Self {
        let scale = self.exponent().max(other.exponent()).unwrap_or(0) + 1 - WORKING_BITS as i32;
        let signed = |term: Self| term.significand_at(scale) as i128 * if term.negative { -1 } else { 1 };
        let sum = signed(self) + signed(other);
        let negative = match sum {
            0 if self.negative == other.negative => self.negative,
            0 => rounding == Rounding::Down,
            _ => sum < 0,
        };
        Self { negative, significand: sum.unsigned_abs(), scale }
    }

    /// The divisor is not zero, and has at most 53 bits.
    pub(crate) fn over(self, divisor: Self) -> Self {
        let scale = self.widest_scale();
        let dividend = self.significand_at(scale);
        Self {
            negative: self.negative != divisor.negative,
            significand: (dividend / divisor.significand) | u128::from(!dividend.is_multiple_of(divisor.significand)),
            scale: scale - divisor.scale,
        }
    }

    /// The number is not below zero.
    pub(crate) fn square_root(self) -> Self {
        let scale = self.widest_scale() & !1;
        let square = self.significand_at(scale);
        let root = square.isqrt();
        Self { significand: root | u128::from(root * root != square), scale: scale / 2, ..self }
    }

    fn widest_scale(self) -> i32 {
        self.exponent().unwrap_or(0) + 1 - WORKING_BITS as i32
    }

    fn significand_at(self, scale: i32) -> u128 {
        let distance = self.scale.abs_diff(scale).min(u128::BITS - 1);
        if scale <= self.scale {
            self.significand << distance
        } else {
            self.significand >> distance | u128::from(self.significand.trailing_zeros() < distance)
        }
    }
}
