//! `cublasLtMatmul` and `cublasLtMatrixTransform`.

use cardless_library::dense::vector;
use cardless_library::*;

use super::descriptor::*;
use super::epilogue::measured;
use super::plan::{Layout, Plan};
use crate::context::Context;
use crate::product::{Factor, multiply, product};

enumeration! {
    enum Scalars { Host = 0, Device = 1, DeviceVectors = 2, AlphaVectorBetaZero = 3, AlphaVectorBetaHost = 4, }
}

/// A factor for all rows or columns, or one for each, which moves by a stride from one member of a batch to the next.
#[derive(Clone, Copy)]
enum Scale {
    Uniform(Scalar),
    Each(View, i64),
}

impl Scale {
    const ONE: Self = Self::Uniform(Scalar::Known(C64::new(1.0, 0.0)));

    fn read<T: Stored>(self, task: &Task, index: usize) -> Result<Vec<T>> {
        match self {
            Self::Uniform(scalar) => Ok(vec![task.scalar(scalar)?]),
            Self::Each(view, stride) => task.values(view.moved(stride * index as i64)),
        }
    }

    /// The scale of an input that has `count` rows or columns in the result.
    fn of_input(descriptor: &Descriptor, [pointer, mode]: [Attribute; 2], count: usize) -> Result<Self> {
        const OUTER_VECTOR: i64 = 3;
        match (descriptor.pointer(pointer, Element::F32), descriptor.get(mode).value) {
            (None, 0) => Ok(Self::ONE),
            (Some(pointer), 0) => PointerMode::Device.scalar(pointer).map(Self::Uniform),
            (Some(pointer), OUTER_VECTOR) => Ok(Self::Each(pointer.array(count)?, count as i64)),
            (_, value) => Err(Error::unsupported(format_args!("{} {value}, which scales by blocks,", mode.1))),
        }
    }
}

struct Matmul {
    plan: Plan,
    /// `A`, `B`, `C` and `D`.
    pointers: [Pointer; 4],
    /// `alpha`, `beta`, and the scales of `A`, `B` and `C`.
    scales: [Scale; 5],
}

impl Matmul {
    fn run<T: Stored>(&self, task: &Task, index: usize) -> Result {
        let Plan { descriptor, arithmetic, operations, layouts, epilogue, .. } = &self.plan;
        let view = |which: usize| layouts[which].member(task, self.pointers[which], index);
        let [alpha, beta, of_a, of_b, of_c] = self.scales.map(|scale| scale.read::<T>(task, index));
        let (alpha, beta, of_a, of_b, of_c) = (alpha?, beta?, of_a?, of_b?, of_c?);
        let (a, b, d, has_c) = (view(0)?, view(1)?, view(3)?, beta.iter().any(|&beta| beta != T::ZERO));
        let factors = [Factor::new(task, a, operations[0])?, Factor::new(task, b, operations[1])?];

        let outputs = [AMAX_D_POINTER, D_SCALE_POINTER];
        let is_plain = epilogue.is_plain() && outputs.iter().all(|&output| descriptor.get(output).value == 0);
        if let (true, false, [alpha], [of_a], [of_b]) = (is_plain, has_c, &alpha[..], &of_a[..], &of_b[..]) {
            multiply(
                task.workers(),
                *arithmetic,
                [*alpha * *of_a * *of_b, T::ZERO],
                factors,
                task.map(d, Access::Write)?,
            );
            return Ok(());
        }
        let at = |scale: &[T], place: usize| scale[place.min(scale.len() - 1)];
        let mut sums = product::<T>(task.workers(), *arithmetic, factors);
        sums.update(|i, j, sum| sum * (at(&alpha, i) * at(&of_a, i) * at(&of_b, j)));
        if has_c {
            let c = task.load::<T>(view(2)?)?;
            sums.update(|i, j, sum| sum + at(&beta, i) * of_c[0] * c[(i, j)]);
        }
        epilogue.apply(task, descriptor, index, [a.after(operations[0]), b.after(operations[1])], &mut sums)?;
        task.store(d, measured(task, descriptor, outputs, sums)?.values())
    }
}

