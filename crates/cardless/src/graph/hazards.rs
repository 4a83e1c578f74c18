//! The bytes that a graph's copies and fills touch, so that two which would race are refused.

use std::collections::BTreeMap;

use crate::memory::{Region, Storage};
use crate::usage::Access;

/// An array's texels get addresses as if its rows and slices were this far apart, which is more than any has.
const ARRAY_PITCH: u64 = 1 << 22;
const ARRAY_SLICE_PITCH: u64 = 1 << 42;

/// Slices of rows of bytes, with none overlapping another. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bytes {
    /// An array's handle, or 0 for memory with addresses.
    space: usize,
    start: u64,
    row: u64,
    /// The count and the pitch of rows, and then of slices.
    steps: [(u64, u64); 2],
}

impl Bytes {
    pub(super) fn of(region: &Region<'_>) -> Option<Self> {
        let [x, y, z] = region.origin.map(|index| index as u64);
        let (space, base, pitch, slice_pitch) = match region.storage {
            Storage::Array(raw) => (raw.0, 0, ARRAY_PITCH, ARRAY_SLICE_PITCH),
            Storage::Linear(linear) => (0, linear.base, linear.pitch as u64, (linear.pitch * linear.rows) as u64),
        };
        (region.row_bytes() > 0 && region.extent.count() > 0).then(|| Self {
            space,
            start: base + z * slice_pitch + y * pitch + x * region.element_size as u64,
            row: region.row_bytes() as u64,
            steps: [(region.extent.height as u64, pitch), (region.extent.depth as u64, slice_pitch)],
        })
    }

    fn end(&self) -> u64 {
        self.start + self.row + self.steps.iter().map(|(count, pitch)| (count - 1) * pitch).sum::<u64>()
    }

    fn overlaps(&self, other: &Self) -> bool {
        let [(rows, pitch), (slices, slice_pitch)] = self.steps;
        let mut starts = (0..slices).flat_map(|z| (0..rows).map(move |y| self.start + z * slice_pitch + y * pitch));
        self.start < other.end() && other.start < self.end() && starts.any(|at| other.touches(at, at + self.row))
    }

    fn touches(&self, start: u64, end: u64) -> bool {
        let Some(last) = (end - 1).checked_sub(self.start) else { return false };
        // The last row that starts before `end` is the one that reaches furthest.
        let step =
            |offset: u64, &(count, pitch): &(u64, u64)| offset + ((last - offset) / pitch).min(count - 1) * pitch;
        self.start + self.steps.iter().rev().fold(0, step) + self.row > start
    }
}

/// Sorted so that a search meets few touches that it does not overlap.
#[derive(Debug, Default)]
pub(super) struct Hazards(BTreeMap<Key, Bytes>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    space: usize,
    access: Access,
    /// The length is below two to this power.
    scale: u32,
    start: u64,
    node: usize,
}

impl Hazards {
    /// The nodes that `access` to `bytes` must come after.
    pub(super) fn rivals(&self, bytes: Bytes, access: Access) -> impl Iterator<Item = usize> {
        self.conflicts(bytes, access).map(|(key, _)| key.node)
    }

    /// Notes a touch that comes after all its rivals.
    pub(super) fn add(&mut self, node: usize, bytes: Bytes, access: Access) {
        // Whatever follows this write follows those too.
        let is_replaced = |other: &Bytes| access == Access::Write && *other == bytes;
        let replaced: Vec<_> =
            self.conflicts(bytes, access).filter(|(_, it)| is_replaced(it)).map(|it| *it.0).collect();
        replaced.iter().for_each(|key| _ = self.0.remove(key));
        let scale = (bytes.end() - bytes.start).ilog2() + 1;
        self.0.insert(Key { space: bytes.space, access, scale, start: bytes.start, node }, bytes);
    }

    fn conflicts(&self, bytes: Bytes, access: Access) -> impl Iterator<Item = (&Key, &Bytes)> {
        let others = [Access::Write, Access::Read].into_iter().filter(move |&other| other.max(access) == Access::Write);
        let near = others.flat_map(move |access| {
            (1..u64::BITS).flat_map(move |scale| {
                let key = |start| Key { space: bytes.space, access, scale, start, node: 0 };
                self.0.range(key(bytes.start.saturating_sub(1 << scale))..key(bytes.end()))
            })
        });
        near.filter(move |(_, other)| bytes.overlaps(other))
    }
}
