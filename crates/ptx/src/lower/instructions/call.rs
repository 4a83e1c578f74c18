//! Calls: direct, through a pointer, and to the driver's services.

use crate::error::Result;
use crate::ir::{self, BinaryOp, Builder, Function, Op, Operand, Service, Terminator, UnaryOp, window};
use crate::lower::operands::Fit;
use crate::lower::parameters::word_count;
use crate::lower::scope::{Key, Named, Role};
use crate::lower::{Callee, Context};
use crate::module::{Prototype, SymbolId};
use crate::syntax::{self, OperandKind, Shape, Type};

enum Target {
    Named(SymbolId),
    Pointer(Operand),
}

pub(super) fn lower(cx: &mut Context) -> Result<()> {
    cx.take("uni");
    let mut next = 0;
    let results = list(cx, &mut next)?;
    let callee = cx.operand(next)?;
    next += 1;
    let arguments = list(cx, &mut next)?;
    let (target, prototype) = target(cx, callee, next)?;
    if (results.len(), arguments.len()) != (prototype.results.len(), prototype.parameters.len()) {
        let (takes, returns) = (prototype.parameters.len(), prototype.results.len());
        return Err(cx.error_at(callee.offset, format!("this function takes {takes} values and returns {returns}")));
    }

    let mut words = Vec::new();
    for (argument, formal) in arguments.iter().zip(&*prototype.parameters) {
        words.extend(pass(cx, argument, formal)?);
    }
    let mut receivers = Vec::new();
    for (result, formal) in results.iter().zip(&*prototype.results) {
        receivers.push(if result.is_sink() {
            (None, *formal)
        } else {
            holder(cx, result, formal).map(|(key, shape)| (Some(key), shape))?
        });
    }
    let Some((bindings, _)) = cx.state.linked else { return Ok(()) };

    let count = receivers.iter().map(|(_, shape)| word_count(shape) as usize).sum();
    let mut returned = match target {
        Target::Pointer(pointer) => {
            cx.values(Op::CallIndirect, ir::Type::B32, count, &[&[pointer], &words[..]].concat()).to_vec()
        }
        Target::Named(symbol) => match bindings.callee(symbol) {
            Callee::Function { id, returns } => {
                cx.values(Op::Call(id), ir::Type::B32, if returns { count } else { 0 }, &words).to_vec()
            }
            Callee::Service(Service::AssertFail) => {
                call_service(cx, Service::AssertFail, &words);
                cx.end_block(|_| Terminator::Exit);
                Vec::new()
            }
            Callee::Service(service) => call_service(cx, service, &words),
        },
    };
    returned.resize(count, Operand::b32(0));
    let mut rest = &returned[..];
    for (key, shape) in receivers {
        let words;
        (words, rest) = rest.split_at(word_count(&shape) as usize);
        if let Some(key) = key {
            cx.assign_words(key, &shape, words);
        }
    }
    Ok(())
}

/// The list in parentheses at operand `next`, if there is one.
fn list<'a, 't>(cx: &mut Context<'a, 't>, next: &mut usize) -> Result<&'a [syntax::Operand<'t>]> {
    let Some(OperandKind::List(items)) = cx.instruction.operands.get(*next).map(|it| &it.kind) else { return Ok(&[]) };
    cx.operand(*next)?;
    *next += 1;
    Ok(items)
}

fn target<'t>(cx: &mut Context<'_, 't>, callee: &syntax::Operand<'t>, last: usize) -> Result<(Target, Prototype)> {
    let name = callee.bare_name().ok_or_else(|| cx.error_at(callee.offset, "this must be a function or a register"))?;
    if !cx.is_register(name) {
        let symbol = cx.state.find_symbol(name);
        let function = symbol.and_then(|id| cx.state.symbol(id).as_function()).filter(|it| it.tuning.is_none());
        let (Some(symbol), Some(function)) = (symbol, function) else {
            return Err(cx.wrong_name(name, callee.offset, "a device function"));
        };
        let (prototype, line) = (function.prototype.clone(), cx.location.ptx_line);
        cx.state.note_use(symbol, line);
        return Ok((Target::Named(symbol), prototype));
    }
    let (mut pointer, _) = cx.integer_register(name, callee.offset)?;
    if cx.type_of(pointer) == ir::Type::B32 {
        pointer = cx.binary(BinaryOp::Join, pointer, Operand::b32((window::FUNCTION >> 32) as u32));
    }
    cx.state.summary.calls_indirectly = true;
    let described_by = cx.operand(last)?;
    let prototype = described_by.bare_name().and_then(|name| pointee_prototype(cx, name));
    let cause = "this must be a `.callprototype`, `.calltargets` or table of functions that comes before here";
    Ok((Target::Pointer(pointer), prototype.ok_or_else(|| cx.error_at(described_by.offset, cause))?))
}

