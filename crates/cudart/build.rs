//! Turns `symbols.txt` into the list of functions that `src/exports.rs` can refuse by name.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=symbols.txt");
    let symbols = fs::read_to_string("symbols.txt")?;
    let names: Vec<_> =
        symbols.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split(' ').next()).collect();
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("refusals.rs"), format!("refusals! {{ {} }}", names.join(" ")))?;

    // Redirected code jumps into this library for as long as the process lives.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcardless_runtime.so,-z,nodelete");
    // This library is preloaded into every child, where the system's libgcc_s would displace a program's own.
    println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
    Ok(())
}
