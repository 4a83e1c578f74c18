//! Follows values that were read from unwritten memory, until they matter.
//!
//! Compilers load speculatively, and libraries such as CUB read whole tiles and ignore the part past the end, so the
//! read alone is no bug. It becomes one when the value decides a branch, forms an address, or leaves the block.
//! Values are followed byte by byte as long as they are only moved, because a structure is loaded with its padding.

use cardless_ptx::ir::{Access, BinaryOp, Op, Space, Type, UnaryOp, WARP_SIZE, WarpOp};
use rustc_hash::FxHashMap;

use super::machine::Machine;
use super::program::{Instruction, Step};
use super::registers::{Rows, Slot};
use crate::check::{Problem, UnwrittenRead};
use crate::lanes::{LaneMask, Lanes};

/// For each lane, the read that its value derives from.
pub(super) type Taint = [Option<UnwrittenRead>; WARP_SIZE];

const CLEAN: Taint = [None; WARP_SIZE];

/// A warp's tainted registers, by [`Slot::absolute`].
pub(super) type TaintedRegisters = FxHashMap<Slot, Box<Taint>>;

/// A block's tainted bytes of shared and local memory, by generic address and, for local memory, thread.
pub(super) type TaintedBytes = FxHashMap<(u64, u32), UnwrittenRead>;

fn nonzero_bytes(value: u64) -> u8 {
    (0..).zip(value.to_le_bytes()).map(|(index, byte)| u8::from(byte != 0) << index).sum()
}

impl Machine<'_, '_> {
    fn taint(&self, slot: Slot) -> Taint {
        self.warp.tainted.get(&slot.absolute(self.path.base())).map_or(CLEAN, |taint| **taint)
    }

    fn is_tainted(&self, slot: Slot) -> bool {
        self.warp.tainted.contains_key(&slot.absolute(self.path.base()))
    }

    fn set_taint(&mut self, slot: Slot, base: Rows, new: &Taint) {
        let key = slot.absolute(base);
        let mut taint = self.warp.tainted.remove(&key).map_or(CLEAN, |taint| *taint);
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
        let mut result = CLEAN;
        match (&self.context.program.steps[self.path.pc as usize], instruction.op) {
            (Step::Return, _) | (_, Op::Call(_)) => {}
            (Step::Branch { .. } | Step::Switch(_), _) | (_, Op::CallIndirect) => {
                self.use_value(instruction.operands[0])
            }
            (_, Op::Store(_)) => self.use_value(instruction.operands[0]),
            (_, Op::Warp(op)) => result = self.taint_across_lanes(instruction, op),
            (_, op) if op.is_arithmetic() => result = self.taint_of_arithmetic(instruction),
            _ => instruction.operands.iter().for_each(|&slot| self.use_value(slot)),
        }
        instruction.results.iter().for_each(|&slot| self.set_taint(slot, base, &result));
    }

    fn use_value(&mut self, slot: Slot) {
        self.report_reads(&self.taint(slot));
        self.set_taint(slot, self.path.base(), &CLEAN);
    }

