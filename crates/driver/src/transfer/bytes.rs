//! Moves the bytes: a box is cut into contiguous runs, and a large one is shared among all cores.

use std::ops::Range;
use std::ptr;

use smallvec::SmallVec;

use super::Extent;
use crate::Driver;
use crate::memory::Span;

/// What one thread takes at a time. A multiple of every element's size.
const SHARE: usize = 1 << 20;
/// From this size on a copy would only flush the cache, so its stores go round it, as those of a large `memcpy` do.
const STREAM_FROM: usize = 32 << 20;
/// The processor's own prefetching starts afresh at each row, so such a copy asks for its source about this far ahead.
const READ_AHEAD: usize = 4096;

/// Rows in host memory. More than one span means adjacent mappings.
pub(super) struct Rows {
    spans: SmallVec<[Span; 1]>,
    /// The offset at which each span but the last ends.
    boundaries: Vec<usize>,
    row_pitch: usize,
    slice_pitch: usize,
}

impl Rows {
    pub(super) fn new(spans: SmallVec<[Span; 1]>, row_pitch: usize, slice_pitch: usize) -> Self {
        let ends = spans[..spans.len() - 1].iter().scan(0, |end, span| {
            *end += span.size;
            Some(*end)
        });
        Self { boundaries: ends.collect(), spans, row_pitch, slice_pitch }
    }

    /// The byte at `position`, and how many of the `wanted` bytes from there are contiguous.
    fn run_at(&self, position: Extent, wanted: usize) -> (*mut u8, usize) {
        let offset = position.slices * self.slice_pitch + position.rows * self.row_pitch + position.bytes;
        let index = self.boundaries.partition_point(|&end| end <= offset);
        let inside = offset - index.checked_sub(1).map_or(0, |previous| self.boundaries[previous]);
        let span = &self.spans[index];
        let size = wanted.min(span.size - inside);
        (span.backing.at(span.offset + inside, size), size)
    }

    /// A hash of the bytes of the box.
    pub(super) fn digest(&self, extent: Extent) -> u64 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for_each_run(extent, 0..extent.volume(), |position, wanted| {
            let (start, size) = self.run_at(position, wanted);
            // SAFETY: `run_at` has checked the run against its backing.
            hasher.update(unsafe { std::slice::from_raw_parts(start, size) });
            size
        });
        hasher.digest()
    }

    fn is_packed(&self, extent: Extent) -> bool {
        (extent.rows == 1 || self.row_pitch == extent.bytes)
            && (extent.slices == 1 || self.slice_pitch == extent.bytes * extent.rows)
    }

    fn host_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.spans.iter().map(|span| {
            let start = span.backing.as_ptr().addr() + span.offset;
            start..start + span.size
        })
    }

    /// Two sparse arrays have too many spans to compare, and count as overlapping.
    fn overlaps(&self, other: &Self) -> bool {
        self.spans.len() * other.spans.len() > SHARE
            || self
                .host_ranges()
                .any(|ours| other.host_ranges().any(|theirs| ours.start < theirs.end && theirs.start < ours.end))
    }
}

pub(super) fn copy(source: &Rows, target: &Rows, extent: Extent) {
    let volume = extent.volume();
    let extent = if source.is_packed(extent) && target.is_packed(extent) { Extent::linear(volume) } else { extent };
    // An overlapping copy is undefined on the card. Within one row it is a `memmove` here.
    let is_apart = volume > SHARE && !source.overlaps(target);
    let streams = is_apart && volume >= STREAM_FROM;
    let ahead = if (1..READ_AHEAD).contains(&extent.bytes) {
        source.row_pitch.wrapping_mul(READ_AHEAD.div_ceil(extent.bytes))
    } else {
        READ_AHEAD
    };
    let copy_part = |part| {
        for_each_run(extent, part, |position, wanted| {
            let (from, size) = source.run_at(position, wanted);
            let (to, size) = target.run_at(position, size);
            // SAFETY: `run_at` has checked both runs against their backings, and streamed runs do not overlap.
            unsafe { if streams { copy_past_cache(from, to, size, ahead) } else { ptr::copy(from, to, size) } };
            size
        });
        if streams {
            finish_streaming();
        }
    };
    if is_apart { share_out(volume, &copy_part) } else { copy_part(0..volume) }
}

