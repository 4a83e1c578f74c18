//! Eigenvalues and right eigenvectors of any square matrix, by Francis's double steps.
//!
//! The work is in complex numbers, but a step on a real matrix stays real. So, as in LAPACK, its eigenvalues come out
//! exactly real or in exactly conjugate pairs, the one with the positive imaginary part first.

use crate::householder::{reflect, reflect_rows, reflector};
use crate::rotation::PATIENCE;
use crate::{C64, Matrix, Number, Workers, vector};

/// `z t zᴴ`, on its way to a triangular `t`. `z` has no rows if vectors are not wanted.
struct Schur {
    t: Matrix<C64>,
    z: Matrix<C64>,
}

/// The eigenvalues and, if wanted, their vectors, each of length 1 and with its largest component real.
///
/// Gives `None` if `a` is not finite, or the iteration does not converge.
pub fn general_eigen(
    workers: &dyn Workers,
    mut a: Matrix<C64>,
    wants_vectors: bool,
) -> Option<(Vec<C64>, Matrix<C64>)> {
    let (n, is_real) = (a.rows(), a.values().iter().all(|value| value.im == 0.0));
    a.is_finite().then_some(())?;
    let scales = balance(&mut a);
    let unit = a.normalise();
    let mut schur = Schur { t: a, z: Matrix::identity(if wants_vectors { n } else { 0 }, n) };
    for k in 1..n.saturating_sub(1) {
        schur.clear_below(k, n, n);
    }
    schur.triangularise(is_real)?;
    let values = (0..n).map(|k| schur.t[(k, k)] * unit).collect();
    if !wants_vectors {
        return Some((values, schur.z));
    }
    let mut vectors = schur.z.times(workers, &triangular_vectors(&schur.t));
    vectors.update(|i, _, value| value * scales[i]);
    for k in 0..n {
        let column = vectors.col_mut(k);
        let is_real = is_real && schur.t[(k, k)].im == 0.0;
        column.iter_mut().filter(|_| is_real).for_each(|value| value.im = 0.0);
        let largest = (0..n).fold(0, |best, i| if column[i].norm() > column[best].norm() { i } else { best });
        let phase = if is_real { C64::ONE } else { column[largest].conj() / column[largest].norm() };
        vector::scale(phase / vector::norm(column), column);
        column[largest].im = 0.0;
    }
    Some((values, vectors))
}

/// Scales rows and columns by powers of two, which it gives, until each row is about as long as its column.
fn balance(a: &mut Matrix<C64>) -> Vec<f64> {
    let (n, mut is_settled) = (a.rows(), false);
    let mut scales = vec![1.0; n];
    while !std::mem::replace(&mut is_settled, true) {
        for k in 0..n {
            let (column, row) = (vector::norm(a.col(k)), vector::norm(a.block(k..k + 1, 0..n).values()));
            let factor = ((row / column).log2() / 2.0).round().exp2();
            if (factor * scales[k]).log2().abs() < 400.0 && column * factor + row / factor < 0.95 * (column + row) {
                (0..n)
                    .filter(|&other| other != k)
                    .for_each(|i| (a[(i, k)], a[(k, i)]) = (a[(i, k)] * factor, a[(k, i)] / factor));
                (scales[k], is_settled) = (scales[k] * factor, false);
            }
        }
    }
    scales
}

impl Schur {
    /// The similarity by the reflector that takes `x`, in the rows from `top` on, to a multiple of its first axis.
    /// The columns that it mixes are zero from row `depth` on.
    fn reflect(&mut self, top: usize, mut x: Vec<C64>, depth: usize) {
        let (tau, n) = (reflector(&mut x), self.t.rows());
        (top.saturating_sub(1)..n).for_each(|j| reflect(tau.conj(), &x, &mut self.t.col_mut(j)[top..top + x.len()]));
        reflect_rows(tau, &x, &mut self.t, 0..depth, top);
        let rows = 0..self.z.rows();
        reflect_rows(tau, &x, &mut self.z, rows, top);
    }

