//! Checks compiled code, through its [probes](super::probes).
//!
//! Compiled code only has to show that a block is clean. It cannot follow undefined values, leave a lane out, or tell
//! a silent store, so at the first thing that may be a bug the block is taken back, and the interpreter runs it again.
//! Every finding is therefore the interpreter's.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use cardless_ptx::ir::{self, AtomicOp, Space, WARP_SIZE, window};

use super::access::shared_arrays;
use super::monitor::Monitor;
use super::probes::{Member, Probe};
use super::shadow::PAGE_BYTES;
use super::stamp::Stamp;
use super::stretch::stretches;
use crate::Operation;
use crate::lanes::{LaneMask, Lanes};
use crate::memory::atomic;
use crate::observe::{At, Values};

/// A block that needs more than this to be taken back is left to the interpreter.
const MOST_UNDO_BYTES: usize = 256 << 20;
const MOST_PUT_OFF: usize = 1024;

/// What compiled code has done in one block.
#[derive(Default)]
pub(super) struct Attempt {
    /// By warp, how many barriers it has passed.
    barriers: [u32; WARP_SIZE],
    most_barriers: u32,
    since_barrier: Shared,
    put_off: Vec<PutOff>,
    overwritten: Vec<Overwritten>,
    old_bytes: Vec<u8>,
    holes: Vec<Range<u64>>,
    /// They are performed when the block has ended.
    reductions: Vec<(*mut u8, u8, AtomicOp, u64)>,
    /// The first few variables to which it has stored from one lane.
    flags: Vec<(Range<u64>, *mut u8)>,
}

/// What a block has done to its shared memory. Reads alone cannot race, nor can atomics, so they need no record.
#[derive(Clone, Copy, Default, PartialEq)]
enum Shared {
    #[default]
    Untouched,
    Only(Operation),
    Mixed,
}

impl Shared {
    #[inline(always)]
    fn after(self, operation: Operation) -> Self {
        let only = Self::Only(operation);
        if operation != Operation::Write && [Self::Untouched, only].contains(&self) { only } else { Self::Mixed }
    }
}

struct PutOff {
    at: At,
    time: u32,
    probe: u32,
    bases: [u32; WARP_SIZE],
}

struct Overwritten {
    address: u64,
    bytes: u32,
    /// Where its old bytes start, unless nothing had written any.
    old: Option<usize>,
    /// Which of the holes are its.
    holes: Range<usize>,
}

impl Attempt {
    pub(super) fn forget_barriers(&mut self) {
        (self.barriers, self.most_barriers, self.since_barrier) = Default::default();
    }

    pub(super) fn clear(&mut self) {
        self.forget_barriers();
        self.put_off.clear();
        self.overwritten.clear();
        self.old_bytes.clear();
        self.holes.clear();
        self.reductions.clear();
        self.flags.clear();
    }
}

