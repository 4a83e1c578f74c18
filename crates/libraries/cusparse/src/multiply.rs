//! Products of a sparse matrix or vector with dense ones.

use cardless_library::dense::vector;
use cardless_library::*;

use crate::context::Session;
use crate::descriptor::Dense;
use crate::legacy::Legacy;
use crate::matrix::{Format, Sparse};

/// The size of a batch, in which each input is either a whole batch or one matrix for all.
fn batch(inputs: [usize; 2], output: usize) -> Result<usize> {
    ensure!(
        inputs.iter().all(|&count| count == 1 || count == output),
        "the batch counts {inputs:?} do not go with {output}"
    );
    Ok(output)
}

/// Whether the card multiplies a sparse matrix and a dense one of these types into a result of the third.
fn check_types(types @ [a, b, c]: [Element; 3], compute: Element, op_a: Operation) -> Result {
    use Element::*;
    let is_possible = match (a, b, c, compute) {
        (F32 | F64 | C32 | C64, ..) if types == [compute; 3] => true,
        (I8, I8, I32, I32) | (I8, I8, F32, F32) => true,
        (F16, F16, F16 | F32, F32) | (BF16, BF16, BF16 | F32, F32) => true,
        (F32, F64, F64, F64) | (F32, C32, C32, C32) | (F64, C64, C64, C64) => true,
        _ => compute == C32 && a.is_complex() && a.bytes() == 4 && types == [a; 3],
    };
    ensure!(is_possible, else Class::NotSupported, "the compute type ({compute}) cannot multiply {a} and {b} into {c}");
    ensure!(a.is_complex() || !op_a.conjugates, "opA conjugates, but the matrix is real");
    Ok(())
}

/// The transpose of `operation(matrix)`, so that each of its rows lies together.
fn load_rows<T: Stored>(task: &Task, view: View, operation: Operation) -> Result<Matrix<T>> {
    Ok(task.load(view.after(operation).transposed())?.after(Operation { transposes: false, ..operation }))
}

/// `c = alpha op(a) op(b) + beta c`.
fn multiply(
    handle: Session,
    (element, [alpha, beta]): (Element, [Scalar; 2]),
    operations: [Operation; 2],
    a: Sparse,
    [b, c]: [Dense; 2],
) -> Result {
    let shapes =
        [operations[0].shape(a.shape()[0], a.shape()[1]), operations[1].shape(b.first.rows, b.first.cols), c.shape()];
    let agree = shapes[0][1] == shapes[1][0] && shapes[2] == [shapes[0][0], shapes[1][1]];
    ensure!(agree, "the shapes of the factors and of the result do not agree: {shapes:?}");
    let batch = batch([a.batch, b.batch], c.batch)?;
    handle.queue.launch(move |task| {
        (0..batch).try_for_each(|index| {
            typed!(element, T => {
                let (a, b) = (a.load::<T>(task, index)?.after(operations[0]), load_rows::<T>(task, b.member(index), operations[1])?);
                let (c, mut product) = (c.member(index).transposed(), Matrix::zeros(b.rows(), a.shape[0]));
                a.iter().for_each(|([i, k], value)| vector::add(value, b.col(k), product.col_mut(i)));
                let mut sum = task.load_scaled::<T>(c, task.scalar(beta)?)?;
                vector::add(task.scalar(alpha)?, product.values(), sum.values_mut());
                task.store(c, sum.values())
            })
        })
    })
}

/// Where the elements of `y` lie that a sparse vector has entries for.
fn picked(task: &Task, x: Sparse, y: Dense) -> Result<Vec<View>> {
    Ok(x.places(task, 0)?.into_iter().map(|[_, i]| y.first.col(0, i..i + 1)).collect())
}

fn check_sizes(x: Sparse, y: Dense) -> Result {
    ensure!(x.cols == y.first.rows, "vecX has size {}, but vecY {}", x.cols, y.first.rows);
    Ok(())
}

