//! Where an allocation's bytes lie in their backing, and the margins round them.

use std::sync::Arc;

use super::{AddressRange, Backing, DeviceAddress, MemoryError, PAGE};
use crate::check;
use crate::device::limits::ALIGNMENT;

const MAX_MARGIN: usize = 64 << 10;

/// The card starts an allocation that fills most of such a page on a page of its own. Taichi relies on that.
const LARGE_PAGE: usize = 2 << 20;

/// The host bytes of an allocation, and the margins round them in which a stray access does no harm, as on the card.
#[derive(Clone, Debug)]
pub struct Storage {
    pub backing: Arc<Backing>,
    /// Of the allocation's first byte in `backing`.
    pub offset: usize,
    /// Spare bytes before and after the allocation, in `backing` and in the address space.
    pub margins: [usize; 2],
}

impl Storage {
    pub fn without_margins(backing: Arc<Backing>, offset: usize) -> Self {
        Self { backing, offset, margins: [0, 0] }
    }

    /// Zeroed bytes for an allocation of `size`, with margins. Programs that overrun a buffer slightly, or read the
    /// row before a matrix, get away with it on the card.
    pub fn with_margins(size: usize) -> Result<Self, MemoryError> {
        Self::aligned(size, 64)
    }

    /// The addresses that an allocation in this storage needs, and its own address among them.
    pub fn reserve_addresses(&self) -> Result<(AddressRange, DeviceAddress), MemoryError> {
        let alignment = if self.backing.size() > LARGE_PAGE / 2 { LARGE_PAGE } else { ALIGNMENT };
        let lead = self.offset.next_multiple_of(alignment);
        // The gap keeps an access past the margin from landing in the next allocation.
        // Under the checker it is wide enough for a wrong row or slice.
        let size = self.backing.size();
        let gap = if check::is_on() { size.clamp(4 << 20, 1 << 30) } else { ALIGNMENT };
        let range = AddressRange::reserve(lead - self.offset + size + gap, alignment)?;
        let address = range.start() + lead;
        Ok((range, address))
    }

    fn aligned(size: usize, alignment: usize) -> Result<Self, MemoryError> {
        let margin = (size / 8).clamp(1, MAX_MARGIN).next_multiple_of(ALIGNMENT.max(alignment));
        let total = size.checked_next_multiple_of(ALIGNMENT).and_then(|size| size.checked_add(2 * margin));
        let total = total.ok_or(MemoryError::HostFull { bytes: size })?;
        let backing = Arc::new(Backing::aligned(total, alignment)?);
        // To the checker, an access before the start belongs to this allocation and not to an empty one.
        let before = if check::is_on() { 0 } else { margin };
        Ok(Self { backing, offset: margin, margins: [before, total - margin - size] })
    }

    /// For memory that the host reaches too, whose device address is its host address.
    pub(crate) fn host_visible(size: usize) -> Result<(Self, DeviceAddress), MemoryError> {
        let storage = Self::aligned(size, if size < PAGE { ALIGNMENT } else { PAGE })?;
        let address = DeviceAddress(storage.backing.as_ptr().expose_provenance() as u64) + storage.offset;
        Ok((storage, address))
    }
}
