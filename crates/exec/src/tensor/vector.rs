//! Products of 8-bit, 16-bit and tf32 factors in AVX2, with the bits of [`MatrixOp::evaluate`].
//!
//! A vector holds one row of a tile of sums, with its columns in the order 0, 2, 4, 6, 1, 3, 5, 7, which is how two
//! registers of a fragment hold them. A product costs five operations: one for the largest exponent, on pairs of 16-bit
//! numbers; two exact multiplications; a conversion, which cuts it off; and an integer addition.
//!
//! Infinities, NaNs and the ends of the exponent range are only noticed. Their tiles are left to the caller.

use std::arch::x86_64::*;
use std::cell::RefCell;

use bytemuck::cast;
use cardless_ptx::ir::MatrixOp;
use cardless_ptx::ir::matrix::{Element, Method};
use cardless_ptx::ir::rare::Format;

use super::{Factor, Plan, Register};

/// Rows that are summed together, to share their loads.
const ROWS: usize = 4;
/// The exponent of a product has two biases.
const BIAS: i32 = 2 * 127;
/// With a largest exponent in here, every scale is a normal number and every product that counts is exact.
const EXPONENTS: [i32; 2] = [BIAS - 100, BIAS + 120];
/// A sum that has wrapped around looks at least this large.
const SUSPECT_SUM: u32 = (1 << 31) - (1 << 26);

/// Eight pairs of neighbouring elements.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Pairs {
    /// Two 16-bit numbers: the elements themselves if they are integers, or else their biased exponents, of which that
    /// of a zero is far below zero.
    keys: [i32; 8],
    values: [[f32; 8]; 2],
}

/// One pair from each word of a tile. For the columns, `tile[word]` has the lines side by side.
type Tile = [Pairs; 4];

/// The most tiles of pairs along a line: 64 bytes.
const DEEPEST: usize = 8;

/// Too large to clear for every product.
struct Room {
    rows: [Tile; 2 * DEEPEST],
    columns: [Tile; DEEPEST],
    results: [[[__m256; ROWS]; 2]; 4],
}

thread_local! {
    // SAFETY: a room is nothing but numbers.
    static ROOM: RefCell<Box<Room>> = RefCell::new(Box::new(unsafe { std::mem::zeroed() }));
}

/// Adds `rows × columns` to `sums`. Returns a bit for each group of eight columns that it left as it was.
#[target_feature(enable = "avx2,f16c")]
pub(super) fn multiply(
    plan: &Plan,
    tiles_per_block: usize,
    rows: &[Register],
    columns: &[Register],
    sums: &mut [Register],
) -> u32 {
    ROOM.with_borrow_mut(|room| multiply_in(room, plan, tiles_per_block, [rows, columns], sums))
}

#[target_feature(enable = "avx2,f16c")]
fn multiply_in(
    room: &mut Room,
    plan: &Plan,
    tiles_per_block: usize,
    factors: [&[Register]; 2],
    sums: &mut [Register],
) -> u32 {
    let Plan { op, rows, columns, .. } = *plan;
    let (depth, registers) = (rows.steps << usize::from(op.a.bits() == 8), if op.d.bits() == 16 { 1 } else { 2 });
    let (a, b, results, mut left) = (&mut room.rows, &mut room.columns[..depth], &mut room.results, 0);
    for group in 0..rows.groups {
        if !decode::<false>(op.method, rows, factors[0], group, &mut a[group * depth..][..depth]) {
            return u32::MAX;
        }
    }
    for group in 0..factors[1].len() >> columns.steps.ilog2() {
        let is_finite = decode::<true>(op.method, columns, factors[1], group, b);
        let mut unit = Unit::new(op, tiles_per_block);
        let place = |tile: usize| (group * rows.groups + tile) * registers;
        for (tile, results) in results[..rows.groups].iter_mut().enumerate() {
            let (a, addends) = (&a[tile * depth..][..depth], &sums[place(tile)..][..registers]);
            for (half, result) in results.iter_mut().enumerate() {
                *result = unit.multiply(a, b, half, load(addends, half));
            }
        }
        if !(is_finite && unit.stayed_in_range()) {
            left |= 1 << group;
            continue;
        }
        for (tile, results) in results[..rows.groups].iter().enumerate() {
            for (half, &result) in results.iter().enumerate() {
                store(result, &mut sums[place(tile)..][..registers], half);
            }
        }
    }
    left
}

