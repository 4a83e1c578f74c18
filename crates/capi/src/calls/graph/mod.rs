//! Graphs.

mod executable;
mod generic;
mod identity;
mod kernel_node;
mod memory_nodes;
mod nodes;
mod semaphore_nodes;
mod structure;
mod user_object;

use cardless_driver::graph::{Content, Dependency, EdgeData, Executable, Graph, NodeRef, UserObject};

pub(crate) use executable::*;
pub(crate) use generic::*;
pub(crate) use identity::*;
pub(crate) use kernel_node::*;
pub(crate) use memory_nodes::*;
pub(crate) use nodes::*;
pub(crate) use semaphore_nodes::*;
pub(crate) use structure::*;
pub(crate) use user_object::*;

use super::prelude::*;
use crate::arguments::FromC;
use crate::objects::handles;

handles! {
    CUgraph => Graph,
    CUgraphNode,
    CUgraphExec => Executable,
    CUuserObject => UserObject,
}

impl FromC<CUgraphNode> for NodeRef {
    unsafe fn from_c(node: CUgraphNode, _: &'static str) -> Result<Self> {
        Self::get(Handle(node.0 as u64))
    }
}

/// A list of nodes, with a list of as many edge data or else null.
///
/// # Safety
/// Each list is null or has `count` elements.
pub(super) unsafe fn dependencies(
    nodes: &List<CUgraphNode>,
    data: Option<&List<CUgraphEdgeData>>,
    count: usize,
) -> Result<Vec<Dependency>> {
    // SAFETY: the caller's promise.
    let (nodes, data) = unsafe { (nodes.get(count)?, data.filter(|data| !data.is_null()).map(|data| data.get(count))) };
    let data = data.transpose()?.unwrap_or_default();
    let dependency = |(index, node): (usize, &CUgraphNode)| {
        let CUgraphEdgeData { from_port, to_port, r#type: kind, reserved } =
            data.get(index).copied().unwrap_or_default();
        require!(reserved == [0; 5], "the reserved bytes of an edge's data are not 0");
        Ok(Dependency { node: Handle(node.0 as u64), data: EdgeData { from_port, to_port, kind } })
    };
    nodes.iter().enumerate().map(dependency).collect()
}

/// For a call that is only for nodes of one type.
fn wrong_type(content: &Content) -> Error {
    Error::invalid_value(format!("the node is {:?}", content.kind()))
}
