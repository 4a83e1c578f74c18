//! The reduction of a Hermitian matrix to a tridiagonal one, and its unitary factor.

use cardless_library::dense::{Reflectors, tridiagonalise};
use cardless_library::*;

use crate::context::Solver;
use crate::linear::reversed;

entries!(
    #[serves("Dn?{sy,he}trd")]
    fn sytrd(handle: Solver, uplo: Triangle, n: usize, a: Operand, d: Pointer, e: Pointer, tau: Pointer) -> Result {
        let (a, short) = (reversed(a.matrix([n, n])?, uplo, true), n.saturating_sub(1));
        let [d, e, tau] = [d.array(n)?, e.array(short)?, tau.array(short)?].map(|list| reversed(list, uplo, false));
        handle.launch(move |task| {
            typed!(a.element, T => {
                let mut lower = task.load_triangle::<T>(a, Triangle::Lower, true)?;
                task.store(tau, &tridiagonalise(&mut lower))?;
                task.store(d, &Vec::from_iter((0..n).map(|k| lower[(k, k)].real())))?;
                task.store(e, &Vec::from_iter((1..n).map(|k| lower[(k, k - 1)].real())))?;
                task.store_triangle(a, Triangle::Lower, &lower).map(|()| 0)
            })
        })
    }

    #[serves("Dn?{or,un}gtr")]
    fn orgtr(handle: Solver, uplo: Triangle, n: usize, a: Operand, tau: Pointer) -> Result {
        let (a, tau) =
            (reversed(a.matrix([n, n])?, uplo, true), reversed(tau.array(n.saturating_sub(1))?, uplo, false));
        handle.launch(move |task| {
            typed!(a.element, T => {
                let mut unitary = Matrix::<T>::identity(n, n);
                if n > 1 {
                    let (vectors, tau) = (task.load_triangle(a.part(1..n, 0..n - 1), Triangle::Lower, false)?, task.values(tau)?);
                    unitary.set_block(1, 1, &Reflectors { vectors: &vectors, tau: &tau }.columns(task.workers(), n - 1));
                }
                task.store(a, unitary.values()).map(|()| 0)
            })
        })
    }
);
