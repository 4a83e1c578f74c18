//! Graphs. The runtime's nodes are the driver's, but name a kernel by its host stub and take the current context.

use super::prelude::*;

unsafe extern "C" fn cudaGraphAddKernelNode(
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    kernel: *const KernelNode,
) -> Status {
    InContext::run(|cu| cu.cuGraphAddKernelNode(node, graph, after, count, &read(kernel)?.to_driver(cu)?))
}

unsafe extern "C" fn cudaGraphKernelNodeGetParams(node: CUgraphNode, kernel: *mut KernelNode) -> Status {
    InContext::run(|cu| {
        write(kernel, KernelNode::from_driver(output(|kernel| cu.cuGraphKernelNodeGetParams(node, kernel))?))
    })
}

unsafe extern "C" fn cudaGraphKernelNodeSetParams(node: CUgraphNode, kernel: *const KernelNode) -> Status {
    InContext::run(|cu| cu.cuGraphKernelNodeSetParams(node, &read(kernel)?.to_driver(cu)?))
}

unsafe extern "C" fn cudaGraphExecKernelNodeSetParams(
    executable: CUgraphExec,
    node: CUgraphNode,
    kernel: *const KernelNode,
) -> Status {
    InContext::run(|cu| cu.cuGraphExecKernelNodeSetParams(executable, node, &read(kernel)?.to_driver(cu)?))
}

unsafe extern "C" fn cudaGraphAddMemsetNode(
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    fill: *const CUDA_MEMSET_NODE_PARAMS,
) -> Status {
    InContext::run(|cu| cu.cuGraphAddMemsetNode(node, graph, after, count, fill, context::current(cu)?))
}

unsafe extern "C" fn cudaGraphExecMemsetNodeSetParams(
    executable: CUgraphExec,
    node: CUgraphNode,
    fill: *const CUDA_MEMSET_NODE_PARAMS,
) -> Status {
    InContext::run(|cu| cu.cuGraphExecMemsetNodeSetParams(executable, node, fill, context::current(cu)?))
}

unsafe extern "C" fn cudaGraphConditionalHandleCreate(
    handle: *mut CUgraphConditionalHandle,
    graph: CUgraph,
    default: u32,
    flags: u32,
) -> Status {
    InContext::run(|cu| cu.cuGraphConditionalHandleCreate(handle, graph, context::current(cu)?, default, flags))
}

/// `cudaGraphNodeParams`, which is the driver's struct but for the members that `with_node` translates.
type AnyNode = CUgraphNodeParams<'static>;

/// `cudaMemcpyNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
struct CopyNode {
    flags: i32,
    reserved: [i32; 3],
    copy: Copy3D,
}

/// Calls the driver with its form of `parameters`, and passes back what it writes there.
unsafe fn with_node(parameters: *mut AnyNode, call: impl FnOnce(&Driver, &mut AnyNode) -> Result) -> Status {
    InContext::run(|cu| {
        let (mut node, context) = (read(parameters)?, context::current(cu)?);
        match node.r#type {
            CU_GRAPH_NODE_TYPE_KERNEL => {
                node.u.kernel.func = registry::remembered_function(cu, node.u.kernel.func.0)?;
                (node.u.kernel.kern, node.u.kernel.ctx) = Default::default();
            }
            CU_GRAPH_NODE_TYPE_MEMCPY => {
                let CopyNode { flags, copy, .. } = read((&raw const node.u).cast())?;
                let copyParams = copy.in_bytes(cu)?.to_driver()?;
                node.u.memcpy = CUDA_MEMCPY_NODE_PARAMS { flags, reserved: 0, copyCtx: context, copyParams };
            }
            CU_GRAPH_NODE_TYPE_MEMSET => node.u.memset.ctx = context,
            CU_GRAPH_NODE_TYPE_CONDITIONAL => node.u.conditional.ctx = context,
            _ => {}
        }
        call(cu, &mut node)?;
        match node.r#type {
            CU_GRAPH_NODE_TYPE_MEM_ALLOC => (*parameters).u.alloc.dptr = node.u.alloc.dptr,
            CU_GRAPH_NODE_TYPE_CONDITIONAL => (*parameters).u.conditional.phGraph_out = node.u.conditional.phGraph_out,
            _ => {}
        }
        Ok(())
    })
}

