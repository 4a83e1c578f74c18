//! Errors, and the macros through which the safe layer calls the driver.

use std::fmt;
use std::ops::Range;

use crate::sys::CUresult;
use crate::{AddressMode, Extent, Format};

/// Calls a driver function that takes raw pointers, so it needs an `unsafe` block around it. What follows the call
/// describes its values, as for `format!`, and is evaluated only on failure.
macro_rules! call_raw {
    ($driver:expr, $function:ident($($argument:expr),* $(,)?) $(, $($values:tt)+)?) => {
        match if $crate::stream::is_in_call() { $crate::sys::CUDA_ERROR_NOT_PERMITTED } else { $driver.functions().$function($($argument),*) } {
            $crate::sys::CUDA_SUCCESS => Ok(()),
            status => Err($crate::Error::from_status(
                stringify!($function),
                status,
                String::new() $(+ &format!($($values)+))?,
            )),
        }
    };
}

/// Calls a driver function that takes only numbers, references to single values, C strings and live handles.
macro_rules! call {
    ($($call:tt)+) => {
        // SAFETY: references are valid for the one value behind each, and a handle lives as long as its owner.
        unsafe { call_raw!($($call)+) }
    };
}

/// Like `call!` for a function whose first parameter receives its result, which is returned.
macro_rules! query {
    ($driver:expr, $function:ident(_ $(, $argument:expr)*) $($values:tt)*) => {{
        let mut result = Default::default();
        call!($driver, $function(&mut result $(, $argument)*) $($values)*).map(|()| result)
    }};
}

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call: its name, the cause, and the values that led to it.
#[derive(Clone, PartialEq)]
pub struct Error(Box<(&'static str, ErrorKind)>);

impl Error {
    #[cold]
    pub(crate) fn new(call: &'static str, kind: ErrorKind) -> Self {
        Self(Box::new((call, kind)))
    }

    #[cold]
    pub(crate) fn from_status(call: &'static str, status: CUresult, values: String) -> Self {
        Self::new(call, ErrorKind::Driver { status, values })
    }

    /// The driver function that failed, or the operation that this library refused.
    pub fn call(&self) -> &'static str {
        self.0.0
    }

    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.1
    }

    /// The driver's status, if the error came from the driver.
    pub fn status(&self) -> Option<CUresult> {
        match self.kind() {
            ErrorKind::Driver { status, .. } => Some(*status),
            _ => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.call(), self.kind())
    }
}

// `main` and `unwrap` print this form, so it is the readable one too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The driver refused the call, or reports a fault in earlier work.
    #[error("{} ({status:?}){}{values}", status.description().unwrap_or("an unknown status"), if values.is_empty() { "" } else { ": " })]
    Driver {
        /// What the driver returned.
        status: CUresult,
        /// The arguments that matter, or the compiler's log.
        values: String,
    },
    /// The driver that was asked for is not on this machine, or not in this program.
    #[error("{0}")]
    Unavailable(String),
    /// This text names no driver.
    #[error("`{0}` is not `auto`, `cardless` or `nvidia`")]
    UnknownDriver(String),
    /// Objects of two drivers met in one call.
    #[error("the objects belong to different drivers")]
    WrongDriver,
    /// The named object belongs to another context.
    #[error("{0} belongs to another context")]
    WrongContext(&'static str),
    /// A size does not fit in the address space.
    #[error("{extent} elements of {element_size} bytes do not fit in the address space")]
    TooLarge {
        /// The size in elements.
        extent: Extent,
        /// The bytes in one element.
        element_size: usize,
    },
    /// A view reaches outside what it was taken from.
    #[error("{axis} range {range:?} is outside 0..{length}")]
    OutOfRange {
        /// `x`, `y` or `z`.
        axis: char,
        /// The range that was asked for.
        range: Range<usize>,
        /// The size along that axis.
        length: usize,
    },
    /// Two sizes that must agree do not.
    #[error("{from} elements do not match {to}")]
    ExtentMismatch {
        /// The source's size.
        from: Extent,
        /// The destination's size.
        to: Extent,
    },
    /// A number of bytes is not the multiple that it must be.
    #[error("{what} {value} is not a multiple of {multiple}")]
    Misaligned {
        /// What was measured.
        what: &'static str,
        /// Its value in bytes.
        value: u64,
        /// What it must be a multiple of.
        multiple: usize,
    },
    /// A size is beyond the device's limit.
    #[error("{what} {value} is above the device's limit of {limit}")]
    AboveLimit {
        /// What was measured.
        what: &'static str,
        /// Its value.
        value: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// A launch has too many arguments, or too few.
    #[error("`{kernel}` takes {expected} arguments, and was given {given}")]
    ArgumentCount {
        /// The kernel's name.
        kernel: String,
        /// The number of its parameters.
        expected: usize,
        /// The number of arguments.
        given: usize,
    },
    /// An argument is not the size of its parameter.
    #[error("parameter {index} of `{kernel}` has {expected} bytes, and its argument has {given}")]
    ArgumentSize {
        /// The kernel's name.
        kernel: String,
        /// The parameter's position, from 0.
        index: usize,
        /// The parameter's size.
        expected: usize,
        /// The argument's size.
        given: usize,
    },
    /// Only clamping works on coordinates in texels.
    #[error("address mode {0:?} needs normalized coordinates")]
    NeedsNormalizedCoordinates(AddressMode),
    /// A linear filter met texels of this format that are read as integers.
    #[error("texels of {0} that are read as integers cannot be filtered")]
    FilteredIntegers(Format),
    /// A node that uses graph memory does not depend on its allocation.
    #[error("node {node} uses the memory of node {allocation}, and is not ordered after it")]
    UseBeforeAllocation {
        /// The index of the node that uses the memory.
        node: usize,
        /// The index of the allocation node.
        allocation: usize,
    },
    /// A free node does not depend on some use of its memory.
    #[error("node {node} uses the memory of node {allocation}, and is not ordered before its free")]
    UseAfterFree {
        /// The index of the node that uses the memory.
        node: usize,
        /// The index of the allocation node.
        allocation: usize,
    },
    /// Two copies or fills of a graph share bytes that one of them writes, and neither depends on the other.
    #[error("node {node} shares bytes with node {other}, one of them writes, and neither is ordered after the other")]
    Race {
        /// The index that the new node would have had.
        node: usize,
        /// The index of the earlier node.
        other: usize,
    },
    /// The named object was used outside the graph that it belongs to.
    #[error("{0} was used outside its own graph")]
    OutsideItsGraph(&'static str),
    /// The host holds a view of pinned memory that this work would race with.
    #[error("the host is still reading or writing the pinned memory")]
    HostIsUsingMemory,
    /// The call breaks the stated rule.
    #[error("{0}")]
    Invalid(&'static str),
}

impl ErrorKind {
    /// This cause as the failure of `call`.
    pub(crate) fn fail<T>(self, call: &'static str) -> Result<T> {
        Err(Error::new(call, self))
    }
}