entries!(
    #[serves("Matmul")]
    fn matmul(
        function: &'static Function,
        _handle: Handle<Context>,
        descriptor: Plan,
        alpha: Pointer,
        a: Pointer,
        b: Pointer,
        beta: Pointer,
        c: Pointer,
        d: Pointer,
        _algo: Word,
        stream: Stream,
    ) -> Result {
        let plan = descriptor;
        let (descriptor, View { rows: m, cols: n, .. }) = (&plan.descriptor, plan.layouts[3].shape);
        let (alpha, beta) = (alpha.or_of(plan.scalar), beta.or_of(plan.scalar));
        let uniform = |mode: PointerMode, pointer| mode.scalar(pointer).map(Scale::Uniform);
        let each = |pointer: Pointer| {
            Result::<_>::Ok(Scale::Each(pointer.array(m)?, descriptor.get(ALPHA_VECTOR_BATCH_STRIDE).value))
        };
        let (alpha, beta) = match descriptor.get(POINTER_MODE).try_into()? {
            Scalars::Host => (uniform(PointerMode::Host, alpha)?, uniform(PointerMode::Host, beta)?),
            Scalars::Device => (uniform(PointerMode::Device, alpha)?, uniform(PointerMode::Device, beta)?),
            Scalars::DeviceVectors => (each(alpha)?, Scale::Each(beta.array(m)?, 0)),
            Scalars::AlphaVectorBetaZero => (each(alpha)?, Scale::Uniform(Scalar::Known(C64::ZERO))),
            Scalars::AlphaVectorBetaHost => (each(alpha)?, uniform(PointerMode::Host, beta)?),
        };
        let of_a = Scale::of_input(descriptor, [A_SCALE_POINTER, A_SCALE_MODE], m)?;
        let of_b = Scale::of_input(descriptor, [B_SCALE_POINTER, B_SCALE_MODE], n)?;
        let of_c = Scale::of_input(descriptor, [C_SCALE_POINTER, C_SCALE_MODE], m)?;
        plan.epilogue.check(descriptor, m)?;
        if m == 0 || n == 0 {
            return Ok(());
        }
        ensure!(!d.is_null(), "D is null");
        let matmul = Matmul { plan, pointers: [a, b, c, d], scales: [alpha, beta, of_a, of_b, of_c] };
        // Sums of products of integers need more bits than their scale may have.
        let element =
            if matmul.plan.layouts[0].shape.element == Element::I8 { Element::F64 } else { matmul.plan.scalar };
        Queue { function, stream }.launch(move |task| {
            (0..matmul.plan.layouts[3].batch).try_for_each(|index| typed!(element, T => matmul.run::<T>(task, index)))
        })
    }

    #[serves("MatrixTransform")]
    fn transform(
        function: &'static Function,
        _handle: Handle<Context>,
        descriptor: Word,
        alpha: Pointer,
        a: Pointer,
        adesc: Word,
        beta: Pointer,
        b: Pointer,
        bdesc: Word,
        c: Pointer,
        cdesc: Word,
        stream: Stream,
    ) -> Result {
        let descriptor = Descriptor::find(descriptor, Kind::MatrixTransformDesc)?;
        let (scalar, result): (Element, _) = (descriptor.get(TRANSFORM_SCALE_TYPE).try_into()?, Layout::find(cdesc)?);
        let mode: PointerMode = descriptor.get(TRANSFORM_POINTER_MODE).try_into()?;
        let mut terms = Vec::new();
        for (factor, matrix, layout, operation) in
            [(alpha, a, adesc, TRANSFORM_TRANSA), (beta, b, bdesc, TRANSFORM_TRANSB)]
        {
            if !matrix.is_null() && !factor.is_null() {
                let (layout, operation): (_, Operation) =
                    (Layout::find(layout)?, descriptor.get(operation).try_into()?);
                let agrees =
                    operation.shape(layout.shape.rows, layout.shape.cols) == [result.shape.rows, result.shape.cols];
                ensure!(agrees, "the shapes of op({}) and C differ", matrix.name);
                terms.push((mode.scalar(factor.or_of(scalar))?, matrix, layout, operation));
            }
        }
        Queue { function, stream }.launch(move |task| {
            (0..result.batch).try_for_each(|index| {
                typed!(scalar, T => {
                    let mut sum = Matrix::<T>::zeros(result.shape.rows, result.shape.cols);
                    for &(factor, matrix, layout, operation) in &terms {
                        let factor = task.scalar::<T>(factor)?;
                        if factor != T::ZERO {
                            let term = task.load(layout.member(task, matrix, index)?)?.after(operation);
                            vector::add(factor, term.values(), sum.values_mut());
                        }
                    }
                    task.store(result.member(task, c, index)?, sum.values())
                })
            })
        })
    }
);
