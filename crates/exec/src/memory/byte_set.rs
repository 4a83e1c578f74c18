//! Sets of bytes, which take memory only where they have members.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// A fixed-length array whose elements are made, a chunk at a time, on first use.
#[derive(Default)]
pub(crate) struct Sparse<T, const CHUNK: u64> {
    length: u64,
    chunks: Box<[OnceLock<Box<[T]>>]>,
}

impl<T: Default, const CHUNK: u64> Sparse<T, CHUNK> {
    pub(crate) fn new(length: u64) -> Self {
        Self { length, chunks: (0..length.div_ceil(CHUNK)).map(|_| OnceLock::new()).collect() }
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: u64) -> Option<&T> {
        self.chunks.get((index / CHUNK) as usize)?.get()?.get((index % CHUNK) as usize)
    }

    #[inline(always)]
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
pub(crate) struct ByteSet {
    words: Sparse<AtomicU64, 4096>,
    size: u64,
    /// It was marked all at once, and has lost nothing since.
    is_whole: AtomicBool,
}

impl ByteSet {
    pub(crate) fn none_of(size: u64) -> Self {
        Self { words: Sparse::new(size.div_ceil(64)), size, is_whole: AtomicBool::new(false) }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    #[inline(always)]
    fn word(&self, index: u64) -> u64 {
        self.words.get(index).map_or(0, |word| word.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn has_all(&self, bytes: Range<u64>) -> bool {
        if !self.is_whole.load(Relaxed) {
            for (index, mask) in Words(bytes) {
                if self.word(index) & mask != mask {
                    return false;
                }
            }
        }
        true
    }

    /// A bit for each of up to 32 bytes that do not cross a multiple of 64.
    #[inline]
    pub(crate) fn bits(&self, start: u64, bytes: u32) -> u32 {
        (self.word(start / 64) >> (start % 64)) as u32 & u32::MAX >> (32 - bytes)
    }

    #[inline]
    pub(crate) fn has_any(&self, bytes: Range<u64>) -> bool {
        Words(bytes).any(|(index, mask)| self.word(index) & mask != 0)
    }

    #[inline(always)]
    pub(crate) fn insert(&self, bytes: Range<u64>) {
        for (index, mask) in Words(bytes) {
            let word = self.words.get_or_make(index);
            match word.load(Relaxed) & mask {
                present if present == mask => {}
                _ if mask == u64::MAX => word.store(mask, Relaxed),
                _ => _ = word.fetch_or(mask, Relaxed),
            }
        }
    }

    pub(crate) fn mark(&self, bytes: Range<u64>, is_member: bool) {
        if is_member {
            self.insert(bytes.clone());
            if bytes == (0..self.size) {
                self.is_whole.store(true, Relaxed);
            }
            return;
        }
        self.is_whole.store(false, Relaxed);
        for (index, mask) in Words(bytes).filter(|&(index, mask)| self.word(index) & mask != 0) {
            let word = self.words.get_or_make(index);
            if mask == u64::MAX { word.store(0, Relaxed) } else { _ = word.fetch_and(!mask, Relaxed) }
        }
    }

    fn words(&self) -> impl Iterator<Item = (u64, u64)> {
        self.words.iter().map(|(index, word)| (index, word.load(Relaxed)))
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
        runs_of(Words(bytes).map(|(index, mask)| (index, !self.word(index) & mask)))
    }
}

fn runs_of(words: impl Iterator<Item = (u64, u64)>) -> Vec<Range<u64>> {
    let mut runs = Vec::new();
    words.for_each(|(index, mut bits)| {
        while bits != 0 {
            let (start, length) = (bits.trailing_zeros(), (bits >> bits.trailing_zeros()).trailing_ones());
            push_range(&mut runs, index * 64 + u64::from(start)..index * 64 + u64::from(start + length));
            bits &= u64::MAX.unbounded_shl(start + length);
        }
    });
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

/// The words that hold the bits of these bytes, each with a mask of them.
struct Words(Range<u64>);

impl Iterator for Words {
    type Item = (u64, u64);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Range { start, end } = self.0;
        self.0.start = end.min((start | 63) + 1);
        (start < end).then(|| (start / 64, u64::MAX >> (64 - (self.0.start - start)) << (start % 64)))
    }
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
            let marked = if random.u8(..20) == 0 { 0..3000 } else { range(&mut random) };
            let (written, asked) = (random.bool(), range(&mut random));
            model[marked.start as usize..marked.end as usize].fill(written);
            bits.mark(marked, written);
            let unwritten: Vec<_> = asked.clone().filter(|&byte| !model[byte as usize]).collect();
            assert_eq!(bits.has_all(asked.clone()), unwritten.is_empty());
            assert!(bits.holes(asked).into_iter().flatten().eq(unwritten));
        }
    }
}
