//! One entry of a fat binary: PTX or machine code for one architecture, perhaps compressed.

use std::io::Read;

use super::{FatbinError, HEADER_BYTES, field};
use crate::{Architecture, Features};

const ENTRY_HEADER_BYTES: usize = 64;
/// Holds the offset of a record of the options' offset and length.
const OPTIONS_FIELD: usize = 20;
const PTX: u16 = 1;
const MACHINE_CODE: u16 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const SPECIFIC_FEATURES: u64 = 0x10_0000;
const FAMILY_FEATURES: u64 = 0x20_0000;

pub(super) struct Entry<'a> {
    pub architecture: Architecture,
    kind: u16,
    flags: u64,
    header: &'a [u8],
    payload: &'a [u8],
}

pub(super) fn entries(image: &[u8]) -> Result<Vec<Entry<'_>>, FatbinError> {
    let overrun = || FatbinError::Corrupt("an entry reaches past its end");
    let (mut entries, mut rest) = (Vec::new(), image.get(HEADER_BYTES..).ok_or_else(overrun)?);
    while !rest.is_empty() {
        let (header, after) =
            rest.split_at_checked(u32::from_le_bytes(field(rest, 4)?) as usize).ok_or_else(overrun)?;
        let payload;
        (payload, rest) = after.split_at_checked(u64::from_le_bytes(field(header, 8)?) as usize).ok_or_else(overrun)?;
        let (sm, flags) = (u32::from_le_bytes(field(header, 28)?), u64::from_le_bytes(field(header, 40)?));
        let features = match flags & (SPECIFIC_FEATURES | FAMILY_FEATURES) {
            0 => Features::Portable,
            FAMILY_FEATURES => Features::Family,
            _ => Features::Specific,
        };
        let kind = u16::from_le_bytes(field(header, 0)?);
        entries.push(Entry { architecture: Architecture { sm, features }, kind, flags, header, payload });
    }
    Ok(entries)
}

/// Whether these are the entries of `libcudadevrt.a`, which nvcc links into a program. Its functions are built in.
pub(super) fn are_of_device_runtime(entries: &[Entry<'_>]) -> bool {
    // It is small, relocatable, and built for every architecture, so few other images have to be unpacked.
    const MOST_BYTES: usize = 4 << 20;
    let holds = |bytes: &[u8], text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    let calls_driver =
        |ptx: &Entry<'_>| ptx.unpack(MOST_BYTES).is_ok_and(|text| holds(&text, " cnpGetParameterBuffer"));
    entries.iter().filter(|entry| entry.is_machine_code()).count() >= 4
        && entries
            .iter()
            .rfind(|entry| entry.is_ptx() && holds(entry.header, "--compile-only"))
            .is_some_and(calls_driver)
}

/// The bytes of an entry that suits any device.
pub(super) fn of_ptx(text: &str, max_registers: Option<u32>) -> Vec<u8> {
    let mut entry = vec![0; ENTRY_HEADER_BYTES];
    if let Some(count) = max_registers {
        let options = format!(" -maxrregcount={count} ");
        entry[OPTIONS_FIELD] = ENTRY_HEADER_BYTES as u8;
        entry.extend([ENTRY_HEADER_BYTES + 8, options.len()].into_iter().flat_map(|word| (word as u32).to_le_bytes()));
        entry.extend(options.bytes());
        entry.resize((entry.len() + 1).next_multiple_of(8), 0);
    }
    let (header_bytes, padded) = (entry.len(), (text.len() + 1).next_multiple_of(8));
    entry[..2].copy_from_slice(&PTX.to_le_bytes());
    entry[4..8].copy_from_slice(&(header_bytes as u32).to_le_bytes());
    entry[8..16].copy_from_slice(&(padded as u64).to_le_bytes());
    entry.extend(text.bytes());
    entry.resize(header_bytes + padded, 0);
    entry
}

impl Entry<'_> {
    pub fn is_ptx(&self) -> bool {
        self.kind == PTX
    }

    pub fn is_machine_code(&self) -> bool {
        self.kind == MACHINE_CODE
    }

    /// From the assembler's options, which the driver uses when it compiles the PTX.
    pub fn max_registers(&self) -> Option<u32> {
        let word = |offset| field(self.header, offset).ok().map(|bytes| u32::from_le_bytes(bytes) as usize);
        let record = word(OPTIONS_FIELD).filter(|&record| record != 0)?;
        let options = str::from_utf8(self.header.get(word(record)?..)?.get(..word(record + 4)?)?).ok()?;
        let (_, value) = options.rsplit_once("-maxrregcount")?;
        value.split([' ', '=']).find(|word| !word.is_empty())?.parse().ok()
    }

    /// Returns at most `room` bytes.
    pub fn unpack(&self, room: usize) -> Result<Vec<u8>, FatbinError> {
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
