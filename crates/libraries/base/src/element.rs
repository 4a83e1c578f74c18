//! The types that elements have in memory, and their conversion to and from those that are computed in.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::{Argument, C32, C64, Call, Class, Error, Integer, Number, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    E4M3,
    E5M2,
    F16,
    BF16,
    F32,
    F64,
    CF16,
    CBF16,
    C32,
    C64,
    CI8,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
}

/// Each element's name in the tables, its `cudaDataType` and that number's name, and its size.
const ELEMENTS: [(Element, &str, i64, &str, usize); 19] = [
    (Element::E4M3, "e4m3", 28, "CUDA_R_8F_E4M3", 1),
    (Element::E5M2, "e5m2", 29, "CUDA_R_8F_E5M2", 1),
    (Element::F16, "f16", 2, "CUDA_R_16F", 2),
    (Element::BF16, "bf16", 14, "CUDA_R_16BF", 2),
    (Element::F32, "f32", 0, "CUDA_R_32F", 4),
    (Element::F64, "f64", 1, "CUDA_R_64F", 8),
    (Element::CF16, "c16", 6, "CUDA_C_16F", 4),
    (Element::CBF16, "cb16", 15, "CUDA_C_16BF", 4),
    (Element::C32, "c32", 4, "CUDA_C_32F", 8),
    (Element::C64, "c64", 5, "CUDA_C_64F", 16),
    (Element::CI8, "ci8", 7, "CUDA_C_8I", 2),
    (Element::I8, "i8", 3, "CUDA_R_8I", 1),
    (Element::U8, "u8", 8, "CUDA_R_8U", 1),
    (Element::I16, "i16", 20, "CUDA_R_16I", 2),
    (Element::U16, "u16", 22, "CUDA_R_16U", 2),
    (Element::I32, "i32", 10, "CUDA_R_32I", 4),
    (Element::U32, "u32", 12, "CUDA_R_32U", 4),
    (Element::I64, "i64", 24, "CUDA_R_64I", 8),
    (Element::U64, "u64", 26, "CUDA_R_64U", 8),
];

/// One of the four types that are computed in, by its letter in BLAS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    S,
    D,
    C,
    Z,
}

/// Evaluates `$body` with `$type` standing for the type that the [`Element`] is computed in.
#[macro_export]
macro_rules! typed {
    ($element:expr, $type:ident => $body:expr) => {
        $crate::typed!(@each $element, $type, $body, S f32, D f64, C $crate::C32, Z $crate::C64)
    };
    (@each $element:expr, $type:ident, $body:expr, $($precision:ident $number:ty),*) => {
        match $element.precision() {
            $($crate::Precision::$precision => {
                type $type = $number;
                $body
            })*
        }
    };
}

impl Element {
    pub(crate) fn named(name: &str) -> Option<Self> {
        ELEMENTS.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// Its `cudaDataType`.
    pub fn code(self) -> i64 {
        ELEMENTS[self as usize].2
    }

    pub fn bytes(self) -> usize {
        ELEMENTS[self as usize].4
    }

    pub fn is_integer(self) -> bool {
        self as u8 >= Self::I8 as u8
    }

    /// The type of its real part.
    pub fn real(self) -> Self {
        match self {
            Self::CF16 => Self::F16,
            Self::CBF16 => Self::BF16,
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            Self::CI8 => Self::I8,
            real => real,
        }
    }

    pub fn is_complex(self) -> bool {
        self.real() != self
    }

    /// Sums of products of small integers are exact in `f64`.
    pub fn precision(self) -> Precision {
        match self {
            Self::C64 => Precision::Z,
            _ if self.is_complex() => Precision::C,
            _ if self == Self::F64 || self.is_integer() => Precision::D,
            _ => Precision::S,
        }
    }

    /// The integer that `bytes` begins with.
    pub fn integer(self, bytes: &[u8]) -> i64 {
        let mut word = [0; 8];
        word[..self.bytes()].copy_from_slice(&bytes[..self.bytes()]);
        let spare = 64 - 8 * self.bytes();
        let word = i64::from_le_bytes(word);
        if matches!(self, Self::I8 | Self::I16 | Self::I32) { word << spare >> spare } else { word }
    }

    /// The number that `bytes` holds.
    pub fn value(self, bytes: &[u8]) -> C64 {
        let (mut aligned, mut value) = ([C64::ZERO], [C64::ZERO]);
        let aligned = &mut cast_slice_mut(&mut aligned)[..bytes.len()];
        aligned.copy_from_slice(bytes);
        C64::decode(self, aligned, &mut value);
        value[0]
    }

    pub fn encode(self, value: C64) -> Vec<u8> {
        let mut aligned = [C64::ZERO];
        let bytes = &mut cast_slice_mut(&mut aligned)[..self.bytes()];
        C64::encode(self, &[value], bytes);
        bytes.to_vec()
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(ELEMENTS[*self as usize].3)
    }
}

impl TryFrom<Integer> for Element {
    type Error = Error;

