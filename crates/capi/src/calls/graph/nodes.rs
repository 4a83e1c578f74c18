//! Adding, changing and reading nodes of each kind, apart from what is special to kernel and memory nodes.

use cardless_driver::graph::{Content, CopyNode, Executable, GivenCopy, Graph, NodeRef};
use cardless_driver::memory::space;
use cardless_driver::stream::Event;
use cardless_driver::transfer::{Fill, Pattern, PitchedRange};

use super::{dependencies, replace_kernel, wrong_type};
use crate::calls::prelude::*;
use crate::calls::{Description, describe_values, host_function, value_batch};

/// C's description of a node.
pub(super) trait Parameters {
    /// # Safety
    /// Its pointers are valid as the reference says. Host memory and functions are so whenever the node runs.
    unsafe fn content(&self) -> Result<Content>;
}

pub(super) fn set(node: &NodeRef, new: Content) -> Result<()> {
    node.change(|old| replace_kernel(old, new))
}

pub(super) fn set_in_executable(executable: &Executable, node: Handle, new: Content) -> Result<()> {
    executable.change(node, |old| replace_kernel(old, new))
}

/// The three calls that take a node's parameters. `$extra` follows them where a node is added or an instance changed.
macro_rules! node_calls {
    ($($add:ident $set:ident $set_in_executable:ident($parameters:ty $(, $context:ident)?) = $content:expr;)*) => {$(
        pub(crate) unsafe fn $add(
            out: Out<CUgraphNode>,
            graph: Arc<Graph>,
            after: List<CUgraphNode>,
            count: usize,
            parameters: $parameters,
            $($context: CUcontext,)?
        ) -> Result<()> {
            $(check_context($context)?;)?
            // SAFETY: the program's promise.
            out.give(unsafe { graph.add($content(parameters)?, &dependencies(&after, None, count)?) }?)
        }

        #[allow(unused_unsafe, reason = "some kinds of parameters have no pointers")]
        pub(crate) unsafe fn $set(node: NodeRef, parameters: $parameters) -> Result<()> {
            // SAFETY: the program's promise.
            set(&node, unsafe { $content(parameters) }?)
        }

        #[allow(unused_unsafe, reason = "some kinds of parameters have no pointers")]
        pub(crate) unsafe fn $set_in_executable(
            executable: Arc<Executable>,
            node: Handle,
            parameters: $parameters,
            $($context: CUcontext,)?
        ) -> Result<()> {
            $(check_context($context)?;)?
            // SAFETY: the program's promise.
            set_in_executable(&executable, node, unsafe { $content(parameters) }?)
        }
    )*};
}

