//! Calls from compiled code to Rust, for whatever is rare, hard, or about to fault.

use std::mem::offset_of;

use cardless_ptx::ir::{BlockId, Instruction, Op, Operand, Type};

use super::Emitter;
use super::mask::Mask;
use super::values::Form;
use crate::jit::arena::{Header, ROW_BYTES, stored_bytes};
use crate::jit::llvm::Target;
use crate::jit::llvm::text::{Memory, Ty, Value, Writer};
use crate::jit::site::{Encoding, Request, Site};

/// Rounds of loops between heartbeats.
pub(super) const TICKS: u64 = 1 << 14;

/// The trampoline saves the registers, so that a call on a cold path costs the hot path nothing. It leaves its result
/// in the header, because LLVM 16 would restore the result's register too.
pub(super) fn define_trampoline(out: &mut Writer, target: Target) {
    let parameters = [(Ty::POINTER, ""), (Ty::I32, ""), (Ty::I32, ""), (Ty::I32, "")];
    let [arena, site, lanes, group] = out.begin(
        "internal preserve_allcc void @callout",
        &parameters,
        &format!("noinline {}", target.trampoline_attributes()),
    )[..] else {
        unreachable!("there are four parameters")
    };
    let field = out.offset(arena, Ty::I64.constant(offset_of!(Header, group) as u64), 1);
    out.store(group, Memory::Rows.at(field));
    let field = out.offset(arena, Ty::I64.constant(offset_of!(Header, callout) as u64), 1);
    let function = out.load(Ty::POINTER, Memory::Fixed.at(field)).name();
    target.before_calling_rust(out);
    let went_well = out.value(Ty::int(8), format_args!("call i8 {function}({arena}, {site}, {lanes})"));
    let field = out.offset(arena, Ty::I64.constant(offset_of!(Header, went_well) as u64), 1);
    out.store(went_well, Memory::Rows.at(field));
    out.statement(format_args!("ret void"));
    out.end();
}

impl Emitter<'_, '_> {
    pub(super) fn call_out(&mut self, instruction: &Instruction) {
        let results = self.request(Request::Perform, instruction);
        instruction.results.iter().zip(results).for_each(|(&register, value)| self.define(register, value));
    }

    /// Returns the instruction's results, unless the request is only to validate it.
    pub(super) fn request(&mut self, request: Request, instruction: &Instruction) -> Vec<Value> {
        let (operands, results) = match request {
            Request::Validate => (&instruction.operands[..1], &[][..]),
            _ => (&instruction.operands[..], &instruction.results[..]),
        };
        let mut row = 0;
        let operands = operands.iter().map(|&operand| self.hand_over(operand, &mut row)).collect();
        let encodings = results.iter().map(|&result| match (self.type_of(result), self.facts(result).is_uniform()) {
            (ty, true) => Encoding::Scalar { ty, stride: 0 },
            (ty, false) => Encoding::Vector(ty),
        });
        let (op, location, elements) = (instruction.op, instruction.location, super::transfer::elements(instruction));
        self.call(Site { request, op, operands, results: encodings.collect(), elements, location });
        let take = |(row, &result)| {
            let pointer = self.row(row);
            self.load_stored(self.type_of(result), !self.facts(result).is_uniform(), Memory::Rows, pointer)
        };
        results.iter().enumerate().map(take).collect()
    }

    /// An ordinary call, since it lies on the hot path.
    pub(super) fn probe(&mut self, instruction: &Instruction) {
        let (mut row, op, location) = (0, instruction.op, instruction.location);
        let operands = instruction.operands.iter().map(|&operand| self.show(operand, &mut row)).collect();
        let (number, lanes, arena, group) = (self.module.sites.len(), self.bits(self.mask), self.arena, self.group);
        self.module.sites.push(Site {
            request: Request::Perform,
            op,
            operands,
            results: Vec::new(),
            elements: 0,
            location,
        });
        let function = self.fixed(Ty::POINTER, offset_of!(Header, probe)).name();
        self.module.target.before_calling_rust(self.out);
        let status =
            self.out.value(Ty::int(8), format_args!("call i8 {function}({arena}, i32 {number}, {lanes}, {group})"));
        let goes_on = self.out.resize(status, 1);
        self.out.expect(goes_on, self.fault);
    }

