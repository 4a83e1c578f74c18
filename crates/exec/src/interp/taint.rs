//! Carries [`Taint`] from register to register, and tells the observer where it matters.

use cardless_ptx::ir::{BinaryOp, MatrixOp, Op, Type, UnaryOp, WARP_SIZE, WarpOp};
use rustc_hash::FxHashMap;

use super::machine::Machine;
use super::program::{Instruction, Step};
use super::registers::{Rows, Slot};
use crate::lanes::{LaneMask, Lanes};
use crate::observe::{DEFINED, Event, Taint, Undefined};
use crate::tensor;

/// A warp's tainted registers, by [`Slot::absolute`].
pub(super) type TaintedRegisters = FxHashMap<Slot, Box<Taint>>;

fn nonzero_bytes(value: u64) -> u8 {
    (0..).zip(value.to_le_bytes()).map(|(index, byte)| u8::from(byte != 0) << index).sum()
}

fn bits_of_bytes(bytes: u8) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| if bytes >> index & 1 != 0 { 0xff } else { 0 }))
}

impl Machine<'_, '_> {
    fn taint(&self, slot: Slot) -> Taint {
        self.warp.tainted.get(&slot.absolute(self.path.base())).map_or(DEFINED, |taint| **taint)
    }

    fn is_tainted(&self, slot: Slot) -> bool {
        self.warp.tainted.contains_key(&slot.absolute(self.path.base()))
    }

    pub(super) fn set_taint(&mut self, slot: Slot, base: Rows, new: &Taint) {
        let key = slot.absolute(base);
        let mut taint = self.warp.tainted.remove(&key).map_or(DEFINED, |taint| *taint);
        self.path.lanes.into_iter().for_each(|lane| taint[lane] = new[lane]);
        if self.warp.live.into_iter().any(|lane| taint[lane].is_some()) {
            self.warp.tainted.insert(key, Box::new(taint));
        }
    }

    /// Called before each step while any register is tainted.
    #[cold]
    pub(super) fn follow_taint(&mut self) {
        let (instruction, base) = (self.instruction(), self.path.base());
        if !instruction.operands.iter().chain(&instruction.results).any(|&slot| self.is_tainted(slot)) {
            return;
        }
        let mut result = DEFINED;
        match (&self.context.program.steps[self.path.pc as usize], instruction.op) {
            (Step::Return, _) | (_, Op::Call(_)) => {}
            (Step::Branch { .. } | Step::Switch(_), _) | (_, Op::CallIndirect) => {
                self.use_value(instruction.operands[0])
            }
            // Sums keep their taint. That of a factor in registers is not followed.
            (_, Op::Wgmma(_)) => return,
            (_, Op::Store(_)) => self.use_value(instruction.operands[0]),
            (_, Op::Warp(WarpOp::Matrix(op))) => return self.taint_product(instruction, op),
            (_, Op::Warp(op)) => result = self.taint_across_lanes(instruction, op),
            (_, op) if op.is_arithmetic() => result = self.taint_of_arithmetic(instruction),
            _ => instruction.operands.iter().for_each(|&slot| self.use_value(slot)),
        }
        instruction.results.iter().for_each(|&slot| self.set_taint(slot, base, &result));
    }

    fn use_value(&mut self, slot: Slot) {
        self.notify(Event::Used(&self.taint(slot)));
        self.set_taint(slot, self.path.base(), &DEFINED);
    }

    fn taint_of_arithmetic(&self, instruction: &Instruction) -> Taint {
        let taints: Vec<_> = instruction.operands.iter().map(|&slot| self.taint(slot)).collect();
        let value = |index: usize, lane| self.registers.lane(instruction.operands[index], lane);
        let is_clean = |index: usize, lane: usize, bits| taints[index][lane].is_none() && value(index, lane) == bits;
        let all = if instruction.ty == Type::B64 { 0xff } else { 0x0f };
        std::array::from_fn(|lane| {
            let first = taints.iter().find_map(|taint| taint[lane])?;
            let bytes = |index: usize| taints[index][lane].map_or(0, |read| read.bytes & all);
            let may_be_set = |index: usize| bytes(index) | nonzero_bytes(value(index, lane));
            let whole_bytes = || Some(value(1, lane)).filter(|bits| bytes(1) == 0 && bits % 8 == 0 && *bits < 64);
            let moved = match instruction.op {
                Op::Select => {
                    let chosen = taints[if value(0, lane) != 0 { 1 } else { 2 }][lane];
                    return taints[0][lane].map(Undefined::spread).or(chosen);
                }
                Op::Binary(BinaryOp::Or)
                    if instruction.ty == Type::Pred && (0..2).any(|index| is_clean(index, lane, 1)) =>
                {
                    Some(0)
                }
                Op::Move | Op::Unary(UnaryOp::ZeroExtend) => Some(bytes(0)),
                Op::Unary(UnaryOp::Low) => Some(bytes(0) & 0x0f),
                Op::Unary(UnaryOp::High) => Some(bytes(0) >> 4),
                Op::Binary(BinaryOp::Join) => Some(bytes(0) | bytes(1) << 4),
                Op::Binary(BinaryOp::Or) => Some(bytes(0) | bytes(1)),
                Op::Binary(BinaryOp::And) => Some((bytes(0) | bytes(1)) & may_be_set(0) & may_be_set(1)),
                Op::Binary(BinaryOp::ShiftLeft) => whole_bytes().map(|bits| bytes(0) << (bits / 8) & all),
                Op::Binary(BinaryOp::ShiftRightUnsigned) => whole_bytes().map(|bits| bytes(0) >> (bits / 8)),
                // Only the sign spreads.
                Op::Binary(BinaryOp::ShiftRightSigned) if bytes(0) <= all >> 1 => {
                    whole_bytes().map(|bits| bytes(0) >> (bits / 8))
                }
                _ => None,
            };
            moved.map_or(Some(first.spread()), |bytes| first.in_bytes(bytes))
        })
    }

