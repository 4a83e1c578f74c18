//! Parameters of device functions, which cross a call as words and otherwise stay in registers.

use super::Context;
use super::operands::Values;
use super::scope::{Key, Named, Role};
use super::state::{allocate, storage};
use crate::error::{Rejection, Result};
use crate::ir::{self, Access, BinaryOp, Operand, Register, UnaryOp};
use crate::program::lay_out_parameters;
use crate::syntax::{Declaration, Shape, Signature, Space, Type};

/// What a function can read of a parameter that it declares as `name[]`.
const OPEN_ARRAY_BYTES: u64 = 1024;

pub(super) fn word_count(shape: &Shape) -> u32 {
    shape.bytes.div_ceil(4) as u32
}

impl<'t> Context<'_, 't> {
    /// Declares the parameters and the results, and returns the latter.
    pub(super) fn enter_function(&mut self, signature: &Signature<'t>) -> Result<Vec<Key>> {
        if self.state.is_kernel {
            let shapes: Vec<Shape> = signature.parameters.iter().map(|declaration| declaration.shape).collect();
            for (declaration, place) in signature.parameters.iter().zip(lay_out_parameters(&shapes).0) {
                let named = Named::KernelParameter { shape: declaration.shape, offset: place.offset };
                self.state.scopes.declare(declaration.name, None, named, declaration.offset)?;
            }
            return Ok(Vec::new());
        }
        let results = signature.results.iter().map(|result| self.declare_formal(result, Role::Result));
        let results = results.collect::<Result<_>>()?;
        for declaration in &signature.parameters {
            let key = self.declare_formal(declaration, Role::Input)?;
            if self.state.linked.is_some() {
                self.receive(key);
            }
        }
        Ok(results)
    }

    fn declare_formal(&mut self, declaration: &Declaration<'t>, role: Role) -> Result<Key> {
        let Declaration { name, offset, mut shape, .. } = *declaration;
        if shape.opaque.is_some() {
            return Err(Rejection::invalid(offset, "only a kernel takes a texture, surface or sampler by its type"));
        }
        if shape.bytes == 0 {
            shape.bytes = OPEN_ARRAY_BYTES;
        }
        self.state.count_argument_bytes(shape.bytes, offset)?;
        let named = if shape.space == Space::Reg {
            Named::Register(shape)
        } else {
            shape.alignment = shape.alignment.max(4);
            let addressed =
                self.state.linked.is_some_and(|(_, checked)| checked.addressed_parameters.contains(&offset));
            let frame_offset = addressed.then(|| allocate(self.function, &shape, 1, offset)).transpose()?;
            Named::Parameter { shape, role, frame_offset, declared_at: offset }
        };
        self.state.scopes.declare(name, None, named, offset)
    }

    /// Makes the next words that the function is called with the value of `key`.
    fn receive(&mut self, key: Key) {
        let (&Named::Register(shape) | &Named::Parameter { shape, .. }) = self.state.scopes.get(key) else { return };
        let words: Vec<Register> = (0..word_count(&shape)).map(|index| self.word(key, shape, index)).collect();
        self.function.parameters.extend(&words);
        let words: Vec<Operand> = words.into_iter().map(Operand::from).collect();
        match *self.state.scopes.get(key) {
            Named::Parameter { frame_offset: Some(start), .. } => {
                let frame = self.in_frame(start);
                for (&word, offset) in words.iter().zip((frame.offset..).step_by(4)) {
                    self.store(Access::weak(ir::Space::Local, 4, offset), frame.base, word);
                }
            }
            Named::Register(_) => self.assign_words(key, &shape, &words),
            _ => {}
        }
    }

    pub(super) fn returned_words(&mut self, results: &[Key]) -> Vec<Operand> {
        let results = if self.state.linked.is_some() { results } else { &[] };
        results.iter().flat_map(|&key| self.words_of(key)).collect()
    }

    /// The register for word `index` of a parameter. For a `.reg` it is a new one, which only carries the value in.
    pub(super) fn word(&mut self, key: Key, shape: Shape, index: u32) -> Register {
        let (state, function) = self.parts();
        match shape.space {
            Space::Reg => function.new_register(ir::Type::B32),
            _ => state.registers(function, (key, index), ir::Type::B32, 1),
        }
    }

    /// The value of a register or a parameter, as a call passes it.
    pub(super) fn words_of(&mut self, key: Key) -> Vec<Operand> {
        match *self.state.scopes.get(key) {
            Named::Parameter { shape, frame_offset: Some(start), .. } => {
                let frame = self.in_frame(start);
                let offsets = (frame.offset..).step_by(4).take(word_count(&shape) as usize);
                offsets.map(|offset| self.load(Access::weak(ir::Space::Local, 4, offset), frame.base)).collect()
            }
            Named::Parameter { shape, .. } => {
                (0..word_count(&shape)).map(|index| self.word(key, shape, index).into()).collect()
            }
            Named::Register(shape) => {
                let values: Values = self.parts_of(key, &shape).map(Operand::from).collect();
                self.join_words(shape.ty, &values)
            }
            _ => Vec::new(),
        }
    }

    fn parts_of(&mut self, key: Key, shape: &Shape) -> impl Iterator<Item = Register> + use<> {
        let first = self.registers_of(key, shape).0;
        (first..first + if shape.ty == Type::B128 { 2 } else { shape.vector.into() }).map(Register)
    }

    /// Values of type `ty`, laid out as in memory.
    pub(super) fn join_words(&mut self, ty: Type, values: &[Operand]) -> Vec<Operand> {
        match storage(ty) {
            ir::Type::Pred => values.iter().map(|&value| self.number_from(value, ir::Type::B32)).collect(),
            ir::Type::B32 => {
                values.chunks(32 / ty.bits() as usize).map(|fields| self.pack(fields, ty.bits())).collect()
            }
            ir::Type::B64 => values
                .iter()
                .flat_map(|&value| [UnaryOp::Low, UnaryOp::High].map(|half| self.unary(half, value)))
                .collect(),
        }
    }

    /// Gives a register, or a parameter that lives in registers, the value that crossed a call as `words`.
    pub(super) fn assign_words(&mut self, key: Key, shape: &Shape, words: &[Operand]) {
        if shape.space == Space::Param {
            for (&word, index) in words.iter().zip(0..) {
                let register = self.word(key, *shape, index);
                self.assign(register, word);
            }
            return;
        }
        let bytes = shape.ty.bytes().clamp(1, 8);
        for (register, index) in self.parts_of(key, shape).zip(0..) {
            let mut value = self.extract(index * bytes, bytes, |_, index| words[index as usize]);
            if shape.ty == Type::Pred {
                value = self.compare_with(ir::Relation::NotEqual, value, 0);
            }
            self.assign(register, value);
        }
    }

    /// `bytes` bytes from `start` on, of the words that `word` gives by index.
    fn extract(&mut self, start: u32, bytes: u32, word: impl Fn(&mut Self, u32) -> Operand + Copy) -> Operand {
        if bytes == 8 {
            let [low, high] = [start, start + 4].map(|start| self.extract(start, 4, word));
            return self.binary(BinaryOp::Join, low, high);
        }
        if start % 4 + bytes > 4 {
            let pieces: Values = (start..start + bytes).map(|start| self.extract(start, 1, word)).collect();
            return self.pack(&pieces, 8);
        }
        let word = word(self, start / 4);
        self.field(word, start % 4 * 8, bytes * 8)
    }

    /// `ld.param` from a parameter that lives in registers.
    pub(super) fn load_parameter(&mut self, key: Key, shape: Shape, start: u32, bytes: u32) -> Operand {
        self.extract(start, bytes, |cx, index| cx.word(key, shape, index).into())
    }

    /// `st.param` to a parameter that lives in registers.
    pub(super) fn store_parameter(&mut self, key: Key, shape: Shape, start: u32, bytes: u32, value: Operand) {
        if bytes == 8 {
            for (half, start) in [(UnaryOp::Low, start), (UnaryOp::High, start + 4)] {
                let half = self.unary(half, value);
                self.store_parameter(key, shape, start, 4, half);
            }
        } else if start % 4 + bytes > 4 {
            for index in 0..bytes {
                let byte = self.field(value, 8 * index, 8);
                self.store_parameter(key, shape, start + index, 1, byte);
            }
        } else {
            let register = self.word(key, shape, start / 4);
            let (old, mut word) = (self.pending_value(register), value);
            if bytes < 4 {
                let (shift, mask) = (u64::from(start % 4 * 8), (1u64 << (8 * bytes)) - 1);
                let kept = self.binary_with(BinaryOp::And, old, !(mask << shift));
                let field = self.truncate(value, 8 * bytes);
                let field = self.binary_with(BinaryOp::ShiftLeft, field, shift);
                word = self.binary(BinaryOp::Or, kept, field);
            }
            self.assign_at_end(register, word);
        }
    }
}
