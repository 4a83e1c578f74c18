//! A fetch as plain IR, specialised on a texture's format and sampler, for the JIT to vectorise.
//!
//! The code has no branch and gives the bits of the general sampler. Its loads are in bounds for every coordinate,
//! because inactive lanes run them too. Gradients, offsets, sRGB and compressed blocks are left to the general sampler.

mod address;
mod binding;
mod code;
mod cube;
mod filter;
mod level;
mod load;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};

use cardless_ptx::ir::texture::{Fetch, Geometry, Level as LevelOperand, Texel};
use cardless_ptx::ir::{Builder, Number, Operand};

use self::address::{Span, Tap};
use self::binding::Field;
pub(crate) use self::binding::{FIELDS, SamplerKind};
use self::code::{Code, Flag, Input, Value};
use self::filter::Weighted;
use self::level::Level;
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
    /// That takes a float filter over infinities, NaNs, negative zeros, or values at the ends of the range;
    /// a direction that is not ordinary; or the edge of a seamless cube.
    pub(crate) unsure: Option<Operand>,
}

/// Whether [`emit`] can do this fetch from this kind of texture.
pub(crate) fn can_inline(kind: SamplerKind, fetch: Fetch) -> bool {
    let samples = fetch.gather.is_none() && !fetch.integer_coordinates;
    let blends = samples && [kind.filter, kind.level_filter].contains(&Filter::Linear);
    let needs_level = samples && (fetch.level == LevelOperand::Explicit || !kind.starts_at_first_level);
    let level_is_known = match fetch.level {
        LevelOperand::Base => true,
        LevelOperand::Explicit => !fetch.integer_coordinates,
        LevelOperand::Gradient => false,
    };
    // The sum of floats is rounded after each group, and the code has that for two.
    let has_four_groups =
        needs_level && kind.shape == Shape::Volume && [kind.filter, kind.level_filter] == [Filter::Linear; 2];
    kind.shape.answers(fetch.geometry)
        && (fetch.integer_coordinates || kind.shape != Shape::Buffer)
        && level_is_known
        && (!needs_level || kind.reaches_all_levels())
        && !(has_four_groups && kind.levels > 1 && matches!(kind.reading, Reading::Single | Reading::Half))
        && !fetch.has_offset
        && fetch.result != Texel::Residency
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
    let fetcher = Fetcher::new(code, kind, fetch, operands, wanted);
    let channels = match fetch.gather {
        Some(channel) => fetcher.gather(channel.into()),
        None if fetch.integer_coordinates => fetcher.load(),
        None => fetcher.sample(),
    };
    let result = |channel: Value| match fetch.result {
        Texel::F16 => channel.convert(Number::F32, Number::F16).operand(),
        _ => channel.operand(),
    };
    let channels = channels.map(|channel| channel.map_or(Operand::b32(0), result));
    Some(Inlined { channels, unsure: fetcher.unsure.get().map(Flag::operand) })
}

/// `None` for a channel that is missing or unused.
type Channels<'a> = [Option<Value<'a>>; 4];

/// Texels with their weights.
type Group<'a> = Vec<(Channels<'a>, Value<'a>)>;

struct Fetcher<'a> {
    code: Code<'a>,
    kind: SamplerKind,
    fetch: Fetch,
    /// For a cube, the coordinates are those on a face, and the layer counts faces.
    operands: Operands<Value<'a>>,
    loader: Loader<'a>,
    unsure: Cell<Option<Flag<'a>>>,
}

impl<'a> Fetcher<'a> {
    fn new(
        code: Code<'a>,
        kind: SamplerKind,
        fetch: Fetch,
        mut operands: Operands<Value<'a>>,
        wanted: [bool; 4],
    ) -> Self {
        if fetch.geometry.is_layered() && !fetch.integer_coordinates {
            operands.layer = operands.layer.min_unsigned(code.field(Field::Extent(2)) - 1);
        }
        let unsure = kind.is_cube().then(|| {
            let cube::Projection { face, coordinates, unsure } = cube::project(operands.coordinates);
            operands.coordinates[..2].copy_from_slice(&coordinates);
            operands.layer = operands.layer * 6 + face;
            unsure
        });
        Self { code, kind, fetch, operands, loader: Loader { code, kind, wanted }, unsure: Cell::new(unsure) }
    }

    fn doubt(&self, lanes: Option<Flag<'a>>) {
        self.unsure.set(Flag::either(self.unsure.get(), lanes));
    }

