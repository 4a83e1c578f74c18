//! Why a module is refused, and why a kernel cannot run.

use std::fmt;

/// The kinds of refusal that the driver reports with different status codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text does not begin with `.version`.
    NotPtx,
    /// The `.version` is newer than any that is understood.
    UnsupportedVersion,
    /// The text breaks a rule of PTX, or is past a limit.
    Invalid,
    /// A symbol is used, and no module defines it.
    Unresolved,
}

/// A module that cannot be loaded or linked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    pub kind: ErrorKind,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in bytes.
    pub column: u32,
    pub cause: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.cause)
    }
}

impl std::error::Error for Error {}

/// A valid kernel that needs something cardless lacks. The other kernels of its module still run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{what}` at line {line} of the PTX is not supported")]
#[non_exhaustive]
pub struct Unsupported {
    /// The instruction with its modifiers, or the function that it calls.
    pub what: String,
    pub line: u32,
}

/// An error whose place is still a byte offset. It is one pointer, which keeps results small.
#[derive(Debug)]
pub(crate) struct Rejection(Box<Reason>);

#[derive(Debug)]
struct Reason {
    /// `None` for valid PTX that is not supported.
    kind: Option<ErrorKind>,
    offset: u32,
    cause: String,
}

pub(crate) type Result<T, E = Rejection> = std::result::Result<T, E>;

impl Rejection {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, offset: u32, cause: impl Into<String>) -> Self {
        Self(Box::new(Reason { kind: Some(kind), offset, cause: cause.into() }))
    }

    pub(crate) fn invalid(offset: u32, cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, offset, cause)
    }

    #[cold]
    pub(crate) fn unsupported(offset: u32, what: impl Into<String>) -> Self {
        Self(Box::new(Reason { kind: None, offset, cause: what.into() }))
    }

    /// What is missing, if the PTX itself is valid.
    pub(crate) fn unsupported_feature(&self) -> Option<&str> {
        self.0.kind.is_none().then_some(&self.0.cause)
    }

    pub(crate) fn locate(self, text: &[u8]) -> Error {
        let Reason { kind, offset, cause } = *self.0;
        let before = &text[..text.len().min(offset as usize)];
        let line = before.iter().filter(|&&byte| byte == b'\n').count() + 1;
        let column = before.iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
        Error { kind: kind.unwrap_or(ErrorKind::Invalid), line: line as u32, column: column as u32, cause }
    }
}
