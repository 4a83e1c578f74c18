//! The host memory behind device memory.
//!
//! Kernels, copies and the host program all reach these bytes through raw pointers, at any time, so no Rust reference
//! to them is ever made.

use std::alloc::{self, Layout};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};

use rustix::fs::{self, MemfdFlags};
use rustix::mm::{self, Advice};

use super::MemoryError;
use super::pages::{PAGE, Pages};

/// From this size on, memory is mapped from the system, and so committed only when touched.
const MAP_FROM: usize = 128 << 10;
const STAGGER: usize = PAGE + 256;
const STAGGERS: usize = 16;

/// Zeroed host memory, freed on drop.
#[derive(Debug)]
pub struct Backing {
    start: *mut u8,
    size: usize,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Heap { block: *mut u8, layout: Layout },
    Anonymous(Pages),
    File(#[expect(dead_code, reason = "held to be unmapped")] Pages, OwnedFd),
    Part(#[expect(dead_code, reason = "held to stay mapped")] Arc<Backing>),
    Program,
}

// SAFETY: a `Backing` only hands out raw pointers, and neither the heap nor mappings are tied to a thread.
unsafe impl Send for Backing {}
// SAFETY: as above.
unsafe impl Sync for Backing {}

impl Backing {
    /// Memory aligned to a cache line.
    pub fn new(size: usize) -> Result<Self, MemoryError> {
        Self::aligned(size, 64)
    }

    /// `alignment` is a power of two, at most a page.
    pub fn aligned(size: usize, alignment: usize) -> Result<Self, MemoryError> {
        Pages::has_room_for(size).then_some(()).ok_or(MemoryError::HostFull { bytes: size })?;
        let backing = if size < MAP_FROM { Self::on_heap(size, alignment) } else { Self::mapped(size, alignment) };
        backing.ok_or(MemoryError::HostFull { bytes: size })
    }

    /// Memory that another process can map through [`Self::file`].
    pub fn shareable(size: usize) -> Result<Self, MemoryError> {
        Self::of_file(anonymous_file("cardless", size)?)
    }

    /// Maps the whole of a file that [`Self::shareable`] made, here or in another process.
    pub fn of_file(file: OwnedFd) -> Result<Self, MemoryError> {
        let size = fs::fstat(&file).map_err(MemoryError::Sharing)?.st_size as usize;
        Pages::has_room_for(size).then_some(()).ok_or(MemoryError::HostFull { bytes: size })?;
        let pages = Pages::of_file(file.as_fd(), size).map_err(MemoryError::Sharing)?;
        Ok(Self { start: pages.start(), size, source: Source::File(pages, file) })
    }

    /// Memory that stays the host program's.
    ///
    /// # Safety
    /// The bytes must stay valid for as long as the result lives.
    pub unsafe fn borrowed(start: *mut u8, size: usize) -> Self {
        Self { start, size, source: Source::Program }
    }

    /// # Panics
    /// If the bytes do not fit.
    pub(crate) fn part(self: &Arc<Self>, offset: usize, size: usize) -> Self {
        Self { start: self.at(offset, size), size, source: Source::Part(self.clone()) }
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// The file behind shareable memory.
    pub fn file(&self) -> Option<BorrowedFd<'_>> {
        match &self.source {
            Source::File(_, file) => Some(file.as_fd()),
            _ => None,
        }
    }

    /// # Panics
    /// If the bytes do not fit.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: `at` checks the range, and no slice points into a backing.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.at(offset, bytes.len()), bytes.len()) }
    }

    /// # Panics
    /// If the bytes do not fit.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        // SAFETY: `at` checks the range, and no slice points into a backing.
        unsafe { ptr::copy_nonoverlapping(self.at(offset, bytes.len()), bytes.as_mut_ptr(), bytes.len()) }
    }

    /// Overwrites the start of this memory with all of `source`.
    ///
    /// # Panics
    /// If `source` is larger.
    pub fn copy_from(&self, source: &Backing) {
        // SAFETY: `at` checks the target's range, and the source is read over its own size.
        unsafe { ptr::copy(source.start, self.at(0, source.size), source.size) }
    }

    /// A pointer to `size` bytes at `offset`.
    ///
    /// # Panics
    /// If they do not fit.
    pub fn at(&self, offset: usize, size: usize) -> *mut u8 {
        assert!(offset <= self.size && size <= self.size - offset, "{size} bytes at {offset} of {}", self.size);
        self.start.wrapping_add(offset)
    }

    /// # Panics
    /// If the word does not fit, or is not aligned.
    pub(crate) fn atomic_u32(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: `word` checks the place, which lives as long as `self`. Racing accesses are the program's affair.
        unsafe { AtomicU32::from_ptr(self.word(offset)) }
    }

