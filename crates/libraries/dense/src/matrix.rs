//! An owned matrix, stored by columns.

use std::ops::{Index, IndexMut, Range};

use crate::{Number, Strided, Workers, multiply_into, vector};

#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<T> {
    rows: usize,
    cols: usize,
    values: Vec<T>,
}

/// What is done to a matrix before it is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operation {
    pub transposes: bool,
    pub conjugates: bool,
}

impl Operation {
    pub const NONE: Self = Self { transposes: false, conjugates: false };
    pub const TRANSPOSE: Self = Self { transposes: true, conjugates: false };
    pub const ADJOINT: Self = Self { transposes: true, conjugates: true };

    /// The shape before the operation, given that after it, or the other way round.
    pub fn shape(self, rows: usize, cols: usize) -> [usize; 2] {
        if self.transposes { [cols, rows] } else { [rows, cols] }
    }
}

impl<T: Number> Matrix<T> {
    pub fn new(rows: usize, cols: usize, values: Vec<T>) -> Self {
        assert_eq!(values.len(), rows * cols);
        Self { rows, cols, values }
    }

    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self::new(rows, cols, vec![T::ZERO; rows * cols])
    }

    pub fn identity(rows: usize, cols: usize) -> Self {
        let mut identity = Self::zeros(rows, cols);
        (0..rows.min(cols)).for_each(|i| identity[(i, i)] = T::ONE);
        identity
    }

    pub fn from_fn(rows: usize, cols: usize, element: impl Fn(usize, usize) -> T) -> Self {
        let mut matrix = Self::zeros(rows, cols);
        matrix.update(|i, j, _| element(i, j));
        matrix
    }

    /// Replaces each element by a function of its row, its column and itself.
    pub fn update(&mut self, element: impl Fn(usize, usize, T) -> T) {
        for (j, column) in self.values.chunks_exact_mut(self.rows.max(1)).enumerate() {
            column.iter_mut().enumerate().for_each(|(i, value)| *value = element(i, j, *value));
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    pub fn col(&self, j: usize) -> &[T] {
        &self.values[j * self.rows..][..self.rows]
    }

    pub fn col_mut(&mut self, j: usize) -> &mut [T] {
        &mut self.values[j * self.rows..][..self.rows]
    }

    /// Two different columns.
    pub fn two_cols(&mut self, first: usize, second: usize) -> [&mut [T]; 2] {
        let ranges = [first, second].map(|j| j * self.rows..(j + 1) * self.rows);
        self.values.get_disjoint_mut(ranges).expect("the columns differ")
    }

    pub fn swap_rows(&mut self, first: usize, second: usize) {
        (0..self.cols).for_each(|j| self.col_mut(j).swap(first, second));
    }

    pub fn block(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let mut values = Vec::with_capacity(rows.len() * cols.len());
        cols.clone().for_each(|j| values.extend_from_slice(&self.col(j)[rows.clone()]));
        Self::new(rows.len(), cols.len(), values)
    }

    pub fn set_block(&mut self, top: usize, left: usize, block: &Self) {
        (0..block.cols).for_each(|j| self.col_mut(left + j)[top..][..block.rows].copy_from_slice(block.col(j)));
    }

    pub fn transposed(&self) -> Self {
        const TILE: usize = 32;
        let mut result = Self::zeros(self.cols, self.rows);
        for left in (0..self.cols).step_by(TILE) {
            for i in 0..self.rows {
                (left..self.cols.min(left + TILE)).for_each(|j| result[(j, i)] = self[(i, j)]);
            }
        }
        result
    }

    pub fn adjoint(&self) -> Self {
        let mut result = self.transposed();
        vector::conjugate(&mut result.values);
        result
    }

    pub fn after(self, operation: Operation) -> Self {
        let mut result = if operation.transposes { self.transposed() } else { self };
        if operation.conjugates {
            vector::conjugate(&mut result.values);
        }
        result
    }

    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.wide().is_finite())
    }

    pub fn strided(&self) -> Strided<'_, T> {
        // SAFETY: these are the matrix's own elements.
        unsafe { Strided::new(self.values.as_ptr().cast_mut(), [self.rows, self.cols], [1, self.rows as isize]) }
    }

    /// Adds `alpha a b` to the block whose first element is at `top` and `left`.
    pub fn add_product(&mut self, workers: &dyn Workers, [top, left]: [usize; 2], alpha: T, [a, b]: [Strided<T>; 2]) {
        // SAFETY: the matrix is borrowed exclusively, so it lies apart from the factors.
        unsafe {
            let whole = Strided::new(self.values.as_mut_ptr(), [self.rows, self.cols], [1, self.rows as isize]);
            multiply_into(workers, alpha, [a, b], T::ONE, whole.part(top..top + a.rows, left..left + b.cols));
        }
    }

    pub fn times(&self, workers: &dyn Workers, other: &Self) -> Self {
        let mut product = Self::zeros(self.rows, other.cols);
        product.add_product(workers, [0, 0], T::ONE, [self.strided(), other.strided()]);
        product
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    #[inline]
    fn index(&self, (i, j): (usize, usize)) -> &T {
        &self.values[i + j * self.rows]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    #[inline]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut T {
        &mut self.values[i + j * self.rows]
    }
}
