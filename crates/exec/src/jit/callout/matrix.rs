//! Matrix instructions. A group is a whole warp in every kernel that has one.

use std::mem::offset_of;

use cardless_ptx::ir::{Op, WgmmaOp};

use super::Context;
use crate::FaultKind;
use crate::jit::arena::Header;
use crate::jit::site::{Request, Site};
use crate::lanes::{LaneMask, Lanes};
use crate::tensor::{Issuer, Queue, Register};

impl<'a> Context<'a> {
    pub(super) fn perform_in_place(&mut self, site: &Site, lanes: LaneMask) {
        let rows = self.arena.at::<Register>(self.description.map.rows);
        // SAFETY: the arena has rows for every operand, and nothing else touches them during a callout.
        let rows = unsafe { std::slice::from_raw_parts_mut(rows, site.elements as usize) };
        match (&site.request, site.op) {
            (Request::Multiply(plan), _) => plan.multiply_in_place(rows),
            (_, Op::Wgmma(WgmmaOp::Complete { accumulator, keep })) => {
                let (queue, issuer) = self.queue(lanes);
                queue.complete(accumulator, keep, issuer, rows);
            }
            (_, op) => unreachable!("{op:?} is not done in place"),
        }
    }

    /// An issue or a commit.
    pub(super) fn queue_product(&mut self, op: WgmmaOp, lanes: LaneMask, operands: &[Lanes]) -> Result<(), FaultKind> {
        let launch = self.worker.run.launch;
        let (queue, issuer) = self.queue(lanes);
        match op {
            WgmmaOp::Issue(product) => queue.issue(product, launch, issuer, operands)?,
            _ => queue.commit(),
        }
        Ok(())
    }

    fn queue(&mut self, lanes: LaneMask) -> (&mut Queue, Issuer<'_>) {
        let (warp, bytes) = (self.group, self.arena.read::<u32>(offset_of!(Header, shared_limit)));
        // SAFETY: the arena has this much shared memory, and nothing writes it while the result borrows the context.
        let shared = unsafe { std::slice::from_raw_parts(self.arena.at(self.description.map.shared), bytes as usize) };
        self.products.resize_with(self.description.groups, Queue::default);
        (&mut self.products[warp as usize], Issuer { warp, lanes, shared })
    }
}
