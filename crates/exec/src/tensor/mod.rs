//! The tensor cores, for both engines. [`MatrixOp::evaluate`] defines a product; this is how it is done quickly.

mod queue;
mod vector;

use cardless_ptx::ir::matrix::{Element, Method, Role};
use cardless_ptx::ir::{MatrixOp, WARP_SIZE};
use smallvec::{SmallVec, smallvec};

pub(crate) use queue::{Issuer, Queue};

use crate::lanes::Lanes;

/// One 32-bit register in every lane. In a factor it is a *tile*: eight lines of four words.
pub(crate) type Register = [u32; WARP_SIZE];

/// The rows of A or the columns of B, in groups of eight, each of which is `steps` tiles long.
#[derive(Clone, Copy)]
struct Factor<'a> {
    element: Element,
    registers: &'a [Register],
    groups: usize,
    steps: usize,
    /// How many groups take turns among the registers.
    stacked: usize,
}

impl<'a> Factor<'a> {
    fn new(op: MatrixOp, role: Role, registers: &'a [Register]) -> Self {
        let fragment = op.fragment(role);
        let (steps, stacked) = (fragment.steps(), fragment.stacked());
        Self { element: fragment.element, registers, groups: registers.len() >> steps.ilog2(), steps, stacked }
    }

    #[inline]
    fn tile(self, group: usize, step: usize) -> &'a Register {
        let (stack, level) = if self.stacked == 1 { (group, 0) } else { (group / 2, group % 2) };
        &self.registers[(stack * self.steps + step) * self.stacked + level]
    }
}

/// Whether `op` has 32-bit registers, and sums of one type, so that [`multiply_in_place`] can do it.
pub(crate) fn works_in_place(op: MatrixOp) -> bool {
    op.c == op.d && !matches!(op.method, Method::Chained(_) | Method::QuadPairs { .. })
}

/// Where C starts among the operands, without the mask of members.
pub(crate) fn first_sum(op: MatrixOp) -> usize {
    op.register_count(Role::A) + op.register_count(Role::B)
}

/// As [`MatrixOp::evaluate`].
pub(crate) fn multiply(op: MatrixOp, operands: &[Lanes], results: &mut [Lanes]) {
    if !works_in_place(op) {
        return op.evaluate(operands, results);
    }
    let mut registers: SmallVec<[Register; 24]> = operands.iter().map(|lanes| lanes.map(|bits| bits as u32)).collect();
    multiply_in_place(op, &mut registers);
    results.iter_mut().zip(&registers[first_sum(op)..]).for_each(|(result, sums)| *result = sums.map(u64::from));
}

/// Replaces C by D.
pub(crate) fn multiply_in_place(op: MatrixOp, operands: &mut [Register]) {
    let (factors, rest) = operands.split_at_mut(first_sum(op));
    let (a, b) = factors.split_at(op.register_count(Role::A));
    let (sums, metadata) = rest.split_at_mut(op.register_count(Role::C));
    accumulate(op, a, b, sums, metadata.first());
}

/// `b` and `sums` may hold several products side by side, which share `a`.
fn accumulate(op: MatrixOp, a: &[Register], b: &[Register], sums: &mut [Register], metadata: Option<&Register>) {
    let left = accumulate_in_vectors(op, a, b, sums, metadata).unwrap_or(u32::MAX);
    if left == 0 {
        return;
    }
    let (_, columns) = op.fragment(Role::D).extent();
    let (groups, count) = (columns / 8, op.register_count(Role::D));
    for (number, (b, sums)) in b.chunks(op.register_count(Role::B)).zip(sums.chunks_mut(count)).enumerate() {
        let is_left = |register: usize| left >> (number * groups + register * groups / count) & 1 == 1;
        if (0..count).any(is_left) {
            let operands = a.iter().chain(b).chain(&*sums).chain(metadata).map(|register| register.map(u64::from));
            let mut results: SmallVec<[Lanes; 8]> = smallvec![[0; WARP_SIZE]; count];
            op.evaluate(&operands.collect::<Vec<_>>(), &mut results);
            (0..count).filter(|&at| is_left(at)).for_each(|at| sums[at] = results[at].map(|bits| bits as u32));
        }
    }
}

/// Returns a bit for each eight columns that are still to do, or `None` if there is no vector form.
fn accumulate_in_vectors(
    op: MatrixOp,
    a: &[Register],
    b: &[Register],
    sums: &mut [Register],
    metadata: Option<&Register>,
) -> Option<u32> {
    let dense = MatrixOp { sparsity: None, ..op };
    let stored_tiles_per_block = match op.method {
        _ if op.a.bits() < 8 || !is_x86_feature_detected!("avx2") || !is_x86_feature_detected!("f16c") => return None,
        Method::Blocks(products) => usize::from(products) * op.a.bits() / 128,
        Method::InterleavedPairs if metadata.is_none() => op.fragment(Role::A).steps(),
        Method::EightBitBlock | Method::Integer { .. } => 4,
        _ => return None,
    };
    let spread;
    let (a, tiles_per_block) = match metadata {
        None => (a, stored_tiles_per_block),
        Some(metadata) => {
            spread = with_zeros(op, a, metadata)?;
            (&spread[..2 * a.len()], 2 * stored_tiles_per_block)
        }
    };
    let (a, b) = (Factor::new(dense, Role::A, a), Factor::new(dense, Role::B, b));
    let (rows, columns) = if op.fragment(Role::D).lines_are_columns() { (b, a) } else { (a, b) };
    // SAFETY: the processor has the features.
    Some(unsafe { vector::multiply(dense, rows, columns, tiles_per_block, sums) })
}

/// A sparse A as a dense one. Zeros change no sum of finite products. `None` if two elements claim one place.
fn with_zeros(op: MatrixOp, stored: &[Register], metadata: &Register) -> Option<[Register; 8]> {
    let (bytes, metadata, mut dense) = (op.a.bits() / 8, metadata.map(u64::from), [[0; WARP_SIZE]; 8]);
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
