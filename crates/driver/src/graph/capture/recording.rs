//! Turns what is submitted to a capturing stream into nodes and edges.

use std::sync::Arc;

use cardless_abi::*;

use super::{CAPTURES, Captures, Member, active, implicit_dependency, not_capturing};
use crate::graph::{AllocationRequest, Content, CopyNode, Dependency, EdgeData, Graph, KernelNode};
use crate::memory::DeviceAddress;
use crate::operation::Operation;
use crate::stream::{CapturedEvent, Event, Stream, StreamKind};
use crate::{Error, Handle, Result};

/// Gives the operation back unless a capture has taken it.
pub(crate) fn intercept(stream: &Arc<Stream>, operation: Operation) -> Result<Option<Operation>> {
    if let Operation::Wait(event) = &operation
        && let Some(captured) = event.captured()
    {
        return CAPTURES.lock().join(stream, &captured).map(|()| None);
    }
    let Some(mut captures) = active() else { return Ok(Some(operation)) };
    let Some((index, member)) = captures.enter(stream)? else { return Ok(Some(operation)) };
    let capture = &mut captures.0[index];
    let unsupported = |what| Error::new(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, format!("{what} cannot be captured"));
    let content = match operation {
        Operation::Kernel(launch) if launch.uses_references() => {
            return Err(capture.invalidate(unsupported("a kernel that uses a texture or surface reference")));
        }
        Operation::Kernel(mut launch) => {
            launch.forget_textures();
            Content::Kernel(KernelNode { launch, priority: stream.priority(), hints: stream.hints().clone() })
        }
        Operation::Copy(transfer) => Content::Copy(CopyNode::new(transfer)),
        Operation::Fill(fill) => Content::Fill(fill),
        Operation::Task(task) => Content::Task(task),
        Operation::Host(function) if function.origin().is_some() => Content::Host(function),
        Operation::Host(_) => return Err(capture.invalidate(unsupported("a stream callback"))),
        Operation::Semaphores(batch) => Content::Semaphores(batch),
        Operation::Values(batch) => Content::Values(batch),
        Operation::Other(_) => return Err(capture.invalidate(unsupported("this call"))),
        Operation::Record(event) => {
            event.set_captured(CapturedEvent { capture: capture.id, recording: capture.recordings.len() });
            capture.recordings.push(capture.members[member].tail.clone());
            return Ok(None);
        }
        Operation::Wait(event) if !event.is_recorded() => return Ok(None),
        Operation::Wait(_) => {
            let error = Error::new(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "the event was recorded outside the capture");
            return Err(capture.invalidate(error.with_help("CU_EVENT_WAIT_EXTERNAL captures a wait for it as a node")));
        }
    };
    captures.append(stream, |graph, tail| graph.add(content, tail)).map(|_| None)
}

/// Captures a recording as a node, which streams outside the graph can wait for.
pub fn record_external(stream: &Stream, event: Arc<Event>) -> Result<()> {
    append_external(stream, Content::Record(event))
}

/// Captures a wait as a node, which waits for the event's latest recording at each launch.
pub fn wait_external(stream: &Stream, event: Arc<Event>) -> Result<()> {
    if let Some(captured) = event.captured() {
        CAPTURES.lock().index_of(&captured)?;
    }
    append_external(stream, Content::Wait(event))
}

/// Adds an allocation node, if the stream is capturing.
pub(crate) fn allocate(
    stream: &Stream,
    request: impl FnOnce() -> Result<AllocationRequest>,
) -> Result<Option<DeviceAddress>> {
    let (Some(mut captures), mut address) = (active(), None) else { return Ok(None) };
    captures.append(stream, |graph, tail| {
        graph.add_allocation(request, tail).map(|(node, planned)| {
            address = Some(planned);
            node
        })
    })?;
    Ok(address)
}

/// Adds a free node. False if the stream is not capturing.
pub(crate) fn free(stream: &Stream, address: DeviceAddress) -> Result<bool> {
    active().map_or(Ok(false), |mut captures| captures.append(stream, |graph, tail| graph.add_free(address, tail)))
}

fn append_external(stream: &Stream, content: Content) -> Result<()> {
    let is_added = CAPTURES.lock().append(stream, |graph, tail| graph.add(content, tail))?;
    if is_added { Ok(()) } else { Err(not_capturing()) }
}

impl Captures {
    /// Like [`Self::find`], for a stream that is being given work.
    pub(super) fn enter(&mut self, stream: &Stream) -> Result<Option<(usize, usize)>> {
        self.invalidate_where(|capture| capture.blocks(stream), implicit_dependency)?;
        let found = self.find(stream);
        found.map_or(Ok(()), |(index, _)| self.0[index].check_valid())?;
        Ok(found)
    }

    pub(super) fn index_of(&self, event: &CapturedEvent) -> Result<usize> {
        let index = self.0.iter().position(|capture| capture.id == event.capture);
        index.ok_or_else(|| Error::invalid_value("the event was last recorded in a capture that has ended"))
    }

    /// Makes the node that `add` adds the stream's tail. False if the stream is not capturing.
    fn append(
        &mut self,
        stream: &Stream,
        add: impl FnOnce(&Arc<Graph>, &[Dependency]) -> Result<Handle>,
    ) -> Result<bool> {
        let Some((index, member)) = self.enter(stream)? else { return Ok(false) };
        let capture = &mut self.0[index];
        let tail = &mut capture.members[member].tail;
        let node = add(&capture.graph, tail)?;
        tail.clear();
        tail.push(Dependency { node, data: EdgeData::default() });
        Ok(true)
    }

    fn join(&mut self, stream: &Arc<Stream>, event: &CapturedEvent) -> Result<()> {
        let index = self.index_of(event)?;
        self.0[index].check_valid()?;
        let tail = self.0[index].recordings[event.recording].clone();
        match self.find(stream) {
            Some((own, member)) if own == index => self.0[index].members[member].follow(&tail),
            Some((own, _)) => {
                let error = Error::new(CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event belongs to another capture");
                self.0[own].invalidate(error.clone());
                return Err(self.0[index].invalidate(error));
            }
            None if stream.kind() == StreamKind::Legacy => return Err(self.0[index].invalidate(implicit_dependency())),
            None => self.0[index].members.push(Member::new(stream, tail)),
        }
        Ok(())
    }
}