fn pointee_prototype(cx: &Context, name: &str) -> Option<Prototype> {
    if let Some(Named::Prototype(prototype)) = cx.state.scopes.find(name).map(|key| cx.state.scopes.get(key)) {
        return Some(prototype.clone());
    }
    let &(_, first) = cx.state.symbol(cx.state.find_symbol(name)?).as_variable()?.addresses.first()?;
    Some(cx.state.symbol(first).as_function()?.prototype.clone())
}

/// The register or `.param` variable that `operand` names, if it suits `formal`.
fn holder<'t>(cx: &mut Context<'_, 't>, operand: &syntax::Operand<'t>, formal: &Shape) -> Result<(Key, Shape)> {
    let name = operand.bare_name().ok_or_else(|| cx.error_at(operand.offset, "this must be a register or a .param"))?;
    let (key, shape) = match cx.state.scopes.find(name).map(|key| (key, cx.state.scopes.get(key))) {
        Some((key, &(Named::Register(shape) | Named::Parameter { shape, role: Role::Argument, .. }))) => (key, shape),
        _ => return Err(cx.wrong_name(name, operand.offset, "a register, or a .param declared in this body")),
    };
    let same_size = shape.bytes == formal.bytes || formal.bytes == 0;
    if !same_size || shape.is_array != formal.is_array || !(shape.is_array || Fit::Exact.admits(shape.ty, formal.ty)) {
        let array = if formal.is_array { "an array of " } else { "" };
        let cause =
            format!("`{name}` does not match the function's parameter: {array}{}, {} bytes", formal.ty, formal.bytes);
        return Err(cx.error_at(operand.offset, cause));
    }
    cx.state.count_argument_bytes(shape.bytes, operand.offset)?;
    Ok((key, shape))
}

fn pass<'t>(cx: &mut Context<'_, 't>, argument: &syntax::Operand<'t>, formal: &Shape) -> Result<Vec<Operand>> {
    if argument.bare_name().is_some() {
        let (key, _) = holder(cx, argument, formal)?;
        return Ok(if cx.state.linked.is_some() { cx.words_of(key) } else { Vec::new() });
    }
    if formal.is_array || formal.vector > 1 || formal.ty == Type::B128 {
        return Err(cx.error_at(argument.offset, "this must be a register or a .param"));
    }
    let value = cx.read(argument, formal.ty, Fit::Exact)?;
    Ok(cx.join_words(formal.ty, &[value]))
}

/// The types that a service takes, and the one that it returns.
fn service_types(service: Service) -> (&'static [ir::Type], Option<ir::Type>) {
    use ir::Type::{B32, B64};
    match service {
        Service::Printf => (&[B64, B64], Some(B32)),
        Service::Malloc => (&[B64, B64], Some(B64)),
        Service::NextReplica => (&[B64], Some(B64)),
        Service::Runtime => (&[B64; 4], Some(B64)),
        Service::Free => (&[B64], None),
        Service::AssertFail => (&[B64, B64, B32, B64], None),
    }
}

/// Takes and returns words, as a function does.
fn call_service(ir: &mut Builder, service: Service, words: &[Operand]) -> Vec<Operand> {
    let (parameters, result) = service_types(service);
    let mut words = words.iter().copied();
    let mut next = || words.next().unwrap_or(Operand::b32(0));
    let operand = |&ty| if ty == ir::Type::B64 { ir.binary(BinaryOp::Join, next(), next()) } else { next() };
    let operands: Vec<_> = parameters.iter().map(operand).collect();
    let Some(ty) = result else {
        ir.push(Op::Service(service), &[], &operands);
        return Vec::new();
    };
    let value = ir.value(Op::Service(service), ty, &operands);
    if ty == ir::Type::B32 {
        vec![value]
    } else {
        [UnaryOp::Low, UnaryOp::High].map(|half| ir.unary(half, value)).into()
    }
}

/// A function for a pointer to a service to lead to.
pub(crate) fn service_wrapper(name: &str, service: Service) -> Function {
    let mut function = Function { name: name.into(), ..Function::default() };
    let word_count: u32 = service_types(service).0.iter().map(|ty| ty.bits() / 32).sum();
    function.parameters = (0..word_count).map(|_| function.new_register(ir::Type::B32)).collect();
    let words: Vec<_> = function.parameters.iter().map(|&word| word.into()).collect();
    let entry = function.new_block();
    let results = call_service(&mut Builder::new(&mut function, entry), service, &words);
    function[entry].terminator =
        if service == Service::AssertFail { Terminator::Exit } else { Terminator::Return(results) };
    function
}
