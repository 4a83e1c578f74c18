//! Random graphs give what running their nodes in order gives.
//!
//! Nodes work on words. Each follows the nodes that last used its words, and a few others, so that any order which
//! keeps the edges has one result. An address that is reused too early, or an edge that is lost, changes it.

use std::collections::HashMap;
use std::ptr::null_mut;

use crate::support::*;

const FIXED_WORDS: usize = 6;

/// A word, the value that it has after the nodes so far, and the nodes that a writer or a reader must follow.
struct Word {
    address: CUdeviceptr,
    value: u32,
    writer: Option<CUgraphNode>,
    readers: Vec<CUgraphNode>,
}

struct Builder {
    random: fastrand::Rng,
    graph: Graph,
    /// Replaces the word at `a` by three times itself plus the word at `b`.
    mix: Kernel,
    nodes: Vec<CUgraphNode>,
    /// The fixed ones, then the last word of each allocation that is not freed yet.
    words: Vec<Word>,
    starts: HashMap<CUdeviceptr, CUdeviceptr>,
}

impl Builder {
    /// Adds the node that `add` makes, after all that writing `target` and reading `source` need.
    fn add(
        &mut self,
        target: usize,
        source: usize,
        value: u32,
        add: impl FnOnce(&Graph, &[CUgraphNode]) -> CUgraphNode,
    ) {
        let mut after = self.some_nodes();
        after.extend(std::mem::take(&mut self.words[target].readers));
        after.extend([target, source].iter().filter_map(|&word| self.words[word].writer));
        after.sort_by_key(|node| node.0);
        after.dedup();
        self.random.shuffle(&mut after);
        let is_late = self.random.u8(..4) == 0 && target < FIXED_WORDS;
        let node = add(&self.graph, if is_late { &[] } else { &after });
        if is_late {
            ok!(cuGraphAddDependencies(self.graph.0, after.as_ptr(), vec![node; after.len()].as_ptr(), after.len()));
        }
        self.words[source].readers.push(node);
        (self.words[target].writer, self.words[target].value) = (Some(node), value);
        self.nodes.push(node);
    }

    fn some_nodes(&mut self) -> Vec<CUgraphNode> {
        let count = self.random.usize(..3);
        self.random.choose_multiple(self.nodes.iter().copied(), count)
    }

    fn step(&mut self) {
        let [target, source] = [(); 2].map(|()| self.random.usize(..self.words.len()));
        let ([to, from], mix) = ([target, source].map(|word| self.words[word].address), self.mix);
        let mixed = self.words[target].value.wrapping_mul(3).wrapping_add(self.words[source].value);
        match self.random.u8(..8) {
            0 | 1 => self.allocate(),
            2 if target >= FIXED_WORDS => self.free(target),
            3 if target != source => {
                self.add(target, source, self.words[source].value, |graph, after| graph.copy(after, to, from))
            }
            4 => {
                let child = Graph::new();
                let join = [(); 2].map(|()| get!(cuGraphAddEmptyNode(child.0, null_mut(), 0)));
                mix.add_to(child.0, &join, to, from);
                self.add(target, source, mixed, |graph, after| {
                    get!(cuGraphAddChildGraphNode(graph.0, after.as_ptr(), after.len(), child.0))
                });
            }
            _ => self.add(target, source, mixed, |graph, after| mix.add_to(graph.0, after, to, from)),
        }
    }

    fn allocate(&mut self) {
        let (size, value, after) = (512 * self.random.usize(1..4), self.random.u32(..), self.some_nodes());
        let (node, start) = self.graph.allocate(&after, size);
        let address = start + size as u64 - 4;
        self.starts.insert(address, start);
        self.words.push(Word { address, value, writer: Some(node), readers: Vec::new() });
        let word = self.words.len() - 1;
        self.add(word, word, value, |graph, after| graph.fill(after, address, value));
    }

    fn free(&mut self, word: usize) {
        let start = self.starts[&self.words[word].address];
        self.add(word, word, 0, |graph, after| graph.free(after, start));
        self.words.swap_remove(word);
    }
}

#[test]
fn random_graphs_agree_with_their_nodes_in_order() {
    let _machine = Machine::new();
    let mix =
        Kernel::new(".reg .b32 other; ld.u32 v, [a]; ld.u32 other, [b]; mad.lo.u32 v, v, 3, other; st.u32 [a], v;");
    let fixed = allocate(4 * FIXED_WORDS);
    for seed in 0..40 {
        let new_word = |index| Word { address: fixed + 4 * index as u64, value: 1, writer: None, readers: Vec::new() };
        let (random, words) = (fastrand::Rng::with_seed(seed), (0..FIXED_WORDS).map(new_word).collect());
        let mut builder =
            Builder { random, graph: Graph::new(), mix, nodes: Vec::new(), words, starts: HashMap::new() };
        (0..5 * seed).for_each(|_| builder.step());
        for _ in 0..2 {
            ok!(cuMemsetD32_v2(fixed, 1, FIXED_WORDS));
            assert_eq!(builder.graph.run(), CUDA_SUCCESS);
            for (index, Word { address, value, .. }) in builder.words.iter().enumerate() {
                assert_eq!(word(*address), *value, "seed {seed}, word {index}");
            }
            builder.words[FIXED_WORDS..].iter().for_each(|word| ok!(cuMemFree_v2(builder.starts[&word.address])));
        }
    }
}
