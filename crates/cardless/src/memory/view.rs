//! Borrowed boxes of elements, in any kind of memory.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::Region;
use crate::{Error, ErrorKind, Extent, Pod, Result};

/// A box of elements to read, in a buffer, volume, array, pinned buffer or host slice.
///
/// A reference to any of those converts into a view of all of it. Ranges are in elements. A range that does not fit is
/// reported by the call that uses the view.
#[derive(Clone, Debug)]
pub struct View<'a, T> {
    pub(crate) region: Result<Region<'a>>,
    borrow: PhantomData<&'a [T]>,
}

/// A box of elements to write. See [`View`].
#[derive(Debug)]
pub struct ViewMut<'a, T> {
    pub(crate) region: Result<Region<'a>>,
    borrow: PhantomData<&'a mut [T]>,
}

macro_rules! view_methods {
    ($view:ident, $narrow:ident) => {
        impl<'a, T> $view<'a, T> {
            #[inline]
            pub(crate) fn of(region: Result<Region<'a>>) -> Self {
                Self { region, borrow: PhantomData }
            }

            /// Its size.
            pub fn extent(&self) -> Result<Extent> {
                self.region.as_ref().map(|region| region.extent).map_err(Error::clone)
            }

            /// A part of it, in ranges that count from its own corner.
            #[inline]
            #[must_use]
            pub fn $narrow(
                self,
                x: impl RangeBounds<usize>,
                y: impl RangeBounds<usize>,
                z: impl RangeBounds<usize>,
            ) -> Self {
                Self::of(self.region.and_then(|region| region.narrow(x, y, z)))
            }

            /// Treats one row of elements, such as a buffer or a slice, as packed rows and slices of `extent`.
            #[must_use]
            pub fn shaped(self, extent: impl Into<Extent>) -> Self {
                let to = extent.into();
                Self::of(self.region.and_then(|region| {
                    let mismatch = || Error::new("shaped", ErrorKind::ExtentMismatch { from: region.extent, to });
                    region.reshape(to).ok_or_else(mismatch)
                }))
            }
        }
    };
}

view_methods!(View, view);
view_methods!(ViewMut, view_mut);

macro_rules! host_views {
    ($([$($generics:tt)*] $host:ty),*) => {$(
        impl<'a, T: Pod, $($generics)*> From<&'a $host> for View<'a, T> {
            #[inline]
            fn from(host: &'a $host) -> Self {
                Self::of(Ok(Region::row::<T>(None, host.as_ptr().expose_provenance() as u64, host.len(), true)))
            }
        }

        impl<'a, T: Pod, $($generics)*> From<&'a mut $host> for ViewMut<'a, T> {
            #[inline]
            fn from(host: &'a mut $host) -> Self {
                Self::of(Ok(Region::row::<T>(None, host.as_mut_ptr().expose_provenance() as u64, host.len(), true)))
            }
        }
    )*};
}

host_views!([] [T], [] Vec<T>, [const N: usize] [T; N]);

/// Gives a type with a `region` method its conversions into views, and methods for parts of it in `1` or `3` dimensions.
macro_rules! viewable {
    ($memory:ident, $dimensions:tt) => {
        impl<'a, T: $crate::Pod> From<&'a $memory<T>> for $crate::View<'a, T> {
            #[inline]
            fn from(memory: &'a $memory<T>) -> Self {
                Self::of(Ok(memory.region()))
            }
        }

        impl<'a, T: $crate::Pod> From<&'a mut $memory<T>> for $crate::ViewMut<'a, T> {
            #[inline]
            fn from(memory: &'a mut $memory<T>) -> Self {
                Self::of(Ok(memory.region()))
            }
        }

        impl<T: $crate::Pod> $memory<T> {
            viewable! { @parts $dimensions }
        }
    };
    (@parts 1) => {
        /// Some of its elements, to read.
        #[inline]
        pub fn slice(&self, range: impl std::ops::RangeBounds<usize>) -> $crate::View<'_, T> {
            $crate::View::from(self).view(range, .., ..)
        }

        /// Some of its elements, to write.
        #[inline]
        pub fn slice_mut(&mut self, range: impl std::ops::RangeBounds<usize>) -> $crate::ViewMut<'_, T> {
            $crate::ViewMut::from(self).view_mut(range, .., ..)
        }
    };
    (@parts 3) => {
        /// A box of its elements, to read.
        #[inline]
        pub fn view(
            &self,
            x: impl std::ops::RangeBounds<usize>,
            y: impl std::ops::RangeBounds<usize>,
            z: impl std::ops::RangeBounds<usize>,
        ) -> $crate::View<'_, T> {
            $crate::View::from(self).view(x, y, z)
        }

        /// A box of its elements, to write.
        #[inline]
        pub fn view_mut(
            &mut self,
            x: impl std::ops::RangeBounds<usize>,
            y: impl std::ops::RangeBounds<usize>,
            z: impl std::ops::RangeBounds<usize>,
        ) -> $crate::ViewMut<'_, T> {
            $crate::ViewMut::from(self).view_mut(x, y, z)
        }
    };
}
