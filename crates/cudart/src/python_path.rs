//! Puts the command's adapters for Python frameworks first on `PYTHONPATH`.
//!
//! Each process does this for itself as it starts, because scripts and makefiles often set the variable afresh.

use std::env;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = put_first;

extern "C" fn put_first() {
    let Some(adapters) = env::var_os("CARDLESS_PYTHON").filter(|folder| !folder.is_empty()) else { return };
    let mut path = adapters.clone();
    if let Some(inherited) = env::var_os("PYTHONPATH").filter(|path| !path.is_empty()) {
        for folder in env::split_paths(&inherited).filter(|folder| *folder != adapters) {
            path.push(":");
            path.push(folder);
        }
    }
    // SAFETY: the command sets the variable only along with `LD_PRELOAD`, so the program has started no thread yet.
    unsafe { env::set_var("PYTHONPATH", path) };
}
