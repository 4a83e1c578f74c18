//! An OpenGL texture or renderbuffer as a mipmapped array.

use std::collections::BTreeMap;
use std::sync::Arc;

use cardless_abi::*;
use parking_lot::Mutex;

use super::format::PixelFormat;
use super::opengl::{Binding, OpenGl, READ_FRAMEBUFFER, RENDERBUFFER, Restore, output};
use crate::context::Context;
use crate::texture::{Array, MipmappedArray};
use crate::{Error, Result, require};

const PLANE: u32 = 0x0DE1;
const VOLUME: u32 = 0x806F;
const CUBE: u32 = 0x8513;
const FIRST_FACE: u32 = 0x8515;
const LAYERS: u32 = 0x8C1A;
const RECTANGLE: u32 = 0x84F5;
const COLOUR_ATTACHMENT: u32 = 0x8CE0;

/// Each target of textures that the card takes, and the name under which its bound texture is asked for.
const TARGETS: [(u32, u32); 5] =
    [(PLANE, 0x8069), (VOLUME, 0x806A), (CUBE, 0x8514), (LAYERS, 0x8C1D), (RECTANGLE, 0x84F6)];

/// What OpenGL says of a level. One that is not defined has no width.
#[derive(Clone, Copy, PartialEq)]
struct Definition {
    extent: [u32; 3],
    internal_format: u32,
}

#[derive(Clone, Copy)]
struct Object {
    name: u32,
    target: u32,
}

pub(super) struct Image {
    object: Object,
    /// Of the first level, as it was at the registration.
    definition: Definition,
    pixels: PixelFormat,
    base_level: u32,
    pub array: Arc<MipmappedArray>,
    /// The layers and faces that the program has asked for, by level and index.
    slices: Mutex<BTreeMap<(u32, u32), Arc<Array>>>,
}

impl Object {
    /// Binds it, if it exists and has this target.
    fn bind(self, gl: &OpenGl) -> Option<Restore<'_>> {
        // SAFETY: these calls take no pointer.
        unsafe {
            let Some(&(_, query)) = TARGETS.iter().find(|(target, _)| *target == self.target) else {
                return (gl.glIsRenderbuffer(self.name) != 0).then(|| gl.bind(Binding::Renderbuffer, self.name));
            };
            let bound =
                (gl.glIsTexture(self.name) != 0).then(|| gl.bind(Binding::Texture(self.target, query), self.name))?;
            if gl.integer(query) != self.name {
                gl.glGetError();
                return None;
            }
            Some(bound)
        }
    }

    /// The targets that each have a part of a level.
    fn faces(self) -> std::ops::Range<u32> {
        if self.target == CUBE { FIRST_FACE..FIRST_FACE + 6 } else { self.target..self.target + 1 }
    }

    /// The object must be bound.
    fn definition(self, gl: &OpenGl, level: u32) -> Definition {
        const OF_TEXTURE: [u32; 4] = [0x1000, 0x1001, 0x8071, 0x1003];
        const OF_RENDERBUFFER: [u32; 4] = [0x8D42, 0x8D43, 0x8CAB, 0x8D44];
        // SAFETY: each parameter has one value.
        let [width, height, depth, internal_format] = unsafe {
            match self.target {
                RENDERBUFFER => OF_RENDERBUFFER
                    .map(|name| output(|value| gl.glGetRenderbufferParameteriv(RENDERBUFFER, name, value))),
                _ => OF_TEXTURE
                    .map(|name| output(|value| gl.glGetTexLevelParameteriv(self.faces().start, level, name, value))),
            }
        };
        // A renderbuffer's samples count as its depth.
        Definition { extent: [width, height, depth.max(1)], internal_format }
    }
}

