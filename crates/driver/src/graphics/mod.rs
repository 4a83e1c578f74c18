//! OpenGL's buffers, textures and renderbuffers as device memory and arrays.
//!
//! The card shares their memory with OpenGL. Here a resource has memory of its own: mapping copies OpenGL's contents
//! into it, and unmapping waits for the stream and copies them back. In between the memory cannot be reached, so work
//! that uses it fails, where on the card it would race with OpenGL.

mod buffer;
mod format;
mod image;
mod opengl;

use std::sync::Arc;

use cardless_abi::*;
use parking_lot::Mutex;

use self::buffer::Buffer;
use self::image::Image;
use self::opengl::OpenGl;
use crate::context::Context;
use crate::graph::capture;
use crate::memory::DeviceAddress;
use crate::stream::{Point, Stream, Work, check_may_wait};
use crate::texture::{Array, MipmappedArray};
use crate::{Error, Handle, HandleKind, HandleTable, Result, require};

static RESOURCES: HandleTable<Resource> = HandleTable::new(HandleKind::GraphicsResource, CUDA_ERROR_INVALID_HANDLE);

const READ_ONLY: u32 = CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY.0;
const WRITE_DISCARD: u32 = CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD.0;

pub struct Resource {
    handle: Handle,
    context: Arc<Context>,
    content: Content,
    /// For a buffer that the oldest calls know by its name in OpenGL.
    old_name: Option<u32>,
    state: Mutex<State>,
}

enum Content {
    Buffer(Buffer),
    Image(Image),
}

struct State {
    map_flags: u32,
    is_mapped: bool,
    /// Where its stream was when it was last unmapped. OpenGL's use, and so the next mapping, follows that.
    unmapped_at: Option<Point>,
}

/// Fails unless the thread has a current OpenGL context.
pub fn check_opengl() -> Result<()> {
    OpenGl::current().map(drop)
}

impl Resource {
    pub fn register_buffer(context: &Arc<Context>, name: u32, flags: u32) -> Result<Handle> {
        let gl = OpenGl::current()?;
        check_map_flags(flags)?;
        Self::register(context, Content::Buffer(Buffer::new(&gl, name)?), flags, None)
    }

    /// For `cuGLRegisterBufferObject`.
    pub fn register_by_name(context: &Arc<Context>, name: u32) -> Result<()> {
        if Self::by_name(context, name).is_ok() {
            return Err(Error::new(CUDA_ERROR_ALREADY_MAPPED, format!("buffer {name} is registered already")));
        }
        Self::register(context, Content::Buffer(Buffer::new(&OpenGl::current()?, name)?), 0, Some(name)).map(drop)
    }

    pub fn register_image(context: &Arc<Context>, name: u32, target: u32, flags: u32) -> Result<Handle> {
        const USES: [(CUgraphicsRegisterFlags, u32); 2] = [
            (CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST, CUDA_ARRAY3D_SURFACE_LDST),
            (CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER, CUDA_ARRAY3D_TEXTURE_GATHER),
        ];
        let gl = OpenGl::current()?;
        require!(flags < 2 * CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER.0, "the flags {flags:#x} mean nothing here");
        let uses = USES.iter().filter(|(flag, _)| flags & flag.0 != 0).map(|(_, of_array)| of_array).sum();
        let image = Image::new(&gl, context, name, target, uses)?;
        Self::register(context, Content::Image(image), flags & (READ_ONLY | WRITE_DISCARD), None)
    }

    fn register(context: &Arc<Context>, content: Content, map_flags: u32, old_name: Option<u32>) -> Result<Handle> {
        let state = Mutex::new(State { map_flags, is_mapped: false, unmapped_at: None });
        let resource =
            RESOURCES.insert_with(|handle| Self { handle, context: context.clone(), content, old_name, state })?;
        context.sweep_if_destroyed(release_all)?;
        Ok(resource.handle)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(RESOURCES.get(handle)?)
    }

    pub fn by_name(context: &Arc<Context>, name: u32) -> Result<Arc<Self>> {
        let mut all = RESOURCES.entries().into_iter().map(|(_, resource)| resource);
        let found = all.find(|resource| resource.old_name == Some(name) && resource.context == *context);
        found.ok_or_else(|| Error::invalid_value(format!("buffer {name} has not been registered")))
    }

    pub fn unregister(&self) -> Result<()> {
        check_opengl()?;
        self.expect(false)?;
        RESOURCES.remove(self.handle)?;
        if let Content::Image(image) = &self.content {
            image.release();
        }
        Ok(())
    }

    pub fn set_map_flags(&self, flags: u32) -> Result<()> {
        check_map_flags(flags)?;
        self.expect(false).map(|()| self.state.lock().map_flags = flags)
    }

