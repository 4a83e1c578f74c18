//! Folders that code may be loaded from: nobody but this user and root can change what they hold.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{Mode, StatVfsMountFlags};

/// The folder `name` of the cache, which holds compiled kernels and unpacked libraries, filled by `prepare`.
///
/// The cache is `$CARDLESS_CACHE`, or else the user's own. A container may have no usable home, and then it is a
/// temporary folder.
pub fn in_cache(name: &str, prepare: impl Fn(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let open = |root: PathBuf| {
        create(&root.join(name))
            .and_then(|folder| prepare(&folder).map(|()| folder))
            .map_err(|error| io::Error::new(error.kind(), format!("cannot use {}: {error}", root.display())))
    };
    if let Some(root) = variable("CARDLESS_CACHE") {
        return open(root);
    }
    let home = || variable("HOME").filter(|home| home.is_dir()).map(|home| home.join(".cache"));
    let usual = variable("XDG_CACHE_HOME").or_else(home).and_then(|caches| open(caches.join("cardless")).ok());
    usual.map_or_else(|| open(env::temp_dir().join(format!("cardless-{}", rustix::process::geteuid().as_raw()))), Ok)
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
