//! Calls, returns and the stack.

use cardless_ptx::ir::{Op, WARP_SIZE};

use super::machine::{Context, Machine, Stop};
use super::program::{CALL_BYTES, Function, Instruction};
use super::registers::{Registers, Slot};
use super::warp::{Call, Path, Warp};
use crate::lanes::LaneMask;
use crate::memory::NoRoom;
use crate::observe::Event;
use crate::{Fault, FaultKind};

/// The fuel that a call costs, so that recursion without loops still meets heartbeats.
const CALL_STEPS: u32 = 64;

impl Warp {
    /// Puts `lanes` at the start of the kernel.
    pub(super) fn start(&mut self, context: &Context<'_>, index: u32, lanes: LaneMask) -> Result<(), NoRoom> {
        let (program, function) = (context.program, &context.program.functions[0]);
        (self.index, self.live, self.barrier, self.unfairness) = (index, lanes, None, 0);
        let path = Path { lanes, pc: function.entry, ..Path::default() };
        self.file.grow_to(function.rows)?;
        let registers = Self::registers(&mut self.file, &path, program);
        function.zeroed.iter().for_each(|&slot| registers.fill(slot, LaneMask::ALL, 0));
        registers.fill(Slot::FRAME, LaneMask::ALL, 0);
        registers.fill(Slot::STACK, LaneMask::ALL, function.frame_bytes.into());
        self.local.reset();
        if program.has_local_memory {
            self.local.grow_to(function.frame_bytes.into())?;
        }
        self.tainted.clear();
        self.paths.clear();
        self.products.clear();
        self.paths.push(path);
        Ok(())
    }
}

impl Machine<'_, '_> {
    pub(super) fn call(&mut self, index: usize, arguments: &[Slot]) -> Result<Stop, Fault> {
        let program = self.context.program;
        let function = &program.functions[index];
        let (frames, tops) = self.new_frames(function)?;
        self.notify(Event::FramesStarted { starts: &frames, bytes: function.frame_bytes });
        let caller_base = self.path.base();
        let base = caller_base + program.functions[self.path.function()].rows;
        self.warp
            .file
            .grow_to(base + function.rows)
            .map_err(|cause| self.fault(cause.into(), self.path.lanes.first()))?;
        let caller = Warp::registers(&mut self.warp.file, &self.path, program);
        self.path.calls.push(Call { from: self.path.pc, function: index as u32, base });
        self.path.pc = function.entry;
        let callee = Warp::registers(&mut self.warp.file, &self.path, program);
        function.zeroed.iter().for_each(|&slot| callee.fill(slot, self.writable, 0));
        callee.set(Slot::FRAME, self.writable, frames);
        callee.set(Slot::STACK, self.writable, tops);
        pass((&caller, arguments), (&callee, &function.parameters), self.writable);
        if !self.warp.tainted.is_empty() {
            self.pass_taint((caller_base, arguments), (base, &function.parameters));
        }
        Ok(self.spend(CALL_STEPS).unwrap_or(Stop::Reschedule))
    }

    /// Calls for the lanes that share the first lane's pointer. The others come back to this step.
    pub(super) fn call_indirect(&mut self, instruction: &Instruction) -> Result<Stop, Fault> {
        debug_assert_eq!(instruction.op, Op::CallIndirect);
        let (pointers, first) = (self.registers.read(instruction.operands[0]), self.path.lanes.first());
        let address = pointers[first];
        let others = self.path.lanes.filter(|lane| pointers[lane] != address);
        if !others.is_empty() {
            self.warp.paths.push(self.path.split_off(others));
            self.writable -= others;
        }
        match self.context.program.functions.iter().position(|function| function.address == Some(address)) {
            Some(index) => self.call(index, &instruction.operands[1..]),
            None => Err(self.fault(FaultKind::InvalidFunctionPointer { address }, first)),
        }
    }

    pub(super) fn return_to_caller(&mut self) -> Stop {
        let (values, callee_base) = (&self.instruction().operands, self.path.base());
        self.path.pc = self.path.calls.pop().expect("only a called function returns").from;
        let caller = Warp::registers(&mut self.warp.file, &self.path, self.context.program);
        pass((&self.registers, values), (&caller, &self.instruction().results), self.writable);
        if !self.warp.tainted.is_empty() {
            self.pass_taint((callee_base, values), (self.path.base(), &self.instruction().results));
        }
        self.path.pc += 1;
        Stop::Reschedule
    }

    pub(super) fn set_stack_pointer(&mut self, pointer: Slot) -> Result<(), Fault> {
        let tops = self.registers.get::<u32>(pointer);
        self.reserve_stack(|lane| tops[lane].into())?;
        self.registers.set(Slot::STACK, self.writable, tops);
        Ok(())
    }

    /// Where each lane's frame for `function` starts and ends.
    fn new_frames(&mut self, function: &Function) -> Result<([u32; WARP_SIZE], [u32; WARP_SIZE]), Fault> {
        let spare = u64::from(function.frame_alignment) - 1;
        let frames = self.registers.read(Slot::STACK).map(|top| (top + u64::from(CALL_BYTES) + spare) & !spare);
        let top = |frame: u64| frame + u64::from(function.frame_bytes);
        self.reserve_stack(|lane| top(frames[lane]))?;
        Ok((frames.map(|frame| frame as u32), frames.map(|frame| top(frame) as u32)))
    }

    fn reserve_stack(&mut self, top: impl Fn(usize) -> u64) -> Result<(), Fault> {
        let (program, limit) = (self.context.program, self.context.launch.stack_bytes);
        let deepest = self.path.lanes.into_iter().max_by_key(|&lane| top(lane)).unwrap_or(0);
        if top(deepest) > u64::from(program.static_stack_bytes.saturating_add(limit)) {
            return Err(self.fault(FaultKind::StackOverflow { limit }, deepest));
        }
        if program.has_local_memory {
            self.warp.local.grow_to(top(deepest)).map_err(|cause| self.fault(cause.into(), deepest))?;
        }
        Ok(())
    }
}

/// Missing values are zero, and extra ones are dropped.
fn pass((from, values): (&Registers, &[Slot]), (to, places): (&Registers, &[Slot]), lanes: LaneMask) {
    for (index, &place) in places.iter().enumerate() {
        to.set(place, lanes, from.get::<u32>(values.get(index).copied().unwrap_or(Slot::ZERO)));
    }
}
