//! `tex` and `tld4` for one thread.

use cardless_ptx::ir::texture::{Fetch, Geometry, Level as LevelOperand, Texel as ResultType};
use cardless_ptx::ir::{Number, evaluate_convert};
use smallvec::SmallVec;

use super::address::POSITION_BITS;
use super::anisotropy::Line;
use super::filter::Term;
use super::footprint::{Footprint, Point};
use super::format::Reading;
use super::gradient::Gradient;
use super::mipmap::{self, Anisotropy, LevelRules, Lod};
use super::texels::Texels;
use super::{AddressMode, Filter, Sampler, Shape, cube, filter};

/// The operands of a fetch after its handle, by name. Those that the instruction lacks are `absent`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Operands<T> {
    pub(super) layer: T,
    pub(super) coordinates: [T; 3],
    pub(super) level: T,
    pub(super) derivatives: [[T; 3]; 2],
    pub(super) offsets: [T; 3],
}

impl<T: Copy> Operands<T> {
    pub(super) fn new(fetch: Fetch, mut operands: impl Iterator<Item = T>, absent: T) -> Self {
        let mut next = |present: bool| if present { operands.next().unwrap_or(absent) } else { absent };
        let layer = next(fetch.geometry.is_layered());
        let coordinates = std::array::from_fn(|axis| next(axis < fetch.geometry.axes()));
        let level = next(fetch.level == LevelOperand::Explicit);
        let mut vector = |present: bool| std::array::from_fn(|axis| next(present && axis < fetch.geometry.axes()));
        let derivatives = [(); 2].map(|()| vector(fetch.level == LevelOperand::Gradient));
        Self { layer, coordinates, level, derivatives, offsets: vector(fetch.has_offset) }
    }
}

/// The bits that the card keeps of each offset.
pub(super) fn offset_bits(fetch: Fetch) -> u32 {
    if fetch.gather.is_some() { 6 } else { 4 }
}

/// One instruction on one texture, ready for any number of threads.
pub(super) struct Fetcher<'a> {
    fetch: Fetch,
    sampler: &'a Sampler,
    footprint: Footprint<'a>,
    rules: LevelRules,
    readings: [Reading; 4],
}

impl<'a> Fetcher<'a> {
    /// `None` if the instruction cannot see this texture, and so reads zero.
    pub(super) fn new(fetch: Fetch, mut texels: Texels<'a>, sampler: &'a Sampler) -> Option<Self> {
        let image = texels.image;
        if !image.shape.answers(fetch.geometry) || (image.shape == Shape::Buffer && !fetch.integer_coordinates) {
            return None;
        }
        let is_cube = matches!(image.shape, Shape::Cube | Shape::LayeredCube);
        let seamless = is_cube && sampler.seamless;
        texels.tells_residency = fetch.result == ResultType::Residency;
        let (readings, border) = match texels.tells_residency {
            true => ([Reading::Single; 4], [0; 4]),
            false => (std::array::from_fn(|channel| image.format.reading(sampler, channel)), sampler.border),
        };
        let footprint = Footprint {
            texels,
            modes: if seamless { [AddressMode::Border; 3] } else { sampler.effective_address(image.shape) },
            normalized: is_cube || sampler.normalized,
            seamless,
            level_filter: sampler.level_filter,
            border: std::array::from_fn(|channel| readings[channel].encode(border[channel])),
        };
        Some(Self { fetch, sampler, footprint, rules: LevelRules::new(sampler, image.levels.len()), readings })
    }

    pub(super) fn fetch(&self, operands: &Operands<u32>) -> [u32; 4] {
        if self.fetch.result == ResultType::Residency && !self.footprint.texels.image.is_sparse {
            return [0; 4];
        }
        let channels = match self.fetch.gather {
            Some(channel) => self.gather(operands, channel.into()),
            None if self.fetch.integer_coordinates => self.load(operands),
            None => self.sample(operands),
        };
        // Other result types take the bits as they are.
        match self.fetch.result {
            ResultType::F16 => channels.map(|bits| evaluate_convert(Number::F32, Number::F16, bits.into()) as u32),
            ResultType::Residency if self.fetch.gather.is_some() => [channels.into_iter().max().unwrap_or(0); 4],
            _ => channels,
        }
    }

    /// Each channel that the format has. The others are 0, and unless the format is opaque so is alpha.
    fn channels(&self, value: impl Fn(usize, Reading) -> u32) -> [u32; 4] {
        let format = self.footprint.texels.image.format;
        std::array::from_fn(|channel| match channel {
            _ if channel < format.channels.into() => value(channel, self.readings[channel]),
            3 if format.opaque => 1_f32.to_bits(),
            _ => 0,
        })
    }

    fn offsets(&self, operands: &Operands<u32>) -> [i32; 3] {
        let (mut offsets, bits) = (operands.offsets, offset_bits(self.fetch));
        if self.fetch.geometry == Geometry::D1 {
            // The card fetches in two dimensions, and takes y from the bits above x.
            offsets[1] = offsets[0] >> bits;
        }
        offsets.map(|offset| (offset << (32 - bits)) as i32 >> (32 - bits))
    }

