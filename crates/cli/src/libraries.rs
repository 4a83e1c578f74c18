//! The libraries that the command carries, and how they reach the disk.
//!
//! Each build has a folder of its own. A file appears there by a rename, so any number of processes may unpack at once,
//! and its bytes are compared on every use, so a damaged one is replaced.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use cardless_settings::private_folder;

use crate::error::{Error, Result};

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The names that linkers and some clients ask for, and the files that they stand for.
const ALIASES: [(&str, &str); 2] = [("libcuda.so", "libcuda.so.1"), ("libcudart.so", "libcudart.so.13")];

pub fn carries(library: &str) -> bool {
    FILES.iter().any(|&(name, _)| name == library)
}

/// Returns the folder that holds the libraries, after unpacking any that are missing.
pub fn unpack() -> Result<PathBuf> {
    private_folder::in_cache(&format!("lib-{}-{FINGERPRINT}", env!("CARGO_PKG_VERSION")), unpack_into).map_err(
        |error| {
            Error::new(format!("found no folder to unpack the libraries into: {error}"))
                .help("set CARDLESS_CACHE to a folder that only you can write to")
        },
    )
}

fn unpack_into(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().as_bytes().iter().any(|byte| b":;$".contains(byte)) {
        return Err(io::Error::other("LD_LIBRARY_PATH cannot hold a path with ':', ';' or '$'"));
    }
    for (name, bytes) in FILES {
        let path = folder.join(name);
        if !holds(&path, bytes) {
            path.parent().map_or(Ok(()), |parent| DirBuilder::new().recursive(true).mode(0o755).create(parent))?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            file.as_file().set_permissions(Permissions::from_mode(0o555))?;
            file.persist(path)?;
        }
    }
    for (alias, name) in ALIASES {
        let path = folder.join(alias);
        if !fs::read_link(&path).is_ok_and(|target| target == Path::new(name)) {
            tempfile::Builder::new().make_in(folder, |link| symlink(name, link))?.persist(path)?;
        }
    }
    Ok(())
}

fn holds(path: &Path, bytes: &[u8]) -> bool {
    let sound =
        |file: fs::Metadata| file.is_file() && file.len() == bytes.len() as u64 && private_folder::is_private(&file);
    fs::symlink_metadata(path).is_ok_and(sound) && fs::read(path).is_ok_and(|found| found == bytes)
}
