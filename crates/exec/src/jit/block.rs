//! One block in compiled code: calls its phases until every thread has exited.

use std::mem::offset_of;
use std::ops::Range;
use std::ptr::NonNull;

use cardless_ptx::ir::Location;
use cardless_ptx::passes::Wait;

use super::arena::{Arena, Header, TextureWords, Window};
use super::callout::{self, Context};
use super::compile::{Compiled, Description};
use super::emit::FAULTED;
use super::fiber::{Call, Spares};
use super::schedule::{Caller, Failure, Schedule};
use super::stall::Stall;
use super::waiting::Waiting;
use crate::cluster::Seat;
use crate::kernel::STALE_BYTE;
use crate::launch::{Turn, Worker};
use crate::memory::NoRoom;
use crate::observe::Observer;
use crate::tensor::Queue;
use crate::{Fault, FaultKind};

/// How many rounds of barriers a block passes before it lets other blocks have a turn.
const ROUNDS_PER_TURN: u32 = 128;
/// The same, for how often its threads poll.
const POLLS_PER_TURN: u32 = 64;

#[derive(Default)]
pub(super) struct Block {
    arena: Option<Arena>,
    /// The launch that the arena is set up for.
    serial: Option<u64>,
    pub(super) index: u64,
    position: [u32; 3],
    has_started: bool,
    seat: Option<Seat>,
    /// The part of the arena that holds shared variables.
    shared: Range<usize>,
    schedule: Schedule,
    waiting: Waiting,
    products: Vec<Queue>,
    stall: Stall,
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
        let (field, x) = (offset_of!(Header, block), self.position[0] + 1);
        if is_set_up && index == self.index + 1 && x < launch.grid[0] && launch.cluster.is_none() {
            self.position[0] = x;
            arena.write(field, x);
        } else {
            self.position = launch.block_position(index);
            arena.write(field, self.position);
        }
        arena.fill(self.shared.clone(), STALE_BYTE);
        (self.index, self.has_started, self.seat) = (index, false, None);
        self.products.iter_mut().for_each(Queue::clear);
        Ok(())
    }

    /// Gives the block's shared memory.
    pub(super) fn take_seat(&mut self, compiled: &Compiled, seat: Seat) -> NonNull<[u8]> {
        let Some(arena) = &self.arena else { unreachable!("a block is started before it is seated") };
        self.seat = Some(seat);
        let bytes: u32 = arena.read(offset_of!(Header, shared_limit));
        let start = NonNull::new(arena.at::<u8>(compiled.description.map.shared)).expect("an arena is allocated");
        NonNull::slice_from_raw_parts(start, bytes as usize)
    }

    /// Starts a block in code that goes on from its further parameters and its shared memory.
    pub(super) fn resume(
        &mut self,
        worker: &Worker<'_>,
        compiled: &Compiled,
        textures: &[TextureWords],
        index: u64,
        [parameters, shared]: &[Vec<u8>; 2],
    ) -> Result<(), NoRoom> {
        self.serial = None;
        self.start(worker, compiled, textures, index)?;
        // The next block may run other code.
        self.serial = None;
        let (map, Some(arena)) = (&compiled.description.map, &self.arena) else { unreachable!("it has started") };
        arena.write_bytes(map.parameters + map.parameter_bytes as usize - parameters.len(), parameters);
        arena.write_bytes(map.shared, shared);
        Ok(())
    }

    /// Runs blocks that are one call each, which can take less time than scheduling them.
    pub(super) fn run_straight(
        &mut self,
        worker: &Worker<'_>,
        compiled: &Compiled,
        textures: &[TextureWords],
        blocks: Range<u64>,
    ) -> Result<(), Fault> {
        self.start(worker, compiled, textures, blocks.start).map_err(|cause| worker.run.fault(cause.into()))?;
        let (launch, Some(arena)) = (worker.run.launch, &self.arena) else { unreachable!("it has started") };
        let mut context = Context::new(worker, &compiled.description, arena, self.index, &mut self.products);
        let (context, header, ready) = (&raw mut context, arena.header(), self.schedule.threads().as_mut_ptr());
        let call = Call { function: compiled.functions[0], arena: header.cast(), ready, arrived: std::ptr::null_mut() };
        arena.write(offset_of!(Header, context), context);
        // Apart, the three stay in registers.
        let [mut x, mut y, mut z] = self.position;
        for index in blocks {
            // SAFETY: the arena is set up, and an only phase without loops just reads its masks. The context outlives
            // the call, and no callout is running.
            unsafe {
                ((*context).block, (*header).block) = (index, [x, y, z]);
                if call.make() == FAULTED {
                    return Err((*context).take_fault());
                }
            }
            if !self.shared.is_empty() {
                arena.fill(self.shared.clone(), STALE_BYTE);
            }
            x += 1;
            if x == launch.grid[0] {
                [x, y, z] = launch.block_position(index + 1);
            }
        }
        // The next block's position is not to be found from this one's.
        self.position[0] = launch.grid[0];
        Ok(())
    }

    fn set_up(&mut self, worker: &Worker<'_>, compiled: &Compiled, textures: &[TextureWords]) -> Result<(), NoRoom> {
        let (launch, description) = (worker.run.launch, &compiled.description);
        let (map, shared_limit) = (&description.map, launch.kernel.shared_limit(launch.dynamic_shared_bytes));
        self.serial = None;
        let arena = self.arena.take().filter(|arena| arena.bytes() >= map.bytes(shared_limit));
        let arena = self.arena.insert(arena.map_or_else(|| Arena::new(map.bytes(shared_limit)), Ok)?);
        self.schedule.set_up(description, launch.threads_per_block());
        let header = Header {
            callout: callout::enter,
            probe: callout::reach,
            context: std::ptr::null_mut(),
            running: std::ptr::null_mut(),
            block: [0; 3],
            block_size: launch.block,
            groups: self.schedule.groups(),
            frame: 0,
            grid: launch.grid,
            shared_limit,
            dynamic_shared_bytes: launch.dynamic_shared_bytes,
            group: 0,
            counting: 0,
            counted: 0,
            went_well: true,
            sensed: [0; 4],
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
        let shared = launch.kernel.shared_in_use(launch.dynamic_shared_bytes);
        self.shared = map.shared + shared.start as usize..map.shared + shared.end as usize;
        self.serial = Some(worker.run.serial);
        Ok(())
    }

    #[inline]
    pub(super) fn take_turn(
        &mut self,
        worker: &Worker<'_>,
        compiled: &Compiled,
        spares: &mut Spares,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Turn, Fault> {
        let Some(arena) = &self.arena else { unreachable!("a block is started before it runs") };
        let (description, launch, schedule) = (&compiled.description, worker.run.launch, &mut self.schedule);
        let mut context = Context::new(worker, description, arena, self.index, &mut self.products);
        (context.seat, context.observer) = (self.seat.as_ref(), observer.map(|observer| observer as _));
        let context = &raw mut context;
        arena.write(offset_of!(Header, context), context);
        let caller = &mut Caller { compiled, arena, spares };
        let fault = |(kind, location)| worker.run.fault(kind).at_line(launch.kernel, location).in_block(self.position);
        let failed = |failure| match failure {
            // SAFETY: the context outlives the turn, and no callout is running.
            Failure::Faulted => unsafe { &mut *context }.take_fault(),
            Failure::NoRoom(cause) => worker.run.fault(cause.into()),
        };

        if !std::mem::replace(&mut self.has_started, true) {
            if !description.has_only_plain_barriers {
                self.waiting.reset(description.groups);
                self.stall = Stall::default();
            }
            schedule.call(caller, 0).map_err(failed)?;
        }
        let waits_for_blocks = launch.cooperative_workspace.is_some() || launch.blocks_per_cluster() > 1;
        let mut polls_left = if waits_for_blocks { 1 } else { POLLS_PER_TURN };
        for round in 0.. {
            if schedule.has_preempted() {
                self.stall = Stall::default();
                if round > 1 {
                    break;
                }
                schedule.resume(caller).map_err(failed)?;
            }
            if schedule.pending.is_empty() && !schedule.has_preempted() {
                return Ok(Turn::Finished);
            } else if round == ROUNDS_PER_TURN {
                break;
            } else if description.has_only_plain_barriers {
                schedule.run_plain_round(caller).map_err(failed)?;
                continue;
            }
            let (mut polled, mut delayed) = (false, false);
            for phase in self.waiting.release(description, arena, schedule).map_err(fault)? {
                let wait = &description.phases[phase as usize].wait;
                (polled, delayed) = (polled || *wait == Wait::Turn, delayed || *wait == Wait::Delay);
                if *wait != Wait::Turn {
                    self.stall = Stall::default();
                }
                schedule.call(caller, phase).map_err(failed)?;
            }
            polls_left = polls_left.saturating_sub((polled || delayed).into());
            if polls_left == 0 && !schedule.pending.is_empty() {
                let state = description.map.state(launch.kernel.shared_limit(launch.dynamic_shared_bytes));
                if self.stall.is_hopeless(arena, state, description.map.shared, schedule.masks()) {
                    return Err(fault(endless_polling(description, &schedule.pending)));
                }
                return Ok(if polled { Turn::Spinning } else { Turn::Delaying });
            }
        }
        Ok(Turn::Progressed)
    }
}

#[cold]
fn endless_polling(description: &Description, pending: &[u32]) -> (FaultKind, Location) {
    let phases = pending.iter().map(|&phase| &description.phases[phase as usize]);
    let location = phases.filter(|phase| phase.wait == Wait::Turn).map(|phase| phase.location).next();
    let waits = "threads wait for memory that nothing will change".to_owned();
    (FaultKind::Deadlock { waits }, location.unwrap_or_default())
}
