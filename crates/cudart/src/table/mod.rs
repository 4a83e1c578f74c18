//! The runtime's functions, libraries and structs in each release, and the C functions that are generated from them.
//!
//! A row of `functions.rs` is one signature, and then the symbols that have it, each with its releases and perhaps its
//! per-thread form. Its C function calls the Rust function of the row's name in `calls`.

use std::ffi::CStr;
use std::ptr::null;

use cardless_abi::*;

use crate::calls;
use crate::entry::{self, FromC, Need};
use crate::error::Status;
use crate::types::*;
use crate::version::{Layout, Releases, Runtime};

pub(crate) type Address = *const c_void;

/// A name, and the releases in which it means one row.
struct Symbol(&'static str, Releases);

macro_rules! functions {
    ($($function:ident($($name:ident: $kind:ty),*) -> $result:ty
        = $($symbol:ident in $oldest:literal..=$newest:literal $(with $per_thread:ident)?),+;)*) => {
        /// What each library's C function does. It is compiled only once.
        #[allow(unused_unsafe, clippy::too_many_arguments)]
        mod bodies {
            use super::*;

            $(pub(super) unsafe fn $function(runtime: Runtime, $($name: $kind),*) -> $result {
                // SAFETY: the C caller's promise is what the implementation needs.
                entry::run(runtime, &|| unsafe { calls::$function(&Need::prepare(runtime)?, $(FromC::from_c($name)),*) })
            })*
        }

        /// Each function as one that only refuses.
        #[allow(dead_code, clippy::too_many_arguments)]
        pub(crate) mod refusals {
            use super::*;

            $(pub(crate) fn $function(_: &Runtime, $(_: $kind),*) -> crate::error::Result {
                Err(crate::refuse(stringify!($function)))
            })*
        }

        $(unsafe extern "C" fn $function<const OLDEST: u32, const NEWEST: u32, const PER_THREAD: bool>(
            $($name: $kind),*
        ) -> $result {
            // SAFETY: the C caller's promise.
            unsafe { bodies::$function(const { runtime(OLDEST, NEWEST, PER_THREAD) }, $($name),*) }
        })*

        const SYMBOLS: &[Symbol] = &[$($(
            Symbol(stringify!($symbol), releases($oldest, $newest)),
            $(Symbol(stringify!($per_thread), releases($oldest, $newest)),)?
        )+)*];

        impl<const OLDEST: u32, const NEWEST: u32> Library<OLDEST, NEWEST> {
            /// In the order of [`SYMBOLS`]. What is null here is not compiled.
            const ADDRESSES: &[Address] = &[$($(
                Self::keep($function::<OLDEST, NEWEST, false> as Address, releases($oldest, $newest)),
                $({
                    let _ = stringify!($per_thread);
                    Self::keep($function::<OLDEST, NEWEST, true> as Address, releases($oldest, $newest))
                },)?
            )+)*];
        }
    };
}

macro_rules! libraries {
    ($($soname:literal in $oldest:literal..=$newest:literal: $($from:literal..=$to:literal),+;)*) => {
        /// The releases that their symbols tell apart.
        const DISTINCT: &[Releases] = &[$($(releases($from, $to)),+),*];

        /// The function that `name` means in a runtime of these releases.
        pub(crate) fn lookup(name: &str, wanted: Releases) -> Option<Address> {
            let exact = match (wanted.oldest, wanted.newest) {
                $($(($from, $to) => Library::<$from, $to>::exact(name),)+)*
                _ => None,
            };
            let addresses = match wanted.newest {
                $($oldest..=$newest => Library::<$oldest, $newest>::ADDRESSES,)*
                _ => return None,
            };
            let index = SYMBOLS.iter().position(|symbol| symbol.0 == name && symbol.1.overlap(wanted))?;
            exact.or(Some(addresses[index]))
        }
    };
}

macro_rules! layouts {
    ($($kind:ty: $first:literal $(, $bytes:literal since $release:literal)*;)*) => {$(
        // SAFETY: each is a C struct of numbers and pointers.
        unsafe impl Layout for $kind {
            const SIZES: &[(usize, u32)] = &[($first, 0), $(($bytes, $release)),*];
        }
        const _: () = assert!(size_of::<$kind>() == $first || <$kind>::SIZES.len() > 1);
    )*};
}

include!("functions.rs");
include!("layouts.rs");
include!("libraries.rs");

const fn releases(oldest: u32, newest: u32) -> Releases {
    Releases { oldest, newest }
}

const fn runtime(oldest: u32, newest: u32, has_per_thread_streams: bool) -> Runtime {
    Runtime { releases: releases(oldest, newest), has_per_thread_streams }
}

/// The C functions of one runtime.
struct Library<const OLDEST: u32, const NEWEST: u32>;

impl<const OLDEST: u32, const NEWEST: u32> Library<OLDEST, NEWEST> {
    const fn keep(function: Address, within: Releases) -> Address {
        if within.overlap(releases(OLDEST, NEWEST)) { function } else { null() }
    }

    /// The functions that answer differently in every release. The others are compiled once for each soname.
    fn exact(name: &str) -> Option<Address> {
        Some(match (name, NEWEST) {
            ("cudaRuntimeGetVersion", _) => cudaRuntimeGetVersion::<OLDEST, NEWEST, false> as _,
            ("cudaGetDriverEntryPoint", ..12000) => cudaGetDriverEntryPoint::<OLDEST, NEWEST, false> as _,
            ("cudaGetDriverEntryPoint_ptsz", ..12000) => cudaGetDriverEntryPoint::<OLDEST, NEWEST, true> as _,
            ("cudaGetDriverEntryPoint", _) => cudaGetDriverEntryPoint_v12::<OLDEST, NEWEST, false> as _,
            ("cudaGetDriverEntryPoint_ptsz", _) => cudaGetDriverEntryPoint_v12::<OLDEST, NEWEST, true> as _,
            _ => return None,
        })
    }
}

/// The releases of a runtime that `has` some names: those that lack the fewest of them, and then have the fewest others.
pub(crate) fn identify(has: impl Fn(&str) -> bool) -> Releases {
    let (present, absent): (Vec<_>, Vec<_>) = SYMBOLS.iter().partition(|symbol| has(symbol.0));
    let count = |symbols: &[&Symbol], releases| symbols.iter().filter(|symbol| symbol.1.overlap(releases)).count();
    let fit = |&releases: &Releases| (count(&present, releases), usize::MAX - count(&absent, releases));
    DISTINCT.iter().copied().max_by_key(fit).expect("the table has releases")
}

/// What `forwarder.c` fills its table from.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn cardless_runtime_lookup(oldest: u32, newest: u32, name: *const c_char) -> Address {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) };
    name.to_str().ok().and_then(|name| lookup(name, releases(oldest, newest))).unwrap_or(null())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_is_known_by_its_symbols_and_has_them_all() {
        for &release in DISTINCT {
            let own: Vec<_> =
                SYMBOLS.iter().filter(|symbol| symbol.1.overlap(release)).map(|symbol| symbol.0).collect();
            assert_eq!(identify(|name| own.contains(&name)), release);
            assert!(own.iter().all(|name| lookup(name, release).is_some_and(|function| !function.is_null())));
        }
    }

    #[test]
    fn a_name_belongs_only_to_the_releases_that_have_it() {
        assert_eq!(lookup("cudaBindTexture", releases(12040, 12040)), None);
        assert_eq!(lookup("cudaThreadSynchronize", releases(13000, 13050)), None);
    }
}
