//! Stream capture: work that is submitted to a stream becomes nodes of a graph instead of running.
//!
//! A capture begins and ends in one stream. Others join it by waiting for an event that was recorded in it. Each has a
//! *tail*, the nodes that its next node will follow. The [rules] say which calls invalidate a capture.

mod recording;
mod rules;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::thread::{self, ThreadId};

use cardless_abi::*;
use parking_lot::{Mutex, MutexGuard};

pub(crate) use recording::{allocate, free, intercept};
pub use recording::{record_external, wait_external};
pub use rules::check_unsafe_call;
pub(crate) use rules::{check_context_wait, check_event_query, check_event_timing, check_stream_wait};
pub use rules::{exchange_thread_mode, forbid, forbid_in_capture, invalidate};

use super::{Dependency, EdgeData, Graph};
use crate::stream::{Stream, StreamKind};
use crate::{Error, Handle, Result, require};

static CAPTURES: Mutex<Captures> = Mutex::new(Captures(Vec::new()));
/// How many there are, so that a program that does not capture takes no lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);

struct Captures(Vec<Capture>);

struct Capture {
    id: u64,
    graph: Arc<Graph>,
    /// Whether the graph was made for this capture, and so goes if it fails.
    owns_graph: bool,
    mode: CUstreamCaptureMode,
    thread: ThreadId,
    /// The stream that began it comes first.
    members: Vec<Member>,
    /// The tail of the stream at each recording of an event.
    recordings: Vec<Vec<Dependency>>,
    /// What invalidated it.
    fault: Option<Error>,
}

struct Member {
    stream: Arc<Stream>,
    tail: Vec<Dependency>,
    /// The tail as [`Status::tail`] last gave it.
    lent: (Vec<CUgraphNode>, Vec<CUgraphEdgeData>),
}

/// What `cuStreamGetCaptureInfo` says of a capturing stream.
pub struct Status {
    pub id: u64,
    pub graph: Handle,
    pub is_invalidated: bool,
    pub has_edge_data: bool,
    /// Both lists stay valid until the next call on the stream.
    pub tail: (*const [CUgraphNode], *const [CUgraphEdgeData]),
}

