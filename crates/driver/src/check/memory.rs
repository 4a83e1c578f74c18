//! Tells `exec` when allocations begin and end, and warns of those that never end.

use std::collections::VecDeque;
use std::sync::Arc;

use cardless_exec::check::{self, Contents, Finding, Kind, Origin};
use parking_lot::Mutex;

use super::access::{Access, Actor};
use super::{checker, order, origin};
use crate::memory::{Allocation, Backing, DeviceAddress, MemoryKind};
use crate::stream::Operation;

/// Finding where an allocation was made is slow, so the rest of many leaks are only counted.
const LEAKS_NAMED: usize = 8;
const QUARANTINED_BYTES: usize = 256 << 20;

fn described(address: DeviceAddress, size: usize, kind: MemoryKind, origin: Origin) -> check::Allocation {
    let is_private = matches!(kind, MemoryKind::Device | MemoryKind::Pool(_) | MemoryKind::Graph);
    let contents = if is_private { Contents::Unwritten } else { Contents::HostVisible };
    check::Allocation { start: address.0, size: size as u64, origin, contents }
}

/// Memory has appeared. That of pools and graphs comes and goes in stream order instead.
pub(crate) fn mapped(allocation: &Allocation) {
    let kind = allocation.kind();
    if let Some(checker) = checker().filter(|_| !kind.lies_in_slab() && kind != MemoryKind::Internal) {
        checker.allocated(described(allocation.address(), allocation.size(), kind, origin()));
    }
}

pub(crate) fn unmapped(allocation: &Allocation) {
    if let Some(checker) = checker() {
        checker.freed(allocation.address().0, order::running_origin().unwrap_or_else(origin));
        if matches!(allocation.kind(), MemoryKind::Managed | MemoryKind::Pinned { .. }) {
            quarantine(allocation.storage().backing);
        }
    }
}

/// Keeps the host's allocator from using an address again for a while, so that a stale pointer to it is noticed.
fn quarantine(backing: Arc<Backing>) {
    static HELD: Mutex<(VecDeque<Arc<Backing>>, usize)> = Mutex::new((VecDeque::new(), 0));
    let (held, bytes) = &mut *HELD.lock();
    while *bytes + backing.size() > QUARANTINED_BYTES
        && let Some(oldest) = held.pop_front()
    {
        *bytes -= oldest.size();
    }
    *bytes += backing.size();
    held.push_back(backing);
}

pub(crate) fn array_made(start: u64, size: usize) {
    if let Some(checker) = checker() {
        checker.allocated(described(DeviceAddress(start), size, MemoryKind::Device, origin()));
    }
}

pub(crate) fn array_destroyed(start: u64) {
    if let Some(checker) = checker() {
        checker.freed(start, origin());
    }
}

pub(crate) fn variable(allocation: &Allocation, name: &str) {
    if let Some(checker) = checker() {
        let origin = Origin::named(format!("the variable `{name}`"));
        let contents = if allocation.kind().is_host_visible() { Contents::HostVisible } else { Contents::Written };
        let (start, size) = (allocation.address().0, allocation.size() as u64);
        checker.allocated(check::Allocation { start, size, origin, contents });
    }
}

pub(crate) fn exported(allocation: &Allocation) {
    if let Some(checker) = checker() {
        checker.exported(allocation.address().0);
    }
}

/// The work with which a stream allocates memory of a pool or a graph.
pub(crate) fn allocation(address: DeviceAddress, size: usize, kind: MemoryKind) -> Option<Operation> {
    let checker = checker()?;
    let bytes = address.0..address.0 + size as u64;
    let allocation = described(address, size, kind, origin());
    // Known from now on if the addresses are new, so that work which wrongly runs first is a race and not a stray.
    let is_new = [bytes.start, bytes.end - 1].iter().all(|&byte| checker.allocation_at(byte).is_none());
    if is_new {
        checker.allocated(allocation.clone());
    }
    Some(Operation::task(move |_| {
        if !is_new {
            // The allocator has made sure that the last owner's free is over.
            order::acquire(|access| access.actor == Actor::Free && access.changes(&bytes));
            order::flush_frees(bytes.clone());
            checker.allocated(allocation.clone());
        }
        Access::writing(Actor::Allocation, vec![bytes.clone()]).check();
        Ok(())
    }))
}

/// The work with which a stream frees memory.
pub(crate) fn release(address: DeviceAddress, size: usize) -> Option<Operation> {
    checker()?;
    let bytes = address.0..address.0 + size as u64;
    Some(Operation::task(move |_| {
        Access::writing(Actor::Free, vec![bytes.clone()]).check();
        order::defer_free(address.0);
        Ok(())
    }))
}

/// Warns of those of `allocations` that the program should have freed `before` something.
pub(crate) fn report_leaks(allocations: &[Arc<Allocation>], before: &str) {
    let Some(checker) = checker() else { return };
    let is_owned = |kind| matches!(kind, MemoryKind::Device | MemoryKind::Managed | MemoryKind::Pinned { .. });
    let leaks: Vec<_> = allocations.iter().filter(|each| is_owned(each.kind()) || each.kind().lies_in_slab()).collect();
    if leaks.is_empty() {
        return;
    }
    let (count, bytes) = (leaks.len(), leaks.iter().map(|leak| leak.size()).sum::<usize>());
    let what = if count == 1 { "allocation was" } else { "allocations were" };
    let finding = Finding::new(Kind::Leak, format!("{count} {what} not freed before {before}: {bytes} bytes"));
    let named = leaks.iter().take(LEAKS_NAMED).filter_map(|leak| checker.allocation_at(leak.address().0));
    checker.report(named.fold(finding, |finding, leak| finding.with_note(leak.to_string())));
}
