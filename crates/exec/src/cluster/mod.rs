//! What the blocks of a cluster do besides computing: asynchronous copies, mbarriers, the cluster's barrier, and each
//! other's shared memory. Both engines hand those operations to this module. A launch without clusters has clusters of
//! one block.
//!
//! A cluster stays on one host thread, so nothing here is locked. No operation waits: a kernel tests in a loop.
//!
//! A copy takes effect as late as PTX allows, so that a missing wait shows: at the wait for its group, or when a test
//! of its mbarrier would otherwise fail. What is left is done when its block ends, or has long been idle.

mod barrier;
mod copy;
mod event;
mod groups;
mod issue;
mod mbarrier;
mod memory;
mod residents;
mod small;
mod stuck;
mod tensor;
mod tile;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ptr::NonNull;
use std::rc::Rc;

use cardless_ptx::ir::{AsyncOp, Group, Location, MbarrierOp, Op, Special};
use rustc_hash::FxHashMap;

use self::barrier::ClusterBarrier;
pub(crate) use self::copy::{Piece, Source};
pub(crate) use self::event::{Event, Ticket};
use self::groups::BulkCopies;
use self::mbarrier::Signal;
use self::memory::Stretch;
pub(crate) use self::residents::Clusters;
use self::small::SmallCopies;
use self::stuck::Wait;
use crate::lanes::{LaneMask, Lanes};
use crate::{FaultKind, Launch, Operation};

#[derive(Default)]
struct Cluster {
    /// The linear index of rank 0.
    first_block: u64,
    /// By rank.
    blocks: Vec<Member>,
    barrier: ClusterBarrier,
    /// The global memory that was used last.
    recent: Stretch,
    /// Grows with everything that could end a wait.
    activity: u64,
    /// If an observer wants them, those that it has not heard of yet.
    events: Option<Vec<Event>>,
}

#[derive(Default)]
struct Member {
    shared: Stretch,
    has_exited: bool,
    /// By thread, up to the last that has copied.
    queues: Vec<Queues>,
    /// Where `cp.async` last wrote, and the last two places that it read.
    near: [Stretch; 3],
    /// By the generic address of an mbarrier of this block, what has yet to count on it, oldest first.
    signals: FxHashMap<u64, VecDeque<(Ticket, Signal)>>,
    /// By warp, the test that it last failed and has not passed since.
    waits: [Option<Wait>; 32],
}

#[derive(Default)]
struct Queues {
    /// Those of all the lanes that run with this thread, if it is their lane 0.
    small: SmallCopies,
    bulk: BulkCopies,
}

/// A block's hold on its cluster.
#[derive(Clone)]
pub(crate) struct Seat {
    cluster: Rc<RefCell<Cluster>>,
    rank: u32,
}

/// Some threads of a block, at an instruction. The lanes' threads have consecutive numbers.
#[derive(Clone, Copy)]
pub(crate) struct Threads<'a> {
    pub(crate) launch: &'a Launch<'a>,
    /// That of lane 0.
    pub(crate) first: u32,
    pub(crate) lanes: LaneMask,
    pub(crate) location: Location,
}

/// Hears of each event, with its lane.
type Listener<'a> = &'a mut dyn FnMut(usize, &Event);

/// One thread at an instruction.
#[derive(Clone, Copy)]
struct Caller<'a> {
    launch: &'a Launch<'a>,
    rank: u32,
    /// The thread of lane 0.
    first: u32,
    location: Location,
    operands: &'a [Lanes],
    lanes: LaneMask,
    lane: usize,
}

impl Caller<'_> {
    fn operand(&self, index: usize) -> u64 {
        self.operands[index][self.lane]
    }

    fn thread(&self) -> u32 {
        self.first + self.lane as u32
    }

    fn lanes_agree(&self) -> bool {
        let differing = |row: &Lanes| self.lanes & LaneMask::where_true(|lane| row[lane] != row[self.lane]);
        self.operands.iter().all(|row| differing(row).is_empty())
    }
}

/// A kernel that names distributed shared memory reads its rank.
pub(crate) fn is_needed_for(op: Op) -> bool {
    matches!(op, Op::Async(_) | Op::Mbarrier(..) | Op::Cluster(_) | Op::Special(Special::ClusterRank))
}

