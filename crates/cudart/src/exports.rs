//! From a function's name to its address. Every name in `symbols.txt` has one: the implementation, or a refusal.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use crate::entry::{self, InContext, PerThread};
use crate::error::{Error, Status};
use crate::{calls, complain};

pub(crate) type Address = *const c_void;

/// Defines a module's `find`. A row is `name`, then `@ 12` if it is for one major version, `= function` if the
/// implementation has another name, and `<M>` if that takes the mode which the name's suffix asks for.
macro_rules! exports {
    ($($name:ident $(@ $major:literal)? $(= $function:ident)? $(<$parameter:tt>)?,)*) => {
        #[allow(clippy::extra_unused_type_parameters, reason = "not every module has calls on a stream")]
        pub(super) fn find<M: $crate::entry::Mode>(name: &str, major: u32) -> Option<$crate::exports::Address> {
            match (name, major) {
                $((stringify!($name), exports!(@pattern $($major)?)) => {
                    Some(exports!(@function [$($function)? $name] $($parameter)?) as $crate::exports::Address)
                })*
                _ => None,
            }
        }
    };
    (@pattern) => { _ };
    (@pattern $major:literal) => { $major };
    (@function [$function:ident $($_name:ident)?] $($parameter:tt)?) => { $function $(::<$parameter>)? };
}

macro_rules! refusals {
    ($($name:ident)*) => {
        fn refusal(name: &str) -> Option<Address> {
            match name {
                $(stringify!($name) => {
                    extern "C" fn $name() -> Status {
                        refuse(stringify!($name))
                    }
                    Some($name as Address)
                })*
                _ => None,
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/refusals.rs"));

fn refuse(name: &str) -> Status {
    complain(
        format_args!("{name} is not supported (cudaErrorNotSupported)"),
        "docs/clients.md lists what the runtime leaves out",
    );
    entry::finish(Err(Error::NotSupported))
}

/// The function that `name` means in the runtime of version `major`, or `None` if no runtime has that name.
pub(crate) fn lookup(name: &str, major: u32) -> Option<Address> {
    let refusal = refusal(name)?;
    let implementation = match name.strip_suffix("_ptsz").or(name.strip_suffix("_ptds")) {
        Some(base) => calls::find::<PerThread>(base, major),
        None => calls::find::<InContext>(name, major),
    };
    Some(implementation.unwrap_or(refusal))
}

/// What `forwarder.c` fills its table from.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn cardless_runtime_lookup(major: u32, name: *const c_char) -> Address {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) };
    name.to_str().ok().and_then(|name| lookup(name, major)).unwrap_or(ptr::null())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parts of the names of the functions that may be refused.
    const OUT_OF_SCOPE: &[&str] = &[
        "MultiDevice",
        "GL",
        "VDPAU",
        "Graphics",
        "External",
        "NvSci",
        "Subgrid",
        "ExecutionCtx",
        "GreenCtx",
        "DevResource",
        "SmResource",
        "ExportTable",
        "Recapture",
        "LocationInfo",
        "GraphGetId",
        "GraphExecGetId",
        "GraphNodeGetParams",
        "GraphNodeGetContainingGraph",
        "GraphNodeGetLocalId",
        "GraphNodeGetToolsId",
        "ConditionalHandleCreate_v2",
    ];

    #[test]
    fn every_function_in_scope_is_implemented() {
        let mut missing = Vec::new();
        for line in include_str!("../symbols.txt").lines().filter(|line| !line.starts_with('#')) {
            let mut words = line.split(' ');
            let name = words.next().unwrap();
            for major in words.map(|major| major.parse().unwrap()) {
                if lookup(name, major) == refusal(name) && !OUT_OF_SCOPE.iter().any(|part| name.contains(part)) {
                    missing.push((name, major));
                }
            }
        }
        assert_eq!(missing, []);
    }

    #[test]
    fn versions_and_default_streams_have_their_own_functions() {
        assert_ne!(lookup("cudaMemAdvise", 12), lookup("cudaMemAdvise", 13));
        assert_ne!(lookup("cudaMemcpy", 13), lookup("cudaMemcpy_ptds", 13));
        assert_eq!(lookup("cudaCheck", 13), None);
    }
}
