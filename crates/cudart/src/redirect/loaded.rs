//! The objects that the dynamic loader has mapped, as they lie in memory.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, slice};

use libc::{Elf64_Phdr, Elf64_Sym, PF_R, PF_X, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD, dl_phdr_info};
use object::elf::{DT_GNU_HASH, DT_HASH, DT_JMPREL, DT_NULL, DT_PLTRELSZ, DT_RELA, DT_RELASZ};
use object::elf::{DT_STRSZ, DT_STRTAB, DT_SYMTAB, SHN_UNDEF};

use super::architecture::PAGE_BYTES;

/// The program or a shared library. Only one that is starting is ever looked at, so it stays loaded meanwhile.
#[derive(Clone, Copy)]
pub(super) struct Object {
    /// What the loader added to the addresses in the file.
    pub bias: usize,
    /// Empty for the program.
    name: &'static CStr,
    segments: &'static [Elf64_Phdr],
}

impl Object {
    pub fn program() -> Option<Self> {
        first(&|_| true)
    }

    pub fn library_holding(address: usize) -> Option<Self> {
        first(&|object| object.code(address, 1).is_some()).filter(|object| !object.name.is_empty())
    }

    pub fn path(&self) -> &'static Path {
        let name = if self.name.is_empty() { program_path() } else { self.name };
        Path::new(OsStr::from_bytes(name.to_bytes()))
    }

    /// The object's code at `address`, if there is that much.
    pub fn code(&self, address: usize, length: usize) -> Option<&[u8]> {
        let end = address.checked_add(length)?;
        let mut code = self.segments.iter().filter(|s| s.p_type == PT_LOAD && s.p_flags & (PF_R | PF_X) == PF_R | PF_X);
        code.find(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            start <= address && end <= start + segment.p_memsz as usize
        })?;
        // SAFETY: the range lies in a mapped, readable segment.
        Some(unsafe { slice::from_raw_parts(address as *const u8, length) })
    }

    /// Whether the object may import `function`. It is never wrongly denied.
    pub fn may_import(&self, function: &CStr) -> bool {
        let (Some(symbols), Some(names)) = (self.table(DT_SYMTAB), self.table(DT_STRTAB)) else { return false };
        let Some(hash) = self.table(DT_GNU_HASH).or_else(|| self.table(DT_HASH)) else { return true };
        // SAFETY: these are the tables that the loader itself has used.
        unsafe {
            // One kind of hash table counts all symbols here, and the other those before the first export.
            let count = *(hash as *const u32).add(1) as usize;
            if count <= 1 {
                // With no export, GNU ld leaves the count out, and then the names are few.
                let names = slice::from_raw_parts(names as *const u8, self.dynamic_entry(DT_STRSZ).unwrap_or(0));
                return names.split(|&byte| byte == 0).any(|name| name.ends_with(function.to_bytes()));
            }
            let name = |symbol: &Elf64_Sym| CStr::from_ptr((names + symbol.st_name as usize) as _);
            let symbols = slice::from_raw_parts(symbols as *const Elf64_Sym, count);
            symbols.iter().any(|symbol| symbol.st_shndx == SHN_UNDEF && name(symbol) == function)
        }
    }

    /// Sends the object's own calls of an imported `function` to `replacement`.
    ///
    /// # Safety
    /// None of the object's code is running, and `replacement` has the function's signature.
    pub unsafe fn replace_import(&self, function: &CStr, replacement: usize) -> io::Result<()> {
        let slot = self.import_slot(function).ok_or_else(|| io::Error::other(format!("it lacks {function:?}")))?;
        let page = slot / PAGE_BYTES * PAGE_BYTES;
        // The loader makes the whole pages of this segment read-only once it has relocated them.
        let is_sealed = self.segments.iter().filter(|segment| segment.p_type == PT_GNU_RELRO).any(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            start <= slot && page + PAGE_BYTES <= start + segment.p_memsz as usize
        });
        // SAFETY: the slot is a word of the object's data, which is writable unless it is sealed.
        unsafe {
            let protect = |extra| match is_sealed && libc::mprotect(page as _, PAGE_BYTES, libc::PROT_READ | extra) != 0
            {
                true => Err(io::Error::last_os_error()),
                false => Ok(()),
            };
            protect(libc::PROT_WRITE)?;
            (slot as *mut usize).write(replacement);
            protect(0)
        }
    }

    /// Where the loader puts the address of an imported `function`.
    fn import_slot(&self, function: &CStr) -> Option<usize> {
        let (symbols, names) = (self.table(DT_SYMTAB)? as *const Elf64_Sym, self.table(DT_STRTAB)?);
        // SAFETY: these are the tables that the loader itself has used. A relocation is an offset, a symbol's number
        // above a type, and an addend.
        unsafe {
            let relocations = |(table, size)| {
                let count = self.dynamic_entry(size)? / size_of::<[usize; 3]>();
                Some(slice::from_raw_parts(self.table(table)? as *const [usize; 3], count))
            };
            let name = |info: usize| CStr::from_ptr((names + (*symbols.add(info >> 32)).st_name as usize) as _);
            let mut all =
                [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)].into_iter().filter_map(relocations).flatten();
            all.find(|&&[_, info, _]| name(info) == function).map(|&[offset, ..]| self.bias.wrapping_add(offset))
        }
    }

    /// The address of the table that the dynamic section lists under `tag`.
    fn table(&self, tag: u32) -> Option<usize> {
        // The loader adds the bias in place, unless the section is read-only.
        self.dynamic_entry(tag).map(|address| if address < self.bias { address + self.bias } else { address })
    }

    fn dynamic_entry(&self, tag: u32) -> Option<usize> {
        let dynamic = self.segments.iter().find(|segment| segment.p_type == PT_DYNAMIC)?;
        let start = self.bias.wrapping_add(dynamic.p_vaddr as usize) as *const [usize; 2];
        // SAFETY: the segment is mapped, and is an array of tags and values.
        let entries = unsafe { slice::from_raw_parts(start, dynamic.p_memsz as usize / size_of::<[usize; 2]>()) };
        let mut entries = entries.iter().take_while(|entry| entry[0] != DT_NULL as usize);
        entries.find(|entry| entry[0] == tag as usize).map(|entry| entry[1])
    }
}

/// The program's file. When it was started as `ld.so program`, the kernel's idea of that is the loader's file.
fn program_path() -> &'static CStr {
    // SAFETY: `AT_EXECFN`, where there is one, is a C string that lasts as long as the process.
    unsafe {
        match (libc::getauxval(libc::AT_BASE), libc::getauxval(libc::AT_EXECFN)) {
            (0, name) if name != 0 => CStr::from_ptr(name as _),
            _ => c"/proc/self/exe",
        }
    }
}

/// The first object, in the order of loading, that is `wanted`.
fn first(wanted: &dyn Fn(&Object) -> bool) -> Option<Object> {
    type Search<'a> = (&'a dyn Fn(&Object) -> bool, Option<Object>);

    unsafe extern "C" fn visit(info: *mut dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and `search` is the one passed below.
        let (object, (wanted, found)) = unsafe {
            let info = &*info;
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let object = Object { bias: info.dlpi_addr as usize, name: CStr::from_ptr(info.dlpi_name), segments };
            (object, &mut *search.cast::<Search>())
        };
        *found = Some(object).filter(wanted);
        found.is_some().into()
    }

    let mut search: Search = (wanted, None);
    // SAFETY: `visit` takes the `Search` that it is given, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
