//! Host tasks: a library's work on device memory, which runs on the host in stream order.
//!
//! A task reaches memory through its context's address map, as a kernel does, so it has a kernel's rights and margins.

use std::ptr::null_mut;
use std::sync::Arc;

use cardless_abi::*;
use cardless_exec::Region;
use smallvec::SmallVec;

use crate::context::Context;
use crate::memory::Backing;
use crate::stream::forbid_waits;
use crate::{Error, Result, StridedRange, check};

/// Gets the host address of each of the task's ranges.
type Body = dyn Fn(&[*mut u8], &mut TaskMemory<'_>) -> Result<()> + Send + Sync;

pub struct HostTask {
    name: Box<str>,
    context: Arc<Context>,
    ranges: Vec<StridedRange>,
    /// Whether it needs something that the launching thread has, such as Python's lock.
    needs_caller: bool,
    body: Box<Body>,
}

/// The memory that a running task has been given.
pub struct TaskMemory<'a> {
    task: &'a HostTask,
    views: SmallVec<[View; 4]>,
}

/// A range on the host.
struct View {
    range: StridedRange,
    regions: SmallVec<[Region; 1]>,
    /// A copy of a range that runs from one mapping into the next, whose bytes lie apart on the host.
    staged: Option<Backing>,
}

impl HostTask {
    pub fn new(
        context: &Arc<Context>,
        name: &str,
        ranges: Vec<StridedRange>,
        needs_caller: bool,
        body: impl Fn(&[*mut u8], &mut TaskMemory<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), context: context.clone(), ranges, needs_caller, body: Box::new(body) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(crate) fn needs_caller(&self) -> bool {
        self.needs_caller
    }

    pub(crate) fn run(&self) -> Result<()> {
        let mut memory = TaskMemory { task: self, views: SmallVec::new() };
        let pointers: Result<SmallVec<[_; 4]>> = self.ranges.iter().map(|range| memory.map(range.clone())).collect();
        let outcome = pointers.and_then(|pointers| forbid_waits(|| (self.body)(&pointers, &mut memory)));
        for view in memory.views.iter().filter(|view| view.range.writes()) {
            view.exchange(true);
        }
        check::task_ran(&self.name, memory.views.iter().map(|view| &view.range));
        outcome.map_err(|error| Error::new(error.status(), format!("{}: {error}", self.name)))
    }
}

impl TaskMemory<'_> {
    pub fn context(&self) -> &Context {
        &self.task.context
    }

    /// Fails unless the addresses that it has given stay valid after the task.
    pub fn check_pointers_last(&self) -> Result<()> {
        let Some(view) = self.views.iter().find(|view| view.staged.is_some()) else { return Ok(()) };
        Err(Error::not_supported(format!("{} runs from one mapping into the next", view.range)))
    }

    /// The host address of a range, which stays valid while the task runs. Null if the range is empty.
    pub fn map(&mut self, range: StridedRange) -> Result<*mut u8> {
        let bounds = range.bounds();
        if bounds.is_empty() {
            return Ok(null_mut());
        }
        check::task_range(&self.task.name, &range);
        let (map, mut regions, mut next) = (self.context().address_map(), SmallVec::new(), bounds.start);
        while next < bounds.end {
            let Some(region) = map.find(next).filter(|region| region.is_writable() || !range.writes()) else {
                let message = format!("{range} spans {} bytes, and cannot reach {next:#x}", bounds.end - bounds.start);
                return Err(Error::new(CUDA_ERROR_ILLEGAL_ADDRESS, message));
            };
            next = region.start() + region.padded_size();
            regions.push(region.clone());
        }
        let staged = (regions.len() > 1).then(|| Backing::new((bounds.end - bounds.start) as usize)).transpose()?;
        let view = View { range, regions, staged };
        view.exchange(false);
        let pointer = view.staged.as_ref().map_or_else(|| host(&view.regions[0], bounds.start), Backing::as_ptr);
        self.views.push(view);
        Ok(pointer)
    }
}

impl View {
    /// Fills the staged copy, or writes it back.
    fn exchange(&self, writes_back: bool) {
        let Some(staged) = &self.staged else { return };
        let end_of = |region: &Region| region.start() + region.padded_size();
        for run in self.range.runs() {
            let first = self.regions.partition_point(|region| end_of(region) <= run.start);
            for region in self.regions[first..].iter().take_while(|region| region.start() < run.end) {
                let start = run.start.max(region.start());
                let size = (run.end.min(end_of(region)) - start) as usize;
                let (device, copy) =
                    (host(region, start), staged.at((start - self.range.bounds().start) as usize, size));
                let (from, to) = if writes_back { (copy, device) } else { (device, copy) };
                // SAFETY: the bytes lie in the region and in the copy, which this view keeps alive.
                unsafe { to.copy_from_nonoverlapping(from, size) };
            }
        }
    }
}

fn host(region: &Region, address: u64) -> *mut u8 {
    region.host().as_ptr().wrapping_add((address - region.start()) as usize)
}
