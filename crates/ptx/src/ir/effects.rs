//! What each operation does besides giving its results. Passes, engines and the checker all ask here.

use std::ops::BitOr;

use super::{
    Access, AsyncOp, BarrierOp, ClusterOp, Group, MbarrierOp, Op, Order, PhaseOp, Scope, Service, Space, Special,
    TextureOp, Transfer, WarpOp, WgmmaOp,
};

/// A set of kinds of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memories(u8);

impl Memories {
    pub const NONE: Self = Self(0);
    /// With textures and surfaces.
    pub const GLOBAL: Self = Self(1);
    /// The block's own.
    pub const SHARED: Self = Self(2);
    /// The shared memory of the cluster's other blocks.
    pub const REMOTE: Self = Self(4);
    pub const LOCAL: Self = Self(8);
    pub const PARAMETER: Self = Self(16);
    pub const CLUSTER: Self = Self(Self::SHARED.0 | Self::REMOTE.0);
    /// What other blocks can touch too.
    pub const OUTSIDE_BLOCK: Self = Self(Self::GLOBAL.0 | Self::REMOTE.0);
    pub const ALL: Self = Self(31);

    #[inline]
    pub const fn of(space: Space) -> Self {
        match space {
            Space::Global => Self::GLOBAL,
            Space::Shared => Self::SHARED,
            Space::Local => Self::LOCAL,
            Space::Parameter => Self::PARAMETER,
            Space::Generic => Self::ALL,
        }
    }

    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Memories {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// For whom an operation may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waits {
    Never,
    /// For nobody in particular: it lets other threads run.
    Turn,
    /// For the lanes of its mask.
    Warp,
    /// For other warps of the block.
    Block,
}

/// The most that an operation can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    pub reads: Memories,
    pub writes: Memories,
    /// How it orders the thread's other accesses, for the threads within `scope`.
    pub order: Order,
    pub scope: Scope,
    /// It reads and writes at some later time, when another operation completes it.
    pub is_deferred: bool,
    pub waits: Waits,
    /// It depends on which other lanes of the warp run it.
    pub sees_lanes: bool,
    pub reads_clock: bool,
    /// It reads or changes state that is no memory: the stack pointer, a barrier, a queue of copies, the console.
    pub has_state: bool,
    pub may_fault: bool,
}

impl Effects {
    /// The same operands give the same results anywhere in a thread.
    pub const PURE: Self = Self {
        reads: Memories::NONE,
        writes: Memories::NONE,
        order: Order::Weak,
        scope: Scope::Block,
        is_deferred: false,
        waits: Waits::Never,
        sees_lanes: false,
        reads_clock: false,
        has_state: false,
        may_fault: false,
    };
    const STATEFUL: Self = Self { has_state: true, ..Self::PURE };
    const ANYTHING: Self = Self {
        order: Order::Sequential,
        scope: Scope::System,
        waits: Waits::Block,
        sees_lanes: true,
        reads_clock: true,
        has_state: true,
        ..Self::touching(Memories::ALL, Memories::ALL)
    };

    #[inline]
    const fn touching(reads: Memories, writes: Memories) -> Self {
        Self { reads, writes, may_fault: true, ..Self::PURE }
    }

    #[inline]
    const fn ordered(self, order: Order, scope: Scope) -> Self {
        Self { order, scope, ..self }
    }

    #[inline]
    const fn of_access(access: Access, reads: bool, writes: bool) -> Self {
        let (memory, none) = (Memories::of(access.space), Memories::NONE);
        Self::touching(if reads { memory } else { none }, if writes { memory } else { none })
            .ordered(access.order, access.scope)
    }

    #[inline]
    pub fn is_pure(self) -> bool {
        self == Self::PURE
    }

    /// Whether it may be left out when nothing uses its results.
    #[inline]
    pub fn is_removable(self) -> bool {
        Self { reads: Memories::NONE, reads_clock: false, ..self }.is_pure()
    }
}

