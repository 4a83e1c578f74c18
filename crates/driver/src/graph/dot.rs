//! A graph in Graphviz's DOT language. Nodes are named as NVIDIA's driver names them, which scripts rely on.

use std::fmt::Write;

use cardless_abi::*;

use super::{Content, EdgeData, Graph};
use crate::Result;
use crate::transfer::PitchedRange;

/// `CUgraphDebugDot_flags`.
#[derive(Clone, Copy, Debug, Default)]
pub struct DotOptions(pub u32);

impl DotOptions {
    fn has(self, flag: CUgraphDebugDot_flags) -> bool {
        self.0 & (flag.0 | CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE.0) != 0
    }
}

impl Graph {
    pub fn to_dot(&self, options: DotOptions) -> Result<String> {
        let mut text = String::from("digraph dot {\n");
        self.write_cluster(&mut text, options)?;
        Ok(text + "}\n")
    }

    fn write_cluster(&self, text: &mut String, options: DotOptions) -> Result<()> {
        let (nodes, graph) = (&self.lock()?.nodes, self.id);
        let name = |id: super::NodeId| format!("\"graph_{graph}_node_{}\"", id.index());
        let _ = writeln!(text, "subgraph cluster_{graph} {{\nlabel=\"graph_{graph}\" graph[style=\"dashed\"];");
        for id in nodes.ids() {
            let node = &nodes[id];
            let (shape, title, flag) = heading(&node.content);
            let mut lines = vec![id.index().to_string(), title];
            lines.extend(node.nested.iter().map(|nested| format!("graph_{}", nested.id)));
            lines.extend(options.has(flag).then(|| details(&node.content)).flatten());
            lines
                .extend(options.has(CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES).then(|| format!("node handle: {}", node.handle)));
            let label = lines.join("\n").replace('\\', "\\\\").replace('"', "\\\"");
            let _ = writeln!(text, "{}[style=\"solid\" shape=\"{shape}\" label=\"{label}\n\"];\n", name(id));
        }
        for id in nodes.ids() {
            for link in nodes.dependents(id) {
                let EdgeData { from_port, kind, .. } = link.data;
                let is_plain = link.data == EdgeData::default();
                let label =
                    if is_plain { String::new() } else { format!(" [label=\"port {from_port}, type {kind}\"]") };
                let _ = writeln!(text, "{} -> {}{label};", name(id), name(link.node));
            }
        }
        text.push_str("}\n");
        nodes.values().flat_map(|node| &node.nested).try_for_each(|nested| nested.write_cluster(text, options))
    }
}

/// The shape, the title, and the flag that asks for details.
fn heading(content: &Content) -> (&'static str, String, CUgraphDebugDot_flags) {
    let (shape, title, flag) = match content {
        Content::Kernel(kernel) => {
            ("octagon", kernel.launch.function().name(), CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS)
        }
        Content::Copy(_) => ("trapezium", "MEMCPY", CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS),
        Content::Fill(_) => ("invtrapezium", "MEMSET", CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS),
        Content::Host(_) => ("rectangle", "HOST", CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS),
        Content::Task(task) => ("octagon", task.name(), CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS),
        Content::Record(_) => ("rectangle", "EVENT_RECORD", CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS),
        Content::Wait(_) => ("rectangle", "EVENT_WAIT", CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS),
        Content::Semaphores(batch) if batch.is_wait => {
            ("rectangle", "EXT_SEMAS_WAIT", CU_GRAPH_DEBUG_DOT_FLAGS_EXT_SEMAS_WAIT_NODE_PARAMS)
        }
        Content::Semaphores(_) => {
            ("rectangle", "EXT_SEMAS_SIGNAL", CU_GRAPH_DEBUG_DOT_FLAGS_EXT_SEMAS_SIGNAL_NODE_PARAMS)
        }
        Content::Values(_) => ("rectangle", "BATCH_MEM_OP", CU_GRAPH_DEBUG_DOT_FLAGS_BATCH_MEM_OP_NODE_PARAMS),
        Content::Allocate(_) => ("rectangle", "MEM_ALLOC", CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS),
        Content::Free(_) => ("rectangle", "MEM_FREE", CU_GRAPH_DEBUG_DOT_FLAGS_MEM_FREE_NODE_PARAMS),
        Content::Conditional(_) => ("diamond", "CONDITIONAL", CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS),
        Content::Child => ("rectangle", "GRAPH", CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE),
        Content::Empty => ("rectangle", "EMPTY", CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE),
    };
    (shape, title.to_owned(), flag)
}

fn details(content: &Content) -> Option<String> {
    let side = |side: PitchedRange| format!("{:#x}, pitch {}", side.start, side.row_pitch);
    Some(match content {
        Content::Kernel(kernel) => {
            let shape = kernel.launch.shape();
            format!("grid {:?}\nblock {:?}\nshared {}", shape.grid, shape.block, shape.shared_bytes)
        }
        Content::Copy(copy) => {
            let [source, target] = copy.transfer.ranges()?.map(side);
            format!("from {source}\nto {target}\nextent {}", copy.transfer.extent())
        }
        Content::Fill(fill) => {
            let target = fill.range()?;
            format!("{:?}\nto {}\nextent {}", fill.pattern(), side(target), target.extent)
        }
        Content::Record(event) | Content::Wait(event) => format!("event {}", event.handle()),
        Content::Semaphores(batch) => {
            batch.entries.iter().map(|(it, value)| format!("{}: {value}", it.handle())).collect::<Vec<_>>().join("\n")
        }
        Content::Values(batch) => {
            batch.operations().iter().map(|one| format!("{one:?}")).collect::<Vec<_>>().join("\n")
        }
        Content::Allocate(allocation) => {
            let request = allocation.request();
            format!(
                "bytesize {}\ndptr {}\ndevice {}",
                request.size(),
                allocation.address(),
                request.properties().location.id
            )
        }
        Content::Free(allocation) => format!("dptr {}", allocation.address()),
        Content::Conditional(conditional) => {
            format!("{:?}\nhandle {:#x}", conditional.kind, conditional.condition.handle())
        }
        Content::Host(_) | Content::Task(_) | Content::Child | Content::Empty => return None,
    })
}