    pub(super) fn call(&mut self, site: Site) {
        let (number, lanes, arena, group) = (self.module.sites.len(), self.bits(self.mask), self.arena, self.group);
        self.module.sites.push(site);
        self.out.statement(format_args!("call preserve_allcc void @callout({arena}, i32 {number}, {lanes}, {group})"));
        let field = self.in_arena(offset_of!(Header, went_well));
        let status = self.out.load(Ty::int(8), Memory::Rows.at(field));
        let went_well = self.out.resize(status, 1);
        self.out.expect(went_well, self.fault);
    }

    fn row(&mut self, row: usize) -> Value {
        self.in_arena(self.module.map.rows + ROW_BYTES * row)
    }

    /// Observers take 64-bit lanes, which vectors make faster than Rust could.
    fn show(&mut self, operand: Operand, row: &mut usize) -> Encoding {
        if self.facts(operand).shape.stride().is_some() {
            return self.hand_over(operand, row);
        }
        let (value, pointer) = (self.exact(operand, true), self.row(*row));
        *row += 1;
        let (value, encoding) = match self.type_of(operand) {
            Type::Pred => (self.bits(Mask::of(value)), Encoding::Truths),
            _ => (self.out.resize(value, 64), Encoding::Vector(Type::B64)),
        };
        self.out.store(value, Memory::Rows.at(pointer));
        encoding
    }

    fn hand_over(&mut self, operand: Operand, row: &mut usize) -> Encoding {
        let (ty, pointer) = (self.type_of(operand), self.row(*row));
        *row += 1;
        if let Form::Indexed(indexed) = self.form(operand) {
            self.out.store(indexed.base, Memory::Rows.at(pointer));
            let index = Box::new(self.hand_over(indexed.index, row));
            return Encoding::Indexed { index, scale: indexed.scale, signed: indexed.signed };
        }
        let stride = self.facts(operand).shape.stride();
        let value = self.exact(operand, stride.is_none());
        let value = self.as_stored(value);
        self.out.store(value, Memory::Rows.at(pointer));
        stride.map_or(Encoding::Vector(ty), |stride| Encoding::Scalar { ty, stride })
    }

    /// A predicate is stored as a word of all ones or all zeros.
    pub(super) fn as_stored(&mut self, value: Value) -> Value {
        if value.ty.bits() == 1 { self.out.cast("sext", value, Ty::I32.times(value.ty.lanes)) } else { value }
    }

    pub(super) fn load_stored(&mut self, ty: Type, as_vector: bool, memory: Memory, pointer: Value) -> Value {
        let stored = Ty::int(8 * stored_bytes(ty) as u32).times(if as_vector { self.width } else { 0 });
        let value = self.out.load(stored, memory.at(pointer));
        let held = if as_vector { self.vector_ty(ty) } else { Ty::int(ty.bits()) };
        if held == stored { value } else { self.out.compare_with("icmp ne", value, 0) }
    }

    /// Counts one round of the loop that `header` heads.
    pub(super) fn tick(&mut self, header: BlockId) {
        let before = self.out.get(self.ticks);
        let left = self.out.binary_with("sub", before, 1);
        self.out.set(self.ticks, left);
        let (has_time, beat, done) = (self.out.compare_with("icmp ne", left, 0), self.out.label(), self.out.label());
        self.out.expect(has_time, beat);
        self.out.jump(done);
        self.out.enter(beat);
        let mut body = self.routine.structure.body(header).flat_map(|block| &self.routine.function[block].instructions);
        let location = body.next().map(|instruction| instruction.location).unwrap_or_default();
        let (operands, results) = (Vec::new(), Vec::new());
        self.call(Site { request: Request::Heartbeat, op: Op::Sleep, operands, results, elements: 0, location });
        self.out.set(self.ticks, Ty::I32.constant(TICKS));
        self.out.go_on_in(done);
    }
}
