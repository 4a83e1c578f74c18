//! From one format to another, and sorting.

use cardless_library::*;

use crate::context::Session;
use crate::descriptor::Dense;
use crate::legacy::Legacy;
use crate::matrix::{Format, Row, Sparse};

/// The entries of a dense matrix that are not zero, by rows, or for CSC by columns.
fn nonzero<T: Stored>(task: &Task, dense: View, format: Format) -> Result<Vec<Row<T>>> {
    let lines = task.load::<T>(if format == Format::Csc { dense } else { dense.transposed() })?;
    Ok((0..lines.cols())
        .map(|line| lines.col(line).iter().copied().enumerate().filter(|entry| entry.1 != T::ZERO).collect())
        .collect())
}

fn line_of_each<T>(lines: &[Row<T>]) -> Vec<usize> {
    lines.iter().enumerate().flat_map(|(line, entries)| entries.iter().map(move |_| line)).collect()
}

/// Stores the length of each line, and gives their sum.
fn store_lengths<T>(task: &Task, lengths: Pointer, lines: &[Row<T>]) -> Result<C64> {
    task.store_integers(lengths.array(lines.len())?, lines.iter().map(|line| line.len() as i64))?;
    Ok((lines.iter().map(Vec::len).sum::<usize>() as f64).into())
}

/// The rows without the entries whose magnitude is at most that of `tolerance`.
fn compressed<T: Stored>(task: &Task, a: Sparse, tolerance: C64) -> Result<Vec<Row<T>>> {
    let (entries, mut rows) = (a.load::<T>(task, 0)?, vec![Row::new(); a.rows]);
    entries.iter().filter(|entry| is_kept(entry.1, tolerance)).for_each(|([i, j], value)| rows[i].push((j, value)));
    Ok(rows)
}

fn is_kept<T: Stored>(value: T, tolerance: C64) -> bool {
    value.modulus() > tolerance.re || value.modulus().is_nan()
}

/// The blocks of `c` that hold the entries of `a`, each with its values.
fn blocked<T: Stored>(task: &Task, a: Sparse, c: Sparse) -> Result<Vec<Row<Vec<T>>>> {
    let (size, mut rows) = (c.block[0], vec![std::collections::BTreeMap::new(); c.rows]);
    for ([i, j], value) in a.load::<T>(task, 0)?.iter() {
        let place = if c.has_blocks_by_rows { i % size * size + j % size } else { j % size * size + i % size };
        rows[i / size].entry(j / size).or_insert_with(|| vec![T::ZERO; size * size])[place] = value;
    }
    Ok(rows.into_iter().map(Vec::from_iter).collect())
}

/// Sorts the entries by their keys, which are read from `arrays` and written back, and permutes `permutation` alike.
fn sort(task: &Task, groups: &[usize], arrays: &[Pointer], permutation: Pointer) -> Result {
    let count = groups.len();
    let arrays = arrays.iter().chain((!permutation.is_null()).then_some(&permutation)).map(|array| array.array(count));
    let columns = arrays.map(|view| Ok((view.clone()?, task.integers(view?)?))).collect::<Result<Vec<_>>>()?;
    let keys = &columns[..columns.len() - usize::from(!permutation.is_null())];
    let mut order = Vec::from_iter(0..count);
    order.sort_by_key(|&k| (groups[k], keys[0].1[k], keys[keys.len() - 1].1[k]));
    columns.iter().try_for_each(|(view, values)| task.store_integers(*view, order.iter().map(|&k| values[k])))
}

