//! A place where compiled code calls out to Rust, and how it hands over the operands.

use cardless_ptx::ir::{Location, Op, Type};

/// How one value lies in the arena's rows. Operands start at the first row, and so do results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    /// One row with the first lane's value. Each further lane has `stride` more.
    Scalar { ty: Type, stride: i64 },
    /// One row with every lane's value.
    Vector(Type),
    /// A row with a 64-bit base, then an index, which is widened and scaled.
    Indexed { index: Box<Encoding>, scale: i64, signed: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    /// Do the instruction.
    Perform,
    /// Do the access, and point this window at what it touched. A group's run of accesses spans `span` bytes.
    PerformAndAim { window: usize, span: u64 },
    /// Only fault if the access would.
    Validate,
    /// A loop has run for a while: see whether the launch must stop.
    Heartbeat,
}

#[derive(Clone, Debug)]
pub(super) struct Site {
    pub(super) request: Request,
    pub(super) op: Op,
    pub(super) operands: Vec<Encoding>,
    pub(super) results: Vec<Encoding>,
    /// How many elements an access moves in each lane.
    pub(super) elements: u32,
    pub(super) location: Location,
}
