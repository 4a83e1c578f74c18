//! Memory that is held only to be given back when an allocation fails, as when the program itself has taken the rest.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rustix::mm::{self, MapFlags, ProtFlags};

/// More than `malloc` asks of the system at a time.
const PIECE_BYTES: usize = 2 << 20;
const PIECE_COUNT: usize = 8;

/// Untouched mappings. No lock guards them, since the allocator runs under every lock.
static PIECES: [AtomicPtr<c_void>; PIECE_COUNT] = [const { AtomicPtr::new(null_mut()) }; PIECE_COUNT];
static IS_TAPPED: AtomicBool = AtomicBool::new(false);

/// The system's allocator, which tries again with pieces of the reserve before it fails.
pub struct AllocatorWithReserve;

// SAFETY: every block comes from `System` and goes back to it, and a call that failed has changed nothing.
unsafe impl GlobalAlloc for AllocatorWithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        persist(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        persist(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        persist(size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn persist(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    loop {
        let block = allocate();
        if !block.is_null() || bytes > PIECE_COUNT * PIECE_BYTES || !give_back_a_piece() {
            return block;
        }
    }
}

#[cold]
fn give_back_a_piece() -> bool {
    let Some(piece) = PIECES.iter().map(|slot| slot.swap(null_mut(), Relaxed)).find(|piece| !piece.is_null()) else {
        return false;
    };
    IS_TAPPED.store(true, Relaxed);
    // SAFETY: the swap made this call the mapping's only owner.
    _ = unsafe { mm::munmap(piece, PIECE_BYTES) };
    true
}

/// Whether pieces have been given back since the reserve was last full.
pub(super) fn has_been_tapped() -> bool {
    IS_TAPPED.load(Relaxed)
}

pub(super) fn missing_bytes() -> usize {
    empty_slots().count() * PIECE_BYTES
}

/// Takes the pieces that are missing, and says whether that worked.
pub(super) fn refill() -> bool {
    // Writable, so that a piece counts against both kinds of cap.
    let (protection, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
    IS_TAPPED.store(false, Relaxed);
    for slot in empty_slots() {
        // SAFETY: the system picks the address, so nothing is replaced.
        let Ok(piece) = (unsafe { mm::mmap_anonymous(null_mut(), PIECE_BYTES, protection, flags) }) else {
            return false;
        };
        if slot.compare_exchange(null_mut(), piece, Relaxed, Relaxed).is_err() {
            // SAFETY: it has just been mapped, and is stored nowhere.
            _ = unsafe { mm::munmap(piece, PIECE_BYTES) };
        }
    }
    true
}

fn empty_slots() -> impl Iterator<Item = &'static AtomicPtr<c_void>> {
    PIECES.iter().filter(|slot| slot.load(Relaxed).is_null())
}
