//! The host memory behind device memory.
//!
//! Kernels, copies and the host program all reach these bytes through raw pointers, at any time, so no Rust reference
//! to them is ever made.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};

use rustix::fs::{self, MemfdFlags};
use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use super::MemoryError;

const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
/// From this size on, memory is mapped from the system, and so committed only when touched.
const MAP_FROM: usize = 128 << 10;
const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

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
    Anonymous(#[expect(dead_code, reason = "held to be unmapped")] Mapping),
    File(#[expect(dead_code, reason = "held to be unmapped")] Mapping, OwnedFd),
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
        // SAFETY: the system picks the address, so nothing is replaced.
        let base = unsafe { mm::mmap(ptr::null_mut(), size, READ_WRITE, MapFlags::SHARED, &file, 0) };
        let base = base.map_err(MemoryError::Sharing)?;
        Ok(Self { start: base.cast(), size, source: Source::File(Mapping { base, size }, file) })
    }

    /// Memory that stays the host program's.
    ///
    /// # Safety
    /// The bytes must stay valid for as long as the result lives.
    pub unsafe fn borrowed(start: *mut u8, size: usize) -> Self {
        Self { start, size, source: Source::Program }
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

    /// Gives the whole pages in a range of mapped memory back to the system. They then read as zeros.
    pub(super) fn discard(&self, offset: usize, size: usize) {
        let advice = match self.source {
            Source::Anonymous(_) => Advice::LinuxDontNeed,
            Source::File(..) => Advice::LinuxRemove,
            Source::Heap { .. } | Source::Program => return,
        };
        let start = self.at(offset, size);
        let skipped = start.align_offset(PAGE).min(size);
        // SAFETY: the pages lie in this mapping and stay mapped, and no reference points into them.
        let _ = unsafe { mm::madvise(start.wrapping_add(skipped).cast(), (size - skipped) / PAGE * PAGE, advice) };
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
        let stagger = stagger().next_multiple_of(alignment);
        let page = if size >= HUGE_PAGE { HUGE_PAGE } else { PAGE };
        let total = size.checked_add(stagger + page)?;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the system picks the address, so nothing is replaced.
        let base = unsafe { mm::mmap_anonymous(ptr::null_mut(), total, READ_WRITE, flags) }.ok()?;
        if page == HUGE_PAGE {
            // SAFETY: the range was just mapped. The advice may be refused, and changes no contents.
            let _ = unsafe { mm::madvise(base, total, Advice::LinuxHugepage) };
        }
        let start = base.cast::<u8>().map_addr(|address| address.next_multiple_of(page) + stagger);
        Some(Self { start, size, source: Source::Anonymous(Mapping { base, size: total }) })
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
    COUNT.fetch_add(1, Ordering::Relaxed) % 16 * (PAGE + 256)
}

impl Drop for Backing {
    fn drop(&mut self) {
        if let Source::Heap { block, layout } = self.source {
            // SAFETY: allocated in `on_heap` with this layout.
            unsafe { alloc::dealloc(block, layout) }
        }
    }
}

#[derive(Debug)]
struct Mapping {
    base: *mut c_void,
    size: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is one whole mapping, and its owner is gone.
        let _ = unsafe { mm::munmap(self.base, self.size) };
    }
}

/// Takes `size` bytes of addresses that the host can never touch or be given.
pub(super) fn reserve_untouchable(size: usize) -> Option<u64> {
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: the system picks the address, so nothing is replaced.
    let base = unsafe { mm::mmap_anonymous(ptr::null_mut(), size, ProtFlags::empty(), flags) }.ok()?;
    // SAFETY: the range was just mapped. The advice only keeps it out of core dumps.
    let _ = unsafe { mm::madvise(base, size, Advice::LinuxDontDump) };
    Some(base.addr() as u64)
}

/// Addresses below 2^32 that the host can neither touch nor be given while this lives.
pub(super) struct LowAddresses(Mapping);

// SAFETY: the mapping is never accessed.
unsafe impl Send for LowAddresses {}
// SAFETY: as above.
unsafe impl Sync for LowAddresses {}

impl LowAddresses {
    pub(super) fn reserve(size: usize) -> Option<Self> {
        // The lowest gigabyte is left to a program that is loaded there, and to its heap.
        const FIRST: usize = 1 << 30;
        const ROOM: usize = 3 << 30;
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let (flags, step) = (MapFlags::PRIVATE | MapFlags::NORESERVE, size.next_multiple_of(16 * PAGE));
        (0..ROOM.div_ceil(step)).find_map(|_| {
            let hint = FIRST + NEXT.fetch_add(step, Ordering::Relaxed) % ROOM;
            // SAFETY: without `MAP_FIXED` the address is only a hint, so nothing is replaced.
            let base = unsafe { mm::mmap_anonymous(hint as *mut c_void, size, ProtFlags::empty(), flags) }.ok()?;
            Some(Self(Mapping { base, size })).filter(|_| base.addr() + size <= 1 << 32)
        })
    }

    pub(super) fn start(&self) -> u64 {
        self.0.base.addr() as u64
    }
}

/// Whether the process has memory in this range, as far as its first megabytes and its last page show.
pub(crate) fn is_mapped(start: u64, size: usize) -> bool {
    const SAMPLE: usize = 1024;
    let Some(last_byte) = (start as usize).checked_add(size.saturating_sub(1)) else { return false };
    let (first, last) = (start as usize / PAGE, last_byte / PAGE);
    let are_mapped = |page: usize, count: usize| {
        let mut resident = [0; SAMPLE];
        // SAFETY: `mincore` only looks pages up, and writes one byte for each of at most `SAMPLE`.
        let failed = unsafe { libc::mincore((page * PAGE) as *mut c_void, count * PAGE, resident.as_mut_ptr()) } != 0;
        // Where a sandbox refuses the call, the program is taken at its word.
        !failed || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
    };
    are_mapped(first, (last - first + 1).min(SAMPLE)) && (last - first < SAMPLE || are_mapped(last, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_of_every_size_is_aligned_zeroed_and_writable() {
        for size in [1, 1000, MAP_FROM, HUGE_PAGE + 1] {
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
