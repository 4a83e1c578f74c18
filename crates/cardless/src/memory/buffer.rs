//! Linear device memory.

use std::marker::PhantomData;
use std::sync::Arc;

use super::Region;
use crate::resource::{Kind, Resource};
use crate::sys::CUdeviceptr;
use crate::{Context, Extent, Pod, Result, Stream};

/// A run of `T` in device memory.
///
/// Dropping it waits for the streams that used it, unless it came from a [`Pool`](crate::Pool). A texture or a graph
/// that uses the memory keeps it allocated.
#[derive(Debug)]
pub struct Buffer<T> {
    pub(crate) resource: Arc<Resource>,
    address: CUdeviceptr,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// Allocates `len` elements, whose values are unspecified.
    pub fn new(context: &Context, len: usize) -> Result<Self> {
        let bytes = Self::allocation_size(len)?;
        let address = query!(context.enter()?, cuMemAlloc_v2(_, bytes), "{bytes} bytes")?;
        Ok(Self::wrap(Resource::new(context, Kind::Memory(address)), address, len))
    }

    /// Allocates `len` elements, and queues their zeroing on `stream`.
    pub fn zeroed(stream: &Stream, len: usize) -> Result<Self> {
        let mut buffer = Self::new(stream.context(), len)?;
        stream.fill(&mut buffer, T::zeroed())?;
        Ok(buffer)
    }

    /// Allocates a copy of `values`.
    pub fn from_slice(stream: &Stream, values: &[T]) -> Result<Self> {
        let mut buffer = Self::new(stream.context(), values.len())?;
        stream.copy(values, &mut buffer)?;
        Ok(buffer)
    }

    /// Uses memory that other code owns and frees.
    ///
    /// # Safety
    ///
    /// `address` must hold `len` elements in `context` for as long as the result, or any texture or graph made from
    /// it, lives. Work that other code queues on the memory is not ordered with work queued through this crate, unless
    /// both use one stream.
    pub unsafe fn from_raw(context: &Context, address: CUdeviceptr, len: usize) -> Self {
        Self::wrap(Resource::new(context, Kind::Borrowed), address, len)
    }

    pub(crate) fn wrap(resource: Arc<Resource>, address: CUdeviceptr, len: usize) -> Self {
        Self { resource, address, len, element: PhantomData }
    }

    /// The driver refuses 0 bytes, so an empty buffer takes one.
    pub(crate) fn allocation_size(len: usize) -> Result<usize> {
        Ok(Extent::from(len).bytes::<T>("allocate")?.max(1))
    }

    /// The device address of its first element.
    #[inline]
    pub fn as_raw(&self) -> CUdeviceptr {
        self.address
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.resource.context
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region::row::<T>(Some(&self.resource), self.address, self.len, false)
    }
}

viewable!(Buffer, 1);
