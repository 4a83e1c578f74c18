//! Pure operations that are too rare or too hard to spell out in the IR. Each is one Rust function for both engines.
//!
//! These are also the reference for the float arithmetic that lowering does spell out.

mod approximation;
mod arithmetic;
mod conversion;
mod exact;
mod format;

pub use approximation::{Approximated, Approximation};
pub use arithmetic::{Arithmetic, Clamp, Operation};
pub use conversion::{Conversion, Source};
pub(crate) use exact::Exact;
pub use format::Format;

use super::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RareOp {
    Arithmetic(Arithmetic),
    Convert(Conversion),
    Approximate(Approximation),
}

impl RareOp {
    /// The operation of an atomic on one 16-bit float, or on a `packed` pair.
    pub const fn half_atomic(operation: Operation, format: Format, packed: bool) -> Self {
        Self::Arithmetic(Arithmetic { packed, ..Arithmetic::new(operation, format) })
    }

    pub const fn result_type(self) -> Type {
        match self {
            Self::Arithmetic(Arithmetic { format, .. }) | Self::Convert(Conversion { to: format, .. }) => {
                format.storage()
            }
            Self::Approximate(_) => Type::B32,
        }
    }

    /// Takes at most four operands.
    pub fn evaluate(self, operands: &[u64]) -> u64 {
        match self {
            Self::Arithmetic(arithmetic) => arithmetic.evaluate(operands),
            Self::Approximate(approximation) => approximation.evaluate(operands[0]),
            Self::Convert(conversion) => conversion.evaluate(operands[0]),
        }
    }
}
