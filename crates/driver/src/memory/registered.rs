//! The program's own memory, once it is registered.
//!
//! The card pins the pages, so its kernels survive a program that unmaps them. Here no address map holds such memory:
//! each launch asks for it at its first access, and gets a stand-in for a page that has gone.

use std::ptr::NonNull;
use std::sync::Arc;

use cardless_exec::Region;

use super::{Backing, DeviceAddress, MemoryKind, PAGE, is_mapped, space};

pub(crate) fn registered_region(address: u64) -> Option<Region> {
    let allocation = space::find(DeviceAddress(address)).ok()?;
    let (MemoryKind::Registered { .. }, mut bytes) = (allocation.kind(), allocation.bytes()) else { return None };
    let (mut host, mut backing) = (bytes.start as usize, allocation.storage().backing);
    if !is_mapped(bytes.start, allocation.size()) {
        let page = address - address % PAGE as u64;
        bytes = bytes.start.max(page)..bytes.end.min(page + PAGE as u64);
        host = bytes.start as usize;
        if !is_mapped(page, PAGE) {
            backing = Arc::new(Backing::aligned(PAGE, PAGE).ok()?);
            host = backing.as_ptr().expose_provenance() + host % PAGE;
        }
    }
    let (host, size) = (NonNull::new(std::ptr::with_exposed_provenance_mut(host))?, bytes.end - bytes.start);
    // SAFETY: the bytes are mapped, or lie in the stand-in at the same place in their page.
    let region = unsafe { Region::new(bytes.start, size, size, host, backing) };
    Some(if allocation.is_read_only() { region.read_only() } else { region })
}
