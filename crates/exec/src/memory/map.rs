//! The device addresses that a launch may touch, and where their bytes live.
//!
//! A map is a persistent tree: a clone is one reference count, and a change copies one path, so a launch holds a
//! snapshot while other threads allocate and free. What the snapshot lacks, it can ask a fallback for.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::RwLock;

/// A range of device addresses backed by contiguous host memory.
#[derive(Clone)]
pub struct Region {
    start: u64,
    len: u64,
    padded_len: u64,
    host: NonNull<u8>,
    writable: bool,
    _owner: Arc<dyn Any + Send + Sync>,
}

// SAFETY: the pointer is to plain bytes that `_owner` keeps alive, and no reference to them is ever made.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    /// A writable region of `len` bytes. Accesses up to `padded_len` succeed, as they do on the card, but are findings
    /// of the checker.
    ///
    /// # Safety
    ///
    /// While `owner` lives, `host` must be valid for `padded_len` bytes of reads, and of writes unless the region is
    /// made [`read_only`](Self::read_only). `host` and `start` must be equal modulo 16, so that an aligned device
    /// address is aligned on the host.
    pub unsafe fn new(
        start: u64,
        len: u64,
        padded_len: u64,
        host: NonNull<u8>,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Self {
        debug_assert!(len <= padded_len && start % 16 == host.as_ptr() as u64 % 16);
        Self { start, len, padded_len, host, writable: true, _owner: owner }
    }

    /// The same region, on which a store faults.
    pub fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    /// The first device address.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// The number of bytes that the program asked for.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// The number of bytes that can be touched without a fault.
    pub fn padded_size(&self) -> u64 {
        self.padded_len
    }

    /// Where the first byte lives.
    pub fn host(&self) -> NonNull<u8> {
        self.host
    }

    /// Whether stores are allowed.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// A tree balanced by a hash of its keys has logarithmic depth whatever the order of insertion.
    fn priority(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.start.to_le_bytes())
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}+{}{}", self.start, self.len, if self.writable { "" } else { " (read-only)" })
    }
}

/// A set of regions that do not overlap. They may touch.
#[derive(Clone, Default)]
pub struct AddressMap {
    root: Tree,
    fallback: Option<Arc<Fallback<FindRegion>>>,
}

type FindRegion = dyn Fn(u64) -> Option<Region> + Send + Sync;

struct Fallback<Find: ?Sized> {
    /// By their start. None is ever removed or replaced.
    found: RwLock<BTreeMap<u64, Box<Region>>>,
    find: Find,
}

impl Fallback<FindRegion> {
    #[cold]
    fn region_at(&self, address: u64) -> Option<&Region> {
        let holds = |region: &&Region| address.wrapping_sub(region.start) < region.padded_len;
        // SAFETY: a box keeps its place, and lives as long as `self`.
        let lasting = |region: &Region| unsafe { &*std::ptr::from_ref(region) };
        let known = self.found.read().range(..=address).next_back().map(|(_, region)| lasting(region));
        known.filter(holds).or_else(|| {
            let region = (self.find)(address)?;
            Some(lasting(self.found.write().entry(region.start).or_insert(Box::new(region)))).filter(holds)
        })
    }
}

type Tree = Option<Arc<Node>>;

#[derive(Clone)]
struct Node {
    region: Region,
    below: Tree,
    above: Tree,
}

impl AddressMap {
    /// A map in which every access faults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same map, which asks `find` for the region of any address that it lacks, and keeps the answer.
    #[must_use]
    pub fn with_fallback(self, find: impl Fn(u64) -> Option<Region> + Send + Sync + 'static) -> Self {
        Self { fallback: Some(Arc::new(Fallback { found: RwLock::default(), find })), ..self }
    }

    /// Adds a region, replacing any with the same start. Earlier clones do not see it.
    pub fn insert(&mut self, region: Region) {
        let (below, _, above) = split(self.root.take(), region.start);
        let leaf = Some(Arc::new(Node { region, below: None, above: None }));
        self.root = join(join(below, leaf), above);
    }

