//! The 64 bytes by which another process finds shared memory.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use cardless_abi::*;
use rustix::fs::{self, Mode, OFlags};

use super::{Purpose, identity, link_target, visible_device};
use crate::device::Device;
use crate::device::limits::ALIGNMENT;
use crate::memory::{Access, AddressRange, Allocation, Backing, Mapping, MemoryKind, Storage, space};
use crate::{Error, Handle, Result, check, require};

const MAGIC: [u8; 6] = *b"cardl1";

/// Any bytes are a handle; opening one checks them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct IpcHandle {
    magic: [u8; 6],
    purpose: u8,
    physical_device: u8,
    process: u32,
    descriptor: i32,
    /// Of the file, since the descriptor may have been closed and used again.
    identity: u64,
    offset: u64,
    size: u64,
    /// The identity of the pool's token.
    pool: u64,
    margins: [u64; 2],
}

impl IpcHandle {
    pub fn from_bytes(bytes: [u8; 64]) -> Self {
        bytemuck::cast(bytes)
    }

    pub fn to_bytes(self) -> [u8; 64] {
        bytemuck::cast(self)
    }

    /// `storage` is shareable.
    pub(super) fn new(storage: &Storage, size: usize, device: &Device, purpose: Purpose) -> Result<Self> {
        let file = storage.backing.file().ok_or_else(|| Error::invalid_value("the memory cannot be shared"))?;
        Ok(Self {
            magic: MAGIC,
            purpose: purpose as u8,
            physical_device: device.physical() as u8,
            process: std::process::id(),
            descriptor: file.as_raw_fd(),
            identity: identity(file)?,
            offset: storage.offset as u64,
            size: size as u64,
            pool: 0,
            margins: storage.margins.map(|margin| margin as u64),
        })
    }

    pub(crate) fn for_allocation(allocation: &Allocation, purpose: Purpose, pool: u64) -> Result<Self> {
        check::exported(allocation.address().0);
        Ok(Self { pool, ..Self::new(&allocation.storage(), allocation.size(), allocation.device(), purpose)? })
    }

    pub(super) fn device(&self) -> Result<&'static Device> {
        visible_device(self.physical_device.into())
    }

    pub(crate) fn pool(&self) -> u64 {
        self.pool
    }

    pub(super) fn is_for(&self, purpose: Purpose) -> bool {
        self.magic == MAGIC && self.purpose == purpose as u8
    }

    /// As on the card, a process cannot open its own memory or event.
    pub(super) fn check_foreign(&self) -> Result<()> {
        if self.process == std::process::id() {
            return Err(Error::new(CUDA_ERROR_INVALID_CONTEXT, "the handle was made by this very process"));
        }
        Ok(())
    }

    /// The whole file.
    pub(super) fn open(&self) -> Result<Backing> {
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        let gone = |cause: &dyn std::fmt::Display| {
            Error::new(
                CUDA_ERROR_INVALID_HANDLE,
                format!("cannot open the memory of process {}: {cause}", self.process),
            )
            .with_help("that process must still hold it, and have the same user and process namespace")
        };
        // Looking at the name first means that no other kind of file is ever opened.
        if !link_target(&path).map_err(|cause| gone(&cause))?.starts_with("/memfd:cardless") {
            return Err(gone(&"it has been freed"));
        }
        let file = fs::open(&path, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).map_err(|cause| gone(&cause))?;
        if identity(file.as_fd())? != self.identity {
            return Err(gone(&"it has been freed"));
        }
        Ok(Backing::of_file(file)?)
    }

    /// Gives the memory a device address in this process.
    pub(crate) fn map(
        &self,
        purpose: Purpose,
        kind: MemoryKind,
        context: Handle,
        access: Access,
    ) -> Result<Arc<Allocation>> {
        require!(self.is_for(purpose), "cardless did not make this handle for this use");
        let backing = Arc::new(self.open()?);
        let [offset, size, before, after] =
            [self.offset, self.size, self.margins[0], self.margins[1]].map(|n| n as usize);
        let end = offset.saturating_add(size).saturating_add(after);
        let is_aligned = offset.is_multiple_of(ALIGNMENT) && before.is_multiple_of(ALIGNMENT);
        require!(size > 0 && is_aligned && before <= offset && end <= backing.size(), "the handle is damaged");
        let range = AddressRange::reserve(before + size + after + ALIGNMENT, ALIGNMENT)?;
        let (address, device) = (range.start() + before, self.device()?);
        let storage = Storage { backing, offset, margins: [before, after] };
        let holds = Box::new(range);
        Ok(space::map(Mapping { address, size, kind, device, context, access, storage, holds })?)
    }
}
