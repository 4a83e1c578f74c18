//! The macros that turn the compact declarations in `types/` into Rust items.

use std::ffi::CStr;
use std::fmt;

macro_rules! c_handle {
    ($name:ident) => {
        #[doc = concat!("The opaque handle `", stringify!($name), "`. The default is null.")]
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub usize);

        impl $name {
            /// The null handle.
            pub const NULL: Self = Self(0);

            /// Whether this is the null handle.
            #[inline]
            pub const fn is_null(self) -> bool {
                self.0 == 0
            }
        }
    };
}

macro_rules! c_alias {
    ($name:ident $(<$life:lifetime>)? = $target:ty) => {
        #[doc = concat!("The C typedef `", stringify!($name), "`.")]
        pub type $name $(<$life>)? = $target;
    };
}

macro_rules! c_define {
    ($name:ident: $kind:ty = $value:expr) => {
        #[doc = concat!("The C macro `", stringify!($name), "`.")]
        pub const $name: $kind = $value;
    };
}

macro_rules! c_enum {
    ($name:ident($integer:ty): $($member:ident = $value:literal,)*) => {
        #[doc = concat!("The C enum `", stringify!($name), "`. It can hold values that have no name.")]
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        pub struct $name(pub $integer);

        $(
            /// A named value of its enum.
            pub const $member: $name = $name($value);
        )*

        impl $name {
            /// The C name of this value, if it has one. Of two names, this is the first declared.
            #[inline]
            pub fn c_name(self) -> Option<&'static std::ffi::CStr> {
                $crate::declare::find_name(self.0.into(), &[$($value),*], concat!($(stringify!($member), "\0"),*))
            }

            /// Like [`Self::c_name`], as a Rust string.
            #[inline]
            pub fn name(self) -> Option<&'static str> {
                self.c_name()?.to_str().ok()
            }
        }

        impl std::fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::declare::write_value(f, self.name(), stringify!($name), self.0.into())
            }
        }
    };
}

macro_rules! c_record {
    (
        $(#[$attribute:meta])? $keyword:ident $name:ident $(<$life:lifetime>)?:
        $($field:ident: $kind:ty $(= $setter:ident)?,)*
    ) => {
        #[doc = concat!("The C ", stringify!($keyword), " `", stringify!($name), "`. The default is all zeros.")]
        #[repr(C)]
        $(#[$attribute])?
        #[derive(Clone, Copy)]
        pub $keyword $name $(<$life>)? {
            $(
                /// The C field of this name.
                pub $field: $kind,
            )*
        }

        impl $(<$life>)? Default for $name $(<$life>)? {
            #[inline]
            fn default() -> Self {
                // SAFETY: every field is a number, a raw pointer, an optional function or a record of those.
                unsafe { std::mem::zeroed() }
            }
        }

        impl $(<$life>)? $name $(<$life>)? {
            $($(c_record! { @$setter $field: $kind })?)*
        }
    };
    (@set $field:ident: $kind:ty) => {
        /// Sets the field of this name.
        #[inline]
        #[must_use]
        pub const fn $field(mut self, value: $kind) -> Self {
            self.$field = value;
            self
        }
    };
}

macro_rules! borrowing_setter {
    ($name:ident, $field:ident $(<$element:ident>)?: $borrowed:ty => $pointer:ident $(, $count:ident)?) => {
        impl<'a> $name<'a> {
            /// Points the field of this name at `value`, which stays borrowed.
            $(#[doc = concat!("Its length goes to `", stringify!($count), "`.")])?
            #[inline]
            #[must_use]
            pub const fn $field $(<$element>)? (mut self, value: $borrowed) -> Self {
                $(self.$count = value.len() as _;)?
                self.$field = std::ptr::$pointer(value).cast();
                self
            }
        }
    };
}

/// `names` holds one NUL-terminated name for each of `values`.
pub(crate) fn find_name(value: i64, values: &[i64], names: &'static str) -> Option<&'static CStr> {
    let index = values.iter().position(|&named| named == value)?;
    CStr::from_bytes_with_nul(names.split_inclusive('\0').nth(index)?.as_bytes()).ok()
}

pub(crate) fn write_value(f: &mut fmt::Formatter<'_>, name: Option<&str>, kind: &str, value: i64) -> fmt::Result {
    match name {
        Some(name) => f.write_str(name),
        None => write!(f, "{kind}({value})"),
    }
}
