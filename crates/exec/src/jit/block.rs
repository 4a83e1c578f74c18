//! One block in compiled code: calls its phases until every thread has exited.

use cardless_ptx::ir::Location;
use cardless_ptx::passes::Wait;
use smallvec::SmallVec;

use super::arena::{Arena, Header, TextureWords, Window};
use super::callout::{self, Context};
use super::compile::{Compiled, Description};
use super::emit::FAULTED;
use super::stall::Stall;
use super::waiting::Waiting;
use crate::launch::{Turn, Worker};
use crate::memory::NoRoom;
use crate::tensor::Queue;
use crate::{Fault, FaultKind};

/// Barriers between heartbeats.
const ROUNDS_PER_HEARTBEAT: u32 = 256;
/// How often a block's threads poll before it lets other blocks have a turn.
const POLLS_PER_TURN: u32 = 64;

pub(super) type Phases = SmallVec<[u32; 8]>;

#[derive(Default)]
pub(super) struct Block {
    arena: Option<Arena>,
    /// The launch that the arena is set up for.
    serial: Option<u64>,
    index: u64,
    position: [u32; 3],
    has_started: bool,
    /// Two banks of lane masks, by phase and group: those that may go on, and those that wait.
    masks: Vec<u32>,
    /// The phases that threads wait for.
    pending: Phases,
    waiting: Waiting,
    products: Vec<Queue>,
    stall: Stall,
}

/// The pointers that phases are called with, which stay valid for one turn.
struct Caller<'a, 'b> {
    context: *mut Context<'b>,
    compiled: &'a Compiled,
    arena: *mut u8,
    ready: *mut u32,
    arrived: *mut u32,
}

impl Caller<'_, '_> {
    /// Runs a phase, and gives a bit for each of its successors that threads now wait for.
    #[inline(always)]
    fn call(&self, phase: u32) -> Result<u64, Fault> {
        let threads = &self.compiled.description.threads;
        // The first phase only reads its masks.
        let ready = if phase == 0 {
            threads.as_ptr().cast_mut()
        } else {
            self.ready.wrapping_add(phase as usize * threads.len())
        };
        // SAFETY: the arena is set up for this code and launch, and each bank has a mask for every phase and group.
        let taken = unsafe { (self.compiled.functions[phase as usize])(self.arena, ready, self.arrived) };
        // SAFETY: the context outlives the turn, and no callout is running.
        if taken == FAULTED { Err(unsafe { &mut *self.context }.take_fault()) } else { Ok(taken) }
    }

    fn note(&self, phase: u32, mut taken: u64, pending: &mut Phases) {
        while taken != 0 {
            let next = self.compiled.description.phases[phase as usize].successors[taken.trailing_zeros() as usize];
            taken &= taken - 1;
            if !pending.contains(&next) {
                pending.push(next);
            }
        }
    }
}

impl Block {
    #[inline]
    pub(super) fn start(
        &mut self,
        worker: &Worker<'_>,
        compiled: &Compiled,
        textures: &[TextureWords],
        index: u64,
    ) -> Result<(), NoRoom> {
        let launch = worker.run.launch;
        let is_set_up = self.serial == Some(worker.run.serial);
        if !is_set_up {
            self.set_up(worker, compiled, textures)?;
        }
        let Some(arena) = &self.arena else { unreachable!("a block that is set up has an arena") };
        let (field, x) = (std::mem::offset_of!(Header, block), self.position[0] + 1);
        if is_set_up && index == self.index + 1 && x < launch.grid[0] {
            self.position[0] = x;
            arena.write(field, x);
        } else {
            self.position = launch.block_position(index);
            arena.write(field, self.position);
        }
        (self.index, self.has_started) = (index, false);
        self.products.iter_mut().for_each(Queue::clear);
        Ok(())
    }

    fn set_up(&mut self, worker: &Worker<'_>, compiled: &Compiled, textures: &[TextureWords]) -> Result<(), NoRoom> {
        let (launch, description) = (worker.run.launch, &compiled.description);
        let (map, shared_limit) = (&description.map, launch.kernel.shared_limit(launch.dynamic_shared_bytes));
        self.serial = None;
        let arena = self.arena.take().filter(|arena| arena.bytes() >= map.bytes(shared_limit));
        let arena = self.arena.insert(arena.map_or_else(|| Arena::new(map.bytes(shared_limit)), Ok)?);
        let header = Header {
            callout: callout::enter,
            context: std::ptr::null_mut(),
            block: [0; 3],
            grid: launch.grid,
            shared_limit,
            dynamic_shared_bytes: launch.dynamic_shared_bytes,
            group: 0,
            counting: 0,
            counted: 0,
            went_well: true,
            sensed: [0; 2],
        };
        arena.write(0, header);
        arena.write_bytes(
            map.parameters,
            &launch.parameters[..launch.parameters.len().min(map.parameter_bytes as usize)],
        );
        for (position, id) in map.variable_ids.iter().enumerate() {
            arena.write(map.variables + 8 * position, launch.variables.get(id.index()).copied().unwrap_or(0));
        }
        (0..map.window_count).for_each(|window| arena.write(map.window_field(window, 0), Window::default()));
        (0..)
            .zip(textures)
            .for_each(|(number, &words)| arena.write(map.textures + size_of::<TextureWords>() * number, words));
        self.masks.clear();
        self.masks.resize(2 * description.phases.len() * description.threads.len(), 0);
        self.pending.clear();
        self.serial = Some(worker.run.serial);
        Ok(())
    }

