//! Stream capture.

use cardless_driver::graph::{Graph, capture};

use super::graph::{dependencies, lossy_query, no_data};
use super::prelude::*;

pub(crate) fn cuStreamBeginCapture(stream: Arc<Stream>) -> Result<()> {
    cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)
}

pub(crate) fn cuStreamBeginCapture_v2(stream: Arc<Stream>, mode: CUstreamCaptureMode) -> Result<()> {
    capture::begin(&stream, mode, None)
}

pub(crate) unsafe fn cuStreamBeginCaptureToGraph(
    stream: Arc<Stream>,
    graph: Arc<Graph>,
    after: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
    mode: CUstreamCaptureMode,
) -> Result<()> {
    // SAFETY: the program's promise.
    capture::begin(&stream, mode, Some((graph, &unsafe { dependencies(&after, Some(&data), count) }?)))
}

pub(crate) fn cuStreamEndCapture(stream: Arc<Stream>, out: Option<Out<CUgraph>>) -> Result<()> {
    let outcome = capture::end(&stream, out.is_some());
    set_optional(out, *outcome.as_ref().unwrap_or(&Handle::NULL));
    outcome.map(drop)
}

pub(crate) fn cuThreadExchangeStreamCaptureMode(mode: &mut CUstreamCaptureMode) -> Result<()> {
    *mode = capture::exchange_thread_mode(*mode);
    Ok(())
}

pub(crate) fn cuStreamIsCapturing(stream: Arc<Stream>, status: Out<CUstreamCaptureStatus>) -> Result<()> {
    cuStreamGetCaptureInfo(stream, status, None)
}

pub(crate) fn cuStreamGetCaptureInfo(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: Option<Out<u64>>,
) -> Result<()> {
    cuStreamGetCaptureInfo_v2(stream, status, id, None, None, None)
}

pub(crate) fn cuStreamGetCaptureInfo_v2(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: Option<Out<u64>>,
    graph: Option<Out<CUgraph>>,
    nodes: Option<Out<*const CUgraphNode>>,
    count: Option<Out<usize>>,
) -> Result<()> {
    cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, None, count)
}

pub(crate) fn cuStreamGetCaptureInfo_v3(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: Option<Out<u64>>,
    graph: Option<Out<CUgraph>>,
    nodes: Option<Out<*const CUgraphNode>>,
    data: Option<Out<*const CUgraphEdgeData>>,
    count: Option<Out<usize>>,
) -> Result<()> {
    require!(data.is_none() || nodes.is_some(), "edge data are asked for without their nodes");
    let Some(found) = capture::status(&stream)? else { return status.give(CU_STREAM_CAPTURE_STATUS_NONE) };
    if found.has_edge_data && nodes.is_some() && data.is_none() {
        return Err(lossy_query());
    }
    set_optional(id, found.id);
    set_optional(graph, found.graph);
    set_optional(nodes, found.tail.0.cast::<CUgraphNode>());
    set_optional(data, found.tail.1.cast::<CUgraphEdgeData>());
    set_optional(count, found.tail.0.len());
    status.give(if found.is_invalidated {
        CU_STREAM_CAPTURE_STATUS_INVALIDATED
    } else {
        CU_STREAM_CAPTURE_STATUS_ACTIVE
    })
}

pub(crate) unsafe fn cuStreamUpdateCaptureDependencies(
    stream: Arc<Stream>,
    nodes: List<CUgraphNode>,
    count: usize,
    flags: u32,
) -> Result<()> {
    // SAFETY: the program's promise.
    unsafe { cuStreamUpdateCaptureDependencies_v2(stream, nodes, no_data(), count, flags) }
}

pub(crate) unsafe fn cuStreamUpdateCaptureDependencies_v2(
    stream: Arc<Stream>,
    nodes: List<CUgraphNode>,
    data: List<CUgraphEdgeData>,
    count: usize,
    flags: u32,
) -> Result<()> {
    check_flags(flags, CU_STREAM_SET_CAPTURE_DEPENDENCIES.0)?;
    // SAFETY: the program's promise.
    capture::change_tail(&stream, &unsafe { dependencies(&nodes, Some(&data), count) }?, flags != 0)
}
