//! Who last touched each piece of memory in this launch.
//!
//! A cell keeps three [`Stamp`]s: the last write, and two *sharers*: reads, atomic updates or silent stores, which may
//! rightly overlap. Of many sharers it keeps two that are far apart in the grid, so that whichever thread writes next,
//! and whatever barrier it has passed, one of the two shows a race if there is one.
//!
//! Most pages are only ever touched in whole [`Stretch`]es that do not overlap, and keep just a list of those.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::stamp::{Accessor, Stamp, StampLayout};
use crate::lanes::LaneMask;

pub(super) const PAGE_BYTES: u64 = 1024;
const MOST_STRETCHES: usize = 32;

/// Consecutive cells that consecutive lanes touch: the common case, which is checked as vectors.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) lane: usize,
    pub(super) cell: usize,
    pub(super) length: usize,
    /// The logarithm of how many cells each lane has.
    pub(super) lane_shift: u32,
}

impl Run {
    #[inline(always)]
    pub(super) fn cells(self) -> Range<usize> {
        self.cell..self.cell + self.length
    }

    #[inline(always)]
    fn stamp(self, accessor: &Accessor, offset: usize) -> Stamp {
        accessor.stamp(self.lane + (offset >> self.lane_shift))
    }

    /// Whether each lane plainly follows the stamps of its cells. An empty row has none.
    #[inline(always)]
    fn follows_all(self, accessor: &Accessor, row: &[Stamp]) -> bool {
        let mut exceptions = 0;
        for (offset, &earlier) in row.get(self.cells()).unwrap_or_default().iter().enumerate() {
            exceptions |= u64::from(!accessor.plainly_follows(self.stamp(accessor, offset), earlier));
        }
        exceptions == 0
    }

    #[inline(always)]
    fn stamp_all(self, accessor: &Accessor, row: &mut [Stamp]) {
        for (offset, cell) in row[self.cells()].iter_mut().enumerate() {
            *cell = accessor.recorded(self.stamp(accessor, offset));
        }
    }
}

/// An access by consecutive lanes to consecutive bytes.
#[derive(Clone, Copy)]
struct Stretch {
    first: Stamp,
    offset: u16,
    lanes: u8,
    /// Of each lane.
    bytes: u8,
    thread_shift: u8,
}

impl Stretch {
    #[inline(always)]
    fn offsets(self) -> Range<u64> {
        self.offset.into()..u64::from(self.offset) + u64::from(self.lanes) * u64::from(self.bytes)
    }
}

/// The cells of [`PAGE_BYTES`] of memory. A cell is as wide as the page's narrowest access so far, and each of the
/// three rows is made when it is first needed.
#[derive(Default)]
pub(super) struct Page {
    cell_count: u16,
    /// Whether any sharer writes.
    pub(super) has_atomics: bool,
    /// The latest access that wrote, if all were by one block.
    newest_write: Stamp,
    /// Until it has cells. Any two are apart, or are a write and a later read by the same lanes.
    stretches: Vec<Stretch>,
    /// A bit for each 16 bytes that a stretch touches.
    covered: u64,
    writes: Box<[Stamp]>,
    sharers: [Box<[Stamp]>; 2],
}

impl Page {
    /// Makes cells no wider than `bytes`, and gives the logarithm of their width.
    #[inline(always)]
    pub(super) fn fit(&mut self, bytes: u32) -> u32 {
        let needed = (PAGE_BYTES >> bytes.trailing_zeros()) as u16;
        if needed > self.cell_count {
            self.split_cells(needed);
        }
        PAGE_BYTES.ilog2() - self.cell_count.trailing_zeros()
    }

    /// The cells of `bytes` at `address`, as one lane's.
    pub(super) fn run_of(&mut self, lane: usize, address: u64, bytes: u64) -> Run {
        let shift = self.fit(1 << (address | bytes | 16).trailing_zeros());
        let (cell, length) = (((address % PAGE_BYTES) >> shift) as usize, (bytes >> shift) as usize);
        Run { lane, cell, length, lane_shift: PAGE_BYTES.ilog2() }
    }

    /// Replaces each stamp of those bytes.
    pub(super) fn restamp(&mut self, address: u64, bytes: u64, replace: impl Fn(Stamp) -> Stamp) {
        let cells = self.run_of(0, address, bytes).cells();
        for row in self.sharers.iter_mut().chain([&mut self.writes]).filter(|row| !row.is_empty()) {
            row[cells.clone()].iter_mut().for_each(|stamp| *stamp = replace(*stamp));
        }
    }

    /// The last writes of those bytes.
    pub(super) fn writes_of(&mut self, address: u64, bytes: u64) -> &[Stamp] {
        let cells = self.run_of(0, address, bytes).cells();
        self.writes.get(cells).unwrap_or_default()
    }

