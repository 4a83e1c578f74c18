//! Why a launch ended early, and where.

use std::fmt;
use std::time::Duration;

use cardless_ptx::ir::{self, Location, Space};

use crate::Kernel;
use crate::memory::NoRoom;

/// What ended a launch early.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// `CUDA_ERROR_ILLEGAL_ADDRESS`
    #[error("illegal address: {0}")]
    IllegalAddress(BadAccess),
    /// `CUDA_ERROR_MISALIGNED_ADDRESS`
    #[error("misaligned address: {0}")]
    Misaligned(BadAccess),
    /// `CUDA_ERROR_INVALID_ADDRESS_SPACE`: an atomic on local memory, or a store to a parameter.
    #[error("this address space does not allow the operation: {0}")]
    InvalidAddressSpace(BadAccess),
    /// `CUDA_ERROR_ILLEGAL_ADDRESS`: a surface instruction with `.trap`.
    #[error("surface {operation} at {at:?}, outside its {size:?} (bytes, rows, slices)")]
    OutsideSurface {
        /// Load, store or reduction.
        operation: Operation,
        /// The byte in the row, the row, and the slice or layer.
        at: [i64; 3],
        /// Zeros if the handle names no surface.
        size: [i64; 3],
    },
    /// `CUDA_ERROR_LAUNCH_FAILED`
    #[error("the kernel executed `trap`")]
    Trap,
    /// `CUDA_ERROR_ASSERT`. The message is in the words of the card's driver.
    #[error("{}", message.lines().next().unwrap_or_default())]
    Assert {
        /// For each thread that failed, a line with the file, line, function, block, thread and condition.
        message: String,
    },
    /// `CUDA_ERROR_ILLEGAL_ADDRESS`
    #[error("the stack outgrew its {limit} bytes; raise CU_LIMIT_STACK_SIZE")]
    StackOverflow {
        /// Bytes for each thread.
        limit: u32,
    },
    /// `CUDA_ERROR_INVALID_PC`
    #[error("a call through {address:#x}, which is not a function")]
    InvalidFunctionPointer {
        /// The pointer's value.
        address: u64,
    },
    /// `CUDA_ERROR_LAUNCH_FAILED`
    #[error("free({address:#x}), which is not a live result of malloc")]
    InvalidFree {
        /// The pointer's value.
        address: u64,
    },
    /// `CUDA_ERROR_ILLEGAL_INSTRUCTION`
    #[error("illegal instruction: {reason}")]
    IllegalInstruction {
        /// Which operand is wrong.
        reason: String,
    },
    /// `CUDA_ERROR_LAUNCH_FAILED`: an access to distributed shared memory that is not there.
    #[error("an access to {reason}")]
    AbsentBlock {
        /// Whose memory it is.
        reason: String,
    },
    /// `CUDA_ERROR_LAUNCH_FAILED`
    #[error("the mbarrier at shared address {address:#x} is misused: {reason}")]
    BadMbarrier {
        /// In its own block.
        address: u32,
        /// What it cannot count.
        reason: String,
    },
    /// `CUDA_ERROR_LAUNCH_FAILED`. The card would hang.
    #[error("deadlock: {waits}")]
    Deadlock {
        /// Who waits for whom.
        waits: String,
    },
    /// `CUDA_ERROR_LAUNCH_TIMEOUT`
    #[error("still running after the timeout of {} s", limit.as_secs_f64())]
    Timeout {
        /// [`Settings::timeout`](crate::Settings::timeout)
        limit: Duration,
    },
    /// [`Launch::cancel`](crate::Launch::cancel) was set.
    #[error("cancelled")]
    Cancelled,
    /// `CUDA_ERROR_NOT_SUPPORTED`: the chosen engine cannot run this kernel.
    #[error("not supported: {reason}")]
    Unsupported {
        /// What is missing.
        reason: String,
    },
    /// `CUDA_ERROR_OUT_OF_MEMORY`
    #[error(transparent)]
    OutOfMemory(#[from] NoRoom),
    /// `CUDA_ERROR_UNKNOWN`: a bug in cardless.
    #[error("internal error: {reason}")]
    Internal {
        /// The panic's message.
        reason: String,
    },
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A load.
    Read,
    /// A store.
    Write,
    /// Both at once.
    Atomic,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Atomic => "atomic update",
        })
    }
}

