//! Runs one warp for one turn: the main loop, and control flow within a function.

use std::sync::atomic::{self, Ordering};

use cardless_ptx::ir::{Memories, Op, Scope, Service, Special, TextureOp, WARP_SIZE, evaluate};
use smallvec::SmallVec;

use super::block::BlockState;
use super::memory::RegionCache;
use super::program::{Instruction, Pc, Program, Step};
use super::registers::{Registers, Slot};
use super::warp::{Iteration, Path, State, Warp};
use crate::lanes::{LaneMask, Lanes};
use crate::launch::Worker;
use crate::observe::{Event, Observer};
use crate::services::{Caller, special};
use crate::{Fault, FaultKind, InstructionSet, Launch};

/// The steps that a block may take in one turn: about half a millisecond.
pub(super) const FUEL: i64 = 200_000;
/// How many heartbeats a path may keep the rest of its warp waiting. Letting them by breaks the convergence that old
/// code relies on, so it is the last resort for a wait that [`Polls`](super::warp::Polls) did not recognise.
const MAX_UNFAIRNESS: u32 = 4096;
const UNFAIRNESS_OF_POLLING: u32 = 128;

/// What all the warps that one thread runs for one launch share.
pub(super) struct Context<'a> {
    pub(super) worker: &'a Worker<'a>,
    pub(super) launch: &'a Launch<'a>,
    pub(super) program: &'a Program,
    pub(super) regions: RegionCache,
    pub(super) observer: Option<Box<dyn Observer + 'a>>,
    pub(super) is_guarded: bool,
    pub(super) vectorised: bool,
    pub(super) fuel: i64,
    /// Something has been done that shows outside the block.
    pub(super) has_effects: bool,
}

impl<'a> Context<'a> {
    pub(super) fn new(worker: &'a Worker<'a>, program: &'a Program) -> Self {
        let mut observer = worker.run.observer.map(|launch| launch.observer(false));
        let vectorised = !cfg!(target_arch = "x86_64") || worker.run.executor.instruction_set() >= InstructionSet::Avx2;
        Self {
            worker,
            launch: worker.run.launch,
            program,
            is_guarded: observer.as_mut().is_some_and(|observer| observer.guard().is_some()),
            observer,
            regions: RegionCache::default(),
            vectorised,
            fuel: FUEL,
            has_effects: false,
        }
    }
}

/// Why a path stopped running.
pub(super) enum Stop {
    /// Another path may be further behind, or this one waits or has no lanes left.
    Reschedule,
    OutOfFuel,
}

pub(super) struct Machine<'m, 'a> {
    pub(super) context: &'m mut Context<'a>,
    pub(super) block: &'m mut BlockState,
    pub(super) warp: &'m mut Warp,
    pub(super) path: Path,
    pub(super) registers: Registers,
    /// The path's lanes and those that have exited. Unless the warp has diverged that is all, and writes need no mask.
    pub(super) writable: LaneMask,
}

/// Runs `warp` until every lane has exited, waits or has yielded. Gives false if its fuel ran out first.
pub(super) fn run_warp(context: &mut Context<'_>, block: &mut BlockState, warp: &mut Warp) -> Result<bool, Fault> {
    #[cfg(target_arch = "x86_64")]
    if context.vectorised {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,f16c")]
        fn with_avx2(context: &mut Context<'_>, block: &mut BlockState, warp: &mut Warp) -> Result<bool, Fault> {
            run_paths(context, block, warp)
        }
        // SAFETY: `vectorised` says that the processor has these features.
        return unsafe { with_avx2(context, block, warp) };
    }
    run_paths(context, block, warp)
}