    /// Records a plain access to `bytes` in each of `lanes`, which are consecutive, unless it needs a closer look.
    #[inline(always)]
    pub(super) fn try_stretch(&mut self, accessor: &Accessor, lanes: LaneMask, address: u64, bytes: u32) -> bool {
        let (first, offset, count) = (accessor.stamp(lanes.first()), address % PAGE_BYTES, lanes.0.count_ones());
        let (reads, thread_shift) = (!first.is(Stamp::WRITES), accessor.thread_shift as u8);
        if !reads {
            self.note_write(accessor);
        }
        if self.cell_count > 0 || self.stretches.len() == MOST_STRETCHES {
            let cell_shift = self.fit(bytes);
            let lane_shift = bytes.trailing_zeros() - cell_shift;
            let run = Run {
                lane: lanes.first(),
                cell: (offset >> cell_shift) as usize,
                length: (count as usize) << lane_shift,
                lane_shift,
            };
            return self.try_run(accessor, run, reads);
        }
        let own = Stretch { first, offset: offset as u16, lanes: count as u8, bytes: bytes as u8, thread_shift };
        let covers = u64::MAX << (offset / 16) & u64::MAX >> (63 - (own.offsets().end - 1) / 16);
        if self.covered & covers != 0 {
            let overlaps = |other: &Stretch| other.offsets().start < own.offsets().end && offset < other.offsets().end;
            let follows = |other: &Stretch| {
                (other.offset, other.lanes, other.bytes) == (own.offset, own.lanes, own.bytes)
                    && accessor.plainly_follows(first, other.first)
            };
            if !self.stretches.iter().filter(|other| overlaps(other)).all(follows) {
                return false;
            }
            self.stretches.retain(|other| !overlaps(other) || reads && other.first.is(Stamp::WRITES));
        }
        self.stretches.reserve(if self.stretches.is_empty() { 8 } else { 0 });
        self.stretches.push(own);
        self.covered |= covers;
        true
    }

    /// Gives the stretches cells.
    fn spell_out(&mut self) {
        for stretch in std::mem::take(&mut self.stretches) {
            let cell_shift = self.fit(stretch.bytes.into());
            let row = if stretch.first.is(Stamp::WRITES) { &mut self.writes } else { &mut self.sharers[0] };
            let cells = &mut made(row, self.cell_count)[usize::from(stretch.offset) >> cell_shift..];
            let lanes = cells.chunks_mut(usize::from(stretch.bytes) >> cell_shift).take(stretch.lanes.into());
            lanes
                .enumerate()
                .for_each(|(lane, cells)| cells.fill(stretch.first.after(lane, stretch.thread_shift.into())));
        }
    }

    pub(super) fn forget(&mut self, is_undone: impl Fn(Stamp) -> bool) {
        self.stretches.retain(|stretch| !is_undone(stretch.first));
        let stamps = self.sharers.iter_mut().chain([&mut self.writes]).flat_map(|row| row.iter_mut());
        stamps.filter(|stamp| is_undone(**stamp)).for_each(|stamp| *stamp = Stamp::default());
    }

    /// The last write of the byte at this offset.
    pub(super) fn write_at(&mut self, offset: u64) -> Stamp {
        self.spell_out();
        self.write((offset * u64::from(self.cell_count) / PAGE_BYTES) as usize)
    }

    fn split_cells(&mut self, count: u16) {
        self.spell_out();
        let count = count.max(self.cell_count);
        for row in self.sharers.iter_mut().chain([&mut self.writes]).filter(|row| !row.is_empty()) {
            let copies = usize::from(count) / row.len();
            *row = row.iter().flat_map(|&stamp| std::iter::repeat_n(stamp, copies)).collect();
        }
        self.cell_count = count;
    }

    pub(super) fn clear(&mut self) {
        self.sharers.iter_mut().chain([&mut self.writes]).for_each(|row| row.fill(Stamp::default()));
        (self.has_atomics, self.newest_write) = (false, Stamp::default());
    }

    /// Whether no read by this warp can race.
    #[inline(always)]
    pub(super) fn is_settled(&self, accessor: &Accessor) -> bool {
        accessor.is_before_barrier(self.newest_write)
    }

    #[inline(always)]
    pub(super) fn note_write(&mut self, accessor: &Accessor) {
        let alone = !self.newest_write.exists() || accessor.is_of_block(self.newest_write);
        let newest = self.newest_write.max(accessor.recorded(accessor.stamp(0)));
        self.newest_write = if alone { newest } else { Stamp::OF_SEVERAL_BLOCKS };
    }

