//! Eigenvalues and eigenvectors of a Hermitian matrix: reduction to a tridiagonal one, and then implicit QR steps.

use crate::householder::reflector;
use crate::rotation::{PATIENCE, ascending, coupled_block, givens, wilkinson_shift};
use crate::{Matrix, Number, Reflectors, Workers, vector};

/// The eigenvalues in ascending order and, if wanted, their vectors. Only the lower triangle of `a` is looked at.
///
/// Gives `None` if `a` is not finite, or the iteration does not converge.
pub fn hermitian_eigen<T: Number>(
    workers: &dyn Workers,
    mut a: Matrix<T>,
    wants_vectors: bool,
) -> Option<(Vec<f64>, Matrix<T>)> {
    let n = a.rows();
    if n == 0 || !a.is_finite() {
        return (n == 0).then(|| (Vec::new(), a));
    }
    let (unit, tau) = (a.normalise(), tridiagonalise(&mut a));
    let (mut d, mut e) =
        (Vec::from_iter((0..n).map(|k| a[(k, k)].real())), Vec::from_iter((1..n).map(|k| a[(k, k - 1)].real())));
    let mut vectors = Matrix::identity(if wants_vectors { n } else { 0 }, n);
    if wants_vectors {
        vectors.set_block(1, 1, &Reflectors { vectors: &a.block(1..n, 0..n - 1), tau: &tau }.columns(workers, n - 1));
    }
    let (mut end, mut steps) = (n - 1, 0..PATIENCE * n);
    while let Some(block) = coupled_block(&d, &mut e, end) {
        steps.next()?;
        let first = *block.start();
        end = *block.end();
        let (mut x, mut bulge) = (d[first] - wilkinson_shift(d[end - 1], e[end - 1], d[end]), e[first]);
        for k in first..end {
            let (c, s, r) = givens(x, bulge);
            if k > first {
                e[k - 1] = r;
            }
            let transfer = s * (d[k + 1] - d[k]) + 2.0 * c * e[k];
            (d[k], d[k + 1], e[k]) = (d[k] + s * transfer, d[k + 1] - s * transfer, c * transfer - e[k]);
            if k + 1 < end {
                (x, bulge, e[k + 1]) = (e[k], s * e[k + 1], c * e[k + 1]);
            }
            vectors.rotate(k, k + 1, c, s);
        }
    }
    let order = ascending(&d);
    Some((order.iter().map(|&k| d[k] * unit).collect(), vectors.with_columns(&order)))
}

/// Leaves a real tridiagonal matrix and, below it, the reflectors. Gives their `tau`.
pub fn tridiagonalise<T: Number>(a: &mut Matrix<T>) -> Vec<T> {
    let n = a.rows();
    let step = |top: usize| {
        let tau = reflector(&mut a.col_mut(top - 1)[top..]);
        let v = [&[T::ONE], &a.col(top - 1)[top + 1..]].concat();
        let mut w = vec![T::ZERO; v.len()];
        for j in 0..v.len() {
            let column = &a.col(top + j)[top + j..];
            w[j] += v[j].scaled(column[0].real()) + vector::dot(&column[1..], true, &v[j + 1..]);
            vector::add(v[j], &column[1..], &mut w[j + 1..]);
        }
        vector::scale(tau, &mut w);
        vector::add((tau * vector::dot(&w, true, &v)).scaled(-0.5), &v, &mut w);
        for j in 0..v.len() {
            let (column, by_v, by_w) = (&mut a.col_mut(top + j)[top + j..], w[j].conjugate(), v[j].conjugate());
            column
                .iter_mut()
                .zip(v[j..].iter().zip(&w[j..]))
                .for_each(|(value, (&v, &w))| *value -= v * by_v + w * by_w);
        }
        tau
    };
    (1..n).map(step).collect()
}
