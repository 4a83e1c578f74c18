//! Redirects `cuda.bindings.runtime`, which holds a stripped copy of NVIDIA's runtime.
//!
//! Python code reaches that copy through the Cython module `cuda.bindings.cyruntime`, which publishes each function
//! under its C name and with its C signature, as a capsule in a dictionary. Each capsule is pointed at this runtime's
//! function as it is added.

use std::collections::HashSet;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::{env, fs, mem};

use super::loaded::Object;
use crate::version::Releases;
use crate::{complain, table};

const ADD_ITEM: &CStr = c"PyDict_SetItemString";

/// The names that the headers of CUDA 12 turn into their `_v2` forms.
const RENAMED_IN_12: [&str; 2] = ["cudaGetDeviceProperties", "cudaStreamGetCaptureInfo"];

type AddItem = unsafe extern "C" fn(*mut c_void, *const c_char, *mut c_void) -> c_int;
type SetPointer = unsafe extern "C" fn(*mut c_void, *const c_void) -> c_int;

struct Bindings {
    releases: Releases,
    has_per_thread_streams: bool,
    add_item: AddItem,
    set_pointer: SetPointer,
}

static BINDINGS: OnceLock<Bindings> = OnceLock::new();

pub(super) fn redirect(library: &Object) {
    let path = library.path();
    let is_named = path.file_prefix().is_some_and(|name| name == "cyruntime");
    if !is_named || !path.parent().is_some_and(|folder| folder.ends_with("cuda/bindings")) {
        return;
    }
    let Some(bindings) = Bindings::of(library) else { return };
    BINDINGS.get_or_init(|| bindings);
    // SAFETY: the library is starting, and the replacement has the import's signature.
    if let Err(error) = unsafe { library.replace_import(ADD_ITEM, add_item as AddItem as usize) } {
        complain(format_args!("cannot redirect {}: {error}", path.display()), "use cuda.bindings.driver");
    }
}

impl Bindings {
    fn of(library: &Object) -> Option<Self> {
        let file = fs::read(library.path()).ok()?;
        let names: HashSet<_> = file.split(|&byte| byte == 0).filter(|name| name.starts_with(b"cuda")).collect();
        let releases = table::identify(|name| names.contains(name.as_bytes()));
        let per_thread = env::var("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM");
        // SAFETY: these are the signatures of Python's stable ABI, and a null pointer is `None`.
        unsafe {
            let find = |name: &CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
            Some(Self {
                releases,
                has_per_thread_streams: per_thread.is_ok_and(|value| value.parse::<i32>().is_ok_and(|it| it != 0)),
                add_item: mem::transmute::<*mut c_void, Option<AddItem>>(find(ADD_ITEM))?,
                set_pointer: mem::transmute::<*mut c_void, Option<SetPointer>>(find(c"PyCapsule_SetPointer"))?,
            })
        }
    }

    /// The function that C code would get by this name.
    fn function(&self, name: &str) -> Option<table::Address> {
        let version = if self.releases.newest / 1000 == 12 && RENAMED_IN_12.contains(&name) { "_v2" } else { "" };
        let suffixes: &[&str] = if self.has_per_thread_streams { &["_ptsz", "_ptds", ""] } else { &[""] };
        suffixes.iter().find_map(|suffix| table::lookup(&format!("{name}{version}{suffix}"), self.releases))
    }
}

/// # Safety
/// As for `PyDict_SetItemString`.
unsafe extern "C" fn add_item(dictionary: *mut c_void, key: *const c_char, value: *mut c_void) -> c_int {
    let Some(bindings) = BINDINGS.get() else { return -1 };
    // SAFETY: the caller's promise. Python refuses a value that is no capsule, and then has set an exception.
    unsafe {
        let function = CStr::from_ptr(key).to_str().ok().and_then(|name| bindings.function(name));
        if function.is_some_and(|function| (bindings.set_pointer)(value, function) != 0) {
            return -1;
        }
        (bindings.add_item)(dictionary, key, value)
    }
}
