//! The three pseudorandom recurrences, each with cuRAND's seeding and a way to skip ahead.

use std::sync::LazyLock;

/// One of many sequences that lie far apart on an engine's cycle.
pub(crate) trait Engine: Copy {
    fn seeded(seed: u64) -> Self;
    fn next(&mut self) -> u32;
    fn skip(&mut self, outputs: u64);
    /// The same place in the next sequence.
    fn neighbour(self) -> Self;
}

/// Marsaglia's xorshift, added to a counter. Its sequences are 2^67 apart.
#[derive(Clone, Copy)]
pub(crate) struct Xorwow {
    words: [u32; 5],
    counter: u32,
}

/// A linear map of the 160 bits of state, as the image of each bit.
type BitMatrix = [[u32; 5]; 160];

fn xorshift([oldest, a, b, c, newest]: [u32; 5]) -> [u32; 5] {
    let t = oldest ^ oldest >> 2;
    [a, b, c, newest, newest ^ newest << 4 ^ t ^ t << 1]
}

fn mapped(matrix: &BitMatrix, words: [u32; 5]) -> [u32; 5] {
    let images = matrix.iter().enumerate().filter(|(bit, _)| words[bit / 32] >> (bit % 32) & 1 == 1);
    images.fold([0; 5], |[a, b, c, d, e], (_, [f, g, h, i, j])| [a ^ f, b ^ g, c ^ h, d ^ i, e ^ j])
}

/// The maps of 2^k steps, for k up to 67.
static XORSHIFT_JUMPS: LazyLock<Vec<BitMatrix>> = LazyLock::new(|| {
    let unit = |bit: usize| std::array::from_fn(|word| u32::from(word == bit / 32) << (bit % 32));
    let step = std::array::from_fn(|bit| xorshift(unit(bit)));
    std::iter::successors(Some(step), |matrix: &BitMatrix| Some(matrix.map(|image| mapped(matrix, image))))
        .take(68)
        .collect()
});

impl Xorwow {
    const INCREMENT: u32 = 362_437;
}

impl Engine for Xorwow {
    fn seeded(seed: u64) -> Self {
        let low = (seed as u32 ^ 0xaad2_6b49).wrapping_mul(1_099_087_573);
        let high = ((seed >> 32) as u32 ^ 0xf7dc_efdd).wrapping_mul(2_591_861_531);
        let words = [
            low.wrapping_add(123_456_789),
            low ^ 362_436_069,
            high.wrapping_add(521_288_629),
            high ^ 88_675_123,
            low.wrapping_add(5_783_321),
        ];
        Self { words, counter: low.wrapping_add(high).wrapping_add(6_615_241) }
    }

    fn next(&mut self) -> u32 {
        (self.words, self.counter) = (xorshift(self.words), self.counter.wrapping_add(Self::INCREMENT));
        self.words[4].wrapping_add(self.counter)
    }

    fn skip(&mut self, outputs: u64) {
        (0..64)
            .filter(|bit| outputs >> bit & 1 == 1)
            .for_each(|bit| self.words = mapped(&XORSHIFT_JUMPS[bit], self.words));
        self.counter = self.counter.wrapping_add(Self::INCREMENT.wrapping_mul(outputs as u32));
    }

    fn neighbour(self) -> Self {
        Self { words: mapped(&XORSHIFT_JUMPS[67], self.words), ..self }
    }
}

/// L'Ecuyer's combination of two recurrences of order three. Its sequences are 2^76 apart.
#[derive(Clone, Copy)]
pub(crate) struct Mrg32k3a([[u64; 3]; 2]);

const MODULI: [u64; 2] = [4_294_967_087, 4_294_944_443];
/// The weights of each recurrence's last three values, oldest first.
const WEIGHTS: [[u64; 3]; 2] = [[MODULI[0] - 810_728, 1_403_580, 0], [MODULI[1] - 1_370_589, 0, 527_612]];

#[inline]
fn modular_dot(a: [u64; 3], b: [u64; 3], modulus: u64) -> u64 {
    (a[0] * b[0] % modulus + a[1] * b[1] % modulus + a[2] * b[2] % modulus) % modulus
}

/// The matrices of 2^k steps of each recurrence, for k up to 76.
static MRG_JUMPS: LazyLock<Vec<[[[u64; 3]; 3]; 2]>> = LazyLock::new(|| {
    let square =
        |m: [[u64; 3]; 3], modulus| m.map(|row| [0, 1, 2].map(|j| modular_dot(row, m.map(|row| row[j]), modulus)));
    let step = WEIGHTS.map(|weights| [[0, 1, 0], [0, 0, 1], weights]);
    std::iter::successors(Some(step), |jump| Some([0, 1].map(|part| square(jump[part], MODULI[part]))))
        .take(77)
        .collect()
});

impl Mrg32k3a {
    fn jumped(self, exponent: usize) -> Self {
        Self([0, 1].map(|part| MRG_JUMPS[exponent][part].map(|row| modular_dot(row, self.0[part], MODULI[part]))))
    }
}

impl Engine for Mrg32k3a {
    fn seeded(seed: u64) -> Self {
        let [a, b] = if seed == 0 { [1, 1] } else { [(seed ^ 0x5555_5555) & 0xffff_ffff, seed >> 32 ^ 0xaaaa_aaaa] };
        Self([[a, b, a].map(|factor| 12_345 * factor % MODULI[0]), [b, a, b].map(|factor| 12_345 * factor % MODULI[1])])
    }

    /// From 1 to the first modulus.
    fn next(&mut self) -> u32 {
        let [first, second] = [0, 1].map(|part| modular_dot(WEIGHTS[part], self.0[part], MODULI[part]));
        self.0 = [[self.0[0][1], self.0[0][2], first], [self.0[1][1], self.0[1][2], second]];
        (if first > second { first - second } else { first + MODULI[0] - second }) as u32
    }

    fn skip(&mut self, outputs: u64) {
        (0..64).filter(|bit| outputs >> bit & 1 == 1).for_each(|bit| *self = self.jumped(bit));
    }

    fn neighbour(self) -> Self {
        self.jumped(76)
    }
}

/// The ten rounds of Salmon, Moraes, Dror and Shaw's Philox 4x32, on block `block` of sequence `sequence`.
pub(crate) fn philox(seed: u64, sequence: u64, block: u64) -> [u32; 4] {
    let halves = |word: u64| [word as u32, (word >> 32) as u32];
    let (mut key, [mut a, mut b], [mut c, mut d]) = (halves(seed), halves(block), halves(sequence));
    for _ in 0..10 {
        let ([low_a, high_a], [low_c, high_c]) =
            (halves(u64::from(a) * 0xd251_1f53), halves(u64::from(c) * 0xcd9e_8d57));
        [a, b, c, d] = [high_c ^ b ^ key[0], low_c, high_a ^ d ^ key[1], low_a];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    [a, b, c, d]
}
