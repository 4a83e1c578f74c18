//! The calls that take a node of any type in one tagged union, which are the only way to conditional nodes.

use cardless_driver::graph::{ConditionalKind, Content, Dependency, Executable, Graph, NodeRef};

use super::{Parameters, add_allocation, check_context, dependencies, fill_content, no_data};
use super::{record_content, set, set_in_executable, wait_content};
use crate::calls::prelude::*;

pub(crate) unsafe fn cuGraphAddNode(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: List<CUgraphNode>,
    count: usize,
    parameters: &mut CUgraphNodeParams<'_>,
) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { cuGraphAddNode_v2(out, graph, after, no_data(), count, parameters) }
}

pub(crate) unsafe fn cuGraphAddNode_v2(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
    parameters: &mut CUgraphNodeParams<'_>,
) -> Result<()> {
    check_unused_bytes(parameters)?;
    // SAFETY: the program's promise. The type says which member it has set.
    out.give(unsafe {
        let (after, member) = (dependencies(&after, Some(&data), count)?, &mut parameters.u);
        match parameters.r#type {
            CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
                let CUDA_MEM_ALLOC_NODE_PARAMS_v2 { poolProps, accessDescs, accessDescCount, bytesize, .. } =
                    member.alloc;
                let (node, address) =
                    add_allocation(&graph, &after, &poolProps, (accessDescs, accessDescCount), bytesize)?;
                member.alloc.dptr = address.0;
                node
            }
            CU_GRAPH_NODE_TYPE_MEM_FREE => graph.add_free(DeviceAddress(member.free.dptr), &after)?,
            CU_GRAPH_NODE_TYPE_GRAPH if member.graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE => {
                graph.add_moved_child(&child(member.graph)?, &after)?
            }
            CU_GRAPH_NODE_TYPE_GRAPH => graph.add_cloned_child(&*child(member.graph)?, &after)?,
            CU_GRAPH_NODE_TYPE_CONDITIONAL => add_conditional(&graph, &after, &mut member.conditional)?,
            _ => graph.add(parameters.content()?, &after)?,
        }
    })
}

pub(crate) unsafe fn cuGraphNodeSetParams(node: NodeRef, parameters: &CUgraphNodeParams<'_>) -> Result<()> {
    check_unused_bytes(parameters)?;
    // SAFETY: the program's promise. The type says which member it has set.
    unsafe {
        match parameters.r#type {
            CU_GRAPH_NODE_TYPE_GRAPH => node.set_child(&*child(parameters.u.graph)?),
            _ => set(&node, parameters.content()?),
        }
    }
}

pub(crate) unsafe fn cuGraphExecNodeSetParams(
    executable: Arc<Executable>,
    node: Handle,
    parameters: &CUgraphNodeParams<'_>,
) -> Result<()> {
    check_unused_bytes(parameters)?;
    // SAFETY: the program's promise. The type says which member it has set.
    unsafe {
        match parameters.r#type {
            CU_GRAPH_NODE_TYPE_GRAPH => executable.update_child(node, &*child(parameters.u.graph)?),
            _ => set_in_executable(&executable, node, parameters.content()?),
        }
    }
}

pub(crate) fn cuGraphConditionalHandleCreate(
    out: Out<CUgraphConditionalHandle>,
    graph: Arc<Graph>,
    context: Arc<Context>,
    default: u32,
    flags: u32,
) -> Result<()> {
    check_flags(flags, CU_GRAPH_COND_ASSIGN_DEFAULT)?;
    out.give(graph.add_condition(&context, (flags != 0).then_some(default))?)
}

