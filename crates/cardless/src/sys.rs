//! The raw layer: the driver API's types and constants under their C names, and a table of its functions.
//!
//! Each struct has C's layout, a zeroed `Default` and chained setters. The setter of a pointer field borrows its
//! target, and a slice sets the count that goes with it.
//!
//! ```
//! use cardless::sys::*;
//!
//! let context = cardless::Driver::from_env()?.device(0)?.primary_context()?;
//! context.make_current()?;
//! let (source, mut target) = ([1u8, 2, 3, 4], [0u8; 4]);
//! let copy = CUDA_MEMCPY3D::default()
//!     .srcMemoryType(CU_MEMORYTYPE_HOST).srcHost(&source).srcPitch(2).srcHeight(2)
//!     .dstMemoryType(CU_MEMORYTYPE_HOST).dstHost(&mut target).dstPitch(2).dstHeight(2)
//!     .WidthInBytes(1).Height(2).Depth(1);
//! // SAFETY: both sides hold two rows of two bytes.
//! assert_eq!(unsafe { context.driver().functions().cuMemcpy3D_v2(&copy) }, CUDA_SUCCESS);
//! assert_eq!(target, [1, 0, 3, 0]);
//! # Ok::<(), cardless::Error>(())
//! ```

#![allow(non_snake_case, non_camel_case_types, clippy::too_many_arguments)]

use std::fmt;

pub use cardless_abi::*;

/// A function whose signature is known from its place in the table.
type Erased = unsafe extern "C" fn();

/// Every function of one driver, under its exported name.
///
/// A name without a suffix is the oldest form: C's `cuMemAlloc` is `cuMemAlloc_v2` here. A function that the driver
/// lacks returns `CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER`.
pub struct Functions(Box<[Option<Erased>]>);

impl Functions {
    /// Fills a table by asking `lookup` for each exported name.
    ///
    /// # Safety
    ///
    /// Each address must be null or that of the named function, and stay so while the table is used.
    pub unsafe fn load(mut lookup: impl FnMut(&str) -> Option<*const c_void>) -> Self {
        let addresses = FUNCTIONS.iter().map(|function| lookup(function.symbol).unwrap_or(std::ptr::null()));
        // SAFETY: each address is a function's, or null, which becomes `None`.
        Self(
            addresses.map(|address| unsafe { std::mem::transmute::<*const c_void, Option<Erased>>(address) }).collect(),
        )
    }

    /// Whether the driver exports `symbol`.
    pub fn has(&self, symbol: &str) -> bool {
        FUNCTIONS.iter().zip(&self.0).any(|(function, address)| function.symbol == symbol && address.is_some())
    }

    /// The same for two tables of one library.
    pub(crate) fn identity(&self) -> usize {
        self.0[Index::cuInit as usize].map_or(0, |function| function as usize)
    }
}

impl fmt::Debug for Functions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Functions({} of {})", self.0.iter().flatten().count(), self.0.len())
    }
}

macro_rules! methods {
    ($($symbol:ident($($parameter:ident: $kind:ty),*)
        = $base:ident in $topic:ident since $version:literal $(per_thread_of $legacy:ident)?;)*) => {
        enum Index { $($symbol),* }

        impl Functions {$(
            /// Calls the driver's function of this name.
            ///
            /// # Safety
            ///
            /// The arguments must be valid for the C function.
            #[inline]
            pub unsafe fn $symbol(&self, $($parameter: $kind),*) -> CUresult {
                match self.0[Index::$symbol as usize] {
                    // SAFETY: `load` put the function with this signature at this index.
                    Some(function) => unsafe {
                        std::mem::transmute::<Erased, unsafe extern "C" fn($($kind),*) -> CUresult>(function)($($parameter),*)
                    },
                    None => CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
                }
            }
        )*}
    };
}

for_each_function!(methods);
