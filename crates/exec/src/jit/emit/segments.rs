//! [`Curve::interpolate`] in vectors, one register at a time.
//!
//! The processor multiplies pairs of small numbers and adds the products in one quick instruction. So `c1` and `c2`
//! share a word where they fit, and the squarer's terms are products of bytes.

use cardless_ptx::ir::segments::{Curve, PLACE_BITS, Part};

use super::Emitter;
use crate::jit::llvm::text::{Memory, Place, Ty, Value};

/// What to take from every `c1` so that it and `c2` fit 16 bits each, if anything does.
fn bias(curve: Curve) -> Option<i32> {
    let rows = || (0..curve.table().segments()).map(|segment| curve.table().row(segment));
    let fits = |bias: &i32| rows().all(|(_, c1, c2)| i16::try_from(c1 - bias).is_ok() && i16::try_from(c2).is_ok());
    [0, 1 << 15, -1 << 15, 1 << 16].into_iter().find(fits)
}

impl Emitter<'_, '_> {
    pub(super) fn interpolate(&mut self, curve: Curve, part: Part, position: Value) -> Value {
        // Where both parts are wanted, one is asked for after the other.
        let key = (self.out.current(), curve, position);
        if let Some((_, parts)) = self.last_sum.filter(|(last, _)| *last == key) {
            return parts[part as usize];
        }
        let (lanes, width) = (self.module.target.vector_bits() / 32, position.ty.lanes);
        let all = self.out.splat(position, width.max(1));
        let all = self.out.shuffle(all, all, (0..width.max(lanes)).map(|lane| lane % width.max(1)));
        let sums: Vec<_> = self.out.pieces(all, lanes).into_iter().map(|piece| self.sum(curve, piece)).collect();
        let parts = [0, 1].map(|part| {
            let all = self.out.concatenate(&sums.iter().map(|sum| sum[part]).collect::<Vec<_>>());
            if width == 0 { self.out.lane(all, Ty::I32.constant(0)) } else { self.out.shuffle(all, all, 0..width) }
        });
        self.last_sum = Some((key, parts));
        parts[part as usize]
    }

    fn sum(&mut self, curve: Curve, position: Value) -> [Value; 2] {
        let (table, target) = (curve.table(), *self.module.target);
        let position = self.out.binary_with("and", position, (u64::from(table.segments()) << PLACE_BITS) - 1);
        let (segment, square) = (self.out.binary_with("lshr", position, PLACE_BITS.into()), self.square(position));
        let (low, high) = (self.out.binary_with("and", position, 0xff), self.out.binary_with("lshr", position, 8));
        let high = self.out.binary_with("and", high, (1 << (PLACE_BITS - 8)) - 1);
        let (upper, lower) = if let Some(bias) = bias(curve) {
            // The bias is put back for the whole position, so `c0` gives up the segment's share.
            let [c0, both] = self.look_up(&format!("{curve:?}"), table.segments(), segment, |segment| {
                let ((c0, c1, c2), share) =
                    (table.row(segment), (segment << PLACE_BITS).wrapping_mul((bias >> 8) as u32));
                [c0.wrapping_sub(share), (c1 - bias) as u32 & 0xffff | (c2 as u32) << 16]
            });
            let (square, restored) =
                (self.out.binary_with("shl", square, 10), self.out.binary_with("mul", position, (bias >> 8) as u64));
            let [low, square] =
                [low, square].map(|each| self.out.cast("bitcast", each, Ty::int(16).times(2 * low.ty.lanes)));
            let pair = self.out.shuffle(low, square, (0..low.ty.lanes).map(|half| half + half % 2 * low.ty.lanes));
            let (c0, linear) = (self.out.binary("add", c0, restored), target.dot_halves(self.out, both, high));
            (self.out.binary("add", c0, linear), target.dot_halves(self.out, both, pair))
        } else {
            let [[c0, c1], [c2, _]] = [0, 1].map(|pair| {
                self.look_up(&format!("{curve:?}{pair}"), table.segments(), segment, |segment| {
                    let (c0, c1, c2) = table.row(segment);
                    [[c0, c1 as u32], [c2 as u32, 0]][pair]
                })
            });
            let square = self.out.binary_with("lshr", square, 6);
            let [high, low, square] = [(c1, high), (c1, low), (c2, square)].map(|(a, b)| self.out.binary("mul", a, b));
            (self.out.binary("add", c0, high), self.out.binary("add", low, square))
        };
        let lower = self.out.binary_with("add", lower, table.last_byte.into());
        let carried = self.out.binary_with("ashr", lower, 8);
        [self.out.binary("add", upper, carried), self.out.binary_with("and", lower, 0xff)]
    }

