//! Triangular systems, and the incomplete factorisations that make them.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use cardless_library::dense::vector;
use cardless_library::*;

use crate::context::{Session, State};
use crate::descriptor::Dense;
use crate::legacy::Legacy;
use crate::matrix::{Row, Sparse};

const ZERO_PIVOT: Class = Class::Answer(9);

/// What an analysis leaves: the first row of blocks with a zero pivot, from the index base, or else -1.
type Pivot = Arc<AtomicI64>;

fn record(pivot: &Pivot, a: Sparse, row: Option<usize>) {
    pivot.store(row.map_or(-1, |row| (row / a.block[0] + a.base) as i64), Ordering::Relaxed);
}

fn diagonal<T: Stored>(row: &Row<T>, i: usize) -> Option<T> {
    row.binary_search_by_key(&i, |entry| entry.0).ok().map(|place| row[place].1)
}

/// Looks for a pivot that is not stored, which is all that can be told without the values.
fn analyse(handle: Session, a: Sparse, state: &Handle<State>) -> Result {
    ensure!(a.rows == a.cols, "the matrix has {} rows and {} columns", a.rows, a.cols);
    let pivot = Pivot::new((-1).into());
    state.lock().keep(pivot.clone());
    handle.queue.launch(move |task| {
        let rows = Sparse { values: None, ..a }.load::<f32>(task, 0)?.rows();
        record(
            &pivot,
            a,
            (0..rows.len()).find(|&i| a.diagonal == Diagonal::NonUnit && diagonal(&rows[i], i).is_none()),
        );
        Ok(())
    })
}

/// Solves `op(a) x = alpha op(b)`.
fn solve(
    handle: Session,
    (element, [alpha, _]): (Element, [Scalar; 2]),
    operations: [Operation; 2],
    a: Sparse,
    [b, x]: [View; 2],
    state: &Handle<State>,
) -> Result {
    let (pivot, n) = (state.lock().kept::<Pivot>("the analysis")?, a.shape()[0]);
    let agree = a.rows == a.cols && operations[1].shape(b.rows, b.cols) == [x.rows, x.cols] && x.rows == n;
    ensure!(agree, "the shapes of the matrix, the right sides and the solution do not agree");
    let is_lower = a.triangle.after(operations[0]) == Triangle::Lower;
    handle.queue.launch(move |task| {
        typed!(element, T => {
            let (rows, mut sides) = (a.load::<T>(task, 0)?.after(operations[0]).rows(), task.load::<T>(b)?.after(operations[1]).transposed());
            let divisor = |i: usize| if a.diagonal == Diagonal::Unit { T::ONE } else { diagonal(&rows[i], i).unwrap_or(T::ZERO) };
            vector::scale(task.scalar(alpha)?, sides.values_mut());
            for i in (0..n).map(|step| if is_lower { step } else { n - 1 - step }) {
                for &(j, value) in rows[i].iter().filter(|entry| entry.0 != i && (entry.0 < i) == is_lower) {
                    let [solved, side] = sides.two_cols(j, i);
                    vector::add(-value, solved, side);
                }
                let divisor = divisor(i);
                sides.col_mut(i).iter_mut().for_each(|side| *side = side.over(divisor));
            }
            record(&pivot, a, (0..n).find(|&i| divisor(i) == T::ZERO));
            task.store(x.transposed(), sides.values())
        })
    })
}

/// LU without fill. Gives the first row whose pivot is zero.
fn incomplete_lu<T: Stored>(rows: &mut [Row<T>]) -> Option<usize> {
    for i in 0..rows.len() {
        let (done, [row, ..]) = rows.split_at_mut(i) else { break };
        for place in 0..row.partition_point(|entry| entry.0 < i) {
            let k = row[place].0;
            let factor = row[place].1.over(diagonal(&done[k], k).unwrap_or(T::ZERO));
            row[place].1 = factor;
            row[place + 1..]
                .iter_mut()
                .for_each(|entry| entry.1 -= diagonal(&done[k], entry.0).map_or(T::ZERO, |u| factor * u));
        }
    }
    (0..rows.len()).find(|&i| diagonal(&rows[i], i).is_none_or(|pivot| pivot == T::ZERO))
}

/// Cholesky without fill, in the lower triangle. Gives the first row whose pivot is not positive.
fn incomplete_cholesky<T: Stored>(rows: &mut [Row<T>]) -> Option<usize> {
    for i in 0..rows.len() {
        for place in 0..rows[i].partition_point(|entry| entry.0 <= i) {
            let (k, value) = rows[i][place];
            let term =
                |&(j, mine): &(usize, T)| diagonal(&rows[k], j).map_or(T::ZERO, |other| mine * other.conjugate());
            let rest = rows[i][..place].iter().fold(value, |rest, entry| rest - term(entry));
            rows[i][place].1 = if k == i {
                T::of_real(rest.real().sqrt())
            } else {
                rest.over(diagonal(&rows[k], k).unwrap_or(T::ZERO))
            };
        }
    }
    (0..rows.len()).find(|&i| !diagonal(&rows[i], i).is_some_and(|pivot| pivot.real() > 0.0))
}

