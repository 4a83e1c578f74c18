//! The environment that puts a program, and all that it starts, on cardless.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use super::Settings;
use crate::error::Result;
use crate::libraries;
use crate::wheel::LLVM_VARIABLE;

/// The first redirects NVIDIA's runtime wherever it is loaded. The others make clients link PTX through the driver.
const PRELOADED: [&str; 3] = ["libcardless_runtime.so", "libnvJitLink.so.13", "libnvJitLink.so.12"];

/// What clients need in order to work here. The user's own value always wins.
const CLIENT_DEFAULTS: [(&str, &str); 4] = [
    ("CUPY_COMPILE_WITH_PTX", "1"),
    ("PYCUDA_DEFAULT_NVCC_FLAGS", "--ptx -o kernel.cubin"),
    // For its cache's key, PyCUDA preprocesses with the flags above, which then print nothing.
    ("PYCUDA_DISABLE_CACHE", "1"),
    // AddressSanitizer otherwise refuses to start after any preloaded library.
    ("ASAN_OPTIONS", "verify_asan_link_order=0"),
];

/// The variables to add to this process's own.
pub fn variables(settings: &Settings) -> Result<Vec<(&'static str, OsString)>> {
    settings.check()?;
    let folder = libraries::unpack()?;
    let inherited = |name| env::var_os(name).unwrap_or_default();
    let preloaded = PRELOADED.map(|name| preload_entry(&folder, name));
    let mut variables = vec![
        (
            "LD_LIBRARY_PATH",
            join(&[folder.as_os_str(), &without(&inherited("LD_LIBRARY_PATH"), |entry| entry == folder)]),
        ),
        // The user's come first, as a sanitizer's runtime must.
        ("LD_PRELOAD", join(&[&without(&inherited("LD_PRELOAD"), is_ours), &preloaded.join(OsStr::new(":"))])),
        // The runtime puts it on `PYTHONPATH`.
        ("CARDLESS_PYTHON", folder.join("python").into()),
    ];
    // For `nvidia-smi`. With no `PATH`, programs search a default one, which must not be hidden.
    let tools = folder.join("bin");
    variables.extend(
        env::var_os("PATH").map(|path| ("PATH", join(&[tools.as_os_str(), &without(&path, |entry| entry == tools)]))),
    );
    let defaults = CLIENT_DEFAULTS.into_iter().filter(|(name, _)| env::var_os(name).is_none());
    variables.extend(defaults.chain(settings.variables()).map(|(name, value)| (name, value.into())));
    // It may be the wheel's, which a shell that reads `cardless env` does not know.
    variables.extend(env::var_os(LLVM_VARIABLE).map(|library| (LLVM_VARIABLE, library)));
    Ok(variables)
}

/// `LD_PRELOAD` splits at spaces, so a library in such a folder is left for `LD_LIBRARY_PATH` to find.
fn preload_entry(folder: &Path, name: &str) -> OsString {
    if folder.as_os_str().as_bytes().contains(&b' ') { name.into() } else { folder.join(name).into() }
}

/// Whether an outer `cardless run`, perhaps of another version, put this entry in `LD_PRELOAD`.
fn is_ours(entry: &Path) -> bool {
    let beside_runtime = entry.parent() == Some(Path::new("")) || entry.with_file_name(PRELOADED[0]).exists();
    beside_runtime && PRELOADED.iter().any(|name| entry.ends_with(name))
}

fn without(list: &OsStr, unwanted: impl Fn(&Path) -> bool) -> OsString {
    let entries = list.as_bytes().split(|&byte| byte == b':');
    let kept: Vec<_> = entries.filter(|entry| !unwanted(Path::new(OsStr::from_bytes(entry)))).collect();
    OsString::from_vec(kept.join(&b':'))
}

/// Joins search lists. An empty one is left out, since the loader would take it for the current folder.
fn join(lists: &[&OsStr]) -> OsString {
    let lists: Vec<_> = lists.iter().copied().filter(|list| !list.is_empty()).collect();
    lists.join(OsStr::new(":"))
}
