//! Sobol's quasirandom sequences, from Joe and Kuo's direction numbers (see `../joe-kuo/README.md`).

use std::sync::LazyLock;

use crate::variate::{self, Distribution, Request, lower_quantile, poisson};

pub(crate) const MAX_DIMENSIONS: usize = 20_000;

/// The 64 direction numbers of each dimension, as fractions of 2^64.
pub(crate) static DIRECTIONS: LazyLock<Vec<[u64; 64]>> = LazyLock::new(|| {
    let packed = include_bytes!("../joe-kuo/directions.bin");
    let mut bits = packed.iter().flat_map(|byte| (0..8).rev().map(move |bit| u64::from(byte >> bit & 1)));
    let mut take = |count: usize| bits.by_ref().take(count).fold(0, |number, bit| number << 1 | bit);
    let dimension = |_| {
        let degree = take(5) as usize;
        let (coefficients, mut numbers) = (take(degree - 1), [0; 64]);
        for i in 0..64 {
            numbers[i] = match i.checked_sub(degree) {
                None => (take(i) << 1 | 1) << (63 - i),
                Some(oldest) => (1..degree)
                    .filter(|k| coefficients >> (degree - 1 - k) & 1 == 1)
                    .fold(numbers[oldest] ^ numbers[oldest] >> degree, |number, k| number ^ numbers[i - k]),
            };
        }
        numbers
    };
    [std::array::from_fn(|i| 1 << (63 - i))].into_iter().chain((1..MAX_DIMENSIONS).map(dimension)).collect()
});

/// Gives `emit` the bits of `points` outputs of each dimension in turn, beginning with point `first`.
pub(crate) fn generate(
    request: Request,
    has_64_bits: bool,
    dimensions: usize,
    first: u64,
    points: usize,
    emit: &mut dyn FnMut(u64),
) {
    let period = if has_64_bits { u64::MAX } else { u32::MAX.into() };
    for numbers in &DIRECTIONS[..dimensions] {
        let (mut code, mut fraction) = (0, 0);
        for index in (0..points as u64).map(|point| first.wrapping_add(point) & period) {
            // Each point is the sum of the numbers that its index's Gray code picks.
            while code != index ^ index >> 1 {
                let bit = (code ^ index ^ index >> 1).trailing_zeros();
                (code, fraction) = (code ^ 1 << bit, fraction ^ numbers[bit as usize]);
            }
            emit(output(request, has_64_bits, fraction));
        }
    }
}

fn output(request: Request, has_64_bits: bool, fraction: u64) -> u64 {
    let uniform = |fraction: u64| match (request.is_wide, has_64_bits) {
        (false, _) => variate::single((fraction >> 32) as u32).into(),
        (true, false) => ((fraction >> 32) as f64 + 1.0) * 2f64.powi(-32),
        (true, true) => variate::double(fraction >> 11),
    };
    match request.distribution {
        Distribution::Bits => fraction >> if has_64_bits { 0 } else { 32 },
        Distribution::Uniform if request.is_wide => uniform(fraction).to_bits(),
        Distribution::Uniform => (uniform(fraction) as f32).to_bits().into(),
        Distribution::Poisson(mean) => poisson(mean, uniform(fraction)),
        Distribution::Normal { .. } => {
            let (is_upper, bits) = (fraction >> 63 == 1, if has_64_bits && request.is_wide { 53 } else { 32 });
            let tail = if is_upper { !fraction } else { fraction } >> (64 - bits);
            request.shifted(lower_quantile((tail as f64 + 0.5) * 2f64.powi(-bits)) * if is_upper { -1.0 } else { 1.0 })
        }
    }
}
