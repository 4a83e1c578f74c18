//! Builds the two `cdylib` crates with a Cargo of their own, because stable Cargo cannot depend on one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use crate::{Result, rerun_if_changed};

/// The crates whose sources end up in the libraries.
const SOURCES: [&str; 10] =
    ["abi", "capi", "cudart", "driver", "exec", "libcuda", "loader", "ptx", "report", "settings"];

/// Returns the folder that holds the built libraries.
pub fn build(crates: &Path, out: &Path) -> Result<PathBuf> {
    let manifest = crates.join("../Cargo.toml");
    rerun_if_changed(&manifest);
    SOURCES.iter().for_each(|name| rerun_if_changed(&crates.join(name)));

    let target = env::var("TARGET")?;
    let profile = env::var("PROFILE")?;
    let target_dir = target_dir(out);
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "-p", "cardless-libcuda", "-p", "cardless-cudart", "--target", &target]);
    if cfg!(feature = "libraries") {
        rerun_if_changed(&crates.join("libraries"));
        cargo.args(["-p", "cardless-libraries"]);
    }
    cargo.arg("--manifest-path").arg(&manifest).arg("--target-dir").arg(&target_dir);
    if profile == "release" {
        cargo.arg("--release");
    }
    // The outer Cargo holds the lock of its own folders, and reads this script's standard output.
    cargo.env("CARGO_BUILD_BUILD_DIR", &target_dir).env_remove("RUSTC_WORKSPACE_WRAPPER").stdout(io::stderr());
    if !cargo.status()?.success() {
        return Err("building libcuda.so and libcardless_runtime.so failed".into());
    }
    Ok(target_dir.join(target).join(profile))
}

/// A folder beside the outer build's own. Unlike `OUT_DIR`, it is the same for `cargo build` and `cargo test`.
fn target_dir(out: &Path) -> PathBuf {
    let scripts = out.ancestors().find(|folder| folder.ends_with("build"));
    scripts.and_then(Path::parent).unwrap_or(out).join("embedded")
}
