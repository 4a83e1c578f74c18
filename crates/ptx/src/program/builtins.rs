//! Functions that a program may call without defining them.

use std::collections::BTreeMap;

use super::device_calls;
use crate::error::Error;
use crate::ir::Service;
use crate::module::Module;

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
        "__cardless_runtime" => Some(Service::Runtime),
        _ => None,
    }
}

/// The rest of the device runtime links, and a kernel that calls it cannot run.
pub(super) fn is_device_runtime(name: &str) -> bool {
    ["cuda", "__cuda", "cnp"].iter().any(|start| name.starts_with(start))
}

/// The functions of the device runtime that `modules` call, if they call any.
pub(super) fn module_for(modules: &[Module]) -> Result<Option<Module>, Error> {
    let symbols = modules.iter().flat_map(|module| &module.0.symbols);
    let missing = symbols.filter(|symbol| !symbol.is_defined() && is_device_runtime(&symbol.name));
    let wanted: BTreeMap<_, _> = missing.filter_map(|symbol| Some((&*symbol.name, symbol.as_function()?))).collect();
    let calls: String = wanted.iter().filter_map(|(name, it)| device_calls::definition(name, &it.prototype)).collect();
    if calls.is_empty() && !DEFINED_HERE.iter().any(|name| wanted.contains_key(name)) {
        return Ok(None);
    }
    let declarations = if calls.is_empty() { "" } else { device_calls::DECLARATIONS };
    Module::parse([include_str!("device_runtime.ptx"), declarations, &calls].concat().as_bytes()).map(Some)
}
