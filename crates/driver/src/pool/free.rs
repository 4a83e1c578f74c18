//! `cuMemFreeAsync` for every kind of memory, and `cuMemFree` for a pool's.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::blocks::Release;
use super::{MAY_HAVE_SURPLUS, Pool};
use crate::graph::{self, capture};
use crate::memory::{AddressSpace, Allocation, DeviceAddress, MemoryError, MemoryKind};
use crate::stream::{Operation, Stream};
use crate::{Error, Result, check, require};

/// Frees memory once the work so far in `stream` is done. A stream that is capturing gets a free node instead.
pub fn free_in_order(address: DeviceAddress, stream: &Arc<Stream>) -> Result<()> {
    if address.is_null() || capture::free(stream, address)? {
        return Ok(());
    }
    capture::check_unsafe_call()?;
    stream.check_accepts_work()?;
    stream.limit_backlog();
    let allocation = AddressSpace::get().find_start(address)?;
    if let Some(operation) = check::release(address, allocation.size()).filter(|_| can_free(allocation.kind())) {
        stream.push(Some(operation), &[]);
    }
    match (allocation.kind(), allocation.holds::<Arc<Pool>>()) {
        (_, Some(pool)) => give_back(pool, &allocation, Some(stream)),
        (MemoryKind::Graph, _) => graph::free_allocation(&allocation, Some(stream)),
        (MemoryKind::Device | MemoryKind::ImportedPool(_), _) => unmap_later(allocation, stream),
        (MemoryKind::Managed, _) => Err(Error::not_supported("as on the card, only cuMemFree frees managed memory")),
        (kind, _) => Err(MemoryError::WrongKind { address, kind }.into()),
    }
}

fn can_free(kind: MemoryKind) -> bool {
    kind.lies_in_slab() || matches!(kind, MemoryKind::Device | MemoryKind::ImportedPool(_))
}

/// Frees a pool's allocation that no work uses any more.
pub(crate) fn free_now(allocation: &Allocation) -> Result<()> {
    let pool = allocation.holds::<Arc<Pool>>().expect("an allocation holds its pool");
    check::unmapped(allocation);
    give_back(pool, allocation, None)?;
    pool.release_surplus();
    Ok(())
}

fn give_back(pool: &Arc<Pool>, allocation: &Allocation, stream: Option<&Arc<Stream>>) -> Result<()> {
    let mut state = pool.state.lock();
    if !AddressSpace::get().unmap(allocation) {
        return Err(MemoryError::NotAllocated { address: allocation.address() }.into());
    }
    // The stream keeps the pool, and so the memory, even if the program destroys it before the free is reached.
    let release = stream.map(|stream| Release { stream: stream.id(), point: stream.keep_until_reached(pool.clone()) });
    state.stock.free(allocation, release);
    MAY_HAVE_SURPLUS.store(true, Ordering::Relaxed);
    Ok(())
}

/// Memory from outside a slab must stay mapped for the work before its free.
fn unmap_later(allocation: Arc<Allocation>, stream: &Arc<Stream>) -> Result<()> {
    static DOOMED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    let id = allocation.id();
    require!(DOOMED.lock().insert(id), "{} has been freed already", allocation.address());
    let unmap = Operation::task(move |_| {
        AddressSpace::get().unmap(&allocation);
        DOOMED.lock().remove(&id);
        Ok(())
    });
    stream.submit(unmap).inspect_err(|_| _ = DOOMED.lock().remove(&id))
}
