//! Compares an access with those that the shadow holds for the same bytes.

use cardless_ptx::ir::{Order, Space};

use super::launch::CheckedLaunch;
use super::model::{self, Cause, Side};
use super::order::{BlockOrder, Moment, Ordering, Reach};
use super::shadow::{PAGE_BYTES, Page, Run};
use super::silent::SilentStores;
use super::site::Site;
use super::stamp::{Accessor, Stamp};
use super::stretch::steps_of;
use crate::Operation;
use crate::lanes::{LaneMask, Lanes};

/// Performs a store for some lanes, and gives those that changed the memory.
pub(super) type Store<'s> = &'s mut dyn FnMut(LaneMask) -> LaneMask;

#[derive(Clone, Copy)]
pub(super) struct Race {
    pub(super) address: u64,
    pub(super) later: Side,
    pub(super) earlier: Side,
    pub(super) cause: Cause,
}

#[inline(always)]
pub(super) fn flags_of(site: &Site, space: Space, has_clusters: bool) -> u64 {
    let is_universal = match space {
        Space::Shared => site.order != Order::Volatile && (!has_clusters || site.reach > Reach::Block),
        _ => site.reach == Reach::Grid && (site.is_flag || site.order != Order::Volatile),
    };
    let flag = |flag, is_set: bool| if is_set { flag } else { 0 };
    flag(Stamp::WRITES, site.operation != Operation::Read)
        | flag(Stamp::STRONG, site.is_strong())
        | flag(Stamp::FLAG, site.is_flag)
        | flag(Stamp::UNIVERSAL, site.is_strong() && is_universal)
}

/// One warp's access to one page.
pub(super) struct RaceCheck<'c, 'a> {
    pub(super) launch: &'c CheckedLaunch<'a>,
    pub(super) order: &'c BlockOrder,
    pub(super) silent_stores: &'c mut SilentStores,
    pub(super) accessor: Accessor,
    pub(super) site: &'c Site,
    pub(super) space: Space,
    /// Compiled code's: after a race it is taken back, and the interpreter must find the earlier access still there.
    pub(super) is_attempt: bool,
    /// At most one for each lane.
    pub(super) races: Vec<(usize, Race)>,
}

impl RaceCheck<'_, '_> {
    /// Each lane touches the site's bytes at its address.
    #[inline(always)]
    pub(super) fn lanes(&mut self, page: &mut Page, lanes: LaneMask, addresses: &Lanes, store: Store<'_>) {
        let cell_shift = page.fit(self.site.bytes);
        let lane_shift = self.site.bytes.trailing_zeros() - cell_shift;
        let reads = self.site.operation == Operation::Read;
        let lanes = if self.site.may_discard { self.using_lanes(lanes) } else { lanes };
        let mut rest = lanes;
        if !reads {
            page.note_write(&self.accessor);
        } else if page.is_settled(&self.accessor) {
            // Of neighbours that read the same address, the first and the last make the two sharers.
            let repeats = steps_of(0, lanes, addresses);
            rest -= LaneMask(repeats & repeats << 1);
        }
        let steps = if self.site.is_strong() { 0 } else { steps_of(self.site.bytes.into(), lanes, addresses) };
        while !rest.is_empty() {
            let lane = rest.first();
            let (cell, count) =
                (((addresses[lane] % PAGE_BYTES) >> cell_shift) as usize, 1 + (steps >> lane).trailing_ones());
            let run = Run { lane, cell, length: (count as usize) << lane_shift, lane_shift };
            let run_lanes = LaneMask(LaneMask::first_few(count).0 << lane);
            rest -= run_lanes;
            if run.length > 1 && !self.site.is_strong() && page.try_run(&self.accessor, run, reads) {
                _ = (!reads).then(|| store(run_lanes));
                continue;
            }
            for (index, lane) in run_lanes.into_iter().enumerate() {
                let silent = self.site.operation == Operation::Write && store(LaneMask::only(lane)).is_empty();
                let first = cell + (index << lane_shift);
                (first..first + (1 << lane_shift))
                    .for_each(|cell| self.cell(page, cell, lane, addresses[lane], silent));
            }
        }
    }

