//! A set of free nodes, by number. Every node of a graph has one: the frees that are sure to come before it.
//!
//! A node's set differs little from its dependencies', so sets are trees that share what they have in common. An
//! insertion copies one path, and a union skips every shared part.

use std::sync::Arc;

const LEAF_BITS: u32 = 6;
const BRANCH_BITS: u32 = 3;
const BRANCHES: usize = 1 << BRANCH_BITS;

#[derive(Clone, Default)]
pub(crate) struct FreeSet {
    root: Tree,
    height: u32,
}

#[derive(Clone, Default)]
enum Tree {
    #[default]
    Empty,
    Leaf(u64),
    Branch(Arc<[Tree; BRANCHES]>),
}

/// The number of bits that a tree of this height tells apart.
fn bits(height: u32) -> u32 {
    LEAF_BITS + BRANCH_BITS * height
}

fn branch_of(number: usize, height: u32) -> usize {
    (number >> bits(height - 1)) % BRANCHES
}

impl FreeSet {
    pub(super) fn contains(&self, number: usize) -> bool {
        let (mut tree, mut height) = (&self.root, self.height);
        loop {
            match tree {
                Tree::Empty => return false,
                Tree::Leaf(word) => return number >> bits(self.height) == 0 && word >> (number % 64) & 1 == 1,
                Tree::Branch(children) => (tree, height) = (&children[branch_of(number, height)], height - 1),
            }
        }
    }

    pub(super) fn set(&mut self, number: usize, is_member: bool) {
        while number >> bits(self.height) != 0 {
            self.grow();
        }
        self.root.set(number, self.height, is_member);
    }

    pub(crate) fn include(&mut self, other: &Self) {
        let other = self.level_with(other);
        if let Some(union) = self.root.union(&other.root) {
            self.root = union;
        }
    }

    /// The members of both sets, in no particular order.
    pub(super) fn common(&self, other: &Self) -> impl Iterator<Item = usize> + use<> {
        let mut ours = self.clone();
        let theirs = ours.level_with(other);
        let mut pending = vec![(ours.root, theirs.root, ours.height, 0)];
        std::iter::from_fn(move || {
            loop {
                match pending.pop()? {
                    (Tree::Leaf(a), Tree::Leaf(b), _, first) if a & b != 0 => {
                        let bit = (a & b).trailing_zeros();
                        pending.push((Tree::Leaf(a & !(1 << bit)), Tree::Leaf(b), 0, first));
                        return Some(first + bit as usize);
                    }
                    (Tree::Branch(a), Tree::Branch(b), height, first) => pending.extend((0..BRANCHES).map(|branch| {
                        (a[branch].clone(), b[branch].clone(), height - 1, first + (branch << bits(height - 1)))
                    })),
                    _ => {}
                }
            }
        })
    }

    /// Makes this set and a copy of `other` equally high.
    fn level_with(&mut self, other: &Self) -> Self {
        let mut other = other.clone();
        while self.height != other.height {
            if self.height < other.height { self.grow() } else { other.grow() }
        }
        other
    }

    fn grow(&mut self) {
        if !matches!(self.root, Tree::Empty) {
            let mut children = <[Tree; BRANCHES]>::default();
            children[0] = std::mem::take(&mut self.root);
            self.root = Tree::Branch(Arc::new(children));
        }
        self.height += 1;
    }
}

impl Tree {
    fn set(&mut self, number: usize, height: u32, is_member: bool) {
        if matches!(self, Self::Empty) {
            *self = if height == 0 { Self::Leaf(0) } else { Self::Branch(Arc::default()) };
        }
        let is_empty = match self {
            Self::Empty => true,
            Self::Leaf(word) => {
                *word = *word & !(1 << (number % 64)) | u64::from(is_member) << (number % 64);
                *word == 0
            }
            Self::Branch(children) => {
                Arc::make_mut(children)[branch_of(number, height)].set(number, height - 1, is_member);
                children.iter().all(|child| matches!(child, Self::Empty))
            }
        };
        if is_empty {
            *self = Self::Empty;
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Empty, Self::Empty) => true,
            (Self::Leaf(a), Self::Leaf(b)) => a == b,
            (Self::Branch(a), Self::Branch(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// `None` if that is this tree.
    fn union(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (_, Self::Empty) => None,
            _ if self.is_same(other) => None,
            (Self::Leaf(a), Self::Leaf(b)) => (b & !a != 0).then_some(Self::Leaf(a | b)),
            (Self::Branch(a), Self::Branch(b)) => {
                let joined: [_; BRANCHES] = std::array::from_fn(|at| a[at].union(&b[at]).unwrap_or(a[at].clone()));
                let equals = |children: &[Self; BRANCHES]| joined.iter().zip(children).all(|(x, y)| x.is_same(y));
                match (equals(a), equals(b)) {
                    (true, _) => None,
                    (_, true) => Some(other.clone()),
                    _ => Some(Self::Branch(Arc::new(joined))),
                }
            }
            _ => Some(other.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_plain_sets() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sets = vec![(FreeSet::default(), BTreeSet::new())];
        for _ in 0..500 {
            let (mut set, mut model) = sets[random.usize(..sets.len())].clone();
            let (other, other_model) = &sets[random.usize(..sets.len())];
            assert_eq!(set.common(other).collect::<BTreeSet<_>>(), &model & other_model);
            set.include(other);
            model.extend(other_model);
            let limit = 1 << random.u32(1..16);
            let (added, removed) = (random.usize(..limit), random.usize(..32));
            set.set(added, true);
            set.set(removed, false);
            model.insert(added);
            model.remove(&removed);
            let mut numbers = model.iter().flat_map(|&number| [number, number + 1, number + (1 << 15)]);
            assert!(numbers.all(|number| set.contains(number) == model.contains(&number)));
            sets.push((set, model));
        }
    }
}
