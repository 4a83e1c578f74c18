//! Why a call failed: a message, the status that C callers get, and sometimes a line of help.
//!
//! An area with rules of its own has an enum whose fields hold the offending values, and implements [`Cause`] for it;
//! `?` then turns it into an [`Error`]. A check that stands alone uses one of `Error`'s constructors.

use std::sync::Arc;
use std::{fmt, io};

use cardless_abi::*;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A reason for a failure that knows its status.
pub trait Cause: std::error::Error + Send + Sync + 'static {
    fn status(&self) -> CUresult;

    /// What the caller can do about it.
    fn help(&self) -> Option<&str> {
        None
    }
}

impl Cause for cardless_settings::BadSetting {
    fn status(&self) -> CUresult {
        CUDA_ERROR_INVALID_VALUE
    }
}

/// Any [`Cause`]. Cheap to clone, since a fault is reported by every later call in its context.
#[derive(Clone, Debug)]
pub struct Error {
    cause: Arc<dyn Cause>,
    is_reported: bool,
}

impl Error {
    #[cold]
    pub fn new(status: CUresult, message: impl Into<String>) -> Self {
        Message { status, text: message.into(), help: None }.into()
    }

    pub fn invalid_value(message: impl Into<String>) -> Self {
        Self::new(CUDA_ERROR_INVALID_VALUE, message)
    }

    /// Something that cardless does not do. Such errors are always printed.
    pub fn not_supported(message: impl Into<String>) -> Self {
        Self::new(CUDA_ERROR_NOT_SUPPORTED, message)
    }

    pub(crate) fn no_thread(cause: &io::Error) -> Self {
        let is_memory = cause.kind() == io::ErrorKind::OutOfMemory;
        let status = if is_memory { CUDA_ERROR_OUT_OF_MEMORY } else { CUDA_ERROR_OPERATING_SYSTEM };
        Self::new(status, format!("cannot start a thread: {cause}"))
    }

    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Message { status: self.status(), text: self.to_string(), help: Some(help.into()) }.into()
    }

    /// The same failure under another status, for the calls that report it differently.
    #[must_use]
    pub fn with_status(self, status: CUresult) -> Self {
        Message { status, text: self.to_string(), help: self.help().map(str::to_owned) }.into()
    }

    /// The same failure, marked as one that the user has been shown.
    #[must_use]
    pub fn reported(self) -> Self {
        Self { is_reported: true, ..self }
    }

    pub fn is_reported(&self) -> bool {
        self.is_reported
    }

    pub fn status(&self) -> CUresult {
        self.cause.status()
    }

    pub fn help(&self) -> Option<&str> {
        self.cause.help()
    }
}

impl<C: Cause> From<C> for Error {
    #[cold]
    fn from(cause: C) -> Self {
        Self { cause: Arc::new(cause), is_reported: false }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

impl std::error::Error for Error {}

#[derive(Debug, thiserror::Error)]
#[error("{text}")]
struct Message {
    status: CUresult,
    text: String,
    help: Option<String>,
}

impl Cause for Message {
    fn status(&self) -> CUresult {
        self.status
    }

    fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

/// Returns `CUDA_ERROR_INVALID_VALUE` with a formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::invalid_value(format!($($message)+)));
        }
    };
}
