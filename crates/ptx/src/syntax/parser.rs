//! A cursor over tokens. The grammar is in the modules beside this one, as further methods of [`Parser`].

use super::Constant;
use super::lexer::{Lexer, Position, Token};
use crate::error::{Rejection, Result};
use crate::limits;

#[derive(Clone)]
pub(crate) struct Parser<'a> {
    lexer: Lexer<'a>,
    token: Token<'a>,
    position: Position,
    depth: usize,
    /// What initialisers have filled so far.
    pub(super) initialised_bytes: usize,
}

impl<'a> Parser<'a> {
    /// `text` is ASCII, with no zero byte.
    pub(crate) fn new(text: &'a str, from: Position) -> Result<Self> {
        let mut lexer = Lexer::new(text, from);
        let (token, position) = lexer.next()?;
        Ok(Self { lexer, token, position, depth: 0, initialised_bytes: 0 })
    }

    pub(crate) fn token(&self) -> Token<'a> {
        self.token
    }

    /// The current token as it is written.
    pub(crate) fn spelling(&self) -> &'a str {
        self.lexer.since(self.position)
    }

    pub(crate) fn position(&self) -> Position {
        self.position
    }

    pub(crate) fn offset(&self) -> u32 {
        self.position.offset
    }

    pub(crate) fn advance(&mut self) -> Result<()> {
        (self.token, self.position) = self.lexer.next()?;
        Ok(())
    }

    /// Goes on to the next statement that is no instruction, without reading those before it.
    pub(crate) fn skip_instructions(&mut self) -> Result<()> {
        while self.at(b'@') || matches!(self.token, Token::Name(_)) && !self.lexer.is_before(b':')? {
            self.lexer.skip_statement()?;
            self.advance()?;
        }
        Ok(())
    }

    pub(crate) fn error(&self, cause: impl Into<String>) -> Rejection {
        Rejection::invalid(self.offset(), cause)
    }

    pub(crate) fn expected(&self, what: &str) -> Rejection {
        self.error(format!("expected {what}, found {}", self.token))
    }

    pub(crate) fn at(&self, symbol: u8) -> bool {
        matches!(self.token, Token::Symbol(found) if found == symbol)
    }

    pub(crate) fn eat(&mut self, symbol: u8) -> Result<bool> {
        self.advance_if(self.at(symbol))
    }

    pub(crate) fn eat_dotted(&mut self, name: &str) -> Result<bool> {
        self.advance_if(self.token == Token::Dotted(name))
    }

    pub(crate) fn eat_name(&mut self, name: &str) -> Result<bool> {
        self.advance_if(self.token == Token::Name(name))
    }

    fn advance_if(&mut self, found: bool) -> Result<bool> {
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub(crate) fn expect(&mut self, symbol: u8) -> Result<()> {
        if self.eat(symbol)? { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(symbol)))) }
    }

    pub(crate) fn name(&mut self) -> Result<&'a str> {
        let Token::Name(name) = self.token else { return Err(self.expected("a name")) };
        self.advance()?;
        Ok(name)
    }

    pub(crate) fn string(&mut self) -> Result<&'a str> {
        let Token::String(text) = self.token else { return Err(self.expected("a string")) };
        self.advance()?;
        Ok(text)
    }

    /// One integer literal that fits `T`.
    pub(crate) fn literal<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let value = match self.token {
            Token::Number(Constant::Integer { value, .. }) => value,
            Token::Name("WARP_SZ") => 32,
            _ => return Err(self.expected("an integer")),
        };
        let value = T::try_from(value).map_err(|_| self.error(format!("{value} is too large here")))?;
        self.advance()?;
        Ok(value)
    }

    /// One item or more, separated by commas.
    pub(crate) fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::with_capacity(4);
        loop {
            items.push(item(self)?);
            if !self.eat(b',')? {
                return Ok(items);
            }
            if items.len() == limits::OPERANDS {
                return Err(self.too_many_items());
            }
        }
    }

    pub(super) fn too_many_items(&self) -> Rejection {
        self.error(format!("a list may have at most {} items", limits::OPERANDS))
    }

    /// Items separated by commas, perhaps none, and then `close`.
    pub(crate) fn list_until<T>(&mut self, close: u8, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.at(close) { Vec::new() } else { self.separated(item)? };
        self.expect(close)?;
        Ok(items)
    }

    /// Every recursive rule goes through here, which bounds the stack.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return Err(self.error(format!("nesting may be at most {} deep", limits::NESTING)));
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }
}