    fn try_from(Integer { value, name }: Integer) -> Result<Self> {
        let unknown = || Error::new(Class::NotSupported, format_args!("{name} is {value}, which is no supported type"));
        ELEMENTS.iter().find(|row| row.2 == value).map(|row| row.0).ok_or_else(unknown)
    }
}

impl Argument for Element {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        Integer::read_parts(call, name)?.try_into()
    }
}

/// A type that is computed in. The bytes that it converts must be aligned for their element.
pub trait Stored: Number {
    const ELEMENT: Element;

    fn decode(element: Element, bytes: &[u8], values: &mut [Self]);
    /// Rounds to the nearest. Eight-bit types saturate, and wider integers wrap.
    fn encode(element: Element, values: &[Self], bytes: &mut [u8]);
}

macro_rules! stored {
    ($($number:ty: $element:ident),*) => {$(
        impl Stored for $number {
            const ELEMENT: Element = Element::$element;

            fn decode(element: Element, bytes: &[u8], values: &mut [Self]) {
                decode(element, bytes, values);
            }

            fn encode(element: Element, values: &[Self], bytes: &mut [u8]) {
                encode(element, values, bytes);
            }
        }
    )*};
}

stored!(f32: F32, f64: F64, C32: C32, C64: C64);

fn convert<A: Pod, B: Pod>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from));
}

fn decode<T: Stored>(element: Element, bytes: &[u8], values: &mut [T]) {
    let half = |bits| f16::from_bits(bits).to_f64();
    let brain = |bits: u16| f64::from(f32::from_bits(u32::from(bits) << 16));
    match (element, T::ELEMENT) {
        (from, to) if from == to => cast_slice_mut(values).copy_from_slice(bytes),
        (Element::F16, Element::F32) => {
            let (bits, values): (&[u16], _) = (cast_slice(bytes), cast_slice_mut(values));
            half::slice::HalfBitsSliceExt::reinterpret_cast::<f16>(bits).convert_to_f32_slice(values);
        }
        (Element::BF16, Element::F32) => {
            convert(cast_slice(bytes), cast_slice_mut(values), |bits: u16| u32::from(bits) << 16);
        }
        (Element::F32, _) => convert(cast_slice(bytes), values, |value: f32| T::of(value.wide())),
        (Element::F64, _) => convert(cast_slice(bytes), values, T::of_real),
        (Element::C32, _) => convert(cast_slice(bytes), values, |value: C32| T::of(value.wide())),
        _ => {
            let part = |bytes: &[u8]| match element.real() {
                Element::E4M3 => E4M3.decode(bytes[0]),
                Element::E5M2 => half(u16::from(bytes[0]) << 8),
                Element::F16 => half(bytemuck::pod_read_unaligned(bytes)),
                Element::BF16 => brain(bytemuck::pod_read_unaligned(bytes)),
                Element::F64 => bytemuck::pod_read_unaligned(bytes),
                integer => integer.integer(bytes) as f64,
            };
            for (value, bytes) in values.iter_mut().zip(bytes.chunks_exact(element.bytes())) {
                let (re, im) = bytes.split_at(element.real().bytes());
                *value = T::of(C64::new(part(re), if im.is_empty() { 0.0 } else { part(im) }));
            }
        }
    }
}

