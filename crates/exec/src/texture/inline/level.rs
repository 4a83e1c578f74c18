//! The levels that a fetch reads, which may differ from lane to lane.

use cardless_ptx::ir::{Comparison, Relation};

use super::binding::{Field, SamplerKind};
use super::code::{Code, Value};
use crate::texture::{Filter, Shape, mipmap};

const LEVEL: u32 = mipmap::LEVEL as u32;
const LEVEL_BITS: u32 = LEVEL.ilog2();

/// Where a level's texels are.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    /// From the first level's texels. `None` if it is known to be that one.
    pub(super) offset: Option<Value<'a>>,
    pub(super) extent: [Value<'a>; 3],
    /// In bytes.
    pub(super) stride: [Value<'a>; 3],
}

impl<'a> Level<'a> {
    pub(super) fn first(code: Code<'a>, kind: SamplerKind) -> Self {
        let stride = [code.value(kind.format.bytes()), code.field(Field::Stride(1)), code.field(Field::Stride(2))];
        Self { offset: None, extent: [0, 1, 2].map(|axis| code.field(Field::Extent(axis))), stride }
    }

    /// Levels halve and are packed, so only the offset has to be looked up.
    fn numbered(code: Code<'a>, kind: SamplerKind, number: Value<'a>) -> Self {
        let Self { mut extent, stride: [texel, ..], .. } = Self::first(code, kind);
        for extent in &mut extent[..if kind.shape == Shape::Volume { 3 } else { 2 }] {
            *extent = (*extent >> number).max_signed(1);
        }
        let look_up = |offset, level: u8| {
            number.signed(Relation::Equal, u32::from(level)).select(code.field(Field::LevelOffset(level)), offset)
        };
        let (offset, row) = ((1..kind.levels).fold(code.value(0), look_up), extent[0] * texel);
        Self { offset: Some(offset), extent, stride: [texel, row, row * extent[1]] }
    }

    /// Each level to read at an explicit level of detail, or at none, with its share of 256 if it does not have all.
    pub(super) fn at(code: Code<'a>, kind: SamplerKind, explicit: Option<Value<'a>>) -> Vec<(Self, Option<Value<'a>>)> {
        if kind.levels == 1 || explicit.is_none() && kind.starts_at_first_level {
            return vec![(Self::first(code, kind), None)];
        }
        let lod = explicit.map_or(code.field(Field::LevelRange(0)), |level| adjusted(code, level));
        if kind.level_filter == Filter::Point {
            return vec![(Self::numbered(code, kind, (lod + LEVEL / 2) >> LEVEL_BITS), None)];
        }
        let share = lod & (LEVEL - 1);
        let [finer, coarser] = [lod, lod + (LEVEL - 1)].map(|lod| Self::numbered(code, kind, lod >> LEVEL_BITS));
        vec![(finer, Some(code.value(LEVEL) - share)), (coarser, Some(share))]
    }
}

/// `mipmap::quantize`, and then `LevelRules::adjust`.
fn adjusted<'a>(code: Code<'a>, level: Value<'a>) -> Value<'a> {
    let level = level.compare(Comparison::Ordered(Relation::Equal), level).select(level, 0);
    let lod = level.float_at_least(-1024.0).float_at_most(1024.0).float_mul(LEVEL as f32).to_integer()
        + code.field(Field::LevelBias);
    let fraction = lod & (LEVEL - 1);
    let steeper = ((fraction - code.field(Field::BlendStart)) * code.field(Field::BlendSlope)).shift_signed(2);
    let sharpened = lod - fraction + steeper.max_signed(0).min_signed(LEVEL);
    sharpened.max_signed(code.field(Field::LevelRange(0))).min_signed(code.field(Field::LevelRange(1)))
}
