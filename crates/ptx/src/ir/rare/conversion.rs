//! Conversions into any float format, in any rounding mode.

use super::{Exact, Format};
use crate::ir::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Float(Format),
    S64,
    U64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conversion {
    pub from: Source,
    pub to: Format,
    pub rounding: Rounding,
    /// `.ftz`: a subnormal result is zero.
    pub flush: bool,
    /// `.satfinite`: what would be infinite is the largest finite number.
    pub finite: bool,
}

impl Conversion {
    pub const fn new(from: Source, to: Format, rounding: Rounding) -> Self {
        Self { from, to, rounding, flush: false, finite: false }
    }

    pub(super) fn evaluate(self, bits: u64) -> u64 {
        let round = |exact| self.to.round(exact, self.rounding, self.flush);
        let result = match self.from {
            Source::S64 => round(Exact::from(i128::from(bits as i64))),
            Source::U64 => round(Exact::from(i128::from(bits))),
            Source::Float(from) => match from.decode(bits) {
                nan if nan.is_nan() => return self.nan(nan.to_bits()),
                infinity if infinity.is_infinite() => self.to.encode(infinity, self.rounding),
                finite => round(Exact::from(finite)),
            },
        };
        if self.finite { result & self.to.sign() | (result & self.to.nan()).min(self.to.largest()) } else { result }
    }

    /// A NaN keeps its sign and payload only on its way into or out of double precision.
    fn nan(self, double: u64) -> u64 {
        if self.from != Source::Float(Format::F64) && self.to != Format::F64 {
            return self.to.nan();
        }
        let payload = double >> (Format::F64.fraction_bits() - self.to.fraction_bits());
        double >> (64 - self.to.bits()) & self.to.sign() | payload & self.to.nan()
    }
}
