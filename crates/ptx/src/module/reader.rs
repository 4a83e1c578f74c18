//! Reads the top level of a module, and checks or skims each function as it comes.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{Body, Contents, FunctionSymbol, Header, Prototype, Symbol, SymbolId, SymbolKind, Tuning, source_files};
use crate::error::{Rejection, Result};
use crate::syntax::{Declaration, Linkage, Parser, Space, Token};
use crate::{limits, lower, program};

/// `parser` stands just after `.version`.
pub(super) fn read(text: &str, mut parser: Parser<'_>, skims: bool) -> Result<Contents> {
    let header = Header::read(&mut parser)?;
    let module = Contents {
        text: text.into(),
        header,
        symbols: Vec::new(),
        names: FxHashMap::default(),
        first_constant: None,
        thread_variables: Vec::new(),
        files: Vec::new(),
        file_numbers: FxHashMap::default(),
    };
    let mut reader = Reader { parser, module, constant_bytes: 0, skims, calls_indirectly: false };
    while reader.parser.token() != Token::End {
        reader.directive()?;
    }
    // Only the instructions say which functions a pointer may lead to.
    if skims && reader.calls_indirectly {
        reader.module.check_all();
    }
    Ok(reader.module)
}

struct Reader<'a> {
    parser: Parser<'a>,
    module: Contents,
    constant_bytes: u64,
    skims: bool,
    calls_indirectly: bool,
}

impl<'a> Reader<'a> {
    fn directive(&mut self) -> Result<()> {
        match self.parser.token() {
            Token::Dotted("file") => return self.file(),
            Token::Dotted("section") => return self.section(),
            Token::Dotted("alias") => return self.alias(),
            Token::Dotted("pragma") => return self.parser.pragma(),
            Token::Dotted("reg" | "local") if self.module.header.has_registers_in_modules() => {
                if self.module.thread_variables.len() == limits::NESTING {
                    return Err(self.parser.error("too many .reg and .local declarations stand outside functions"));
                }
                self.module.thread_variables.push(self.parser.position());
                return self.parser.declarations().map(drop);
            }
            Token::Dotted("loc") => return self.parser.statement().map(drop),
            _ => {}
        }
        let linkage = self.parser.linkage()?;
        match self.parser.token() {
            Token::Dotted(kind @ ("entry" | "func")) => self.function(linkage, kind == "entry"),
            _ if self.parser.at_declaration() => {
                self.parser.declarations()?.into_iter().try_for_each(|declaration| self.variable(declaration, linkage))
            }
            _ => Err(self.parser.expected("a variable, a function or a directive")),
        }
    }

    /// `.file 1 "name", timestamp, size`
    fn file(&mut self) -> Result<()> {
        self.parser.advance()?;
        let offset = self.parser.offset();
        let number = self.parser.literal()?;
        if self.module.file_numbers.insert(number, self.module.files.len()).is_some() {
            return Err(Rejection::invalid(offset, format!("file {number} is named twice")));
        }
        self.module.files.push(source_files::unescape(self.parser.string()?));
        while self.parser.eat(b',')? {
            self.parser.literal::<u64>()?;
        }
        Ok(())
    }

    /// Sections hold data for debuggers.
    fn section(&mut self) -> Result<()> {
        self.parser.advance()?;
        let (Token::Dotted(_) | Token::Name(_)) = self.parser.token() else {
            return Err(self.parser.expected("the name of a section"));
        };
        self.parser.advance()?;
        self.parser.expect(b'{')?;
        while !self.parser.eat(b'}')? {
            if self.parser.token() == Token::End {
                return Err(self.parser.expected("`}`"));
            }
            self.parser.advance()?;
        }
        Ok(())
    }

