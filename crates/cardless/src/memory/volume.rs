//! Device memory in padded rows.

use std::marker::PhantomData;
use std::sync::Arc;

use super::region::{Linear, Region, Storage};
use crate::resource::{Kind, Resource};
use crate::sys::CUdeviceptr;
use crate::{Context, Extent, Pod, Result, Stream};

/// An image or a volume of `T` in device memory, with rows padded as the device likes them.
///
/// A kernel finds element `(x, y, z)` at `(z * height + y) * pitch + x * size_of::<T>()` bytes from its start.
#[derive(Debug)]
pub struct Volume<T> {
    resource: Arc<Resource>,
    address: CUdeviceptr,
    pitch: usize,
    extent: Extent,
    element: PhantomData<T>,
}

impl<T: Pod> Volume<T> {
    /// Allocates `extent` elements, whose values are unspecified.
    pub fn new(context: &Context, extent: impl Into<Extent>) -> Result<Self> {
        const WIDEST_ACCESS: u32 = 16;
        let extent = extent.into();
        let bytes = extent.bytes::<T>("allocate")?;
        let (row, rows) =
            if bytes == 0 { (1, 1) } else { (extent.width * size_of::<T>(), extent.height * extent.depth) };
        let mut pitch = 0;
        let address = query!(
            context.enter()?,
            cuMemAllocPitch_v2(_, &mut pitch, row, rows, WIDEST_ACCESS),
            "{rows} rows of {row} bytes"
        )?;
        let resource = Resource::new(context, Kind::Memory(address));
        Ok(Self { resource, address, pitch, extent, element: PhantomData })
    }

    /// Allocates `extent` elements, and queues their zeroing on `stream`.
    pub fn zeroed(stream: &Stream, extent: impl Into<Extent>) -> Result<Self> {
        let mut volume = Self::new(stream.context(), extent)?;
        stream.fill(&mut volume, T::zeroed())?;
        Ok(volume)
    }

    /// Allocates a copy of `values`, which are packed with x varying fastest.
    pub fn from_slice(stream: &Stream, extent: impl Into<Extent>, values: &[T]) -> Result<Self> {
        let mut volume = Self::new(stream.context(), extent)?;
        stream.copy(values, &mut volume)?;
        Ok(volume)
    }

    /// Uses pitched memory that other code owns and frees.
    ///
    /// # Safety
    ///
    /// As for [`Buffer::from_raw`](crate::Buffer::from_raw), with `extent` elements in rows `pitch` bytes apart.
    pub unsafe fn from_raw(context: &Context, address: CUdeviceptr, pitch: usize, extent: impl Into<Extent>) -> Self {
        let resource = Resource::new(context, Kind::Borrowed);
        Self { resource, address, pitch, extent: extent.into(), element: PhantomData }
    }

    /// The device address of its first element.
    pub fn as_raw(&self) -> CUdeviceptr {
        self.address
    }

    /// The bytes from one row to the next.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// Its size in elements.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.resource.context
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        let linear = Linear { base: self.address, pitch: self.pitch, rows: self.extent.height, is_host: false };
        Region::whole::<T>(Some(&self.resource), Storage::Linear(linear), self.extent)
    }
}

viewable!(Volume, 3);
