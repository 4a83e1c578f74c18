//! Operations on contiguous vectors.

use crate::Number;

/// The sum of `term(x[i], y[i])`. It is added up as a tree, as on a GPU, so its error grows with the log of the length.
#[inline]
pub fn sum<T: Number>(x: &[T], y: &[T], term: impl Fn(T, T) -> T + Copy) -> T {
    const LANES: usize = 8;
    if x.len() > 64 * LANES {
        let half = x.len() / 2;
        return sum(&x[..half], &y[..half], term) + sum(&x[half..], &y[half..], term);
    }
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<LANES>(), y[..x.len()].as_chunks::<LANES>());
    let mut lanes = [T::ZERO; LANES];
    for (x, y) in x.iter().zip(y) {
        (0..LANES).for_each(|lane| lanes[lane] += term(x[lane], y[lane]));
    }
    x_rest.iter().zip(y_rest).map(|(&x, &y)| term(x, y)).chain(lanes).fold(T::ZERO, T::add)
}

/// The dot product, perhaps with the conjugate of `x`.
pub fn dot<T: Number>(x: &[T], is_conjugated: bool, y: &[T]) -> T {
    if is_conjugated && T::IS_COMPLEX { sum(x, y, |x, y| x.conjugate() * y) } else { sum(x, y, T::mul) }
}

/// `y += alpha x`.
pub fn add<T: Number>(alpha: T, x: &[T], y: &mut [T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y += alpha * x);
}

pub fn scale<T: Number>(alpha: T, x: &mut [T]) {
    x.iter_mut().for_each(|x| *x *= alpha);
}

pub fn conjugate<T: Number>(x: &mut [T]) {
    x.iter_mut().for_each(|x| *x = x.conjugate());
}

/// The Euclidean norm, which overflows only if the result does.
pub fn norm<T: Number>(x: &[T]) -> f64 {
    let squares = |unit: f64| x.iter().map(|x| (x.wide() / unit).norm_sqr()).sum::<f64>();
    match squares(1.0) {
        plain if (1e-200..1e200).contains(&plain) || plain.is_nan() => plain.sqrt(),
        _ => match x.iter().map(|x| x.modulus()).fold(0.0, f64::max) {
            largest if largest == 0.0 || largest.is_infinite() => largest,
            largest => squares(largest).sqrt() * largest,
        },
    }
}

/// Where the first element of the largest [size](Number::size) is.
pub fn largest<T: Number>(x: &[T]) -> usize {
    (1..x.len()).fold(0, |best, index| if x[index].size() > x[best].size() { index } else { best })
}
