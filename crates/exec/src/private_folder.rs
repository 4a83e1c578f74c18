//! Folders that code may be loaded from: nobody but this user and root can change what they hold.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{Mode, StatVfsMountFlags};

/// Where compiled kernels and unpacked libraries may go, best first.
pub fn cache_roots() -> impl Iterator<Item = PathBuf> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = [
        folder("CARDLESS_CACHE"),
        folder("XDG_CACHE_HOME").map(|cache| cache.join("cardless")),
        folder("HOME").filter(|home| home.is_dir()).map(|home| home.join(".cache/cardless")),
    ];
    let user = rustix::process::geteuid().as_raw();
    let temporary = [env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
    caches.into_iter().flatten().chain(temporary.map(|folder| folder.join(format!("cardless-{user}"))))
}

/// Creates `path` if need be, and returns it without symbolic links, or says why code must not be loaded from it.
pub fn create(path: &Path) -> io::Result<PathBuf> {
    // Check what exists first, so as to leave nothing behind in a folder that is refused.
    let path = std::path::absolute(path)?;
    if let Some(existing) = path.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok()) {
        existing.ancestors().try_for_each(|folder| check(folder, Role::Ancestor))?;
    }
    DirBuilder::new().recursive(true).mode(0o755).create(&path)?;

    let path = path.canonicalize()?;
    check(&path, Role::Holder)?;
    path.ancestors().skip(1).try_for_each(|folder| check(folder, Role::Ancestor))?;
    if rustix::fs::statvfs(&path)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    Ok(path)
}

/// Whether only this user and root can change a file.
pub fn is_private(file: &fs::Metadata) -> bool {
    has_trusted_owner(file) && !is_shared(file)
}

#[derive(PartialEq)]
enum Role {
    Holder,
    Ancestor,
}

fn check(folder: &Path, role: Role) -> io::Result<()> {
    let metadata = fs::metadata(folder)?;
    // In a sticky folder such as /tmp, others can add entries but cannot replace ours.
    let sticky = role == Role::Ancestor && Mode::from_raw_mode(metadata.mode()).contains(Mode::SVTX);
    if !has_trusted_owner(&metadata) {
        Err(io::Error::other(format!("{} belongs to another user", folder.display())))
    } else if is_shared(&metadata) && !sticky {
        Err(io::Error::other(format!("other users can write to {}", folder.display())))
    } else {
        Ok(())
    }
}

fn has_trusted_owner(metadata: &fs::Metadata) -> bool {
    metadata.uid() == 0 || metadata.uid() == rustix::process::geteuid().as_raw()
}

fn is_shared(metadata: &fs::Metadata) -> bool {
    Mode::from_raw_mode(metadata.mode()).intersects(Mode::WGRP | Mode::WOTH)
}