#[inline(always)]
fn run_paths(context: &mut Context<'_>, block: &mut BlockState, warp: &mut Warp) -> Result<bool, Fault> {
    while let Some((path, horizon)) = warp.take_next() {
        let registers = Warp::registers(&mut warp.file, &path, context.program);
        let writable = path.lanes | !warp.live;
        let mut machine = Machine { context, block, warp, path, registers, writable };
        let stop = machine.run_path(horizon)?;
        if matches!(stop, Stop::OutOfFuel) {
            machine.refuel()?;
        }
        machine.put_back();
        if matches!(stop, Stop::OutOfFuel) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl<'a> Machine<'_, 'a> {
    #[inline(always)]
    fn run_path(&mut self, horizon: Pc) -> Result<Stop, Fault> {
        let (program, vectorised) = (self.context.program, self.context.vectorised);
        let mut pc = self.path.pc;
        loop {
            let step = &program.steps[pc as usize];
            if !self.warp.tainted.is_empty() {
                self.path.pc = pc;
                self.follow_taint();
            }
            if let Step::Arithmetic(run, slots) = step
                && vectorised
            {
                // SAFETY: `vectorised` says that the processor has what lane functions need.
                unsafe { run(&self.registers, slots, self.writable) };
                pc += 1;
                continue;
            }
            self.path.pc = pc;
            pc = match *step {
                Step::Arithmetic(..) | Step::Operation => {
                    if let Some(stop) = self.operation(&program.instructions[pc as usize])? {
                        return Ok(stop);
                    }
                    pc += 1;
                    continue;
                }
                Step::Jump(target) => target,
                Step::Branch { condition, then, otherwise } => {
                    let taken = self.registers.true_lanes(condition) & self.path.lanes;
                    if taken == self.path.lanes {
                        then
                    } else if taken.is_empty() {
                        otherwise
                    } else {
                        self.diverge(taken, then);
                        self.path.pc = otherwise;
                        return Ok(Stop::Reschedule);
                    }
                }
                Step::Switch(ref targets) => return Ok(self.switch(targets)),
                Step::Repeat(header) => {
                    self.path.pc = header;
                    match self.repeat(pc - header) {
                        Some(stop) => return Ok(stop),
                        None => header,
                    }
                }
                Step::Return => return Ok(self.return_to_caller()),
                Step::Exit => {
                    self.warp.live -= std::mem::take(&mut self.path.lanes);
                    return Ok(Stop::Reschedule);
                }
            };
            if pc >= horizon {
                self.path.pc = pc;
                return Ok(Stop::Reschedule);
            }
        }
    }

    /// `None` goes on to the next step.
    #[inline(always)]
    fn operation(&mut self, instruction: &Instruction) -> Result<Option<Stop>, Fault> {
        self.context.has_effects |= shows_outside_block(instruction.op);
        match instruction.op {
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => self.access(instruction)?,
            Op::Fence(_, scope) => return Ok(self.fence(scope)),
            Op::Special(special) => self.special(special, instruction.results[0]),
            Op::Address(variable) => {
                let address = self.context.launch.variables[variable.index()];
                self.registers.fill(instruction.results[0], self.writable, address);
            }
            Op::Warp(op) => return Ok(self.warp_operation(instruction, op)),
            Op::Wgmma(op) => self.wgmma(instruction, op)?,
            Op::Barrier(_) => return Ok(Some(self.wait(State::AtBarrier))),
            Op::Call(function) => return self.call(function.index(), &instruction.operands).map(Some),
            Op::CallIndirect => return self.call_indirect(instruction).map(Some),
            Op::SetStackPointer => self.set_stack_pointer(instruction.operands[0])?,
            Op::Texture(op) => self.texture(instruction, op)?,
            Op::Service(service) => self.service(instruction, service)?,
            Op::Sleep => self.path.polls.note(0),
            Op::Trap => return Err(self.fault(FaultKind::Trap, self.path.lanes.first())),
            Op::ProxyFence(..) => self.notify(Event::Fence),
            Op::Yield => {}
            Op::Probe(number) => self.probe(instruction, number),
            Op::Move
            | Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::Select
            | Op::Fma
            | Op::FunnelLeft
            | Op::Convert { .. }
            | Op::Rare(_) => self.lane_by_lane(instruction),
            Op::Async(_) | Op::Mbarrier(..) | Op::Cluster(_) => self.in_cluster(instruction)?,
            Op::FrameAddress | Op::StackPointer => unreachable!("translation makes these moves"),
            op @ (Op::TextureField(_) | Op::LoadTexel { .. } | Op::Phase(_)) => {
                unreachable!("{op:?} is only made for the JIT")
            }
        }
        Ok(None)
    }

    pub(super) fn instruction(&self) -> &'a Instruction {
        &self.context.program.instructions[self.path.pc as usize]
    }

    #[cold]
    pub(super) fn fault(&self, kind: FaultKind, lane: usize) -> Fault {
        self.block.fault(self.context, kind, self.path.pc, self.warp.thread(lane))
    }

    pub(super) fn wait(&mut self, state: State) -> Stop {
        self.path.state = state;
        Stop::Reschedule
    }

    pub(super) fn spend(&mut self, steps: u32) -> Option<Stop> {
        self.context.fuel -= i64::from(steps) + 1;
        (self.context.fuel < 0).then_some(Stop::OutOfFuel)
    }

    fn refuel(&mut self) -> Result<(), Fault> {
        self.context.fuel = FUEL;
        // With calls, as under `-G`, a wait burns more fuel between its yields than a turn has.
        self.block.progressed |= !std::mem::take(&mut self.path.polls.has_repeated);
        self.warp.unfairness += if self.path.polls.has_polled() { UNFAIRNESS_OF_POLLING } else { 1 };
        if self.warp.unfairness >= MAX_UNFAIRNESS || self.warp.spins_ahead_of_other_paths() {
            self.warp.unfairness = 0;
            self.path.state = State::Yielded;
        }
        self.context.worker.heartbeat().map_err(|kind| self.fault(kind, self.path.lanes.first()))
    }

    #[inline(always)]
    fn put_back(mut self) {
        let (exited, waits) = (self.path.lanes.is_empty(), self.path.state == State::AtWarpOperation);
        if !exited {
            self.warp.paths.push(std::mem::take(&mut self.path));
        }
        if waits || (exited && !self.warp.paths.is_empty()) {
            self.complete_warp_operations();
        }
    }

    fn diverge(&mut self, lanes: LaneMask, pc: Pc) {
        let other = Path { pc, ..self.path.split_off(lanes) };
        self.warp.paths.push(other);
    }

    fn switch(&mut self, targets: &[Pc]) -> Stop {
        let indices = self.registers.read(self.instruction().operands[0]);
        let target = |lane: usize| targets[(indices[lane] as usize).min(targets.len() - 1)];
        while !self.path.lanes.is_empty() {
            let pc = target(self.path.lanes.first());
            self.diverge(self.path.lanes.filter(|lane| target(lane) == pc), pc);
        }
        Stop::Reschedule
    }

    #[inline(always)]
    fn repeat(&mut self, length: u32) -> Option<Stop> {
        let out_of_fuel = self.spend(length);
        match self.path.polls.end_iteration(length) {
            Iteration::Plain => out_of_fuel,
            Iteration::SawNews => {
                self.block.progressed = true;
                out_of_fuel
            }
            Iteration::Waiting => Some(self.wait(State::Yielded)),
        }
    }

    fn lane_by_lane(&mut self, instruction: &Instruction) {
        let mut results = [0; WARP_SIZE];
        let mut operands: SmallVec<[u64; 4]> = smallvec::smallvec![0; instruction.operands.len()];
        for lane in self.path.lanes {
            for (value, &slot) in operands.iter_mut().zip(&instruction.operands) {
                *value = self.registers.lane(slot, lane);
            }
            results[lane] = evaluate(instruction.op, instruction.ty, &operands);
        }
        self.registers.write(instruction.results[0], self.writable, &results);
    }

    fn fence(&mut self, scope: Scope) -> Option<Stop> {
        // One thread runs a whole cluster.
        if scope > Scope::Cluster {
            atomic::fence(Ordering::SeqCst);
        }
        self.path.polls.note(0);
        self.notify(Event::Fence);
        let at = self.at();
        if !self.context.guard()?.should_yield(at) {
            return None;
        }
        self.path.pc += 1;
        // Unless it is part of a wait, which the path's polls would show.
        self.block.progressed |= !self.path.polls.is_repeating();
        Some(self.wait(State::Yielded))
    }

    #[inline(always)]
    fn special(&mut self, special: Special, result: Slot) {
        let (launch, first_thread) = (self.context.launch, self.warp.thread(0));
        let first = special::read(special, launch, self.block.index, first_thread);
        let whole_rows = launch.block[0].is_multiple_of(WARP_SIZE as u32);
        let mut values = [first as u32; WARP_SIZE];
        match special {
            Special::ThreadIndex(axis) if !whole_rows => {
                let mut position = launch.thread_position(first_thread);
                for value in &mut values {
                    *value = position[usize::from(axis)];
                    position = next_position(position, launch.block);
                }
            }
            Special::ThreadIndex(0) | Special::Lane => (0..).zip(&mut values).for_each(|(lane, value)| *value += lane),
            _ => {
                if matches!(special, Special::Clock | Special::GlobalTimer) {
                    self.path.polls.note(0);
                    self.block.read_clock = true;
                }
                return self.registers.fill(result, self.writable, first);
            }
        }
        self.registers.set(result, self.writable, values);
    }

    fn texture(&mut self, instruction: &Instruction, op: TextureOp) -> Result<(), Fault> {
        let launch = self.context.launch;
        self.block.looked_outside = true;
        let operands: SmallVec<[Lanes; 5]> =
            instruction.operands.iter().map(|&slot| self.registers.read(slot)).collect();
        let mut results: SmallVec<[Lanes; 4]> = smallvec::smallvec![[0; WARP_SIZE]; instruction.results.len()];
        let at = self.at();
        if let Some(taint) = self.context.guard().and_then(|guard| guard.texture(at, op, &operands)) {
            instruction.results.iter().for_each(|&slot| self.set_taint(slot, self.path.base(), &taint));
        }
        let outcome = launch.textures.perform(launch.memory, op, self.path.lanes.0, &operands, &mut results);
        outcome.map_err(|(lane, kind)| self.fault(kind, lane))?;
        for (&slot, values) in instruction.results.iter().zip(&results) {
            self.registers.write(slot, self.writable, values);
        }
        Ok(())
    }

    fn service(&mut self, instruction: &Instruction, service: Service) -> Result<(), Fault> {
        let (launch, block, registers) = (self.context.launch, self.block.index, self.registers);
        self.block.looked_outside = true;
        let (assertions, location) = (&self.context.worker.run.assertions, instruction.location);
        let mut results = [0; WARP_SIZE];
        for lane in self.path.lanes {
            let operand = |index| instruction.operands.get(index).map_or(0, |&slot| registers.lane(slot, lane));
            let (at, thread, operands) = (self.at(), self.warp.thread(lane), std::array::from_fn(operand));
            let outcome = self.context.guard().and_then(|guard| guard.service(at, service, operands));
            let read = &mut |address| self.read_byte(address, lane);
            let outcome = outcome.unwrap_or_else(|| {
                Caller { launch, assertions, location, block, thread, read }.call(service, operands)
            });
            results[lane] = outcome.map_err(|kind| self.fault(kind, lane))?;
        }
        if let Some(&result) = instruction.results.first() {
            registers.write(result, self.writable, &results);
        }
        Ok(())
    }
}

#[inline(always)]
fn shows_outside_block(op: Op) -> bool {
    match op {
        // The callee's own operations say.
        Op::Call(_) | Op::CallIndirect => false,
        Op::Service(_) => true,
        op => op.effects().writes.overlaps(Memories::GLOBAL),
    }
}

fn next_position([x, y, z]: [u32; 3], [width, height, _]: [u32; 3]) -> [u32; 3] {
    match (x + 1 < width, y + 1 < height) {
        (true, _) => [x + 1, y, z],
        (false, true) => [0, y + 1, z],
        (false, false) => [0, 0, z + 1],
    }
}
