//! The metadata of a cubin, the ELF file that holds machine code. The code itself is never read.

use object::read::elf::{ElfFile64, FileHeader, Sym};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolIndex};

use super::field;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

const CUDA_MACHINE: u16 = 190;
/// The bit of a symbol's `st_other` that marks a kernel.
const ENTRY_POINT: u8 = 0x10;
/// Before this version of the format, the virtual architecture is in the file's flags.
const FIRST_WITH_NOTES: u8 = 8;
/// An attribute in this form has a length and then data. Any other is four bytes in all.
const SIZED_ATTRIBUTE: u8 = 4;
const REGISTER_COUNT: u8 = 0x2f;

pub fn is_cubin(file: &[u8]) -> bool {
    file.starts_with(b"\x7fELF") && field(file, 18).map(u16::from_le_bytes) == Ok(CUDA_MACHINE)
}

/// The number in the target of the PTX that it was compiled from.
pub(super) fn virtual_sm(file: &[u8]) -> Option<u32> {
    let elf = Elf::parse(file).ok()?;
    if elf.elf_header().e_ident().abi_version < FIRST_WITH_NOTES {
        return Some(elf.elf_header().e_flags(LittleEndian) >> 16 & 0xff).filter(|&sm| sm != 0);
    }
    let section = [".note.nv.cuinfo", ".note.nv.cuver"].into_iter().find_map(|name| elf.section_by_name(name))?;
    // The note's header and its owner's name come first, and then its version.
    field(section.data().ok()?, 26).ok().map(|sm| u16::from_le_bytes(sm).into())
}

/// The names of its kernels.
pub fn kernels(file: &[u8]) -> Option<Vec<&str>> {
    let elf = Elf::parse(file).ok()?;
    let entries = elf.symbols().filter(|symbol| symbol.elf_symbol().st_other() & ENTRY_POINT != 0);
    Some(entries.filter_map(|symbol| symbol.name().ok()).collect())
}

/// The registers that a thread of each function needs.
pub fn registers(file: &[u8]) -> Vec<(String, u32)> {
    let mut counts = Vec::new();
    let Ok(elf) = Elf::parse(file) else { return counts };
    let mut rest = elf.section_by_name(".nv.info").and_then(|section| section.data().ok()).unwrap_or_default();
    while let [form, attribute, low, high, after @ ..] = rest {
        let length = if *form == SIZED_ATTRIBUTE { u16::from_le_bytes([*low, *high]) } else { 0 };
        let Some((data, next)) = after.split_at_checked(length.into()) else { break };
        let word = |offset| field(data, offset).ok().map(u32::from_le_bytes);
        let name = || elf.symbol_by_index(SymbolIndex(word(0)? as usize)).ok()?.name().ok().map(str::to_owned);
        counts.extend((*attribute == REGISTER_COUNT).then(|| name().zip(word(4))).flatten());
        rest = next;
    }
    counts
}
