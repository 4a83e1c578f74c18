//! Walks the statements of one function.

use super::location::Locations;
use super::scope::Named;
use super::state::State;
use super::{Context, instructions};
use crate::error::{Rejection, Result, Unsupported};
use crate::ir::{Block, Builder, Function, Terminator};
use crate::limits;
use crate::module::Prototype;
use crate::syntax::{InstructionSyntax, Parser, Position, Signature, Space, Statement};

const LONG_FUNCTION: usize = 1 << 15;

/// `parser` stands after the opening brace, and is left after the closing one.
pub(super) fn lower<'t, 'p: 't>(
    state: &mut State<'t>,
    parser: &mut Parser<'p>,
    signature: &Signature<'t>,
) -> Result<Function> {
    let mut function = Function::default();
    let entry = function.new_block();
    let mut ir = Builder::new(&mut function, entry);
    ir.location.module = state.linked.map_or(0, |(bindings, _)| bindings.module_index());
    ir.location.ptx_line = parser.position().line;
    state.return_block = state.scopes.placeholder(ir.function);
    let outside_instructions = InstructionSyntax::default();
    let results = Context::run(&mut ir, state, &outside_instructions, 0, |cx| cx.enter_function(signature))?;

    declare_thread_variables(state, ir.function, parser.position().line)?;

    let mut walk = Walk { ir, state, locations: Locations::default(), statements: 0 };
    for index in 0usize.. {
        if walk.state.skims {
            parser.skip_instructions()?;
        }
        let at = parser.position();
        if index == LONG_FUNCTION && walk.state.linked.is_none() {
            // Counting ahead is far quicker than checking, so one past the limit is refused at once.
            let ahead = parser.statements_ahead(walk.state.scopes.depth(), limits::STATEMENTS);
            walk.check_limits(ahead, at)?;
        }
        if !walk.statement(parser.statement()?, at)? {
            break;
        }
    }

    let Walk { mut ir, state, statements, .. } = walk;
    state.summary.statement_count = statements;
    if !state.is_kernel {
        let last = ir.function.new_block();
        ir.function[state.return_block].terminator = Terminator::Jump(last);
        ir.finish_block(Terminator::Jump(last), last);
        let words = Context::run(&mut ir, state, &outside_instructions, 0, |cx| Ok(cx.returned_words(&results)))?;
        ir.function[last].terminator = Terminator::Return(words);
    }
    Ok(function)
}

/// A kernel has those of its module as its own. Sharing them with the functions that it calls is not supported.
fn declare_thread_variables(state: &mut State<'_>, function: &mut Function, line: u32) -> Result<()> {
    let module = state.module;
    for &at in module.thread_variables.iter().filter(|at| at.line <= line) {
        for declaration in Parser::new(&module.text, at)?.declarations()? {
            state.declare(function, declaration)?;
        }
        if !state.is_kernel {
            let what = "a function that shares the module's .reg or .local variables".into();
            state.summary.unsupported.get_or_insert(Unsupported { what, line: at.line });
        }
    }
    Ok(())
}

struct Walk<'a, 't> {
    ir: Builder<'a>,
    state: &'a mut State<'t>,
    locations: Locations,
    statements: usize,
}

