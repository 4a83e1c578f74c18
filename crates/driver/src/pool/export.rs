//! Sharing a pool, and allocations from it, with another process.
//!
//! The descriptor of a pool only proves which pool is meant. Each allocation is opened by its own [`IpcHandle`].

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use super::{Home, Origin, Pool, Properties};
use crate::memory::{DeviceAddress, MemoryKind, space};
use crate::sharing::{self, IpcHandle, Purpose};
use crate::{Error, Handle, Result, require};

impl Pool {
    pub fn export(&self) -> Result<OwnedFd> {
        require!(self.properties.is_exportable, "the pool was created without this handle type");
        let mut state = self.state.lock();
        let token = match &mut state.token {
            Some(token) => token,
            none => none.insert(sharing::labelled_file(Purpose::Pool, self.properties.home.device(), 0)?),
        };
        sharing::duplicate(token.as_fd())
    }

    pub fn import(token: BorrowedFd<'_>) -> Result<Arc<Self>> {
        let home = Home::Device(sharing::read_label(token, Purpose::Pool)?);
        Self::new(Properties { home, is_exportable: false, max_size: 0 }, Origin::Imported(sharing::identity(token)?))
    }

    pub fn export_pointer(address: DeviceAddress) -> Result<IpcHandle> {
        let allocation = space::find_start(address)?;
        let pool = Self::of(&allocation);
        let identity =
            pool.and_then(|pool| pool.state.lock().token.as_ref().map(|token| sharing::identity(token.as_fd())));
        let identity =
            identity.ok_or_else(|| Error::invalid_value(format!("{address} is not from an exported pool")))?;
        IpcHandle::for_allocation(&allocation, Purpose::Pool, identity?)
    }

    pub fn import_pointer(&self, handle: &IpcHandle) -> Result<DeviceAddress> {
        require!(self.origin == Origin::Imported(handle.pool()), "the pointer is not from this imported pool");
        let state = self.state.lock();
        let kind = MemoryKind::ImportedPool(self.handle);
        Ok(handle.map(Purpose::Pool, kind, Handle::NULL, state.slabs.access())?.address())
    }
}
