//! A fetch as plain IR, specialised on a texture's format and sampler, for the JIT to vectorise.
//!
//! The code has no branch and gives the bits of the general sampler. Its loads are in bounds for every coordinate,
//! because inactive lanes run them too. Mipmaps, cubes, sRGB and offsets are left to the general sampler.

mod address;
mod binding;
mod code;
mod filter;
mod load;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use cardless_ptx::ir::texture::{Fetch, Geometry, Level, Texel};
use cardless_ptx::ir::{Builder, Number, Operand};

use self::address::{Span, Tap};
use self::binding::Field;
pub(crate) use self::binding::{FIELDS, SamplerKind};
use self::code::{Code, Flag, Input, Value};
use self::filter::Weighted;
use self::load::Loader;
use super::fetch::Operands;
use super::format::Reading;
use super::{AddressMode, Element, Filter, Shape};

/// What [`emit`] made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inlined {
    /// Those that were not asked for are 0.
    pub(crate) channels: [Operand; 4],
    /// A predicate. In the lanes where it holds, `channels` are wrong, and the general sampler must do the fetch.
    /// That takes a float filter over infinities, NaNs, negative zeros, or values at the ends of the range.
    pub(crate) unsure: Option<Operand>,
}

/// Whether [`emit`] can do this fetch from this kind of texture.
pub(crate) fn can_inline(kind: SamplerKind, fetch: Fetch) -> bool {
    let blends = fetch.gather.is_none() && !fetch.integer_coordinates && kind.filter == Filter::Linear;
    let level_is_known = match fetch.level {
        Level::Base => true,
        Level::Explicit => !fetch.integer_coordinates && !kind.mipmapped,
        Level::Gradient => false,
    };
    kind.shape.answers(fetch.geometry)
        && (fetch.integer_coordinates || kind.shape != Shape::Buffer)
        && level_is_known
        && !fetch.has_offset
        && !(blends && matches!(kind.reading, Reading::Integer(Element::U32 | Element::S32)))
}

/// Appends the code for a fetch, whose `operands` start with the handle, or declines and appends nothing.
pub(crate) fn emit(
    builder: &mut Builder,
    kind: SamplerKind,
    fetch: Fetch,
    operands: &[Operand],
    used: [bool; 4],
) -> Option<Inlined> {
    if !can_inline(kind, fetch) {
        return None;
    }
    let builder = RefCell::new(builder);
    let code = Code { sink: &builder, handle: operands[0] };
    let operands = Operands::new(fetch, operands[1..].iter().map(|&operand| code.value(operand)), code.value(0));
    let wanted = std::array::from_fn(|channel| {
        channel < kind.format.channels.into() && fetch.gather.map_or(used[channel], |one| channel == usize::from(one))
    });
    let fetcher = Fetcher { code, kind, fetch, operands, loader: Loader { code, kind, wanted } };
    let (channels, unsure) = match fetch.gather {
        Some(channel) => (fetcher.gather(channel.into()), None),
        None if fetch.integer_coordinates => (fetcher.load(), None),
        None if kind.filter == Filter::Point => (fetcher.nearest(), None),
        None => fetcher.blend(),
    };
    let result = |channel: Value| match fetch.result {
        Texel::F16 => channel.convert(Number::F32, Number::F16).operand(),
        _ => channel.operand(),
    };
    let channels = channels.map(|channel| channel.map_or(Operand::b32(0), result));
    Some(Inlined { channels, unsure: unsure.map(Flag::operand) })
}

/// `None` for a channel that is missing or unused.
type Channels<'a> = [Option<Value<'a>>; 4];

struct Fetcher<'a> {
    code: Code<'a>,
    kind: SamplerKind,
    fetch: Fetch,
    operands: Operands<Value<'a>>,
    loader: Loader<'a>,
}

