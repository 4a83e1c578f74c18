//! Sharing a pool, and allocations from it, with another process.
//!
//! The descriptor of a pool only proves which pool is meant. Each allocation is opened by its own [`Ticket`].

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use super::{Home, Origin, Pool, Properties};
use crate::memory::{AddressSpace, DeviceAddress, MemoryKind};
use crate::sharing::{self, Purpose, Ticket};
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

    pub fn export_pointer(address: DeviceAddress) -> Result<Ticket> {
        let allocation = AddressSpace::get().find_start(address)?;
        let pool = allocation.holds::<Arc<Pool>>();
        let identity =
            pool.and_then(|pool| pool.state.lock().token.as_ref().map(|token| sharing::identity(token.as_fd())));
        let identity =
            identity.ok_or_else(|| Error::invalid_value(format!("{address} is not from an exported pool")))?;
        Ticket::for_allocation(&allocation, Purpose::Pool, identity?)
    }

    pub fn import_pointer(&self, ticket: &Ticket) -> Result<DeviceAddress> {
        require!(self.origin == Origin::Imported(ticket.pool()), "the pointer is not from this imported pool");
        let state = self.state.lock();
        let kind = MemoryKind::ImportedPool(self.handle);
        Ok(ticket.map(Purpose::Pool, kind, Handle::NULL, state.stock.access())?.address())
    }
}
