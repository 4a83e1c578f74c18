//! Device memory whose addresses fit in 32 bits, for the oldest forms of the API.

use std::sync::Arc;

use super::pages::Pages;
use super::{Access, Allocation, DeviceAddress, MemoryError, MemoryKind, Storage};
use crate::context::Context;
use crate::{Result, require};

impl Context {
    pub fn allocate_low(&self, size: usize) -> Result<Arc<Allocation>> {
        require!(size > 0, "cannot allocate 0 bytes");
        let charge = self.device().charge(size)?;
        let storage = Storage::with_margins(size)?;
        let range =
            Pages::untouchable_and_low(storage.backing.size()).ok_or(MemoryError::NoAddresses { bytes: size })?;
        let address = DeviceAddress(range.start().addr() as u64) + storage.offset;
        self.adopt(address, size, MemoryKind::Device, Access::Owner, storage, Box::new((range, charge)))
    }
}
