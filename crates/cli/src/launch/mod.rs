//! Starting a program on cardless.

mod environment;
mod settings;
mod shell;
mod wait;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use tempfile::TempDir;

use self::wait::wait_for;
use crate::error::{Error, Result};

pub use settings::Settings;
pub use shell::Env;
pub use wait::exit_like;

/// A program, and the settings to run it with.
#[derive(clap::Args)]
pub struct Program {
    #[command(flatten)]
    pub settings: Settings,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    command_line: Vec<OsString>,
}

impl Program {
    /// The program in the environment that puts it on cardless.
    pub fn command(&self) -> Result<Command> {
        let mut command = Command::new(&self.command_line[0]);
        command.args(&self.command_line[1..]).envs(environment::variables(&self.settings)?);
        Ok(command)
    }

    /// Runs it to its end, with `variable` naming a new folder for its processes to write to.
    pub fn run_with_folder(&self, variable: &str) -> Result<(TempDir, Result<ExitStatus>)> {
        let folder = tempfile::Builder::new().prefix("cardless-").tempdir();
        let folder = folder.map_err(|error| Error::new(format!("cannot make a folder for {variable}: {error}")))?;
        let status = wait_for(self.command()?.env(variable, std::path::absolute(folder.path())?));
        Ok((folder, status))
    }

    /// The file that a report is about: the first word that names one, such as an interpreter's script.
    pub fn subject(&self) -> &Path {
        let mut words = self.command_line.iter().map(Path::new);
        words.find(|word| word.is_file()).unwrap_or(Path::new(&self.command_line[0]))
    }

    /// Becomes the program, so that signals and the exit status need no passing on.
    pub fn exec(&self) -> Result<ExitCode> {
        let mut command = self.command()?;
        let error = command.exec();
        Err(cannot_start(&command, &error))
    }
}

/// The error for a program that did not start, with the status that a shell gives.
fn cannot_start(command: &Command, cause: &io::Error) -> Error {
    let program = Path::new(command.get_program());
    let error = Error::new(format!("cannot run {}: {cause}", program.display()));
    match cause.kind() {
        io::ErrorKind::NotFound if program.is_file() && program.components().count() == 1 => {
            error.help(format!("for the file in this folder, write ./{}", program.display())).status(127)
        }
        io::ErrorKind::NotFound => error.status(127),
        _ => error.status(126),
    }
}
