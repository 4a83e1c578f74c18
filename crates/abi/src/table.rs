//! The one table of the driver's exported functions, as a macro and as data.

/// Calls the macro `$callback` once, with a row for every exported symbol. All of them return `CUresult`.
///
/// The rows name their types without a path, so the caller needs `use cardless_abi::*`.
///
/// ```
/// macro_rules! arities {
///     ($($symbol:ident($($parameter:ident: $kind:ty),*)
///         = $base:ident in $topic:ident since $version:literal $(per_thread_of $legacy:ident)?;)*) => {
///         [$((stringify!($symbol), <[&str]>::len(&[$(stringify!($parameter)),*]))),*]
///     };
/// }
/// assert!(cardless_abi::for_each_function!(arities).contains(&("cuMemAlloc_v2", 2)));
/// ```
#[macro_export]
macro_rules! for_each_function {
    ($callback:ident) => {
        $crate::__array_functions! { $callback }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __deliver_functions {
    ($callback:ident $($rows:tt)*) => { $callback! { $($rows)* } };
}

/// One exported symbol of the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The exported name, such as `cuMemcpyHtoD_v2_ptds`.
    pub symbol: &'static str,
    /// The name that `cuGetProcAddress` takes, such as `cuMemcpyHtoD`.
    pub base: &'static str,
    /// The part of the API that it belongs to, such as `copy`.
    pub topic: &'static str,
    /// The version from which `cuGetProcAddress` returns this form, such as 3020 for CUDA 3.2.
    pub since: u32,
    /// Whether the null stream means the calling thread's own stream in this form.
    pub per_thread: bool,
}

macro_rules! describe {
    ($($symbol:ident $parameters:tt = $base:ident in $topic:ident since $since:literal $(per_thread_of $legacy:ident)?;)*) => {
        &[$(FunctionInfo {
            symbol: stringify!($symbol),
            base: stringify!($base),
            topic: stringify!($topic),
            since: $since,
            per_thread: !stringify!($($legacy)?).is_empty(),
        }),*]
    };
}

/// Every exported symbol, in the order of [`for_each_function!`].
pub static FUNCTIONS: &[FunctionInfo] = for_each_function!(describe);

/// Why [`resolve`] found no function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unresolved {
    /// No function has this base name.
    UnknownName,
    /// The function came after the version that was asked for.
    VersionTooOld,
}

/// The form of `base` that `cuGetProcAddress` gives to a program built for `version`.
///
/// A function without a per-thread form gives its ordinary one.
pub fn resolve(base: &str, version: u32, per_thread: bool) -> Result<&'static FunctionInfo, Unresolved> {
    let mut forms = FUNCTIONS.iter().filter(|form| form.base == base && (per_thread || !form.per_thread)).peekable();
    forms.peek().ok_or(Unresolved::UnknownName)?;
    forms
        .filter(|form| form.since <= version)
        .max_by_key(|form| (form.per_thread, form.since))
        .ok_or(Unresolved::VersionTooOld)
}
