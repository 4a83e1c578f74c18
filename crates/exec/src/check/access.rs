//! Checks a warp's memory access: its bounds, whether what it reads was written, and whether it races.

use std::ops::Range;
use std::sync::Arc;

use cardless_ptx::ir::{Order, Space, window};

use super::launch::Shadowed;
use super::monitor::{CACHED_ALLOCATIONS, Monitor};
use super::problem::Problem;
use super::races::{RaceCheck, Store, flags_of};
use super::shadow::PAGE_BYTES;
use super::site::Site;
use super::sparse::WrittenBytes;
use crate::lanes::{LaneMask, Lanes};
use crate::{Launch, Operation};

/// The shared arrays of a launch, by name. The dynamic one has none.
pub(super) fn shared_arrays<'a>(launch: &Launch<'a>) -> impl Iterator<Item = (Option<&'a str>, Range<u64>)> {
    let kernel = launch.kernel.ir();
    let range =
        |offset: u32, bytes: u32| window::SHARED + u64::from(offset)..window::SHARED + u64::from(offset + bytes);
    let fixed = kernel.shared_variables.iter().map(move |array| (Some(&*array.name), range(array.offset, array.bytes)));
    fixed.chain([(None, range(kernel.dynamic_shared_offset, launch.dynamic_shared_bytes))])
}

/// Lanes whose accesses lie in one page of one allocation or shared array.
struct Group {
    lanes: LaneMask,
    /// Just holds all of their bytes.
    span: Range<u64>,
}

impl Group {
    /// The lanes that are with the first one, which is in `area` unless its access crosses the end.
    #[inline(always)]
    fn gather(lanes: LaneMask, addresses: &Lanes, bytes: u64, area: Range<u64>) -> Option<Self> {
        let page = addresses[lanes.first()] / PAGE_BYTES * PAGE_BYTES;
        let start = area.start.max(page);
        let last_offset = (area.end.min(page + PAGE_BYTES) - start).checked_sub(bytes)?;
        let inside = lanes & LaneMask::where_true(|lane| addresses[lane].wrapping_sub(start) <= last_offset);
        let (first, mut lowest, mut highest) = (addresses[lanes.first()], u32::MAX, 0);
        for (lane, &address) in addresses.iter().enumerate() {
            let offset = inside.choose(lane, address, first).wrapping_sub(start) as u32;
            (lowest, highest) = (lowest.min(offset), highest.max(offset));
        }
        let span = start + u64::from(lowest)..start + u64::from(highest) + bytes;
        inside.contains(lanes.first()).then_some(Self { lanes: inside, span })
    }

    /// Marks what the access writes, and gives the lanes that read what nothing wrote. `origin` is the address of the
    /// first byte that `written` knows about.
    #[inline(always)]
    fn track_writes(&self, site: &Site, addresses: &Lanes, written: &WrittenBytes, origin: u64) -> LaneMask {
        if written.has_all(self.span.start - origin..self.span.end - origin) {
            return LaneMask::NONE;
        }
        let bytes_of = |lane: usize| addresses[lane] - origin..addresses[lane] - origin + u64::from(site.bytes);
        let unwritten = if site.uses_old_value {
            self.lanes.filter(|lane| !written.has_all(bytes_of(lane)))
        } else {
            LaneMask::NONE
        };
        if site.operation != Operation::Read {
            let mut run = 0..0;
            for bytes in self.lanes.into_iter().map(bytes_of) {
                if bytes.start == run.end {
                    run.end = bytes.end;
                } else {
                    written.mark(std::mem::replace(&mut run, bytes), true);
                }
            }
            written.mark(run, true);
        }
        unwritten
    }
}

