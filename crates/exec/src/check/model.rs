//! The memory model that the checker holds a launch to: that of the PTX manual ("Memory Consistency Model").
//!
//! Two accesses *conflict* if they share a byte and one writes. They *race* unless they are morally strong, or one
//! happens before the other.
//!
//! **Morally strong.** Both are atomic or volatile, and the scope of each includes the other's thread.
//!
//! **Happens before** is program order, closed over:
//! - barriers of a block, of a cluster, mbarriers and `__syncwarp`, for the threads that take part;
//! - a *release* (a fence and then a strong write, or a releasing write) that an *acquire* (a strong read and then a
//!   fence, or an acquiring read) observes, if the scopes of all four include both threads;
//! - the wait that completes an asynchronous operation, which until then is in flight and before nothing.
//!
//! Shuffles and votes order no memory. A race that only they prevent is *formal*, as is a missing acquire that no cache
//! can show: today's cards give the expected result.
//!
//! The checker is stricter than the manual about `volatile`, which the manual makes a relaxed atomic. It excuses a flag
//! that is polled, but a volatile store otherwise conflicts as a plain one does: it is data that lacks its lock.
//!
//! It is more lenient where NVIDIA's own samples and libraries are:
//! - A strong access needs no acquire, since it passes the caches. So do `.cg` and `.cv`, which count as volatile.
//! - A fence, a barrier and another thread's strong write make a release. So do a strong read, a barrier and another
//!   thread's fence make an acquire.
//! - A plain read beside a compare-and-swap is the first guess of its loop.
//! - A plain store after a fence, to a word that the block has polled, unlocks or resets it.
//! - Stores of one value do not race, nor does a read that follows any of them.
//! - A read does not count if the thread [throws its value away](super::discarded).

use cardless_ptx::ir::{AsyncOp, Op, Order, Space, WARP_SIZE};

use super::order::{Moment, Ordering, Reach};
use super::site::Site;
use crate::Operation;

/// One of two accesses to the same bytes.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub(super) site: Site,
    pub(super) moment: Moment,
}

/// Why two accesses race.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Unordered,
    /// Both are strong, but a scope leaves the other thread out.
    NarrowScope,
    /// The earlier one is asynchronous, and the later thread has not waited for it.
    NotWaitedFor,
    /// The later thread has seen a release, but has not acquired. `is_formal` unless its cache may be stale.
    NoAcquire {
        is_formal: bool,
    },
    /// Only a shuffle or a vote stands between them.
    NoSyncwarp,
}

/// Whether two accesses, of which one writes, need an order. `apart` is the narrowest scope that holds both threads.
pub(super) fn conflict(sides: [&Side; 2], space: Space, apart: Reach) -> Option<Cause> {
    let [a, b] = sides.map(|side| &side.site);
    let [warp, other_warp] = sides.map(|side| (side.moment.block, side.moment.thread as usize / WARP_SIZE));
    let is_repeated_copy = match a.op {
        // Triton has several threads copy an element that is smaller than their layout.
        Op::Async(AsyncOp::Copy { .. }) => true,
        // CUTLASS has every lane of a warp store the same tile.
        Op::Async(AsyncOp::Tensor(..)) => {
            space == Space::Global && warp == other_warp && sides[0].moment.thread != sides[1].moment.thread
        }
        _ => false,
    };
    if is_repeated_copy && a.location == b.location && sides[1].moment.time == Moment::IN_FLIGHT {
        return None;
    }
    if !(a.is_strong() && b.is_strong()) {
        let is_guess = |read: &Site, swap: &Site| read.operation == Operation::Read && swap.compares;
        return (!is_guess(a, b) && !is_guess(b, a)).then_some(Cause::Unordered);
    }
    if a.reach.min(b.reach) < apart {
        return Some(Cause::NarrowScope);
    }
    // Old code takes a warp's lanes to be in step, which they have not been since Volta.
    let is_warp_synchronous =
        space == Space::Shared && warp == other_warp && [a.order, b.order] == [Order::Volatile; 2];
    let is_data = !a.is_flag && !b.is_flag && (a.is_volatile_store() || b.is_volatile_store());
    (is_warp_synchronous || is_data).then_some(Cause::Unordered)
}

/// What is left of a conflict, given how far the `earlier` access is ordered before the `later`.
pub(super) fn race(later: &Side, earlier: &Side, space: Space, conflict: Cause, ordering: Ordering) -> Option<Cause> {
    match ordering {
        Ordering::HappensBefore => None,
        Ordering::Observed | Ordering::AcquiredByNeighbour if later.site.is_strong() => None,
        Ordering::Observed => {
            let is_cached = space == Space::Global && later.site.operation == Operation::Read;
            Some(Cause::NoAcquire { is_formal: !is_cached || later.moment.block == earlier.moment.block })
        }
        Ordering::AcquiredByNeighbour | Ordering::Converged => Some(Cause::NoSyncwarp),
        Ordering::None if earlier.moment.is_asynchronous => Some(Cause::NotWaitedFor),
        Ordering::None => Some(conflict),
    }
}
