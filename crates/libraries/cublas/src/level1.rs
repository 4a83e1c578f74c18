//! Level 1: operations on vectors. A length that is not positive means that there is nothing to do.

use cardless_library::dense::vector;
use cardless_library::*;

use crate::context::Blas;

/// A number of elements, where a negative one counts as none.
pub(crate) struct Length(pub usize);

impl Argument for Length {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        i64::read_parts(call, name).map(|count| Self(count.max(0) as usize))
    }
}

/// The one vector of a call. As in BLAS, it is empty unless its increment is positive.
fn lone(x: Operand, Length(n): Length) -> Result<View> {
    x.vector(if x.step.value > 0 { n } else { 0 })
}

/// The type that an `Ex` function computes in, which must go with those of its vectors.
pub(crate) fn arithmetic(execution_type: Option<Element>, vectors: &[View]) -> Result<Element> {
    let element = vectors[0].element;
    let is_known =
        matches!(element, Element::F16 | Element::BF16 | Element::F32 | Element::F64 | Element::C32 | Element::C64);
    let is_alike = vectors.iter().all(|vector| vector.element == element);
    ensure!(is_known && is_alike, else Class::NotSupported, "the vectors must be of one floating-point type");
    let wide = if element.bytes() == 2 { Element::F32 } else { element };
    let is_computable = execution_type.is_none_or(|given| given.real() == wide.real());
    ensure!(is_computable, else Class::NotSupported, "executionType must be {wide} for vectors of {element}");
    Ok(wide)
}

/// A scalar argument, whose type an `Ex` function gives apart.
fn typed_pointer(pointer: Pointer, element: Option<Element>) -> Pointer {
    element.map_or(pointer, |element| pointer.or_of(element))
}

entries!(
    #[serves("?axpy_v2 AxpyEx")]
    fn axpy(
        handle: Blas,
        n: Length,
        alpha: Pointer,
        alpha_type: Option<Element>,
        x: Operand,
        y: Operand,
        execution_type: Option<Element>,
    ) -> Result {
        let (x, y) = (x.vector(n.0)?, y.vector(n.0)?);
        let (element, alpha) =
            (arithmetic(execution_type, &[x, y])?, handle.mode.scalar(typed_pointer(alpha, alpha_type))?);
        handle.queue.launch(move |task| {
            typed!(element, T => {
                let (alpha, mut sum) = (task.scalar::<T>(alpha)?, task.values::<T>(y)?);
                if alpha != T::ZERO {
                    vector::add(alpha, &task.values(x)?, &mut sum);
                }
                task.store(y, &sum)
            })
        })
    }

    #[serves("?scal_v2 {Cs,Zd}scal_v2 ScalEx")]
    fn scal(
        handle: Blas,
        n: Length,
        alpha: Pointer,
        alpha_type: Option<Element>,
        x: Operand,
        execution_type: Option<Element>,
    ) -> Result {
        let (x, alpha) = (lone(x, n)?, typed_pointer(alpha, alpha_type));
        let (is_real, element) = (!alpha.target()?.is_complex(), arithmetic(execution_type, &[x])?);
        let alpha = handle.mode.scalar(alpha)?;
        handle.queue.launch(move |task| {
            typed!(element, T => {
                let (alpha, mut values) = (task.scalar::<T>(alpha)?, task.values::<T>(x)?);
                values.iter_mut().for_each(|x| *x = if is_real { x.scaled(alpha.real()) } else { alpha * *x });
                task.store(x, &values)
            })
        })
    }

    #[serves("?copy_v2 CopyEx")]
    fn copy(handle: Blas, n: Length, x: Operand, y: Operand) -> Result {
        let (x, y) = (x.vector(n.0)?, y.vector(n.0)?);
        ensure!(x.element == y.element, else Class::NotSupported, "xType and yType differ");
        handle.queue.launch(move |task| task.copy(x, y))
    }

    #[serves("?swap_v2 SwapEx")]
    fn swap(handle: Blas, n: Length, x: Operand, y: Operand) -> Result {
        let (x, y) = (x.vector(n.0)?, y.vector(n.0)?);
        ensure!(x.element == y.element, else Class::NotSupported, "xType and yType differ");
        handle.queue.launch(move |task| task.swap(x, y))
    }

    #[serves("?dot{,u,c}_v2 Dot{,c}Ex")]
    fn dot(
        handle: Blas,
        n: Length,
        x: Operand,
        y: Operand,
        result: Pointer,
        result_type: Option<Element>,
        execution_type: Option<Element>,
    ) -> Result {
        let (x, y, is_conjugated) = (x.vector(n.0)?, y.vector(n.0)?, handle.is("otc"));
        let element = arithmetic(execution_type, &[x, y])?;
        handle.answer(typed_pointer(result, result_type), move |task| {
            typed!(element, T => Ok(vector::dot::<T>(&task.values(x)?, is_conjugated, &task.values(y)?).wide()))
        })
    }

    #[serves("{S,D,Sc,Dz}{nrm2,asum}_v2 {Nrm2,Asum}Ex")]
    fn norm(
        handle: Blas,
        n: Length,
        x: Operand,
        result: Pointer,
        result_type: Option<Element>,
        execution_type: Option<Element>,
    ) -> Result {
        let (x, is_sum) = (lone(x, n)?, handle.is("sum"));
        let element = arithmetic(execution_type, &[x])?;
        handle.answer(typed_pointer(result, result_type), move |task| {
            typed!(element, T => {
                let x = task.values::<T>(x)?;
                Ok(if is_sum { vector::sum(&x, &x, |x, _| T::of_real(x.size())).wide() } else { vector::norm(&x).into() })
            })
        })
    }

    #[serves("I{s,d,c,z}am{ax,in}_v2 Iam{ax,in}Ex")]
    fn extreme(handle: Blas, n: Length, x: Operand, result: Pointer) -> Result {
        let (x, sign) = (lone(x, n)?, if handle.is("max") { 1.0 } else { -1.0 });
        handle.answer(result, move |task| {
            let sizes: Vec<_> = typed!(x.element, T => task.values::<T>(x)?.iter().map(|x| sign * x.size()).collect());
            let best = (0..sizes.len()).reduce(|best, index| if sizes[index] > sizes[best] { index } else { best });
            Ok(best.map_or(0.0, |index| index as f64 + 1.0).into())
        })
    }
);
