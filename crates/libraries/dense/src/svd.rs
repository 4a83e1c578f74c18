//! The singular value decomposition: reduction to a bidiagonal matrix, and then Golub and Kahan's steps.

use crate::householder::{reflect, reflect_rows, reflector};
use crate::rotation::{PATIENCE, ascending, coupled_block, givens, wilkinson_shift};
use crate::{Matrix, Number, Reflectors, Workers, vector};

/// `a = u diag(values) vᴴ`, with the values in descending order.
pub struct Svd<T> {
    pub u: Matrix<T>,
    pub values: Vec<f64>,
    pub v: Matrix<T>,
}

/// Decomposes `a`. `counts` says how many columns `u` and `v` are to have: none, as many as the values, or all.
///
/// Gives `None` if `a` is not finite, or the iteration does not converge.
pub fn svd<T: Number>(workers: &dyn Workers, mut a: Matrix<T>, counts: [usize; 2]) -> Option<Svd<T>> {
    let (m, n) = (a.rows(), a.cols());
    if m < n {
        return svd(workers, a.adjoint(), [counts[1], counts[0]]).map(|Svd { u, values, v }| Svd {
            u: v,
            values,
            v: u,
        });
    }
    if n == 0 || !a.is_finite() {
        return (n == 0).then(|| Svd { u: Matrix::identity(m, counts[0]), values: Vec::new(), v: Matrix::zeros(0, 0) });
    }
    let (unit, mut right) = (a.normalise(), Matrix::zeros(n - 1, n - 1));
    let (mut d, mut e, mut left_tau, mut right_tau) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for k in 0..n {
        left_tau.push(reflector(&mut a.col_mut(k)[k..]));
        d.push(a[(k, k)].real());
        for j in k + 1..n {
            let [v, column] = a.two_cols(k, j);
            reflect(left_tau[k].conjugate(), &v[k..], &mut column[k..]);
            right[(j - 1, k)] = column[k].conjugate();
        }
        if k + 1 < n {
            right_tau.push(reflector(&mut right.col_mut(k)[k..]));
            e.push(right[(k, k)].real());
            reflect_rows(right_tau[k], &right.col(k)[k..], &mut a, k + 1..m, k + 1);
        }
    }

    let [mut small_u, mut small_v] = counts.map(|count| Matrix::<T>::identity(count.min(n), n));
    diagonalise(&mut d, &mut e, &mut small_u, &mut small_v)?;
    (0..n).filter(|&k| d[k] < 0.0).for_each(|k| vector::scale(-T::ONE, small_v.col_mut(k)));
    let order = ascending(&Vec::from_iter(d.iter().map(|value| -value.abs())));
    let (mut u, mut v) = (Matrix::identity(m, counts[0]), Matrix::zeros(n, 0));
    if counts[0] > 0 {
        u.set_block(0, 0, &small_u.with_columns(&order));
        Reflectors { vectors: &a, tau: &left_tau }.apply(workers, false, &mut u);
    }
    if counts[1] > 0 {
        v = small_v.with_columns(&order);
        let mut rest = v.block(1..n, 0..n);
        Reflectors { vectors: &right, tau: &right_tau }.apply(workers, false, &mut rest);
        v.set_block(1, 0, &rest);
    }
    Some(Svd { u, values: order.iter().map(|&k| d[k].abs() * unit).collect(), v })
}

/// Rotates the superdiagonal `e` away, and the columns of `u` and `v` along with it.
fn diagonalise<T: Number>(d: &mut [f64], e: &mut [f64], u: &mut Matrix<T>, v: &mut Matrix<T>) -> Option<()> {
    let (mut end, mut steps) = (d.len() - 1, 0..PATIENCE * d.len());
    while let Some(block) = coupled_block(d, e, end) {
        steps.next()?;
        let first = *block.start();
        end = *block.end();
        // A step cannot pass a zero on the diagonal, so the rest of its row is chased out instead.
        if let Some(k) = (first..end).find(|&k| d[k].abs() <= f64::EPSILON * e[k].abs()) {
            let mut bulge = std::mem::take(&mut e[k]);
            d[k] = 0.0;
            for j in k + 1..=end {
                let (c, s, r) = givens(d[j], bulge);
                d[j] = r;
                if j < end {
                    (bulge, e[j]) = (-s * e[j], c * e[j]);
                }
                u.rotate(j, k, c, s);
            }
            continue;
        }
        let above = if end > first + 1 { e[end - 2] } else { 0.0 };
        let (a, b) = (d[end - 1], e[end - 1]);
        let shift = wilkinson_shift(a * a + above * above, a * b, d[end] * d[end] + b * b);
        let (mut x, mut bulge) = (d[first] * d[first] - shift, d[first] * e[first]);
        for k in first..end {
            let (c, s, r) = givens(x, bulge);
            if k > first {
                e[k - 1] = r;
            }
            v.rotate(k, k + 1, c, s);
            let (right, below) = (c * e[k] - s * d[k], c * d[k + 1]);
            let (c, s, r) = givens(c * d[k] + s * e[k], s * d[k + 1]);
            u.rotate(k, k + 1, c, s);
            (d[k], e[k], d[k + 1]) = (r, c * right + s * below, c * below - s * right);
            if k + 1 < end {
                (x, bulge, e[k + 1]) = (e[k], s * e[k + 1], c * e[k + 1]);
            }
        }
    }
    Some(())
}