/// Decodes eight lines: for bytes, the first pair of every word and then the second. Returns whether every element is
/// finite.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn decode<const COLUMNS: bool>(
    method: Method,
    factor: Factor,
    registers: &[Register],
    group: usize,
    tiles: &mut [Tile],
) -> bool {
    let (element, words) = (factor.element, _mm256_set1_epi16);
    let least = words(127 + method.least_exponent(element) as i16);
    let mut largest = _mm256_setzero_si256();
    for (index, tile) in tiles.iter_mut().enumerate() {
        let mut vectors: [__m256i; 4] = cast(registers[factor.register(group, index & (factor.steps - 1))]);
        if COLUMNS {
            vectors = transposed(vectors);
        }
        if element.bits() == 8 {
            // Each byte of the pair goes to the top of a 16-bit number.
            let first = if index < factor.steps { 0x0180_0080 } else { 0x0380_0280 };
            let order = cast([0, 4, 8, 12, 0, 4, 8, 12].map(|word: u32| first + word * 0x0100_0100));
            vectors.iter_mut().for_each(|vector| *vector = _mm256_shuffle_epi8(*vector, order));
        }
        match element {
            Element::Signed(_) => fill(tile, vectors, |pairs, bytes| pairs.keys = cast(_mm256_srai_epi16(bytes, 8))),
            Element::Unsigned(_) => fill(tile, vectors, |pairs, bytes| pairs.keys = cast(_mm256_srli_epi16(bytes, 8))),
            Element::Float(_) | Element::Tf32 => {
                widen(element, vectors, tile);
                for pairs in tile {
                    let magnitudes = _mm256_and_si256(cast(pairs.keys), words(i16::MAX));
                    largest = _mm256_max_epi16(largest, magnitudes);
                    let zeros = _mm256_slli_epi16(_mm256_cmpeq_epi16(magnitudes, words(0)), 11);
                    pairs.keys =
                        cast(_mm256_or_si256(_mm256_max_epi16(_mm256_srli_epi16(magnitudes, 7), least), zeros));
                }
            }
        }
    }
    // The NaN of e4m3 is widened to 480.
    let limit = if element == Element::Float(Format::E4M3) { 448.0 } else { f32::MAX };
    _mm256_movemask_epi8(_mm256_cmpgt_epi16(largest, words((limit.to_bits() >> 16) as i16))) == 0
}

#[inline(always)]
fn fill(tile: &mut Tile, vectors: [__m256i; 4], set: impl Fn(&mut Pairs, __m256i)) {
    for at in 0..4 {
        set(&mut tile[at], vectors[at]);
    }
}

/// Makes singles of the floats in each word, and keys of the upper halves of those. Tf32 has a zero for its second.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn widen(element: Element, vectors: [__m256i; 4], tile: &mut Tile) {
    let masked = |words, mask: u32| _mm256_and_si256(words, _mm256_set1_epi32(mask as i32));
    let from_halves = |halves| {
        let apart = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(halves, cast([EVEN_THEN_ODD; 2])), 0b11_01_10_00);
        [_mm256_cvtph_ps(_mm256_castsi256_si128(apart)), _mm256_cvtph_ps(_mm256_extracti128_si256(apart, 1))]
    };
    let of_singles = |[even, odd]: [__m256; 2]| {
        let keys = _mm256_blend_epi16(_mm256_srli_epi32(cast(even), 16), cast(odd), 0b1010_1010);
        Pairs { keys: cast(keys), values: cast([even, odd]) }
    };
    match element {
        Element::Float(Format::BF16) => fill(tile, vectors, |pairs, words| {
            let values = [_mm256_slli_epi32(words, 16), masked(words, 0xffff_0000)];
            *pairs = Pairs { keys: cast(words), values: cast(values) };
        }),
        Element::Tf32 => fill(tile, vectors, |pairs, words| {
            // The lowest bits join the upper half, so that only a zero looks like one.
            let keys = _mm256_or_si256(_mm256_srli_epi32(words, 16), masked(_mm256_srli_epi32(words, 13), 7));
            *pairs = Pairs { keys: cast(keys), values: [cast(masked(words, 0xffff_e000)), [0.0; 8]] };
        }),
        Element::Float(Format::E4M3) => fill(tile, vectors, |pairs, words| {
            let ([even, odd], rebias) =
                (from_halves(masked(_mm256_srai_epi16(words, 1), 0xbfff_bfff)), _mm256_set1_ps(256.0));
            *pairs = of_singles([_mm256_mul_ps(even, rebias), _mm256_mul_ps(odd, rebias)]);
        }),
        _ => fill(tile, vectors, |pairs, words| *pairs = of_singles(from_halves(words))),
    }
}

const EVEN_THEN_ODD: [u8; 16] = [0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15];

