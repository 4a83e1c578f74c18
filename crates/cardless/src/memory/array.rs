//! Arrays: texels in the device's own layout, which kernels reach only through textures and surfaces.

use std::marker::PhantomData;
use std::sync::Arc;

use super::region::{Region, Storage};
use crate::resource::{Kind, Resource};
use crate::sys::*;
use crate::{Context, ErrorKind, Extent, Result, Stream, Texel};

/// The dimensions of an array, and what it may be used for. Views and copies count layers and faces along z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayShape {
    extent: Extent,
    /// How many of x, y and z are filtered across.
    dimensions: u8,
    flags: u32,
}

impl ArrayShape {
    /// One dimension.
    pub fn line(width: usize) -> Self {
        Self { extent: width.into(), dimensions: 1, flags: 0 }
    }

    /// Two dimensions.
    pub fn plane(width: usize, height: usize) -> Self {
        Self { extent: (width, height).into(), dimensions: 2, flags: 0 }
    }

    /// Three dimensions.
    pub fn volume(extent: impl Into<Extent>) -> Self {
        Self { extent: extent.into(), dimensions: 3, flags: 0 }
    }

    /// `layers` separate lines.
    pub fn layered_lines(width: usize, layers: usize) -> Self {
        Self { extent: (width, 1, layers).into(), dimensions: 1, flags: CUDA_ARRAY3D_LAYERED }
    }

    /// `layers` separate planes.
    pub fn layered_planes(width: usize, height: usize, layers: usize) -> Self {
        Self { extent: (width, height, layers).into(), dimensions: 2, flags: CUDA_ARRAY3D_LAYERED }
    }

    /// The six square faces of a cube, in the order +x, -x, +y, -y, +z, -z.
    pub fn cubemap(side: usize) -> Self {
        Self { extent: (side, side, 6).into(), dimensions: 2, flags: CUDA_ARRAY3D_CUBEMAP }
    }

    /// `layers` separate cubes.
    pub fn layered_cubemaps(side: usize, layers: usize) -> Self {
        let flags = CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED;
        Self { extent: (side, side, layers.saturating_mul(6)).into(), dimensions: 2, flags }
    }

    /// Allows surfaces on the array, through which kernels can write it.
    #[must_use]
    pub fn with_surface(self) -> Self {
        Self { flags: self.flags | CUDA_ARRAY3D_SURFACE_LDST, ..self }
    }

    /// Allows gathering fetches from a plane.
    #[must_use]
    pub fn with_gather(self) -> Self {
        Self { flags: self.flags | CUDA_ARRAY3D_TEXTURE_GATHER, ..self }
    }

    /// Its size in texels.
    pub fn extent(self) -> Extent {
        self.extent
    }

    /// The number of levels in a full chain of mipmaps, down to one texel.
    pub fn full_levels(self) -> usize {
        let depth = if self.dimensions == 3 { self.extent.depth } else { 1 };
        self.extent.width.max(self.extent.height).max(depth).max(1).ilog2() as usize + 1
    }

    fn at_level(self, level: usize) -> Self {
        let halved = |size: usize| (size >> level).max(1);
        let Extent { width, height, depth } = self.extent;
        let depth = if self.dimensions == 3 { halved(depth) } else { depth };
        Self { extent: (halved(width), halved(height), depth).into(), ..self }
    }

    pub(crate) fn descriptor<T: Texel>(self) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
        // The driver reads a size of 0 as one dimension fewer.
        if self.extent.count() == 0 {
            return ErrorKind::Invalid("an array cannot be empty").fail("allocate");
        }
        let has_depth = self.dimensions == 3 || self.flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) != 0;
        Ok(CUDA_ARRAY3D_DESCRIPTOR::default()
            .Width(self.extent.width)
            .Height(if self.dimensions > 1 { self.extent.height } else { 0 })
            .Depth(if has_depth { self.extent.depth } else { 0 })
            .Format(T::FORMAT.channel)
            .NumChannels(T::FORMAT.channels)
            .Flags(self.flags))
    }
}

/// Texels of type `T`, for textures and surfaces.
#[derive(Debug)]
pub struct Array<T> {
    pub(crate) resource: Arc<Resource>,
    raw: CUarray,
    shape: ArrayShape,
    texel: PhantomData<T>,
}

