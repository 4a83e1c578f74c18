//! Keeps a process that has a cap on its memory or its addresses from running into it.
//!
//! An allocation that fails ends the process, in Rust as in LLVM. So whatever takes much memory, or takes it again and
//! again, first makes a [`Claim`], which can fail. The small needs in between live on what claims must leave free, and
//! after that on the [`reserve`]. Without a cap, a claim costs next to nothing.

mod caps;
mod reserve;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex};

pub use self::caps::is_capped;
pub use self::reserve::AllocatorWithReserve;

/// What every claim leaves free.
const LEFT_BY_ALL: usize = 4 << 20;
/// What buffers and threads leave besides, so that kernels still run when no more of those fit.
const LEFT_FOR_WORK: usize = 12 << 20;
/// How much may be claimed between two looks at what is free.
const LOOK_EVERY: usize = 1 << 20;
/// The stack of a thread with no special needs.
pub const USUAL_STACK: usize = 2 << 20;
/// Longer than most compiling takes, and limited because the claim in the way may be the caller's own.
const PATIENCE_WITH_OTHER_CLAIMS: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(1);
/// A thread cannot start while its parent holds the loader's lock, as a library's constructor does.
const PATIENCE_WITH_A_NEW_THREAD: Duration = Duration::from_millis(500);

static SINCE_LAST_LOOK: AtomicUsize = AtomicUsize::new(LOOK_EVERY);
/// The sum of the claims that are held.
static PROMISED: AtomicUsize = AtomicUsize::new(0);

/// The process is too near its cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the process has no memory left for {purpose}; see `ulimit -d` and `ulimit -v`")]
pub struct NoRoom {
    pub(crate) purpose: &'static str,
}

impl NoRoom {
    pub(crate) const FOR_A_BLOCK: Self = Self { purpose: "a block's registers and memory" };
}

/// Memory that buffers and large claims leave free while this lives.
#[derive(Debug)]
pub struct Claim(usize);

impl Drop for Claim {
    fn drop(&mut self) {
        if self.0 > 0 {
            PROMISED.fetch_sub(self.0, Relaxed);
        }
    }
}

/// Asks for room for work that is about to allocate some `bytes`.
pub fn claim(bytes: usize, purpose: &'static str) -> Result<Claim, NoRoom> {
    // Small needs fit in the slack of the estimates, and must not fail because a compiler happens to be at work.
    let claim = if bytes > LOOK_EVERY {
        promise(bytes, LEFT_BY_ALL, PATIENCE_WITH_OTHER_CLAIMS)
    } else {
        (room_beyond(bytes, LEFT_BY_ALL) != Room::TooLittle).then_some(Claim(0))
    };
    claim.ok_or(NoRoom { purpose })
}

/// Asks for room for a buffer of the program's.
pub fn claim_buffer(bytes: usize) -> Option<Claim> {
    promise(bytes, LEFT_BY_ALL + LEFT_FOR_WORK, PATIENCE_WITH_OTHER_CLAIMS)
}

/// Starts a thread, if its stack fits as a buffer would.
pub fn spawn(name: &str, stack_bytes: usize, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let refusal = || io::Error::new(io::ErrorKind::OutOfMemory, NoRoom { purpose: "its stack" });
    let _claim = promise(stack_bytes, LEFT_BY_ALL + LEFT_FOR_WORK, Duration::ZERO).ok_or_else(refusal)?;
    let (announce, started) = mpsc::sync_channel(1);
    thread::Builder::new().name(name.into()).stack_size(stack_bytes).spawn(move || {
        prepare_to_sleep();
        _ = announce.send(());
        work();
    })?;
    if is_capped() {
        // The C library allocates for a thread's own variables, past the reserve, and ends the process if it cannot.
        prepare_to_sleep();
        _ = started.recv_timeout(PATIENCE_WITH_A_NEW_THREAD);
    }
    Ok(())
}

/// Makes the variables that a thread needs the first time that it waits for a lock.
fn prepare_to_sleep() {
    Condvar::new().wait_until(&mut Mutex::new(()).lock(), Instant::now());
}

/// Lengthens a part of a block's state to `length`, if it is shorter.
#[inline]
pub(crate) fn lengthen<T: Clone>(vector: &mut Vec<T>, length: usize, filler: T) -> Result<(), NoRoom> {
    if vector.capacity() < length {
        let capacity = length.max(2 * vector.capacity());
        let _claim = claim(capacity * size_of::<T>(), NoRoom::FOR_A_BLOCK.purpose)?;
        vector.try_reserve_exact(capacity - vector.len()).or(Err(NoRoom::FOR_A_BLOCK))?;
    }
    if vector.len() < length {
        vector.resize(length, filler);
    }
    Ok(())
}

#[derive(PartialEq)]
enum Room {
    /// There is no cap, or too little has been claimed since the last look to matter.
    Ample,
    Left(usize),
    TooLittle,
}

/// What would be left after `bytes` and `spare`, if no other claim were held.
fn room_beyond(bytes: usize, spare: usize) -> Room {
    let counted = bytes.min(LOOK_EVERY);
    if SINCE_LAST_LOOK.fetch_add(counted, Relaxed) + counted < LOOK_EVERY && !reserve::has_been_tapped() {
        return Room::Ample;
    }
    let room = caps::room().map_or(Room::Ample, |room| {
        let left = room.checked_sub(bytes.saturating_add(spare + reserve::missing_bytes()));
        left.filter(|_| reserve::refill()).map_or(Room::TooLittle, Room::Left)
    });
    SINCE_LAST_LOOK.store(if room == Room::TooLittle { LOOK_EVERY } else { 0 }, Relaxed);
    room
}

/// A claim that is held counts in full, even after its memory has been taken. So if only other claims are in the way,
/// this waits for them to end.
fn promise(bytes: usize, spare: usize, patience: Duration) -> Option<Claim> {
    let mut waited = Duration::ZERO;
    loop {
        let left = match room_beyond(bytes, spare) {
            Room::Ample => return Some(Claim(0)),
            Room::Left(left) => left,
            Room::TooLittle => return None,
        };
        if PROMISED.fetch_update(Relaxed, Relaxed, |others| (others <= left).then(|| others + bytes)).is_ok() {
            return Some(Claim(bytes));
        }
        SINCE_LAST_LOOK.store(LOOK_EVERY, Relaxed);
        if waited >= patience {
            return None;
        }
        thread::sleep(PAUSE);
        waited += PAUSE;
    }
}
