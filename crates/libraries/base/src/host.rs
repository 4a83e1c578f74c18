//! Arguments that point into the caller's own memory. This is the only place where that memory is touched.

use std::ffi::CStr;
use std::slice;

use bytemuck::Pod;

use crate::{Argument, C64, Call, Element, Integer, Pointer, Result, ensure};

/// A pointer that the library's manual says is to host memory. The caller of the C function vouches for its extent.
#[derive(Clone, Copy, Debug)]
pub struct Host(Pointer);

impl Argument for Host {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        Pointer::read_parts(call, name).map(Self)
    }
}

impl Host {
    /// For an argument that a pointer mode puts on the host. Device memory would crash the program, as on a card.
    pub fn by_mode(pointer: Pointer) -> Result<Self> {
        let name = pointer.name;
        let is_on_device = crate::driver::is_device_memory(pointer.address);
        ensure!(!is_on_device, "{name} points to device memory, but must point to the host's in this pointer mode");
        Ok(Self(pointer))
    }

    pub fn address(self) -> u64 {
        self.0.address
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// The pointer, unless it is null, for an argument that the caller may leave out.
    pub fn given(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    /// What it points to. A pointer counts as an integer.
    pub fn element(self) -> Option<Element> {
        if self.0.is_double { Some(Element::U64) } else { self.0.element }
    }

    pub fn or_of(self, element: Element) -> Self {
        Self(self.0.or_of(element))
    }

    /// Points `bytes` further on, to a field of a structure or an element of an array.
    pub fn at(self, bytes: usize) -> Self {
        Self(Pointer { address: if self.is_null() { 0 } else { self.0.address + bytes as u64 }, ..self.0 })
    }

    fn target(self) -> Result<Element> {
        self.element().map_or_else(|| self.0.target(), Ok)
    }

    fn start(self) -> Result<*mut u8> {
        ensure!(!self.is_null(), "{} is null", self.0.name);
        Ok(self.0.address as *mut u8)
    }

    pub fn bytes(self, count: usize) -> Result<Vec<u8>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        // SAFETY: the C caller's promise.
        Ok(unsafe { slice::from_raw_parts(self.start()?, count) }.to_vec())
    }

    pub fn set_bytes(self, bytes: &[u8]) -> Result {
        // SAFETY: the C caller's promise.
        unsafe { self.start()?.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn get<T: Pod>(self) -> Result<T> {
        self.bytes(size_of::<T>()).map(|bytes| bytemuck::pod_read_unaligned(&bytes))
    }

    pub fn set<T: Pod>(self, value: T) -> Result {
        self.set_bytes(bytemuck::bytes_of(&value))
    }

    pub fn integers(self, count: usize) -> Result<Vec<i64>> {
        let element = self.target()?;
        Ok(self.bytes(count * element.bytes())?.chunks(element.bytes()).map(|bytes| element.integer(bytes)).collect())
    }

    /// Element `index` of an array of integers.
    pub fn integer(self, index: usize) -> Result<Integer> {
        Ok(Integer { value: self.at(index * self.target()?.bytes()).integers(1)?[0], name: self.0.name })
    }

    /// Writes an integer as wide as the signature says.
    pub fn set_integer(self, value: i64) -> Result {
        self.set_bytes(&value.to_le_bytes()[..self.target()?.bytes()])
    }

    pub fn value(self) -> Result<C64> {
        let element = self.target()?;
        self.bytes(element.bytes()).map(|bytes| element.value(&bytes))
    }

    pub fn set_value(self, value: C64) -> Result {
        self.set_bytes(&self.target()?.encode(value))
    }

    pub fn text(self) -> Result<String> {
        // SAFETY: the C caller's promise.
        Ok(unsafe { CStr::from_ptr(self.start()?.cast()) }.to_string_lossy().into_owned())
    }

    pub fn set_text(self, text: &str) -> Result {
        self.set_bytes(&[text.as_bytes(), &[0]].concat())
    }
}
