//! Graphs: work that is described once, node by node or by capture, and launched many times.

mod builder;
mod capture;
mod executable;
mod hazards;
mod uses;

use std::sync::atomic::{AtomicU64, Ordering};

pub use builder::{GraphBuffer, GraphBuilder, Node};
pub(crate) use capture::Recording;
pub use executable::Graph;

use crate::Context;
use crate::sys::CUgraph;

/// Tells graphs apart, so that a node or an allocation cannot stray into another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GraphId(u64);

impl GraphId {
    fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The driver's description of a graph, before it is instantiated.
#[derive(Debug)]
struct Template {
    context: Context,
    raw: CUgraph,
}

impl Drop for Template {
    fn drop(&mut self) {
        let _ = self.context.enter().and_then(|driver| call!(driver, cuGraphDestroy(self.raw)));
    }
}
