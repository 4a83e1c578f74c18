//! The card's special function unit, which computes the `.approx` instructions.
//!
//! A function is cut into segments. On each it is `c0 + c1 x + c2 x²`, where `x` has 17 bits and the square is itself
//! approximate. `tools/approximations` fits the coefficients to a card's answers.

mod table;

/// The bits of a position that are the place in a segment. Those above them number the segment.
pub const PLACE_BITS: u32 = 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Curve {
    Reciprocal,
    ReciprocalRoot,
    Root,
    Power,
    Logarithm,
    Sine,
    Tanh,
}

/// Of a sum of 40 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    UpperWord,
    LastByte,
}

pub struct Table {
    /// Of every `c0`.
    pub last_byte: u8,
    /// The upper word of `c0`, `c1` and `c2`.
    rows: &'static [(u32, i32, i32)],
}

impl Table {
    /// A power of two, at which segments' numbers wrap around.
    #[inline(always)]
    pub fn segments(&self) -> u32 {
        self.rows.len().next_power_of_two() as u32
    }

    #[inline(always)]
    pub fn row(&self, segment: u32) -> (u32, i32, i32) {
        self.rows[((segment % self.segments()) as usize).min(self.rows.len() - 1)]
    }
}

impl Curve {
    pub const ALL: [Self; 7] =
        [Self::Reciprocal, Self::ReciprocalRoot, Self::Root, Self::Power, Self::Logarithm, Self::Sine, Self::Tanh];

    #[inline(always)]
    pub fn table(self) -> &'static Table {
        match self {
            Self::Reciprocal => &table::RECIPROCAL,
            Self::ReciprocalRoot => &table::RECIPROCAL_ROOT,
            Self::Root => &table::ROOT,
            Self::Power => &table::POWER,
            Self::Logarithm => &table::LOGARITHM,
            Self::Sine => &table::SINE,
            Self::Tanh => &table::TANH,
        }
    }

    #[inline(always)]
    pub fn interpolate(self, part: Part, position: u32) -> u32 {
        let (table, x) = (self.table(), position % (1 << PLACE_BITS));
        let (c0, c1, c2) = table.row(position >> PLACE_BITS);
        let lower = c1 * (x & 0xff) as i32 + c2 * square(x) as i32 + i32::from(table.last_byte);
        match part {
            Part::UpperWord => c0.wrapping_add_signed(c1 * (x >> 8) as i32 + (lower >> 8)),
            Part::LastByte => lower as u32 & 0xff,
        }
    }
}

/// What the unit's squarer makes of `x² / 2¹⁹`. It leaves out the products of bits that weigh under 2¹⁸.
#[inline(always)]
fn square(x: u32) -> u32 {
    let mut sum = ((x >> 9) * (x >> 9)) >> 1;
    for bit in 2..9 {
        sum += (x >> (18 - bit)) & (x >> bit & 1).wrapping_neg();
    }
    sum
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_squarer_adds_the_heavy_products_of_bits() {
        for x in 0..1 << super::PLACE_BITS {
            let sum: u32 = (0..17).map(|bit| (x >> bit & 1) * (x >> (18 - bit))).sum();
            assert_eq!(super::square(x), sum >> 1, "{x:#x}");
        }
    }
}
