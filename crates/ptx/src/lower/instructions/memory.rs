//! Loads, stores and the stack.

use smallvec::SmallVec;

use crate::error::Result;
use crate::ir::{self, Access, BinaryOp, Op, Operand, Order, Register, Relation, Scope, Terminator, UnaryOp};
use crate::limits;
use crate::lower::Context;
use crate::lower::address::Address;
use crate::lower::operands::{Fit, Values};
use crate::lower::scope::{Key, Named, Role};
use crate::lower::state::storage;
use crate::syntax::Type::{self, *};
use crate::syntax::{OperandKind, Shape, Space};

const MOVABLE: &[Type] = &[B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];
const EVICTION: &[&str] =
    &["L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"];
pub(super) const PREFETCH_SIZES: &[&str] = &["L2::64B", "L2::128B", "L2::256B"];
pub(super) const SCOPES: &[(&str, Scope)] =
    &[("cta", Scope::Block), ("cluster", Scope::Cluster), ("gpu", Scope::Device), ("sys", Scope::System)];

impl Address {
    pub(super) fn access(self, bytes: u32, order: Order, scope: Scope) -> Access {
        Access { order, scope, ..Access::weak(self.space, bytes as u8, self.offset) }
    }
}

/// `.L2::cache_hint` and the policy at operand `index`, which only steer a cache.
pub(super) fn cache_policy(cx: &mut Context, index: usize) -> Result<()> {
    if cx.take("L2::cache_hint") {
        cx.source(index, U64)?;
    }
    Ok(())
}

/// What `ld` and `st` have in common.
struct Transfer {
    space: Option<Space>,
    ty: Type,
    count: usize,
    order: Order,
    scope: Scope,
    skips_cache: bool,
}

