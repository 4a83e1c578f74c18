//! Which lane and register holds each element of a matrix.
//!
//! A matrix is cut into tiles of eight lines. Each four lanes hold one line of every tile, side by side.

use super::{Lanes, Shape};
use crate::ir::WARP_SIZE;
use crate::ir::rare::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Float(Format),
    /// Single precision whose lowest 13 bits are ignored.
    Tf32,
    /// With its width.
    Signed(u8),
    Unsigned(u8),
}

impl Element {
    #[inline]
    pub const fn bits(self) -> usize {
        match self {
            Self::Signed(bits) | Self::Unsigned(bits) => bits as usize,
            Self::Float(_) | Self::Tf32 => self.format().bits() as usize,
        }
    }

    #[inline]
    pub(super) const fn format(self) -> Format {
        match self {
            Self::Float(format) => format,
            _ => Format::F32,
        }
    }

    /// The value of a factor that is an integer.
    pub(super) fn integer(self, bits: u64) -> i16 {
        match self {
            Self::Signed(width) => (bits as i16) << (16 - width) >> (16 - width),
            _ => bits as i16,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    C,
    D,
}

#[derive(Clone, Copy, Debug)]
pub struct Fragment {
    pub role: Role,
    pub element: Element,
    pub shape: Shape,
}

const TILE_LINES: usize = 8;
const LANES_PER_LINE: usize = 4;

impl Fragment {
    /// Whether a line is a column of the matrix. The card computes `m8n32k16` as the transpose of `m32n8k16`.
    #[inline]
    pub fn lines_are_columns(self) -> bool {
        match self.role {
            Role::A => false,
            Role::B => true,
            Role::C | Role::D => self.shape.n == 32,
        }
    }

    /// The number of lines, and the length of one.
    #[inline]
    pub fn extent(self) -> (usize, usize) {
        let (m, n, k) = (self.shape.m.into(), self.shape.n.into(), self.shape.k.into());
        match self.role {
            Role::A => (m, k),
            Role::B => (n, k),
            Role::C | Role::D if self.lines_are_columns() => (n, m),
            Role::C | Role::D => (m, n),
        }
    }

    #[inline]
    pub(crate) fn register_bits(self) -> usize {
        self.element.bits().max(32)
    }

    #[inline]
    pub(crate) fn bits_per_lane(self) -> usize {
        let (lines, length) = self.extent();
        lines * length * self.element.bits() / WARP_SIZE
    }

    /// How many neighbours in a line one lane holds.
    pub(crate) fn run_length(self) -> usize {
        match self.role {
            Role::A | Role::B => self.register_bits() / self.element.bits(),
            Role::C | Role::D => 2,
        }
    }

    /// How many tiles long a line of a factor is.
    #[inline]
    pub fn steps(self) -> usize {
        usize::from(self.shape.k) * self.element.bits().min(32) / (LANES_PER_LINE * 32)
    }

    /// How many tiles, one below the other, come in the registers before the next along the lines.
    #[inline]
    pub fn stacked(self) -> usize {
        let down = self.extent().0 / TILE_LINES;
        match self.role {
            Role::A => down.min(2),
            Role::B => down.div_ceil(2),
            Role::C | Role::D => down,
        }
    }

    /// Where each tile starts, as a line and a place in it, in the order of the registers.
    pub(crate) fn tiles(self) -> impl Iterator<Item = (usize, usize)> {
        let (lines, length) = self.extent();
        let width = LANES_PER_LINE * self.run_length();
        let (down, across, stacked) = (lines / TILE_LINES, length / width, self.stacked());
        (0..down * across).map(move |tile| {
            let (stack, level) = (tile / stacked, tile % stacked);
            ((stack / across * stacked + level) * TILE_LINES, stack % across * width)
        })
    }

    /// Calls `visit` with a register, a shift in it, a lane, and the index of that element in the unpacked matrix.
    #[inline(always)]
    fn for_each_element(self, mut visit: impl FnMut(usize, usize, usize, usize)) {
        let ((lines, length), run) = (self.extent(), self.run_length());
        let (line_step, place_step) =
            if self.role != Role::B && self.lines_are_columns() { (1, lines) } else { (length, 1) };
        let elements = self.tiles().flat_map(|(line, place)| (place..place + run).map(move |place| (line, place)));
        for (element, (line, place)) in elements.enumerate() {
            let bit = element * self.element.bits();
            let (register, shift) = (bit / self.register_bits(), bit % self.register_bits());
            for lane in 0..WARP_SIZE {
                let (line, place) = (line + lane / LANES_PER_LINE, place + lane % LANES_PER_LINE * run);
                visit(register, shift, lane, line * line_step + place * place_step);
            }
        }
    }

    /// The matrix by rows, but B by columns.
    pub(super) fn unpack<T: Copy + Default>(self, registers: &[Lanes], decode: impl Fn(u64) -> T) -> Vec<T> {
        let ((lines, length), mask) = (self.extent(), u64::MAX >> (64 - self.element.bits()));
        let mut matrix = vec![T::default(); lines * length];
        self.for_each_element(|register, shift, lane, at| {
            matrix[at] = decode(registers[register][lane] >> shift & mask)
        });
        matrix
    }

    pub(super) fn pack(self, matrix: &[u64], registers: &mut [Lanes]) {
        registers.fill([0; WARP_SIZE]);
        self.for_each_element(|register, shift, lane, at| registers[register][lane] |= matrix[at] << shift);
    }
}