impl<T: Texel> Array<T> {
    /// Allocates an array whose texels are unspecified.
    pub fn new(context: &Context, shape: ArrayShape) -> Result<Self> {
        let descriptor = shape.descriptor::<T>()?;
        let raw =
            query!(context.enter()?, cuArray3DCreate_v2(_, &descriptor), "{} texels of {}", shape.extent, T::FORMAT)?;
        Ok(Self { resource: Resource::new(context, Kind::Array(raw)), raw, shape, texel: PhantomData })
    }

    /// Allocates a copy of `texels`, which are packed with x varying fastest.
    pub fn from_slice(stream: &Stream, shape: ArrayShape, texels: &[T]) -> Result<Self> {
        let mut array = Self::new(stream.context(), shape)?;
        stream.copy(texels, &mut array)?;
        Ok(array)
    }

    /// Uses an array that other code owns and destroys, such as one mapped from a graphics API.
    ///
    /// # Safety
    ///
    /// As for [`Buffer::from_raw`](crate::Buffer::from_raw), with an array of this shape and type.
    pub unsafe fn from_raw(context: &Context, raw: CUarray, shape: ArrayShape) -> Self {
        Self { resource: Resource::new(context, Kind::Borrowed), raw, shape, texel: PhantomData }
    }

    pub(crate) fn check_allows_surface(&self, call: &'static str) -> Result<()> {
        if self.shape.flags & CUDA_ARRAY3D_SURFACE_LDST == 0 {
            return ErrorKind::Invalid("the array's shape lacks `with_surface`").fail(call);
        }
        Ok(())
    }
}

impl<T> Array<T> {
    /// The driver's handle.
    pub fn as_raw(&self) -> CUarray {
        self.raw
    }

    /// Its shape.
    pub fn shape(&self) -> ArrayShape {
        self.shape
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.resource.context
    }

    #[inline]
    fn region(&self) -> Region<'_> {
        Region::whole::<T>(Some(&self.resource), Storage::Array(self.raw), self.shape.extent)
    }
}

viewable!(Array, 3);

/// A chain of arrays, each half the size of the one before.
#[derive(Debug)]
pub struct MipmappedArray<T> {
    pub(crate) resource: Arc<Resource>,
    raw: CUmipmappedArray,
    shape: ArrayShape,
    levels: usize,
    texel: PhantomData<T>,
}

impl<T: Texel> MipmappedArray<T> {
    /// Allocates `levels` levels, from 1 to [`ArrayShape::full_levels`], of which the first has `shape`.
    pub fn new(context: &Context, shape: ArrayShape, levels: usize) -> Result<Self> {
        let descriptor = shape.descriptor::<T>()?;
        if levels == 0 {
            return ErrorKind::Invalid("a mipmapped array needs a level").fail("allocate");
        }
        if levels > shape.full_levels() {
            return ErrorKind::AboveLimit { what: "level count", value: levels, limit: shape.full_levels() }
                .fail("allocate");
        }
        let raw = query!(
            context.enter()?,
            cuMipmappedArrayCreate(_, &descriptor, levels as u32),
            "{levels} levels from {} texels of {}",
            shape.extent,
            T::FORMAT
        )?;
        Ok(Self { resource: Resource::new(context, Kind::MipmappedArray(raw)), raw, shape, levels, texel: PhantomData })
    }

    /// One level, from 0. It shares the chain's memory, and keeps it allocated.
    pub fn level(&self, level: usize) -> Result<Array<T>> {
        let index = level.try_into().unwrap_or(u32::MAX);
        let driver = self.resource.context.enter()?;
        let raw = query!(driver, cuMipmappedArrayGetLevel(_, self.raw, index), "level {level} of {}", self.levels)?;
        Ok(Array { resource: self.resource.clone(), raw, shape: self.shape.at_level(level), texel: PhantomData })
    }

    /// The number of levels.
    pub fn levels(&self) -> usize {
        self.levels
    }

    /// The shape of level 0.
    pub fn shape(&self) -> ArrayShape {
        self.shape
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> CUmipmappedArray {
        self.raw
    }
}
