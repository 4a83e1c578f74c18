//! Loads, stores and atomics. Every lane's address is checked before any lane's memory is touched.
//!
//! Usually all lanes fall in one [`Window`], which takes one vector comparison to see; otherwise each is resolved alone.

use std::ptr;
use std::sync::atomic::{self, Ordering};

use cardless_ptx::ir::{Access, AtomicOp, Op, Order, Space, WARP_SIZE, window};

use super::local::LocalMemory;
use super::machine::Machine;
use super::program::Instruction;
use super::registers::{Registers, Slot, Word};
use crate::lanes::{LaneMask, Lanes};
use crate::memory::whole;
use crate::observe::Event;
use crate::{BadAccess, Fault, FaultKind, Operation, memory};

const CACHED_REGIONS: usize = 16;

/// A range of generic addresses, and where it is on the host.
#[derive(Clone, Copy, Default)]
struct Window {
    start: u64,
    size: u64,
    host: u64,
    writable: bool,
    interleaved: bool,
}

/// The global region that each step last used. Steps share entries.
#[derive(Default)]
pub(super) struct RegionCache([Window; CACHED_REGIONS]);

/// A host address for every lane, valid for the access. An inactive lane has the first active lane's.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Places {
    hosts: Lanes,
    pattern: Pattern,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Pattern {
    Same,
    /// All 32 lanes are active, and each one's bytes follow those of the one before.
    Consecutive,
    #[default]
    Scattered,
}

/// What one step does to memory in each lane.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) operation: Operation,
    space: Space,
    /// Of the whole vector.
    pub(super) bytes: u32,
}

impl Request {
    #[inline(always)]
    pub(super) fn of(instruction: &Instruction) -> Option<(Access, Self)> {
        let (access, operation, elements) = match instruction.op {
            Op::Load(access) => (access, Operation::Read, instruction.results.len()),
            Op::Store(access) => (access, Operation::Write, instruction.operands.len() - 1),
            Op::Atomic(access, _) => (access, Operation::Atomic, 1),
            _ => return None,
        };
        Some((access, Self { operation, space: access.space, bytes: u32::from(access.bytes) * elements as u32 }))
    }

    #[inline(always)]
    fn split(self, generic: u64) -> (Space, u64) {
        if self.space == Space::Global { (Space::Global, generic) } else { Space::of_generic(generic) }
    }
}

impl Places {
    pub(super) fn are_one(&self) -> bool {
        self.pattern == Pattern::Same
    }

    /// Stores one lane's vector, and says whether that changed the memory.
    #[inline(always)]
    pub(super) fn store_lane(&self, registers: &Registers, values: &[Slot], bytes: u8, lane: usize) -> bool {
        let (host, value) = (self.hosts[lane], registers.lane(values[0], lane));
        // SAFETY: the place is aligned and writable for the whole vector.
        unsafe {
            match bytes {
                _ if values.len() > 1 => {
                    let vector = whole::pack(values.iter().map(|&slot| registers.lane(slot, lane)), bytes);
                    let size = u32::from(bytes) * values.len() as u32;
                    let changed = whole::read(host as *const u8, size) != vector;
                    whole::write(host as *mut u8, size, vector);
                    changed
                }
                4 => (host as *mut u32).replace(value as u32) != value as u32,
                8 => (host as *mut u64).replace(value) != value,
                2 => (host as *mut u16).replace(value as u16) != value as u16,
                _ => (host as *mut u8).replace(value as u8) != value as u8,
            }
        }
    }
}

