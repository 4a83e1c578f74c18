//! `barrier.cluster`, which waits for every thread of the cluster that has not exited.

use cardless_ptx::ir::ClusterOp;

use super::stuck::Awaited;
use super::{Caller, Cluster, Event};
use crate::FaultKind;

#[derive(Default)]
pub(super) struct ClusterBarrier {
    /// Counted from 1.
    round: u64,
    pub(super) arrived: u32,
    pub(super) live: u32,
    /// For each thread of the cluster, the round in which it last arrived, until it has waited for that; else 0.
    rounds: Vec<u64>,
}

impl ClusterBarrier {
    pub(super) fn reset(&mut self, threads: u32) {
        (self.round, self.arrived, self.live) = (1, 0, threads);
        self.rounds.clear();
    }
}

impl Cluster {
    /// Gives the result of a test.
    pub(super) fn meet(&mut self, caller: &Caller<'_>, op: ClusterOp) -> Result<bool, FaultKind> {
        let (barrier, threads) = (&mut self.barrier, caller.launch.threads_per_block() as usize);
        barrier.rounds.resize(self.blocks.len() * threads, 0);
        let own = &mut barrier.rounds[caller.rank as usize * threads + caller.thread() as usize];
        match op {
            ClusterOp::Test => {
                let is_over = (1..barrier.round).contains(own);
                if is_over {
                    *own = 0;
                }
                self.note_test(caller, Awaited::Cluster, is_over);
                return Ok(is_over);
            }
            ClusterOp::Arrive { .. } if *own == barrier.round => {
                let reason = "a second arrival at the cluster's barrier, with no wait after the first".to_owned();
                return Err(FaultKind::IllegalInstruction { reason });
            }
            ClusterOp::Arrive { .. } => (*own, barrier.arrived) = (barrier.round, barrier.arrived + 1),
            ClusterOp::Leave => {
                barrier.arrived -= u32::from(*own == barrier.round);
                barrier.live -= 1;
            }
        }
        if op != ClusterOp::Leave {
            self.record(|| Event::ArrivedAtCluster);
        }
        if self.barrier.arrived == self.barrier.live {
            (self.barrier.round, self.barrier.arrived) = (self.barrier.round + 1, 0);
            self.record(|| Event::ClusterBarrierCompleted);
        }
        self.activity += 1;
        Ok(false)
    }
}
