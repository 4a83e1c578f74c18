//! What is done to a product before it is stored: a bias, an activation or its gradient, and the scales of fp8.

use cardless_library::*;

use super::descriptor::*;
use super::plan::is_fp8;

const RELU: i64 = 2;
const BIAS: i64 = 4;
const RELU_GRADIENT: i64 = 8;
const BIAS_GRADIENT: i64 = 16;
const GELU: i64 = 32;
const GELU_GRADIENT: i64 = 64;
const AUX: i64 = 128;
const SUM_OF_A: i64 = 256;
const SUM_OF_B: i64 = 512;
const KNOWN: [i64; 16] = [1, 2, 4, 6, 32, 36, 130, 134, 136, 152, 160, 164, 192, 208, 256, 512];

pub(super) struct Epilogue {
    flags: i64,
    bias_element: Element,
    aux_element: Element,
}

impl Epilogue {
    pub fn new(descriptor: &Descriptor, input: Element, [c, d]: [View; 2], scalar: Element) -> Result<Self> {
        let flags = descriptor.get(EPILOGUE).value;
        ensure!(KNOWN.contains(&flags), "the epilogue is {flags}, which is none");
        let is_possible = flags == 1 || !(d.element.is_complex() || d.element == Element::I32);
        ensure!(is_possible, else Class::NotSupported, "a product into {} can have no epilogue", d.element);
        let chosen = |attribute, default| match descriptor.get(attribute) {
            Integer { value: -1, .. } => Ok(default),
            given => Element::try_from(given),
        };
        let usual = match d.element {
            Element::I8 => scalar,
            Element::F32 if is_fp8(input) => Element::BF16,
            _ => c.element,
        };
        Ok(Self { flags, bias_element: chosen(BIAS_DATA_TYPE, usual)?, aux_element: chosen(AUX_DATA_TYPE, c.element)? })
    }

    pub fn is_plain(&self) -> bool {
        self.flags == 1
    }

    fn has(&self, flags: i64) -> bool {
        self.flags & flags != 0
    }

    /// Checks the pointers, which may be set after an algorithm is chosen.
    pub fn check(&self, descriptor: &Descriptor, m: usize) -> Result {
        let [has_bias, has_aux] = [BIAS_POINTER, AUX_POINTER].map(|pointer| descriptor.get(pointer).value != 0);
        let needs_bias = self.has(BIAS | BIAS_GRADIENT | SUM_OF_A | SUM_OF_B);
        ensure!(has_bias || !needs_bias, "the epilogue needs {}", BIAS_POINTER.1);
        ensure!(needs_bias || !has_bias, "{} is set, but the epilogue has no bias", BIAS_POINTER.1);
        ensure!(has_aux || !self.has(AUX), "the epilogue needs {}", AUX_POINTER.1);
        let is_aux_idle = has_aux && self.has(RELU | GELU) && !self.has(AUX);
        ensure!(!is_aux_idle, else Class::NotSupported, "{} is set, but the activation keeps nothing", AUX_POINTER.1);
        if self.has(AUX) {
            let (ld, unit) =
                (descriptor.get(AUX_LD).at_least(m)?, if self.has(RELU | RELU_GRADIENT) { 128 } else { 8 });
            ensure!(ld.is_multiple_of(unit), "AUX_LD is {ld}, but must be a multiple of {unit}");
        }
        Ok(())
    }

