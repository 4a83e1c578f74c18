//! Graphs as a whole, their edges, and lists of their nodes.

use std::path::Path;

use cardless_driver::graph::{Dependency, DotOptions, Edge, EdgeData, Graph, NodeRef};

use super::dependencies;
use crate::calls::prelude::*;

type Nodes = List<CUgraphNode>;
type Data = List<CUgraphEdgeData>;

pub(crate) fn cuGraphCreate(out: Out<CUgraph>, flags: u32) -> Result<()> {
    check_flags(flags, 0u32)?;
    out.give(Graph::create()?.handle())
}

pub(crate) fn cuGraphDestroy(graph: Arc<Graph>) -> Result<()> {
    graph.destroy()
}

pub(crate) fn cuGraphClone(out: Out<CUgraph>, original: Arc<Graph>) -> Result<()> {
    out.give(original.duplicate()?.handle())
}

pub(crate) fn cuGraphNodeFindInClone(out: Out<CUgraphNode>, original: Handle, clone: Arc<Graph>) -> Result<()> {
    out.give(clone.copy_of(original)?)
}

pub(crate) fn cuGraphNodeGetType(node: NodeRef, out: Out<CUgraphNodeType>) -> Result<()> {
    out.give(node.content()?.kind())
}

pub(crate) fn cuGraphDestroyNode(node: NodeRef) -> Result<()> {
    node.destroy()
}

pub(crate) fn cuGraphDebugDotPrint(graph: Arc<Graph>, path: &Path, flags: u32) -> Result<()> {
    std::fs::write(path, graph.to_dot(DotOptions(flags))?)
        .map_err(|cause| Error::new(CUDA_ERROR_OPERATING_SYSTEM, format!("cannot write {}: {cause}", path.display())))
}

pub(crate) unsafe fn cuGraphAddDependencies(graph: Arc<Graph>, from: Nodes, to: Nodes, count: usize) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { cuGraphAddDependencies_v2(graph, from, to, no_data(), count) }
}

pub(crate) unsafe fn cuGraphAddDependencies_v2(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: Data,
    count: usize,
) -> Result<()> {
    // SAFETY: the program's promise.
    graph.add_edges(&unsafe { edges(&from, &to, &data, count) }?)
}

pub(crate) unsafe fn cuGraphRemoveDependencies(graph: Arc<Graph>, from: Nodes, to: Nodes, count: usize) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { cuGraphRemoveDependencies_v2(graph, from, to, no_data(), count) }
}

/// The card removes an edge whatever its data.
pub(crate) unsafe fn cuGraphRemoveDependencies_v2(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: Data,
    count: usize,
) -> Result<()> {
    // SAFETY: the program's promise.
    graph.remove_edges(&unsafe { edges(&from, &to, &data, count) }?)
}

pub(crate) unsafe fn cuGraphGetNodes(graph: Arc<Graph>, nodes: Nodes, count: &mut usize) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { give_nodes(&graph.nodes()?, &nodes, count) }
}

pub(crate) unsafe fn cuGraphGetRootNodes(graph: Arc<Graph>, nodes: Nodes, count: &mut usize) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { give_nodes(&graph.roots()?, &nodes, count) }
}

pub(crate) unsafe fn cuGraphGetEdges(graph: Arc<Graph>, from: Nodes, to: Nodes, count: &mut usize) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { cuGraphGetEdges_v2(graph, from, to, no_data(), count) }
}

pub(crate) unsafe fn cuGraphGetEdges_v2(
    graph: Arc<Graph>,
    from: Nodes,
    to: Nodes,
    data: Data,
    count: &mut usize,
) -> Result<()> {
    require!(from.is_null() == to.is_null(), "only one of the lists `from` and `to` is null");
    let split = |edge: Edge| (edge.from, Dependency { node: edge.to, data: edge.data });
    let (sources, targets): (Vec<_>, Vec<_>) = graph.edges()?.into_iter().map(split).unzip();
    let mut room = *count;
    // SAFETY: the program's promise.
    unsafe {
        give_dependencies(&targets, &to, &data, count)?;
        give_nodes(&sources, &from, &mut room)
    }
}

macro_rules! neighbour_queries {
    ($($plain:ident $with_data:ident: $list:ident;)*) => {$(
        pub(crate) unsafe fn $plain(node: NodeRef, nodes: Nodes, count: &mut usize) -> Result<()> {
            // SAFETY: the program's promise.
            unsafe { $with_data(node, nodes, no_data(), count) }
        }

        pub(crate) unsafe fn $with_data(node: NodeRef, nodes: Nodes, data: Data, count: &mut usize) -> Result<()> {
            // SAFETY: the program's promise.
            unsafe { give_dependencies(&node.$list()?, &nodes, &data, count) }
        }
    )*};
}

neighbour_queries! {
    cuGraphNodeGetDependencies cuGraphNodeGetDependencies_v2: dependencies;
    cuGraphNodeGetDependentNodes cuGraphNodeGetDependentNodes_v2: dependents;
}

pub(in crate::calls) fn no_data() -> Data {
    List::new(std::ptr::null(), "edgeData")
}

pub(in crate::calls) fn lossy_query() -> Error {
    Error::new(CUDA_ERROR_LOSSY_QUERY, "an edge has data, and the call has no place for it")
}

/// # Safety
/// As for [`dependencies`].
unsafe fn edges(from: &Nodes, to: &Nodes, data: &Data, count: usize) -> Result<Vec<Edge>> {
    // SAFETY: the caller's promise.
    let (from, to) = unsafe { (dependencies(from, Some(data), count)?, dependencies(to, None, count)?) };
    Ok(from.iter().zip(to).map(|(from, to)| Edge { from: from.node, to: to.node, data: from.data }).collect())
}

/// Fills the list, with nulls if there are too few nodes, and says how many it has. A null list asks for the number.
///
/// # Safety
/// `list` is null or has room for `count` nodes.
unsafe fn give_nodes(nodes: &[Handle], list: &Nodes, count: &mut usize) -> Result<()> {
    if list.is_null() {
        *count = nodes.len();
        return Ok(());
    }
    require!(*count > 0, "the list is not null, but has room for nothing");
    // SAFETY: the caller's promise.
    for (index, place) in unsafe { list.get_mut(*count) }?.iter_mut().enumerate() {
        *place = nodes.get(index).map_or(CUgraphNode::NULL, |&node| node.into_c());
    }
    *count = nodes.len().min(*count);
    Ok(())
}

/// # Safety
/// Each list is null or has room for `count` elements.
unsafe fn give_dependencies(all: &[Dependency], nodes: &Nodes, data: &Data, count: &mut usize) -> Result<()> {
    require!(data.is_null() || !nodes.is_null(), "edge data are asked for without their nodes");
    if !data.is_null() {
        // SAFETY: the caller's promise.
        for (index, place) in unsafe { data.get_mut(*count) }?.iter_mut().enumerate() {
            *place = all.get(index).map(|dependency| dependency.data).unwrap_or_default().into();
        }
    } else if !nodes.is_null() && all.iter().any(|dependency| dependency.data != EdgeData::default()) {
        return Err(lossy_query());
    }
    // SAFETY: the caller's promise.
    unsafe { give_nodes(&all.iter().map(|dependency| dependency.node).collect::<Vec<_>>(), nodes, count) }
}
