//! Lays control flow out in block order, each subtree of the dominator tree inside a test that skips it.
//!
//! An edge does not jump: it tells its target who is coming. Where all of the parent's lanes come or none does, that
//! is one flag, and LLVM threads the tests back into the original branches. Otherwise it is a mask.

use cardless_ptx::ir::{BlockId, Op, Operand, Terminator};
use cardless_ptx::passes::Shape;

use super::Emitter;
use super::mask::Mask;
use crate::jit::llvm::text::{Label, Ty, Variable};

/// Up to this many vector operations cost less than the test that would skip them.
const MOST_UNGUARDED: usize = 6;

#[derive(Clone)]
struct BlockState {
    /// A flag or a mask.
    coming: Variable,
    phis: Vec<Variable>,
    /// Some edge has already set the phis.
    is_assigned: bool,
    /// The lanes that entered the block, and for a loop's header, those in the current round.
    entered: Mask,
    running: Mask,
    /// For a loop's header: where a round starts, and its lanes if they can change.
    round: Option<(Label, Option<Variable>)>,
}

struct Flow {
    blocks: Vec<BlockState>,
}

impl std::ops::Index<BlockId> for Flow {
    type Output = BlockState;

    fn index(&self, block: BlockId) -> &BlockState {
        &self.blocks[block.index()]
    }
}

impl Emitter<'_, '_> {
    pub(super) fn control_flow(&mut self) {
        let (function, structure) = (&self.routine.function, &self.routine.structure);
        let mut flow = Flow { blocks: function.block_ids().map(|block| self.block_state(block)).collect() };
        let mut skips: Vec<(BlockId, Label)> = Vec::new();
        for block in function.block_ids() {
            while let Some((_, after)) = skips.pop_if(|(root, _)| !structure.is_under(block, *root)) {
                self.out.go_on_in(after);
            }
            self.block = block;
            if block != BlockId::ENTRY {
                skips.extend(self.admit(&flow, block).map(|after| (block, after)));
            }
            self.begin_block(&mut flow, block);
            function[block].instructions.iter().for_each(|instruction| self.instruction(instruction));
            self.leave_block(&mut flow, block);
        }
        skips.into_iter().rev().for_each(|(_, after)| self.out.go_on_in(after));
    }

    fn block_state(&mut self, block: BlockId) -> BlockState {
        let is_partial = self.routine.divergence.arrival(block).is_partial;
        let coming = self.out.variable(if is_partial { self.mask_ty() } else { Ty::I1 });
        let phis =
            self.routine.function[block].phis.iter().map(|phi| self.out.variable(self.held_ty(phi.result))).collect();
        BlockState { coming, phis, is_assigned: false, entered: Mask::All, running: Mask::All, round: None }
    }

    /// Sets the mask, and skips the block's subtree if nobody comes. Returns where that goes.
    fn admit(&mut self, flow: &Flow, block: BlockId) -> Option<Label> {
        let structure = &self.routine.structure;
        let (parent, mut coming) = (structure.parent(block), self.out.get(flow[block].coming));
        if coming.ty.is_vector() {
            self.mask = Mask::of(coming);
            if self.runs_harmlessly_for_nobody(block) {
                return None;
            }
            coming = self.any(coming);
        } else {
            self.mask = if structure.is_in_loop(block, parent) { flow[parent].running } else { flow[parent].entered };
        }
        let after = self.out.label();
        self.out.only_if(coming, after);
        Some(after)
    }

    fn runs_harmlessly_for_nobody(&self, block: BlockId) -> bool {
        let (code, divergence) = (&self.routine.function[block], &self.routine.divergence);
        let Terminator::Jump(next) = code.terminator else { return false };
        let arrival = divergence.arrival(next);
        let is_reunion =
            divergence.fork(self.routine.structure.parent(block)).is_some_and(|fork| fork.reunion == Some(next));
        let is_cheap = |op: Op| op.is_arithmetic() && !super::arithmetic::is_slow(op);
        next > block
            && self.routine.structure.children(block).is_empty()
            && code.instructions.len() <= MOST_UNGUARDED
            && code.instructions.iter().all(|instruction| is_cheap(instruction.op))
            && (arrival.is_join || self.routine.function[next].phis.is_empty())
            && (arrival.is_partial || is_reunion)
    }

