//! Barriers in shared memory, which count arrivals and bytes. A phase is over when neither is pending.

use cardless_ptx::ir::mbarrier::{BYTES_SHIFT, COUNT_BITS, PHASE_BIT};
use cardless_ptx::ir::{MbarrierOp, window};

use super::copy::Copy;
use super::memory::Place;
use super::stuck::Awaited;
use super::{Caller, Cluster, Event, Ticket};
use crate::lanes::{LaneMask, Lanes};
use crate::{FaultKind, Operation};

const MOST_COUNTED: i64 = (1 << COUNT_BITS) - 1;
/// Past this many on one mbarrier, the oldest takes effect.
const MOST_SIGNALS: usize = 1 << 14;

/// What will count on an mbarrier.
pub(super) enum Signal {
    Copy(Copy),
    /// One for each lane, after its small copies before number `end`. Lane 0 is thread `first`.
    Arrivals {
        first: u32,
        lanes: LaneMask,
        end: u64,
    },
}

#[derive(Clone, Copy, Default)]
pub(super) struct State {
    pub(super) pending: i64,
    pub(super) expected: i64,
    pub(super) parity: bool,
    pub(super) bytes: i64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Change {
    pub(super) arrivals: i64,
    /// The arrivals are not expected in later phases.
    pub(super) drops: bool,
    /// More are pending, or fewer.
    pub(super) bytes: i64,
}

impl State {
    pub(super) fn at(object: Place) -> Self {
        // SAFETY: an mbarrier's place is 8 aligned bytes of shared memory.
        let bits = unsafe { object.host.cast::<i64>().read() };
        let (pending, expected) = (bits & MOST_COUNTED, bits >> COUNT_BITS & MOST_COUNTED);
        Self { pending, expected, parity: bits >> PHASE_BIT & 1 == 1, bytes: bits >> BYTES_SHIFT }
    }

    fn bits(self) -> i64 {
        self.pending | self.expected << COUNT_BITS | i64::from(self.parity) << PHASE_BIT | self.bytes << BYTES_SHIFT
    }

    fn put(self, object: Place) {
        // SAFETY: as in `at`.
        unsafe { object.host.cast::<i64>().write(self.bits()) }
    }
}

fn split(object: u64) -> (usize, u32) {
    window::in_cluster(object).map(|(rank, offset)| (rank as usize, offset)).expect("an mbarrier is in shared memory")
}

fn misuse(object: Place, what: String) -> FaultKind {
    FaultKind::BadMbarrier { address: split(object.address).1, reason: what }
}

impl Caller<'_> {
    /// The card counts the lanes that arrive at one mbarrier together, so they cannot be in different phases.
    fn arrivals_from_here(&self) -> i64 {
        let same =
            self.lanes.into_iter().filter(|&lane| lane >= self.lane && self.operands[0][lane] == self.operand(0));
        same.map(|lane| self.operands[1][lane] as i64).sum()
    }
}

impl Cluster {
    pub(super) fn object(&mut self, caller: &Caller<'_>, address: u64) -> Result<Place, FaultKind> {
        if caller.in_shared(address).is_none() {
            return Err(FaultKind::InvalidAddressSpace(caller.bad_access(Operation::Atomic, address, 8)));
        }
        self.locate(caller, Operation::Atomic, address, [8; 2])
    }

    pub(super) fn own_object(&mut self, caller: &Caller<'_>, address: u64) -> Result<Place, FaultKind> {
        let object = self.object(caller, address)?;
        match split(object.address).0 {
            rank if rank == caller.rank as usize => Ok(object),
            rank => Err(FaultKind::IllegalInstruction {
                reason: format!("the mbarrier is in the block of rank {rank}, where other blocks can only arrive"),
            }),
        }
    }

    /// Gives the operation's result, if it has one.
    pub(super) fn mbarrier(&mut self, caller: &Caller<'_>, op: MbarrierOp) -> Result<u64, FaultKind> {
        let (address, number) = (caller.operand(0), |index| i64::from(caller.operand(index) as u32));
        let change = match op {
            MbarrierOp::Test => return self.test(caller, number(1) % 2 == 1).map(u64::from),
            MbarrierOp::Init | MbarrierOp::Invalidate => {
                let object = self.own_object(caller, address)?;
                while self.deliver_next(object.address)? {}
                if op == MbarrierOp::Init {
                    let count = number(1) & MOST_COUNTED;
                    State { pending: count, expected: count, ..State::default() }.put(object);
                }
                return Ok(0);
            }
            MbarrierOp::Arrive { drops } => Change { arrivals: number(1), drops, bytes: number(2) },
            MbarrierOp::ExpectBytes => Change { bytes: number(1), ..Change::default() },
            MbarrierOp::CompleteBytes => Change { bytes: -number(1), ..Change::default() },
        };
        let together = if change.arrivals > 0 { caller.arrivals_from_here() } else { 0 };
        self.count(caller, change, together).map(|found| found.bits() as u64)
    }

