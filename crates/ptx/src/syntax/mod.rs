//! PTX text to statements.
//!
//! Statements are read one at a time and borrow from the text, so no tree of a whole function ever exists. An
//! instruction is only an opcode, modifiers and operands here; what they mean is the business of `lower`.

mod constant;
mod declaration;
mod initializer;
mod lexer;
mod operand;
mod parser;
mod statement;
mod types;

pub(crate) use constant::Constant;
pub(crate) use declaration::{Declaration, Linkage, Opaque, Shape, Signature};
pub(crate) use initializer::{Initializer, Slot};
pub(crate) use lexer::{Position, Token};
pub(crate) use operand::{Operand, OperandKind, Prefix};
pub(crate) use parser::Parser;
pub(crate) use statement::{InstructionSyntax, SourcePoint, Statement};
pub(crate) use types::{Class, Space, Type};