impl Machine<'_, '_> {
    #[inline(always)]
    pub(super) fn access(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        let Some((access, request)) = Request::of(instruction) else { return Ok(()) };
        if access.order.is_strong() {
            atomic::fence(Ordering::Release);
        }
        if self.context.is_guarded {
            self.guarded_access(instruction, access, request);
        } else if !self.load_within_block(instruction, access, request) {
            let (addresses, mut places) = (self.addresses(instruction.operands[0], access), Places::default());
            self.locate(request, &addresses, &mut places)?;
            match instruction.op {
                Op::Load(_) => self.load(instruction, access, &addresses, &places),
                Op::Atomic(_, op) => self.atomic(instruction, access, op, &addresses, &places),
                _ => self.store(instruction, access, &places),
            }
        }
        if access.order.is_strong() {
            atomic::fence(if access.order == Order::Sequential { Ordering::SeqCst } else { Ordering::Acquire });
        }
        Ok(())
    }

    /// The commonest loads, plain words of shared memory or parameters, need only 32-bit addresses. Gives false for
    /// any other access, and for one that faults.
    #[inline(always)]
    fn load_within_block(&mut self, instruction: &Instruction, access: Access, request: Request) -> bool {
        let memory = match access.space {
            _ if request.operation != Operation::Read || access.order.is_strong() || access.bytes < 4 => return false,
            Space::Shared => bytemuck::cast_slice(&self.block.shared),
            Space::Parameter => self.context.launch.parameters,
            _ => return false,
        };
        let (lanes, mut offsets) = (self.path.lanes, self.registers.get::<u32>(instruction.operands[0]));
        let first = self.registers.lane(instruction.operands[0], lanes.first());
        let (mut different, mut highest) = (0, 0);
        for (lane, offset) in offsets.iter_mut().enumerate() {
            let address = lanes.choose(lane, (*offset).into(), first) as u32;
            *offset = address.wrapping_add_signed(access.offset);
            (different, highest) = (different | (address ^ first as u32), highest.max(*offset));
        }
        if (highest | different) & (request.bytes - 1) != 0 || highest as usize + request.bytes as usize > memory.len()
        {
            return false;
        }
        for (index, &slot) in instruction.results.iter().enumerate() {
            let element = memory[index * usize::from(access.bytes)..].as_ptr();
            // SAFETY: the whole vector at the highest offset is inside `memory`.
            unsafe {
                match access.bytes {
                    4 => self.registers.set::<u32>(slot, self.writable, gather(element, &offsets, different == 0)),
                    _ => self.registers.set::<u64>(slot, self.writable, gather(element, &offsets, different == 0)),
                }
            }
        }
        true
    }

    #[inline(always)]
    pub(super) fn load(&mut self, instruction: &Instruction, access: Access, addresses: &Lanes, places: &Places) {
        match access.bytes {
            _ if access.order.is_strong() && instruction.results.len() > 1 => {
                self.load_whole(&instruction.results, access.bytes, places)
            }
            4 => self.load_elements::<u32, u32>(&instruction.results, places),
            8 => self.load_elements::<u64, u64>(&instruction.results, places),
            2 => self.load_elements::<u16, u32>(&instruction.results, places),
            _ => self.load_elements::<u8, u32>(&instruction.results, places),
        }
        if access.order.is_strong() {
            self.note_poll(addresses, &instruction.results);
        }
    }

    fn load_whole(&mut self, results: &[Slot], bytes: u8, places: &Places) {
        // SAFETY: every place is valid for the whole vector.
        let read = |host: u64| unsafe { whole::read(host as *const u8, u32::from(bytes) * results.len() as u32) };
        let vectors = if places.are_one() { [read(places.hosts[0]); WARP_SIZE] } else { places.hosts.map(read) };
        for (index, &slot) in results.iter().enumerate() {
            self.registers.write(slot, self.writable, &vectors.map(|vector| whole::element(vector, index, bytes)));
        }
    }

