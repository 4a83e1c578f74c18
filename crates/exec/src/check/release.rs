//! Releases and acquires: what strong accesses pass on through the address at which they meet.

use std::sync::atomic::{AtomicBool, Ordering};

use cardless_ptx::ir::Space;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::knowledge::View;
use super::monitor::Monitor;
use super::order::Reach;
use super::site::Site;
use crate::lanes::{LaneMask, Lanes};

const SHARDS: usize = 16;
/// How many addresses a block remembers having polled.
const MAX_POLLED: usize = 1 << 14;

/// An address, and the cluster that a release there is for, unless it is for the whole grid.
type Channel = (u64, Option<u64>);

/// What has been released beyond a block.
#[derive(Default)]
pub(super) struct Releases {
    any: AtomicBool,
    shards: [Mutex<FxHashMap<Channel, Clock>>; SHARDS],
}

impl Releases {
    pub(super) fn exist(&self) -> bool {
        self.any.load(Ordering::SeqCst)
    }

    fn shard(&self, (address, _): Channel) -> &Mutex<FxHashMap<Channel, Clock>> {
        &self.shards[(address / 8) as usize % SHARDS]
    }

    fn publish(&self, channel: Channel, view: &View) {
        self.any.store(true, Ordering::SeqCst);
        self.shard(channel).lock().entry(channel).or_default().publish([&view.far, &view.near]);
    }

    fn read(&self, channel: Channel) -> Option<View> {
        Some(View { near: Clock::default(), far: self.shard(channel).lock().get(&channel)?.clone() })
    }
}

/// Each address, with the lanes that have it.
pub(super) fn by_address(mut lanes: LaneMask, addresses: &Lanes) -> impl Iterator<Item = (u64, LaneMask)> {
    std::iter::from_fn(move || {
        let address = addresses[lanes.into_iter().next()?];
        let alike = lanes & LaneMask::where_true(|lane| addresses[lane] == address);
        lanes -= alike;
        Some((address, alike))
    })
}

impl Monitor<'_> {
    /// Before a strong write.
    pub(super) fn release(&mut self, site: &Site, all_lanes: LaneMask, addresses: &Lanes) {
        let warp = self.at.warp;
        if !site.releases() && !self.block.order.may_have_fenced(warp) {
            return;
        }
        let past = site.releases().then(|| self.block.order.past(warp, all_lanes));
        for (address, lanes) in by_address(all_lanes, addresses) {
            self.block.grid_barriers += u64::from(self.launch.is_grid_barrier(address));
            let (address, reaches) = self.channels(site, address);
            for reach in reaches {
                let near = past.clone().unwrap_or_else(|| self.block.order.fenced(warp, lanes, reach));
                if near.is_empty() {
                    continue;
                }
                let view = self.block.order.release(warp, lanes, near);
                match reach {
                    Reach::Block => self.block.releases.entry(address).or_default().join(&view),
                    _ => self.launch.releases.publish(self.channel(address, reach), &view),
                }
            }
        }
    }

    /// After a strong read.
    pub(super) fn acquire(&mut self, addresses: &Lanes) {
        let (site, warp, releases) = (&self.site(), self.at.warp, &self.launch.releases);
        if !self.launch.sites.hand_over {
            return;
        }
        for (address, lanes) in by_address(self.at.lanes, addresses) {
            if site.may_poll() && self.block.polled.len() < MAX_POLLED {
                self.block.polled.insert(address);
            }
            let (address, reaches) = self.channels(site, address);
            for reach in reaches {
                self.block.has_waited |= reach == Reach::Grid && site.uses_old_value && !site.compares;
                let view = match reach {
                    Reach::Block => self.block.releases.get(&address).cloned(),
                    _ => releases.exist().then(|| releases.read(self.channel(address, reach))).flatten(),
                };
                match view {
                    Some(view) if site.acquires() => self.block.order.acquire(warp, lanes, &view),
                    Some(view) => self.block.order.observe(warp, lanes, reach, &view),
                    None => {}
                }
            }
        }
    }

    /// The name of an address among releases, and the scopes within which an access there meets others.
    ///
    /// Rounds of the grid's barrier alternate between two names, so that a block which is slow to see the end of one
    /// learns nothing from those that have reached the next.
    fn channels(&self, site: &Site, address: u64) -> (u64, impl Iterator<Item = Reach> + use<>) {
        let (name, widest) = match self.name_in_cluster(address) {
            Some(name) => (name, site.reach.min(Reach::Cluster)),
            None if Space::of_generic(address).0 != Space::Global => (address, Reach::Block),
            None if self.launch.is_grid_barrier(address) => (address + self.block.grid_barriers % 2, site.reach),
            None => (address, site.reach),
        };
        let has_clusters = self.launch.has_clusters();
        (name, widest.and_below().filter(move |&reach| has_clusters || reach != Reach::Cluster))
    }

    fn channel(&self, address: u64, reach: Reach) -> Channel {
        (address, (reach == Reach::Cluster).then(|| self.launch.cluster_of(self.at.block)))
    }

    /// Whether this is a store to a lock or a flag that the block has polled: the usual way to unlock one, to answer
    /// it, or to reset it for the next launch. A plain store must follow a fence.
    #[inline(always)]
    pub(super) fn stores_polled_flag(&self, site: &Site, lanes: LaneMask, addresses: &Lanes) -> bool {
        let polled = &self.block.polled;
        !polled.is_empty()
            && lanes.into_iter().all(|lane| polled.contains(&addresses[lane]))
            && (site.is_strong() || !self.block.order.fenced(self.at.warp, lanes, Reach::Block).is_empty())
    }
}
