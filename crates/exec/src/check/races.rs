//! Decides whether two accesses to the same bytes race.

use cardless_ptx::ir::{Order, Scope, SiteId, Space, WARP_SIZE};

use super::launch::CheckedLaunch;
use super::order::{BlockOrder, Moment};
use super::shadow::{Accessor, PAGE_BYTES, Page, Run, Stamp};
use super::silent::SilentStores;
use super::site::Site;
use crate::Operation;
use crate::lanes::{LaneMask, Lanes};

/// An earlier access with which the current one races.
#[derive(Clone, Copy)]
pub(super) struct Race {
    pub(super) address: u64,
    pub(super) other: Moment,
    pub(super) other_site: SiteId,
}

#[inline(always)]
pub(super) fn flags_of(site: &Site, space: Space) -> u64 {
    let universal = if space == Space::Shared { site.order != Order::Volatile } else { site.scope > Scope::Block };
    let flag = |flag, is_set: bool| if is_set { flag } else { 0 };
    flag(Stamp::WRITES, site.operation != Operation::Read)
        | flag(Stamp::STRONG, site.is_strong())
        | flag(Stamp::UNIVERSAL, site.is_strong() && universal)
}

/// A bit for each of `lanes` whose upper neighbour is one of them too, with an address `step` further on.
#[inline(always)]
fn steps_of(step: u64, lanes: LaneMask, addresses: &Lanes) -> u32 {
    let mut next = [0; WARP_SIZE];
    next[..WARP_SIZE - 1].copy_from_slice(&addresses[1..]);
    LaneMask::where_true(|lane| addresses[lane].wrapping_add(step) == next[lane]).0 & lanes.0 & lanes.0 >> 1
}

/// One warp's access to one page.
pub(super) struct RaceCheck<'c, 'a> {
    pub(super) launch: &'c CheckedLaunch<'a>,
    pub(super) order: &'c BlockOrder,
    pub(super) silent_stores: &'c mut SilentStores,
    pub(super) accessor: Accessor,
    pub(super) site: &'c Site,
    pub(super) space: Space,
    /// At most one for each lane.
    pub(super) races: Vec<(usize, Race)>,
}

