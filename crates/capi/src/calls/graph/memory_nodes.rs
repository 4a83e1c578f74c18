//! Allocation and free nodes, and the memory that devices set aside for them.

use cardless_driver::graph::{self, AllocationRequest, Content, Dependency, Graph, Mark, NodeRef};

use super::{dependencies, wrong_type};
use crate::calls::prelude::*;

/// # Safety
/// `grants` is null or has `count` elements.
pub(super) unsafe fn add_allocation(
    graph: &Arc<Graph>,
    after: &[Dependency],
    properties: &CUmemPoolProps,
    (grants, count): (*const CUmemAccessDesc, usize),
    size: usize,
) -> Result<(Handle, DeviceAddress)> {
    // One too many is as wrong as any more, and a wild count must not be followed through memory.
    let count = count.min(AllocationRequest::max_grants() + 1);
    // SAFETY: the caller's promise.
    let request = || AllocationRequest::new(properties, unsafe { List::new(grants, "accessDescs").get(count) }?, size);
    graph.add_allocation(request, after)
}

pub(crate) unsafe fn cuGraphAddMemAllocNode(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: List<CUgraphNode>,
    count: usize,
    parameters: &mut CUDA_MEM_ALLOC_NODE_PARAMS<'_>,
) -> Result<()> {
    let grants = (parameters.accessDescs, parameters.accessDescCount);
    // SAFETY: the program's promise.
    let (node, address) = unsafe {
        add_allocation(&graph, &dependencies(&after, None, count)?, &parameters.poolProps, grants, parameters.bytesize)
    }?;
    parameters.dptr = address.0;
    out.give(node)
}

pub(crate) fn cuGraphMemAllocNodeGetParams(node: NodeRef, out: Out<CUDA_MEM_ALLOC_NODE_PARAMS<'_>>) -> Result<()> {
    let content = node.content()?;
    let Content::Allocate(allocation) = &content else { return Err(wrong_type(&content)) };
    let request = allocation.request();
    out.give(CUDA_MEM_ALLOC_NODE_PARAMS {
        poolProps: request.properties(),
        accessDescs: request.grants().as_ptr(),
        accessDescCount: request.grants().len(),
        bytesize: request.size(),
        dptr: allocation.address().0,
        ..Default::default()
    })
}

pub(crate) unsafe fn cuGraphAddMemFreeNode(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: List<CUgraphNode>,
    count: usize,
    address: DeviceAddress,
) -> Result<()> {
    // SAFETY: the program's promise.
    out.give(graph.add_free(address, &unsafe { dependencies(&after, None, count) }?)?)
}

pub(crate) fn cuGraphMemFreeNodeGetParams(node: NodeRef, out: Out<CUdeviceptr>) -> Result<()> {
    match node.content()? {
        Content::Free(allocation) => out.give(allocation.address()),
        other => Err(wrong_type(&other)),
    }
}

pub(crate) fn cuDeviceGraphMemTrim(device: &'static Device) -> Result<()> {
    graph::trim_memory(device);
    Ok(())
}

pub(crate) unsafe fn cuDeviceGetGraphMemAttribute(
    device: &'static Device,
    attribute: CUgraphMem_attribute,
    out: Out<c_void>,
) -> Result<()> {
    let (mark, is_high) = meaning(attribute)?;
    let gauge = graph::reserved_memory(device, mark);
    // SAFETY: each of these attributes has 64 bits.
    unsafe { out.cast::<u64>() }.give(if is_high { gauge.high } else { gauge.current } as u64)
}

pub(crate) unsafe fn cuDeviceSetGraphMemAttribute(
    device: &'static Device,
    attribute: CUgraphMem_attribute,
    value: Out<c_void>,
) -> Result<()> {
    let (mark, is_high) = meaning(attribute)?;
    // SAFETY: each of these attributes has 64 bits.
    require!(is_high && unsafe { value.cast::<u64>().get() } == 0, "only a high mark can be set, and only to 0");
    graph::reset_high_mark(device, mark);
    Ok(())
}

/// Which gauge an attribute reads, and whether its high mark.
fn meaning(attribute: CUgraphMem_attribute) -> Result<(Mark, bool)> {
    match attribute {
        CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT => Ok((Mark::Used, false)),
        CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => Ok((Mark::Used, true)),
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => Ok((Mark::Reserved, false)),
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => Ok((Mark::Reserved, true)),
        other => Err(Error::invalid_value(format!("{other:?} is no attribute of graph memory"))),
    }
}
