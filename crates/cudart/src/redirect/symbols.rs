//! Finds functions in the symbol table of an object's file, which is not mapped with the rest.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fs::File;

use object::elf::STT_FUNC;
use object::read::elf::{ElfFile64, ElfSection64};
use object::{NativeEndian, Object as _, ObjectSection, ReadCache, ReadRef};

use super::loaded::Object;
use super::patch::Jump;
use crate::table;
use crate::version::Releases;

/// Functions that the runtime always has, and that a library which only wraps some of its calls does not.
const MARKERS: [&str; 2] = ["__cudaRegisterFatBinary", "cudaGetExportTable"];

/// The address and the size of each function, by name.
pub(super) type Functions = BTreeMap<String, (usize, usize)>;

/// A copy of NVIDIA's runtime.
pub(super) struct Runtime(Functions);

pub(super) fn find_runtime(object: &Object) -> Option<Runtime> {
    find_functions(object, &["cuda", "__cuda"], &MARKERS).map(Runtime)
}

/// The functions whose names have one of the `prefixes`, if all of the `required` are among them.
pub(super) fn find_functions(object: &Object, prefixes: &[&str], required: &[&str]) -> Option<Functions> {
    let file = ReadCache::new(File::open(object.path()).ok()?);
    let elf = ElfFile64::<NativeEndian, _>::parse(&file).ok()?;
    let mut functions = BTreeMap::new();
    for table in [elf.elf_symbol_table(), elf.elf_dynamic_symbol_table()] {
        let Ok(names) = elf.section_by_index(table.string_section()).and_then(|section| section.data()) else {
            continue;
        };
        for symbol in table.iter() {
            let name = names.get(symbol.st_name.get(NativeEndian) as usize..)?;
            if !prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes())) || symbol.st_type() != STT_FUNC {
                continue;
            }
            let name = CStr::from_bytes_until_nul(name).ok()?.to_str().ok()?;
            let address = object.bias.wrapping_add(symbol.st_value.get(NativeEndian) as usize);
            let size = symbol.st_size.get(NativeEndian) as usize;
            if size > 0 && object.code(address, size).is_some() {
                functions.insert(name.to_owned(), (address, size));
            }
        }
    }
    // The file may have been replaced since it was mapped.
    let is_loaded = |name: &str| {
        let &(address, size) = functions.get(name)?;
        let in_file = |section: ElfSection64<'_, '_, NativeEndian, _>| {
            let offset = (address.wrapping_sub(object.bias) as u64).checked_sub(section.address())?;
            let (start, length) = section.file_range()?;
            (offset < length).then(|| (&file).read_bytes_at(start + offset, size as u64).ok())?
        };
        Some(elf.sections().find_map(in_file)? == object.code(address, size)?)
    };
    required.iter().all(|name| is_loaded(name) == Some(true)).then_some(functions)
}

impl Runtime {
    /// The releases that have this copy's names. `None` before 9.2, which brought the launch sequence of today.
    pub fn releases(&self) -> Option<Releases> {
        let has = |name: &str| self.0.contains_key(name);
        (has("__cudaPushCallConfiguration") || !has("cudaConfigureCall")).then(|| table::identify(has))
    }

    /// A jump for each function of the runtime. The program's own may have names like theirs, and are left alone.
    pub fn jumps(&self, releases: Releases) -> Vec<Jump> {
        let jump = |(name, &(from, room)): (&String, _)| {
            Some(Jump { from, room, to: table::lookup(name, releases)? as usize })
        };
        self.0.iter().filter_map(jump).collect()
    }
}
