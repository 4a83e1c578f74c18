//! What a product's descriptors mean together, and whether the card would take them.

use cardless_library::*;

use super::descriptor::*;
use super::epilogue::Epilogue;
use crate::product::Arithmetic;

/// A batch of matrices, whose address is not yet known.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub shape: View,
    pub batch: usize,
    pub is_by_rows: bool,
    stride: i64,
    is_array_of_pointers: bool,
}

impl Layout {
    pub fn find(word: Word) -> Result<Self> {
        let layout = Descriptor::find(word, Kind::MatrixLayout)?;
        let (rows, cols, name) = (layout.get(ROWS).at_least(0)?, layout.get(COLS).at_least(0)?, word.name);
        let is_by_rows = match layout.get(ORDER).at_most(4)? {
            order @ (0 | 1) => order == 1,
            _ => return Err(Error::unsupported(format_args!("the tiled order of {name}"))),
        };
        if layout.get(PLANE_OFFSET).value != 0 || layout.get(BATCH_MODE).value > 1 {
            return Err(Error::unsupported(format_args!("the planar or grouped layout of {name}")));
        }
        let (ld, least) = (layout.get(LD).value, if is_by_rows { cols } else { rows });
        ensure!(ld >= least as i64, "the leading dimension of {name} is {ld}, but must be at least {least}");
        let steps = if is_by_rows { [ld, 1] } else { [1, ld] };
        Ok(Self {
            shape: View { address: 0, element: layout.get(TYPE).try_into()?, rows, cols, steps, name },
            batch: layout.get(BATCH_COUNT).at_least(1)?,
            is_by_rows,
            stride: layout.get(STRIDED_BATCH_OFFSET).value,
            is_array_of_pointers: layout.get(BATCH_MODE).value == 1,
        })
    }

    pub fn member(self, task: &Task, pointer: Pointer, index: usize) -> Result<View> {
        let pointer = Pointer { is_double: self.is_array_of_pointers, ..pointer };
        let operand = Operand { pointer, step: Integer { value: 1, name: "" }, stride: self.stride };
        operand.member(task, View { address: pointer.address, name: pointer.name, ..self.shape }, index)
    }
}

pub(super) struct Plan {
    pub descriptor: Descriptor,
    pub arithmetic: Arithmetic,
    /// The type of `alpha` and `beta`.
    pub scalar: Element,
    pub operations: [Operation; 2],
    /// Of `A`, `B`, `C` and `D`.
    pub layouts: [Layout; 4],
    pub epilogue: Epilogue,
}

impl Argument for Plan {
    fn read_parts(call: &Call, name: &[&str]) -> Result<Self> {
        let (descriptor, layouts) =
            (Word::read_parts(call, name), ["adesc", "bdesc", "cdesc", "ddesc"].map(|name| Word::read(call, name)));
        let descriptor = Descriptor::find(descriptor?, Kind::MatmulDesc)?;
        let [a, b, c, d] = layouts.map(|word| Layout::find(word?));
        let d = d?;
        Self::new(descriptor, [a?, b?, c?, d])
    }
}

