//! Clones, and graphs inside graphs.

use std::sync::Arc;

use cardless_abi::*;
use parking_lot::Mutex;

use super::{Content, Dependency, Graph, NodeRef};
use crate::{Error, Handle, Result, require};

/// Graphs are walked by recursion, so they may be nested only this deep.
const MAX_DEPTH: usize = 100;

/// Held to give a graph that the program knows a parent, so that two threads cannot make a loop of graphs.
pub(super) static MOVES: Mutex<()> = Mutex::new(());

impl Graph {
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let copy = Self::create()?;
        self.copy_into(&copy).inspect_err(|_| copy.end())?;
        Ok(copy)
    }

    /// The node of this clone that was made from `original`.
    pub fn copy_of(&self, original: Handle) -> Result<Handle> {
        let state = self.lock()?;
        let copy = state.copies.get(&original).copied().filter(|&copy| state.find(copy).is_ok());
        copy.ok_or_else(|| Error::invalid_value(format!("the graph has no node that was cloned from {original}")))
    }

    /// Adds a node that runs a clone of `child`.
    pub fn add_cloned_child(self: &Arc<Self>, child: &Self, dependencies: &[Dependency]) -> Result<Handle> {
        require!(self.handle != child.handle, "a graph cannot be its own child");
        let clone = child.duplicate()?;
        self.add_moved_child(&clone, dependencies).inspect_err(|_| clone.end())
    }

    /// Adds a node that runs `child`, and owns it from now on.
    pub fn add_moved_child(self: &Arc<Self>, child: &Arc<Self>, dependencies: &[Dependency]) -> Result<Handle> {
        let _one_at_a_time = MOVES.lock();
        if child.is_nested() {
            return Err(Error::not_supported("as on the card, a graph can be the child of only one node"));
        }
        require!(self.lineage().all(|outer| outer.handle != child.handle), "a graph cannot be nested in itself");
        self.check_depth(child.height()?)?;
        self.add_with(CU_GRAPH_NODE_TYPE_GRAPH, dependencies, |state, _| {
            let mut moved = child.lock()?;
            require!(!moved.is_being_captured, "the child graph is being captured into");
            if moved.sole_instance.strong_count() > 0 || moved.has_memory_nodes && state.is_child {
                let message =
                    "as on the card, a graph with memory nodes cannot be moved into a child, or once instantiated";
                return Err(Error::not_supported(message));
            }
            moved.planner.seal();
            moved.is_child = true;
            state.has_memory_nodes |= moved.has_memory_nodes;
            Ok((Content::Child, vec![child.clone()]))
        })
    }

    pub(super) fn is_nested(&self) -> bool {
        self.parent.lock().is_some()
    }

    /// This graph, then those that it is nested in.
    pub(super) fn lineage(self: &Arc<Self>) -> impl Iterator<Item = Arc<Self>> {
        std::iter::successors(Some(self.clone()), |graph| graph.parent.lock().as_ref()?.upgrade())
    }

    /// Fails unless `levels` more fit below this graph.
    pub(super) fn check_depth(self: &Arc<Self>, levels: usize) -> Result<()> {
        require!(self.lineage().count() + levels <= MAX_DEPTH, "graphs cannot be nested more than {MAX_DEPTH} deep");
        Ok(())
    }

    /// The levels in it, itself included.
    fn height(&self) -> Result<usize> {
        let state = self.lock()?;
        let mut nested = state.nodes.values().flat_map(|node| &node.nested);
        nested.try_fold(1, |height, graph| Ok(height.max(1 + graph.height()?)))
    }

    fn copy_into(&self, copy: &Arc<Self>) -> Result<()> {
        let state = self.lock()?;
        let is_conditional = |node: &super::Node| matches!(node.content, Content::Conditional(_));
        if state.has_memory_nodes || !state.conditions.is_empty() || state.nodes.values().any(is_conditional) {
            return Err(Error::not_supported(
                "as on the card, a graph with memory or conditional nodes cannot be cloned",
            ));
        }
        let (ids, mut copies) = (state.nodes.ids(), rustc_hash::FxHashMap::default());
        for &id in &ids {
            let node = &state.nodes[id];
            let handle = copy.add_with(node.content.kind(), &[], |_, _| {
                let child = node.nested.first().map(|child| child.duplicate_as_child()).transpose()?;
                Ok((node.content.clone(), child.into_iter().collect()))
            })?;
            copies.insert(node.handle, handle);
        }
        let mut target = copy.lock()?;
        for &id in &ids {
            let to = target.find(copies[&state.nodes[id].handle])?;
            for link in state.nodes.dependencies(id) {
                let from = target.find(copies[&state.nodes[link.node].handle])?;
                target.nodes.connect(from, to, link.data);
            }
        }
        (target.copies, target.user_objects) = (copies, state.user_objects.clone());
        Ok(())
    }

    fn duplicate_as_child(&self) -> Result<Arc<Self>> {
        let copy = self.duplicate()?;
        copy.lock()?.is_child = true;
        Ok(copy)
    }
}

impl NodeRef {
    /// Makes a child node run a clone of `child` in place of its graph.
    pub fn set_child(&self, child: &Graph) -> Result<()> {
        let clone = child.duplicate_as_child()?;
        let replace = || {
            let _one_at_a_time = MOVES.lock();
            self.graph().check_depth(clone.height()?)?;
            let (mut state, id) = self.lock()?;
            let node = &mut state.nodes[id];
            require!(matches!(node.content, Content::Child), "the node is {:?}, not a child", node.content.kind());
            if node.nested[0].lock()?.has_memory_nodes {
                return Err(Error::not_supported("as on the card, a child with memory nodes cannot be replaced"));
            }
            *clone.parent.lock() = Some(Arc::downgrade(self.graph()));
            std::mem::replace(&mut node.nested[0], clone.clone()).end();
            Ok(())
        };
        replace().inspect_err(|_| clone.end())
    }
}
