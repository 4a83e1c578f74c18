//! Hands `wgmma` to the warp's queue.

use cardless_ptx::ir::WgmmaOp;

use super::machine::Machine;
use super::program::Instruction;
use crate::Fault;
use crate::observe::Event;
use crate::tensor::{Issuer, Register};

impl Machine<'_, '_> {
    pub(super) fn wgmma(&mut self, instruction: &Instruction, op: WgmmaOp) -> Result<(), Fault> {
        let (lanes, slots, products) = (self.path.lanes, instruction.operands.iter(), &mut self.warp.products);
        let issuer = Issuer { warp: self.warp.index, lanes, shared: bytemuck::cast_slice(&self.block.shared) };
        match op {
            WgmmaOp::Issue(product) => {
                let operands: Vec<_> = slots.map(|&slot| self.registers.read(slot)).collect();
                let outcome = products.issue(product, self.context.launch, issuer, &operands);
                outcome.map_err(|kind| self.fault(kind, lanes.first()))?;
                self.notify(Event::Performed { operands: &operands, results: &[] });
                return Ok(());
            }
            WgmmaOp::Complete { accumulator, keep } => {
                let mut sums: Vec<Register> = slots.map(|&slot| self.registers.get(slot)).collect();
                products.complete(accumulator, keep, issuer, &mut sums);
                for (&slot, sums) in instruction.results.iter().zip(sums) {
                    self.registers.set(slot, self.writable, sums);
                }
                self.taint_sums(accumulator, &instruction.results);
            }
            WgmmaOp::Commit => products.commit(),
            WgmmaOp::Wait { .. } | WgmmaOp::Fence => {}
        }
        self.notify(Event::Performed { operands: &[], results: &[] });
        Ok(())
    }
}
