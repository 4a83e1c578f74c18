//! A place where compiled code calls out to Rust, and how it hands over the operands.

use cardless_ptx::ir::{Location, Op, Type};

/// How one value lies in the arena's rows. Operands start at the first row, and so do results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    /// One row with the first lane's value. Each further lane has `stride` more.
    Scalar { ty: Type, stride: i64 },
    /// One row with every lane's value.
    Vector(Type),
    /// One row with a bit for each lane's predicate.
    Truths,
    /// A row with a 64-bit base, then an index, which is widened and scaled.
    Indexed { index: Box<Encoding>, scale: i64, signed: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    /// Do the instruction.
    Perform,
    /// Do the access, and point a window at what it touched.
    PerformAndAim(Aim),
    /// Multiply matrices in rows of words that follow each other closely. D replaces C.
    Multiply(crate::tensor::Plan),
    /// Complete products of `wgmma` in such rows.
    CompleteProducts,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Aim {
    pub(super) window: usize,
    /// The bytes that compiled code touches for a whole group's run of accesses, and for one lane's.
    pub(super) span: u64,
    pub(super) reach: u64,
}
