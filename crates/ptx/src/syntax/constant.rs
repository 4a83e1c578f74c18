//! Constant expressions, which are C's over 64-bit integers and doubles, and are evaluated as they are read.

use super::{Class, Parser, Token, Type};
use crate::error::{Rejection, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Constant {
    Integer {
        value: u64,
        unsigned: bool,
    },
    /// The exact bits of a `0f` literal, which takes no part in arithmetic.
    Single(u32),
    Double(f64),
}

impl Constant {
    fn signed(value: i64) -> Self {
        Self::Integer { value: value as u64, unsigned: false }
    }

    /// The bits that stand for this constant in an operand of type `ty`, if it may stand there.
    pub(crate) fn bits_as(self, ty: Type) -> Option<u64> {
        match (self, ty) {
            (Self::Integer { value, .. }, Type::Pred) => Some((value != 0).into()),
            (Self::Integer { value, .. }, _) if ty.class() != Class::Float => {
                Some(value & u64::MAX >> 64u32.saturating_sub(ty.bits()))
            }
            // A `0f` literal in a double's place gives its bits, not its value.
            (Self::Single(bits), Type::F32 | Type::B32 | Type::F64) => Some(bits.into()),
            (Self::Double(value), Type::F32) => Some((value as f32).to_bits().into()),
            (Self::Double(value), Type::F64 | Type::B64) => Some(value.to_bits()),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operator {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    Greater,
    LessOrEqual,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

impl Operator {
    /// The operator and how tightly it binds.
    fn of(token: Token<'_>) -> Option<(Self, u8)> {
        Some(match token {
            Token::Symbol(b'*') => (Self::Multiply, 10),
            Token::Symbol(b'/') => (Self::Divide, 10),
            Token::Symbol(b'%') => (Self::Remainder, 10),
            Token::Symbol(b'+') => (Self::Add, 9),
            Token::Symbol(b'-') => (Self::Subtract, 9),
            Token::Digraph([b'<', b'<']) => (Self::ShiftLeft, 8),
            Token::Digraph([b'>', b'>']) => (Self::ShiftRight, 8),
            Token::Symbol(b'<') => (Self::Less, 7),
            Token::Symbol(b'>') => (Self::Greater, 7),
            Token::Digraph([b'<', b'=']) => (Self::LessOrEqual, 7),
            Token::Digraph([b'>', b'=']) => (Self::GreaterOrEqual, 7),
            Token::Digraph([b'=', b'=']) => (Self::Equal, 6),
            Token::Digraph([b'!', b'=']) => (Self::NotEqual, 6),
            Token::Symbol(b'&') => (Self::BitAnd, 5),
            Token::Symbol(b'^') => (Self::BitXor, 4),
            Token::Symbol(b'|') => (Self::BitOr, 3),
            Token::Digraph([b'&', b'&']) => (Self::And, 2),
            Token::Digraph([b'|', b'|']) => (Self::Or, 1),
            _ => return None,
        })
    }

    fn apply(self, left: Constant, right: Constant) -> Result<Constant, &'static str> {
        match (left, right) {
            (Constant::Integer { value: a, unsigned: left }, Constant::Integer { value: b, unsigned: right }) => {
                let shift = matches!(self, Self::ShiftLeft | Self::ShiftRight);
                self.on_integers(a, b, left || (right && !shift))
            }
            (Constant::Double(a), Constant::Double(b)) => match self {
                Self::Multiply => Ok(Constant::Double(a * b)),
                Self::Divide if b == 0.0 => Err("this constant divides by zero"),
                Self::Divide => Ok(Constant::Double(a / b)),
                Self::Add => Ok(Constant::Double(a + b)),
                Self::Subtract => Ok(Constant::Double(a - b)),
                _ => self.compare(a, b).ok_or("this operator needs integers"),
            },
            _ => Err("this operator needs two integers or two decimal floats"),
        }
    }

    fn on_integers(self, a: u64, b: u64, unsigned: bool) -> Result<Constant, &'static str> {
        let widen = |value: u64| if unsigned { i128::from(value) } else { i128::from(value as i64) };
        let value = match self {
            Self::Divide | Self::Remainder if b == 0 => return Err("this constant divides by zero"),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide => (widen(a) / widen(b)) as u64,
            Self::Remainder => a % b,
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::ShiftLeft => a.wrapping_shl(b as u32),
            Self::ShiftRight => (widen(a) >> (b % 64)) as u64,
            Self::BitAnd => a & b,
            Self::BitXor => a ^ b,
            Self::BitOr => a | b,
            Self::And => return Ok(Constant::signed((a != 0 && b != 0).into())),
            Self::Or => return Ok(Constant::signed((a != 0 || b != 0).into())),
            _ => return self.compare(widen(a), widen(b)).ok_or("this operator does not compare"),
        };
        Ok(Constant::Integer { value, unsigned })
    }

    fn compare<T: PartialOrd>(self, a: T, b: T) -> Option<Constant> {
        let holds = match self {
            Self::Less => a < b,
            Self::Greater => a > b,
            Self::LessOrEqual => a <= b,
            Self::GreaterOrEqual => a >= b,
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            _ => return None,
        };
        Some(Constant::signed(holds.into()))
    }
}

impl Parser<'_> {
    pub(super) fn constant(&mut self) -> Result<Constant> {
        let condition = self.binary(0)?;
        if !self.at(b'?') {
            return Ok(condition);
        }
        let Constant::Integer { value, .. } = condition else { return Err(self.error("a condition is an integer")) };
        self.advance()?;
        let when_true = self.nested(Self::constant)?;
        self.expect(b':')?;
        let when_false = self.nested(Self::constant)?;
        Ok(if value != 0 { when_true } else { when_false })
    }

    pub(super) fn integer_constant(&mut self) -> Result<i64> {
        let offset = self.offset();
        match self.constant()? {
            Constant::Integer { value, .. } => Ok(value as i64),
            _ => Err(Rejection::invalid(offset, "expected an integer")),
        }
    }

    fn binary(&mut self, looser: u8) -> Result<Constant> {
        let mut left = self.unary()?;
        while let Some((operator, binding)) = Operator::of(self.token()).filter(|&(_, binding)| binding > looser) {
            let offset = self.offset();
            self.advance()?;
            let right = self.nested(|parser| parser.binary(binding))?;
            left = operator.apply(left, right).map_err(|cause| Rejection::invalid(offset, cause))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Constant> {
        let (token, offset) = (self.token(), self.offset());
        match token {
            Token::Number(constant) => self.advance().map(|()| constant),
            Token::Name("WARP_SZ") => self.advance().map(|()| Constant::signed(32)),
            Token::Symbol(b'(') => self.nested(Self::parenthesised),
            Token::Symbol(sign @ (b'+' | b'-' | b'!' | b'~')) => {
                self.advance()?;
                Ok(match (sign, self.nested(Self::unary)?) {
                    (b'+', operand) => operand,
                    (b'-', Constant::Double(value)) => Constant::Double(-value),
                    (b'-', Constant::Integer { value, unsigned }) => {
                        Constant::Integer { value: value.wrapping_neg(), unsigned }
                    }
                    (b'!', Constant::Integer { value, .. }) => Constant::signed((value == 0).into()),
                    (b'~', Constant::Integer { value, .. }) => Constant::Integer { value: !value, unsigned: true },
                    _ => return Err(Rejection::invalid(offset, format!("{token} does not apply to this constant"))),
                })
            }
            _ => Err(self.expected("an operand")),
        }
    }

    /// A group, or a cast to `.s64` or `.u64`.
    fn parenthesised(&mut self) -> Result<Constant> {
        self.advance()?;
        let Token::Dotted(cast @ ("s64" | "u64")) = self.token() else {
            let inner = self.constant()?;
            self.expect(b')')?;
            return Ok(inner);
        };
        self.advance()?;
        self.expect(b')')?;
        match self.unary()? {
            Constant::Integer { value, .. } => Ok(Constant::Integer { value, unsigned: cast == "u64" }),
            _ => Err(self.error("only an integer can be cast")),
        }
    }
}
