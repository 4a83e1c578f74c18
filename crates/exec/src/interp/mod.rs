//! The interpreter.

use std::ops::Range;

use crate::engine::Engine;
use crate::launch::Shift;
use crate::{Fault, FaultKind};

pub(crate) struct Program;

#[derive(Default)]
pub(crate) struct Interpreter {}

impl Engine for Interpreter {
    fn run_blocks(&mut self, shift: &Shift<'_>, _blocks: Range<u64>) -> Result<(), Fault> {
        Err(shift.run.fault(FaultKind::Unsupported { reason: "this build has no interpreter".into() }))
    }
}
