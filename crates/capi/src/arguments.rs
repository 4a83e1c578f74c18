//! Turns C's pointers into Rust's types, so that most implementations are safe code.
//!
//! An implementation names the type that it wants for each parameter, and its entry point converts with [`FromC`].
//! A null pointer is an error that names the parameter, unless that type is an `Option`.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use cardless_driver::{Error, Result, require};

pub(crate) trait FromC<C>: Sized {
    /// # Safety
    /// A pointer must be null, or valid for the use that `Self` makes of it until the call returns.
    unsafe fn from_c(value: C, name: &'static str) -> Result<Self>;
}

/// A value that can be given to C as a `C`.
pub(crate) trait IntoC<C> {
    fn into_c(self) -> C;
}

impl<T> FromC<T> for T {
    unsafe fn from_c(value: T, _: &'static str) -> Result<T> {
        Ok(value)
    }
}

impl<T> IntoC<T> for T {
    fn into_c(self) -> T {
        self
    }
}

impl IntoC<i32> for bool {
    fn into_c(self) -> i32 {
        self.into()
    }
}

/// Where a result goes.
pub(crate) struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    /// For a pointer that is a field or an element rather than a parameter.
    ///
    /// # Safety
    /// It must be null or writable.
    pub(crate) unsafe fn new(pointer: *mut T, name: &'static str) -> Result<Self> {
        NonNull::new(pointer).map(Out).ok_or_else(|| null(name))
    }

    pub(crate) fn set(&self, value: impl IntoC<T>) {
        // SAFETY: whoever made this promised that the pointer can be written.
        unsafe { self.0.write_unaligned(value.into_c()) }
    }

    /// Reads a value that C passes by a pointer to something writable.
    ///
    /// # Safety
    /// The place must hold a `T`.
    pub(crate) unsafe fn get(&self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.read_unaligned() }
    }

    /// Sets the result of a call that has nothing more to do.
    pub(crate) fn give(self, value: impl IntoC<T>) -> Result<()> {
        self.set(value);
        Ok(())
    }

    /// The same place, for a result whose type depends on another argument.
    ///
    /// # Safety
    /// The place must have room for a `U`.
    pub(crate) unsafe fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }
}

/// Sets a result that the caller may not want.
pub(crate) fn set_optional<T>(out: Option<Out<T>>, value: impl IntoC<T>) {
    if let Some(out) = out {
        out.set(value);
    }
}

impl<T> FromC<*mut T> for Option<Out<T>> {
    unsafe fn from_c(pointer: *mut T, _: &'static str) -> Result<Self> {
        Ok(NonNull::new(pointer).map(Out))
    }
}

impl<T> FromC<*mut T> for Out<T> {
    unsafe fn from_c(pointer: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::new(pointer, name) }
    }
}

impl<T> FromC<*const T> for Option<&T> {
    unsafe fn from_c(pointer: *const T, name: &'static str) -> Result<Self> {
        require!(pointer.is_aligned(), "{} is not aligned", plain(name));
        // SAFETY: the caller's promise, and the check above.
        Ok(unsafe { pointer.as_ref() })
    }
}

impl<T> FromC<*const T> for &T {
    unsafe fn from_c(pointer: *const T, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Option::<&T>::from_c(pointer, name) }?.ok_or_else(|| null(name))
    }
}

impl<T> FromC<*mut T> for Option<&T> {
    unsafe fn from_c(pointer: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c(pointer.cast_const(), name) }
    }
}

impl<T> FromC<*mut T> for &T {
    unsafe fn from_c(pointer: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c(pointer.cast_const(), name) }
    }
}

/// For a parameter that is both read and written.
impl<T> FromC<*mut T> for Option<&mut T> {
    unsafe fn from_c(pointer: *mut T, name: &'static str) -> Result<Self> {
        require!(pointer.is_aligned(), "{} is not aligned", plain(name));
        // SAFETY: the caller's promise, and the check above.
        Ok(unsafe { pointer.as_mut() })
    }
}

