//! The storage of a CUDA array, as far as copies care: packed rows of elements that have no device address.

use std::sync::Arc;

use super::{Backing, MemoryError};
use crate::Handle;
use crate::device::{Charge, Device};

/// A cheap handle to the elements; clones share them.
#[derive(Clone, Debug)]
pub struct ArrayStorage {
    backing: Arc<Backing>,
    offset: usize,
    /// Of the array that has these elements, or null.
    handle: Handle,
    /// Width, height and depth in elements, each at least 1. Layers and cube faces count as depth.
    extent: [usize; 3],
    element_size: usize,
    _charge: Option<Arc<Charge>>,
}

impl ArrayStorage {
    /// Poisoned storage on `device`. A height or depth of 0 counts as 1.
    pub fn allocate(device: &'static Device, extent: [usize; 3], element_size: usize) -> Result<Self, MemoryError> {
        let extent = extent.map(|size| size.max(1));
        let size = extent.iter().fold(element_size, |size, &factor| size.saturating_mul(factor));
        let charge = Some(Arc::new(device.charge(size)?));
        // The spare bytes let a vector load of the last element run over.
        let backing = Arc::new(Backing::new(size + 64)?);
        backing.poison(0, size);
        Ok(Self { backing, offset: 0, handle: Handle::NULL, extent, element_size, _charge: charge })
    }

    /// Storage in memory that is no device's.
    pub(crate) fn over(backing: Backing, extent: [usize; 3], element_size: usize) -> Self {
        Self { backing: Arc::new(backing), offset: 0, handle: Handle::NULL, extent, element_size, _charge: None }
    }

    /// The elements at a byte offset in the same memory: one level of a mipmapped array.
    pub(crate) fn part(&self, offset: usize, extent: [usize; 3]) -> Self {
        Self { offset, extent, ..self.clone() }
    }

    #[must_use]
    pub fn of_array(self, handle: Handle) -> Self {
        Self { handle, ..self }
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// Where in the backing the first element is.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn backing(&self) -> &Arc<Backing> {
        &self.backing
    }

    pub fn extent(&self) -> [usize; 3] {
        self.extent
    }

    pub fn element_size(&self) -> usize {
        self.element_size
    }

    pub fn row_size(&self) -> usize {
        self.extent[0] * self.element_size
    }

    pub fn size(&self) -> usize {
        self.row_size() * self.extent[1] * self.extent[2]
    }
}
