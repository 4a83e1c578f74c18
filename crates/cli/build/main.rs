//! Builds the shared libraries that the command carries inside it, since `cargo install` installs only executables.
//!
//! `CARDLESS_PREBUILT_LIBRARIES` may name a folder that already holds `libcuda.so`, `libcardless_runtime.so` and
//! `libcardless_libraries.so`, such as `target/debug`. They are then embedded as they are.

mod llvm;
mod nested;
mod python;
mod shims;
mod stand_ins;

use std::error::Error;
use std::fmt::Write as _;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A built library, and the name under which it is unpacked.
struct Library {
    name: String,
    file: PathBuf,
}

fn main() {
    if let Err(error) = run() {
        println!("cargo::error={error}");
        // Only then does Cargo show what the nested build printed.
        std::process::exit(1);
    }
}

fn run() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().ok_or("the crate has no parent folder")?;
    println!("cargo::rerun-if-env-changed=CARDLESS_PREBUILT_LIBRARIES");
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");

    // Clippy links nothing, so it needs nothing to embed.
    let libraries = if env::var_os("CLIPPY_ARGS").is_some() { Vec::new() } else { build(crates, &out)? };
    fs::write(out.join("embedded.rs"), table(&libraries)?)?;
    if cfg!(feature = "wheel") {
        llvm::set_aside(&out)?;
    }
    Ok(())
}

fn build(crates: &Path, out: &Path) -> Result<Vec<Library>> {
    let prebuilt = env::var_os("CARDLESS_PREBUILT_LIBRARIES").map(|folder| crates.join("..").join(folder));
    let folder = match &prebuilt {
        Some(folder) => folder.clone(),
        None => nested::build(crates, out)?,
    };
    let mut libraries = vec![
        Library { name: "libcuda.so.1".into(), file: folder.join("libcuda.so") },
        Library { name: "libcardless_runtime.so".into(), file: folder.join("libcardless_runtime.so") },
    ];
    if cfg!(feature = "libraries") {
        let name = "libcardless_libraries.so";
        libraries.push(Library { name: name.into(), file: folder.join(name) });
        libraries.extend(stand_ins::build(&crates.join("libraries"), out)?);
    }
    if prebuilt.is_some() {
        libraries
            .iter()
            .filter(|library| !library.file.starts_with(out))
            .for_each(|library| rerun_if_changed(&library.file));
    }
    libraries.extend(shims::build(out)?);
    libraries.extend(python::sources(&crates.join("../python/startup"), "python")?);
    Ok(libraries)
}

/// The source of the table that `src/libraries.rs` includes.
fn table(libraries: &[Library]) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    let mut source = String::from("static FILES: &[(&str, &[u8])] = &[\n");
    for Library { name, file } in libraries {
        let bytes = fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        (name, bytes).hash(&mut hasher);
        writeln!(source, "    ({name:?}, include_bytes!({file:?})),")?;
    }
    writeln!(source, "];\nconst FINGERPRINT: &str = \"{:016x}\";", hasher.finish())?;
    Ok(source)
}

fn rerun_if_changed(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
