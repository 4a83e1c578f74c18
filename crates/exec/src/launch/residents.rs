//! How many blocks one thread holds at once.
//!
//! Usually one. When all of a thread's blocks wait, it takes on more, which is how the blocks of a cooperative launch
//! come to be resident together.

use std::ptr::NonNull;
use std::time::{Duration, Instant};

use super::Worker;
use crate::Fault;
use crate::cluster::{Clusters, Seat};

/// What an H100 holds at once. No correct kernel needs more resident.
const MAX_RESIDENT_WARPS: usize = 132 * 64;
/// How long blocks wait for those of other threads, before this thread takes on later ones.
const PATIENCE: Duration = Duration::from_millis(2);
/// How long busy blocks run, before this thread suspects a wait that it cannot recognise.
const PATIENCE_WHEN_BUSY: Duration = Duration::from_millis(200);
/// How long a wait lasts that only a time limit of its own, or a later copy, could end, before it is a deadlock.
pub(crate) const PATIENCE_BEFORE_DEADLOCK: Duration = Duration::from_secs(5);
/// A block may arrive at the grid's barrier and end without waiting, so its end is not at once a deadlock.
const PATIENCE_AT_GRID_BARRIER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    Finished,
    Progressed,
    /// Every lane is waiting, some of them by polling memory.
    Spinning,
    /// Every lane is waiting, some of them for a clock and none for memory.
    Delaying,
}

/// An engine's numbered places for blocks on one thread.
pub(crate) trait Residents {
    /// Starts block `index` of the launch in a place, which is at most one past those used so far.
    fn start(&mut self, place: usize, index: u64) -> Result<(), Fault>;

    fn take_turn(&mut self, place: usize) -> Result<Turn, Fault>;

    fn swap(&mut self, one: usize, other: usize);
}

pub(crate) trait Seats: Residents {
    /// Puts a block that has just started into its cluster, and gives its shared memory, which must stay where it is.
    fn seat(&mut self, place: usize, seat: Seat) -> NonNull<[u8]>;
}

/// Runs `clusters` to their end, and any later ones that they wait for. Most are a block that needs no other state.
#[inline]
pub(crate) fn run_in_order(
    engine: &mut impl Seats,
    worker: &Worker<'_>,
    clusters: impl Iterator<Item = u64>,
) -> Result<(), Fault> {
    let launch = worker.run.launch;
    if launch.blocks_per_cluster() > 1 || launch.kernel.needs_cluster() {
        return run_each(&mut Clusters::new(engine, worker.run), worker, clusters);
    }
    run_each(engine, worker, clusters)
}

#[inline]
fn run_each(
    residents: &mut impl Residents,
    worker: &Worker<'_>,
    mut blocks: impl Iterator<Item = u64>,
) -> Result<(), Fault> {
    while let Some(index) = blocks.next() {
        residents.start(0, index)?;
        if residents.take_turn(0)? != Turn::Finished {
            run_together(residents, worker, &mut blocks)?;
        }
        worker.run.note_finished_block();
    }
    Ok(())
}

/// Gives each of `resident` blocks a turn. Says the best that any of them did, and how many are left.
fn take_turns(residents: &mut impl Residents, resident: usize) -> Result<(Turn, usize), Fault> {
    let (mut best, mut kept) = (Turn::Delaying, 0);
    for place in 0..resident {
        let turn = residents.take_turn(place)?;
        best = best.min(turn);
        if turn != Turn::Finished {
            if kept != place {
                residents.swap(kept, place);
            }
            kept += 1;
        }
    }
    Ok((best, kept))
}

/// Runs until no block is resident, taking on more while none ends: first from `own`, then from the launch.
fn run_together(
    residents: &mut impl Residents,
    worker: &Worker<'_>,
    own: &mut impl Iterator<Item = u64>,
) -> Result<(), Fault> {
    let (run, launch) = (worker.run, worker.run.launch);
    let capacity = MAX_RESIDENT_WARPS / launch.warps_per_cluster() as usize;
    let fair_share = match launch.cooperative_workspace {
        Some(_) => (launch.cluster_count() / run.executor.threads() as u64) as usize,
        None => 0,
    };
    let (mut last_change, mut last_progress) = (Instant::now(), Instant::now());
    let mut resident = 1;
    while resident > 0 {
        let (turn, before) = take_turns(residents, resident)?;
        resident = before;
        worker.heartbeat().map_err(|kind| run.fault(kind))?;
        let now = Instant::now();
        let stuck = turn >= Turn::Spinning;
        if !stuck {
            last_progress = now;
        }
        if turn == Turn::Finished {
            run.note_finished_block();
        } else if now - last_progress > PATIENCE_AT_GRID_BARRIER {
            run.check_grid_barrier()?;
        }
        let waited_long = now - last_progress > PATIENCE;
        let overdue = now - last_change > if waited_long { PATIENCE } else { PATIENCE_WHEN_BUSY };
        // The card overlaps the delays of all the blocks that it holds.
        let may_claim = overdue || before < fair_share || turn == Turn::Delaying;
        if turn != Turn::Finished && (stuck || overdue) {
            let claimed = std::iter::from_fn(|| if may_claim { run.claim(1) } else { None }).flatten();
            let room = before.min(capacity.saturating_sub(before));
            for index in own.chain(claimed).take(room) {
                residents.start(resident, index)?;
                resident += 1;
            }
        }
        if turn == Turn::Finished || resident > before {
            last_change = now;
        } else if stuck {
            std::thread::yield_now();
        }
    }
    Ok(())
}
