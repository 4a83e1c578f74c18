//! The functions of a module, and what code reads of the block that it runs in.

use std::mem::offset_of;

use cardless_ptx::ir::{FunctionId, Instruction, Op, Operand, PhaseOp, Special};
use cardless_ptx::passes::{Routine, Shape, Wait};

use super::callout::TICKS;
use super::gather::Lanes;
use super::mask::Mask;
use super::transfer::Pattern;
use super::{Emitter, FAULTED, Module, phase_symbol};
use crate::jit::arena::{Header, TextureWords};
use crate::jit::llvm::text::{Memory, Ty, Value, Variable, Writer};

/// Where a phase leaves the lanes that stop.
#[derive(Clone)]
pub(super) struct Exits {
    arrived: Value,
    /// A bit for each of `successors` that has gained lanes.
    taken: Variable,
    successors: Vec<u32>,
}

/// Returns the phase's successors.
pub(super) fn emit_phase(module: &mut Module<'_>, out: &mut Writer, number: usize) -> Vec<u32> {
    let plan = module.plan;
    // With shared memory included, LLVM loads what all groups read from it just once.
    let arena = format!("align 64 dereferenceable({})", module.map.shared + module.static_shared as usize);
    let parameters = [(Ty::POINTER, arena.as_str()), (Ty::POINTER, ""), (Ty::POINTER, "")];
    let signature = format!("i64 @{}", phase_symbol(number));
    let [arena, ready, arrived] = out.begin(&signature, &parameters, &module.target.function_attributes())[..] else {
        unreachable!("there are three parameters")
    };
    let mut e = Emitter::new(module, out, &plan.phases[number].routine, arena);
    let (group, taken) = (e.out.variable(Ty::I32), e.out.variable(Ty::I64));
    e.is_polling = plan.phases[number].wait == Wait::Turn;
    e.exits = Some(Exits { arrived, taken, successors: Vec::new() });
    for (variable, initial) in [(group, 0), (taken, 0), (e.ticks, TICKS)] {
        e.out.set_at_entry(variable, variable.ty.constant(initial));
    }
    let (next_group, skip, done) = (e.out.label(), e.out.label(), e.out.label());
    e.out.go_on_in(next_group);
    e.group = e.out.get(group);
    // While one group is preempted in a loop, another call runs the groups that are still ready.
    let takes_masks = number != 0 || e.routine.has_loops();
    let is_full = if number == 0 { plan.layout.is_full() } else { plan.groups_are_full };
    if takes_masks || !is_full {
        let place = Memory::Schedule.at(e.out.offset(ready, e.group, 4));
        let lanes = e.out.load(Ty::I32, place);
        if takes_masks {
            let any = e.out.compare_with("icmp ne", lanes, 0);
            e.out.only_if(any, skip);
            e.out.store(Ty::I32.constant(0), place);
        }
        if !is_full {
            e.mask = e.mask_from_bits(lanes);
        }
    }
    e.control_flow();
    e.out.go_on_in(skip);
    let following = e.out.binary_with("add nuw nsw", e.group, 1);
    e.out.set(group, following);
    let groups = match plan.layout.shape.is_exact() {
        true => Ty::I32.constant(plan.layout.groups().into()),
        false => e.fixed(Ty::I32, offset_of!(Header, groups)),
    };
    let more = e.out.compare("icmp ult", following, groups);
    e.out.only_if(more, done);
    e.out.jump(next_group);
    e.out.enter(done);
    let taken = e.out.get(taken);
    e.out.statement(format_args!("ret {taken}"));
    e.out.enter(e.fault);
    e.out.statement(format_args!("ret {}", Ty::I64.constant(FAULTED)));
    e.out.end();
    e.exits.map(|exits| exits.successors).unwrap_or_default()
}