    #[inline(always)]
    fn load_elements<E: Copy, W: Word + From<E>>(&mut self, results: &[Slot], places: &Places) {
        for (index, &slot) in results.iter().enumerate() {
            // SAFETY: every place is valid for the whole vector, and consecutive places for all of their vectors.
            let values = unsafe {
                let first = (places.hosts[0] as *const E).add(index);
                let mut values = [W::from(first.read_unaligned()); WARP_SIZE];
                if places.pattern == Pattern::Consecutive && results.len() == 1 {
                    for (lane, value) in values.iter_mut().enumerate() {
                        *value = first.add(lane).read_unaligned().into();
                    }
                } else if places.pattern != Pattern::Same {
                    for (value, &host) in values.iter_mut().zip(&places.hosts) {
                        *value = (host as *const E).add(index).read_unaligned().into();
                    }
                }
                values
            };
            self.registers.set(slot, self.writable, values);
        }
    }

    #[inline(always)]
    fn store(&mut self, instruction: &Instruction, access: Access, places: &Places) {
        let values = &instruction.operands[1..];
        match access.bytes {
            _ if access.order.is_strong() && values.len() > 1 => self
                .path
                .lanes
                .into_iter()
                .for_each(|lane| _ = places.store_lane(&self.registers, values, access.bytes, lane)),
            4 => self.store_elements(values, places, |value: u32| value),
            8 => self.store_elements(values, places, |value: u64| value),
            2 => self.store_elements(values, places, |value: u32| value as u16),
            _ => self.store_elements(values, places, |value: u32| value as u8),
        }
    }

    #[inline(always)]
    fn store_elements<W: Word, E>(&mut self, slots: &[Slot], places: &Places, narrow: impl Fn(W) -> E) {
        for (index, &slot) in slots.iter().enumerate() {
            let values = self.registers.get::<W>(slot);
            // SAFETY: every place is writable for the whole vector, and consecutive places for all of their vectors.
            unsafe {
                if places.pattern == Pattern::Consecutive && slots.len() == 1 {
                    let first = places.hosts[0] as *mut E;
                    (0..WARP_SIZE).for_each(|lane| first.add(lane).write(narrow(values[lane])));
                } else {
                    for lane in self.path.lanes {
                        (places.hosts[lane] as *mut E).add(index).write(narrow(values[lane]));
                    }
                }
            }
        }
    }

    pub(super) fn atomic(
        &mut self,
        instruction: &Instruction,
        access: Access,
        op: AtomicOp,
        addresses: &Lanes,
        places: &Places,
    ) {
        let mut old = [[0; WARP_SIZE]; 2];
        for lane in self.path.lanes {
            let operand = |index| instruction.operands.get(index).map_or(0, |&slot| self.registers.lane(slot, lane));
            let place = places.hosts[lane] as *mut u8;
            // SAFETY: the place is aligned and writable, and only this thread has the block's shared memory.
            unsafe {
                if access.bytes == 16 {
                    let pair = |index| u128::from(operand(index)) | u128::from(operand(index + 1)) << 64;
                    let expected = (op == AtomicOp::CompareExchange).then(|| pair(3));
                    let wide = memory::atomic::exchange_wide(place, pair(1), expected);
                    (old[0][lane], old[1][lane]) = (wide as u64, (wide >> 64) as u64);
                } else if access.bytes == 4 && Space::of_generic(addresses[lane]).0 == Space::Shared {
                    old[0][lane] = place.cast::<u32>().read().into();
                    place
                        .cast::<u32>()
                        .write(op.apply(access.element_type(), old[0][lane], operand(1), operand(2)) as u32);
                } else {
                    old[0][lane] = memory::atomic::update(place, access.bytes, op, operand(1), operand(2));
                }
            }
        }
        for (&slot, values) in instruction.results.iter().zip(&old) {
            self.registers.write(slot, self.writable, values);
        }
        if !instruction.results.is_empty() {
            self.note_poll(addresses, &instruction.results);
        }
    }

    /// For services, which take generic addresses.
    pub(super) fn read_byte(&mut self, address: u64, lane: usize) -> Result<u8, FaultKind> {
        let host =
            self.place(Request { operation: Operation::Read, space: Space::Generic, bytes: 1 }, address, lane)?;
        self.notify_for(LaneMask::only(lane), Event::ByteUsed(address));
        // SAFETY: the place is valid for one byte.
        Ok(unsafe { ptr::read(host as *const u8) })
    }

