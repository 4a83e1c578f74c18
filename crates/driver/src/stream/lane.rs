//! Lanes: bare queues for work that the driver orders itself, such as the branches of a graph.
//!
//! A lane has no handle and no implicit order, no capture sees it, and pushing to it never waits. Whoever opens one
//! must make a real stream wait for its end, or nothing will.

use std::sync::Arc;

use super::queue::{Points, Queue};
use super::submit::place;
use super::{Operation, Point, Stream};
use crate::context::Context;

#[derive(Clone)]
pub(crate) struct Lane(Arc<Queue>);

impl Lane {
    pub(crate) fn new(context: &Arc<Context>) -> Self {
        Self(Queue::new(context.clone()))
    }

    /// Where the work's faults go.
    pub(crate) fn context(&self) -> &Arc<Context> {
        self.0.context()
    }

    pub(crate) fn tail(&self) -> Point {
        self.0.tail()
    }

    /// The point after `operation`, which follows the lane's earlier work and `after`.
    pub(crate) fn push(&self, operation: Option<Operation>, after: &[Point]) -> Point {
        place(operation, |work, also_after| {
            self.0.push(work, after.iter().chain(also_after).cloned().collect::<Points>())
        })
    }
}

impl Stream {
    /// The stream's own queue.
    pub(crate) fn lane(&self) -> Lane {
        Lane(self.queue.clone())
    }
}
