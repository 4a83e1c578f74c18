//! One launch of an executable graph, by the host or by a kernel, and the launches that its kernels add to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cardless_abi::*;
use parking_lot::Mutex;

use super::plan::Resources;
use super::{Executable, schedule};
use crate::launch::GraphLaunch;
use crate::stream::{Points, Queue, Rest, Work};
use crate::{Error, Handle, Result, require};

/// The card's limits for the launches that one launch makes.
const MOST_IN_TAIL: usize = 255;
const MOST_FIRED: usize = 120;

pub(super) struct Launch {
    current: Handle,
    resources: Arc<Resources>,
    tail: Mutex<Vec<Work>>,
    fired: AtomicUsize,
}

impl Launch {
    pub(super) fn new(graph: &Executable, resources: Arc<Resources>) -> Arc<Self> {
        let current = if graph.options.for_device_launch { graph.handle } else { Handle::NULL };
        Arc::new(Self { current, resources, tail: Mutex::default(), fired: AtomicUsize::new(0) })
    }

    /// Gives the conditions their defaults.
    pub(super) fn prologue(&self) -> Work {
        if self.resources.conditions.is_empty() {
            return Work::NOTHING;
        }
        let resources = self.resources.clone();
        Work::new(move |_| resources.conditions.iter().try_for_each(|condition| condition.reset()))
    }

    /// Holds the resources to the end, passes on a fault of a kernel in another context, and goes on to the tail.
    pub(super) fn epilogue(self: Arc<Self>) -> Work {
        Work::in_steps(move |_| {
            self.resources.contexts.iter().try_for_each(|context| context.check())?;
            let steps = std::mem::take(&mut *self.tail.lock());
            Ok((!steps.is_empty()).then(|| Rest { after: Points::new(), steps }))
        })
    }
}

impl GraphLaunch for Launch {
    fn current(&self) -> Handle {
        self.current
    }

    fn append(&self, graph: Handle) -> Result<()> {
        let (work, mut tail) = (from_kernel(graph)?, self.tail.lock());
        require!(tail.len() < MOST_IN_TAIL, "a graph has at most {MOST_IN_TAIL} launches in its tail");
        tail.push(work);
        Ok(())
    }

    fn fire(&self, graph: Handle) -> Result<Work> {
        let earlier = self.fired.fetch_add(1, Ordering::Relaxed);
        require!(earlier < MOST_FIRED, "one launch of a graph fires at most {MOST_FIRED} others");
        from_kernel(graph)
    }
}

fn from_kernel(graph: Handle) -> Result<Work> {
    let graph = Executable::get(graph).map_err(|error| error.with_status(CUDA_ERROR_INVALID_VALUE))?;
    if !graph.options.for_device_launch {
        let message = "a kernel launched a graph that was not instantiated for device launch";
        return Ok(Work::new(move |_| Err(Error::new(CUDA_ERROR_ILLEGAL_ADDRESS, message))));
    }
    require!(graph.is_uploaded.load(Ordering::Relaxed), "the graph has not been uploaded");
    Ok(Work::in_steps(move |context| {
        let state = graph.state.lock();
        let launch = Launch::new(&graph, state.resources.clone());
        let after = schedule::submit(&state.plan, Queue::new(context.clone()), &launch).into_iter().collect();
        Ok(Some(Rest { after, steps: vec![launch.epilogue()] }))
    }))
}
