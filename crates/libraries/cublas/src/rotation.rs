//! Plane rotations: Givens's, and the modified ones that need no square root.

use cardless_library::*;

use crate::context::Blas;
use crate::level1::{Length, arithmetic};

/// Replaces each `[x, y]` by its product with a matrix of order two, which is given row by row.
fn rotate(task: &Task, element: Element, [x, y]: [View; 2], matrix: [C64; 4]) -> Result {
    typed!(element, T => {
        let ([a, b, c, d], mut first, mut second) = (matrix.map(T::of), task.values::<T>(x)?, task.values::<T>(y)?);
        first.iter_mut().zip(&mut second).for_each(|(x, y)| (*x, *y) = (a * *x + b * *y, c * *x + d * *y));
        task.store(x, &first)?;
        task.store(y, &second)
    })
}

/// Computes scalars from scalars, wherever the pointer mode puts them. An output that is `None` is left alone.
fn on_scalars(
    handle: Blas,
    inputs: Vec<Pointer>,
    outputs: Vec<Pointer>,
    compute: fn(&[C64]) -> Vec<Option<C64>>,
) -> Result {
    let inputs = inputs.into_iter().map(|input| handle.mode.scalar(input)).collect::<Result<Vec<_>>>()?;
    let known = inputs.iter().map(|input| if let Scalar::Known(value) = input { Some(*value) } else { None });
    if let Some(values) = known.collect::<Option<Vec<_>>>() {
        let set =
            |(output, value): (Pointer, Option<C64>)| value.map_or(Ok(()), |it| Host::by_mode(output)?.set_value(it));
        return outputs.into_iter().zip(compute(&values)).try_for_each(set);
    }
    handle.queue.launch(move |task| {
        let values = inputs.iter().map(|&input| task.scalar(input)).collect::<Result<Vec<_>>>()?;
        let set =
            |(output, value): (&Pointer, Option<C64>)| value.map_or(Ok(()), |it| task.store(output.array(1)?, &[it]));
        outputs.iter().zip(compute(&values)).try_for_each(set)
    })
}

/// The five numbers of a modified rotation: its form, and then its matrix by columns.
fn parameters(param: Pointer) -> Result<[Pointer; 5]> {
    let bytes = param.target()?.bytes() as u64;
    Ok([0, 1, 2, 3, 4].map(|index| Pointer { address: param.address + index * bytes, ..param }))
}

/// `r`, `z`, `c` and `s` for real `a` and `b`.
fn real_givens(given: &[C64]) -> Vec<Option<C64>> {
    let (a, b) = (given[0].re, given[1].re);
    let r = a.hypot(b).copysign(if a.abs() > b.abs() { a } else { b });
    let (c, s) = if r == 0.0 { (1.0, 0.0) } else { (a / r, b / r) };
    let z = if a.abs() > b.abs() || r == 0.0 {
        s
    } else if c == 0.0 {
        1.0
    } else {
        c.recip()
    };
    [r, z, c, s].map(|value| Some(value.into())).into()
}

fn complex_givens(given: &[C64]) -> Vec<Option<C64>> {
    let (a, b) = (given[0], given[1]);
    let (norm, phase) = (a.norm().hypot(b.norm()), a / a.norm());
    let [r, c, s] = match a == C64::ZERO {
        true => [b, C64::ZERO, C64::ONE],
        false => [phase * norm, (a.norm() / norm).into(), phase * b.conj() / norm],
    };
    vec![Some(r), None, Some(c), Some(s)]
}

