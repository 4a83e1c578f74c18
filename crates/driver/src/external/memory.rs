//! External memory: any file that can be mapped, as from `cuMemExportToShareableHandle` or Mesa's lavapipe.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use cardless_abi::*;

use crate::context::Context;
use crate::device::limits::ALIGNMENT;
use crate::memory::{Access, AddressRange, Backing, DeviceAddress, MemoryKind, Storage};
use crate::texture::MipmappedArray;
use crate::{Handle, HandleKind, HandleTable, Result, require, sharing};

static MEMORIES: HandleTable<ExternalMemory> = HandleTable::new(HandleKind::ExternalMemory, CUDA_ERROR_INVALID_HANDLE);

pub struct ExternalMemory {
    context: Arc<Context>,
    backing: Arc<Backing>,
    /// Of the memory in its file.
    start: usize,
    size: usize,
}

impl ExternalMemory {
    pub fn import(context: &Arc<Context>, file: BorrowedFd<'_>, size: usize) -> Result<Handle> {
        require!(size > 0, "the size is 0");
        let backing = Arc::new(super::map_file(file)?);
        // Mesa begins its files with their size and the offset of their contents.
        let has_header = sharing::name_of(file).starts_with("/memfd:llvmpipe") && backing.size() >= 16;
        let mut start = [0; 8];
        if has_header {
            backing.read(8, &mut start);
        }
        let start = usize::from_ne_bytes(start).min(backing.size());
        let size = size.min(backing.size() - start);
        Ok(MEMORIES.insert(Arc::new(Self { context: context.clone(), backing, start, size }))?)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(MEMORIES.get(handle)?)
    }

    /// Its buffers and arrays stay until they are freed.
    pub fn destroy(handle: Handle) -> Result<()> {
        Ok(MEMORIES.remove(handle).map(drop)?)
    }

    /// Gives some of it a device address, which `cuMemFree` takes away.
    pub fn buffer(&self, offset: usize, size: usize) -> Result<DeviceAddress> {
        let storage = self.part(offset, size)?;
        let skipped = storage.offset % ALIGNMENT;
        let range = AddressRange::reserve(skipped + size + ALIGNMENT, ALIGNMENT)?;
        let address = range.start() + skipped;
        self.context.adopt(address, size, MemoryKind::External, Access::Owner, storage, Box::new(range))?;
        Ok(address)
    }

    /// A mipmapped array whose levels lie one after the other from `offset`, with packed rows.
    pub fn array(
        &self,
        offset: usize,
        descriptor: &CUDA_ARRAY3D_DESCRIPTOR,
        levels: u32,
    ) -> Result<Arc<MipmappedArray>> {
        require!((self.start + offset % 16).is_multiple_of(16), "an array's offset must be a multiple of 16");
        let place = |size| self.part(offset, size).map(|part| part.backing.part(part.offset, size));
        MipmappedArray::create_in(&self.context, descriptor, levels, &place)
    }

    fn part(&self, offset: usize, size: usize) -> Result<Storage> {
        let fits = size > 0 && offset <= self.size && size <= self.size - offset;
        require!(fits, "{size} bytes at {offset} are none, or do not fit in the memory's {}", self.size);
        Ok(Storage::without_margins(self.backing.clone(), self.start + offset))
    }
}