    /// Clears column `top - 1` between the subdiagonal and row `end`.
    fn clear_below(&mut self, top: usize, end: usize, depth: usize) {
        self.reflect(top, self.t.col(top - 1)[top..end].to_vec(), depth);
        self.t.col_mut(top - 1)[top + 1..end].fill(C64::ZERO);
    }

    fn triangularise(&mut self, is_real: bool) -> Option<()> {
        let (mut end, mut tries) = (self.t.rows(), 0);
        while end > 1 {
            let t = &mut self.t;
            let is_negligible = |k: usize| {
                t[(k, k - 1)].size() <= f64::EPSILON * (t[(k, k)].size() + t[(k - 1, k - 1)].size()).max(f64::EPSILON)
            };
            let first = (1..end).rfind(|&k| is_negligible(k)).unwrap_or(0);
            if first > 0 {
                t[(first, first - 1)] = C64::ZERO;
            }
            if end - first > 2 {
                tries += 1;
                (tries < 10 * PATIENCE).then(|| self.step(first, end, tries % 10 == 0))?;
                continue;
            }
            if end - first == 2 {
                self.split(first, is_real);
            }
            (end, tries) = (first, 0);
        }
        Some(())
    }

    /// One step on a block, shifted by the eigenvalues of its last corner, or by others to get out of a cycle.
    fn step(&mut self, first: usize, end: usize, is_stuck: bool) {
        let t = |i, j| self.t[(i, j)];
        let (p, q) = (end - 2, end - 1);
        let (mut a, mut d, mut cross) = (t(p, p), t(q, q), t(p, q) * t(q, p));
        if is_stuck {
            let size = t(q, p).size() + t(p, p - 1).size();
            (a, d, cross) = (d + 0.75 * size, d + 0.75 * size, (-0.4375 * size * size).into());
        }
        let (k, below) = (first, t(first + 1, first));
        let start = (t(k, k) - a) * (t(k, k) - d) - cross + t(k, k + 1) * below;
        let column = vec![start, below * ((t(k, k) - a) + (t(k + 1, k + 1) - d)), below * t(k + 2, k + 1)];
        self.reflect(first, column, end.min(first + 4));
        (first + 1..end - 1).for_each(|top| self.clear_below(top, end.min(top + 3), end.min(top + 4)));
    }

    /// Makes a block of order two triangular.
    fn split(&mut self, k: usize, is_real: bool) {
        let [a, b, c, d] = [(k, k), (k, k + 1), (k + 1, k), (k + 1, k + 1)].map(|place| self.t[place]);
        let half_gap = (a - d) / 2.0;
        let square = half_gap * half_gap + b * c;
        let is_pair = is_real && square.re < 0.0;
        let root = if is_pair { C64::new(0.0, (-square.re).sqrt()) } else { square.sqrt() };
        let offset = half_gap + if (half_gap.conj() * root).re < 0.0 { -root } else { root };
        self.reflect(k, vec![offset, c], k + 2);
        self.t[(k + 1, k)] = C64::ZERO;
        if is_pair {
            (self.t[(k, k)], self.t[(k + 1, k + 1)]) = (d + offset, (d + offset).conj());
        }
    }
}

/// The eigenvectors of an upper triangular matrix. Equal eigenvalues count as differing by a rounding error.
fn triangular_vectors(t: &Matrix<C64>) -> Matrix<C64> {
    let mut vectors = Matrix::<C64>::identity(t.rows(), t.rows());
    for k in 0..t.rows() {
        let (x, least) = (vectors.col_mut(k), (f64::EPSILON * t[(k, k)].size()).max(1e-150));
        for j in (0..=k).rev() {
            let gap = t[(j, j)] - t[(k, k)];
            if j < k {
                x[j] = x[j].over(if gap.size() < least { least.into() } else { gap });
            }
            if x[j].size() > 1e100 {
                vector::scale(x[j].size().recip().into(), x);
            }
            vector::add(-x[j], &t.col(j)[..j], &mut x[..j]);
        }
    }
    vectors
}
