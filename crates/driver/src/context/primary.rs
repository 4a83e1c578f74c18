//! A device's primary context: shared by whoever retains it, and with one handle for the life of the process.

use std::sync::Arc;

use cardless_abi::*;
use parking_lot::Mutex;

use super::{CONTEXTS, Context};
use crate::device::Device;
use crate::stream::{self, StreamList};
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct PrimaryContext(Mutex<State>);

#[derive(Default)]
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
            context.end();
        }
        self.flags = 0;
    }
}

impl Device {
    pub fn retain_primary_context(&'static self) -> Result<Arc<Context>> {
        let mut state = self.primary().0.lock();
        let context = match state.active() {
            Some(active) => active.clone(),
            None => {
                let new = |handle| Context::new(handle, self, state.flags, true);
                let context = match &state.latest {
                    Some(ended) => CONTEXTS.replace(ended.handle, Arc::new(new(ended.handle)))?,
                    None => CONTEXTS.insert_with(new)?,
                };
                StreamList::open(&context);
                state.latest.insert(context).clone()
            }
        };
        state.retains += 1;
        Ok(context)
    }

    pub fn release_primary_context(&self) -> Result<()> {
        stream::check_may_wait()?;
        let mut state = self.primary().0.lock();
        state.retains = state.retains.checked_sub(1).ok_or_else(|| {
            Error::new(CUDA_ERROR_INVALID_CONTEXT, format!("the primary context of {self:?} is not retained"))
        })?;
        if state.retains == 0 {
            state.end();
        }
        Ok(())
    }

    /// Ends the primary context, whoever retains it. The next retain begins it anew.
    pub fn reset_primary_context(&self) -> Result<()> {
        stream::check_may_wait()?;
        self.primary().0.lock().end();
        Ok(())
    }

    /// The primary context, if it is active.
    pub fn primary_context(&self) -> Option<Arc<Context>> {
        self.primary().0.lock().active().cloned()
    }

    pub fn primary_context_flags(&self) -> u32 {
        let state = self.primary().0.lock();
        state.active().map_or(state.flags, |context| context.preferences().flags)
    }

    pub fn set_primary_context_flags(&self, flags: u32) {
        let mut state = self.primary().0.lock();
        state.flags = flags;
        if let Some(context) = state.active() {
            context.preferences().flags = flags;
        }
    }
}
