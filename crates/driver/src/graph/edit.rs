//! Adding, changing, removing and listing nodes and edges.

use std::sync::Arc;

use cardless_abi::*;

use super::memory::FreeSet;
use super::topology::{Link, Links, NodeId};
use super::{AllocationRequest, Content, EdgeData, Graph, Locked, NODES, Node, State};
use crate::memory::DeviceAddress;
use crate::{Error, Handle, Result, require};

/// An edge as one of its ends sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub node: Handle,
    pub data: EdgeData,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: Handle,
    pub to: Handle,
    pub data: EdgeData,
}

/// A node that exists, with the graph that it is in.
pub struct NodeRef {
    graph: Arc<Graph>,
    handle: Handle,
}

impl Graph {
    /// Adds a node that nests no graph, and neither allocates nor frees.
    pub fn add(self: &Arc<Self>, content: Content, dependencies: &[Dependency]) -> Result<Handle> {
        self.add_with(content.kind(), dependencies, |_, _| Ok((content, Vec::new())))
    }

    /// `request` is called once the dependencies are known to be valid, since the card blames those first.
    pub fn add_allocation(
        self: &Arc<Self>,
        request: impl FnOnce() -> Result<AllocationRequest>,
        dependencies: &[Dependency],
    ) -> Result<(Handle, DeviceAddress)> {
        let mut address = DeviceAddress::NULL;
        let node = self.add_with(CU_GRAPH_NODE_TYPE_MEM_ALLOC, dependencies, |state, earlier_frees| {
            state.check_takes_memory_nodes()?;
            let allocation = state.planner.allocate(request()?, earlier_frees)?;
            (address, state.has_memory_nodes) = (allocation.address(), true);
            Ok((Content::Allocate(allocation), Vec::new()))
        })?;
        Ok((node, address))
    }

    pub fn add_free(self: &Arc<Self>, address: DeviceAddress, dependencies: &[Dependency]) -> Result<Handle> {
        self.add_with(CU_GRAPH_NODE_TYPE_MEM_FREE, dependencies, |state, earlier_frees| {
            state.check_takes_memory_nodes()?;
            let allocation = state.planner.free(address, earlier_frees)?;
            state.has_memory_nodes = true;
            Ok((Content::Free(allocation), Vec::new()))
        })
    }

    /// As on the card, the edges before a faulty one stay.
    pub fn add_edges(&self, edges: &[Edge]) -> Result<()> {
        let mut state = self.lock()?;
        for edge in edges {
            let (from, to) = (state.find(edge.from)?, state.find(edge.to)?);
            check_edge(state.nodes[from].content.kind(), state.nodes[to].content.kind(), edge.data)?;
            let is_new = state.nodes.connect(from, to, edge.data);
            require!(is_new, "the edge from {} to {} exists already, or has one node at both ends", edge.from, edge.to);
        }
        Ok(())
    }

    pub fn remove_edges(&self, edges: &[Edge]) -> Result<()> {
        let mut state = self.lock()?;
        state.check_may_shrink()?;
        for edge in edges {
            let (from, to) = (state.find(edge.from)?, state.find(edge.to)?);
            require!(state.nodes.disconnect(from, to), "there is no edge from {} to {}", edge.from, edge.to);
        }
        Ok(())
    }

    /// Oldest first.
    pub fn nodes(&self) -> Result<Vec<Handle>> {
        let state = self.lock()?;
        Ok(state.nodes.ids().into_iter().map(|id| state.nodes[id].handle).collect())
    }

    /// Newest first, as the card lists them.
    pub fn roots(&self) -> Result<Vec<Handle>> {
        let state = self.lock()?;
        let roots = state.nodes.ids().into_iter().rev().filter(|&id| state.nodes.dependencies(id).is_empty());
        Ok(roots.map(|id| state.nodes[id].handle).collect())
    }

    pub fn edges(&self) -> Result<Vec<Edge>> {
        let nodes = &self.lock()?.nodes;
        let leaving = |id| {
            let edge = move |link: &Link| Edge { from: nodes[id].handle, to: nodes[link.node].handle, data: link.data };
            nodes.dependents(id).iter().map(edge)
        };
        Ok(nodes.ids().into_iter().flat_map(leaving).collect())
    }

    /// Fails unless these are different nodes of this graph.
    pub(super) fn check_dependencies(&self, dependencies: &[Dependency]) -> Result<()> {
        self.lock()?.links(dependencies).map(drop)
    }

    /// `make` gives the content and the nested graphs. It sees the free nodes that come before the new node.
    pub(super) fn add_with(
        self: &Arc<Self>,
        kind: CUgraphNodeType,
        dependencies: &[Dependency],
        make: impl FnOnce(&mut State, &mut FreeSet) -> Result<(Content, Vec<Arc<Graph>>)>,
    ) -> Result<Handle> {
        let mut state = self.lock()?;
        let links = state.links(dependencies)?;
        let mut earlier_frees = FreeSet::default();
        for link in &links {
            check_edge(state.nodes[link.node].content.kind(), kind, link.data)?;
            earlier_frees.include(&state.nodes[link.node].earlier_frees);
        }
        let handle = NODES.insert(Arc::new((Arc::downgrade(self), state.nodes.next_id())))?;
        let mut node = Node { handle, content: Content::Empty, nested: Vec::new(), earlier_frees, lent: None };
        (node.content, node.nested) = make(&mut state, &mut node.earlier_frees)?;
        node.nested.iter().for_each(|graph| *graph.parent.lock() = Some(Arc::downgrade(self)));
        state.nodes.add(node, links);
        Ok(handle)
    }
}

