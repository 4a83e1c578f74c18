//! From a coordinate to byte offsets along one axis, in 32-bit arithmetic.

use cardless_ptx::ir::{Comparison, Relation, Rounding};

use super::binding::{Field, SamplerKind};
use super::code::{Code, Flag, Value};
use super::level::Level;
use crate::texture::AddressMode;
use crate::texture::address::{HALF_TEXEL, POSITION_BITS};

const TEXEL: f32 = (1 << POSITION_BITS) as f32;

/// A place to load from, which is always in bounds.
#[derive(Clone, Copy)]
pub(super) struct Tap<'a> {
    pub(super) offset: Value<'a>,
    /// Where this holds, the border stands in for what is loaded.
    pub(super) outside: Option<Flag<'a>>,
}

impl Tap<'_> {
    /// Combines the places along two axes.
    pub(super) fn plus(self, other: Self) -> Self {
        Self { offset: self.offset + other.offset, outside: Flag::either(self.outside, other.outside) }
    }
}

/// The two texels around a coordinate, and how far toward the second it is, in 256ths.
#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    pub(super) taps: [Tap<'a>; 2],
    pub(super) fraction: Value<'a>,
}

pub(super) struct Axis<'a> {
    code: Code<'a>,
    kind: SamplerKind,
    axis: u8,
    mode: AddressMode,
    coordinate: Value<'a>,
    extent: Value<'a>,
    stride: Value<'a>,
    is_in_first_level: bool,
}

impl<'a> Axis<'a> {
    pub(super) fn new(code: Code<'a>, kind: SamplerKind, level: &Level<'a>, axis: u8, coordinate: Value<'a>) -> Self {
        let index = usize::from(axis);
        let (mode, extent, stride) = (kind.modes[index], level.extent[index], level.stride[index]);
        Self { code, kind, axis, mode, coordinate, extent, stride, is_in_first_level: level.offset.is_none() }
    }

    pub(super) fn nearest(&self) -> Tap<'a> {
        let index = self.position().shift_signed(POSITION_BITS);
        match self.mode {
            AddressMode::Clamp | AddressMode::Wrap => self.inside(index),
            _ => self.tap(index),
        }
    }

    pub(super) fn span(&self) -> Span<'a> {
        if self.mode != AddressMode::Clamp {
            let (index, fraction) = between(self.position());
            return Span { taps: [self.tap(index), self.tap(index + 1)], fraction };
        }
        let (index, fraction) = between(self.position_between_centres());
        let first = self.inside(index);
        let second = (first.offset + self.stride).min_unsigned((self.extent - 1) * self.stride);
        Span { taps: [first, Tap { offset: second, outside: None }], fraction }
    }

    /// The two texels of `tld4`.
    pub(super) fn gather(&self) -> [Tap<'a>; 2] {
        let (index, _) = between(self.position());
        [self.tap(index), self.tap(index + 1)]
    }

    /// The texel at any index, with the border all around.
    pub(super) fn bordered(&self, index: Value<'a>) -> Tap<'a> {
        let limited = index.min_unsigned(self.extent - 1);
        Tap { offset: limited * self.stride, outside: Some(limited.unsigned(Relation::NotEqual, index)) }
    }

    fn inside(&self, index: Value<'a>) -> Tap<'a> {
        Tap { offset: index * self.stride, outside: None }
    }

    /// The texel at an index that is at most one beyond the range of [`Self::position`].
    fn tap(&self, index: Value<'a>) -> Tap<'a> {
        let last = self.extent - 1;
        self.inside(match self.mode {
            AddressMode::Border => return self.bordered(index),
            AddressMode::Clamp => index.max_signed(0).min_signed(last),
            // As an unsigned number -1 is past the end, and the extent less the extent is the start.
            AddressMode::Wrap => index.min_unsigned(index - self.extent).min_unsigned(last),
            AddressMode::Mirror => index.min_signed(self.extent + last - index).max_signed(0),
        })
    }

    /// In 512ths of a texel. It is inside the texture to clamp or wrap, and inside twice the texture to mirror.
    fn position(&self) -> Value<'a> {
        let x = self.coordinate;
        let down = |value: Value<'a>, unit: f32| value.float_mul(unit).float_round(Rounding::Down).to_integer();
        let flushed =
            || x.float_abs().compare(Comparison::Ordered(Relation::GreaterOrEqual), f32::MIN_POSITIVE).select(x, 0);
        let Some(bits) = self.kind.coordinate_bits else {
            let far = (self.extent + 2).to_float();
            return match self.mode {
                AddressMode::Border => down(flushed().float_at_least(-2.0).float_at_most(far), TEXEL),
                _ => {
                    let position = x.float_at_least(0.0).float_at_most(far).float_mul(TEXEL).to_integer();
                    position.min_signed((self.extent << POSITION_BITS) - 1)
                }
            };
        };
        let one = (1 << bits) as f32;
        let periodic = |period: u32| {
            let x = flushed();
            let rest = x.float_mul(1.0 / period as f32).float_round(Rounding::Zero).float_mul_add(-(period as f32), x);
            // An infinity leaves a NaN, and is at the start of a period.
            down(rest.float_at_least(-(period as f32)), one) & ((period << bits) - 1)
        };
        let cut = match self.mode {
            AddressMode::Clamp => x.float_at_least(0.0).float_at_most(1.0 - 1.0 / one).float_mul(one).to_integer(),
            AddressMode::Border => down(flushed().float_at_least(-1.0).float_at_most(2.0), one),
            AddressMode::Wrap => periodic(1),
            AddressMode::Mirror => periodic(2),
        };
        self.scaled(cut, bits)
    }

    /// The position for a linear filter in clamp mode.
    fn position_between_centres(&self) -> Value<'a> {
        let centres = || {
            let limit = |field: fn(u8) -> Field| self.code.field(field(self.axis));
            self.coordinate.float_at_least(limit(Field::Least)).float_at_most(limit(Field::Greatest))
        };
        match self.kind.coordinate_bits {
            None => centres().float_mul(TEXEL).to_integer(),
            Some(bits) if self.kind.narrow && self.is_in_first_level => {
                self.scaled(centres().float_mul((1 << bits) as f32).to_integer(), bits)
            }
            Some(_) => {
                let half = HALF_TEXEL as u32;
                self.position().max_signed(half).min_signed((self.extent << POSITION_BITS) - half)
            }
        }
    }

    /// The position of a normalized coordinate with `bits` fraction bits.
    fn scaled(&self, cut: Value<'a>, bits: u32) -> Value<'a> {
        let spare = bits - POSITION_BITS;
        if self.kind.narrow && matches!(self.mode, AddressMode::Clamp | AddressMode::Wrap) {
            return (cut * self.extent) >> spare;
        }
        cut.shift_signed(spare) * self.extent + (((cut & ((1 << spare) - 1)) * self.extent) >> spare)
    }
}

fn between(position: Value<'_>) -> (Value<'_>, Value<'_>) {
    let from_centre = position - (HALF_TEXEL as u32 - 1);
    (from_centre.shift_signed(POSITION_BITS), (from_centre >> 1) & 255)
}