/// A subroutine runs for every lane, has no effect and cannot fault. Its results come back as one long vector.
pub(super) fn emit_subroutine<'a>(module: &mut Module<'a>, out: &mut Writer, number: usize, routine: &'a Routine) {
    let (function, words) = (&routine.function, Ty::I32.times(module.plan.layout.width));
    let results = function.blocks.last().map_or(0, |last| last.terminator.operands().len());
    let parameters: Vec<(Ty, &str)> =
        std::iter::once(Ty::POINTER).chain(function.parameters.iter().map(|_| words)).map(|ty| (ty, "")).collect();
    let signature = format!("internal fastcc {} @subroutine{number}", joined_ty(words, results));
    let arguments = out.begin(&signature, &parameters, &format!("noinline {}", module.target.function_attributes()));
    let mut e = Emitter::new(module, out, routine, arguments[0]);
    function.parameters.iter().zip(&arguments[1..]).for_each(|(&register, &value)| e.define(register, value));
    let returned = e.out.variable(joined_ty(words, results));
    e.returned = Some(returned);
    e.control_flow();
    e.out.go_on_in(e.fault);
    let joined = e.out.get(returned);
    e.out.statement(format_args!("ret {joined}"));
    e.out.end();
}

fn joined_ty(words: Ty, results: usize) -> Ty {
    words.times(words.lanes * results.next_power_of_two() as u32)
}

impl Emitter<'_, '_> {
    pub(super) fn give_back(&mut self, results: &[Operand]) {
        let mut values: Vec<Value> = results.iter().map(|&result| self.exact(result, true)).collect();
        values.resize(results.len().next_power_of_two(), Ty::I32.times(self.width).constant(0));
        let joined = self.out.concatenate(&values);
        self.out.set(self.returned.expect("only a subroutine returns"), joined);
    }

    pub(super) fn call_subroutine(&mut self, instruction: &Instruction, callee: FunctionId) {
        let mut arguments = self.arena.to_string();
        instruction.operands.iter().for_each(|&operand| arguments += &format!(", {}", self.exact(operand, true)));
        let ty = joined_ty(Ty::I32.times(self.width), instruction.results.len());
        let joined = self.out.value(ty, format_args!("call fastcc {ty} @subroutine{}({arguments})", callee.0));
        let values = self.out.pieces(joined, self.width);
        instruction.results.iter().zip(values).for_each(|(&register, value)| self.define(register, value));
    }

    pub(super) fn special(&mut self, instruction: &Instruction, special: Special) {
        let layout = self.module.plan.layout;
        let value = match special {
            Special::ThreadIndex(axis) => {
                let extents = [layout.groups_per_row(), layout.rows[1], layout.rows[2]];
                let (below, rest) = extents.split_at(usize::from(axis));
                let mut position = self.out.binary_with("udiv", self.group, below.iter().product::<u32>().into());
                if rest[1..].iter().any(|&extent| extent > 1) {
                    position = self.out.binary_with("urem", position, rest[0].into());
                }
                self.out.binary_with("mul nuw nsw", position, if axis == 0 { layout.width.into() } else { 1 })
            }
            Special::Lane => Ty::I32.constant(0),
            Special::BlockIndex(axis) => self.fixed(Ty::I32, offset_of!(Header, block) + 4 * usize::from(axis)),
            Special::BlockSize(axis) => self.fixed(Ty::I32, offset_of!(Header, block_size) + 4 * usize::from(axis)),
            Special::GridSize(axis) => self.fixed(Ty::I32, offset_of!(Header, grid) + 4 * usize::from(axis)),
            Special::DynamicSharedBytes => self.fixed(Ty::I32, offset_of!(Header, dynamic_shared_bytes)),
            _ => return self.call_out(instruction),
        };
        self.define(instruction.results[0], value);
    }

    /// The handle of an inlined fetch has been replaced with its texture's number in the arena.
    pub(super) fn texture_word(&mut self, instruction: &Instruction) {
        let (map, result) = (self.module.map, instruction.results[0]);
        let texture = instruction.operands[0].as_constant().expect("an inlined fetch knows its texture") as usize;
        let value = match instruction.op {
            Op::TextureField(field) => self.fixed(Ty::I32, map.texture_field(texture, field.into())),
            Op::LoadTexel { bytes } => {
                let words = map.textures + size_of::<TextureWords>() * texture;
                let texels = self.fixed(Ty::POINTER, words + offset_of!(TextureWords, texels));
                let (offsets, element) = (self.compact(instruction.operands[1]), Ty::int(8 * u32::from(bytes)));
                let texel = if offsets.ty.is_vector() {
                    self.gather_texels(texels, offsets, element)
                } else {
                    let pointer = self.out.offset(texels, offsets, 1);
                    self.out.load(element, Memory::Global.at(pointer))
                };
                self.out.resize(texel, self.type_of(result).bits())
            }
            op => unreachable!("{op:?} reads no texture"),
        };
        self.define(result, value);
    }

