//! How the command fails: a cause, perhaps a remedy, and an exit status.

use std::fmt::{self, Display};
use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    message: String,
    help: Option<String>,
    status: u8,
}

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), help: None, status: 1 }
    }

    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    pub fn status(self, status: u8) -> Self {
        Self { status, ..self }
    }

    /// Prints the error, and returns the status to exit with.
    pub fn report(self) -> ExitCode {
        eprintln!("cardless: {self}");
        ExitCode::from(self.status)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}
