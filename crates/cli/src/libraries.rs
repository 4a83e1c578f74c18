//! The libraries that the command carries, and how they reach the disk.
//!
//! Each build has a folder of its own. A file appears there by a rename, so any number of processes may unpack at once,
//! and it has a fixed time of change, so one that has been written to since is replaced.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cardless_settings::private_folder;

use crate::error::{Error, Result};

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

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
            file.as_file().set_modified(stamp())?;
            file.as_file().sync_all()?;
            file.persist(path)?;
        }
    }
    for (alias, name) in aliases() {
        let path = folder.join(alias);
        if !fs::read_link(&path).is_ok_and(|target| target == Path::new(name)) {
            tempfile::Builder::new().make_in(folder, |link| symlink(name, link))?.persist(path)?;
        }
    }
    Ok(())
}

/// The names without a version that linkers and some clients ask for, each for the newest file that has one.
fn aliases() -> std::collections::BTreeMap<&'static str, &'static str> {
    let alias = |name: &'static str| Some((&name[..name.find(".so.")? + ".so".len()], name));
    FILES.iter().filter(|file| !file.0.contains("nvJitLink")).filter_map(|file| alias(file.0)).collect()
}

/// Comparing this costs far less at every start than comparing the bytes.
fn stamp() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000)
}

fn holds(path: &Path, bytes: &[u8]) -> bool {
    let sound =
        |file: fs::Metadata| file.is_file() && file.len() == bytes.len() as u64 && private_folder::is_private(&file);
    fs::symlink_metadata(path).is_ok_and(|file| file.modified().is_ok_and(|time| time == stamp()) && sound(file))
}
