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
    unsafe fn set(self, copy: impl FnOnce(&Driver) -> Result<Copy3D>) -> Status {
        InContext::run(|cu| {
            let (copy, context) = (copy(cu)?.to_driver()?, context::current(cu)?);
            match self {
                Self::New { node, graph, after, count } => {
                    cu.cuGraphAddMemcpyNode(node, graph, after, count, &copy, context)
                }
                Self::Node(node) => cu.cuGraphMemcpyNodeSetParams(node, &copy),
                Self::Instantiated(executable, node) => {
                    cu.cuGraphExecMemcpyNodeSetParams(executable, node, &copy, context)
                }
            }
        })
    }
}

unsafe extern "C" fn cudaGraphAddMemcpyNode(
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    copy: *const Copy3D,
) -> Status {
    Target::New { node, graph, after, count }.set(|cu| read(copy)?.in_bytes(cu))
}

unsafe extern "C" fn cudaGraphAddMemcpyNode1D(
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
) -> Status {
    Target::New { node, graph, after, count }.set(|_| Copy3D::linear(to, from, bytes, kind))
}

unsafe extern "C" fn cudaGraphAddMemcpyNodeToSymbol(
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    symbol: HostAddress,
    from: CUdeviceptr,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Status {
    Target::New { node, graph, after, count }
        .set(|cu| Copy3D::linear(symbol_destination(cu, symbol, offset, bytes, kind)?, from, bytes, kind))
}

unsafe extern "C" fn cudaGraphAddMemcpyNodeFromSymbol(
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    to: CUdeviceptr,
    symbol: HostAddress,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Status {
    Target::New { node, graph, after, count }
        .set(|cu| Copy3D::linear(to, symbol_source(cu, symbol, offset, bytes, kind)?, bytes, kind))
}

unsafe extern "C" fn cudaGraphMemcpyNodeSetParams(node: CUgraphNode, copy: *const Copy3D) -> Status {
    Target::Node(node).set(|cu| read(copy)?.in_bytes(cu))
}

unsafe extern "C" fn cudaGraphMemcpyNodeSetParams1D(
    node: CUgraphNode,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
) -> Status {
    Target::Node(node).set(|_| Copy3D::linear(to, from, bytes, kind))
}

unsafe extern "C" fn cudaGraphMemcpyNodeSetParamsToSymbol(
    node: CUgraphNode,
    symbol: HostAddress,
    from: CUdeviceptr,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Status {
    Target::Node(node).set(|cu| Copy3D::linear(symbol_destination(cu, symbol, offset, bytes, kind)?, from, bytes, kind))
}

unsafe extern "C" fn cudaGraphMemcpyNodeSetParamsFromSymbol(
    node: CUgraphNode,
    to: CUdeviceptr,
    symbol: HostAddress,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Status {
    Target::Node(node).set(|cu| Copy3D::linear(to, symbol_source(cu, symbol, offset, bytes, kind)?, bytes, kind))
}

unsafe extern "C" fn cudaGraphExecMemcpyNodeSetParams(
    executable: CUgraphExec,
    node: CUgraphNode,
    copy: *const Copy3D,
) -> Status {
    Target::Instantiated(executable, node).set(|cu| read(copy)?.in_bytes(cu))
}

unsafe extern "C" fn cudaGraphExecMemcpyNodeSetParams1D(
    executable: CUgraphExec,
    node: CUgraphNode,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    kind: CopyKind,
) -> Status {
    Target::Instantiated(executable, node).set(|_| Copy3D::linear(to, from, bytes, kind))
}

unsafe extern "C" fn cudaGraphExecMemcpyNodeSetParamsToSymbol(
    executable: CUgraphExec,
    node: CUgraphNode,
    symbol: HostAddress,
    from: CUdeviceptr,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Status {
    Target::Instantiated(executable, node)
        .set(|cu| Copy3D::linear(symbol_destination(cu, symbol, offset, bytes, kind)?, from, bytes, kind))
}

unsafe extern "C" fn cudaGraphExecMemcpyNodeSetParamsFromSymbol(
    executable: CUgraphExec,
    node: CUgraphNode,
    to: CUdeviceptr,
    symbol: HostAddress,
    bytes: usize,
    offset: usize,
    kind: CopyKind,
) -> Status {
    Target::Instantiated(executable, node)
        .set(|cu| Copy3D::linear(to, symbol_source(cu, symbol, offset, bytes, kind)?, bytes, kind))
}

unsafe extern "C" fn cudaGraphMemcpyNodeGetParams(node: CUgraphNode, copy: *mut Copy3D) -> Status {
    InContext::run(|cu| {
        write(copy, Copy3D::from_driver(cu, &output(|copy| cu.cuGraphMemcpyNodeGetParams(node, copy))?)?)
    })
}

exports! {
    cudaGraphAddMemcpyNode,
    cudaGraphAddMemcpyNode1D,
    cudaGraphAddMemcpyNodeToSymbol,
    cudaGraphAddMemcpyNodeFromSymbol,
    cudaGraphMemcpyNodeSetParams,
    cudaGraphMemcpyNodeSetParams1D,
    cudaGraphMemcpyNodeSetParamsToSymbol,
    cudaGraphMemcpyNodeSetParamsFromSymbol,
    cudaGraphExecMemcpyNodeSetParams,
    cudaGraphExecMemcpyNodeSetParams1D,
    cudaGraphExecMemcpyNodeSetParamsToSymbol,
    cudaGraphExecMemcpyNodeSetParamsFromSymbol,
    cudaGraphMemcpyNodeGetParams,
}
