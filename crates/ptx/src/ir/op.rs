//! The operations, with the operands and results of each. [`super::evaluate`] defines the pure ones to the bit, and
//! [`Op::effects`] says what the others do.

use super::segments::{Curve, Part};
use super::{
    Access, AsyncOp, AtomicOp, ClusterOp, FunctionId, MatrixOp, MbarrierOp, Order, Proxy, RareOp, Scope, TextureOp,
    Type, VariableId, WgmmaOp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `[a] -> a`
    Move,
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `[a, b] -> Pred`
    Compare(Comparison),
    /// `[Pred, a, b] -> a or b`
    Select,
    /// `[a, b, c] -> a * b + c` in floats, rounded once.
    Fma,
    /// `[high, low, amount] ->` the upper word of `high:low << (amount % 32)`, all `B32`.
    FunnelLeft,
    /// Integer to `F32` or `F64`, to nearest; those to integer, toward zero and saturating; `F32` to and from `F64` and
    /// `F16`, to nearest. No other pair is allowed.
    Convert {
        from: Number,
        to: Number,
    },
    /// A pure operation that is not worth vectorising: compiled code calls it for each lane.
    Rare(RareOp),

    /// `[] -> B32`, or `B64` for the clocks and the grid's id.
    Special(Special),
    /// `[] -> B64`: the device address of a global or constant variable, or the handle of a texture or surface reference.
    Address(VariableId),
    /// `[] -> B32`: the local address of this activation's frame.
    FrameAddress,
    /// `[] -> B32`: the first free local address. The stack grows upward, and a return gives back what the callee took.
    StackPointer,
    /// `[B32] -> []`. Past the stack limit it is a fault.
    SetStackPointer,

    /// `[address] -> elements`, zero-extended to `B32`, or `B64` for 8 bytes. The whole vector must be aligned.
    Load(Access),
    /// `[address, elements...] -> []`
    Store(Access),
    /// `[address, value] -> old value`, with the expected value last for a compare-and-exchange. A reduction has no
    /// result. For 128 bits, each value is two `B64`, low first.
    Atomic(Access, AtomicOp),
    Fence(Order, Scope),
    /// The engines have one way to memory, so only the checker heeds it.
    ProxyFence(Proxy, Scope),
    Async(AsyncOp),
    Mbarrier(MbarrierOp, Order, Scope),

    Warp(WarpOp),
    Wgmma(WgmmaOp),
    /// `[B32 barrier, B32 thread count or 0 for the whole block, ...]`
    Barrier(BarrierOp),
    Cluster(ClusterOp),
    Texture(TextureOp),
    /// `[B64 handle] -> B32`: one of the numbers that describe a texture to an inlined fetch. Only the JIT meets it.
    TextureField(u8),
    /// `[B64 handle, B32 byte offset] -> B32`, or `B64` for 8 bytes: an unchecked, possibly unaligned load from a
    /// texture's memory, which must be in bounds in inactive lanes too. Only the JIT meets it.
    LoadTexel {
        bytes: u8,
    },

    /// `[words...] -> words`
    Call(FunctionId),
    /// `[B64 function pointer, words...] -> words`. A pointer to no function is a fault.
    CallIndirect,
    Service(Service),
    /// Lets other threads run: `nanosleep`.
    Sleep,
    /// Comes before each test of an mbarrier or of the cluster's barrier. Compiled code always suspends here, so that
    /// what follows a wait is compiled once.
    Yield,
    /// `[operands...] -> []`: shows them, and the lanes that come here, to whoever added it to the kernel.
    Probe(u32),
    /// Faults the launch.
    Trap,
    /// Made by the pass that splits a kernel at its barriers. Only the JIT meets it.
    Phase(PhaseOp),
}

impl Op {
    /// Whether [`super::evaluate`] gives the one result from the operands alone.
    pub const fn is_arithmetic(self) -> bool {
        matches!(
            self,
            Self::Move
                | Self::Unary(_)
                | Self::Binary(_)
                | Self::Compare(_)
                | Self::Select
                | Self::Fma
                | Self::FunnelLeft
                | Self::Convert { .. }
                | Self::Rare(_)
        )
    }

    /// The result type of an arithmetic operation, from the type of its last operand for a select, else its first.
    pub const fn result_type(self, operand: Type) -> Type {
        match self {
            Self::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend) | Self::Binary(BinaryOp::Join) => Type::B64,
            Self::Unary(UnaryOp::Low | UnaryOp::High) => Type::B32,
            Self::Compare(_) => Type::Pred,
            Self::Convert { to, .. } => to.storage(),
            Self::Rare(op) => op.result_type(),
            _ => operand,
        }
    }
}

