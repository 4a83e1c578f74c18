//! Fat binaries: the containers in which nvcc puts PTX and machine code for several architectures.
//!
//! Nothing in one is trusted. What is unpacked from one image is bounded by [`limits::MODULE_BYTES`].

mod choice;
pub mod cubin;
mod entry;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use self::choice::{Mismatch, USUAL_CAPABILITY, choose_capability};
use self::entry::{Entry, are_of_device_runtime, entries};
use crate::{Architecture, limits};

/// How many bytes [`total_size`] needs.
pub const HEADER_BYTES: usize = 16;

const MAGIC: [u8; 4] = 0xBA55_ED50u32.to_le_bytes();
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43B1u32.to_le_bytes();
const MAX_IMAGE_BYTES: u64 = 1 << 36;
/// Files may hold machine code for many architectures beside their PTX.
const MAX_FILE_BYTES: u64 = 2 << 30;

/// What the first four bytes of an image say that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageKind {
    FatBinary,
    /// The record that a program registers, which points to a fat binary.
    Wrapper,
    /// Machine code for a GPU, or a host program, library or object.
    Elf,
    Archive,
    /// Anything else, which only [`crate::Module::parse`] can judge.
    Text,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FatbinError {
    #[error(
        "the image holds machine code but no PTX, and only PTX can run here; \
         add `-gencode arch=compute_{capability},code=compute_{capability}` to nvcc's flags"
    )]
    NoPtx { capability: u32 },
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    #[error("the fat binary is damaged: {0}")]
    Corrupt(&'static str),
    #[error("the system has no memory to unpack {bytes} bytes of PTX")]
    NoMemory { bytes: usize },
}

/// The contents of an image's file.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    // A pipe or a device has no size to check, and may have no end.
    let limit = if metadata.is_file() { MAX_FILE_BYTES } else { limits::MODULE_BYTES as u64 };
    let mut image = Vec::new();
    if metadata.len() > limit || file.take(limit + 1).read_to_end(&mut image)? as u64 > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it has more than {limit} bytes")));
    }
    Ok(image)
}

pub fn classify(start: &[u8]) -> ImageKind {
    match start.first_chunk() {
        Some(&MAGIC) => ImageKind::FatBinary,
        Some(&WRAPPER_MAGIC) => ImageKind::Wrapper,
        Some(b"\x7fELF") => ImageKind::Elf,
        Some(b"!<ar") => ImageKind::Archive,
        _ => ImageKind::Text,
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Result<[u8; N], FatbinError> {
    bytes.get(offset..).and_then(|rest| rest.first_chunk().copied()).ok_or(FatbinError::Corrupt("it is cut short"))
}

/// The size of a whole fat binary, from its first [`HEADER_BYTES`].
pub fn total_size(header: &[u8]) -> Result<usize, FatbinError> {
    let version = u16::from_le_bytes(field(header, 4)?);
    let header_bytes = u16::from_le_bytes(field(header, 6)?);
    let entry_bytes = u64::from_le_bytes(field(header, 8)?);
    if field(header, 0)? != MAGIC || version != 1 || usize::from(header_bytes) != HEADER_BYTES {
        return Err(FatbinError::Corrupt("its header is of an unknown kind"));
    }
    if entry_bytes > MAX_IMAGE_BYTES {
        return Err(FatbinError::Corrupt("its size is beyond belief"));
    }
    Ok(HEADER_BYTES + entry_bytes as usize)
}

/// The fat binaries inside a program, a library, an object file or an archive.
pub fn embedded(mut file: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            file = &file[memchr::memmem::find(file, &MAGIC)?..];
            let image = total_size(file).ok().filter(|&size| size > HEADER_BYTES).and_then(|size| file.get(..size));
            file = &file[image.map_or(MAGIC.len(), <[u8]>::len)..];
            if image.is_some() {
                return image;
            }
        }
    })
}

/// What a card would run of an image.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// PTX, to be linked together.
    pub texts: Vec<Vec<u8>>,
    /// Each kernel's registers, where the card would run machine code.
    pub registers: Vec<(String, u32)>,
    /// What `-maxrregcount` said.
    pub max_registers: Option<u32>,
}

/// The PTX of the code that a card of this capability would run.
///
/// `image` is a fat binary, or an object file or archive with fat binaries inside.
pub fn unpack(image: &[u8], capability: u32) -> Result<Contents, FatbinError> {
    let images = match classify(image) {
        _ if cubin::is_cubin(image) => Vec::new(),
        ImageKind::Elf | ImageKind::Archive => embedded(image).collect(),
        _ => vec![image.get(..total_size(image)?).ok_or(FatbinError::Corrupt("it is cut short"))?],
    };
    let (mut contents, mut room) = (Contents::default(), limits::MODULE_BYTES);
    let mut has_device_runtime = false;
    for image in images {
        let entries = entries(image)?;
        if are_of_device_runtime(&entries) {
            has_device_runtime = true;
            continue;
        }
        // A device link adds machine code of its own, whose kernels are in other images too.
        if entries.iter().any(Entry::is_ptx) {
            let (architecture, machine_code) = choice::source(&entries, capability)?;
            contents.registers.extend(machine_code.iter().flat_map(|code| cubin::registers(code)));
            for entry in entries.iter().filter(|entry| entry.is_ptx() && entry.architecture == architecture) {
                let mut text = entry.unpack(room)?;
                room -= text.len();
                text.truncate(memchr::memchr(0, &text).unwrap_or(text.len()));
                contents.texts.push(text);
                contents.max_registers = entry.max_registers().into_iter().chain(contents.max_registers).min();
            }
        }
    }
    if contents.texts.is_empty() && !has_device_runtime { Err(FatbinError::NoPtx { capability }) } else { Ok(contents) }
}

/// The architectures that a fat binary has PTX for, and those that it has machine code for. Unpacks nothing.
pub fn architectures(image: &[u8]) -> Result<[Vec<Architecture>; 2], FatbinError> {
    let entries = entries(image)?;
    Ok([Entry::is_ptx, Entry::is_machine_code]
        .map(|is| entries.iter().filter(|it| is(it)).map(|it| it.architecture).collect()))
}

/// The first ELF file of machine code in a fat binary, which is good only for the names of its kernels.
pub fn machine_code(image: &[u8]) -> Option<Vec<u8>> {
    entries(image).ok()?.iter().find(|entry| entry.is_machine_code())?.unpack(limits::MODULE_BYTES).ok()
}

/// A fat binary from which [`unpack`] returns `texts` and `max_registers`, for any device.
pub fn pack(texts: &[&str], max_registers: Option<u32>) -> Vec<u8> {
    let entries: Vec<u8> = texts.iter().flat_map(|text| entry::of_ptx(text, max_registers)).collect();
    let size = (entries.len() as u64).to_le_bytes();
    [&MAGIC[..], &1u16.to_le_bytes(), &(HEADER_BYTES as u16).to_le_bytes(), &size, &entries].concat()
}
