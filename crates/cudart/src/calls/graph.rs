//! Graphs. The runtime's nodes are the driver's, but name a kernel by its host stub and take the current context.

use cardless_abi::graph_identity::{GraphIdentity, IDENTIFY_GRAPH, IdentifyGraph};

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuDeviceGetGraphMemAttribute as cudaDeviceGetGraphMemAttribute, cuDeviceGraphMemTrim as cudaDeviceGraphMemTrim,
    cuDeviceSetGraphMemAttribute as cudaDeviceSetGraphMemAttribute,
    cuGraphAddChildGraphNode as cudaGraphAddChildGraphNode, cuGraphAddDependencies as cudaGraphAddDependencies,
    cuGraphAddDependencies_v2 as cudaGraphAddDependencies_v2, cuGraphAddEmptyNode as cudaGraphAddEmptyNode,
    cuGraphAddEventRecordNode as cudaGraphAddEventRecordNode, cuGraphAddEventWaitNode as cudaGraphAddEventWaitNode,
    cuGraphAddHostNode as cudaGraphAddHostNode, cuGraphAddMemAllocNode as cudaGraphAddMemAllocNode,
    cuGraphAddMemFreeNode as cudaGraphAddMemFreeNode, cuGraphChildGraphNodeGetGraph as cudaGraphChildGraphNodeGetGraph,
    cuGraphClone as cudaGraphClone, cuGraphCreate as cudaGraphCreate, cuGraphDebugDotPrint as cudaGraphDebugDotPrint,
    cuGraphDestroy as cudaGraphDestroy, cuGraphDestroyNode as cudaGraphDestroyNode,
    cuGraphEventRecordNodeGetEvent as cudaGraphEventRecordNodeGetEvent,
    cuGraphEventRecordNodeSetEvent as cudaGraphEventRecordNodeSetEvent,
    cuGraphEventWaitNodeGetEvent as cudaGraphEventWaitNodeGetEvent,
    cuGraphEventWaitNodeSetEvent as cudaGraphEventWaitNodeSetEvent,
    cuGraphExecChildGraphNodeSetParams as cudaGraphExecChildGraphNodeSetParams,
    cuGraphExecDestroy as cudaGraphExecDestroy,
    cuGraphExecEventRecordNodeSetEvent as cudaGraphExecEventRecordNodeSetEvent,
    cuGraphExecEventWaitNodeSetEvent as cudaGraphExecEventWaitNodeSetEvent,
    cuGraphExecGetFlags as cudaGraphExecGetFlags, cuGraphExecHostNodeSetParams as cudaGraphExecHostNodeSetParams,
    cuGraphExecUpdate as cudaGraphExecUpdate, cuGraphExecUpdate_v2 as cudaGraphExecUpdate_v12,
    cuGraphGetEdges as cudaGraphGetEdges, cuGraphGetEdges_v2 as cudaGraphGetEdges_v2,
    cuGraphGetNodes as cudaGraphGetNodes, cuGraphGetRootNodes as cudaGraphGetRootNodes,
    cuGraphHostNodeGetParams as cudaGraphHostNodeGetParams, cuGraphHostNodeSetParams as cudaGraphHostNodeSetParams,
    cuGraphInstantiate_v2 as cudaGraphInstantiate, cuGraphInstantiateWithFlags as cudaGraphInstantiate_v12,
    cuGraphInstantiateWithFlags as cudaGraphInstantiateWithFlags,
    cuGraphInstantiateWithParams as cudaGraphInstantiateWithParams,
    cuGraphKernelNodeCopyAttributes as cudaGraphKernelNodeCopyAttributes, cuGraphLaunch as cudaGraphLaunch,
    cuGraphMemAllocNodeGetParams as cudaGraphMemAllocNodeGetParams,
    cuGraphMemFreeNodeGetParams as cudaGraphMemFreeNodeGetParams,
    cuGraphMemsetNodeGetParams as cudaGraphMemsetNodeGetParams,
    cuGraphMemsetNodeSetParams as cudaGraphMemsetNodeSetParams, cuGraphNodeFindInClone as cudaGraphNodeFindInClone,
    cuGraphNodeGetDependencies as cudaGraphNodeGetDependencies,
    cuGraphNodeGetDependencies_v2 as cudaGraphNodeGetDependencies_v2,
    cuGraphNodeGetDependentNodes as cudaGraphNodeGetDependentNodes,
    cuGraphNodeGetDependentNodes_v2 as cudaGraphNodeGetDependentNodes_v2,
    cuGraphNodeGetEnabled as cudaGraphNodeGetEnabled, cuGraphNodeGetType as cudaGraphNodeGetType,
    cuGraphNodeSetEnabled as cudaGraphNodeSetEnabled, cuGraphReleaseUserObject as cudaGraphReleaseUserObject,
    cuGraphRemoveDependencies as cudaGraphRemoveDependencies,
    cuGraphRemoveDependencies_v2 as cudaGraphRemoveDependencies_v2,
    cuGraphRetainUserObject as cudaGraphRetainUserObject, cuGraphUpload as cudaGraphUpload,
    cuUserObjectCreate as cudaUserObjectCreate, cuUserObjectRelease as cudaUserObjectRelease,
    cuUserObjectRetain as cudaUserObjectRetain,
};