impl Transfer {
    /// `one_way` is the order that only loads, or only stores, can have. `cache_operators` likewise.
    fn take(cx: &mut Context, one_way: (&str, Order), cache_operators: &[&str]) -> Result<Self> {
        let (ty, space) = (cx.take_type(MOVABLE)?, cx.take_space());
        let count = cx.take_one(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
        if ty.bits() as usize * count > 128 || count == 8 {
            cx.needs(100, (8, 8))?;
            if ty.bits() as usize * count != 256 || ty == B128 || !matches!(space, None | Some(Space::Global)) {
                return Err(cx.error("the widest vector is 256 bits of words or double words, in global memory"));
            }
            cx.take_any(&["L2::evict_normal", "L2::evict_first", "L2::evict_last"]);
        }
        let mut transfer = Self { space, ty, count, order: Order::Weak, scope: Scope::Device, skips_cache: false };
        if cx.is_spelled_out() {
            return Ok(transfer);
        }
        let in_global = matches!(space, None | Some(Space::Global));
        let mut may_hint = in_global && cx.opcode() != "ldu";
        let mut has_operator = false;
        if let Some(order) = cx.take_one(&[("relaxed", Order::Relaxed), one_way]) {
            cx.needs(70, (6, 0))?;
            (transfer.order, transfer.scope) = (order, cx.require_one(SCOPES)?);
            if in_global && transfer.scope == Scope::System && cx.take("mmio") {
                cx.needs(70, if order == Order::Relaxed { (8, 2) } else { (9, 3) })?;
                may_hint = false;
            }
        } else if cx.take("volatile") {
            (transfer.order, transfer.scope) = (Order::Volatile, Scope::System);
        } else if cx.opcode() != "ldu" {
            // Older CUB passes a value and its flag between blocks in this form, and counts on it staying whole.
            if in_global && cx.has("cg") && !cx.has("nc") && (ty, count) == (Type::U64, 2) {
                transfer.order = Order::Relaxed;
            }
            transfer.skips_cache = !cx.has("nc") && (cx.has("cg") || cx.has("cv"));
            let _ = cx.has("nc") || cx.take("weak");
            has_operator = cx.take_any(cache_operators);
        }
        if transfer.order == Order::Volatile && space == Some(Space::Local) {
            cx.needs(0, (9, 1))?;
        } else if transfer.order != Order::Weak && !(in_global || space == Some(Space::Shared)) {
            return Err(cx.error("an ordered or volatile access is to .global, .shared or a generic address"));
        }
        let _ = may_hint && cx.opcode() == "ld" && cx.take_any(PREFETCH_SIZES);
        if may_hint && transfer.order != Order::Volatile {
            let _ = has_operator || cx.take_any(EVICTION);
            cache_policy(cx, 2)?;
        }
        Ok(transfer)
    }

    /// A `.b128` moves as two halves.
    fn element_bytes(&self) -> u32 {
        self.ty.bytes().min(8)
    }

    fn element_count(&self) -> usize {
        if self.ty == B128 { 2 } else { self.count }
    }

    fn starts(&self, first: u32) -> impl Iterator<Item = u32> + use<> {
        (first..).step_by(self.element_bytes() as usize).take(self.element_count())
    }

    /// Loads `results` or stores `values`. An access of 256 bits is made in two halves, since the engines move at most
    /// 128 at once. Only if it is misaligned is it tried whole, to fault.
    fn append(&self, cx: &mut Context, address: Address, results: &[Register], values: &[Operand]) {
        let append = |cx: &mut Context, base, results: &[Register], values: &[Operand]| {
            let access = Access {
                skips_cache: self.skips_cache,
                ..address.access(self.element_bytes(), self.order, self.scope)
            };
            let op = if values.is_empty() { Op::Load(access) } else { Op::Store(access) };
            cx.push(op, results, &std::iter::once(base).chain(values.iter().copied()).collect::<Values>());
        };
        if self.ty.bytes() as usize * self.count <= 16 {
            return append(cx, address.base, results, values);
        }
        let start = cx.plus(address.base, address.offset.into());
        let excess = cx.truncate(start, 5);
        let condition = cx.compare_with(Relation::NotEqual, excess, 0);
        let (then, otherwise) = (cx.function.new_block(), cx.function.new_block());
        cx.finish_block(Terminator::Branch { condition, then, otherwise }, then);
        append(cx, address.base, results, values);
        cx.finish_block(Terminator::Jump(otherwise), otherwise);
        let (results, values) = (results.split_at(results.len() / 2), values.split_at(values.len() / 2));
        let further = cx.plus(address.base, 16);
        append(cx, address.base, results.0, values.0);
        append(cx, further, results.1, values.1);
    }

    /// The parameter, held in registers, that operand `index` names, and the byte at which the access starts.
    fn parameter(&self, cx: &mut Context, index: usize, forbidden: Role) -> Result<Option<(Key, Shape, u32)>> {
        if self.space != Some(Space::Param) {
            return Ok(None);
        }
        let operand = cx.operand(index)?;
        let (name, start, in_elements) = match operand.kind {
            OperandKind::Address { base: Some(name), displacement } => (name, displacement, false),
            OperandKind::Element { array, index: None, addend } => (array, addend, true),
            _ => return Ok(None),
        };
        let Some(key) = cx.state.scopes.find(name) else { return Ok(None) };
        let (shape, role, in_registers) = match *cx.state.scopes.get(key) {
            Named::Parameter { shape, role, frame_offset, .. } => (shape, role, frame_offset.is_none()),
            Named::KernelParameter { shape, .. } => (shape, Role::Input, false),
            _ => return Ok(None),
        };
        if role == forbidden {
            let cause = if role == Role::Input {
                "is an input, and cannot be written"
            } else {
                "is a result, and cannot be read"
            };
            return Err(cx.error_at(operand.offset, format!("`{name}` {cause}")));
        }
        // What lies outside a parameter is never passed, so any place far beyond it will do.
        let start = start.saturating_mul(if in_elements { shape.element_bytes().into() } else { 1 });
        Ok(in_registers.then_some((key, shape, (start as u64).min(limits::ARGUMENT_BYTES) as u32)))
    }
}

pub(super) fn load(cx: &mut Context) -> Result<()> {
    let is_uniform = cx.opcode() == "ldu";
    let operators = &["ca", "cg", "cs", "lu", "cv"][..if cx.has("nc") { 3 } else { 5 }];
    let mut transfer = Transfer::take(cx, ("acquire", Order::Acquire), operators)?;
    let in_global = matches!(transfer.space, None | Some(Space::Global));
    if is_uniform && !(in_global && transfer.order == Order::Weak) {
        return Err(cx.error("it is a plain load from .global or a generic address"));
    }
    let never_written =
        transfer.space == Some(Space::Global) && transfer.order == Order::Weak && !is_uniform && cx.take("nc");
    if never_written || transfer.space == Some(Space::Const) {
        transfer.order = Order::ReadOnly;
    }
    let bytes = transfer.element_bytes();
    let values: Values = if let Some((key, shape, start)) = transfer.parameter(cx, 1, Role::Result)? {
        transfer.starts(start).map(|start| cx.load_parameter(key, shape, start, bytes)).collect()
    } else {
        let address = cx.address(1, transfer.space)?;
        let new_register = |_| cx.function.new_register(storage(transfer.ty));
        let results: SmallVec<[_; 8]> = (0..transfer.element_count()).map(new_register).collect();
        transfer.append(cx, address, &results, &[]);
        results.into_iter().map(Operand::from).collect()
    };
    let destination = cx.operand(0)?;
    cx.write_elements(destination, transfer.ty, &values, Fit::Wide)
}

pub(super) fn store(cx: &mut Context) -> Result<()> {
    if cx.has("bulk") {
        return clear(cx);
    }
    let transfer = Transfer::take(cx, ("release", Order::Release), &["wb", "cg", "cs", "wt"])?;
    if transfer.space == Some(Space::Const) {
        return Err(cx.error("constant memory cannot be written"));
    }
    let source = cx.operand(1)?;
    if let OperandKind::Vector(elements) = &source.kind
        && transfer.ty.bytes() as usize * transfer.count > 16
        && elements.iter().any(|element| element.is_sink())
    {
        return Err(cx.unsupported());
    }
    let (values, bytes) = (cx.read_vector(source, transfer.ty, transfer.count, Fit::Wide)?, transfer.element_bytes());
    if let Some((key, shape, start)) = transfer.parameter(cx, 0, Role::Input)? {
        transfer
            .starts(start)
            .zip(values)
            .for_each(|(start, value)| cx.store_parameter(key, shape, start, bytes, value));
        return Ok(());
    }
    let address = cx.address(0, transfer.space)?;
    if address.space == ir::Space::Parameter {
        return Err(cx.error("a kernel's parameters cannot be written"));
    }
    transfer.append(cx, address, &[], &values);
    Ok(())
}

/// `st.bulk`, which fills shared memory with zeros.
fn clear(cx: &mut Context) -> Result<()> {
    cx.needs(100, (8, 6))?;
    let _ = (cx.take("bulk"), cx.take("weak"));
    let space = cx.take("shared::cta").then_some(Space::Shared);
    let (address, bytes) = (cx.address(0, space)?, cx.source(1, U64).or_else(|_| cx.source(1, U32))?);
    if cx.immediate(2)? != 0 {
        return Err(cx.error("the value must be 0"));
    }
    let (ty, done) = (address.space.address_type(), cx.function.new_register(address.space.address_type()));
    let bytes = cx.resize(bytes, ty);
    cx.assign(done, Operand::constant(ty, 0));
    let test = cx.end_block(Terminator::Jump);
    let condition = cx.compare(ir::Comparison::Unsigned(Relation::Less), done.into(), bytes);
    let (then, otherwise) = (cx.function.new_block(), cx.function.new_block());
    cx.finish_block(Terminator::Branch { condition, then, otherwise }, then);
    let place = cx.binary(BinaryOp::Add, address.base, done.into());
    cx.store(address.access(8, Order::Weak, Scope::Device), place, Operand::b64(0));
    cx.push(Op::Binary(BinaryOp::Add), &[done], &[done.into(), Operand::constant(ty, 8)]);
    cx.finish_block(Terminator::Jump(test), otherwise);
    Ok(())
}

pub(super) fn stack(cx: &mut Context) -> Result<()> {
    cx.needs(52, (7, 3))?;
    let ty = cx.take_type(&[U32, U64])?;
    if cx.opcode() == "stackrestore" {
        let saved = cx.source(0, ty)?;
        let saved = cx.resize(saved, ir::Type::B32);
        cx.push(Op::SetStackPointer, &[], &[saved]);
        return Ok(());
    }
    let top = cx.value(Op::StackPointer, ir::Type::B32, &[]);
    let result = if cx.opcode() == "alloca" { allocate(cx, ty, top)? } else { top };
    let result = cx.resize(result, storage(ty));
    cx.write(0, ty, result)
}

fn allocate(cx: &mut Context, ty: Type, top: Operand) -> Result<Operand> {
    let alignment = if cx.operand_count() > 2 { cx.immediate(2)? } else { 8 };
    if !(alignment.is_power_of_two() && alignment <= 1 << 23) {
        return Err(cx.error("the alignment is a power of two up to 8388608"));
    }
    let slack = alignment.max(8) - 1;
    let raised = cx.binary_with(BinaryOp::Add, top, slack);
    let start = cx.binary_with(BinaryOp::And, raised, !slack);
    // A size that would wrap the pointer must still overflow the stack.
    let bytes = cx.source(1, ty)?;
    let is_huge = cx.compare_with(Relation::Greater, bytes, 1 << 30);
    let bytes = if ty == U64 { cx.unary(UnaryOp::Low, bytes) } else { bytes };
    let bytes = cx.select(is_huge, Operand::b32(1 << 30), bytes);
    let end = cx.binary(BinaryOp::Add, start, bytes);
    cx.push(Op::SetStackPointer, &[], &[end]);
    Ok(start)
}