impl<T> FromC<*mut T> for &mut T {
    unsafe fn from_c(pointer: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Option::<&mut T>::from_c(pointer, name) }?.ok_or_else(|| null(name))
    }
}

impl FromC<*const c_char> for &CStr {
    unsafe fn from_c(pointer: *const c_char, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        if pointer.is_null() { Err(null(name)) } else { Ok(unsafe { CStr::from_ptr(pointer) }) }
    }
}

/// A name. One that is not UTF-8 becomes a name that nothing has.
impl FromC<*const c_char> for &str {
    unsafe fn from_c(pointer: *const c_char, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe { <&CStr>::from_c(pointer, name) }?.to_str().unwrap_or("\u{fffd}"))
    }
}

impl FromC<*const c_char> for &Path {
    unsafe fn from_c(pointer: *const c_char, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Path::new(OsStr::from_bytes(unsafe { <&CStr>::from_c(pointer, name) }?.to_bytes())))
    }
}

/// An array whose length is another parameter.
pub(crate) struct List<T> {
    start: *mut T,
    name: &'static str,
}

impl<T> List<T> {
    /// For a pointer that is a field rather than a parameter.
    pub(crate) fn new(start: *const T, name: &'static str) -> Self {
        Self { start: start.cast_mut(), name }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.start.is_null()
    }

    /// An empty list may be null.
    ///
    /// # Safety
    /// The array must have `length` elements.
    pub(crate) unsafe fn get<'a>(&self, length: usize) -> Result<&'a [T]> {
        // SAFETY: the caller's promise, and the checks of `checked`.
        Ok(unsafe { &*self.checked(length)? })
    }

    /// # Safety
    /// The array must have room for `length` elements.
    pub(crate) unsafe fn get_mut<'a>(&self, length: usize) -> Result<&'a mut [T]> {
        // SAFETY: the caller's promise, and the checks of `checked`.
        Ok(unsafe { &mut *self.checked(length)? })
    }

    fn checked(&self, length: usize) -> Result<*mut [T]> {
        if length == 0 {
            return Ok(std::ptr::slice_from_raw_parts_mut(NonNull::dangling().as_ptr(), 0));
        }
        if self.is_null() {
            return Err(null(self.name));
        }
        require!(self.start.is_aligned(), "{} is not aligned", plain(self.name));
        require!(length <= u32::MAX as usize, "{} cannot have {length} elements", plain(self.name));
        Ok(std::ptr::slice_from_raw_parts_mut(self.start, length))
    }
}

impl<T> FromC<*mut T> for List<T> {
    unsafe fn from_c(start: *mut T, name: &'static str) -> Result<Self> {
        Ok(Self { start, name })
    }
}

impl<T> FromC<*const T> for List<T> {
    unsafe fn from_c(start: *const T, name: &'static str) -> Result<Self> {
        Ok(Self { start: start.cast_mut(), name })
    }
}

/// Writes as much of `text` as fits before a closing NUL, and says how many bytes that was.
pub(crate) fn write_text(buffer: &mut [c_char], text: &str) -> usize {
    let Some(room) = buffer.len().checked_sub(1) else { return 0 };
    let length = text.len().min(room);
    buffer.iter_mut().zip(&text.as_bytes()[..length]).for_each(|(place, &byte)| *place = byte as c_char);
    buffer[length] = 0;
    length
}

/// Refuses bits outside `known`.
pub(crate) fn check_flags(flags: impl Into<u64>, known: impl Into<u64>) -> Result<()> {
    let unknown = flags.into() & !known.into();
    require!(unknown == 0, "the flags {unknown:#x} mean nothing here");
    Ok(())
}

fn null(name: &str) -> Error {
    Error::invalid_value(format!("{} is null", plain(name)))
}

fn plain(name: &str) -> &str {
    name.trim_start_matches("r#")
}