entries!(
    #[serves("SpMV")]
    fn spmv(
        handle: Session,
        op_a: Operation,
        alpha: Pointer,
        mat_a: Sparse,
        vec_x: Dense,
        beta: Pointer,
        vec_y: Dense,
        compute_type: Element,
    ) -> Result {
        check_types([mat_a.element()?, vec_x.first.element, vec_y.first.element], compute_type, op_a)?;
        multiply(
            handle,
            handle.scalars([alpha, beta], Some(compute_type))?,
            [op_a, Operation::NONE],
            mat_a,
            [vec_x, vec_y],
        )
    }

    #[serves("SpMM")]
    fn spmm(
        handle: Session,
        op_a: Operation,
        op_b: Operation,
        alpha: Pointer,
        mat_a: Sparse,
        mat_b: Dense,
        beta: Pointer,
        mat_c: Dense,
        compute_type: Element,
    ) -> Result {
        check_types([mat_a.element()?, mat_b.first.element, mat_c.first.element], compute_type, op_a)?;
        multiply(handle, handle.scalars([alpha, beta], Some(compute_type))?, [op_a, op_b], mat_a, [mat_b, mat_c])
    }

    #[serves("?bsrmv")]
    fn bsrmv(
        handle: Session,
        trans_a: Operation,
        mb: usize,
        nb: usize,
        alpha: Pointer,
        a: Legacy,
        x: Pointer,
        beta: Pointer,
        y: Pointer,
    ) -> Result {
        ensure!(!trans_a.transposes, else Class::NotSupported, "a blocked matrix cannot be transposed");
        let vectors = [x.array(nb * a.block())?, y.array(mb * a.block())?].map(Dense::new);
        multiply(handle, handle.scalars([alpha, beta], None)?, [trans_a; 2], a.matrix(mb, nb), vectors)
    }

    #[serves("?bsrmm")]
    fn bsrmm(
        handle: Session,
        trans_a: Operation,
        trans_b: Operation,
        mb: usize,
        n: usize,
        kb: usize,
        alpha: Pointer,
        a: Legacy,
        b: Operand,
        beta: Pointer,
        c: Operand,
    ) -> Result {
        ensure!(!trans_a.transposes, else Class::NotSupported, "a blocked matrix cannot be transposed");
        let matrices = [b.matrix(trans_b.shape(kb * a.block(), n))?, c.matrix([mb * a.block(), n])?].map(Dense::new);
        multiply(handle, handle.scalars([alpha, beta], None)?, [trans_a, trans_b], a.matrix(mb, kb), matrices)
    }

    /// The product of two dense matrices, at the places of a sparse one.
    #[serves("SDDMM")]
    fn sddmm(
        handle: Session,
        op_a: Operation,
        op_b: Operation,
        alpha: Pointer,
        mat_a: Dense,
        mat_b: Dense,
        beta: Pointer,
        mat_c: Sparse,
        compute_type: Element,
    ) -> Result {
        let (element, [alpha, beta]) = handle.scalars([alpha, beta], Some(compute_type))?;
        let (a, b) = (mat_a.first.after(op_a), mat_b.first.after(op_b));
        ensure!(
            a.cols == b.rows && mat_c.shape() == [a.rows, b.cols],
            "the shapes of op(matA), op(matB) and matC do not agree"
        );
        ensure!(matches!(mat_c.format, Format::Csr | Format::Bsr), else Class::NotSupported, "matC must be CSR or BSR");
        let batch = batch([mat_a.batch, mat_b.batch], mat_c.batch)?;
        handle.queue.launch(move |task| {
            (0..batch).try_for_each(|index| {
                let places = mat_c.places(task, index)?;
                let values = mat_c.value_view(index, places.len())?;
                typed!(element, T => {
                    let (a, b) = (load_rows::<T>(task, mat_a.member(index), op_a)?, task.load::<T>(mat_b.member(index))?.after(op_b));
                    let (alpha, mut sum) = (task.scalar::<T>(alpha)?, task.load_scaled::<T>(values, task.scalar(beta)?)?);
                    sum.update(|k, _, value| value + alpha * vector::dot(a.col(places[k][0]), false, b.col(places[k][1])));
                    task.store(values, sum.values())
                })
            })
        })
    }

    #[serves("SpVV")]
    fn dot(
        handle: Session,
        op_x: Operation,
        vec_x: Sparse,
        vec_y: Dense,
        result: Pointer,
        compute_type: Element,
    ) -> Result {
        check_sizes(vec_x, vec_y)?;
        handle.answer(result.or_of(compute_type), move |task| {
            typed!(compute_type, T => {
                let (x, y) = (vec_x.load::<T>(task, 0)?, task.map(vec_y.first, Access::Copy)?.load::<T>());
                let picked: Vec<T> = x.places.iter().map(|place| y.values()[place[1]]).collect();
                Ok(vector::dot(&x.values, op_x.conjugates, &picked).wide())
            })
        })
    }

    #[serves("Axpby")]
    fn axpby(handle: Session, alpha: Pointer, vec_x: Sparse, beta: Pointer, vec_y: Dense) -> Result {
        check_sizes(vec_x, vec_y)?;
        let y = vec_y.first;
        let (element, [alpha, beta]) = handle.scalars([alpha, beta], Some(typed!(y.element, T => T::ELEMENT)))?;
        handle.queue.launch(move |task| {
            typed!(element, T => {
                let (alpha, mut sum) = (task.scalar::<T>(alpha)?, task.load_scaled::<T>(y, task.scalar(beta)?)?);
                vec_x.load::<T>(task, 0)?.iter().for_each(|([_, i], value)| sum[(i, 0)] += alpha * value);
                task.store(y, sum.values())
            })
        })
    }

    #[serves("Gather Scatter")]
    fn gather(handle: Session, vec_y: Dense, vec_x: Sparse) -> Result {
        ensure!(vec_x.element()? == vec_y.first.element, else Class::NotSupported, "vecX and vecY differ in type");
        handle.queue.launch(move |task| {
            picked(task, vec_x, vec_y)?.into_iter().enumerate().try_for_each(|(k, dense)| {
                let sparse = vec_x.value_view(0, 1)?.moved(k as i64);
                if handle.is("Gather") { task.copy(dense, sparse) } else { task.copy(sparse, dense) }
            })
        })
    }
);
