//! Makes an engine's places for blocks into places for whole clusters.

use std::cell::RefCell;
use std::rc::Rc;

use cardless_ptx::ir::{Space, window};

use super::memory::Stretch;
use super::{Cluster, Member, Queues, Seat};
use crate::launch::{Residents, Run, Seats, Turn};
use crate::{BadAccess, Fault, FaultKind};

/// After so many turns of spinning with nothing new, copies that nobody waits for take effect, as they do on the card.
const PATIENCE_WITH_COPIES: u32 = 1024;
/// Some warps of a pipeline always spin, so a few turns with nothing new do not mean that the others do.
const QUIET_TURNS: u32 = 4;
/// How often each block must find itself stuck. The first time may rest on what it saw before the latest news.
const VERDICTS: u32 = 2;

pub(crate) struct Clusters<'a, R> {
    engine: &'a mut R,
    run: &'a Run<'a>,
    size: usize,
    places: Vec<Resident>,
}

#[derive(Default)]
struct Resident {
    cluster: Rc<RefCell<Cluster>>,
    /// Since the cluster's activity last changed: the turns in which all blocks spun, and how often the engine has
    /// said of each that it cannot go on by itself.
    idle_turns: u32,
    verdicts: Vec<u32>,
}

impl<'a, R: Seats> Clusters<'a, R> {
    pub(crate) fn new(engine: &'a mut R, run: &'a Run<'a>) -> Self {
        Self { engine, run, size: run.launch.blocks_per_cluster() as usize, places: Vec::new() }
    }
}

impl<R: Seats> Residents for Clusters<'_, R> {
    fn start(&mut self, place: usize, index: u64) -> Result<(), Fault> {
        self.places.resize_with(self.places.len().max(place + 1), Resident::default);
        let resident = &mut self.places[place];
        (resident.idle_turns, resident.verdicts) = (0, vec![0; self.size]);
        let cluster = &mut *resident.cluster.borrow_mut();
        cluster.events = None;
        cluster.first_block = index * self.size as u64;
        cluster.blocks.resize_with(self.size, Member::default);
        cluster.barrier.reset(self.size as u32 * self.run.launch.threads_per_block());
        for (rank, member) in (0..).zip(&mut cluster.blocks) {
            let block = place * self.size + rank as usize;
            self.engine.start(block, cluster.first_block + u64::from(rank))?;
            let shared = self.engine.seat(block, Seat { cluster: resident.cluster.clone(), rank });
            let (start, size) = (window::of_rank(rank, 0), shared.len() as u64);
            member.shared = Stretch { start, size, host: shared.cast(), is_writable: true };
            (member.has_exited, member.waits, member.near) = Default::default();
            for Queues { small, bulk } in &mut member.queues {
                small.forget_groups();
                bulk.forget_groups();
            }
        }
        Ok(())
    }

    fn take_turn(&mut self, place: usize) -> Result<Turn, Fault> {
        let Resident { cluster, idle_turns, verdicts } = &mut self.places[place];
        let (before, mut turn, mut deadlock) = (cluster.borrow().activity, Turn::Delaying, None);
        let is_live = |rank: &usize| !cluster.borrow().blocks[*rank].has_exited;
        let drain = |rank: usize| cluster.borrow_mut().drain(rank as u32).map_err(|kind| self.run.fault(kind));
        for rank in (0..self.size).filter(is_live) {
            match self.engine.take_turn(place * self.size + rank) {
                Ok(Turn::Finished) => {
                    drain(rank)?;
                    let cluster = &mut *cluster.borrow_mut();
                    cluster.blocks[rank].has_exited = true;
                    cluster.activity += 1;
                }
                Ok(other) => turn = turn.min(other),
                Err(fault) if matches!(fault.kind(), FaultKind::Deadlock { .. }) => {
                    verdicts[rank] += 1;
                    (turn, deadlock) = (turn.min(Turn::Spinning), Some(fault));
                }
                Err(fault) => return Err(if self.size > 1 { of_other_block(fault) } else { fault }),
            }
        }
        if (0..self.size).find(is_live).is_none() {
            return Ok(Turn::Finished);
        }
        *idle_turns += u32::from(turn >= Turn::Spinning);
        let is_quiet = cluster.borrow().activity == before;
        let deadlock =
            deadlock.filter(|_| is_quiet && (0..self.size).filter(is_live).all(|rank| verdicts[rank] >= VERDICTS));
        if deadlock.is_some() || *idle_turns == PATIENCE_WITH_COPIES {
            (0..self.size).try_for_each(drain)?;
        }
        let cluster = cluster.borrow();
        if cluster.activity != before {
            *idle_turns = 0;
            verdicts.fill(0);
            return Ok(Turn::Progressed);
        }
        let turn = if *idle_turns < QUIET_TURNS { Turn::Progressed } else { turn };
        deadlock.map_or(Ok(turn), |fault| Err(cluster.explain(self.run.launch, fault)))
    }

    fn swap(&mut self, one: usize, other: usize) {
        (0..self.size).for_each(|rank| self.engine.swap(one * self.size + rank, other * self.size + rank));
        self.places.swap(one, other);
    }
}

/// An address of the block's own memory that has another rank in it.
fn of_other_block(fault: Fault) -> Fault {
    match *fault.kind() {
        FaultKind::IllegalAddress(BadAccess { space: Space::Shared, operation, address, .. })
            if address >> window::RANK_SHIFT != 0 =>
        {
            let reason = format!("a {operation} of .shared::cta memory at an address outside the block's own");
            fault.with_kind(FaultKind::IllegalInstruction { reason })
        }
        _ => fault,
    }
}
