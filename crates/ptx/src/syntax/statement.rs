//! The statements of a function's body.

use super::{Declaration, Operand, Parser, Signature, Token};
use crate::error::Result;
use crate::limits;

#[derive(Clone, Debug, Default)]
pub(crate) struct InstructionSyntax<'a> {
    /// `@p` or `@!p`.
    pub(crate) guard: Option<Operand<'a>>,
    pub(crate) opcode: &'a str,
    /// Without their dots.
    pub(crate) modifiers: Vec<&'a str>,
    pub(crate) operands: Vec<Operand<'a>>,
}

/// A place in the source that the PTX was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SourcePoint {
    /// The number of a `.file`.
    pub(crate) file: u32,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

#[derive(Debug)]
pub(crate) enum Statement<'a> {
    Instruction(InstructionSyntax<'a>),
    Label(&'a str),
    Declarations(Vec<Declaration<'a>>),
    OpenBlock,
    CloseBlock,
    Location {
        point: SourcePoint,
        inlined_at: Option<SourcePoint>,
    },
    /// Labels, each perhaps with a `<count>`.
    BranchTargets(&'a str, Vec<(&'a str, Option<u32>)>),
    CallTargets(&'a str, Vec<&'a str>),
    CallPrototype(&'a str, Signature<'a>),
    /// A hint to the compiler.
    Pragma,
}

/// More than any instruction has, and few enough for a bit mask.
const MODIFIERS: usize = 31;

impl<'a> Parser<'a> {
    pub(crate) fn statement(&mut self) -> Result<Statement<'a>> {
        match self.token() {
            Token::Name(name) => {
                self.advance()?;
                if self.eat(b':')? { self.labelled(name) } else { self.instruction(None, name) }
            }
            Token::Symbol(b'@') => {
                self.advance()?;
                let guard = self.scalar()?;
                let opcode = self.name()?;
                self.instruction(Some(guard), opcode)
            }
            Token::Symbol(b'{') => self.advance().map(|()| Statement::OpenBlock),
            Token::Symbol(b'}') => self.advance().map(|()| Statement::CloseBlock),
            Token::Dotted("loc") => self.location(),
            Token::Dotted("pragma") => self.pragma().map(|()| Statement::Pragma),
            _ if self.at_declaration() => self.declarations().map(Statement::Declarations),
            _ => Err(self.expected("an instruction, a declaration or `}`")),
        }
    }

    /// How many statements are left in a function that has `depth` inner blocks open. Stops counting past `enough`.
    pub(crate) fn statements_ahead(&self, mut depth: usize, enough: usize) -> usize {
        let (mut ahead, mut count) = (self.clone(), 0);
        loop {
            match ahead.token() {
                Token::Symbol(b';' | b':') => count += 1,
                Token::Symbol(b'{') => depth += 1,
                Token::Symbol(b'}') if depth > 0 => depth -= 1,
                Token::Symbol(b'}') | Token::End => return count,
                _ => {}
            }
            if count > enough || ahead.advance().is_err() {
                return count;
            }
        }
    }

    pub(crate) fn pragma(&mut self) -> Result<()> {
        self.advance()?;
        self.list_until(b';', Self::string).map(drop)
    }

    /// Directives after a function's parameters that only tell the compiler about calls.
    pub(crate) fn calling_hints(&mut self) -> Result<()> {
        while let Token::Dotted(hint @ ("noreturn" | "abi_preserve" | "abi_preserve_control")) = self.token() {
            self.advance()?;
            if hint != "noreturn" {
                self.literal::<u32>()?;
            }
        }
        Ok(())
    }

    fn instruction(&mut self, guard: Option<Operand<'a>>, opcode: &'a str) -> Result<Statement<'a>> {
        let mut modifiers = Vec::new();
        while let Token::Dotted(modifier) = self.token() {
            if modifiers.len() == MODIFIERS {
                return Err(self.error("no instruction has so many modifiers"));
            }
            modifiers.push(modifier);
            self.advance()?;
        }
        let operands = self.list_until(b';', if opcode == "call" { Self::call_operand } else { Self::operand })?;
        Ok(Statement::Instruction(InstructionSyntax { guard, opcode, modifiers, operands }))
    }

    fn labelled(&mut self, label: &'a str) -> Result<Statement<'a>> {
        if self.eat_dotted("branchtargets")? {
            Ok(Statement::BranchTargets(label, self.list_until(b';', Self::branch_target)?))
        } else if self.eat_dotted("calltargets")? {
            Ok(Statement::CallTargets(label, self.list_until(b';', Self::name)?))
        } else if self.eat_dotted("callprototype")? {
            let (_, signature) = self.signature()?;
            self.calling_hints()?;
            self.expect(b';')?;
            Ok(Statement::CallPrototype(label, signature))
        } else {
            Ok(Statement::Label(label))
        }
    }

    fn branch_target(&mut self) -> Result<(&'a str, Option<u32>)> {
        let name = self.name()?;
        let count = self.range_count(name)?;
        if count.is_some_and(|count| count as usize > limits::OPERANDS) {
            return Err(self.too_many_items());
        }
        Ok((name, count))
    }

    /// `.loc 1 20 5, function_name label + 8, inlined_at 1 31 9`
    fn location(&mut self) -> Result<Statement<'a>> {
        self.advance()?;
        let point = self.source_point()?;
        let mut inlined_at = None;
        while self.eat(b',')? {
            if self.eat_name("inlined_at")? {
                inlined_at = Some(self.source_point()?);
            } else if self.eat_name("function_name")? {
                let (Token::Name(_) | Token::Dotted(_)) = self.token() else { return Err(self.expected("a label")) };
                self.advance()?;
                self.addend()?;
            } else {
                return Err(self.expected("`function_name` or `inlined_at`"));
            }
        }
        Ok(Statement::Location { point, inlined_at })
    }

    fn source_point(&mut self) -> Result<SourcePoint> {
        Ok(SourcePoint { file: self.literal()?, line: self.literal()?, column: self.literal()? })
    }
}
