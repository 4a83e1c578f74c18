//! Sets aside the `libLLVM` of the Rust toolchain for the wheel, whose users have no toolchain.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::Result;

const LICENCES: [&str; 3] = ["Apache-2.0.txt", "LLVM-exception.txt", "NCSA.txt"];
const NOTICE: &str = "This libLLVM is an unchanged copy from the Rust toolchain that built this wheel. It is the work of\n\
                      the LLVM Project (https://llvm.org), under the Apache License 2.0 with LLVM Exceptions.\n";

/// Fills `out/llvm`, which `pyproject.toml` names.
pub fn set_aside(out: &Path) -> Result<()> {
    let folder = out.join("llvm");
    _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder)?;
    let sysroot = Command::new(env::var("RUSTC")?).args(["--print", "sysroot"]).output()?.stdout;
    let sysroot = PathBuf::from(String::from_utf8(sysroot)?.trim_end());
    let Some(library) = library(&sysroot).filter(|_| env::var("HOST") == env::var("TARGET")) else {
        println!("cargo::warning=this toolchain has no libLLVM for the wheel, so its users must install one");
        return Ok(());
    };
    fs::copy(library, folder.join("libLLVM.so"))?;
    fs::write(folder.join("NOTICE"), NOTICE)?;
    for name in LICENCES {
        let licence = sysroot.join("share/doc/rust/licenses").join(name);
        fs::copy(&licence, folder.join(name)).map_err(|error| format!("cannot copy {}: {error}", licence.display()))?;
    }
    Ok(())
}

/// Only the Rust project's own builds are named so. A distribution's needs other libraries of that distribution.
fn library(sysroot: &Path) -> Option<PathBuf> {
    let is_wanted = |name: &str| name.starts_with("libLLVM.so.") && name.contains("-rust-");
    let mut entries = fs::read_dir(sysroot.join("lib")).ok()?.flatten();
    entries.find(|entry| entry.file_name().to_str().is_some_and(is_wanted)).map(|entry| entry.path())
}
