//! The one copy that every `cuMemcpy*` call and copy node is, and when such a call returns.

use std::sync::Arc;

use super::operand::Operand;
use super::{Extent, Footprint, Side, bytes, ordering};
use crate::graph::capture;
use crate::stream::{Operation, Stream};
use crate::{Error, Result, check};

/// Up to this size, pageable memory is always staged. Above it, copying twice is only worth it to avoid a wait.
const ALWAYS_STAGED: usize = 64 << 10;

/// A validated copy.
#[derive(Clone)]
pub struct Transfer {
    extent: Extent,
    /// The source and the target, unless the box is empty.
    operands: Option<Arc<[Operand; 2]>>,
}

impl Transfer {
    pub const EMPTY: Self = Self { extent: Extent::linear(0), operands: None };

    /// An empty box is a valid copy, whatever its sides are.
    ///
    /// # Safety
    /// A side in the program's pageable memory must be valid each time that the copy runs, or until [`Self::start`]
    /// returns.
    pub unsafe fn new(source: &Side, target: &Side, extent: Extent) -> Result<Self> {
        if extent.is_empty() {
            return Ok(Self { extent, operands: None });
        }
        let source = Operand::new(source, extent, false).map_err(|error| blame("source", &error))?;
        let target = Operand::new(target, extent, true).map_err(|error| blame("destination", &error))?;
        Ok(Self { extent, operands: Some(Arc::new([source, target])) })
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// What it reads and what it writes, unless it is empty.
    pub fn footprints(&self) -> Option<[Footprint; 2]> {
        self.operands.as_deref().map(|operands| operands.each_ref().map(|operand| operand.footprint(self.extent)))
    }

    /// Submits the copy for a call that names no stream. As on the card, it waits unless both sides are on devices.
    pub fn complete(self, stream: &Arc<Stream>) -> Result<()> {
        let Some(operands) = self.operands.as_deref() else { return Ok(()) };
        let waits = operands.iter().any(|operand| operand.memory.makes_calls_wait());
        let sides = operands.each_ref().map(|operand| operand.footprint(self.extent));
        ordering::across_owners(sides, stream, || self.submit(stream, waits))
    }

    /// Submits the copy for an asynchronous call. When this returns, pageable memory is the program's again.
    pub fn start(self, stream: &Arc<Stream>) -> Result<()> {
        let Some([source, target]) = self.operands.as_deref() else { return Ok(()) };
        if capture::is_capturing(stream) {
            self.submit(stream, false)
        } else if target.memory.is_pageable() || source.memory.is_host() && target.memory.is_host() {
            self.submit(stream, true)
        } else if !source.memory.is_pageable() {
            self.submit(stream, false)
        } else if self.extent.volume() > ALWAYS_STAGED && stream.is_ready() && check::checker().is_none() {
            // The card need not have finished by then, so the checker must not see this wait.
            self.submit(stream, true)
        } else {
            self.staged()?.submit(stream, false)
        }
    }

    /// The same copy from a snapshot of its source.
    pub fn staged(&self) -> Result<Self> {
        let Some([source, target]) = self.operands.as_deref() else { return Ok(self.clone()) };
        let stage = Operand::packed(self.extent)?;
        bytes::copy(&source.resolve()?, &stage.resolve()?, self.extent);
        Ok(Self { extent: self.extent, operands: Some(Arc::new([stage, target.clone()])) })
    }

    pub(crate) fn check_memory_exists(&self) -> Result<()> {
        Ok(self.operands.as_deref().into_iter().flatten().try_for_each(|operand| operand.memory.check_exists())?)
    }

    pub(crate) fn run(&self) -> Result<()> {
        if let Some([source, target]) = self.operands.as_deref() {
            bytes::copy(&source.resolve()?, &target.resolve()?, self.extent);
        }
        Ok(())
    }

    fn submit(self, stream: &Arc<Stream>, waits: bool) -> Result<()> {
        if waits {
            capture::forbid(stream)?;
        }
        stream.submit(Operation::Copy(self))?;
        if waits { stream.synchronize() } else { Ok(()) }
    }
}

fn blame(side: &str, error: &Error) -> Error {
    Error::new(error.status(), format!("{side}: {error}"))
}
