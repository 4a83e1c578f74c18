//! The tensor cores, for both engines. [`MatrixOp::evaluate`] defines a product; this is how it is done quickly.

mod queue;
mod vector;

use cardless_ptx::ir::matrix::{Element, Fragment, Method, Role};
use cardless_ptx::ir::{MatrixOp, WARP_SIZE};
use smallvec::SmallVec;

pub(crate) use queue::{Issuer, Queue};

use crate::lanes::Lanes;

/// One 32-bit register in every lane. In a factor it is a *tile*: eight lines of four words.
pub(crate) type Register = [u32; WARP_SIZE];

/// How the rows of A, or the columns of B, lie in registers: in groups of eight, each of which is `steps` tiles long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Factor {
    element: Element,
    groups: usize,
    steps: usize,
    /// How many groups take turns among the registers.
    stacked: usize,
}

impl Factor {
    fn of(fragment: Fragment) -> Self {
        let (groups, steps, stacked) = (fragment.extent().0 / 8, fragment.steps(), fragment.stacked());
        Self { element: fragment.element, groups, steps, stacked }
    }

    #[inline]
    fn register(self, group: usize, step: usize) -> usize {
        let (stack, level) = if self.stacked == 1 { (group, 0) } else { (group / 2, group % 2) };
        (stack * self.steps + step) * self.stacked + level
    }
}

/// A product on 32-bit registers, with all that follows from its shape and types worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    op: MatrixOp,
    /// Of A, B and C.
    registers: [usize; 3],
    /// Whether the lines of the sums are their columns, so that B stands for the rows.
    is_swapped: bool,
    /// These describe a sparse product as a dense one with zeros.
    rows: Factor,
    columns: Factor,
    /// How many tiles of pairs join the sum with one rounding. `None` if there is no vector form.
    tiles_per_block: Option<usize>,
}

impl Plan {
    /// `None` unless D can replace C in registers of 32 bits.
    pub(crate) fn of(op: MatrixOp) -> Option<Self> {
        let stored_tiles_per_block = match op.method {
            Method::Chained(_) | Method::QuadPairs { .. } => return None,
            _ if op.a.bits() < 8 || !is_x86_feature_detected!("avx2") || !is_x86_feature_detected!("f16c") => None,
            Method::Blocks(products) => Some(usize::from(products) * op.a.bits() / 128),
            Method::InterleavedPairs if op.sparsity.is_none() => Some(op.fragment(Role::A).steps()),
            Method::EightBitBlock | Method::Integer { .. } => Some(4),
            Method::InterleavedPairs | Method::Differences => None,
        };
        let [a, b] = [Role::A, Role::B].map(|role| Factor::of(MatrixOp { sparsity: None, ..op }.fragment(role)));
        let is_swapped = op.fragment(Role::D).lines_are_columns();
        let (rows, columns) = if is_swapped { (b, a) } else { (a, b) };
        let registers = [Role::A, Role::B, Role::C].map(|role| op.register_count(role));
        let tiles_per_block = stored_tiles_per_block.map(|tiles| tiles << usize::from(op.sparsity.is_some()));
        (op.c == op.d).then_some(Self { op, registers, is_swapped, rows, columns, tiles_per_block })
    }

    /// Where C starts among the operands, without the mask of members.
    pub(crate) fn first_sum(&self) -> usize {
        self.registers[0] + self.registers[1]
    }

    /// Replaces C by D.
    pub(crate) fn multiply_in_place(&self, operands: &mut [Register]) {
        let (factors, rest) = operands.split_at_mut(self.first_sum());
        let ((a, b), (sums, metadata)) = (factors.split_at(self.registers[0]), rest.split_at_mut(self.registers[2]));
        self.accumulate(a, b, sums, metadata.first());
    }

    /// `b` and `sums` may hold several products side by side, which share `a`.
    #[inline]
    fn accumulate(&self, a: &[Register], b: &[Register], sums: &mut [Register], metadata: Option<&Register>) {
        let left = self.accumulate_in_vectors(a, b, sums, metadata).unwrap_or(u32::MAX);
        if left == 0 {
            return;
        }
        let (groups, count) = (self.columns.groups, self.registers[2]);
        for (number, (b, sums)) in b.chunks(self.registers[1]).zip(sums.chunks_mut(count)).enumerate() {
            let is_left = |register: usize| left >> (number * groups + register * groups / count) & 1 == 1;
            if (0..count).any(is_left) {
                let operands = a.iter().chain(b).chain(&*sums).chain(metadata).map(|register| register.map(u64::from));
                let mut results = vec![[0; WARP_SIZE]; count];
                self.op.evaluate(&operands.collect::<Vec<_>>(), &mut results);
                (0..count).filter(|&at| is_left(at)).for_each(|at| sums[at] = results[at].map(|bits| bits as u32));
            }
        }
    }

    /// Returns a bit for each eight columns that are still to do, or `None` if all are.
    #[inline]
    fn accumulate_in_vectors(
        &self,
        a: &[Register],
        b: &[Register],
        sums: &mut [Register],
        metadata: Option<&Register>,
    ) -> Option<u32> {
        let (tiles_per_block, dense) =
            (self.tiles_per_block?, metadata.map(|metadata| with_zeros(self.op, a, metadata)));
        let a = match &dense {
            Some(dense) => dense.as_ref()?,
            None => a,
        };
        let (rows, columns) = if self.is_swapped { (b, a) } else { (a, b) };
        // SAFETY: a plan has a vector form only if the processor has the features.
        Some(unsafe { vector::multiply(self, tiles_per_block, rows, columns, sums) })
    }
}

/// As [`MatrixOp::evaluate`].
pub(crate) fn multiply(op: MatrixOp, operands: &[Lanes], results: &mut [Lanes]) {
    let Some(plan) = Plan::of(op) else { return op.evaluate(operands, results) };
    let mut registers: SmallVec<[Register; 24]> = operands.iter().map(|lanes| lanes.map(|bits| bits as u32)).collect();
    plan.multiply_in_place(&mut registers);
    results.iter_mut().zip(&registers[plan.first_sum()..]).for_each(|(result, sums)| *result = sums.map(u64::from));
}

/// A sparse A as a dense one. Zeros change no sum of finite products. `None` if two elements claim one place.
fn with_zeros(op: MatrixOp, stored: &[Register], metadata: &Register) -> Option<Vec<Register>> {
    let (bytes, metadata, mut dense) =
        (op.a.bits() / 8, metadata.map(u64::from), vec![[0; WARP_SIZE]; 2 * stored.len()]);
    let (from, to): (&[u8], &mut [u8]) = (bytemuck::cast_slice(stored), bytemuck::cast_slice_mut(&mut dense));
    for row in 0..16 {
        let place = |column: usize| (column * bytes / 16 * 2 + row / 8) * 128 + row % 8 * 16 + column * bytes % 16;
        let mut previous = None;
        for (element, column) in op.stored_columns(&metadata, row).enumerate() {
            if previous.replace(column) == Some(column) {
                return None;
            }
            to[place(column)..][..bytes].copy_from_slice(&from[place(element)..][..bytes]);
        }
    }
    Some(dense)
}

#[cfg(test)]
mod tests;
