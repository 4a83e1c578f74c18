//! Arrays and mipmapped arrays.
//!
//! An array has no address that a program could see. Kernels find it at a private one, which is never used again, so
//! a texture of a destroyed array finds nothing.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cardless_abi::*;
use cardless_exec::Region;
use cardless_exec::check::Contents;
use cardless_exec::texture::{Image, Level, Shape};
use smallvec::SmallVec;

use super::layout::Layout;
use super::tiles::Tiling;
use super::{ChannelFormat, Pages};
use crate::context::Context;
use crate::memory::{ArrayStorage, Backing, Span};
use crate::{Error, Handle, HandleKind, HandleTable, Result, check, require};

static ARRAYS: HandleTable<Array> = HandleTable::new(HandleKind::Array, CUDA_ERROR_INVALID_HANDLE);
static MIPMAPPED: HandleTable<MipmappedArray> = HandleTable::new(HandleKind::MipmappedArray, CUDA_ERROR_INVALID_HANDLE);

/// Far above any address of the host or of a device.
const FIRST_ADDRESS: u64 = 0x6000_0000_0000_0000;

/// Gives the memory for an array of so many bytes.
type Place<'a> = dyn Fn(usize) -> Result<Backing> + 'a;

pub struct Array {
    handle: Handle,
    context: Arc<Context>,
    layout: Layout,
    storage: ArrayStorage,
    image: Image,
    /// If the program maps its memory. `storage` then has only its shape.
    pages: Option<Arc<Pages>>,
    /// Whether it is OpenGL's turn. All parts of an image share this.
    is_unmapped: Arc<AtomicBool>,
    is_level: bool,
}

pub struct MipmappedArray {
    handle: Handle,
    context: Arc<Context>,
    levels: Vec<Arc<Array>>,
    image: Image,
    /// It lasts as long as its graphics resource.
    is_of_graphics: bool,
}