    /// An arrival of each of the caller's lanes, which have the same operands, and expect no bytes.
    pub(super) fn arrive_together(&mut self, caller: &Caller<'_>, results: &mut [Lanes]) -> Result<(), FaultKind> {
        let each = i64::from(caller.operand(1) as u32);
        let arrivals = each * i64::from(caller.lanes.0.count_ones());
        let found = self.count(caller, Change { arrivals, ..Change::default() }, arrivals)?;
        for result in results {
            for (lane, before) in caller.lanes.into_iter().zip(0..) {
                result[lane] = State { pending: found.pending - before * each, ..found }.bits() as u64;
            }
        }
        Ok(())
    }

    /// Makes the change, where the phase must have room for `together` arrivals. Gives the state that it found.
    fn count(&mut self, caller: &Caller<'_>, change: Change, together: i64) -> Result<State, FaultKind> {
        let object = self.object(caller, caller.operand(0))?;
        // An arrival for the next phase shows that the program takes this one to be over.
        while State::at(object).pending < together && self.deliver_next(object.address)? {}
        if let State { pending, expected, .. } = State::at(object)
            && pending < together
        {
            return Err(misuse(object, format!("{together} arrive at once where {pending} of {expected} are pending")));
        }
        if change.arrivals > 0 {
            self.record(|| Event::Arrived(object.address));
        }
        self.change(object, change)
    }

    fn test(&mut self, caller: &Caller<'_>, parity: bool) -> Result<bool, FaultKind> {
        let object = self.own_object(caller, caller.operand(0))?;
        while State::at(object).parity == parity && self.deliver_next(object.address)? {}
        let is_over = State::at(object).parity != parity;
        self.note_test(caller, Awaited::Phase { object: split(object.address).1, parity }, is_over);
        Ok(is_over)
    }

    /// Starts the next phase if nothing is left pending. Gives the state that it found.
    pub(super) fn change(&mut self, object: Place, change: Change) -> Result<State, FaultKind> {
        self.activity += 1;
        let found = State::at(object);
        let mut state = State { pending: found.pending - change.arrivals, bytes: found.bytes + change.bytes, ..found };
        if change.drops {
            state.expected = (state.expected - change.arrivals).max(0);
        }
        if !(0..=MOST_COUNTED).contains(&state.pending) {
            return Err(misuse(object, format!("the arrival of copies leaves {} pending", state.pending)));
        } else if state.bytes.abs() > MOST_COUNTED {
            return Err(misuse(
                object,
                format!("{} bytes are pending, and it counts up to {MOST_COUNTED}", state.bytes),
            ));
        }
        if state.pending == 0 && state.bytes == 0 {
            (state.pending, state.parity) = (state.expected, !state.parity);
            self.record(|| Event::PhaseCompleted(object.address));
        }
        state.put(object);
        Ok(found)
    }

    pub(super) fn defer(&mut self, object: Place, signal: Signal) -> Result<(), FaultKind> {
        self.activity += 1;
        let ticket = Ticket { mbarrier: object.address, number: self.activity };
        self.record(|| match &signal {
            Signal::Copy(copy) => Event::Issued { pieces: copy.pieces.clone(), counts_on: Some(ticket) },
            Signal::Arrivals { .. } => Event::Promised(ticket),
        });
        let signals = self.blocks[split(object.address).0].signals.entry(object.address).or_default();
        signals.push_back((ticket, signal));
        if signals.len() > MOST_SIGNALS {
            self.deliver_next(object.address)?;
        }
        Ok(())
    }

    /// Lets the oldest of what is to count on the mbarrier take effect. Says whether there was any.
    pub(super) fn deliver_next(&mut self, object: u64) -> Result<bool, FaultKind> {
        let (rank, offset) = split(object);
        let member = &mut self.blocks[rank];
        let Some(signals) = member.signals.get_mut(&object) else { return Ok(false) };
        let Some((ticket, signal)) = signals.pop_front() else { return Ok(false) };
        let object = member.shared.first().plus(offset.into());
        let change = match signal {
            Signal::Copy(copy) => {
                copy.perform();
                Change { bytes: -i64::from(copy.bytes()), ..Change::default() }
            }
            Signal::Arrivals { first, lanes, end } => {
                // Those that this phase has no room for count in the next.
                let room = State::at(object).pending.max(1) as usize;
                let later =
                    lanes.into_iter().nth(room).map_or(LaneMask::NONE, |lane| lanes - LaneMask::first_few(lane as u32));
                if !later.is_empty() {
                    signals.push_front((ticket, Signal::Arrivals { first, lanes: later, end }));
                }
                member.queues[first as usize].small.complete_before(lanes - later, end);
                Change { arrivals: (lanes - later).0.count_ones().into(), ..Change::default() }
            }
        };
        self.record(|| Event::Delivered(ticket));
        self.change(object, change).map(|_| true)
    }
}