entries!(
    #[serves("Sp{SV,SM}_analysis")]
    fn generic_analysis(handle: Session, mat_a: Sparse, state: Handle<State>, _sides: Ignored) -> Result {
        analyse(handle, mat_a, &state)
    }

    #[serves("?{bsrsv2,bsrsm2,csrilu02,csric02}_analysis")]
    fn analysis(
        handle: Session,
        m: Option<usize>,
        mb: Option<usize>,
        a: Legacy,
        state: Handle<State>,
        _sides: Ignored,
    ) -> Result {
        let order = m.or(mb).unwrap_or(0);
        analyse(handle, a.matrix(order, order), &state)
    }

    #[serves("SpSV_solve")]
    fn spsv(
        handle: Session,
        op_a: Operation,
        alpha: Pointer,
        mat_a: Sparse,
        vec_x: Dense,
        vec_y: Dense,
        compute_type: Element,
        state: Handle<State>,
    ) -> Result {
        solve(
            handle,
            handle.scalars([alpha; 2], Some(compute_type))?,
            [op_a, Operation::NONE],
            mat_a,
            [vec_x.first, vec_y.first],
            &state,
        )
    }

    #[serves("SpSM_solve")]
    fn spsm(
        handle: Session,
        op_a: Operation,
        op_b: Operation,
        alpha: Pointer,
        mat_a: Sparse,
        mat_b: Dense,
        mat_c: Dense,
        compute_type: Element,
        state: Handle<State>,
    ) -> Result {
        solve(
            handle,
            handle.scalars([alpha; 2], Some(compute_type))?,
            [op_a, op_b],
            mat_a,
            [mat_b.first, mat_c.first],
            &state,
        )
    }

    #[serves("?bsrsv2_solve")]
    fn bsrsv(
        handle: Session,
        trans_a: Operation,
        mb: usize,
        alpha: Pointer,
        a: Legacy,
        state: Handle<State>,
        f: Pointer,
        x: Pointer,
    ) -> Result {
        let vectors = [f.array(mb * a.block())?, x.array(mb * a.block())?];
        solve(handle, handle.scalars([alpha; 2], None)?, [trans_a, Operation::NONE], a.matrix(mb, mb), vectors, &state)
    }

    #[serves("?bsrsm2_solve")]
    fn bsrsm(
        handle: Session,
        trans_a: Operation,
        trans_xy: Operation,
        mb: usize,
        n: usize,
        alpha: Pointer,
        a: Legacy,
        state: Handle<State>,
        b: Operand,
        x: Operand,
    ) -> Result {
        let shape = trans_xy.shape(mb * a.block(), n);
        let sides = [b.matrix(shape)?, x.matrix(shape)?.after(trans_xy)];
        solve(handle, handle.scalars([alpha; 2], None)?, [trans_a, trans_xy], a.matrix(mb, mb), sides, &state)
    }

    #[serves("?csr{ilu,ic}02")]
    fn factorise(handle: Session, m: usize, a: Legacy, state: Handle<State>) -> Result {
        let (a, pivot) = (a.matrix(m, m), state.lock().kept::<Pivot>("the analysis")?);
        handle.queue.launch(move |task| {
            typed!(a.element()?, T => {
                let entries = a.load::<T>(task, 0)?;
                ensure!(entries.places.is_sorted_by(|a, b| a < b), "the columns of each row must be in ascending order");
                let mut rows = entries.sorted_rows();
                record(&pivot, a, if handle.is("ilu") { incomplete_lu(&mut rows) } else { incomplete_cholesky(&mut rows) });
                let values: Vec<T> = rows.iter().flatten().map(|entry| entry.1).collect();
                task.store(a.value_view(0, values.len())?, &values)
            })
        })
    }

    #[serves("X{bsrsv2,bsrsm2,csrilu02,csric02}_zeroPivot")]
    fn zero_pivot(handle: Session, state: Handle<State>, position: Pointer) -> Result {
        let pivot = state.lock().kept::<Pivot>("the analysis")?;
        let row = handle.queue.evaluate(move |_| Ok(pivot.load(Ordering::Relaxed)))?;
        handle.answer(position, move |_| Ok((row as f64).into()))?;
        ensure!(row < 0, else ZERO_PIVOT, "row {row} has a zero pivot");
        Ok(())
    }
);
