//! Matrix products in the card's arithmetic: its compute types say how inputs and sums are rounded.

use std::sync::LazyLock;

use cardless_library::dense::{Serial, Strided, multiply_into, vector};
use cardless_library::*;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

/// `cublasComputeType_t`, as far as results differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    /// Sums are kept in half precision.
    Half,
    Single,
    /// This and the next two round inputs of `float` to a shorter type, and sum in single precision.
    Tf32,
    FastHalf,
    FastBrain,
    Double,
    Integer,
}

impl TryFrom<Integer> for Arithmetic {
    type Error = Error;

    /// The numbers below 64 are the `cudaDataType`s that programs from before CUDA 11 pass.
    fn try_from(given: Integer) -> Result<Self> {
        Ok(match given.value {
            64 | 65 | 2 => Self::Half,
            68 | 69 | 78 | 0 | 4 => Self::Single,
            70 | 71 | 79 | 1 | 5 => Self::Double,
            72 | 73 | 10 => Self::Integer,
            74 => Self::FastHalf,
            75 => Self::FastBrain,
            77 => Self::Tf32,
            value => {
                let problem = format!("{} is {value}, which is no compute type", given.name);
                return Err(Error::new(Class::NotSupported, problem));
            }
        })
    }
}

impl Arithmetic {
    /// That of a function whose name gives the type of its scalars.
    pub fn of(scalar: Element) -> Self {
        match scalar.real() {
            Element::F16 => Self::Half,
            Element::F64 => Self::Double,
            _ => Self::Single,
        }
    }

    pub fn with_tf32(self, is_allowed: bool) -> Self {
        if self == Self::Single && is_allowed { Self::Tf32 } else { self }
    }

    /// That of a product with this result. The card takes a matrix times a vector past the tensor cores.
    pub fn for_result(self, result: View) -> Self {
        if self == Self::Tf32 && result.rows.min(result.cols) == 1 { Self::Single } else { self }
    }

    /// The type of `alpha` and `beta` for a product of `input`s into `output`s, if the card has that product.
    pub fn scalar(self, input: Element, output: Element) -> Result<Element> {
        use Element::*;
        Ok(match (self, input, output) {
            (Self::Half, F16, F16) => F16,
            (Self::Integer, I8, I32) => I32,
            (Self::Double, F64, F64) | (Self::Double, C64, C64) => input,
            (Self::Half | Self::Integer | Self::Double, ..) => return Err(self.refusal(input, output)),
            (_, F16, F16) | (_, BF16, BF16) | (_, I8 | F16 | BF16 | F32, F32) => F32,
            (_, CI8 | C32, C32) => C32,
            _ => return Err(self.refusal(input, output)),
        })
    }

    pub fn refusal(self, input: Element, output: Element) -> Error {
        Error::new(
            Class::NotSupported,
            format_args!("the compute type ({self:?}) cannot multiply {input} into {output}"),
        )
    }

    /// How the tensor cores round an input of this type, if they do.
    fn rounding(self, input: Element) -> Option<fn(&mut [f32])> {
        static IS_TF32_OFF: LazyLock<bool> =
            LazyLock::new(|| std::env::var("NVIDIA_TF32_OVERRIDE").is_ok_and(|it| it == "0"));
        match self {
            _ if input.real() != Element::F32 => None,
            Self::Tf32 if !*IS_TF32_OFF => Some(round_to_tf32),
            Self::FastHalf => Some(round_to_half),
            Self::FastBrain => Some(|values| values.iter_mut().for_each(|x| *x = bf16::from_f32(*x).to_f32())),
            _ => None,
        }
    }

    pub fn rounded<T: Stored>(self, input: Element, mut matrix: Matrix<T>) -> Matrix<T> {
        if let Some(round) = self.rounding(input) {
            round(bytemuck::cast_slice_mut(matrix.values_mut()));
        }
        matrix
    }
}

fn round_to_tf32(values: &mut [f32]) {
    for value in values.iter_mut().filter(|value| value.is_finite()) {
        let bits = value.to_bits();
        *value = f32::from_bits((bits + 0xfff + (bits >> 13 & 1)) & !0x1fff);
    }
}

