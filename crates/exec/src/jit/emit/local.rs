//! Accesses to local memory. The lanes' words are interleaved, so the same address in every lane is one vector.

use std::mem::offset_of;

use cardless_ptx::ir::{Access, BinaryOp, Instruction, Op, UnaryOp};

use super::Emitter;
use super::on_chip::Limit;
use super::transfer::{self, Extent, Pattern};
use crate::jit::arena::Header;
use crate::jit::llvm::text::{Memory, Place, Ty, Value};

/// One word of each lane's memory.
#[derive(Clone, Copy)]
struct Words(Place, Pattern);

impl Emitter<'_, '_> {
    pub(super) fn local_access(&mut self, instruction: &Instruction, access: Access) {
        let (map, element_bytes) = (self.module.map, u32::from(access.bytes));
        self.check_bounds(instruction, Extent::of(instruction, access), None, Limit::fixed(map.local_limit));
        let (start, address) = (self.in_arena(map.local), self.compact(instruction.operands[0]));
        let frame = if map.groups_share_frames { self.fixed(Ty::I32, offset_of!(Header, frame)) } else { self.group };
        let frame = self.out.resize(frame, 64);
        let frame = self.out.offset(start, frame, map.local_bytes_per_group as u32);
        for number in 0..transfer::elements(instruction) {
            let address = self.out.binary_with("add", address, (number * element_bytes).into());
            let words = self.words_at(frame, address);
            let upper = (element_bytes == 8).then(|| {
                let address = self.out.binary_with("add", address, 4);
                self.words_at(frame, address)
            });
            if matches!(instruction.op, Op::Load(_)) {
                let value = self.load_local(address, element_bytes, words, upper);
                self.define(instruction.results[number as usize], value);
            } else {
                let value = self.exact(instruction.operands[1 + number as usize], true);
                self.store_local(address, element_bytes, words, upper, value);
            }
        }
    }

    fn words_at(&mut self, frame: Value, address: Value) -> Words {
        let word = self.out.binary_with("lshr", address, 2);
        let first = self.out.binary_with("mul", word, self.width.into());
        if !address.ty.is_vector() {
            return Words(Memory::Local.at(self.out.offset(frame, first, 4)), Pattern::Run { stride: 4 });
        }
        let indices = self.out.binary("add", first, first.ty.counting(0, 1));
        Words(Memory::Local.at(frame), Pattern::Spread { indices, scale: 4 })
    }

    fn load_words(&mut self, Words(place, pattern): Words) -> Value {
        self.load(place, pattern, Ty::I32, 1, 4)[0]
    }

    /// How far up in its word a narrow element is, in bits.
    fn shift_in_word(&mut self, address: Value) -> Value {
        let byte = self.out.binary_with("and", address, 3);
        let bits = self.out.binary_with("shl", byte, 3);
        self.out.splat(bits, self.width)
    }

    fn load_local(&mut self, address: Value, bytes: u32, words: Words, upper: Option<Words>) -> Value {
        let word = self.load_words(words);
        match upper {
            Some(upper) => {
                let high = self.load_words(upper);
                self.binary(BinaryOp::Join, word, high)
            }
            None if bytes == 4 => word,
            None => {
                let shift = self.shift_in_word(address);
                let shifted = self.out.binary("lshr", word, shift);
                self.out.binary_with("and", shifted, (1 << (8 * bytes)) - 1)
            }
        }
    }

    fn store_local(&mut self, address: Value, bytes: u32, words: Words, upper: Option<Words>, value: Value) {
        let mut word = self.out.resize(value, 32);
        if let Some(Words(place, pattern)) = upper {
            let high = self.unary(UnaryOp::High, value);
            self.store(place, pattern, &[high]);
        } else if bytes < 4 {
            let (old, shift) = (self.load_words(words), self.shift_in_word(address));
            let (new, field) = (
                self.out.binary("shl", word, shift),
                self.out.binary("shl", word.ty.constant((1 << (8 * bytes)) - 1), shift),
            );
            let changes = self.out.binary("xor", old, new);
            let changes = self.out.binary("and", changes, field);
            word = self.out.binary("xor", old, changes);
        }
        self.store(words.0, words.1, &[word]);
    }
}
