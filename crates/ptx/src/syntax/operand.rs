//! The operands of an instruction.

use super::{Constant, Parser, Token};
use crate::error::Result;

#[derive(Clone, Debug)]
pub(crate) struct Operand<'a> {
    pub(crate) kind: OperandKind<'a>,
    /// Where it stands in the text.
    pub(crate) offset: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prefix {
    None,
    Not,
    Minus,
}

#[derive(Clone, Debug)]
pub(crate) enum OperandKind<'a> {
    /// `a`, `!p`, `%tid.x` or `-a.h0`.
    Name {
        name: &'a str,
        selector: Option<&'a str>,
        prefix: Prefix,
    },
    Constant(Constant),
    /// `a + 4`.
    Sum {
        name: &'a str,
        addend: i64,
    },
    /// `array[i + 1]`, counted in elements.
    Element {
        array: &'a str,
        index: Option<&'a str>,
        addend: i64,
    },
    /// `[a + 4]` or `[16]`.
    Address {
        base: Option<&'a str>,
        displacement: i64,
    },
    /// `[texture, sampler, {x, y}]`.
    Image(Vec<Operand<'a>>),
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `d|p`.
    Pair(Box<[Operand<'a>; 2]>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
    /// `_`.
    Sink,
}

impl<'a> Operand<'a> {
    /// The name, if the operand is nothing more.
    pub(crate) fn bare_name(&self) -> Option<&'a str> {
        match self.kind {
            OperandKind::Name { name, selector: None, prefix: Prefix::None } => Some(name),
            _ => None,
        }
    }

    pub(crate) fn is_sink(&self) -> bool {
        matches!(self.kind, OperandKind::Sink)
    }
}

impl<'a> Parser<'a> {
    pub(super) fn operand(&mut self) -> Result<Operand<'a>> {
        let offset = self.offset();
        if self.eat(b'[')? {
            return Ok(Operand { kind: self.bracketed()?, offset });
        }
        let first = self.scalar_or_vector()?;
        if self.eat(b'|')? {
            return Ok(Operand { kind: OperandKind::Pair(Box::new([first, self.scalar()?])), offset });
        }
        Ok(first)
    }

    /// In a call, a parenthesis opens a list and not a constant.
    pub(super) fn call_operand(&mut self) -> Result<Operand<'a>> {
        let offset = self.offset();
        if self.eat(b'(')? {
            return Ok(Operand { kind: OperandKind::List(self.list_until(b')', Self::scalar)?), offset });
        }
        self.scalar()
    }

    fn scalar_or_vector(&mut self) -> Result<Operand<'a>> {
        let offset = self.offset();
        if !self.eat(b'{')? {
            return self.scalar();
        }
        let elements = self.separated(Self::scalar)?;
        self.expect(b'}')?;
        Ok(Operand { kind: OperandKind::Vector(elements), offset })
    }

    pub(super) fn scalar(&mut self) -> Result<Operand<'a>> {
        let offset = self.offset();
        let prefix = self.prefix()?;
        let kind = match self.variable_name() {
            None => OperandKind::Constant(self.constant()?),
            Some(name) => {
                self.advance()?;
                self.after_name(name, prefix)?
            }
        };
        Ok(Operand { kind, offset })
    }

    fn variable_name(&self) -> Option<&'a str> {
        match self.token() {
            Token::Name(name) if name != "WARP_SZ" => Some(name),
            _ => None,
        }
    }

    /// A `!` or `-` that belongs to a name. Before anything else it is part of a constant.
    fn prefix(&mut self) -> Result<Prefix> {
        let prefix = match self.token() {
            Token::Symbol(b'!') => Prefix::Not,
            Token::Symbol(b'-') => Prefix::Minus,
            _ => return Ok(Prefix::None),
        };
        let mut ahead = self.clone();
        ahead.advance()?;
        if ahead.variable_name().is_none() {
            return Ok(Prefix::None);
        }
        *self = ahead;
        Ok(prefix)
    }

    fn after_name(&mut self, name: &'a str, prefix: Prefix) -> Result<OperandKind<'a>> {
        Ok(match (self.token(), prefix) {
            (_, Prefix::None) if name == "_" => OperandKind::Sink,
            (Token::Dotted(selector), _) => {
                self.advance()?;
                OperandKind::Name { name, selector: Some(selector), prefix }
            }
            (Token::Symbol(b'+'), Prefix::None) => OperandKind::Sum { name, addend: self.addend()? },
            (Token::Symbol(b'['), Prefix::None) => {
                self.advance()?;
                let (index, addend) = self.name_plus_constant()?;
                self.expect(b']')?;
                OperandKind::Element { array: name, index, addend }
            }
            _ => OperandKind::Name { name, selector: None, prefix },
        })
    }

    pub(super) fn addend(&mut self) -> Result<i64> {
        if self.eat(b'+')? { self.integer_constant() } else { Ok(0) }
    }

    fn name_plus_constant(&mut self) -> Result<(Option<&'a str>, i64)> {
        let Some(name) = self.variable_name() else { return Ok((None, self.integer_constant()?)) };
        self.advance()?;
        Ok((Some(name), self.addend()?))
    }

    fn bracketed(&mut self) -> Result<OperandKind<'a>> {
        let offset = self.offset();
        let (base, displacement) = self.name_plus_constant()?;
        if let (Some(name), 0) = (base, displacement)
            && self.eat(b',')?
        {
            let mut parts = self.list_until(b']', Self::scalar_or_vector)?;
            parts.insert(0, Operand { kind: OperandKind::Name { name, selector: None, prefix: Prefix::None }, offset });
            return Ok(OperandKind::Image(parts));
        }
        if self.at(b'-') {
            return Err(self.error("a negative offset is written `+-4`"));
        }
        self.expect(b']')?;
        self.eat_dotted("unified")?;
        Ok(OperandKind::Address { base, displacement })
    }
}
