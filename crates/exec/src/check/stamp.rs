//! An access in 64 bits, and the quick tests of whether one follows another.

use cardless_ptx::ir::SiteId;

use super::order::Moment;

/// Packed by a [`StampLayout`]. Zero is none.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Stamp(u64);

impl Stamp {
    const PRESENT: u64 = 1;
    pub(super) const WRITES: u64 = 2;
    /// Volatile or atomic.
    pub(super) const STRONG: u64 = 4;
    /// Strong, and no other access with this flag can race with it.
    pub(super) const UNIVERSAL: u64 = 8;
    /// A write whose value another thread has stored too, unordered.
    pub(super) const REPEATED: u64 = 16;
    /// Of a word that is polled.
    pub(super) const FLAG: u64 = 32;
    const FLAG_BITS: u32 = 6;
    /// Of no block, since a stamp's top bit is spare.
    pub(super) const OF_SEVERAL_BLOCKS: Self = Self(u64::MAX);

    #[inline(always)]
    pub(super) fn is(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    #[inline(always)]
    pub(super) fn with(self, flag: u64) -> Self {
        Self(self.0 | flag)
    }

    /// That of a later lane. `thread_shift` is the accessor's.
    pub(super) fn after(self, lanes: usize, thread_shift: u32) -> Self {
        Self(self.0 + ((lanes as u64) << thread_shift))
    }

    #[inline(always)]
    pub(super) fn exists(self) -> bool {
        self.0 != 0
    }
}

/// From the top: block, time, whether it is asynchronous, thread, site, flags. Time gets the bits that the launch's
/// size leaves. A time too large for them is stamped as the largest, which can hide a race but not invent one.
#[derive(Clone, Copy)]
pub(super) struct StampLayout {
    thread_shift: u32,
    time_shift: u32,
    block_shift: u32,
}

impl StampLayout {
    pub(super) fn new(blocks: u64, threads: u32, sites: usize) -> Self {
        let bits = |count: u64| count.next_power_of_two().ilog2();
        let thread_shift = Stamp::FLAG_BITS + bits(sites as u64);
        let time_shift = thread_shift + bits(threads.into()).max(5) + 1;
        Self { thread_shift, time_shift, block_shift: (63 - bits(blocks)).clamp(time_shift + 1, time_shift + 32) }
    }

    /// All ones, which stand for [`Moment::IN_FLIGHT`].
    fn time_mask(self) -> u64 {
        (1 << (self.block_shift - self.time_shift)) - 1
    }

    fn asynchronous(self) -> u64 {
        1 << (self.time_shift - 1)
    }

    #[inline]
    fn pack(self, moment: Moment) -> u64 {
        let time = u64::from(moment.time).min(self.time_mask() - u64::from(moment.time != Moment::IN_FLIGHT));
        let asynchronous = if moment.is_asynchronous { self.asynchronous() } else { 0 };
        moment.block << self.block_shift
            | time << self.time_shift
            | asynchronous
            | u64::from(moment.thread) << self.thread_shift
    }

    /// `now` is the moment of lane 0, and `floor` the time before which the whole block is ordered. If the access is
    /// `deferred`, it is compared as the thread's own, and recorded as in flight.
    #[inline]
    pub(super) fn accessor(self, now: Moment, floor: u32, site: SiteId, flags: u64, deferred: bool) -> Accessor {
        Accessor {
            first_lane: self.pack(now) | u64::from(site.0) << Stamp::FLAG_BITS | flags | Stamp::PRESENT,
            in_flight: if deferred { self.time_mask() << self.time_shift | self.asynchronous() } else { 0 },
            thread_shift: self.thread_shift,
            block_shift: self.block_shift,
            identity: u64::MAX << self.block_shift | ((1 << self.time_shift) - (1 << self.thread_shift)),
            block_start: now.block << self.block_shift,
            ordered_span: u64::from(floor).min(self.time_mask()) << self.time_shift,
        }
    }