/// For the types of node whose parameters can be set again.
impl Parameters for CUgraphNodeParams<'_> {
    unsafe fn content(&self) -> Result<Content> {
        // SAFETY: the caller's promise. The type says which member is set, and each version extends the one before.
        unsafe {
            match self.r#type {
                CU_GRAPH_NODE_TYPE_EMPTY => Ok(Content::Empty),
                CU_GRAPH_NODE_TYPE_KERNEL => self.u.kernel.content(),
                CU_GRAPH_NODE_TYPE_MEMCPY => {
                    require!(self.u.memcpy.flags == 0 && self.u.memcpy.reserved == 0, "flags and reserved must be 0");
                    check_context(self.u.memcpy.copyCtx).and_then(|()| self.u.memcpy.copyParams.content())
                }
                CU_GRAPH_NODE_TYPE_MEMSET => {
                    check_context(self.u.memset.ctx).and_then(|()| fill_content(&*(&raw const self.u.memset).cast()))
                }
                CU_GRAPH_NODE_TYPE_HOST => (*(&raw const self.u.host).cast::<CUDA_HOST_NODE_PARAMS>()).content(),
                CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => {
                    (*(&raw const self.u.memOp).cast::<CUDA_BATCH_MEM_OP_NODE_PARAMS<'_>>()).content()
                }
                CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL => {
                    (*(&raw const self.u.extSemSignal).cast::<CUDA_EXT_SEM_SIGNAL_NODE_PARAMS<'_>>()).content()
                }
                CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => {
                    (*(&raw const self.u.extSemWait).cast::<CUDA_EXT_SEM_WAIT_NODE_PARAMS<'_>>()).content()
                }
                CU_GRAPH_NODE_TYPE_EVENT_RECORD => record_content(self.u.eventRecord.event),
                CU_GRAPH_NODE_TYPE_WAIT_EVENT => wait_content(self.u.eventWait.event),
                other => {
                    Err(Error::not_supported(format!("as on the card, the parameters of {other:?} cannot change")))
                }
            }
        }
    }
}

fn child(parameters: CUDA_CHILD_GRAPH_NODE_PARAMS) -> Result<Arc<Graph>> {
    Graph::get(Handle(parameters.graph.0 as u64))
}

fn add_conditional(
    graph: &Arc<Graph>,
    after: &[Dependency],
    parameters: &mut CUDA_CONDITIONAL_NODE_PARAMS,
) -> Result<Handle> {
    let kind = match parameters.r#type {
        CU_GRAPH_COND_TYPE_IF => ConditionalKind::If,
        CU_GRAPH_COND_TYPE_WHILE => ConditionalKind::While,
        CU_GRAPH_COND_TYPE_SWITCH => ConditionalKind::Switch,
        other => return Err(Error::invalid_value(format!("{other:?} is no type of conditional node"))),
    };
    let context = objects::context_or_current(parameters.ctx)?;
    let handle = graph.add_conditional(parameters.handle, kind, parameters.size as usize, &context, after)?;
    let node = NodeRef::get(handle)?;
    let bodies: Vec<CUgraph> = node.nested()?.iter().map(|body| body.handle().into_c()).collect();
    parameters.phGraph_out = node.lend(|_| Ok((bodies, ())))?;
    Ok(handle)
}

fn check_unused_bytes(parameters: &CUgraphNodeParams<'_>) -> Result<()> {
    let used = match parameters.r#type {
        CU_GRAPH_NODE_TYPE_EMPTY => 0,
        CU_GRAPH_NODE_TYPE_KERNEL => size_of::<CUDA_KERNEL_NODE_PARAMS_v3<'_>>(),
        CU_GRAPH_NODE_TYPE_MEMCPY => size_of::<CUDA_MEMCPY_NODE_PARAMS<'_>>(),
        CU_GRAPH_NODE_TYPE_MEMSET => size_of::<CUDA_MEMSET_NODE_PARAMS_v2>(),
        CU_GRAPH_NODE_TYPE_HOST => size_of::<CUDA_HOST_NODE_PARAMS_v2>(),
        CU_GRAPH_NODE_TYPE_GRAPH => size_of::<CUDA_CHILD_GRAPH_NODE_PARAMS>(),
        CU_GRAPH_NODE_TYPE_WAIT_EVENT | CU_GRAPH_NODE_TYPE_EVENT_RECORD => size_of::<CUevent>(),
        CU_GRAPH_NODE_TYPE_MEM_ALLOC => size_of::<CUDA_MEM_ALLOC_NODE_PARAMS_v2<'_>>(),
        CU_GRAPH_NODE_TYPE_MEM_FREE => size_of::<CUDA_MEM_FREE_NODE_PARAMS>(),
        CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => size_of::<CUDA_BATCH_MEM_OP_NODE_PARAMS_v2<'_>>(),
        CU_GRAPH_NODE_TYPE_CONDITIONAL => size_of::<CUDA_CONDITIONAL_NODE_PARAMS>(),
        CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL | CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT => {
            size_of::<CUDA_EXT_SEM_WAIT_NODE_PARAMS_v2<'_>>()
        }
        other => return Err(Error::invalid_value(format!("{other:?} is no type of node"))),
    };
    // SAFETY: any bytes are integers, and only those after the member are looked at.
    let rest = &unsafe { &parameters.u.reserved1 }[used / size_of::<i64>()..];
    let is_clean = parameters.reserved0 == [0; 3] && parameters.reserved2 == 0 && rest.iter().all(|&word| word == 0);
    require!(is_clean, "the reserved and unused bytes of the node's parameters are not all 0");
    Ok(())
}
