//! Householder reflectors, `I - tau v vᴴ` with `v[0] = 1`, and QR factorisation by them.

use std::ops::Range;

use crate::{Matrix, Number, Workers, panels, vector};

/// Turns `x` into `[beta, v[1..]]` and gives `tau`, so that the reflector's adjoint takes `x` to the real `beta`.
pub(crate) fn reflector<T: Number>(x: &mut [T]) -> T {
    let (alpha, rest) = (x[0].wide(), vector::norm(&x[1..]));
    if rest == 0.0 && alpha.im == 0.0 {
        return T::ZERO;
    }
    let beta = -alpha.norm().hypot(rest).copysign(alpha.re);
    let divisor = alpha - beta;
    x[1..].iter_mut().for_each(|value| *value = T::of(value.wide().over(divisor)));
    x[0] = T::of_real(beta);
    T::of(-divisor / beta)
}

/// Applies a reflector, whose `v[0]` is taken to be 1, to `x`.
pub(crate) fn reflect<T: Number>(tau: T, v: &[T], x: &mut [T]) {
    let weight = tau * (x[0] + vector::dot(&v[1..], true, &x[1..]));
    x[0] -= weight;
    vector::add(-weight, &v[1..], &mut x[1..]);
}

/// Applies such a reflector from the right, to some rows of the columns from `left` on.
pub(crate) fn reflect_rows<T: Number>(tau: T, v: &[T], a: &mut Matrix<T>, rows: Range<usize>, left: usize) {
    let part = |j: usize| if j == 0 { T::ONE } else { v[j] };
    let mut weights = vec![T::ZERO; rows.len()];
    (0..v.len()).for_each(|j| vector::add(part(j), &a.col(left + j)[rows.clone()], &mut weights));
    (0..v.len())
        .for_each(|j| vector::add(-tau * part(j).conjugate(), &weights, &mut a.col_mut(left + j)[rows.clone()]));
}

/// Overwrites `a` with `R` and, below it, the reflectors. Gives their `tau`.
pub fn qr<T: Number>(workers: &dyn Workers, a: &mut Matrix<T>) -> Vec<T> {
    let (m, n) = (a.rows(), a.cols());
    let mut tau = Vec::new();
    for panel in panels(m.min(n)) {
        for k in panel.clone() {
            tau.push(reflector(&mut a.col_mut(k)[k..]));
            for j in k + 1..panel.end {
                let [v, column] = a.two_cols(k, j);
                reflect(tau[k].conjugate(), &v[k..], &mut column[k..]);
            }
        }
        if panel.end < n {
            let mut rest = a.block(0..m, panel.end..n);
            Reflectors { vectors: a, tau: &tau }.apply_panel(workers, panel.clone(), true, &mut rest);
            a.set_block(0, panel.end, &rest);
        }
    }
    tau
}

/// A unitary matrix `Q`, as the product of the reflectors below the diagonal of `vectors`.
pub struct Reflectors<'a, T> {
    pub vectors: &'a Matrix<T>,
    pub tau: &'a [T],
}

impl<T: Number> Reflectors<'_, T> {
    /// Overwrites `c` with `Q c` or `Qᴴ c`.
    pub fn apply(&self, workers: &dyn Workers, is_adjoint: bool, c: &mut Matrix<T>) {
        let apply = |panel| self.apply_panel(workers, panel, is_adjoint, c);
        if is_adjoint { panels(self.tau.len()).for_each(apply) } else { panels(self.tau.len()).rev().for_each(apply) }
    }

    /// The first `cols` columns of `Q`.
    pub fn columns(&self, workers: &dyn Workers, cols: usize) -> Matrix<T> {
        let mut q = Matrix::identity(self.vectors.rows(), cols);
        self.apply(workers, false, &mut q);
        q
    }

    /// The reflectors of `panel` as one, `I - V T Vᴴ`, where `T` is upper triangular.
    fn apply_panel(&self, workers: &dyn Workers, panel: Range<usize>, is_adjoint: bool, c: &mut Matrix<T>) {
        let (top, m, width) = (panel.start, c.rows(), panel.len());
        let mut v = self.vectors.block(top..m, panel).with_unit_diagonal();
        (0..width).for_each(|j| v.col_mut(j)[..j].fill(T::ZERO));
        let v_adjoint = v.adjoint();
        let (overlaps, mut t) = (v_adjoint.times(workers, &v), Matrix::zeros(width, width));
        for (j, &tau) in self.tau[top..][..width].iter().enumerate() {
            for k in 0..j {
                let [earlier, column] = t.two_cols(k, j);
                vector::add(-tau * overlaps[(k, j)], earlier, column);
            }
            t[(j, j)] = tau;
        }
        let mut weights = Matrix::zeros(width, c.cols());
        weights.add_product(workers, [0, 0], T::ONE, [v_adjoint.strided(), c.strided().part(top..m, 0..c.cols())]);
        let weights = if is_adjoint { t.adjoint() } else { t }.times(workers, &weights);
        c.add_product(workers, [top, 0], -T::ONE, [v.strided(), weights.strided()]);
    }
}
