//! Follows values that were read from unwritten memory, until they matter.
//!
//! Compilers load speculatively, and libraries such as CUB read whole tiles and ignore the part past the end, so the
//! read alone is no bug. It becomes one when the value decides a branch, forms an address, or leaves the block.

use cardless_ptx::ir::{Access, BinaryOp, Op, Space, Type, WARP_SIZE, WarpOp};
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
            (_, Op::Store(access)) => return self.taint_stored(instruction, access),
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
        std::array::from_fn(|lane| match instruction.op {
            Op::Select => taints[0][lane].or(taints[if value(0, lane) != 0 { 1 } else { 2 }][lane]),
            Op::Binary(BinaryOp::And) if (0..2).any(|index| is_clean(index, lane, 0)) => None,
            Op::Binary(BinaryOp::Or)
                if instruction.ty == Type::Pred && (0..2).any(|index| is_clean(index, lane, 1)) =>
            {
                None
            }
            _ => taints.iter().find_map(|taint| taint[lane]),
        })
    }

    fn taint_across_lanes(&self, instruction: &Instruction, op: WarpOp) -> Taint {
        let taints: Vec<_> = instruction.operands.iter().map(|&slot| self.taint(slot)).collect();
        let among = |lanes: LaneMask| taints.iter().find_map(|taint| lanes.into_iter().find_map(|lane| taint[lane]));
        let value = |index: usize, lane| self.registers.lane(instruction.operands[index], lane);
        std::array::from_fn(|lane| match op {
            WarpOp::Shuffle => {
                let source = value(2, lane) as usize % WARP_SIZE;
                taints[2][lane].or(taints[1][source].filter(|_| self.path.lanes.contains(source)))
            }
            // Tiles are padded to the shape of the instruction, and the padding reaches only results that are ignored.
            WarpOp::Matrix(_) | WarpOp::ActiveMask => None,
            _ => among(LaneMask(value(0, lane) as u32) & self.path.lanes),
        })
    }

    /// The keys of the bytes of one element of an access, or `None` in global memory.
    fn byte_keys(
        &self,
        access: Access,
        address: u64,
        element: usize,
        lane: usize,
    ) -> Option<impl Iterator<Item = (u64, u32)> + use<>> {
        let thread = match Space::of_generic(address).0 {
            Space::Shared => 0,
            Space::Local => self.warp.thread(lane),
            _ => return None,
        };
        let start = address + element as u64 * u64::from(access.bytes);
        Some((start..start + u64::from(access.bytes)).map(move |byte| (byte, thread)))
    }

    fn taint_stored(&mut self, instruction: &Instruction, access: Access) {
        self.use_value(instruction.operands[0]);
        let addresses = self.addresses(instruction.operands[0], access);
        for (element, &slot) in instruction.operands[1..].iter().enumerate() {
            let mut escaping = self.taint(slot);
            for lane in self.path.lanes {
                if let Some(keys) = self.byte_keys(access, addresses[lane], element, lane)
                    && let Some(read) = escaping[lane].take()
                {
                    self.block.tainted_bytes.extend(keys.map(|key| (key, read)));
                }
            }
            self.report_reads(&escaping);
        }
    }

    /// After a store, some of whose values are clean.
    pub(super) fn clean_stored(&mut self, instruction: &Instruction, access: Access, addresses: &Lanes) {
        for (element, &slot) in instruction.operands[1..].iter().enumerate() {
            let taint = self.taint(slot);
            for lane in self.path.lanes.filter(|lane| taint[lane].is_none()) {
                let keys = self.byte_keys(access, addresses[lane], element, lane).into_iter().flatten();
                keys.for_each(|key| _ = self.block.tainted_bytes.remove(&key));
            }
        }
    }

    /// After a load, some of whose lanes made `reads`.
    pub(super) fn taint_loaded(&mut self, instruction: &Instruction, access: Access, addresses: &Lanes, reads: &Taint) {
        for (element, &slot) in instruction.results.iter().enumerate() {
            let mut taint = CLEAN;
            for lane in self.path.lanes {
                let address = addresses[lane] + element as u64 * u64::from(access.bytes);
                let unwritten =
                    reads[lane].filter(|_| self.watch().is_some_and(|watch| watch.is_unwritten(address, access.bytes)));
                let mut keys = self.byte_keys(access, addresses[lane], element, lane).into_iter().flatten();
                taint[lane] = unwritten.or_else(|| keys.find_map(|key| self.block.tainted_bytes.get(&key).copied()));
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
        let thread = if Space::of_generic(address).0 == Space::Local { self.warp.thread(lane) } else { 0 };
        let read = self.block.tainted_bytes.remove(&(address, thread)).filter(|_| address.is_multiple_of(4));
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
