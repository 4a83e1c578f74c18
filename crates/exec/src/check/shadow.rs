//! Who last touched each piece of memory in this launch.
//!
//! A cell keeps three [`Stamp`]s: the last write, and two *sharers*: reads, atomic updates or silent stores, which may
//! rightly overlap. Of many sharers it keeps two that are far apart in the grid, so that whichever thread writes next,
//! and whatever barrier it has passed, one of the two shows a race if there is one.

use std::hint::select_unpredictable;
use std::ops::Range;

use cardless_ptx::ir::SiteId;

use super::order::Moment;

pub(super) const PAGE_BYTES: u64 = 1024;

/// An access, packed by a [`StampLayout`]. Zero is none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Stamp(u64);

impl Stamp {
    const PRESENT: u64 = 1;
    pub(super) const WRITES: u64 = 2;
    /// Volatile or atomic.
    pub(super) const STRONG: u64 = 4;
    /// Strong, and no other access with this flag can race with it.
    pub(super) const UNIVERSAL: u64 = 8;
    /// A write whose value another thread has stored too, unordered.
    pub(super) const REPEATED: u64 = 16;
    const FLAG_BITS: u32 = 5;
    /// Of no block, since a stamp's top bit is spare.
    const OF_SEVERAL_BLOCKS: Self = Self(u64::MAX);

    #[inline(always)]
    pub(super) fn is(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    #[inline(always)]
    pub(super) fn exists(self) -> bool {
        self.0 != 0
    }
}

/// From the top: block, time, thread, site, flags. Time gets the bits that the launch's size leaves. A time too large
/// for them is stamped as the largest, which can hide a race but not invent one.
#[derive(Clone, Copy)]
pub(super) struct StampLayout {
    thread_shift: u32,
    time_shift: u32,
    block_shift: u32,
}

impl StampLayout {
    pub(super) fn new(blocks: u64, threads: u32, sites: usize) -> Self {
        let bits = |count: u64| count.next_power_of_two().ilog2();
        let thread_shift = Stamp::FLAG_BITS + bits(sites as u64);
        let time_shift = thread_shift + bits(threads.into()).max(5);
        Self { thread_shift, time_shift, block_shift: (63 - bits(blocks)).max(time_shift) }
    }

    fn max_time(self) -> u64 {
        (1 << (self.block_shift - self.time_shift)) - 1
    }

    /// `now` is the moment of lane 0, and `floor` the time before which the whole block is ordered.
    #[inline]
    pub(super) fn accessor(self, now: Moment, floor: u32, site: SiteId, flags: u64) -> Accessor {
        let block_start = now.block << self.block_shift;
        let time = u64::from(now.time).min(self.max_time()) << self.time_shift;
        let thread = u64::from(now.thread) << self.thread_shift;
        Accessor {
            first_lane: block_start | time | thread | u64::from(site.0) << Stamp::FLAG_BITS | flags | Stamp::PRESENT,
            thread_shift: self.thread_shift,
            block_shift: self.block_shift,
            identity: u64::MAX << self.block_shift | ((1 << self.time_shift) - (1 << self.thread_shift)),
            block_start,
            ordered_span: u64::from(floor).min(self.max_time() + 1) << self.time_shift,
        }
    }

    pub(super) fn moment(self, stamp: Stamp) -> Moment {
        Moment {
            block: stamp.0 >> self.block_shift,
            thread: ((stamp.0 & ((1 << self.time_shift) - 1)) >> self.thread_shift) as u32,
            time: (stamp.0 >> self.time_shift & self.max_time()) as u32,
        }
    }

    pub(super) fn site(self, stamp: Stamp) -> SiteId {
        SiteId(((stamp.0 & ((1 << self.thread_shift) - 1)) >> Stamp::FLAG_BITS) as u32)
    }
}

/// A warp making one access.
#[derive(Clone, Copy)]
pub(super) struct Accessor {
    first_lane: u64,
    thread_shift: u32,
    block_shift: u32,
    /// The bits of the block and the thread.
    identity: u64,
    /// Stamps in this span are of this block, and older than its last barrier.
    block_start: u64,
    ordered_span: u64,
}

impl Accessor {
    #[inline(always)]
    pub(super) fn stamp(&self, lane: usize) -> Stamp {
        Stamp(self.first_lane + ((lane as u64) << self.thread_shift))
    }

    #[inline(always)]
    fn is_before_barrier(&self, earlier: Stamp) -> bool {
        !earlier.exists() | (earlier.0.wrapping_sub(self.block_start) < self.ordered_span)
    }

    /// The quick cases: no access, the same thread's, or one before the block's last barrier.
    #[inline(always)]
    pub(super) fn plainly_follows(&self, own: Stamp, earlier: Stamp) -> bool {
        self.is_before_barrier(earlier) | ((own.0 ^ earlier.0) & self.identity == 0)
    }

