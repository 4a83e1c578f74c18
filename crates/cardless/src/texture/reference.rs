//! Texture references: the textures that a module declares by name, and that the host binds.

use std::sync::Arc;

use super::bindings::{Binding, Slot, TextureState};
use super::linear::Limits;
use crate::kernel::Loaded;
use crate::resource::Resource;
use crate::sys::*;
use crate::{
    AddressMode, Array, Driver, ErrorKind, Filter, Format, MipmappedArray, Module, Result, Sampler, Texel, View,
};

/// How far into a texture the bound memory starts, since the hardware aligns the texture's start down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a kernel must add this offset to the index of every fetch"]
pub struct ByteOffset {
    bytes: usize,
    texel_size: usize,
}

impl ByteOffset {
    /// The offset in bytes.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The offset in texels, which is what a kernel adds.
    pub fn texels(self) -> usize {
        self.bytes / self.texel_size
    }
}

/// A module's `.texref`. A launch reads it as it is bound and set at that moment.
///
/// Bound memory stays allocated until the reference is bound anew or unbound, or the module is unloaded. A setter or a
/// bind that would break a rule of NVIDIA's manual fails and changes nothing.
#[derive(Clone, Debug)]
pub struct TextureReference {
    module: Arc<Loaded>,
    raw: CUtexref,
    slot: usize,
    limits: Limits,
}

impl Module {
    /// The texture reference with this name.
    pub fn texture(&self, name: &str) -> Result<TextureReference> {
        let (driver, symbol) = (self.context().enter()?, Self::symbol(name)?);
        let raw = query!(driver, cuModuleGetTexRef(_, self.as_raw(), symbol.as_ptr()), "texture `{name}`")?;
        let limits = Limits::of(self.context().device())?;
        let mut reference = TextureReference { module: self.0.clone(), raw, slot: 0, limits };
        let state =
            TextureState { sampler: reference.sampler()?, format: reference.format()?, binding: Binding::Nothing };
        reference.slot = self.0.references.register(raw.0, Some(state));
        Ok(reference)
    }
}

