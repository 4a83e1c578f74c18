//! Allocating in stream order, and freeing every kind of memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use cardless_abi::*;
use parking_lot::Mutex;

use crate::context::Context;
use crate::graph::{self, AllocationRequest, capture};
use crate::memory::{Allocation, DeviceAddress, MemoryError, MemoryKind, space};
use crate::operation::Operation;
use crate::pool::Pool;
use crate::stream::{Points, Queue, Stream, Work};
use crate::{Error, Result, check, require};

/// Null for 0 bytes. A stream that is capturing gets an allocation node instead.
pub fn allocate(stream: &Stream, pool: &Arc<Pool>, size: usize) -> Result<DeviceAddress> {
    pool.check_own()?;
    stream.context().check()?;
    if size == 0 {
        return Ok(DeviceAddress::NULL);
    }
    if let Some(address) = capture::allocate(stream, || AllocationRequest::from_pool(pool, size))? {
        return Ok(address);
    }
    capture::check_unsafe_call()?;
    pool.allocate(size, stream)
}

/// Frees memory once the work so far in `stream` is done. A stream that is capturing gets a free node instead.
pub fn free_async(stream: &Arc<Stream>, address: DeviceAddress) -> Result<()> {
    if address.is_null() || capture::free(stream, address)? {
        return Ok(());
    }
    capture::check_unsafe_call()?;
    stream.check_accepts_work()?;
    stream.limit_backlog();
    let allocation = space::find_start(address)?;
    let kind = allocation.kind();
    if kind == MemoryKind::Managed {
        return Err(Error::not_supported("as on the card, only cuMemFree frees managed memory"));
    } else if !kind.lies_in_slab() && !matches!(kind, MemoryKind::Device | MemoryKind::ImportedPool(_)) {
        return Err(MemoryError::WrongKind { address, kind }.into());
    }
    if let Some(tell_checker) = check::release(allocation.bytes()) {
        stream.push(Work::infallible(tell_checker), &[]);
    }
    if kind.lies_in_slab() { return_to_slab(&allocation, Some(stream)) } else { unmap_later(allocation, stream) }
}

/// Frees device or managed memory, or a pool's or a graph's.
pub fn free(address: DeviceAddress) -> Result<()> {
    let allocation = space::find_start(address)?;
    match allocation.kind() {
        MemoryKind::Device | MemoryKind::Managed | MemoryKind::ImportedPool(_) | MemoryKind::External => {
            unmap_when_unused(&allocation)
        }
        kind if kind.lies_in_slab() => {
            // As on the card, nothing is waited for. To the checker this free follows only what the host has seen done.
            match check::release_now(allocation.bytes()).zip(Context::all().pop()) {
                Some((tell_checker, context)) => {
                    Queue::new(context).push(Work::infallible(tell_checker), Points::new()).reach()
                }
                None => check::freed(address.0),
            }
            return_to_slab(&allocation, None)
        }
        kind => Err(MemoryError::WrongKind { address, kind }.into()),
    }
}

pub fn free_pinned(address: DeviceAddress) -> Result<()> {
    let allocation = space::find_start(address)?;
    match allocation.kind() {
        MemoryKind::Pinned { .. } => unmap_when_unused(&allocation),
        kind => Err(MemoryError::WrongKind { address, kind }.into()),
    }
}

pub fn unregister(address: DeviceAddress) -> Result<()> {
    let not_registered = |error| Error::from(error).with_status(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    match space::find(address).map_err(not_registered)?.kind() {
        MemoryKind::Registered { .. } => unmap_when_unused(&*space::find_start(address)?),
        kind => Err(MemoryError::WrongKind { address, kind }.into()),
    }
}

fn return_to_slab(allocation: &Allocation, stream: Option<&Stream>) -> Result<()> {
    match Pool::of(allocation) {
        Some(pool) => pool.free(allocation, stream),
        None => graph::free_allocation(allocation.address(), stream),
    }
}

fn unmap_when_unused(allocation: &Allocation) -> Result<()> {
    Context::wait_for_users(allocation)?;
    if space::unmap(allocation) { Ok(()) } else { Err(MemoryError::NotAllocated { address: allocation.address() })? }
}

/// Memory from outside a slab must stay mapped for the work before its free.
fn unmap_later(allocation: Arc<Allocation>, stream: &Arc<Stream>) -> Result<()> {
    static PENDING: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    let id = allocation.id();
    require!(PENDING.lock().insert(id), "{} has been freed already", allocation.address());
    let unmap = Work::infallible(move || {
        space::unmap(&allocation);
        PENDING.lock().remove(&id);
    });
    super::operation(stream, Operation::Other(unmap)).inspect_err(|_| _ = PENDING.lock().remove(&id))
}
