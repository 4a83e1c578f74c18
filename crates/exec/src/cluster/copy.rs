//! A copy that has been issued: its addresses are checked, and its bytes have yet to move.

use cardless_ptx::ir::{AtomicOp, Reduction};

use super::memory::Place;
use super::{Caller, Cluster};
use crate::memory::atomic;
use crate::{FaultKind, Operation};

/// Both places are valid for `bytes`.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub(crate) to: Place,
    pub(crate) from: Source,
    pub(crate) bytes: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Memory(Place),
    /// These 16 bits, over and over.
    Fill(u16),
    /// From this byte of what the copy has already read.
    Staged(usize),
}

/// What a copy does to each element on its way.
#[derive(Clone, Copy, Default)]
pub(super) enum Treatment {
    #[default]
    None,
    Reduce {
        op: AtomicOp,
        bytes: u8,
    },
    RoundToTf32,
}

impl Treatment {
    pub(super) fn of(reduction: Option<Reduction>) -> Result<Self, FaultKind> {
        let Some(reduction @ Reduction { reducer, scalar }) = reduction else { return Ok(Self::None) };
        let unknown = || FaultKind::IllegalInstruction { reason: format!("no copy reduces {scalar:?} by {reducer:?}") };
        Ok(Self::Reduce { op: reduction.atomic().ok_or_else(unknown)?, bytes: scalar.bytes() })
    }
}

#[derive(Clone, Default)]
pub(super) struct Copy {
    pub(super) pieces: Vec<Piece>,
    pub(super) treatment: Treatment,
    pub(super) staged: Vec<u8>,
}

impl Piece {
    /// `staged` must be that of the piece's copy.
    #[inline]
    pub(super) fn perform(&self, treatment: Treatment, staged: &[u8]) {
        let (to, bytes) = (self.to.host, self.bytes as usize);
        let from = match self.from {
            Source::Memory(place) => place.host.cast_const(),
            Source::Staged(start) => staged[start..start + bytes].as_ptr(),
            Source::Fill(pattern) => {
                // SAFETY: the destination is valid for `bytes`.
                return (0..bytes).for_each(|at| unsafe { to.add(at).write(pattern.to_le_bytes()[at % 2]) });
            }
        };
        // SAFETY: both are valid for `bytes`, which are whole elements, and the destination is aligned for those.
        unsafe {
            match treatment {
                Treatment::None if bytes == 16 => {
                    to.cast::<u128>().write_unaligned(from.cast::<u128>().read_unaligned())
                }
                Treatment::None => to.copy_from(from, bytes),
                Treatment::Reduce { op, bytes: size } => (0..bytes).step_by(size.into()).for_each(|at| {
                    let mut value = [0; 8];
                    value.as_mut_ptr().copy_from(from.add(at), size.into());
                    atomic::update(to.add(at), size, op, u64::from_le_bytes(value), 0);
                }),
                Treatment::RoundToTf32 => (0..bytes / 4).for_each(|at| {
                    to.cast::<u32>().add(at).write(round_to_tf32(from.cast::<u32>().add(at).read_unaligned()));
                }),
            }
        }
    }
}

fn round_to_tf32(bits: u32) -> u32 {
    const DROPPED: u32 = (1 << 13) - 1;
    !DROPPED & if f32::from_bits(bits).is_nan() { i32::MAX as u32 } else { bits + DROPPED / 2 + (bits >> 13 & 1) }
}

impl Copy {
    pub(super) fn bytes(&self) -> u32 {
        self.pieces.iter().map(|piece| piece.bytes).sum()
    }

    /// After this, the source may change.
    pub(super) fn read_source(&mut self) {
        for piece in &mut self.pieces {
            let Source::Memory(from) = piece.from else { continue };
            piece.from = Source::Staged(self.staged.len());
            // SAFETY: the source is valid for the piece. It is shared memory, which only this thread touches.
            self.staged.extend_from_slice(unsafe { std::slice::from_raw_parts(from.host, piece.bytes as usize) });
        }
    }

    pub(super) fn perform(&self) {
        self.pieces.iter().for_each(|piece| piece.perform(self.treatment, &self.staged));
    }
}

impl Cluster {
    /// Adds a run of bytes, in as many pieces as it has regions of memory. `from` is an address, or else a pattern.
    #[inline]
    pub(super) fn extend(
        &mut self,
        caller: &Caller<'_>,
        copy: &mut Copy,
        to: u64,
        from: Result<u64, u16>,
        bytes: u32,
    ) -> Result<(), FaultKind> {
        let mut done = 0;
        while done < bytes {
            let (to, room) = self.locate_start(caller, Operation::Write, to.wrapping_add(done.into()), bytes - done)?;
            let (from, bytes) = match from {
                Ok(from) => self
                    .locate_start(caller, Operation::Read, from.wrapping_add(done.into()), room)
                    .map(|(place, bytes)| (Source::Memory(place), bytes))?,
                Err(pattern) => (Source::Fill(pattern), room),
            };
            copy.pieces.push(Piece { to, from, bytes });
            done += bytes;
        }
        Ok(())
    }
}