    #[inline]
    pub(super) fn take_turn(&mut self, worker: &Worker<'_>, compiled: &Compiled) -> Result<Turn, Fault> {
        let Some(arena) = &self.arena else { unreachable!("a block is started before it runs") };
        let mut context = Context::new(worker, &compiled.description, arena, self.index, &mut self.products);
        let (context, ready) = (&raw mut context, self.masks.as_mut_ptr());
        arena.write(std::mem::offset_of!(Header, context), context);
        let mut caller = Caller {
            context,
            compiled,
            arena: arena.header().cast(),
            ready,
            arrived: ready.wrapping_add(self.masks.len() / 2),
        };
        let fault =
            |kind, location| worker.run.fault(kind).at_line(worker.run.launch.kernel, location).in_block(self.position);
        if compiled.description.has_only_plain_barriers {
            return run_in_rounds(&mut caller, arena, &|| {
                worker.heartbeat().map_err(|kind| fault(kind, Location::default()))
            });
        }

        if !std::mem::replace(&mut self.has_started, true) {
            self.waiting.reset(compiled.description.threads.len());
            self.stall = Stall::default();
            caller.note(0, caller.call(0)?, &mut self.pending);
        }
        let polls_per_turn = if worker.run.launch.cooperative_workspace.is_some() { 1 } else { POLLS_PER_TURN };
        let mut polls = 0;
        for round in 1.. {
            if self.pending.is_empty() {
                return Ok(Turn::Finished);
            }
            // SAFETY: the two banks are the halves of `masks`, and no phase is running.
            let [ready, arrived] = [caller.ready, caller.arrived]
                .map(|bank| unsafe { std::slice::from_raw_parts_mut(bank, self.masks.len() / 2) });
            let released = self.waiting.release(&compiled.description, arena, &mut self.pending, arrived, ready);
            let released = released.map_err(|(kind, location): (FaultKind, Location)| fault(kind, location))?;
            for &phase in &released.phases {
                if compiled.description.phases[phase as usize].wait != Wait::Turn {
                    self.stall = Stall::default();
                }
                caller.note(phase, caller.call(phase)?, &mut self.pending);
            }
            polls += u32::from(released.any_polled);
            if polls >= polls_per_turn && !self.pending.is_empty() {
                let launch = worker.run.launch;
                let state = compiled.description.map.state(launch.kernel.shared_limit(launch.dynamic_shared_bytes));
                if self.stall.is_hopeless(arena, state, &self.masks) {
                    let (kind, location) = self.endless_polling(&compiled.description);
                    return Err(fault(kind, location));
                }
                return Ok(Turn::Spinning);
            } else if round >= ROUNDS_PER_HEARTBEAT && !self.pending.is_empty() {
                break;
            }
        }
        Ok(Turn::Progressed)
    }

    #[cold]
    fn endless_polling(&self, description: &Description) -> (FaultKind, Location) {
        let phases = self.pending.iter().map(|&phase| &description.phases[phase as usize]);
        let location = phases.filter(|phase| phase.wait == Wait::Turn).map(|phase| phase.location).next();
        let waits = "threads wait for memory that nothing will change".to_owned();
        (FaultKind::Deadlock { waits }, location.unwrap_or_default())
    }
}

/// When every wait is for the whole block, all threads that are left go on together, round after round.
#[inline(always)]
fn run_in_rounds(
    caller: &mut Caller<'_, '_>,
    arena: &Arena,
    heartbeat: &dyn Fn() -> Result<(), Fault>,
) -> Result<Turn, Fault> {
    let phases = &caller.compiled.description.phases;
    let mut rounds = 0u32;
    let mut next_round = |caller: &mut Caller<'_, '_>| {
        std::mem::swap(&mut caller.ready, &mut caller.arrived);
        arena.finish_count();
        rounds = rounds.wrapping_add(1);
        if rounds.is_multiple_of(ROUNDS_PER_HEARTBEAT) { heartbeat() } else { Ok(()) }
    };
    let (mut phase, mut taken) = (0, caller.call(0)?);
    while taken.is_power_of_two() {
        next_round(caller)?;
        phase = phases[phase as usize].successors[taken.trailing_zeros() as usize];
        taken = caller.call(phase)?;
    }
    let mut pending = Phases::new();
    caller.note(phase, taken, &mut pending);
    while !pending.is_empty() {
        next_round(caller)?;
        for phase in std::mem::take(&mut pending) {
            caller.note(phase, caller.call(phase)?, &mut pending);
        }
    }
    Ok(Turn::Finished)
}
