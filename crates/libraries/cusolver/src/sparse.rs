//! cuSOLVER's sparse systems, by elimination that keeps only the entries which are not zero. Columns are not reordered.

use cardless_cusparse::{Legacy, Row, add_rows};
use cardless_library::dense::vector;
use cardless_library::*;

use crate::context::Solver;

/// Solves the system, or gives the first column whose pivot is no larger than `tolerance`.
///
/// With `is_definite` the pivots are the diagonal, and must be positive, as the squares of a Cholesky factor's are.
fn solve<T: Stored>(rows: Vec<Row<T>>, b: &[T], tolerance: f64, is_definite: bool) -> Result<Vec<T>, usize> {
    let n = rows.len();
    // Each row, with its number and its right side, waits at the column of its first entry.
    let mut waiting: Vec<Vec<(usize, Row<T>, T)>> = vec![Vec::new(); n + 1];
    let first_column = |row: &Row<T>| row.first().map_or(n, |entry| entry.0);
    rows.into_iter().zip(b).enumerate().for_each(|(i, (row, &side))| waiting[first_column(&row)].push((i, row, side)));
    let mut upper = Vec::with_capacity(n);
    for k in 0..n {
        let mut rows = std::mem::take(&mut waiting[k]);
        let leading: Vec<T> = rows.iter().map(|row| row.1[0].1).collect();
        let chosen = if is_definite { rows.iter().position(|row| row.0 == k) } else { Some(vector::largest(&leading)) };
        let size = |pivot: T| if is_definite { pivot.real() } else { pivot.modulus() };
        let chosen =
            chosen.filter(|&index| leading.get(index).is_some_and(|&pivot| size(pivot) > tolerance)).ok_or(k)?;
        let (_, pivot_row, pivot_side) = rows.swap_remove(chosen);
        for (i, row, side) in rows {
            let factor = -row[0].1.over(pivot_row[0].1);
            let rest = add_rows([(T::ONE, &row[1..]), (factor, &pivot_row[1..])]);
            waiting[first_column(&rest)].push((i, rest, side + factor * pivot_side));
        }
        upper.push((pivot_row, pivot_side));
    }
    let mut x = vec![T::ZERO; n];
    for (k, (row, side)) in upper.into_iter().enumerate().rev() {
        x[k] = row[1..].iter().fold(side, |rest, &(j, value)| rest - value * x[j]).over(row[0].1);
    }
    Ok(x)
}

/// The whole of a Hermitian matrix, from its lower triangle.
fn mirrored<T: Stored>(mut rows: Vec<Row<T>>) -> Vec<Row<T>> {
    for i in 0..rows.len() {
        rows[i].retain(|entry| entry.0 <= i);
        for (j, value) in rows[i].clone().into_iter().filter(|entry| entry.0 < i) {
            rows[j].push((i, value.conjugate()));
        }
    }
    rows
}

entries!(
    #[serves("Sp?csrlsv{qr,chol}")]
    fn solve_system(
        handle: Solver,
        m: usize,
        a: Legacy,
        b: Pointer,
        tol: f64,
        x: Pointer,
        singularity: Host,
    ) -> Result {
        let (a, b, x, is_definite) =
            (a.matrix(m, m), b.array(m)?, x.array(m)?, handle.queue.function.name.ends_with("chol"));
        let failed_at = handle.queue.evaluate(move |task| {
            typed!(b.element, T => {
                let rows = a.load::<T>(task, 0)?.rows();
                match solve(if is_definite { mirrored(rows) } else { rows }, &task.values::<T>(b)?, tol.max(0.0), is_definite) {
                    Ok(solution) => task.store(x, &solution).map(|()| -1),
                    Err(column) => task.store(x, &vec![f64::NAN; m]).map(|()| column as i64),
                }
            })
        });
        singularity.set_integer(failed_at?)
    }
);