    pub(super) fn report_reads(&mut self, reads: &Taint) {
        for lane in self.path.lanes {
            if let (Some(read), Some(mut watch)) = (reads[lane], self.watch()) {
                watch.report(lane, Problem::Uninitialised(read));
            }
        }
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
                    return taints[0][lane].map(UnwrittenRead::spread).or(chosen);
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
                    .map(UnwrittenRead::spread)
                    .or(taints[1][source].filter(|_| self.path.lanes.contains(source)))
            }
            // Tiles are padded to the shape of the instruction, and the padding reaches only results that are ignored.
            WarpOp::Matrix(_) | WarpOp::ActiveMask => None,
            _ => among(LaneMask(value(0, lane) as u32) & self.path.lanes).map(UnwrittenRead::spread),
        })
    }

    /// Where a lane's byte is in [`TaintedBytes`], or `None` in global memory.
    fn byte_key(&self, address: u64, lane: usize) -> Option<(u64, u32)> {
        match Space::of_generic(address).0 {
            Space::Shared => Some((address, 0)),
            Space::Local => Some((address, self.warp.thread(lane))),
            _ => None,
        }
    }

    /// After a store, while anything is tainted.
    #[cold]
    pub(super) fn taint_stored(&mut self, instruction: &Instruction, access: Access, addresses: &Lanes) {
        for (element, &slot) in (0..).zip(&instruction.operands[1..]) {
            let (taint, mut escaping) = (self.taint(slot), CLEAN);
            for lane in self.path.lanes {
                for byte in 0..access.bytes {
                    let address = addresses[lane] + element * u64::from(access.bytes) + u64::from(byte);
                    match (self.byte_key(address, lane), taint[lane].filter(|read| read.bytes >> byte & 1 != 0)) {
                        (Some(key), Some(read)) => _ = self.block.tainted_bytes.insert(key, read),
                        (Some(key), None) => _ = self.block.tainted_bytes.remove(&key),
                        (None, Some(read)) if read.is_padding => _ = self.watch().map(|watch| watch.unwrite(address)),
                        (None, Some(read)) => escaping[lane] = Some(read),
                        (None, None) => {}
                    }
                }
            }
            self.report_reads(&escaping);
        }
    }

    /// After a load, some of whose lanes made `reads`.
    pub(super) fn taint_loaded(&mut self, instruction: &Instruction, access: Access, addresses: &Lanes, reads: &Taint) {
        let (each, total) = (u32::from(access.bytes), u32::from(access.bytes) * instruction.results.len() as u32);
        let mut unwritten = [0; WARP_SIZE];
        for lane in self.path.lanes.filter(|lane| reads[lane].is_some()) {
            unwritten[lane] = self.watch().map_or(0, |watch| watch.unwritten_bytes(addresses[lane], total));
        }
        for (element, &slot) in (0..).zip(&instruction.results) {
            let mut taint = CLEAN;
            for lane in self.path.lanes {
                // A structure is loaded in wide pieces. A partly written word is more likely a bug.
                let is_padding = total >= 8 && unwritten[lane].count_ones() < total;
                let mut source = reads[lane].map(|read| UnwrittenRead { is_padding, ..read });
                let mut bytes = (unwritten[lane] >> (element * each) & ((1 << each) - 1)) as u8;
                for byte in 0..each {
                    let Some(key) = self.byte_key(addresses[lane] + u64::from(element * each + byte), lane) else {
                        break;
                    };
                    if let Some(&read) = self.block.tainted_bytes.get(&key) {
                        (source, bytes) = (source.or(Some(read)), bytes | 1 << byte);
                    }
                }
                taint[lane] = source.and_then(|read| read.in_bytes(bytes));
            }
            self.set_taint(slot, self.path.base(), &taint);
        }
    }

    /// After a texture instruction that made `reads`.
    #[cold]
    pub(super) fn taint_fetched(&mut self, instruction: &Instruction, reads: &[(usize, UnwrittenRead)]) {
        let mut taint = CLEAN;
        reads.iter().for_each(|&(lane, read)| taint[lane] = Some(read));
        if instruction.results.is_empty() {
            self.report_reads(&taint);
        }
        instruction.results.iter().for_each(|&slot| self.set_taint(slot, self.path.base(), &taint));
    }

    /// A service, such as `printf`, reads this byte. Each value counts once.
    pub(super) fn use_byte(&mut self, address: u64, lane: usize) {
        let key = self.byte_key(address, lane).filter(|_| address.is_multiple_of(4));
        let read = key.and_then(|key| self.block.tainted_bytes.remove(&key));
        if let (Some(read), Some(mut watch)) = (read, self.watch()) {
            watch.report(lane, Problem::Uninitialised(read));
        }
    }

    /// Carries taint over a call or a return, from and to slots of the activations at those bases.
    #[cold]
    pub(super) fn pass_taint(&mut self, (from, values): (Rows, &[Slot]), (to, places): (Rows, &[Slot])) {
        for (index, &place) in places.iter().enumerate() {
            let taint = values.get(index).and_then(|slot| self.warp.tainted.get(&slot.absolute(from)));
            self.set_taint(place, to, &taint.map_or(CLEAN, |taint| **taint));
        }
    }
}