/// Float operations are single precision on `B32` and double on `B64`, and round to nearest. In single precision every
/// NaN result is [`super::CANONICAL_NAN`]; in double precision a NaN operand comes through, made quiet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Also on predicates.
    Not,
    /// The result has the operand's type, as does that of `LeadingZeros`.
    CountOnes,
    LeadingZeros,
    ReverseBits,
    /// `B32 -> B64`
    ZeroExtend,
    SignExtend,
    /// `B64 -> B32`
    Low,
    High,
    FloatNegate,
    FloatAbs,
    FloatSqrt,
    /// To a whole number.
    FloatRound(Rounding),
    /// A subnormal becomes a zero of its sign; any other bits, a NaN's too, stay.
    FloatFlush,
    /// Single precision to `S32`, toward zero, for code that knows the range: any number may stand for one that does not fit.
    FloatTruncate,
    /// `B32 -> B32`: the special function unit's sum at that position.
    Interpolate(Curve, Part),
    /// Gives its single, for code that treats all NaNs alike: a NaN may become another.
    AnyNan,
    /// Gives its predicate, which nearly always holds. A select on it may put off working out its other value.
    Usually,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    /// Division and remainder by zero give all ones.
    DivSigned,
    DivUnsigned,
    RemSigned,
    RemUnsigned,
    MinSigned,
    MinUnsigned,
    MaxSigned,
    MaxUnsigned,
    /// `And`, `Or` and `Xor` also take predicates.
    And,
    Or,
    Xor,
    /// The amount of a shift is a `B32`; one of the width or more shifts everything out.
    ShiftLeft,
    ShiftRightSigned,
    ShiftRightUnsigned,
    /// `[B32 low, B32 high] -> B64`
    Join,
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    /// One NaN operand is ignored, and -0 is less than +0.
    FloatMin,
    FloatMax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Signed(Relation),
    Unsigned(Relation),
    /// Floats; false if either is a NaN.
    Ordered(Relation),
    /// Floats; true if either is a NaN.
    Unordered(Relation),
    EitherNan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    S32,
    U32,
    S64,
    U64,
    /// In the low half of a `B32`.
    F16,
    F32,
    F64,
}

impl Number {
    pub const fn storage(self) -> Type {
        match self {
            Self::S32 | Self::U32 | Self::F16 | Self::F32 => Type::B32,
            Self::S64 | Self::U64 | Self::F64 => Type::B64,
        }
    }
}

/// Registers that are not derived from others. An axis is 0, 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    ThreadIndex(u8),
    BlockSize(u8),
    BlockIndex(u8),
    GridSize(u8),
    /// In blocks.
    ClusterSize(u8),
    ClusterRank,
    /// 1 if the launch or the kernel gave a size for clusters, else 0.
    IsExplicitCluster,
    Lane,
    Warp,
    Multiprocessor,
    DynamicSharedBytes,
    /// `%envreg0` to `%envreg31`.
    Environment(u8),
    GridId,
    Clock,
    GlobalTimer,
}

/// All but `ActiveMask` take a `B32` mask of members first, and wait for those of them that have not exited. The
/// lanes that meet are the *participants*.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpOp {
    /// `[] -> B32`
    ActiveMask,
    /// `[members] -> []`, and orders the participants' memory accesses.
    Sync,
    /// `[members, B32 value, B32 source lane below 32] -> B32`, which is 0 if the source is not there.
    Shuffle,
    /// `[members, Pred] -> B32`
    Ballot,
    /// `[members, value] -> B32`: the participants with the same value.
    Match,
    /// `[members, B32] -> B32`, by an integer add, minimum, maximum or logical operation.
    Reduce(BinaryOp),
    /// `[members, operands...] -> results`, over the whole warp.
    Matrix(MatrixOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BarrierOp {
    Sync,
    Arrive,
    /// Syncs, and gives as a `B32` the number of threads whose third operand, a predicate, is true.
    Count,
    /// Syncs the warps of a warpgroup that have not exited, at a barrier of their own.
    Warpgroup,
}

impl BarrierOp {
    /// The barriers that a program can name.
    pub const NAMED: usize = 16;
    /// Those, and then one for each warpgroup.
    pub const ALL: usize = Self::NAMED + 8;

    pub const fn of_warpgroup(warp: u32) -> usize {
        Self::NAMED + (warp / super::matrix::WARPGROUP_SIZE) as usize
    }
}

/// Functions that the driver supplies to kernels. Addresses are generic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    /// `[B64 format, B64 arguments] -> B32`
    Printf,
    /// `[B64 bytes, B64 alignment or 0] -> B64`
    Malloc,
    /// `[B64] -> []`
    Free,
    /// `[B64 message, B64 file, B32 line, B64 function] -> []`. The thread ends next, and the launch faults.
    AssertFail,
    /// `[B64] -> B64`: the first [replica](super::window::replica) of a multicast address, or the one after a
    /// replica. It is 0 if there is none.
    NextReplica,
    /// `[B64 number of a DeviceCall, B64 address of its arguments, B64 their 64-bit words, B64 is per thread] -> B64`
    Runtime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PhaseOp {
    /// `[value] -> []`: keeps a value for a later phase.
    Save { slot: u32 },
    /// `[] -> value`
    Restore { slot: u32 },
    /// `[] -> []`: these threads go on in another phase. It is the last thing that they do in this one.
    Suspend { next: u32 },
    /// `[] -> B32`: what the barrier that began this phase counted.
    BarrierCount,
    /// `[] -> []`: marks where to suspend in a loop that waits for a clock.
    Delay,
    /// `[] -> []`: marks where to suspend only to keep a phase short.
    Cut,
}