fn encode<T: Stored>(element: Element, values: &[T], bytes: &mut [u8]) {
    match (T::ELEMENT, element) {
        (from, to) if from == to => bytes.copy_from_slice(cast_slice(values)),
        (Element::F32, Element::F16) => {
            let (bits, values): (&mut [u16], _) = (cast_slice_mut(bytes), cast_slice(values));
            half::slice::HalfBitsSliceExt::reinterpret_cast_mut::<f16>(bits).convert_from_f32_slice(values);
        }
        (Element::F32, Element::BF16) => {
            convert(cast_slice(values), cast_slice_mut(bytes), |value| bf16::from_f32(value).to_bits());
        }
        (Element::F64, Element::F32) => convert(cast_slice(values), cast_slice_mut(bytes), |value: f64| value as f32),
        _ => {
            let part = |value: f64| match element.real() {
                Element::E4M3 => E4M3.encode(value).into(),
                Element::E5M2 => E5M2.encode(value).into(),
                Element::F16 => f16::from_f64(value).to_bits().into(),
                Element::BF16 => bf16::from_f64(value).to_bits().into(),
                Element::F32 => (value as f32).to_bits().into(),
                Element::F64 => value.to_bits(),
                Element::I8 => value.round_ties_even() as i8 as u64,
                Element::U8 => (value.round_ties_even() as u8).into(),
                _ => value.round_ties_even() as i64 as u64,
            };
            for (value, bytes) in values.iter().zip(bytes.chunks_exact_mut(element.bytes())) {
                for (value, bytes) in
                    [value.wide().re, value.wide().im].into_iter().zip(bytes.chunks_mut(element.real().bytes()))
                {
                    bytes.copy_from_slice(&part(value).to_le_bytes()[..bytes.len()]);
                }
            }
        }
    }
}

/// A floating-point type of eight bits.
struct Tiny {
    mantissa_bits: i32,
    least_exponent: i32,
    largest: u8,
}

const E4M3: Tiny = Tiny { mantissa_bits: 3, least_exponent: -6, largest: 0x7e };
const E5M2: Tiny = Tiny { mantissa_bits: 2, least_exponent: -14, largest: 0x7b };

impl Tiny {
    const NAN: u8 = 0x7f;

    fn decode(&self, bits: u8) -> f64 {
        let code = i32::from(bits & 0x7f);
        let binade = ((code >> self.mantissa_bits) - 1).max(0);
        let units = f64::from(code - (binade << self.mantissa_bits));
        let magnitude = units * 2f64.powi(self.least_exponent + binade - self.mantissa_bits);
        match (bits & 0x7f, bits >> 7) {
            (Self::NAN, _) => f64::NAN,
            (_, 0) => magnitude,
            _ => -magnitude,
        }
    }

    fn encode(&self, value: f64) -> u8 {
        if value.is_nan() {
            return Self::NAN;
        }
        let magnitude = value.abs().min(f64::from(u32::MAX));
        let binade = ((magnitude.to_bits() >> 52) as i32 - 1023 - self.least_exponent).max(0);
        let units = (magnitude * 2f64.powi(self.mantissa_bits - self.least_exponent - binade)).round_ties_even();
        let code = ((binade << self.mantissa_bits) + units as i32).min(self.largest.into());
        code as u8 | u8::from(value.is_sign_negative()) << 7
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_enumeration() {
        assert!(ELEMENTS.iter().enumerate().all(|(index, row)| row.0 as usize == index));
    }

    #[test]
    fn eight_bit_floats_round_to_even_and_saturate() {
        for (element, largest) in [(Element::E4M3, 448.0), (Element::E5M2, 57344.0)] {
            for bits in (0..=255).filter(|&bits| element.value(&[bits]).is_finite()) {
                assert_eq!(element.encode(element.value(&[bits])), [bits]);
            }
            assert_eq!(element.value(&element.encode(f64::INFINITY.into())).re, largest);
        }
        let round = |value: f64| Element::E4M3.value(&Element::E4M3.encode(value.into())).re;
        assert_eq!([17.0, 19.0, -0.001].map(round), [16.0, 20.0, -1.0 / 512.0]);
    }
}