/// Begins to capture into a new graph, or after some nodes of an existing one.
pub fn begin(stream: &Arc<Stream>, mode: CUstreamCaptureMode, into: Option<(Arc<Graph>, &[Dependency])>) -> Result<()> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    require!(mode.name().is_some(), "{mode:?} is not a mode of capture");
    stream.context().check()?;
    if stream.kind() == StreamKind::Legacy {
        return Err(Error::new(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured"));
    }
    let mut captures = CAPTURES.lock();
    if captures.find(stream).is_some() {
        return Err(Error::new(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already"));
    }
    let owns_graph = into.is_none();
    let (graph, tail) = into.map_or_else(|| Graph::create().map(|graph| (graph, &[][..])), Ok)?;
    graph.check_dependencies(tail)?;
    if std::mem::replace(&mut graph.lock()?.is_being_captured, true) {
        return Err(Error::new(CUDA_ERROR_ILLEGAL_STATE, "another stream is capturing into the graph"));
    }
    let (id, thread) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), thread::current().id());
    let members = vec![Member::new(stream, tail.to_vec())];
    captures.0.push(Capture { id, graph, owns_graph, mode, thread, members, recordings: Vec::new(), fault: None });
    COUNT.store(captures.0.len(), Ordering::Release);
    Ok(())
}

/// A graph that was made for the capture goes unless it `is_wanted`.
pub fn end(stream: &Stream, is_wanted: bool) -> Result<Handle> {
    let mut captures = CAPTURES.lock();
    let (index, member) = captures.find(stream).ok_or_else(not_capturing)?;
    if member != 0 {
        let error = Error::new(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began in another stream");
        return Err(captures.0[index].invalidate(error));
    }
    let capture = captures.remove(index);
    let outcome = capture.check_complete();
    capture.close(outcome.is_ok() && is_wanted);
    outcome.map(|()| capture.graph.handle())
}

/// `None` if the stream is not capturing.
pub fn status(stream: &Stream) -> Result<Option<Status>> {
    let Some(mut captures) = active() else { return Ok(None) };
    if captures.0.iter().any(|capture| capture.blocks(stream)) {
        return Err(implicit_dependency());
    }
    Ok(captures.find(stream).map(|(index, member)| {
        let Capture { id, graph, members, fault, .. } = &mut captures.0[index];
        let Member { tail, lent: (nodes, data), .. } = &mut members[member];
        nodes.splice(.., tail.iter().map(|dependency| CUgraphNode(dependency.node.0 as usize)));
        data.splice(.., tail.iter().map(|dependency| dependency.data.into()));
        let has_edge_data = tail.iter().any(|dependency| dependency.data != EdgeData::default());
        Status {
            id: *id,
            graph: graph.handle(),
            has_edge_data,
            is_invalidated: fault.is_some(),
            tail: (&nodes[..], &data[..]),
        }
    }))
}

pub fn is_capturing(stream: &Stream) -> bool {
    active().is_some_and(|captures| captures.find(stream).is_some())
}

/// Adds nodes to a capturing stream's tail, or if `replaces` makes them its tail.
pub fn change_tail(stream: &Stream, dependencies: &[Dependency], replaces: bool) -> Result<()> {
    let mut captures = CAPTURES.lock();
    let (index, member) = captures.find(stream).ok_or_else(not_capturing)?;
    let capture = &mut captures.0[index];
    capture.check_valid()?;
    dependencies.chunks(1).try_for_each(|one| capture.graph.check_dependencies(one))?;
    if replaces {
        capture.members[member].tail.clear();
    }
    capture.members[member].follow(dependencies);
    Ok(())
}

/// Drops the captures whose first streams are being destroyed.
pub(crate) fn abandon(is_gone: impl Fn(&Stream) -> bool) {
    let Some(mut captures) = active() else { return };
    while let Some(index) = captures.0.iter().position(|capture| is_gone(&capture.members[0].stream)) {
        captures.remove(index).close(false);
    }
}

fn active() -> Option<MutexGuard<'static, Captures>> {
    (COUNT.load(Ordering::Acquire) > 0).then(|| CAPTURES.lock())
}

fn not_capturing() -> Error {
    Error::new(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing")
}

fn implicit_dependency() -> Error {
    Error::new(
        CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
        "the legacy stream would have to wait for a stream that is capturing",
    )
    .with_help("capture in a stream that was created with CU_STREAM_NON_BLOCKING")
}

impl Captures {
    /// The capture that `stream` is in, and its place among the members.
    fn find(&self, stream: &Stream) -> Option<(usize, usize)> {
        let place = |capture: &Capture| capture.members.iter().position(|member| member.stream.id() == stream.id());
        self.0.iter().enumerate().find_map(|(index, capture)| Some((index, place(capture)?)))
    }

    fn remove(&mut self, index: usize) -> Capture {
        let capture = self.0.swap_remove(index);
        COUNT.store(self.0.len(), Ordering::Release);
        capture
    }

    /// Invalidates the captures that `conflicts` picks, and fails if there are any.
    fn invalidate_where(&mut self, conflicts: impl Fn(&Capture) -> bool, error: impl Fn() -> Error) -> Result<()> {
        let invalidated =
            self.0.iter_mut().filter(|capture| conflicts(capture)).map(|capture| capture.invalidate(error()));
        invalidated.reduce(|first, _| first).map_or(Ok(()), Err)
    }
}

impl Capture {
    fn invalidate(&mut self, error: Error) -> Error {
        self.fault.get_or_insert_with(|| error.clone());
        error
    }

    fn check_valid(&self) -> Result<()> {
        let Some(fault) = &self.fault else { return Ok(()) };
        Err(Error::new(
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            format!("an earlier error invalidated the capture: {fault}"),
        ))
    }

    /// Whether `stream` is a legacy stream that is implicitly ordered with a member.
    fn blocks(&self, stream: &Stream) -> bool {
        let is_blocking = |other: &Stream| other.kind() == StreamKind::Blocking && other.context() == stream.context();
        stream.kind() == StreamKind::Legacy && self.members.iter().any(|member| is_blocking(&member.stream))
    }

    fn check_complete(&self) -> Result<()> {
        if self.mode != CU_STREAM_CAPTURE_MODE_RELAXED && self.thread != thread::current().id() {
            return Err(Error::new(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"));
        }
        self.check_valid()?;
        let state = self.graph.lock()?;
        let is_loose = |end: &Dependency| {
            let is_last = state.find(end.node).is_ok_and(|id| state.nodes.dependents(id).is_empty());
            is_last && self.members[0].tail.iter().all(|joined| joined.node != end.node)
        };
        match self.members.iter().find(|member| member.tail.iter().any(is_loose)) {
            Some(member) => Err(Error::new(
                CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                format!("the first stream has not waited for the work of stream {}", member.stream.handle()),
            )),
            None => Ok(()),
        }
    }

    fn close(&self, is_kept: bool) {
        if let Ok(mut state) = self.graph.lock() {
            state.is_being_captured = false;
        }
        if self.owns_graph && !is_kept {
            let _ = self.graph.destroy();
        }
    }
}

impl Member {
    fn new(stream: &Arc<Stream>, tail: Vec<Dependency>) -> Self {
        Self { stream: stream.clone(), tail, lent: Default::default() }
    }

    fn follow(&mut self, dependencies: &[Dependency]) {
        for dependency in dependencies {
            if self.tail.iter().all(|known| known.node != dependency.node) {
                self.tail.push(*dependency);
            }
        }
    }
}
