//! Vector clocks over up to millions of threads.
//!
//! A clock is a persistent Patricia tree (Okasaki and Gill). Clocks that descend from one another share their
//! subtrees, so joining them costs what differs between them, not their size. A copy of what has been published at an
//! address also knows its [`Version`], so that thousands of blocks pass a barrier or a lock at a constant cost each.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// For each key, a time. A missing key's is 0.
#[derive(Clone, Default)]
pub struct Clock {
    root: Option<Arc<Node>>,
    /// What it equals, if it is a published clock or a copy of one.
    version: Version,
    /// Another that it is known to hold.
    holds: Version,
}

/// A clock after that many publications. It only grows, so a version holds all earlier ones. Clock 0 is none.
#[derive(Clone, Copy, Default)]
struct Version {
    clock: u64,
    number: u64,
}

enum Node {
    Leaf {
        key: u64,
        time: u64,
    },
    /// All keys below agree with `prefix` above `bit`, which picks the child.
    Branch {
        prefix: u64,
        bit: u64,
        children: [Arc<Node>; 2],
    },
}

impl Clock {
    pub(super) fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    /// The time of a key.
    pub fn get(&self, wanted: u64) -> u64 {
        let Some(mut node) = self.root.as_deref() else { return 0 };
        loop {
            match node {
                Node::Leaf { key, time } => return if *key == wanted { *time } else { 0 },
                Node::Branch { bit, children, .. } => node = &children[usize::from(wanted & bit != 0)],
            }
        }
    }

    /// Makes the time of a key at least `time`.
    pub fn raise(&mut self, key: u64, time: impl Into<u64>) {
        let time = time.into();
        if self.get(key) < time {
            self.join(&Self { root: Some(Arc::new(Node::Leaf { key, time })), ..Self::default() });
        }
    }

    /// Raises every time to that in `other`.
    #[inline]
    pub fn join(&mut self, other: &Self) {
        if self.surely_holds(other) {
        } else if other.surely_holds(self) {
            *self = other.clone();
        } else if let (Some(own), Some(other)) = (&mut self.root, &other.root) {
            (*own, self.version) = (join(own, other), Version::default());
        }
    }

    /// Joins `parts` to a clock that changes in no other way, as its next version.
    pub(super) fn publish(&mut self, parts: [&Self; 2]) {
        static CLOCKS: AtomicU64 = AtomicU64::new(1);
        let Version { clock, number } = self.version;
        for part in parts {
            if !self.surely_holds(part) {
                let holds = if part.version.clock == 0 { self.holds } else { part.version };
                self.join(part);
                self.holds = holds;
            }
        }
        self.version =
            Version { clock: if clock == 0 { CLOCKS.fetch_add(1, Relaxed) } else { clock }, number: number + 1 };
    }

    #[inline]
    fn surely_holds(&self, other: &Self) -> bool {
        let Some(root) = &other.root else { return true };
        let Version { clock, number } = other.version;
        clock != 0 && [self.version, self.holds].iter().any(|own| own.clock == clock && own.number >= number)
            || clock == 0 && self.root.as_ref().is_some_and(|own| Arc::ptr_eq(own, root))
    }
}

impl Node {
    /// The prefix and the branching bit; a leaf's bit is 0.
    fn position(&self) -> (u64, u64) {
        match *self {
            Self::Leaf { key, .. } => (key, 0),
            Self::Branch { prefix, bit, .. } => (prefix, bit),
        }
    }
}

fn above(key: u64, bit: u64) -> u64 {
    key & !(bit | (bit - 1))
}

/// Gives one of its arguments wherever that holds the result, which is what keeps subtrees shared.
fn join(a: &Arc<Node>, b: &Arc<Node>) -> Arc<Node> {
    if Arc::ptr_eq(a, b) {
        return Arc::clone(a);
    }
    let ((a_prefix, a_bit), (b_prefix, b_bit)) = (a.position(), b.position());
    let (prefix, bit, children) = match (&**a, &**b) {
        _ if a_bit < b_bit => return join(b, a),
        (Node::Leaf { key, time }, Node::Leaf { key: other_key, time: other_time }) if key == other_key => {
            return Arc::clone(if time > other_time { a } else { b });
        }
        (Node::Branch { children, .. }, Node::Branch { children: others, .. }) if a.position() == b.position() => {
            (a_prefix, a_bit, [0, 1].map(|side| join(&children[side], &others[side])))
        }
        (Node::Branch { children, .. }, _) if above(b_prefix, a_bit) == a_prefix => {
            let (mut children, side) = (children.clone(), usize::from(b_prefix & a_bit != 0));
            children[side] = join(&children[side], b);
            (a_prefix, a_bit, children)
        }
        _ => {
            let bit = 1 << (a_prefix ^ b_prefix).ilog2();
            (above(a_prefix, bit), bit, if a_prefix & bit == 0 { [a, b] } else { [b, a] }.map(Arc::clone))
        }
    };
    let holds_result = |node: &&Arc<Node>| matches!(&***node, Node::Branch { children: own, .. } if own.iter().zip(&children).all(|(x, y)| Arc::ptr_eq(x, y)));
    match [b, a].into_iter().find(holds_result) {
        Some(node) => Arc::clone(node),
        None => Arc::new(Node::Branch { prefix, bit, children }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_match_a_model() {
        let mut random = fastrand::Rng::with_seed(3);
        let keys: [u64; 40] = std::array::from_fn(|index| (index as u64) << (index % 5 * 11));
        let (mut clocks, mut models) = (vec![Clock::default(); 6], [[0; 40]; 6]);
        for step in 1..1500 {
            let (target, source, key) = (random.usize(..6), random.usize(..6), random.usize(..40));
            if target >= 2 && random.u8(..4) > 1 {
                let time = random.u64(..step);
                clocks[target].raise(keys[key], time);
                models[target][key] = models[target][key].max(time);
            } else {
                let other = clocks[source].clone();
                // The first two are only published to.
                if target < 2 {
                    clocks[target].publish([&other, &Clock::default()])
                } else {
                    clocks[target].join(&other)
                }
                models[target] = std::array::from_fn(|key| models[target][key].max(models[source][key]));
            }
            assert_eq!(keys.map(|key| clocks[target].get(key)), models[target]);
        }
    }

    #[test]
    fn joining_an_ancestor_changes_nothing() {
        let mut ancestor = Clock::default();
        (0..100).for_each(|key| ancestor.raise(key, 1u32));
        let mut clock = ancestor.clone();
        clock.raise(7, 2u32);
        let before = clock.root.clone().unwrap();
        clock.join(&ancestor);
        assert!(Arc::ptr_eq(&before, &clock.root.unwrap()));
    }
}
