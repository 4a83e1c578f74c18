//! Matrices and vectors in device memory, and how a task reads and writes them.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use bytemuck::Pod;
use cardless_abi::task::Axis;

use crate::dense::Strided;
use crate::{Access, Diagonal, Element, Matrix, Operation, Pointer, Result, Stored, Task, Triangle, ensure};

/// Where the elements of a matrix lie. A vector is one column.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// Of the first element.
    pub address: u64,
    pub element: Element,
    pub rows: usize,
    pub cols: usize,
    /// From one row to the next, and from one column to the next, in elements.
    pub steps: [i64; 2],
    pub name: &'static str,
}

impl Pointer {
    pub fn matrix(self, rows: usize, cols: usize, leading_dimension: usize) -> Result<View> {
        let (Self { address, name, .. }, element) = (self, self.target()?);
        Ok(View { address, element, rows, cols, steps: [1, leading_dimension as i64], name })
    }

    /// `count` elements, one after another.
    pub fn array(self, count: usize) -> Result<View> {
        self.matrix(count, 1, count)
    }

    /// As in BLAS, a vector with a negative increment begins at its far end.
    pub fn vector(self, count: usize, increment: i64) -> Result<View> {
        let first = (count.saturating_sub(1) as i64).wrapping_mul(increment.min(0).wrapping_neg());
        Ok(View { steps: [increment, 0], ..self.array(count)?.moved(first) })
    }
}

impl View {
    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.cols == 0
    }

    /// The same shape, `elements` further on.
    pub fn moved(self, elements: i64) -> Self {
        Self { address: self.address.wrapping_add_signed(elements.wrapping_mul(self.element.bytes() as i64)), ..self }
    }

    pub fn part(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let [down, across] = self.steps;
        let offset = (rows.start as i64).wrapping_mul(down).wrapping_add((cols.start as i64).wrapping_mul(across));
        Self { rows: rows.len(), cols: cols.len(), ..self.moved(offset) }
    }

    /// Some rows of one column.
    pub fn col(self, j: usize, rows: Range<usize>) -> Self {
        self.part(rows, j..j + 1)
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, steps: [self.steps[1], self.steps[0]], ..self }
    }

    /// The transpose, if `operation` asks for that. Conjugation is left to the caller.
    pub fn after(self, operation: Operation) -> Self {
        if operation.transposes { self.transposed() } else { self }
    }

    fn is_stored_by_rows(self) -> bool {
        self.steps[0] != 1 && self.steps[1] == 1
    }
}

/// A view that a task has reached. Any of its threads may use it.
#[derive(Clone, Copy)]
pub struct Mapped<'a> {
    start: *mut u8,
    view: View,
    task: PhantomData<&'a ()>,
}

// SAFETY: device memory is shared by nature, and holds only plain data.
unsafe impl Send for Mapped<'_> {}
// SAFETY: as above.
unsafe impl Sync for Mapped<'_> {}

impl Task {
    pub fn map(&self, view: View, access: Access) -> Result<Mapped<'_>> {
        let View { address, element, name, .. } = view;
        if view.is_empty() {
            return Ok(Mapped { start: std::ptr::dangling_mut::<u128>().cast(), view, task: PhantomData });
        }
        let size = element.bytes();
        ensure!(address.is_multiple_of(size as u64), "{name} is at {address:#x}, which is not a multiple of {size}");
        let (mut bytes, mut back, mut axes, mut axis_count) = (size, 0usize, [Axis { count: 1, stride: 0 }; 2], 0);
        for (count, step) in [view.rows, view.cols].into_iter().zip(view.steps).filter(|axis| axis.0 > 1) {
            let stride = (step.unsigned_abs() as usize).saturating_mul(size);
            back = back.wrapping_add(if step < 0 { stride.wrapping_mul(count - 1) } else { 0 });
            if stride == bytes {
                bytes = bytes.saturating_mul(count);
            } else {
                axes[axis_count] = Axis { count, stride };
                axis_count += 1;
            }
        }
        let lowest = self.reach(name, address.wrapping_sub(back as u64), bytes, &axes[..axis_count], access)?;
        Ok(Mapped { start: lowest.wrapping_add(back), view, task: PhantomData })
    }

    pub fn load<T: Stored>(&self, view: View) -> Result<Matrix<T>> {
        Ok(self.map(view, Access::Read)?.load())
    }

    /// The elements, column by column.
    pub fn values<T: Stored>(&self, view: View) -> Result<Vec<T>> {
        self.load(view).map(Matrix::into_values)
    }

    pub fn store<T: Stored>(&self, view: View, values: &[T]) -> Result {
        self.map(view, Access::Write).map(|mapped| mapped.store(values))
    }

    /// `factor` times the matrix, which as in BLAS is not read if `factor` is zero.
    pub fn load_scaled<T: Stored>(&self, view: View, factor: T) -> Result<Matrix<T>> {
        if factor == T::ZERO {
            // It is about to be written. Reaching it now shows that it exists, before memory is taken for it.
            return self.map(view, Access::Write).map(|_| Matrix::zeros(view.rows, view.cols));
        }
        let mut matrix = self.load(view)?;
        if factor != T::ONE {
            crate::dense::vector::scale(factor, matrix.values_mut());
        }
        Ok(matrix)
    }

    /// One triangle, with or without the diagonal, and zeros in place of the rest, which is not read.
    pub fn load_triangle<T: Stored>(&self, view: View, triangle: Triangle, has_diagonal: bool) -> Result<Matrix<T>> {
        // The far corner shows that a matrix of this size exists, before memory is taken for it.
        let last = view.rows.min(view.cols).saturating_sub(1);
        if has_diagonal && !view.is_empty() {
            self.map(view.col(last, last..last + 1), Access::Copy)?;
        }
        let mut matrix = Matrix::zeros(view.rows, view.cols);
        for j in 0..view.cols {
            let rows = triangle.rows(j, view.rows, has_diagonal);
            self.map(view.col(j, rows.clone()), Access::Read)?.load_into(&mut matrix.col_mut(j)[rows]);
        }
        Ok(matrix)
    }

    /// The same, with ones in place of a unit diagonal.
    pub fn load_triangular<T: Stored>(&self, view: View, triangle: Triangle, diagonal: Diagonal) -> Result<Matrix<T>> {
        let matrix = self.load_triangle(view, triangle, diagonal == Diagonal::NonUnit)?;
        Ok(if diagonal == Diagonal::Unit { matrix.with_unit_diagonal() } else { matrix })
    }

    pub fn store_triangle<T: Stored>(&self, view: View, triangle: Triangle, matrix: &Matrix<T>) -> Result {
        (0..view.cols).try_for_each(|j| {
            let rows = triangle.rows(j, view.rows, true);
            self.store(view.col(j, rows.clone()), &matrix.col(j)[rows])
        })
    }

    pub fn integers(&self, view: View) -> Result<Vec<i64>> {
        let bytes = self.map(view, Access::Read)?.bytes();
        Ok(bytes.chunks_exact(view.element.bytes()).map(|bytes| view.element.integer(bytes)).collect())
    }

    pub fn store_integers(&self, view: View, values: impl IntoIterator<Item = i64>) -> Result {
        let bytes = values.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(view.element.bytes()));
        self.map(view, Access::Write).map(|mapped| mapped.set_bytes(&bytes.collect::<Vec<_>>()))
    }

    /// Copies elements as they are, between views with as many.
    pub fn copy(&self, from: View, to: View) -> Result {
        let bytes = self.map(from, Access::Copy)?.bytes();
        self.map(to, Access::Write).map(|mapped| mapped.set_bytes(&bytes))
    }

    pub fn swap(&self, first: View, second: View) -> Result {
        let bytes = self.map(first, Access::Copy)?.bytes();
        self.copy(second, first)?;
        self.map(second, Access::Write).map(|mapped| mapped.set_bytes(&bytes))
    }
}

