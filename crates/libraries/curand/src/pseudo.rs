//! The order of pseudorandom outputs. The card keeps one sequence for each of its threads, and deals draws out to them
//! in turn. A later call begins with the thread after the last, and finds each sequence where the one before left it.

use crate::engine::{Engine, Mrg32k3a, Xorwow, philox};
use crate::variate::{Request, Source};

pub(crate) const XORWOW_THREADS: usize = 4096;
pub(crate) const MRG_THREADS: usize = 81_920;
/// Each of Philox's 65,536 threads has four turns in a row, one for each word of a block.
pub(crate) const PHILOX_TURNS: usize = 4 << 16;

impl Source for Xorwow {
    fn bits(&mut self) -> u32 {
        self.next()
    }
}

impl Source for Mrg32k3a {
    fn bits(&mut self) -> u32 {
        const TO_32_BITS: f64 = 1.000_000_048_662;
        (f64::from(self.next()) * TO_32_BITS) as u32
    }

    fn single(&mut self) -> f32 {
        self.double() as f32
    }

    fn double(&mut self) -> f64 {
        f64::from(self.next()) * 2.328_306_549_837_829e-10
    }

    fn angle(&mut self) -> f32 {
        self.single() * std::f32::consts::TAU
    }
}

/// The two blocks that a thread of Philox may need for its four turns.
struct Words(std::array::IntoIter<u32, 8>);

impl Source for Words {
    fn bits(&mut self) -> u32 {
        self.0.next().unwrap_or(0)
    }
}

pub(crate) enum Threads {
    Xorwow(Vec<Xorwow>),
    Mrg(Vec<Mrg32k3a>),
    /// The seed, and the block that each thread has come to.
    Philox(u64, Vec<u64>),
}

/// `count` sequences, as they are after `offset` draws of one output each.
pub(crate) fn sequences<E: Engine>(seed: u64, offset: u64, count: usize) -> Vec<E> {
    let mut first = E::seeded(seed);
    first.skip(offset / count as u64);
    let mut sequences: Vec<_> =
        std::iter::successors(Some(first), |before| Some(before.neighbour())).take(count).collect();
    sequences[..offset as usize % count].iter_mut().for_each(|sequence| _ = sequence.next());
    sequences
}

impl Threads {
    pub fn philox(seed: u64, offset: u64) -> Self {
        let (rounds, turn) = (offset / PHILOX_TURNS as u64, offset as usize % PHILOX_TURNS);
        Self::Philox(seed, (0..PHILOX_TURNS / 4).map(|thread| rounds + u64::from(thread < turn / 4)).collect())
    }

    /// Gives the bits of `count` outputs to `emit`, beginning with turn `first`.
    pub fn generate(&mut self, request: Request, first: u64, count: usize, emit: &mut dyn FnMut(u64)) {
        fn deal(sequences: &mut [impl Source], request: Request, first: u64, count: usize, emit: &mut dyn FnMut(u64)) {
            let (threads, outputs) = (sequences.len(), request.outputs());
            for thread in (0..threads).cycle().skip(first as usize % threads).take(count / outputs) {
                request.draw(&mut sequences[thread])[..outputs].iter().for_each(|&output| emit(output));
            }
        }
        let (seed, blocks) = match self {
            Self::Xorwow(sequences) => return deal(sequences, request, first, count, emit),
            Self::Mrg(sequences) => return deal(sequences, request, first, count, emit),
            Self::Philox(seed, blocks) => (*seed, blocks),
        };
        let (start, outputs) = (first as usize % PHILOX_TURNS, request.outputs());
        for visit in start / 4..(start + count).div_ceil(4) {
            let thread = visit % blocks.len();
            let block = |ahead| philox(seed, thread as u64, blocks[thread] + ahead);
            let words = [block(0), if request.is_wide { block(1) } else { [0; 4] }];
            let mut words = Words(bytemuck::cast::<_, [u32; 8]>(words).into_iter());
            let drawn = (0..4 / outputs).flat_map(|_| request.draw(&mut words).into_iter().take(outputs));
            (4 * visit..)
                .zip(drawn)
                .filter(|(turn, _)| (start..start + count).contains(turn))
                .for_each(|(_, output)| emit(output));
            if 4 * (visit + 1) <= start + count {
                blocks[thread] += 1 + u64::from(request.is_wide);
            }
        }
    }
}
