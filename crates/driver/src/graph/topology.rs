//! Nodes and edges, whatever the nodes hold.
//!
//! Nodes are listed in the order in which they were added, and a node's edges likewise. Programs see both orders, and
//! an update pairs nodes by them. Edges may form a cycle, which only [`Topology::sorted`] objects to.

use std::ops::{Index, IndexMut};

use cardless_abi::CUgraphEdgeData;
use smallvec::SmallVec;

/// A node's place in its graph. The place of a removed node is used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct NodeId(u32);

impl NodeId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// What an edge waits for. Every kind is run as the default, which waits for the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EdgeData {
    pub from_port: u8,
    pub to_port: u8,
    pub kind: u8,
}

impl From<EdgeData> for CUgraphEdgeData {
    fn from(data: EdgeData) -> Self {
        Self::default().from_port(data.from_port).to_port(data.to_port).r#type(data.kind)
    }
}

/// The far end of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Link {
    pub node: NodeId,
    pub data: EdgeData,
}

pub(super) type Links = SmallVec<[Link; 2]>;

pub(super) struct Topology<T> {
    slots: Vec<Option<Slot<T>>>,
    vacant: Vec<NodeId>,
    added: u64,
}

struct Slot<T> {
    value: T,
    serial: u64,
    dependencies: Links,
    dependents: Links,
}

impl<T> Default for Topology<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new(), added: 0 }
    }
}

impl<T> Topology<T> {
    /// One more than the highest index of a node.
    pub(super) fn bound(&self) -> usize {
        self.slots.len()
    }

    /// The id that the next node will get.
    pub(super) fn next_id(&self) -> NodeId {
        self.vacant.last().copied().unwrap_or(NodeId(self.slots.len() as u32))
    }

    /// `dependencies` names no node twice.
    pub(super) fn add(&mut self, value: T, dependencies: Links) -> NodeId {
        let id = self.next_id();
        if self.vacant.pop().is_none() {
            self.slots.push(None);
        }
        for link in &dependencies {
            self.slot_mut(link.node).dependents.push(Link { node: id, data: link.data });
        }
        self.added += 1;
        self.slots[id.index()] = Some(Slot { value, serial: self.added, dependencies, dependents: Links::new() });
        id
    }

    pub(super) fn remove(&mut self, id: NodeId) -> Option<T> {
        let slot = self.slots.get_mut(id.index())?.take()?;
        for link in slot.dependencies {
            self.slot_mut(link.node).dependents.retain(|other| other.node != id);
        }
        for link in slot.dependents {
            self.slot_mut(link.node).dependencies.retain(|other| other.node != id);
        }
        self.vacant.push(id);
        Some(slot.value)
    }

    pub(super) fn get(&self, id: NodeId) -> Option<&T> {
        Some(&self.slots.get(id.index())?.as_ref()?.value)
    }

    /// False if the ends are one node, or are joined already.
    pub(super) fn connect(&mut self, from: NodeId, to: NodeId, data: EdgeData) -> bool {
        let is_new = from != to && !self.are_joined(from, to);
        if is_new {
            self.slot_mut(from).dependents.push(Link { node: to, data });
            self.slot_mut(to).dependencies.push(Link { node: from, data });
        }
        is_new
    }

    /// False if there is no such edge.
    pub(super) fn disconnect(&mut self, from: NodeId, to: NodeId) -> bool {
        let existed = self.are_joined(from, to);
        self.slot_mut(from).dependents.retain(|link| link.node != to);
        self.slot_mut(to).dependencies.retain(|link| link.node != from);
        existed
    }

    pub(super) fn dependencies(&self, id: NodeId) -> &[Link] {
        &self.slot(id).dependencies
    }

    pub(super) fn dependents(&self, id: NodeId) -> &[Link] {
        &self.slot(id).dependents
    }

    /// Every node, oldest first.
    pub(super) fn ids(&self) -> Vec<NodeId> {
        let mut ids: Vec<_> = (0..self.slots.len() as u32).map(NodeId).filter(|&id| self.get(id).is_some()).collect();
        if self.added != self.slots.len() as u64 {
            ids.sort_by_key(|&id| self.slot(id).serial);
        }
        ids
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().flatten().map(|slot| &slot.value)
    }

    /// Every node after its dependencies, and otherwise oldest first; or else a node on a cycle.
    pub(super) fn sorted(&self) -> Result<Vec<NodeId>, NodeId> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            No,
            Open,
            Done,
        }
        let mut visits = vec![Visit::No; self.bound()];
        let (mut sorted, mut path) = (Vec::with_capacity(self.bound()), Vec::new());
        for start in self.ids() {
            if visits[start.index()] == Visit::No {
                path.push((start, self.dependencies(start).iter()));
            }
            while let Some((id, unvisited)) = path.last_mut() {
                visits[id.index()] = Visit::Open;
                match unvisited.find(|link| visits[link.node.index()] != Visit::Done) {
                    Some(link) if visits[link.node.index()] == Visit::Open => return Err(link.node),
                    Some(link) => path.push((link.node, self.dependencies(link.node).iter())),
                    None => {
                        visits[id.index()] = Visit::Done;
                        sorted.push(*id);
                        path.pop();
                    }
                }
            }
        }
        Ok(sorted)
    }

    fn are_joined(&self, from: NodeId, to: NodeId) -> bool {
        // Looking along the shorter list keeps a wide fork or join linear.
        let (outgoing, incoming) = (self.dependents(from), self.dependencies(to));
        let (links, far_end) = if outgoing.len() < incoming.len() { (outgoing, to) } else { (incoming, from) };
        links.iter().any(|link| link.node == far_end)
    }

    fn slot(&self, id: NodeId) -> &Slot<T> {
        self.slots[id.index()].as_ref().expect("ids of removed nodes are not kept")
    }

    fn slot_mut(&mut self, id: NodeId) -> &mut Slot<T> {
        self.slots[id.index()].as_mut().expect("ids of removed nodes are not kept")
    }
}

impl<T> Index<NodeId> for Topology<T> {
    type Output = T;

    fn index(&self, id: NodeId) -> &T {
        &self.slot(id).value
    }
}

impl<T> IndexMut<NodeId> for Topology<T> {
    fn index_mut(&mut self, id: NodeId) -> &mut T {
        &mut self.slot_mut(id).value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loose(count: usize) -> (Topology<usize>, Vec<NodeId>) {
        let mut topology = Topology::default();
        let ids = (0..count).map(|value| topology.add(value, Links::new())).collect();
        (topology, ids)
    }

    #[test]
    fn a_reused_place_is_listed_last_and_has_no_old_edges() {
        let (mut topology, ids) = loose(3);
        topology.connect(ids[0], ids[1], EdgeData::default());
        topology.remove(ids[0]);
        assert_eq!(topology.add(3, Links::new()), ids[0]);
        assert_eq!(topology.ids().iter().map(|&id| topology[id]).collect::<Vec<_>>(), [1, 2, 3]);
        assert!(topology.dependencies(ids[1]).is_empty());
    }

    #[test]
    fn a_long_chain_built_backwards_sorts_and_a_cycle_does_not() {
        let (mut topology, mut ids) = loose(50_000);
        ids.reverse();
        assert!(ids.windows(2).all(|pair| topology.connect(pair[0], pair[1], EdgeData::default())));
        assert_eq!(topology.sorted().as_ref(), Ok(&ids));
        topology.connect(ids[9], ids[7], EdgeData::default());
        assert!(ids[7..=9].contains(&topology.sorted().unwrap_err()));
    }
}
