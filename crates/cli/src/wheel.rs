//! The `libLLVM` that the wheel installs with its Python package.

use std::path::{Path, PathBuf};
use std::{env, fs};

pub const LLVM_VARIABLE: &str = "CARDLESS_LLVM";
const IN_PACKAGES: &str = "cardless/llvm/libLLVM.so";

/// Names it to this process's JIT and to every program started, unless the user has named another.
///
/// # Safety
/// The process must have no other thread.
pub unsafe fn offer_llvm() {
    if cfg!(feature = "wheel")
        && env::var_os(LLVM_VARIABLE).is_none_or(|value| value.is_empty())
        && let Some(library) = env::current_exe().ok().and_then(|command| llvm_beside(&command))
    {
        // SAFETY: the caller's promise.
        unsafe { env::set_var(LLVM_VARIABLE, library) };
    }
}

/// The command is in `PREFIX/bin`. Packages are in `PREFIX/lib/python*/*-packages`, or in `PREFIX` after `--target`.
fn llvm_beside(command: &Path) -> Option<PathBuf> {
    let prefix = command.parent()?.parent()?;
    let entries = |folder| fs::read_dir(prefix.join(folder)).into_iter().flatten().flatten().map(|entry| entry.path());
    let pythons = ["lib", "lib64"].into_iter().flat_map(entries);
    let packages = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    packages.chain([prefix.to_owned()]).map(|folder| folder.join(IN_PACKAGES)).find(|library| library.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_library_wherever_pip_puts_packages() {
        for packages in
            ["lib/python3.11/site-packages", "lib64/python3.14t/site-packages", "lib/python3/dist-packages", ""]
        {
            let prefix = tempfile::tempdir().unwrap();
            let (command, library) =
                (prefix.path().join("bin/cardless"), prefix.path().join(packages).join(IN_PACKAGES));
            fs::create_dir_all(library.parent().unwrap()).unwrap();
            assert_eq!(llvm_beside(&command), None);
            fs::write(&library, "").unwrap();
            assert_eq!(llvm_beside(&command), Some(library));
        }
    }
}
