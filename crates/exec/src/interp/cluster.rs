//! Hands asynchronous copies, mbarriers and the cluster's barrier to the block's cluster.

use cardless_ptx::ir::{ClusterOp, MbarrierOp, Op, WARP_SIZE};
use smallvec::{SmallVec, smallvec};

use super::machine::Machine;
use super::program::Instruction;
use crate::Fault;
use crate::cluster::{self, Threads};
use crate::lanes::{LaneMask, Lanes};
use crate::observe::{At, Event};

impl Machine<'_, '_> {
    pub(super) fn in_cluster(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        let operands: SmallVec<[Lanes; 3]> =
            instruction.operands.iter().map(|&slot| self.registers.read(slot)).collect();
        let mut results: SmallVec<[Lanes; 1]> = smallvec![[0; WARP_SIZE]; instruction.results.len()];
        let (at, launch) = (self.at(), self.context.launch);
        let threads = Threads { launch, first: at.thread(0), lanes: at.lanes, location: at.location };
        let mut observe = self.context.observer.as_mut().map(|observer| {
            move |lane, event: &cluster::Event| {
                observer.notify(At { lanes: LaneMask::only(lane), ..at }, Event::Cluster(event));
            }
        });
        let seat = self.block.seat.as_ref().expect("a kernel with such operations runs in clusters");
        let outcome =
            seat.perform(instruction.op, threads, &operands, &mut results, observe.as_mut().map(|it| it as _));
        outcome.map_err(|(lane, kind)| self.fault(kind, lane))?;
        self.notify(Event::Performed { operands: &operands, results: &results });
        for (&slot, values) in instruction.results.iter().zip(&results) {
            self.registers.write(slot, self.writable, values);
        }
        if let Op::Mbarrier(MbarrierOp::Test, ..) | Op::Cluster(ClusterOp::Test) = instruction.op {
            self.note_poll(operands.first().unwrap_or(&[0; WARP_SIZE]), &instruction.results);
        }
        Ok(())
    }
}
