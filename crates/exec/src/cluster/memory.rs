//! From the generic addresses of an operation to host memory.

use std::ptr::NonNull;

use cardless_ptx::ir::{Space, window};

use super::{Caller, Cluster};
use crate::{BadAccess, FaultKind, Operation};

/// Addresses that follow each other on the host too.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub(super) start: u64,
    pub(super) size: u64,
    pub(super) host: NonNull<u8>,
    pub(super) is_writable: bool,
}

impl Default for Stretch {
    fn default() -> Self {
        Self { start: 0, size: 0, host: NonNull::dangling(), is_writable: false }
    }
}

impl Stretch {
    pub(super) fn first(self) -> Place {
        Place { address: self.start, host: self.host.as_ptr() }
    }

    pub(super) fn holds(&self, address: u64, bytes: u32) -> bool {
        let offset = address.wrapping_sub(self.start);
        offset < self.size && u64::from(bytes) <= self.size - offset
    }

    pub(super) fn bytes(self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.host, self.size as usize)
    }
}

/// A byte that stays valid until the cluster has ended. A shared address here is always in [`window::CLUSTER`].
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) address: u64,
    pub(super) host: *mut u8,
}

impl Place {
    pub(super) fn plus(self, bytes: u64) -> Self {
        Self { address: self.address + bytes, host: self.host.wrapping_add(bytes as usize) }
    }
}

impl Caller<'_> {
    /// The rank and the shared address that a generic address names, if it is in shared memory.
    pub(super) fn in_shared(&self, address: u64) -> Option<(u32, u32)> {
        match Space::of_generic(address) {
            (Space::Shared, offset) => Some((self.rank, offset as u32)),
            _ => window::in_cluster(address),
        }
    }

    pub(super) fn bad_access(&self, operation: Operation, address: u64, bytes: u32) -> BadAccess {
        let shared = self.in_shared(address).map(|(_, offset)| (Space::Shared, offset.into()));
        let (space, address) = shared.unwrap_or(Space::of_generic(address));
        BadAccess { operation, space, address, bytes }
    }

    pub(super) fn check_alignment(&self, operation: Operation, address: u64, bytes: u32) -> Result<(), FaultKind> {
        if address.is_multiple_of(bytes.into()) {
            return Ok(());
        }
        Err(FaultKind::Misaligned(self.bad_access(operation, address, bytes)))
    }
}

impl Cluster {
    /// The memory that holds the first of the `bytes` at `address`, and where that is in it.
    #[inline]
    fn find(
        &mut self,
        caller: &Caller<'_>,
        operation: Operation,
        mut address: u64,
        bytes: u32,
    ) -> Result<(Stretch, u64), FaultKind> {
        let stretch = if let Some((rank, offset)) = caller.in_shared(address) {
            address = window::of_rank(rank, 0) + u64::from(offset);
            self.shared_memory(caller.rank, (rank, offset), operation)?
        } else if let (Space::Parameter, _) = Space::of_generic(address) {
            let parameters = caller.launch.parameters;
            let (size, host) = (parameters.len() as u64, NonNull::from(parameters).cast());
            Stretch { start: window::PARAMETER, size, host, is_writable: false }
        } else {
            if address.wrapping_sub(self.recent.start) >= self.recent.size {
                self.recent = caller.launch.memory.find(address).map_or_else(Stretch::default, |region| Stretch {
                    start: region.start(),
                    size: region.padded_size(),
                    host: region.host(),
                    is_writable: region.is_writable(),
                });
            }
            self.recent
        };
        let offset = address.wrapping_sub(stretch.start);
        if offset >= stretch.size || !(stretch.is_writable || operation == Operation::Read) {
            return Err(FaultKind::IllegalAddress(caller.bad_access(operation, address, bytes)));
        }
        Ok((stretch, offset))
    }

    /// Where the `bytes` at `address` start, and how many of them lie together there: at least one.
    #[inline]
    pub(super) fn locate_start(
        &mut self,
        caller: &Caller<'_>,
        operation: Operation,
        address: u64,
        bytes: u32,
    ) -> Result<(Place, u32), FaultKind> {
        let (stretch, offset) = self.find(caller, operation, address, bytes)?;
        Ok((stretch.first().plus(offset), (stretch.size - offset).min(bytes.into()) as u32))
    }

    /// As [`Self::find`], for `bytes` that must lie together, and be aligned to `alignment`.
    #[inline]
    pub(super) fn find_whole(
        &mut self,
        caller: &Caller<'_>,
        operation: Operation,
        address: u64,
        [bytes, alignment]: [u32; 2],
    ) -> Result<(Stretch, u64), FaultKind> {
        caller.check_alignment(operation, address, alignment)?;
        match self.find(caller, operation, address, bytes)? {
            (stretch, offset) if u64::from(bytes) <= stretch.size - offset => Ok((stretch, offset)),
            _ => Err(FaultKind::IllegalAddress(caller.bad_access(operation, address, bytes))),
        }
    }

    /// The place of such bytes.
    #[inline]
    pub(super) fn locate(
        &mut self,
        caller: &Caller<'_>,
        operation: Operation,
        address: u64,
        extent: [u32; 2],
    ) -> Result<Place, FaultKind> {
        self.find_whole(caller, operation, address, extent).map(|(stretch, offset)| stretch.first().plus(offset))
    }
}
