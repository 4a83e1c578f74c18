//! Runs a phase on a stack of its own, so that a group which stays in a loop can be preempted there.
//!
//! That is what guarantees progress: a loop need not be known to wait for the others to get their turn.

use std::mem::offset_of;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::arena::Header;
use super::compile::PhaseFunction;
use crate::memory::NoRoom;

const STACK_BYTES: usize = 2 << 20;
/// One for each warp that an H100 holds. Each takes two of the 65,530 mappings that Linux allows a process.
const MOST_PREEMPTED: usize = 132 * 64;
/// What a thread keeps for later launches.
const MOST_SPARE: usize = 32;

static FIBERS: AtomicUsize = AtomicUsize::new(0);

/// A phase with its arguments.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) function: PhaseFunction,
    pub(super) arena: *mut u8,
    pub(super) ready: *mut u32,
    pub(super) arrived: *mut u32,
}

impl Call {
    /// # Safety
    ///
    /// The arena must be set up for the code and its launch, and each bank must have a mask for every phase and group.
    #[inline(always)]
    pub(super) unsafe fn make(self) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { (self.function)(self.arena, self.ready, self.arrived) }
    }
}

/// What [`Header::running`] points at, on the fiber's own stack.
pub(super) struct Running {
    yielder: *const Yielder<Call, Option<u64>>,
    /// The one that made the last heartbeat.
    group: Option<u32>,
}

pub(super) struct Fiber(Coroutine<Call, Option<u64>, ()>);

impl Fiber {
    fn new() -> Result<Self, NoRoom> {
        let stack = DefaultStack::new(STACK_BYTES).or(Err(NoRoom::FOR_A_BLOCK))?;
        FIBERS.fetch_add(1, Relaxed);
        Ok(Self(Coroutine::with_stack(stack, |yielder, mut call: Call| {
            loop {
                let mut running = Running { yielder, group: None };
                // SAFETY: the promise made to `resume`.
                let result = unsafe {
                    running_of(call.arena).write(&raw mut running);
                    let result = call.make();
                    running_of(call.arena).write(std::ptr::null_mut());
                    result
                };
                call = yielder.suspend(Some(result));
            }
        })))
    }

    /// Makes the call, or goes on with it if it was preempted. Gives its result, or none if it is preempted.
    ///
    /// # Safety
    ///
    /// As for [`Call::make`].
    #[inline(always)]
    pub(super) unsafe fn resume(&mut self, call: Call) -> Option<u64> {
        self.0.resume(call).as_yield().flatten()
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        FIBERS.fetch_sub(1, Relaxed);
        // SAFETY: no frame on a suspended fiber has a destructor.
        unsafe { self.0.force_reset() }
    }
}

fn running_of(arena: *mut u8) -> *mut *mut Running {
    arena.wrapping_add(offset_of!(Header, running)).cast()
}

/// Suspends the running fiber, if there is one and the same group made its last heartbeat.
///
/// # Safety
///
/// Only a callout from the arena's code may call this, and with nothing borrowed or left to drop.
pub(super) unsafe fn preempt(arena: *mut u8, group: u32) {
    // SAFETY: the header points at a live `Running` just while its fiber runs.
    unsafe {
        let running = running_of(arena).read();
        if !running.is_null() && (*running).group.replace(group) == Some(group) {
            running_of(arena).write(std::ptr::null_mut());
            (*(*running).yielder).suspend(None);
            running_of(arena).write(running);
        }
    }
}

/// A thread's fibers that are between calls.
#[derive(Default)]
pub(super) struct Spares(Vec<Fiber>);

impl Spares {
    #[inline(always)]
    pub(super) fn next(&mut self) -> Result<&mut Fiber, NoRoom> {
        if self.0.is_empty() {
            self.0.push(Fiber::new()?);
        }
        self.0.last_mut().ok_or(NoRoom::FOR_A_BLOCK)
    }

    /// Takes what [`Self::next`] gave, unless no other can be had in its place.
    pub(super) fn take(&mut self) -> Option<Fiber> {
        if self.0.len() == 1 {
            self.0.insert(0, (FIBERS.load(Relaxed) < MOST_PREEMPTED).then(Fiber::new)?.ok()?);
        }
        self.0.pop()
    }

    pub(super) fn put(&mut self, fiber: Fiber) {
        if self.0.len() < MOST_SPARE {
            self.0.push(fiber);
        }
    }
}

/// Does deep work for a caller whose own stack may be small.
pub(super) fn on_large_stack<R>(work: impl FnOnce() -> R) -> Result<R, NoRoom> {
    Ok(corosensei::on_stack(DefaultStack::new(STACK_BYTES).or(Err(NoRoom("the compiler")))?, work))
}
