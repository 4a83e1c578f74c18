//! `D = A × B + C` on fragments that a whole warp holds, as the tensor cores compute it.

mod fragment;
mod quad_pairs;
mod sparse;
mod tensor_core;
mod warpgroup;

pub use fragment::{Element, Fragment, Role};
pub use warpgroup::{Product, WARPGROUP_SIZE, WgmmaOp};

use super::rare::{Arithmetic, Format, Operation};
use super::{Op, RareOp, Rounding, Type, WARP_SIZE, evaluate};
use tensor_core::Term;

/// One register in every lane.
type Lanes = [u64; WARP_SIZE];

/// A is `m × k`, B is `k × n`, and C and D are `m × n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub m: u8,
    pub n: u8,
    pub k: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// 16-bit floats and tf32: this many products at a time join the sum, with one rounding.
    Blocks(u8),
    /// 8-bit floats in `mma`: two blocks of alternate pairs of halves, to which C is added last.
    InterleavedPairs,
    /// 8-bit floats in `wgmma`: one block, with fewer bits.
    EightBitBlock,
    /// Doubles: one fused multiply-add after another.
    Chained(Rounding),
    Integer {
        saturate: bool,
    },
    /// Single bits: counts those that differ. Counting those that are both set is an integer product.
    Differences,
    /// `mma.m8n8k4` on halves: four separate products.
    QuadPairs {
        a_by_rows: bool,
        b_by_rows: bool,
    },
}

impl Method {
    /// How many bits below the largest exponent of a block take part in its sum.
    #[inline]
    pub fn kept_bits(self) -> i32 {
        if self == Self::EightBitBlock { 13 } else { 25 }
    }

    /// The exponent with which a subnormal factor is aligned.
    #[inline]
    pub fn least_exponent(self, element: Element) -> i32 {
        if self == Self::InterleavedPairs { Format::F16 } else { element.format() }.least_exponent()
    }
}

/// Its operands are the registers of A, B and C, and then any sparsity metadata. Its results are those of D.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixOp {
    pub shape: Shape,
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
    pub method: Method,
    /// If A holds only half of its elements, the selector of the lanes whose metadata says which.
    pub sparsity: Option<u8>,
}

impl MatrixOp {
    #[inline]
    pub fn fragment(self, role: Role) -> Fragment {
        let (element, k) = match role {
            Role::A if self.sparsity.is_some() => (self.a, self.shape.k / 2),
            Role::A => (self.a, self.shape.k),
            Role::B => (self.b, self.shape.k),
            Role::C => (self.c, self.shape.k),
            Role::D => (self.d, self.shape.k),
        };
        Fragment { role, element, shape: Shape { k, ..self.shape } }
    }

    #[inline]
    pub fn register_count(self, role: Role) -> usize {
        let products = if matches!(self.method, Method::QuadPairs { .. }) { quad_pairs::PRODUCTS } else { 1 };
        (products * self.fragment(role).bits_per_lane()) >> self.fragment(role).register_bits().ilog2()
    }

    /// How many ways there are to choose the lanes that hold sparsity metadata.
    pub(crate) fn sparsity_selectors(self) -> usize {
        4 / sparse::lanes_per_group(self)
    }

    /// Each row is one operand, without the mask of members, or one result, in every lane.
    pub fn evaluate(self, operands: &[Lanes], results: &mut [Lanes]) {
        let (a, rest) = operands.split_at(self.register_count(Role::A));
        let (b, rest) = rest.split_at(self.register_count(Role::B));
        let (c, metadata) = rest.split_at(self.register_count(Role::C));
        let inputs = Inputs { op: self, a, b, c, metadata };
        let term = |element, bits| Term::of(element, bits, self.method);
        let in_blocks = |size| inputs.multiply(term, |a, b, c| tensor_core::sum_in_blocks(self, a, b, c, size));
        let sums = match self.method {
            Method::QuadPairs { a_by_rows, b_by_rows } => {
                return quad_pairs::multiply(&inputs, [a_by_rows, b_by_rows], results);
            }
            Method::Blocks(size) => in_blocks(size.into()),
            Method::EightBitBlock => in_blocks(self.shape.k.into()),
            Method::InterleavedPairs => inputs.multiply(term, |a, b, c| tensor_core::sum_interleaved(self, a, b, c)),
            Method::Chained(rounding) => {
                let fma = RareOp::Arithmetic(Arithmetic { rounding, ..Arithmetic::new(Operation::Fma, Format::F64) });
                let fma = if rounding == Rounding::Nearest { Op::Fma } else { Op::Rare(fma) };
                let step = |sum, (&a, &b): (&u64, &u64)| evaluate(fma, Type::B64, &[a, b, sum]);
                inputs.multiply(|_, bits| bits, |a, b, c| a.iter().zip(b).fold(c, step))
            }
            Method::Integer { saturate } => inputs.multiply(Element::integer, |a, b, c| {
                let products = a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
                let c = c as i32;
                u64::from(if saturate { c.saturating_add(products) } else { c.wrapping_add(products) } as u32)
            }),
            Method::Differences => inputs.multiply(Element::integer, |a, b, c| {
                u64::from((c as u32).wrapping_add(a.iter().zip(b).filter(|(a, b)| a != b).count() as u32))
            }),
        };
        self.fragment(Role::D).pack(&sums, results);
    }
}

struct Inputs<'a> {
    op: MatrixOp,
    a: &'a [Lanes],
    b: &'a [Lanes],
    c: &'a [Lanes],
    metadata: &'a [Lanes],
}

impl Inputs<'_> {
    /// D by rows: `dot` of each row of A, each column of B, and their element of C.
    fn multiply<T: Copy + Default>(
        &self,
        decode: impl Fn(Element, u64) -> T,
        dot: impl Fn(&[T], &[T], u64) -> u64,
    ) -> Vec<u64> {
        let op = self.op;
        let (n, k) = (usize::from(op.shape.n), usize::from(op.shape.k));
        let a = op.fragment(Role::A).unpack(self.a, |bits| decode(op.a, bits));
        let b = op.fragment(Role::B).unpack(self.b, |bits| decode(op.b, bits));
        let mut sums = op.fragment(Role::C).unpack(self.c, |bits| bits);
        let rows = a.chunks(a.len() / usize::from(op.shape.m));
        for (index, (row, sums)) in rows.zip(sums.chunks_mut(n)).enumerate() {
            let present = self.metadata.first().map(|metadata| op.stored_columns(metadata, index).collect::<Vec<_>>());
            for (column, sum) in b.chunks(k).zip(sums) {
                *sum = match &present {
                    Some(present) => dot(row, &present.iter().map(|&at| column[at]).collect::<Vec<_>>(), *sum),
                    None => dot(row, column, *sum),
                };
            }
        }
        sums
    }
}
