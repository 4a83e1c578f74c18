//! Images as C gives them: a pointer and no size, which has to be found from the contents.

use std::ffi::{CStr, c_void};
use std::path::Path;
use std::slice;

use cardless_driver::module::{Code, LoadError};
use cardless_driver::{Result, require};
use cardless_ptx::fatbin::{self, ImageKind};

/// Enough of an ELF file to tell that it is machine code.
const ELF_HEADER_BYTES: usize = 64;

/// What a program registers for each of its source files.
#[repr(C)]
#[derive(Clone, Copy)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: *const u8,
    /// In version 2, a null-ended list of the images that were linked into `image`. Only they have PTX.
    prelinked: *const *const u8,
}

pub(crate) fn read_file(path: &Path) -> Result<Code> {
    Ok(Code::read(path)?)
}

/// # Safety
/// `start` is null, or points to a whole image or to text that ends in NUL.
pub(crate) unsafe fn read(start: *const c_void) -> Result<Code> {
    // SAFETY: the caller's promise.
    Ok(Code::link(&unsafe { parts(start.cast()) }?)?)
}

/// The images in an input whose size is known.
///
/// # Safety
/// If it is a wrapper, that is whole and points to whole images.
pub(crate) unsafe fn parts_within(input: &[u8]) -> Result<Vec<&[u8]>> {
    let is_wrapper = fatbin::classify(input) == ImageKind::Wrapper && input.len() >= size_of::<Wrapper>();
    // SAFETY: the caller's promise.
    if is_wrapper { unsafe { parts(input.as_ptr()) } } else { Ok(vec![input]) }
}

/// The images at `start`: one, unless it is a wrapper of several.
///
/// # Safety
/// As for [`read`].
unsafe fn parts<'a>(start: *const u8) -> Result<Vec<&'a [u8]>> {
    // SAFETY: the caller's promise, which covers what a wrapper points to.
    unsafe {
        if kind(start)? != ImageKind::Wrapper {
            return Ok(vec![measure(start)?]);
        }
        let wrapper = start.cast::<Wrapper>().read_unaligned();
        if wrapper.version != 2 || wrapper.prelinked.is_null() || wrapper.prelinked.read().is_null() {
            return Ok(vec![measure(wrapper.image)?]);
        }
        let images = (0..).map(|index| wrapper.prelinked.add(index).read()).take_while(|image| !image.is_null());
        images.map(|image| measure(image)).collect()
    }
}

/// # Safety
/// As for [`read`].
unsafe fn kind(start: *const u8) -> Result<ImageKind> {
    require!(!start.is_null(), "the image is null");
    // SAFETY: no magic number holds a NUL, so nothing is read past the end of a short text.
    let length = (0..4).take_while(|&index| unsafe { start.add(index).read() } != 0).count();
    // SAFETY: these bytes have just been read.
    Ok(fatbin::classify(unsafe { slice::from_raw_parts(start, length) }))
}

/// # Safety
/// As for [`read`].
unsafe fn measure<'a>(start: *const u8) -> Result<&'a [u8]> {
    // SAFETY: the caller's promise. Each kind of image is at least as long as its header.
    unsafe {
        let size = match kind(start)? {
            ImageKind::FatBinary => {
                fatbin::total_size(slice::from_raw_parts(start, fatbin::HEADER_BYTES)).map_err(LoadError::from)?
            }
            ImageKind::Elf => ELF_HEADER_BYTES,
            _ => CStr::from_ptr(start.cast()).count_bytes(),
        };
        Ok(slice::from_raw_parts(start, size))
    }
}
