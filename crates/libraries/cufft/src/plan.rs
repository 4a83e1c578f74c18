//! What a plan transforms, read from the arguments of any function that makes or measures one.

use cardless_library::*;

use crate::{INVALID_SIZE, INVALID_TYPE};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Complex,
    FromReal,
    ToReal,
}

/// The advanced layout of an input or an output, in its own elements.
struct Layout {
    embedding: Vec<i64>,
    stride: i64,
    distance: i64,
}

pub(crate) struct Shape {
    pub kind: Kind,
    /// The type of a real number, or of a part of a complex one.
    pub real: Element,
    /// Outermost first.
    pub sizes: Vec<usize>,
    batch: usize,
    layouts: Option<[Layout; 2]>,
}

fn size(given: Integer) -> Result<usize> {
    given.at_least(1).map_err(|error| error.with_class(INVALID_SIZE))
}

fn types(which: Option<i64>, elements: [Option<Element>; 3]) -> Result<(Kind, Element)> {
    if let [Some(input), Some(output), Some(execution)] = elements {
        let kind = match (input.is_complex(), output.is_complex()) {
            (true, true) => Kind::Complex,
            (false, _) => Kind::FromReal,
            (_, false) => Kind::ToReal,
        };
        let is_float = matches!(input.real(), Element::F16 | Element::BF16 | Element::F32 | Element::F64);
        let agree = [output, execution].iter().all(|other| other.real() == input.real())
            && (input.is_complex() || output.is_complex());
        ensure!(is_float && agree, else INVALID_TYPE, "there is no transform from {input} to {output} in {execution}");
        return Ok((kind, input.real()));
    }
    let which = which.unwrap_or_default();
    let kind = match which & !0x40 {
        0x29 => Kind::Complex,
        0x2a => Kind::FromReal,
        0x2c => Kind::ToReal,
        _ => return Err(Error::new(INVALID_TYPE, format_args!("type is {which:#x}, which is no cufftType"))),
    };
    Ok((kind, if which & 0x40 == 0 { Element::F32 } else { Element::F64 }))
}

impl Argument for Shape {
    fn read_parts(call: &Call, _: &[&str]) -> Result<Self> {
        let integer = |name| Option::<Integer>::read(call, name);
        let [nx, ny, nz, rank, batch, which, istride, idist, ostride, odist] =
            ["nx", "ny", "nz", "rank", "batch", "which", "istride", "idist", "ostride", "odist"].map(integer);
        let [n, inembed, onembed] = ["n", "inembed", "onembed"].map(|name| Option::<Host>::read(call, name));
        let [input, output, execution] =
            ["inputtype", "outputtype", "executiontype"].map(|name| Option::read(call, name));

        let sizes: Vec<_> = match rank?.zip(n?) {
            Some((rank, n)) => {
                ensure!((1..=3).contains(&rank.value), "rank is {}, but must be 1, 2 or 3", rank.value);
                (0..rank.value as usize).map(|axis| size(n.integer(axis)?)).collect::<Result<_>>()?
            }
            None => [nx?, ny?, nz?].into_iter().flatten().map(size).collect::<Result<_>>()?,
        };
        let ((kind, real), batch) =
            (types(which?.map(|it| it.value), [input?, output?, execution?])?, batch?.map_or(Ok(1), size)?);
        let elements = sizes.iter().try_fold(batch, |product, &size| product.checked_mul(size));
        ensure!(elements.is_some_and(|count| count < 1 << 36), else INVALID_SIZE, "{batch} of {sizes:?} fit on no device");
        let is_possible = real.bytes() > 2 || sizes.iter().all(|size| size.is_power_of_two());
        ensure!(is_possible, else Class::NotSupported, "in half precision, sizes must be powers of two, not {sizes:?}");

        let layout = |embedding: Host, stride: Option<Integer>, distance: Option<Integer>| {
            let (stride, distance) = (stride.map_or(Ok(1), size)? as i64, distance.map_or(0, |it| it.value));
            Result::<_>::Ok(Layout { embedding: embedding.integers(sizes.len())?, stride, distance })
        };
        let layouts = match (inembed?.and_then(Host::given), onembed?.and_then(Host::given)) {
            (Some(input), Some(output)) => Some([layout(input, istride?, idist?)?, layout(output, ostride?, odist?)?]),
            _ => None,
        };
        Ok(Self { kind, real, sizes, batch, layouts })
    }
}

impl Shape {
    /// Of the last dimension.
    pub fn length(&self) -> usize {
        self.sizes[self.sizes.len() - 1]
    }

    /// Of the last dimension in the frequency domain, where a real signal has only half.
    pub fn spectrum_length(&self) -> usize {
        if self.kind == Kind::Complex { self.length() } else { self.length() / 2 + 1 }
    }

    pub fn complex(&self) -> Element {
        match self.real {
            Element::F16 => Element::CF16,
            Element::BF16 => Element::CBF16,
            Element::F32 => Element::C32,
            _ => Element::C64,
        }
    }

    /// The type of the input, which is side 0, or of the output.
    pub fn element(&self, side: usize) -> Element {
        if self.kind == [Kind::FromReal, Kind::ToReal][side] { self.real } else { self.complex() }
    }

    /// One side as matrices, whose columns are the lines along the last dimension, in order.
    pub fn planes(&self, side: usize, pointer: Pointer, is_in_place: bool) -> Result<Vec<View>> {
        let (element, rank) = (self.element(side), self.sizes.len());
        let length = if element.is_complex() { self.spectrum_length() } else { self.length() };
        let padded = if is_in_place && !element.is_complex() { 2 * self.spectrum_length() } else { length };
        let layout = self.layouts.as_ref().map(|layouts| &layouts[side]);
        let pitch = |axis: usize| match layout {
            Some(layout) => layout.embedding[axis],
            None => (if axis + 1 == rank { padded } else { self.sizes[axis] }) as i64,
        };
        // The outer axes, innermost first, each with its step. One that continues the one before is joined to it.
        let stride = layout.map_or(1, |layout| layout.stride);
        let (mut axes, mut step) = (Vec::<(usize, i64)>::new(), stride);
        for axis in (0..rank).rev() {
            step = step.wrapping_mul(pitch(axis));
            let next = if axis > 0 {
                (self.sizes[axis - 1], step)
            } else {
                (self.batch, layout.map_or(step, |it| it.distance))
            };
            match axes.last_mut() {
                Some((count, before)) if before.wrapping_mul(*count as i64) == next.1 => *count *= next.0,
                _ => axes.push(next),
            }
        }
        let pointer = Pointer { element: Some(element), ..pointer };
        let first = View { steps: [stride, axes[0].1], ..pointer.matrix(length, axes[0].0, 0)? };
        let repeat = |planes: Vec<View>, &(count, step): &(usize, i64)| {
            (0..count as i64)
                .flat_map(|index| planes.iter().map(move |plane| plane.moved(index.wrapping_mul(step))))
                .collect()
        };
        Ok(axes[1..].iter().fold(vec![first], repeat))
    }

    /// Splits the planes of one side, if they are joined further than those of the other.
    pub fn split_alike(sides: &mut [Vec<View>; 2]) {
        let cols = sides[0][0].cols.min(sides[1][0].cols);
        for side in sides.iter_mut().filter(|side| side[0].cols != cols) {
            let split = |&plane: &View| {
                (0..plane.cols).step_by(cols).map(move |first| plane.part(0..plane.rows, first..first + cols))
            };
            *side = side.iter().flat_map(split).collect();
        }
    }
}
