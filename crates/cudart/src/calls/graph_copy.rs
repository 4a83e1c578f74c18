//! Copy nodes: four ways to describe the copy, for each of three places to put it.

use super::copy::{symbol_destination, symbol_source};
use super::prelude::*;

enum Target {
    New { node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize },
    Node(CUgraphNode),
    Instantiated(CUgraphExec, CUgraphNode),
}

impl Target {
    /// Gives the node a copy that counts in bytes.
    unsafe fn set(self, cu: &Driver, copy: Copy3D) -> Result {
        let (copy, context) = (copy.to_driver()?, context::current(cu)?);
        match self {
            Self::New { node, graph, after, count } => {
                cu.cuGraphAddMemcpyNode(node, graph, after, count, &copy, context)
            }
            Self::Node(node) => cu.cuGraphMemcpyNodeSetParams(node, &copy),
            Self::Instantiated(executable, node) => cu.cuGraphExecMemcpyNodeSetParams(executable, node, &copy, context),
        }
    }
}

pub(crate) unsafe fn cudaGraphAddMemcpyNode(
    cu: &Driver,
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    copy: *const Copy3D,
) -> Result {
    Target::New { node, graph, after, count }.set(cu, read(copy)?.in_bytes(cu)?)
}

pub(crate) unsafe fn cudaGraphAddMemcpyNode1D(
    cu: &Driver,
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
) -> Result {
    Target::New { node, graph, after, count }.set(cu, Copy3D::linear(to, from, bytes, kind)?)
}

pub(crate) unsafe fn cudaGraphAddMemcpyNodeToSymbol(
    cu: &Driver,
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    symbol: HostAddress,
    from: CUdeviceptr,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Result {
    Target::New { node, graph, after, count }
        .set(cu, Copy3D::linear(symbol_destination(cu, symbol, offset, bytes, kind)?, from, bytes, kind)?)
}

pub(crate) unsafe fn cudaGraphAddMemcpyNodeFromSymbol(
    cu: &Driver,
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    to: CUdeviceptr,
    symbol: HostAddress,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Result {
    Target::New { node, graph, after, count }
        .set(cu, Copy3D::linear(to, symbol_source(cu, symbol, offset, bytes, kind)?, bytes, kind)?)
}

pub(crate) unsafe fn cudaGraphMemcpyNodeSetParams(cu: &Driver, node: CUgraphNode, copy: *const Copy3D) -> Result {
    Target::Node(node).set(cu, read(copy)?.in_bytes(cu)?)
}

pub(crate) unsafe fn cudaGraphMemcpyNodeSetParams1D(
    cu: &Driver,
    node: CUgraphNode,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
) -> Result {
    Target::Node(node).set(cu, Copy3D::linear(to, from, bytes, kind)?)
}

pub(crate) unsafe fn cudaGraphMemcpyNodeSetParamsToSymbol(
    cu: &Driver,
    node: CUgraphNode,
    symbol: HostAddress,
    from: CUdeviceptr,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Result {
    Target::Node(node).set(cu, Copy3D::linear(symbol_destination(cu, symbol, offset, bytes, kind)?, from, bytes, kind)?)
}

pub(crate) unsafe fn cudaGraphMemcpyNodeSetParamsFromSymbol(
    cu: &Driver,
    node: CUgraphNode,
    to: CUdeviceptr,
    symbol: HostAddress,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Result {
    Target::Node(node).set(cu, Copy3D::linear(to, symbol_source(cu, symbol, offset, bytes, kind)?, bytes, kind)?)
}

pub(crate) unsafe fn cudaGraphExecMemcpyNodeSetParams(
    cu: &Driver,
    executable: CUgraphExec,
    node: CUgraphNode,
    copy: *const Copy3D,
) -> Result {
    Target::Instantiated(executable, node).set(cu, read(copy)?.in_bytes(cu)?)
}

pub(crate) unsafe fn cudaGraphExecMemcpyNodeSetParams1D(
    cu: &Driver,
    executable: CUgraphExec,
    node: CUgraphNode,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
) -> Result {
    Target::Instantiated(executable, node).set(cu, Copy3D::linear(to, from, bytes, kind)?)
}

pub(crate) unsafe fn cudaGraphExecMemcpyNodeSetParamsToSymbol(
    cu: &Driver,
    executable: CUgraphExec,
    node: CUgraphNode,
    symbol: HostAddress,
    from: CUdeviceptr,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Result {
    Target::Instantiated(executable, node)
        .set(cu, Copy3D::linear(symbol_destination(cu, symbol, offset, bytes, kind)?, from, bytes, kind)?)
}

pub(crate) unsafe fn cudaGraphExecMemcpyNodeSetParamsFromSymbol(
    cu: &Driver,
    executable: CUgraphExec,
    node: CUgraphNode,
    to: CUdeviceptr,
    symbol: HostAddress,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Result {
    Target::Instantiated(executable, node)
        .set(cu, Copy3D::linear(to, symbol_source(cu, symbol, offset, bytes, kind)?, bytes, kind)?)
}

pub(crate) unsafe fn cudaGraphMemcpyNodeGetParams(cu: &Driver, node: CUgraphNode, copy: *mut Copy3D) -> Result {
    write(copy, Copy3D::from_driver(cu, &output(|copy| cu.cuGraphMemcpyNodeGetParams(node, copy))?)?)
}
