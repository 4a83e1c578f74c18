//! The snapshot of a graph that an executable graph keeps, and the checks that are left until it is taken.

use std::sync::Arc;

use cardless_abi::*;
use smallvec::SmallVec;

use super::InstantiateOptions;
use crate::context::Context;
use crate::graph::conditional::Condition;
use crate::graph::memory::MemoryUse;
use crate::graph::user_object::References;
use crate::graph::{Content, EdgeData, PlannedAllocation, State};
use crate::{Error, Handle};

/// The nodes of one graph.
#[derive(Clone)]
pub(super) struct Plan {
    /// Oldest first.
    pub steps: Vec<Step>,
    /// Every step after its dependencies.
    pub order: Vec<usize>,
    /// The steps that no other follows.
    pub exits: Vec<usize>,
}

#[derive(Clone)]
pub(super) struct Step {
    /// The node that it was made from.
    pub node: Handle,
    pub content: Content,
    pub is_enabled: bool,
    pub dependencies: SmallVec<[(usize, EdgeData); 2]>,
    pub nested: Vec<Arc<Plan>>,
}

/// What the steps of a graph and of its nested graphs need. Every launch keeps it until it ends.
pub(super) struct Resources {
    pub memory: MemoryUse,
    pub conditions: Vec<Arc<Condition>>,
    pub contexts: Vec<Arc<Context>>,
    /// Whether the graph can have only one executable graph at a time.
    pub is_exclusive: bool,
    /// Whether a launch must wait for its end, because a task needs something that the launching thread has.
    pub needs_caller: bool,
    pub _user_objects: References,
}

/// Why a graph cannot be instantiated, in the terms of `cuGraphInstantiateWithParams`.
#[derive(Debug)]
pub struct InstantiateError {
    pub error: Error,
    pub result: CUgraphInstantiateResult,
    /// Null if no node is to blame.
    pub node: Handle,
}

impl InstantiateError {
    fn new(result: CUgraphInstantiateResult, node: Handle, message: String) -> Self {
        Self { error: Error::invalid_value(message), result, node }
    }
}

impl From<Error> for InstantiateError {
    fn from(error: Error) -> Self {
        Self { error, result: CUDA_GRAPH_INSTANTIATE_ERROR, node: Handle::NULL }
    }
}

/// Where a node is, which limits what it may be.
#[derive(Clone, Copy)]
enum Scope<'a> {
    Anywhere,
    /// In the body of a conditional node of this context.
    Body(&'a Context),
    /// In a graph that a kernel could launch.
    DeviceGraph,
}

#[derive(Default)]
struct Survey {
    allocated: Vec<Arc<PlannedAllocation>>,
    freed: Vec<Arc<PlannedAllocation>>,
    conditions: Vec<Arc<Condition>>,
    contexts: Vec<Arc<Context>>,
    needs_caller: bool,
    user_objects: References,
}

pub(super) fn snapshot(graph: &State, options: InstantiateOptions) -> Result<(Plan, Resources), InstantiateError> {
    let mut survey = Survey::default();
    let plan = survey.plan(graph, if options.for_device_launch { Scope::DeviceGraph } else { Scope::Anywhere })?;
    let Survey { allocated, freed, conditions, contexts, needs_caller, user_objects } = survey;
    if let Some(unused) = conditions.iter().find(|condition| !condition.is_taken()) {
        let message = format!("no node has conditional handle {:#x}", unused.handle());
        return Err(InstantiateError::new(CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED, Handle::NULL, message));
    }
    let is_exclusive = graph.has_memory_nodes || !conditions.is_empty();
    let memory = MemoryUse::new(&allocated, &freed);
    Ok((plan, Resources { memory, conditions, contexts, is_exclusive, needs_caller, _user_objects: user_objects }))
}

impl Survey {
    fn plan(&mut self, graph: &State, scope: Scope<'_>) -> Result<Plan, InstantiateError> {
        let nodes = &graph.nodes;
        let sorted = nodes.sorted().map_err(|id| {
            let node = nodes[id].handle;
            InstantiateError::new(CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE, node, format!("node {node} is on a cycle"))
        })?;
        self.conditions.extend(graph.conditions.iter().cloned());
        self.user_objects.include(&graph.user_objects);
        let (ids, mut places) = (nodes.ids(), vec![0; nodes.bound()]);
        ids.iter().enumerate().for_each(|(place, id)| places[id.index()] = place);
        let mut steps = Vec::with_capacity(ids.len());
        for &id in &ids {
            let node = &nodes[id];
            self.note(node.handle, &node.content, scope)?;
            let inner = node.content.context().map_or(scope, |context| Scope::Body(context));
            let nested = node.nested.iter().map(|nested| Ok(Arc::new(self.plan(&*nested.lock()?, inner)?)));
            steps.push(Step {
                node: node.handle,
                content: node.content.clone(),
                is_enabled: true,
                dependencies: nodes
                    .dependencies(id)
                    .iter()
                    .map(|link| (places[link.node.index()], link.data))
                    .collect(),
                nested: nested.collect::<Result<_, InstantiateError>>()?,
            });
        }
        let exits = (0..ids.len()).filter(|&place| nodes.dependents(ids[place]).is_empty()).collect();
        Ok(Plan { steps, order: sorted.iter().map(|id| places[id.index()]).collect(), exits })
    }

    fn note(&mut self, node: Handle, content: &Content, scope: Scope<'_>) -> Result<(), InstantiateError> {
        let is_work = matches!(
            content,
            Content::Kernel(_) | Content::Copy(_) | Content::Fill(_) | Content::Task(_) | Content::Child
        );
        let (is_allowed, sole_context) = match scope {
            Scope::Anywhere => (true, None),
            Scope::Body(context) => {
                (is_work || matches!(content, Content::Empty | Content::Conditional(_)), Some(context))
            }
            Scope::DeviceGraph => (is_work, self.contexts.first().map(|context| &**context)),
        };
        if !is_allowed {
            let message = format!("a conditional body or a graph for device launch cannot have {:?}", content.kind());
            return Err(InstantiateError::new(CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED, node, message));
        }
        if let Some(context) = content.context() {
            if sole_context.is_some_and(|sole| *sole != **context) {
                let message = format!("node {node} is in another context than the nodes around it");
                return Err(InstantiateError::new(CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED, node, message));
            }
            if !self.contexts.contains(context) {
                self.contexts.push(context.clone());
            }
        }
        match content {
            Content::Task(task) => self.needs_caller |= task.needs_caller(),
            Content::Allocate(allocation) => self.allocated.push(allocation.clone()),
            Content::Free(allocation) => self.freed.push(allocation.clone()),
            _ => {}
        }
        Ok(())
    }
}