entries!(
    #[serves("SparseToDense")]
    fn to_dense(handle: Session, mat_a: Sparse, mat_b: Dense) -> Result {
        ensure!(mat_a.shape() == mat_b.shape(), "the shapes of matA and matB differ");
        handle.queue.launch(move |task| {
            typed!(mat_b.first.element, T => {
                let mut dense = Matrix::<T>::zeros(mat_b.first.rows, mat_b.first.cols);
                mat_a.load::<T>(task, 0)?.iter().for_each(|([i, j], value)| dense[(i, j)] = value);
                task.store(mat_b.first, dense.values())
            })
        })
    }

    /// Counts the entries, and writes the offsets. A blocked ELL matrix has its pattern from the caller.
    #[serves("DenseToSparse_analysis")]
    fn count_dense(handle: Session, mat_a: Dense, mat_b: Handle<Sparse>) -> Result {
        let b = mat_b.get();
        ensure!(mat_a.shape() == b.shape(), "the shapes of matA and matB differ");
        ensure!(b.format != Format::Bsr, else Class::NotSupported, "matB cannot be BSR");
        if b.format == Format::BlockedEll {
            return Ok(());
        }
        let stored = handle.queue.evaluate(move |task| {
            let outer = typed!(mat_a.first.element, T => line_of_each(&nonzero::<T>(task, mat_a.first, b.format)?));
            let has_offsets = b.format != Format::Coo && b.outer.is_some_and(|offsets| !offsets.is_null());
            if has_offsets { b.store_outer(task, &outer) } else { Ok(()) }.map(|()| outer.len())
        })?;
        mat_b.change(|b| b.stored = Some(stored))
    }

    #[serves("DenseToSparse_convert")]
    fn from_dense(handle: Session, mat_a: Dense, mat_b: Sparse) -> Result {
        ensure!(mat_a.shape() == mat_b.shape(), "the shapes of matA and matB differ");
        handle.queue.launch(move |task| {
            typed!(mat_a.first.element, T => {
                if mat_b.format != Format::BlockedEll {
                    return mat_b.store(task, &nonzero::<T>(task, mat_a.first, mat_b.format)?);
                }
                let (dense, slots) = (task.load::<T>(mat_a.first)?, mat_b.slots(task, 0)?);
                let values: Vec<T> = slots.iter().map(|slot| slot.map_or(T::ZERO, |[i, j]| dense[(i, j)])).collect();
                task.store(mat_b.value_view(0, values.len())?, &values)
            })
        })
    }

    #[serves("Csr2cscEx2")]
    fn transpose(
        handle: Session,
        m: usize,
        n: usize,
        a: Legacy,
        c: Legacy,
        value_type: Element,
        copy_values: bool,
    ) -> Result {
        let typed = |matrix: Sparse| Sparse {
            values: matrix.values.filter(|_| copy_values).map(|values| values.or_of(value_type)),
            ..matrix
        };
        let (a, c) = (typed(a.matrix(m, n)), typed(c.matrix(n, m)));
        handle.queue.launch(move |task| typed!(value_type, T => c.store(task, &a.load::<T>(task, 0)?.after(Operation::TRANSPOSE).sorted_rows())))
    }

    #[serves("Xcoo2csr Xcsr2coo")]
    fn compress_rows(handle: Session, outer: Pointer, m: usize, a: Legacy) -> Result {
        let compressed = a.matrix(m, 0);
        let listed = Sparse { format: Format::Coo, outer: Some(outer), ..compressed };
        let (from, to) = if handle.is("coo2csr") { (listed, compressed) } else { (compressed, listed) };
        handle.queue.launch(move |task| {
            let mut rows = from.outer_indices(task, 0)?;
            rows.sort();
            to.store_outer(task, &rows)
        })
    }

    #[serves("CreateIdentityPermutation")]
    fn identity(handle: Session, n: usize, p: Pointer) -> Result {
        handle.queue.launch(move |task| task.store_integers(p.array(n)?, 0..n as i64))
    }

    #[serves("XcoosortBy{Row,Column}")]
    fn sort_coo(
        handle: Session,
        _m: usize,
        _n: usize,
        nnz_a: usize,
        coo_rows_a: Pointer,
        coo_cols_a: Pointer,
        p: Pointer,
    ) -> Result {
        let keys = if handle.is("Row") { [coo_rows_a, coo_cols_a] } else { [coo_cols_a, coo_rows_a] };
        handle.queue.launch(move |task| sort(task, &vec![0; nnz_a], &keys, p))
    }

    #[serves("X{csr,csc}sort")]
    fn sort_compressed(handle: Session, m: usize, n: usize, a: Legacy, p: Pointer) -> Result {
        let a = if handle.is("csr") { a.matrix(m, n) } else { a.matrix(n, m) };
        handle.queue.launch(move |task| sort(task, &a.outer_indices(task, 0)?, &[a.inner], p))
    }

    #[serves("?nnz")]
    fn count_nonzero(
        handle: Session,
        dir_a: Integer,
        m: usize,
        n: usize,
        _descr_a: Word,
        a: Operand,
        nnz_per_row_col: Pointer,
        total: Pointer,
    ) -> Result {
        let (a, format) = (a.matrix([m, n])?, [Format::Csr, Format::Csc][dir_a.at_most(1)?]);
        handle.answer(
            total,
            move |task| typed!(a.element, T => store_lengths(task, nnz_per_row_col, &nonzero::<T>(task, a, format)?)),
        )
    }

    #[serves("?nnz_compress")]
    fn count_large(
        handle: Session,
        m: usize,
        _state: Word,
        a: Legacy,
        nnz_per_row: Pointer,
        total: Pointer,
        tol: C64,
    ) -> Result {
        handle.answer(total, move |task| {
            // The offsets alone say how many there are, from whichever base.
            let mut a = a.matrix(m, 0);
            a.base =
                a.outer.map_or(Ok(0), |offsets| task.integers(offsets.array(1)?).map(|first| first[0] as usize))?;
            let (outer, mut rows) = (a.outer_indices(task, 0)?, vec![Row::new(); m]);
            let values = task.values::<C64>(a.value_view(0, outer.len())?)?;
            outer
                .into_iter()
                .zip(values)
                .filter(|entry| is_kept(entry.1, tol))
                .for_each(|(i, _)| rows[i].push((0, ())));
            store_lengths(task, nnz_per_row, &rows)
        })
    }

    #[serves("?csr2csr_compress")]
    fn keep_large(
        handle: Session,
        m: usize,
        n: usize,
        a: Legacy,
        _nnz_per_row: Pointer,
        c: Legacy,
        tol: C64,
    ) -> Result {
        let (a, c) = (a.matrix(m, n), c.matrix(m, n));
        handle.queue.launch(move |task| typed!(a.element()?, T => Sparse { base: a.base, ..c }.store(task, &compressed::<T>(task, a, tol)?)))
    }

    #[serves("Xcsr2bsrNnz")]
    fn count_blocks(handle: Session, m: usize, n: usize, a: Legacy, c: Legacy, total: Pointer) -> Result {
        let c = c.matrix(m.div_ceil(c.block()), n.div_ceil(c.block()));
        handle.answer(total, move |task| {
            let outer = line_of_each(&blocked::<f32>(task, a.plain(m, n), c)?);
            c.store_outer(task, &outer).map(|()| (outer.len() as f64).into())
        })
    }

    #[serves("?csr2bsr")]
    fn to_blocks(handle: Session, m: usize, n: usize, a: Legacy, c: Legacy) -> Result {
        let c = c.matrix(m.div_ceil(c.block()), n.div_ceil(c.block()));
        handle.queue.launch(move |task| {
            typed!(c.element()?, T => {
                let rows = blocked::<T>(task, a.plain(m, n), c)?;
                let values: Vec<T> = rows.iter().flatten().flat_map(|block| block.1.iter().copied()).collect();
                c.store_pattern(task, &rows)?;
                task.store(c.value_view(0, values.len())?, &values)
            })
        })
    }

    #[serves("?bsr2csr")]
    fn from_blocks(handle: Session, mb: usize, nb: usize, a: Legacy, c: Legacy) -> Result {
        let (c, a) = (c.plain(mb * a.block(), nb * a.block()), a.matrix(mb, nb));
        handle.queue.launch(move |task| typed!(a.element()?, T => c.store(task, &a.load::<T>(task, 0)?.sorted_rows())))
    }
);