impl Monitor<'_> {
    /// Checks an access that would not fault on the card, and gives the lanes that read bytes that nothing wrote.
    pub(super) fn check_access(
        &mut self,
        site: Site,
        lanes: LaneMask,
        addresses: &Lanes,
        store: Store<'_>,
    ) -> LaneMask {
        #[cfg(target_arch = "x86_64")]
        if self.launch.vectorised {
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,f16c")]
            fn with_avx2(
                own: &mut Monitor<'_>,
                site: Site,
                lanes: LaneMask,
                addresses: &Lanes,
                store: Store<'_>,
            ) -> LaneMask {
                own.check_groups(site, lanes, addresses, store)
            }
            // SAFETY: `vectorised` says that the processor has these features.
            return unsafe { with_avx2(self, site, lanes, addresses, store) };
        }
        self.check_groups(site, lanes, addresses, store)
    }

    #[inline(always)]
    fn check_groups(&mut self, mut site: Site, lanes: LaneMask, addresses: &Lanes, store: Store<'_>) -> LaneMask {
        if site.operation == Operation::Write && self.stores_polled_flag(&site, lanes, addresses) {
            (site.is_flag, site.order) = (true, if site.is_strong() { site.order } else { Order::Relaxed });
        }
        if site.is_strong() && site.operation != Operation::Read {
            self.release(&site, lanes, addresses);
        }
        let (mut rest, mut unwritten) = (lanes, LaneMask::NONE);
        while !rest.is_empty() {
            let lane = rest.first();
            let space = Space::of_generic(addresses[lane]).0;
            if let Some(checked) = self.check_group(&site, space, rest, addresses, store, &mut unwritten) {
                rest -= checked;
                continue;
            }
            if matches!(space, Space::Shared | Space::Global) {
                self.report_stray(lane, addresses[lane]);
            }
            if site.operation == Operation::Write {
                store(LaneMask::only(lane));
            }
            rest -= LaneMask::only(lane);
        }
        unwritten
    }

    /// Checks the first of `lanes` and those near it. `None` if it is in no allocation or shared array.
    #[inline(always)]
    fn check_group(
        &mut self,
        site: &Site,
        space: Space,
        lanes: LaneMask,
        addresses: &Lanes,
        store: Store<'_>,
        unwritten: &mut LaneMask,
    ) -> Option<LaneMask> {
        let (launch, address, now) = (self.launch, addresses[lanes.first()], self.moment(0));
        let block = &mut *self.block;
        let mut locked = None;
        let group;
        let (page, written, origin) = match space {
            Space::Local => {
                let lanes = lanes.filter(|lane| Space::of_generic(addresses[lane]).0 == Space::Local);
                *unwritten |= block.local_written[self.at.warp].track(site, lanes, addresses);
                _ = (site.operation == Operation::Write).then(|| store(lanes));
                return Some(lanes);
            }
            Space::Shared => {
                let (_, array) = shared_arrays(launch.launch).find(|(_, array)| array.contains(&address))?;
                group = Group::gather(lanes, addresses, site.bytes.into(), array)?;
                let page = &mut block.shared_pages[((address - window::SHARED) / PAGE_BYTES) as usize];
                (page, Some(&block.shared_written), window::SHARED)
            }
            Space::Global => {
                let cached = &mut self.allocations[site.location.site.index() % CACHED_ALLOCATIONS];
                if !cached.as_ref().is_some_and(|it| it.entry.range().contains(&address) && !it.entry.is_freed()) {
                    *cached = launch.shadow_of(address);
                }
                let shadowed = cached.as_deref()?;
                block.listens_to_host |= shadowed.entry.written.is_none();
                group = Group::gather(lanes, addresses, site.bytes.into(), shadowed.entry.range())?;
                (
                    &mut **locked.insert(shadowed.page(address).lock()),
                    shadowed.entry.written.as_deref(),
                    shadowed.entry.range().start,
                )
            }
            _ => return None,
        };
        if let Some(written) = written {
            *unwritten |= group.track_writes(site, addresses, written, origin);
        }
        let mut check = RaceCheck {
            launch,
            order: &block.order,
            silent_stores: &mut block.silent_stores,
            accessor: launch.layout.accessor(
                now,
                block.order.floor,
                site.location.site,
                flags_of(site, space, launch.has_clusters()),
                false,
            ),
            site,
            space,
            races: Vec::new(),
        };
        check.lanes(page, group.lanes, addresses, store);
        let races = check.races;
        drop(locked);
        races.into_iter().for_each(|(lane, race)| self.report(lane, Problem::Race(race.into())));
        Some(group.lanes)
    }

    /// Reports an access to no live allocation, shared array or stack frame.
    pub(super) fn report_stray(&mut self, lane: usize, address: u64) {
        let last = address.wrapping_add(u64::from(self.site().bytes.max(1)) - 1);
        let problem = match self.launch.entry_at(address) {
            Some(entry) if entry.is_freed() => Problem::UseAfterFree { address },
            Some(entry) if entry.range().contains(&last) => Problem::Forbidden { address },
            _ => Problem::OutOfBounds { address },
        };
        self.report(lane, problem);
    }

    /// The live allocation that holds `address`.
    pub(super) fn cached_allocation(&self, address: u64) -> Option<Arc<Shadowed>> {
        let cached = self.allocations[self.at.location.site.index() % CACHED_ALLOCATIONS].as_ref();
        cached.filter(|it| it.entry.range().contains(&address)).cloned().or_else(|| self.launch.shadow_of(address))
    }

    /// A name for an address in the shared memory of a cluster that is the same in all of its blocks.
    pub(super) fn shared_in_cluster(&self, address: u64) -> Option<u64> {
        window::in_cluster(address).map(|_| address)
    }
}
