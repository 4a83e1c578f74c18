//! A texture in two parts: the kind that code is compiled for, and the numbers that it reads at run time.

use crate::AddressMap;
use crate::texture::address::coordinate_bits;
use crate::texture::format::Reading;
use crate::texture::mipmap::LevelRules;
use crate::texture::{AddressMode, Filter, Format, Shape, TextureTable};

/// Up to this extent, a normalized coordinate times the extent fits in 32 bits.
const NARROW_EXTENT: u32 = 2048;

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
    pub(super) mipmapped: bool,
    /// One more texel can be loaded after the last.
    pub(super) padded: bool,
}

/// The numbers of [`Binding::fields`]. All but `Border` are by axis.
#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    Extent(u8),
    /// In bytes.
    Stride(u8),
    /// The floats between which a linear filter clamps a coordinate.
    Least(u8),
    Greatest(u8),
    /// A channel's code.
    Border(u8),
}

pub(crate) const FIELDS: usize = 16;

impl Field {
    pub(super) fn index(self) -> u8 {
        match self {
            Self::Extent(axis) => axis,
            Self::Stride(axis) => 3 + axis,
            Self::Least(axis) => 6 + axis,
            Self::Greatest(axis) => 9 + axis,
            Self::Border(channel) => 12 + channel,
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
        let span =
            level.row(extent[1] - 1, extent[2] - 1) - level.offset + u64::from(extent[0]) * u64::from(texel_bytes);
        let is_plain = !matches!(image.shape, Shape::Cube | Shape::LayeredCube)
            && reading != Reading::Srgb
            && sampler.level_filter == Filter::Point
            && LevelRules::new(sampler, image.levels.len()).range[0] == 0;
        if !is_plain || texels.is_split() || extent[0] == 0 || span > available || span >= (1 << 31) - 16 {
            return None;
        }

        let longest = *extent[..if image.shape == Shape::Volume { 3 } else { 2 }].iter().max()?;
        let mut kind = SamplerKind {
            shape: image.shape,
            format: image.format,
            reading,
            modes: sampler.effective_address(image.shape),
            filter: sampler.filter,
            coordinate_bits: sampler.normalized.then(|| coordinate_bits(longest)),
            narrow: sampler.normalized && longest <= NARROW_EXTENT,
            mipmapped: image.levels.len() > 1,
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
        let strides = [texel_bytes, level.row_pitch, level.slice_pitch() as u32];
        for (axis, (extent, stride)) in (0..).zip(extent.into_iter().zip(strides)) {
            let [least, greatest] = centres(extent, kind.coordinate_bits);
            set(Field::Extent(axis), extent);
            set(Field::Stride(axis), stride);
            set(Field::Least(axis), least.to_bits());
            set(Field::Greatest(axis), greatest.to_bits());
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
