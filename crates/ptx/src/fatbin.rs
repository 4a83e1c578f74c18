//! Fat binaries: the containers in which nvcc puts PTX and machine code for several architectures.
//!
//! Nothing in one is trusted. What is unpacked from one image is bounded by [`limits::MODULE_BYTES`].

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::limits;

/// How many bytes [`total_size`] needs.
pub const HEADER_BYTES: usize = 16;

const MAGIC: [u8; 4] = 0xBA55_ED50u32.to_le_bytes();
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43B1u32.to_le_bytes();
const ENTRY_HEADER_BYTES: usize = 64;
const PTX_ENTRY: u16 = 1;
const MACHINE_CODE_ENTRY: u16 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// Set for `sm_90a` and the like.
const ARCHITECTURE_SPECIFIC: u64 = 0x10_0000;
const CUDA_ELF_MACHINE: u16 = 190;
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
    /// `newer_ptx` is the oldest architecture that there is PTX for, if all of it is too new.
    #[error("{}; add `-gencode arch=compute_{sm},code=compute_{sm}` to nvcc's flags", lacking(*newer_ptx))]
    NoPtx { sm: u32, newer_ptx: Option<u32> },
    #[error("the fat binary is damaged: {0}")]
    Corrupt(&'static str),
    #[error("the system has no memory to unpack {bytes} bytes of PTX")]
    NoMemory { bytes: usize },
}

fn lacking(newer_ptx: Option<u32>) -> String {
    match newer_ptx {
        Some(sm) => format!("the image has PTX only for compute_{sm} or later"),
        None => "the image holds machine code but no PTX, and only PTX can run here".into(),
    }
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
            file = &file[file.windows(MAGIC.len()).position(|window| window == MAGIC)?..];
            let image = total_size(file).ok().filter(|&size| size > HEADER_BYTES).and_then(|size| file.get(..size));
            file = &file[image.map_or(MAGIC.len(), <[u8]>::len)..];
            if image.is_some() {
                return image;
            }
        }
    })
}

/// The PTX that suits a device of architecture `sm` best, as texts to be linked together.
///
/// `image` is a fat binary, or an object file or archive with fat binaries inside.
pub fn unpack(image: &[u8], sm: u32) -> Result<Vec<Vec<u8>>, FatbinError> {
    let kind = classify(image);
    let is_cubin = kind == ImageKind::Elf && field(image, 18).map(u16::from_le_bytes) == Ok(CUDA_ELF_MACHINE);
    let images = match kind {
        _ if is_cubin => Vec::new(),
        ImageKind::Elf | ImageKind::Archive => embedded(image).collect(),
        _ => vec![image.get(..total_size(image)?).ok_or(FatbinError::Corrupt("it is cut short"))?],
    };
    let (mut texts, mut room, mut newer_ptx) = (Vec::new(), limits::MODULE_BYTES, None);
    for image in images {
        let mut entries = entries_of_kind(&image[HEADER_BYTES..], PTX_ENTRY)?;
        newer_ptx = entries.iter().map(|entry| entry.sm).chain(newer_ptx).min();
        // Code for `sm_90a` is the likelier to use what is not supported.
        let rank = |entry: &Entry<'_>| (entry.sm, entry.flags & ARCHITECTURE_SPECIFIC == 0);
        let mut best = entries.iter().filter(|entry| entry.sm <= sm).map(rank).max();
        // Wheels tend to have machine code for every card, and PTX only for the newest. That is the same source.
        if best.is_none() && has_machine_code_for(image, sm)? {
            best = entries.iter().map(rank).min_by_key(|&(sm, is_generic)| (!is_generic, sm));
        }
        entries.retain(|entry| Some(rank(entry)) == best);
        for entry in entries {
            let mut text = entry.unpack(room)?;
            room -= text.len();
            text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
            texts.push(text);
        }
    }
    if texts.is_empty() { Err(FatbinError::NoPtx { sm, newer_ptx }) } else { Ok(texts) }
}

/// Whether a real device of architecture `sm` would find machine code that it can run.
fn has_machine_code_for(image: &[u8], sm: u32) -> Result<bool, FatbinError> {
    let entries = entries_of_kind(&image[HEADER_BYTES..], MACHINE_CODE_ENTRY)?;
    Ok(entries.iter().any(|entry| entry.sm / 10 == sm / 10 && entry.sm <= sm))
}

