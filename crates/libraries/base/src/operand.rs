//! The arguments that BLAS and LAPACK have in common.

use crate::{Argument, C64, Call, Element, Host, Integer, Operation, Pointer, Result, Stored, Task, Triangle, View};
use crate::{Queue, ensure, enumeration};

enumeration! {
    /// Where scalars such as `alpha`, and scalar results, lie.
    #[derive(Default)]
    pub enum PointerMode { #[default] Host = 0, Device = 1, }
}

enumeration! {
    pub enum Side { Left = 0, Right = 1, }
}

enumeration! {
    pub enum Diagonal { NonUnit = 0, Unit = 1, }
}

impl TryFrom<Integer> for Operation {
    type Error = crate::Error;

    fn try_from(given: Integer) -> Result<Self> {
        let operation = [Self::NONE, Self::TRANSPOSE, Self::ADJOINT].get(given.value as usize).copied();
        operation.ok_or_else(|| given.not_one_of("0 (none), 1 (transpose), 2 (conjugate transpose)"))
    }
}

impl Argument for Operation {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        Integer::read_parts(call, name)?.try_into()
    }
}

impl TryFrom<Integer> for Triangle {
    type Error = crate::Error;

    fn try_from(given: Integer) -> Result<Self> {
        let triangle = [Self::Lower, Self::Upper].get(given.value as usize).copied();
        triangle.ok_or_else(|| given.not_one_of("0 (lower), 1 (upper)"))
    }
}

impl Argument for Triangle {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        Integer::read_parts(call, name)?.try_into()
    }
}

/// A number that was read from the host when the call was made, or will be read from the device when its task runs.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    Known(C64),
    OnDevice(View),
}

impl PointerMode {
    /// Gives the caller a scalar result: at once on the host, or in the stream's order on the device.
    pub fn answer(
        self,
        queue: Queue,
        result: Pointer,
        body: impl Fn(&Task) -> Result<C64> + Send + Sync + 'static,
    ) -> Result {
        ensure!(!result.is_null(), "{} is null", result.name);
        match self {
            Self::Host => Host::by_mode(result)?.set_value(queue.evaluate(body)?),
            Self::Device => queue.launch(move |task| task.store(result.array(1)?, &[body(task)?])),
        }
    }

    pub fn scalar(self, pointer: Pointer) -> Result<Scalar> {
        ensure!(!pointer.is_null(), "{} is null", pointer.name);
        match self {
            Self::Host => Host::by_mode(pointer)?.value().map(Scalar::Known),
            Self::Device => pointer.array(1).map(Scalar::OnDevice),
        }
    }
}

impl Task {
    /// LAPACK's pivots of a matrix with `rows` rows, counted from 0.
    pub fn pivots(&self, view: View, rows: usize) -> Result<Vec<usize>> {
        let row = |(index, pivot): (usize, i64)| {
            ensure!(
                (1..=rows as i64).contains(&pivot),
                "{}[{index}] is {pivot}, but must be from 1 to {rows}",
                view.name
            );
            Ok(pivot as usize - 1)
        };
        self.integers(view)?.into_iter().enumerate().map(row).collect()
    }

    pub fn store_pivots(&self, view: View, swaps: &[usize]) -> Result {
        self.store_integers(view, swaps.iter().map(|&row| row as i64 + 1))
    }

    pub fn scalar<T: Stored>(&self, scalar: Scalar) -> Result<T> {
        match scalar {
            Scalar::Known(value) => Ok(T::of(value)),
            Scalar::OnDevice(view) => Ok(self.values(view)?[0]),
        }
    }
}

/// A matrix, a vector or a batch of either, with the arguments that are named after it: for `a`, any of `lda`, `inca`,
/// `aType` and `strideA`.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub pointer: Pointer,
    /// The leading dimension or the increment.
    pub step: Integer,
    /// From one member of a batch to the next, in elements.
    pub stride: i64,
}

impl Argument for Operand {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let name = name.first().copied().unwrap_or_default();
        let pointer = Pointer::read(call, name);
        let step = Option::read_parts(call, &[if call.has(&["ld", name]) { "ld" } else { "inc" }, name]);
        let element = Option::<Element>::read_parts(call, &[name, "type"]);
        let stride = Option::<i64>::read_parts(call, &["stride", name]);
        let (pointer, step) = (pointer?, step?.unwrap_or(Integer { value: 1, name: "" }));
        Ok(Self {
            pointer: Pointer { element: element?.or(pointer.element), ..pointer },
            step,
            stride: stride?.unwrap_or(0),
        })
    }
}

impl Operand {
    pub fn element(self) -> Result<Element> {
        self.pointer.target()
    }

    /// The matrix, which for an array of pointers is only the shape to give [`Self::member`].
    pub fn matrix(self, [rows, cols]: [usize; 2]) -> Result<View> {
        self.pointer.matrix(rows, cols, self.step.at_least(rows.max(1))?)
    }

    pub fn vector(self, count: usize) -> Result<View> {
        self.pointer.vector(count, self.step.value)
    }

    /// The vector, whose increment must not be zero.
    pub fn spread_vector(self, count: usize) -> Result<View> {
        ensure!(self.step.value != 0, "{} is 0", self.step.name);
        self.vector(count)
    }

    /// Member `index` of the batch, given what [`Self::matrix`] or [`Self::vector`] gave.
    pub fn member(self, task: &Task, first: View, index: usize) -> Result<View> {
        if !self.pointer.is_double || first.is_empty() {
            return Ok(first.moved(self.stride.wrapping_mul(index as i64)));
        }
        let slot = Pointer { element: Some(Element::U64), ..self.pointer }.array(1)?.moved(index as i64);
        let offset = first.address.wrapping_sub(self.pointer.address);
        Ok(View { address: (task.integers(slot)?[0] as u64).wrapping_add(offset), ..first })
    }
}