    /// Finishes member `index` of the batch. `factors` are `op(A)` and `op(B)`.
    pub fn apply<T: Stored>(
        &self,
        task: &Task,
        descriptor: &Descriptor,
        index: usize,
        factors: [View; 2],
        d: &mut Matrix<T>,
    ) -> Result {
        let (m, n) = (d.rows(), d.cols());
        let member = |attribute: Attribute, element, stride: i64, [rows, cols, ld]: [usize; 3]| {
            let pointer =
                descriptor.pointer(attribute, element).ok_or_else(|| Error::internal("a pointer is missing"))?;
            Result::<View>::Ok(pointer.matrix(rows, cols, ld)?.moved(stride * index as i64))
        };
        let bias =
            |count| member(BIAS_POINTER, self.bias_element, descriptor.get(BIAS_BATCH_STRIDE).value, [count, 1, count]);
        let (ld, stride) = (descriptor.get(AUX_LD).value as usize, descriptor.get(AUX_BATCH_STRIDE).value);
        let aux = || member(AUX_POINTER, self.aux_element, stride, [m, n, ld]);
        // One bit for each element, whose stride and leading dimension count bits.
        let mask = || member(AUX_POINTER, Element::U8, stride / 8, [m.div_ceil(8), n, ld / 8]);

        if self.has(BIAS) {
            let bias = task.values::<T>(bias(m)?)?;
            d.update(|i, _, value| value + bias[i]);
        }
        if self.has(RELU) {
            if self.has(AUX) {
                let byte =
                    |eight: &[T]| eight.iter().rev().fold(0, |byte, value| byte << 1 | i64::from(value.real() > 0.0));
                task.store_integers(mask()?, (0..n).flat_map(|j| d.col(j).chunks(8).map(byte)))?;
            }
            d.update(|_, _, value| if value.real() < 0.0 { T::ZERO } else { value });
        }
        if self.has(GELU) {
            if self.has(AUX) {
                task.store(
                    aux()?,
                    measured(task, descriptor, [AUX_AMAX_POINTER, AUX_SCALE_POINTER], d.clone())?.values(),
                )?;
            }
            d.update(|_, _, value| T::of_real(gelu(value.real()).0));
        }
        if self.has(RELU_GRADIENT) {
            let mask = task.integers(mask()?)?;
            d.update(|i, j, value| if mask[j * m.div_ceil(8) + i / 8] >> (i % 8) & 1 == 1 { value } else { T::ZERO });
        }
        if self.has(GELU_GRADIENT) {
            let input = task.load::<T>(aux()?)?;
            d.update(|i, j, value| value.scaled(gelu(input[(i, j)].real()).1));
        }
        let store_row_sums = |matrix: &Matrix<T>| {
            let sums = matrix.times(task.workers(), &Matrix::from_fn(matrix.cols(), 1, |_, _| T::ONE));
            task.store(bias(sums.rows())?, sums.values())
        };
        match self.flags & (BIAS_GRADIENT | SUM_OF_A | SUM_OF_B) {
            BIAS_GRADIENT => store_row_sums(d),
            SUM_OF_A => store_row_sums(&task.load(factors[0])?),
            SUM_OF_B => store_row_sums(&task.load(factors[1].transposed())?),
            _ => Ok(()),
        }
    }
}

/// Records the largest magnitude of `matrix` and then scales it, each if its attribute is set.
pub(super) fn measured<T: Stored>(
    task: &Task,
    descriptor: &Descriptor,
    [amax, scale]: [Attribute; 2],
    mut matrix: Matrix<T>,
) -> Result<Matrix<T>> {
    if let Some(amax) = descriptor.pointer(amax, Element::F32) {
        task.store(amax.array(1)?, &[matrix.values().iter().map(|value| value.modulus()).fold(0.0, f64::max)])?;
    }
    if let Some(scale) = descriptor.pointer(scale, Element::F32) {
        dense::vector::scale(task.values(scale.array(1)?)?[0], matrix.values_mut());
    }
    Ok(matrix)
}

/// The activation in its approximation by `tanh`, which the card uses, and its derivative.
fn gelu(x: f64) -> (f64, f64) {
    const CUBIC: f64 = 0.044715;
    let scale = std::f64::consts::FRAC_2_PI.sqrt();
    let t = (scale * (x + CUBIC * x * x * x)).tanh();
    (0.5 * x * (1.0 + t), 0.5 * (1.0 + t) + 0.5 * x * (1.0 - t * t) * scale * (1.0 + 3.0 * CUBIC * x * x))
}
