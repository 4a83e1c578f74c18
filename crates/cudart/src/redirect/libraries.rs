//! Points a copy of one of NVIDIA's libraries, such as cuBLAS, at cardless's stand-in for it.
//!
//! `LD_LIBRARY_PATH` finds the stand-in first, unless a program has an `RPATH` or opens NVIDIA's by its path.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;

use super::architecture::NEAR_JUMP_BYTES;
use super::loaded::Object;
use super::patch::{self, Jump};
use super::symbols;
use crate::complain;

include!("../../../libraries/sonames.rs");

/// Every stand-in exports this. Given a name, it gives a function that refuses by that name.
const UNLISTED: &str = "cardless_unlisted_function";

/// A framework compares these with the headers that it was built with, which are those of the copy that it brings.
const LEFT_ALONE: [&str; 2] = ["cudnnGetVersion", "cudnnGetProperty"];

pub(super) fn redirect(library: &Object) {
    let Some(name) = library.path().file_name().and_then(|name| name.to_str()) else { return };
    let Some((table, suffix)) = name.strip_prefix("lib").and_then(|name| name.split_once(".so")) else { return };
    let Some(&(_, versions, _)) = SONAMES.iter().find(|row| row.0 == table) else { return };
    let major = suffix.split('.').nth(1).and_then(|major| major.parse().ok());
    let Some(version) = versions.iter().rfind(|&&version| major.is_none_or(|major: u32| major == version)) else {
        return;
    };
    let prefix = if table == "nvidia-ml" { "nvml" } else { table };
    let Some(functions) = symbols::find_functions(library, &[prefix, UNLISTED], &[]) else { return };
    if functions.contains_key(UNLISTED) {
        return;
    }
    let Some(stand_in) = open(&format!("lib{table}.so.{version}")) else { return };
    let Some(unlisted) = stand_in(UNLISTED) else { return };
    // SAFETY: `stand_in.c` defines it so.
    let unlisted = unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(*const c_char) -> usize>(unlisted) };
    // SAFETY: it copies the name.
    let refusal = |name: &str| unsafe { unlisted(CString::new(name).unwrap_or_default().as_ptr()) };
    // What has no room for a jump only returns, or goes on to a neighbour.
    let wanted =
        functions.iter().filter(|&(name, &(_, room))| room >= NEAR_JUMP_BYTES && !LEFT_ALONE.contains(&name.as_str()));
    let jumps: Vec<_> = wanted
        .map(|(name, &(from, room))| Jump { from, room, to: stand_in(name).unwrap_or_else(|| refusal(name)) })
        .collect();
    // SAFETY: the functions lie in a library that is loaded, and whose code nothing has run yet.
    if let Err(error) = unsafe { patch::apply(&jumps) } {
        let cause = format_args!("cannot redirect {}: {error}", library.path().display());
        complain(cause, "remove it from the program's path, so that cardless's own is found");
    }
}

/// Loads the stand-in from this library's folder, and gives a way to find its functions.
fn open(name: &str) -> Option<impl Fn(&str) -> Option<usize> + use<>> {
    let own = Object::library_holding(redirect as fn(&Object) as usize)?;
    let path = CString::new(own.path().with_file_name(name).as_os_str().as_bytes()).ok()?;
    // SAFETY: the names are C strings, and a stand-in has no constructor and is never closed.
    let handle = std::ptr::NonNull::new(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) })?;
    Some(move |function: &str| {
        // SAFETY: as above.
        let address = unsafe { libc::dlsym(handle.as_ptr(), CString::new(function).ok()?.as_ptr()) };
        (!address.is_null()).then_some(address as usize)
    })
}
