//! What compiled code calls: decodes a site's operands from the arena, does its instruction lane by lane, and writes
//! the results back.

mod access;
mod matrix;
mod probe;

use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cardless_ptx::ir::{Op, Type, WARP_SIZE};
use smallvec::SmallVec;

pub(super) use self::probe::reach;
use super::arena::{Arena, Header, ROW_BYTES, stored_bytes};
use super::compile::Description;
use super::fiber;
use super::site::{Encoding, Request, Site};
use crate::cluster::{Seat, Threads};
use crate::lanes::{LaneMask, Lanes};
use crate::launch::Worker;
use crate::observe::{At, Event, Observer, Values};
use crate::services::{Caller, special};
use crate::tensor::Queue;
use crate::{Fault, FaultKind, collective};

/// A fault, and the lane that caused it.
type LaneFault = (usize, FaultKind);

pub(super) struct Context<'a> {
    worker: &'a Worker<'a>,
    description: &'a Description,
    arena: &'a Arena,
    pub(super) seat: Option<&'a Seat>,
    pub(super) observer: Option<&'a mut dyn Observer>,
    pub(super) block: u64,
    group: u32,
    /// For each warp, if the kernel has `wgmma`.
    products: &'a mut Vec<Queue>,
    fault: Option<Fault>,
}

