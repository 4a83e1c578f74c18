//! One PTX text, parsed and checked.
//!
//! A module keeps its text, its symbols, and a summary of each function. Checking a function is lowering it and
//! throwing the result away, so the two cannot disagree.

mod header;
mod legacy;
mod reader;
mod source_files;
mod symbol;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use header::{Header, Version};
pub use source_files::is_library_source;
pub use symbol::Tuning;
pub(crate) use symbol::{Body, FunctionSymbol, Prototype, Summary, Symbol, SymbolId, SymbolKind};

use crate::error::{Error, ErrorKind, Rejection, Result, Unsupported};
use crate::syntax::{Parser, Position, Token};
use crate::{limits, lower};

/// A checked module. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Module(pub(crate) Arc<Contents>);

#[derive(Debug)]
pub(crate) struct Contents {
    pub(crate) text: Arc<str>,
    pub(crate) header: Header,
    pub(crate) symbols: Vec<Symbol>,
    /// The symbols at module scope.
    pub(crate) names: FxHashMap<Box<str>, SymbolId>,
    pub(crate) first_constant: Option<SymbolId>,
    /// Where early PTX declares `.reg` and `.local` variables outside any function.
    pub(crate) thread_variables: Vec<Position>,
    pub(crate) files: Vec<String>,
    /// From the number of a `.file` to its place in `files`.
    pub(crate) file_numbers: FxHashMap<u32, usize>,
}

impl Module {
    /// Parses and checks PTX, up to the first zero byte if there is one.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes, false)
    }

    /// The same for PTX that an assembler has passed. Instructions are checked only when a kernel that reaches them is
    /// first asked about, and an error in them makes that kernel unsupported.
    pub fn skim(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes, true)
    }

    fn read(bytes: &[u8], skims: bool) -> Result<Self, Error> {
        let bytes = &bytes[..bytes.len().min(limits::MODULE_BYTES + 1)];
        let bytes = &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())];
        Self::read_text(bytes, skims).map_err(|rejection| rejection.locate(bytes))
    }

    fn read_text(bytes: &[u8], skims: bool) -> Result<Self> {
        if bytes.len() > limits::MODULE_BYTES {
            return Err(Rejection::invalid(0, format!("a module may have at most {} bytes", limits::MODULE_BYTES)));
        }
        let text = match str::from_utf8(bytes) {
            Ok(text) if text.is_ascii() => text,
            _ => return Err(not_ascii(bytes)),
        };
        let mut parser = start(text)?;
        parser.advance()?;
        reader::read(text, parser, skims).map(|contents| Self(Arc::new(contents)))
    }

    pub fn text(&self) -> &Arc<str> {
        &self.0.text
    }

    pub fn header(&self) -> Header {
        self.0.header
    }
}

impl Contents {
    pub(crate) fn symbol(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.index()]
    }

    /// Of a function that has a body, which is checked if it has not been.
    pub(crate) fn summary(&self, id: SymbolId) -> Option<&Summary> {
        let refused = |rejection: Rejection| {
            let Error { cause, line, .. } = rejection.locate(self.text.as_bytes());
            Summary { unsupported: Some(Unsupported { what: cause, line }), ..Summary::default() }
        };
        let symbol = self.symbol(id);
        Some(symbol.body()?.summary.get_or_init(|| lower::check_later(self, symbol).unwrap_or_else(refused)))
    }

    pub(crate) fn check_all(&self) {
        self.symbol_ids().for_each(|id| _ = self.summary(id));
    }

    pub(crate) fn symbol_ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (0..self.symbols.len() as u32).map(SymbolId)
    }
}

/// A parser that stands at `.version`.
fn start(text: &str) -> Result<Parser<'_>> {
    let parser = Parser::new(text, Position::START).ok();
    let offset = parser.as_ref().map_or(0, Parser::offset);
    parser.filter(|parser| parser.token() == Token::Dotted("version")).ok_or_else(|| {
        let message = if text.contains("\r.version") && !text.contains('\n') {
            "a carriage return alone does not end a comment; save the PTX with LF or CRLF line ends"
        } else {
            "this is not PTX, which begins with `.version`"
        };
        Rejection::new(ErrorKind::NotPtx, offset, message)
    })
}

fn not_ascii(bytes: &[u8]) -> Rejection {
    if let [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = bytes {
        return Rejection::new(ErrorKind::NotPtx, 0, "PTX cannot begin with a byte order mark; save it as plain ASCII");
    }
    let masked: String = bytes.iter().map(|&byte| if byte.is_ascii() { char::from(byte) } else { '?' }).collect();
    let offset = bytes.iter().take_while(|byte| byte.is_ascii()).count() as u32;
    start(&masked).err().unwrap_or_else(|| Rejection::invalid(offset, "PTX is ASCII, also in comments and strings"))
}
