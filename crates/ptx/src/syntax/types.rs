//! PTX's types and state spaces.

use std::fmt;

/// How the bits of a type are read, which decides the registers that it accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
}

macro_rules! types {
    ($($variant:ident $name:literal $class:ident $bits:literal,)*) => {
        /// A type as an instruction or a declaration spells it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Type {
            $($variant,)*
        }

        impl Type {
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(crate) fn class(self) -> Class {
                match self {
                    $(Self::$variant => Class::$class,)*
                }
            }

            pub(crate) fn bits(self) -> u32 {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }
        }
    };
}

types! {
    Pred "pred" Predicate 1,
    B1 "b1" Bits 1,
    B8 "b8" Bits 8,
    B16 "b16" Bits 16,
    B32 "b32" Bits 32,
    B64 "b64" Bits 64,
    B128 "b128" Bits 128,
    U2 "u2" Unsigned 2,
    U4 "u4" Unsigned 4,
    U8 "u8" Unsigned 8,
    U16 "u16" Unsigned 16,
    U32 "u32" Unsigned 32,
    U64 "u64" Unsigned 64,
    S2 "s2" Signed 2,
    S4 "s4" Signed 4,
    S8 "s8" Signed 8,
    S16 "s16" Signed 16,
    S32 "s32" Signed 32,
    S64 "s64" Signed 64,
    U16x2 "u16x2" Unsigned 32,
    S16x2 "s16x2" Signed 32,
    F16 "f16" Float 16,
    F16x2 "f16x2" Float 32,
    Bf16 "bf16" Float 16,
    Bf16x2 "bf16x2" Float 32,
    Tf32 "tf32" Float 32,
    F32 "f32" Float 32,
    F32x2 "f32x2" Float 64,
    F64 "f64" Float 64,
    E4m3 "e4m3" Float 8,
    E5m2 "e5m2" Float 8,
    E4m3x2 "e4m3x2" Float 16,
    E5m2x2 "e5m2x2" Float 16,
    E2m1x2 "e2m1x2" Float 8,
    E2m3x2 "e2m3x2" Float 16,
    E3m2x2 "e3m2x2" Float 16,
    Ue8m0x2 "ue8m0x2" Float 16,
}

impl Type {
    pub(crate) fn bytes(self) -> u32 {
        self.bits() / 8
    }

    pub(crate) fn is_signed(self) -> bool {
        self.class() == Class::Signed
    }

    pub(crate) fn is_float(self) -> bool {
        self.class() == Class::Float
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// Whether a variable can have this type. The others are only formats that instructions name.
    pub(crate) fn is_fundamental(self) -> bool {
        use Type::*;
        matches!(self, Pred | B8 | B16 | B32 | B64 | B128 | U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64)
            || matches!(self, F16 | F16x2 | F32 | F64)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}

/// Where a variable is declared to live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Reg,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    const NAMES: [(&str, Self); 6] = [
        ("reg", Self::Reg),
        ("global", Self::Global),
        ("const", Self::Const),
        ("shared", Self::Shared),
        ("local", Self::Local),
        ("param", Self::Param),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(spelling, _)| *spelling == name).map(|&(_, space)| space)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", Self::NAMES[*self as usize].0)
    }
}