/// [`Header::callout`]
pub(super) unsafe extern "C" fn enter(arena: *mut u8, site: u32, lanes: u32) -> bool {
    // SAFETY: compiled code passes its arena, whose header points at the context of the turn that is running.
    let context = unsafe { &mut *(*arena.cast::<Header>()).context.cast::<Context<'_>>() };
    // A panic must not unwind through compiled code.
    let outcome = catch_unwind(AssertUnwindSafe(|| context.serve(site, LaneMask(lanes))));
    let panicked =
        |_| Err(context.worker.run.fault(FaultKind::Internal { reason: "a panic under compiled code".into() }));
    context.fault = outcome.unwrap_or_else(panicked).err();
    if context.fault.is_some() {
        return false;
    }
    if context.description.sites[site as usize].request == Request::Heartbeat {
        // SAFETY: the context, which is another by the time that this returns, is not used again.
        unsafe { fiber::preempt(arena, context.group) };
    }
    true
}

impl<'a> Context<'a> {
    pub(super) fn new(
        worker: &'a Worker<'a>,
        description: &'a Description,
        arena: &'a Arena,
        block: u64,
        products: &'a mut Vec<Queue>,
    ) -> Self {
        Self { worker, description, arena, block, group: 0, products, seat: None, observer: None, fault: None }
    }

    pub(super) fn take_fault(&mut self) -> Fault {
        let unexplained =
            || self.worker.run.fault(FaultKind::Internal { reason: "compiled code stopped without a fault".into() });
        self.fault.take().unwrap_or_else(unexplained)
    }

    fn thread(&self, lane: usize) -> u32 {
        self.description.layout.thread(self.group, lane as u32)
    }

    fn serve(&mut self, site: u32, lanes: LaneMask) -> Result<(), Fault> {
        let (site, launch) = (&self.description.sites[site as usize], self.worker.run.launch);
        self.group = self.arena.read(offset_of!(Header, group));
        if matches!(site.request, Request::Multiply(_) | Request::CompleteProducts) {
            self.perform_in_place(site, lanes);
            return Ok(());
        }
        // Filled in place, since moving them costs more than most operations.
        let mut values = SmallVec::<[Lanes; 8]>::new();
        values.resize(site.operands.len() + site.results.len(), [0; WARP_SIZE]);
        let (operands, results) = values.split_at_mut(site.operands.len());
        self.decode_operands(site, operands);
        self.perform(site, lanes, operands, results).map_err(|(lane, kind)| {
            let fault = self.worker.run.fault(kind).at_line(launch.kernel, site.location);
            fault.in_block(launch.block_position(self.block)).in_thread(launch.thread_position(self.thread(lane)))
        })?;
        for (row, (encoding, values)) in site.results.iter().zip(&*results).enumerate() {
            let (ty, values) = match *encoding {
                Encoding::Vector(ty) => (ty, &values[..self.description.layout.width as usize]),
                Encoding::Scalar { ty, .. } => (ty, &values[lanes.first()..][..1]),
                Encoding::Truths | Encoding::Indexed { .. } => unreachable!("only operands are held so"),
            };
            let (start, bytes) = (self.row(row), stored_bytes(ty));
            for (lane, &value) in values.iter().enumerate() {
                self.arena.write_value(
                    start + lane * bytes,
                    bytes,
                    if ty == Type::Pred { value.wrapping_neg() } else { value },
                );
            }
        }
        Ok(())
    }

    fn row(&self, row: usize) -> usize {
        self.description.map.rows + ROW_BYTES * row
    }

    fn decode_operands(&self, site: &Site, operands: &mut [Lanes]) {
        let mut row = 0;
        for (encoding, lanes) in site.operands.iter().zip(operands) {
            self.decode(encoding, &mut row, lanes);
        }
    }

    fn decode<'l>(&self, encoding: &Encoding, row: &mut usize, lanes: &'l mut Lanes) -> &'l Lanes {
        let start = self.row(*row);
        *row += 1;
        match *encoding {
            Encoding::Scalar { ty, stride } => {
                let (mut next, mask) = (self.arena.read_value(start, stored_bytes(ty)), ty.mask());
                for value in &mut *lanes {
                    (*value, next) = (next & mask, next.wrapping_add(stride as u64));
                }
            }
            Encoding::Truths => *lanes = Values::Truths(LaneMask(self.arena.read(start))).spread(),
            Encoding::Vector(Type::B64) => *lanes = self.arena.read(start),
            Encoding::Vector(ty) => {
                let (words, mask) = (self.arena.read::<[u32; WARP_SIZE]>(start), ty.mask());
                lanes.iter_mut().zip(&words).for_each(|(value, &word)| *value = u64::from(word) & mask);
            }
            Encoding::Indexed { ref index, scale, signed } => {
                let (base, extension) = (self.arena.read::<u64>(start), if signed { 32 } else { 0 });
                self.decode(index, row, lanes);
                for value in &mut lanes[..self.description.layout.width as usize] {
                    let index = (*value << extension) as i64 >> extension;
                    *value = base.wrapping_add_signed(index.wrapping_mul(scale));
                }
            }
        }
        lanes
    }

    fn perform(
        &mut self,
        site: &Site,
        lanes: LaneMask,
        operands: &[Lanes],
        results: &mut [Lanes],
    ) -> Result<(), LaneFault> {
        let launch = self.worker.run.launch;
        let of_lane =
            |lane: usize| -> [u64; 4] { std::array::from_fn(|at| operands.get(at).map_or(0, |values| values[lane])) };
        let in_first_lane = |kind| (lanes.first(), kind);
        match site.op {
            _ if site.request == Request::Heartbeat => self.worker.heartbeat().map_err(in_first_lane)?,
            Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => {
                self.access(site, access, lanes, operands, results)?
            }
            Op::Rare(op) => {
                lanes.into_iter().for_each(|lane| results[0][lane] = op.evaluate(&of_lane(lane)[..operands.len()]))
            }
            Op::Special(special) => {
                results[0] = [special::read(special, launch, self.block, self.thread(lanes.first())); WARP_SIZE]
            }
            Op::Warp(op) => collective::perform(op, lanes, operands, results),
            Op::Wgmma(op) => self.queue_product(op, lanes, operands).map_err(in_first_lane)?,
            Op::Async(_) | Op::Mbarrier(..) | Op::Cluster(_) => {
                let threads = Threads { launch, first: self.thread(0), lanes, location: site.location };
                let seat = self.seat.expect("a kernel with such operations runs in clusters");
                let at = At { location: site.location, ..At::block(self.block) };
                let mut observe = self
                    .observer
                    .as_mut()
                    .map(|observer| move |_, event: &_| observer.notify(at, Event::Cluster(event)));
                seat.perform(site.op, threads, operands, results, observe.as_mut().map(|it| it as _))?
            }
            Op::Texture(op) => launch.textures.perform(launch.memory, op, lanes.0, operands, results)?,
            Op::Service(service) => {
                for lane in lanes {
                    let read = &mut |address| self.read_byte(lane, address);
                    let (assertions, location) = (&self.worker.run.assertions, site.location);
                    let mut caller =
                        Caller { launch, assertions, location, block: self.block, thread: self.thread(lane), read };
                    let value = caller.call(service, of_lane(lane)).map_err(|kind| (lane, kind))?;
                    results.iter_mut().for_each(|result| result[lane] = value);
                }
            }
            Op::CallIndirect => {
                return Err(in_first_lane(FaultKind::InvalidFunctionPointer { address: operands[0][lanes.first()] }));
            }
            Op::SetStackPointer => return Err(in_first_lane(FaultKind::StackOverflow { limit: launch.stack_bytes })),
            Op::Trap => return Err(in_first_lane(FaultKind::Trap)),
            op => return Err(in_first_lane(FaultKind::Internal { reason: format!("compiled code asked for {op:?}") })),
        }
        Ok(())
    }
}