node_calls! {
    cuGraphAddKernelNode cuGraphKernelNodeSetParams cuGraphExecKernelNodeSetParams
        (&CUDA_KERNEL_NODE_PARAMS_v1<'_>) = Parameters::content;
    cuGraphAddKernelNode_v2 cuGraphKernelNodeSetParams_v2 cuGraphExecKernelNodeSetParams_v2
        (&CUDA_KERNEL_NODE_PARAMS_v2<'_>) = Parameters::content;
    cuGraphAddMemcpyNode cuGraphMemcpyNodeSetParams cuGraphExecMemcpyNodeSetParams
        (&CUDA_MEMCPY3D<'_>, context) = Parameters::content;
    cuGraphAddMemsetNode cuGraphMemsetNodeSetParams cuGraphExecMemsetNodeSetParams
        (&CUDA_MEMSET_NODE_PARAMS, context) = fill_content;
    cuGraphAddHostNode cuGraphHostNodeSetParams cuGraphExecHostNodeSetParams
        (&CUDA_HOST_NODE_PARAMS) = Parameters::content;
    cuGraphAddBatchMemOpNode cuGraphBatchMemOpNodeSetParams cuGraphExecBatchMemOpNodeSetParams
        (&CUDA_BATCH_MEM_OP_NODE_PARAMS<'_>) = Parameters::content;
    cuGraphAddExternalSemaphoresSignalNode cuGraphExternalSemaphoresSignalNodeSetParams
        cuGraphExecExternalSemaphoresSignalNodeSetParams(&CUDA_EXT_SEM_SIGNAL_NODE_PARAMS<'_>) = Parameters::content;
    cuGraphAddExternalSemaphoresWaitNode cuGraphExternalSemaphoresWaitNodeSetParams
        cuGraphExecExternalSemaphoresWaitNodeSetParams(&CUDA_EXT_SEM_WAIT_NODE_PARAMS<'_>) = Parameters::content;
    cuGraphAddEventRecordNode cuGraphEventRecordNodeSetEvent cuGraphExecEventRecordNodeSetEvent
        (CUevent) = record_content;
    cuGraphAddEventWaitNode cuGraphEventWaitNodeSetEvent cuGraphExecEventWaitNodeSetEvent
        (CUevent) = wait_content;
}

/// A copy or a memset runs the same in any context, so one only has to exist, or be null.
pub(super) fn check_context(context: CUcontext) -> Result<()> {
    if context.is_null() { Ok(()) } else { objects::context_or_current(context).map(drop) }
}

pub(crate) unsafe fn cuGraphAddEmptyNode(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: List<CUgraphNode>,
    count: usize,
) -> Result<()> {
    // SAFETY: the program's promise.
    out.give(graph.add(Content::Empty, &unsafe { dependencies(&after, None, count) }?)?)
}

pub(crate) unsafe fn cuGraphAddChildGraphNode(
    out: Out<CUgraphNode>,
    graph: Arc<Graph>,
    after: List<CUgraphNode>,
    count: usize,
    child: Arc<Graph>,
) -> Result<()> {
    // SAFETY: the program's promise.
    out.give(graph.add_cloned_child(&child, &unsafe { dependencies(&after, None, count) }?)?)
}

pub(crate) fn cuGraphChildGraphNodeGetGraph(node: NodeRef, out: Out<CUgraph>) -> Result<()> {
    match node.content()? {
        Content::Child => out.give(node.nested()?[0].handle()),
        other => Err(wrong_type(&other)),
    }
}

impl Parameters for CUDA_MEMCPY3D<'_> {
    unsafe fn content(&self) -> Result<Content> {
        // SAFETY: the caller's promise.
        let transfer = unsafe { self.transfer() }?;
        require!(!transfer.extent().is_empty(), "a node cannot copy nothing");
        let mut node = CopyNode::new(transfer);
        // SAFETY: only the lifetime changes, and nothing is read through the pointers of the copy.
        node.description =
            Some(Arc::new(GivenCopy(unsafe { std::mem::transmute::<Self, CUDA_MEMCPY3D<'static>>(*self) })));
        Ok(Content::Copy(node))
    }
}

pub(crate) fn cuGraphMemcpyNodeGetParams(node: NodeRef, out: Out<CUDA_MEMCPY3D<'_>>) -> Result<()> {
    let content = node.content()?;
    let Content::Copy(copy) = &content else { return Err(wrong_type(&content)) };
    if let Some(GivenCopy(given)) = copy.description.as_deref() {
        return out.give(*given);
    }
    let (extent, mut all) = (copy.transfer.extent(), CUDA_MEMCPY3D::default());
    (all.WidthInBytes, all.Height, all.Depth) = (extent.bytes, extent.rows, extent.slices);
    let [source, target] = copy.transfer.ranges().ok_or_else(|| wrong_type(&content))?.map(CapturedSide::new);
    (all.srcMemoryType, all.srcHost, all.srcDevice, all.srcArray) =
        (source.kind, source.host, source.device, source.array);
    (all.dstMemoryType, all.dstHost, all.dstDevice, all.dstArray) =
        (target.kind, target.host, target.device, target.array);
    [all.srcXInBytes, all.srcY, all.srcZ, all.srcPitch, all.srcHeight] = source.layout;
    [all.dstXInBytes, all.dstY, all.dstZ, all.dstPitch, all.dstHeight] = target.layout;
    out.give(all)
}

/// One side of a copy that was captured, in the terms of `CUDA_MEMCPY3D`.
#[derive(Default)]
struct CapturedSide {
    kind: CUmemorytype,
    host: *mut c_void,
    device: CUdeviceptr,
    array: CUarray,
    /// The origin, the pitch and the height.
    layout: [usize; 5],
}

impl CapturedSide {
    fn new(side: PitchedRange) -> Self {
        if let Some((array, origin)) = side.array {
            let layout = [origin.bytes, origin.rows, origin.slices, 0, 0];
            return Self { kind: CU_MEMORYTYPE_ARRAY, array: CUarray(array.0 as usize), layout, ..Self::default() };
        }
        let (address, layout) =
            (DeviceAddress(side.start), [0, 0, 0, side.row_pitch, side.slice_pitch / side.row_pitch]);
        if !side.is_allocated || space::find(address).is_ok_and(|allocation| allocation.kind().is_host()) {
            Self { kind: CU_MEMORYTYPE_HOST, host: address.into_c(), layout, ..Self::default() }
        } else {
            Self { kind: CU_MEMORYTYPE_DEVICE, device: side.start, layout, ..Self::default() }
        }
    }
}

pub(super) fn fill_content(parameters: &CUDA_MEMSET_NODE_PARAMS) -> Result<Content> {
    let &CUDA_MEMSET_NODE_PARAMS { dst, pitch, value, elementSize: size, width, height } = parameters;
    let pattern = match size {
        1 => Pattern::U8(value as u8),
        2 => Pattern::U16(value as u16),
        4 => Pattern::U32(value),
        _ => return Err(Error::invalid_value(format!("elementSize must be 1, 2 or 4, not {size}"))),
    };
    require!(width > 0 && height > 0, "a node cannot set nothing");
    Ok(Content::Fill(Fill::new(DeviceAddress(dst), pattern, width, height, pitch)?))
}

pub(crate) fn cuGraphMemsetNodeGetParams(node: NodeRef, out: Out<CUDA_MEMSET_NODE_PARAMS>) -> Result<()> {
    let content = node.content()?;
    let Content::Fill(fill) = &content else { return Err(wrong_type(&content)) };
    let (target, size) = (fill.range().ok_or_else(|| wrong_type(&content))?, fill.pattern().size());
    let value = match fill.pattern() {
        Pattern::U8(value) => value.into(),
        Pattern::U16(value) => value.into(),
        Pattern::U32(value) => value,
    };
    let (width, height) = (target.extent.bytes / size, target.extent.rows);
    out.give(CUDA_MEMSET_NODE_PARAMS {
        dst: target.start,
        pitch: fill.pitch(),
        value,
        elementSize: size as u32,
        width,
        height,
    })
}

impl Parameters for CUDA_HOST_NODE_PARAMS {
    unsafe fn content(&self) -> Result<Content> {
        // SAFETY: the caller's promise.
        unsafe { host_function(self.r#fn, self.userData) }.map(Content::Host)
    }
}

pub(crate) fn cuGraphHostNodeGetParams(node: NodeRef, out: Out<CUDA_HOST_NODE_PARAMS>) -> Result<()> {
    let content = node.content()?;
    let Content::Host(function) = &content else { return Err(wrong_type(&content)) };
    let (function, data) = function.origin().unwrap_or_default();
    out.give(CUDA_HOST_NODE_PARAMS { r#fn: function, userData: std::ptr::with_exposed_provenance_mut(data) })
}

impl Parameters for CUDA_BATCH_MEM_OP_NODE_PARAMS<'_> {
    unsafe fn content(&self) -> Result<Content> {
        check_context(self.ctx)?;
        // SAFETY: the caller's promise.
        unsafe { value_batch(&List::new(self.paramArray, "paramArray"), self.count, self.flags) }.map(Content::Values)
    }
}

pub(crate) fn cuGraphBatchMemOpNodeGetParams(node: NodeRef, out: Out<CUDA_BATCH_MEM_OP_NODE_PARAMS<'_>>) -> Result<()> {
    let content = node.content()?;
    let Content::Values(batch) = &content else { return Err(wrong_type(&content)) };
    let (paramArray, count) = (node.lend(|_| Ok((describe_values(batch), ())))?, batch.operations().len() as u32);
    out.give(CUDA_BATCH_MEM_OP_NODE_PARAMS {
        ctx: Context::current_handle().into_c(),
        count,
        paramArray,
        ..Default::default()
    })
}

fn event(handle: CUevent) -> Result<Arc<Event>> {
    Event::get(Handle(handle.0 as u64)).map_err(|error| error.with_status(CUDA_ERROR_INVALID_VALUE))
}

pub(super) fn record_content(handle: CUevent) -> Result<Content> {
    event(handle).map(Content::Record)
}

pub(super) fn wait_content(handle: CUevent) -> Result<Content> {
    event(handle).map(Content::Wait)
}

pub(crate) fn cuGraphEventRecordNodeGetEvent(node: NodeRef, out: Out<CUevent>) -> Result<()> {
    match node.content()? {
        Content::Record(event) => out.give(event.handle()),
        other => Err(wrong_type(&other)),
    }
}

pub(crate) fn cuGraphEventWaitNodeGetEvent(node: NodeRef, out: Out<CUevent>) -> Result<()> {
    match node.content()? {
        Content::Wait(event) => out.give(event.handle()),
        other => Err(wrong_type(&other)),
    }
}
