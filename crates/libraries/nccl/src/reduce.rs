//! Reductions. Ranks' values are combined in the order of the ranks, and rounded to their type at each step.

use std::collections::BTreeMap;

use cardless_library::*;
use parking_lot::Mutex;

use crate::communicator::Comm;

pub(crate) struct DataType(pub Element);

impl Argument for DataType {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        use Element::*;
        let all = [I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16, E4M3, E5M2];
        Ok(Self(all[Integer::read_parts(call, name)?.at_most(all.len() - 1)?]))
    }
}

enumeration! {
    enum Operator { Sum = 0, Product = 1, Max = 2, Min = 3, Average = 4, }
}

/// The factors of the sums that `ncclRedOpCreatePreMulSum` has made, by their numbers, and the type that each is for.
static FACTORS: Mutex<BTreeMap<i64, (Element, Scalar)>> = Mutex::new(BTreeMap::new());

pub(crate) struct Reduction {
    operator: Operator,
    /// What this rank's values are multiplied by first.
    factor: Option<Scalar>,
}

impl std::fmt::Display for Reduction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}", self.operator)
    }
}

impl Reduction {
    pub fn new(op: Integer, element: Element, ranks: usize) -> Result<Self> {
        if let Some(&(made_for, factor)) = FACTORS.lock().get(&op.value) {
            ensure!(made_for == element, "op was made for {made_for}, but datatype is {element}");
            return Ok(Self { operator: Operator::Sum, factor: Some(factor) });
        }
        // An average of floats is a sum of fractions, which does not overflow.
        let operator = op.try_into()?;
        let fraction = || Scalar::Known(element.value(&element.encode((ranks as f64).recip().into())));
        Ok(Self { operator, factor: (operator == Operator::Average && !element.is_integer()).then(fraction) })
    }

    /// What this rank gives to the reduction.
    pub fn contribution(&self, task: &Task, input: View) -> Result<Vec<u8>> {
        let mut bytes = task.map(input, Access::Read)?.bytes();
        if let Some(factor) = self.factor {
            let factors = input.element.encode(task.scalar(factor)?).repeat(input.rows);
            apply(Operator::Product, input.element, &mut bytes, &factors);
        }
        Ok(bytes)
    }

    pub fn combine(&self, element: Element, mut parts: Vec<Vec<u8>>) -> Vec<u8> {
        let (ranks, mut total) = (parts.len() as i128, parts.remove(0));
        parts.iter().for_each(|part| apply(self.operator, element, &mut total, part));
        if self.operator == Operator::Average && element.is_integer() {
            apply_to_integers(element, &mut total, &parts.pop().unwrap_or_default(), |sum, _| sum / ranks);
        }
        total
    }
}

fn apply_to_integers(element: Element, total: &mut [u8], other: &[u8], combine: impl Fn(i128, i128) -> i128) {
    let value = |bytes: &[u8]| {
        if element == Element::U64 { (element.integer(bytes) as u64).into() } else { element.integer(bytes).into() }
    };
    for (total, other) in total.chunks_mut(element.bytes()).zip(other.chunks(element.bytes())) {
        total.copy_from_slice(&combine(value(total), value(other)).to_le_bytes()[..element.bytes()]);
    }
}

/// Combines `other` into `total`. Both come from the allocator, whose alignment suits any element.
fn apply(operator: Operator, element: Element, total: &mut [u8], other: &[u8]) {
    const PIECE: usize = 1024;
    if element.is_integer() {
        let combine =
            [i128::wrapping_add, i128::wrapping_mul, i128::max, i128::min, i128::wrapping_add][operator as usize];
        return apply_to_integers(element, total, other, combine);
    }
    // A sum or product of shorter floats that is rounded by way of `f64` is rounded correctly.
    let combine: fn(f64, f64) -> f64 =
        [|a, b| a + b, |a, b| a * b, f64::max, f64::min, |a, b| a + b][operator as usize];
    let (mut first, mut second, size) = ([0.0; PIECE], [0.0; PIECE], element.bytes());
    for (total, other) in total.chunks_mut(PIECE * size).zip(other.chunks(PIECE * size)) {
        let (first, second) = (&mut first[..other.len() / size], &mut second[..other.len() / size]);
        f64::decode(element, total, first);
        f64::decode(element, other, second);
        first.iter_mut().zip(&*second).for_each(|(first, &second)| *first = combine(*first, second));
        f64::encode(element, first, total);
    }
}

entries!(
    #[serves("RedOpCreatePreMulSum")]
    fn create(op: Host, scalar: Pointer, datatype: DataType, residence: Integer, _comm: Comm) -> Result {
        let factor =
            [PointerMode::Device, PointerMode::Host][residence.at_most(1)?].scalar(scalar.or_of(datatype.0))?;
        let mut factors = FACTORS.lock();
        let number = factors.last_key_value().map_or(Operator::Average as i64, |last| *last.0) + 1;
        op.set_integer(number).map(|()| _ = factors.insert(number, (datatype.0, factor)))
    }

    #[serves("RedOpDestroy")]
    fn destroy(op: i64, _comm: Comm) -> Result {
        FACTORS
            .lock()
            .remove(&op)
            .map(drop)
            .ok_or_else(|| Error::invalid(format_args!("op is {op}, which was not created")))
    }
);
