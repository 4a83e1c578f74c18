//! Undefined bytes in memory: which ones a load gets, and where a store puts them.

use std::ops::Range;

use cardless_ptx::ir::{Space, WARP_SIZE};
use rustc_hash::FxHashMap;

use super::allocations::Entry;
use super::monitor::Monitor;
use super::problem::Problem;
use super::release::by_address;
use super::site::Site;
use crate::Operation;
use crate::lanes::{LaneMask, Lanes};
use crate::memory::ByteSet;
use crate::observe::{DEFINED, Taint, Undefined};

/// The undefined bytes that have been stored in shared and local memory, by address and owner.
pub(super) type UndefinedBytes = FxHashMap<(u64, Owner), Undefined>;
/// A block and, for local memory, a thread.
type Owner = (u64, u32);

/// For each byte of a warp's stacks, the lanes that have written it since its frame started.
#[derive(Default)]
pub(super) struct LocalWritten(Vec<LaneMask>);

impl LocalWritten {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// Marks what the access writes, and gives the lanes that read what nothing wrote.
    pub(super) fn track(&mut self, site: &Site, lanes: LaneMask, addresses: &Lanes) -> LaneMask {
        let mut unwritten = LaneMask::NONE;
        for (address, lanes) in by_address(lanes, addresses) {
            let bytes = address as u32 as usize..address as u32 as usize + site.bytes as usize;
            if site.operation == Operation::Write {
                self.0.resize(self.0.len().max(bytes.end), LaneMask::NONE);
                self.0[bytes].iter_mut().for_each(|writers| *writers |= lanes);
            } else {
                unwritten |=
                    self.0.get(bytes).map_or(lanes, |bytes| lanes - bytes.iter().fold(lanes, |all, &it| all & it));
            }
        }
        unwritten
    }

    pub(super) fn forget(&mut self, lanes: LaneMask, starts: &[u32; WARP_SIZE], bytes: u32) {
        for (start, lanes) in by_address(lanes, &starts.map(u64::from)) {
            self.0.iter_mut().skip(start as usize).take(bytes as usize).for_each(|writers| *writers -= lanes);
        }
    }

    /// A bit for each of the `bytes` at `start` that the lane has written.
    fn bits(&self, start: u64, bytes: u32, lane: usize) -> u32 {
        let writers = self.0.iter().skip(start as usize).take(bytes as usize);
        (0..).zip(writers).map(|(byte, writers)| u32::from(writers.contains(lane)) << byte).sum()
    }
}

