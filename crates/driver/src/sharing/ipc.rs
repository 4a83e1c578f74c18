//! The `cuIpc*` calls, which share memory and events by handle.

use std::sync::{Arc, Weak};

use cardless_abi::*;
use parking_lot::Mutex;

use super::{IpcHandle, Purpose};
use crate::context::Context;
use crate::memory::{Access, Allocation, DeviceAddress, MemoryError, MemoryKind, PAGE, Storage, space};
use crate::stream::{Event, EventOptions, Point, SharedEvent, check_may_wait};
use crate::{Error, Result, require};

/// Opening a handle again in one context gives the same address, which stays until it is closed as often.
static OPENED: Mutex<Vec<Opened>> = Mutex::new(Vec::new());

struct Opened {
    handle: IpcHandle,
    context: u64,
    allocation: Weak<Allocation>,
    count: u64,
}

/// A handle for the whole allocation that holds `address`.
pub fn export_memory(address: DeviceAddress) -> Result<IpcHandle> {
    let allocation = space::find(address)?;
    if allocation.kind() != MemoryKind::Device {
        return Err(MemoryError::WrongKind { address, kind: allocation.kind() }.into());
    }
    if allocation.storage().backing.file().is_none() {
        // The bytes move, so work that may write to them has to be over. The card does not wait.
        check_may_wait()?;
        for context in Context::users_of(&allocation) {
            context.ends().iter().for_each(Point::reach_unobserved);
        }
        space::make_shareable(&allocation)?;
    }
    IpcHandle::for_allocation(&allocation, Purpose::Memory, 0)
}

/// With `enables_access`, the context reaches the memory even if it is on another device.
pub fn open_memory(context: &Arc<Context>, handle: &IpcHandle, enables_access: bool) -> Result<DeviceAddress> {
    require!(handle.is_for(Purpose::Memory), "cuIpcGetMemHandle did not make this handle");
    handle.check_foreign()?;
    let mut opened = OPENED.lock();
    opened.retain(|entry| entry.allocation.strong_count() > 0);
    let earlier = opened.iter_mut().find(|entry| entry.handle == *handle && entry.context == context.id());
    if let Some((allocation, count)) = earlier.and_then(|entry| Some((entry.allocation.upgrade()?, &mut entry.count))) {
        *count += 1;
        return Ok(allocation.address());
    }
    let (own, home) = (context.device(), handle.device()?);
    let access = if !enables_access || own == home {
        Access::Owner
    } else if own.can_access(home) {
        Access::NOBODY.with(own, true, true).with(home, true, true)
    } else {
        return Err(Error::new(
            CUDA_ERROR_PEER_ACCESS_UNSUPPORTED,
            format!("{own:?} cannot be given access to {home:?}"),
        ));
    };
    let allocation = handle.map(Purpose::Memory, MemoryKind::Imported, context.handle(), access)?;
    opened.push(Opened { handle: *handle, context: context.id(), allocation: Arc::downgrade(&allocation), count: 1 });
    Ok(allocation.address())
}

pub fn close_memory(address: DeviceAddress) -> Result<()> {
    let allocation = space::find_start(address)?;
    Context::wait_for_users(&allocation)?;
    let mut opened = OPENED.lock();
    let index = opened.iter().position(|entry| entry.allocation.as_ptr() == Arc::as_ptr(&allocation));
    let index = index.ok_or(MemoryError::WrongKind { address, kind: allocation.kind() })?;
    opened[index].count -= 1;
    if opened[index].count == 0 {
        opened.swap_remove(index);
        space::unmap(&allocation);
    }
    Ok(())
}

pub fn export_event(event: &Event) -> Result<IpcHandle> {
    let refuse = || Error::new(CUDA_ERROR_INVALID_HANDLE, "the event was created without CU_EVENT_INTERPROCESS");
    let storage = Storage::without_margins(event.shared().ok_or_else(refuse)?.page().clone(), 0);
    IpcHandle::new(&storage, PAGE, event.context().device(), Purpose::Event)
}

pub fn open_event(context: &Arc<Context>, handle: &IpcHandle) -> Result<Arc<Event>> {
    let refuse = || Error::new(CUDA_ERROR_MAP_FAILED, "cuIpcGetEventHandle did not make this handle");
    if !handle.is_for(Purpose::Event) {
        return Err(refuse());
    }
    handle.check_foreign()?;
    let page = Some(handle.open()?).filter(|page| page.size() == PAGE).ok_or_else(refuse)?;
    Event::create_with(context, EventOptions { timed: false, interprocess: true }, Some(SharedEvent::on(page)))
}
