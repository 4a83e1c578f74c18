//! Cholesky factorisation, as `potrf`.

use crate::{Matrix, Number, Workers, panels, vector};

/// Overwrites the lower triangle of `a` with its factor, and leaves rubbish above it.
///
/// Gives the order of the first leading minor that is not positive definite, or else 0.
pub fn cholesky<T: Number>(workers: &dyn Workers, a: &mut Matrix<T>) -> usize {
    let n = a.rows();
    for panel in panels(n) {
        if panel.start > 0 {
            let done = a.block(panel.start..n, 0..panel.start);
            let top = done.block(0..panel.len(), 0..panel.start).adjoint();
            a.add_product(workers, [panel.start; 2], -T::ONE, [done.strided(), top.strided()]);
        }
        for k in panel.clone() {
            let square = a[(k, k)].real();
            if square <= 0.0 || square.is_nan() {
                return k + 1;
            }
            let root = T::of_real(square.sqrt());
            a[(k, k)] = root;
            a.col_mut(k)[k + 1..].iter_mut().for_each(|value| *value = value.over(root));
            for j in k + 1..panel.end {
                let [factor, column] = a.two_cols(k, j);
                vector::add(-factor[j].conjugate(), &factor[j..], &mut column[j..]);
            }
        }
    }
    0
}
