//! `cardless env`: the environment as text, for a shell or a CI job.

use std::os::unix::ffi::OsStrExt;

use super::{Settings, environment};
use crate::error::Result;

#[derive(clap::Args)]
pub struct Env {
    /// The syntax to print
    #[arg(long, value_enum, default_value = "sh")]
    format: Format,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// export NAME='value', for sh, bash and zsh
    Sh,
    /// set -gx NAME 'value'
    Fish,
    /// NAME=value, for $GITHUB_ENV and dotenv files
    Plain,
}

impl Env {
    pub fn script(&self) -> Result<Vec<u8>> {
        let variables = environment::variables(&self.settings)?;
        Ok(variables.iter().flat_map(|(name, value)| self.format.assignment(name, value.as_bytes())).collect())
    }
}

impl Format {
    fn assignment(self, name: &str, value: &[u8]) -> Vec<u8> {
        let (start, end) = match self {
            Self::Sh => (format!("export {name}='"), "'\n"),
            Self::Fish => (format!("set -gx {name} '"), "';\n"),
            Self::Plain => (format!("{name}="), "\n"),
        };
        let mut line = start.into_bytes();
        for &byte in value {
            match (self, byte) {
                (Self::Sh, b'\'') => line.extend(br"'\''"),
                (Self::Fish, b'\'' | b'\\') => line.extend([b'\\', byte]),
                _ => line.push(byte),
            }
        }
        line.extend(end.bytes());
        line
    }
}
