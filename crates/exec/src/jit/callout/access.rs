//! Memory accesses in any space, one lane at a time.

use std::mem::offset_of;
use std::sync::atomic::{Ordering, fence};

use cardless_ptx::ir::{Access, AtomicOp, Op, Space, WARP_SIZE, window};

use super::{Context, LaneFault};
use crate::cluster::Seat;
use crate::jit::arena::{Header, Window};
use crate::jit::site::{Aim, Request, Site};
use crate::lanes::{LaneMask, Lanes};
use crate::memory::{atomic, whole};
use crate::{BadAccess, FaultKind, Operation};

/// A window's offsets fit in a signed word.
const LARGEST_WINDOW: u64 = 1 << 31;

/// Addresses that follow each other on the host too.
#[derive(Clone, Copy)]
struct Stretch {
    start: u64,
    bytes: u64,
    host: *mut u8,
}

#[derive(Clone, Copy)]
enum Place {
    Flat(*mut u8),
    /// The lane's first word of local memory, and an address in it.
    Local(*mut u8, usize),
}

impl Context<'_> {
    /// `address` is generic, unless `space` is global.
    fn resolve(
        &self,
        operation: Operation,
        space: Space,
        address: u64,
        bytes: u32,
        lane: usize,
    ) -> Result<(Place, Option<Stretch>), FaultKind> {
        let (map, generic) = (&self.description.map, address);
        if let (Some((rank, offset)), Some(seat)) = (window::in_cluster(address), self.seat) {
            let access = BadAccess { operation, space: Space::Shared, address: offset.into(), bytes };
            return in_cluster(seat, rank, access);
        }
        let (space, address) = if space == Space::Generic { Space::of_generic(address) } else { (space, address) };
        let (start, limit) = match space {
            Space::Shared => (map.shared, self.arena.read(offset_of!(Header, shared_limit))),
            Space::Parameter => (map.parameters, map.parameter_bytes),
            Space::Local => {
                let frame =
                    if map.groups_share_frames { self.arena.read(offset_of!(Header, frame)) } else { self.group };
                (map.local + map.local_bytes_per_group * frame as usize + 4 * lane, map.local_limit)
            }
            Space::Global | Space::Generic => {
                let region = self.worker.run.launch.memory.resolve(operation, address, bytes)?;
                let stretch =
                    Stretch { start: region.start(), bytes: region.padded_size(), host: region.host().as_ptr() };
                return Ok((Place::Flat(stretch.host.wrapping_add((address - stretch.start) as usize)), Some(stretch)));
            }
        };
        let (access, host) = (BadAccess { operation, space, address, bytes }, self.arena.at::<u8>(start));
        match (space, operation) {
            (Space::Local, Operation::Atomic) | (Space::Parameter, Operation::Write | Operation::Atomic) => {
                Err(FaultKind::InvalidAddressSpace(access))
            }
            _ if !address.is_multiple_of(bytes.into()) => Err(FaultKind::Misaligned(access)),
            _ if address + u64::from(bytes) > u64::from(limit) => Err(FaultKind::IllegalAddress(access)),
            (Space::Local, _) => Ok((Place::Local(host, address as usize), None)),
            _ => Ok((
                Place::Flat(host.wrapping_add(address as usize)),
                Some(Stretch { start: generic - address, bytes: limit.into(), host }),
            )),
        }
    }

    fn byte_at(&self, place: Place, offset: usize) -> *mut u8 {
        match place {
            Place::Flat(host) => host.wrapping_add(offset),
            Place::Local(first, address) => {
                let (address, width) = (address + offset, self.description.layout.width as usize);
                first.wrapping_add(address / 4 * 4 * width + address % 4)
            }
        }
    }

    /// # Safety
    ///
    /// `place` must have been resolved for the `bytes` at `offset`, which must be aligned.
    unsafe fn read(&self, place: Place, offset: usize, bytes: u8) -> u64 {
        let host = self.byte_at(place, offset);
        // SAFETY: the caller's promise. Only in local memory are the words of an element apart.
        unsafe {
            match (bytes, place) {
                (8, Place::Local(..)) => self.read(place, offset, 4) | self.read(place, offset + 4, 4) << 32,
                (8, _) => host.cast::<u64>().read_volatile(),
                (4, _) => host.cast::<u32>().read_volatile().into(),
                (2, _) => host.cast::<u16>().read_volatile().into(),
                _ => host.read_volatile().into(),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::read`], resolved for writing.
    unsafe fn write(&self, place: Place, offset: usize, bytes: u8, value: u64) {
        let host = self.byte_at(place, offset);
        // SAFETY: as in `read`.
        unsafe {
            match (bytes, place) {
                (8, Place::Local(..)) => {
                    [0, 4].into_iter().for_each(|half| self.write(place, offset + half, 4, value >> (8 * half)))
                }
                (8, _) => host.cast::<u64>().write_volatile(value),
                (4, _) => host.cast::<u32>().write_volatile(value as u32),
                (2, _) => host.cast::<u16>().write_volatile(value as u16),
                _ => host.write_volatile(value as u8),
            }
        }
    }

    pub(super) fn read_byte(&self, lane: usize, address: u64) -> Result<u8, FaultKind> {
        let (place, _) = self.resolve(Operation::Read, Space::Generic, address, 1, lane)?;
        // SAFETY: just resolved.
        Ok(unsafe { self.read(place, 0, 1) } as u8)
    }

    pub(super) fn access(
        &self,
        site: &Site,
        access: Access,
        lanes: LaneMask,
        operands: &[Lanes],
        results: &mut [Lanes],
    ) -> Result<(), LaneFault> {
        if access.spacing == 0 {
            return self.access_vector(site, access, site.elements, lanes, operands, results);
        }
        for element in 0..site.elements as usize {
            let further = |address: u64| {
                address.wrapping_add(element as u64 * u64::from(access.spacing)) & access.space.address_type().mask()
            };
            let parts = [operands[0].map(further), *operands.get(1 + element).unwrap_or(&operands[0])];
            self.access_vector(site, access, 1, lanes, &parts, results.get_mut(element..=element).unwrap_or_default())?;
        }
        Ok(())
    }

    /// Every lane's address is checked before any lane's memory is touched.
    fn access_vector(
        &self,
        site: &Site,
        access: Access,
        elements: u32,
        lanes: LaneMask,
        operands: &[Lanes],
        results: &mut [Lanes],
    ) -> Result<(), LaneFault> {
        let operation = match site.op {
            Op::Load(_) => Operation::Read,
            Op::Store(_) => Operation::Write,
            _ => Operation::Atomic,
        };
        let (bytes, mut places) = (elements * u32::from(access.bytes), [Place::Flat(std::ptr::null_mut()); WARP_SIZE]);
        let mut last: Option<(Stretch, u64)> = None;
        for lane in lanes {
            let address = operands[0][lane];
            let inside = last.map(|(stretch, _)| (stretch, address.wrapping_sub(stretch.start)));
            places[lane] = match inside.filter(|(stretch, offset)| {
                *offset <= stretch.bytes - u64::from(bytes) && address.is_multiple_of(bytes.into())
            }) {
                Some((stretch, offset)) => Place::Flat(stretch.host.wrapping_add(offset as usize)),
                None => {
                    let (place, stretch) =
                        self.resolve(operation, access.space, address, bytes, lane).map_err(|kind| (lane, kind))?;
                    last = stretch.map(|stretch| (stretch, address)).or(last);
                    place
                }
            };
        }
        match (site.request, last) {
            (Request::Validate, _) => return Ok(()),
            (Request::PerformAndAim(aim), Some((stretch, address))) => {
                self.arena.write(
                    self.description.map.window_field(aim.window, 0),
                    stretch.window_around(address, bytes.into(), aim),
                );
            }
            _ => {}
        }

        fence(Ordering::Release);
        let offsets = (0..).step_by(access.bytes.into());
        for lane in lanes {
            let (place, value) =
                (places[lane], |position: usize| operands.get(position).map_or(0, |values| values[lane]));
            // SAFETY: the place was resolved for this operation on the whole vector, which is aligned. An atomic's is flat.
            unsafe {
                match (site.op, place) {
                    (Op::Load(_), Place::Flat(host)) if elements > 1 => {
                        let vector = whole::read(host, bytes);
                        (0..)
                            .zip(&mut *results)
                            .for_each(|(at, result)| result[lane] = whole::element(vector, at, access.bytes));
                    }
                    (Op::Store(_), Place::Flat(host)) if elements > 1 => whole::write(
                        host,
                        bytes,
                        whole::pack(operands[1..].iter().map(|values| values[lane]), access.bytes),
                    ),
                    (Op::Load(_), _) => results
                        .iter_mut()
                        .zip(offsets.clone())
                        .for_each(|(result, at)| result[lane] = self.read(place, at, access.bytes)),
                    (Op::Atomic(_, op), _) if bytes == 16 => {
                        let wide = |first: usize| u128::from(value(first + 1)) << 64 | u128::from(value(first));
                        let old = atomic::exchange_wide(
                            self.byte_at(place, 0),
                            wide(1),
                            (op == AtomicOp::CompareExchange).then(|| wide(3)),
                        );
                        results
                            .iter_mut()
                            .zip([0, 64])
                            .for_each(|(result, shift)| result[lane] = (old >> shift) as u64);
                    }
                    (Op::Atomic(_, op), _) => {
                        let old = atomic::update(self.byte_at(place, 0), access.bytes, op, value(1), value(2));
                        results.iter_mut().for_each(|result| result[lane] = old);
                    }
                    _ => operands[1..]
                        .iter()
                        .zip(offsets.clone())
                        .for_each(|(values, at)| self.write(place, at, access.bytes, values[lane])),
                }
            }
        }
        fence(Ordering::Acquire);
        Ok(())
    }
}

/// Another block's memory gets no window: its cluster must see each access, if only because that block may have exited.
fn in_cluster(seat: &Seat, rank: u32, access: BadAccess) -> Result<(Place, Option<Stretch>), FaultKind> {
    let shared = seat.shared_memory((rank, access.address as u32), access.operation)?;
    let stretch = Stretch { start: window::of_rank(rank, 0), bytes: shared.len() as u64, host: shared.as_ptr().cast() };
    if !access.address.is_multiple_of(access.bytes.into()) {
        return Err(FaultKind::Misaligned(access));
    } else if access.address + u64::from(access.bytes) > stretch.bytes {
        return Err(FaultKind::IllegalAddress(access));
    }
    Ok((Place::Flat(stretch.host.wrapping_add(access.address as usize)), (rank == seat.rank()).then_some(stretch)))
}

impl Stretch {
    fn window_around(self, address: u64, alignment: u64, aim: Aim) -> Window {
        let end = self.start + self.bytes;
        let centred = address.saturating_sub(LARGEST_WINDOW / 2).min(end.saturating_sub(LARGEST_WINDOW));
        let start = self.start.max(centred).next_multiple_of(alignment);
        let size = end.saturating_sub(start).min(LARGEST_WINDOW - 1);
        Window {
            start,
            host: self.host.wrapping_add((start - self.start) as usize) as u64,
            runs: size.checked_sub(aim.span).map_or(0, |room| room / alignment + 1),
            reach: (size + 1).saturating_sub(aim.reach),
        }
    }
}