impl Array {
    pub fn create(context: &Arc<Context>, descriptor: &CUDA_ARRAY3D_DESCRIPTOR) -> Result<Arc<Self>> {
        let layout = Layout::new(descriptor, context.device(), false)?;
        let (memory, image) = Memory::allocate(context, &layout, None, None)?;
        Self::register(context, layout, &memory, image, false)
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
        self.unmap();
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

    /// The memory of a sparse or deferred array.
    pub fn pages(&self) -> Result<Arc<Pages>> {
        require!(!self.is_level, "a level has no memory of its own: name its mipmapped array");
        self.pages.clone().ok_or_else(not_mapped_by_program)
    }

    /// Refuses a copy of `bytes` from byte `start` of each row that would cut a compressed block, or is out of turn.
    pub(crate) fn check_copy(&self, start: usize, bytes: usize) -> Result<()> {
        if self.is_unmapped.load(Ordering::Relaxed) {
            return Err(Error::new(CUDA_ERROR_NOT_MAPPED, "the array is of a graphics resource that is not mapped"));
        }
        let block = if self.layout.format.codec.is_some() { self.storage.element_size() } else { 1 };
        require!(
            start.is_multiple_of(block) && bytes.is_multiple_of(block),
            "{bytes} bytes from {start} are not whole blocks of {block}"
        );
        Ok(())
    }

    /// One layer or face as an array of its own, which lasts until it is [forgotten](Self::forget).
    pub(crate) fn slice(&self, index: u32) -> Result<Arc<Self>> {
        let (level, descriptor) = (self.image.levels[0], self.layout.descriptor);
        require!(index < level.extent[2], "there is no layer or face {index} among {}", level.extent[2]);
        let flags = descriptor.Flags & !(CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
        let layout = Layout { descriptor: descriptor.Depth(0).Flags(flags), shape: Shape::Plane, ..self.layout };
        let level = Level { offset: level.row(0, index), extent: layout.extent(0), ..level };
        let memory = Memory { storage: self.storage.clone(), pages: None, is_unmapped: self.is_unmapped.clone() };
        Self::register(
            &self.context,
            layout,
            &memory,
            Image { shape: layout.shape, levels: vec![level], ..self.image },
            true,
        )
    }

    /// Ends the handle of a level or a slice.
    pub(crate) fn forget(&self) {
        let _gone_with_its_context = ARRAYS.remove(self.handle);
    }

    pub(crate) fn is_paged(&self) -> bool {
        self.pages.is_some()
    }

    /// Where the rows of a box of a paged array are now.
    pub(crate) fn spans(&self, origin: [usize; 3], extent: [usize; 3]) -> Result<SmallVec<[Span; 1]>> {
        let pages = self.pages.as_ref().ok_or_else(not_mapped_by_program)?;
        pages.spans(&self.image.levels[0], self.storage.element_size(), origin, extent)
    }

    /// Takes the memory of all its levels from kernels.
    fn unmap(&self) {
        self.pages.iter().for_each(|pages| pages.release());
        self.context.edit_address_map(|map| map.remove(self.image.address));
        check::freed(self.image.address);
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

    /// `image` has one level, which lies in `memory`.
    fn register(
        context: &Arc<Context>,
        layout: Layout,
        memory: &Memory,
        image: Image,
        is_level: bool,
    ) -> Result<Arc<Self>> {
        let Level { offset, extent, .. } = image.levels[0];
        let storage = memory.storage.part(offset as usize, image.format.elements(extent).map(|extent| extent as usize));
        let (owner, pages, is_unmapped) = (context.clone(), memory.pages.clone(), memory.is_unmapped.clone());
        let array = ARRAYS.insert_with(|handle| Self {
            handle,
            context: owner,
            layout,
            storage,
            image,
            pages,
            is_unmapped,
            is_level,
        })?;
        context.sweep_if_destroyed(super::release_all)?;
        Ok(array)
    }
}

impl MipmappedArray {
    /// `levels` is brought within those that can exist.
    pub fn create(context: &Arc<Context>, descriptor: &CUDA_ARRAY3D_DESCRIPTOR, levels: u32) -> Result<Arc<Self>> {
        Self::with_layout(context, Layout::new(descriptor, context.device(), true)?, levels, false, None)
    }

    /// In memory that is not the device's, and keeps its contents.
    pub(crate) fn create_in(
        context: &Arc<Context>,
        descriptor: &CUDA_ARRAY3D_DESCRIPTOR,
        levels: u32,
        place: &Place<'_>,
    ) -> Result<Arc<Self>> {
        let is_paged = descriptor.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING) != 0;
        require!(!is_paged, "an array in external memory is neither sparse nor deferred");
        Self::with_layout(context, Layout::new(descriptor, context.device(), true)?, levels, false, Some(place))
    }

    /// With one level or all, and not mapped.
    pub(crate) fn create_for_graphics(
        context: &Arc<Context>,
        descriptor: &CUDA_ARRAY3D_DESCRIPTOR,
        has_levels: bool,
    ) -> Result<Arc<Self>> {
        let layout = Layout::new(descriptor, context.device(), has_levels)?;
        Self::with_layout(context, layout, if has_levels { u32::MAX } else { 1 }, true, None)
            .inspect(|array| array.set_mapped(false))
    }

    fn with_layout(
        context: &Arc<Context>,
        layout: Layout,
        levels: u32,
        is_of_graphics: bool,
        place: Option<&Place<'_>>,
    ) -> Result<Arc<Self>> {
        let (memory, image) = Memory::allocate(context, &layout, Some(levels.clamp(1, layout.most_levels())), place)?;
        let levels = (0..).zip(&image.levels).map(|(index, &level)| {
            Array::register(context, layout.level(index), &memory, Image { levels: vec![level], ..image }, true)
        });
        let levels = levels.collect::<Result<_>>()?;
        let array =
            MIPMAPPED.insert_with(|handle| Self { handle, context: context.clone(), levels, image, is_of_graphics })?;
        context.sweep_if_destroyed(super::release_all)?;
        Ok(array)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(MIPMAPPED.get(handle)?)
    }

    /// Waits for the context's work, which may be using the array.
    pub fn destroy(&self) -> Result<()> {
        if self.is_of_graphics {
            return Ok(());
        }
        self.context.finish_work()?;
        MIPMAPPED.get(self.handle)?;
        self.largest().unmap();
        self.forget();
        Ok(())
    }

    /// Ends its handles.
    pub(crate) fn forget(&self) {
        let _gone_with_its_context = MIPMAPPED.remove(self.handle);
        self.levels.iter().for_each(|level| level.forget());
    }

    /// Gives a graphics resource's texels to kernels and copies, or takes them away.
    pub(crate) fn set_mapped(&self, is_mapped: bool) {
        self.largest().is_unmapped.store(!is_mapped, Ordering::Relaxed);
        if !is_mapped {
            return self.largest().unmap();
        }
        let (address, size) = (self.image.address, self.size());
        show(&self.context, address, &self.largest().storage, size);
        check::allocated(address..address + size as u64, Contents::Written);
    }

    pub(crate) fn poison(&self) {
        self.largest().storage.backing().poison(0, self.size());
    }

    fn size(&self) -> usize {
        self.levels.iter().map(|level| level.storage.offset() + level.storage.size()).max().unwrap_or(0)
    }

    pub(crate) fn levels(&self) -> &[Arc<Array>] {
        &self.levels
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn level(&self, level: u32) -> Result<&Arc<Array>> {
        let missing = || Error::invalid_value(format!("there is no level {level} among {}", self.levels.len()));
        self.levels.get(level as usize).ok_or_else(missing)
    }

    /// The memory of a sparse or deferred array.
    pub fn pages(&self) -> Result<Arc<Pages>> {
        self.largest().pages.clone().ok_or_else(not_mapped_by_program)
    }

    pub(super) fn largest(&self) -> &Array {
        &self.levels[0]
    }

    pub(super) fn image(&self) -> &Image {
        &self.image
    }
}

/// What all levels of an array share.
struct Memory {
    storage: ArrayStorage,
    pages: Option<Arc<Pages>>,
    is_unmapped: Arc<AtomicBool>,
}

impl Memory {
    /// Gives an array, or so many levels of a mipmapped one, addresses in the context.
    fn allocate(
        context: &Arc<Context>,
        layout: &Layout,
        levels: Option<u32>,
        place: Option<&Place<'_>>,
    ) -> Result<(Self, Image)> {
        static NEXT_ADDRESS: AtomicU64 = AtomicU64::new(FIRST_ADDRESS);
        let (is_mipmapped, count, texel_size) = (levels.is_some(), levels.unwrap_or(1), layout.format.bytes() as usize);
        let is_deferred = layout.has_flag(CUDA_ARRAY3D_DEFERRED_MAPPING);
        let tiling = layout.has_flag(CUDA_ARRAY3D_SPARSE).then(|| Tiling::new(*layout, count));
        let (levels, size) = match &tiling {
            Some(tiling) => (tiling.levels.clone(), tiling.span() as usize),
            None if is_deferred => (layout.pack(count).0, layout.required_bytes(count) as usize),
            None => layout.pack(count),
        };
        let is_paged = is_deferred || tiling.is_some();
        let own_size = if is_paged { texel_size } else { size };
        let extent = [own_size / texel_size, 1, 1];
        let storage = match place {
            Some(place) => ArrayStorage::over(place(own_size)?, extent, texel_size),
            None => ArrayStorage::allocate(context.device(), extent, texel_size)?,
        };
        let span = size.max(storage.backing().size()).next_multiple_of(4096);
        let address = NEXT_ADDRESS.fetch_add(span as u64, Ordering::Relaxed);
        if !is_deferred {
            show(context, address, &storage, own_size);
        }
        // Memory from a pool may have been written through another array.
        check::allocated(
            address..address + size as u64,
            if place.is_some() {
                Contents::HostVisible
            } else if is_paged {
                Contents::Written
            } else {
                Contents::Unwritten
            },
        );
        let image = Image { is_sparse: tiling.is_some(), ..Image::new(address, layout.shape, layout.format, levels) };
        let pages = is_paged.then(|| Arc::new(Pages::new(context, address, layout, tiling, count, is_mipmapped)));
        Ok((Self { storage, pages, is_unmapped: Arc::default() }, image))
    }
}

/// Lets the context's kernels reach the first `size` bytes of a storage's backing at `address`.
fn show(context: &Context, address: u64, storage: &ArrayStorage, size: usize) {
    let backing = storage.backing().clone();
    let host = NonNull::new(backing.as_ptr()).expect("memory is never at null");
    // SAFETY: the region owns the backing, whose size this is, and both addresses are aligned to 64.
    let region = unsafe { Region::new(address, size as u64, backing.size() as u64, host, backing) };
    context.edit_address_map(|map| map.insert(region));
}

fn not_mapped_by_program() -> Error {
    Error::invalid_value("the array was made with neither CUDA_ARRAY3D_SPARSE nor CUDA_ARRAY3D_DEFERRED_MAPPING")
}

pub(super) fn release_all(context: &Context) {
    MIPMAPPED.remove_where(|array| *array.context == *context);
    ARRAYS.remove_where(|array| *array.context == *context);
}
