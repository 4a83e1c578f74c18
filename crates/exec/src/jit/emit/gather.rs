//! Accesses at a different place in each lane. Each costs a lane about the same whatever its size, so they move as
//! many bytes at once as they can, and rearrange them in registers.

use super::Emitter;
use super::mask::Mask;
use crate::jit::llvm::text::{Memory, Place, Ty, Value};

/// Each lane is at `base + index * scale`. No index is negative.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub(super) base: Place,
    pub(super) indices: Value,
    pub(super) scale: u32,
}

/// How many bytes a lane reads to get `bytes`.
pub(super) fn bytes_read(bytes: u32) -> u32 {
    bytes.next_power_of_two().max(4)
}

impl Emitter<'_, '_> {
    /// Loads `count` elements, `spacing` bytes apart, in each active lane. Index 0 must be readable too.
    pub(super) fn gather_elements(&mut self, lanes: Lanes, element: Ty, count: u32, spacing: u32) -> Vec<Value> {
        let bytes = bytes_read((count - 1) * spacing + element.bits() / 8);
        let words = match bytes {
            8 if count == 1 => return vec![self.gather(lanes, element, self.mask)],
            4 => vec![self.gather(lanes, Ty::I32, self.mask)],
            8 => {
                let pairs = self.gather(lanes, Ty::I64, self.mask);
                let both = self.out.cast("bitcast", pairs, Ty::I32.times(2 * self.width));
                (0..2).map(|word| self.out.shuffle(both, both, (0..self.width).map(|lane| 2 * lane + word))).collect()
            }
            _ => (0..bytes / 16).flat_map(|quad| self.gather_quads(lanes, quad)).collect(),
        };
        let take = |number: u32| {
            let (word, shift) = ((number * spacing / 4) as usize, number * spacing % 4 * 8);
            if element.bits() == 64 {
                return self.binary(cardless_ptx::ir::BinaryOp::Join, words[word], words[word + 1]);
            }
            let shifted = self.out.binary_with("lshr", words[word], shift.into());
            self.out.resize(shifted, element.bits())
        };
        (0..count).map(take).collect()
    }

    /// For words and double words.
    pub(super) fn gather(&mut self, Lanes { base, indices, scale }: Lanes, element: Ty, mask: Mask) -> Value {
        let ty = element.times(self.width);
        let (indices, scale) = match scale {
            1 | 2 | 4 | 8 => (indices, scale),
            _ => (self.out.binary_with("mul", indices, scale.into()), 1),
        };
        let (pointers, condition) =
            (self.out.offset(base.pointer, indices, scale), self.as_condition(self.mask_vector(mask)));
        let name = format!("llvm.masked.gather.{}.{}", ty.suffix(), pointers.ty.suffix());
        self.out.call_declared(&name, ty, &[pointers, Ty::I32.constant(1), condition, ty.constant(0)])
    }

    /// Loads four words in each lane, and transposes them within the processor's 128-bit lanes.
    pub(super) fn gather_quads(&mut self, Lanes { base, indices, scale }: Lanes, quad: u32) -> [Value; 4] {
        let (width, base) = (self.width, self.nth(base, Ty::int(128), quad));
        let offsets = self.out.binary_with("mul", indices, scale.into());
        let offsets = self.blend(self.mask, offsets, offsets.ty.constant(0));
        let spilled = Place { is_volatile: true, ..Memory::Stack.at(self.spill(offsets)) };
        let load = |lane: u32| {
            // Volatile, because LLVM would rather extract each offset from its register, which is slower.
            let place = self.nth(spilled, Ty::I32, lane);
            let offset = self.out.load(Ty::I32, place);
            let offset = self.out.resize(offset, 64);
            let place = self.further(base, offset, 1);
            self.out.load(Ty::I32.times(4), place)
        };
        let quads: Vec<Value> = (0..width).map(load).collect();
        let rows: [Value; 4] = std::array::from_fn(|row| {
            let every_fourth: Vec<Value> = quads.iter().skip(row).step_by(4).copied().collect();
            self.out.concatenate(&every_fourth)
        });
        self.transpose(rows)
    }

    /// Swaps rows and columns in each square of four rows and four lanes.
    fn transpose(&mut self, [a, b, c, d]: [Value; 4]) -> [Value; 4] {
        let width = self.width;
        let mut mix = |x, y, picks: [u32; 4]| {
            let pick = |lane: u32| lane / 4 * 4 + picks[lane as usize % 4] % 4 + picks[lane as usize % 4] / 4 * width;
            self.out.shuffle(x, y, (0..width).map(pick))
        };
        let [low, high] = [[0, 4, 1, 5], [2, 6, 3, 7]].map(|picks| [mix(a, b, picks), mix(c, d, picks)]);
        let [[first, second], [third, fourth]] =
            [low, high].map(|[x, y]| [[0, 1, 4, 5], [2, 3, 6, 7]].map(|picks| mix(x, y, picks)));
        [first, second, third, fourth]
    }

    /// Stores adjacent elements in each active lane.
    pub(super) fn scatter(&mut self, Lanes { base, indices, scale }: Lanes, values: &[Value]) {
        let (count, element) = (values.len() as u32, values[0].ty.scalar());
        let interleaved = self.interleave(values, count.next_power_of_two());
        let spilled = Memory::Stack.at(self.spill(interleaved));
        let stride = count.next_power_of_two() * element.bits() / 8;
        self.for_each_lane(&[indices], None, |this, lane, inputs| {
            let (source, target) = (this.further(spilled, lane, stride), this.further(base, inputs[0], scale));
            let value = this.out.load(element.times(if count == 1 { 0 } else { count }), source);
            this.out.store(value, target);
            None
        });
    }

    /// The first lane of each value, then the second of each, padded to `count` of each.
    pub(super) fn interleave(&mut self, values: &[Value], count: u32) -> Value {
        let width = self.width;
        let mut vectors: Vec<Value> = values.iter().map(|&value| self.out.splat(value, width)).collect();
        vectors.resize(count.next_power_of_two() as usize, vectors[0]);
        let joined = self.out.concatenate(&vectors);
        if count == 1 {
            joined
        } else {
            self.out.shuffle(joined, joined, (0..width * count).map(|at| at % count * width + at / count))
        }
    }
}