impl<'a> Mapped<'a> {
    pub fn view(self) -> View {
        self.view
    }

    pub fn part(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(rows.end <= self.view.rows && cols.end <= self.view.cols);
        let view = self.view.part(rows, cols);
        Self { start: self.start.wrapping_add(view.address.wrapping_sub(self.view.address) as usize), view, ..self }
    }

    pub fn transposed(self) -> Self {
        Self { view: self.view.transposed(), ..self }
    }

    /// The matrix where it lies, if its elements are of type `T`.
    pub fn strided<T: Stored>(self) -> Option<Strided<'a, T>> {
        let View { element, rows, cols, steps, .. } = self.view;
        // SAFETY: the driver has mapped every element for as long as the task runs.
        (element == T::ELEMENT)
            .then(|| unsafe { Strided::new(self.start.cast(), [rows, cols], steps.map(|s| s as isize)) })
    }

    /// Calls `visit` with each run of elements that lie together, column by column, and their places in that order.
    fn runs(self, mut visit: impl FnMut(Range<usize>, &mut [u8])) {
        let View { element, rows, cols, steps: [down, across], .. } = self.view;
        let length = if down == 1 { rows.max(1) } else { 1 };
        for (j, i) in (0..cols).flat_map(|j| (0..rows).step_by(length).map(move |i| (j, i))) {
            let offset = (i as i64 * down + j as i64 * across) * element.bytes() as i64;
            // SAFETY: the run is of mapped elements. A program that races with the task gets other numbers, no more.
            let bytes =
                unsafe { slice::from_raw_parts_mut(self.start.offset(offset as isize), length * element.bytes()) };
            visit(j * rows + i..j * rows + i + length, bytes);
        }
    }

    pub fn load<T: Stored>(self) -> Matrix<T> {
        if self.view.is_stored_by_rows() {
            return self.transposed().load().transposed();
        }
        let mut matrix = Matrix::zeros(self.view.rows, self.view.cols);
        self.load_into(matrix.values_mut());
        matrix
    }

    pub fn load_into<T: Stored>(self, values: &mut [T]) {
        match self.view.element {
            element if element == T::ELEMENT && self.view.steps[0] != 1 => {
                self.runs(|places, bytes| values[places.start] = bytemuck::pod_read_unaligned(bytes));
            }
            element => self.runs(|places, bytes| T::decode(element, bytes, &mut values[places])),
        }
    }

    /// Writes `values`, which go column by column.
    pub fn store<T: Stored>(self, values: &[T]) {
        let View { element, rows, cols, .. } = self.view;
        if self.view.is_stored_by_rows() {
            return self.transposed().store(Matrix::new(rows, cols, values.to_vec()).transposed().values());
        }
        if element == T::ELEMENT && self.view.steps[0] != 1 {
            return self.runs(|places, bytes| bytes.copy_from_slice(bytemuck::bytes_of(&values[places.start])));
        }
        self.runs(|places, bytes| T::encode(element, &values[places], bytes));
    }

    pub fn bytes(self) -> Vec<u8> {
        let mut all = Vec::with_capacity(self.view.rows * self.view.cols * self.view.element.bytes());
        self.runs(|_, bytes| all.extend_from_slice(bytes));
        all
    }

    pub fn set_bytes<T: Pod>(self, values: &[T]) {
        let (all, size): (&[u8], _) = (bytemuck::cast_slice(values), self.view.element.bytes());
        self.runs(|places, bytes| bytes.copy_from_slice(&all[places.start * size..places.end * size]));
    }
}
