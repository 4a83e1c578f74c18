//! The types that an entry's parameters may have.

use std::ffi::{CStr, c_char};

use crate::table::Kind;
use crate::{C64, Call, Element, Error, Function, Result, ensure};

/// Something that can be read from a call's arguments.
///
/// One that is made of several arguments reads all of them before it fails, so that a rehearsal sees each.
pub trait Argument: Sized {
    /// Reads the parameter whose name is these parts, joined.
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self>;

    fn read(call: &Call, name: &str) -> Result<Self> {
        Self::read_parts(call, &[name])
    }
}

/// What an entry may return.
pub trait Returned {
    fn word(self) -> usize;
}

impl Returned for () {
    fn word(self) -> usize {
        0
    }
}

impl Returned for usize {
    fn word(self) -> usize {
        self
    }
}

impl Returned for *const c_char {
    fn word(self) -> usize {
        self as usize
    }
}

impl Returned for &'static CStr {
    fn word(self) -> usize {
        self.as_ptr() as usize
    }
}

/// A parameter that only some functions of a family have.
impl<T: Argument> Argument for Option<T> {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        call.has(name).then(|| T::read_parts(call, name)).transpose()
    }
}

/// The function that was called.
impl Argument for &'static Function {
    fn read_parts(call: &Call, _: &[&str]) -> Result<Self> {
        Ok(call.function)
    }
}

/// An integer or an enumeration of any width, and the name that the header gives it.
#[derive(Clone, Copy, Debug)]
pub struct Integer {
    pub value: i64,
    pub name: &'static str,
}

impl Integer {
    pub fn at_least(self, least: usize) -> Result<usize> {
        let Self { value, name } = self;
        ensure!(value >= least as i64, "{name} is {value}, but must be at least {least}");
        Ok(value as usize)
    }

    pub fn at_most(self, most: usize) -> Result<usize> {
        let Self { value, name } = self;
        ensure!((0..=most as i64).contains(&value), "{name} is {value}, but must be from 0 to {most}");
        Ok(value as usize)
    }
}

impl Argument for Integer {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let (parameter, element) = call.parameter(name, |kind| match kind {
            Kind::Value(element) if element.is_integer() => Some(element),
            _ => None,
        })?;
        Ok(Self { value: element.integer(&call.word(parameter, 0).to_le_bytes()), name: parameter.name })
    }
}

impl Argument for i64 {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        Integer::read_parts(call, name).map(|integer| integer.value)
    }
}

/// A count, which must not be negative.
impl Argument for usize {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        Integer::read_parts(call, name)?.at_least(0)
    }
}

impl Argument for bool {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        i64::read_parts(call, name).map(|value| value != 0)
    }
}

/// A real or complex number that is passed by value.
impl Argument for C64 {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let (parameter, element) = call.parameter(name, |kind| match kind {
            Kind::Value(element) if !element.is_integer() => Some(element),
            _ => None,
        })?;
        Ok(element.value(&call.bytes(parameter, element)))
    }
}

impl Argument for f64 {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        C64::read_parts(call, name).map(|value| value.re)
    }
}

/// A structure of 128 bytes that is passed by value.
impl Argument for [u64; 16] {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let (parameter, ()) = call.parameter(name, |kind| (kind == Kind::Struct).then_some(()))?;
        Ok(std::array::from_fn(|index| call.word(parameter, index)))
    }
}

/// A handle, a stream or another argument that is only compared and passed on.
#[derive(Clone, Copy)]
pub struct Word {
    pub value: u64,
    pub name: &'static str,
}

impl Argument for Word {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let (parameter, mask) = call.parameter(name, |kind| match kind {
            Kind::Pointer { .. } => Some(u64::MAX),
            Kind::Value(Element::I32) => Some(u32::MAX.into()),
            _ => None,
        })?;
        Ok(Self { value: call.word(parameter, 0) & mask, name: parameter.name })
    }
}

/// An address in device memory.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub address: u64,
    /// What it points to, or what the pointers that it points to do. Unknown for `void`.
    pub element: Option<Element>,
    /// Whether it points to pointers.
    pub is_double: bool,
    pub name: &'static str,
}

impl Argument for Pointer {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let (parameter, (element, is_double)) = call.parameter(name, |kind| match kind {
            Kind::Pointer { target, is_double } => Some((target, is_double)),
            _ => None,
        })?;
        Ok(Self { address: call.word(parameter, 0), element, is_double, name: parameter.name })
    }
}

impl Pointer {
    pub fn is_null(self) -> bool {
        self.address == 0
    }

    /// The same pointer, with a type if the signature gave it none.
    pub fn or_of(self, element: Element) -> Self {
        Self { element: self.element.or(Some(element)), ..self }
    }

    pub fn target(self) -> Result<Element> {
        self.element.ok_or_else(|| Error::internal(format_args!("{} has no type", self.name)))
    }
}

/// Defines an enumeration that can be an argument. Each member has its number in C.
#[macro_export]
macro_rules! enumeration {
    ($(#[$attribute:meta])* $visibility:vis enum $name:ident { $($(#[$inner:meta])* $member:ident = $value:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name { $($(#[$inner])* $member = $value,)* }

        impl TryFrom<$crate::Integer> for $name {
            type Error = $crate::Error;

            fn try_from(given: $crate::Integer) -> $crate::Result<Self> {
                match given.value {
                    $($value => Ok(Self::$member),)*
                    _ => Err(given.not_one_of(concat!($(", ", stringify!($value), " (", stringify!($member), ")"),*))),
                }
            }
        }

        impl $crate::Argument for $name {
            fn read_parts(call: &$crate::Call, name: &[&str]) -> $crate::Result<Self> {
                $crate::Integer::read_parts(call, name)?.try_into()
            }
        }
    };
}

impl Integer {
    #[doc(hidden)]
    pub fn not_one_of(self, members: &str) -> Error {
        let members = members.trim_start_matches(", ");
        Error::invalid(format_args!("{} is {}, but must be one of {members}", self.name, self.value))
    }
}