/// The first ELF file of machine code in a fat binary, which is good only for the names of its kernels.
pub fn machine_code(image: &[u8]) -> Option<Vec<u8>> {
    entries_of_kind(image.get(HEADER_BYTES..)?, MACHINE_CODE_ENTRY).ok()?.first()?.unpack(limits::MODULE_BYTES).ok()
}

/// A fat binary from which [`unpack`] returns `texts`, for any device.
pub fn pack(texts: &[&str]) -> Vec<u8> {
    let mut image = [&MAGIC[..], &1u16.to_le_bytes(), &(HEADER_BYTES as u16).to_le_bytes(), &[0; 8]].concat();
    for text in texts {
        let padded = (text.len() + 1).next_multiple_of(8);
        let mut header = [0; ENTRY_HEADER_BYTES];
        header[..2].copy_from_slice(&PTX_ENTRY.to_le_bytes());
        header[4..8].copy_from_slice(&(ENTRY_HEADER_BYTES as u32).to_le_bytes());
        header[8..16].copy_from_slice(&(padded as u64).to_le_bytes());
        image.extend(header);
        image.extend(text.bytes());
        image.resize(image.len() + padded - text.len(), 0);
    }
    let entry_bytes = (image.len() - HEADER_BYTES) as u64;
    image[8..HEADER_BYTES].copy_from_slice(&entry_bytes.to_le_bytes());
    image
}

struct Entry<'a> {
    sm: u32,
    flags: u64,
    header: &'a [u8],
    payload: &'a [u8],
}

fn entries_of_kind(mut rest: &[u8], kind: u16) -> Result<Vec<Entry<'_>>, FatbinError> {
    let overrun = || FatbinError::Corrupt("an entry reaches past its end");
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let (header, after) =
            rest.split_at_checked(u32::from_le_bytes(field(rest, 4)?) as usize).ok_or_else(overrun)?;
        let payload;
        (payload, rest) = after.split_at_checked(u64::from_le_bytes(field(header, 8)?) as usize).ok_or_else(overrun)?;
        if u16::from_le_bytes(field(header, 0)?) == kind {
            let (sm, flags) = (u32::from_le_bytes(field(header, 28)?), u64::from_le_bytes(field(header, 40)?));
            entries.push(Entry { sm, flags, header, payload });
        }
    }
    Ok(entries)
}

impl Entry<'_> {
    /// Returns at most `room` bytes.
    fn unpack(&self, room: usize) -> Result<Vec<u8>, FatbinError> {
        let is_packed = self.flags & (LZ4 | ZSTD) != 0;
        let bytes = if is_packed { u64::from_le_bytes(field(self.header, 56)?) as usize } else { self.payload.len() };
        if bytes > room {
            return Err(FatbinError::Corrupt("its PTX is larger than a module may be"));
        }
        let mut text = Vec::new();
        text.try_reserve_exact(bytes + 1).map_err(|_| FatbinError::NoMemory { bytes })?;
        if !is_packed {
            text.extend_from_slice(self.payload);
            return Ok(text);
        }
        let packed = self.payload.get(..u32::from_le_bytes(field(self.header, 16)?) as usize);
        let unpacked = packed.and_then(|packed| match self.flags & ZSTD {
            0 => unpack_lz4(packed, bytes, &mut text),
            _ => unpack_zstd(packed, bytes, &mut text),
        });
        if unpacked == Some(bytes) { Ok(text) } else { Err(FatbinError::Corrupt("its PTX does not decompress")) }
    }
}

fn unpack_lz4(packed: &[u8], bytes: usize, text: &mut Vec<u8>) -> Option<usize> {
    text.resize(bytes, 0);
    lz4_flex::block::decompress_into(packed, text).ok()
}

fn unpack_zstd(packed: &[u8], bytes: usize, text: &mut Vec<u8>) -> Option<usize> {
    ruzstd::decoding::StreamingDecoder::new(packed).ok()?.take(bytes as u64 + 1).read_to_end(text).ok()
}