impl Seat {
    /// A fault comes with its lane.
    pub(crate) fn perform(
        &self,
        op: Op,
        Threads { launch, first, lanes, location }: Threads<'_>,
        operands: &[Lanes],
        results: &mut [Lanes],
        mut observe: Option<Listener<'_>>,
    ) -> Result<(), (usize, FaultKind)> {
        let cluster = &mut *self.cluster.borrow_mut();
        if observe.is_some() {
            cluster.events.get_or_insert_default();
        }
        let leader = Caller { launch, rank: self.rank, first, location, operands, lanes, lane: lanes.first() };
        if cluster.perform_together(&leader, op, results)? {
            return Ok(());
        }
        let (mut previous, is_test) = (None, matches!(op, Op::Mbarrier(MbarrierOp::Test, ..)));
        for lane in lanes {
            let caller = Caller { lane, ..leader };
            let value = match (op, previous) {
                (_, Some((other, value))) if is_test && operands.iter().all(|each| each[lane] == each[other]) => {
                    Ok(value)
                }
                (Op::Async(op), _) => cluster.start(&caller, op).map(|()| 0),
                (Op::Mbarrier(op, ..), _) => cluster.mbarrier(&caller, op),
                (Op::Cluster(op), _) => cluster.meet(&caller, op).map(u64::from),
                _ => unreachable!("{op:?} is an engine's to do"),
            };
            if let (Some(observe), Some(events)) = (&mut observe, &mut cluster.events) {
                events.drain(..).for_each(|event| observe(lane, &event));
            }
            let value = value.map_err(|kind| (lane, kind))?;
            results.iter_mut().for_each(|result| result[lane] = value);
            previous = Some((lane, value));
        }
        Ok(())
    }

    pub(crate) fn rank(&self) -> u32 {
        self.rank
    }

    /// The shared memory of the block of this rank, for an access that starts at `offset`. It stays where it is until
    /// the whole cluster has ended.
    pub(crate) fn shared_memory(
        &self,
        (rank, offset): (u32, u32),
        operation: Operation,
    ) -> Result<NonNull<[u8]>, FaultKind> {
        let cluster = &mut *self.cluster.borrow_mut();
        cluster.activity += u64::from(rank != self.rank && operation != Operation::Read);
        cluster.shared_memory(self.rank, (rank, offset), operation).map(Stretch::bytes)
    }
}

impl Cluster {
    /// Does the operation for all lanes at once if it can, and says whether it did.
    fn perform_together(
        &mut self,
        leader: &Caller<'_>,
        op: Op,
        results: &mut [Lanes],
    ) -> Result<bool, (usize, FaultKind)> {
        // An observer hears of each lane's part in an mbarrier.
        let (lanes, is_observed) = (leader.lanes, self.events.is_some());
        let (agree, in_leader) = (|| !is_observed && leader.lanes_agree(), |kind| (leader.lane, kind));
        match op {
            Op::Async(AsyncOp::Copy { bytes }) => self.copy_small(leader, bytes)?,
            Op::Async(AsyncOp::Commit(Group::Copies)) => self.small_copies(leader).commit(lanes),
            Op::Async(AsyncOp::Wait { group: Group::Copies, .. }) => {
                self.small_copies(leader).wait(lanes, leader.operand(0) as usize)
            }
            Op::Async(AsyncOp::ArriveAfterCopies { expected }) if agree() => {
                self.arrive_after_copies(leader, lanes, expected).map_err(in_leader)?
            }
            Op::Mbarrier(MbarrierOp::Arrive { drops: false }, ..) if leader.operand(2) == 0 && agree() => {
                self.arrive_together(leader, results).map_err(in_leader)?
            }
            Op::Mbarrier(MbarrierOp::Test, ..) if agree() => {
                let value = self.mbarrier(leader, MbarrierOp::Test).map_err(in_leader)?;
                results.iter_mut().for_each(|result| result.fill(value));
            }
            _ => return Ok(false),
        }
        self.activity += u64::from(matches!(op, Op::Async(_)));
        Ok(true)
    }

    fn queues(&mut self, rank: u32, thread: u32) -> &mut Queues {
        let (queues, thread) = (&mut self.blocks[rank as usize].queues, thread as usize);
        if thread >= queues.len() {
            queues.resize_with(thread + 1, Queues::default);
        }
        &mut queues[thread]
    }

    /// The card lets writes to a block that has exited pass, and only the checker objects.
    fn shared_memory(&self, own: u32, (rank, offset): (u32, u32), operation: Operation) -> Result<Stretch, FaultKind> {
        let reason = match self.blocks.get(rank as usize) {
            Some(member) if member.has_exited && operation == Operation::Read => {
                format!("the shared memory of the block of rank {rank}, which has exited")
            }
            Some(member) if rank != own && u64::from(offset) >= member.shared.size => {
                format!("address {offset:#x} of the block of rank {rank}, past its shared memory")
            }
            Some(member) => return Ok(member.shared),
            None => format!("the shared memory of rank {rank}, in a cluster of {} blocks", self.blocks.len()),
        };
        Err(FaultKind::AbsentBlock { reason })
    }

    /// Completes everything that is pending in a block.
    fn drain(&mut self, rank: u32) -> Result<(), FaultKind> {
        let member = &mut self.blocks[rank as usize];
        for Queues { small, bulk } in &mut member.queues {
            self.activity += u64::from(small.drain() | bulk.drain());
        }
        let mut objects: Vec<u64> = member.signals.keys().copied().collect();
        objects.sort_unstable();
        for object in objects {
            while self.deliver_next(object)? {}
        }
        Ok(())
    }
}
