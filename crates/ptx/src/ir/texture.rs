//! Texture and surface operations. The first operand of each is the `B64` handle of an object or a reference, and all
//! other operands and results are `B32` unless said otherwise.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureOp {
    /// `[handle, layer?, coordinates..., level? or dx... dy...?, offsets...?, depth to compare?] -> four channels`
    Fetch(Fetch),
    /// `[handle, level] -> value`; the level is 0 unless `txq.level` gives one.
    Query(Query),
    /// `[handle, layer?, coordinates...] -> elements`, `B64` for 8 bytes. The x coordinate counts bytes.
    SurfaceLoad(SurfaceAccess),
    /// `[handle, layer?, coordinates..., elements...] -> []`
    SurfaceStore(SurfaceAccess),
    /// `[handle, layer?, coordinates..., value] -> []`
    SurfaceReduce(SurfaceAccess, super::BinaryOp),
    /// `[handle] -> value`
    SurfaceQuery(Query),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Geometry {
    D1,
    D2,
    D3,
    Layered1,
    Layered2,
    Cube,
    LayeredCube,
}

impl Geometry {
    /// How many coordinates, derivatives in each direction, and offsets there are, without PTX's padding to four.
    pub const fn axes(self) -> usize {
        match self {
            Self::D1 | Self::Layered1 => 1,
            Self::D2 | Self::Layered2 => 2,
            Self::D3 | Self::Cube | Self::LayeredCube => 3,
        }
    }

    pub const fn is_layered(self) -> bool {
        matches!(self, Self::Layered1 | Self::Layered2 | Self::LayeredCube)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fetch {
    pub geometry: Geometry,
    /// Coordinates, and an explicit level, are `s32` and not `f32`.
    pub integer_coordinates: bool,
    pub level: Level,
    pub has_offset: bool,
    pub has_depth_compare: bool,
    /// The channel that `tld4` gathers.
    pub gather: Option<u8>,
    pub result: Texel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    Base,
    Explicit,
    Gradient,
}

/// The type that an instruction names for its results. A half is in the low bits; lowering packs `.f16x2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Texel {
    U32,
    S32,
    F16,
    /// No texel: the first result is 0 unless the fetch touches a part of a sparse array that has no memory.
    Residency,
    F32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    Width,
    Height,
    Depth,
    ChannelDataType,
    ChannelOrder,
    NormalizedCoordinates,
    ForceUnnormalizedCoordinates,
    FilterMode,
    AddressMode(u8),
    ArraySize,
    MipmapLevels,
    Samples,
    MemoryLayout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SurfaceAccess {
    pub geometry: Geometry,
    /// The size of one element.
    pub bytes: u8,
    pub elements: u8,
    /// The `.p` forms: x counts texels, and values are converted to the surface's format.
    pub formatted: bool,
    pub outside: Outside,
}

/// What an access outside the surface does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outside {
    Trap,
    Clamp,
    Zero,
}
