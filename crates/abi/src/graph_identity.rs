//! The identifiers of graphs and nodes, for which the driver API of CUDA 13.0 has no call.
//!
//! cardless's driver has one of its own, which `cuGetProcAddress` finds by the name [`IDENTIFY_GRAPH`].

use std::ffi::CStr;

use crate::{CUgraph, CUresult};

/// The name of the driver's [`IdentifyGraph`].
pub const IDENTIFY_GRAPH: &CStr = c"cardlessIdentifyGraph";

/// Describes a graph, an executable graph or a node, by its handle.
pub type IdentifyGraph = unsafe extern "C" fn(handle: usize, identity: *mut GraphIdentity) -> CUresult;

/// The numbers are those in the output of `cuGraphDebugDotPrint`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct GraphIdentity {
    /// The graph itself, or the node's. Null for an executable graph.
    pub graph: CUgraph,
    /// The number of that graph, or of the executable one.
    pub graph_id: u32,
    /// A node's number in its graph.
    pub node_id: u32,
}
