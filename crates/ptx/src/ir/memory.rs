//! Address spaces, and how an instruction touches them.

use super::{BinaryOp, Operand, RareOp, Type, evaluate_binary, evaluate_unary};

/// Where each space appears among generic addresses. A window is 4 GiB, and lies above every host address, so the
/// upper word of a generic address names its space; anything outside the windows is global.
pub mod window {
    pub const SHARED: u64 = 0x8001 << 32;
    pub const LOCAL: u64 = 0x8002 << 32;
    pub const PARAMETER: u64 = 0x8003 << 32;
    /// Function pointers. No memory is here.
    pub const FUNCTION: u64 = 0x8004 << 32;
    /// The shared memory of every block of a cluster, in kernels that can name another block's. Such a kernel's generic
    /// addresses are never in [`SHARED`]. [`Space::of_generic`](super::Space::of_generic) counts it as global.
    pub const CLUSTER: u64 = 0x8005 << 32;
    /// In [`CLUSTER`], the block's rank stands above this many bits of its shared address, as on the card.
    pub const RANK_SHIFT: u32 = 24;

    /// A replica of a multicast address has its device's number, from 1, above this many bits.
    pub const REPLICA_SHIFT: u32 = 56;

    /// Where one device's memory behind a multicast address is.
    pub const fn replica(address: u64, device: usize) -> u64 {
        address | (device as u64 + 1) << REPLICA_SHIFT
    }

    /// The rank and the shared address that a generic address names, if it is in [`CLUSTER`].
    #[inline]
    pub const fn in_cluster(address: u64) -> Option<(u32, u32)> {
        let low = address as u32;
        if address >> 32 == CLUSTER >> 32 { Some((low >> RANK_SHIFT, low % (1 << RANK_SHIFT))) } else { None }
    }

    /// The inverse of [`in_cluster`].
    #[inline]
    pub const fn of_rank(rank: u32, shared: u32) -> u64 {
        CLUSTER | (rank << RANK_SHIFT | shared) as u64
    }
}

/// Constant memory is global memory that a kernel only reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    Shared,
    Local,
    /// The kernel's own parameters.
    Parameter,
    Generic,
}

impl Space {
    pub const fn address_type(self) -> Type {
        match self {
            Self::Global | Self::Generic => Type::B64,
            Self::Shared | Self::Local | Self::Parameter => Type::B32,
        }
    }

    /// The space that a generic address lies in, and the address there.
    #[inline]
    pub const fn of_generic(address: u64) -> (Self, u64) {
        let offset = address & Type::B32.mask();
        match address - offset {
            window::SHARED => (Self::Shared, offset),
            window::LOCAL => (Self::Local, offset),
            window::PARAMETER => (Self::Parameter, offset),
            _ => (Self::Global, address),
        }
    }

    /// The upper word of this space's generic addresses, for [`BinaryOp::Join`].
    #[inline]
    pub const fn window(self) -> Option<Operand> {
        let start = match self {
            Self::Shared => window::SHARED,
            Self::Local => window::LOCAL,
            Self::Parameter => window::PARAMETER,
            Self::Global | Self::Generic => return None,
        };
        Some(Operand::b32((start >> 32) as u32))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Weak,
    /// A weak load of memory that does not change during the launch: `ld.const` and `ld.global.nc`.
    ReadOnly,
    Volatile,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

impl Order {
    /// Whether other threads may rightly touch the same memory at the same time.
    #[inline]
    pub const fn is_strong(self) -> bool {
        !matches!(self, Self::Weak | Self::ReadOnly)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Cluster,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// The size of one element: 1, 2, 4 or 8, and for an atomic also 16.
    pub bytes: u8,
    pub order: Order,
    pub scope: Scope,
    /// Added to the address, wrapping in the address's type.
    pub offset: i32,
    /// Zero for one vector. Otherwise the elements are separate accesses, this many bytes apart, that a pass has bundled.
    /// Only the JIT meets those.
    pub spacing: u8,
    /// `.cg` or `.cv`: weak, but it sees the stores of other threads, and so older code waits with it.
    pub skips_cache: bool,
}

impl Access {
    pub const fn weak(space: Space, bytes: u8, offset: i32) -> Self {
        Self { space, bytes, order: Order::Weak, scope: Scope::Device, offset, spacing: 0, skips_cache: false }
    }

    #[inline]
    pub const fn element_type(self) -> Type {
        if self.bytes >= 8 { Type::B64 } else { Type::B32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// An integer add, minimum, maximum or logical operation, or a float add.
    Binary(BinaryOp),
    /// A single-precision add that flushes subnormal operands and results.
    FlushingAdd,
    /// A double-precision add that hands a NaN on as it is.
    SignallingAdd,
    Exchange,
    CompareExchange,
    Increment,
    Decrement,
    /// Called with the old value and the operand.
    Rare(RareOp),
}

impl AtomicOp {
    /// The value that replaces `old`. Only a compare-and-exchange reads `expected`.
    #[inline]
    pub fn apply(self, ty: Type, old: u64, value: u64, expected: u64) -> u64 {
        let flush = |bits| evaluate_unary(super::UnaryOp::FloatFlush, ty, bits);
        match self {
            Self::Binary(op) => evaluate_binary(op, ty, old, value),
            Self::FlushingAdd => flush(evaluate_binary(BinaryOp::FloatAdd, ty, flush(old), flush(value))),
            Self::SignallingAdd => [value, old]
                .into_iter()
                .find(|&bits| f64::from_bits(bits).is_nan())
                .unwrap_or_else(|| evaluate_binary(BinaryOp::FloatAdd, ty, old, value)),
            Self::Exchange => value,
            Self::CompareExchange if old == expected => value,
            Self::CompareExchange => old,
            Self::Increment if old >= value => 0,
            Self::Increment => old + 1,
            Self::Decrement if old == 0 || old > value => value,
            Self::Decrement => old - 1,
            Self::Rare(op) => op.evaluate(&[old, value]),
        }
    }
}
