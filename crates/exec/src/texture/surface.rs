//! `suld`, `sust` and `sured` for one thread.

use cardless_ptx::ir::texture::{Outside, SurfaceAccess};
use cardless_ptx::ir::{BinaryOp, Space};

use super::texels::Texels;
use crate::{BadAccess, FaultKind, Operation};

/// One instruction on one surface, which is `None` if the handle names no memory: then everything is outside.
pub(super) struct Surface<'a> {
    pub(super) texels: Option<Texels<'a>>,
    pub(super) access: SurfaceAccess,
}

impl<'a> Surface<'a> {
    pub(super) fn load(&self, operands: &[u64]) -> Result<[u64; 4], FaultKind> {
        let (size, mut bytes) = (usize::from(self.access.bytes), [0; 32]);
        if let Some((texels, offset)) = self.locate(Operation::Read, operands, self.size())? {
            texels.read(offset, &mut bytes[..self.size()]);
        }
        Ok(std::array::from_fn(|index| {
            bytes[index * size..][..size].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
        }))
    }

    /// Says whether it changed the memory.
    pub(super) fn store(&self, operands: &[u64]) -> Result<bool, FaultKind> {
        let format = self.texels.map(|texels| texels.image.format).filter(|_| self.access.formatted);
        let (element, size) = match format {
            Some(format) => (format.element.bytes() as usize, format.bytes() as usize),
            None => (self.access.bytes.into(), self.size()),
        };
        let mut bytes = [0; 32];
        for (place, &value) in bytes.chunks_exact_mut(element).zip(self.values(operands)) {
            let value = format.map_or(value, |format| format.stored(value as u32).into());
            place.copy_from_slice(&value.to_le_bytes()[..element]);
        }
        let Some((texels, offset)) = self.locate(Operation::Write, operands, size)? else { return Ok(false) };
        let mut old = [0; 32];
        texels.read(offset, &mut old[..size]);
        texels.write(offset, &bytes[..size]);
        Ok(old[..size] != bytes[..size])
    }

    pub(super) fn reduce(&self, op: BinaryOp, operands: &[u64]) -> Result<(), FaultKind> {
        if let Some((texels, offset)) = self.locate(Operation::Atomic, operands, self.size())? {
            // A formatted reduction compares as the surface's format does.
            let op = match (op, self.access.formatted.then(|| texels.image.format.element.is_signed_integer())) {
                (BinaryOp::MinSigned | BinaryOp::MinUnsigned, Some(true)) => BinaryOp::MinSigned,
                (BinaryOp::MinSigned | BinaryOp::MinUnsigned, Some(false)) => BinaryOp::MinUnsigned,
                (BinaryOp::MaxSigned | BinaryOp::MaxUnsigned, Some(true)) => BinaryOp::MaxSigned,
                (BinaryOp::MaxSigned | BinaryOp::MaxUnsigned, Some(false)) => BinaryOp::MaxUnsigned,
                _ => op,
            };
            texels.reduce(offset, self.access.bytes, op, self.values(operands)[0]);
        }
        Ok(())
    }

    /// The offset in the image of an access of `bytes` that neither faults nor is left out.
    pub(super) fn offset(&self, operands: &[u64], bytes: usize) -> Option<u64> {
        Some(self.locate(Operation::Read, operands, bytes).ok()??.1)
    }

    fn size(&self) -> usize {
        usize::from(self.access.bytes * self.access.elements)
    }

    fn values<'b>(&self, operands: &'b [u64]) -> &'b [u64] {
        &operands[usize::from(self.access.geometry.is_layered()) + self.access.geometry.axes()..]
    }

    /// Where an access of `bytes` goes, or `None` if it is to be left out.
    fn locate(
        &self,
        operation: Operation,
        operands: &[u64],
        bytes: usize,
    ) -> Result<Option<(Texels<'a>, u64)>, FaultKind> {
        let (geometry, bytes) = (self.access.geometry, bytes as i64);
        let (layer, coordinates) = operands.split_at(geometry.is_layered().into());
        let mut at = [0; 3];
        for (at, &coordinate) in at.iter_mut().zip(&coordinates[..geometry.axes()]) {
            *at = i64::from(coordinate as i32);
        }
        if let [layer] = *layer {
            // The card keeps 16 bits of it.
            at[2] = (layer as u16).into();
        }
        if self.access.formatted {
            at[0] *= bytes;
        } else if at[0] % bytes != 0 {
            let access = BadAccess { operation, space: Space::Global, address: at[0] as u64, bytes: bytes as u32 };
            return Err(FaultKind::Misaligned(access));
        }

        let size = self.texels.map_or([0; 3], |texels| {
            let [width, height, depth] = texels.image.levels[0].extent.map(i64::from);
            [width * i64::from(texels.image.format.bytes()), height, depth]
        });
        let last = [(size[0] / bytes - 1) * bytes, size[1] - 1, size[2] - 1];
        let nearest: [i64; 3] = std::array::from_fn(|axis| at[axis].min(last[axis]).max(0));
        let exists = last.iter().all(|&last| last >= 0);
        match (self.texels, self.access.outside) {
            (Some(texels), outside) if exists && (nearest == at || outside == Outside::Clamp) => {
                let [x, y, z] = nearest;
                Ok(Some((texels, texels.image.levels[0].row(y as u32, z as u32) + x as u64)))
            }
            (_, Outside::Trap) => Err(FaultKind::OutsideSurface { operation, at, size }),
            _ => Ok(None),
        }
    }
}
