//! Factorisations of batches of small matrices.

use cardless_library::dense::{Pivot, Reflectors, lu, qr, solve_lu, solve_triangular};
use cardless_library::*;

use crate::context::Blas;

fn each(handle: Blas, batch: usize, member: impl Fn(&Task, usize) -> Result + Send + Sync + 'static) -> Result {
    handle.queue.launch(move |task| (0..batch).try_for_each(|index| member(task, index)))
}

/// The `count` elements that member `index` has in an array, or none if the array is null.
fn slots(array: Pointer, count: usize, index: usize) -> Result<View> {
    Ok(array.array(if array.is_null() { 0 } else { count })?.moved((index * count) as i64))
}

entries!(
    #[serves("?getrfBatched")]
    fn getrf(handle: Blas, n: usize, a: Operand, pivots: Pointer, info: Pointer, batch: usize) -> Result {
        let first = a.matrix([n, n])?;
        each(handle, batch, move |task, index| {
            let a = a.member(task, first, index)?;
            typed!(a.element, T => {
                let mut factors = task.load::<T>(a)?;
                let rule = if pivots.is_null() { Pivot::Diagonal } else { Pivot::LargestModulus };
                let swaps = lu(task.workers(), &mut factors, rule);
                task.store(a, factors.values())?;
                task.store_pivots(slots(pivots, n, index)?, &swaps)?;
                task.store_integers(slots(info, 1, index)?, [factors.first_zero_pivot() as i64])
            })
        })
    }

    #[serves("?getrsBatched")]
    fn getrs(
        handle: Blas,
        trans: Operation,
        n: usize,
        nrhs: usize,
        a: Operand,
        pivots: Pointer,
        b: Operand,
        info: Host,
        batch: usize,
    ) -> Result {
        let (first_a, first_b) = (a.matrix([n, n])?, b.matrix([n, nrhs])?);
        info.set_integer(0)?;
        each(handle, batch, move |task, index| {
            let (b, swaps) = (b.member(task, first_b, index)?, task.pivots(slots(pivots, n, index)?, n)?);
            typed!(b.element, T => {
                let mut x = task.load::<T>(b)?;
                solve_lu(task.workers(), task.load(a.member(task, first_a, index)?)?, &swaps, trans, &mut x);
                task.store(b, x.values())
            })
        })
    }

    /// `getri` inverts a matrix from its factors, and `matinv` factors it first.
    #[serves("?{getri,matinv}Batched")]
    fn invert(
        handle: Blas,
        n: Integer,
        a: Operand,
        pivots: Option<Pointer>,
        c: Operand,
        info: Pointer,
        batch: usize,
    ) -> Result {
        let n = if pivots.is_some() { n.at_least(0)? } else { n.at_most(32)? };
        let (first_a, first_c) = (a.matrix([n, n])?, c.matrix([n, n])?);
        each(handle, batch, move |task, index| {
            typed!(first_a.element, T => {
                let (mut factors, mut inverse) = (task.load::<T>(a.member(task, first_a, index)?)?, Matrix::identity(n, n));
                let swaps = match pivots {
                    Some(pivots) => task.pivots(slots(pivots, n, index)?, n)?,
                    None => lu(task.workers(), &mut factors, Pivot::LargestModulus),
                };
                task.store_integers(slots(info, 1, index)?, [factors.first_zero_pivot() as i64])?;
                solve_lu(task.workers(), factors, &swaps, Operation::NONE, &mut inverse);
                task.store(c.member(task, first_c, index)?, inverse.values())
            })
        })
    }

    #[serves("?geqrfBatched")]
    fn geqrf(handle: Blas, m: usize, n: usize, a: Operand, tau_array: Operand, info: Host, batch: usize) -> Result {
        let (first, first_tau) = (a.matrix([m, n])?, tau_array.vector(m.min(n))?);
        info.set_integer(0)?;
        each(handle, batch, move |task, index| {
            let a = a.member(task, first, index)?;
            typed!(a.element, T => {
                let mut factors = task.load::<T>(a)?;
                task.store(tau_array.member(task, first_tau, index)?, &qr(task.workers(), &mut factors))?;
                task.store(a, factors.values())
            })
        })
    }

    #[serves("?gelsBatched")]
    fn gels(
        handle: Blas,
        trans: Operation,
        m: usize,
        n: usize,
        nrhs: usize,
        a: Operand,
        c: Operand,
        info: Host,
        dev_info_array: Pointer,
        batch: usize,
    ) -> Result {
        let (first_a, first_c) = (a.matrix([m, n])?, c.matrix([m, nrhs])?);
        ensure!(m >= n && !trans.transposes, else Class::NotSupported, "m must be at least n, and A not transposed");
        info.set_integer(0)?;
        each(handle, batch, move |task, index| {
            let (a, c) = (a.member(task, first_a, index)?, c.member(task, first_c, index)?);
            typed!(a.element, T => {
                let (mut factors, mut sides) = (task.load::<T>(a)?, task.load::<T>(c)?);
                let tau = qr(task.workers(), &mut factors);
                Reflectors { vectors: &factors, tau: &tau }.apply(task.workers(), true, &mut sides);
                let mut x = sides.block(0..n, 0..nrhs);
                solve_triangular(task.workers(), &factors, Triangle::Upper, &mut x);
                sides.set_block(0, 0, &x);
                task.store(a, factors.values())?;
                task.store(c, sides.values())?;
                task.store_integers(slots(dev_info_array, 1, index)?, [factors.first_zero_pivot() as i64])
            })
        })
    }
);