impl Monitor<'_> {
    /// Where a lane's byte is in [`UndefinedBytes`], or `None` in global memory.
    fn byte_key(&self, address: u64, lane: usize) -> Option<(u64, Owner)> {
        let (block, address) = self.resolve(address);
        match Space::of_generic(address).0 {
            Space::Shared => Some((address, (block, 0))),
            Space::Local => Some((address, (block, self.at.thread(lane)))),
            _ => None,
        }
    }

    /// The lane has overwritten these bytes.
    pub(super) fn define(&mut self, lane: usize, address: u64, bytes: u64) {
        if let Some((start, owner)) = self.byte_key(address, lane).filter(|_| !self.undefined.is_empty()) {
            (start..start + bytes).for_each(|byte| _ = self.undefined.remove(&(byte, owner)));
        }
    }

    /// What a store has put at a shared address, if that was undefined.
    pub(super) fn undefined_at(&self, address: u64) -> Option<Undefined> {
        self.undefined.get(&self.byte_key(address, 0)?).copied()
    }

    /// The parts of `bytes` at a shared or a global address that nothing wrote, or that hold undefined values.
    pub(super) fn holes(&self, address: u64, bytes: u64) -> Vec<Range<u64>> {
        let mut holes: Vec<_> = self
            .with_written(address, |written, start| {
                let holes = written.holes(start..(start + bytes).min(written.size()));
                holes.into_iter().map(|hole| address + (hole.start - start)..address + (hole.end - start)).collect()
            })
            .unwrap_or_default();
        if !self.undefined.is_empty() {
            holes.extend(
                (address..address + bytes).filter(|&byte| self.undefined_at(byte).is_some()).map(|byte| byte..byte + 1),
            );
        }
        holes
    }

    /// Calls `look` with the record of what was written around a shared or a global address, and the offset there.
    fn with_written<R>(&self, address: u64, look: impl FnOnce(&ByteSet, u64) -> R) -> Option<R> {
        let (owner, address) = self.resolve(address);
        if let (Space::Shared, offset) = Space::of_generic(address) {
            let block = if owner == self.at.block { &self.block } else { self.parked.get(&owner)? };
            return Some(look(&block.shared_written, offset));
        }
        let look = |entry: &Entry| Some(look(entry.written.as_ref()?, address - entry.range().start));
        match self.allocations.get(address) {
            Some(shadowed) => look(&shadowed.entry),
            None => look(&self.launch.entry_at(address)?),
        }
    }

    /// After an access in which `unwritten` read what nothing wrote. Says whether its results may be undefined.
    #[cold]
    pub(super) fn track_undefined(&mut self, addresses: &Lanes, unwritten: LaneMask) -> bool {
        let site = self.site();
        match site.operation {
            Operation::Read => return true,
            // An atomic that combines unwritten bytes is a bug at once. What a load gives may never be used.
            Operation::Atomic => unwritten
                .into_iter()
                .for_each(|lane| self.report(lane, Problem::Undefined(Undefined::new(self.at, lane, addresses[lane])))),
            Operation::Write => {
                self.at.lanes.into_iter().for_each(|lane| self.define(lane, addresses[lane], site.bytes.into()))
            }
        }
        false
    }

    /// A bit for each of the `bytes` at `address` that nothing wrote.
    pub(super) fn unwritten_bytes(&self, address: u64, bytes: u32, lane: usize) -> u32 {
        let written = match Space::of_generic(address) {
            (Space::Local, offset) => Some(self.block.local_written[self.at.warp].bits(offset, bytes, lane)),
            _ => self.with_written(address, |written, start| written.bits(start, bytes)),
        };
        written.map_or(0, |written| !written & u32::MAX >> (32 - bytes))
    }

    pub(super) fn load_undefined(&mut self, addresses: &Lanes, element: u32) -> Taint {
        let (each, total) = (self.site().element_bytes, self.site().bytes);
        let mut taint = DEFINED;
        for lane in self.at.lanes {
            let unwritten = self.unwritten_bytes(addresses[lane], total, lane);
            // A structure is loaded in wide pieces. A partly written word is more likely a bug.
            // On the stack, padding is also copied in pieces of its own.
            let is_padding = match Space::of_generic(addresses[lane]).0 {
                Space::Local if total < 4 => self.unwritten_bytes(addresses[lane] & !7, 8, lane) != 0xff,
                _ => total >= 8 && unwritten.count_ones() < total,
            };
            let mut bytes = (unwritten >> (element * each) & ((1 << each) - 1)) as u8;
            let mut source = Undefined { is_padding, ..Undefined::new(self.at, lane, addresses[lane]) }.in_bytes(bytes);
            if let Some((start, owner)) = self.byte_key(addresses[lane] + u64::from(element * each), lane) {
                for byte in 0..u64::from(each) {
                    if let Some(&stored) = self.undefined.get(&(start + byte, owner)) {
                        (source, bytes) = (source.or(Some(stored)), bytes | 1 << byte);
                    }
                }
            }
            taint[lane] = source.and_then(|source| source.in_bytes(bytes));
        }
        taint
    }

    pub(super) fn store_undefined(&mut self, addresses: &Lanes, element: u32, taint: &Taint) {
        let each = u64::from(self.site().element_bytes);
        for lane in self.at.lanes {
            let Some(value) = taint[lane] else { continue };
            let start = addresses[lane] + u64::from(element) * each;
            let mut bytes = (0..each).filter(|byte| value.bytes >> byte & 1 != 0).map(|byte| start + byte);
            match self.byte_key(start, lane) {
                Some((first, owner)) => {
                    self.undefined.extend(bytes.map(|byte| ((first + (byte - start), owner), value)))
                }
                None if value.is_padding => {
                    bytes.for_each(|byte| self.launch.checker.allocations.read().mark(byte..byte + 1, false))
                }
                None if bytes.next().is_some() => self.report(lane, Problem::Undefined(value)),
                None => {}
            }
        }
    }

    pub(super) fn report_undefined(&mut self, taint: &Taint) {
        for lane in self.at.lanes {
            taint[lane].into_iter().for_each(|value| self.report(lane, Problem::Undefined(value)));
        }
    }

    /// Each value counts once.
    pub(super) fn use_byte(&mut self, address: u64) {
        let lane = self.at.lanes.first();
        let key = self.byte_key(address, lane).filter(|_| address.is_multiple_of(4));
        if let Some(value) = key.and_then(|key| self.undefined.remove(&key)) {
            self.report(lane, Problem::Undefined(value));
        }
    }
}
