//! A device's primary context: shared by whoever retains it, and with one handle for the life of the process.

use std::sync::Arc;

use cardless_abi::*;
use parking_lot::{Mutex, MutexGuard};

use crate::context::Context;
use crate::device::{Device, MAX_DEVICES};
use crate::{Error, Result, stream};

static STATES: [Mutex<State>; MAX_DEVICES] =
    [const { Mutex::new(State { latest: None, retains: 0, flags: 0 }) }; MAX_DEVICES];

struct State {
    /// Its latest life, which may be over.
    latest: Option<Arc<Context>>,
    retains: usize,
    flags: u32,
}

impl State {
    fn active(&self) -> Option<&Arc<Context>> {
        self.latest.as_ref().filter(|context| !context.is_destroyed())
    }

    fn end(&mut self) {
        if let Some(context) = self.active() {
            super::end(context);
        }
        self.flags = 0;
    }
}

fn state(device: &Device) -> MutexGuard<'static, State> {
    STATES[device.ordinal()].lock()
}

pub fn retain(device: &'static Device) -> Result<Arc<Context>> {
    let mut state = state(device);
    let context = match state.active() {
        Some(active) => active.clone(),
        None => {
            let context = Context::create_primary(device, state.flags, state.latest.as_ref().map(|it| it.handle()))?;
            state.latest.insert(context).clone()
        }
    };
    state.retains += 1;
    Ok(context)
}

pub fn release(device: &Device) -> Result<()> {
    stream::check_may_wait()?;
    let mut state = state(device);
    state.retains = state.retains.checked_sub(1).ok_or_else(|| {
        Error::new(CUDA_ERROR_INVALID_CONTEXT, format!("the primary context of {device:?} is not retained"))
    })?;
    if state.retains == 0 {
        state.end();
    }
    Ok(())
}

/// Ends the primary context, whoever retains it. The next retain begins it anew.
pub fn reset(device: &Device) -> Result<()> {
    stream::check_may_wait()?;
    state(device).end();
    Ok(())
}

/// The primary context, if it is active.
pub fn active(device: &Device) -> Option<Arc<Context>> {
    state(device).active().cloned()
}

pub fn flags(device: &Device) -> u32 {
    let state = state(device);
    state.active().map_or(state.flags, |context| context.preferences().flags)
}

pub fn set_flags(device: &Device, flags: u32) {
    let mut state = state(device);
    state.flags = flags;
    if let Some(context) = state.active() {
        context.preferences().flags = flags;
    }
}
