//! Loads and stores at places that are known to be valid.

use cardless_ptx::ir::{Access, AtomicOp, Instruction, Op, Space};

use cardless_ptx::passes::{Facts, Shape};

use super::Emitter;
use super::gather::Lanes;
use super::mask::Mask;
use crate::jit::llvm::text::{Label, Memory, Place, Ty, Value};

/// A run with wider gaps than this many elements is cheaper to gather.
const WIDEST_RUN: u32 = 4;

/// Where the lanes' accesses are.
#[derive(Clone, Copy)]
pub(super) enum Pattern {
    /// All at the pointer.
    Single,
    /// `stride` bytes apart. The whole run may be read, inactive lanes included.
    Run { stride: u32 },
    /// At `indices * scale`.
    Spread { indices: Value, scale: u32 },
}

/// The results that several paths give for one instruction.
pub(super) struct Paths {
    done: Label,
    arrived: Vec<(Label, Vec<Value>)>,
}

pub(super) fn elements(instruction: &Instruction) -> u32 {
    let count = match instruction.op {
        Op::Load(_) => instruction.results.len(),
        Op::Store(_) => instruction.operands.len() - 1,
        // One of 16 bytes takes two operands.
        Op::Atomic(..) => 1,
        _ => 0,
    };
    count as u32
}

/// The bytes from one element to the next.
fn spacing(access: Access) -> u32 {
    access.spacing.max(access.bytes).into()
}

/// What one lane's access covers.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) bytes: u32,
    pub(super) alignment: u32,
}

impl Extent {
    pub(super) fn of(instruction: &Instruction, access: Access) -> Self {
        let bytes = (elements(instruction) - 1) * spacing(access) + u32::from(access.bytes);
        Self { bytes, alignment: if access.spacing == 0 { bytes } else { access.bytes.into() } }
    }
}

/// Whether compiled code does the access itself.
pub(super) fn is_native(instruction: &Instruction) -> bool {
    match instruction.op {
        // Other threads must see such a vector whole.
        Op::Load(access) | Op::Store(access) if access.order.is_strong() && elements(instruction) > 1 => {
            access.space == Space::Shared
        }
        Op::Store(access) => access.space != Space::Parameter,
        Op::Atomic(access, op) => {
            let is_plain = matches!(access.bytes, 4 | 8);
            match (access.space, op) {
                (Space::Local | Space::Parameter, _) | (_, AtomicOp::Rare(_) | AtomicOp::SignallingAdd) => false,
                _ => is_plain,
            }
        }
        _ => true,
    }
}

/// Whether accesses `stride` bytes apart are best done as one wide access.
pub(super) fn as_run(instruction: &Instruction, access: Access, stride: i64) -> Option<u32> {
    let (stride, Extent { bytes, alignment }) = (u32::try_from(stride).ok()?, Extent::of(instruction, access));
    let widest = match instruction.op {
        Op::Load(_) => bytes.max(WIDEST_RUN * u32::from(access.bytes)),
        Op::Store(_) => bytes,
        _ => return None,
    };
    (stride.is_multiple_of(alignment) && (bytes..=widest).contains(&stride)).then_some(stride)
}

/// Whether an address without a known pattern is worth testing for one, group by group.
pub(super) fn may_be_run(instruction: &Instruction, access: Access, address: Facts) -> bool {
    address.shape == Shape::Varying
        && !address.is_data
        && access.spacing == 0
        && !matches!(instruction.op, Op::Atomic(..))
}

impl Emitter<'_, '_> {
    pub(super) fn paths(&mut self) -> Paths {
        Paths { done: self.out.label(), arrived: Vec::new() }
    }

    pub(super) fn arrive(&mut self, paths: &mut Paths, instruction: &Instruction, results: Vec<Value>) {
        let results = instruction.results.iter().zip(results);
        let held = results
            .map(|(&register, value)| if self.facts(register).is_uniform() { value } else { self.broadcast(value) });
        let held = held.collect();
        paths.arrived.push((self.out.current(), held));
        self.out.jump(paths.done);
    }

    pub(super) fn merge(&mut self, paths: Paths, instruction: &Instruction) {
        self.out.enter(paths.done);
        for (position, &register) in instruction.results.iter().enumerate() {
            let incoming: Vec<_> = paths.arrived.iter().map(|(label, values)| (*label, values[position])).collect();
            let value = self.out.phi(&incoming);
            self.define(register, value);
        }
    }

    /// Whether the lanes of `indices` count up by `step`.
    pub(super) fn counts_up(&mut self, indices: Value, step: i64) -> Value {
        let first = self.out.lane(indices, Ty::I32.constant(0));
        let same = self.out.splat(first, self.width);
        let expected = self.out.binary("add", same, same.ty.counting(0, step));
        let agrees = self.out.compare("icmp eq", indices, expected);
        let agrees = self.as_predicate(agrees);
        self.is_full(Mask::of(agrees))
    }

