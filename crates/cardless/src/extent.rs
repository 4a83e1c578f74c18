//! Sizes in up to three dimensions.

use std::fmt;

use crate::{ErrorKind, Result};

/// A size in elements, blocks or threads. It converts from `width`, `(width, height)` and `(width, height, depth)`,
/// with 1 for what is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// The size along x, which varies fastest in memory.
    pub width: usize,
    /// The size along y.
    pub height: usize,
    /// The size along z.
    pub depth: usize,
}

impl Extent {
    /// The product of the three sizes, or `usize::MAX` if that overflows.
    #[inline]
    pub const fn count(self) -> usize {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }

    /// The bytes that this many packed `T` take.
    pub(crate) fn bytes<T>(self, call: &'static str) -> Result<usize> {
        match self.count().checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes).is_ok()) {
            Some(bytes) => Ok(bytes),
            None => ErrorKind::TooLarge { extent: self, element_size: size_of::<T>() }.fail(call),
        }
    }

    #[inline]
    pub(crate) fn is_one_row(self) -> bool {
        self.height == 1 && self.depth == 1
    }
}

impl From<usize> for Extent {
    #[inline]
    fn from(width: usize) -> Self {
        Self { width, height: 1, depth: 1 }
    }
}

impl From<(usize, usize)> for Extent {
    #[inline]
    fn from((width, height): (usize, usize)) -> Self {
        Self { width, height, depth: 1 }
    }
}

impl From<(usize, usize, usize)> for Extent {
    #[inline]
    fn from((width, height, depth): (usize, usize, usize)) -> Self {
        Self { width, height, depth }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.width, self.height, self.depth)
    }
}
