//! Texture references: state that a program changes piece by piece, and that a launch takes as it then is.
//!
//! Like the real driver, a reference accepts much that makes no sense. Such a binding reads as zero.

use std::sync::Arc;

use cardless_abi::*;
use cardless_exec::texture::{Image, Texture};
use parking_lot::Mutex;

use super::resource::check_alignment;
use super::{Array, ChannelFormat, MipmappedArray, PitchedRows, Resource, TextureError, sampler};
use crate::context::Context;
use crate::device::limits;
use crate::memory::DeviceAddress;
use crate::{Error, Handle, HandleKind, HandleTable, Result, require};

static REFERENCES: HandleTable<TextureReference> =
    HandleTable::new(HandleKind::TextureReference, CUDA_ERROR_INVALID_HANDLE);

pub struct TextureReference {
    handle: Handle,
    context: Arc<Context>,
    /// `None` for one from `cuTexRefCreate`, which no kernel names.
    name: Option<Arc<str>>,
    /// Held while the context's table is brought up to date.
    state: Mutex<ReferenceState>,
}

#[derive(Clone, Copy)]
pub struct ReferenceState {
    pub format: ChannelFormat,
    pub sampler: CUDA_TEXTURE_DESC,
    /// It is read in `format`, whichever it was bound with.
    binding: Option<Resource>,
    skipped_bytes: u32,
}

impl TextureReference {
    pub fn create(context: &Arc<Context>, name: Option<&str>) -> Result<Arc<Self>> {
        let state = Mutex::new(ReferenceState {
            format: ChannelFormat { format: CU_AD_FORMAT_FLOAT, channels: 1 },
            sampler: CUDA_TEXTURE_DESC { addressMode: [CU_TR_ADDRESS_MODE_CLAMP; 3], ..Default::default() },
            binding: None,
            skipped_bytes: 0,
        });
        let (context, name) = (context.clone(), name.map(Arc::from));
        let reference = REFERENCES.insert_with(|handle| Self { handle, context, name, state })?;
        reference.context.sweep_if_destroyed(super::release_all)?;
        reference.change(|_| ())?;
        Ok(reference)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(REFERENCES.get(handle)?)
    }

