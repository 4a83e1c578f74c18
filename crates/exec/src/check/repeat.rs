//! Blocks that repeat another.
//!
//! Whether a block uses its shared and local memory rightly follows from its *trace*: those accesses and its
//! synchronisations, in order. Most blocks have the trace of the one before, so in compiled code they are only compared
//! with that of a clean block. One that departs from it is checked from its start.

use std::sync::Arc;

use cardless_ptx::ir::WARP_SIZE;

use super::monitor::Monitor;
use crate::lanes::{LaneMask, Lanes};
use crate::observe::{At, Values};

/// A trace of more steps is not kept.
const MOST_STEPS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Trace {
    steps: Vec<Step>,
    rows: Vec<[u32; WARP_SIZE]>,
}

/// A probe that a warp reached. Its operands have 32 bits.
struct Step {
    probe: u32,
    warp: u32,
    lanes: LaneMask,
    operands: [Option<Kept>; 2],
}

#[derive(Clone, Copy)]
enum Kept {
    Affine { first: u32, stride: i32 },
    Row(u32),
}

#[derive(Default)]
pub(super) enum Course {
    #[default]
    Unstarted,
    /// It has repeated so many steps.
    Repeating(Arc<Trace>, usize),
    Recording(Trace),
    Untraced,
}

impl Trace {
    #[inline(always)]
    fn has(&self, index: usize, at: At, probe: u32, operands: &[Values<'_>]) -> bool {
        let Some(step) = self.steps.get(index) else { return false };
        let mut differences = (step.probe ^ probe) | (step.warp ^ at.warp as u32) | (step.lanes.0 ^ at.lanes.0);
        for pair in step.operands.into_iter().zip(operands) {
            match pair {
                (Some(Kept::Affine { first, stride }), &Values::Affine { first: other, stride: step }) => {
                    differences |= (first ^ other as u32) | (stride ^ step as i32) as u32
                }
                (Some(Kept::Row(row)), Values::Each(values)) => {
                    for (lane, (&kept, &value)) in self.rows[row as usize].iter().zip(*values).enumerate() {
                        differences |= (kept ^ value as u32) & (at.lanes.0 >> lane & 1).wrapping_neg();
                    }
                }
                _ => return false,
            }
        }
        differences == 0
    }

    fn push(&mut self, at: At, probe: u32, operands: &[Values<'_>]) {
        let mut keep = |values: Values<'_>| match values {
            Values::Affine { first, stride } => Kept::Affine { first: first as u32, stride: stride as i32 },
            _ => {
                self.rows.push(values.spread().map(|value| value as u32));
                Kept::Row(self.rows.len() as u32 - 1)
            }
        };
        let operands = [0, 1].map(|index| operands.get(index).copied().map(&mut keep));
        self.steps.push(Step { probe, warp: at.warp as u32, lanes: at.lanes, operands });
    }

    fn lanes_of(&self, kept: Kept) -> Lanes {
        match kept {
            Kept::Affine { first, stride } => Values::Affine { first: first.into(), stride: stride.into() }.spread(),
            Kept::Row(row) => self.rows[row as usize].map(u64::from),
        }
    }
}

impl Monitor<'_> {
    /// Takes a step of the block's trace, and says whether a clean block has taken it too.
    #[inline(always)]
    pub(super) fn repeats(&mut self, probe: u32, operands: &[Values<'_>]) -> bool {
        if let Course::Unstarted = self.block.course {
            self.block.course = Course::Repeating(Arc::clone(&self.clean_trace), 0);
        }
        if let Course::Repeating(trace, count) = &mut self.block.course {
            if trace.has(*count, self.at, probe, operands) {
                *count += 1;
                return true;
            }
            self.catch_up();
        }
        if let Course::Recording(trace) = &mut self.block.course {
            trace.push(self.at, probe, operands);
            if trace.steps.len() > MOST_STEPS {
                self.block.course = Course::Untraced;
            }
        }
        false
    }

    /// The block is about to use its own memory in a way that a trace does not hold.
    pub(super) fn stop_tracing(&mut self) {
        self.catch_up();
        self.block.course = Course::Untraced;
    }

    /// Checks the steps that the block has only repeated.
    #[cold]
    fn catch_up(&mut self) {
        let Course::Repeating(trace, count) = std::mem::take(&mut self.block.course) else { return };
        let (at, mut own) = (self.at, Trace::default());
        self.block.order.start(at.block, self.launch.launch.warps_per_block());
        self.block.attempt.forget_barriers();
        for &Step { probe, warp, lanes, operands } in &trace.steps[..count] {
            let rows = operands.map(|kept| kept.map(|kept| trace.lanes_of(kept)));
            let values: smallvec::SmallVec<[_; 2]> = rows.iter().flatten().map(Values::Each).collect();
            self.at = At { warp: warp as usize, lanes, ..at };
            self.launch.vectors.run(
                #[inline(always)]
                || self.check_step(probe, &values),
            );
            own.steps.push(Step { probe, warp, lanes, operands });
        }
        let rows = own.steps.iter().flat_map(|step| step.operands).filter(|kept| matches!(kept, Some(Kept::Row(_))));
        own.rows = trace.rows[..rows.count()].to_vec();
        (self.at, self.block.course) = (at, Course::Recording(own));
    }

    /// The block has ended, and is clean.
    pub(super) fn keep_trace(&mut self) {
        if let Course::Recording(trace) = std::mem::take(&mut self.block.course) {
            self.clean_trace = Arc::new(trace);
            *self.launch.clean_trace.lock() = Arc::clone(&self.clean_trace);
        }
    }
}
