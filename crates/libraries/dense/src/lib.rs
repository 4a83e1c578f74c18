//! Dense linear algebra on the host, with LAPACK's storage, pivots and signs. It knows nothing of CUDA.
//!
//! Products go to `matrixmultiply`, and the factorisations spend their time in products of blocks. The textbook
//! algorithms are those of Golub and Van Loan's *Matrix Computations*.

mod cholesky;
mod hermitian;
mod householder;
mod ldl;
mod lu;
mod matrix;
mod number;
mod product;
mod rotation;
mod schur;
mod svd;
#[cfg(test)]
mod tests;
mod triangular;
pub mod vector;

pub use cholesky::cholesky;
pub use hermitian::{hermitian_eigen, tridiagonalise};
pub use householder::{Reflectors, qr};
pub use ldl::{ldl, solve_ldl};
pub use lu::{Pivot, lu, solve_lu};
pub use matrix::{Matrix, Operation};
pub use num_complex::Complex;
pub use number::{C32, C64, Number};
pub use product::{Serial, Strided, Workers, multiply_into};
pub use schur::general_eigen;
pub use svd::{Svd, svd};
pub use triangular::{Triangle, solve_triangular};

/// The width of the panels that blocked algorithms work on.
const PANEL: usize = 48;

fn panels(size: usize) -> impl DoubleEndedIterator<Item = std::ops::Range<usize>> {
    (0..size).step_by(PANEL).map(move |start| start..size.min(start + PANEL))
}
