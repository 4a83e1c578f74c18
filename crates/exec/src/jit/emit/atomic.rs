//! Atomic operations at places that are known to be valid. One thread runs a whole block, so those on shared memory
//! need no lock.

use cardless_ptx::ir::{AtomicOp, BinaryOp};

use super::Emitter;
use super::transfer::Pattern;
use crate::jit::llvm::text::{Memory, Place, Ty, Value};

impl Emitter<'_, '_> {
    pub(super) fn atomic(
        &mut self,
        place: Place,
        pattern: Pattern,
        op: AtomicOp,
        operands: &[Value],
        is_read: bool,
    ) -> Option<Value> {
        let element = operands[0].ty.scalar();
        let result = is_read.then_some(element.times(self.width));
        let is_private = place.memory == Memory::Shared;
        let Pattern::Spread { indices, scale } = pattern else {
            return self.atomic_at_one_place(place, op, operands, result);
        };
        self.for_each_lane(&[&[indices], operands].concat(), result, |this, _, inputs| {
            let place = Place { is_volatile: false, ..this.further(place, inputs[0], scale) };
            match locked_name(op) {
                Some(name) if !is_private => Some(this.locked(name, place, inputs[1])),
                _ => Some(this.update(place, element, |this, old| this.combine(op, old, &inputs[1..]))),
            }
        })
    }

    /// The whole group's updates become one, which is what keeps a contended counter fast.
    fn atomic_at_one_place(
        &mut self,
        place: Place,
        op: AtomicOp,
        operands: &[Value],
        result: Option<Ty>,
    ) -> Option<Value> {
        let element = operands[0].ty.scalar();
        if let (AtomicOp::Binary(binary), Some(name), None) = (op, locked_name(op), result) {
            let values = self.out.splat(operands[0], self.width);
            let total = self.reduce(binary, values);
            match place.memory {
                Memory::Shared => self.update(place, element, |this, old| this.binary(binary, old, total)),
                _ => self.locked(name, place, total),
            };
            return None;
        }
        let mut olds = None;
        self.update(place, element, |this, old| {
            let running = this.out.variable(element);
            this.out.set(running, old);
            olds = this.for_each_lane(operands, result, |this, _, inputs| {
                let old = this.out.get(running);
                let new = this.combine(op, old, inputs);
                this.out.set(running, new);
                Some(old)
            });
            this.out.get(running)
        });
        olds
    }

    fn locked(&mut self, name: &str, place: Place, value: Value) -> Value {
        self.out.value(value.ty, format_args!("atomicrmw {name} {}, {value} seq_cst", place.pointer))
    }

    /// Replaces a value with what `change` makes of it, at once, and returns the old one.
    fn update(&mut self, place: Place, ty: Ty, change: impl FnOnce(&mut Self, Value) -> Value) -> Value {
        if place.memory == Memory::Shared {
            let old = self.out.load(ty, place);
            let new = change(self, old);
            self.out.store(new, place);
            return old;
        }
        let again = self.out.label();
        self.out.go_on_in(again);
        let old = self.out.load(ty, Place { is_volatile: true, ..place });
        let new = change(self, old);
        let pair = self.out.value(ty, format_args!("cmpxchg {}, {old}, {new} seq_cst seq_cst", place.pointer));
        let name = pair.name();
        let succeeded = self.out.value(Ty::I1, format_args!("extractvalue {{{ty}, i1}} {name}, 1"));
        self.out.expect(succeeded, again);
        old
    }

    /// What [`AtomicOp::apply`] gives.
    fn combine(&mut self, op: AtomicOp, old: Value, operands: &[Value]) -> Value {
        let value = operands[0];
        match op {
            AtomicOp::Binary(BinaryOp::FloatAdd) => {
                let sum = self.binary(BinaryOp::FloatAdd, old, value);
                self.with_exact_nans(sum)
            }
            AtomicOp::Binary(op) => self.binary(op, old, value),
            AtomicOp::FlushingAdd => {
                let (old, value) = (self.flush(old), self.flush(value));
                let sum = self.combine(AtomicOp::Binary(BinaryOp::FloatAdd), old, &[value]);
                self.flush(sum)
            }
            AtomicOp::Exchange => value,
            AtomicOp::CompareExchange => {
                let matches = self.out.compare("icmp eq", old, operands[1]);
                self.out.select(matches, value, old)
            }
            AtomicOp::Increment => {
                let (wraps, next) = (self.out.compare("icmp uge", old, value), self.out.binary_with("add", old, 1));
                self.out.select(wraps, old.ty.constant(0), next)
            }
            // Zero less one is above every limit but the greatest, for which the two choices are the same.
            AtomicOp::Decrement => {
                let previous = self.out.binary_with("sub", old, 1);
                self.binary(BinaryOp::MinUnsigned, previous, value)
            }
            AtomicOp::Rare(_) | AtomicOp::SignallingAdd => unreachable!("a rare atomic is called out"),
        }
    }
}

fn locked_name(op: AtomicOp) -> Option<&'static str> {
    Some(match op {
        AtomicOp::Binary(BinaryOp::Add) => "add",
        AtomicOp::Binary(BinaryOp::And) => "and",
        AtomicOp::Binary(BinaryOp::Or) => "or",
        AtomicOp::Binary(BinaryOp::Xor) => "xor",
        AtomicOp::Binary(BinaryOp::MinSigned) => "min",
        AtomicOp::Binary(BinaryOp::MaxSigned) => "max",
        AtomicOp::Binary(BinaryOp::MinUnsigned) => "umin",
        AtomicOp::Binary(BinaryOp::MaxUnsigned) => "umax",
        AtomicOp::Exchange => "xchg",
        _ => return None,
    })
}
