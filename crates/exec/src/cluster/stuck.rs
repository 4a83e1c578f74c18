//! Remembers what each warp waits for, to name it in a deadlock.

use cardless_ptx::ir::{Location, WARP_SIZE};

use super::mbarrier::State;
use super::{Caller, Cluster};
use crate::fault::SourceLine;
use crate::{Fault, FaultKind, Launch};

const WAITS_SHOWN: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaited {
    /// Of the mbarrier at this address of the warp's own block.
    Phase {
        object: u32,
        parity: bool,
    },
    Cluster,
}

pub(super) type Wait = (Awaited, Location);

impl Cluster {
    pub(super) fn note_test(&mut self, caller: &Caller<'_>, awaited: Awaited, has_passed: bool) {
        let wait = &mut self.blocks[caller.rank as usize].waits[caller.thread() as usize / WARP_SIZE];
        if !has_passed {
            *wait = Some((awaited, caller.location));
            return;
        }
        wait.take_if(|(earlier, _)| *earlier == awaited);
        self.activity += 1;
    }

    /// An engine's deadlock, in the words of the barriers here if any warp waits for one of them.
    pub(super) fn explain(&self, launch: &Launch<'_>, deadlock: Fault) -> Fault {
        let mut found: Vec<(usize, Wait, u32)> = Vec::new();
        for (rank, member) in self.blocks.iter().enumerate().filter(|(_, member)| !member.has_exited) {
            for &wait in member.waits.iter().flatten() {
                match found.iter_mut().find(|other| (other.0, other.1) == (rank, wait)) {
                    Some((.., warps)) => *warps += 1,
                    None => found.push((rank, wait, 1)),
                }
            }
        }
        // Those at the cluster's barrier usually wait for the others.
        found.sort_by_key(|(_, (awaited, _), _)| *awaited == Awaited::Cluster);
        let describe = |&(rank, (awaited, location), warps): &(usize, Wait, u32)| {
            let block = if self.blocks.len() > 1 { format!(" of the block of rank {rank}") } else { String::new() };
            let who = if warps == 1 { format!("1 warp{block} waits") } else { format!("{warps} warps{block} wait") };
            let line = SourceLine::of(launch.kernel.ir(), location);
            format!("{who} ({line}) {}", self.describe(launch, rank, awaited))
        };
        let Some(&(_, (_, location), _)) = found.first() else { return deadlock };
        let waits = found.iter().take(WAITS_SHOWN).map(describe).collect::<Vec<_>>().join("; ");
        let fault = Fault::new(FaultKind::Deadlock { waits }, launch.kernel).at_line(launch.kernel, location);
        fault.in_block(launch.block_position(self.first_block + found[0].0 as u64))
    }

    fn describe(&self, launch: &Launch<'_>, rank: usize, awaited: Awaited) -> String {
        let Awaited::Phase { object, parity } = awaited else {
            let (arrived, live) = (self.barrier.arrived, self.barrier.live);
            return format!("at the cluster barrier, where {arrived} of {live} threads have arrived");
        };
        let kernel = launch.kernel.ir();
        let name = match kernel.shared_variables.iter().find(|each| object.wrapping_sub(each.offset) < each.bytes) {
            Some(variable) => format!("byte {} of `{}`", object - variable.offset, variable.name.escape_debug()),
            None => {
                format!("byte {} of dynamic shared memory", object.wrapping_sub(kernel.dynamic_shared_offset) as i32)
            }
        };
        let State { pending, expected, bytes, .. } = State::at(self.blocks[rank].shared.first().plus(object.into()));
        let bytes = match bytes {
            0 => String::new(),
            1.. => format!(" and {bytes} bytes"),
            _ => format!(" and has had {} bytes more than it expects", -bytes),
        };
        format!(
            "for parity {} of the mbarrier at {name}, which lacks {pending} of {expected} arrivals{bytes}",
            u8::from(parity)
        )
    }
}
