//! The command, as a user runs it.

mod caps;
mod check;
mod demo;
mod doctor;
mod inspect;
mod kernel_cache;
mod launch;
#[cfg(feature = "libraries")]
mod libraries;
mod machine;
mod profile;
mod runtime;
mod survival;
mod unpacking;
mod verdict;
mod work;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The command, with a cache that all tests share and none of the caller's settings.
fn cardless() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cardless"));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("CARDLESS_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    // These say where LLVM is.
    let inherited = ["CARDLESS_LLVM", "HOME", "RUSTUP_HOME"];
    command.envs(std::env::vars_os().filter(|(name, _)| inherited.iter().any(|kept| name == kept)));
    command
}

fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// The standard output of a command that must succeed.
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}{}", output.status, stdout(&output), stderr(&output));
    stdout(&output)
}

fn library_folder(command: &mut Command) -> PathBuf {
    succeed(command.arg("path")).trim_end().into()
}

/// Compiles files of `programs/` to `folder/name`.
fn compile(folder: &Path, name: &str, arguments: &[&str]) -> PathBuf {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/command/programs");
    succeed(Command::new("cc").current_dir(sources).args(arguments).arg("-ldl").arg("-o").arg(folder.join(name)));
    folder.join(name)
}