pub(crate) unsafe fn cudaGraphAddKernelNode(
    cu: &Driver,
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    kernel: *const KernelNode,
) -> Result {
    cu.cuGraphAddKernelNode(node, graph, after, count, &read(kernel)?.to_driver(cu)?)
}

pub(crate) unsafe fn cudaGraphKernelNodeGetParams(cu: &Driver, node: CUgraphNode, kernel: *mut KernelNode) -> Result {
    write(kernel, KernelNode::from_driver(output(|kernel| cu.cuGraphKernelNodeGetParams(node, kernel))?))
}

pub(crate) unsafe fn cudaGraphKernelNodeSetParams(cu: &Driver, node: CUgraphNode, kernel: *const KernelNode) -> Result {
    cu.cuGraphKernelNodeSetParams(node, &read(kernel)?.to_driver(cu)?)
}

pub(crate) unsafe fn cudaGraphExecKernelNodeSetParams(
    cu: &Driver,
    executable: CUgraphExec,
    node: CUgraphNode,
    kernel: *const KernelNode,
) -> Result {
    cu.cuGraphExecKernelNodeSetParams(executable, node, &read(kernel)?.to_driver(cu)?)
}

pub(crate) unsafe fn cudaGraphAddMemsetNode(
    cu: &Driver,
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    fill: *const CUDA_MEMSET_NODE_PARAMS,
) -> Result {
    cu.cuGraphAddMemsetNode(node, graph, after, count, fill, context::current(cu)?)
}

pub(crate) unsafe fn cudaGraphExecMemsetNodeSetParams(
    cu: &Driver,
    executable: CUgraphExec,
    node: CUgraphNode,
    fill: *const CUDA_MEMSET_NODE_PARAMS,
) -> Result {
    cu.cuGraphExecMemsetNodeSetParams(executable, node, fill, context::current(cu)?)
}

pub(crate) unsafe fn cudaGraphConditionalHandleCreate(
    cu: &Driver,
    handle: *mut CUgraphConditionalHandle,
    graph: CUgraph,
    default: u32,
    flags: u32,
) -> Result {
    cu.cuGraphConditionalHandleCreate(handle, graph, context::current(cu)?, default, flags)
}

pub(crate) unsafe fn cudaGraphConditionalHandleCreate_v2(
    cu: &Driver,
    handle: *mut CUgraphConditionalHandle,
    graph: CUgraph,
    context: CUcontext,
    default: u32,
    flags: u32,
) -> Result {
    cu.cuGraphConditionalHandleCreate(handle, graph, named_or_current(cu, context)?, default, flags)
}

