//! LU factorisation with partial pivoting, as `getrf` and `getrs`.

use crate::{Matrix, Number, Operation, Triangle, Workers, panels, solve_triangular, vector};

/// What makes an element the pivot of its column. The last two differ only for complex numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pivot {
    Diagonal,
    /// LAPACK's rule.
    LargestSize,
    LargestModulus,
}

impl Pivot {
    fn among<T: Number>(self, column: &[T]) -> usize {
        match self {
            Self::Diagonal => 0,
            Self::LargestSize => vector::largest(column),
            Self::LargestModulus => vector::largest(&column.iter().map(|value| value.modulus()).collect::<Vec<_>>()),
        }
    }
}

/// Overwrites `a` with its factors, and gives the row that each row was swapped with. A zero pivot stays in `U`.
pub fn lu<T: Number>(workers: &dyn Workers, a: &mut Matrix<T>, rule: Pivot) -> Vec<usize> {
    let (m, n) = (a.rows(), a.cols());
    let mut swaps = Vec::new();
    for panel in panels(m.min(n)) {
        for k in panel.clone() {
            swaps.push(k + rule.among(&a.col(k)[k..]));
            panel.clone().for_each(|j| a.col_mut(j).swap(k, swaps[k]));
            let pivot = a[(k, k)];
            if pivot != T::ZERO {
                a.col_mut(k)[k + 1..].iter_mut().for_each(|value| *value = value.over(pivot));
            }
            for j in k + 1..panel.end {
                let [multipliers, column] = a.two_cols(k, j);
                vector::add(-column[k], &multipliers[k + 1..], &mut column[k + 1..]);
            }
        }
        for j in (0..panel.start).chain(panel.end..n) {
            panel.clone().for_each(|k| a.col_mut(j).swap(k, swaps[k]));
        }
        if panel.end < n {
            let mut right = a.block(panel.clone(), panel.end..n);
            let corner = a.block(panel.clone(), panel.clone()).with_unit_diagonal();
            solve_triangular(workers, &corner, Triangle::Lower, &mut right);
            a.set_block(panel.start, panel.end, &right);
            let below = a.block(panel.end..m, panel.clone());
            a.add_product(workers, [panel.end; 2], -T::ONE, [below.strided(), right.strided()]);
        }
    }
    swaps
}

/// Overwrites `b` with the solution of `operation(a) x = b`, given what [`lu`] made of `a`.
pub fn solve_lu<T: Number>(
    workers: &dyn Workers,
    factors: Matrix<T>,
    swaps: &[usize],
    operation: Operation,
    b: &mut Matrix<T>,
) {
    let factors = factors.after(operation);
    let unit = factors.clone().with_unit_diagonal();
    if operation.transposes {
        solve_triangular(workers, &factors, Triangle::Lower, b);
        solve_triangular(workers, &unit, Triangle::Upper, b);
        swaps.iter().enumerate().rev().for_each(|(k, &other)| b.swap_rows(k, other));
    } else {
        swaps.iter().enumerate().for_each(|(k, &other)| b.swap_rows(k, other));
        solve_triangular(workers, &unit, Triangle::Lower, b);
        solve_triangular(workers, &factors, Triangle::Upper, b);
    }
}