/// Binding.
impl TextureReference {
    /// Binds a buffer or a part of one, which kernels fetch from by integer index, with no filter or address mode.
    pub fn bind_buffer<'a, T: Texel>(&self, texels: impl Into<View<'a, T>>) -> Result<ByteOffset> {
        const CALL: &str = "bind_buffer";
        let line = self.limits.line(&texels.into().region?, CALL)?;
        if !line.address.is_multiple_of(size_of::<T>() as u64) {
            return ErrorKind::Misaligned { what: "address", value: line.address, multiple: size_of::<T>() }.fail(CALL);
        }
        let (address, bytes) = (line.address, line.width * size_of::<T>());
        self.bind(line.owner, T::FORMAT, Binding::Buffer, CALL, |driver, old_format| {
            if old_format != T::FORMAT {
                self.send_format(driver, T::FORMAT)?;
            }
            let offset =
                query!(driver, cuTexRefSetAddress_v2(_, self.raw, address, bytes), "{bytes} bytes at {address:#x}")?;
            Ok(ByteOffset { bytes: offset, texel_size: size_of::<T>() })
        })
    }

    /// Binds one slice of a [`Volume`](crate::Volume), or of a shaped buffer, as a 2D texture.
    pub fn bind_rows<'a, T: Texel>(&self, texels: impl Into<View<'a, T>>) -> Result<()> {
        let rows = self.limits.rows(&texels.into().region?, "bind_rows")?;
        let descriptor = CUDA_ARRAY_DESCRIPTOR::default()
            .Width(rows.width)
            .Height(rows.height)
            .Format(T::FORMAT.channel)
            .NumChannels(T::FORMAT.channels);
        self.bind(rows.owner, T::FORMAT, Binding::Rows, "bind_rows", |driver, _| {
            call!(driver, cuTexRefSetAddress2D_v3(self.raw, &descriptor, rows.address, rows.pitch))
        })
    }

    /// Binds an array.
    pub fn bind_array<T: Texel>(&self, array: &Array<T>) -> Result<()> {
        self.bind(&array.resource, T::FORMAT, Binding::Array, "bind_array", |driver, _| {
            call!(driver, cuTexRefSetArray(self.raw, array.as_raw(), CU_TRSA_OVERRIDE_FORMAT))
        })
    }

    /// Binds a mipmapped array. Only level 0 is read until [`Self::set_mipmap_level_clamp`] allows more.
    pub fn bind_mipmapped_array<T: Texel>(&self, array: &MipmappedArray<T>) -> Result<()> {
        self.bind(&array.resource, T::FORMAT, Binding::MipmappedArray, "bind_mipmapped_array", |driver, _| {
            call!(driver, cuTexRefSetMipmappedArray(self.raw, array.as_raw(), CU_TRSA_OVERRIDE_FORMAT))
        })
    }

    /// Lets go of the bound memory. Fetches then read zero.
    pub fn unbind(&self) -> Result<()> {
        let _released = self.change(|driver, state, bound| {
            query!(driver, cuTexRefSetAddress_v2(_, self.raw, 0, 0))?;
            state.binding = Binding::Nothing;
            Ok(bound.take())
        })?;
        Ok(())
    }

    /// The aligned start of the bound buffer or rows, if that is what is bound.
    pub fn address(&self) -> Result<Option<CUdeviceptr>> {
        self.if_bound(&[Binding::Buffer, Binding::Rows], |driver| query!(driver, cuTexRefGetAddress_v2(_, self.raw)))
    }

    /// The handle of the bound array, if that is what is bound.
    pub fn array(&self) -> Result<Option<CUarray>> {
        self.if_bound(&[Binding::Array], |driver| query!(driver, cuTexRefGetArray(_, self.raw)))
    }

    /// The handle of the bound mipmapped array, if that is what is bound.
    pub fn mipmapped_array(&self) -> Result<Option<CUmipmappedArray>> {
        self.if_bound(&[Binding::MipmappedArray], |driver| query!(driver, cuTexRefGetMipmappedArray(_, self.raw)))
    }

    /// Reads a bound buffer as texels of another type. Every bind sets the format too, and only a buffer's can change.
    pub fn set_format<T: Texel>(&self) -> Result<()> {
        self.change(|driver, state, _| {
            if !matches!(state.binding, Binding::Nothing | Binding::Buffer) && state.format != T::FORMAT {
                return ErrorKind::Invalid("bound rows and arrays keep their own format").fail("set_format");
            }
            state.sampler.check(T::FORMAT, "set_format")?;
            self.send_format(driver, T::FORMAT)?;
            state.format = T::FORMAT;
            Ok(())
        })
    }

    /// The format of its texels.
    pub fn format(&self) -> Result<Format> {
        let mut channels = 0;
        let channel = query!(self.enter()?, cuTexRefGetFormat(_, &mut channels, self.raw))?;
        Ok(Format { channel, channels: channels as u32 })
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> CUtexref {
        self.raw
    }

    #[inline]
    fn enter(&self) -> Result<Driver> {
        self.module.resource.context.enter()
    }

    fn send_format(&self, driver: Driver, format: Format) -> Result<()> {
        call!(driver, cuTexRefSetFormat(self.raw, format.channel, format.channels as i32), "{format}")
    }

    #[inline]
    fn change<R>(
        &self,
        change: impl FnOnce(Driver, &mut TextureState, &mut Option<Arc<Resource>>) -> Result<R>,
    ) -> Result<R> {
        let mut slots = self.module.references.slots();
        let Slot { texture, bound, .. } = &mut slots[self.slot];
        change(self.enter()?, texture.as_mut().expect("the slot of a texture has its state"), bound)
    }

    #[inline]
    fn bind<R>(
        &self,
        memory: &Arc<Resource>,
        format: Format,
        binding: Binding,
        call: &'static str,
        bind: impl FnOnce(Driver, Format) -> Result<R>,
    ) -> Result<R> {
        self.module.resource.context.must_own("the memory", &memory.context, call)?;
        // Releasing the old memory may block, so it happens after the lock is given up.
        let (result, _released) = self.change(|driver, state, bound| {
            state.sampler.check(format, call)?;
            let result = bind(driver, state.format)?;
            (state.format, state.binding) = (format, binding);
            Ok((result, bound.replace(memory.clone())))
        })?;
        Ok(result)
    }

    fn if_bound<T>(&self, kinds: &[Binding], ask: impl FnOnce(Driver) -> Result<T>) -> Result<Option<T>> {
        self.change(|driver, state, _| kinds.contains(&state.binding).then(|| ask(driver)).transpose())
    }
}