    /// The last texel may end its allocation, so a narrow one is taken out of the word that ends with it.
    fn gather_texels(&mut self, texels: Value, offsets: Value, element: Ty) -> Value {
        let at = |indices| Lanes { base: Memory::Global.at(texels), indices, scale: 1 };
        if element.bits() >= 32 {
            return self.gather(at(offsets), element, Mask::All);
        }
        let before =
            self.out.intrinsic("umin", offsets.ty, &[offsets, offsets.ty.constant((4 - element.bits() / 8).into())]);
        let starts = self.out.binary("sub", offsets, before);
        let (words, shift) = (self.gather(at(starts), Ty::I32, Mask::All), self.out.binary_with("shl", before, 3));
        let shifted = self.out.binary("lshr", words, shift);
        self.out.resize(shifted, element.bits())
    }

    pub(super) fn phase_operation(&mut self, instruction: &Instruction, op: PhaseOp) {
        match op {
            PhaseOp::Save { slot } => {
                let (pointer, is_vector) = self.slot(slot);
                let value = self.exact(instruction.operands[0], is_vector);
                let (value, place) = (self.as_stored(value), Memory::Slots.at(pointer));
                if self.module.plan.lockstep {
                    self.out.store(value, place);
                } else {
                    self.store(place, Pattern::Run { stride: value.ty.bits() / 8 }, &[value]);
                }
            }
            PhaseOp::Restore { slot } => {
                let ((pointer, is_vector), result) = (self.slot(slot), instruction.results[0]);
                let value = self.load_stored(self.type_of(result), is_vector, Memory::Slots, pointer);
                self.define(result, value);
            }
            PhaseOp::Suspend { next } => self.suspend(instruction, next),
            PhaseOp::Delay | PhaseOp::Cut => unreachable!("{op:?} has become a suspension"),
            PhaseOp::BarrierCount => {
                let count = self.fixed(Ty::I32, offset_of!(Header, counted));
                self.define(instruction.results[0], count);
            }
        }
    }

    /// This group's part of a slot, and whether it has a value for each lane.
    fn slot(&mut self, slot: u32) -> (Value, bool) {
        let (start, bytes) = self.module.map.slots[slot as usize];
        let start = self.in_arena(start);
        (
            self.out.offset(start, self.group, bytes as u32),
            self.module.plan.slots[slot as usize].facts.shape == Shape::Varying,
        )
    }

    fn suspend(&mut self, instruction: &Instruction, next: u32) {
        let exits = self.exits.as_mut().expect("only a phase suspends");
        if !exits.successors.contains(&next) {
            exits.successors.push(next);
        }
        let bit = exits.successors.iter().position(|&each| each == next).unwrap_or(0) as u32;
        let (arrived, taken) = (exits.arrived, exits.taken);
        let before = self.out.get(taken);
        let after = self.out.binary_with("or", before, 1u64.unbounded_shl(bit));
        self.out.set(taken, after);

        let first = u64::from(next) * u64::from(self.module.plan.layout.groups());
        let row = self.out.offset(arrived, Ty::I64.constant(first), 4);
        let (place, mut lanes) = (Memory::Schedule.at(self.out.offset(row, self.group, 4)), self.bits(self.mask));
        if !self.module.plan.lockstep {
            let earlier = self.out.load(Ty::I32, place);
            lanes = self.out.binary("or", earlier, lanes);
        }
        self.out.store(lanes, place);

        if let Some(&predicate) = instruction.operands.first() {
            let predicate = self.vector(predicate);
            let voters = self.among_active(predicate);
            let votes = self.bits(Mask::of(voters));
            let place = Memory::Schedule.at(self.in_arena(offset_of!(Header, counting)));
            let (count, before) = (self.out.intrinsic("ctpop", Ty::I32, &[votes]), self.out.load(Ty::I32, place));
            let after = self.out.binary("add", before, count);
            self.out.store(after, place);
        }
    }
}
