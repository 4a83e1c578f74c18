//! What a handle names: where the texels are, and how they are sampled.

use std::sync::Arc;

use cardless_ptx::ir::texture::Geometry;

use super::Format;

/// A texture or surface, be it an object or a reference.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Texture {
    /// A reference's name in its module.
    pub name: Option<Arc<str>>,
    /// `None` while a reference is unbound, or bound in a way that makes no sense. Fetches then read zero.
    pub image: Option<Image>,
    /// Surfaces have no use for it.
    pub sampler: Sampler,
}

/// Texels in device memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The device address that the levels' offsets count from.
    pub address: u64,
    /// Which instructions can read it.
    pub shape: Shape,
    /// What each texel holds.
    pub format: Format,
    /// The largest level first.
    pub levels: Vec<Level>,
    /// How far the address of a [`Shape::Buffer`] was rounded down. Fetches must add it.
    pub skipped_bytes: u32,
    /// Each tile is a region of its own, and may be missing. The region at `address` holds no texel.
    pub is_sparse: bool,
}

/// One level of a mipmapped image, or all of any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// From [`Image::address`] to the first texel.
    pub offset: u64,
    /// Width, height and depth in texels. Layers and the faces of cubes count as depth.
    pub extent: [u32; 3],
    /// Bytes from one row of elements or tiles to the next.
    pub row_pitch: u32,
    /// Likewise from one slice to the next.
    pub slice_pitch: u64,
    /// In a sparse image, the extent in elements of a tile, whose own rows are packed.
    pub tile: Option<[u32; 3]>,
}

impl Level {
    /// The widest array, and the widest pitched memory. Only a buffer may be wider.
    pub const MAX_EXTENT: u32 = 1 << 17;
    /// The size of a tile.
    pub const TILE_BYTES: u64 = 1 << 16;

    /// Rows that are `row_pitch` apart, in slices that follow each other.
    pub fn pitched(offset: u64, extent: [u32; 3], row_pitch: u32, rows: u32) -> Self {
        Self { offset, extent, row_pitch, slice_pitch: u64::from(row_pitch) * u64::from(rows), tile: None }
    }

    /// Rows and slices without a gap.
    pub fn packed(offset: u64, extent: [u32; 3], format: Format) -> Self {
        let [columns, rows, _] = format.elements(extent);
        Self::pitched(offset, extent, columns * format.bytes(), rows)
    }

    /// The offset in the image of a row of elements or tiles.
    pub fn row(&self, y: u32, z: u32) -> u64 {
        self.offset + u64::from(z) * self.slice_pitch + u64::from(y) * u64::from(self.row_pitch)
    }

    /// The offset in the image of a texel, or of a compressed block, of `bytes`.
    pub fn element(&self, [x, y, z]: [u32; 3], bytes: u32) -> u64 {
        let Some([width, height, depth]) = self.tile else { return self.row(y, z) + u64::from(x) * u64::from(bytes) };
        let within = ((z % depth * height + y % height) * width + x % width) * bytes;
        self.row(y / height, z / depth) + u64::from(x / width) * Self::TILE_BYTES + u64::from(within)
    }
}

impl Image {
    /// An image whose memory is all there.
    pub fn new(address: u64, shape: Shape, format: Format, levels: Vec<Level>) -> Self {
        Self { address, shape, format, levels, skipped_bytes: 0, is_sparse: false }
    }

    /// Whether there is anything to read, within the limits that the sampler's arithmetic relies on.
    pub(super) fn is_sound(&self) -> bool {
        let limit = if self.shape == Shape::Buffer { i32::MAX as u32 } else { Level::MAX_EXTENT };
        let is_cube = matches!(self.shape, Shape::Cube | Shape::LayeredCube);
        let fits = |level: &Level| {
            let [width, height, depth] = level.extent;
            (1..=limit).contains(&width)
                && [height, depth].iter().all(|extent| (1..=Level::MAX_EXTENT).contains(extent))
                && level.slice_pitch < 1 << 44
                && level.offset < 1 << 48
                && (!is_cube || (width == height && depth % 6 == 0))
        };
        matches!(self.format.channels, 1..=4) && !self.levels.is_empty() && self.levels.iter().all(fits)
    }

    /// The offset just past the last texel.
    pub(super) fn span(&self) -> u64 {
        let bytes = self.format.bytes();
        let end = |level: &Level| {
            level.element(self.format.elements(level.extent).map(|count| count - 1), bytes) + u64::from(bytes)
        };
        self.levels.iter().map(end).max().unwrap_or(0)
    }
}

/// How an image's texels are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Linear memory, which is read only at integer coordinates.
    Buffer,
    /// A 1D or 2D array, or pitched memory. The card keeps one dimension as two.
    Plane,
    /// A 3D array.
    Volume,
    /// A layered 1D array.
    LayeredLine,
    /// A layered 2D array.
    LayeredPlane,
    /// Six faces.
    Cube,
    /// Six faces in each layer.
    LayeredCube,
}

impl Shape {
    /// Whether an instruction of this geometry sees the texels. If not, it reads zero.
    pub(super) fn answers(self, geometry: Geometry) -> bool {
        match self {
            Self::Buffer => geometry == Geometry::D1,
            Self::Plane | Self::LayeredPlane => matches!(geometry, Geometry::D1 | Geometry::D2 | Geometry::Layered2),
            Self::Volume => geometry == Geometry::D3,
            Self::LayeredLine => geometry == Geometry::Layered1,
            Self::Cube | Self::LayeredCube => matches!(geometry, Geometry::Cube | Geometry::LayeredCube),
        }
    }
}

/// What lies beyond a texture's edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AddressMode {
    /// The texture again.
    Wrap,
    /// The texel at the edge.
    #[default]
    Clamp,
    /// The texture reflected.
    Mirror,
    /// The border colour.
    Border,
}

/// How a point between texels, or between levels, is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Filter {
    /// The nearest one.
    #[default]
    Point,
    /// A blend of those around it.
    Linear,
}

/// How coordinates become a value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampler {
    /// For x, y and z.
    pub address: [AddressMode; 3],
    /// Between texels.
    pub filter: Filter,
    /// Between levels.
    pub level_filter: Filter,
    /// Coordinates run from 0 to 1, not to the extent.
    pub normalized: bool,
    /// Narrow integers are returned as they are, and not scaled to floats.
    pub read_as_integer: bool,
    /// Colour channels of unsigned bytes are decoded from sRGB.
    pub srgb: bool,
    /// Filtering a cube crosses from face to face.
    pub seamless: bool,
    /// Anisotropy does not narrow the blend between two levels.
    pub full_trilinear: bool,
    /// The most samples along a footprint; 0 is as 1.
    pub max_anisotropy: u32,
    /// Added to the level of detail.
    pub level_bias: f32,
    /// The least and the greatest level of detail.
    pub level_clamp: [f32; 2],
    /// The bits of the border colour's four floats. Integer formats take them as integers.
    pub border: [u32; 4],
}

impl Sampler {
    /// The modes in effect: only normalized coordinates wrap and mirror, and a layer of one dimension has no border above.
    pub(super) fn effective_address(&self, shape: Shape) -> [AddressMode; 3] {
        let mut modes = self.address;
        for (axis, mode) in modes.iter_mut().enumerate() {
            if (!self.normalized && *mode != AddressMode::Border) || (shape == Shape::LayeredLine && axis > 0) {
                *mode = AddressMode::Clamp;
            }
        }
        modes
    }
}
