//! Copies that take effect after their instruction, and the barriers that tell of them.
//!
//! Every address here is a generic `B64`. A copy that completes with a [`Group`] has 0 for its mbarrier.

use super::rare::{Format, Operation};
use super::{AtomicOp, BinaryOp, RareOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AsyncOp {
    /// `[to, from, B32 bytes of source] -> []`: `cp.async`, in [`Group::Copies`]. Zeros make up for a short source.
    Copy { bytes: u8 },
    /// `[to, from, mbarrier, B32 mask of ranks, B32 bytes] -> []`: `cp.async.bulk` and `cp.reduce.async.bulk`.
    Bulk(Transfer, Option<Reduction>),
    /// `[shared, tensor map, mbarrier, B32 mask of ranks, B32 coordinates..., B32 im2col offsets...] -> []`
    Tensor(Transfer, TensorAccess),
    /// `[to, mbarrier, elements...] -> []`: `st.async` and `red.async`, with elements of this many bytes.
    Store(u8, Option<Reduction>),
    /// `[mbarrier] -> []`: arrives once the thread's earlier [`Self::Copy`]s are done. Unless it is `expected`, it
    /// first adds itself to the pending arrivals.
    ArriveAfterCopies { expected: bool },
    /// `[] -> []`: closes the thread's open group.
    Commit(Group),
    /// `[B32 count] -> []`: completes all but that many of the thread's latest groups, or only reads their sources.
    Wait { group: Group, sources_only: bool },
}

/// Each thread has two queues of groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    Copies,
    Bulk,
}

/// Where a bulk copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    /// Its bytes count on an mbarrier.
    ToShared,
    /// To the same place, and the same mbarrier, in each block of the mask.
    Multicast,
    /// In [`Group::Bulk`].
    ToGlobal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorAccess {
    pub rank: u8,
    pub is_im2col: bool,
    /// The map gives the type.
    pub reduce: Option<Reducer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Add,
    Min,
    Max,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
}

/// The type of what a copy combines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Unsigned(u8),
    Signed(u8),
    Float(Format),
    /// Single precision whose subnormals count as zero.
    FlushedFloat,
}

impl Scalar {
    pub const fn bytes(self) -> u8 {
        match self {
            Self::Unsigned(bytes) | Self::Signed(bytes) => bytes,
            Self::Float(Format::F16 | Format::BF16) => 2,
            Self::Float(Format::F64) => 8,
            Self::Float(_) | Self::FlushedFloat => 4,
        }
    }
}

/// An atomic update of each element at the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub reducer: Reducer,
    pub scalar: Scalar,
}

impl Reduction {
    /// `None` if the card has no such reduction.
    pub fn atomic(self) -> Option<AtomicOp> {
        use {Reducer::*, Scalar::*};
        let half = |operation, format| Some(AtomicOp::Rare(RareOp::half_atomic(operation, format, false)));
        Some(AtomicOp::Binary(match (self.reducer, self.scalar) {
            (Add, Float(format @ (Format::F16 | Format::BF16))) => return half(Operation::Add, format),
            (Min, Float(format @ (Format::F16 | Format::BF16))) => return half(Operation::Min, format),
            (Max, Float(format @ (Format::F16 | Format::BF16))) => return half(Operation::Max, format),
            (Add, FlushedFloat) => return Some(AtomicOp::FlushingAdd),
            (Add, Float(Format::F64)) => return Some(AtomicOp::SignallingAdd),
            (Increment, Unsigned(4)) => return Some(AtomicOp::Increment),
            (Decrement, Unsigned(4)) => return Some(AtomicOp::Decrement),
            (Add, Float(_)) => BinaryOp::FloatAdd,
            (Add, Unsigned(4 | 8) | Signed(4)) => BinaryOp::Add,
            (Min, Unsigned(4 | 8)) => BinaryOp::MinUnsigned,
            (Max, Unsigned(4 | 8)) => BinaryOp::MaxUnsigned,
            (Min, Signed(4 | 8)) => BinaryOp::MinSigned,
            (Max, Signed(4 | 8)) => BinaryOp::MaxSigned,
            (And, Unsigned(4 | 8) | Signed(4)) => BinaryOp::And,
            (Or, Unsigned(4 | 8) | Signed(4)) => BinaryOp::Or,
            (Xor, Unsigned(4 | 8) | Signed(4)) => BinaryOp::Xor,
            _ => return None,
        }))
    }
}

/// The first operand of each is the address of the mbarrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MbarrierOp {
    /// `[B32 arrivals in each phase] -> []`
    Init,
    /// `[] -> []`
    Invalidate,
    /// `[B32 arrivals, B32 bytes to expect] -> B64`: the state that it found. If it `drops`, later phases expect
    /// that many fewer.
    Arrive { drops: bool },
    /// `[B32 bytes] -> []`
    ExpectBytes,
    /// `[B32 bytes] -> []`
    CompleteBytes,
    /// `[B32 parity] -> Pred`: whether the latest phase of that parity is over. It never waits; a loop around it does.
    Test,
}

/// The fields of an mbarrier's 64 bits, which are also the state that an arrival returns.
pub mod mbarrier {
    /// The width of the arrivals still pending, which come first, and of those expected in each phase, which follow.
    pub const COUNT_BITS: u32 = 20;
    /// The parity of the phase.
    pub const PHASE_BIT: u32 = 40;
    /// The rest: the bytes still pending, which may be negative for a while.
    pub const BYTES_SHIFT: u32 = 41;
}

/// The barrier of a whole cluster, which counts threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClusterOp {
    /// `[] -> []`. It releases to the cluster, unless it is relaxed.
    Arrive { releases: bool },
    /// `[] -> Pred`: whether all have arrived where this thread last did. If so, it acquires.
    Test,
    /// `[] -> []`: the thread exits next, and the barrier stops expecting it.
    Leave,
}

/// A way to memory that is not ordered with plain accesses without a fence of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Proxy {
    /// `[] -> []`: other addresses of the same bytes.
    Alias,
    /// `[] -> []`: bulk copies and `wgmma`, in these kinds of memory.
    Async { global: bool, shared: bool },
    /// `[] -> []`: the thread's writes to tensor maps.
    TensorMapRelease,
    /// `[B64 generic address] -> []`: the tensor map that later copies use.
    TensorMapAcquire,
}
