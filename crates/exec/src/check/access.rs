//! Checks a warp's memory access: its bounds, whether what it reads was written, and whether it races.

use std::ops::Range;

use cardless_ptx::ir::{Order, Space, window};

use super::asynchronous::Span;
use super::monitor::Monitor;
use super::problem::Problem;
use super::races::{RaceCheck, Store, flags_of};
use super::shadow::{PAGE_BYTES, Page};
use super::site::Site;
use crate::lanes::{LaneMask, Lanes};
use crate::memory::ByteSet;
use crate::observe::{Undefined, Values};
use crate::{Launch, Operation};

/// The shared arrays of a launch, by name. The dynamic one has none.
pub(super) fn shared_arrays<'a>(launch: &Launch<'a>) -> impl Iterator<Item = (Option<&'a str>, Range<u64>)> {
    let kernel = launch.kernel.ir();
    let range =
        |offset: u32, bytes: u32| window::SHARED + u64::from(offset)..window::SHARED + u64::from(offset + bytes);
    let fixed = kernel.shared_variables.iter().map(move |array| (Some(&*array.name), range(array.offset, array.bytes)));
    fixed.chain([(None, range(kernel.dynamic_shared_offset, launch.dynamic_shared_bytes))])
}

/// The part of an allocation or a shared array that lies in one page, and what checks accesses to it.
pub(super) struct Area<'c, 'a> {
    range: Range<u64>,
    /// With the address of the first byte that it knows about.
    written: Option<(&'c ByteSet, u64)>,
    check: RaceCheck<'c, 'a>,
}

impl Area<'_, '_> {
    /// The lanes that are in it, and the span that just holds their bytes. `None` unless the first is one of them.
    #[inline(always)]
    fn gather(&self, lanes: LaneMask, addresses: &Lanes) -> Option<(LaneMask, Range<u64>)> {
        let (start, bytes) = (self.range.start, u64::from(self.check.site.bytes));
        let last_offset = (self.range.end - start).checked_sub(bytes)?;
        let inside = lanes & LaneMask::where_true(|lane| addresses[lane].wrapping_sub(start) <= last_offset);
        let (first, mut lowest, mut highest) = (addresses[lanes.first()], u32::MAX, 0);
        for (lane, &address) in addresses.iter().enumerate() {
            let offset = inside.choose(lane, address, first).wrapping_sub(start) as u32;
            (lowest, highest) = (lowest.min(offset), highest.max(offset));
        }
        inside
            .contains(lanes.first())
            .then_some((inside, start + u64::from(lowest)..start + u64::from(highest) + bytes))
    }

    /// Marks what the access writes, and gives the lanes that read what nothing wrote.
    #[inline(always)]
    fn track_writes(&self, lanes: LaneMask, span: Range<u64>, addresses: &Lanes) -> LaneMask {
        let (Some((written, origin)), site) = (self.written, self.check.site) else { return LaneMask::NONE };
        if written.has_all(span.start - origin..span.end - origin) {
            return LaneMask::NONE;
        }
        let bytes_of = |lane: usize| addresses[lane] - origin..addresses[lane] - origin + u64::from(site.bytes);
        let unwritten =
            if site.uses_old_value { lanes.filter(|lane| !written.has_all(bytes_of(lane))) } else { LaneMask::NONE };
        if site.operation != Operation::Read {
            let mut run = 0..0;
            for bytes in lanes.into_iter().map(bytes_of) {
                if bytes.start == run.end {
                    run.end = bytes.end;
                } else {
                    written.insert(std::mem::replace(&mut run, bytes));
                }
            }
            written.insert(run);
        }
        unwritten
    }
}

impl<'a> Monitor<'a> {
    /// Checks an access that would not fault on the card, and gives the lanes that read bytes that nothing wrote.
    pub(super) fn check_access(
        &mut self,
        site: Site,
        lanes: LaneMask,
        addresses: &Lanes,
        store: Store<'_>,
    ) -> LaneMask {
        self.launch.vectors.run(
            #[inline(always)]
            || self.check_lanes(site, lanes, addresses, store),
        )
    }

    #[inline(always)]
    fn check_lanes(&mut self, mut site: Site, lanes: LaneMask, generic: &Lanes, store: Store<'_>) -> LaneMask {
        if site.operation == Operation::Write && self.stores_polled_flag(&site, lanes, generic) {
            (site.is_flag, site.order) = (true, if site.is_strong() { site.order } else { Order::Relaxed });
        }
        if site.is_strong() && site.operation != Operation::Read {
            self.release(&site, lanes, generic);
        }
        let mut rest =
            if lanes.is_empty() { lanes } else { self.check_stretches(&site, lanes, Values::Each(generic), 0, store) };
        let (mut unwritten, mut resolved) = (LaneMask::NONE, None);
        while !rest.is_empty() {
            let lane = rest.first();
            let ((owner, address), mut addresses) = (self.resolve(generic[lane]), generic);
            if address != generic[lane] {
                addresses = resolved.insert(generic.map(|each| each.wrapping_add(address.wrapping_sub(generic[lane]))));
                self.visit(owner, rest);
            }
            let space = Space::of_generic(address).0;
            let checked = self.in_area(&site, owner, address, |area, page| {
                let (lanes, span) = area.gather(rest, addresses)?;
                unwritten |= area.track_writes(lanes, span, addresses);
                area.check.lanes(page, lanes, addresses, store);
                Some(lanes)
            });
            rest -= checked.unwrap_or_else(|| {
                let mut lanes = LaneMask::only(lane);
                if space == Space::Local {
                    lanes = rest.filter(|lane| Space::of_generic(generic[lane]).0 == Space::Local);
                    unwritten |= self.block.local_written[self.at.warp].track(&site, lanes, generic);
                } else if space != Space::Parameter && self.block_mut(owner).is_some() {
                    self.report_stray(lane, address);
                }
                _ = (site.operation == Operation::Write).then(|| store(lanes));
                lanes
            });
        }
        unwritten
    }

