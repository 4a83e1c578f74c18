//! A program that runs a kernel and checks its result, for tests of the conditions that it runs in.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{cardless, compile};

pub static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| compile(Path::new(env!("CARGO_TARGET_TMPDIR")), "work", &["work.c"]));

/// Runs it with the JIT. It prints its mappings and the names of its threads.
pub fn compiled() -> Command {
    let mut command = cardless();
    command.args(["run", "--engine", "jit", "--"]).arg(&*PROGRAM);
    command
}

/// A kernel from the cache needs no LLVM.
pub fn loaded_llvm(output: &str) -> bool {
    output.contains("libLLVM")
}