    #[inline(never)]
    fn using_lanes(&self, lanes: LaneMask) -> LaneMask {
        let discarding = &self.launch.sites.discarding[&self.site.location.site];
        let (first, width) = (self.launch.layout.moment(self.accessor.stamp(0)).thread, self.launch.launch.block[0]);
        lanes.filter(|lane| !discarding.contains((first + lane as u32) % width))
    }

    /// One lane touches `bytes` at `address`, all in the page.
    pub(super) fn range(&mut self, page: &mut Page, lane: usize, address: u64, bytes: u64) {
        let (run, reads) = (page.run_of(lane, address, bytes), self.site.operation == Operation::Read);
        if !reads {
            page.note_write(&self.accessor);
        }
        if self.site.is_strong() || !page.try_run(&self.accessor, run, reads) {
            let cell_bytes = bytes / run.length as u64;
            (0..)
                .zip(run.cells())
                .for_each(|(index, cell)| self.cell(page, cell, lane, address + index * cell_bytes, false));
        }
    }

    /// A `silent` store puts back the value that was there.
    #[inline(always)]
    fn cell(&mut self, page: &mut Page, cell: usize, lane: usize, address: u64, silent: bool) {
        let (own, last) = (self.accessor.stamp(lane), page.write(cell));
        if self.site.operation == Operation::Read {
            self.compare(own, last, lane, address);
            if page.has_atomics {
                for sharer in page.sharers(cell).into_iter().filter(|it| it.is(Stamp::WRITES) && it.is(Stamp::STRONG)) {
                    self.compare(own, sharer, lane, address);
                }
            }
            return page.add_sharer(cell, &self.accessor, own);
        }
        let plainly_follows = self.accessor.plainly_follows(own, last);
        let follows = || plainly_follows || self.ordering(own, self.launch.layout.moment(last)) != Ordering::None;
        // If two threads store the same value, whoever read between them got that value in either order.
        if silent && !self.launch.layout.moment(last).is_asynchronous && (last.is(Stamp::REPEATED) || !follows()) {
            self.silent_stores.add(page.mark_repeated(cell), self.launch.layout.moment(own));
            return page.add_sharer(cell, &self.accessor, own);
        }
        // A plain write stays, because later atomics would race with it and not with this one.
        let is_data = self.site.is_volatile_store() && !self.site.is_flag;
        let stays = own.is(Stamp::STRONG)
            && last.exists()
            && !(last.is(Stamp::STRONG) && (plainly_follows || is_data && follows()));
        self.compare(own, last, lane, address);
        page.sharers(cell).into_iter().for_each(|sharer| self.compare(own, sharer, lane, address));
        if self.is_attempt && !self.races.is_empty() {
            return;
        }
        if stays {
            page.has_atomics = true;
            page.add_sharer(cell, &self.accessor, own);
        } else {
            page.set_write(cell, &self.accessor, own);
        }
    }

    #[inline(always)]
    fn compare(&mut self, own: Stamp, earlier: Stamp, lane: usize, address: u64) {
        if self.accessor.may_race(own, earlier) {
            self.judge(own, earlier, lane, address);
        }
    }

    fn ordering(&self, own: Stamp, earlier: Moment) -> Ordering {
        let (warp, lane) = self.launch.layout.moment(own).warp_and_lane();
        self.order.ordering(warp, LaneMask::only(lane), earlier)
    }

    #[inline(never)]
    fn judge(&mut self, own: Stamp, stamp: Stamp, lane: usize, address: u64) {
        let (later, earlier) =
            (Side { site: *self.site, moment: self.launch.layout.moment(own) }, self.launch.side(stamp));
        let apart = self.launch.apart(later.moment.block, earlier.moment.block);
        let Some(conflict) = model::conflict([&later, &earlier], self.space, apart) else { return };
        let race = |moment| model::race(&later, &earlier, self.space, conflict, self.ordering(own, moment));
        let Some(cause) = race(earlier.moment) else { return };
        let follows_repeat = self.site.operation == Operation::Read
            && self.silent_stores.precede(stamp, later.moment.thread, |moment| race(moment).is_none());
        if !follows_repeat && self.races.last().is_none_or(|&(last_lane, _)| last_lane != lane) {
            self.races.push((lane, Race { address, later, earlier, cause }));
        }
    }
}
