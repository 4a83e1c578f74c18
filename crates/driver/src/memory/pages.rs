//! Ranges of the process's address space, as the system hands them out.

use std::ffi::c_void;
use std::os::fd::BorrowedFd;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

pub(crate) const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
/// The most that is kept of freed memory. Clearing pages costs a small part of faulting them in again, and programs
/// often allocate and free the same buffers in a loop.
const SPARE_BYTES: usize = 64 << 20;
/// How many pages one call asks the system about.
const SAMPLE: usize = 1024;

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
        let (first, count) = (self.start().addr() / PAGE, self.used / PAGE);
        let samples = (0..count).step_by(SAMPLE).map(|page| resident_pages(first + page, SAMPLE.min(count - page)));
        samples.flatten().sum::<usize>() > count / 2
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the range is one whole mapping, and its owner is gone.
        let _ = unsafe { mm::munmap(self.base, self.size) };
    }
}

/// Whether the process has memory in this range, as far as its first megabytes and its last page show.
pub(crate) fn is_mapped(start: u64, size: usize) -> bool {
    let Some(last_byte) = (start as usize).checked_add(size.saturating_sub(1)) else { return false };
    let (first, last) = (start as usize / PAGE, last_byte / PAGE);
    // Where a sandbox refuses the question, the program is taken at its word.
    let are_mapped = |page, count| residency(page, count).err() != Some(rustix::io::Errno::NOMEM);
    are_mapped(first, (last - first + 1).min(SAMPLE)) && (last - first < SAMPLE || are_mapped(last, 1))
}

fn resident_pages(first: usize, count: usize) -> Option<usize> {
    residency(first, count).ok().map(|pages| pages.iter().filter(|&&page| page & 1 == 1).count())
}

/// A byte for each of at most [`SAMPLE`] pages, whose lowest bit says whether it is in memory.
fn residency(first: usize, count: usize) -> rustix::io::Result<[u8; SAMPLE]> {
    let mut pages = [0; SAMPLE];
    let (start, size) = (ptr::without_provenance_mut(first * PAGE), count.min(SAMPLE) * PAGE);
    // SAFETY: `mincore` only looks pages up, and writes one byte for each.
    match unsafe { libc::mincore(start, size, pages.as_mut_ptr()) } {
        0 => Ok(pages),
        _ => {
            Err(rustix::io::Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(rustix::io::Errno::INVAL))
        }
    }
}
