//! Each thread's stack of contexts, whose top is the current one.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use cardless_abi::*;

use super::{CONTEXTS, Context, destroyed};
use crate::device::Device;
use crate::{Error, Handle, Result};

thread_local! {
    // The top has no destructor, so it still works in `atexit` handlers, which run after those of thread locals.
    static TOP: Cell<Handle> = const { Cell::new(Handle::NULL) };
    static BELOW: RefCell<std::mem::ManuallyDrop<Vec<Handle>>> =
        const { RefCell::new(std::mem::ManuallyDrop::new(Vec::new())) };
}

impl Context {
    /// The calling thread's context, if work can be given to it.
    pub fn current() -> Result<Arc<Self>> {
        let context = Self::current_even_if_faulted()?;
        context.check()?;
        Ok(context)
    }

    pub fn current_even_if_faulted() -> Result<Arc<Self>> {
        let handle = Self::current_handle();
        if handle.is_null() {
            return Err(no_context());
        }
        Self::get(handle).map_err(|_| destroyed(handle))
    }

    /// The device of a context, or of the current one. A primary context still has one after it has been reset.
    pub fn device_of(handle: Option<Handle>) -> Result<&'static Device> {
        let context = match (handle, Self::current_handle()) {
            (Some(handle), _) => CONTEXTS.get(handle)?,
            (None, Handle::NULL) => return Err(no_context()),
            (None, current) => CONTEXTS.get(current).map_err(|_| destroyed(current))?,
        };
        Ok(context.device)
    }

    /// Null if the thread has no context. It may have been destroyed.
    pub fn current_handle() -> Handle {
        TOP.get()
    }

    /// Replaces the top of the stack. The null handle pops it.
    pub fn set_current(handle: Handle) -> Result<()> {
        if handle.is_null() {
            pop();
        } else {
            CONTEXTS.get(handle)?;
            TOP.set(handle);
        }
        Ok(())
    }

    pub fn push_current(handle: Handle) -> Result<()> {
        CONTEXTS.get(handle)?;
        let covered = TOP.replace(handle);
        if !covered.is_null() {
            BELOW.with_borrow_mut(|below| below.push(covered));
        }
        Ok(())
    }

    pub fn pop_current() -> Result<Handle> {
        Some(pop()).filter(|handle| !handle.is_null()).ok_or_else(no_context)
    }
}

pub(super) fn pop_if_current(handle: Handle) {
    if TOP.get() == handle {
        pop();
    }
}

fn pop() -> Handle {
    let uncovered = BELOW.with_borrow_mut(|below| {
        let uncovered = below.pop();
        if below.is_empty() {
            // Nothing frees the list when its thread ends.
            below.shrink_to_fit();
        }
        uncovered
    });
    TOP.replace(uncovered.unwrap_or(Handle::NULL))
}

fn no_context() -> Error {
    Error::new(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context")
        .with_help("call cuDevicePrimaryCtxRetain and cuCtxSetCurrent, or cuCtxCreate")
}
