//! `cardlessIdentifyGraph`, on which the runtime's identifiers of graphs and nodes rest.

use cardless_abi::graph_identity::GraphIdentity;
use cardless_driver::HandleKind;
use cardless_driver::graph::{Executable, Graph, NodeRef};

use crate::call::Signature;
use crate::calls::prelude::*;

/// A [`cardless_abi::graph_identity::IdentifyGraph`].
///
/// # Safety
/// `out` is null or writable.
pub(crate) unsafe extern "C" fn identify_graph(handle: usize, out: *mut GraphIdentity) -> CUresult {
    const SIGNATURE: Signature = Signature::new("cardlessIdentifyGraph", false, &[]);
    // SAFETY: the caller's promise.
    unsafe {
        SIGNATURE
            .call(&[], &|| Out::new(out, "identity")?.give(identity(Handle(handle as u64))?).map(|()| CUDA_SUCCESS))
    }
}

fn identity(handle: Handle) -> Result<GraphIdentity> {
    if handle.is_a(HandleKind::ExecutableGraph) {
        return Ok(GraphIdentity { graph_id: Executable::get(handle)?.id() as u32, ..GraphIdentity::default() });
    }
    let (graph, node_id) =
        if handle.is_a(HandleKind::GraphNode) { NodeRef::get(handle)?.place()? } else { (Graph::get(handle)?, 0) };
    Ok(GraphIdentity { graph: graph.handle().into_c(), graph_id: graph.id() as u32, node_id: node_id as u32 })
}
