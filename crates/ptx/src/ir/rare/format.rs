//! The floating-point formats: their fields, and rounding into them.

use super::Exact;
use crate::ir::{Rounding, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// This and the next two have neither infinities nor NaNs.
    E2M1,
    E2M3,
    E3M2,
    /// Has no infinities, and only the largest magnitude is a NaN.
    E4M3,
    E5M2,
    F16,
    BF16,
    F32,
    F64,
}

impl Format {
    #[inline]
    const fn exponent_bits(self) -> u32 {
        match self {
            Self::E2M1 | Self::E2M3 => 2,
            Self::E3M2 => 3,
            Self::E4M3 => 4,
            Self::E5M2 | Self::F16 => 5,
            Self::BF16 | Self::F32 => 8,
            Self::F64 => 11,
        }
    }

    #[inline]
    pub(crate) const fn fraction_bits(self) -> u32 {
        match self {
            Self::E2M1 => 1,
            Self::E2M3 | Self::E4M3 => 3,
            Self::E3M2 | Self::E5M2 => 2,
            Self::F16 => 10,
            Self::BF16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    #[inline]
    pub(crate) const fn bits(self) -> u32 {
        1 + self.exponent_bits() + self.fraction_bits()
    }

    pub(crate) const fn storage(self) -> Type {
        if self.bits() == 64 { Type::B64 } else { Type::B32 }
    }

    /// The exponent of the smallest normal number.
    #[inline]
    pub(crate) const fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits() - 1))
    }

    pub(crate) const fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The NaN that the card's arithmetic returns below double precision.
    pub(crate) const fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub(crate) const fn least_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    pub(crate) const fn infinity(self) -> u64 {
        self.sign() - self.least_normal()
    }

    pub(crate) const fn largest(self) -> u64 {
        match self {
            Self::E2M1 | Self::E2M3 | Self::E3M2 => self.sign() - 1,
            Self::E4M3 => self.nan() - 1,
            _ => self.infinity() - 1,
        }
    }

    pub(crate) const fn one(self) -> u64 {
        ((1 - self.least_exponent()) as u64) << self.fraction_bits()
    }

    /// A subnormal becomes a zero of its sign.
    pub(crate) const fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// The value of `bits`. A NaN keeps its sign and payload, and becomes quiet.
    #[inline]
    pub(crate) fn decode(self, bits: u64) -> f64 {
        let (negative, magnitude) = (bits & self.sign() != 0, bits & self.nan());
        let aligned = magnitude << (Self::F64.fraction_bits() - self.fraction_bits());
        let rebias = Self::F64.one() - (self.one() << (Self::F64.fraction_bits() - self.fraction_bits()));
        let value = if magnitude > self.largest() {
            let is_nan = self == Self::E4M3 || magnitude > self.infinity();
            f64::from_bits(aligned | Self::F64.infinity() | u64::from(is_nan) << 51)
        } else if magnitude >= self.least_normal() || self == Self::F64 {
            f64::from_bits(aligned + rebias)
        } else {
            let least_normal = rebias + Self::F64.least_normal();
            f64::from_bits(least_normal + aligned) - f64::from_bits(least_normal)
        };
        if negative { -value } else { value }
    }

    /// The bits of `value`, rounded. Any NaN becomes [`Self::nan`].
    pub(crate) fn encode(self, value: f64, rounding: Rounding) -> u64 {
        if value.is_nan() {
            self.nan()
        } else if value.is_infinite() {
            self.sign_of(value < 0.0) | (self.largest() + 1)
        } else {
            self.round(Exact::from(value), rounding, false)
        }
    }

    /// With `flush`, a result is zero if it would be below the normal range even with all of its precision.
    pub(crate) fn round(self, value: Exact, rounding: Rounding, flush: bool) -> u64 {
        let sign = self.sign_of(value.is_negative());
        let Some(exponent) = value.exponent() else { return sign };
        let stored_exponent = if flush { exponent } else { exponent.max(self.least_exponent()) };
        let units = value.count_units(stored_exponent - self.fraction_bits() as i32, rounding);
        // The leading bit of `units`, and any carry out of it, add themselves to the exponent field.
        let magnitude = (i128::from(stored_exponent - self.least_exponent()) << self.fraction_bits()) + units as i128;
        if flush && magnitude < i128::from(self.least_normal()) {
            sign
        } else if magnitude > i128::from(self.largest()) {
            sign | (self.largest() + u64::from(rounding == Rounding::Nearest || value.grows_under(rounding)))
        } else {
            sign | magnitude as u64
        }
    }

    const fn sign_of(self, negative: bool) -> u64 {
        if negative { self.sign() } else { 0 }
    }
}
