//! The texels that a fetch reads in one level, and their weights.
//!
//! Weights are integers that sum to 256. A level's share is split along z, then x, then y, and each split rounds.

use super::address::{self, Axis, POSITION_BITS};
use super::cube::{self, Face};
use super::texels::{Texel, Texels};
use super::{AddressMode, Filter, Level, Shape};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tap {
    pub(super) texel: Texel,
    pub(super) weight: u32,
    /// Its weight was above zero before rounding. That is enough for an infinity or a NaN to reach the result.
    pub(super) touched: bool,
}

/// Two by two texels, in the order (0, 0), (1, 0), (0, 1), (1, 1).
pub(super) type Group = [Tap; 4];

/// Where a fetch looks, whatever the level.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    /// The third is for volumes only.
    pub(super) coordinates: [f32; 3],
    /// In 512ths of a texel of the level that is read.
    pub(super) offsets: [i32; 3],
    /// The layer, or the first face of a cube's layer.
    pub(super) slice: u32,
    pub(super) face: Face,
}

impl Point {
    /// By 128ths of a texel.
    pub(super) fn moved(mut self, by: [i32; 2]) -> Self {
        self.offsets.iter_mut().zip(by).for_each(|(offset, by)| *offset += by << (POSITION_BITS - 7));
        self
    }
}

/// What a texture's sampler comes to for one instruction.
#[derive(Clone, Copy)]
pub(super) struct Footprint<'a> {
    pub(super) texels: Texels<'a>,
    pub(super) modes: [AddressMode; 3],
    pub(super) normalized: bool,
    pub(super) seamless: bool,
    pub(super) level_filter: Filter,
    pub(super) border: Texel,
}

/// A total divided in two, the upper part being `fraction` 256ths of it, rounded.
fn split(total: u32, fraction: u32) -> [u32; 2] {
    let upper = (total * fraction + 128) >> 8;
    [total - upper, upper]
}

/// The same, but it is the lower part that is rounded.
fn split_favouring_lower(total: u32, fraction: u32) -> [u32; 2] {
    let [upper, lower] = split(total, 256 - fraction);
    [lower, upper]
}

impl Footprint<'_> {
    fn is_volume(&self) -> bool {
        self.texels.image.shape == Shape::Volume
    }

    fn axis(&self, level: &Level, axis: usize) -> Axis {
        Axis { extent: level.extent[axis], mode: self.modes[axis] }
    }

    fn positions(&self, level: &Level, point: &Point) -> [i64; 3] {
        let [width, height, depth] = level.extent;
        let bits = address::coordinate_bits(width.max(height).max(if self.is_volume() { depth } else { 0 }));
        std::array::from_fn(|axis| {
            let position = if self.normalized {
                self.axis(level, axis).position(point.coordinates[axis], bits)
            } else {
                Axis::position_in_texels(point.coordinates[axis])
            };
            position + i64::from(point.offsets[axis])
        })
    }

    fn texel(&self, level: &Level, point: &Point, [x, y, z]: [i32; 3]) -> Texel {
        let slice = if self.is_volume() { self.axis(level, 2).texel(z) } else { Some(point.slice + point.face) };
        match (self.axis(level, 0).texel(x), self.axis(level, 1).texel(y), slice) {
            (Some(x), Some(y), Some(z)) => self.texels.texel(level, [x, y, z]),
            _ => self.border,
        }
    }

    /// The texel that holds the point.
    pub(super) fn nearest(&self, level: &Level, point: &Point) -> Texel {
        let mut index = self.positions(level, point).map(address::nearest);
        if self.seamless {
            index = index.map(|index| index.clamp(0, level.extent[0] as i32 - 1));
        }
        self.texel(level, point, index)
    }

    /// Gives `add` the groups that a filter reads at the point, with weights that sum to `share`.
    pub(super) fn read(&self, level: &Level, point: &Point, filter: Filter, share: u32, mut add: impl FnMut(Group)) {
        if filter == Filter::Point {
            let mut group = Group::default();
            group[0] = Tap { texel: self.nearest(level, point), weight: share, touched: true };
            return add(group);
        }
        let positions = self.positions(level, point);
        let [x, y, (z, toward_back)] =
            std::array::from_fn(|axis| address::between(self.axis(level, axis).limit(positions[axis])));
        let slices = match self.level_filter {
            _ if !self.is_volume() => [share, 0],
            Filter::Point => split(share, toward_back),
            Filter::Linear => split_favouring_lower(share, toward_back),
        };
        for (z, share) in (z..).zip(slices).filter(|&(_, share)| share > 0) {
            let mut group = self.group(level, point, [x.0, y.0, z], weigh(share, x.1, y.1));
            if let Some(corner) = self.missing_corner(level, [x.0, y.0]) {
                share_out(&mut group, corner);
            }
            add(group);
        }
    }

    /// The four texels that `tld4` returns, each as a group to blend: a cube's corner has three texels for four places.
    pub(super) fn gather(&self, level: &Level, point: &Point) -> [Group; 4] {
        let [x, y, _] = self.positions(level, point).map(|position| address::between(position).0);
        let unweighted = self.group(level, point, [x, y, 0], [Tap::default(); 4]);
        [2, 3, 1, 0].map(|place| {
            let mut group = unweighted;
            group[place] = Tap { weight: 256, touched: true, ..group[place] };
            if self.missing_corner(level, [x, y]) == Some(place) {
                share_out(&mut group, place);
            }
            group
        })
    }

    fn group(&self, level: &Level, point: &Point, [x, y, z]: [i32; 3], mut group: Group) -> Group {
        for (place, tap) in (0..).zip(&mut group) {
            let (x, y) = (x + place % 2, y + place / 2);
            let outside = |index: i32| !(0..level.extent[0] as i32).contains(&index);
            tap.texel = if self.seamless && outside(x) != outside(y) {
                let (face, [x, y]) = cube::across_edge(point.face, [x, y], level.extent[0]);
                self.texels.texel(level, [x, y, point.slice + face])
            } else {
                self.texel(level, point, [x, y, z])
            };
        }
        group
    }

    /// The place in a group that lies over two edges of a seamless cube's face, where no texel is.
    fn missing_corner(&self, level: &Level, first: [i32; 2]) -> Option<usize> {
        let outer = |index: i32| (index < 0 || index + 1 >= level.extent[0] as i32).then_some(usize::from(index >= 0));
        self.seamless.then(|| Some(outer(first[0])? + 2 * outer(first[1])?)).flatten()
    }
}

fn weigh(share: u32, rightward: u32, downward: u32) -> Group {
    let [left, right] = split(share, rightward);
    let ([top_left, bottom_left], [top_right, bottom_right]) =
        (split_favouring_lower(left, downward), split(right, downward));
    let tap = |weight, touched| Tap { texel: Texel::default(), weight, touched };
    [
        tap(top_left, true),
        tap(top_right, rightward > 0),
        tap(bottom_left, downward > 0),
        tap(bottom_right, rightward > 0 && downward > 0),
    ]
}

/// Gives a missing corner's weight to the three texels that meet there.
fn share_out(group: &mut Group, corner: usize) {
    let Tap { weight, touched, .. } = std::mem::take(&mut group[corner]);
    let third = (weight + 1) / 3;
    for (flip, extra) in [(1, third), (2, third), (3, weight - 2 * third)] {
        group[corner ^ flip].weight += extra;
        group[corner ^ flip].touched |= touched;
    }
}
