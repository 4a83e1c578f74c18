//! Tridiagonal and pentadiagonal systems, by elimination with partial pivoting within the band.

use cardless_library::dense::vector;
use cardless_library::*;

use crate::context::Session;

/// Solves for the columns of `b`. `bands` go from the lowest diagonal to the highest, and each has a value for each row.
fn solve<T: Stored>(task: &Task, bands: &[View], b: View) -> Result {
    let (m, width, reach) = (b.rows, bands.len(), bands.len() / 2);
    // Each row, from the column that is being eliminated on, and then its right sides.
    let mut rows = Matrix::<T>::zeros(width + b.cols, m);
    for (k, band) in bands.iter().enumerate() {
        let present = reach.saturating_sub(k).min(m)..(m + reach).saturating_sub(k).min(m);
        let values = task.values(band.col(0, present.clone()))?;
        present.zip(values).for_each(|(i, value)| rows[(k - reach.saturating_sub(i), i)] = value);
    }
    rows.set_block(width, 0, &task.load(b.transposed())?);
    for k in 0..m {
        let below = k + 1..m.min(k + reach + 1);
        let pivot =
            below.clone().fold(k, |best, i| if rows[(0, i)].size() > rows[(0, best)].size() { i } else { best });
        if pivot != k {
            let [first, second] = rows.two_cols(k, pivot);
            first.swap_with_slice(second);
        }
        for i in below {
            let [pivot, row] = rows.two_cols(k, i);
            vector::add(-row[0].over(pivot[0]), pivot, row);
            row[..width].rotate_left(1);
            row[width - 1] = T::ZERO;
        }
    }
    for k in (0..m).rev() {
        for ahead in 1..width.min(m - k) {
            let [row, solved] = rows.two_cols(k, k + ahead);
            vector::add(-row[ahead], &solved[width..], &mut row[width..]);
        }
        let pivot = rows[(0, k)];
        rows.col_mut(k)[width..].iter_mut().for_each(|side| *side = side.over(pivot));
    }
    task.store(b.transposed(), rows.block(width..width + b.cols, 0..m).values())
}

entries!(
    #[serves("?gtsv2{,_nopivot}")]
    fn gtsv(handle: Session, m: Integer, n: usize, dl: Pointer, d: Pointer, du: Pointer, b: Operand) -> Result {
        let m = m.at_least(3)?;
        let (bands, b) = ([dl.array(m)?, d.array(m)?, du.array(m)?], b.matrix([m, n])?);
        handle.queue.launch(move |task| typed!(b.element, T => solve::<T>(task, &bands, b)))
    }

    /// The systems follow each other by a stride, or else are interleaved.
    #[serves("?gtsv2StridedBatch ?g{t,p}svInterleavedBatch")]
    fn batched(
        handle: Session,
        m: usize,
        ds: Option<Pointer>,
        dl: Pointer,
        d: Pointer,
        du: Pointer,
        dw: Option<Pointer>,
        x: Pointer,
        batch_count: usize,
        batch_stride: Option<Integer>,
    ) -> Result {
        let (step, stride) =
            batch_stride.map_or(Ok((batch_count, 1)), |stride| stride.at_least(m).map(|stride| (1, stride)))?;
        let member = move |array: Pointer, index: usize| {
            array.vector(m, step as i64).map(|view| view.moved((index * stride) as i64))
        };
        handle.queue.launch(move |task| {
            (0..batch_count).try_for_each(|index| {
                let bands = [ds, Some(dl), Some(d), Some(du), dw].into_iter().flatten().map(|band| member(band, index));
                let (bands, x) = (bands.collect::<Result<Vec<_>>>()?, member(x, index)?);
                typed!(x.element, T => solve::<T>(task, &bands, x))
            })
        })
    }
);
