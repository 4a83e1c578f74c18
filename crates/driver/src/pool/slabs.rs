//! The memory that a pool holds: its slabs, which of their chunks count against the device, and what is free.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::blocks::{Blocks, Release};
use super::{Home, Properties};
use crate::check;
use crate::device::Charge;
use crate::memory::{Access, Allocation, Backing, CHUNK, DeviceAddress, Gauge, MemoryError, MemoryKind};
use crate::memory::{QUARANTINE, Slab, padded};
use crate::stream::Point;

/// The least size of a slab. Only the chunks in use cost memory.
const SLAB: usize = 8 * CHUNK;
const PAGE: usize = 4096;

pub(super) struct Slabs {
    properties: Properties,
    kind: MemoryKind,
    access: Access,
    all: Vec<ChunkedSlab>,
    blocks: Blocks<Point>,
    /// Under the checker, freed ranges wait here before they are free.
    quarantine: VecDeque<(Range<u64>, Option<Release<Point>>)>,
    quarantined: usize,
    pub reserved: Gauge,
    pub used: Gauge,
}

struct ChunkedSlab {
    slab: Slab,
    /// For each chunk that is reserved, what it costs the device.
    chunks: Vec<Option<Charge>>,
}

impl Slabs {
    pub(super) fn new(properties: Properties, kind: MemoryKind, access: Access) -> Self {
        let (reserved, used) = Default::default();
        let (all, blocks, quarantine) = Default::default();
        Self { properties, kind, access, all, blocks, quarantine, quarantined: 0, reserved, used }
    }

    pub(super) fn access(&self) -> Access {
        self.access
    }

    pub(super) fn set_access(&mut self, access: Access) {
        self.access = access;
        self.all.iter().for_each(|slab_index| slab_index.slab.set_access(access));
    }

    /// `size` bytes from a block that is settled or `usable`, else from a new slab.
    pub(super) fn allocate(
        &mut self,
        size: usize,
        usable: impl Fn(&Release<Point>) -> bool,
    ) -> Result<Arc<Allocation>, MemoryError> {
        let room = padded(size);
        let start = self.blocks.find(room as u64, usable).map_or_else(|| self.add_slab(room), Ok)?;
        let address = DeviceAddress(start);
        let slab_index = self.index_of(address);
        self.reserve_chunks(slab_index, address, room)?;
        let allocation = self.all[slab_index].slab.cut(address, size)?;
        self.blocks.take(start, room as u64);
        self.used.set(self.used.current + size);
        Ok(allocation)
    }

    pub(super) fn free(&mut self, allocation: &Allocation, release: Option<Release<Point>>) {
        let (start, room) = (allocation.address().0, padded(allocation.size()));
        self.used.set(self.used.current - allocation.size());
        self.quarantine.push_back((start..start + room as u64, release));
        self.quarantined += room;
        self.shorten_quarantine(if check::is_on() { QUARANTINE } else { 0 });
    }

    pub(super) fn shorten_quarantine(&mut self, to: usize) {
        while self.quarantined > to
            && let Some((range, release)) = self.quarantine.pop_front()
        {
            self.quarantined -= (range.end - range.start) as usize;
            self.blocks.give(range, release);
        }
    }

    pub(super) fn settle(&mut self) {
        self.blocks.settle(Point::is_reached);
    }

    /// Whether there are frees that their streams have not come to yet.
    pub(super) fn has_pending(&self) -> bool {
        self.blocks.has_unsettled()
    }