    pub(super) fn transfer(
        &mut self,
        instruction: &Instruction,
        access: Access,
        pointer: Value,
        pattern: Pattern,
    ) -> Vec<Value> {
        let memory = match access.space {
            Space::Global => Memory::Global,
            Space::Shared => Memory::Shared,
            Space::Local => Memory::Local,
            Space::Parameter => Memory::Fixed,
            Space::Generic => Memory::Any,
        };
        let place = Place { pointer, memory, is_volatile: access.order.is_strong() };
        let element = Ty::int(8 * u32::from(access.bytes));
        let operands = instruction.operands[1..].iter().map(|&operand| {
            let value = self.compact(operand);
            self.out.resize(value, element.bits())
        });
        let operands: Vec<Value> = operands.collect();
        // Volatile accesses keep their own order, but not that of the plain ones around them.
        let orders_others = access.order.is_strong();
        let fence = |this: &mut Self| {
            if orders_others {
                this.out.statement(format_args!("fence syncscope(\"singlethread\") seq_cst"));
            }
        };
        fence(self);
        let results = match instruction.op {
            Op::Load(_) => self.load(place, pattern, element, elements(instruction), spacing(access)),
            Op::Atomic(_, op) => {
                self.atomic(place, pattern, op, &operands, !instruction.results.is_empty()).into_iter().collect()
            }
            _ => {
                self.store(place, pattern, &operands);
                Vec::new()
            }
        };
        fence(self);
        results.into_iter().map(|value| self.out.resize(value, access.element_type().bits())).collect()
    }

    pub(super) fn further(&mut self, place: Place, index: Value, scale: u32) -> Place {
        Place { pointer: self.out.offset(place.pointer, index, scale), ..place }
    }

    pub(super) fn nth(&mut self, place: Place, element: Ty, number: u32) -> Place {
        self.further(place, Ty::I64.constant(number.into()), element.bits() / 8)
    }

    /// `count` elements in each lane, `spacing` bytes apart.
    pub(super) fn load(&mut self, place: Place, pattern: Pattern, element: Ty, count: u32, spacing: u32) -> Vec<Value> {
        let (width, bytes) = (self.width, element.bits() / 8);
        let positions = (0..count).map(|number| number * spacing / bytes);
        match pattern {
            Pattern::Single => {
                let places: Vec<Place> = positions.map(|position| self.nth(place, element, position)).collect();
                places.into_iter().map(|place| self.out.load(element, place)).collect()
            }
            Pattern::Run { stride } if stride == bytes => vec![self.out.load(element.times(width), place)],
            Pattern::Run { stride } => {
                let run = self.out.load(element.times(width * stride / bytes), place);
                positions
                    .map(|first| self.out.shuffle(run, run, (0..width).map(|lane| lane * stride / bytes + first)))
                    .collect()
            }
            Pattern::Spread { indices, scale } => {
                self.gather_elements(Lanes { base: place, indices, scale }, element, count, spacing)
            }
        }
    }

    pub(super) fn store(&mut self, place: Place, pattern: Pattern, values: &[Value]) {
        match pattern {
            Pattern::Single => {
                for (number, &value) in values.iter().enumerate() {
                    let (value, place) = (self.last_active(value), self.nth(place, value.ty, number as u32));
                    self.out.store(value, place);
                }
            }
            Pattern::Run { stride } => self.store_run(place, stride, values),
            Pattern::Spread { indices, scale } => self.scatter(Lanes { base: place, indices, scale }, values),
        }
    }

    fn last_active(&mut self, value: Value) -> Value {
        if !value.ty.is_vector() {
            return value;
        }
        let bits = self.bits(self.mask);
        let above = self.out.intrinsic("ctlz", Ty::I32, &[bits, Ty::I1.constant(1)]);
        let lane = self.out.binary_with("xor", above, 31);
        self.out.lane(value, lane)
    }

    fn store_run(&mut self, place: Place, stride: u32, values: &[Value]) {
        let (width, count) = (self.width, values.len() as u32);
        let run = self.interleave(values, count);
        let Mask::Some { vector, .. } = self.mask else { return self.out.store(run, place) };
        let lanes =
            if count == 1 { vector } else { self.out.shuffle(vector, vector, (0..width * count).map(|at| at / count)) };
        let has_masks = self.module.target.has_mask_registers();
        // No other thread sees this block's own memory, so the inactive lanes' bytes may be written back.
        if matches!(place.memory, Memory::Shared | Memory::Local | Memory::Slots) && !has_masks {
            let old = self.out.load(run.ty, place);
            let blended = self.blend(Mask::of(lanes), run, old);
            return self.out.store(blended, place);
        }
        let (is_full, partly, done) = (self.is_full(self.mask), self.out.label(), self.out.label());
        self.out.only_if(is_full, partly);
        self.out.store(run, place);
        self.out.jump(done);
        self.out.enter(partly);
        if has_masks || run.ty.bits() >= 32 {
            let (name, condition) = (format!("llvm.masked.store.{}.p0", run.ty.suffix()), self.as_condition(lanes));
            self.out.call_for_effect(&name, &[run, place.pointer, Ty::I32.constant(1), condition]);
        } else {
            self.store(place, Pattern::Spread { indices: Ty::I32.times(width).counting(0, 1), scale: stride }, values);
        }
        self.out.go_on_in(done);
    }
}
