//! A finished graph, and launching it.

use std::sync::Arc;

use super::Template;
use super::uses::Uses;
use crate::memory::Region;
use crate::resource::{Kind, Resource};
use crate::sys::*;
use crate::usage::Access;
use crate::{Context, ErrorKind, GraphBuffer, Pod, Result, Stream, View};

/// A graph that is ready to launch, from a [`GraphBuilder`](crate::GraphBuilder) or from [`Graph::capture`].
///
/// It keeps the modules and the memory that its nodes use.
#[derive(Debug)]
pub struct Graph {
    resource: Arc<Resource>,
    raw: CUgraphExec,
    uses: Vec<(Arc<Resource>, Access)>,
    /// The allocations that have no free node, each with its address.
    results: Vec<(Arc<Resource>, CUdeviceptr)>,
    /// From the first launch on, what owns the memory of each of `results`.
    result_memory: Vec<Arc<Resource>>,
}

impl Graph {
    pub(super) fn instantiate(
        template: &Template,
        uses: Uses,
        results: Vec<(Arc<Resource>, CUdeviceptr)>,
    ) -> Result<Self> {
        let flags = if results.is_empty() { 0 } else { CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0.into() };
        let raw = query!(template.context.enter()?, cuGraphInstantiateWithFlags(_, template.raw, flags))?;
        let resource = Resource::new(&template.context, Kind::Graph(raw));
        Ok(Self { resource, raw, uses: uses.into_external(), results, result_memory: Vec::new() })
    }

    /// What the last launch left in an allocation that the graph does not free.
    ///
    /// Each launch allocates it anew, at the same address, and it is freed with the graph.
    pub fn result<T: Pod>(&self, buffer: &GraphBuffer<T>) -> Result<View<'_, T>> {
        let Some(index) = self.results.iter().position(|(result, _)| Arc::ptr_eq(result, buffer.resource())) else {
            return ErrorKind::OutsideItsGraph("graph memory").fail("result");
        };
        let Some(memory) = self.result_memory.get(index) else {
            return ErrorKind::Invalid("the graph has not been launched").fail("result");
        };
        Ok(View::of(Ok(Region::row::<T>(Some(memory), buffer.as_raw(), buffer.len(), false))))
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> CUgraphExec {
        self.raw
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.resource.context
    }
}

impl Stream {
    /// Queues one run of `graph`.
    pub fn launch_graph(&self, graph: &mut Graph) -> Result<()> {
        const CALL: &str = "launch_graph";
        self.refuse_capture(CALL)?;
        self.context().must_own("the graph", graph.context(), CALL)?;
        self.admit(&graph.resource, Access::Write, CALL)?;
        let mut lockouts = Vec::new();
        for (resource, access) in &graph.uses {
            if let Some(lockout) = resource.lock_out_host(*access, CALL)? {
                lockouts.push(lockout);
            }
            self.admit(resource, *access, CALL)?;
        }
        let claim_results =
            |graph: &Graph| graph.result_memory.iter().try_for_each(|memory| self.admit(memory, Access::Write, CALL));
        claim_results(graph)?;
        call!(self.context().enter()?, cuGraphLaunch(graph.raw, self.as_raw()))?;
        drop(lockouts);
        if graph.result_memory.len() < graph.results.len() {
            let own = |&(_, address): &(_, CUdeviceptr)| Resource::new(self.context(), Kind::Memory(address));
            graph.result_memory = graph.results.iter().map(own).collect();
            claim_results(graph)?;
        }
        Ok(())
    }
}
