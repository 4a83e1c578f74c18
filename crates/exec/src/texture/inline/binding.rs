//! A texture in two parts: the kind that code is compiled for, and the numbers that it reads at run time.

use crate::AddressMap;
use crate::texture::address::coordinate_bits;
use crate::texture::format::Reading;
use crate::texture::mipmap::LevelRules;
use crate::texture::{AddressMode, Filter, Format, Shape, TextureTable};

/// Up to this extent, a normalized coordinate times the extent fits in 32 bits.
const NARROW_EXTENT: u32 = 2048;
/// Those of the largest mipmap whose levels all keep as many bits of a coordinate.
const MOST_LEVELS: usize = 14;

/// All that an inlined fetch is specialised on. Textures of one kind share code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SamplerKind {
    pub(super) shape: Shape,
    pub(super) format: Format,
    pub(super) reading: Reading,
    pub(super) modes: [AddressMode; 3],
    pub(super) filter: Filter,
    /// The fraction bits of a coordinate, if coordinates are normalized.
    pub(super) coordinate_bits: Option<u32>,
    /// Coordinates are normalized, and no extent is above [`NARROW_EXTENT`].
    pub(super) narrow: bool,
    /// How many levels the code can look up, which is 1 only without a mipmap.
    pub(super) levels: u8,
    pub(super) level_filter: Filter,
    /// A fetch that names no level reads the first.
    pub(super) starts_at_first_level: bool,
    /// A cube is filtered across its edges.
    pub(super) seamless: bool,
    /// One more texel can be loaded after the last.
    pub(super) padded: bool,
}

impl SamplerKind {
    pub(super) fn is_cube(self) -> bool {
        matches!(self.shape, Shape::Cube | Shape::LayeredCube)
    }

    /// Whether code can find the texels of levels after the first.
    pub(super) fn reaches_all_levels(self) -> bool {
        self.levels == 1 || self.coordinate_bits == Some(coordinate_bits(1))
    }
}

/// The numbers of [`Binding::fields`]. The first four are of the first level, by axis.
#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    /// In depth, a cube counts its layers.
    Extent(u8),
    /// In bytes.
    Stride(u8),
    /// The floats between which a linear filter clamps a coordinate.
    Least(u8),
    Greatest(u8),
    /// A channel's code.
    Border(u8),
    /// Those of [`LevelRules`].
    LevelBias,
    BlendStart,
    BlendSlope,
    LevelRange(u8),
    /// From the first level's texels to those of a later one.
    LevelOffset(u8),
}

pub(crate) const FIELDS: usize = 20 + MOST_LEVELS;

impl Field {
    pub(super) fn index(self) -> u8 {
        match self {
            Self::Extent(axis) => axis,
            Self::Stride(axis) => 3 + axis,
            Self::Least(axis) => 6 + axis,
            Self::Greatest(axis) => 9 + axis,
            Self::Border(channel) => 12 + channel,
            Self::LevelBias => 16,
            Self::BlendStart => 17,
            Self::BlendSlope => 18,
            Self::LevelRange(end) => 19 + end,
            Self::LevelOffset(level) => 20 + level,
        }
    }
}

/// A texture as one launch's compiled code sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub(crate) kind: SamplerKind,
    /// What `LoadTexel` counts from. It is valid while the address map lives.
    pub(crate) base: *const u8,
    /// What `TextureField` reads.
    pub(crate) fields: [u32; FIELDS],
}

impl TextureTable {
    /// `None` if no fetch from this handle can be inlined.
    pub(crate) fn binding(&self, handle: u64, memory: &AddressMap) -> Option<Binding> {
        let (texels, sampler) = self.locate(handle, memory)?;
        let (image, level) = (texels.image, &texels.image.levels[0]);
        let (texel_bytes, reading) = (image.format.bytes(), image.format.reading(sampler, 0));
        let available = texels.available().checked_sub(level.offset)?;
        let mut extent = level.extent;
        if image.shape == Shape::Buffer {
            extent[0] = u64::from(extent[0]).min(available / u64::from(texel_bytes)) as u32;
        }
        let span = if image.shape == Shape::Buffer {
            u64::from(extent[0]) * u64::from(texel_bytes)
        } else {
            image.span() - level.offset
        };
        let is_plain = reading != Reading::Srgb && image.format.codec.is_none();
        if !is_plain || texels.is_split() || extent[0] == 0 || span > available || span >= (1 << 31) - 16 {
            return None;
        }

        let (is_cube, rules) =
            (matches!(image.shape, Shape::Cube | Shape::LayeredCube), LevelRules::new(sampler, image.levels.len()));
        let (normalized, seamless) = (sampler.normalized || is_cube, sampler.seamless && is_cube);
        let longest = *extent[..if image.shape == Shape::Volume { 3 } else { 2 }].iter().max()?;
        // Code is shared among mipmaps of like depth.
        let levels = if image.levels.len() == 1 { 1 } else { image.levels.len().next_multiple_of(4).min(MOST_LEVELS) };
        let mut kind = SamplerKind {
            shape: image.shape,
            format: image.format,
            reading,
            modes: if seamless { [AddressMode::Border; 3] } else { sampler.effective_address(image.shape) },
            filter: sampler.filter,
            coordinate_bits: normalized.then(|| coordinate_bits(longest)),
            narrow: normalized && longest <= NARROW_EXTENT,
            levels: levels as u8,
            level_filter: sampler.level_filter,
            starts_at_first_level: rules.range[0] == 0,
            seamless,
            padded: span + u64::from(texel_bytes) <= available,
        };
        if image.shape == Shape::Buffer {
            // A buffer has no use for a sampler, so all buffers of a format share code.
            let modes = [AddressMode::Clamp; 3];
            kind = SamplerKind {
                modes,
                filter: Filter::Point,
                coordinate_bits: None,
                narrow: false,
                padded: false,
                ..kind
            };
        }

        let mut fields = [0; FIELDS];
        let mut set = |field: Field, value| fields[usize::from(field.index())] = value;
        let strides = [texel_bytes, level.row_pitch, level.slice_pitch as u32];
        for (axis, (extent, stride)) in (0..).zip(extent.into_iter().zip(strides)) {
            let [least, greatest] = centres(extent, kind.coordinate_bits);
            set(Field::Extent(axis), extent);
            set(Field::Stride(axis), stride);
            set(Field::Least(axis), least.to_bits());
            set(Field::Greatest(axis), greatest.to_bits());
        }
        if is_cube {
            set(Field::Extent(2), extent[2] / 6);
        }
        set(Field::LevelBias, rules.bias as u32);
        set(Field::BlendStart, rules.blend.0 as u32);
        set(Field::BlendSlope, rules.blend.1 as u32);
        (0..).zip(rules.range).for_each(|(end, lod)| set(Field::LevelRange(end), lod as u32));
        for (number, later) in (1..kind.levels).zip(&image.levels[1..]) {
            set(Field::LevelOffset(number), (later.offset - level.offset) as u32);
        }
        (0..).zip(sampler.border).for_each(|(channel, bits)| set(Field::Border(channel), reading.encode(bits)));
        Some(Binding { kind, base: texels.place(level.offset, texel_bytes, false)?, fields })
    }
}

/// The coordinates of the outer texels' centres. In a narrow texture they are near enough to give the same weights.
fn centres(extent: u32, coordinate_bits: Option<u32>) -> [f32; 2] {
    let centres = [0.5, f64::from(extent) - 0.5];
    centres.map(|centre| if coordinate_bits.is_some() { centre / f64::from(extent) } else { centre } as f32)
}