    pub(super) fn note_poll(&mut self, addresses: &Lanes, results: &[Slot]) {
        self.block.polled_outside |= Space::of_generic(addresses[self.path.lanes.first()]).0 == Space::Global;
        for &slot in results {
            let seen = self
                .path
                .lanes
                .into_iter()
                .map(|lane| addresses[lane].rotate_left(32) ^ self.registers.lane(slot, lane));
            self.path.polls.note_read(seen.fold(self.path.lanes.0.into(), u64::wrapping_add));
        }
    }

    /// Each lane's generic address. An inactive lane gets the first active lane's.
    #[inline(always)]
    pub(super) fn addresses(&self, slot: Slot, access: Access) -> Lanes {
        let mut addresses = [0; WARP_SIZE];
        if let Some(window) = window_of(access.space) {
            for (address, base) in addresses.iter_mut().zip(&self.registers.get::<u32>(slot)) {
                *address = window | u64::from(base.wrapping_add_signed(access.offset));
            }
        } else {
            for (address, base) in addresses.iter_mut().zip(&self.registers.get::<u64>(slot)) {
                *address = base.wrapping_add_signed(access.offset.into());
            }
        }
        let lanes = self.path.lanes;
        if lanes != LaneMask::ALL {
            let first = addresses[lanes.first()];
            for (lane, address) in addresses.iter_mut().enumerate() {
                *address = lanes.choose(lane, *address, first);
            }
        }
        addresses
    }

    /// Fills in new `places`, which are too large to return cheaply.
    #[inline(always)]
    pub(super) fn locate(&mut self, request: Request, addresses: &Lanes, places: &mut Places) -> Result<(), Fault> {
        let (first, bytes) = (addresses[0], u64::from(request.bytes));
        let window = self.window(request, first);
        let last_offset = window.size.wrapping_sub(bytes);
        let (mut outside, mut different, mut uneven) = (last_offset, 0, 0);
        for (lane, &address) in (0..).zip(addresses) {
            let offset = address.wrapping_sub(window.start);
            outside |= offset | last_offset.wrapping_sub(offset);
            different |= address ^ first;
            uneven |= address ^ first.wrapping_add(lane << request.bytes.trailing_zeros());
        }
        let misaligned = (first | different) & (bytes - 1) != 0;
        if (outside as i64) < 0 || misaligned || !window.allows(request.operation) {
            return self.locate_each(request, addresses, places);
        }
        let hosts = &mut places.hosts;
        if window.interleaved {
            for (lane, host) in hosts.iter_mut().enumerate() {
                *host = window.host + LocalMemory::offset(addresses[lane] - window.start, lane);
            }
            return Ok(());
        }
        for (host, address) in hosts.iter_mut().zip(addresses) {
            *host = window.host + (address - window.start);
        }
        places.pattern = match (different, uneven) {
            (0, _) => Pattern::Same,
            (_, 0) => Pattern::Consecutive,
            _ => Pattern::Scattered,
        };
        Ok(())
    }

    #[inline(never)]
    fn locate_each(&mut self, request: Request, addresses: &Lanes, places: &mut Places) -> Result<(), Fault> {
        let hosts = &mut places.hosts;
        for lane in self.path.lanes {
            hosts[lane] = self.place(request, addresses[lane], lane).map_err(|kind| self.fault(kind, lane))?;
        }
        let first = hosts[self.path.lanes.first()];
        (!self.path.lanes).into_iter().for_each(|lane| hosts[lane] = first);
        Ok(())
    }