    fn alias(&mut self) -> Result<()> {
        self.parser.advance()?;
        let offset = self.parser.offset();
        let names = self.parser.list_until(b';', Parser::name)?;
        let ids: Option<Vec<_>> = names.iter().map(|&name| self.module.names.get(name).copied()).collect();
        if let Some(&[alias, target]) = ids.as_deref()
            && let Ok([alias, original]) = self.module.symbols.get_disjoint_mut([alias.index(), target.index()])
            && (!alias.is_defined() && alias.agrees_with(original))
            && let SymbolKind::Function(function) = &mut alias.kind
            && function.tuning.is_none()
        {
            function.alias = Some(target);
            return Ok(());
        }
        Err(Rejection::invalid(offset, "`.alias` takes a function with no body, then another of the same prototype"))
    }

    fn variable(&mut self, declaration: Declaration<'a>, linkage: Linkage) -> Result<()> {
        let space = declaration.shape.space;
        if !matches!(space, Space::Global | Space::Const | Space::Shared) {
            return Err(Rejection::invalid(declaration.offset, format!("a {space} variable belongs in a function")));
        }
        if let Some(count) = declaration.count {
            Symbol::check_count(self.module.symbols.len() + count as usize, declaration.offset)?;
            return (0..count).try_for_each(|index| {
                let name = &format!("{}{index}", declaration.name);
                let single = Declaration { name, count: None, ..declaration.clone() };
                self.declare(Symbol::variable(single, linkage, |_| None)?, linkage != Linkage::Extern).map(drop)
            });
        }
        let module = &self.module;
        let find = |name: &str| module.names.get(name).copied().filter(|&id| module.symbol(id).has_fixed_address());
        let symbol = Symbol::variable(declaration, linkage, find)?;
        self.declare(symbol, linkage != Linkage::Extern).map(drop)
    }

    fn function(&mut self, linkage: Linkage, is_kernel: bool) -> Result<()> {
        self.parser.advance()?;
        self.parser.attributes()?;
        let start = self.parser.position();
        let (name, mut signature) = self.parser.signature()?;
        let invalid = |cause: &str| Rejection::invalid(start.offset, format!("`{name}` {cause}"));
        let tuning = if is_kernel { Some(self.tuning()?) } else { self.parser.calling_hints().map(|()| None)? };
        if is_kernel {
            signature.parameters.extend(self.module.header.parameters_in_body(&self.parser)?);
        }
        let prototype = Prototype::of(&signature);
        if is_kernel {
            let in_memory = prototype.parameters.iter().all(|shape| shape.space == Space::Param && shape.bytes > 0);
            if !in_memory || !prototype.results.is_empty() {
                return Err(invalid("is a kernel, so it returns nothing and takes only .param of known size"));
            }
            let (_, bytes) = program::lay_out_parameters(&prototype.parameters);
            if bytes > limits::PARAMETER_BYTES {
                return Err(invalid(&format!("takes more than {} bytes of parameters", limits::PARAMETER_BYTES)));
            }
        }
        while self.parser.token() == Token::Dotted("pragma") {
            self.parser.pragma()?;
        }
        let has_body = self.parser.eat(b'{')?;
        if !has_body {
            self.parser.eat(b';')?;
        } else if linkage == Linkage::Extern {
            return Err(invalid("is .extern, so it cannot have a body"));
        }
        let kind = SymbolKind::Function(Box::new(FunctionSymbol { tuning, prototype, body: None, alias: None }));
        let id = self.declare(Symbol { name: name.into(), linkage, offset: start.offset, kind }, has_body)?;
        if has_body {
            let (statements, first_nested) = (self.parser.position(), SymbolId(self.module.symbols.len() as u32));
            let (summary, nested) = lower::check(&self.module, &mut self.parser, &signature, is_kernel, self.skims)?;
            self.calls_indirectly |= summary.calls_indirectly;
            let summary = if self.skims { OnceLock::new() } else { summary.into() };
            nested.into_iter().try_for_each(|symbol| self.add(symbol).map(drop))?;
            if let SymbolKind::Function(function) = &mut self.module.symbols[id.index()].kind {
                function.body = Some(Body { signature: start, statements, first_nested, summary });
            }
        }
        Ok(())
    }

