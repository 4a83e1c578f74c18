//! Where a `libLLVM` may be: named by the user, on the loader's path, or the system's, conda's or a Rust toolchain's.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

pub(super) const OLDEST_VERSION: u32 = 16;
/// Smaller files of the right name are linker scripts.
const SMALLEST_LIBRARY: u64 = 1 << 20;
const REMEDY: &str =
    "install one (`apt install libllvm19`, `conda install libllvm19` or a Rust toolchain), or name it in CARDLESS_LLVM";

/// An LLVM that the JIT has loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LlvmLibrary {
    /// The shared library.
    pub path: PathBuf,
    /// Major, minor and patch.
    pub version: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Missing {
    #[error("found no libLLVM of version {OLDEST_VERSION} or later; {REMEDY}")]
    NoneFound,
    #[error("{} is not a usable libLLVM of version {OLDEST_VERSION} or later: {cause}; {REMEDY}", path.display())]
    Unusable { path: PathBuf, cause: String },
}

/// Best first. None has been opened yet.
pub(crate) fn candidates() -> &'static [PathBuf] {
    static FOUND: OnceLock<Vec<PathBuf>> = OnceLock::new();
    FOUND.get_or_init(|| match variable("CARDLESS_LLVM") {
        Some(path) => vec![path],
        None => newest_first(folders()),
    })
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn folders() -> Vec<PathBuf> {
    // An empty entry would mean the current folder.
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let searched = env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let rustup = variable("RUSTUP_HOME").or_else(|| Some(env::home_dir()?.join(".rustup")));
    let toolchains = rustup.into_iter().flat_map(|home| entries(home.join("toolchains"))).map(|entry| entry.path());
    let installed = variable("CONDA_PREFIX").into_iter().chain(toolchains).map(|prefix| prefix.join("lib"));
    let system = [&format!("/usr/lib/{}-linux-gnu", env::consts::ARCH), "/usr/lib64", "/usr/lib"].map(PathBuf::from);
    searched.chain(installed).chain(system).collect()
}

fn newest_first(folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let versioned = folders.into_iter().flat_map(entries).filter_map(|entry| {
        let version = major_version(entry.file_name().to_str()?).filter(|&major| major >= OLDEST_VERSION)?;
        (fs::metadata(entry.path()).ok()?.len() >= SMALLEST_LIBRARY).then(|| (version, entry.path()))
    });
    let mut versioned: Vec<(u32, PathBuf)> = versioned.collect();
    versioned.sort_by_key(|&(version, _)| std::cmp::Reverse(version));
    versioned.into_iter().map(|(_, path)| path).collect()
}

fn major_version(name: &str) -> Option<u32> {
    let rest =
        name.strip_prefix("libLLVM.so.").or(name.strip_prefix("libLLVM-").filter(|rest| rest.contains(".so")))?;
    rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_real_libraries_that_are_new_enough_newest_first() {
        let folder = tempfile::tempdir().unwrap();
        let big = SMALLEST_LIBRARY;
        let files = [
            ("libLLVM-15.so.1", big),
            ("libLLVM-16.so.1", big),
            ("libLLVM.so.22.1-rust-1.95.0-stable", big),
            ("libLLVM-22-rust-1.95.0-stable.so", 43),
            ("libLLVM-18.a", big),
            ("libLLVMSPIRVLib.so.19", big),
        ];
        for (name, size) in files {
            fs::File::create(folder.path().join(name)).unwrap().set_len(size).unwrap();
        }
        let found = newest_first(vec![folder.path().into(), "/no/such/folder".into()]);
        assert_eq!(found, [files[2].0, files[1].0].map(|name| folder.path().join(name)));
    }
}
