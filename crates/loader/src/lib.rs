//! Loads a CUDA driver as a table of functions. The safe API and the runtime both reach their driver through it.

#![allow(non_snake_case, non_camel_case_types, clippy::too_many_arguments)]

use std::ffi::OsStr;
use std::fmt;
use std::mem::ManuallyDrop;

use cardless_abi::*;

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

    /// Fills a table from a shared library, which is never unloaded.
    ///
    /// # Safety
    ///
    /// The library must implement the driver API. Loading it runs its code.
    pub unsafe fn open(path: impl AsRef<OsStr>) -> Result<Self, libloading::Error> {
        // SAFETY: the caller vouches for the library, so each symbol is the function of its name.
        unsafe {
            let library = ManuallyDrop::new(libloading::Library::new(path)?);
            Ok(Self::load(|name| library.get(name.as_bytes()).ok().map(|symbol| *symbol)))
        }
    }

    /// The table in which each ordinary name takes the null stream for the calling thread's own.
    #[must_use]
    pub fn with_per_thread_streams(&self) -> Self {
        let mut table = self.0.clone();
        for &(ordinary, per_thread) in PER_THREAD_FORMS {
            table[ordinary] = table[per_thread];
        }
        Self(table)
    }

    /// Whether the driver exports `symbol`.
    pub fn has(&self, symbol: &str) -> bool {
        FUNCTIONS.iter().zip(&self.0).any(|(function, address)| function.symbol == symbol && address.is_some())
    }
}

/// Two tables are equal if they are of one library.
impl PartialEq for Functions {
    fn eq(&self, other: &Self) -> bool {
        let identity = |table: &Self| table.0[Index::cuInit as usize].map(|function| function as usize);
        identity(self) == identity(other)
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

        const PER_THREAD_FORMS: &[(usize, usize)] = &[$($((Index::$legacy as usize, Index::$symbol as usize),)?)*];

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