impl<'t> Walk<'_, 't> {
    /// Returns whether the function goes on.
    fn statement(&mut self, statement: Statement<'t>, at: Position) -> Result<bool> {
        let scopes = &mut self.state.scopes;
        match statement {
            Statement::Instruction(mut instruction) => {
                self.state.module.header.spell_out(&mut instruction);
                self.instruction(&instruction, at)?;
            }
            Statement::Label(name) => {
                let block = scopes.define_label(name, at.offset, self.ir.function)?;
                self.ir.function[self.ir.block].instructions.shrink_to_fit();
                self.ir.finish_block(Terminator::Jump(block), block);
                self.count(1, at)?;
            }
            Statement::Declarations(declarations) => {
                let in_signature = self.state.is_kernel && self.state.module.header.has_parameters_in_bodies();
                for declaration in
                    declarations.into_iter().filter(|it| !(in_signature && it.shape.space == Space::Param))
                {
                    self.state.declare(self.ir.function, declaration)?;
                }
            }
            Statement::OpenBlock => scopes.open(at.offset)?,
            Statement::CloseBlock => return scopes.close(self.ir.function),
            Statement::Location { point, inlined_at } => {
                if let Some((bindings, _)) = self.state.linked
                    && let Some((file, line)) = self.locations.resolve(self.state.module, point, inlined_at)
                    && let Ok(file) = u16::try_from(bindings.first_file() + file)
                {
                    (self.ir.location.source_file, self.ir.location.source_line) = (file, line);
                }
            }
            Statement::BranchTargets(name, labels) => self.branch_targets(name, &labels, at)?,
            Statement::CallTargets(name, functions) => {
                self.state.summary.calls_indirectly |= self.state.skims;
                let prototypes: Option<Vec<_>> = functions.iter().map(|name| self.prototype_of(name)).collect();
                let prototype = prototypes.and_then(|mut prototypes| prototypes.pop());
                let prototype = prototype.ok_or_else(|| Rejection::invalid(at.offset, "call targets are functions"))?;
                self.state.scopes.declare(name, None, Named::Prototype(prototype), at.offset)?;
            }
            Statement::CallPrototype(name, signature) => {
                self.state.summary.calls_indirectly |= self.state.skims;
                scopes.declare(name, None, Named::Prototype(Prototype::of(&signature)), at.offset)?;
            }
            Statement::Pragma => {}
        }
        Ok(true)
    }

    fn prototype_of(&self, name: &str) -> Option<Prototype> {
        Some(self.state.symbol(self.state.find_symbol(name)?).as_function()?.prototype.clone())
    }

    fn branch_targets(&mut self, name: &'t str, labels: &[(&str, Option<u32>)], at: Position) -> Result<()> {
        let mut blocks = Vec::new();
        for &(label, count) in labels {
            self.count(count.unwrap_or(1) as usize, at)?;
            let mut find = |label: &str| self.state.scopes.label(label, at.offset, self.ir.function);
            match count {
                None => blocks.push(find(label)),
                Some(count) => blocks.extend((0..count).map(|index| find(&format!("{label}{index}")))),
            }
        }
        self.state.scopes.declare(name, None, Named::BranchTargets(blocks.into()), at.offset).map(drop)
    }

    fn instruction(&mut self, instruction: &InstructionSyntax<'t>, at: Position) -> Result<()> {
        self.count(1, at)?;
        self.ir.location.ptx_line = at.line;
        let (start, blocks_before) = (self.ir.block, self.ir.function.blocks.len());
        let outcome =
            Context::run(&mut self.ir, self.state, instruction, at.offset, |cx| cx.guarded(instructions::lower));
        if self.state.linked.is_none() {
            // A check has no use for the code, and would hold all of a large function's in memory.
            self.ir.function[self.ir.block].instructions.clear();
            if self.ir.block != start {
                self.ir.function[start].instructions = Vec::new();
                self.ir.function.blocks[blocks_before..].fill_with(Block::default);
            }
        }
        let Err(rejection) = outcome else { return Ok(()) };
        let Some(what) = rejection.unsupported_feature() else { return Err(rejection) };
        self.state.summary.unsupported.get_or_insert_with(|| Unsupported { what: what.into(), line: at.line });
        Ok(())
    }

    fn count(&mut self, statements: usize, at: Position) -> Result<()> {
        self.statements += statements;
        self.check_limits(0, at)
    }

    fn check_limits(&self, statements_ahead: usize, at: Position) -> Result<()> {
        let exceeded = if self.statements + statements_ahead > limits::STATEMENTS {
            (limits::STATEMENTS, "statements")
        } else if self.state.linked.is_none() && self.state.register_count() > limits::REGISTERS {
            (limits::REGISTERS, "registers")
        } else {
            return Ok(());
        };
        Err(Rejection::invalid(at.offset, format!("a function may have at most {} {}", exceeded.0, exceeded.1)))
    }
}
