//! The calling thread's OpenGL context, from whichever of EGL and GLX the program has loaded.
//!
//! Each call here leaves the context's state as it found it, and raises no error that the program could see.

use std::ffi::{CStr, c_char, c_void};
use std::mem;

use cardless_abi::*;
use smallvec::SmallVec;

use crate::{Error, Result};

type Finder = unsafe extern "C" fn(*const c_char) -> *mut c_void;

/// A library, and its functions that give the current context and find a function.
const WINDOW_SYSTEMS: [[&CStr; 3]; 3] = [
    [c"libEGL.so.1", c"eglGetCurrentContext", c"eglGetProcAddress"],
    [c"libGLX.so.0", c"glXGetCurrentContext", c"glXGetProcAddressARB"],
    [c"libGL.so.1", c"glXGetCurrentContext", c"glXGetProcAddressARB"],
];

const VERSION: u32 = 0x1F02;

pub(super) struct OpenGl {
    find: Finder,
    pub is_es: bool,
}

/// Undoes a change of state when it is dropped.
pub(super) struct Restore<'a>(Option<Box<dyn FnOnce() + 'a>>);

impl<'a> Restore<'a> {
    pub fn by(undo: impl FnOnce() + 'a) -> Self {
        Self(Some(Box::new(undo)))
    }
}

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|undo| undo());
    }
}

/// A kind of object, with its target and the name under which the bound one is asked for.
#[derive(Clone, Copy)]
pub(super) enum Binding {
    Buffer(u32, u32),
    Texture(u32, u32),
    Renderbuffer,
    ReadFramebuffer,
}

pub(super) const RENDERBUFFER: u32 = 0x8D41;
pub(super) const READ_FRAMEBUFFER: u32 = 0x8CA8;

