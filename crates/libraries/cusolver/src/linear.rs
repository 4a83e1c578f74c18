//! Linear systems and least squares: LU, Cholesky, QR and Bunch-Kaufman.

use cardless_library::dense::{Pivot, Reflectors, cholesky, ldl, lu, qr, solve_ldl, solve_lu, solve_triangular};
use cardless_library::*;

use crate::context::{Solver, matrices};

/// A Hermitian matrix's stored triangle, or a Cholesky factor, as a lower triangle.
pub(crate) fn load_lower<T: Stored>(task: &Task, a: View, uplo: Triangle) -> Result<Matrix<T>> {
    task.load_triangle(a, uplo, true).map(|triangle| triangle.after(to_lower(uplo)))
}

pub(crate) fn store_lower<T: Stored>(task: &Task, a: View, uplo: Triangle, lower: Matrix<T>) -> Result {
    task.store_triangle(a, uplo, &lower.after(to_lower(uplo)))
}

fn to_lower(uplo: Triangle) -> Operation {
    if uplo == Triangle::Lower { Operation::NONE } else { Operation::ADJOINT }
}

/// Overwrites `b` with the solution of `lower lowerᴴ x = b`.
fn solve_cholesky<T: Stored>(task: &Task, lower: &Matrix<T>, b: &mut Matrix<T>) {
    solve_triangular(task.workers(), lower, Triangle::Lower, b);
    solve_triangular(task.workers(), &lower.adjoint(), Triangle::Upper, b);
}

/// LAPACK factors an upper triangle from its far corner, which is the lower case with every index reversed.
pub(crate) fn reversed(view: View, uplo: Triangle, has_square_shape: bool) -> View {
    let ([down, across], last) = (view.steps, view.rows.saturating_sub(1));
    match (uplo, has_square_shape) {
        (Triangle::Lower, _) => view,
        (_, true) => View { steps: [-down, -across], ..view.moved(last as i64 * (down + across)) },
        (_, false) => View { steps: [-down, across], ..view.moved(last as i64 * down) },
    }
}

/// The same for a row's number, which counts from 1, and keeps its sign.
fn reversed_row(row: i64, uplo: Triangle, n: usize) -> i64 {
    if uplo == Triangle::Lower { row } else { row.signum() * (n as i64 + 1) - row }
}

fn optional_array(array: Pointer, count: usize) -> Result<View> {
    array.array(if array.is_null() { 0 } else { count })
}