/// From two lines in each vector to one word of every line.
#[inline]
#[target_feature(enable = "avx2")]
fn transposed([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    let (low, high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
    let (next_low, next_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
    [
        _mm256_unpacklo_epi64(low, next_low),
        _mm256_unpackhi_epi64(low, next_low),
        _mm256_unpacklo_epi64(high, next_high),
        _mm256_unpackhi_epi64(high, next_high),
    ]
}

/// The upper or lower rows of a tile of sums, which is one register of halves or two of words.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn load(tile: &[Register], half: usize) -> [__m256; ROWS] {
    let mut rows = [_mm256_setzero_ps(); ROWS];
    for (row, vector) in rows.iter_mut().enumerate() {
        let line = |register: &Register| -> __m128i { cast(register.as_chunks::<4>().0[half * ROWS + row]) };
        *vector = match tile {
            [even, odd] => cast(_mm256_set_m128i(line(odd), line(even))),
            _ => _mm256_cvtph_ps(_mm_shuffle_epi8(line(&tile[0]), cast(EVEN_THEN_ODD))),
        };
    }
    rows
}

#[inline]
#[target_feature(enable = "avx2,f16c")]
fn store(rows: [__m256; ROWS], tile: &mut [Register], half: usize) {
    for (row, vector) in rows.into_iter().enumerate() {
        let put = |register: &mut Register, line| register.as_chunks_mut::<4>().0[half * ROWS + row] = line;
        if let [even, odd] = tile {
            put(even, cast(_mm256_castps256_ps128(vector)));
            put(odd, cast(_mm256_extractf128_ps(vector, 1)));
        } else {
            let halves = _mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT);
            put(&mut tile[0], cast(_mm_unpacklo_epi16(halves, _mm_srli_si128(halves, 8))));
        }
    }
}

/// How one instruction sums, and the extremes that its sums have met.
struct Unit {
    op: MatrixOp,
    tiles_per_block: usize,
    exponents: [__m256i; 2],
    largest_sum: __m256i,
}

impl Unit {
    #[target_feature(enable = "avx2")]
    fn new(op: MatrixOp, tiles_per_block: usize) -> Self {
        Self { op, tiles_per_block, exponents: [_mm256_set1_epi32(BIAS); 2], largest_sum: _mm256_setzero_si256() }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn stayed_in_range(&self) -> bool {
        let too_low = _mm256_cmpgt_epi32(_mm256_set1_epi32(EXPONENTS[0]), self.exponents[0]);
        let too_high = _mm256_cmpgt_epi32(self.exponents[1], _mm256_set1_epi32(EXPONENTS[1]));
        let suspect = _mm256_set1_epi32(SUSPECT_SUM as i32);
        let wrapped = _mm256_cmpeq_epi32(_mm256_min_epu32(self.largest_sum, suspect), suspect);
        _mm256_movemask_epi8(_mm256_or_si256(_mm256_or_si256(too_low, too_high), wrapped)) == 0
    }

    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    fn multiply(&mut self, a: &[Tile], b: &[Tile], half: usize, addends: [__m256; ROWS]) -> [__m256; ROWS] {
        if let Method::Integer { saturate } = self.op.method {
            return add_integers(a, b, half, addends, saturate);
        }
        let adds_last = self.op.method == Method::InterleavedPairs;
        let mut sums = if adds_last { [_mm256_setzero_ps(); ROWS] } else { addends };
        let mut start = 0;
        while start < b.len() {
            let end = b.len().min(start + self.tiles_per_block);
            let (a, b) = (&a[start..end], &b[start..end]);
            start = end;
            sums = match self.op.a {
                Element::Tf32 => self.add_block::<1>(a, b, half, sums),
                _ => self.add_block::<2>(a, b, half, sums),
            };
        }
        for (sum, addend) in sums.iter_mut().zip(addends).filter(|_| adds_last) {
            *sum = _mm256_add_ps(*sum, addend);
            self.largest_sum = _mm256_or_si256(self.largest_sum, cast(_mm256_cmp_ps(*sum, *sum, _CMP_UNORD_Q)));
        }
        sums
    }

    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    fn add_block<const VALUES: usize>(
        &mut self,
        a: &[Tile],
        b: &[Tile],
        half: usize,
        mut sums: [__m256; ROWS],
    ) -> [__m256; ROWS] {
        let words = _mm256_set1_epi32;
        let (kept, in_halves) = (self.op.method.kept_bits(), self.op.d.bits() == 16);
        let mut largest = [_mm256_set1_epi16(i16::MIN); ROWS];
        for_each_pair(a, b, half, |row, a, lane, b| {
            largest[row] = _mm256_max_epi16(largest[row], _mm256_add_epi16(words(a.keys[lane]), cast(b.keys)));
        });

        let (mut scales, mut totals) = ([_mm256_setzero_ps(); ROWS], [words(0); ROWS]);
        for row in 0..ROWS {
            let of_products =
                _mm256_srai_epi32(_mm256_max_epi16(largest[row], _mm256_slli_epi32(largest[row], 16)), 16);
            let magnitude = _mm256_slli_epi32(cast(sums[row]), 1);
            let of_addend = _mm256_add_epi32(_mm256_srli_epi32(magnitude, 24), words(127));
            let of_addend = _mm256_max_epi32(of_addend, words(if in_halves { BIAS - 14 } else { 0 }));
            let exponent =
                _mm256_max_epi32(of_products, _mm256_or_si256(of_addend, _mm256_cmpeq_epi32(magnitude, words(0))));
            // Where every term is zero, any exponent will do.
            let exponent: __m256i = cast(_mm256_blendv_ps(cast(exponent), cast(words(BIAS)), cast(exponent)));
            self.exponents =
                [_mm256_min_epi32(self.exponents[0], exponent), _mm256_max_epi32(self.exponents[1], exponent)];
            scales[row] = cast(_mm256_slli_epi32(_mm256_sub_epi32(words(BIAS + 127 + kept), exponent), 23));
            totals[row] = _mm256_cvttps_epi32(_mm256_mul_ps(sums[row], scales[row]));
        }
        for_each_pair(a, b, half, |row, a, lane, b| {
            for value in 0..VALUES {
                let product = _mm256_mul_ps(_mm256_set1_ps(a.values[value][lane]), cast(b.values[value]));
                totals[row] = _mm256_add_epi32(totals[row], _mm256_cvttps_epi32(_mm256_mul_ps(product, scales[row])));
            }
        });

        for row in 0..ROWS {
            let magnitude = _mm256_abs_epi32(totals[row]);
            self.largest_sum = _mm256_max_epu32(self.largest_sum, magnitude);
            // Without its 25th bit, a number rounds toward zero.
            let cut = _mm256_cvtepi32_ps(_mm256_andnot_si256(_mm256_srli_epi32(magnitude, 24), magnitude));
            let unit = _mm256_sub_epi32(words(254 << 23), cast(scales[row]));
            let unit = cast(_mm256_or_si256(unit, _mm256_and_si256(totals[row], words(i32::MIN))));
            sums[row] = if in_halves {
                let lost = _mm256_min_epu32(_mm256_sub_epi32(magnitude, _mm256_cvttps_epi32(cut)), words(1));
                let sum = _mm256_mul_ps(_mm256_or_ps(cut, cast(lost)), unit);
                _mm256_add_ps(_mm256_cvtph_ps(_mm256_cvtps_ph(sum, _MM_FROUND_TO_NEAREST_INT)), _mm256_setzero_ps())
            } else {
                _mm256_mul_ps(_mm256_and_ps(cut, cast(words(-1 << (23 - kept).max(0)))), unit)
            };
        }
        sums
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn add_integers(a: &[Tile], b: &[Tile], half: usize, mut sums: [__m256; ROWS], saturate: bool) -> [__m256; ROWS] {
    let mut totals = [_mm256_setzero_si256(); ROWS];
    for_each_pair(a, b, half, |row, a, lane, b| {
        totals[row] = _mm256_add_epi32(totals[row], _mm256_madd_epi16(_mm256_set1_epi32(a.keys[lane]), cast(b.keys)));
    });
    for (sum, total) in sums.iter_mut().zip(totals) {
        let mut addend = cast(*sum);
        if saturate {
            let room = |bound, part| _mm256_sub_epi32(_mm256_set1_epi32(bound), part);
            addend = _mm256_min_epi32(addend, room(i32::MAX, _mm256_max_epi32(total, _mm256_setzero_si256())));
            addend = _mm256_max_epi32(addend, room(i32::MIN, _mm256_min_epi32(total, _mm256_setzero_si256())));
        }
        *sum = cast(_mm256_add_epi32(addend, total));
    }
    sums
}

/// Calls `visit` with a row, the pairs and the lane that hold one of its pairs, and the columns' pairs that meet it.
#[inline(always)]
fn for_each_pair(a: &[Tile], b: &[Tile], half: usize, mut visit: impl FnMut(usize, &Pairs, usize, &Pairs)) {
    for (a, b) in a.iter().zip(b) {
        let a = &a.as_chunks::<2>().0[half];
        for (word, b) in b.iter().enumerate() {
            for row in 0..ROWS {
                visit(row, &a[row / 2], row % 2 * 4 + word, b);
            }
        }
    }
}