    /// Records plain reads or writes, unless one of them needs a closer look.
    #[inline(always)]
    pub(super) fn try_run(&mut self, accessor: &Accessor, run: Run, reads: bool) -> bool {
        if reads { self.try_read_run(accessor, run) } else { self.try_write_run(accessor, run) }
    }

    #[inline(always)]
    fn try_read_run(&mut self, accessor: &Accessor, run: Run) -> bool {
        if !self.is_settled(accessor) && (self.has_atomics || !run.follows_all(accessor, &self.writes)) {
            return false;
        }
        let [first, second] = &mut self.sharers;
        if run.follows_all(accessor, first) {
            run.stamp_all(accessor, made(first, self.cell_count));
            return true;
        }
        let pairs = first[run.cells()].iter_mut().zip(&mut made(second, self.cell_count)[run.cells()]);
        for (offset, (first, second)) in pairs.enumerate() {
            let (own, old_first, old_second) = (run.stamp(accessor, offset), *first, *second);
            let takes_first = accessor.plainly_follows(own, old_first);
            *first = select_unpredictable(takes_first, accessor.recorded(own), old_first);
            *second = select_unpredictable(
                !takes_first & accessor.replaces_second(own, old_first, old_second),
                accessor.recorded(own),
                old_second,
            );
        }
        true
    }

    #[inline(always)]
    fn try_write_run(&mut self, accessor: &Accessor, run: Run) -> bool {
        let [first, second] = &mut self.sharers;
        if !(run.follows_all(accessor, &self.writes)
            && run.follows_all(accessor, first)
            && run.follows_all(accessor, second))
        {
            return false;
        }
        run.stamp_all(accessor, made(&mut self.writes, self.cell_count));
        for row in [first, second] {
            row.get_mut(run.cells()).unwrap_or_default().fill(Stamp::default());
        }
        true
    }

    #[inline(always)]
    pub(super) fn write(&self, cell: usize) -> Stamp {
        self.writes.get(cell).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn sharers(&self, cell: usize) -> [Stamp; 2] {
        let stamp = |row: &[Stamp]| row.get(cell).copied().unwrap_or_default();
        [stamp(&self.sharers[0]), stamp(&self.sharers[1])]
    }

    /// A weak write has been checked against the sharers, and from now on stands for them.
    #[inline(always)]
    pub(super) fn set_write(&mut self, cell: usize, accessor: &Accessor, stamp: Stamp) {
        made(&mut self.writes, self.cell_count)[cell] = accessor.recorded(stamp);
        if !stamp.is(Stamp::STRONG) {
            for row in &mut self.sharers {
                if let Some(sharer) = row.get_mut(cell) {
                    *sharer = Stamp::default();
                }
            }
        }
    }

    /// Marks the cell's write as one that a silent store has repeated, and gives it.
    pub(super) fn mark_repeated(&mut self, cell: usize) -> Stamp {
        self.writes[cell] = self.writes[cell].with(Stamp::REPEATED);
        self.writes[cell]
    }

    #[inline(always)]
    pub(super) fn add_sharer(&mut self, cell: usize, accessor: &Accessor, stamp: Stamp) {
        let first = &mut made(&mut self.sharers[0], self.cell_count)[cell];
        if accessor.replaces_first(stamp, *first) {
            *first = accessor.recorded(stamp);
            return;
        }
        let (first, second) = (*first, &mut made(&mut self.sharers[1], self.cell_count)[cell]);
        if accessor.replaces_second(stamp, first, *second) {
            *second = accessor.recorded(stamp);
        }
    }

    /// Calls `visit` with each run of offsets that a row holds accesses of one site for, and the first of them.
    pub(super) fn for_each_run(&self, layout: StampLayout, mut visit: impl FnMut(Range<u64>, Stamp)) {
        self.stretches.iter().for_each(|stretch| visit(stretch.offsets(), stretch.first));
        for row in self.sharers.iter().chain([&self.writes]).filter(|row| !row.is_empty()) {
            let (cell_bytes, mut start) = (PAGE_BYTES / row.len() as u64, 0);
            for run in row.chunk_by(|a, b| layout.site_and_flags(*a) == layout.site_and_flags(*b)) {
                let end = start + run.len() as u64 * cell_bytes;
                if run[0].exists() {
                    visit(start..end, run[0]);
                }
                start = end;
            }
        }
    }
}

#[inline(always)]
fn made(row: &mut Box<[Stamp]>, cell_count: u16) -> &mut [Stamp] {
    #[cold]
    fn make(cell_count: u16) -> Box<[Stamp]> {
        vec![Stamp::default(); cell_count.into()].into()
    }
    if row.is_empty() {
        *row = make(cell_count);
    }
    row
}
