//! Level 3 but for `gemm`, and the two functions that go through matrices element by element.

use cardless_library::dense::{solve_triangular, vector};
use cardless_library::*;

use crate::context::Blas;
use crate::product::Arithmetic;

/// The order of the square matrix that stands on `side` of an `m` by `n` one.
fn square(side: Side, m: usize, n: usize) -> [usize; 2] {
    [if side == Side::Left { m } else { n }; 2]
}

/// Adds `alpha a b` to `c`, with the rounding that the handle's math mode allows.
fn add_product<T: Stored>(task: &Task, handle: Blas, alpha: T, factors: [Matrix<T>; 2], c: &mut Matrix<T>) {
    let [a, b] = factors.map(|factor| Arithmetic::Single.with_tf32(handle.allows_tf32).rounded(T::ELEMENT, factor));
    c.add_product(task.workers(), [0, 0], alpha, [a.strided(), b.strided()]);
}

fn on_side<T>(side: Side, a: Matrix<T>, b: Matrix<T>) -> [Matrix<T>; 2] {
    if side == Side::Left { [a, b] } else { [b, a] }
}

entries!(
    #[serves("?{sy,he}mm_v2")]
    fn symm(
        handle: Blas,
        side: Side,
        uplo: Triangle,
        m: usize,
        n: usize,
        alpha: Pointer,
        a: Operand,
        b: Operand,
        beta: Pointer,
        c: Operand,
    ) -> Result {
        let (a, b, c) = (a.matrix(square(side, m, n))?, b.matrix([m, n])?, c.matrix([m, n])?);
        let (alpha, beta) = (handle.mode.scalar(alpha)?, handle.mode.scalar(beta)?);
        handle.queue.launch(move |task| {
            typed!(c.element, T => {
                let (alpha, mut sum) = (task.scalar::<T>(alpha)?, task.load_scaled::<T>(c, task.scalar(beta)?)?);
                if alpha != T::ZERO && !c.is_empty() {
                    let a = task.load_triangle(a, uplo, true)?.mirrored(uplo, handle.is("he"));
                    add_product(task, handle, alpha, on_side(side, a, task.load(b)?), &mut sum);
                }
                task.store(c, sum.values())
            })
        })
    }

    #[serves("?{sy,he}r{k_v2,2k_v2,kx,kEx,k3mEx}")]
    fn syrk(
        handle: Blas,
        uplo: Triangle,
        trans: Operation,
        n: usize,
        k: usize,
        alpha: Pointer,
        a: Operand,
        b: Option<Operand>,
        beta: Pointer,
        c: Operand,
    ) -> Result {
        let (is_hermitian, shape) = (handle.is("her"), trans.shape(n, k));
        let (a, b, c) = (a.matrix(shape)?, b.unwrap_or(a).matrix(shape)?, c.matrix([n, n])?);
        let (alpha, beta) = (handle.mode.scalar(alpha)?, handle.mode.scalar(beta)?);
        let mirror = Operation { transposes: true, conjugates: is_hermitian };
        let (left, right) = if trans.transposes { (mirror, Operation::NONE) } else { (Operation::NONE, mirror) };
        handle.queue.launch(move |task| {
            typed!(c.element, T => {
                let (alpha, beta) = (task.scalar::<T>(alpha)?, task.scalar::<T>(beta)?);
                let mut sum = if beta == T::ZERO { Matrix::zeros(n, n) } else { task.load_triangle(c, uplo, true)? };
                vector::scale(beta, sum.values_mut());
                let terms = [(alpha, a, b), (alpha.conjugate_if(is_hermitian), b, a)];
                for (alpha, a, b) in terms.into_iter().take(1 + usize::from(handle.is("2k"))).filter(|_| alpha != T::ZERO) {
                    add_product(task, handle, alpha, [task.load(a)?.after(left), task.load(b)?.after(right)], &mut sum);
                }
                (0..n).filter(|_| is_hermitian).for_each(|i| sum[(i, i)] = T::of_real(sum[(i, i)].real()));
                task.store_triangle(c, uplo, &sum)
            })
        })
    }

    #[serves("?trmm_v2")]
    fn trmm(
        handle: Blas,
        side: Side,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        m: usize,
        n: usize,
        alpha: Pointer,
        a: Operand,
        b: Operand,
        c: Operand,
    ) -> Result {
        let (a, b, c) = (a.matrix(square(side, m, n))?, b.matrix([m, n])?, c.matrix([m, n])?);
        let alpha = handle.mode.scalar(alpha)?;
        handle.queue.launch(move |task| {
            typed!(c.element, T => {
                let (alpha, mut product) = (task.scalar::<T>(alpha)?, Matrix::zeros(m, n));
                if alpha != T::ZERO && !c.is_empty() {
                    let a = task.load_triangular(a, uplo, diag)?.after(trans);
                    add_product(task, handle, alpha, on_side(side, a, task.load(b)?), &mut product);
                }
                task.store(c, product.values())
            })
        })
    }

    #[serves("?trsm{_v2,Batched}")]
    fn trsm(
        handle: Blas,
        side: Side,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        m: usize,
        n: usize,
        alpha: Pointer,
        a: Operand,
        b: Operand,
        batch: Option<usize>,
    ) -> Result {
        let (first_a, first_b, alpha) = (a.matrix(square(side, m, n))?, b.matrix([m, n])?, handle.mode.scalar(alpha)?);
        // A system with the matrix on the right is the transpose of one with it on the left.
        let flip = if side == Side::Right { Operation::TRANSPOSE } else { Operation::NONE };
        let operation = Operation { transposes: trans.transposes != flip.transposes, ..trans };
        handle.queue.launch(move |task| {
            (0..batch.unwrap_or(1)).try_for_each(|index| {
                let b = b.member(task, first_b, index)?.after(flip);
                typed!(b.element, T => {
                    let alpha = task.scalar::<T>(alpha)?;
                    let mut x = task.load_scaled(b, alpha)?;
                    if alpha != T::ZERO && !b.is_empty() {
                        let a = task.load_triangular(a.member(task, first_a, index)?, uplo, diag)?.after(operation);
                        solve_triangular(task.workers(), &a, uplo.after(operation), &mut x);
                    }
                    task.store(b, x.values())
                })
            })
        })
    }

    #[serves("?geam")]
    fn geam(
        handle: Blas,
        transa: Operation,
        transb: Operation,
        m: usize,
        n: usize,
        alpha: Pointer,
        a: Operand,
        beta: Pointer,
        b: Operand,
        c: Operand,
    ) -> Result {
        let (a, b, c) = (a.matrix(transa.shape(m, n))?, b.matrix(transb.shape(m, n))?, c.matrix([m, n])?);
        let terms = [(handle.mode.scalar(alpha)?, a, transa), (handle.mode.scalar(beta)?, b, transb)];
        for (_, term, operation) in terms.iter().filter(|term| term.1.address == c.address && !c.is_empty()) {
            let name = term.name;
            ensure!(!operation.transposes && term.steps == c.steps, "{name} is C, so it must be laid out as C is");
        }
        handle.queue.launch(move |task| {
            typed!(c.element, T => {
                let mut sum = Matrix::<T>::zeros(m, n);
                for (factor, term, operation) in terms {
                    let factor = task.scalar::<T>(factor)?;
                    if factor != T::ZERO {
                        vector::add(factor, task.load(term)?.after(operation).values(), sum.values_mut());
                    }
                }
                task.store(c, sum.values())
            })
        })
    }

    #[serves("?dgmm")]
    fn dgmm(handle: Blas, mode: Side, m: usize, n: usize, a: Operand, x: Operand, c: Operand) -> Result {
        let (a, x, c) = (a.matrix([m, n])?, x.vector(square(mode, m, n)[0])?, c.matrix([m, n])?);
        handle.queue.launch(move |task| {
            typed!(c.element, T => {
                let (mut product, x) = (task.load::<T>(a)?, task.values::<T>(x)?);
                product.update(|i, j, value| value * x[if mode == Side::Left { i } else { j }]);
                task.store(c, product.values())
            })
        })
    }
);
