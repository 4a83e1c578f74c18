//! Maps an object file as executable code. The object needs nothing from outside, so code from the cache runs without
//! LLVM being loaded at all.

use std::ptr::{NonNull, null_mut};

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind};
use rustc_hash::FxHashMap;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

pub(super) struct Code {
    start: NonNull<u8>,
    bytes: usize,
    functions: FxHashMap<String, usize>,
}

// SAFETY: the mapping is never written after it is made.
unsafe impl Send for Code {}
// SAFETY: the same.
unsafe impl Sync for Code {}

type Failure = Box<dyn std::error::Error>;

impl Code {
    pub(super) fn load(object: &[u8]) -> Result<Self, Failure> {
        let (image, functions) = link(&ElfFile64::<Endianness>::parse(object)?)?;
        // SAFETY: a new private mapping, which is filled and then made read-only.
        unsafe {
            let start =
                mm::mmap_anonymous(null_mut(), image.len(), ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE)?;
            let code =
                Self { start: NonNull::new(start.cast()).ok_or("a mapping at null")?, bytes: image.len(), functions };
            code.start.as_ptr().copy_from_nonoverlapping(image.as_ptr(), image.len());
            mm::mprotect(start, image.len(), MprotectFlags::READ | MprotectFlags::EXEC)?;
            Ok(code)
        }
    }

    pub(super) fn function(&self, name: &str) -> Option<*const u8> {
        self.functions.get(name).map(|&offset| self.start.as_ptr().wrapping_add(offset).cast_const())
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: whoever runs the code keeps this alive.
        _ = unsafe { mm::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}

/// Lays the code and its constants out in one image that runs at any page, and finds its functions.
fn link(file: &ElfFile64<'_, Endianness>) -> Result<(Vec<u8>, FxHashMap<String, usize>), Failure> {
    let is_needed = |kind| matches!(kind, SectionKind::Text | SectionKind::ReadOnlyData);
    let sections: Vec<_> = file.sections().filter(|section| is_needed(section.kind())).collect();
    let (mut image, mut starts) = (Vec::new(), FxHashMap::default());
    for section in &sections {
        image.resize(image.len().next_multiple_of(section.align().max(1) as usize), 0);
        starts.insert(section.index(), image.len());
        image.extend(section.data()?);
    }
    let place_of = |symbol: &ElfSymbol64<'_, '_, Endianness>| {
        Some(starts.get(&symbol.section_index()?)? + symbol.address() as usize)
    };
    for section in &sections {
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(target), RelocationKind::Relative | RelocationKind::PltRelative, 32) =
                (relocation.target(), relocation.kind(), relocation.size())
            else {
                return Err(format!("an unexpected relocation: {relocation:?}").into());
            };
            let symbol = file.symbol_by_index(target)?;
            let needs = || format!("the code needs `{}`", symbol.name().unwrap_or("a symbol"));
            let target = place_of(&symbol).ok_or_else(needs)?;
            let place = starts[&section.index()] + offset as usize;
            let distance = i32::try_from(target as i64 + relocation.addend() - place as i64)?;
            image
                .get_mut(place..place + 4)
                .ok_or("a relocation out of range")?
                .copy_from_slice(&distance.to_le_bytes());
        }
    }
    let functions = file
        .symbols()
        .filter(ObjectSymbol::is_global)
        .filter_map(|symbol| Some((symbol.name().ok()?.to_owned(), place_of(&symbol)?)));
    Ok((image, functions.collect()))
}