impl Image {
    /// `flags` are those of the array.
    pub fn new(gl: &OpenGl, context: &Arc<Context>, name: u32, target: u32, flags: u32) -> Result<Self> {
        const BASE_LEVEL: u32 = 0x813C;
        require!(name != 0, "0 is no image");
        let textures = TARGETS.map(|(target, _)| target);
        require!(target == RENDERBUFFER || textures.contains(&target), "an image cannot have the target {target:#x}");
        // The card takes a texture as what it is, whichever target is named.
        let others = textures.into_iter().filter(|&other| target != RENDERBUFFER && !(gl.is_es && other == RECTANGLE));
        let mut candidates = [target].into_iter().chain(others).map(|target| Object { name, target });
        let found = candidates.find_map(|object| Some((object, object.bind(gl)?)));
        let (object, _bound) = found.ok_or_else(|| {
            Error::new(CUDA_ERROR_INVALID_HANDLE, format!("OpenGL has no image {name} that CUDA can use"))
        })?;

        let definition @ Definition { extent: [width, height, depth], internal_format } = object.definition(gl, 0);
        require!(width > 0, "the image has no first level");
        require!(object.target != RENDERBUFFER || depth == 1, "a multisampled renderbuffer cannot be registered");
        let pixels = PixelFormat::of(internal_format).ok_or_else(|| {
            Error::invalid_value(format!("CUDA has no array for the internal format {internal_format:#x}"))
        })?;
        let (depth, shape) = match object.target {
            VOLUME => (depth, 0),
            LAYERS => (depth, CUDA_ARRAY3D_LAYERED),
            CUBE => (6, CUDA_ARRAY3D_CUBEMAP),
            _ => (0, 0),
        };
        let descriptor =
            CUDA_ARRAY3D_DESCRIPTOR::default().Width(width as usize).Height(height as usize).Depth(depth as usize);
        let descriptor = descriptor.Format(pixels.array_format).NumChannels(pixels.channels).Flags(shape | flags);

        // A texture with any further level gets them all.
        let may_have_levels = !matches!(object.target, RENDERBUFFER | RECTANGLE);
        let has_levels = may_have_levels
            && (1..=width.max(height).max(depth).ilog2()).any(|level| object.definition(gl, level).extent[0] > 0);
        let base_level = output(|value| {
            if has_levels {
                // SAFETY: the parameter has one value.
                unsafe { gl.glGetTexParameteriv(object.target, BASE_LEVEL, value) }
            }
        });
        let array = MipmappedArray::create_for_graphics(context, &descriptor, has_levels)?;
        Ok(Self { object, definition, pixels, base_level, array, slices: Mutex::default() })
    }

    /// One level of a layer or a face, or of the whole image if it has none.
    pub fn part(&self, index: u32, level: u32) -> Result<Arc<Array>> {
        require!(level >= self.base_level, "level {level} lies before the texture's base level");
        let array = self.array.level(level)?;
        if !matches!(self.object.target, CUBE | LAYERS) {
            require!(index == 0, "the image has no layers or faces");
            return Ok(array.clone());
        }
        let mut slices = self.slices.lock();
        let slice = slices.get(&(level, index)).cloned().map_or_else(|| array.slice(index), Ok)?;
        slices.insert((level, index), slice.clone());
        Ok(slice)
    }

    pub fn release(&self) {
        self.slices.lock().values().for_each(|slice| slice.forget());
        self.array.forget();
    }

    /// Copies to OpenGL or from it. A level that has been deleted or defined anew is no longer the array's.
    pub fn exchange(&self, gl: &OpenGl, to_opengl: bool) -> Result<()> {
        let Some(_bound) = self.object.bind(gl) else { return Ok(()) };
        let _packed = gl.pack_tightly();
        for (level, array) in (0..).zip(self.array.levels()) {
            let storage = array.storage();
            let [width, height, depth] = storage.extent().map(|extent| extent as u32);
            let extent = [width, height, depth / self.object.faces().len() as u32];
            if self.object.definition(gl, level) != (Definition { extent, ..self.definition }) {
                continue;
            }
            let (texels, face_bytes) =
                (storage.backing().at(storage.offset(), storage.size()), storage.size() / self.object.faces().len());
            for (index, face) in self.object.faces().enumerate() {
                // SAFETY: the face has the extent and the format of these bytes, and pixels are packed.
                unsafe {
                    let pixels = texels.add(index * face_bytes);
                    if to_opengl {
                        self.write(gl, face, level, extent, pixels)
                    } else {
                        self.read(gl, face, level, extent, pixels)?
                    }
                }
            }
            if self.pixels.is_padded && !to_opengl {
                let (texel, channel) = (storage.element_size(), storage.element_size() / 4);
                (texel..=storage.size())
                    .step_by(texel)
                    .for_each(|end| storage.backing().write(storage.offset() + end - channel, &[0; 4][..channel]));
            }
        }
        Ok(())
    }

