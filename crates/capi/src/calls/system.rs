//! Starting the driver, its version, the names of errors, finding functions, and the profiler.

use std::ffi::CStr;

use cardless_abi::Unresolved;
use cardless_driver::lifecycle;
use cardless_driver::settings::Settings;

use super::prelude::*;

pub(crate) fn cuInit(flags: u32) -> Result<()> {
    check_flags(flags, 0u32)?;
    lifecycle::init().map(drop)
}

pub(crate) fn cuDriverGetVersion(version: Out<i32>) -> Result<()> {
    version.give(Settings::driver_version()? as i32)
}

pub(crate) fn cuGetErrorName(status: CUresult, name: Out<*const c_char>) -> Result<()> {
    give_text(status, status.c_name(), name)
}

pub(crate) fn cuGetErrorString(status: CUresult, description: Out<*const c_char>) -> Result<()> {
    give_text(status, status.c_description(), description)
}

fn give_text(status: CUresult, text: Option<&'static CStr>, out: Out<*const c_char>) -> Result<()> {
    out.set(text.map_or(std::ptr::null(), CStr::as_ptr));
    require!(text.is_some(), "{} is not a status", status.0);
    Ok(())
}

pub(crate) fn cuGetProcAddress(name: &str, address: Out<*mut c_void>, version: i32, flags: u64) -> Result<()> {
    let found = find_function(name, version, flags)?;
    address.set(found.unwrap_or(std::ptr::null_mut()));
    found.map(drop).map_err(|_| Error::new(CUDA_ERROR_NOT_FOUND, format!("version {version} has no {name:?}")))
}

pub(crate) fn cuGetProcAddress_v2(
    name: &str,
    address: Out<*mut c_void>,
    version: i32,
    flags: u64,
    outcome: Option<Out<CUdriverProcAddressQueryResult>>,
) -> Result<()> {
    let found = find_function(name, version, flags)?;
    let result = match found {
        Ok(_) => CU_GET_PROC_ADDRESS_SUCCESS,
        Err(Unresolved::UnknownName) => CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
        Err(Unresolved::VersionTooOld) => CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT,
    };
    set_optional(outcome, result);
    address.give(found.unwrap_or(std::ptr::null_mut()))
}

fn find_function(name: &str, version: i32, flags: u64) -> Result<Result<*mut c_void, Unresolved>> {
    let per_thread = u64::from(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM.0);
    check_flags(flags, per_thread | u64::from(CU_GET_PROC_ADDRESS_LEGACY_STREAM.0))?;
    let (version, newest) = (version.max(0) as u32, Settings::newest_api_version());
    require!(version <= newest, "version {version} is newer than the driver's, {newest}");
    let own = [
        (c"cardlessDescribe", crate::describe::DESCRIBE as *mut c_void),
        (graph_identity::IDENTIFY_GRAPH, super::identify_graph as graph_identity::IdentifyGraph as *mut c_void),
        (task::LAUNCH_TASK, super::launch_task as task::LaunchTask as *mut c_void),
        (task::SET_CALLER, super::set_caller as task::SetCaller as *mut c_void),
    ];
    if let Some(&(_, function)) = own.iter().find(|(own, _)| own.to_bytes() == name.as_bytes()) {
        return Ok(Ok(function));
    }
    let symbol = cardless_abi::resolve(name, version, flags & per_thread != 0).map(|function| function.symbol);
    Ok(symbol.and_then(|symbol| crate::lookup(symbol).map(<*const _>::cast_mut).ok_or(Unresolved::UnknownName)))
}

/// No profiler is ever attached, and without one the card's driver does nothing either.
pub(crate) fn cuProfilerStart() -> Result<()> {
    Context::current().map(drop)
}

pub(crate) use cuProfilerStart as cuProfilerStop;
