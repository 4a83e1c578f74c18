//! Triangles of matrices, and systems that have one.

use std::ops::Range;

use crate::{Matrix, Number, Operation, Workers, panels, vector};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    Lower,
    Upper,
}

impl Triangle {
    pub fn after(self, operation: Operation) -> Self {
        if (self == Self::Lower) == operation.transposes { Self::Upper } else { Self::Lower }
    }

    /// Its rows in column `j` of a matrix with `rows` rows, with or without the diagonal.
    pub fn rows(self, j: usize, rows: usize, has_diagonal: bool) -> Range<usize> {
        match self {
            Self::Lower => rows.min(j + usize::from(!has_diagonal))..rows,
            Self::Upper => 0..rows.min(j + usize::from(has_diagonal)),
        }
    }
}

impl<T: Number> Matrix<T> {
    /// The symmetric or Hermitian matrix of which this holds one triangle.
    pub fn mirrored(mut self, triangle: Triangle, is_hermitian: bool) -> Self {
        for j in 0..self.cols() {
            for i in triangle.rows(j, self.rows(), false) {
                self[(j, i)] = self[(i, j)].conjugate_if(is_hermitian);
            }
            if is_hermitian {
                self[(j, j)] = T::of_real(self[(j, j)].real());
            }
        }
        self
    }

    pub fn with_unit_diagonal(mut self) -> Self {
        (0..self.rows().min(self.cols())).for_each(|i| self[(i, i)] = T::ONE);
        self
    }

    /// The first zero on the diagonal, counted from 1, or else 0: LAPACK's `info`.
    pub fn first_zero_pivot(&self) -> usize {
        (0..self.rows().min(self.cols())).position(|i| self[(i, i)] == T::ZERO).map_or(0, |i| i + 1)
    }
}

/// Overwrites `b` with the solution of `a x = b`. Only the `triangle` of `a` is looked at.
pub fn solve_triangular<T: Number>(workers: &dyn Workers, a: &Matrix<T>, triangle: Triangle, b: &mut Matrix<T>) {
    let (n, is_lower) = (b.rows(), triangle == Triangle::Lower);
    let mut order: Vec<_> = panels(n).collect();
    if !is_lower {
        order.reverse();
    }
    for panel in order {
        for column in 0..b.cols() {
            let x = b.col_mut(column);
            for step in 0..panel.len() {
                let k = if is_lower { panel.start + step } else { panel.end - 1 - step };
                let rest = if is_lower { k + 1..panel.end } else { panel.start..k };
                x[k] = x[k].over(a[(k, k)]);
                vector::add(-x[k], &a.col(k)[rest.clone()], &mut x[rest]);
            }
        }
        let rest = if is_lower { panel.end..n } else { 0..panel.start };
        if !rest.is_empty() {
            let solved = b.block(panel.clone(), 0..b.cols());
            b.add_product(workers, [rest.start, 0], -T::ONE, [a.strided().part(rest, panel), solved.strided()]);
        }
    }
}
