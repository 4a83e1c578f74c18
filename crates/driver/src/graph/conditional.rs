//! Conditional nodes, and the conditions that steer them.
//!
//! A condition's handle is the address of a word of device memory, so `cudaGraphSetConditional` is a plain store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cardless_abi::*;

use super::{Content, Dependency, Graph, nesting};
use crate::context::Context;
use crate::memory::{Allocation, MemoryKind, space};
use crate::stream::Word;
use crate::{Error, Handle, Result, require};

const MAX_BODIES: usize = 1 << 16;

pub(super) struct Condition {
    context: Arc<Context>,
    cell: Arc<Allocation>,
    /// What every launch begins with. Without one, the value stays from launch to launch.
    default: Option<u32>,
    is_taken: AtomicBool,
}

impl Condition {
    pub(super) fn handle(&self) -> u64 {
        self.cell.address().0
    }

    pub(super) fn is_taken(&self) -> bool {
        self.is_taken.load(Ordering::Relaxed)
    }

    pub(super) fn reset(&self) -> Result<()> {
        self.default.map_or(Ok(()), |value| self.word().write(value.into()))
    }

    fn word(&self) -> Word {
        Word { address: self.cell.address(), is_wide: false }
    }
}

impl Drop for Condition {
    fn drop(&mut self) {
        space::unmap(&self.cell);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConditionalKind {
    /// The first body if the condition is not 0, else the second if there is one.
    If,
    While,
    /// The body with the condition's number, if there is one.
    Switch,
}

#[derive(Clone)]
pub struct Conditional {
    pub(super) condition: Arc<Condition>,
    pub(super) kind: ConditionalKind,
}

impl Conditional {
    pub(super) fn context(&self) -> &Arc<Context> {
        &self.condition.context
    }

    /// The number of the body to run now, which need not exist.
    pub(super) fn choose(&self) -> Result<usize> {
        let value = self.condition.word().read()? as usize;
        Ok(if self.kind == ConditionalKind::Switch { value } else { usize::from(value == 0) })
    }

    /// Lets another node have the condition.
    pub(super) fn release_condition(&self) {
        self.condition.is_taken.store(false, Ordering::Relaxed);
    }
}

impl Graph {
    /// A condition for one node in this graph, or in one nested in it.
    pub fn add_condition(&self, context: &Arc<Context>, default: Option<u32>) -> Result<u64> {
        let cell = context.allocate_on_device(size_of::<u32>(), MemoryKind::Internal)?;
        let condition =
            Arc::new(Condition { context: context.clone(), cell, default, is_taken: AtomicBool::new(false) });
        self.lock()?.conditions.push(condition.clone());
        Ok(condition.handle())
    }

    /// Adds a node with `size` empty bodies.
    pub fn add_conditional(
        self: &Arc<Self>,
        handle: u64,
        kind: ConditionalKind,
        size: usize,
        context: &Context,
        dependencies: &[Dependency],
    ) -> Result<Handle> {
        let most = match kind {
            ConditionalKind::If => 2,
            ConditionalKind::While => 1,
            ConditionalKind::Switch => MAX_BODIES,
        };
        require!((1..=most).contains(&size), "this kind of conditional node has from 1 to {most} bodies, not {size}");
        let _no_moves = nesting::MOVES.lock();
        self.check_depth(1)?;
        let find = |graph: Arc<Self>| graph.lock().ok()?.conditions.iter().rfind(|it| it.handle() == handle).cloned();
        let condition = self.lineage().find_map(find).ok_or_else(|| {
            Error::invalid_value(format!("{handle:#x} is no conditional handle of this graph or of one around it"))
        })?;
        require!(*condition.context == *context, "the conditional handle was created for another context");
        self.add_with(CU_GRAPH_NODE_TYPE_CONDITIONAL, dependencies, |_, _| {
            require!(!condition.is_taken.swap(true, Ordering::Relaxed), "another node has this conditional handle");
            let bodies = (0..size).map(|_| Self::create()).collect::<Result<_>>()?;
            Ok((Content::Conditional(Conditional { condition, kind }), bodies))
        })
    }
}