    /// # Panics
    /// If the word does not fit, or is not aligned.
    pub(crate) fn atomic_u64(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: as above.
        unsafe { AtomicU64::from_ptr(self.word(offset)) }
    }

    /// Gives the whole pages in a range of mapped memory back to the system. Their contents are lost.
    pub(super) fn discard(&self, offset: usize, size: usize) {
        let advice = match self.source {
            Source::Anonymous(_) => Advice::LinuxDontNeed,
            Source::File(..) => Advice::LinuxRemove,
            Source::Heap { .. } | Source::Part(_) | Source::Program => return,
        };
        let start = self.at(offset, size);
        let skipped = start.align_offset(PAGE).min(size);
        // SAFETY: the pages lie in this mapping and stay mapped, and no reference points into them.
        let _ = unsafe { mm::madvise(start.wrapping_add(skipped).cast(), (size - skipped) / PAGE * PAGE, advice) };
    }

    pub(super) fn is_private_mapping(&self) -> bool {
        matches!(self.source, Source::Anonymous(_))
    }

    fn word<T>(&self, offset: usize) -> *mut T {
        let word = self.at(offset, size_of::<T>()).cast::<T>();
        assert!(word.addr().is_multiple_of(size_of::<T>()), "a word at {offset} is not aligned");
        word
    }

    fn on_heap(size: usize, alignment: usize) -> Option<Self> {
        // Aligning by hand keeps to `calloc`, which need not clear fresh pages.
        let layout = Layout::from_size_align(size + alignment, 1).ok()?;
        // SAFETY: the layout is not empty.
        let block = unsafe { alloc::alloc_zeroed(layout) };
        let start = block.map_addr(|address| address.next_multiple_of(alignment));
        (!block.is_null()).then_some(Self { start, size, source: Source::Heap { block, layout } })
    }

    fn mapped(size: usize, alignment: usize) -> Option<Self> {
        let pages = Pages::zeroed(size.checked_add(STAGGERS * STAGGER + alignment)?)?;
        let start = pages.start().wrapping_add(stagger().next_multiple_of(alignment));
        Some(Self { start, size, source: Source::Anonymous(pages) })
    }
}

/// A file of zeros that is in no folder, that only this user may open, and whose size no process can change.
pub(crate) fn anonymous_file(name: &str, size: usize) -> Result<OwnedFd, MemoryError> {
    let create = || {
        let file = fs::memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        fs::fchmod(&file, fs::Mode::RUSR | fs::Mode::WUSR)?;
        fs::ftruncate(&file, size as u64)?;
        fs::fcntl_add_seals(&file, fs::SealFlags::SHRINK | fs::SealFlags::GROW)?;
        Ok(file)
    };
    create().map_err(MemoryError::Sharing)
}

/// An offset that differs for neighbouring buffers. Without it, `a[i]`, `b[i]` and `c[i]` fall in one cache set.
fn stagger() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed) % STAGGERS * STAGGER
}

impl Drop for Backing {
    fn drop(&mut self) {
        match std::mem::replace(&mut self.source, Source::Program) {
            // SAFETY: allocated in `on_heap` with this layout.
            Source::Heap { block, layout } => unsafe { alloc::dealloc(block, layout) },
            Source::Anonymous(pages) => pages.recycle(),
            Source::File(..) | Source::Part(_) | Source::Program => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_of_every_size_is_aligned_zeroed_and_writable() {
        for size in [1, 1000, MAP_FROM, (2 << 20) + 1] {
            let backing = Backing::aligned(size, 512).unwrap();
            assert!(backing.as_ptr().addr().is_multiple_of(512));
            let mut last = [1];
            backing.read(size - 1, &mut last);
            assert_eq!(last, [0]);
            backing.write(size - 1, &[7]);
            backing.read(size - 1, &mut last);
            assert_eq!(last, [7]);
        }
    }

    #[test]
    fn memory_that_is_used_again_is_zeroed_again() {
        for size in [300 << 10, 300 << 10, 3 << 20, 3 << 20] {
            let (backing, mut bytes) = (Backing::new(size).unwrap(), vec![1; size]);
            backing.read(0, &mut bytes);
            assert!(bytes == vec![0; size]);
            backing.write(0, &vec![7; size]);
        }
    }

    #[test]
    fn two_mappings_of_shareable_memory_see_each_other() {
        let first = Backing::shareable(100).unwrap();
        let second = Backing::of_file(first.file().unwrap().try_clone_to_owned().unwrap()).unwrap();
        first.write(99, &[5]);
        let mut seen = [0];
        second.read(99, &mut seen);
        assert_eq!(seen, [5]);
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(matches!(Backing::new(usize::MAX - 1), Err(MemoryError::HostFull { .. })));
    }
}