impl<'a> Fetcher<'a> {
    fn axis(&self, axis: u8) -> address::Axis<'a> {
        address::Axis::new(self.code, self.kind, axis, self.operands.coordinates[usize::from(axis)])
    }

    fn is_volume(&self) -> bool {
        self.fetch.geometry == Geometry::D3
    }

    /// One dimension is read as two, at y = 0. Clamped, that is just the first row.
    fn is_one_row(&self) -> bool {
        self.fetch.geometry.axes() == 1 && self.kind.modes[1] == AddressMode::Clamp
    }

    fn first_row(&self) -> Tap<'a> {
        Tap { offset: self.code.value(0), outside: None }
    }

    fn layer(&self) -> Tap<'a> {
        if !self.fetch.geometry.is_layered() {
            return self.first_row();
        }
        let layer = self.operands.layer.min_unsigned(self.code.field(Field::Extent(2)) - 1);
        Tap { offset: layer * self.code.field(Field::Stride(2)), outside: None }
    }

    fn load(&self) -> Channels<'a> {
        let Operands { coordinates: [x, y, z], layer, .. } = self.operands;
        let geometry = self.fetch.geometry;
        let indices = [
            Some(x),
            (geometry.axes() > 1).then_some(y),
            self.is_volume().then_some(z).or(geometry.is_layered().then_some(layer)),
        ];
        let taps = (0..).zip(indices).filter_map(|(axis, index)| Some(self.axis(axis).bordered(index?)));
        let tap = taps.fold(self.first_row(), Tap::plus);
        let outside = tap.outside.expect("x is always checked");
        let codes = self.loader.texel(Tap { outside: None, ..tap });
        codes.map(|code| Some(outside.select(0, filter::decode(code?, self.kind.reading))))
    }

    fn nearest(&self) -> Channels<'a> {
        let y = if self.is_one_row() { self.first_row() } else { self.axis(1).nearest() };
        let z = if self.is_volume() { self.axis(2).nearest() } else { self.layer() };
        let codes = self.loader.texel(self.axis(0).nearest().plus(y).plus(z));
        codes.map(|code| Some(filter::decode(code?, self.kind.reading)))
    }

    fn gather(&self, channel: usize) -> Channels<'a> {
        let ([left, right], [top, bottom]) = (self.axis(0).gather(), self.axis(1).gather());
        let layer = self.layer();
        [(left, bottom), (right, bottom), (right, top), (left, top)].map(|(x, y)| {
            Some(filter::pass_through(self.loader.texel(x.plus(y).plus(layer))[channel]?, self.kind.reading))
        })
    }

    fn blend(&self) -> (Channels<'a>, Option<Flag<'a>>) {
        let (x, y) = (self.axis(0).span(), (!self.is_one_row()).then(|| self.axis(1).span()));
        let groups = if self.is_volume() {
            let Span { taps: [front, back], fraction } = self.axis(2).span();
            let front_share = self.code.value(256) - fraction;
            vec![self.group(x, y, front, Some(front_share)), self.group(x, y, back, Some(fraction))]
        } else {
            vec![self.group(x, y, self.layer(), None)]
        };
        let mut unsure = None;
        let channels = std::array::from_fn(|channel| {
            let column = |group: &Vec<(Channels<'a>, Value<'a>)>| -> Option<Vec<Weighted<'a>>> {
                group.iter().map(|&(codes, weight)| Some(Weighted { code: codes[channel]?, weight })).collect()
            };
            let (value, doubt) =
                filter::blend(&groups.iter().map(column).collect::<Option<Vec<_>>>()?, self.kind.reading);
            unsure = Flag::either(unsure, doubt);
            Some(value)
        });
        (channels, unsure)
    }

    /// The texels around the point in one slice, whose weights sum to `share`, or to 256.
    fn group(
        &self,
        x: Span<'a>,
        y: Option<Span<'a>>,
        slice: Tap<'a>,
        share: Option<Value<'a>>,
    ) -> Vec<(Channels<'a>, Value<'a>)> {
        let part = |total: Value<'a>, fraction: Value<'a>| (total * fraction + 128) >> 8;
        let whole = self.code.value(256);
        let right = share.map_or(x.fraction, |share| part(share, x.fraction));
        let left = share.unwrap_or(whole) - right;
        let Some(y) = y else { return self.loader.pair(x.taps, slice).into_iter().zip([left, right]).collect() };
        let bottom_right = part(right, y.fraction);
        // Out of 256, both columns round alike.
        let bottom_left =
            if share.is_some() { left - part(left, whole - y.fraction) } else { y.fraction - bottom_right };
        let texels = y.taps.into_iter().flat_map(|row| self.loader.pair(x.taps, row.plus(slice)));
        texels.zip([left - bottom_left, right - bottom_right, bottom_left, bottom_right]).collect()
    }
}
