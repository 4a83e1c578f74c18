//! The `.approx` instructions on singles, as NVIDIA's assembler works them out for a constant: correctly rounded.
//! For any other operand, lowering spells out what the card does.

use super::Format;
use crate::ir::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Approximated {
    Reciprocal,
    ReciprocalRoot,
    Root,
    Exp2,
    Log2,
    Sine,
    Cosine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Approximation {
    pub function: Approximated,
    pub flush: bool,
}

impl Approximation {
    pub(super) fn evaluate(self, bits: u64) -> u64 {
        let flushed = |bits| if self.flush { Format::F32.flush(bits) } else { bits };
        let x = Format::F32.decode(flushed(bits));
        let value = match self.function {
            Approximated::Reciprocal => x.recip(),
            Approximated::ReciprocalRoot => x.sqrt().recip(),
            Approximated::Root => x.sqrt(),
            Approximated::Exp2 => x.exp2(),
            Approximated::Log2 => x.log2(),
            Approximated::Sine => x.sin(),
            Approximated::Cosine => x.cos(),
        };
        flushed(Format::F32.encode(value, Rounding::Nearest))
    }
}