    /// Beyond the edge of a seamless cube's face lies another face, which only the general sampler finds.
    fn on_face(&self, tap: Tap<'a>) -> Tap<'a> {
        if !self.kind.seamless {
            return tap;
        }
        self.doubt(tap.outside);
        Tap { outside: None, ..tap }
    }

    fn axis(&self, level: &Level<'a>, axis: u8) -> address::Axis<'a> {
        address::Axis::new(self.code, self.kind, level, axis, self.operands.coordinates[usize::from(axis)])
    }

    fn span(&self, level: &Level<'a>, axis: u8) -> Span<'a> {
        let span = self.axis(level, axis).span();
        Span { taps: span.taps.map(|tap| self.on_face(tap)), ..span }
    }

    fn is_volume(&self) -> bool {
        self.fetch.geometry == Geometry::D3
    }

    /// One dimension is read as two, at y = 0. Clamped, that is just the first row.
    fn is_one_row(&self) -> bool {
        self.fetch.geometry.axes() == 1 && self.kind.modes[1] == AddressMode::Clamp
    }

    /// The start of a level, or of the layer or face in it.
    fn start(&self, level: &Level<'a>) -> Tap<'a> {
        let has_layer = self.fetch.geometry.is_layered() || self.kind.is_cube();
        let layer = has_layer.then(|| self.operands.layer * level.stride[2]);
        let offset = level.offset.into_iter().chain(layer).reduce(|level, layer| level + layer);
        Tap { offset: offset.unwrap_or(self.code.value(0)), outside: None }
    }

    fn load(&self) -> Channels<'a> {
        let Operands { coordinates: [x, y, z], layer, .. } = self.operands;
        let (geometry, level) = (self.fetch.geometry, Level::first(self.code, self.kind));
        let indices = [
            Some(x),
            (geometry.axes() > 1).then_some(y),
            self.is_volume().then_some(z).or(geometry.is_layered().then_some(layer)),
        ];
        let taps = (0..).zip(indices).filter_map(|(axis, index)| Some(self.axis(&level, axis).bordered(index?)));
        let Some(Tap { offset, outside: Some(outside) }) = taps.reduce(Tap::plus) else { unreachable!("x is checked") };
        let codes = self.loader.texel(Tap { offset, outside: None });
        codes.map(|code| Some(outside.select(0, filter::decode(code?, self.kind.reading))))
    }

    fn gather(&self, channel: usize) -> Channels<'a> {
        let level = Level::first(self.code, self.kind);
        let [[left, right], [top, bottom]] =
            [0, 1].map(|axis| self.axis(&level, axis).gather().map(|tap| self.on_face(tap)));
        let start = self.start(&level);
        [(left, bottom), (right, bottom), (right, top), (left, top)].map(|(x, y)| {
            Some(filter::pass_through(self.loader.texel(x.plus(y).plus(start))[channel]?, self.kind.reading))
        })
    }

    fn sample(&self) -> Channels<'a> {
        let explicit = (self.fetch.level == LevelOperand::Explicit).then_some(self.operands.level);
        let levels = Level::at(self.code, self.kind, explicit);
        if [self.kind.filter, self.kind.level_filter] == [Filter::Point; 2] {
            return self.nearest(&levels[0].0).map(|code| Some(filter::decode(code?, self.kind.reading)));
        }
        let groups: Vec<_> = levels.iter().flat_map(|(level, share)| self.groups(level, *share)).collect();
        std::array::from_fn(|channel| {
            let column = |group: &Group<'a>| -> Option<Vec<Weighted<'a>>> {
                group.iter().map(|&(codes, weight)| Some(Weighted { code: codes[channel]?, weight })).collect()
            };
            let (value, unsure) =
                filter::blend(&groups.iter().map(column).collect::<Option<Vec<_>>>()?, self.kind.reading);
            self.doubt(unsure);
            Some(value)
        })
    }

    fn nearest(&self, level: &Level<'a>) -> Channels<'a> {
        let axes = if self.is_volume() { 3 } else { 2 - u8::from(self.is_one_row()) };
        let taps = (0..axes).map(|axis| self.on_face(self.axis(level, axis).nearest()));
        self.loader.texel(taps.fold(self.start(level), Tap::plus))
    }

    /// What the filter reads in a level, with weights that sum to `share`, or to 256.
    fn groups(&self, level: &Level<'a>, share: Option<Value<'a>>) -> Vec<Group<'a>> {
        let whole = self.code.value(256);
        if self.kind.filter == Filter::Point {
            return vec![vec![(self.nearest(level), share.unwrap_or(whole))]];
        }
        let (x, y, start) = (self.span(level, 0), (!self.is_one_row()).then(|| self.span(level, 1)), self.start(level));
        if !self.is_volume() {
            return vec![self.group(x, y, start, share)];
        }
        let Span { taps: [front, back], fraction } = self.span(level, 2);
        let front_share = share.map_or(whole - fraction, |share| part(share, whole - fraction));
        let back_share = share.map_or(fraction, |share| share - front_share);
        [(front, front_share), (back, back_share)]
            .map(|(slice, share)| self.group(x, y, slice.plus(start), Some(share)))
            .into()
    }

    /// The texels around the point in one slice, whose weights sum to `share`, or to 256.
    fn group(&self, x: Span<'a>, y: Option<Span<'a>>, slice: Tap<'a>, share: Option<Value<'a>>) -> Group<'a> {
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

/// So many 256ths of a total, rounded.
fn part<'a>(total: Value<'a>, fraction: Value<'a>) -> Value<'a> {
    (total * fraction + 128) >> 8
}