    /// At integer coordinates there is no filter and no address mode.
    fn load(&self, operands: &Operands<u32>) -> [u32; 4] {
        let texels = &self.footprint.texels;
        let Some(level) = texels.image.levels.get(operands.level as usize) else { return [0; 4] };
        let offsets = self.offsets(operands);
        let mut index: [u32; 3] =
            std::array::from_fn(|axis| operands.coordinates[axis].wrapping_add_signed(offsets[axis]));
        if self.fetch.level == LevelOperand::Explicit {
            index = std::array::from_fn(|axis| (index[axis] as i32).clamp(0, level.extent[axis] as i32 - 1) as u32);
        }
        if self.fetch.geometry.is_layered() {
            index[2] = operands.layer;
        }
        if index.iter().zip(level.extent).any(|(&index, extent)| index >= extent) {
            return self.channels(|_, _| 0);
        }
        let texel = texels.texel(level, index);
        self.channels(|channel, reading| reading.decode(texel[channel]))
    }

    fn point(&self, operands: &Operands<u32>) -> Point {
        let image = self.footprint.texels.image;
        let (coordinates, depth) = (operands.coordinates.map(f32::from_bits), image.levels[0].extent[2]);
        if matches!(image.shape, Shape::Cube | Shape::LayeredCube) {
            let (face, [s, t]) = cube::project(cube::onto_cube(coordinates));
            let coordinates = [cube::normalize(s), cube::normalize(t), 0.0];
            return Point { coordinates, offsets: [0; 3], slice: 6 * operands.layer.min(depth / 6 - 1), face };
        }
        let offsets = self.offsets(operands).map(|texels| texels << POSITION_BITS);
        Point { coordinates, offsets, slice: operands.layer.min(depth - 1), face: 0 }
    }

    fn gather(&self, operands: &Operands<u32>, channel: usize) -> [u32; 4] {
        let image = self.footprint.texels.image;
        if channel >= image.format.channels.into() && !self.footprint.texels.tells_residency {
            return [self.channels(|_, _| 0)[channel]; 4];
        }
        let groups = self.footprint.gather(&image.levels[0], &self.point(operands));
        groups
            .map(|group| filter::blend(&[Term { group, extra_bits: 0, joins: false }], channel, self.readings[channel]))
    }

    fn sample(&self, operands: &Operands<u32>) -> [u32; 4] {
        let (point, levels) = (self.point(operands), &self.footprint.texels.image.levels);
        let (lod, line) = self.level_of_detail(operands);
        let at_once = filter::samples_at_once(self.footprint.texels.image.format);
        let mut terms = SmallVec::<[Term; 4]>::new();
        for (level, share, coarser) in mipmap::shares(lod, self.sampler.level_filter) {
            let level = &levels[level];
            if line.length <= 0 && (self.sampler.filter, self.sampler.level_filter) == (Filter::Point, Filter::Point) {
                let texel = self.footprint.nearest(level, &point);
                return self.channels(|channel, reading| reading.decode(texel[channel]));
            }
            let row = line.row(share, coarser);
            for (index, sample) in row.samples.iter().enumerate() {
                let add = |group| terms.push(Term { group, extra_bits: row.extra_bits, joins: index % at_once > 0 });
                self.footprint.read(level, &point.moved(sample.offset), self.sampler.filter, sample.weight, add);
            }
        }
        self.channels(|channel, reading| filter::blend(&terms, channel, reading))
    }

    fn level_of_detail(&self, operands: &Operands<u32>) -> (Lod, Line) {
        let (lod, line) = match self.fetch.level {
            LevelOperand::Base => return (self.rules.range[0], Line::POINT),
            LevelOperand::Explicit => (mipmap::quantize(f32::from_bits(operands.level)), Line::POINT),
            LevelOperand::Gradient => self.follow_gradient(operands),
        };
        (self.rules.adjust(lod), line)
    }

    fn follow_gradient(&self, operands: &Operands<u32>) -> (Lod, Line) {
        let image = self.footprint.texels.image;
        let here = operands.coordinates.map(f32::from_bits);
        // With three coordinates, compiled code fetches at neighbouring points and lets the card subtract.
        let [(dx, dx_turns), (dy, dy_turns)] = operands.derivatives.map(|derivative| {
            let derivative = derivative.map(f32::from_bits);
            let there: [f32; 3] = std::array::from_fn(|axis| here[axis] + derivative[axis]);
            match image.shape {
                Shape::Volume => (std::array::from_fn(|axis| there[axis] - here[axis]), false),
                Shape::Cube | Shape::LayeredCube => cube::step(cube::onto_cube(here), cube::onto_cube(there)),
                _ => (derivative, false),
            }
        });
        let gradient = Gradient::new(dx, dy, if self.footprint.normalized { image.levels[0].extent } else { [1; 3] });
        match image.shape {
            _ if dx_turns || dy_turns => (gradient.by_lengths(), Line::POINT),
            Shape::Volume | Shape::LayeredLine => gradient.resolve(0),
            _ => gradient.resolve(Anisotropy::of(self.sampler).levels),
        }
    }
}