/// New `d1`, `d2` and `x1`, and the [`parameters`] that clear `y1`. The scales are kept within a power of two of 1.
fn modified_givens(given: &[C64]) -> Vec<Option<C64>> {
    const STEP: f64 = 4096.0;
    let [d1, d2, x1, y1] = [0, 1, 2, 3].map(|index| given[index].re);
    let (p1, p2) = (d1 * x1, d2 * y1);
    if d1 >= 0.0 && p2 == 0.0 {
        return vec![None, None, None, Some((-2.0).into())];
    }
    let (mut form, mut rows, mut scales, mut x) = (-1.0, [[0.0; 2]; 2], [0.0; 2], 0.0);
    if d1 >= 0.0 && (p1 * x1).abs() > (p2 * y1).abs() {
        let u = 1.0 + p2 / p1 * y1 / x1;
        (form, rows, scales, x) = (0.0, [[1.0, p2 / p1], [-y1 / x1, 1.0]], [d1 / u, d2 / u], x1 * u);
    } else if d1 >= 0.0 && p2 * y1 >= 0.0 {
        let u = 1.0 + p1 / p2 * x1 / y1;
        (form, rows, scales, x) = (1.0, [[p1 / p2, 1.0], [-1.0, x1 / y1]], [d2 / u, d1 / u], y1 * u);
    }
    for (index, (scale, row)) in scales.iter_mut().zip(&mut rows).enumerate() {
        while scale.is_normal() && (scale.abs() <= STEP.powi(-2) || scale.abs() >= STEP.powi(2)) {
            let factor = if scale.abs() < 1.0 { STEP.recip() } else { STEP };
            (form, *scale, *row) = (-1.0, *scale / factor / factor, row.map(|value| value * factor));
            x *= if index == 0 { factor } else { 1.0 };
        }
    }
    let (diagonal, others) = (|value| (form != 0.0).then_some(value), |value| (form != 1.0).then_some(value));
    let matrix = [diagonal(rows[0][0]), others(rows[1][0]), others(rows[0][1]), diagonal(rows[1][1])];
    [scales[0], scales[1], x, form].map(Some).into_iter().chain(matrix).map(|value| value.map(C64::from)).collect()
}

entries!(
    #[serves("?rot_v2 {Cs,Zd}rot_v2 RotEx")]
    fn rot(
        handle: Blas,
        n: Length,
        x: Operand,
        y: Operand,
        c: Pointer,
        s: Pointer,
        cs_type: Option<Element>,
        execution_type: Option<Element>,
    ) -> Result {
        let vectors = [x.vector(n.0)?, y.vector(n.0)?];
        let (element, scalar) = (arithmetic(execution_type, &vectors)?, cs_type.unwrap_or(vectors[0].element));
        let (c, s) = (handle.mode.scalar(c.or_of(scalar))?, handle.mode.scalar(s.or_of(scalar))?);
        handle.queue.launch(move |task| {
            let (c, s) = (task.scalar::<f64>(c)?.into(), task.scalar::<C64>(s)?);
            rotate(task, element, vectors, [c, s, -s.conj(), c])
        })
    }

    #[serves("?rotm_v2")]
    fn rotm(handle: Blas, n: Length, x: Operand, y: Operand, param: Pointer) -> Result {
        let vectors = [x.vector(n.0)?, y.vector(n.0)?];
        let param = parameters(param)?.into_iter().map(|part| handle.mode.scalar(part)).collect::<Result<Vec<_>>>()?;
        handle.queue.launch(move |task| {
            let (h, one) = (|index: usize| task.scalar::<C64>(param[index]), C64::ONE);
            let matrix = match h(0)?.re {
                -2.0 => return Ok(()),
                0.0 => [one, h(3)?, h(2)?, one],
                1.0 => [h(1)?, one, -one, h(4)?],
                _ => [h(1)?, h(3)?, h(2)?, h(4)?],
            };
            rotate(task, vectors[0].element, vectors, matrix)
        })
    }

    #[serves("?rotg_v2")]
    fn rotg(handle: Blas, a: Pointer, b: Pointer, c: Pointer, s: Pointer) -> Result {
        let compute = if a.target()?.is_complex() { complex_givens } else { real_givens };
        on_scalars(handle, vec![a, b], vec![a, b, c, s], compute)
    }

    #[serves("?rotmg_v2")]
    fn rotmg(handle: Blas, d1: Pointer, d2: Pointer, x1: Pointer, y1: Pointer, param: Pointer) -> Result {
        on_scalars(handle, vec![d1, d2, x1, y1], [&[d1, d2, x1][..], &parameters(param)?].concat(), modified_givens)
    }
);
