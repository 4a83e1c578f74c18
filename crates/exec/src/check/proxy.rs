//! Bulk copies and `wgmma` read shared memory through the asynchronous proxy, which sees a plain store only if a
//! `fence.proxy.async` lies between the two.

use std::collections::VecDeque;

use cardless_ptx::ir::{Op, Space};

use super::asynchronous::Span;
use super::monitor::Monitor;
use super::order::{Moment, Ordering};
use super::problem::Problem;
use super::stamp::Stamp;
use crate::lanes::LaneMask;

const FENCES_KEPT: usize = 8;

/// A warp's latest proxy fences: the time and the lanes of each.
pub(super) type ProxyFences = VecDeque<(u32, LaneMask)>;

impl Monitor<'_> {
    pub(super) fn proxy_fence(&mut self) {
        let (time, fences) = (self.block.order.tick(), &mut self.block.proxy_fences[self.at.warp]);
        if fences.len() == FENCES_KEPT {
            // The next one takes the place of the oldest, which can hide a missing fence but not invent one.
            let (_, lanes) = fences.pop_front().unwrap_or_default();
            fences[0].1 |= lanes;
        }
        fences.push_back((time, self.at.lanes));
    }

    /// Before the lane starts an asynchronous read of `span`.
    pub(super) fn check_proxy_fences(&mut self, lane: usize, span: Span) {
        let (launch, block) = (self.launch, self.at.block);
        if Space::of_generic(self.resolve(span.address).1).0 != Space::Shared {
            return;
        }
        let mut stores: Vec<(u64, Stamp)> = Vec::new();
        self.for_each_page(span, |_, page, address, bytes| {
            for &stamp in page.writes_of(address, bytes) {
                let is_plain = || !launch.sites[launch.layout.site(stamp)].is_deferred;
                if stamp.exists() && stores.last().is_none_or(|&(_, last)| last != stamp) && is_plain() {
                    stores.push((address, stamp));
                }
            }
        });
        for (address, stamp) in stores {
            let store = launch.side(stamp);
            // One that nothing orders is reported as a race.
            if store.moment.block == block
                && self.knows(lane, store.moment)
                && let Some(is_late) = self.missing_fence(lane, store.moment)
            {
                return self.report(lane, Problem::NoProxyFence { address, store: store.into(), is_late });
            }
        }
    }

    fn knows(&self, lane: usize, moment: Moment) -> bool {
        self.block.order.ordering(self.at.warp, LaneMask::only(lane), moment) != Ordering::None
    }

    /// `None` if all is well. Otherwise says whether the store's own fence comes too late, though another's serves.
    fn missing_fence(&self, lane: usize, store: Moment) -> Option<bool> {
        let (writer_warp, writer_lane) = store.warp_and_lane();
        let after_store =
            |warp: usize| self.block.proxy_fences[warp].iter().filter(move |(time, _)| *time > store.time);
        let own = after_store(writer_warp).find(|(_, lanes)| lanes.contains(writer_lane));
        let has_run_ahead = || after_store(writer_warp).count() == FENCES_KEPT;
        if own.is_some_and(|&(time, _)| self.knows(lane, Moment { time, ..store }) || has_run_ahead()) {
            return None;
        }
        let serves = |warp: usize| {
            let fence = |time, fencer: usize| Moment { time, thread: (32 * warp + fencer) as u32, ..store };
            after_store(warp)
                .any(|&(time, lanes)| lanes.into_iter().any(|fencer| self.knows(lane, fence(time, fencer))))
        };
        if !(0..self.block.proxy_fences.len()).any(serves) {
            return Some(false);
        }
        // Every thread of a warpgroup issues its product, so each may fence after the barrier.
        (own.is_some() && !matches!(self.site().op, Op::Wgmma(_))).then_some(true)
    }
}
