//! Fills new device memory with [poison](cardless_exec::poison), without making huge allocations dear.
//!
//! Most memory is about to be touched anyway, so it is simply written, and keeps its huge pages. The rest becomes
//! private mappings of one file of poison, which cost nothing until they are touched.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::LazyLock;

use cardless_exec::poison;
use rustix::mm::{self, MapFlags, ProtFlags};

use super::{Backing, PAGE, Storage};
use crate::Driver;
use crate::device::Device;

/// The most that is written of one allocation.
const MOST_WRITTEN: usize = 128 << 20;
/// Once this much device memory is in use, a program is more likely reserving memory than about to touch it.
const MUCH_IN_USE: usize = 1 << 30;
/// What one thread writes at a time. Less than this is always written.
const SHARE: usize = 2 << 20;
const FILE_SIZE: usize = 16 << 20;
/// A process may have about 65,000 mappings, so an allocation is poisoned only up to 32 GiB.
const MOST_MAPPINGS: usize = 2048;

impl Storage {
    /// Poisons an allocation of `size`. Its margins stay zero.
    pub(crate) fn poison(&self, size: usize) {
        self.backing.poison(self.offset, size);
    }
}

impl Backing {
    /// No work may be using the bytes.
    pub(crate) fn poison(&self, offset: usize, size: usize) {
        let in_use = || Device::all().iter().map(|device| device.total_memory() - device.free_memory()).sum::<usize>();
        if size <= SHARE || size <= MOST_WRITTEN && in_use() <= MUCH_IN_USE {
            return self.write_poison(offset, size);
        }
        let Some(file) = self.is_private_mapping().then(file_of_poison).flatten() else {
            return self.write_poison(offset, SHARE);
        };
        let first = offset + self.at(offset, size).align_offset(PAGE);
        let end = first + (offset + size - first) / PAGE * PAGE;
        self.write_poison(offset, first - offset);
        self.write_poison(end, offset + size - end);
        for start in (first..end).step_by(FILE_SIZE).take(MOST_MAPPINGS) {
            let (size, flags) = (FILE_SIZE.min(end - start), MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE);
            // SAFETY: these are whole pages of this backing's own mapping, and stay readable and writable.
            _ = unsafe {
                mm::mmap(self.at(start, size).cast(), size, ProtFlags::READ | ProtFlags::WRITE, flags, file, 0)
            };
        }
    }

    fn write_poison(&self, offset: usize, size: usize) {
        let write = |share: usize| {
            let part = SHARE.min(size - share * SHARE);
            // SAFETY: `at` checks the range.
            unsafe { poison(self.at(offset + share * SHARE, part), part) }
        };
        if size <= SHARE { write(0) } else { Driver::running().executor.for_each(size.div_ceil(SHARE), &write) }
    }
}

fn file_of_poison() -> Option<BorrowedFd<'static>> {
    static FILE: LazyLock<Option<std::os::fd::OwnedFd>> = LazyLock::new(|| {
        let memory = Backing::shareable(FILE_SIZE).ok()?;
        memory.write_poison(0, FILE_SIZE);
        memory.file()?.try_clone_to_owned().ok()
    });
    FILE.as_ref().map(AsFd::as_fd)
}
