//! Contexts: what owns memory, modules, streams and events on a device, and what a kernel's fault ends.

mod current;
mod green;
mod limits;
mod memory;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cardless_abi::*;
use cardless_exec::texture::TextureTable;
use cardless_exec::{AddressMap, Console};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

pub use green::GreenContext;
pub use limits::Preferences;

use crate::device::Device;
use crate::memory::{SharedMap, space};
use crate::stream::StreamOrder;
use crate::{Error, Handle, HandleKind, HandleTable, Result};

static CONTEXTS: HandleTable<Context> = HandleTable::new(HandleKind::Context, CUDA_ERROR_INVALID_CONTEXT);

/// One life of a context. A primary context keeps its handle from life to life, but is a new `Context` in each.
pub struct Context {
    handle: Handle,
    id: u64,
    device: &'static Device,
    is_primary: bool,
    map: SharedMap,
    textures: Mutex<TextureTable>,
    streams: Mutex<StreamOrder>,
    green: Mutex<Vec<Arc<GreenContext>>>,
    console: Console,
    /// Where the strings are that the device runtime has given to kernels.
    texts: Mutex<FxHashMap<&'static str, u64>>,
    preferences: Mutex<Preferences>,
    heap: limits::LazyHeap,
    fault: OnceLock<Error>,
    is_destroyed: AtomicBool,
    /// Set by a fault or by destruction, to end the kernels that are running.
    cancel: AtomicBool,
}

impl Context {
    pub fn create(device: &'static Device, flags: u32) -> Result<Arc<Self>> {
        Ok(StreamOrder::open(CONTEXTS.insert_with(|handle| Self::new(handle, device, flags, false))?))
    }

    /// A life of a primary context, under the handle of its `earlier` one.
    pub(crate) fn create_primary(device: &'static Device, flags: u32, earlier: Option<Handle>) -> Result<Arc<Self>> {
        let new = |handle| Self::new(handle, device, flags, true);
        Ok(StreamOrder::open(match earlier {
            Some(handle) => CONTEXTS.replace(handle, Arc::new(new(handle)))?,
            None => CONTEXTS.insert_with(new)?,
        }))
    }

    /// A context that has not been destroyed, though it may have faulted.
    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        let context = CONTEXTS.get(handle)?;
        context.check_alive()?;
        Ok(context)
    }

    pub fn all() -> Vec<Arc<Self>> {
        let contexts = CONTEXTS.entries().into_iter().filter(|(handle, context)| *handle == context.handle);
        contexts.map(|(_, context)| context).filter(|context| !context.is_destroyed()).collect()
    }

    /// Takes its handle from a context that is about to end.
    pub(crate) fn unregister(handle: Handle) -> Result<Arc<Self>> {
        if CONTEXTS.get(handle)?.is_primary {
            return Err(Error::new(CUDA_ERROR_INVALID_CONTEXT, "a primary context cannot be destroyed")
                .with_help("cuDevicePrimaryCtxRelease or cuDevicePrimaryCtxReset ends it"));
        }
        current::pop_if_current(handle);
        Ok(CONTEXTS.remove(handle)?)
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// A number that no other context of this process ever has.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn device(&self) -> &'static Device {
        self.device
    }

    pub fn is_primary(&self) -> bool {
        self.is_primary
    }

    pub fn is_destroyed(&self) -> bool {
        self.is_destroyed.load(Ordering::SeqCst)
    }

    pub fn check_alive(&self) -> Result<()> {
        if self.is_destroyed() { Err(destroyed(self.handle)) } else { Ok(()) }
    }

    /// Follows the making of an object. Another thread may have destroyed the context, and swept up, meanwhile.
    pub(crate) fn sweep_if_destroyed(&self, release_all: fn(&Self)) -> Result<()> {
        self.check_alive().inspect_err(|_| release_all(self))
    }

    /// Fails if the context has been destroyed or has faulted. A fault is reported by every later call.
    pub fn check(&self) -> Result<()> {
        self.check_alive()?;
        self.fault.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// Its kernels stop, and its pending work is skipped. Only the first fault counts.
    pub fn fail(&self, fault: Error) {
        let _ = self.fault.set(fault);
        self.cancel.store(true, Ordering::Release);
    }

    pub fn enable_peer_access(&self, peer: &Context) -> Result<()> {
        if !self.device.can_access(peer.device) {
            let message = format!("{:?} cannot be given access to {:?}", self.device, peer.device);
            return Err(Error::new(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, message));
        }
        if !space::set_peer_access(self.handle, peer.handle, true) {
            return Err(Error::new(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "access to this peer is on already"));
        }
        Ok(())
    }

    pub fn disable_peer_access(&self, peer: &Context) -> Result<()> {
        // Kernels that were launched while it was on must still find the peer's memory.
        self.finish_work()?;
        if !space::set_peer_access(self.handle, peer.handle, false) {
            return Err(Error::new(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "access to this peer is off"));
        }
        Ok(())
    }

    /// What one launch can reach: all that is there now, and all that appears while it runs.
    pub(crate) fn address_map(&self) -> AddressMap {
        let live = self.map.clone();
        self.map.lock().clone().with_fallback(move |address| {
            let late = live.lock().find(address).cloned();
            late.or_else(|| crate::memory::registered_region(address))
        })
    }

    /// Set once running work should stop. Work that may wait without end must look at it now and then.
    pub fn cancel_flag(&self) -> &AtomicBool {
        &self.cancel
    }

    /// For memory that is no allocation, and that only this context can reach.
    pub(crate) fn edit_address_map<T>(&self, edit: impl FnOnce(&mut AddressMap) -> T) -> T {
        edit(&mut self.map.lock())
    }

    /// What the handles of its textures and surfaces name at this moment.
    pub(crate) fn textures(&self) -> MutexGuard<'_, TextureTable> {
        self.textures.lock()
    }

    pub(crate) fn texts(&self) -> MutexGuard<'_, FxHashMap<&'static str, u64>> {
        self.texts.lock()
    }

    pub(crate) fn console(&self) -> &Console {
        &self.console
    }

    pub(crate) fn streams(&self) -> MutexGuard<'_, StreamOrder> {
        self.streams.lock()
    }

    fn new(handle: Handle, device: &'static Device, flags: u32, is_primary: bool) -> Self {
        Self {
            handle,
            id: next_id(),
            device,
            is_primary,
            map: space::add_context(handle, device),
            textures: Mutex::default(),
            streams: Mutex::default(),
            green: Mutex::default(),
            console: Console::new(),
            texts: Mutex::default(),
            preferences: Mutex::new(Preferences::new(flags)),
            heap: limits::LazyHeap::default(),
            fault: OnceLock::new(),
            is_destroyed: AtomicBool::new(false),
            cancel: AtomicBool::new(false),
        }
    }

    /// Lets the work so far finish, and refuses any more.
    pub(crate) fn close(&self) {
        let _ = self.finish_work();
        self.is_destroyed.store(true, Ordering::SeqCst);
        self.cancel.store(true, Ordering::Release);
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Context {}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "context {} on {:?}", self.handle, self.device)
    }
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(crate) fn destroyed(handle: Handle) -> Error {
    Error::new(CUDA_ERROR_CONTEXT_IS_DESTROYED, format!("context {handle} has been destroyed"))
}
