//! Loads the codes of texels with as few loads as will do, for each costs about a cycle in every lane.

use cardless_ptx::ir::UnaryOp;

use super::Channels;
use super::address::Tap;
use super::binding::{Field, SamplerKind};
use super::code::{Code, Value};
use crate::texture::AddressMode;

const WIDEST_LOAD: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Loader<'a> {
    pub(super) code: Code<'a>,
    pub(super) kind: SamplerKind,
    pub(super) wanted: [bool; 4],
}

impl<'a> Loader<'a> {
    pub(super) fn texel(&self, tap: Tap<'a>) -> Channels<'a> {
        let [codes] = self.run(tap);
        codes
    }

    /// The two texels that a linear filter reads in a row.
    pub(super) fn pair(&self, columns: [Tap<'a>; 2], row: Tap<'a>) -> [Channels<'a>; 2] {
        // Clamped, the second is next to the first, or has no weight.
        let adjacent = self.kind.modes[0] == AddressMode::Clamp && self.kind.padded;
        if adjacent { self.run(columns[0].plus(row)) } else { columns.map(|column| self.texel(column.plus(row))) }
    }

    /// `N` texels that follow each other.
    fn run<const N: usize>(&self, tap: Tap<'a>) -> [Channels<'a>; N] {
        let (format, element) = (self.kind.format, self.kind.format.element);
        let start = |texel: usize, channel: usize| texel as u32 * format.bytes() + channel as u32 * element.bytes();
        let is_needed = |word: u32| {
            (0..N).any(|texel| (0..4).any(|channel| self.wanted[channel] && start(texel, channel) / 4 == word))
        };
        let bytes = N as u32 * format.bytes();
        let words: Vec<_> = (0..bytes.div_ceil(WIDEST_LOAD))
            .flat_map(|chunk| {
                let offset = tap.offset + chunk * WIDEST_LOAD;
                match [is_needed(2 * chunk), is_needed(2 * chunk + 1)] {
                    [true, true] => {
                        let both = self.code.load(offset, WIDEST_LOAD);
                        [Some(both.unary(UnaryOp::Low)), Some(both.unary(UnaryOp::High))]
                    }
                    [low, high] => {
                        [low.then(|| self.code.load(offset, bytes.min(4))), high.then(|| self.code.load(offset + 4, 4))]
                    }
                }
            })
            .collect();
        std::array::from_fn(|texel| {
            std::array::from_fn(|channel| {
                let start = self.wanted[channel].then(|| start(texel, channel))?;
                let code = self.extract(words[start as usize / 4]?, 8 * (start % 4));
                let border = || self.code.field(Field::Border(channel as u8));
                Some(tap.outside.map_or(code, |outside| outside.select(border(), code)))
            })
        })
    }

    fn extract(&self, word: Value<'a>, first_bit: u32) -> Value<'a> {
        let element = self.kind.format.element;
        match 32 - 8 * element.bytes() {
            0 => word,
            spare if element.is_signed_integer() => (word << (spare - first_bit)).shift_signed(spare),
            spare => (word >> first_bit) & (u32::MAX >> spare),
        }
    }
}
