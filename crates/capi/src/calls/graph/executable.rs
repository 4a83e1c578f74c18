//! Instantiating, launching and updating.

use cardless_driver::graph::{Executable, Graph, InstantiateError, InstantiateOptions, UpdateError};

use crate::arguments::write_text;
use crate::calls::prelude::*;

const AUTO_FREE: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0 as u64;
const UPLOAD: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD.0 as u64;
const DEVICE_LAUNCH: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH.0 as u64;
const NODE_PRIORITY: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0 as u64;

fn instantiate(graph: &Graph, flags: u64) -> Result<Arc<Executable>, InstantiateError> {
    Context::current()?;
    check_flags(flags, AUTO_FREE | DEVICE_LAUNCH | NODE_PRIORITY)?;
    let [frees_on_launch, for_device_launch, uses_node_priority] =
        [AUTO_FREE, DEVICE_LAUNCH, NODE_PRIORITY].map(|flag| flags & flag != 0);
    Executable::instantiate(graph, InstantiateOptions { frees_on_launch, for_device_launch, uses_node_priority })
}

pub(crate) fn cuGraphInstantiateWithFlags(out: Out<CUgraphExec>, graph: Arc<Graph>, flags: u64) -> Result<()> {
    out.give(instantiate(&graph, flags).map_err(|refusal| refusal.error)?.handle())
}

pub(crate) unsafe fn cuGraphInstantiate_v2(
    out: Out<CUgraphExec>,
    graph: Arc<Graph>,
    blamed: Option<Out<CUgraphNode>>,
    log: List<c_char>,
    log_size: usize,
) -> Result<()> {
    // SAFETY: the program's promise.
    let log = unsafe { log.get_mut(if log.is_null() { 0 } else { log_size }) }?;
    let outcome = instantiate(&graph, 0);
    let refusal = outcome.as_ref().err();
    write_text(log, &refusal.map(|refusal| refusal.error.to_string()).unwrap_or_default());
    set_optional(blamed, refusal.map_or(Handle::NULL, |refusal| refusal.node));
    out.give(outcome.map_err(|refusal| refusal.error)?.handle())
}

pub(crate) use cuGraphInstantiate_v2 as cuGraphInstantiate;

pub(crate) fn cuGraphInstantiateWithParams(
    out: Out<CUgraphExec>,
    graph: Handle,
    parameters: &mut CUDA_GRAPH_INSTANTIATE_PARAMS,
) -> Result<()> {
    let attempt = || {
        let stream = (parameters.flags & UPLOAD != 0).then(|| objects::stream(parameters.hUploadStream)).transpose()?;
        let executable = instantiate(&*Graph::get(graph)?, parameters.flags & !UPLOAD)?;
        let uploaded = stream.map_or(Ok(()), |stream| executable.upload(&stream));
        uploaded.inspect_err(|_| drop(Executable::destroy(executable.handle())))?;
        Ok::<_, InstantiateError>(executable.handle())
    };
    let outcome = attempt();
    let refusal = outcome.as_ref().err();
    parameters.result_out = refusal.map_or(CUDA_GRAPH_INSTANTIATE_SUCCESS, |refusal| refusal.result);
    parameters.hErrNode_out = refusal.map_or(Handle::NULL, |refusal| refusal.node).into_c();
    out.give(outcome.map_err(|refusal| refusal.error)?)
}

/// The card forgets the other flags.
pub(crate) fn cuGraphExecGetFlags(executable: Arc<Executable>, out: Out<u64>) -> Result<()> {
    let InstantiateOptions { frees_on_launch, for_device_launch, .. } = executable.options();
    out.give(u64::from(frees_on_launch) * AUTO_FREE + u64::from(for_device_launch) * DEVICE_LAUNCH)
}

pub(crate) fn cuGraphExecDestroy(executable: Handle) -> Result<()> {
    Executable::destroy(executable)
}

pub(crate) fn cuGraphUpload(executable: Arc<Executable>, stream: Arc<Stream>) -> Result<()> {
    executable.upload(&stream)
}

pub(crate) fn cuGraphLaunch(executable: Arc<Executable>, stream: Arc<Stream>) -> Result<()> {
    submit::graph(&stream, &executable)
}

pub(crate) fn cuGraphExecUpdate_v2(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    out: Out<CUgraphExecUpdateResultInfo>,
) -> Result<()> {
    let (info, outcome) = update(&executable, &graph);
    out.set(info);
    outcome
}

pub(crate) fn cuGraphExecUpdate(
    executable: Arc<Executable>,
    graph: Arc<Graph>,
    blamed: Option<Out<CUgraphNode>>,
    result: Option<Out<CUgraphExecUpdateResult>>,
) -> Result<()> {
    let (info, outcome) = update(&executable, &graph);
    set_optional(blamed, info.errorNode);
    set_optional(result, info.result);
    outcome
}

fn update(executable: &Executable, graph: &Graph) -> (CUgraphExecUpdateResultInfo, Result<()>) {
    let info = CUgraphExecUpdateResultInfo::default();
    match executable.update(graph) {
        Ok(()) => (info, Ok(())),
        Err(UpdateError { error, result, node, dependency }) => {
            (info.result(result).errorNode(node.into_c()).errorFromNode(dependency.into_c()), Err(error))
        }
    }
}

pub(crate) fn cuGraphExecChildGraphNodeSetParams(
    executable: Arc<Executable>,
    node: Handle,
    child: Arc<Graph>,
) -> Result<()> {
    executable.update_child(node, &child)
}

pub(crate) fn cuGraphNodeSetEnabled(executable: Arc<Executable>, node: Handle, is_enabled: u32) -> Result<()> {
    executable.set_enabled(node, is_enabled != 0)
}

pub(crate) fn cuGraphNodeGetEnabled(executable: Arc<Executable>, node: Handle, out: Out<u32>) -> Result<()> {
    out.give(u32::from(executable.is_enabled(node)?))
}
