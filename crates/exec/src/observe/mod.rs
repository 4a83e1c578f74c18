//! What an engine shows of a launch, to the checker or the profiler.
//!
//! Events name blocks, warps, lanes, generic addresses and the IR's [sites](cardless_ptx::ir::Site), and nothing that
//! belongs to one engine. Each host thread of a launch has an [`Observer`] of its own. The interpreter shows it
//! everything. Compiled code shows it the starts and ends of blocks, bulk copies, and the [probes] that it asked for.

mod both;
mod probes;
mod undefined;

use std::ops::Range;

use cardless_ptx::ir::{Location, Service, TextureOp, WARP_SIZE};

pub(crate) use self::both::Both;
pub(crate) use self::probes::{Probed, Values, Wanted};
pub(crate) use self::undefined::{DEFINED, Taint, Undefined};
use crate::lanes::{LaneMask, Lanes};
use crate::{Fault, FaultKind, Kernel};

/// Some lanes of a warp, at an instruction. An event of a whole block has only `block`.
#[derive(Clone, Copy, Default)]
pub(crate) struct At {
    /// Linear, in the grid.
    pub(crate) block: u64,
    pub(crate) warp: usize,
    pub(crate) lanes: LaneMask,
    pub(crate) location: Location,
}

impl At {
    pub(crate) fn block(block: u64) -> Self {
        Self { block, ..Self::default() }
    }

    /// A lane's linear index in the block.
    pub(crate) fn thread(self, lane: usize) -> u32 {
        (self.warp * WARP_SIZE + lane) as u32
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Event<'e> {
    BlockStarted,
    /// The block has had a turn, in which it may have changed memory.
    BlockRan,
    BlockEnded,
    /// What the observer has seen so far will be run again, and shown to another.
    Abandoned,
    /// The warp has arrived at the barrier of this number.
    Arrived(usize),
    /// A barrier lets the warps of a mask go on.
    BarrierCompleted {
        barrier: usize,
        waiters: u32,
        whole_block: bool,
    },
    /// The lanes have met in a warp operation, each with its own mask of `members`.
    Met {
        live: LaneMask,
        members: &'e Lanes,
    },
    /// Of memory, or of a proxy.
    Fence,
    /// Something has happened to an asynchronous copy or a barrier during the lane's instruction.
    Cluster(&'e crate::cluster::Event),
    /// An asynchronous operation, or one on an mbarrier or the cluster's barrier, is done in all lanes.
    Performed {
        operands: &'e [Lanes],
        results: &'e [Lanes],
    },
    /// A volatile or atomic read of these addresses has given its values.
    Polled(&'e Lanes),
    /// All lanes have stored this one element at one address.
    StoredUniform {
        address: u64,
        value: u64,
    },
    /// Registers with this taint have been stored, as element `element` of the vectors at `addresses`.
    StoredUndefined {
        addresses: &'e Lanes,
        element: u32,
        taint: &'e Taint,
    },
    /// Values with this taint decide a branch, form an address, or leave the thread.
    Used(&'e Taint),
    /// A service, such as `printf`, reads this byte for the lane.
    ByteUsed(u64),
    /// The lane's access would end the launch with `fault`, and has been left out.
    Refused {
        address: u64,
        fault: &'e Fault,
    },
    /// The lanes have called a function, whose frame starts at these local addresses.
    FramesStarted {
        starts: &'e [u32; WARP_SIZE],
        bytes: u32,
    },
    /// The lanes access local memory outside every frame of their calls.
    OutsideFrames(&'e Lanes),
}

pub(crate) trait LaunchObserver: Sync {
    /// An observer for some blocks that this thread will run. It hands in what it saw when it is dropped.
    fn observer(&self, is_compiled: bool) -> Box<dyn Observer + '_>;

    /// Whether the launch should end now.
    fn has_seen_enough(&self) -> bool {
        false
    }

    /// Why compiled code would not show it enough, if it would not.
    fn needs_interpreter(&self) -> Option<&'static str> {
        None
    }

    /// The launch's kernel without its probes, if those are only for compiled code.
    fn unprobed(&self) -> Option<&Kernel> {
        None
    }
}

pub(crate) trait Observer {
    fn notify(&mut self, at: At, event: Event<'_>);

    /// The lanes have reached the probe of this number. False ends the run of blocks, which its guard must take back.
    fn reach(&mut self, at: At, probe: u32, operands: &[Values<'_>]) -> bool;

    fn guard(&mut self) -> Option<&mut dyn Guard> {
        None
    }
}

/// An observer that an engine consults before it touches memory.
pub(crate) trait Guard {
    /// Comes before an access that would not fault on the card. Says whether a load may give undefined bytes.
    ///
    /// A store happens here: `store` is called for each lane once, while no other thread checks the same bytes, and
    /// gives those of the lanes that changed them.
    fn access(&mut self, at: At, addresses: &Lanes, store: &mut dyn FnMut(LaneMask) -> LaneMask) -> bool;

    /// What is undefined in element `element` of the vectors that have just been loaded.
    fn loaded(&mut self, at: At, addresses: &Lanes, element: u32) -> Taint;

    /// The taint that `wgmma` has added to each register of an accumulator that it is completing, if any.
    fn sums(&mut self, at: At, accumulator: u16, registers: usize) -> Option<Vec<Taint>>;

    /// Comes before a texture or surface instruction. Gives the taint of its results, if they have any.
    fn texture(&mut self, at: At, op: TextureOp, operands: &[Lanes]) -> Option<Box<Taint>>;

    /// Performs a service in the engine's place, or gives `None`.
    fn service(&mut self, at: At, service: Service, operands: [u64; 4]) -> Option<Result<u64, FaultKind>>;

    /// Whether other blocks should have a turn after the fence that this one has just passed.
    fn should_yield(&mut self, at: At) -> bool;

    /// After compiled code has stopped with `claimed` as its blocks: undoes those that have not ended, and gives all
    /// that are left to run.
    fn take_back(&mut self, claimed: Range<u64>) -> Vec<Range<u64>>;

    /// A count that grows whenever memory that the block polls may have changed. `None` if that can happen unseen.
    fn activity(&mut self, at: At) -> Option<u64>;
}
