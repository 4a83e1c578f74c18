//! The tables of the card's special function unit, which computes the `.approx` instructions.
//!
//! A function is cut into segments. On each it is `c0 + c1 x + c2 x²`, where `x` has 17 bits and the square is itself
//! approximate. `tools/approximations` fits the coefficients to a card's answers.

mod table;

pub use table::ROWS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coefficient {
    /// Its bits 8 to 39.
    Constant,
    Linear,
    Quadratic,
}

impl Coefficient {
    pub const ALL: [Self; 3] = [Self::Constant, Self::Linear, Self::Quadratic];

    /// A row past the end stands for the last.
    #[inline(always)]
    pub fn of_row(self, row: u32) -> u32 {
        let (constant, linear, quadratic) = ROWS[row.min(ROWS.len() as u32 - 1) as usize];
        [constant, linear as u32, quadratic as u32][self as usize]
    }
}

/// One function's segments.
#[derive(Clone, Copy)]
pub(crate) struct Curve {
    pub(crate) first_row: u32,
    /// The lowest byte of every `c0`.
    pub(crate) last_byte: u8,
}

pub(crate) use table::{LOGARITHM, POWER, RECIPROCAL, RECIPROCAL_ROOT, ROOT, SINE, TANH};