    pub(super) fn moment(self, stamp: Stamp) -> Moment {
        let time = stamp.0 >> self.time_shift & self.time_mask();
        Moment {
            block: stamp.0 >> self.block_shift,
            thread: ((stamp.0 & (self.asynchronous() - 1)) >> self.thread_shift) as u32,
            time: if time == self.time_mask() { Moment::IN_FLIGHT } else { time as u32 },
            is_asynchronous: stamp.is(self.asynchronous()),
        }
    }

    pub(super) fn site(self, stamp: Stamp) -> SiteId {
        SiteId((self.site_and_flags(stamp) >> Stamp::FLAG_BITS) as u32)
    }

    #[inline(always)]
    pub(super) fn site_and_flags(self, stamp: Stamp) -> u64 {
        stamp.0 & ((1 << self.thread_shift) - 1)
    }

    /// A function that moves the stamps of one site from one moment to another, and leaves all others.
    pub(super) fn mover(self, site: SiteId, from: Moment, to: Moment) -> impl Fn(Stamp) -> Stamp {
        let [from, to] = [from, to].map(|moment| self.pack(moment) | u64::from(site.0) << Stamp::FLAG_BITS);
        move |stamp| if (stamp.0 ^ from) >> Stamp::FLAG_BITS == 0 { Stamp(stamp.0 ^ from ^ to) } else { stamp }
    }
}

/// A warp making one access.
#[derive(Clone, Copy)]
pub(super) struct Accessor {
    first_lane: u64,
    in_flight: u64,
    pub(super) thread_shift: u32,
    block_shift: u32,
    /// The bits of the block and the thread.
    identity: u64,
    /// Stamps in this span are of this block, and older than its last barrier.
    block_start: u64,
    ordered_span: u64,
}

impl Accessor {
    #[inline(always)]
    pub(super) fn stamp(&self, lane: usize) -> Stamp {
        Stamp(self.first_lane + ((lane as u64) << self.thread_shift))
    }

    /// What the shadow keeps of one of its stamps.
    #[inline(always)]
    pub(super) fn recorded(&self, own: Stamp) -> Stamp {
        own.with(self.in_flight)
    }

    #[inline(always)]
    pub(super) fn is_of_block(&self, stamp: Stamp) -> bool {
        (stamp.0 ^ self.block_start) >> self.block_shift == 0
    }

    #[inline(always)]
    pub(super) fn is_before_barrier(&self, earlier: Stamp) -> bool {
        !earlier.exists() | (earlier.0.wrapping_sub(self.block_start) < self.ordered_span)
    }

    /// The quick cases: no access, the same thread's, or one before the block's last barrier.
    #[inline(always)]
    pub(super) fn plainly_follows(&self, own: Stamp, earlier: Stamp) -> bool {
        self.is_before_barrier(earlier) | ((own.0 ^ earlier.0) & self.identity == 0)
    }

    /// A strong access races with less than a plain one does, so it cannot stand for one.
    #[inline(always)]
    pub(super) fn replaces_first(&self, own: Stamp, first: Stamp) -> bool {
        self.plainly_follows(own, first) & !(own.is(Stamp::STRONG) & first.exists() & !first.is(Stamp::STRONG))
    }

    #[inline(always)]
    pub(super) fn replaces_second(&self, own: Stamp, first: Stamp, second: Stamp) -> bool {
        self.plainly_follows(own, second) | (self.distance(first, self.recorded(own)) >= self.distance(first, second))
    }

    #[inline(always)]
    pub(super) fn may_race(&self, own: Stamp, earlier: Stamp) -> bool {
        !self.plainly_follows(own, earlier) & (own.0 & earlier.0 & Stamp::UNIVERSAL == 0)
    }

    #[inline(always)]
    fn distance(&self, a: Stamp, b: Stamp) -> u64 {
        (a.0 ^ b.0) & self.identity
    }
}