/// A node can name its context since CUDA 13.1. Before that, the place is reserved or past the end of its struct.
fn named_or_current(cu: &Driver, named: CUcontext) -> Result<CUcontext> {
    if named.is_null() || cu.runtime.release() < 13010 { context::current(cu) } else { Ok(named) }
}

/// `cudaGraphNodeParams`, which is the driver's struct but for the members that `with_node` translates.
type AnyNode = CUgraphNodeParams<'static>;

/// `cudaMemcpyNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
struct CopyNode {
    flags: i32,
    reserved: i32,
    context: CUcontext,
    copy: Copy3D,
}

/// Calls the driver with its form of `parameters`, and passes back what it writes there.
unsafe fn with_node(cu: &Driver, parameters: *mut AnyNode, call: impl FnOnce(&mut AnyNode) -> Result) -> Result {
    let mut node = read(parameters)?;
    match node.r#type {
        CU_GRAPH_NODE_TYPE_KERNEL => {
            node.u.kernel.func = registry::remembered_function(cu, node.u.kernel.func.0)?;
            (node.u.kernel.kern, node.u.kernel.ctx) = Default::default();
        }
        CU_GRAPH_NODE_TYPE_MEMCPY => {
            let CopyNode { flags, context, copy, .. } = read((&raw const node.u).cast())?;
            let copyParams = copy.in_bytes(cu)?.to_driver()?;
            node.u.memcpy =
                CUDA_MEMCPY_NODE_PARAMS { flags, reserved: 0, copyCtx: named_or_current(cu, context)?, copyParams };
        }
        CU_GRAPH_NODE_TYPE_MEMSET => node.u.memset.ctx = named_or_current(cu, node.u.memset.ctx)?,
        CU_GRAPH_NODE_TYPE_CONDITIONAL => node.u.conditional.ctx = named_or_current(cu, node.u.conditional.ctx)?,
        _ => {}
    }
    call(&mut node)?;
    match node.r#type {
        CU_GRAPH_NODE_TYPE_MEM_ALLOC => (*parameters).u.alloc.dptr = node.u.alloc.dptr,
        CU_GRAPH_NODE_TYPE_CONDITIONAL => (*parameters).u.conditional.phGraph_out = node.u.conditional.phGraph_out,
        _ => {}
    }
    Ok(())
}

pub(crate) unsafe fn cudaGraphAddNode_v2(
    cu: &Driver,
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    edges: *const CUgraphEdgeData,
    count: usize,
    parameters: *mut AnyNode,
) -> Result {
    with_node(cu, parameters, |parameters| cu.cuGraphAddNode_v2(node, graph, after, edges, count, parameters))
}

pub(crate) unsafe fn cudaGraphAddNode(
    cu: &Driver,
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    parameters: *mut AnyNode,
) -> Result {
    cudaGraphAddNode_v2(cu, node, graph, after, null(), count, parameters)
}

/// The member for each type of node starts as the struct that its own query fills.
pub(crate) unsafe fn cudaGraphNodeGetParams(cu: &Driver, node: CUgraphNode, parameters: *mut AnyNode) -> Result {
    let mut found = AnyNode::default().r#type(output(|kind| cu.cuGraphNodeGetType(node, kind))?);
    let member = &raw mut found.u;
    match found.r#type {
        CU_GRAPH_NODE_TYPE_EMPTY => Ok(()),
        CU_GRAPH_NODE_TYPE_KERNEL => cudaGraphKernelNodeGetParams(cu, node, member.cast()),
        CU_GRAPH_NODE_TYPE_MEMCPY => {
            super::cudaGraphMemcpyNodeGetParams(cu, node, &raw mut (*member.cast::<CopyNode>()).copy)
        }
        CU_GRAPH_NODE_TYPE_MEMSET => cu.cuGraphMemsetNodeGetParams(node, member.cast()),
        CU_GRAPH_NODE_TYPE_HOST => cu.cuGraphHostNodeGetParams(node, member.cast()),
        CU_GRAPH_NODE_TYPE_GRAPH => cu.cuGraphChildGraphNodeGetGraph(node, member.cast()),
        CU_GRAPH_NODE_TYPE_WAIT_EVENT => cu.cuGraphEventWaitNodeGetEvent(node, member.cast()),
        CU_GRAPH_NODE_TYPE_EVENT_RECORD => cu.cuGraphEventRecordNodeGetEvent(node, member.cast()),
        CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL => cu.cuGraphExternalSemaphoresSignalNodeGetParams(node, member.cast()),
        CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => cu.cuGraphExternalSemaphoresWaitNodeGetParams(node, member.cast()),
        CU_GRAPH_NODE_TYPE_MEM_ALLOC => cu.cuGraphMemAllocNodeGetParams(node, member.cast()),
        CU_GRAPH_NODE_TYPE_MEM_FREE => cu.cuGraphMemFreeNodeGetParams(node, member.cast()),
        other => Err(crate::refuse(&format!("cudaGraphNodeGetParams for {other:?}"))),
    }?;
    write(parameters, found)
}

