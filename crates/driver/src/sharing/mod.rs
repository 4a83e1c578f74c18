//! Memory and events that processes of one user share.
//!
//! Shared memory is an anonymous file that only its owner may read, and that vanishes with the last process that has
//! it. Another process opens it through `/proc`, so nothing is ever left in the file system.

mod handle;
mod ipc;

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use rustix::fs;

pub use handle::IpcHandle;
pub use ipc::{close_memory, export_event, export_memory, open_event, open_memory};

use crate::device::Device;
use crate::memory::{MemoryError, anonymous_file};
use crate::{Error, Result};

/// What a file or a handle is for, so that one cannot be taken for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Memory = 1,
    Event,
    Pool,
    PhysicalMemory,
}

/// A file that says what it is for and which device it belongs to, for a program to pass on by its descriptor.
pub(crate) fn labelled_file(purpose: Purpose, device: &Device, size: usize) -> Result<OwnedFd> {
    Ok(anonymous_file(&format!("cardless-{purpose:?}-{}", device.physical()), size)?)
}

pub(crate) fn read_label(file: BorrowedFd<'_>, purpose: Purpose) -> Result<&'static Device> {
    let target = name_of(file);
    let label = target.strip_prefix(&format!("/memfd:cardless-{purpose:?}-"));
    let physical = label.and_then(|label| label.split(' ').next()?.parse().ok());
    visible_device(
        physical.ok_or_else(|| Error::invalid_value("cardless did not export this descriptor for this use"))?,
    )
}

pub(crate) fn name_of(file: BorrowedFd<'_>) -> String {
    link_target(&format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_default()
}

/// A number that tells this file from every other anonymous one.
pub(crate) fn identity(file: BorrowedFd<'_>) -> Result<u64> {
    Ok(fs::fstat(file).map_err(MemoryError::Sharing)?.st_ino)
}

pub(crate) fn duplicate(file: BorrowedFd<'_>) -> Result<OwnedFd> {
    Ok(rustix::io::fcntl_dupfd_cloexec(file, 0).map_err(MemoryError::Sharing)?)
}

fn link_target(path: &str) -> std::io::Result<String> {
    Ok(std::fs::read_link(path)?.to_string_lossy().into_owned())
}

fn visible_device(physical: usize) -> Result<&'static Device> {
    // Ranks often see one device each. A card reaches a hidden one as a peer; here all memory is the host's anyway.
    Device::all().iter().find(|device| device.physical() == physical).map_or_else(|| Device::get(0), Ok)
}
