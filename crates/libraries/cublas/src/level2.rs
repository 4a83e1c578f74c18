//! Level 2: a matrix and vectors. Each routine goes through the stored part of the matrix a column at a time, so one
//! serves full, banded and packed storage. `gemv` is a product like any other, in `gemm.rs`.

use std::ops::Range;

use cardless_library::dense::vector;
use cardless_library::*;

use crate::context::Blas;

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Full,
    Banded,
    Packed,
}

/// The part of a matrix that is stored: a band round the diagonal, which may be the whole.
#[derive(Clone, Copy)]
struct Band {
    view: View,
    storage: Storage,
    below: usize,
    above: usize,
    has_diagonal: bool,
}

impl Band {
    /// The triangle of a square matrix, which is `a` in full or in `k` bands, or else is packed in `ap`.
    fn square(uplo: Triangle, n: usize, k: Option<usize>, a: Option<Operand>, ap: Option<Pointer>) -> Result<Self> {
        let (storage, view) = match (a, k, ap) {
            (Some(a), Some(k), _) => (Storage::Banded, View { rows: n, ..a.matrix([k + 1, n])? }),
            (Some(a), None, _) => (Storage::Full, a.matrix([n, n])?),
            (None, _, ap) => (Storage::Packed, ap.ok_or_else(|| Error::internal("no matrix"))?.matrix(n, n, 0)?),
        };
        let (below, above) = if uplo == Triangle::Lower { (k.unwrap_or(n), 0) } else { (0, k.unwrap_or(n)) };
        Ok(Self { view, storage, below, above, has_diagonal: true })
    }

    /// The stored rows of column `j`, and where they lie.
    fn col(self, j: usize) -> (Range<usize>, View) {
        let (m, skip) = (self.view.rows, |side: usize| usize::from(!self.has_diagonal && side == 0));
        let end = m.min(j + self.below + 1 - skip(self.below));
        let rows = end.min(j.saturating_sub(self.above) + skip(self.above))..end;
        let row_zero = match self.storage {
            Storage::Full => 0,
            Storage::Banded => self.above as i64 - j as i64,
            Storage::Packed if self.below == 0 => (j * (j + 1) / 2) as i64,
            Storage::Packed => (j * m - j * (j + 1) / 2) as i64,
        };
        (rows.clone(), self.view.moved(row_zero).col(j, rows))
    }

    /// The product of the stored part, after `operation`, with `x`.
    fn times<T: Stored>(self, task: &Task, operation: Operation, x: &[T]) -> Result<Vec<T>> {
        let mut y = vec![T::ZERO; operation.shape(self.view.rows, self.view.cols)[0]];
        for j in 0..self.view.cols {
            let (rows, column) = self.col(j);
            match operation.transposes {
                true => y[j] = vector::dot(&task.values(column)?, operation.conjugates, &x[rows]),
                false => vector::add(x[j], &task.values(column)?, &mut y[rows]),
            }
        }
        Ok(y)
    }

    /// The product of the symmetric or Hermitian matrix with `x`.
    fn mirrored_times<T: Stored>(self, task: &Task, is_hermitian: bool, x: &[T]) -> Result<Vec<T>> {
        let mut y = vec![T::ZERO; x.len()];
        for j in 0..x.len() {
            let (rows, column) = self.col(j);
            let mut column = task.values::<T>(column)?;
            let diagonal = std::mem::replace(&mut column[j - rows.start], T::ZERO);
            let diagonal = if is_hermitian { T::of_real(diagonal.real()) } else { diagonal };
            y[j] += diagonal * x[j] + vector::dot(&column, is_hermitian, &x[rows.clone()]);
            vector::add(x[j], &column, &mut y[rows]);
        }
        Ok(y)
    }

    /// Overwrites `x` with the solution of the triangular system.
    fn solve<T: Stored>(self, task: &Task, operation: Operation, x: &mut [T]) -> Result {
        let (n, is_forward) = (x.len(), (self.above == 0) != operation.transposes);
        for j in (0..n).map(|step| if is_forward { step } else { n - 1 - step }) {
            let (mut rows, column) = self.col(j);
            let mut column = task.values::<T>(column)?;
            let mut diagonal = T::ONE;
            if self.has_diagonal {
                diagonal = column.remove(j - rows.start).conjugate_if(operation.conjugates);
                rows = if rows.start == j { j + 1..rows.end } else { rows.start..j };
            }
            if operation.transposes {
                x[j] = (x[j] - vector::dot(&column, operation.conjugates, &x[rows])).over(diagonal);
            } else {
                x[j] = x[j].over(diagonal);
                vector::add(-x[j], &column, &mut x[rows]);
            }
        }
        Ok(())
    }

    /// Lets `change` alter each column, given its number and its stored rows.
    fn update<T: Stored>(self, task: &Task, change: impl Fn(usize, Range<usize>, &mut [T])) -> Result {
        (0..self.view.cols).try_for_each(|j| {
            let (rows, column) = self.col(j);
            let column = task.map(column, Access::Update)?;
            let mut values = column.load().into_values();
            change(j, rows, &mut values);
            column.store(&values);
            Ok(())
        })
    }
}

/// `y = alpha product(x) + beta y`.
fn accumulate<T: Stored>(
    task: &Task,
    [alpha, beta]: [Scalar; 2],
    [x, y]: [View; 2],
    product: impl FnOnce(&[T]) -> Result<Vec<T>>,
) -> Result {
    if x.is_empty() {
        return Ok(());
    }
    let (alpha, mut sum) = (task.scalar::<T>(alpha)?, task.load_scaled::<T>(y, task.scalar(beta)?)?);
    if alpha != T::ZERO {
        vector::add(alpha, &product(&task.values(x)?)?, sum.values_mut());
    }
    task.store(y, sum.values())
}

