//! What a node does.

use std::sync::Arc;

use cardless_abi::*;

use super::{Conditional, PlannedAllocation};
use crate::context::Context;
use crate::external::SemaphoreBatch;
use crate::launch::KernelLaunch;
use crate::memory::{DeviceAddress, MemoryKind, space};
use crate::operation::{HostFunction, Operation};
use crate::stream::{Event, Hints, ValueBatch, Work};
use crate::task::HostTask;
use crate::transfer::{Fill, PitchedRange, Transfer};
use crate::{Error, Handle, Result, check};

#[derive(Clone)]
pub enum Content {
    Empty,
    Kernel(KernelNode),
    Copy(CopyNode),
    Fill(Fill),
    Host(HostFunction),
    Task(Arc<HostTask>),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    Values(ValueBatch),
    Semaphores(SemaphoreBatch),
    Allocate(Arc<PlannedAllocation>),
    Free(Arc<PlannedAllocation>),
    /// Runs the node's one nested graph.
    Child,
    /// Chooses among the node's nested graphs.
    Conditional(Conditional),
}

impl Content {
    pub fn kind(&self) -> CUgraphNodeType {
        match self {
            Self::Empty => CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Kernel(_) => CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Copy(_) => CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Fill(_) => CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Host(_) | Self::Task(_) => CU_GRAPH_NODE_TYPE_HOST,
            Self::Record(_) => CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Wait(_) => CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Semaphores(batch) if batch.is_wait => CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT,
            Self::Semaphores(_) => CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL,
            Self::Values(_) => CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
            Self::Allocate(_) => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => CU_GRAPH_NODE_TYPE_MEM_FREE,
            Self::Child => CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Conditional(_) => CU_GRAPH_NODE_TYPE_CONDITIONAL,
        }
    }

    /// The context that it must run in, if it matters.
    pub(super) fn context(&self) -> Option<&Arc<Context>> {
        match self {
            Self::Kernel(kernel) => Some(kernel.launch.function().context()),
            Self::Task(task) => Some(task.context()),
            Self::Conditional(conditional) => Some(conditional.context()),
            _ => None,
        }
    }

    /// The work for a stream, apart from that of nested graphs.
    pub(super) fn operation(&self) -> Option<Operation> {
        Some(match self {
            Self::Kernel(kernel) => Operation::Kernel(kernel.launch.clone()),
            Self::Copy(copy) => Operation::Copy(copy.transfer.clone()),
            Self::Fill(fill) => Operation::Fill(fill.clone()),
            Self::Host(function) => Operation::Host(function.clone()),
            Self::Task(task) => Operation::Task(task.clone()),
            Self::Record(event) => Operation::Record(event.clone()),
            Self::Wait(event) => Operation::Wait(event.clone()),
            Self::Semaphores(batch) => Operation::Semaphores(batch.clone()),
            Self::Values(batch) => Operation::Values(batch.clone()),
            Self::Allocate(memory) => {
                let (memory, tell_checker) =
                    (memory.clone(), check::allocation(memory.bytes(), MemoryKind::Graph.contents()));
                Operation::Other(Work::infallible(move || {
                    tell_checker.into_iter().for_each(|tell| tell());
                    let spans = space::resolve(memory.address(), memory.request().size());
                    spans.iter().flatten().for_each(|span| span.backing.poison(span.offset, span.size));
                }))
            }
            Self::Free(memory) => Operation::Other(Work::infallible(check::release(memory.bytes())?)),
            Self::Empty | Self::Child | Self::Conditional(_) => return None,
        })
    }
}

#[derive(Clone)]
pub struct KernelNode {
    pub launch: KernelLaunch,
    pub priority: i32,
    pub hints: Hints,
}

impl KernelNode {
    pub fn new(launch: KernelLaunch) -> Result<Self> {
        if launch.uses_references() {
            return Err(Error::not_supported(
                "as on the card, a kernel that uses a texture or surface reference cannot be a node",
            ));
        }
        Ok(Self { launch, priority: 0, hints: Hints::default() })
    }
}

#[derive(Clone)]
pub struct CopyNode {
    pub transfer: Transfer,
    /// How the program described the copy, if it made the node itself.
    pub description: Option<Arc<GivenCopy>>,
    /// Whose the source and the target were when the node was made. An executable graph cannot change that.
    pub(super) owners: [Owner; 2],
}

/// A description as it was given, to be given back.
pub struct GivenCopy(pub CUDA_MEMCPY3D<'static>);

// SAFETY: its pointers are only ever copied.
unsafe impl Send for GivenCopy {}
// SAFETY: as above.
unsafe impl Sync for GivenCopy {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Host,
    /// A context, or null for memory that outlives contexts.
    Device(Handle),
    Array,
}

impl CopyNode {
    pub fn new(transfer: Transfer) -> Self {
        let owner = |range: PitchedRange| match space::find(DeviceAddress(range.start)) {
            _ if range.array.is_some() => Owner::Array,
            Ok(allocation) if !allocation.kind().is_host() => Owner::Device(allocation.context()),
            Err(_) if range.is_allocated => Owner::Device(Handle::NULL),
            _ => Owner::Host,
        };
        Self {
            owners: transfer.ranges().map_or([Owner::Host; 2], |sides| sides.map(owner)),
            transfer,
            description: None,
        }
    }
}
