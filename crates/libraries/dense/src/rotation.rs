//! What the iterations for eigenvalues and singular values share.

use std::ops::RangeInclusive;

use crate::{Matrix, Number};

/// Iterations for each value, after which they count as not converging. About two are usual.
pub(crate) const PATIENCE: usize = 60;

/// The cosine and sine of the rotation that takes `[x, y]` to `[r, 0]`, and `r`.
pub(crate) fn givens(x: f64, y: f64) -> (f64, f64, f64) {
    let r = x.hypot(y).copysign(x);
    if r == 0.0 { (1.0, 0.0, 0.0) } else { (x / r, y / r, r) }
}

/// The eigenvalue of `[[a, b], [b, d]]` that is nearer to `d`.
pub(crate) fn wilkinson_shift(a: f64, b: f64, d: f64) -> f64 {
    let half_gap = (a - d) / 2.0;
    if b == 0.0 { d } else { d - b * (b / (half_gap + half_gap.hypot(b).copysign(half_gap))) }
}

/// The last block of a diagonal `d` that `e` still couples, up to `end`. Couplings that are negligible become zero.
pub(crate) fn coupled_block(d: &[f64], e: &mut [f64], end: usize) -> Option<RangeInclusive<usize>> {
    let mut is_coupled = |k: usize| {
        if e[k].abs() <= f64::EPSILON * (d[k].abs() + d[k + 1].abs()).max(f64::EPSILON) {
            e[k] = 0.0;
        }
        e[k] != 0.0
    };
    let last = (1..=end).rfind(|&k| is_coupled(k - 1))?;
    Some((1..last).rfind(|&k| !is_coupled(k - 1)).unwrap_or(0)..=last)
}

impl<T: Number> Matrix<T> {
    /// Rotates two columns. A matrix without rows stands for vectors that are not wanted.
    pub(crate) fn rotate(&mut self, first: usize, second: usize, c: f64, s: f64) {
        if self.rows() > 0 {
            let [x, y] = self.two_cols(first, second);
            x.iter_mut().zip(y).for_each(|(x, y)| (*x, *y) = (x.scaled(c) + y.scaled(s), y.scaled(c) - x.scaled(s)));
        }
    }

    /// Divides by a power of two near the largest element, which it gives, so that no square overflows.
    pub(crate) fn normalise(&mut self) -> f64 {
        let largest = self.values().iter().map(|value| value.modulus()).fold(0.0, f64::max);
        let unit = if largest.is_normal() { largest.log2().floor().min(1023.0).exp2() } else { 1.0 };
        self.update(|_, _, value| T::of(value.wide() / unit));
        unit
    }

    pub(crate) fn with_columns(&self, order: &[usize]) -> Self {
        Self::from_fn(self.rows(), order.len(), |i, j| self[(i, order[j])])
    }
}

/// The places of `values`, from that of the least to that of the greatest.
pub(crate) fn ascending(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}