unsafe extern "C" fn cudaGraphAddNode_v2(
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    edges: *const CUgraphEdgeData,
    count: usize,
    parameters: *mut AnyNode,
) -> Status {
    with_node(parameters, |cu, parameters| cu.cuGraphAddNode_v2(node, graph, after, edges, count, parameters))
}

unsafe extern "C" fn cudaGraphAddNode(
    node: *mut CUgraphNode,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    parameters: *mut AnyNode,
) -> Status {
    cudaGraphAddNode_v2(node, graph, after, null(), count, parameters)
}

unsafe extern "C" fn cudaGraphNodeSetParams(node: CUgraphNode, parameters: *mut AnyNode) -> Status {
    with_node(parameters, |cu, parameters| cu.cuGraphNodeSetParams(node, parameters))
}

unsafe extern "C" fn cudaGraphExecNodeSetParams(
    executable: CUgraphExec,
    node: CUgraphNode,
    parameters: *mut AnyNode,
) -> Status {
    with_node(parameters, |cu, parameters| cu.cuGraphExecNodeSetParams(executable, node, parameters))
}

exports! {
    cudaGraphAddKernelNode,
    cudaGraphKernelNodeGetParams,
    cudaGraphKernelNodeSetParams,
    cudaGraphExecKernelNodeSetParams,
    cudaGraphAddMemsetNode,
    cudaGraphExecMemsetNodeSetParams,
    cudaGraphConditionalHandleCreate,
    cudaGraphAddNode @ 12,
    cudaGraphAddNode @ 13 = cudaGraphAddNode_v2,
    cudaGraphAddNode_v2,
    cudaGraphNodeSetParams,
    cudaGraphExecNodeSetParams,

    cudaGraphCreate = cuGraphCreate<M>,
    cudaGraphDestroy = cuGraphDestroy<M>,
    cudaGraphClone = cuGraphClone<M>,
    cudaGraphDebugDotPrint = cuGraphDebugDotPrint<M>,
    cudaGraphGetNodes = cuGraphGetNodes<M>,
    cudaGraphGetRootNodes = cuGraphGetRootNodes<M>,
    cudaGraphDestroyNode = cuGraphDestroyNode<M>,
    cudaGraphNodeFindInClone = cuGraphNodeFindInClone<M>,
    cudaGraphNodeGetType = cuGraphNodeGetType<M>,

    cudaGraphAddEmptyNode = cuGraphAddEmptyNode<M>,
    cudaGraphAddChildGraphNode = cuGraphAddChildGraphNode<M>,
    cudaGraphChildGraphNodeGetGraph = cuGraphChildGraphNodeGetGraph<M>,
    cudaGraphAddHostNode = cuGraphAddHostNode<M>,
    cudaGraphHostNodeGetParams = cuGraphHostNodeGetParams<M>,
    cudaGraphHostNodeSetParams = cuGraphHostNodeSetParams<M>,
    cudaGraphAddEventRecordNode = cuGraphAddEventRecordNode<M>,
    cudaGraphEventRecordNodeGetEvent = cuGraphEventRecordNodeGetEvent<M>,
    cudaGraphEventRecordNodeSetEvent = cuGraphEventRecordNodeSetEvent<M>,
    cudaGraphAddEventWaitNode = cuGraphAddEventWaitNode<M>,
    cudaGraphEventWaitNodeGetEvent = cuGraphEventWaitNodeGetEvent<M>,
    cudaGraphEventWaitNodeSetEvent = cuGraphEventWaitNodeSetEvent<M>,
    cudaGraphMemsetNodeGetParams = cuGraphMemsetNodeGetParams<M>,
    cudaGraphMemsetNodeSetParams = cuGraphMemsetNodeSetParams<M>,
    cudaGraphKernelNodeGetAttribute = cuGraphKernelNodeGetAttribute<M>,
    cudaGraphKernelNodeSetAttribute = cuGraphKernelNodeSetAttribute<M>,
    cudaGraphKernelNodeCopyAttributes = cuGraphKernelNodeCopyAttributes<M>,

    cudaGraphAddMemAllocNode = cuGraphAddMemAllocNode<M>,
    cudaGraphMemAllocNodeGetParams = cuGraphMemAllocNodeGetParams<M>,
    cudaGraphAddMemFreeNode = cuGraphAddMemFreeNode<M>,
    cudaGraphMemFreeNodeGetParams = cuGraphMemFreeNodeGetParams<M>,
    cudaDeviceGraphMemTrim = cuDeviceGraphMemTrim<M>,
    cudaDeviceGetGraphMemAttribute = cuDeviceGetGraphMemAttribute<M>,
    cudaDeviceSetGraphMemAttribute = cuDeviceSetGraphMemAttribute<M>,

    cudaGraphInstantiate = cuGraphInstantiateWithFlags<M>,
    cudaGraphInstantiateWithFlags = cuGraphInstantiateWithFlags<M>,
    cudaGraphInstantiateWithParams = cuGraphInstantiateWithParams<M>,
    cudaGraphUpload = cuGraphUpload<M>,
    cudaGraphLaunch = cuGraphLaunch<M>,
    cudaGraphExecDestroy = cuGraphExecDestroy<M>,
    cudaGraphExecGetFlags = cuGraphExecGetFlags<M>,
    cudaGraphExecUpdate = cuGraphExecUpdate_v2<M>,
    cudaGraphExecHostNodeSetParams = cuGraphExecHostNodeSetParams<M>,
    cudaGraphExecChildGraphNodeSetParams = cuGraphExecChildGraphNodeSetParams<M>,
    cudaGraphExecEventRecordNodeSetEvent = cuGraphExecEventRecordNodeSetEvent<M>,
    cudaGraphExecEventWaitNodeSetEvent = cuGraphExecEventWaitNodeSetEvent<M>,
    cudaGraphNodeGetEnabled = cuGraphNodeGetEnabled<M>,
    cudaGraphNodeSetEnabled = cuGraphNodeSetEnabled<M>,

    cudaUserObjectCreate = cuUserObjectCreate<M>,
    cudaUserObjectRetain = cuUserObjectRetain<M>,
    cudaUserObjectRelease = cuUserObjectRelease<M>,
    cudaGraphRetainUserObject = cuGraphRetainUserObject<M>,
    cudaGraphReleaseUserObject = cuGraphReleaseUserObject<M>,

    cudaGraphAddDependencies @ 12 = cuGraphAddDependencies<M>,
    cudaGraphAddDependencies @ 13 = cuGraphAddDependencies_v2<M>,
    cudaGraphAddDependencies_v2 = cuGraphAddDependencies_v2<M>,
    cudaGraphRemoveDependencies @ 12 = cuGraphRemoveDependencies<M>,
    cudaGraphRemoveDependencies @ 13 = cuGraphRemoveDependencies_v2<M>,
    cudaGraphRemoveDependencies_v2 = cuGraphRemoveDependencies_v2<M>,
    cudaGraphGetEdges @ 12 = cuGraphGetEdges<M>,
    cudaGraphGetEdges @ 13 = cuGraphGetEdges_v2<M>,
    cudaGraphGetEdges_v2 = cuGraphGetEdges_v2<M>,
    cudaGraphNodeGetDependencies @ 12 = cuGraphNodeGetDependencies<M>,
    cudaGraphNodeGetDependencies @ 13 = cuGraphNodeGetDependencies_v2<M>,
    cudaGraphNodeGetDependencies_v2 = cuGraphNodeGetDependencies_v2<M>,
    cudaGraphNodeGetDependentNodes @ 12 = cuGraphNodeGetDependentNodes<M>,
    cudaGraphNodeGetDependentNodes @ 13 = cuGraphNodeGetDependentNodes_v2<M>,
    cudaGraphNodeGetDependentNodes_v2 = cuGraphNodeGetDependentNodes_v2<M>,
}
