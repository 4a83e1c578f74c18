//! The one way into a stream, where a capture may take the work, and the ways to wait for it.

mod copy;
mod memory;
pub mod wait;

use std::sync::Arc;

use cardless_abi::*;

pub use copy::{copy, copy_async, fill, fill_async};
pub use memory::{allocate, free, free_async, free_pinned, unregister};

use crate::context::{Context, GreenContext};
use crate::graph::{Executable, capture};
use crate::launch::KernelLaunch;
use crate::memory::{DeviceAddress, space};
use crate::operation::Operation;
use crate::stream::{Event, Stream, Work};
use crate::task::HostTask;
use crate::{Error, Result};

/// Puts work after all earlier work in the stream, and after that of the streams it is implicitly ordered with.
pub fn operation(stream: &Arc<Stream>, operation: Operation) -> Result<()> {
    if let Some(operation) = admit(stream, operation)? {
        operation.enqueue(|work, after| stream.push(work, after));
        stream.limit_backlog();
    }
    Ok(())
}

pub fn launch(stream: &Arc<Stream>, launch: KernelLaunch) -> Result<()> {
    if let Some(green) = stream.green() {
        launch.check_fits_in(green.multiprocessors())?;
    }
    operation(stream, Operation::Kernel(launch.bind(stream.context())?))?;
    wait::if_launches_block(stream)
}

pub fn graph(stream: &Stream, graph: &Executable) -> Result<()> {
    graph.launch(stream)?;
    wait::if_launches_block(stream)
}

/// For a call such as a prefetch, which has nothing to do here but is work in the stream on the card.
pub fn take_place(stream: &Stream) -> Result<()> {
    stream.check_accepts_work()?;
    stream.push(Work::NOTHING, &[]);
    Ok(())
}

pub fn task(stream: &Arc<Stream>, task: HostTask) -> Result<()> {
    if !task.needs_caller() {
        operation(stream, Operation::Task(Arc::new(task)))?;
        return wait::if_launches_block(stream);
    }
    if let Some(task) = admit(stream, Operation::Task(Arc::new(task)))? {
        task.enqueue(|work, _| stream.run_here(work));
    }
    stream.context().check()
}

/// Makes later work in each stream follow the work so far in all of them.
pub fn join(streams: &[Arc<Stream>]) -> Result<()> {
    streams.iter().try_for_each(|stream| stream.check_accepts_work())?;
    let ends: Vec<_> = streams.iter().map(|stream| stream.push(Work::NOTHING, &[])).collect();
    streams.iter().for_each(|stream| drop(stream.push(Work::NOTHING, &ends)));
    Ok(())
}

/// Records `event` after all work so far in every stream of a context.
pub fn record_in_context(context: &Arc<Context>, only: Option<&GreenContext>, event: &Event) -> Result<()> {
    capture::check_context_wait(context)?;
    context.legacy_stream()?.check_accepts_work().map(|()| context.record(only, event))
}

/// Makes all later work in a context wait for `event`.
pub fn wait_in_context(context: &Context, only: Option<Arc<GreenContext>>, event: &Event) -> Result<()> {
    capture::check_context_wait(context)?;
    if event.captured().is_some() {
        return Err(Error::new(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the event was last recorded in a capture"));
    }
    context.legacy_stream()?.check_accepts_work().map(|()| context.wait(only, event))
}

/// Gives the operation back if it may run, and no capture has taken it.
fn admit(stream: &Arc<Stream>, operation: Operation) -> Result<Option<Operation>> {
    stream.check_accepts_work()?;
    let named = match &operation {
        Operation::Copy(transfer) => transfer.ranges().map_or([None; 2], |sides| sides.map(Some)),
        Operation::Fill(fill) => [fill.range(), None],
        _ => [None; 2],
    };
    for allocation in named.iter().flatten().filter_map(|side| space::find(DeviceAddress(side.start)).ok()) {
        allocation.note_named_in(stream.context().handle());
    }
    let operation = capture::intercept(stream, operation)?;
    match &operation {
        Some(Operation::Kernel(launch)) => launch.check_may_run_alone()?,
        Some(Operation::Copy(transfer)) => transfer.check_memory_exists()?,
        Some(Operation::Fill(fill)) => fill.check_memory_exists()?,
        Some(Operation::Values(batch)) => batch.check_memory_exists()?,
        Some(Operation::Wait(event)) if !event.is_recorded() => return Ok(None),
        _ => {}
    }
    Ok(operation)
}