impl<'a> Monitor<'a> {
    /// Says whether the block still seems clean.
    #[inline(always)]
    pub(super) fn check_probe(&mut self, number: u32, operands: &[Values<'_>]) -> bool {
        match *self.launch.probe(number) {
            Probe::Accesses { space: Space::Shared | Space::Local, .. } if self.repeats(number, operands) => {
                return true;
            }
            // Global accesses need the order that these make.
            Probe::Meeting(_) | Probe::Barrier => _ = self.repeats(number, operands),
            Probe::Accesses { space: Space::Generic, lowest, .. } => {
                let is_global =
                    |lane| Space::of_generic(operands[0].lane(lane).wrapping_add_signed(lowest)).0 == Space::Global;
                if !(self.at.lanes - LaneMask::where_true(is_global)).is_empty() {
                    self.stop_tracing();
                }
            }
            _ => {}
        }
        self.check_step(number, operands);
        !self.is_suspect
    }

    #[inline(always)]
    pub(super) fn check_step(&mut self, number: u32, operands: &[Values<'_>]) {
        let at = self.at;
        match *self.launch.probe(number) {
            Probe::Accesses { space, ref members, lowest, end } => {
                if space != Space::Shared || !self.put_off(number, members[0], operands[0], lowest..end) {
                    for &member in members {
                        self.check_member(space, member, operands[0]);
                    }
                }
            }
            Probe::Reduction(access, op) => self.reduce(access, op, operands),
            Probe::Meeting(location) => {
                let existing = LaneMask::first_few(self.launch.launch.threads_per_block() - at.thread(0));
                let members = operands[0].spread().map(|mask| mask as u32 as u64);
                let has_source = |lane: usize| {
                    operands
                        .get(1)
                        .is_none_or(|it| (members[lane] & u64::from(at.lanes.0)) >> (it.lane(lane) % 32) & 1 != 0)
                };
                let is_whole = |lane: usize| {
                    (LaneMask(members[lane] as u32) & (existing - at.lanes)).is_empty() && has_source(lane)
                };
                self.is_suspect |= !(at.lanes - LaneMask::where_true(is_whole)).is_empty();
                self.at.location = location;
                self.meet(existing, &members);
            }
            Probe::Barrier => {
                let attempt = &mut self.block.attempt;
                // A warp that passes in parts would be counted twice.
                self.is_suspect |= at.lanes.first() != 0;
                attempt.barriers[at.warp] += 1;
                if attempt.barriers[at.warp] > attempt.most_barriers {
                    (attempt.most_barriers, attempt.since_barrier) = (attempt.barriers[at.warp], Shared::Untouched);
                    attempt.put_off.clear();
                    self.block.order.floor = self.block.order.tick();
                }
            }
            Probe::Texture(op) => {
                let operands: smallvec::SmallVec<[Lanes; 4]> = operands.iter().map(|values| values.spread()).collect();
                self.is_suspect |= self.check_texture(op, &operands).is_some();
            }
        }
    }

    /// Takes accesses to shared memory that cannot race yet, if all are within one array and meet what was written.
    #[inline(always)]
    fn put_off(&mut self, probe: u32, first: Member, bases: Values<'_>, offsets: Range<i64>) -> bool {
        let (at, block, operation) = (self.at, &mut *self.block, self.launch.sites[first.location.site].operation);
        let since_barrier = block.attempt.since_barrier.after(operation);
        if since_barrier == Shared::Mixed {
            return false;
        }
        let (bases, leader) = (bases.spread(), bases.lane(at.lanes.first()));
        let bases: [u32; WARP_SIZE] = std::array::from_fn(|lane| at.lanes.choose(lane, bases[lane], leader) as u32);
        let (lowest, highest) =
            bases.iter().fold((i32::MAX, i32::MIN), |(low, high), &base| (low.min(base as i32), high.max(base as i32)));
        let [start, end] = [i64::from(lowest) + offsets.start, i64::from(highest) + offsets.end]
            .map(|it| window::SHARED.wrapping_add_signed(it));
        if !shared_arrays(self.launch.launch).any(|(_, array)| array.start <= start && end <= array.end) {
            return false;
        }
        if !block.shared_written.has_all(start - window::SHARED..end - window::SHARED) {
            let Probe::Accesses { members, .. } = self.launch.probe(probe) else { return false };
            let is_written = |member: &Member| {
                let bytes = u64::from(self.launch.sites[member.location.site].bytes);
                let starts = bases.iter().map(|&base| u64::from(base.wrapping_add(member.offset as u32)));
                starts.into_iter().all(|start| block.shared_written.has_all(start..start + bytes))
            };
            if !members.iter().all(is_written) {
                return false;
            }
        }
        block.attempt.since_barrier = since_barrier;
        block.attempt.put_off.push(PutOff { at, time: block.order.time, probe, bases });
        if block.attempt.put_off.len() == MOST_PUT_OFF {
            self.record_put_off();
        }
        true
    }

    fn record_put_off(&mut self) {
        let (at, time, mut put_off) = (self.at, self.block.order.time, std::mem::take(&mut self.block.attempt.put_off));
        for access in put_off.drain(..) {
            let Probe::Accesses { members, .. } = self.launch.probe(access.probe) else { continue };
            self.block.order.time = access.time;
            for member in members {
                self.at = At { location: member.location, ..access.at };
                let addresses =
                    access.bases.map(|base| window::SHARED | u64::from(base.wrapping_add(member.offset as u32)));
                self.check_access(*self.site(), access.at.lanes, &addresses, &mut |lanes| lanes);
            }
        }
        (self.at, self.block.order.time, self.block.attempt.put_off) = (at, time, put_off);
    }

    #[inline(always)]
    fn check_member(&mut self, space: Space, Member { location, offset }: Member, bases: Values<'_>) {
        self.at.location = location;
        let (site, mut lanes, changes) = (self.site(), self.at.lanes, &mut |lanes| lanes);
        if matches!(space, Space::Shared | Space::Generic) {
            let attempt = &mut self.block.attempt;
            attempt.since_barrier = attempt.since_barrier.after(site.operation);
            if attempt.since_barrier == Shared::Mixed && !attempt.put_off.is_empty() {
                self.record_put_off();
            }
        }
        if space.window().is_none() {
            if site.operation == Operation::Write {
                self.keep_old_bytes(bases, offset, site.bytes);
            }
            lanes = self.check_stretches(site, lanes, bases, offset, changes);
            if lanes.is_empty() {
                return;
            }
        }
        let addresses = match space.window().and_then(ir::Operand::as_constant) {
            Some(upper) => {
                bases.spread().map(|base| upper << 32 | u64::from((base as u32).wrapping_add(offset as u32)))
            }
            None => bases.spread().map(|base| base.wrapping_add_signed(offset)),
        };
        if matches!(space, Space::Local | Space::Generic) {
            let frame = u64::from(self.launch.launch.kernel.ir().functions[0].frame_bytes);
            let is_stray = |lane: usize| matches!(Space::of_generic(addresses[lane]), (Space::Local, at) if at + u64::from(site.bytes) > frame);
            self.is_suspect |= !(lanes & LaneMask::where_true(is_stray)).is_empty();
        }
        if !self.is_suspect && !self.check_access(*site, lanes, &addresses, changes).is_empty() {
            self.is_suspect = true;
        }
    }

    /// Where `bytes` at a global address are on the host, if a store there would not fault.
    #[inline(always)]
    fn writable(&mut self, address: u64, bytes: u64) -> Option<*mut u8> {
        let holds = |region: &&crate::Region| {
            address.wrapping_sub(region.start()).checked_add(bytes).is_some_and(|end| end <= region.size())
        };
        self.region = self.region.filter(holds).or_else(|| self.launch.launch.memory.find(address).filter(holds));
        let region = self.region.filter(|region| region.is_writable())?;
        Some(region.host().as_ptr().wrapping_add((address - region.start()) as usize))
    }

    #[inline(always)]
    fn keep_old_bytes(&mut self, bases: Values<'_>, offset: i64, each: u32) {
        for stretch in stretches(self.at.lanes, bases, each) {
            let (address, bytes) =
                (bases.lane(stretch.first()).wrapping_add_signed(offset), each * stretch.0.count_ones());
            if Space::of_generic(address).0 != Space::Global {
                continue;
            }
            let host = self.writable(address, bytes.into());
            let (Some(host), Some(shadowed)) = (host, self.allocations.holding(self.launch, address)) else {
                return self.is_suspect = true;
            };
            let (attempt, origin, mut is_blank) = (&mut self.block.attempt, shadowed.entry.range().start, false);
            let first_hole = attempt.holes.len();
            let offsets = address - origin..(address + u64::from(bytes)).min(shadowed.entry.range().end) - origin;
            if let Some(written) = shadowed.entry.written.as_ref().filter(|written| !written.has_all(offsets.clone())) {
                is_blank = !written.has_any(offsets.clone());
                attempt.holes.extend(
                    (!is_blank)
                        .then(|| written.holes(offsets))
                        .into_iter()
                        .flatten()
                        .map(|hole| origin + hole.start..origin + hole.end),
                );
            }
            attempt.overwritten.push(Overwritten {
                address,
                bytes,
                old: (!is_blank).then_some(attempt.old_bytes.len()),
                holes: first_hole..attempt.holes.len(),
            });
            if !is_blank {
                // SAFETY: the region holds these bytes, and stays mapped while the launch runs.
                attempt.old_bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(host, bytes as usize) });
            }
            if self.at.lanes.0.count_ones() == 1 && each <= 8 && attempt.flags.len() < super::footprint::Flags::LIMIT {
                attempt.flags.push((address..address + u64::from(each), host));
            }
            self.is_suspect |= attempt.old_bytes.len() + size_of_val(&attempt.overwritten[..]) > MOST_UNDO_BYTES;
        }
    }

