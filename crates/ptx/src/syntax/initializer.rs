//! Initial values, turned into bytes as they are read.

use super::{Class, Constant, Parser, Shape, Token, Type};
use crate::error::{Rejection, Result};
use crate::limits;

/// The bytes of a variable that hold an address, or part of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) start: usize,
    pub(crate) bytes: u8,
    /// The first byte of the address that is kept.
    pub(crate) first_byte: u8,
    pub(crate) addend: i64,
}

impl Slot {
    pub(crate) fn fill(&self, contents: &mut [u8], address: u64) {
        let value = address.wrapping_add_signed(self.addend) >> (8 * self.first_byte);
        let bytes = usize::from(self.bytes);
        contents[self.start..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Initializer<'a> {
    pub(crate) bytes: Vec<u8>,
    /// Each with the symbol that it names, and where that stands in the text.
    pub(crate) addresses: Vec<(Slot, &'a str, u32)>,
    /// The members of a texture, surface or sampler.
    pub(crate) fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Parser<'a> {
    /// Fills in the first of `lengths` if that was left open.
    pub(super) fn initializer(&mut self, shape: &Shape, lengths: &mut [u64]) -> Result<Initializer<'a>> {
        let mut initializer = Initializer::default();
        if shape.opaque.is_some() {
            self.expect(b'{')?;
            initializer.fields = self.list_until(b'}', Self::field)?;
            return Ok(initializer);
        }
        if matches!(shape.ty, Type::F16 | Type::F16x2) {
            return Err(self.error(format!("a {} variable cannot have an initial value", shape.ty)));
        }
        let levels: Vec<u64> =
            lengths.iter().copied().chain((shape.vector > 1).then_some(shape.vector.into())).collect();
        let count = self.aggregate(shape.ty, &levels, &mut initializer)?;
        if let Some(open @ 0) = lengths.first_mut() {
            *open = count;
        }
        Ok(initializer)
    }

    fn field(&mut self) -> Result<(&'a str, &'a str)> {
        let name = self.name()?;
        self.expect(b'=')?;
        let (Token::Name(_) | Token::Number(_)) = self.token() else { return Err(self.expected("a value")) };
        let value = self.spelling();
        self.advance()?;
        Ok((name, value))
    }

    /// Returns how many items the outermost braces hold. Unlike C, `ptxas` packs the values one after another even
    /// where an inner list is short.
    fn aggregate(&mut self, ty: Type, levels: &[u64], into: &mut Initializer<'a>) -> Result<u64> {
        let Some((&length, inner)) = levels.split_first() else { return self.element(ty, into).map(|()| 1) };
        self.expect(b'{')?;
        let mut count = 0;
        while !self.eat(b'}')? {
            if count > 0 {
                self.expect(b',')?;
                if count == length {
                    return Err(self.error(format!("there is room for only {length} values here")));
                }
            }
            self.nested(|parser| parser.aggregate(ty, inner, into))?;
            count += 1;
        }
        Ok(count)
    }

    fn element(&mut self, ty: Type, into: &mut Initializer<'a>) -> Result<()> {
        let (offset, start, bytes) = (self.offset(), into.bytes.len(), ty.bytes() as usize);
        self.initialised_bytes += bytes;
        if self.initialised_bytes > limits::INITIALISED_BYTES {
            return Err(self.error(format!("initial values may fill at most {} bytes", limits::INITIALISED_BYTES)));
        }
        let mut value = None;
        let mut selected_byte = None;
        if !self.at_symbol() {
            let constant = self.constant()?;
            match constant {
                Constant::Integer { value: mask, .. } if self.at(b'(') => {
                    let byte = (0..8).find(|byte| mask == 0xff << (8 * byte));
                    selected_byte = Some(byte.ok_or_else(|| Rejection::invalid(offset, "a mask selects one byte"))?);
                    self.advance()?;
                    if !self.at_symbol() {
                        value = Some((self.integer_constant()? as u64 & mask) >> mask.trailing_zeros());
                    }
                }
                _ => {
                    let mismatch = || Rejection::invalid(offset, format!("this is not a value of type {ty}"));
                    value = Some(initial_bits(constant, ty).ok_or_else(mismatch)?);
                }
            }
        }
        if value.is_none() {
            if selected_byte.is_none() && (ty.is_float() || !matches!(bytes, 4 | 8)) {
                return Err(self.error(format!("a {ty} cannot hold an address")));
            }
            let (name, addend) = self.symbol_address()?;
            let bytes = if selected_byte.is_some() { 1 } else { bytes as u8 };
            into.addresses.push((Slot { start, bytes, first_byte: selected_byte.unwrap_or(0), addend }, name, offset));
        }
        if selected_byte.is_some() {
            self.expect(b')')?;
        }
        into.bytes.extend_from_slice(&u128::from(value.unwrap_or(0)).to_le_bytes()[..bytes]);
        Ok(())
    }

    fn at_symbol(&self) -> bool {
        matches!(self.token(), Token::Name(name) if name != "WARP_SZ")
    }

    /// `name + 4` or `generic(name) + 4`. Global and constant addresses are generic already.
    fn symbol_address(&mut self) -> Result<(&'a str, i64)> {
        let mut name = self.name()?;
        if name == "generic" && self.eat(b'(')? {
            name = self.name()?;
            self.expect(b')')?;
        }
        Ok((name, self.addend()?))
    }
}

/// Untyped variables take floats of any precision, which operands do not.
fn initial_bits(constant: Constant, ty: Type) -> Option<u64> {
    match constant {
        Constant::Single(_) | Constant::Double(_) if ty.class() == Class::Bits => {
            constant.bits_as(if ty.bits() == 32 { Type::F32 } else { Type::F64 })
        }
        _ => constant.bits_as(ty),
    }
}
