//! Page-locked host memory, which copies and kernels use while the host carries on.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::Region;
use crate::resource::{Kind, Resource};
use crate::sys::CU_MEMHOSTALLOC_PORTABLE;
use crate::usage::Access;
use crate::{Buffer, Context, Pod, Result};

/// A run of `T` in page-locked host memory. Copies to and from it do not block.
///
/// The host reaches the elements through [`read`](Self::read) and [`write`](Self::write), which first wait for queued
/// work. Launching a graph that would race with such a guard is an error.
#[derive(Debug)]
pub struct PinnedBuffer<T> {
    resource: Arc<Resource>,
    address: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> PinnedBuffer<T> {
    /// Allocates `len` zeroed elements, which every context of the driver can use.
    pub fn zeroed(context: &Context, len: usize) -> Result<Self> {
        let bytes = Buffer::<T>::allocation_size(len)? + align_of::<T>() - 1;
        let mut start = std::ptr::null_mut();
        call!(context.enter()?, cuMemHostAlloc(&mut start, bytes, CU_MEMHOSTALLOC_PORTABLE), "{bytes} bytes")?;
        // SAFETY: the driver has just allocated these bytes.
        unsafe { start.cast::<u8>().write_bytes(0, bytes) };
        let start = start.expose_provenance();
        let resource = Resource::new(context, Kind::Pinned { address: start, gate: RwLock::default() });
        Ok(Self { resource, address: start.next_multiple_of(align_of::<T>()), len, element: PhantomData })
    }

    /// Allocates a copy of `values`.
    pub fn from_slice(context: &Context, values: &[T]) -> Result<Self> {
        let mut buffer = Self::zeroed(context, values.len())?;
        buffer.write()?.copy_from_slice(values);
        Ok(buffer)
    }

    /// Waits for queued writes, and lends the elements.
    pub fn read(&self) -> Result<PinnedRead<'_, T>> {
        let guard = self.gate().read().unwrap_or_else(PoisonError::into_inner);
        self.resource.usage.wait(Access::Read)?;
        // SAFETY: the elements are initialised, no write is queued, and the gate keeps new ones out.
        Ok(PinnedRead { elements: unsafe { std::slice::from_raw_parts(self.as_raw(), self.len) }, _guard: guard })
    }

    /// Waits for all queued uses, and lends the elements for writing.
    pub fn write(&mut self) -> Result<PinnedWrite<'_, T>> {
        let guard = self.gate().write().unwrap_or_else(PoisonError::into_inner);
        self.resource.usage.wait(Access::Write)?;
        // SAFETY: the elements are initialised, no use is queued, and the gate keeps new ones out.
        Ok(PinnedWrite { elements: unsafe { std::slice::from_raw_parts_mut(self.as_raw(), self.len) }, _guard: guard })
    }

    /// The address of its first element, on the host and on devices alike.
    pub fn as_raw(&self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn gate(&self) -> &RwLock<()> {
        self.resource.gate().expect("pinned memory has a gate")
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region::row::<T>(Some(&self.resource), self.address as u64, self.len, true)
    }
}

viewable!(PinnedBuffer, 1);

/// The elements of a [`PinnedBuffer`], as a slice to read.
#[derive(Debug)]
pub struct PinnedRead<'a, T> {
    elements: &'a [T],
    _guard: RwLockReadGuard<'a, ()>,
}

/// The elements of a [`PinnedBuffer`], as a slice to write.
#[derive(Debug)]
pub struct PinnedWrite<'a, T> {
    elements: &'a mut [T],
    _guard: RwLockWriteGuard<'a, ()>,
}

impl<T> Deref for PinnedRead<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.elements
    }
}

impl<T> Deref for PinnedWrite<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.elements
    }
}

impl<T> DerefMut for PinnedWrite<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.elements
    }
}
