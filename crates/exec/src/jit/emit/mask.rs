//! Sets of lanes. With AVX2 a mask is a vector of words that are all ones or all zeros, because LLVM would pack a
//! vector of bits into bytes wherever it crosses a block.

use super::Emitter;
use crate::jit::llvm::text::{Memory, Ty, Value};

#[derive(Clone, Copy, Debug)]
pub(super) enum Mask {
    All,
    /// `bits` is the same set as an `i32`, where that is at hand.
    Some {
        vector: Value,
        bits: Option<Value>,
    },
}

impl Mask {
    pub(super) fn of(vector: Value) -> Self {
        Self::Some { vector, bits: None }
    }
}

impl Emitter<'_, '_> {
    pub(super) fn mask_ty(&self) -> Ty {
        Ty::int(if self.module.target.has_mask_registers() { 1 } else { 32 }).times(self.width)
    }

    /// From what a comparison gives to how a predicate is held.
    pub(super) fn as_predicate(&mut self, condition: Value) -> Value {
        if condition.ty.is_vector() { self.out.cast("sext", condition, self.mask_ty()) } else { condition }
    }

    /// From how a predicate is held to what a select takes.
    pub(super) fn as_condition(&mut self, predicate: Value) -> Value {
        if predicate.ty.bits() == 1 { predicate } else { self.out.compare_with("icmp slt", predicate, 0) }
    }

    pub(super) fn mask_vector(&self, mask: Mask) -> Value {
        match mask {
            Mask::All => self.mask_ty().constant(u64::MAX),
            Mask::Some { vector, .. } => vector,
        }
    }

    pub(super) fn mask_from_bits(&mut self, bits: Value) -> Mask {
        let condition = if self.module.target.has_mask_registers() {
            let narrow = self.out.resize(bits, self.width);
            self.out.cast("bitcast", narrow, Ty::I1.times(self.width))
        } else {
            let same = self.out.splat(bits, self.width);
            let own = self.out.lanes_of(same.ty, (0..self.width).map(|lane| 1 << lane));
            let picked = self.out.binary("and", same, own);
            self.out.compare("icmp eq", picked, own)
        };
        Mask::Some { vector: self.as_predicate(condition), bits: Some(bits) }
    }

    pub(super) fn bits(&mut self, mask: Mask) -> Value {
        match mask {
            Mask::All => Ty::I32.constant(u64::MAX >> (64 - self.width)),
            Mask::Some { bits: Some(bits), .. } => bits,
            Mask::Some { vector, .. } => {
                let bits = self.sign_bits(vector);
                self.out.resize(bits, 32)
            }
        }
    }

    fn sign_bits(&mut self, vector: Value) -> Value {
        let condition = self.as_condition(vector);
        self.out.cast("bitcast", condition, Ty::int(vector.ty.lanes))
    }

    /// Combines a mask's registers first, so that only one is moved to the scalar side.
    fn folded_bits(&mut self, op: &str, vector: Value) -> Value {
        let lanes = if vector.ty.bits() == 1 { self.width } else { self.module.target.vector_bits() / 32 };
        let pieces = self.out.pieces(vector, lanes);
        let folded = pieces[1..].iter().fold(pieces[0], |folded, &piece| self.out.binary(op, folded, piece));
        self.sign_bits(folded)
    }

    pub(super) fn any(&mut self, predicate: Value) -> Value {
        let bits = self.folded_bits("or", predicate);
        self.out.compare_with("icmp ne", bits, 0)
    }

    pub(super) fn is_full(&mut self, mask: Mask) -> Value {
        if let Mask::Some { vector, bits: None } = mask {
            let bits = self.folded_bits("and", vector);
            return self.out.compare_with("icmp eq", bits, u64::MAX);
        }
        let (bits, all) = (self.bits(mask), self.bits(Mask::All));
        self.out.compare("icmp eq", bits, all)
    }

    /// The active lanes in which a predicate holds.
    pub(super) fn among_active(&mut self, predicate: Value) -> Value {
        match self.mask {
            Mask::All => predicate,
            Mask::Some { vector, .. } => self.out.binary("and", vector, predicate),
        }
    }

    /// Whether a comparison's result holds in no active lane.
    pub(super) fn never(&mut self, condition: Value) -> Value {
        let predicate = self.as_predicate(condition);
        let active = self.among_active(predicate);
        let any = self.any(active);
        self.out.not(any)
    }

    /// `new` in the lanes of `mask`, and `old` in the others.
    pub(super) fn blend(&mut self, mask: Mask, new: Value, old: Value) -> Value {
        let Mask::Some { vector, .. } = mask else { return new };
        let condition = self.as_condition(vector);
        self.out.select(condition, new, old)
    }

    /// Runs `body` for each active lane, lowest first, with its number and that lane of each of `inputs`, which may be scalars.
    /// What it returns is collected into a vector of type `result`.
    pub(super) fn for_each_lane(
        &mut self,
        inputs: &[Value],
        result: Option<Ty>,
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Option<Value>,
    ) -> Option<Value> {
        let spilled: Vec<Value> = inputs.iter().map(|&input| self.spill(input)).collect();
        let collected = result.map(|ty| self.out.variable(ty));
        collected.inspect(|variable| self.out.set(*variable, variable.ty.constant(0)));
        let (remaining, all) = (self.out.variable(Ty::I32), self.bits(self.mask));
        self.out.set(remaining, all);
        let (again, done) = (self.out.label(), self.out.label());
        self.out.go_on_in(again);
        let bits = self.out.get(remaining);
        let lane = self.out.intrinsic("cttz", Ty::I32, &[bits, Ty::I1.constant(1)]);
        let lane = self.out.resize(lane, 64);
        let elements = inputs.iter().zip(spilled).map(|(input, spilled)| match input.ty.is_vector() {
            true => self.spilled_lane(spilled, input.ty, lane),
            false => *input,
        });
        let elements: Vec<Value> = elements.collect();
        if let (Some(value), Some(collected)) = (body(self, lane, &elements), collected) {
            let pointer = self.out.offset(collected.pointer, lane, value.ty.bits() / 8);
            self.out.store(value, Memory::Stack.at(pointer));
        }
        let below = self.out.binary_with("sub", bits, 1);
        let rest = self.out.binary("and", bits, below);
        self.out.set(remaining, rest);
        let more = self.out.compare_with("icmp ne", rest, 0);
        self.out.only_if(more, done);
        self.out.jump(again);
        self.out.enter(done);
        collected.map(|collected| self.out.get(collected))
    }

    /// A pointer to a copy of a vector on the stack. A scalar is left as it is.
    pub(super) fn spill(&mut self, value: Value) -> Value {
        if !value.ty.is_vector() {
            return value;
        }
        let copy = self.out.variable(value.ty);
        self.out.set(copy, value);
        copy.pointer
    }

    pub(super) fn spilled_lane(&mut self, spilled: Value, ty: Ty, lane: Value) -> Value {
        let pointer = self.out.offset(spilled, lane, ty.bits() / 8);
        self.out.load(ty.scalar(), Memory::Stack.at(pointer))
    }
}
