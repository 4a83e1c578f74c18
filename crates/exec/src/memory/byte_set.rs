//! Sets of bytes, which take memory only where they have members.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const CHUNK: u64 = 256;

/// A fixed-length array whose elements are made, a chunk at a time, on first use.
#[derive(Default)]
pub(crate) struct Sparse<T> {
    length: u64,
    chunks: Box<[OnceLock<Box<[T]>>]>,
}

impl<T: Default> Sparse<T> {
    pub(crate) fn new(length: u64) -> Self {
        Self { length, chunks: (0..length.div_ceil(CHUNK)).map(|_| OnceLock::new()).collect() }
    }

    #[inline]
    pub(crate) fn get(&self, index: u64) -> Option<&T> {
        self.chunks[(index / CHUNK) as usize].get().map(|chunk| &chunk[(index % CHUNK) as usize])
    }

    #[inline]
    pub(crate) fn get_or_make(&self, index: u64) -> &T {
        let make = || (0..CHUNK.min(self.length - index / CHUNK * CHUNK)).map(|_| T::default()).collect();
        &self.chunks[(index / CHUNK) as usize].get_or_init(make)[(index % CHUNK) as usize]
    }

    /// The elements that have been made, with their indices.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        let made = (0..).zip(&self.chunks).filter_map(|(chunk, elements)| Some((chunk, elements.get()?)));
        made.flat_map(|(chunk, elements)| (chunk * CHUNK..).zip(elements))
    }
}

/// A bit for each byte of an allocation. Any number of threads may change it at once.
#[derive(Default)]
pub(crate) struct ByteSet(Sparse<[AtomicU64; WORDS_PER_GROUP as usize]>);

const WORDS_PER_GROUP: u64 = 16;

impl ByteSet {
    pub(crate) fn none_of(size: u64) -> Self {
        Self(Sparse::new(size.div_ceil(64 * WORDS_PER_GROUP)))
    }

    /// At least that of the allocation.
    pub(crate) fn size(&self) -> u64 {
        self.0.length * 64 * WORDS_PER_GROUP
    }

    #[inline]
    fn word(&self, index: u64) -> u64 {
        self.0.get(index / WORDS_PER_GROUP).map_or(0, |group| group[(index % WORDS_PER_GROUP) as usize].load(Relaxed))
    }

    #[inline]
    fn assign(&self, index: u64, mask: u64, bits: u64) {
        let changes = (self.word(index) ^ bits) & mask;
        if changes == 0 {
            return;
        }
        let word = &self.0.get_or_make(index / WORDS_PER_GROUP)[(index % WORDS_PER_GROUP) as usize];
        if mask == u64::MAX {
            word.store(bits, Relaxed);
        } else {
            _ = word.fetch_update(Relaxed, Relaxed, |old| Some(old & !mask | bits & mask));
        }
    }

    #[inline(always)]
    pub(crate) fn has_all(&self, bytes: Range<u64>) -> bool {
        match bytes.end.wrapping_sub(bytes.start) {
            length @ 1..=32 if bytes.start % 64 + length <= 64 => {
                self.bits(bytes.start, length as u32).count_ones() == length as u32
            }
            _ => words_of(bytes).all(|(index, mask)| self.word(index) & mask == mask),
        }
    }

    /// A bit for each of up to 32 bytes that do not cross a multiple of 64.
    #[inline]
    pub(crate) fn bits(&self, start: u64, bytes: u32) -> u32 {
        (self.word(start / 64) >> (start % 64)) as u32 & u32::MAX >> (32 - bytes)
    }

    #[inline]
    pub(crate) fn has_any(&self, bytes: Range<u64>) -> bool {
        words_of(bytes).any(|(index, mask)| self.word(index) & mask != 0)
    }

    #[inline]
    pub(crate) fn mark(&self, bytes: Range<u64>, written: bool) {
        words_of(bytes).for_each(|(index, mask)| self.assign(index, mask, if written { u64::MAX } else { 0 }));
    }

    fn words(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0
            .iter()
            .flat_map(|(group, words)| (group * WORDS_PER_GROUP..).zip(words.iter().map(|word| word.load(Relaxed))))
    }

    pub(crate) fn count(&self) -> u64 {
        self.words().map(|(_, word)| u64::from(word.count_ones())).sum()
    }

    /// The maximal runs of its members.
    pub(crate) fn runs(&self) -> Vec<Range<u64>> {
        runs_of(self.words())
    }

    /// The maximal runs of `bytes` that it lacks.
    pub(crate) fn holes(&self, bytes: Range<u64>) -> Vec<Range<u64>> {
        runs_of(words_of(bytes).map(|(index, mask)| (index, !self.word(index) & mask)))
    }
}

fn runs_of(words: impl Iterator<Item = (u64, u64)>) -> Vec<Range<u64>> {
    let mut runs = Vec::new();
    for (index, mut bits) in words {
        while bits != 0 {
            let (start, length) = (bits.trailing_zeros(), (bits >> bits.trailing_zeros()).trailing_ones());
            push_range(&mut runs, index * 64 + u64::from(start)..index * 64 + u64::from(start + length));
            bits &= u64::MAX.unbounded_shl(start + length);
        }
    }
    runs
}

/// Appends `range`, joining it to the last one if they touch.
#[inline]
pub(crate) fn push_range(ranges: &mut Vec<Range<u64>>, range: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if last.end >= range.start => last.end = last.end.max(range.end),
        _ => ranges.push(range),
    }
}

/// The words that hold the bits of `bytes`, each with a mask of them.
#[inline]
fn words_of(bytes: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    (bytes.start / 64..bytes.end.div_ceil(64)).map(move |index| {
        let (below, above) = (bytes.start.saturating_sub(index * 64), (index * 64 + 64).saturating_sub(bytes.end));
        (index, u64::MAX << below & u64::MAX >> above)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn written_bytes_match_a_model() {
        let mut random = fastrand::Rng::with_seed(2);
        let (bits, mut model) = (ByteSet::none_of(3000), [false; 3000]);
        let range = |random: &mut fastrand::Rng| {
            let start = random.u64(..2700);
            start..start + random.u64(..300)
        };
        for _ in 0..300 {
            let (marked, written, asked) = (range(&mut random), random.bool(), range(&mut random));
            model[marked.start as usize..marked.end as usize].fill(written);
            bits.mark(marked, written);
            let unwritten: Vec<_> = asked.clone().filter(|&byte| !model[byte as usize]).collect();
            assert_eq!(bits.has_all(asked.clone()), unwritten.is_empty());
            assert!(bits.holes(asked).into_iter().flatten().eq(unwritten));
        }
    }
}