/// `word` is the element repeated, and the target is aligned to `element_size`.
pub(super) fn fill(target: &Rows, extent: Extent, word: u32, element_size: usize) {
    let volume = extent.volume();
    let extent = if target.is_packed(extent) { Extent::linear(volume) } else { extent };
    share_out(volume, &|part| {
        for_each_run(extent, part, |position, wanted| {
            let (to, size) = target.run_at(position, wanted);
            // SAFETY: `run_at` has checked the run against its backing.
            unsafe { fill_run(to, size, word, element_size) };
            size
        });
    });
}

fn share_out(volume: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    if volume <= SHARE {
        return work(0..volume);
    }
    let share = |index| work(index * SHARE..volume.min((index + 1) * SHARE));
    Driver::running().executor.for_each(volume.div_ceil(SHARE), &share);
}

/// Walks `part` of a box's bytes. `handle` gets a position and the bytes left in its row, and says how many it took.
fn for_each_run(extent: Extent, part: Range<usize>, mut handle: impl FnMut(Extent, usize) -> usize) {
    let row = part.start / extent.bytes;
    let mut position = Extent::new(part.start % extent.bytes, row % extent.rows, row / extent.rows);
    let mut left = part.len();
    while left > 0 {
        let taken = handle(position, left.min(extent.bytes - position.bytes));
        left -= taken;
        position.bytes += taken;
        if position.bytes == extent.bytes {
            position = match position.rows + 1 {
                rows if rows < extent.rows => Extent::new(0, rows, position.slices),
                _ => Extent::new(0, 0, position.slices + 1),
            };
        }
    }
}

/// # Safety
/// `to` is valid for `size` bytes, a multiple of `element_size`.
unsafe fn fill_run(to: *mut u8, size: usize, word: u32, element_size: usize) {
    let bytes = word.to_le_bytes();
    // SAFETY: every write ends within `size`.
    unsafe {
        if element_size == 1 || bytes == [bytes[0]; 4] {
            return to.write_bytes(bytes[0], size);
        }
        let block = [word; 16];
        let whole = size - size % size_of_val(&block);
        for offset in (0..whole).step_by(size_of_val(&block)) {
            to.add(offset).cast::<[u32; 16]>().write_unaligned(block);
        }
        ptr::copy_nonoverlapping(block.as_ptr().cast(), to.add(whole), size - whole);
    }
}

/// # Safety
/// Both are valid for `size` bytes and do not overlap. [`finish_streaming`] must follow on this thread.
#[cfg(target_arch = "x86_64")]
unsafe fn copy_past_cache(from: *const u8, to: *mut u8, size: usize, ahead: usize) {
    use std::arch::x86_64::{__m128i, _MM_HINT_NTA, _mm_prefetch, _mm_stream_si128};
    const LINE: usize = 64;
    let head = to.align_offset(LINE).min(size);
    let tail = size - (size - head) % LINE;
    // SAFETY: the three parts make up the run, and the middle one is whole, aligned lines of the target.
    unsafe {
        ptr::copy_nonoverlapping(from, to, head);
        for offset in (head..tail).step_by(LINE) {
            _mm_prefetch::<_MM_HINT_NTA>(from.add(offset).wrapping_add(ahead).cast());
            let line = from.add(offset).cast::<[__m128i; 4]>().read_unaligned();
            for (index, quarter) in line.into_iter().enumerate() {
                _mm_stream_si128(to.add(offset).cast::<__m128i>().add(index), quarter);
            }
        }
        ptr::copy_nonoverlapping(from.add(tail), to.add(tail), size - tail);
    }
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn copy_past_cache(from: *const u8, to: *mut u8, size: usize, _ahead: usize) {
    // SAFETY: the caller's promise.
    unsafe { ptr::copy_nonoverlapping(from, to, size) }
}

fn finish_streaming() {
    // SAFETY: a fence has no precondition.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
