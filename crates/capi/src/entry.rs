//! Generates the `extern "C"` function of each symbol in the table.
//!
//! An entry point imports the refusals in its module and the implementations in its body, where they take precedence.
//! So writing a function in `calls/` is all that it takes to implement it and its per-thread form.

use std::ffi::c_void;

use cardless_abi::*;
use cardless_driver::{Error, Result};

/// What a function returns that has no implementation.
pub(crate) struct Missing;

pub(crate) trait Outcome {
    const IS_IMPLEMENTED: bool = true;

    fn into_result(self) -> Result<CUresult>;
}

impl Outcome for Result<()> {
    fn into_result(self) -> Result<CUresult> {
        self.map(|()| CUDA_SUCCESS)
    }
}

/// For the queries, whose `CUDA_ERROR_NOT_READY` is an answer and no failure.
impl Outcome for Result<CUresult> {
    fn into_result(self) -> Result<CUresult> {
        self
    }
}

impl Outcome for Missing {
    const IS_IMPLEMENTED: bool = false;

    fn into_result(self) -> Result<CUresult> {
        Err(Error::not_supported("this function is not supported").with_help("docs/coverage.md lists those that are"))
    }
}

/// The function that implements a symbol: a per-thread form shares the ordinary one's.
macro_rules! implementation {
    ($symbol:ident) => {
        $symbol
    };
    ($symbol:ident $ordinary:ident) => {
        $ordinary
    };
}

macro_rules! refusals {
    ($($symbol:ident($($name:ident: $kind:ty),*) = $_base:ident in $_topic:ident since $_version:literal
        $(per_thread_of $_ordinary:ident)?;)*) => {
        $(pub(crate) fn $symbol($(_: $kind),*) -> super::Missing { super::Missing })*
    };
}

macro_rules! entry_points {
    ($($symbol:ident($($name:ident: $kind:ty),*) = $_base:ident in $_topic:ident since $_version:literal
        $(per_thread_of $ordinary:ident)?;)*) => {$(
        /// # Safety
        /// Each pointer must be null or valid as the driver API's reference says.
        pub unsafe extern "C" fn $symbol($($name: $kind),*) -> CUresult {
            const SIGNATURE: Signature = Signature::new(
                stringify!($symbol),
                !stringify!($($ordinary)?).is_empty(),
                &[$(Parameter { name: stringify!($name), kind: stringify!($kind), size: size_of::<$kind>() }),*],
            );
            let body = || {
                use super::refusals::*;
                {
                    use crate::calls::*;
                    // SAFETY: the caller's promise is what the conversions and the implementations need.
                    unsafe { implementation!($symbol $($ordinary)?)($(FromC::from_c($name, stringify!($name))?),*) }
                        .into_result()
                }
            };
            // SAFETY: the pointers are to the parameters that the signature describes.
            unsafe { SIGNATURE.call(&[$((&raw const $name).cast()),*], &body) }
        }
    )*};
}

macro_rules! symbols {
    ($($symbol:ident($($name:ident: $kind:ty),*) = $_base:ident in $_topic:ident since $_version:literal
        $(per_thread_of $ordinary:ident)?;)*) => {
        /// In the order of [`FUNCTIONS`].
        const ADDRESSES: &[*const c_void] = &[$(functions::$symbol as *const c_void),*];

        /// In the order of [`FUNCTIONS`].
        #[allow(unused_imports, unused_unsafe, unreachable_code, clippy::diverging_sub_expression)]
        const IMPLEMENTED: &[bool] = {
            use refusals::*;
            {
                use crate::calls::*;
                // SAFETY: the closures are never called. Only the type of their result counts.
                &[$(returns_an_implementation(&|| unsafe {
                    implementation!($symbol $($ordinary)?)($(never(stringify!($name))),*)
                })),*]
            }
        };
    };
}

#[allow(dead_code, clippy::too_many_arguments, reason = "a refusal goes unused where there is an implementation")]
mod refusals {
    use cardless_abi::*;

    for_each_function!(refusals);
}

#[allow(unused_imports, unused_unsafe, clippy::too_many_arguments, reason = "what is used differs by function")]
pub(crate) mod functions {
    use cardless_abi::*;

    use super::Outcome;
    use crate::arguments::FromC;
    use crate::call::{Parameter, Signature};

    for_each_function!(entry_points);
}

for_each_function!(symbols);

const fn returns_an_implementation<R: Outcome>(_: &impl Fn() -> R) -> bool {
    R::IS_IMPLEMENTED
}

fn never<T>(_name: &str) -> T {
    unreachable!()
}

fn position(symbol: &str) -> Option<usize> {
    FUNCTIONS.iter().position(|function| function.symbol == symbol)
}

/// The address of the function that `libcuda` exports as `symbol`, such as `cuMemAlloc_v2`.
pub fn lookup(symbol: &str) -> Option<*const c_void> {
    position(symbol).map(|index| ADDRESSES[index])
}

/// Whether `symbol` does more than return `CUDA_ERROR_NOT_SUPPORTED`.
pub fn is_implemented(symbol: &str) -> bool {
    position(symbol).is_some_and(|index| IMPLEMENTED[index])
}
