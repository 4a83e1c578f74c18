//! Exports every function of `cardless-capi` under its C name, and nothing else.

use cardless_abi::*;

macro_rules! exports {
    ($($symbol:ident($($name:ident: $kind:ty),*) = $_base:ident in $_topic:ident since $_version:literal
        $(per_thread_of $_ordinary:ident)?;)*) => {$(
        /// # Safety
        /// Each pointer must be null or valid as the driver API's reference says.
        #[allow(non_snake_case)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $symbol($($name: $kind),*) -> CUresult {
            // SAFETY: the caller's promise.
            unsafe { cardless_capi::$symbol($($name),*) }
        }
    )*};
}

for_each_function!(exports);