    /// Checks what an asynchronous operation of the lane will touch.
    pub(super) fn check_span(&mut self, lane: usize, span: Span) {
        let mut is_unwritten = false;
        let stray = self.for_each_page(span, |area, page, address, bytes| {
            if let Some((written, origin)) = area.written.filter(|_| span.operation != Operation::Read) {
                let offsets = address - origin..address - origin + bytes;
                is_unwritten |= span.operation == Operation::Atomic && !written.has_all(offsets.clone());
                written.insert(offsets);
            }
            area.check.range(page, lane, address, bytes);
        });
        let (owner, _) = self.resolve(span.address);
        if self.block_mut(owner).is_none() {
            self.report(lane, Problem::OwnerMayHaveExited { owner });
        } else if let Some(address) = stray {
            self.report_stray(lane, address);
        }
        if span.operation != Operation::Read {
            self.define(lane, span.address, span.bytes);
        }
        if is_unwritten {
            self.report(lane, Problem::Undefined(Undefined::new(self.at, lane, span.address)));
        }
    }

    /// Calls `visit` with the address and the size of each part of `span` that lies in one page. Stops at a byte that
    /// is in no allocation or shared array, and gives its address.
    pub(super) fn for_each_page(
        &mut self,
        span: Span,
        mut visit: impl FnMut(&mut Area<'_, 'a>, &mut Page, u64, u64),
    ) -> Option<u64> {
        let (site, (owner, mut address)) = (self.site().side_of_copy(span.operation), self.resolve(span.address));
        let end = address + span.bytes;
        while address < end {
            let next = self.in_area(&site, owner, address, |area, page| {
                let next = area.range.end.min(end);
                visit(area, page, address, next - address);
                Some(next)
            });
            match next {
                Some(next) => address = next,
                None => return Some(address),
            }
        }
        None
    }

    /// Calls `visit` with the area that holds `address`, if there is one, and then reports the races that it found.
    #[inline(always)]
    fn in_area<R>(
        &mut self,
        site: &Site,
        owner: u64,
        address: u64,
        visit: impl FnOnce(&mut Area<'_, 'a>, &mut Page) -> Option<R>,
    ) -> Option<R> {
        let (launch, now, space) = (self.launch, self.moment(0), Space::of_generic(address).0);
        let (block, mut locked) = (&mut *self.block, None);
        let (range, written, page) = match space {
            Space::Shared => {
                let (_, array) = shared_arrays(launch.launch).find(|(_, array)| array.contains(&address))?;
                let (pages, written) = match owner == now.block {
                    true => (&mut block.shared_pages, &block.shared_written),
                    false => self.parked.get_mut(&owner).map(|it| (&mut it.shared_pages, &it.shared_written))?,
                };
                (array, Some((written, window::SHARED)), &mut pages[((address - window::SHARED) / PAGE_BYTES) as usize])
            }
            Space::Global => {
                let shadowed = self.allocations.holding(launch, address)?;
                if site.operation != Operation::Read {
                    shadowed.note_write();
                }
                let (range, written) = (shadowed.entry.range(), shadowed.entry.written.as_deref());
                block.listens_to_host |= written.is_none();
                (
                    range.clone(),
                    written.map(|it| (it, range.start)),
                    &mut **locked.insert(shadowed.page(address).lock()),
                )
            }
            _ => return None,
        };
        let flags = flags_of(site, space, launch.has_clusters());
        let accessor = launch.layout.accessor(now, block.order.floor, site.location.site, flags, site.is_deferred);
        let (order, silent_stores, start) = (&block.order, &mut block.silent_stores, address / PAGE_BYTES * PAGE_BYTES);
        let mut area = Area {
            range: range.start.max(start)..range.end.min(start + PAGE_BYTES),
            written,
            check: RaceCheck {
                launch,
                order,
                silent_stores,
                accessor,
                site,
                space,
                is_attempt: self.is_compiled,
                races: Vec::new(),
            },
        };
        let result = visit(&mut area, page);
        let races = area.check.races;
        drop(locked);
        races.into_iter().for_each(|(lane, race)| self.report(lane, Problem::Race(race.into())));
        result
    }

    /// Reports an access to no live allocation, shared array or stack frame.
    pub(super) fn report_stray(&mut self, lane: usize, address: u64) {
        let last = address.wrapping_add(u64::from(self.site().bytes.max(1)) - 1);
        let problem = match self.launch.entry_at(address) {
            Some(entry) if entry.is_freed() => Problem::UseAfterFree { address },
            Some(entry) if entry.range().contains(&last) => Problem::Forbidden { address },
            _ => Problem::OutOfBounds { address: self.resolve(address).1 },
        };
        self.report(lane, problem);
    }
}
