//! Warp operations: shuffles, votes and the like, among lanes that may be on different paths.

use cardless_ptx::ir::{Op, WARP_SIZE, WarpOp};
use smallvec::{SmallVec, smallvec};

use super::machine::{Machine, Stop};
use super::program::{Instruction, Program};
use super::warp::{Path, State, Warp};
use crate::collective::perform;
use crate::lanes::{LaneMask, Lanes};
use crate::observe::{At, Event};

type Table = SmallVec<[Lanes; 3]>;

impl Machine<'_, '_> {
    /// Performs the operation now if every member is on this path, and otherwise waits for them.
    #[inline(always)]
    pub(super) fn warp_operation(&mut self, instruction: &Instruction, op: WarpOp) -> Option<Stop> {
        let lanes = self.path.lanes;
        if op == WarpOp::ActiveMask {
            self.registers.fill(instruction.results[0], self.writable, lanes.0.into());
            return None;
        }
        if lanes != self.warp.live {
            let members = self.registers.get::<u32>(instruction.operands[0]);
            let needed = lanes.into_iter().fold(LaneMask::NONE, |needed, lane| needed | LaneMask(members[lane]));
            if !((needed & self.warp.live) - lanes).is_empty() {
                return Some(self.wait(State::AtWarpOperation));
            }
        }
        let mut operands = Table::new();
        for &slot in &instruction.operands {
            operands.push(self.registers.read(slot));
        }
        let mut results: Table = smallvec![[0; WARP_SIZE]; instruction.results.len()];
        perform(op, lanes, &operands, &mut results);
        self.notify(Event::Met { live: self.warp.live, members: &operands[0] });
        if op == WarpOp::Shuffle && self.context.is_guarded {
            self.taint_absent_sources(instruction.results[0], &operands[0], &operands[2]);
        }
        for (&slot, values) in instruction.results.iter().zip(&results) {
            self.registers.write(slot, self.writable, values);
        }
        None
    }

    /// Performs each operation for which all members now wait with the same mask, at whatever step.
    pub(super) fn complete_warp_operations(&mut self) {
        let program = self.context.program;
        let mut wants = [None; WARP_SIZE];
        let mut waiting = LaneMask::NONE;
        for path in self.warp.paths.iter().filter(|path| path.state == State::AtWarpOperation) {
            let instruction = instruction_of(program, path);
            let members = Warp::registers(&mut self.warp.file, path, program).get::<u32>(instruction.operands[0]);
            path.lanes.into_iter().for_each(|lane| wants[lane] = Some((instruction.op, LaneMask(members[lane]))));
            waiting |= path.lanes;
        }
        while !waiting.is_empty() {
            let want = wants[waiting.first()];
            let present = waiting.filter(|lane| wants[lane] == want);
            waiting -= present;
            if let Some((Op::Warp(op), members)) = want
                && ((members & self.warp.live) - present).is_empty()
            {
                self.perform_across_paths(op, present);
            }
        }
    }

    fn perform_across_paths(&mut self, op: WarpOp, lanes: LaneMask) {
        let (program, warp) = (self.context.program, &mut *self.warp);
        let mut meeting = SmallVec::<[Path; 2]>::new();
        for path in warp.paths.iter_mut().filter(|path| !(path.lanes & lanes).is_empty()) {
            meeting.push(path.split_off(path.lanes & lanes));
        }
        warp.paths.retain(|path| !path.lanes.is_empty());

        let shape = instruction_of(program, &meeting[0]);
        let mut operands: Table = smallvec![[0; WARP_SIZE]; shape.operands.len()];
        let mut results: Table = smallvec![[0; WARP_SIZE]; shape.results.len()];
        for path in &meeting {
            let registers = Warp::registers(&mut warp.file, path, program);
            for (values, &slot) in operands.iter_mut().zip(&instruction_of(program, path).operands) {
                path.lanes.into_iter().for_each(|lane| values[lane] = registers.lane(slot, lane));
            }
        }
        perform(op, lanes, &operands, &mut results);
        let at = At { block: self.block.index, warp: warp.index as usize, lanes, location: shape.location };
        self.context.notify(at, Event::Met { live: warp.live, members: &operands[0] });
        for mut path in meeting {
            let registers = Warp::registers(&mut warp.file, &path, program);
            for (&slot, values) in instruction_of(program, &path).results.iter().zip(&results) {
                registers.write(slot, path.lanes, values);
            }
            path.release();
            warp.paths.push(path);
        }
    }
}

pub(super) fn instruction_of<'a>(program: &'a Program, path: &Path) -> &'a Instruction {
    &program.instructions[path.pc as usize]
}