    /// A module's reference lasts as long as the module, and this leaves it alone.
    pub fn destroy(&self) {
        if self.name.is_none() {
            Self::release(self.handle);
        }
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn state(&self) -> ReferenceState {
        *self.state.lock()
    }

    /// Binds from the aligned address below, and gives the bytes between the two, which fetches must add.
    /// Without `accepts_offset` the address must be aligned.
    pub fn bind_buffer(&self, address: DeviceAddress, bytes: usize, accepts_offset: bool) -> Result<usize> {
        if !accepts_offset {
            check_alignment(address)
                .map_err(|error| Error::from(error).with_help("pass ByteOffset, and add it to fetches"))?;
        }
        let skipped = address.0 as usize % limits::ALIGNMENT;
        let (address, bytes) = (DeviceAddress(address.0 - skipped as u64), bytes.saturating_add(skipped));
        self.change(|state| {
            state.binding = Some(Resource::Buffer { address, bytes, format: state.format });
            state.skipped_bytes = skipped as u32;
        })?;
        Ok(skipped)
    }

    pub fn bind_rows(&self, rows: PitchedRows) -> Result<()> {
        rows.check(self.context.device())?;
        require!(!rows.format.resolve().is_ok_and(|format| format.codec.is_some()), "only arrays can be compressed");
        let element =
            ChannelFormat { channels: 1, ..rows.format }.resolve().or_else(|_| rows.format.resolve())?.element;
        let row = rows.width * element.bytes() as usize * rows.format.channels as usize;
        if rows.pitch < row {
            return Err(TextureError::ShortPitch { pitch: rows.pitch, row }.into());
        }
        self.change(|state| state.bind(Resource::Rows(rows), Some(rows.format)))
    }

    pub fn bind_array(&self, array: &Array, takes_format: bool) -> Result<()> {
        self.change(|state| state.bind(Resource::Array(array.handle()), takes_format.then(|| array.format())))
    }

    pub fn bind_mipmapped(&self, array: &MipmappedArray, takes_format: bool) -> Result<()> {
        let format = takes_format.then(|| array.largest().format());
        self.change(|state| state.bind(Resource::Mipmapped(array.handle()), format))
    }

    pub fn set_format(&self, format: ChannelFormat) -> Result<()> {
        if !matches!(format.channels, 0 | 1 | 2 | 4) && format.resolve().is_err() {
            return Err(TextureError::Channels { format: format.format, channels: format.channels }.into());
        }
        self.change(|state| state.format = format)
    }

    /// A mode that does not exist is taken as clamp.
    pub fn set_address_mode(&self, dimension: i32, mode: CUaddress_mode) -> Result<()> {
        let (axis, mode) = (axis(dimension)?, sampler::address_mode(mode).map_or(CU_TR_ADDRESS_MODE_CLAMP, |_| mode));
        self.change(|state| state.sampler.addressMode[axis] = mode)
    }

    pub fn set_filter(&self, mode: CUfilter_mode) -> Result<()> {
        self.change(|state| state.sampler.filterMode = mode)
    }

    pub fn set_level_filter(&self, mode: CUfilter_mode) -> Result<()> {
        sampler::check_filter(mode)?;
        self.change(|state| state.sampler.mipmapFilterMode = mode)
    }

    pub fn set_flags(&self, flags: u32) -> Result<()> {
        let unknown = flags & !sampler::REFERENCE_FLAGS;
        require!(unknown == 0, "a texture reference cannot have the flags {unknown:#x}");
        self.change(|state| state.sampler.flags = flags)
    }

    pub fn set_max_anisotropy(&self, ratio: u32) -> Result<()> {
        self.change(|state| state.sampler.maxAnisotropy = ratio)
    }

    pub fn set_level_bias(&self, bias: f32) -> Result<()> {
        self.change(|state| state.sampler.mipmapLevelBias = bias)
    }

    pub fn set_level_clamp(&self, least: f32, greatest: f32) -> Result<()> {
        self.change(|state| (state.sampler.minMipmapLevelClamp, state.sampler.maxMipmapLevelClamp) = (least, greatest))
    }

    pub fn set_border(&self, colour: [f32; 4]) -> Result<()> {
        self.change(|state| state.sampler.borderColor = colour)
    }

    pub(crate) fn release(handle: Handle) {
        if let Ok(reference) = REFERENCES.remove(handle) {
            reference.context.textures().remove(handle.0);
        }
    }

    fn change(&self, edit: impl FnOnce(&mut ReferenceState)) -> Result<()> {
        self.context.check_alive()?;
        let mut state = self.state.lock();
        edit(&mut state);
        let sampler = state.binding.map(|resource| sampler::sampler(&state.sampler, &resource)).unwrap_or_default();
        let texture = Texture { name: self.name.clone(), image: state.image(), sampler };
        self.context.textures().insert(self.handle.0, texture);
        Ok(())
    }
}

impl ReferenceState {
    /// Of linear or pitched memory.
    pub fn address(&self) -> Result<DeviceAddress, TextureError> {
        match self.binding {
            Some(Resource::Buffer { address, .. } | Resource::Rows(PitchedRows { address, .. })) => Ok(address),
            _ => Err(TextureError::NotBoundTo("an address")),
        }
    }

    pub fn array(&self) -> Result<Handle, TextureError> {
        if let Some(Resource::Array(handle)) = self.binding {
            Ok(handle)
        } else {
            Err(TextureError::NotBoundTo("an array"))
        }
    }

    pub fn mipmapped_array(&self) -> Result<Handle, TextureError> {
        match self.binding {
            Some(Resource::Mipmapped(handle)) => Ok(handle),
            _ => Err(TextureError::NotBoundTo("a mipmapped array")),
        }
    }

    pub fn address_mode(&self, dimension: i32) -> Result<CUaddress_mode> {
        Ok(self.sampler.addressMode[axis(dimension)?])
    }

    fn bind(&mut self, resource: Resource, format: Option<ChannelFormat>) {
        (self.binding, self.format, self.skipped_bytes) = (Some(resource), format.unwrap_or(self.format), 0);
    }

    fn image(&self) -> Option<Image> {
        let resource = match self.binding? {
            Resource::Buffer { address: DeviceAddress::NULL, .. } => return None,
            Resource::Buffer { .. } | Resource::Rows(_) if self.format.resolve().ok()?.codec.is_some() => return None,
            Resource::Buffer { address, bytes, .. } => Resource::Buffer { address, bytes, format: self.format },
            Resource::Rows(rows) => Resource::Rows(PitchedRows { format: self.format, ..rows }),
            array => array,
        };
        // An array's texels cannot be read as any of another size, for the card does not keep them in rows.
        let (image, format) = (resource.image().ok()?, self.format.resolve().ok()?);
        (format.bytes() == image.format.bytes() && format.codec == image.format.codec).then_some(Image {
            format,
            skipped_bytes: self.skipped_bytes,
            ..image
        })
    }
}

fn axis(dimension: i32) -> Result<usize> {
    require!((0..3).contains(&dimension), "a texture has no dimension {dimension}");
    Ok(dimension as usize)
}

pub(super) fn release_all(context: &Context) {
    REFERENCES.remove_where(|reference| *reference.context == *context);
}