/// What the driver of CUDA 13.0 has no call for, and cardless's has.
unsafe fn identity(cu: &Driver, handle: usize) -> Result<GraphIdentity> {
    let function = output(|function| cu.cuGetProcAddress(IDENTIFY_GRAPH.as_ptr(), function, 0, 0));
    let function =
        std::mem::transmute::<*mut c_void, IdentifyGraph>(function.map_err(|_| Error::CallRequiresNewerDriver)?);
    output(|identity| Error::check(function(handle, identity)))
}

pub(crate) unsafe fn cudaGraphGetId(cu: &Driver, graph: CUgraph, id: *mut u32) -> Result {
    write(id, identity(cu, graph.0)?.graph_id)
}

pub(crate) unsafe fn cudaGraphExecGetId(cu: &Driver, executable: CUgraphExec, id: *mut u32) -> Result {
    write(id, identity(cu, executable.0)?.graph_id)
}

pub(crate) unsafe fn cudaGraphNodeGetContainingGraph(cu: &Driver, node: CUgraphNode, graph: *mut CUgraph) -> Result {
    write(graph, identity(cu, node.0)?.graph)
}

pub(crate) unsafe fn cudaGraphNodeGetLocalId(cu: &Driver, node: CUgraphNode, id: *mut u32) -> Result {
    write(id, identity(cu, node.0)?.node_id)
}

pub(crate) unsafe fn cudaGraphNodeGetToolsId(cu: &Driver, node: CUgraphNode, id: *mut u64) -> Result {
    let GraphIdentity { graph_id, node_id, .. } = identity(cu, node.0)?;
    write(id, u64::from(graph_id) << 32 | u64::from(node_id))
}

pub(crate) unsafe fn cudaGraphNodeSetParams(cu: &Driver, node: CUgraphNode, parameters: *mut AnyNode) -> Result {
    with_node(cu, parameters, |parameters| cu.cuGraphNodeSetParams(node, parameters))
}

pub(crate) unsafe fn cudaGraphExecNodeSetParams(
    cu: &Driver,
    executable: CUgraphExec,
    node: CUgraphNode,
    parameters: *mut AnyNode,
) -> Result {
    with_node(cu, parameters, |parameters| cu.cuGraphExecNodeSetParams(executable, node, parameters))
}

pub(crate) unsafe fn cudaGraphKernelNodeGetAttribute(
    cu: &Driver,
    node: CUgraphNode,
    attribute: CUlaunchAttributeID,
    value: *mut CUlaunchAttributeValue,
) -> Result {
    cu.runtime.write(value, output(|value| cu.cuGraphKernelNodeGetAttribute(node, attribute, value))?)
}

pub(crate) unsafe fn cudaGraphKernelNodeSetAttribute(
    cu: &Driver,
    node: CUgraphNode,
    attribute: CUlaunchAttributeID,
    value: *const CUlaunchAttributeValue,
) -> Result {
    cu.cuGraphKernelNodeSetAttribute(node, attribute, &cu.runtime.read(value)?)
}
