//! An OpenGL buffer as device memory, which has the same address each time that it is mapped.

use std::ptr::null;
use std::sync::Arc;

use cardless_abi::*;

use super::opengl::{Binding, OpenGl, Restore, output};
use crate::context::Context;
use crate::memory::{Access, AddressRange, DeviceAddress, Mapping, MemoryKind, Storage, space};
use crate::{Error, Result, require};

const COPY_READ: u32 = 0x8F36;
const COPY_WRITE: u32 = 0x8F37;
const SIZE: u32 = 0x8764;
const MAPPED: u32 = 0x88BC;
const ACCESS_FLAGS: u32 = 0x911F;
const PERSISTENT: i64 = 0x40;
const STREAM_READ: u32 = 0x88E1;
const MAP_READ: u32 = 1;

pub(super) struct Buffer {
    name: u32,
    pub address: DeviceAddress,
    /// As it was at the registration. On the card too, a buffer that is resized must be registered again.
    pub size: usize,
    storage: Storage,
    _addresses: AddressRange,
}

impl Buffer {
    pub fn new(gl: &OpenGl, name: u32) -> Result<Self> {
        require!(name != 0, "0 is no buffer");
        let unknown = || Error::new(CUDA_ERROR_INVALID_HANDLE, format!("OpenGL has no buffer {name}"));
        let size =
            bound(gl, name, COPY_READ).map(|_bound| parameter(gl, COPY_READ, SIZE)).ok_or_else(unknown)? as usize;
        if size == 0 {
            return Err(
                Error::new(CUDA_ERROR_OUT_OF_MEMORY, "the buffer is empty").with_help("call glBufferData first")
            );
        }
        let storage = Storage::with_margins(size)?;
        let (_addresses, address) = storage.reserve_addresses()?;
        Ok(Self { name, address, size, storage, _addresses })
    }

    /// Lets kernels and copies reach the memory.
    pub fn show(&self, context: &Arc<Context>) -> Result<()> {
        let (device, context, storage) = (context.device(), context.handle(), self.storage.clone());
        let (address, size, kind, holds) = (self.address, self.size, MemoryKind::Graphics, Box::new(()));
        Ok(space::map(Mapping { address, size, kind, device, context, access: Access::Owner, storage, holds })
            .map(drop)?)
    }

    pub fn hide(&self) {
        if let Ok(allocation) = space::find(self.address) {
            space::unmap(&allocation);
        }
    }

    pub fn poison(&self) {
        self.storage.poison(self.size);
    }

    /// Copies to OpenGL or from it, by way of a buffer of ours, since the program's may allow no access by the host.
    pub fn exchange(&self, gl: &OpenGl, to_opengl: bool) -> Result<()> {
        let (theirs, ours) = if to_opengl { (COPY_WRITE, COPY_READ) } else { (COPY_READ, COPY_WRITE) };
        // On the card the memory outlives a buffer that was deleted.
        let Some(_theirs) = bound(gl, self.name, theirs) else { return Ok(()) };
        if parameter(gl, theirs, MAPPED) != 0 && parameter(gl, theirs, ACCESS_FLAGS) & PERSISTENT == 0 {
            return Err(
                Error::new(CUDA_ERROR_MAP_FAILED, "OpenGL has mapped the buffer").with_help("call glUnmapBuffer")
            );
        }
        let bytes = self.size.min(parameter(gl, theirs, SIZE) as usize);
        let host = self.storage.backing.at(self.storage.offset, bytes);
        // SAFETY: the host's memory and both buffers have `bytes` bytes.
        unsafe {
            let staging = output(|name| gl.glGenBuffers(1, name));
            let _deleted = Restore::by(|| gl.glDeleteBuffers(1, &staging));
            let _ours = gl.bind(Binding::Buffer(ours, ours), staging);
            gl.glBufferData(ours, bytes, if to_opengl { host } else { null() }, STREAM_READ);
            gl.glCopyBufferSubData(COPY_READ, COPY_WRITE, 0, 0, bytes);
            if !to_opengl && bytes > 0 {
                let staged = gl.glMapBufferRange(ours, 0, bytes, MAP_READ);
                if staged.is_null() {
                    return Err(Error::new(CUDA_ERROR_OUT_OF_MEMORY, "OpenGL has no memory for a copy of the buffer"));
                }
                staged.copy_to_nonoverlapping(host, bytes);
            }
        }
        Ok(())
    }
}

/// Binds a buffer, if it exists.
fn bound(gl: &OpenGl, name: u32, target: u32) -> Option<Restore<'_>> {
    // SAFETY: the call takes no pointer.
    (unsafe { gl.glIsBuffer(name) } != 0).then(|| gl.bind(Binding::Buffer(target, target), name))
}

fn parameter(gl: &OpenGl, target: u32, name: u32) -> i64 {
    // SAFETY: each parameter has one value.
    output(|value| unsafe { gl.glGetBufferParameteri64v(target, name, value) })
}
