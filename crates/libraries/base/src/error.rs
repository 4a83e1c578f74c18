//! Why a call failed. Each library turns that into a status of its own.

use std::fmt::Display;

use crate::Library;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    class: Class,
    message: String,
    help: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    InvalidValue,
    BadHandle,
    /// The card would do it, and cardless does not.
    Missing,
    /// The card refuses it too.
    NotSupported,
    /// The driver refused, with this `CUresult`.
    Driver(u32),
    Internal,
    /// A status that only one library has.
    Status(i32),
    /// Such a status, which programs use as the answer to a question.
    Answer(i32),
}

impl Error {
    pub fn new(class: Class, message: impl Display) -> Self {
        Self(Box::new(Details { class, message: message.to_string(), help: None }))
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Class::InvalidValue, message)
    }

    /// `feature` is something that cardless lacks.
    pub fn unsupported(feature: impl Display) -> Self {
        Self::new(Class::Missing, format_args!("{feature} is not supported"))
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(Class::Internal, message)
    }

    pub fn help(mut self, help: &'static str) -> Self {
        self.0.help = Some(help);
        self
    }

    /// The same failure under another status.
    pub fn with_class(mut self, class: Class) -> Self {
        self.0.class = class;
        self
    }

    pub fn class(&self) -> Class {
        self.0.class
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn advice(&self) -> Option<&'static str> {
        self.0.help
    }

    pub fn status(&self, library: &Library) -> i32 {
        let statuses = &library.statuses;
        match self.0.class {
            Class::InvalidValue => statuses.invalid_value,
            Class::BadHandle => statuses.bad_handle,
            Class::Missing | Class::NotSupported => statuses.not_supported,
            Class::Driver(_) => statuses.execution_failed,
            Class::Internal => statuses.internal,
            Class::Status(status) | Class::Answer(status) => status,
        }
    }
}

/// Returns an error unless the condition holds. Its class is "invalid value", or else the one named after `else`.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, else $class:expr, $($message:tt)+) => {
        if $condition {
        } else {
            return Err($crate::Error::new($class, format_args!($($message)+)));
        }
    };
    ($condition:expr, $($message:tt)+) => {
        $crate::ensure!($condition, else $crate::Class::InvalidValue, $($message)+)
    };
}
