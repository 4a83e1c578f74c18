//! Functions that a program may call without defining them.

use crate::error::Error;
use crate::ir::Service;
use crate::module::{Contents, Module};

const DEFINED_HERE: [&str; 6] = [
    "cudaGraphSetConditional",
    "cudaCGGetIntrinsicHandle",
    "cudaCGSynchronize",
    "cudaCGSynchronizeGrid",
    "cudaCGGetSize",
    "cudaCGGetRank",
];

pub(super) fn service(name: &str) -> Option<Service> {
    match name {
        "vprintf" => Some(Service::Printf),
        "malloc" | "__cuda_syscall_aligned_malloc" => Some(Service::Malloc),
        "free" => Some(Service::Free),
        "__assertfail" => Some(Service::AssertFail),
        _ => None,
    }
}

/// The rest of the device runtime serves launches from the device. It links, and a kernel that calls it cannot run.
pub(super) fn is_device_runtime(name: &str) -> bool {
    ["cuda", "__cuda", "cnp"].iter().any(|start| name.starts_with(start))
}

pub(super) fn are_wanted_by(module: &Contents) -> bool {
    DEFINED_HERE.iter().any(|&name| module.names.get(name).is_some_and(|&id| !module.symbol(id).is_defined()))
}

/// The functions of the device runtime with which Numba and older cooperative groups synchronise a grid, and with
/// which a kernel steers a conditional node.
pub(super) fn module() -> Result<Module, Error> {
    Module::parse(include_bytes!("device_runtime.ptx"))
}