    /// Takes out the region that begins at `start`. Earlier clones keep it, and its memory, alive.
    pub fn remove(&mut self, start: u64) -> Option<Region> {
        let (below, removed, above) = split(self.root.take(), start);
        self.root = join(below, above);
        removed
    }

    /// The region whose padded range holds `address`.
    pub fn find(&self, address: u64) -> Option<&Region> {
        let (mut tree, mut nearest) = (&self.root, None);
        while let Some(node) = tree {
            if address < node.region.start {
                tree = &node.below;
            } else if address - node.region.start < node.region.len {
                return Some(&node.region);
            } else {
                // A later region may begin inside this one's padding.
                nearest = Some(&node.region);
                tree = &node.above;
            }
        }
        let in_padding = nearest.filter(|region| address - region.start < region.padded_len);
        in_padding.or_else(|| self.fallback.as_ref()?.region_at(address))
    }

    /// Every region, in order of address.
    pub fn iter(&self) -> impl Iterator<Item = &Region> {
        let (mut path, mut next) = (Vec::new(), &self.root);
        std::iter::from_fn(move || {
            while let Some(node) = next {
                path.push(node);
                next = &node.below;
            }
            let node = path.pop()?;
            next = &node.above;
            Some(&node.region)
        })
    }
}

impl fmt::Debug for AddressMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// The regions that begin before, at and after `start`.
fn split(tree: Tree, start: u64) -> (Tree, Option<Region>, Tree) {
    let Some(mut root) = tree else { return (None, None, None) };
    if root.region.start == start {
        let Node { region, below, above } = Arc::unwrap_or_clone(root);
        return (below, Some(region), above);
    }
    let node = Arc::make_mut(&mut root);
    if node.region.start < start {
        let (below, found, above) = split(node.above.take(), start);
        node.above = below;
        (Some(root), found, above)
    } else {
        let (below, found, above) = split(node.below.take(), start);
        node.below = above;
        (below, found, Some(root))
    }
}

fn join(below: Tree, above: Tree) -> Tree {
    match (below, above) {
        (None, tree) | (tree, None) => tree,
        (Some(mut below), Some(above)) if below.region.priority() > above.region.priority() => {
            let node = Arc::make_mut(&mut below);
            node.above = join(node.above.take(), Some(above));
            Some(below)
        }
        (below, Some(mut above)) => {
            let node = Arc::make_mut(&mut above);
            node.below = join(below, node.below.take());
            Some(above)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn region(start: u64, len: u64, padded_len: u64) -> Region {
        // SAFETY: these tests never touch the bytes.
        unsafe { Region::new(start, len, padded_len, NonNull::<u128>::dangling().cast(), Arc::new(())) }
    }

    fn depth(tree: &Tree) -> usize {
        tree.as_ref().map_or(0, |node| 1 + depth(&node.below).max(depth(&node.above)))
    }

    #[test]
    fn finds_padding_and_adjacent_regions() {
        let mut map = AddressMap::new();
        map.insert(region(512, 100, 512));
        map.insert(region(1024, 16, 16));
        let found = |address| map.find(address).map(Region::start);
        assert_eq!([511, 512, 1023, 1024, 1040].map(found), [None, Some(512), Some(512), Some(1024), None]);
    }

    #[test]
    fn snapshots_never_change() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut model, mut snapshots) = (AddressMap::new(), BTreeSet::new(), Vec::new());
        for _ in 0..2000 {
            let start = random.u64(..200) * 64;
            if random.bool() {
                map.insert(region(start, 64, 64));
                model.insert(start);
            } else {
                assert_eq!(map.remove(start).is_some(), model.remove(&start));
            }
            snapshots.push((map.clone(), model.clone()));
        }
        for (map, model) in snapshots {
            assert!(map.iter().map(Region::start).eq(model));
        }
    }

    #[test]
    fn ascending_addresses_stay_balanced() {
        let mut map = AddressMap::new();
        (0..20_000).for_each(|index| map.insert(region(index * 512, 512, 512)));
        assert!(depth(&map.root) < 50);
    }
}
