//! Carrying out a plan. The last dimension is transformed between the input and the spectrum, and the others within
//! the spectrum, a strip of columns at a time.

use cardless_fourier::{Line, Real};
use cardless_library::dense::Complex;
use cardless_library::*;

use crate::plan::{Kind, Shape};

/// About this many elements are given to a thread at once, which fit in its cache.
const SHARE: usize = 1 << 14;

/// The one-dimensional transforms of a plan, outermost first.
pub(crate) enum Lines {
    Single(Vec<Line<f32>>),
    Double(Vec<Line<f64>>),
}

impl Lines {
    pub fn new(shape: &Shape) -> Self {
        fn plan<T: Real>(shape: &Shape) -> Vec<Line<T>> {
            let line = |(axis, &length): (usize, &usize)| match shape.kind {
                Kind::FromReal if axis + 1 == shape.sizes.len() => Line::FromReal(T::real_to_complex(length)),
                Kind::ToReal if axis + 1 == shape.sizes.len() => Line::ToReal(T::complex_to_real(length)),
                _ => Line::Complex(T::complex(length)),
            };
            shape.sizes.iter().enumerate().map(line).collect()
        }
        if shape.real == Element::F64 { Self::Double(plan(shape)) } else { Self::Single(plan(shape)) }
    }

    pub fn run(&self, task: &Task, shape: &Shape, sides: &[Vec<View>; 2], is_inverse: bool) -> Result {
        match self {
            Self::Single(lines) => run(task, shape, lines, sides, is_inverse),
            Self::Double(lines) => run(task, shape, lines, sides, is_inverse),
        }
    }
}

/// Splits planes, whose columns are lines, into shares of `lines` lines at most.
fn shares<'a>(planes: &[Mapped<'a>], lines: usize) -> Vec<Mapped<'a>> {
    let split = |&plane: &Mapped<'a>| {
        let View { rows, cols, .. } = plane.view();
        (0..cols).step_by(lines).map(move |first| plane.part(0..rows, first..cols.min(first + lines)))
    };
    planes.iter().flat_map(split).collect()
}

/// `sides` are the planes of the input and of the output.
fn run<T: Real + Stored>(
    task: &Task,
    shape: &Shape,
    lines: &[Line<T>],
    sides: &[Vec<View>; 2],
    is_inverse: bool,
) -> Result
where
    Complex<T>: Stored,
{
    let map = |planes: &[View], access| planes.iter().map(|&plane| task.map(plane, access)).collect::<Result<Vec<_>>>();
    let (length, half, last) = (shape.length(), shape.spectrum_length(), &lines[lines.len() - 1]);
    let each = SHARE.div_ceil(length);
    let (inputs, outputs) =
        (shares(&map(&sides[0], Access::Read)?, each), shares(&map(&sides[1], Access::Write)?, each));
    let mut spectrum = Matrix::<Complex<T>>::zeros(half, inputs.iter().map(|share| share.view().cols).sum());
    let for_each_share = |spectrum: &mut Matrix<Complex<T>>, work: &(dyn Fn(usize, &mut [Complex<T>]) + Sync)| {
        let mut rest = spectrum.values_mut();
        task.workers().each(inputs.iter().filter_map(|share| rest.split_off_mut(..share.view().cols * half)), work);
    };

    for_each_share(&mut spectrum, &|index, part| {
        if shape.kind == Kind::FromReal {
            return last.transform_real(inputs[index].load().values_mut(), part);
        }
        inputs[index].load_into(part);
        if shape.kind == Kind::Complex {
            last.transform(is_inverse, part);
        }
    });
    let mut stride = half;
    for (line, &size) in lines.iter().zip(&shape.sizes).rev().skip(1) {
        transform_columns(task.workers(), line, is_inverse, [stride, size], spectrum.values_mut());
        stride *= size;
    }
    // The card uses the input of such a transform as its scratch memory, so a program must not rely on what is left.
    let scratch = (shape.kind == Kind::ToReal && lines.len() > 1).then(|| map(&sides[0], Access::Write)).transpose()?;
    if let Some(scratch) = scratch.map(|planes| shares(&planes, each)) {
        for_each_share(&mut spectrum, &|index, part| scratch[index].store(part));
    }
    for_each_share(&mut spectrum, &|index, part| {
        if shape.kind != Kind::ToReal {
            return outputs[index].store(part);
        }
        let mut reals = vec![T::ZERO; part.len() / half * length];
        last.transform_real(&mut reals, part);
        outputs[index].store(&reals);
    });
    Ok(())
}

/// Transforms each column of each block of `size` rows of `width` elements.
fn transform_columns<T: Real>(
    workers: &dyn Workers,
    line: &Line<T>,
    is_inverse: bool,
    [width, size]: [usize; 2],
    values: &mut [Complex<T>],
) {
    let strip_width = (SHARE / size).max(16).min(width);
    let mut strips: Vec<Vec<&mut [Complex<T>]>> = Vec::new();
    for block in values.chunks_mut(width * size) {
        let first = strips.len();
        strips.resize_with(first + width.div_ceil(strip_width), || Vec::with_capacity(size));
        for row in block.chunks_mut(width) {
            strips[first..].iter_mut().zip(row.chunks_mut(strip_width)).for_each(|(strip, piece)| strip.push(piece));
        }
    }
    workers.each(strips, |_, mut rows| {
        /// Rows are turned this many at a time, so that each column gets a whole line of the cache.
        const TILE: usize = 8;
        let mut columns = vec![Complex::default(); size * rows[0].len()];
        for (tile, rows) in rows.chunks(TILE).enumerate() {
            for (j, column) in columns.chunks_mut(size).enumerate() {
                column[tile * TILE..].iter_mut().zip(rows).for_each(|(value, row)| *value = row[j]);
            }
        }
        line.transform(is_inverse, &mut columns);
        for (tile, rows) in rows.chunks_mut(TILE).enumerate() {
            for (j, column) in columns.chunks(size).enumerate() {
                column[tile * TILE..].iter().zip(rows.iter_mut()).for_each(|(value, row)| row[j] = *value);
            }
        }
    });
}