    fn taint_across_lanes(&self, instruction: &Instruction, op: WarpOp) -> Taint {
        let taints: Vec<_> = instruction.operands.iter().map(|&slot| self.taint(slot)).collect();
        let among = |lanes: LaneMask| taints.iter().find_map(|taint| lanes.into_iter().find_map(|lane| taint[lane]));
        let value = |index: usize, lane| self.registers.lane(instruction.operands[index], lane);
        std::array::from_fn(|lane| match op {
            WarpOp::Shuffle => {
                let source = value(2, lane) as usize % WARP_SIZE;
                taints[2][lane]
                    .map(Undefined::spread)
                    .or(taints[1][source].filter(|_| self.path.lanes.contains(source)))
            }
            WarpOp::ActiveMask => None,
            _ => among(LaneMask(value(0, lane) as u32) & self.path.lanes).map(Undefined::spread),
        })
    }

    /// Tiles are padded to the shape of the instruction, and the padding reaches only results that are ignored. So the
    /// product is taken with the undefined bytes as zeros and as ones, and what differs is undefined.
    fn taint_product(&mut self, instruction: &Instruction, op: MatrixOp) {
        let operands = &instruction.operands[1..];
        let taints: Vec<_> = operands.iter().map(|&slot| self.taint(slot)).collect();
        let source = taints.iter().flatten().find_map(|&value| value).map(Undefined::spread);
        let [zeros, ones] = [0, u64::MAX].map(|filling| {
            let fill = |(&slot, taint): (&Slot, &Taint)| {
                let (values, width) =
                    (self.registers.read(slot), if slot.is_wide() { u64::MAX } else { u32::MAX.into() });
                let undefined = taint.map(|value| value.map_or(0, |value| bits_of_bytes(value.bytes)) & width);
                std::array::from_fn(|lane| values[lane] & !undefined[lane] | filling & undefined[lane])
            };
            let mut results = vec![[0; WARP_SIZE]; instruction.results.len()];
            tensor::multiply(op, &operands.iter().zip(&taints).map(fill).collect::<Vec<Lanes>>(), &mut results);
            results
        });
        for (&slot, (zeros, ones)) in instruction.results.iter().zip(zeros.iter().zip(&ones)) {
            let taint = std::array::from_fn(|lane| source?.in_bytes(nonzero_bytes(zeros[lane] ^ ones[lane])));
            self.set_taint(slot, self.path.base(), &taint);
        }
    }

    /// After `wgmma` has added its products to `sums`.
    pub(super) fn taint_sums(&mut self, accumulator: u16, sums: &[Slot]) {
        let at = self.at();
        let added = self.context.guard().and_then(|guard| guard.sums(at, accumulator, sums.len()));
        for (&slot, added) in sums.iter().zip(added.unwrap_or_default()) {
            let earlier = self.taint(slot);
            self.set_taint(slot, self.path.base(), &std::array::from_fn(|lane| earlier[lane].or(added[lane])));
        }
    }

    /// After a shuffle on one path, taints what came from a lane that is not there or not in the mask.
    #[inline(always)]
    pub(super) fn taint_absent_sources(&mut self, result: Slot, members: &Lanes, sources: &Lanes) {
        let lanes = self.path.lanes;
        let absent =
            lanes & LaneMask::where_true(|lane| (members[lane] & u64::from(lanes.0)) >> (sources[lane] % 32) & 1 == 0);
        if !absent.is_empty() {
            let mut taint = self.taint(result);
            absent.into_iter().for_each(|lane| taint[lane] = Some(Undefined::new(self.at(), lane, sources[lane] % 32)));
            self.set_taint(result, self.path.base(), &taint);
        }
    }

    #[cold]
    pub(super) fn taint_stored(&mut self, values: &[Slot], addresses: &Lanes) {
        for (element, &slot) in (0..).zip(values) {
            if self.is_tainted(slot) {
                self.notify(Event::StoredUndefined { addresses, element, taint: &self.taint(slot) });
            }
        }
    }

    #[cold]
    pub(super) fn taint_loaded(&mut self, results: &[Slot], addresses: &Lanes) {
        let at = self.at();
        for (element, &slot) in (0..).zip(results) {
            let taint = self.context.guard().map_or(DEFINED, |guard| guard.loaded(at, addresses, element));
            self.set_taint(slot, self.path.base(), &taint);
        }
    }

    /// Carries taint over a call or a return, from and to slots of the activations at those bases.
    #[cold]
    pub(super) fn pass_taint(&mut self, (from, values): (Rows, &[Slot]), (to, places): (Rows, &[Slot])) {
        for (index, &place) in places.iter().enumerate() {
            let taint = values.get(index).and_then(|slot| self.warp.tainted.get(&slot.absolute(from)));
            self.set_taint(place, to, &taint.map_or(DEFINED, |taint| **taint));
        }
    }
}