macro_rules! settings {
    ($($(#[$doc:meta])* $getter:ident, $setter:ident: $field:ident: $kind:ty;)*) => {$(
        $(#[$doc])*
        pub fn $getter(&self) -> Result<$kind> {
            Ok(self.sampler()?.$field)
        }

        #[doc = concat!("Sets [`Self::", stringify!($getter), "`].")]
        pub fn $setter(&self, value: $kind) -> Result<()> {
            self.update(stringify!($setter), |sampler| sampler.$field = value)
        }
    )*};
}

/// Sampling.
impl TextureReference {
    settings! {
        /// The address modes along x, y and z.
        address_modes, set_address_modes: address_modes: [AddressMode; 3];
        /// The filter between texels.
        filter, set_filter: filter: Filter;
        /// Whether coordinates run from 0 to 1.
        is_normalized, set_normalized: is_normalized: bool;
        /// Whether integers of 8 and 16 bits are returned as they are.
        reads_integers, set_reads_integers: reads_integers: bool;
        /// Whether 8-bit colours are decoded from sRGB.
        is_srgb, set_srgb: is_srgb: bool;
        /// Whether the blend between levels is computed in full.
        is_exact_trilinear, set_exact_trilinear: is_exact_trilinear: bool;
        /// What [`AddressMode::Border`] reads.
        border_color, set_border_color: border_color: [f32; 4];
        /// The most samples along a stretched footprint.
        max_anisotropy, set_max_anisotropy: max_anisotropy: u32;
        /// The filter between mipmap levels.
        mipmap_filter, set_mipmap_filter: mipmap_filter: Filter;
        /// What is added to the level of detail.
        mipmap_level_bias, set_mipmap_level_bias: mipmap_level_bias: f32;
        /// The least and the greatest level of detail.
        mipmap_level_clamp, set_mipmap_level_clamp: mipmap_level_clamp: (f32, f32);
    }

    /// Changes every setting at once.
    pub fn set_sampler(&self, sampler: Sampler) -> Result<()> {
        self.update("set_sampler", |current| *current = sampler)
    }

    /// Every setting, as the driver reports it.
    pub fn sampler(&self) -> Result<Sampler> {
        let (driver, raw) = (self.enter()?, self.raw);
        let mode = |axis| query!(driver, cuTexRefGetAddressMode(_, raw, axis)).map(AddressMode::from_raw);
        let (mut border_color, mut greatest_level) = ([0.0; 4], 0.0);
        // SAFETY: the driver writes four floats.
        unsafe { call_raw!(driver, cuTexRefGetBorderColor(border_color.as_mut_ptr(), raw)) }?;
        let least_level = query!(driver, cuTexRefGetMipmapLevelClamp(_, &mut greatest_level, raw))?;
        let sampler = Sampler {
            address_modes: [mode(0)?, mode(1)?, mode(2)?],
            filter: Filter::from_raw(query!(driver, cuTexRefGetFilterMode(_, raw))?),
            border_color,
            max_anisotropy: query!(driver, cuTexRefGetMaxAnisotropy(_, raw))? as u32,
            mipmap_filter: Filter::from_raw(query!(driver, cuTexRefGetMipmapFilterMode(_, raw))?),
            mipmap_level_bias: query!(driver, cuTexRefGetMipmapLevelBias(_, raw))?,
            mipmap_level_clamp: (least_level, greatest_level),
            ..Sampler::default()
        };
        Ok(sampler.with_flags(query!(driver, cuTexRefGetFlags(_, raw))?))
    }

    fn update(&self, call: &'static str, edit: impl FnOnce(&mut Sampler)) -> Result<()> {
        self.change(|driver, state, bound| {
            let mut sampler = state.sampler;
            edit(&mut sampler);
            if sampler.is_seamless {
                return ErrorKind::Invalid("only a texture object can be seamless").fail(call);
            }
            // With nothing bound, the next bind brings the format and checks it.
            sampler.check(if bound.is_some() { state.format } else { f32::FORMAT }, call)?;
            self.send_sampler(driver, sampler)?;
            state.sampler = sampler;
            Ok(())
        })
    }

    fn send_sampler(&self, driver: Driver, mut sampler: Sampler) -> Result<()> {
        let (raw, (least_level, greatest_level)) = (self.raw, sampler.mipmap_level_clamp);
        for (axis, mode) in (0..).zip(sampler.address_modes) {
            call!(driver, cuTexRefSetAddressMode(raw, axis, mode.to_raw()))?;
        }
        call!(driver, cuTexRefSetFilterMode(raw, sampler.filter.to_raw()))?;
        call!(driver, cuTexRefSetFlags(raw, sampler.flags()))?;
        call!(driver, cuTexRefSetMaxAnisotropy(raw, sampler.max_anisotropy))?;
        call!(driver, cuTexRefSetMipmapFilterMode(raw, sampler.mipmap_filter.to_raw()))?;
        call!(driver, cuTexRefSetMipmapLevelBias(raw, sampler.mipmap_level_bias))?;
        call!(driver, cuTexRefSetMipmapLevelClamp(raw, least_level, greatest_level))?;
        // SAFETY: the driver reads four floats.
        unsafe { call_raw!(driver, cuTexRefSetBorderColor(raw, sampler.border_color.as_mut_ptr())) }
    }
}
