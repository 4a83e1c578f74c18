//! The allocator behind `malloc` and `free` in kernels.
//!
//! Its books are kept on the host, so no kernel can corrupt them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use parking_lot::Mutex;

const ALIGNMENT: u64 = 16;

/// Hands out pieces of a range of device memory, which the launch's address map must hold.
#[derive(Debug)]
pub struct Heap {
    range: Range<u64>,
    books: Mutex<Books>,
}

#[derive(Debug, Default)]
struct Books {
    /// Start to length.
    taken: BTreeMap<u64, u64>,
    /// Freed, but not to be reused until nothing else fits.
    retired: Vec<(u64, u64)>,
    /// Start to length. No two touch.
    holes: BTreeMap<u64, u64>,
    /// The same holes, as length and start.
    holes_by_length: BTreeSet<(u64, u64)>,
}

impl Heap {
    /// An empty heap of `size` bytes at the device address `start`, a multiple of 16.
    pub fn new(start: u64, size: u64) -> Self {
        let mut books = Books::default();
        books.add_hole(start, size);
        Self { range: start..start + size, books: Mutex::new(books) }
    }

    /// The device addresses that it manages.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// The smallest hole that fits is used. `None` if there is none.
    pub(crate) fn allocate_aligned(&self, size: u64, alignment: u64) -> Option<u64> {
        let size = size.max(1).checked_next_multiple_of(ALIGNMENT)?;
        let alignment = alignment.max(ALIGNMENT).checked_next_power_of_two()?;
        let room = size.checked_add(alignment - ALIGNMENT)?;
        let mut books = self.books.lock();
        if books.holes_by_length.last().is_none_or(|&(length, _)| length < room) {
            std::mem::take(&mut books.retired).into_iter().for_each(|(start, length)| books.give_back(start, length));
        }
        let &(length, hole) = books.holes_by_length.range((room, 0)..).next()?;
        let start = hole.next_multiple_of(alignment);
        books.remove_hole(hole, length);
        books.add_hole(hole, start - hole);
        books.add_hole(start + size, hole + length - start - size);
        books.taken.insert(start, size);
        Some(start)
    }

    /// Whether `start` was a live allocation.
    pub(crate) fn free(&self, start: u64) -> bool {
        let mut books = self.books.lock();
        books.taken.remove(&start).map(|length| books.give_back(start, length)).is_some()
    }

    /// As `free`, but keeps the addresses unused for as long as it can, so that the checker sees a stale pointer.
    pub(crate) fn retire(&self, start: u64) -> bool {
        let mut books = self.books.lock();
        books.taken.remove(&start).map(|length| books.retired.push((start, length))).is_some()
    }
}

impl Books {
    fn give_back(&mut self, mut start: u64, length: u64) {
        let mut end = start + length;
        if let Some((&before, &length)) = self.holes.range(..start).next_back()
            && before + length == start
        {
            self.remove_hole(before, length);
            start = before;
        }
        if let Some(&length) = self.holes.get(&end) {
            self.remove_hole(end, length);
            end += length;
        }
        self.add_hole(start, end - start);
    }

    fn add_hole(&mut self, start: u64, length: u64) {
        if length > 0 {
            self.holes.insert(start, length);
            self.holes_by_length.insert((length, start));
        }
    }

    fn remove_hole(&mut self, start: u64, length: u64) {
        self.holes.remove(&start);
        self.holes_by_length.remove(&(length, start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Heap {
        fn allocate(&self, size: u64) -> Option<u64> {
            self.allocate_aligned(size, 0)
        }
    }

    #[test]
    fn the_room_before_an_aligned_piece_stays_free() {
        let heap = Heap::new(4112, 512);
        assert_eq!([heap.allocate_aligned(8, 256), heap.allocate(240)], [Some(4352), Some(4112)]);
    }

    #[test]
    fn freed_neighbours_merge() {
        let heap = Heap::new(4096, 96);
        let pieces = [20, 32, 17].map(|size| heap.allocate(size).unwrap());
        assert_eq!(pieces, [4096, 4128, 4160]);
        assert_eq!(heap.allocate(1), None);
        assert!([0, 2, 1].into_iter().all(|index| heap.free(pieces[index])));
        assert_eq!(heap.allocate(96), Some(4096));
    }

    #[test]
    fn retired_pieces_are_reused_last() {
        let heap = Heap::new(4096, 32);
        assert!(heap.retire(heap.allocate(16).unwrap()));
        assert_eq!([16, 16, 16].map(|size| heap.allocate(size)), [Some(4112), Some(4096), None]);
    }

    #[test]
    fn refuses_bad_requests() {
        let heap = Heap::new(4096, 64);
        assert_eq!(heap.allocate(u64::MAX), None);
        let piece = heap.allocate(32).unwrap();
        assert_eq!([piece + 16, piece, piece].map(|start| heap.free(start)), [false, true, false]);
    }
}
