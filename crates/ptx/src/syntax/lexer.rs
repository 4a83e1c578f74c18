//! ASCII text to tokens.

use std::fmt;

use super::Constant;
use crate::error::{Rejection, Result};

/// A place in a module's text, from which reading can resume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) offset: u32,
    pub(crate) line: u32,
}

impl Position {
    pub(crate) const START: Self = Self { offset: 0, line: 1 };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Name(&'a str),
    /// A directive, modifier or selector, without its dot.
    Dotted(&'a str),
    Number(Constant),
    /// What lies between the quotes, escapes included.
    String(&'a str),
    Symbol(u8),
    /// `<<`, `>>`, `<=`, `>=`, `==`, `!=`, `&&` or `||`.
    Digraph([u8; 2]),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Name(name) => write!(f, "`{name}`"),
            Self::Dotted(name) => write!(f, "`.{name}`"),
            Self::Number(_) => f.write_str("a number"),
            Self::String(_) => f.write_str("a string"),
            Self::Symbol(symbol) => write!(f, "`{}`", symbol.escape_ascii()),
            Self::Digraph(pair) => write!(f, "`{}`", pair.escape_ascii()),
            Self::End => f.write_str("the end of the text"),
        }
    }
}

const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    offset: usize,
    line: u32,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str, from: Position) -> Self {
        Self { text, offset: from.offset as usize, line: from.line }
    }

    /// The text from `start` to the end of the last token.
    pub(super) fn since(&self, start: Position) -> &'a str {
        &self.text[start.offset as usize..self.offset]
    }

    pub(super) fn next(&mut self) -> Result<(Token<'a>, Position)> {
        self.skip_blanks()?;
        let start = self.offset;
        let position = Position { offset: start as u32, line: self.line };
        let (first, second) = (self.byte(start), self.byte(start + 1));
        let token = match first {
            0 => Token::End,
            b'0'..=b'9' => self.number()?,
            b'.' if second.is_ascii_digit() && self.at_bare_fraction() => self.number()?,
            b'.' if IN_WORD[second as usize] => Token::Dotted(self.dotted()),
            b'%' if IN_WORD[second as usize] => Token::Name(self.name()),
            _ if IN_WORD[first as usize] => Token::Name(self.name()),
            b'"' => self.string()?,
            _ => match &[first, second] {
                pair @ (b"<<" | b">>" | b"<=" | b">=" | b"==" | b"!=" | b"&&" | b"||") => {
                    self.offset += 2;
                    Token::Digraph(*pair)
                }
                _ => {
                    self.offset += 1;
                    Token::Symbol(first)
                }
            },
        };
        Ok((token, position))
    }

    /// Zero past the end. The text itself holds no zero.
    fn byte(&self, offset: usize) -> u8 {
        self.text.as_bytes().get(offset).copied().unwrap_or(0)
    }

    fn end_of(&self, mut offset: usize, belongs: impl Fn(u8) -> bool) -> usize {
        while belongs(self.byte(offset)) {
            offset += 1;
        }
        offset
    }

    fn end_of_word(&self, offset: usize) -> usize {
        self.end_of(offset, |byte| IN_WORD[byte as usize])
    }

    fn error(&self, cause: &str) -> Rejection {
        Rejection::invalid(self.offset as u32, cause)
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            match self.byte(self.offset) {
                b' ' | b'\t' | b'\r' | 0x0b | 0x0c | 0x1a => self.offset += 1,
                b'\n' => (self.offset, self.line) = (self.offset + 1, self.line + 1),
                b'/' if self.byte(self.offset + 1) == b'/' => self.skip_line(),
                b'/' if self.byte(self.offset + 1) == b'*' => {
                    let rest = &self.text[self.offset + 2..];
                    let length = rest.find("*/").ok_or_else(|| self.error("this comment is never closed"))?;
                    self.line += rest[..length].bytes().filter(|&byte| byte == b'\n').count() as u32;
                    self.offset += length + 4;
                }
                b'@' if self.text[self.offset..].starts_with("@@DWARF") => self.skip_line(),
                b'#' if self.at_line_marker() => self.skip_line(),
                _ => return Ok(()),
            }
        }
    }

    pub(super) fn is_before(&mut self, symbol: u8) -> Result<bool> {
        self.skip_blanks().map(|()| self.byte(self.offset) == symbol)
    }

    /// Goes past the next semicolon outside a comment.
    pub(super) fn skip_statement(&mut self) -> Result<()> {
        while let Some(length) = memchr::memchr3(b';', b'\n', b'/', &self.text.as_bytes()[self.offset..]) {
            self.offset += length;
            self.skip_blanks()?;
            let byte = self.byte(self.offset);
            self.offset += usize::from(matches!(byte, b';' | b'/'));
            if byte == b';' {
                return Ok(());
            }
        }
        Err(self.error("this statement never ends"))
    }

    fn skip_line(&mut self) {
        self.offset = self.text[self.offset..].find('\n').map_or(self.text.len(), |length| self.offset + length);
    }

    /// `#line 3 "file"` or `# 3 "file"`, as a C preprocessor leaves behind.
    fn at_line_marker(&self) -> bool {
        let rest = self.text[self.offset + 1..].trim_start_matches([' ', '\t']);
        rest.starts_with("line") || rest.starts_with(|first: char| first.is_ascii_digit())
    }

    /// Tells the number `.5` from the modifier `.2d`.
    fn at_bare_fraction(&self) -> bool {
        let next = self.byte(self.end_of(self.offset + 1, |byte| byte.is_ascii_digit()));
        !IN_WORD[next as usize] || next.eq_ignore_ascii_case(&b'e')
    }

    fn name(&mut self) -> &'a str {
        let start = self.offset;
        self.offset = self.end_of_word(start + 1);
        &self.text[start..self.offset]
    }

    fn dotted(&mut self) -> &'a str {
        let start = self.offset + 1;
        self.offset = self.end_of_word(start);
        while self.byte(self.offset) == b':' && self.byte(self.offset + 1) == b':' {
            self.offset = self.end_of_word(self.offset + 2);
        }
        &self.text[start..self.offset]
    }

    fn string(&mut self) -> Result<Token<'a>> {
        let start = self.offset + 1;
        let end = self.end_of(start, |byte| !matches!(byte, b'"' | b'\n' | 0));
        if self.byte(end) != b'"' {
            return Err(self.error("this string is never closed"));
        }
        self.offset = end + 1;
        Ok(Token::String(&self.text[start..end]))
    }

    fn number(&mut self) -> Result<Token<'a>> {
        let start = self.offset;
        let prefix = if self.byte(start) == b'0' { self.byte(start + 1).to_ascii_lowercase() } else { 0 };
        let constant = match prefix {
            b'x' => self.integer(start + 2, 16)?,
            b'b' => self.integer(start + 2, 2)?,
            b'f' => Constant::Single(self.float_bits(8)? as u32),
            b'd' => Constant::Double(f64::from_bits(self.float_bits(16)?)),
            _ => match self.byte(self.end_of(start, |byte| byte.is_ascii_digit())) {
                b'.' | b'e' | b'E' => self.decimal_float()?,
                _ => self.integer(start, if self.byte(start) == b'0' { 8 } else { 10 })?,
            },
        };
        Ok(Token::Number(constant))
    }

    /// A value too large for 64 bits wraps, as it does in `ptxas`.
    fn integer(&mut self, start: usize, radix: u32) -> Result<Constant> {
        let (mut value, mut end) = (0u64, start);
        while let Some(digit) = char::from(self.byte(end)).to_digit(radix) {
            value = value.wrapping_mul(radix.into()).wrapping_add(digit.into());
            end += 1;
        }
        if end == start || self.byte(end).is_ascii_digit() {
            return Err(self.error("this number is malformed"));
        }
        let suffix = self.byte(end) == b'U';
        self.offset = end + usize::from(suffix);
        Ok(Constant::Integer { value, unsigned: suffix || value > i64::MAX as u64 })
    }

    fn float_bits(&mut self, digits: usize) -> Result<u64> {
        let start = self.offset + 2;
        let end = self.end_of(start, |byte| byte.is_ascii_hexdigit());
        let bits = u64::from_str_radix(&self.text[start..end], 16).ok().filter(|_| end - start == digits);
        let bits =
            bits.ok_or_else(|| self.error("a float in hexadecimal has 8 digits after `0f`, or 16 after `0d`"))?;
        self.offset = end;
        Ok(bits)
    }

    fn decimal_float(&mut self) -> Result<Constant> {
        let digits = |from| self.end_of(from, |byte| byte.is_ascii_digit());
        let mut end = digits(self.offset);
        if self.byte(end) == b'.' {
            end = digits(end + 1);
        }
        if self.byte(end).eq_ignore_ascii_case(&b'e') {
            end = digits(end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-')));
        }
        let value = self.text[self.offset..end].parse().map_err(|_| self.error("this number is malformed"))?;
        self.offset = end;
        Ok(Constant::Double(value))
    }
}
