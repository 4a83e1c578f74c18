//! Pure operations that are too rare or too hard to spell out in the IR. Each is one Rust function for both engines.

use super::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RareOp {}

impl RareOp {
    pub const fn result_type(self) -> Type {
        match self {}
    }

    /// Takes at most four operands.
    pub fn evaluate(self, _operands: &[u64]) -> u64 {
        match self {}
    }
}