entries!(
    #[serves("?gbmv_v2")]
    fn gbmv(
        handle: Blas,
        trans: Operation,
        m: usize,
        n: usize,
        kl: usize,
        ku: usize,
        alpha: Pointer,
        a: Operand,
        x: Operand,
        beta: Pointer,
        y: Operand,
    ) -> Result {
        let (view, [rows, cols]) = (View { rows: m, ..a.matrix([kl + ku + 1, n])? }, trans.shape(m, n));
        let a = Band { view, storage: Storage::Banded, below: kl, above: ku, has_diagonal: true };
        let vectors = [x.spread_vector(cols)?, y.spread_vector(rows)?];
        let scalars = [handle.mode.scalar(alpha)?, handle.mode.scalar(beta)?];
        handle.queue.launch(
            move |task| typed!(view.element, T => accumulate::<T>(task, scalars, vectors, |x| a.times(task, trans, x))),
        )
    }

    #[serves("?{sy,sb,sp,he,hb,hp}mv_v2")]
    fn symv(
        handle: Blas,
        uplo: Triangle,
        n: usize,
        k: Option<usize>,
        alpha: Pointer,
        a: Option<Operand>,
        ap: Option<Pointer>,
        x: Operand,
        beta: Pointer,
        y: Operand,
    ) -> Result {
        let (a, is_hermitian) = (Band::square(uplo, n, k, a, ap)?, handle.is("h"));
        let vectors = [x.spread_vector(n)?, y.spread_vector(n)?];
        let scalars = [handle.mode.scalar(alpha)?, handle.mode.scalar(beta)?];
        handle.queue.launch(move |task| {
            typed!(a.view.element, T => accumulate::<T>(task, scalars, vectors, |x| a.mirrored_times(task, is_hermitian, x)))
        })
    }

    #[serves("?t{r,b,p}{m,s}v_v2")]
    fn trmv(
        handle: Blas,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        n: usize,
        k: Option<usize>,
        a: Option<Operand>,
        ap: Option<Pointer>,
        x: Operand,
    ) -> Result {
        let a = Band { has_diagonal: diag == Diagonal::NonUnit, ..Band::square(uplo, n, k, a, ap)? };
        let (x, solves) = (x.spread_vector(n)?, handle.is("sv"));
        handle.queue.launch(move |task| {
            typed!(x.element, T => {
                let mut values = task.values::<T>(x)?;
                if solves {
                    a.solve(task, trans, &mut values)?;
                } else {
                    let product = a.times(task, trans, &values)?;
                    values.iter_mut().zip(product).for_each(|(x, y)| *x = if a.has_diagonal { y } else { *x + y });
                }
                task.store(x, &values)
            })
        })
    }

    #[serves("?ger{,u,c}_v2")]
    fn ger(handle: Blas, m: usize, n: usize, alpha: Pointer, x: Operand, y: Operand, a: Operand) -> Result {
        let (x, y, is_conjugated) = (x.spread_vector(m)?, y.spread_vector(n)?, handle.is("gerc"));
        let a = Band { view: a.matrix([m, n])?, storage: Storage::Full, below: m, above: n, has_diagonal: true };
        let alpha = handle.mode.scalar(alpha)?;
        handle.queue.launch(move |task| {
            typed!(x.element, T => {
                let (alpha, x, y) = (task.scalar::<T>(alpha)?, task.values::<T>(x)?, task.values::<T>(y)?);
                a.update(task, |j, _, column| vector::add(alpha * y[j].conjugate_if(is_conjugated), &x, column))
            })
        })
    }

    #[serves("?{sy,sp,he,hp}r{,2}_v2")]
    fn syr(
        handle: Blas,
        uplo: Triangle,
        n: usize,
        alpha: Pointer,
        x: Operand,
        y: Option<Operand>,
        a: Option<Operand>,
        ap: Option<Pointer>,
    ) -> Result {
        let (x, y, is_hermitian) = (x.spread_vector(n)?, y.map(|y| y.spread_vector(n)).transpose()?, handle.is("h"));
        let (a, alpha) = (Band::square(uplo, n, None, a, ap)?, handle.mode.scalar(alpha)?);
        handle.queue.launch(move |task| {
            typed!(x.element, T => {
                let (alpha, x) = (task.scalar::<T>(alpha)?, task.values::<T>(x)?);
                let y = y.map(|y| task.values::<T>(y)).transpose()?;
                a.update(task, |j, rows, column| {
                    vector::add(alpha * y.as_ref().unwrap_or(&x)[j].conjugate_if(is_hermitian), &x[rows.clone()], column);
                    if let Some(y) = &y {
                        vector::add((alpha * x[j]).conjugate_if(is_hermitian), &y[rows.clone()], column);
                    }
                    if is_hermitian {
                        column[j - rows.start] = T::of_real(column[j - rows.start].real());
                    }
                })
            })
        })
    }

    #[serves("?{tpttr,trttp}")]
    fn repack(handle: Blas, uplo: Triangle, n: usize, a: Operand, ap: Pointer) -> Result {
        let (full, packed) =
            (Band::square(uplo, n, None, Some(a), None)?, Band::square(uplo, n, None, None, Some(ap))?);
        let (from, to) = if handle.is("tpttr") { (packed, full) } else { (full, packed) };
        handle.queue.launch(move |task| (0..n).try_for_each(|j| task.copy(from.col(j).1, to.col(j).1)))
    }
);
