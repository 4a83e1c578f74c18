//! The instructions that start asynchronous copies, and that wait for their groups.

use cardless_ptx::ir::{AsyncOp, Group, Reduction, Transfer, window};

use super::copy::{Copy, Piece, Source, Treatment};
use super::groups::Queues;
use super::mbarrier::{Change, Signal};
use super::{Caller, Cluster, Event};
use crate::FaultKind;
use crate::Operation::{Read, Write};

/// Bulk copies move this many aligned bytes at a time.
pub(super) const CHUNK: u32 = 16;

impl Cluster {
    #[inline]
    pub(super) fn start(&mut self, caller: &Caller<'_>, op: AsyncOp) -> Result<(), FaultKind> {
        self.activity += 1;
        match op {
            AsyncOp::Copy { bytes } => self.small_copy(caller, bytes.into())?,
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
                let object = self.own_object(caller, caller.operand(0))?;
                if !expected {
                    self.change(object, Change { arrivals: -1, ..Change::default() })?;
                }
                let end = self.queues(caller).copies.issued();
                self.defer(object, Signal::Arrival { thread: caller.thread, end })?;
            }
            AsyncOp::Commit(Group::Copies) => self.queues(caller).copies.commit(),
            AsyncOp::Commit(Group::Bulk) => self.queues(caller).bulk.commit(),
            AsyncOp::Wait { group, sources_only } => {
                let (queues, latest) = (self.queues(caller), caller.operand(0) as usize);
                match (group, sources_only) {
                    (Group::Copies, _) => queues.copies.complete_before(queues.copies.end_before(latest)),
                    (Group::Bulk, false) => queues.bulk.complete_before(queues.bulk.end_before(latest)),
                    (Group::Bulk, true) => queues.read_bulk_sources_before(queues.bulk.end_before(latest)),
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn queues(&mut self, caller: &Caller<'_>) -> &mut Queues {
        let (queues, thread) = (&mut self.blocks[caller.rank as usize].queues, caller.thread as usize);
        if thread >= queues.len() {
            queues.resize_with(thread + 1, Queues::default);
        }
        &mut queues[thread]
    }

    #[inline]
    fn small_copy(&mut self, caller: &Caller<'_>, bytes: u32) -> Result<(), FaultKind> {
        let to = self.locate(caller, Write, caller.operand(0), [bytes; 2])?;
        let present = bytes.min(caller.operand(2) as u32);
        if present > 0 {
            let from = Source::Memory(self.locate(caller, Read, caller.operand(1), [present, bytes])?);
            self.queues(caller).copies.push(Piece { to, from, bytes: present });
        }
        if present < bytes {
            let zeros = Piece { to: to.plus(present.into()), from: Source::Fill(0), bytes: bytes - present };
            self.queues(caller).copies.push(zeros);
        }
        Ok(())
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
            self.queues(caller).bulk.push(copy);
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
