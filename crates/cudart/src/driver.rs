//! `libcuda.so.1`, loaded and initialised on first use, as a value with a method for each function.
#![allow(dead_code, clippy::too_many_arguments, reason = "generated from the whole table of functions")]

use std::sync::OnceLock;

use cardless_abi::*;
use cardless_loader::Functions;

use crate::complain;
use crate::entry::WithoutContext;
use crate::error::{Error, Result};
use crate::version::Runtime;

/// The driver as one call sees it.
pub(crate) struct Driver {
    /// With the meaning that the caller has for the null stream.
    functions: &'static Functions,
    pub runtime: Runtime,
}

impl Driver {
    /// The driver, perhaps not initialised, which is enough to ask for its version.
    pub fn loaded(runtime: Runtime) -> Result<Self> {
        static TABLES: OnceLock<Option<(Functions, Functions)>> = OnceLock::new();
        let load = || {
            // SAFETY: this name is the driver's.
            let functions = unsafe { Functions::open("libcuda.so.1") };
            let functions = functions.map_err(|error| complain(error, "start the program with `cardless run`")).ok()?;
            Some((functions.with_per_thread_streams(), functions))
        };
        let (per_thread, legacy) = TABLES.get_or_init(load).as_ref().ok_or(Error::InsufficientDriver)?;
        Ok(Self { functions: if runtime.has_per_thread_streams { per_thread } else { legacy }, runtime })
    }

    pub fn initialised(runtime: Runtime) -> Result<Self> {
        static INITIALISED: OnceLock<Result> = OnceLock::new();
        let cu = Self::loaded(runtime)?;
        // SAFETY: the call takes no pointer.
        INITIALISED.get_or_init(|| unsafe { cu.cuInit(0) }).map(|()| cu)
    }
}

macro_rules! functions {
    ($($symbol:ident($($parameter:ident: $kind:ty),*)
        = $base:ident in $topic:ident since $version:literal $(per_thread_of $legacy:ident)?;)*) => {
        impl Driver {
            $(pub unsafe fn $symbol(&self, $($parameter: $kind),*) -> Result {
                // SAFETY: the caller vouches for the arguments.
                Error::check(unsafe { self.functions.$symbol($($parameter),*) })
            })*
        }

        functions! { @in_context Driver: $($symbol($($parameter: $kind),*))* }
        functions! { @without_context WithoutContext: $($symbol($($parameter: $kind),*))* }
    };
    (@$module:ident $need:ty: $($symbol:ident($($parameter:ident: $kind:ty),*))*) => {
        /// Each driver function as a runtime function, for the many that differ only in name.
        pub(crate) mod $module {
            use super::*;

            $(pub(crate) unsafe fn $symbol(cu: &$need, $($parameter: $kind),*) -> Result {
                // SAFETY: the two functions have the same contract.
                unsafe { cu.$symbol($($parameter),*) }
            })*
        }
    };
}

for_each_function!(functions);