    /// The host address of one lane's access.
    pub(super) fn place(&mut self, request: Request, generic: u64, lane: usize) -> Result<u64, FaultKind> {
        let (Request { operation, bytes, .. }, (space, address)) = (request, request.split(generic));
        let mut access = BadAccess { operation, space, address, bytes };
        if let (Some((rank, offset)), Some(seat)) = (window::in_cluster(generic), &self.block.seat) {
            seat.shared_memory((rank, offset), operation)?;
            (access.space, access.address) = (Space::Shared, offset.into());
        }
        let window = self.window(request, generic);
        let offset = generic.wrapping_sub(window.start);
        if !address.is_multiple_of(bytes.into()) {
            Err(FaultKind::Misaligned(access))
        } else if !window.allows(operation) && space != Space::Global {
            Err(FaultKind::InvalidAddressSpace(access))
        } else if !window.allows(operation) || offset.saturating_add(bytes.into()) > window.size {
            Err(FaultKind::IllegalAddress(access))
        } else {
            Ok(window.host + if window.interleaved { LocalMemory::offset(offset, lane) } else { offset })
        }
    }

    /// The window that holds `generic`, or an empty one.
    #[inline(always)]
    fn window(&mut self, request: Request, generic: u64) -> Window {
        let plain = |start, size, host: *const u8| Window {
            start,
            size,
            host: host as u64,
            writable: true,
            interleaved: false,
        };
        match request.split(generic).0 {
            Space::Shared => {
                let shared = &mut self.block.shared[..];
                plain(window::SHARED, size_of_val(shared) as u64, shared.as_mut_ptr().cast())
            }
            Space::Local => {
                Window { interleaved: true, ..plain(window::LOCAL, self.warp.local.size(), self.warp.local.host()) }
            }
            Space::Parameter => {
                let parameters = self.context.launch.parameters;
                Window { writable: false, ..plain(window::PARAMETER, parameters.len() as u64, parameters.as_ptr()) }
            }
            Space::Global | Space::Generic if window::in_cluster(generic).is_some() => {
                let (rank, _) = window::in_cluster(generic).unwrap_or_default();
                let shared =
                    self.block.seat.as_ref().and_then(|seat| seat.shared_memory((rank, 0), request.operation).ok());
                shared.map_or(Window::default(), |shared| {
                    plain(window::of_rank(rank, 0), shared.len() as u64, shared.as_ptr().cast())
                })
            }
            Space::Global | Space::Generic => {
                self.block.looked_outside = true;
                let cached = &mut self.context.regions.0[self.path.pc as usize % CACHED_REGIONS];
                if generic.wrapping_sub(cached.start) >= cached.size {
                    *cached = self.context.launch.memory.find(generic).map_or(Window::default(), |region| Window {
                        writable: region.is_writable(),
                        ..plain(region.start(), region.padded_size(), region.host().as_ptr())
                    });
                }
                *cached
            }
        }
    }
}

/// # Safety
///
/// A `W` must be readable at each of the offsets from `base`.
#[inline(always)]
unsafe fn gather<W: Word>(base: *const u8, offsets: &[u32; WARP_SIZE], all_same: bool) -> [W; WARP_SIZE] {
    // SAFETY: the caller's promise.
    let read = |offset: u32| unsafe { base.add(offset as usize).cast::<W>().read_unaligned() };
    let mut values = [read(offsets[0]); WARP_SIZE];
    if !all_same {
        for (value, &offset) in values.iter_mut().zip(offsets) {
            *value = read(offset);
        }
    }
    values
}

#[inline(always)]
fn window_of(space: Space) -> Option<u64> {
    match space {
        Space::Shared => Some(window::SHARED),
        Space::Local => Some(window::LOCAL),
        Space::Parameter => Some(window::PARAMETER),
        Space::Global | Space::Generic => None,
    }
}

impl Window {
    #[inline(always)]
    fn allows(&self, operation: Operation) -> bool {
        match operation {
            Operation::Read => true,
            Operation::Write => self.writable,
            Operation::Atomic => self.writable && !self.interleaved,
        }
    }
}