    /// 64 times the squarer's result, and less than 64 more.
    ///
    /// With `h` for bits 10 to 16 of the place and `l` for bits 2 to 9, that is `128 h²`, and for each bit of `l` its
    /// product with those bits of `h` that make it 64 or more. The top three bits of `l` take all of `h`, for 32 too many.
    fn square(&mut self, position: Value) -> Value {
        let (target, words) = (*self.module.target, position.ty);
        let shifted = self.out.binary_with("lshr", position, 2);
        let bytes = self.out.cast("bitcast", shifted, Ty::int(8).times(4 * words.lanes));
        let mut pick = |order: [u32; 4], masks: [u8; 4]| {
            let copies =
                self.out.shuffle(bytes, bytes, (0..bytes.ty.lanes).map(|at| at / 4 * 4 + order[at as usize % 4]));
            let copies = self.out.cast("bitcast", copies, words);
            self.out.binary_with("and", copies, u32::from_le_bytes(masks).into())
        };
        let first = [pick([0; 4], [1, 2, 4, 8]), pick([1; 4], [0x40, 0x60, 0x70, 0x78])];
        let second = [pick([0, 0, 1, 1], [0x10, 0xe0, 0x7f, 0]), pick([1; 4], [0x7c, 0x7f, 0x7f, 0])];
        let [first, second] = [(first, 1 << 16 | 1), (second, 128 << 16 | 1)].map(|([a, b], weights)| {
            let halves = target.dot_bytes(self.out, a, b);
            target.dot_halves(self.out, halves, words.constant(weights))
        });
        self.out.binary("add", first, second)
    }

    /// Two words for each lane, from a table of `count` rows that the module has under `name`.
    fn look_up(&mut self, name: &str, count: u32, indices: Value, row: impl Fn(u32) -> [u32; 2]) -> [Value; 2] {
        let (target, lanes) = (*self.module.target, indices.ty.lanes);
        if target.has_mask_registers() {
            let base =
                self.out.constant_words(name, || (0..2 * count).map(|at| row(at % count)[(at / count) as usize]));
            return [0, count].map(|first| {
                let registers = (first..first + count).step_by(lanes as usize).map(|word| {
                    let place = self.nth(Memory::Fixed.at(base), Ty::I32, word);
                    self.out.load(indices.ty, place)
                });
                let registers: Vec<Value> = registers.collect();
                target.pick_words(self.out, &registers, indices)
            });
        }
        let base = Memory::Fixed.at(self.out.constant_words(name, || (0..count).flat_map(&row)));
        let spilled = Place { is_volatile: true, ..Memory::Stack.at(self.spill(indices)) };
        // In this order, the words part within the processor's 128-bit lanes.
        let [first, second] = [[0, 1, 4, 5], [2, 3, 6, 7]].map(|lanes| {
            let rows = lanes.map(|lane| {
                let place = self.nth(spilled, Ty::I32, lane);
                let index = self.out.load(Ty::I32, place);
                let index = self.out.resize(index, 64);
                let place = self.further(base, index, 8);
                self.out.load(Ty::I64.times(1), place)
            });
            let rows = self.out.concatenate(&rows);
            self.out.cast("bitcast", rows, indices.ty)
        });
        [0, 1].map(|word| self.out.shuffle(first, second, [0, 2, 8, 10, 4, 6, 12, 14].map(|pick| pick + word)))
    }
}