impl Op {
    #[inline]
    pub fn effects(self) -> Effects {
        let (none, pure, stateful) = (Memories::NONE, Effects::PURE, Effects::STATEFUL);
        match self {
            Self::Move
            | Self::Unary(_)
            | Self::Binary(_)
            | Self::Compare(_)
            | Self::Select
            | Self::Fma
            | Self::FunnelLeft
            | Self::Convert { .. }
            | Self::Rare(_) => pure,

            Self::Special(Special::Clock | Special::GlobalTimer) => Effects { reads_clock: true, ..pure },
            Self::Special(_) | Self::Address(_) | Self::FrameAddress => pure,
            Self::StackPointer => stateful,
            Self::SetStackPointer | Self::Trap => Effects { may_fault: true, ..stateful },

            Self::Load(access) => Effects::of_access(access, true, false),
            Self::Store(access) => Effects::of_access(access, false, true),
            Self::Atomic(access, _) => Effects::of_access(access, true, true),
            Self::Fence(order, scope) => pure.ordered(order, scope),
            Self::ProxyFence(_, scope) => stateful.ordered(Order::Weak, scope),
            Self::Async(op) => op.effects(),
            Self::Mbarrier(op, order, scope) => op.effects().ordered(order, scope),

            Self::Warp(op) => op.effects(),
            Self::Wgmma(op) => op.effects(),
            Self::Barrier(BarrierOp::Sync | BarrierOp::Count | BarrierOp::Warpgroup) => {
                Effects { waits: Waits::Block, order: Order::AcquireRelease, ..stateful }
            }
            // A barrier counts whole warps.
            Self::Barrier(BarrierOp::Arrive) => Effects { waits: Waits::Warp, order: Order::Release, ..stateful },
            Self::Cluster(ClusterOp::Arrive { releases: true }) => stateful.ordered(Order::Release, Scope::Cluster),
            Self::Cluster(ClusterOp::Arrive { releases: false } | ClusterOp::Leave) => {
                stateful.ordered(Order::Relaxed, Scope::Cluster)
            }
            Self::Cluster(ClusterOp::Test) => stateful.ordered(Order::Acquire, Scope::Cluster),

            Self::Texture(op) => op.effects(),
            // A texture does not change under the launch that samples it.
            Self::TextureField(_) | Self::LoadTexel { .. } => pure,

            Self::Call(_) | Self::CallIndirect => Effects::ANYTHING,
            Self::Service(Service::Printf | Service::AssertFail | Service::Runtime) => {
                Effects { has_state: true, ..Effects::touching(Memories::ALL, none) }
            }
            Self::Service(Service::NextReplica) => stateful,
            Self::Service(Service::Malloc | Service::Free) => Effects { may_fault: true, ..stateful },
            Self::Probe(_) => Effects { sees_lanes: true, may_fault: true, ..stateful },
            Self::Sleep | Self::Yield | Self::Phase(PhaseOp::Delay | PhaseOp::Cut) => {
                Effects { waits: Waits::Turn, ..pure }
            }
            Self::Phase(PhaseOp::Restore { .. }) => Effects { reads: Memories::LOCAL, ..pure },
            Self::Phase(PhaseOp::Save { .. } | PhaseOp::Suspend { .. } | PhaseOp::BarrierCount) => stateful,
        }
    }
}

impl WarpOp {
    fn effects(self) -> Effects {
        let meeting = Effects { waits: Waits::Warp, sees_lanes: true, ..Effects::PURE };
        match self {
            Self::ActiveMask => Effects { waits: Waits::Never, ..meeting },
            Self::Sync => Effects { order: Order::AcquireRelease, ..meeting },
            Self::Shuffle | Self::Ballot | Self::Match | Self::Reduce(_) | Self::Matrix(_) => meeting,
        }
    }
}

impl WgmmaOp {
    fn effects(self) -> Effects {
        let queued = Effects { sees_lanes: true, ..Effects::STATEFUL };
        match self {
            Self::Issue(_) => Effects { reads: Memories::SHARED, is_deferred: true, may_fault: true, ..queued },
            Self::Complete { .. } => Effects { reads: Memories::SHARED, ..queued },
            Self::Commit | Self::Wait { .. } | Self::Fence => queued,
        }
    }
}

impl TextureOp {
    fn effects(self) -> Effects {
        let (global, none) = (Memories::GLOBAL, Memories::NONE);
        match self {
            Self::Fetch(_) | Self::Query(_) => Effects { reads: global, ..Effects::PURE },
            Self::SurfaceLoad(_) | Self::SurfaceQuery(_) => Effects::touching(global, none),
            Self::SurfaceStore(_) => Effects::touching(none, global),
            Self::SurfaceReduce(..) => Effects::touching(global, global).ordered(Order::Relaxed, Scope::Device),
        }
    }
}

impl AsyncOp {
    fn effects(self) -> Effects {
        let (global, shared, cluster) = (Memories::GLOBAL, Memories::SHARED, Memories::CLUSTER);
        let touching = |reads, writes| Effects { has_state: true, ..Effects::touching(reads, writes) };
        let later = |reads, writes| Effects { is_deferred: true, ..touching(reads, writes) };
        match self {
            Self::Copy { .. } => later(global, shared),
            Self::Bulk(transfer, _) | Self::Tensor(transfer, _) => {
                let sources = global | cluster | Memories::PARAMETER;
                later(sources, if transfer == Transfer::ToGlobal { global } else { cluster })
            }
            Self::Store(..) => later(cluster, cluster),
            Self::ArriveAfterCopies { .. } => later(shared, shared),
            Self::Commit(_) => Effects::STATEFUL,
            Self::Wait { group: Group::Copies, .. } => touching(global, shared),
            Self::Wait { group: Group::Bulk, .. } => touching(shared, global),
        }
    }
}

impl MbarrierOp {
    /// Any of them may complete the copies that count on the mbarrier, which write only its block's memory.
    fn effects(self) -> Effects {
        let memory = match self {
            Self::Init | Self::Invalidate | Self::Test => Memories::SHARED,
            Self::Arrive { .. } | Self::ExpectBytes | Self::CompleteBytes => Memories::CLUSTER,
        };
        Effects { has_state: true, ..Effects::touching(memory, memory) }
    }
}