fn round_to_half(values: &mut [f32]) {
    let mut halves = [f16::ZERO; 512];
    for chunk in values.chunks_mut(halves.len()) {
        halves[..chunk.len()].convert_from_f32_slice(chunk);
        halves[..chunk.len()].convert_to_f32_slice(chunk);
    }
}

/// One factor, already transposed if it is to be.
#[derive(Clone, Copy)]
pub(crate) struct Factor<'a> {
    pub matrix: Mapped<'a>,
    pub is_conjugated: bool,
}

impl<'a> Factor<'a> {
    pub fn new(task: &'a Task, view: View, operation: Operation) -> Result<Self> {
        let matrix = task.map(view.after(operation), Access::Read)?;
        Ok(Self { matrix, is_conjugated: operation.conjugates && view.element.is_complex() })
    }

    /// The factor where it lies if that will do, or else a converted copy in `spare`, in the order that it is stored in.
    fn prepare<T: Stored>(self, arithmetic: Arithmetic, spare: &'a mut Option<Matrix<T>>) -> Strided<'a, T> {
        let View { element, steps, .. } = self.matrix.view();
        if let Some(direct) =
            self.matrix.strided().filter(|_| !self.is_conjugated && arithmetic.rounding(element).is_none())
        {
            return direct;
        }
        let is_by_rows = steps[0] != 1;
        let stored = if is_by_rows { self.matrix.transposed() } else { self.matrix }.load();
        let conjugation = Operation { transposes: false, conjugates: self.is_conjugated };
        let copy = spare.insert(arithmetic.rounded(element, stored).after(conjugation)).strided();
        if is_by_rows { copy.transposed() } else { copy }
    }
}

/// `a b`.
pub(crate) fn product<T: Stored>(workers: &dyn Workers, arithmetic: Arithmetic, [a, b]: [Factor; 2]) -> Matrix<T> {
    /// A tensor core adds this many products to a sum before it rounds.
    const DEPTH: usize = 16;
    const TILE: usize = 128;
    let (mut spare_a, mut spare_b) = (None, None);
    let (a, b) = (a.prepare::<T>(arithmetic, &mut spare_a), b.prepare(arithmetic, &mut spare_b));
    let mut sums = Matrix::zeros(a.rows, b.cols);
    if arithmetic != Arithmetic::Half {
        sums.add_product(workers, [0, 0], T::ONE, [a, b]);
        return sums;
    }
    workers.each(sums.values_mut().chunks_mut(TILE * a.rows.max(1)), |index, strip| {
        let cols = TILE * index..b.cols.min(TILE * (index + 1));
        for rows in (0..a.rows).step_by(2 * TILE).map(|top| top..a.rows.min(top + 2 * TILE)) {
            let mut tile = Matrix::zeros(rows.len(), cols.len());
            for inner in (0..a.cols).step_by(DEPTH).map(|k| k..a.cols.min(k + DEPTH)) {
                let factors = [a.part(rows.clone(), inner.clone()), b.part(inner, cols.clone())];
                tile.add_product(&Serial, [0, 0], T::ONE, factors);
                round_to_half(bytemuck::cast_slice_mut(tile.values_mut()));
            }
            strip
                .chunks_mut(a.rows)
                .enumerate()
                .for_each(|(j, column)| column[rows.clone()].copy_from_slice(tile.col(j)));
        }
    });
    sums
}

/// `c = alpha a b + beta c`. With `beta` zero, `c` is not read.
pub(crate) fn multiply<T: Stored>(
    workers: &dyn Workers,
    arithmetic: Arithmetic,
    [alpha, beta]: [T; 2],
    [a, b]: [Factor; 2],
    c: Mapped,
) {
    if let Some(direct) = c.strided() {
        let (mut spare_a, mut spare_b) = (None, None);
        let factors = [a.prepare(arithmetic, &mut spare_a), b.prepare(arithmetic, &mut spare_b)];
        // SAFETY: `c` is mapped for writing, and its leading dimension has been checked. If the caller has made it
        // overlap a factor, the numbers are as undefined as on a card.
        return unsafe { multiply_into(workers, alpha, factors, beta, direct) };
    }
    let mut sums = product::<T>(workers, arithmetic, [a, b]);
    if alpha != T::ONE {
        vector::scale(alpha, sums.values_mut());
    }
    if beta != T::ZERO {
        vector::add(beta, c.load().values(), sums.values_mut());
    }
    c.store(sums.values());
}
