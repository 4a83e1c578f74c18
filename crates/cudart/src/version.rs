//! Which release of the runtime a call was made for, and the layouts that follow from that.
//!
//! A release has the number that `cudaRuntimeGetVersion` gives it, such as 12040 for 12.4.

use std::mem::MaybeUninit;

use crate::error::{Error, Result};
use crate::registry;

/// The releases that a copy of the runtime may be of, to judge by its name or its symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Releases {
    pub oldest: u32,
    pub newest: u32,
}

impl Releases {
    pub const fn overlap(self, other: Self) -> bool {
        self.oldest <= other.newest && other.oldest <= self.newest
    }
}

/// The runtime that a program believes it has called.
#[derive(Clone, Copy)]
pub(crate) struct Runtime {
    pub releases: Releases,
    /// Whether the call came by a name that ends in `_ptsz` or `_ptds`.
    pub has_per_thread_streams: bool,
}

/// A struct whose size depends on the release. One that only grew is declared as far as its fields matter.
///
/// # Safety
/// Any bytes are a value of the type.
pub(crate) unsafe trait Layout: Copy {
    /// Each size, with the first release that has it.
    const SIZES: &[(usize, u32)];

    fn bytes_in(release: u32) -> usize {
        Self::SIZES.iter().rfind(|&&(_, since)| since <= release).map_or(0, |&(bytes, _)| bytes)
    }
}

impl Runtime {
    pub fn major(self) -> u32 {
        self.releases.newest / 1000
    }

    /// Where the runtime could be of several releases, it is of the toolkit that built the program's device code.
    pub fn release(self) -> u32 {
        let Releases { oldest, newest } = self.releases;
        let toolkit = (oldest < newest).then(|| registry::newest_toolkit(self.major())).flatten();
        toolkit.unwrap_or(newest).clamp(oldest, newest)
    }

    fn bytes_of<T: Layout>(self) -> usize {
        let Releases { oldest, newest } = self.releases;
        let changes = T::SIZES.iter().any(|&(_, since)| oldest < since && since <= newest);
        T::bytes_in(if changes { self.release() } else { newest })
    }

    /// Reads the caller's struct. The fields that its release lacks are zero.
    ///
    /// # Safety
    /// `pointer` is null, or points to the struct as that release has it.
    pub unsafe fn read<T: Layout>(self, pointer: *const T) -> Result<T> {
        let source = (!pointer.is_null()).then_some(pointer.cast::<u8>()).ok_or(Error::InvalidValue)?;
        let mut value = MaybeUninit::<T>::zeroed();
        // SAFETY: the caller's promise, and the promise of `Layout`.
        unsafe {
            source.copy_to_nonoverlapping(value.as_mut_ptr().cast(), self.bytes_of::<T>().min(size_of::<T>()));
            Ok(value.assume_init())
        }
    }

    /// Gives the caller as much of a struct as its release has, and zeros for its reserved space.
    ///
    /// # Safety
    /// As for [`Self::read`].
    pub unsafe fn write<T: Layout>(self, pointer: *mut T, value: T) -> Result {
        let target = (!pointer.is_null()).then_some(pointer.cast::<u8>()).ok_or(Error::InvalidValue)?;
        let bytes = self.bytes_of::<T>();
        // SAFETY: the caller's promise.
        unsafe {
            target.write_bytes(0, bytes);
            target.copy_from_nonoverlapping((&raw const value).cast(), bytes.min(size_of::<T>()));
        }
        Ok(())
    }
}

/// The release of the toolkit that made a fat binary, to judge by the version of its PTX.
///
/// # Safety
/// `wrapper` is what a program registers.
pub(crate) unsafe fn toolkit_of(wrapper: usize) -> Option<u32> {
    const MAGIC: u32 = 0xBA55_ED50;
    const PTX: u16 = 1;
    // SAFETY: a wrapper's second word points to its image. A fat binary has a header of 16 bytes, and then its entries.
    unsafe {
        let image = *(wrapper as *const *const u8).add(1);
        let size = |header: *const u8| header.add(8).cast::<usize>().read_unaligned();
        let end = (image.cast::<u32>().read_unaligned() == MAGIC).then(|| image.add(16 + size(image)))?;
        let next =
            |&entry: &*const u8| Some(entry.add(entry.add(4).cast::<u32>().read_unaligned() as usize + size(entry)));
        let mut entries = std::iter::successors(Some(image.add(16)), |entry| (*entry < end).then(|| next(entry))?);
        let ptx = entries.find(|&entry| entry < end && entry.cast::<u16>().read_unaligned() == PTX)?;
        let [minor, major] = ptx.add(24).cast::<[u16; 2]>().read_unaligned().map(u32::from);
        // The two numberings go in step, but 12.5 and 12.6 share PTX 8.5.
        Some((major + 4) * 1000 + (minor + u32::from(major == 8 && minor >= 5)) * 10)
    }
}
