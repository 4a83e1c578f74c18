//! Making a graph from the work that is queued on a stream.
//!
//! The capture has streams of its own and the relaxed mode, so the program can allocate, free and use other streams.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::uses::Uses;
use super::{GraphId, Template};
use crate::resource::Resource;
use crate::stream::Queue;
use crate::sys::*;
use crate::usage::{Access, Usage};
use crate::{Context, Error, ErrorKind, Graph, Result, Stream, lock};

/// A capture in progress, which its streams share.
pub(crate) struct Recording {
    pub(crate) id: GraphId,
    /// Taken when the capture ends.
    state: Mutex<Option<State>>,
}

#[derive(Default)]
struct State {
    uses: Uses,
    /// Orders the branches as streams are ordered outside a capture. The key is the resource's address.
    usages: HashMap<usize, Usage>,
    branches: Vec<Arc<Queue>>,
    allocations: Vec<CUdeviceptr>,
}

impl Recording {
    fn with<R>(&self, call: &'static str, change: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
        match &mut *lock(&self.state) {
            Some(state) => change(state),
            None => ErrorKind::Invalid("the capture of this stream has ended").fail(call),
        }
    }

    pub(crate) fn admit(
        &self,
        queue: &Arc<Queue>,
        resource: &Arc<Resource>,
        access: Access,
        call: &'static str,
    ) -> Result<()> {
        resource.check_reachable(&queue.context, Some(self.id), call)?;
        self.with(call, |state| {
            state.uses.add(resource, access);
            state.usages.entry(Arc::as_ptr(resource).addr()).or_default().admit(queue, access)
        })
    }

    pub(crate) fn add_branch(&self, branch: &Arc<Queue>) -> Result<()> {
        self.with("fork", |state| {
            state.branches.push(branch.clone());
            Ok(())
        })
    }

    pub(crate) fn allocate(&self, allocate: impl FnOnce() -> Result<CUdeviceptr>) -> Result<CUdeviceptr> {
        self.with("allocate", |state| allocate().inspect(|&address| state.allocations.push(address)))
    }
}

/// Ends the capture even if the closure fails or panics.
struct Capture {
    stream: Stream,
    recording: Arc<Recording>,
}

impl Capture {
    fn end(&self) -> Option<Result<(Template, Uses)>> {
        let State { uses, branches, allocations, .. } = lock(&self.recording.state).take()?;
        let (context, origin) = (self.stream.context(), &self.stream.queue);
        let finish = || {
            let joined = branches.iter().try_for_each(|branch| origin.follow(branch));
            let driver = context.enter()?;
            let freed = allocations.iter().try_for_each(|&address| call!(driver, cuMemFreeAsync(address, origin.raw)));
            let mut raw = CUgraph::NULL;
            call!(driver, cuStreamEndCapture(origin.raw, &mut raw))?;
            let template = Template { context: context.clone(), raw };
            joined.and(freed).map(|()| (template, uses))
        };
        Some(finish())
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.end();
    }
}

impl Graph {
    /// Makes a graph of the work that `record` queues on the stream it is given. None of that work runs yet.
    ///
    /// Launches, fills, [`Stream::allocate`] and copies that involve no host slice can be captured. [`Stream::fork`]
    /// starts a branch, and branches are joined at the end.
    ///
    /// ```
    /// # use cardless::*;
    /// # let context = Driver::from_env()?.device(0)?.primary_context()?;
    /// # let stream = Stream::new(&context)?;
    /// let mut output = Buffer::<u32>::new(&context, 2)?;
    /// let mut graph = Graph::capture(&context, |stream| {
    ///     let mut scratch = stream.allocate::<u32>(2)?;
    ///     stream.fill(&mut scratch, 7)?;
    ///     stream.copy(&scratch, &mut output)
    /// })?;
    /// stream.launch_graph(&mut graph)?;
    /// assert_eq!(stream.read(&output)?, [7, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn capture(context: &Context, record: impl FnOnce(&Stream) -> Result<(), Error>) -> Result<Self> {
        let recording = Arc::new(Recording { id: GraphId::next(), state: Mutex::new(Some(State::default())) });
        let mut stream = Stream::new(context)?;
        call!(context.enter()?, cuStreamBeginCapture_v2(stream.as_raw(), CU_STREAM_CAPTURE_MODE_RELAXED))?;
        stream.recording = Some(recording.clone());
        let capture = Capture { stream, recording };
        record(&capture.stream)?;
        let (template, uses) = capture.end().expect("only this function ends its capture")?;
        Self::instantiate(&template, uses, Vec::new())
    }
}
