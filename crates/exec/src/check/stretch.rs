//! The quick way for plain accesses to global memory: one step for all lanes whose bytes follow each other.

use std::sync::atomic::Ordering::Relaxed;

use cardless_ptx::ir::{Space, WARP_SIZE};

use super::monitor::Monitor;
use super::races::{Store, flags_of};
use super::shadow::PAGE_BYTES;
use super::site::Site;
use crate::Operation;
use crate::lanes::{LaneMask, Lanes};
use crate::observe::Values;

/// A bit for each of `lanes` whose upper neighbour is one of them too, with an address `step` further on.
#[inline(always)]
pub(super) fn steps_of(step: u64, lanes: LaneMask, addresses: &Lanes) -> u32 {
    let mut next = [0; WARP_SIZE];
    next[..WARP_SIZE - 1].copy_from_slice(&addresses[1..]);
    LaneMask::where_true(|lane| addresses[lane].wrapping_add(step) == next[lane]).0 & lanes.0 & lanes.0 >> 1
}

/// Each run of lanes whose accesses of so many `bytes` follow each other.
#[inline(always)]
pub(super) fn stretches(
    mut lanes: LaneMask,
    addresses: Values<'_>,
    bytes: u32,
) -> impl Iterator<Item = LaneMask> + use<> {
    let steps = match addresses {
        Values::Affine { stride, .. } if stride == i64::from(bytes) => lanes.0 & lanes.0 >> 1,
        Values::Affine { .. } | Values::Truths(_) => 0,
        Values::Each(addresses) => steps_of(bytes.into(), lanes, addresses),
    };
    std::iter::from_fn(move || {
        let first = lanes.into_iter().next()?;
        let stretch = LaneMask(LaneMask::first_few(1 + (steps >> first).trailing_ones()).0 << first);
        lanes -= stretch;
        Some(stretch)
    })
}

impl Monitor<'_> {
    /// Checks the lanes that it can of an access to `offset` from `bases`, and gives those that need a closer look.
    #[inline(always)]
    pub(super) fn check_stretches(
        &mut self,
        site: &Site,
        lanes: LaneMask,
        bases: Values<'_>,
        offset: i64,
        store: Store<'_>,
    ) -> LaneMask {
        let address = |lane| bases.lane(lane).wrapping_add_signed(offset);
        let (launch, now, floor, first) = (self.launch, self.moment(0), self.block.order.floor, address(lanes.first()));
        let is_global = Space::of_generic(first).0 == Space::Global && !site.is_strong();
        let Some(shadowed) = is_global.then(|| self.allocations.holding(launch, first)).flatten() else { return lanes };
        let (range, written, reads) =
            (shadowed.entry.range(), shadowed.entry.written.as_deref(), site.operation == Operation::Read);
        self.block.listens_to_host |= written.is_none();
        let offsets = |stretch: LaneMask| {
            let (start, bytes) =
                (address(stretch.first()).wrapping_sub(range.start), u64::from(stretch.0.count_ones() * site.bytes));
            (start.checked_add(bytes)? <= range.end - range.start).then_some(start..start + bytes)
        };
        let mut rest = lanes;
        if reads && shadowed.is_read_only.load(Relaxed) {
            shadowed.reader.get_or_init(|| site.location.site);
            let is_uniform = matches!(bases, Values::Affine { stride: 0, .. });
            for stretch in stretches(if is_uniform { LaneMask::only(lanes.first()) } else { lanes }, bases, site.bytes)
            {
                if let Some(offsets) = offsets(stretch)
                    && shadowed.note_read(offsets)
                {
                    rest -= if is_uniform { lanes } else { stretch };
                }
            }
            return rest;
        }
        if site.may_discard {
            return lanes;
        }
        let accessor =
            launch.layout.accessor(now, floor, site.location.site, flags_of(site, Space::Global, false), false);
        for stretch in stretches(lanes, bases, site.bytes) {
            let (start, count) = (address(stretch.first()), stretch.0.count_ones());
            let Some(offsets) = offsets(stretch).filter(|it| start % PAGE_BYTES + (it.end - it.start) <= PAGE_BYTES)
            else {
                continue;
            };
            if count == 1 && lanes.0.count_ones() > 4
                || reads && written.is_some_and(|written| !written.has_all(offsets.clone()))
            {
                break;
            }
            let mut page = shadowed.page(start).lock();
            if page.try_stretch(&accessor, stretch, start, site.bytes) {
                if !reads {
                    shadowed.note_write();
                    written.inspect(|written| written.insert(offsets));
                    store(stretch);
                }
                rest -= stretch;
            }
        }
        rest
    }
}