    /// Whether consecutive lanes plainly follow the stamps of consecutive cells. An empty row has none.
    #[inline(always)]
    fn follows_all(&self, row: &[Stamp], run: Run) -> bool {
        let mut exceptions = 0;
        for (offset, &earlier) in row.get(run.cells()).unwrap_or_default().iter().enumerate() {
            exceptions |= u64::from(!self.plainly_follows(self.stamp(run.lane + offset), earlier));
        }
        exceptions == 0
    }

    #[inline(always)]
    fn stamp_all(&self, row: &mut [Stamp], run: Run) {
        for (offset, cell) in row[run.cells()].iter_mut().enumerate() {
            *cell = self.stamp(run.lane + offset);
        }
    }

    /// A strong access races with less than a plain one does, so it cannot stand for one.
    #[inline(always)]
    fn replaces_first(&self, own: Stamp, first: Stamp) -> bool {
        self.plainly_follows(own, first) & !(own.is(Stamp::STRONG) & first.exists() & !first.is(Stamp::STRONG))
    }

    #[inline(always)]
    fn replaces_second(&self, own: Stamp, first: Stamp, second: Stamp) -> bool {
        self.plainly_follows(own, second) | (self.distance(first, own) >= self.distance(first, second))
    }

    #[inline(always)]
    pub(super) fn may_race(&self, own: Stamp, earlier: Stamp) -> bool {
        !self.plainly_follows(own, earlier) & (own.0 & earlier.0 & Stamp::UNIVERSAL == 0)
    }

    #[inline(always)]
    fn distance(&self, a: Stamp, b: Stamp) -> u64 {
        (a.0 ^ b.0) & self.identity
    }
}

/// Consecutive lanes that each touch one of consecutive cells: the common case, which is checked as vectors.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) lane: usize,
    pub(super) cell: usize,
    pub(super) length: usize,
}

impl Run {
    #[inline(always)]
    fn cells(self) -> Range<usize> {
        self.cell..self.cell + self.length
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

    fn split_cells(&mut self, count: u16) {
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
        let alone =
            !self.newest_write.exists() || (self.newest_write.0 ^ accessor.block_start) >> accessor.block_shift == 0;
        self.newest_write = if alone { accessor.stamp(0) } else { Stamp::OF_SEVERAL_BLOCKS };
    }

    /// Records plain reads, unless one of them needs a closer look.
    #[inline(always)]
    pub(super) fn try_read_run(&mut self, accessor: &Accessor, run: Run) -> bool {
        if !self.is_settled(accessor) && (self.has_atomics || !accessor.follows_all(&self.writes, run)) {
            return false;
        }
        let [first, second] = &mut self.sharers;
        if accessor.follows_all(first, run) {
            accessor.stamp_all(made(first, self.cell_count), run);
            return true;
        }
        let pairs = first[run.cells()].iter_mut().zip(&mut made(second, self.cell_count)[run.cells()]);
        for (offset, (first, second)) in pairs.enumerate() {
            let (own, old_first, old_second) = (accessor.stamp(run.lane + offset), *first, *second);
            let takes_first = accessor.plainly_follows(own, old_first);
            *first = select_unpredictable(takes_first, own, old_first);
            *second = select_unpredictable(
                !takes_first & accessor.replaces_second(own, old_first, old_second),
                own,
                old_second,
            );
        }
        true
    }

    /// Records plain writes, unless one of them needs a closer look.
    #[inline(always)]
    pub(super) fn try_write_run(&mut self, accessor: &Accessor, run: Run) -> bool {
        let [first, second] = &mut self.sharers;
        if !(accessor.follows_all(&self.writes, run)
            && accessor.follows_all(first, run)
            && accessor.follows_all(second, run))
        {
            return false;
        }
        accessor.stamp_all(made(&mut self.writes, self.cell_count), run);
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
    pub(super) fn set_write(&mut self, cell: usize, stamp: Stamp) {
        made(&mut self.writes, self.cell_count)[cell] = stamp;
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
        self.writes[cell].0 |= Stamp::REPEATED;
        self.writes[cell]
    }

    #[inline(always)]
    pub(super) fn add_sharer(&mut self, cell: usize, accessor: &Accessor, stamp: Stamp) {
        let first = &mut made(&mut self.sharers[0], self.cell_count)[cell];
        if accessor.replaces_first(stamp, *first) {
            *first = stamp;
            return;
        }
        let (first, second) = (*first, &mut made(&mut self.sharers[1], self.cell_count)[cell]);
        if accessor.replaces_second(stamp, first, *second) {
            *second = stamp;
        }
    }

    /// Calls `visit` with each run of offsets that a row holds accesses of one site for, and the first of them.
    pub(super) fn for_each_run(&self, layout: StampLayout, mut visit: impl FnMut(Range<u64>, Stamp)) {
        let sort = |stamp: &Stamp| stamp.0 & ((1 << layout.thread_shift) - 1);
        for row in self.sharers.iter().chain([&self.writes]).filter(|row| !row.is_empty()) {
            let (cell_bytes, mut start) = (PAGE_BYTES / row.len() as u64, 0);
            for run in row.chunk_by(|a, b| sort(a) == sort(b)) {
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