entries!(
    #[serves("Dn?getrf DnGetrf")]
    fn getrf(handle: Solver, m: Integer, n: Integer, a: Operand, ipiv: Pointer) -> Result {
        let (m, n) = (handle.argument(1, m.at_least(0))?, handle.argument(2, n.at_least(0))?);
        let (_, a) = handle.argument(4, matrices(a, [m, n]))?;
        handle.launch(move |task| {
            typed!(a.element, T => {
                let mut factors = task.load::<T>(a)?;
                let rule = if ipiv.is_null() { Pivot::Diagonal } else { Pivot::LargestSize };
                task.store_pivots(optional_array(ipiv, m.min(n))?, &lu(task.workers(), &mut factors, rule))?;
                task.store(a, factors.values()).map(|()| factors.first_zero_pivot())
            })
        })
    }

    #[serves("Dn?getrs DnGetrs")]
    fn getrs(handle: Solver, trans: Operation, n: usize, nrhs: usize, a: Operand, ipiv: Pointer, b: Operand) -> Result {
        let (a, b) = (a.matrix([n, n])?, b.matrix([n, nrhs])?);
        handle.launch(move |task| {
            typed!(a.element, T => {
                let mut x = task.load::<T>(b)?;
                solve_lu(task.workers(), task.load(a)?, &task.pivots(optional_array(ipiv, n)?, n)?, trans, &mut x);
                task.store(b, x.values()).map(|()| 0)
            })
        })
    }

    /// These refine a solution from a factorisation in a lower precision. Here it is in the full one at once, so there
    /// are no iterations, and `A` stays as it is, as it does when they converge.
    #[serves("Dn??ge{sv,ls}")]
    fn gesv(
        handle: Solver,
        m: Option<usize>,
        n: usize,
        nrhs: usize,
        a: Operand,
        ipiv: Option<Pointer>,
        b: Operand,
        x: Operand,
        iter: Host,
    ) -> Result {
        let m = m.unwrap_or(n);
        ensure!(m >= n, else Class::NotSupported, "m is {m}, but must be at least n, which is {n}");
        let (a, b, x) = (a.matrix([m, n])?, b.matrix([m, nrhs])?, x.matrix([n, nrhs])?);
        iter.set_integer(0)?;
        handle.launch(move |task| {
            typed!(a.element, T => {
                let (mut factors, mut sides) = (task.load::<T>(a)?, task.load::<T>(b)?);
                if let Some(ipiv) = ipiv {
                    let swaps = lu(task.workers(), &mut factors, Pivot::LargestSize);
                    task.store_pivots(ipiv.array(n)?, &swaps)?;
                    solve_lu(task.workers(), factors.clone(), &swaps, Operation::NONE, &mut sides);
                } else {
                    let tau = qr(task.workers(), &mut factors);
                    Reflectors { vectors: &factors, tau: &tau }.apply(task.workers(), true, &mut sides);
                    sides = sides.block(0..n, 0..nrhs);
                    solve_triangular(task.workers(), &factors, Triangle::Upper, &mut sides);
                }
                task.store(x, sides.values()).map(|()| factors.first_zero_pivot())
            })
        })
    }

    #[serves("Dn?laswp")]
    fn laswp(handle: Solver, n: usize, a: Operand, k1: Integer, k2: usize, ipiv: Pointer, incx: i64) -> Result {
        let (first, rows) = (k1.at_least(1)? - 1, a.step.at_least(k2.max(1))?);
        let pivots =
            View { steps: [incx.abs(), 0], ..ipiv.array(if incx == 0 { 0 } else { k2.saturating_sub(first) })? };
        let a = a.matrix([rows, n])?;
        handle.launch(move |task| {
            let mut swaps: Vec<_> = (first..).zip(task.pivots(pivots.moved(first as i64), rows)?).collect();
            if incx < 0 {
                swaps.reverse();
            }
            let swap = |(i, j): (usize, usize)| task.swap(a.part(i..i + 1, 0..n), a.part(j..j + 1, 0..n));
            swaps.into_iter().try_for_each(swap).map(|()| 0)
        })
    }

    #[serves("Dn?potrf{,Batched} DnPotrf")]
    fn potrf(handle: Solver, uplo: Integer, n: Integer, a: Operand) -> Result {
        let (uplo, n): (Triangle, _) = (handle.argument(1, uplo.try_into())?, handle.argument(2, n.at_least(0))?);
        let (a, first) = handle.argument(4, matrices(a, [n, n]))?;
        handle.each(move |task, index| {
            let a = a.member(task, first, index)?;
            typed!(a.element, T => {
                let mut factor = load_lower::<T>(task, a, uplo)?;
                let info = cholesky(task.workers(), &mut factor);
                store_lower(task, a, uplo, factor).map(|()| info)
            })
        })
    }

    #[serves("Dn?potrs{,Batched} DnPotrs")]
    fn potrs(handle: Solver, uplo: Triangle, n: usize, nrhs: usize, a: Operand, b: Operand) -> Result {
        let (first_a, first_b) = (a.matrix([n, n])?, b.matrix([n, nrhs])?);
        ensure!(!a.pointer.is_double || nrhs <= 1, "nrhs is {nrhs}, but must be 1 in a batch");
        handle.launch(move |task| {
            for index in 0..handle.batch() {
                let b = b.member(task, first_b, index)?;
                typed!(b.element, T => {
                    let mut x = task.load::<T>(b)?;
                    solve_cholesky(task, &load_lower(task, a.member(task, first_a, index)?, uplo)?, &mut x);
                    task.store(b, x.values())?;
                });
            }
            Ok(0)
        })
    }

    /// From a Cholesky factor `L`, `potri` gives the inverse of `L Lᴴ`, and `lauum` gives `Lᴴ L`.
    #[serves("Dn?{potri,lauum}")]
    fn potri(handle: Solver, uplo: Triangle, n: usize, a: Operand) -> Result {
        let a = a.matrix([n, n])?;
        handle.launch(move |task| {
            typed!(a.element, T => {
                let (lower, mut inverse) = (load_lower::<T>(task, a, uplo)?, Matrix::identity(n, n));
                if handle.queue.function.name.ends_with("lauum") {
                    return store_lower(task, a, uplo, lower.adjoint().times(task.workers(), &lower)).map(|()| 0);
                }
                // The card reports no zero on the diagonal, and divides by it.
                solve_cholesky(task, &lower, &mut inverse);
                store_lower(task, a, uplo, inverse.mirrored(Triangle::Lower, true)).map(|()| 0)
            })
        })
    }

    #[serves("DnXtrtri")]
    fn trtri(handle: Solver, uplo: Triangle, diag: Diagonal, n: usize, a: Operand) -> Result {
        let (_, a) = matrices(a, [n, n])?;
        handle.launch(move |task| {
            typed!(a.element, T => {
                let (triangle, mut inverse) = (task.load_triangular::<T>(a, uplo, diag)?, Matrix::identity(n, n));
                if triangle.first_zero_pivot() == 0 {
                    solve_triangular(task.workers(), &triangle, uplo, &mut inverse);
                    for (j, rows) in (0..n).map(|j| (j, uplo.rows(j, n, diag == Diagonal::NonUnit))) {
                        task.store(a.col(j, rows.clone()), &inverse.col(j)[rows])?;
                    }
                }
                Ok(triangle.first_zero_pivot())
            })
        })
    }

    #[serves("Dn?geqrf DnGeqrf")]
    fn geqrf(handle: Solver, m: usize, n: usize, a: Operand, tau: Operand) -> Result {
        let ((_, a), tau) = (matrices(a, [m, n])?, tau.vector(m.min(n))?);
        handle.launch(move |task| {
            typed!(a.element, T => {
                let mut factors = task.load::<T>(a)?;
                task.store(tau, &qr(task.workers(), &mut factors))?;
                task.store(a, factors.values()).map(|()| 0)
            })
        })
    }

    #[serves("Dn?{or,un}gqr")]
    fn orgqr(handle: Solver, m: usize, n: Integer, k: Integer, a: Operand, tau: Pointer) -> Result {
        let n = n.at_most(m)?;
        let (k, a) = (k.at_most(n)?, a.matrix([m, n])?);
        handle.launch(move |task| {
            typed!(a.element, T => {
                let (vectors, tau) = (task.load_triangle::<T>(a.part(0..m, 0..k), Triangle::Lower, false)?, task.values(tau.array(k)?)?);
                task.store(a, Reflectors { vectors: &vectors, tau: &tau }.columns(task.workers(), n).values()).map(|()| 0)
            })
        })
    }

    #[serves("Dn?{or,un}mqr")]
    fn ormqr(
        handle: Solver,
        side: Side,
        trans: Operation,
        m: usize,
        n: usize,
        k: Integer,
        a: Operand,
        tau: Pointer,
        c: Operand,
    ) -> Result {
        // A product on the right is the adjoint of one on the left.
        let (order, flip) = if side == Side::Left { (m, Operation::NONE) } else { (n, Operation::ADJOINT) };
        let k = k.at_most(order)?;
        let (a, c) = (a.matrix([order, k])?, c.matrix([m, n])?);
        ensure!(trans != Operation::TRANSPOSE || !c.element.is_complex(), "trans must not be a plain transpose");
        handle.launch(move |task| {
            typed!(c.element, T => {
                let (vectors, tau) = (task.load_triangle::<T>(a, Triangle::Lower, false)?, task.values(tau.array(k)?)?);
                let mut product = task.load::<T>(c)?.after(flip);
                Reflectors { vectors: &vectors, tau: &tau }.apply(task.workers(), trans.transposes != flip.transposes, &mut product);
                task.store(c, product.after(flip).values()).map(|()| 0)
            })
        })
    }

    #[serves("Dn?sytrf")]
    fn sytrf(handle: Solver, uplo: Triangle, n: usize, a: Operand, ipiv: Pointer) -> Result {
        ensure!(!ipiv.is_null() || n == 0, else Class::Missing, "sytrf without pivoting is not supported");
        let (a, ipiv) = (reversed(a.matrix([n, n])?, uplo, true), reversed(ipiv.array(n)?, uplo, false));
        handle.launch(move |task| {
            typed!(a.element, T => {
                let mut factors = task.load_triangle::<T>(a, Triangle::Lower, true)?.mirrored(Triangle::Lower, false);
                let (pivots, info) = ldl(&mut factors);
                task.store_integers(ipiv, pivots.into_iter().map(|row| reversed_row(row, uplo, n)))?;
                task.store_triangle(a, Triangle::Lower, &factors).map(|()| reversed_row(info as i64, uplo, n) as usize)
            })
        })
    }

    #[serves("DnXsytrs")]
    fn sytrs(handle: Solver, uplo: Triangle, n: usize, nrhs: usize, a: Operand, ipiv: Pointer, b: Operand) -> Result {
        let (a, b) = (reversed(a.matrix([n, n])?, uplo, true), reversed(b.matrix([n, nrhs])?, uplo, false));
        let ipiv = reversed(ipiv.array(n)?, uplo, false);
        handle.launch(move |task| {
            let pivots: Vec<_> = task.integers(ipiv)?.into_iter().map(|row| reversed_row(row, uplo, n)).collect();
            typed!(a.element, T => {
                let mut x = task.load::<T>(b)?;
                let solved = solve_ldl(&task.load_triangle(a, Triangle::Lower, true)?, &pivots, &mut x);
                ensure!(solved.is_some(), "ipiv does not hold the pivots that sytrf gave");
                task.store(b, x.values()).map(|()| 0)
            })
        })
    }
);