    fn tuning(&mut self) -> Result<Tuning> {
        let mut tuning = Tuning::default();
        loop {
            let parser = &mut self.parser;
            if parser.eat_dotted("maxntid")? {
                tuning.max_threads = Some(extent(parser)?);
            } else if parser.eat_dotted("reqntid")? {
                tuning.required_threads = Some(extent(parser)?);
            } else if parser.eat_dotted("reqnctapercluster")? {
                tuning.required_cluster = Some(extent(parser)?);
            } else if parser.eat_dotted("maxnreg")? {
                tuning.max_registers = Some(parser.literal()?);
            } else if parser.eat_dotted("minnctapersm")? {
                tuning.min_blocks = Some(parser.literal()?);
            } else if parser.eat_dotted("maxclusterrank")? {
                tuning.max_cluster_blocks = Some(parser.literal()?);
            } else if parser.eat_dotted("explicitcluster")? {
                tuning.needs_cluster = true;
            } else if parser.eat_dotted("blocksareclusters")? {
                tuning.grid_counts_clusters = true;
            } else if parser.eat_dotted("maxnctapersm")? {
                parser.literal::<u32>()?;
            } else if parser.token() == Token::Dotted("pragma") {
                parser.pragma()?;
            } else if tuning.max_threads.is_some() && tuning.required_threads.is_some() {
                return Err(parser.error("a kernel cannot have both `.maxntid` and `.reqntid`"));
            } else {
                return Ok(tuning);
            }
        }
    }

    /// Adds a symbol at module scope, or merges it with an earlier declaration.
    fn declare(&mut self, mut symbol: Symbol, defines: bool) -> Result<SymbolId> {
        let Some(&id) = self.module.names.get(&symbol.name) else {
            let name = symbol.name.clone();
            let id = self.add(symbol)?;
            self.module.names.insert(name, id);
            return Ok(id);
        };
        let earlier = &mut self.module.symbols[id.index()];
        let invalid = |cause: &str| Rejection::invalid(symbol.offset, format!("`{}` {cause}", symbol.name));
        if !earlier.agrees_with(&symbol) {
            return Err(invalid("was declared differently before"));
        }
        if defines && earlier.is_defined() && (earlier.linkage, symbol.linkage) != (Linkage::Common, Linkage::Common) {
            return Err(invalid("is defined twice"));
        }
        if defines {
            if symbol.linkage == Linkage::Internal && earlier.linkage != Linkage::Extern {
                symbol.linkage = earlier.linkage;
            }
            *earlier = symbol;
        }
        Ok(id)
    }

    fn add(&mut self, symbol: Symbol) -> Result<SymbolId> {
        Symbol::check_count(self.module.symbols.len() + 1, symbol.offset)?;
        if let Some(constant) = symbol.as_variable().filter(|variable| variable.shape.space == Space::Const) {
            self.module.first_constant.get_or_insert(SymbolId(self.module.symbols.len() as u32));
            self.constant_bytes += constant.shape.bytes;
            if self.constant_bytes > limits::CONSTANT_BYTES {
                let cause = format!("a module may have at most {} bytes of .const variables", limits::CONSTANT_BYTES);
                return Err(Rejection::invalid(symbol.offset, cause));
            }
        }
        self.module.symbols.push(symbol);
        Ok(SymbolId(self.module.symbols.len() as u32 - 1))
    }
}

/// One to three positive numbers. Those left out are 1.
fn extent(parser: &mut Parser<'_>) -> Result<[u32; 3]> {
    let offset = parser.offset();
    let given: Vec<u32> = parser.separated(Parser::literal)?;
    if given.len() > 3 || given.contains(&0) {
        return Err(Rejection::invalid(offset, "an extent is one to three positive numbers"));
    }
    Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1)))
}