/// One thread's access that could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadAccess {
    /// Load, store or atomic.
    pub operation: Operation,
    /// The space that `address` is in.
    pub space: Space,
    /// The first byte.
    pub address: u64,
    /// The size of the whole vector.
    pub bytes: u32,
}

impl fmt::Display for BadAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-byte {} of {} memory at {:#x}", self.bytes, self.operation, space_name(self.space), self.address)
    }
}

pub(crate) fn space_name(space: Space) -> &'static str {
    match space {
        Space::Global | Space::Generic => "global",
        Space::Shared => "shared",
        Space::Local => "local",
        Space::Parameter => "parameter",
    }
}

/// A place in a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The file and line that the PTX names, if it was compiled with `-lineinfo`.
    pub source: Option<(String, u32)>,
    /// The line in the PTX text.
    pub ptx_line: u32,
}

impl SourceLine {
    pub(crate) fn of(kernel: &ir::Kernel, location: Location) -> Self {
        let file = kernel.files.get(usize::from(location.source_file)).filter(|_| location.source_line != 0);
        Self { source: file.map(|file| (file.clone(), location.source_line)), ptx_line: location.ptx_line }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some((file, line)) => write!(f, "{}:{line}", file.escape_debug()),
            None => write!(f, "PTX line {}", self.ptx_line),
        }
    }
}

/// A [`FaultKind`], with as much as is known of where it happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: FaultKind,
    kernel: String,
    line: Option<(SourceLine, Location)>,
    block: Option<[u32; 3]>,
    thread: Option<[u32; 3]>,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, kernel: &Kernel) -> Self {
        Self(Box::new(Details { kind, kernel: kernel.name().to_owned(), line: None, block: None, thread: None }))
    }

    pub(crate) fn at_line(mut self, kernel: &Kernel, location: Location) -> Self {
        self.0.line = (location.ptx_line != 0).then(|| (SourceLine::of(kernel.ir(), location), location));
        self
    }

    pub(crate) fn with_kind(mut self, kind: FaultKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn in_block(mut self, block: [u32; 3]) -> Self {
        self.0.block = Some(block);
        self
    }

    pub(crate) fn in_thread(mut self, thread: [u32; 3]) -> Self {
        self.0.thread = Some(thread);
        self
    }

    /// What happened.
    pub fn kind(&self) -> &FaultKind {
        &self.0.kind
    }

    /// The kernel's name.
    pub fn kernel(&self) -> &str {
        &self.0.kernel
    }

    /// The instruction's place in the source.
    pub fn line(&self) -> Option<&SourceLine> {
        self.0.line.as_ref().map(|(line, _)| line)
    }

    pub(crate) fn location(&self) -> Option<Location> {
        self.0.line.as_ref().map(|&(_, location)| location)
    }

    /// `blockIdx`
    pub fn block(&self) -> Option<[u32; 3]> {
        self.0.block
    }

    /// `threadIdx`
    pub fn thread(&self) -> Option<[u32; 3]> {
        self.0.thread
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}`", self.kernel())?;
        if let Some(line) = self.line() {
            write!(f, ", {line}")?;
        }
        for (name, position) in [("block", self.block()), ("thread", self.thread())] {
            if let Some([x, y, z]) = position {
                write!(f, ", {name} ({x}, {y}, {z})")?;
            }
        }
        write!(f, ": {}", self.kind())
    }
}

impl std::error::Error for Fault {}
