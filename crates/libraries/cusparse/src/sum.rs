//! Sums and products of two sparse matrices. The caller learns the size of the result before it makes room for it.

use cardless_library::*;

use crate::context::{BUFFER_BYTES, Session, State};
use crate::legacy::Legacy;
use crate::matrix::{Format, Row, Sparse, add_rows};

fn count<T>(rows: &[Row<T>]) -> usize {
    rows.iter().map(Vec::len).sum()
}

fn sum<T: Stored>(task: &Task, [a, b]: [Sparse; 2], [alpha, beta]: [T; 2]) -> Result<Vec<Row<T>>> {
    let (a, b) = (a.load::<T>(task, 0)?.rows(), b.load::<T>(task, 0)?.rows());
    Ok(a.iter().zip(&b).map(|(a, b)| add_rows([(alpha, &a[..]), (beta, &b[..])])).collect())
}

/// Writes the offsets of a sum, and gives its number of entries.
fn size_sum(task: &Task, terms: [Sparse; 2], c: Sparse) -> Result<usize> {
    let rows = sum::<f32>(task, terms.map(|term| Sparse { values: None, ..term }), [1.0; 2])?;
    let only_offsets =
        Sparse { inner: Pointer { address: 0, ..c.inner }, outer: c.outer.filter(|outer| !outer.is_null()), ..c };
    only_offsets.store_pattern(task, &rows).map(|()| count(&rows))
}

fn add(handle: Session, (element, [alpha, beta]): (Element, [Scalar; 2]), terms: [Sparse; 2], c: Sparse) -> Result {
    handle.queue.launch(move |task| typed!(element, T => c.store(task, &sum::<T>(task, terms, [task.scalar(alpha)?, task.scalar(beta)?])?)))
}

fn check_plain(operations: [Operation; 2], matrices: [Sparse; 3]) -> Result {
    let is_plain = operations == [Operation::NONE; 2] && matrices.iter().all(|matrix| matrix.format == Format::Csr);
    ensure!(is_plain, else Class::NotSupported, "the matrices must be CSR, and not transposed");
    Ok(())
}

/// A product that has been computed and not yet copied out, and how many multiplications it took.
struct Product(Vec<Row<C64>>, usize);

entries!(
    #[serves("Xcsrgeam2Nnz")]
    fn geam_size(handle: Session, m: usize, n: usize, a: Legacy, b: Legacy, c: Legacy, total: Pointer) -> Result {
        handle.answer(total, move |task| {
            Ok((size_sum(task, [a.matrix(m, n), b.matrix(m, n)], c.matrix(m, n))? as f64).into())
        })
    }

    #[serves("?csrgeam2")]
    fn geam(
        handle: Session,
        m: usize,
        n: usize,
        alpha: Pointer,
        a: Legacy,
        beta: Pointer,
        b: Legacy,
        c: Legacy,
    ) -> Result {
        add(handle, handle.scalars([alpha, beta], None)?, [a.matrix(m, n), b.matrix(m, n)], c.matrix(m, n))
    }

    #[serves("SpGEAM{,_nnz}")]
    fn generic_geam(
        handle: Session,
        op_a: Operation,
        op_b: Operation,
        alpha: Pointer,
        mat_a: Sparse,
        beta: Pointer,
        mat_b: Sparse,
        mat_c: Handle<Sparse>,
        compute_type: Element,
        _state: Handle<State>,
    ) -> Result {
        let c = mat_c.get();
        check_plain([op_a, op_b], [mat_a, mat_b, c])?;
        ensure!(mat_a.shape() == c.shape() && mat_b.shape() == c.shape(), "the shapes of matA, matB and matC differ");
        if !handle.is("nnz") {
            return add(handle, handle.scalars([alpha, beta], Some(compute_type))?, [mat_a, mat_b], c);
        }
        let stored = handle.queue.evaluate(move |task| size_sum(task, [mat_a, mat_b], c))?;
        mat_c.change(|c| c.stored = Some(stored))
    }

    /// Without a buffer, this only says how large one must be.
    #[serves("SpGEMM_compute")]
    fn compute(
        handle: Session,
        op_a: Operation,
        op_b: Operation,
        _alpha: Pointer,
        mat_a: Sparse,
        mat_b: Sparse,
        _beta: Pointer,
        mat_c: Handle<Sparse>,
        compute_type: Element,
        state: Handle<State>,
        buffer_size2: Host,
        buffer: Pointer,
    ) -> Result {
        let c = mat_c.get();
        check_plain([op_a, op_b], [mat_a, mat_b, c])?;
        ensure!(
            mat_a.cols == mat_b.rows && c.shape() == [mat_a.rows, mat_b.cols],
            "the shapes of matA, matB and matC do not agree"
        );
        if buffer.is_null() {
            return buffer_size2.set_integer(BUFFER_BYTES);
        }
        let product = handle.queue.evaluate(move |task| {
            typed!(compute_type, T => {
                let (a, b) = (mat_a.load::<T>(task, 0)?.rows(), mat_b.load::<T>(task, 0)?.rows());
                let row = |a: &Row<T>| add_rows(a.iter().map(|&(k, value)| (value, &b[k][..])));
                let rows = a.iter().map(|a| row(a).into_iter().map(|(j, value)| (j, value.wide())).collect()).collect();
                Ok(Product(rows, a.iter().flatten().map(|entry| b[entry.0].len()).sum()))
            })
        })?;
        mat_c.change(|c| c.stored = Some(count(&product.0)))?;
        state.change(|state| state.keep(product))
    }

    /// With a `beta`, the result must have the pattern of the product already.
    #[serves("SpGEMM_copy")]
    fn copy(
        handle: Session,
        alpha: Pointer,
        beta: Pointer,
        mat_c: Sparse,
        compute_type: Element,
        state: Handle<State>,
        _factors: Ignored,
    ) -> Result {
        let product = state.lock().kept::<Product>("cusparseSpGEMM_compute")?;
        let (_, [alpha, beta]) = handle.scalars([alpha, beta], Some(compute_type))?;
        handle.queue.launch(move |task| {
            let (alpha, mut rows) = (task.scalar::<C64>(alpha)?, product.0.clone());
            let before = task.load_scaled::<C64>(mat_c.value_view(0, count(&rows))?, task.scalar(beta)?)?;
            let scale =
                |value: C64| if compute_type.is_complex() { alpha * value } else { (alpha.re * value.re).into() };
            rows.iter_mut()
                .flatten()
                .zip(before.values())
                .for_each(|(entry, before)| entry.1 = scale(entry.1) + before);
            mat_c.store(task, &rows)
        })
    }

    #[serves("SpGEMM_getNumProducts")]
    fn multiplications(state: Handle<State>, num_prods: Host) -> Result {
        num_prods.set_integer(state.lock().kept::<Product>("").map_or(0, |product| product.1 as i64))
    }
);