impl RaceCheck<'_, '_> {
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        page: &mut Page,
        lanes: LaneMask,
        addresses: &Lanes,
        store: &mut dyn FnMut(LaneMask) -> LaneMask,
    ) {
        let cell_shift = page.fit(self.site.bytes);
        let cells_each = (self.site.bytes >> cell_shift) as usize;
        let first_cell = |lane: usize| ((addresses[lane] % PAGE_BYTES) >> cell_shift) as usize;
        let reads = self.site.operation == Operation::Read;
        let mut rest = lanes;
        if !reads {
            page.note_write(&self.accessor);
        } else if page.is_settled(&self.accessor) {
            // Of neighbours that read the same address, the first and the last make the two sharers.
            let repeats = steps_of(0, lanes, addresses);
            rest -= LaneMask(repeats & repeats << 1);
        }
        let in_runs = cells_each == 1 && !self.site.is_strong();
        let steps = if in_runs { steps_of(self.site.bytes.into(), lanes, addresses) } else { 0 };
        while !rest.is_empty() {
            let lane = rest.first();
            let run = Run { lane, cell: first_cell(lane), length: 1 + (steps >> lane).trailing_ones() as usize };
            let run_lanes = LaneMask(LaneMask::first_few(run.length as u32).0 << lane);
            rest -= run_lanes;
            if run.length > 1 && reads && page.try_read_run(&self.accessor, run) {
                continue;
            }
            if run.length > 1 && !reads && page.try_write_run(&self.accessor, run) {
                store(run_lanes);
                continue;
            }
            for lane in run_lanes {
                let silent = self.site.operation == Operation::Write && store(LaneMask::only(lane)).is_empty();
                for cell in first_cell(lane)..first_cell(lane) + cells_each {
                    if reads {
                        self.read(page, cell, lane, addresses[lane]);
                    } else {
                        self.write(page, cell, lane, addresses[lane], silent);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, page: &mut Page, cell: usize, lane: usize, address: u64) {
        let own = self.accessor.stamp(lane);
        self.compare(own, page.write(cell), lane, address);
        if page.has_atomics {
            for sharer in page.sharers(cell).into_iter().filter(|it| it.is(Stamp::WRITES) && it.is(Stamp::STRONG)) {
                self.compare(own, sharer, lane, address);
            }
        }
        page.add_sharer(cell, &self.accessor, own);
    }

    /// A `silent` store puts back the value that was there.
    #[inline(always)]
    fn write(&mut self, page: &mut Page, cell: usize, lane: usize, address: u64, silent: bool) {
        let (own, last) = (self.accessor.stamp(lane), page.write(cell));
        let follows_last = self.accessor.plainly_follows(own, last);
        // If two threads store the same value, whoever read between them got that value in either order.
        if silent && (last.is(Stamp::REPEATED) || !follows_last && !self.knows(own, last)) {
            self.silent_stores.add(page.mark_repeated(cell), self.launch.layout.moment(own));
            return page.add_sharer(cell, &self.accessor, own);
        }
        self.compare(own, last, lane, address);
        page.sharers(cell).into_iter().for_each(|sharer| self.compare(own, sharer, lane, address));
        // A plain write stays, because later atomics would race with it and not with this one.
        if own.is(Stamp::STRONG) && last.exists() && !(follows_last && last.is(Stamp::STRONG)) {
            page.has_atomics = true;
            page.add_sharer(cell, &self.accessor, own);
        } else {
            page.set_write(cell, own);
        }
    }

    #[inline(always)]
    fn compare(&mut self, own: Stamp, earlier: Stamp, lane: usize, address: u64) {
        if self.accessor.may_race(own, earlier) && self.is_race(own, earlier) {
            let layout = self.launch.layout;
            if self.races.last().is_none_or(|&(last_lane, _)| last_lane != lane) {
                self.races
                    .push((lane, Race { address, other: layout.moment(earlier), other_site: layout.site(earlier) }));
            }
        }
    }

    fn knows(&self, own: Stamp, earlier: Stamp) -> bool {
        let thread = self.launch.layout.moment(own).thread as usize;
        self.order.knows(thread / WARP_SIZE, thread % WARP_SIZE, self.launch.layout.moment(earlier))
    }

    #[inline(never)]
    fn is_race(&self, own: Stamp, earlier: Stamp) -> bool {
        let layout = self.launch.layout;
        let (now, then) = (layout.moment(own), layout.moment(earlier));
        let (site, other) = (self.site, &self.launch.sites[layout.site(earlier)]);
        let conflict = if own.is(Stamp::STRONG) && earlier.is(Stamp::STRONG) {
            if self.space == Space::Shared {
                // Old code takes a warp's lanes to be in step, which they have not been since Volta.
                let same_warp = now.thread as usize / WARP_SIZE == then.thread as usize / WARP_SIZE;
                same_warp && site.order == Order::Volatile && other.order == Order::Volatile
            } else {
                now.block != then.block && site.scope.min(other.scope) == Scope::Block
            }
        } else {
            match (site.operation, other.operation) {
                // The first guess of a compare-and-exchange loop may be stale.
                (Operation::Read, Operation::Atomic) => !other.compares,
                (Operation::Atomic, Operation::Read) => !site.compares,
                _ => true,
            }
        };
        let knows = |moment| self.order.knows(now.thread as usize / WARP_SIZE, now.thread as usize % WARP_SIZE, moment);
        let follows_repeat = || !own.is(Stamp::WRITES) && self.silent_stores.precede(earlier, now.thread, knows);
        conflict && !knows(then) && !follows_repeat()
    }
}
