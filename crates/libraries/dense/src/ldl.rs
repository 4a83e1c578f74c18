//! Bunch and Kaufman's factorisation of a symmetric matrix, as `sytrf` and `sytrs` have it for the lower triangle.
//!
//! A pivot is the row that was swapped in, counted from 1. Both rows of a block of order two have it, negated.

use crate::{Matrix, Number, vector};

/// Solves the symmetric system of the block at `k` for `[x, y]`.
fn solve_block<T: Number>(a: &Matrix<T>, k: usize, [x, y]: [T; 2]) -> [T; 2] {
    let [first, second, x, y] = [a[(k, k)], a[(k + 1, k + 1)], x, y].map(|value| value.over(a[(k + 1, k)]));
    let determinant = first * second - T::ONE;
    [(second * x - y).over(determinant), (first * y - x).over(determinant)]
}

/// Overwrites the lower triangle of the whole symmetric `a` with its factors. Gives the pivots and LAPACK's `info`.
pub fn ldl<T: Number>(a: &mut Matrix<T>) -> (Vec<i64>, usize) {
    let (n, threshold) = (a.rows(), (1.0 + 17f64.sqrt()) / 8.0);
    let (mut pivots, mut info) = (Vec::new(), 0);
    while pivots.len() < n {
        let k = pivots.len();
        let other = (k + 1 + vector::largest(&a.col(k)[k + 1..])).min(n - 1);
        let (diagonal, in_column) = (a[(k, k)].size(), if other > k { a[(other, k)].size() } else { 0.0 });
        let in_row = (k..n).filter(|&i| i != other).map(|i| a[(i, other)].size()).fold(0.0, f64::max);
        if diagonal.max(in_column) == 0.0 || diagonal.is_nan() {
            info = if info == 0 { k + 1 } else { info };
            pivots.push(k as i64 + 1);
            continue;
        }
        let (row, order) = match diagonal >= threshold * in_column * (in_column / in_row).min(1.0) {
            true => (k, 1),
            false => (other, if a[(other, other)].size() >= threshold * in_row { 1 } else { 2 }),
        };
        let (last, rest) = (k + order - 1, k + order);
        if row != last {
            (k..n).for_each(|j| a.col_mut(j).swap(last, row));
            let [first, second] = a.two_cols(last, row);
            first[k..].swap_with_slice(&mut second[k..]);
        }
        let columns = a.block(rest..n, k..rest);
        for j in rest..n {
            let weights =
                if order == 1 { [a[(j, k)].over(a[(k, k)]); 2] } else { solve_block(a, k, [a[(j, k)], a[(j, k + 1)]]) };
            for (part, weight) in weights.into_iter().take(order).enumerate() {
                vector::add(-weight, columns.col(part), &mut a.col_mut(j)[rest..]);
                a[(j, k + part)] = weight;
            }
        }
        pivots.extend([(row as i64 + 1) * if order == 1 { 1 } else { -1 }].repeat(order));
    }
    (pivots, info)
}

/// Overwrites `b` with the solution, given what [`ldl`] made. Gives `None` if the pivots are not such as it makes.
pub fn solve_ldl<T: Number>(a: &Matrix<T>, pivots: &[i64], b: &mut Matrix<T>) -> Option<()> {
    let (n, mut blocks, mut k) = (a.rows(), Vec::new(), 0);
    while k < n {
        let (rest, row) = (k + 1 + usize::from(pivots[k] < 0), (pivots[k].unsigned_abs() as usize).checked_sub(1)?);
        blocks.push((rest <= n && row < n).then_some((k, rest, row))?);
        k = rest;
    }
    for column in 0..b.cols() {
        let x = b.col_mut(column);
        for &(k, rest, row) in &blocks {
            x.swap(rest - 1, row);
            (k..rest).for_each(|j| vector::add(-x[j], &a.col(j)[rest..], &mut x[rest..]));
            match rest - k {
                1 => x[k] = x[k].over(a[(k, k)]),
                _ => [x[k], x[k + 1]] = solve_block(a, k, [x[k], x[k + 1]]),
            }
        }
        for &(k, rest, row) in blocks.iter().rev() {
            let (block, solved) = x.split_at_mut(rest);
            (k..rest).for_each(|j| block[j] -= vector::dot(&a.col(j)[rest..], false, solved));
            x.swap(rest - 1, row);
        }
    }
    Some(())
}
