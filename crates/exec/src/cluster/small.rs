//! `cp.async`. Its copies are small and many, so those of the lanes that run together share one queue.

use std::collections::VecDeque;
use std::ptr::null_mut;

use cardless_ptx::ir::WARP_SIZE;

use super::memory::Stretch;
use super::{Caller, Cluster};
use crate::lanes::LaneMask;
use crate::{FaultKind, Operation};

/// The card's queues are finite too. Past these, the oldest copies complete.
const MOST_BATCHES: usize = 1024;
const MOST_COMMITS: usize = 256;

/// The copies of one instruction. Each lane's source is valid for its `present` bytes, and its destination for `bytes`.
struct Batch {
    /// Those that are still pending.
    lanes: LaneMask,
    bytes: u8,
    present: [u8; WARP_SIZE],
    to: [*mut u8; WARP_SIZE],
    from: [*mut u8; WARP_SIZE],
}

impl Batch {
    fn complete<const BYTES: usize>(&self, lanes: LaneMask) {
        for lane in lanes {
            let (to, from, present) = (self.to[lane], self.from[lane], usize::from(self.present[lane]));
            // SAFETY: the places were checked for these sizes, and stay valid until the cluster has ended.
            unsafe {
                if present == BYTES {
                    to.cast::<[u8; BYTES]>().write(from.cast::<[u8; BYTES]>().read());
                } else {
                    to.cast::<[u8; BYTES]>()
                        .write(std::array::from_fn(|at| if at < present { *from.add(at) } else { 0 }));
                }
            }
        }
    }
}

/// Batches are numbered in the order of their issue.
#[derive(Default)]
pub(super) struct SmallCopies {
    batches: VecDeque<Batch>,
    completed: u64,
    /// For each of the latest groups, the lanes that committed it, and the number of the first batch after it.
    commits: VecDeque<(LaneMask, u64)>,
}

impl SmallCopies {
    pub(super) fn issued(&self) -> u64 {
        self.completed + self.batches.len() as u64
    }

    pub(super) fn commit(&mut self, lanes: LaneMask) {
        if self.commits.len() == MOST_COMMITS
            && let Some((lanes, end)) = self.commits.pop_front()
        {
            self.complete_before(lanes, end);
        }
        self.commits.push_back((lanes, self.issued()));
    }

    /// Completes all but each lane's `latest` groups.
    pub(super) fn wait(&mut self, lanes: LaneMask, latest: usize) {
        self.wait_among(self.commits.len(), lanes, latest);
    }

    fn wait_among(&mut self, commits: usize, mut lanes: LaneMask, mut latest: usize) {
        for index in (0..commits).rev() {
            let (committed, end) = self.commits[index];
            if (lanes & committed).is_empty() {
                continue;
            } else if !(lanes - committed).is_empty() {
                self.wait_among(index, lanes - committed, latest);
                lanes = lanes & committed;
            }
            if latest == 0 {
                return self.complete_before(lanes, end);
            }
            latest -= 1;
        }
    }

    pub(super) fn complete_before(&mut self, lanes: LaneMask, end: u64) {
        for batch in self.batches.iter_mut().take(end.saturating_sub(self.completed) as usize) {
            match batch.bytes {
                4 => batch.complete::<4>(batch.lanes & lanes),
                8 => batch.complete::<8>(batch.lanes & lanes),
                _ => batch.complete::<16>(batch.lanes & lanes),
            }
            batch.lanes -= lanes;
        }
        let done = self.batches.iter().take_while(|batch| batch.lanes.is_empty()).count();
        self.batches.drain(..done);
        self.completed += done as u64;
    }

    /// Says whether anything was pending.
    pub(super) fn drain(&mut self) -> bool {
        let any = !self.batches.is_empty();
        self.complete_before(LaneMask::ALL, self.issued());
        any
    }

    pub(super) fn forget_groups(&mut self) {
        self.commits.clear();
    }
}

impl Cluster {
    /// Starts a copy of 4, 8 or 16 bytes in each of the caller's lanes.
    pub(super) fn copy_small(&mut self, caller: &Caller<'_>, bytes: u8) -> Result<(), (usize, FaultKind)> {
        let [to, from, present] = caller.operands else { unreachable!("a copy has two addresses and a size") };
        let (lanes, size) = (caller.lanes, u32::from(bytes));
        let mut near = self.blocks[caller.rank as usize].near;
        let [destination, source, earlier_source] = &mut near;
        let none = [null_mut(); WARP_SIZE];
        let mut batch = Batch { lanes, bytes, present: [0; WARP_SIZE], to: none, from: none };
        for lane in lanes {
            let mut locate = |near: &mut Stretch, operation, address: u64, bytes| {
                if address & u64::from(size - 1) != 0 || !near.holds(address, bytes) {
                    let found = self.find_whole(caller, operation, address, [bytes, size]);
                    let (stretch, offset) = found.map_err(|kind| (lane, kind))?;
                    // Shared memory has other addresses in the kernel than in the cluster.
                    *near = Stretch { start: address - offset, ..stretch };
                }
                Ok(near.host.as_ptr().wrapping_add((address - near.start) as usize))
            };
            batch.to[lane] = locate(destination, Operation::Write, to[lane], size)?;
            let present = size.min(present[lane] as u32);
            if present > 0 {
                if !source.holds(from[lane], present) {
                    std::mem::swap(source, earlier_source);
                }
                batch.from[lane] = locate(source, Operation::Read, from[lane], present)?;
                batch.present[lane] = present as u8;
            }
        }
        self.blocks[caller.rank as usize].near = near;
        let copies = self.small_copies(caller);
        if copies.batches.len() == MOST_BATCHES {
            copies.complete_before(LaneMask::ALL, copies.completed + 1);
        }
        copies.batches.push_back(batch);
        Ok(())
    }

    pub(super) fn small_copies(&mut self, caller: &Caller<'_>) -> &mut SmallCopies {
        &mut self.queues(caller.rank, caller.first).small
    }
}
