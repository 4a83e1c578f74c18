//! Graphs: work that is described once, by hand or by [capture], and launched many times.
//!
//! A [`Graph`] is a [topology] of nodes, each with some [`Content`]. Instantiating takes a snapshot of it, the
//! [`Executable`], whose launches spread the nodes over queues.
//!
//! Locks are taken in this order: captures, an executable graph, a graph, the graphs nested in it, [memory].

pub mod capture;
mod conditional;
mod content;
mod dot;
mod edit;
mod executable;
mod memory;
mod nesting;
mod topology;
mod user_object;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use cardless_abi::*;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

pub use conditional::{Conditional, ConditionalKind};
pub use content::{Content, CopyNode, GivenCopy, KernelNode};
pub use dot::DotOptions;
pub use edit::{Dependency, Edge, NodeRef};
pub use executable::{Executable, InstantiateError, InstantiateOptions, UpdateError};
pub(crate) use memory::free_allocation;
pub use memory::{AllocationRequest, Mark, PlannedAllocation, reserved_memory, reset_high_mark, trim_memory};
pub use topology::EdgeData;
pub use user_object::UserObject;

use crate::{Error, Handle, HandleKind, HandleTable, Result, require};
use conditional::Condition;
use memory::{FreeSet, Planner};
use topology::{NodeId, Topology};
use user_object::References;

static GRAPHS: HandleTable<Graph> = HandleTable::new(HandleKind::Graph, CUDA_ERROR_INVALID_VALUE);
static NODES: HandleTable<(Weak<Graph>, NodeId)> = HandleTable::new(HandleKind::GraphNode, CUDA_ERROR_INVALID_VALUE);

pub struct Graph {
    handle: Handle,
    /// Counts from 1, to name the graph in DOT.
    id: u64,
    /// The graph that this one is nested in. A leaf lock.
    parent: Mutex<Option<Weak<Graph>>>,
    /// `None` once it is destroyed.
    state: Mutex<Option<State>>,
}

#[derive(Default)]
struct State {
    nodes: Topology<Node>,
    planner: Planner,
    /// Whether it has allocation or free nodes, itself or in a child. Such a graph can only grow.
    has_memory_nodes: bool,
    /// Whether it is a child, which unlike the body of a conditional node refuses memory nodes at once.
    is_child: bool,
    is_being_captured: bool,
    conditions: Vec<Arc<Condition>>,
    user_objects: References,
    /// Alive while there is an executable graph that no other may join.
    sole_instance: Weak<()>,
    /// In a clone, the copy of each original node.
    copies: FxHashMap<Handle, Handle>,
}

struct Node {
    handle: Handle,
    content: Content,
    /// The graph of a child node, or the bodies of a conditional one.
    nested: Vec<Arc<Graph>>,
    /// The free nodes that it followed when it was added.
    earlier_frees: FreeSet,
    /// The address that callers have been given, and what it points into.
    lent: Option<(usize, Box<dyn Send>)>,
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = NODES.remove(self.handle);
        self.nested.iter().for_each(|graph| graph.end());
    }
}

type Locked<'a> = parking_lot::MappedMutexGuard<'a, State>;

impl Graph {
    pub fn create() -> Result<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let (id, state) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), Mutex::new(Some(State::default())));
        Ok(GRAPHS.insert_with(|handle| Self { handle, id, parent: Mutex::new(None), state })?)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(GRAPHS.get(handle)?)
    }

    /// Its executable graphs, and its live allocations, stay.
    pub fn destroy(&self) -> Result<()> {
        let _no_moves = nesting::MOVES.lock();
        require!(!self.is_nested(), "the graph belongs to a node of another graph");
        if self.lock()?.is_being_captured {
            return Err(Error::new(CUDA_ERROR_ILLEGAL_STATE, "the graph is being captured into"));
        }
        self.end();
        Ok(())
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    fn lock(&self) -> Result<Locked<'_>> {
        let destroyed = |_| Error::invalid_value(format!("graph {} has been destroyed", self.handle));
        MutexGuard::try_map(self.state.lock(), Option::as_mut).map_err(destroyed)
    }

    fn end(&self) {
        let _ = GRAPHS.remove(self.handle);
        let _state = self.state.lock().take();
    }
}
