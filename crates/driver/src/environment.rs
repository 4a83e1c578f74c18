//! NVIDIA's own variables, as far as they change what a program can see. The settings have `CUDA_VISIBLE_DEVICES`.

use std::ffi::OsString;
use std::sync::LazyLock;

use cardless_abi::*;

use crate::{Error, Result};

/// These ask for a debugger or a dump, which there cannot be.
const UNSUPPORTED: [&str; 3] =
    ["CUDA_DEVICE_WAITS_ON_EXCEPTION", "CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "CUDA_ENABLE_USER_TRIGGERED_COREDUMP"];

pub struct Environment {
    pub launch_blocking: bool,
    /// Whether an image must hold machine code for the device, although its PTX is what runs.
    pub forbids_jit: bool,
    pub module_loading: CUmoduleLoadingMode,
    /// A path, `stdout` or `stderr`.
    pub log_file: Option<OsString>,
}

/// Read once, at the latest by `cuInit`.
pub fn get() -> &'static Environment {
    static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
        let is_eager = variable("CUDA_MODULE_LOADING").is_some_and(|mode| mode.eq_ignore_ascii_case("eager"));
        Environment {
            launch_blocking: is_one("CUDA_LAUNCH_BLOCKING"),
            forbids_jit: is_one("CUDA_DISABLE_PTX_JIT") || is_one("CUDA_DISABLE_JIT"),
            module_loading: if is_eager { CU_MODULE_EAGER_LOADING } else { CU_MODULE_LAZY_LOADING },
            log_file: variable("CUDA_LOG_FILE"),
        }
    });
    &ENVIRONMENT
}

/// Fails where the card's `cuInit` does. Gives the variables that are set in vain.
pub(crate) fn check() -> Result<impl Iterator<Item = &'static str>> {
    get();
    // The devices are alike, so both orders are the same.
    if let Some(order) = variable("CUDA_DEVICE_ORDER").filter(|order| order != "PCI_BUS_ID" && order != "FASTEST_FIRST")
    {
        let message = format!("CUDA_DEVICE_ORDER is {order:?}, but must be PCI_BUS_ID or FASTEST_FIRST");
        return Err(Error::new(CUDA_ERROR_INVALID_DEVICE, message));
    }
    Ok(UNSUPPORTED.into_iter().filter(|name| is_one(name)))
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn is_one(name: &str) -> bool {
    variable(name).is_some_and(|value| value == "1")
}