    /// A mapped buffer's address and size.
    pub fn memory(&self) -> Result<(DeviceAddress, usize)> {
        self.expect(true)?;
        match &self.content {
            Content::Buffer(buffer) => Ok((buffer.address, buffer.size)),
            Content::Image(_) => Err(Error::new(CUDA_ERROR_NOT_MAPPED_AS_POINTER, "the resource is an image")),
        }
    }

    /// One level of a mapped image, and one layer or face of that.
    pub fn array(&self, index: u32, level: u32) -> Result<Arc<Array>> {
        self.image()?.part(index, level)
    }

    pub fn mipmapped_array(&self) -> Result<&Arc<MipmappedArray>> {
        Ok(&self.image()?.array)
    }

    fn image(&self) -> Result<&Image> {
        self.expect(true)?;
        match &self.content {
            Content::Image(image) => Ok(image),
            Content::Buffer(_) => Err(Error::new(CUDA_ERROR_NOT_MAPPED_AS_ARRAY, "the resource is a buffer")),
        }
    }

    fn expect(&self, to_be_mapped: bool) -> Result<()> {
        match (self.state.lock().is_mapped, to_be_mapped) {
            (true, false) => Err(Error::new(CUDA_ERROR_ALREADY_MAPPED, "the resource is mapped")),
            (false, true) => Err(Error::new(CUDA_ERROR_NOT_MAPPED, "the resource is not mapped")),
            _ => Ok(()),
        }
    }

    fn map(&self, gl: &OpenGl, stream: &Stream) -> Result<()> {
        let mut state = self.state.lock();
        // What is discarded is not OpenGL's contents, so a program that relies on those does not pass by luck.
        let discards = state.map_flags == WRITE_DISCARD;
        match &self.content {
            Content::Buffer(buffer) => {
                if discards {
                    buffer.poison()
                } else {
                    buffer.exchange(gl, false)?
                }
                buffer.show(&self.context)?;
            }
            Content::Image(image) => {
                if discards {
                    image.array.poison()
                } else {
                    image.exchange(gl, false)?
                }
                image.array.set_mapped(true);
            }
        }
        state.is_mapped = true;
        stream.push(Work::NOTHING, state.unmapped_at.take().as_slice());
        Ok(())
    }

    fn unmap(&self, gl: &OpenGl, at: Point) -> Result<()> {
        let mut state = self.state.lock();
        (state.is_mapped, state.unmapped_at) = (false, Some(at));
        match &self.content {
            Content::Buffer(buffer) => buffer.hide(),
            Content::Image(image) => image.array.set_mapped(false),
        }
        match &self.content {
            _ if state.map_flags == READ_ONLY => Ok(()),
            Content::Buffer(buffer) => buffer.exchange(gl, true),
            Content::Image(image) => image.exchange(gl, true),
        }
    }
}

/// Maps all of the resources, or none if one cannot be.
pub fn map(resources: &[Arc<Resource>], stream: &Stream) -> Result<()> {
    check_list(resources, stream, false)?;
    let gl = OpenGl::current()?;
    resources.iter().try_for_each(|resource| resource.map(&gl, stream))
}

pub fn unmap(resources: &[Arc<Resource>], stream: &Stream) -> Result<()> {
    check_list(resources, stream, true)?;
    let gl = OpenGl::current()?;
    check_may_wait()?;
    // Only OpenGL waits on the card, so the checker must not see the host wait.
    let end = stream.push(Work::NOTHING, &[]);
    end.reach_unobserved();
    resources.iter().try_for_each(|resource| resource.unmap(&gl, end.clone()))?;
    stream.context().check()
}

fn check_list(resources: &[Arc<Resource>], stream: &Stream, are_mapped: bool) -> Result<()> {
    require!(!resources.is_empty(), "the list of resources is empty");
    capture::forbid(stream)?;
    stream.check_accepts_work()?;
    let mut seen = std::collections::BTreeSet::new();
    resources.iter().try_for_each(|resource| {
        if resource.context != *stream.context() {
            return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the resource was registered in another context"));
        }
        resource.expect(are_mapped)?;
        if !seen.insert(resource.handle) {
            let status = if are_mapped { CUDA_ERROR_NOT_MAPPED } else { CUDA_ERROR_ALREADY_MAPPED };
            return Err(Error::new(status, "the list has a resource twice"));
        }
        Ok(())
    })
}

fn check_map_flags(flags: u32) -> Result<()> {
    require!([0, READ_ONLY, WRITE_DISCARD].contains(&flags), "the flags {flags:#x} are no way to map a resource");
    Ok(())
}

/// Forgets the resources of a context that is being destroyed.
pub(crate) fn release_all(context: &Context) {
    for resource in RESOURCES.remove_where(|resource| *resource.context == *context) {
        if let Content::Buffer(buffer) = &resource.content {
            buffer.hide();
        }
    }
}
