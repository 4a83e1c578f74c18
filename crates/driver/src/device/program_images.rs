//! The fat binaries in the program and its shared libraries, as they lie in memory.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::LittleEndian;
use object::elf::{FileHeader64, PT_LOAD};
use object::read::ReadCache;
use object::read::elf::{FileHeader, SectionHeader};

/// The second has the images of `-rdc=true`.
const SECTIONS: [&[u8]; 2] = [b".nv_fatbin", b"__nv_relfatbin"];

/// Calls `read` with every section that holds fat binaries. Those of NVIDIA's libraries never run, and are left out.
pub(super) fn with_all<T>(read: impl FnOnce(&[&[u8]]) -> T) -> T {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and `found` is the list below.
        unsafe { (*found.cast::<Vec<&[u8]>>()).extend(sections(&*object).unwrap_or_default()) };
        0
    }
    let mut found = Vec::<&[u8]>::new();
    // SAFETY: `visit` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    read(&found)
}

/// Section headers are not loaded, so they come from the file.
///
/// # Safety
/// `object` is loaded, and stays so while the result is used.
unsafe fn sections<'a>(object: &libc::dl_phdr_info) -> Option<Vec<&'a [u8]>> {
    // SAFETY: the loader's own description.
    let (name, segments) = unsafe {
        (CStr::from_ptr(object.dlpi_name), std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()))
    };
    let path =
        Path::new(if name.is_empty() { OsStr::new("/proc/self/exe") } else { OsStr::from_bytes(name.to_bytes()) });
    if cardless_abi::is_closed_library(&path.file_name()?.to_string_lossy()) {
        return None;
    }
    let file = ReadCache::new(File::open(path).ok()?);
    let table = FileHeader64::<LittleEndian>::parse(&file).ok()?.sections(LittleEndian, &file).ok()?;
    let with_images = table.iter().filter(|section| section.sh_addr(LittleEndian) != 0).filter(|section| {
        section.sh_type(LittleEndian) == object::elf::SHT_PROGBITS
            && table.section_name(LittleEndian, section).is_ok_and(|name| SECTIONS.contains(&name))
    });
    let in_memory = with_images.filter_map(|section| {
        let (start, size) = (section.sh_addr(LittleEndian), section.sh_size(LittleEndian));
        let end = start.checked_add(size)?;
        // The file may have been replaced since it was loaded.
        let holds =
            |it: &libc::Elf64_Phdr| it.p_type == PT_LOAD && it.p_vaddr <= start && end <= it.p_vaddr + it.p_memsz;
        // SAFETY: the bytes lie in a loaded segment.
        let bytes = || unsafe { std::slice::from_raw_parts((object.dlpi_addr + start) as *const u8, size as usize) };
        segments.iter().any(holds).then(bytes)
    });
    Some(in_memory.collect())
}

/// The program or library that `image` is part of.
pub(crate) fn holder(image: &[u8]) -> Option<String> {
    file_holding(image.as_ptr().addr()).map(|path| path.display().to_string())
}

/// The program or library that is loaded at `address`.
pub fn file_holding(address: usize) -> Option<std::path::PathBuf> {
    // SAFETY: `Dl_info` is plain data, and when `dladdr` succeeds its file name is a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as _, &mut info) != 0)
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}
