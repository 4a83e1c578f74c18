//! Green contexts: a share of a primary context's multiprocessors, with streams of its own.
//!
//! Memory, modules and events are the primary context's, so the context that a green one converts to is a second
//! handle of that. The share bounds a cooperative launch, and changes no speed.

use std::sync::Arc;

use cardless_abi::*;
use parking_lot::{Mutex, MutexGuard};

use super::{CONTEXTS, Context, next_id};
use crate::stream::StreamOrder;
use crate::{Handle, HandleKind, HandleTable, Result};

static GREEN: HandleTable<GreenContext> = HandleTable::new(HandleKind::GreenContext, CUDA_ERROR_INVALID_CONTEXT);

pub struct GreenContext {
    handle: Handle,
    as_context: Handle,
    id: u64,
    primary: Arc<Context>,
    multiprocessors: u32,
    streams: Mutex<StreamOrder>,
}

impl GreenContext {
    pub(crate) fn create(primary: Arc<Context>, multiprocessors: u32) -> Result<Arc<Self>> {
        let (as_context, id, streams) = (CONTEXTS.insert(primary.clone())?, next_id(), Mutex::default());
        let green = GREEN.insert_with(|handle| Self { handle, as_context, id, primary, multiprocessors, streams })?;
        StreamOrder::open_green(&green);
        green.primary.green.lock().push(green.clone());
        Ok(green)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(GREEN.get(handle)?)
    }

    /// Takes both of its handles away, once its work so far is done.
    pub(crate) fn close(&self) -> Result<()> {
        GREEN.remove(self.handle)?;
        super::current::pop_if_current(self.as_context);
        CONTEXTS.remove(self.as_context)?;
        self.ends().iter().for_each(|point| point.reach());
        self.primary.green.lock().retain(|other| other.id != self.id);
        let _streams = std::mem::take(&mut *self.streams());
        Ok(())
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn as_context(&self) -> Handle {
        self.as_context
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn primary(&self) -> &Arc<Context> {
        &self.primary
    }

    pub fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    pub(crate) fn streams(&self) -> MutexGuard<'_, StreamOrder> {
        self.streams.lock()
    }
}

impl Context {
    /// The green context that `handle`, which names this context, was converted from.
    pub fn green_behind(&self, handle: Handle) -> Option<Arc<GreenContext>> {
        let find = || self.green.lock().iter().find(|green| green.as_context == handle).cloned();
        (handle != self.handle).then(find).flatten()
    }

    pub(crate) fn green_contexts(&self) -> Vec<Arc<GreenContext>> {
        self.green.lock().clone()
    }
}