macro_rules! functions {
    ($($name:ident($($parameter:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are OpenGL's")]
        impl OpenGl {$(
            /// # Safety
            /// As for the C function, which the context must have.
            pub unsafe fn $name(&self, $($parameter: $kind),*) $(-> $result)? {
                type Function = Option<unsafe extern "C" fn($($kind),*) $(-> $result)?>;
                // SAFETY: the name ends in a NUL, and the address is that of the function with this signature.
                unsafe {
                    let address = (self.find)(concat!(stringify!($name), "\0").as_ptr().cast());
                    mem::transmute::<*mut c_void, Function>(address).expect("every OpenGL 4.3 has it")($($parameter),*)
                }
            }
        )*}
    };
}

functions! {
    glGetString(name: u32) -> *const c_char;
    glGetError() -> u32;
    glGetIntegerv(name: u32, value: &mut u32);
    glPixelStorei(name: u32, value: u32);

    glIsBuffer(buffer: u32) -> u8;
    glGenBuffers(count: i32, buffer: &mut u32);
    glDeleteBuffers(count: i32, buffer: &u32);
    glBindBuffer(target: u32, buffer: u32);
    glGetBufferParameteri64v(target: u32, name: u32, value: &mut i64);
    glBufferData(target: u32, bytes: usize, data: *const u8, usage: u32);
    glCopyBufferSubData(from: u32, to: u32, from_offset: usize, to_offset: usize, bytes: usize);
    glMapBufferRange(target: u32, offset: usize, bytes: usize, access: u32) -> *const u8;

    glIsTexture(texture: u32) -> u8;
    glGenTextures(count: i32, texture: &mut u32);
    glDeleteTextures(count: i32, texture: &u32);
    glBindTexture(target: u32, texture: u32);
    glTexParameteri(target: u32, name: u32, value: u32);
    glGetTexParameteriv(target: u32, name: u32, value: &mut u32);
    glGetTexLevelParameteriv(target: u32, level: u32, name: u32, value: &mut u32);
    glGetTexImage(target: u32, level: u32, format: u32, kind: u32, pixels: *mut u8);
    glTexImage2D(target: u32, level: u32, internal: u32, width: u32, height: u32, border: u32, format: u32, kind: u32, pixels: *const u8);
    glTexSubImage2D(target: u32, level: u32, x: u32, y: u32, width: u32, height: u32, format: u32, kind: u32, pixels: *const u8);
    glTexSubImage3D(target: u32, level: u32, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, format: u32, kind: u32, pixels: *const u8);
    glCopyImageSubData(from: u32, from_target: u32, from_level: u32, x: u32, y: u32, z: u32, to: u32, to_target: u32, to_level: u32, to_x: u32, to_y: u32, to_z: u32, width: u32, height: u32, depth: u32);

    glIsRenderbuffer(renderbuffer: u32) -> u8;
    glBindRenderbuffer(target: u32, renderbuffer: u32);
    glGetRenderbufferParameteriv(target: u32, name: u32, value: &mut u32);
    glGenFramebuffers(count: i32, framebuffer: &mut u32);
    glDeleteFramebuffers(count: i32, framebuffer: &u32);
    glBindFramebuffer(target: u32, framebuffer: u32);
    glFramebufferRenderbuffer(target: u32, attachment: u32, kind: u32, renderbuffer: u32);
    glFramebufferTexture2D(target: u32, attachment: u32, kind: u32, texture: u32, level: u32);
    glFramebufferTextureLayer(target: u32, attachment: u32, texture: u32, level: u32, layer: u32);
    glCheckFramebufferStatus(target: u32) -> u32;
    glReadPixels(x: u32, y: u32, width: u32, height: u32, format: u32, kind: u32, pixels: *mut u8);
}

/// The value that a call writes.
pub(super) fn output<T: Default>(call: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    call(&mut value);
    value
}

impl OpenGl {
    pub fn current() -> Result<Self> {
        let find = WINDOW_SYSTEMS.iter().find_map(|[library, current, find]| {
            // SAFETY: nothing is loaded, and the library keeps the program's own reference. The signatures are these.
            unsafe {
                let library = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
                let [current, find] =
                    (!library.is_null()).then(|| [current, find].map(|name| libc::dlsym(library, name.as_ptr())))?;
                libc::dlclose(library);
                let current = mem::transmute::<*mut c_void, Option<unsafe extern "C" fn() -> usize>>(current)?;
                mem::transmute::<*mut c_void, Option<Finder>>(find).filter(|_| current() != 0)
            }
        });
        let none = || Error::new(CUDA_ERROR_INVALID_GRAPHICS_CONTEXT, "no OpenGL context is current in this thread");
        let gl = Self { find: find.ok_or_else(none)?, is_es: false };
        // SAFETY: a current context has a version, which is a C string.
        let version = unsafe { CStr::from_ptr(gl.glGetString(VERSION)) };
        Ok(Self { is_es: version.to_bytes().starts_with(b"OpenGL ES"), ..gl })
    }

    pub fn integer(&self, name: u32) -> u32 {
        // SAFETY: every name that is asked for has one value.
        output(|value| unsafe { self.glGetIntegerv(name, value) })
    }

    #[must_use]
    pub fn bind(&self, binding: Binding, object: u32) -> Restore<'_> {
        const RENDERBUFFER_BINDING: u32 = 0x8CA7;
        const READ_FRAMEBUFFER_BINDING: u32 = 0x8CAA;
        let (bind, target, query): (unsafe fn(&Self, u32, u32), _, _) = match binding {
            Binding::Buffer(target, query) => (Self::glBindBuffer, target, query),
            Binding::Texture(target, query) => (Self::glBindTexture, target, query),
            Binding::Renderbuffer => (Self::glBindRenderbuffer, RENDERBUFFER, RENDERBUFFER_BINDING),
            Binding::ReadFramebuffer => (Self::glBindFramebuffer, READ_FRAMEBUFFER, READ_FRAMEBUFFER_BINDING),
        };
        let before = self.integer(query);
        // SAFETY: these calls take no pointer.
        let set = move |object| unsafe { bind(self, target, object) };
        set(object);
        Restore::by(move || set(before))
    }

    /// Makes pixels pass to and from the host's memory, in packed rows.
    #[must_use]
    pub fn pack_tightly(&self) -> SmallVec<[Restore<'_>; 4]> {
        const PIXEL_BUFFERS: [Binding; 2] = [Binding::Buffer(0x88EB, 0x88ED), Binding::Buffer(0x88EC, 0x88EF)];
        const ALIGNMENTS: [u32; 2] = [0x0CF5, 0x0D05];
        /// Lengths of rows, heights of images, and what is skipped.
        const GAPS: [u32; 8] = [0x0CF2, 0x0CF3, 0x0CF4, 0x806D, 0x806E, 0x0D02, 0x0D03, 0x0D04];
        /// Swapping of bytes, and gaps between packed images.
        const NOT_IN_ES: [u32; 4] = [0x0CF0, 0x0D00, 0x806B, 0x806C];
        let zeros = GAPS.into_iter().chain(NOT_IN_ES.into_iter().filter(|_| !self.is_es)).map(|name| (name, 0));
        let store = |(name, value)| {
            let before = Some(self.integer(name)).filter(|&before| before != value)?;
            // SAFETY: the call takes no pointer.
            let set = move |value| unsafe { self.glPixelStorei(name, value) };
            set(value);
            Some(Restore::by(move || set(before)))
        };
        let stores = zeros.chain(ALIGNMENTS.map(|name| (name, 1))).filter_map(store);
        stores.chain(PIXEL_BUFFERS.map(|binding| self.bind(binding, 0))).collect()
    }
}
