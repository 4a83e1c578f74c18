//! Arrays and mipmapped arrays.
//!
//! An array has no address that a program could see. Kernels find it at a private one, which is never used again, so
//! a texture of a destroyed array finds nothing.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cardless_abi::*;
use cardless_exec::Region;
use cardless_exec::texture::{Image, Level};

use super::ChannelFormat;
use super::layout::Layout;
use crate::context::Context;
use crate::memory::ArrayStorage;
use crate::{Error, Handle, HandleKind, HandleTable, Result, check};

static ARRAYS: HandleTable<Array> = HandleTable::new(HandleKind::Array, CUDA_ERROR_INVALID_HANDLE);
static MIPMAPPED: HandleTable<MipmappedArray> = HandleTable::new(HandleKind::MipmappedArray, CUDA_ERROR_INVALID_HANDLE);

/// Far above any address of the host or of a device.
const FIRST_ADDRESS: u64 = 0x6000_0000_0000_0000;

pub struct Array {
    handle: Handle,
    context: Arc<Context>,
    layout: Layout,
    storage: ArrayStorage,
    image: Image,
    is_level: bool,
}

pub struct MipmappedArray {
    handle: Handle,
    context: Arc<Context>,
    levels: Vec<Arc<Array>>,
    image: Image,
}

impl Array {
    pub fn create(context: &Arc<Context>, descriptor: &CUDA_ARRAY3D_DESCRIPTOR) -> Result<Arc<Self>> {
        let layout = Layout::new(descriptor, context.device(), false)?;
        let (storage, image) = allocate(context, &layout, 1)?;
        Self::register(context, layout, &storage, image, false)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(ARRAYS.get(handle)?)
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Waits for the context's work, which may be using the array. A level lasts as long as its mipmapped array.
    pub fn destroy(&self) -> Result<()> {
        if self.is_level {
            return Ok(());
        }
        self.context.finish_work()?;
        ARRAYS.remove(self.handle)?;
        unmap(&self.context, &self.image);
        Ok(())
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn descriptor(&self) -> CUDA_ARRAY3D_DESCRIPTOR {
        self.layout.descriptor
    }

    pub fn storage(&self) -> &ArrayStorage {
        &self.storage
    }

    /// Where kernels find the byte of this array that is at `host`.
    pub(crate) fn device_address(&self, host: u64) -> u64 {
        self.image.address + (host - self.storage.backing().as_ptr().addr() as u64)
    }

    pub(super) fn format(&self) -> ChannelFormat {
        ChannelFormat { format: self.layout.descriptor.Format, channels: self.layout.descriptor.NumChannels }
    }

    pub(super) fn allows_surfaces(&self) -> bool {
        self.layout.has_flag(CUDA_ARRAY3D_SURFACE_LDST)
    }

    pub(super) fn image(&self) -> &Image {
        &self.image
    }

    /// `image` has one level, which lies in `whole`.
    fn register(
        context: &Arc<Context>,
        layout: Layout,
        whole: &ArrayStorage,
        image: Image,
        is_level: bool,
    ) -> Result<Arc<Self>> {
        let Level { offset, extent, .. } = image.levels[0];
        let storage = whole.part(offset as usize, extent.map(|extent| extent as usize));
        let array =
            ARRAYS.insert_with(|handle| Self { handle, context: context.clone(), layout, storage, image, is_level })?;
        context.sweep_if_destroyed(super::release_all)?;
        Ok(array)
    }
}

impl MipmappedArray {
    /// `levels` is brought within those that can exist.
    pub fn create(context: &Arc<Context>, descriptor: &CUDA_ARRAY3D_DESCRIPTOR, levels: u32) -> Result<Arc<Self>> {
        let layout = Layout::new(descriptor, context.device(), true)?;
        let (storage, image) = allocate(context, &layout, levels.clamp(1, layout.most_levels()))?;
        let levels = (0..).zip(&image.levels).map(|(index, &level)| {
            Array::register(context, layout.level(index), &storage, Image { levels: vec![level], ..image }, true)
        });
        let levels = levels.collect::<Result<_>>()?;
        let array = MIPMAPPED.insert_with(|handle| Self { handle, context: context.clone(), levels, image })?;
        context.sweep_if_destroyed(super::release_all)?;
        Ok(array)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(MIPMAPPED.get(handle)?)
    }

    /// Waits for the context's work, which may be using the array.
    pub fn destroy(&self) -> Result<()> {
        self.context.finish_work()?;
        MIPMAPPED.remove(self.handle)?;
        unmap(&self.context, &self.image);
        self.levels.iter().try_for_each(|level| Ok(ARRAYS.remove(level.handle).map(drop)?))
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn level(&self, level: u32) -> Result<&Arc<Array>> {
        let missing = || Error::invalid_value(format!("there is no level {level} among {}", self.levels.len()));
        self.levels.get(level as usize).ok_or_else(missing)
    }

    pub(super) fn largest(&self) -> &Array {
        &self.levels[0]
    }

    pub(super) fn image(&self) -> &Image {
        &self.image
    }
}

/// Texels for the first `count` levels, which the context's kernels can reach.
fn allocate(context: &Context, layout: &Layout, count: u32) -> Result<(ArrayStorage, Image)> {
    static NEXT_ADDRESS: AtomicU64 = AtomicU64::new(FIRST_ADDRESS);
    let ((levels, size), texel_size) = (layout.pack(count), layout.format.bytes() as usize);
    let storage = ArrayStorage::allocate(context.device(), [size / texel_size, 1, 1], texel_size)?;
    let (host, padded_size) = (storage.backing().as_ptr(), storage.backing().size() as u64);
    let address = NEXT_ADDRESS.fetch_add(padded_size.next_multiple_of(4096), Ordering::Relaxed);
    let host = NonNull::new(host).expect("memory is never at null");
    // SAFETY: the region owns the backing, whose size this is, and both addresses are aligned to 64.
    let region = unsafe { Region::new(address, size as u64, padded_size, host, storage.backing().clone()) };
    context.edit_address_map(|map| map.insert(region));
    check::allocated(address..address + size as u64, cardless_exec::check::Contents::Unwritten);
    Ok((storage, Image { address, shape: layout.shape, format: layout.format, levels, skipped_bytes: 0 }))
}

fn unmap(context: &Context, image: &Image) {
    context.edit_address_map(|map| map.remove(image.address));
    check::freed(image.address);
}

pub(super) fn release_all(context: &Context) {
    MIPMAPPED.remove_where(|array| *array.context == *context);
    ARRAYS.remove_where(|array| *array.context == *context);
}
