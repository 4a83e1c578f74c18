//! Matrix products, shared among threads.

use std::marker::PhantomData;
use std::ops::Range;

use crate::{Number, vector};

/// Threads to share work among.
pub trait Workers: Sync {
    fn threads(&self) -> usize;
    /// Calls `work` once with each index below `count`.
    fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync));
}

/// The calling thread alone.
pub struct Serial;

impl Workers for Serial {
    fn threads(&self) -> usize {
        1
    }

    fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..count).for_each(work);
    }
}

impl dyn Workers + '_ {
    /// Calls `work` on each item, with its index.
    pub fn each<T: Send>(&self, items: impl IntoIterator<Item = T>, work: impl Fn(usize, T) + Sync) {
        let items: Vec<_> = items.into_iter().map(|item| std::sync::Mutex::new(Some(item))).collect();
        self.for_each(items.len(), &|index| {
            let item = items[index].lock().ok().and_then(|mut item| item.take());
            item.into_iter().for_each(|item| work(index, item));
        });
    }
}

/// A borrowed matrix with any steps, which count elements.
#[derive(Clone, Copy)]
pub struct Strided<'a, T> {
    start: *mut T,
    pub rows: usize,
    pub cols: usize,
    row_step: isize,
    col_step: isize,
    borrow: PhantomData<&'a T>,
}

// SAFETY: it is a borrow of numbers, which only the unsafe `multiply_into` writes through.
unsafe impl<T: Sync> Sync for Strided<'_, T> {}

impl<T> Strided<'_, T> {
    /// # Safety
    /// Every element is readable for the chosen lifetime.
    pub unsafe fn new(start: *mut T, [rows, cols]: [usize; 2], [row_step, col_step]: [isize; 2]) -> Self {
        Self { start, rows, cols, row_step, col_step, borrow: PhantomData }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, row_step: self.col_step, col_step: self.row_step, ..self }
    }

    pub fn part(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && cols.end <= self.cols);
        let offset = rows.start as isize * self.row_step + cols.start as isize * self.col_step;
        Self { start: self.start.wrapping_offset(offset), rows: rows.len(), cols: cols.len(), ..self }
    }

    pub(crate) fn raw<U>(self) -> (*mut U, isize, isize) {
        (self.start.cast(), self.row_step, self.col_step)
    }
}

/// `c = alpha a b + beta c`. With `beta` zero, `c` is not read.
///
/// # Safety
/// `c` is writable, and its elements lie apart from each other and from those of `a` and `b`.
pub unsafe fn multiply_into<T: Number>(
    workers: &dyn Workers,
    alpha: T,
    [a, b]: [Strided<T>; 2],
    beta: T,
    c: Strided<T>,
) {
    /// Less than this is not worth waking a thread for.
    const PRODUCTS_PER_THREAD: usize = 1 << 20;
    assert!(a.rows == c.rows && a.cols == b.rows && b.cols == c.cols);
    let threads = (c.rows * c.cols * a.cols / PRODUCTS_PER_THREAD).clamp(1, workers.threads());
    // Each thread packs its rows of `a` and its columns of `b`, so the squarest tiles cost least.
    let divisors = (1..=threads).filter(|&down| threads.is_multiple_of(down));
    let down = divisors.min_by_key(|down| c.rows / down + c.cols * down / threads).unwrap_or(1);
    let share = |size: usize, parts: usize, index: usize| {
        let each = size.div_ceil(parts).next_multiple_of(16);
        size.min(each * index)..size.min(each * (index + 1))
    };
    let tile = |index: usize| {
        let (rows, cols) = (share(c.rows, down, index % down), share(c.cols, threads / down, index / down));
        let (a, b) = (a.part(rows.clone(), 0..a.cols), b.part(0..b.rows, cols.clone()));
        // SAFETY: the caller's promise, and no two tiles overlap.
        unsafe { multiply_tile(alpha, a, b, beta, c.part(rows, cols)) }
    };
    if threads == 1 { tile(0) } else { workers.for_each(threads, &tile) }
}

/// A product with a vector is not worth packing the matrix for.
///
/// # Safety
/// As for [`multiply_into`].
unsafe fn multiply_tile<T: Number>(alpha: T, a: Strided<T>, b: Strided<T>, beta: T, c: Strided<T>) {
    // SAFETY: the caller's promise. Each slice and each element lies within its matrix.
    unsafe {
        if c.rows == 1 && c.cols > 1 {
            return multiply_tile(alpha, b.transposed(), a.transposed(), beta, c.transposed());
        }
        if c.cols != 1 || c.rows == 0 || a.cols == 0 || (a.row_step != 1 && a.col_step != 1) {
            return T::gemm(alpha, a, b, beta, c);
        }
        let line = |step: isize, index: usize, length| {
            std::slice::from_raw_parts(a.start.offset(index as isize * step), length)
        };
        let x: Vec<T> = (0..b.rows as isize).map(|k| *b.start.offset(k * b.row_step)).collect();
        let mut y = vec![T::ZERO; c.rows];
        if a.col_step == 1 {
            y.iter_mut().enumerate().for_each(|(i, y)| *y = vector::dot(line(a.row_step, i, a.cols), false, &x));
        } else {
            // Partial sums keep the error of a long row as small as a GPU's.
            for (block, x) in x.chunks(256).enumerate() {
                let mut partial = vec![T::ZERO; c.rows];
                (256 * block..).zip(x).for_each(|(k, &x)| vector::add(x, line(a.col_step, k, a.rows), &mut partial));
                vector::add(T::ONE, &partial, &mut y);
            }
        }
        for (i, y) in y.into_iter().enumerate() {
            let c = c.start.offset(i as isize * c.row_step);
            *c = if beta == T::ZERO { alpha * y } else { alpha * y + beta * *c };
        }
    }
}
