//! The instructions that start asynchronous copies, and that wait for their groups.

use cardless_ptx::ir::{AsyncOp, Group, Reduction, Transfer, window};

use super::copy::{Copy, Piece, Source, Treatment};
use super::groups::BulkCopies;
use super::mbarrier::{Change, Signal};
use super::{Caller, Cluster, Event};
use crate::FaultKind;
use crate::Operation::{Read, Write};
use crate::lanes::LaneMask;

/// Bulk copies move this many aligned bytes at a time.
pub(super) const CHUNK: u32 = 16;

impl Cluster {
    #[inline]
    pub(super) fn start(&mut self, caller: &Caller<'_>, op: AsyncOp) -> Result<(), FaultKind> {
        self.activity += 1;
        match op {
            AsyncOp::Bulk(transfer, reduction) => {
                let copy = self.bulk_copy(caller, reduction)?;
                self.issue(caller, transfer, copy)?;
            }
            AsyncOp::Tensor(transfer, access) => {
                let copy = self.tensor_copy(caller, transfer, access)?;
                self.issue(caller, transfer, copy)?;
            }
            AsyncOp::Store(bytes, reduction) => self.store(caller, bytes.into(), reduction)?,
            AsyncOp::ArriveAfterCopies { expected } => {
                self.arrive_after_copies(caller, LaneMask::only(caller.lane), expected)?
            }
            AsyncOp::Commit(Group::Bulk) => self.bulk_copies(caller).commit(),
            AsyncOp::Wait { group: Group::Bulk, sources_only } => {
                self.bulk_copies(caller).wait(caller.operand(0) as usize, sources_only)
            }
            AsyncOp::Copy { .. } | AsyncOp::Commit(Group::Copies) | AsyncOp::Wait { group: Group::Copies, .. } => {
                unreachable!("lanes do {op:?} together")
            }
        }
        Ok(())
    }

    pub(super) fn arrive_after_copies(
        &mut self,
        caller: &Caller<'_>,
        lanes: LaneMask,
        expected: bool,
    ) -> Result<(), FaultKind> {
        let object = self.own_object(caller, caller.operand(0))?;
        if !expected {
            self.change(object, Change { arrivals: -i64::from(lanes.0.count_ones()), ..Change::default() })?;
        }
        let end = self.small_copies(caller).issued();
        self.defer(object, Signal::Arrivals { first: caller.first, lanes, end })
    }

    fn bulk_copies(&mut self, caller: &Caller<'_>) -> &mut BulkCopies {
        &mut self.queues(caller.rank, caller.thread()).bulk
    }

    fn bulk_copy(&mut self, caller: &Caller<'_>, reduction: Option<Reduction>) -> Result<Copy, FaultKind> {
        let (to, from, bytes) = (caller.operand(0), caller.operand(1), caller.operand(4) as u32);
        caller.check_alignment(Write, to, CHUNK).and(caller.check_alignment(Read, from, CHUNK))?;
        let mut copy = Copy { treatment: Treatment::of(reduction)?, ..Copy::default() };
        self.extend(caller, &mut copy, to, Ok(from), bytes / CHUNK * CHUNK)?;
        Ok(copy)
    }

    fn store(&mut self, caller: &Caller<'_>, bytes: usize, reduction: Option<Reduction>) -> Result<(), FaultKind> {
        if caller.launch.cluster.is_none() {
            let reason = "`st.async` or `red.async` in a launch without clusters".to_owned();
            return Err(FaultKind::IllegalInstruction { reason });
        }
        let values = (2..caller.operands.len()).map(|index| caller.operand(index).to_le_bytes());
        let staged: Vec<u8> = values.flat_map(|value| value.into_iter().take(bytes)).collect();
        let bytes = staged.len() as u32;
        let to = self.locate(caller, Write, caller.operand(0), [bytes; 2])?;
        let (pieces, treatment) = (vec![Piece { to, from: Source::Staged(0), bytes }], Treatment::of(reduction)?);
        let object = self.object(caller, caller.operand(1))?;
        self.defer(object, Signal::Copy(Copy { pieces, treatment, staged }))
    }

    /// Every bulk copy passes here. Operands 2 and 3 are its mbarrier and its mask of ranks.
    fn issue(&mut self, caller: &Caller<'_>, transfer: Transfer, copy: Copy) -> Result<(), FaultKind> {
        if transfer == Transfer::ToGlobal {
            self.record(|| Event::Issued { pieces: copy.pieces.clone(), counts_on: None });
            self.bulk_copies(caller).push(copy);
            return Ok(());
        }
        let object = self.object(caller, caller.operand(2))?;
        if transfer == Transfer::ToShared {
            return self.defer(object, Signal::Copy(copy));
        }
        for rank in (0..u16::BITS).filter(|rank| caller.operand(3) >> rank & 1 == 1) {
            let start = self.shared_memory(caller.rank, (rank, 0), Write)?;
            // The blocks of a launch have equally much shared memory.
            let moved = |address: u64| start.first().plus(address % (1 << window::RANK_SHIFT));
            let pieces = copy.pieces.iter().map(|piece| Piece { to: moved(piece.to.address), ..*piece }).collect();
            self.defer(moved(object.address), Signal::Copy(Copy { pieces, staged: Vec::new(), ..copy }))?;
        }
        Ok(())
    }
}