impl State {
    pub(super) fn find(&self, node: Handle) -> Result<NodeId> {
        let id = NODES.get(node)?.1;
        require!(self.nodes.get(id).is_some_and(|found| found.handle == node), "node {node} is in another graph");
        Ok(id)
    }

    fn links(&self, dependencies: &[Dependency]) -> Result<Links> {
        let link = |dependency: &Dependency| Ok(Link { node: self.find(dependency.node)?, data: dependency.data });
        let links = dependencies.iter().map(link).collect::<Result<Links>>()?;
        let mut sorted = links.clone();
        sorted.sort_unstable_by_key(|link| link.node);
        require!(sorted.windows(2).all(|pair| pair[0].node != pair[1].node), "a dependency is named twice");
        Ok(links)
    }

    fn check_takes_memory_nodes(&self) -> Result<()> {
        if self.is_child {
            return Err(Error::not_supported("as on the card, memory nodes cannot be added to a child graph"));
        }
        Ok(())
    }

    fn check_may_shrink(&self) -> Result<()> {
        if self.has_memory_nodes {
            return Err(Error::not_supported("as on the card, nothing can be removed from a graph with memory nodes"));
        }
        Ok(())
    }
}

fn check_edge(from: CUgraphNodeType, to: CUgraphNodeType, data: EdgeData) -> Result<()> {
    let [from_kernel, to_kernel] = [from, to].map(|kind| kind == CU_GRAPH_NODE_TYPE_KERNEL);
    let is_valid = match (CUgraphDependencyType(data.kind.into()), u32::from(data.from_port)) {
        (CU_GRAPH_DEPENDENCY_TYPE_DEFAULT, CU_GRAPH_KERNEL_NODE_PORT_DEFAULT) => true,
        (CU_GRAPH_DEPENDENCY_TYPE_DEFAULT, CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER) => from_kernel,
        (
            CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
            CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC | CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER,
        ) => from_kernel && to_kernel,
        _ => false,
    };
    require!(is_valid && data.to_port == 0, "an edge from {from:?} to {to:?} cannot have {data:?}");
    Ok(())
}

impl NodeRef {
    pub fn get(handle: Handle) -> Result<Self> {
        let graph = NODES.get(handle)?.0.upgrade();
        Ok(Self {
            graph: graph.ok_or_else(|| Error::invalid_value(format!("node {handle} has been destroyed")))?,
            handle,
        })
    }

    /// Its graph, and its number there in DOT.
    pub fn place(&self) -> Result<(Arc<Graph>, usize)> {
        Ok((self.graph.clone(), self.lock()?.1.index()))
    }

    pub fn content(&self) -> Result<Content> {
        let (state, id) = self.lock()?;
        Ok(state.nodes[id].content.clone())
    }

    pub fn nested(&self) -> Result<Vec<Arc<Graph>>> {
        let (state, id) = self.lock()?;
        Ok(state.nodes[id].nested.clone())
    }

    /// Replaces the content by what `change` makes of it, which must be of the same kind.
    pub fn change(&self, change: impl FnOnce(&Content) -> Result<Content>) -> Result<()> {
        let (mut state, id) = self.lock()?;
        let node = &mut state.nodes[id];
        let content = change(&node.content)?;
        require!(
            content.kind() == node.content.kind(),
            "the node is {:?}, not {:?}",
            node.content.kind(),
            content.kind()
        );
        (node.content, node.lent) = (content, None);
        Ok(())
    }

    /// The list that `make` made of the content, and anything that it points into. The node keeps both until it changes
    /// or is destroyed, so that C callers can be given the list. Each kind of node has one type of list.
    pub fn lend<T: Send + 'static, Kept: Send + 'static>(
        &self,
        make: impl FnOnce(&Content) -> Result<(Vec<T>, Kept)>,
    ) -> Result<*mut T> {
        let (mut state, id) = self.lock()?;
        let node = &mut state.nodes[id];
        if node.lent.is_none() {
            let (mut list, kept) = make(&node.content)?;
            let address = if list.is_empty() { 0 } else { list.as_mut_ptr().expose_provenance() };
            node.lent = Some((address, Box::new((list, kept))));
        }
        Ok(std::ptr::with_exposed_provenance_mut(node.lent.as_ref().map_or(0, |lent| lent.0)))
    }

    pub fn dependencies(&self) -> Result<Vec<Dependency>> {
        let (state, id) = self.lock()?;
        Ok(state.far_ends(state.nodes.dependencies(id)))
    }

    pub fn dependents(&self) -> Result<Vec<Dependency>> {
        let (state, id) = self.lock()?;
        Ok(state.far_ends(state.nodes.dependents(id)))
    }

    pub fn destroy(&self) -> Result<()> {
        let (mut state, id) = self.lock()?;
        state.check_may_shrink()?;
        if let Content::Conditional(conditional) = &state.nodes[id].content {
            conditional.release_condition();
        }
        state.nodes.remove(id);
        Ok(())
    }

    pub(super) fn graph(&self) -> &Arc<Graph> {
        &self.graph
    }

    pub(super) fn lock(&self) -> Result<(Locked<'_>, NodeId)> {
        let state = self.graph.lock()?;
        let id = state.find(self.handle)?;
        Ok((state, id))
    }
}

impl State {
    pub(super) fn far_ends(&self, links: &[Link]) -> Vec<Dependency> {
        links.iter().map(|link| Dependency { node: self.nodes[link.node].handle, data: link.data }).collect()
    }
}