    /// # Safety
    /// The object is bound, and `pixels` has room for this face of this level.
    unsafe fn read(
        &self,
        gl: &OpenGl,
        face: u32,
        level: u32,
        [width, height, depth]: [u32; 3],
        pixels: *mut u8,
    ) -> Result<()> {
        const COMPLETE: u32 = 0x8CD5;
        const READ_FORMAT_AND_TYPE: [u32; 2] = [0x8B9B, 0x8B9A];
        const ALWAYS_READ: [u32; 2] = [0x1908, 0x1401];
        let (name, PixelFormat { format, kind, .. }) = (self.object.name, self.pixels);
        let slice_bytes = (width * height) as usize * self.array.levels()[0].storage().element_size();
        // SAFETY: the caller's promise.
        unsafe {
            if face != RENDERBUFFER && !gl.is_es {
                gl.glGetTexImage(face, level, format, kind, pixels);
                return Ok(());
            }
            let framebuffer = output(|name| gl.glGenFramebuffers(1, name));
            let _deleted = Restore::by(|| gl.glDeleteFramebuffers(1, &framebuffer));
            let _bound = gl.bind(Binding::ReadFramebuffer, framebuffer);
            for slice in 0..depth {
                match face {
                    RENDERBUFFER => gl.glFramebufferRenderbuffer(READ_FRAMEBUFFER, COLOUR_ATTACHMENT, face, name),
                    VOLUME | LAYERS => {
                        gl.glFramebufferTextureLayer(READ_FRAMEBUFFER, COLOUR_ATTACHMENT, name, level, slice)
                    }
                    _ => gl.glFramebufferTexture2D(READ_FRAMEBUFFER, COLOUR_ATTACHMENT, face, name, level),
                }
                let is_readable =
                    || [ALWAYS_READ, READ_FORMAT_AND_TYPE.map(|name| gl.integer(name))].contains(&[format, kind]);
                if gl.glCheckFramebufferStatus(READ_FRAMEBUFFER) != COMPLETE
                    || gl.is_es && (self.pixels.is_padded || !is_readable())
                {
                    let format = self.definition.internal_format;
                    return Err(Error::not_supported(format!(
                        "this OpenGL cannot read an image of the format {format:#x} back"
                    )));
                }
                gl.glReadPixels(0, 0, width, height, format, kind, pixels.add(slice as usize * slice_bytes));
            }
        }
        Ok(())
    }

    /// # Safety
    /// The object is bound, and `pixels` holds this face of this level.
    unsafe fn write(&self, gl: &OpenGl, face: u32, level: u32, [width, height, depth]: [u32; 3], pixels: *const u8) {
        const FILTERS: [u32; 2] = [0x2800, 0x2801];
        const NEAREST: u32 = 0x2600;
        let (name, PixelFormat { format, kind, .. }) = (self.object.name, self.pixels);
        // SAFETY: the caller's promise.
        unsafe {
            match face {
                VOLUME | LAYERS => gl.glTexSubImage3D(face, level, 0, 0, 0, width, height, depth, format, kind, pixels),
                // A renderbuffer takes pixels only from another image.
                RENDERBUFFER => {
                    let staging = output(|name| gl.glGenTextures(1, name));
                    let _deleted = Restore::by(|| gl.glDeleteTextures(1, &staging));
                    let _bound = gl.bind(Binding::Texture(PLANE, TARGETS[0].1), staging);
                    FILTERS.into_iter().for_each(|filter| gl.glTexParameteri(PLANE, filter, NEAREST));
                    gl.glTexImage2D(PLANE, 0, self.definition.internal_format, width, height, 0, format, kind, pixels);
                    gl.glCopyImageSubData(staging, PLANE, 0, 0, 0, 0, name, face, 0, 0, 0, 0, width, height, 1);
                }
                _ => gl.glTexSubImage2D(face, level, 0, 0, width, height, format, kind, pixels),
            }
        }
    }
}