    fn begin_block(&mut self, flow: &mut Flow, block: BlockId) {
        let structure = &self.routine.structure;
        let (inside, after): (Vec<BlockId>, Vec<BlockId>) =
            structure.children(block).iter().partition(|&&child| structure.is_in_loop(child, block));
        self.expect_nobody(flow, &after);
        let state = &mut flow.blocks[block.index()];
        state.entered = self.mask;
        if structure.latch(block).is_some() {
            let lanes = self.routine.divergence.arrival(block).loop_diverges.then(|| self.out.variable(self.mask_ty()));
            let round = self.out.label();
            lanes.inspect(|&lanes| self.out.set(lanes, self.mask_vector(self.mask)));
            self.out.go_on_in(round);
            self.mask = lanes.map_or(self.mask, |lanes| Mask::of(self.out.get(lanes)));
            state.round = Some((round, lanes));
        }
        state.running = self.mask;
        for (phi, &variable) in self.routine.function[block].phis.iter().zip(&state.phis) {
            let value = self.out.get(variable);
            self.define(phi.result, value);
        }
        self.expect_nobody(flow, &inside);
    }

    fn expect_nobody(&mut self, flow: &Flow, blocks: &[BlockId]) {
        for variable in blocks.iter().flat_map(|&block| flow[block].phis.iter().chain([&flow[block].coming])) {
            self.out.set(*variable, variable.ty.constant(0));
        }
    }

    fn leave_block(&mut self, flow: &mut Flow, block: BlockId) {
        match self.routine.function[block].terminator {
            Terminator::Jump(header) if header <= block => self.go_round(flow, header),
            Terminator::Jump(next) => self.send(flow, next, self.mask),
            Terminator::Branch { condition, then, otherwise } => match self.routine.divergence.fork(block) {
                Some(fork) => {
                    self.part(flow, condition, [then, otherwise]);
                    if let Some(reunion) = fork.reunion.filter(|&reunion| !flow[reunion].coming.ty.is_vector()) {
                        self.out.set(flow[reunion].coming, Ty::I1.constant(1));
                    }
                }
                None => {
                    let (condition, second, done) = (self.first_lane(condition), self.out.label(), self.out.label());
                    self.out.only_if(condition, second);
                    self.send(flow, then, self.mask);
                    self.out.jump(done);
                    self.out.enter(second);
                    self.send(flow, otherwise, self.mask);
                    self.out.go_on_in(done);
                }
            },
            Terminator::Return(ref results) => self.give_back(results),
            Terminator::Switch { .. } | Terminator::Exit => {}
        }
    }

    fn part(&mut self, flow: &mut Flow, condition: Operand, targets: [BlockId; 2]) {
        let holds = self.vector(condition);
        let fails = self.out.not(holds);
        for (target, predicate) in targets.into_iter().zip([holds, fails]) {
            let lanes = self.among_active(predicate);
            // Phis that are not blended belong to the one edge that lanes really take.
            let is_guarded = !self.routine.divergence.arrival(target).is_join && !flow[target].phis.is_empty();
            let after = is_guarded.then(|| {
                let (any, after) = (self.any(lanes), self.out.label());
                self.out.only_if(any, after);
                after
            });
            self.send(flow, target, Mask::of(lanes));
            after.inspect(|&after| self.out.go_on_in(after));
        }
    }

    fn send(&mut self, flow: &mut Flow, target: BlockId, lanes: Mask) {
        let structure = &self.routine.structure;
        let leaves_loop =
            structure.loops_around(self.block).next().is_some_and(|header| !structure.is_in_loop(target, header));
        let was_assigned = std::mem::replace(&mut flow.blocks[target.index()].is_assigned, true);
        let keeps_others = self.routine.divergence.arrival(target).is_join && (was_assigned || leaves_loop);
        self.assign_phis(flow, target, if keeps_others { lanes } else { Mask::All });
        let coming = flow[target].coming;
        let now = if coming.ty.is_vector() {
            let before = self.out.get(coming);
            self.out.binary("or", before, self.mask_vector(lanes))
        } else {
            Ty::I1.constant(1)
        };
        self.out.set(coming, now);
    }

    fn assign_phis(&mut self, flow: &Flow, target: BlockId, lanes: Mask) {
        for (phi, &variable) in self.routine.function[target].phis.iter().zip(&flow[target].phis) {
            let Some(&(_, incoming)) = phi.incoming.iter().find(|(source, _)| *source == self.block) else { continue };
            let mut value = self.handed_on(incoming, phi.result);
            if self.facts(phi.result).shape == Shape::Varying && !matches!(lanes, Mask::All) {
                let old = self.out.get(variable);
                value = self.blend(lanes, value, old);
            }
            self.out.set(variable, value);
        }
    }

    /// The loop ends when its latch is skipped.
    fn go_round(&mut self, flow: &Flow, header: BlockId) {
        let Some((round, lanes)) = flow[header].round else { unreachable!("{header} heads a loop") };
        self.assign_phis(flow, header, Mask::All);
        lanes.inspect(|&lanes| self.out.set(lanes, self.mask_vector(self.mask)));
        self.prefetch_ordered_rows();
        self.tick(header);
        self.out.jump(round);
        let unreachable = self.out.label();
        self.out.enter(unreachable);
    }
}