    fn reduce(&mut self, access: ir::Access, op: AtomicOp, operands: &[Values<'_>]) {
        let (lanes, addresses) =
            (self.at.lanes, operands[0].spread().map(|base| base.wrapping_add_signed(access.offset.into())));
        for lane in lanes {
            let (address, bytes) = (addresses[lane], u64::from(access.bytes));
            let host = self.writable(address, bytes).filter(|_| address.is_multiple_of(bytes));
            // Checking would count them as written, which could not be taken back.
            let Some(host) = host.filter(|_| self.unwritten_bytes(address, access.bytes.into(), lane) == 0) else {
                return self.is_suspect = true;
            };
            self.block.attempt.reductions.push((
                host,
                access.bytes,
                op,
                operands[1].lane(lane) & access.element_type().mask(),
            ));
        }
        self.check_access(*self.site(), lanes, &addresses, &mut |lanes| lanes);
        self.is_suspect |= size_of_val(&self.block.attempt.reductions[..]) > MOST_UNDO_BYTES;
    }

    /// The block has ended, and is clean.
    pub(super) fn commit_attempt(&mut self) {
        for (host, bytes, op, value) in self.block.attempt.reductions.drain(..) {
            // SAFETY: the place is aligned and writable, and stays mapped while the launch runs.
            unsafe { atomic::update(host, bytes, op, value, 0) };
        }
        for (bytes, host) in self.block.attempt.flags.drain(..) {
            let mut value = [0; 8];
            // SAFETY: the place holds at most 8 bytes, and stays mapped while the launch runs.
            unsafe { host.copy_to(value.as_mut_ptr(), (bytes.end - bytes.start) as usize) };
            self.flags.note(bytes, Some(u64::from_le_bytes(value)));
        }
    }

    /// Undoes the blocks that have started and not ended, and gives them with those of `claimed` that have not started.
    pub(super) fn take_back_blocks(&mut self, claimed: Range<u64>) -> Vec<Range<u64>> {
        let mut blocks: Vec<u64> = self.parked.keys().copied().chain(self.block.index).collect();
        blocks.sort_unstable();
        self.launch.setbacks.fetch_add(1, Relaxed);
        for &block in &blocks {
            self.enter(At::block(block));
            let attempt = std::mem::take(&mut self.block.attempt);
            attempt.overwritten.iter().rev().for_each(|store| self.restore(store, &attempt));
        }
        // A silent store of another block rests on the write that it repeats.
        let layout = self.launch.layout;
        let is_undone =
            |stamp: Stamp| !stamp.is(Stamp::REPEATED) && blocks.binary_search(&layout.moment(stamp).block).is_ok();
        let shadows: Vec<_> = self.launch.shadowed.lock().values().cloned().collect();
        shadows.iter().for_each(|shadowed| shadowed.forget(is_undone));
        let unstarted = self.next_block.max(claimed.start)..claimed.end;
        blocks.iter().map(|&block| block..block + 1).chain([unstarted]).filter(|blocks| !blocks.is_empty()).collect()
    }

    fn restore(&mut self, store: &Overwritten, attempt: &Attempt) {
        let (layout, block, host) =
            (self.launch.layout, self.at.block, self.writable(store.address, store.bytes.into()));
        let (Some(host), Some(shadowed)) = (host, self.allocations.holding(self.launch, store.address)) else { return };
        let range = shadowed.entry.range();
        for (index, address) in (store.address..range.end).take(store.bytes as usize).enumerate() {
            let mut page = shadowed.page(address).lock();
            let stamp = page.write_at(address % PAGE_BYTES);
            if stamp.is(Stamp::REPEATED) || stamp.exists() && layout.moment(stamp).block != block {
                continue;
            }
            // SAFETY: the place is writable, and no other thread stores there without the page's lock or its stamp.
            store.old.inspect(|old| unsafe { host.add(index).write(attempt.old_bytes[old + index]) });
            if store.old.is_none() || attempt.holes[store.holes.clone()].iter().any(|hole| hole.contains(&address)) {
                shadowed
                    .entry
                    .written
                    .iter()
                    .for_each(|written| written.mark(address - range.start..address - range.start + 1, false));
            }
        }
    }
}
