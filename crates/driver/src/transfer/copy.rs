//! The one copy that every `cuMemcpy*` call and copy node is.

use cardless_exec::profile::HostCounts;
use std::sync::Arc;

use cardless_abi::CUDA_ERROR_ILLEGAL_ADDRESS;

use super::operand::Operand;
use super::{Extent, PitchedRange, Side, bytes};
use crate::stream::Work;
use crate::{Driver, Error, Result, check, memory};

/// How long the card keeps the call that makes a copy from returning.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HostWait {
    None,
    UntilSourceIsRead,
    UntilDone,
}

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
    /// A side in the program's pageable memory must be valid each time that the copy runs, or until the call that
    /// submits it returns.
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
    pub fn ranges(&self) -> Option<[PitchedRange; 2]> {
        self.operands.as_deref().map(|operands| operands.each_ref().map(|operand| operand.range(self.extent)))
    }

    pub(crate) fn host_wait(&self, is_asynchronous: bool) -> HostWait {
        let Some([source, target]) = self.operands.as_deref() else { return HostWait::None };
        let (source, target) = (&source.memory, &target.memory);
        let is_synchronous =
            !is_asynchronous && (source.makes_calls_wait() && !source.is_pageable() || target.makes_calls_wait());
        if is_synchronous || target.is_pageable() || source.is_host() && target.is_host() {
            HostWait::UntilDone
        } else if source.is_pageable() {
            HostWait::UntilSourceIsRead
        } else {
            HostWait::None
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

    /// Has the checker watch the source of this copy, which has been submitted, if that is pinned.
    pub(crate) fn watch_source(&self, copy: check::Position) {
        let Some([source, _]) =
            self.operands.as_deref().filter(|[it, _]| it.memory.is_host() && !it.memory.is_pageable())
        else {
            return;
        };
        let (Ok(rows), extent, start) = (source.resolve(), self.extent, source.range(self.extent).start) else {
            return;
        };
        check::watch_source(start..start + source.span as u64, copy, move || rows.digest(extent));
    }

    /// Under the checker, a side that has been freed is a finding, and not a crash.
    fn check_sides(&self) -> Result<()> {
        for side in self.operands.as_deref().into_iter().flatten() {
            let (address, is_pageable) = (side.range(self.extent).start, side.memory.is_pageable());
            if side.resolve().is_err() || is_pageable && !memory::is_mapped(address, side.span) {
                check::copy_lost_memory(address, is_pageable);
                return Err(Error::new(
                    CUDA_ERROR_ILLEGAL_ADDRESS,
                    format!("a copy uses {address:#x}, which has been freed"),
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn into_work(self) -> Work {
        Work::on_memory("a copy failed", move || self.run())
    }

    fn run(&self) -> Result<()> {
        if check::is_on() {
            self.check_sides()?;
        }
        if let Some([source, target]) = self.operands.as_deref() {
            bytes::copy(&source.resolve()?, &target.resolve()?, self.extent);
            if check::is_on() {
                check::copied([source, target].map(|side| side.range(self.extent).device_rows()));
            }
            if let Some(profiler) = Driver::running().executor.profiler() {
                let is_host = |side: &Operand| {
                    side.memory.is_host() || side.array.is_none() && !side.range(self.extent).is_allocated
                };
                let bytes =
                    |sides| if [source, target].map(is_host) == sides { self.extent.volume() as u64 } else { 0 };
                let [bytes_to_device, bytes_to_host, bytes_within_device] =
                    [[true, false], [false, true], [false, false]].map(bytes);
                profiler.count(HostCounts {
                    bytes_to_device,
                    bytes_to_host,
                    bytes_within_device,
                    ..HostCounts::default()
                });
            }
        }
        Ok(())
    }
}

fn blame(side: &str, error: &Error) -> Error {
    Error::new(error.status(), format!("{side}: {error}"))
}
