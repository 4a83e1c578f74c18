//! The `cardless` command.

mod check;
mod demo;
mod doctor;
mod error;
mod inspect;
mod launch;
mod libraries;
mod output;
mod own_driver;
mod pattern;
mod profile;
mod wheel;

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use error::{Error, Result};

/// Runs CUDA programs on the CPU.
#[derive(Parser)]
#[command(name = "cardless", version, arg_required_else_help = true)]
enum Command {
    /// Run a program on cardless
    Run(launch::Program),
    /// Run a program, and report its memory errors and races
    Check(check::Options),
    /// Merge and report the findings in a folder that CARDLESS_CHECK named
    Report(check::Recorded),
    /// Run a program, and count the sectors, bank conflicts and operations of each line
    Profile(profile::Options),
    /// Report the counts in a folder that CARDLESS_PROFILE named
    ProfileReport(profile::Recorded),
    /// Render a volume with textures, peer copies and graph memory
    Demo(demo::Options),
    /// List the kernels in a program, library, fat binary or PTX file, and say whether they will run
    Inspect(inspect::Inspect),
    /// Examine this machine, run a kernel, and say how to mend what is wrong
    Doctor,
    /// Print the environment that `run` sets, for `eval "$(cardless env)"`
    Env(launch::Env),
    /// Print the folder that holds libcuda.so.1 and libcudart
    Path,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    unsafe { wheel::offer_llvm() };
    execute(Command::parse()).unwrap_or_else(Error::report)
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(program) => program.exec(),
        Command::Check(options) => check::run(options),
        Command::Report(recorded) => recorded.report(),
        Command::Profile(options) => profile::run(options),
        Command::ProfileReport(recorded) => recorded.report(),
        Command::Demo(options) => demo::run(&options),
        Command::Inspect(inspect) => inspect.run(),
        Command::Doctor => doctor::run(),
        Command::Env(env) => print(&env.script()?),
        Command::Path => print(&[libraries::unpack()?.as_os_str().as_bytes(), b"\n"].concat()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "cardless", &mut script);
            print(&script)
        }
    }
}

/// Writes to standard output. A reader that has gone, such as `head`, is no error.
fn print(text: &[u8]) -> Result<ExitCode> {
    let mut stdout = io::stdout();
    match stdout.write_all(text).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
