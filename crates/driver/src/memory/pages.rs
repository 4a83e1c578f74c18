//! Ranges of the process's address space, as the system hands them out.

use std::ffi::c_void;
use std::os::fd::BorrowedFd;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rustix::io::Errno;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

pub(crate) const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
/// The most that is kept of freed memory. Clearing pages costs a small part of faulting them in again, and programs
/// often allocate and free the same buffers in a loop.
const SPARE_BYTES: usize = 64 << 20;

/// What buffers leave free under a cap, so that the program can be told, free some and go on.
const LEFT_FREE: usize = 16 << 20;

fn is_capped() -> bool {
    [Resource::As, Resource::Data].into_iter().any(|resource| getrlimit(resource).current.is_some())
}

/// Oldest first.
static SPARE: Mutex<Vec<Pages>> = Mutex::new(Vec::new());

/// One mapping, unmapped on drop.
#[derive(Debug)]
pub(crate) struct Pages {
    base: *mut c_void,
    size: usize,
    /// Of the part that is used, which begins at the first such multiple.
    alignment: usize,
    used: usize,
}

// SAFETY: a mapping is tied to no thread, and only raw pointers into it are handed out.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    pub(super) fn has_room_for(size: usize) -> bool {
        !is_capped() || Self::anonymous(0, size.saturating_add(LEFT_FREE), READ_WRITE).is_some()
    }

    /// At least `size` bytes of zeros. As on the card, more than a megabyte is rounded up to huge pages.
    pub(super) fn zeroed(size: usize) -> Option<Self> {
        let alignment = if size > HUGE_PAGE / 2 { HUGE_PAGE } else { PAGE };
        let used = size.checked_next_multiple_of(alignment)?;
        if let Some(pages) = Self::take_spare(used) {
            // SAFETY: the used part is writable, and nothing else points into it.
            unsafe { pages.start().write_bytes(0, used) };
            return Some(pages);
        }
        let size = used.checked_add(alignment - PAGE)?;
        let mut pages = Self::anonymous(0, size, READ_WRITE).or_else(|| {
            SPARE.lock().clear();
            Self::anonymous(0, size, READ_WRITE)
        })?;
        (pages.alignment, pages.used) = (alignment, used);
        if alignment == HUGE_PAGE {
            pages.advise(Advice::LinuxHugepage);
        }
        Some(pages)
    }

    pub(super) fn of_file(file: BorrowedFd<'_>, size: usize) -> rustix::io::Result<Self> {
        // SAFETY: the system picks the address, so nothing is replaced.
        let base = unsafe { mm::mmap(ptr::null_mut(), size, READ_WRITE, MapFlags::SHARED, file, 0) }?;
        Ok(Self { base, size, alignment: PAGE, used: size })
    }

    /// Addresses that the host can neither touch nor be given.
    pub(super) fn untouchable(size: usize) -> Option<Self> {
        Self::anonymous(0, size, ProtFlags::empty()).inspect(|pages| pages.advise(Advice::LinuxDontDump))
    }

    /// Like [`Self::untouchable`], below 2^32.
    pub(crate) fn untouchable_and_low(size: usize) -> Option<Self> {
        // The lowest gigabyte is left to a program that is loaded there, and to its heap.
        const FIRST: usize = 1 << 30;
        const ROOM: usize = 3 << 30;
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let step = size.next_multiple_of(16 * PAGE);
        (0..ROOM.div_ceil(step)).find_map(|_| {
            let hint = FIRST + NEXT.fetch_add(step, Ordering::Relaxed) % ROOM;
            Self::anonymous(hint, size, ProtFlags::empty()).filter(|pages| pages.base.addr() + size <= 1 << 32)
        })
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.base.cast::<u8>().map_addr(|address| address.next_multiple_of(self.alignment))
    }

    /// Keeps pages from [`Self::zeroed`] for its next call, if they are few enough and were mostly touched. Under
    /// a cap, others may need the room.
    pub(super) fn recycle(self) {
        if self.used > SPARE_BYTES / 2 || is_capped() || !self.is_mostly_resident() {
            return;
        }
        let mut spare = SPARE.lock();
        spare.push(self);
        while spare.iter().map(|pages| pages.used).sum::<usize>() > SPARE_BYTES {
            spare.remove(0);
        }
    }

    fn take_spare(used: usize) -> Option<Self> {
        let mut spare = SPARE.lock();
        spare.iter().rposition(|pages| pages.used == used).map(|place| spare.remove(place))
    }

    fn anonymous(hint: usize, size: usize, protection: ProtFlags) -> Option<Self> {
        let (hint, flags) = (ptr::without_provenance_mut(hint), MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: without `MAP_FIXED` the address is only a hint, so nothing is replaced.
        let base = unsafe { mm::mmap_anonymous(hint, size, protection, flags) }.ok()?;
        Some(Self { base, size, alignment: PAGE, used: size })
    }

    /// For advice that changes no contents, and that the system may refuse.
    fn advise(&self, advice: Advice) {
        // SAFETY: the range is this mapping.
        let _ = unsafe { mm::madvise(self.base, self.size, advice) };
    }

    fn is_mostly_resident(&self) -> bool {
        let mut pages = vec![0; self.used / PAGE];
        // SAFETY: `mincore` only looks pages up, and writes one byte for each.
        unsafe { libc::mincore(self.start().cast(), self.used, pages.as_mut_ptr()) };
        pages.iter().filter(|&&page| page & 1 == 1).count() > pages.len() / 2
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the range is one whole mapping, and its owner is gone.
        let _ = unsafe { mm::munmap(self.base, self.size) };
    }
}

/// Whether the process has memory in all of this range. Where a sandbox refuses the question, it is taken to have.
pub(crate) fn is_mapped(start: u64, size: usize) -> bool {
    // SAFETY: on Linux, this flag makes the call do nothing but look the range up.
    let ask = |(start, size)| unsafe { mm::msync(start, size, mm::MsyncFlags::ASYNC) };
    whole_pages(start, size).is_some_and(|pages| ask(pages) != Err(Errno::NOMEM))
}

/// Faults a range in, as pinning it would. False if it may not be read or, if `writes`, be written.
pub(crate) fn populate(start: u64, size: usize, writes: bool) -> bool {
    let Some((start, size)) = whole_pages(start, size) else { return false };
    let advice = if writes { Advice::LinuxPopulateWrite } else { Advice::LinuxPopulateRead };
    // SAFETY: this advice changes no contents.
    let advise = |size| unsafe { mm::madvise(start, size, advice) };
    // Before Linux 5.14 it is refused even for no bytes.
    advise(size).is_ok() || advise(0).is_err()
}

fn whole_pages(start: u64, size: usize) -> Option<(*mut c_void, usize)> {
    let (first, end) = (start as usize / PAGE * PAGE, (start as usize).checked_add(size)?);
    Some((ptr::without_provenance_mut(first), end.checked_next_multiple_of(PAGE)? - first))
}
