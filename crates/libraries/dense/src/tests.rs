//! Each factorisation is multiplied back together, on random matrices and on ones that are hard for it.

use crate::*;

fn random<T: Number>(rows: usize, cols: usize, seed: u64) -> Matrix<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    Matrix::new(rows, cols, (0..rows * cols).map(|_| T::of(C64::new(random.f64() - 0.5, random.f64() - 0.5))).collect())
}

/// Random, of low rank, a cycle, defective, graded, huge, zero, and with a zero diagonal.
fn cases<T: Number>(rows: usize, cols: usize) -> Vec<Matrix<T>> {
    let of = |element: &dyn Fn(usize, usize) -> f64| Matrix::from_fn(rows, cols, |i, j| T::of_real(element(i, j)));
    let plain = random::<T>(rows, cols, 1);
    let scaled =
        |factor: &dyn Fn(usize, usize) -> f64| Matrix::from_fn(rows, cols, |i, j| plain[(i, j)].scaled(factor(i, j)));
    vec![
        plain.clone(),
        random(rows, 2, 2).times(&Serial, &random(2, cols, 3)),
        of(&|i, j| f64::from(i == (j + 1) % rows)),
        of(&|i, j| f64::from(i == j + 1)),
        of(&|_, _| 1.0),
        scaled(&|i, j| 0.1f64.powi((i + j).min(20) as i32)),
        scaled(&|_, _| 1e200),
        of(&|_, _| 0.0),
        scaled(&|i, j| f64::from(i != j)),
    ]
}

#[track_caller]
fn assert_close<T: Number>(found: &Matrix<T>, expected: &Matrix<T>, size: &Matrix<T>) {
    let mut error = found.clone();
    vector::add(-T::ONE, expected.values(), error.values_mut());
    let (error, size) = (vector::norm(error.values()), vector::norm(size.values()));
    assert!(error <= 200.0 * T::EPSILON * size, "the error is {error:e} in {size:e}, for {} rows", found.rows());
}

#[track_caller]
fn assert_orthonormal<T: Number>(q: &Matrix<T>) {
    assert_close(&q.adjoint().times(&Serial, q), &Matrix::identity(q.cols(), q.cols()), q);
}

fn scaled_columns<T: Number>(matrix: &Matrix<T>, factors: &[impl Copy + Into<C64>]) -> Matrix<T> {
    Matrix::from_fn(matrix.rows(), factors.len(), |i, j| matrix[(i, j)] * T::of(factors[j].into()))
}

fn rectangular<T: Number>(m: usize, n: usize) {
    let k = m.min(n);
    let upper = |a: &Matrix<T>| Matrix::from_fn(k, n, |i, j| if i <= j { a[(i, j)] } else { T::ZERO });
    for a in cases::<T>(m, n) {
        let (mut factors, mut permuted) = (a.clone(), a.clone());
        lu(&Serial, &mut factors, Pivot::LargestSize)
            .into_iter()
            .enumerate()
            .for_each(|(i, row)| permuted.swap_rows(i, row));
        let lower = Matrix::from_fn(m, k, |i, j| if i > j { factors[(i, j)] } else { T::ZERO }).with_unit_diagonal();
        assert_close(&lower.times(&Serial, &upper(&factors)), &permuted, &a);

        let mut factors = a.clone();
        let tau = qr(&Serial, &mut factors);
        let q = Reflectors { vectors: &factors, tau: &tau }.columns(&Serial, k);
        assert_close(&q.times(&Serial, &upper(&factors)), &a, &a);
        assert_orthonormal(&q);

        let Svd { u, values, v } = svd(&Serial, a.clone(), [m, n]).unwrap();
        assert_close(&scaled_columns(&u, &values).times(&Serial, &v.block(0..n, 0..k).adjoint()), &a, &a);
        assert!(values.is_sorted_by(|a, b| a >= b) && values[k - 1] >= 0.0);
        [u, v].iter().for_each(assert_orthonormal);
    }
}

fn square<T: Number>(n: usize) {
    for a in cases::<T>(n, n) {
        let hermitian = a.clone().mirrored(Triangle::Lower, true);
        let (values, vectors) = hermitian_eigen(&Serial, hermitian.clone(), true).unwrap();
        assert_close(&hermitian.times(&Serial, &vectors), &scaled_columns(&vectors, &values), &hermitian);
        assert!(values.is_sorted());
        assert_orthonormal(&vectors);

        let wide = Matrix::from_fn(n, n, |i, j| a[(i, j)].wide());
        let (values, vectors) = general_eigen(&Serial, wide.clone(), true).unwrap();
        assert_close(&wide.times(&Serial, &vectors), &scaled_columns(&vectors, &values), &wide);
        assert!(T::IS_COMPLEX || values.iter().all(|value| values.contains(&value.conj())));
    }
    let b = random::<T>(n, 3, 4);
    for a in [&cases::<T>(n, n)[0], &cases(n, n)[8]].into_iter().take(n) {
        let symmetric = a.clone().mirrored(Triangle::Lower, false);
        let (mut factors, mut x) = (symmetric.clone(), b.clone());
        let (pivots, _) = ldl(&mut factors);
        solve_ldl(&factors, &pivots, &mut x).unwrap();
        assert_close(&symmetric.times(&Serial, &x), &b, &x);

        let (mut factors, mut x) = (a.clone(), b.clone());
        let swaps = lu(&Serial, &mut factors, Pivot::LargestSize);
        solve_lu(&Serial, factors, &swaps, Operation::ADJOINT, &mut x);
        assert_close(&a.adjoint().times(&Serial, &x), &b, &x);

        let positive = a.times(&Serial, &a.adjoint());
        let mut factor = positive.clone();
        assert_eq!(cholesky(&Serial, &mut factor), 0);
        factor.update(|i, j, value| if i >= j { value } else { T::ZERO });
        assert_close(&factor.times(&Serial, &factor.adjoint()), &positive, &positive);
    }
}

#[test]
fn rectangular_matrices_are_put_together_again() {
    for (m, n) in [(1, 1), (1, 4), (5, 2), (7, 7), (6, 11)] {
        rectangular::<f64>(m, n);
        rectangular::<C64>(m, n);
    }
    rectangular::<f64>(PANEL + 5, PANEL + 2);
}

#[test]
fn square_matrices_are_put_together_again() {
    for n in [1, 2, 3, 4, 9, 16] {
        square::<f64>(n);
        square::<C64>(n);
    }
}

#[test]
fn failures_say_where() {
    let mut indefinite = Matrix::new(2, 2, vec![1.0, 2.0, 2.0, 1.0]);
    assert_eq!(cholesky(&Serial, &mut indefinite), 2);
    let undefined = Matrix::new(1, 1, vec![f32::NAN]);
    assert!(hermitian_eigen(&Serial, undefined.clone(), true).is_none() && svd(&Serial, undefined, [1, 1]).is_none());
}