    /// Gives back unused chunks, the highest first, while `is_surplus` holds for the number of reserved bytes.
    pub(super) fn shrink(&mut self, is_surplus: impl Fn(usize) -> bool) {
        self.settle();
        for block in self.blocks.large(CHUNK as u64, true).collect::<Vec<_>>() {
            let (index, inside) = self.chunks_inside(&block);
            let ChunkedSlab { slab, chunks } = &mut self.all[index];
            for chunk in inside.clone().rev() {
                if is_surplus(self.reserved.current) && chunks[chunk].take().is_some() {
                    slab.discard(chunk);
                    self.reserved.set(self.reserved.current - CHUNK);
                }
            }
            if inside.len() == chunks.len() && chunks.iter().all(Option::is_none) {
                self.blocks.take(block.start, block.end - block.start);
                self.all.swap_remove(index);
            }
        }
    }

    /// Stops counting the chunks that streams are about to free. The card would lend them to an allocation that waits
    /// for those frees. Here that allocation gets other host memory, and need not wait.
    pub(super) fn write_off_pending(&mut self) {
        for block in self.blocks.large(CHUNK as u64, false).collect::<Vec<_>>() {
            let (index, inside) = self.chunks_inside(&block);
            let count = self.all[index].chunks[inside].iter_mut().filter_map(Option::take).count();
            self.reserved.set(self.reserved.current - count * CHUNK);
        }
    }

    /// The slab_index of a block, and the chunks that lie wholly in the block.
    fn chunks_inside(&self, block: &Range<u64>) -> (usize, Range<usize>) {
        let index = self.index_of(DeviceAddress(block.start));
        let [from, to] = [block.start, block.end].map(|end| DeviceAddress(end) - self.all[index].slab.start());
        (index, from.div_ceil(CHUNK)..to / CHUNK)
    }

    fn index_of(&self, address: DeviceAddress) -> usize {
        self.all.iter().position(|slab_index| slab_index.slab.contains(address)).expect("every block lies in a slab")
    }

    /// Gives the start of its one free block.
    fn add_slab(&mut self, room: usize) -> Result<u64, MemoryError> {
        let device = self.properties.home.device();
        if room > self.properties.limit() {
            return Err(MemoryError::PoolFull { bytes: room, limit: self.properties.limit() });
        }
        let new =
            |size| if self.properties.is_exportable { Backing::shareable(size) } else { Backing::aligned(size, PAGE) };
        let least = room.next_multiple_of(CHUNK);
        let is_host_visible = self.kind.is_host_visible();
        // A spare page keeps two slabs at host addresses from touching, which would join their blocks.
        let spare = if is_host_visible { PAGE } else { 0 };
        // Under a cap on address space there may be room for the allocation but not for a whole slab.
        let backing = new(least.max(SLAB) + spare).or_else(|_| new(least + spare))?;
        let size = backing.size() - spare;
        let slab = if is_host_visible {
            Slab::on_host(device, self.kind, backing, self.access)
        } else {
            Slab::reserve(device, self.kind, size).inspect(|slab| slab.back(backing, self.access))?
        };
        let start = slab.start().0;
        self.blocks.give(start..start + size as u64, None);
        self.all.push(ChunkedSlab { slab, chunks: (0..size / CHUNK).map(|_| None).collect() });
        Ok(start)
    }

    fn reserve_chunks(&mut self, slab_index: usize, address: DeviceAddress, room: usize) -> Result<(), MemoryError> {
        let ChunkedSlab { slab, chunks } = &mut self.all[slab_index];
        let offset = address - slab.start();
        let covered = &mut chunks[offset / CHUNK..(offset + room).div_ceil(CHUNK)];
        let missing: Vec<_> = covered.iter_mut().filter(|chunk| chunk.is_none()).collect();
        let (reserved, limit) = (self.reserved.current + missing.len() * CHUNK, self.properties.limit());
        if reserved > limit {
            return Err(MemoryError::PoolFull { bytes: room, limit });
        }
        let cost = if matches!(self.properties.home, Home::Device(_)) { CHUNK } else { 0 };
        let mut charge = slab.device().try_charge(missing.len() * cost)?;
        missing.into_iter().for_each(|chunk| *chunk = Some(charge.split_off(cost)));
        self.reserved.set(reserved);
        Ok(())
    }
}
