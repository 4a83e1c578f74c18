//! Probes: instructions that an observer adds to a kernel, and that every engine shows it when it reaches them.
//!
//! A probe is an effect like any other, so the JIT's passes keep it in place while they go on improving the accesses
//! around it.

use std::sync::Arc;

use cardless_ptx::ir::{BlockId, Function, Instruction, Op, Operand, WARP_SIZE};
use smallvec::SmallVec;

use crate::Kernel;
use crate::lanes::{LaneMask, Lanes};

/// An operand of a probe, in each lane. Only active lanes count, and only the bits of the operand's type.
#[derive(Clone, Copy)]
pub(crate) enum Values<'v> {
    /// Each lane has `stride` more than the one before.
    Affine {
        first: u64,
        stride: i64,
    },
    Each(&'v Lanes),
    /// The lanes in which a predicate holds.
    Truths(LaneMask),
}

impl Values<'_> {
    #[inline(always)]
    pub(crate) fn lane(self, lane: usize) -> u64 {
        match self {
            Self::Affine { first, stride } => first.wrapping_add((stride as u64).wrapping_mul(lane as u64)),
            Self::Each(values) => values[lane % WARP_SIZE],
            Self::Truths(lanes) => lanes.contains(lane).into(),
        }
    }

    #[inline(always)]
    pub(crate) fn spread(self) -> Lanes {
        match self {
            Self::Each(values) => *values,
            _ => std::array::from_fn(|lane| self.lane(lane)),
        }
    }
}

/// A probe for the place before the instruction at `position` of a block, or for its end.
pub(crate) struct Wanted<P> {
    pub(crate) position: usize,
    /// Whether that instruction is left out.
    pub(crate) replaces: bool,
    pub(crate) operands: SmallVec<[Operand; 3]>,
    pub(crate) probe: P,
}

/// A copy of a kernel with probes, and what each stands for, by its number.
pub(crate) struct Probed<P> {
    pub(crate) kernel: Kernel,
    pub(crate) probes: Vec<P>,
}

impl<P> Probed<P> {
    /// `plan` is called for each function in turn, and says which probes it wants in each block.
    pub(crate) fn new(kernel: &Kernel, mut plan: impl FnMut(&Function) -> Vec<(BlockId, Vec<Wanted<P>>)>) -> Self {
        let (mut probed, mut probes) = (cardless_ptx::ir::Kernel::clone(kernel.ir()), Vec::new());
        for function in &mut probed.functions {
            for (block, mut wanted) in plan(function) {
                wanted.sort_by_key(|it| (it.position, it.replaces));
                let old = std::mem::take(&mut function[block].instructions);
                let (instructions, mut copied) = (&mut function[block].instructions, 0);
                for Wanted { position, replaces, operands, probe } in wanted {
                    instructions.extend_from_slice(
                        &old[std::mem::replace(&mut copied, position + usize::from(replaces))..position],
                    );
                    let location = old.get(position).or(old.last()).map(|it| it.location).unwrap_or_default();
                    let op = Op::Probe(probes.len() as u32);
                    instructions.push(Instruction { op, results: SmallVec::new(), operands, location });
                    probes.push(probe);
                }
                instructions.extend_from_slice(&old[copied..]);
            }
        }
        Self { kernel: Kernel::new(Arc::new(probed)), probes }
    }
}
