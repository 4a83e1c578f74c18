//! `cuIpcGetMemHandle` and its counterparts.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Purpose, Ticket};
use crate::context::Context;
use crate::memory::{Access, AddressSpace, Allocation, DeviceAddress, MemoryError, MemoryKind};
use crate::{Result, require};

/// Opening a ticket again in one context gives the same address, which stays until it is closed as often.
static OPENED: Mutex<Vec<Opened>> = Mutex::new(Vec::new());

struct Opened {
    ticket: Ticket,
    context: u64,
    allocation: Weak<Allocation>,
    count: u64,
}

/// A ticket for the whole allocation that holds `address`.
pub fn export_memory(address: DeviceAddress) -> Result<Ticket> {
    let space = AddressSpace::get();
    let allocation = space.find(address)?;
    if allocation.kind() != MemoryKind::Device {
        return Err(MemoryError::WrongKind { address, kind: allocation.kind() }.into());
    }
    if allocation.storage().backing.file().is_none() {
        // The bytes move, so work that may write to them has to be over.
        space.wait_until_unused(&allocation)?;
        space.make_shareable(&allocation)?;
    }
    Ticket::for_allocation(&allocation, Purpose::Memory, 0)
}

pub fn open_memory(context: &Arc<Context>, ticket: &Ticket) -> Result<DeviceAddress> {
    require!(ticket.is_for(Purpose::Memory), "cuIpcGetMemHandle did not make this handle");
    ticket.check_foreign()?;
    let mut opened = OPENED.lock();
    opened.retain(|entry| entry.allocation.strong_count() > 0);
    let earlier = opened.iter_mut().find(|entry| entry.ticket == *ticket && entry.context == context.id());
    if let Some((allocation, count)) = earlier.and_then(|entry| Some((entry.allocation.upgrade()?, &mut entry.count))) {
        *count += 1;
        return Ok(allocation.address());
    }
    let allocation = ticket.map(Purpose::Memory, MemoryKind::Imported, context.handle(), Access::Owner)?;
    opened.push(Opened { ticket: *ticket, context: context.id(), allocation: Arc::downgrade(&allocation), count: 1 });
    Ok(allocation.address())
}

pub fn close_memory(address: DeviceAddress) -> Result<()> {
    let space = AddressSpace::get();
    let allocation = space.find_start(address)?;
    space.wait_until_unused(&allocation)?;
    let mut opened = OPENED.lock();
    let index = opened.iter().position(|entry| entry.allocation.as_ptr() == Arc::as_ptr(&allocation));
    let index = index.ok_or(MemoryError::WrongKind { address, kind: allocation.kind() })?;
    opened[index].count -= 1;
    if opened[index].count == 0 {
        opened.swap_remove(index);
        space.unmap(&allocation);
    }
    Ok(())
}
