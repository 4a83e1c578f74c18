//! Looks up the coefficients of the `.approx` instructions, a whole row at a time.

use cardless_ptx::ir::segments::{Coefficient, ROWS};

use super::Emitter;
use super::gather::Lanes;
use crate::jit::llvm::text::{Memory, Ty, Value};

const ROW_BYTES: u32 = 16;

impl Emitter<'_, '_> {
    pub(super) fn coefficient(&mut self, which: Coefficient, row: Value) -> Value {
        // The three coefficients of a row are asked for one after the other.
        let key = (self.out.current(), row);
        if let Some((_, words)) = self.last_segment.filter(|(last, _)| *last == key) {
            return words[which as usize];
        }
        let words = || {
            (0..ROWS.len() as u32).flat_map(|row| Coefficient::ALL.map(|each| each.of_row(row)).into_iter().chain([0]))
        };
        let base = Memory::Fixed.at(self.out.constant_words("segments", words));
        let row = self.out.intrinsic("umin", row.ty, &[row, row.ty.constant(ROWS.len() as u64 - 1)]);
        if !row.ty.is_vector() {
            let place = self.further(base, row, ROW_BYTES);
            let place = self.nth(place, Ty::I32, which as u32);
            return self.out.load(Ty::I32, place);
        }
        let words = self.gather_quads(Lanes { base, indices: row, scale: ROW_BYTES }, 0);
        self.last_segment = Some((key, words));
        words[which as usize]
    }
}