impl Plan {
    fn new(descriptor: Descriptor, layouts: [Layout; 4]) -> Result<Self> {
        let operations: [Operation; 2] = [descriptor.get(TRANSA).try_into()?, descriptor.get(TRANSB).try_into()?];
        let [a, b, c, d] = layouts.map(|layout| layout.shape);
        let (a, b) = (a.after(operations[0]), b.after(operations[1]));
        let shapes = [a, b, c, d].map(|view| (view.rows, view.cols));
        let agree = a.cols == b.rows && shapes[2] == (a.rows, b.cols) && shapes[3] == shapes[2];
        ensure!(agree, "the shapes of op(A), op(B), C and D do not agree: {shapes:?}");
        let batches = layouts.map(|layout| layout.batch);
        ensure!(batches == [batches[3]; 4], "the batch counts of A, B, C and D differ: {batches:?}");
        ensure!(descriptor.get(TRANSC).value == 0, else Class::NotSupported, "C cannot be transposed");
        ensure!(layouts[2].is_by_rows == layouts[3].is_by_rows, else Class::NotSupported, "C and D differ in order");
        for attribute in
            [C_SCALE_MODE, D_SCALE_MODE, AUX_SCALE_MODE, D_OUT_SCALE_POINTER, ALPHA_BATCH_STRIDE, BETA_BATCH_STRIDE]
        {
            ensure!(descriptor.get(attribute).value == 0, else Class::Missing, "{} is not supported", attribute.1);
        }

        let (arithmetic, scalar) = (descriptor.get(COMPUTE_TYPE).try_into()?, descriptor.get(SCALE_TYPE).try_into()?);
        let expected = if is_fp8(a.element) {
            check_fp8(arithmetic, [a, b, c, d])?
        } else {
            for scale in [A_SCALE_POINTER, B_SCALE_POINTER] {
                ensure!(descriptor.get(scale).value == 0, "{} is only for eight-bit floats", scale.1);
            }
            check_types(arithmetic, [a, b, c, d])?
        };
        ensure!(scalar == expected, "the scale type is {scalar}, but must be {expected} for these types");
        let has_scalar_vectors = descriptor.get(POINTER_MODE).value > 1;
        ensure!(!has_scalar_vectors || a.element.bytes() < 4, else Class::NotSupported, "alpha cannot be a vector in a product of {}", a.element);
        let epilogue = Epilogue::new(&descriptor, a.element, [c, d], scalar)?;
        ensure!(epilogue.is_plain() || !layouts[3].is_by_rows, else Class::NotSupported, "an epilogue needs D in column order");
        Ok(Self { descriptor, arithmetic, scalar, operations, layouts, epilogue })
    }
}

pub(super) fn is_fp8(element: Element) -> bool {
    matches!(element, Element::E4M3 | Element::E5M2)
}

/// Gives the type that the scalars must have.
fn check_types(arithmetic: Arithmetic, [a, b, c, d]: [View; 4]) -> Result<Element> {
    ensure!(a.element == b.element, "A and B must be of one type");
    ensure!(c.element == d.element, else Class::NotSupported, "C and D must be of one type");
    if a.element == Element::I8 {
        let is_aligned = [a, b].iter().all(|view| view.steps[0].max(view.steps[1]) % 4 == 0);
        ensure!(is_aligned, else Class::NotSupported, "the leading dimensions of A and B must be multiples of 4");
    }
    match (arithmetic, a.element, d.element) {
        (Arithmetic::Integer, Element::I8, Element::I8) => Ok(Element::F32),
        _ => arithmetic.scalar(a.element, d.element),
    }
}

/// The same for eight-bit floats, whose products exist for few layouts. `a` and `b` have been transposed.
fn check_fp8(arithmetic: Arithmetic, [a, b, c, d]: [View; 4]) -> Result<Element> {
    use Element::*;
    let capability = driver::capability()?;
    ensure!(capability >= 89, else Class::NotSupported, "eight-bit floats need compute capability 8.9");
    let are_inputs = is_fp8(b.element) && (a.element, b.element) != (E5M2, E5M2);
    let has_e5m2 = a.element == E5M2 || b.element == E5M2;
    let are_outputs = match (c.element, d.element) {
        (F32, F32) | (F16, F16) | (BF16, BF16) | (F16 | BF16, E4M3) => true,
        (F16 | BF16, E5M2) => has_e5m2,
        _ => false,
    };
    if !are_inputs || !are_outputs || arithmetic != Arithmetic::Single {
        return Err(arithmetic.refusal(b.element, d.element));
    }
    let is_along_k = a.steps[1] == 1 && b.steps[0] == 1;
    ensure!(is_along_k || capability / 10 == 10, else Class::NotSupported, "with eight-bit floats, A must be transposed and B not");
    for view in [a, b, c, d] {
        let (length, pitch) = if view.steps[0] == 1 { (view.rows, view.steps[1]) } else { (view.cols, view.steps[0]) };
        let is_aligned = [length, pitch as usize].iter().all(|count| (count * view.element.bytes()).is_multiple_of(16));
        ensure!(is_aligned, else Class::NotSupported, "with eight-bit floats, the columns of {} must be multiples of 16 bytes", view.name);
    }
    Ok(F32)
}
