//! A box of elements in some memory, without their type: what a view is underneath.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use crate::resource::Resource;
use crate::sys::{CUarray, CUdeviceptr};
use crate::{ErrorKind, Extent, Result};

/// It always lies inside its memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region<'a> {
    /// Absent for ordinary host memory.
    pub(crate) owner: Option<&'a Arc<Resource>>,
    pub(crate) storage: Storage,
    pub(crate) element_size: usize,
    /// The first element's x, y and z.
    pub(crate) origin: [usize; 3],
    pub(crate) extent: Extent,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Storage {
    Linear(Linear),
    Array(CUarray),
}

impl std::fmt::Display for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Linear(Linear { base, pitch, is_host, .. }) => {
                write!(f, "{} memory at {base:#x} with pitch {pitch}", if *is_host { "host" } else { "device" })
            }
            Self::Array(_) => f.write_str("an array"),
        }
    }
}

/// Addressable memory: rows `pitch` bytes apart, and `rows` of them to a slice.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Linear {
    pub(crate) base: u64,
    pub(crate) pitch: usize,
    pub(crate) rows: usize,
    pub(crate) is_host: bool,
}

impl<'a> Region<'a> {
    #[inline]
    pub(crate) fn whole<T>(owner: Option<&'a Arc<Resource>>, storage: Storage, extent: Extent) -> Self {
        Self { owner, storage, element_size: size_of::<T>(), origin: [0; 3], extent }
    }

    /// `len` packed elements at `base`.
    #[inline]
    pub(crate) fn row<T>(owner: Option<&'a Arc<Resource>>, base: u64, len: usize, is_host: bool) -> Self {
        let linear = Linear { base, pitch: len * size_of::<T>(), rows: 1, is_host };
        Self::whole::<T>(owner, Storage::Linear(linear), len.into())
    }

    #[inline]
    pub(crate) fn row_bytes(&self) -> usize {
        self.extent.width * self.element_size
    }

    /// Its memory with the base moved to its first element, unless it is in an array.
    #[inline]
    pub(crate) fn linear(&self) -> Option<Linear> {
        let Storage::Linear(linear) = self.storage else { return None };
        let [x, y, z] = self.origin;
        let offset = (z * linear.rows + y) * linear.pitch + x * self.element_size;
        Some(Linear { base: linear.base + offset as u64, ..linear })
    }

    /// Its owner and its memory, which must be device memory with an address.
    pub(crate) fn on_device(&self, call: &'static str) -> Result<(&'a Arc<Resource>, Linear)> {
        match (self.owner, self.linear()) {
            (Some(owner), Some(linear)) if !linear.is_host => Ok((owner, linear)),
            _ => ErrorKind::Invalid("the view must be of a buffer or a volume").fail(call),
        }
    }

    /// Its owner, and the address at which a kernel finds its first element.
    #[inline]
    pub(crate) fn for_kernel(&self) -> Result<(&'a Arc<Resource>, CUdeviceptr)> {
        match (self.owner, self.linear()) {
            (Some(owner), Some(linear)) => Ok((owner, linear.base)),
            _ => ErrorKind::Invalid("a kernel cannot address an array or a host slice").fail("launch"),
        }
    }

    #[inline]
    pub(crate) fn narrow(
        self,
        x: impl RangeBounds<usize>,
        y: impl RangeBounds<usize>,
        z: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let x = within('x', x, self.extent.width)?;
        let y = within('y', y, self.extent.height)?;
        let z = within('z', z, self.extent.depth)?;
        let origin = [self.origin[0] + x.start, self.origin[1] + y.start, self.origin[2] + z.start];
        Ok(Self { origin, extent: (x.len(), y.len(), z.len()).into(), ..self })
    }

    /// The same elements as packed rows and slices of `extent`, if it is one row of that many in linear memory.
    #[inline]
    pub(crate) fn reshape(self, extent: Extent) -> Option<Self> {
        let linear = self.linear().filter(|_| self.extent.is_one_row() && self.extent.width == extent.count())?;
        let pitch = extent.width.checked_mul(self.element_size)?;
        let storage = Storage::Linear(Linear { pitch, rows: extent.height, ..linear });
        Some(Self { storage, origin: [0; 3], extent, ..self })
    }
}

#[inline]
fn within(axis: char, bounds: impl RangeBounds<usize>, length: usize) -> Result<Range<usize>> {
    let start = match bounds.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match bounds.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => length,
    };
    if start > end || end > length {
        return ErrorKind::OutOfRange { axis, range: start..end, length }.fail("view");
    }
    Ok(start..end)
}
