//! Memory pools, and allocating and freeing in stream order.
//!
//! An allocation can be named as soon as its call returns, and no longer once its free has been called. Its bytes stay
//! untouched until the freeing stream gets that far: the same stream may reuse them at once, others only then.
//!
//! The list of pools is locked before a pool, and a pool before the address space and any stream.

mod blocks;
mod export;
mod properties;
mod slabs;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cardless_abi::*;
use parking_lot::Mutex;

pub use properties::{Home, Properties};
pub(crate) use properties::{check_peer, device_at, location_of, rights, wants_descriptor};

use crate::device::Device;
use crate::memory::{Access, Allocation, CHUNK, DeviceAddress, Gauge, MemoryError, MemoryKind, space};
use crate::stream::{Point, Stream, Work};
use crate::{Error, Handle, HandleKind, HandleTable, Result, check, require};
use blocks::Release;
use slabs::Slabs;

static POOLS: HandleTable<Pool> = HandleTable::new(HandleKind::MemoryPool, CUDA_ERROR_INVALID_VALUE);
/// The default pool of each home that has been asked about, and the current one.
static CHOSEN: Mutex<Vec<[Arc<Pool>; 2]>> = Mutex::new(Vec::new());
/// The pool of each allocation, by its id. A pool that has been destroyed has no handle to be found by. A leaf lock.
static OWNERS: Mutex<BTreeMap<u64, Arc<Pool>>> = Mutex::new(BTreeMap::new());
/// Whether some pool may hold more than its release threshold.
static MAY_HAVE_SURPLUS: AtomicBool = AtomicBool::new(false);

/// The largest `maxSize` for which the card finds addresses.
const LARGEST_LIMIT: usize = 1 << 47;

pub struct Pool {
    handle: Handle,
    properties: Properties,
    origin: Origin,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Default,
    Created,
    /// Stands for an exported pool, which has this identity.
    Imported(u64),
}

struct State {
    policy: Policy,
    slabs: Slabs,
    /// What other processes know the pool by, once it has been exported.
    token: Option<OwnedFd>,
}

/// When a pool reuses memory, and how much it keeps.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// Whether another stream may have memory once its free has been reached, rather than once the host has waited.
    pub is_opportunistic: bool,
    // These two are only reported back: when memory is short, a free counts from its call, and nothing has to wait.
    pub follows_events: bool,
    pub adds_dependencies: bool,
    pub release_threshold: u64,
}

impl Pool {
    pub fn create(properties: Properties) -> Result<Arc<Self>> {
        if properties.max_size > LARGEST_LIMIT {
            return Err(MemoryError::NoAddresses { bytes: properties.max_size }.into());
        }
        Self::new(properties, Origin::Created)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(POOLS.get(handle)?)
    }

    /// Allocations that are in use stay so.
    pub fn destroy(handle: Handle) -> Result<()> {
        require!(Self::get(handle)?.origin != Origin::Default, "a default pool cannot be destroyed");
        let pool = POOLS.remove(handle)?;
        for [default, current] in CHOSEN.lock().iter_mut().filter(|[_, current]| current.handle == handle) {
            *current = default.clone();
        }
        pool.state.lock().policy.release_threshold = 0;
        pool.shrink_to(0);
        Ok(())
    }

    pub fn default_for(home: Home) -> Result<Arc<Self>> {
        Self::chosen(home, |[default, _]| default.clone())
    }

    /// The pool that `cuMemAllocAsync` uses.
    pub fn current_for(home: Home) -> Result<Arc<Self>> {
        Self::chosen(home, |[_, current]| current.clone())
    }

    pub fn make_current(self: Arc<Self>, home: Home) -> Result<()> {
        require!(self.properties.home == home, "the pool is for {:?}, not {home:?}", self.properties.home);
        self.check_own()?;
        Self::chosen(home, |[_, current]| *current = self)
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn properties(&self) -> Properties {
        self.properties
    }

    pub fn policy(&self) -> Policy {
        self.state.lock().policy
    }

    pub fn change_policy(&self, change: impl FnOnce(&mut Policy)) {
        change(&mut self.state.lock().policy);
        MAY_HAVE_SURPLUS.store(true, Ordering::Relaxed);
    }

    pub fn reserved(&self) -> Gauge {
        self.state.lock().slabs.reserved
    }

    pub fn used(&self) -> Gauge {
        self.state.lock().slabs.used
    }

    pub fn reset_reserved_high(&self) {
        self.state.lock().slabs.reserved.reset_high();
    }

    pub fn reset_used_high(&self) {
        self.state.lock().slabs.used.reset_high();
    }

    /// Gives back unused memory, but keeps at least `bytes`.
    pub fn shrink_to(&self, bytes: usize) {
        let slabs = &mut self.state.lock().slabs;
        slabs.shorten_quarantine(0);
        slabs.shrink(|reserved| reserved.saturating_sub(CHUNK) >= bytes);
    }

    pub fn is_accessible_from(&self, location: CUmemLocation) -> Result<bool> {
        let device = device_at(location).map_err(|error| error.with_status(CUDA_ERROR_INVALID_VALUE))?;
        let access = self.state.lock().slabs.access();
        // Managed memory goes where it is used, and the card reports no access to it.
        Ok(!self.kind().is_managed()
            && device.map_or(self.kind().is_host(), |device| access.rights_of(device).is_some()))
    }

    /// Applies to allocations old and new.
    pub fn set_access(&self, grants: &[CUmemAccessDesc]) -> Result<()> {
        require!(!grants.is_empty(), "the list of locations is empty");
        let mut state = self.state.lock();
        let access = grants.iter().try_fold(state.slabs.access(), |access, grant| self.with_grant(access, grant))?;
        state.slabs.set_access(access);
        let own = space::allocations().into_iter().filter(|allocation| allocation.kind().pool() == Some(self.handle));
        own.for_each(|allocation| space::set_access(&allocation, access));
        Ok(())
    }

    /// The pool that an allocation is from.
    pub fn of(allocation: &Allocation) -> Option<Arc<Self>> {
        OWNERS.lock().get(&allocation.id()).cloned()
    }

    pub(crate) fn access(&self) -> Access {
        self.state.lock().slabs.access()
    }

    pub(crate) fn allocate(self: &Arc<Self>, size: usize, stream: &Stream) -> Result<DeviceAddress> {
        let reserved = self.reserved().current;
        let (allocation, is_in_use) = self.take(size, stream).or_else(|_| {
            self.properties.home.device().reclaim();
            self.take(size, stream)
        })?;
        OWNERS.lock().insert(allocation.id(), self.clone());
        // On the card, only an allocation that makes the pool grow is work in the stream.
        if self.reserved().current > reserved {
            stream.push(Work::NOTHING, &[]);
        }
        match (self.kind().is_host_visible(), allocation.storage()) {
            (true, _) => {}
            (_, storage) if is_in_use => drop(stream.push_bookkeeping(Work::infallible(move || storage.poison(size)))),
            (_, storage) => storage.poison(size),
        }
        if let Some(tell_checker) = check::allocation(allocation.bytes(), self.kind().contents()) {
            stream.push_bookkeeping(Work::infallible(tell_checker));
        }
        Ok(allocation.address())
    }

    /// Takes an allocation back: after the work so far in `stream`, or now.
    pub(crate) fn free(self: &Arc<Self>, allocation: &Allocation, stream: Option<&Stream>) -> Result<()> {
        let mut state = self.state.lock();
        if !space::unmap(allocation) {
            return Err(MemoryError::NotAllocated { address: allocation.address() }.into());
        }
        OWNERS.lock().remove(&allocation.id());
        // The stream keeps the pool, and so the memory, even if the program destroys it before the free is reached.
        let release = |stream: &Stream| Release { stream: stream.id(), point: stream.keep_until_reached(self.clone()) };
        state.slabs.free(allocation, stream.map(release));
        MAY_HAVE_SURPLUS.store(true, Ordering::Relaxed);
        drop(state);
        if stream.is_none() {
            self.release_surplus();
        }
        Ok(())
    }

    fn new(properties: Properties, origin: Origin) -> Result<Arc<Self>> {
        let access = match properties.home {
            Home::Device(device) => Access::NOBODY.with(device, true, true),
            Home::Host => Access::NOBODY,
            Home::Managed(_) => Access::EVERYONE,
        };
        let policy =
            Policy { follows_events: true, is_opportunistic: true, adds_dependencies: true, release_threshold: 0 };
        Ok(POOLS.insert_with(|handle| {
            let slabs = Slabs::new(properties, kind_of(handle, properties.home), access);
            Self { handle, properties, origin, state: Mutex::new(State { policy, slabs, token: None }) }
        })?)
    }

    fn chosen<T>(home: Home, use_them: impl FnOnce(&mut [Arc<Self>; 2]) -> T) -> Result<T> {
        let mut chosen = CHOSEN.lock();
        let index = chosen.iter().position(|[default, _]| default.properties.home == home).unwrap_or(chosen.len());
        if index == chosen.len() {
            let default = Self::new(Properties { home, is_exportable: false, max_size: 0 }, Origin::Default)?;
            chosen.push([default.clone(), default]);
        }
        Ok(use_them(&mut chosen[index]))
    }

    fn kind(&self) -> MemoryKind {
        kind_of(self.handle, self.properties.home)
    }

    pub(crate) fn check_own(&self) -> Result<()> {
        require!(!matches!(self.origin, Origin::Imported(_)), "an imported pool cannot allocate");
        Ok(())
    }

    fn with_grant(&self, access: Access, grant: &CUmemAccessDesc) -> Result<Access> {
        if grant.location.r#type != CU_MEM_LOCATION_TYPE_DEVICE {
            let stays_so = self.kind().is_host_visible() && grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
            return if stays_so { Ok(access) } else { Err(Error::not_supported("only a device's access can change")) };
        }
        let device = Device::get(grant.location.id)?;
        match (rights(grant.flags)?, self.properties.home) {
            ((true, false), _) => Err(Error::not_supported("as on the card, a pool cannot be read-only")),
            ((false, _), Home::Device(home)) if home == device => {
                Err(Error::new(CUDA_ERROR_INVALID_DEVICE, format!("{device:?} cannot lose access to its own pool")))
            }
            ((true, _), Home::Device(home)) => check_peer(device, home).map(|()| access.with(device, true, true)),
            ((reads, writes), _) => Ok(access.with(device, reads, writes)),
        }
    }

    /// Also says whether earlier work in the stream may still be using the bytes.
    fn take(&self, size: usize, stream: &Stream) -> Result<(Arc<Allocation>, bool), MemoryError> {
        let State { policy, slabs, .. } = &mut *self.state.lock();
        let is_in_use = Cell::new(false);
        let usable = |release: &Release<Point>| {
            let (is_own, is_reached) = (release.stream == stream.id(), release.point.is_reached());
            is_in_use.set(is_in_use.get() || is_own && !is_reached);
            is_own || policy.is_opportunistic && is_reached
        };
        Ok((slabs.allocate(size, usable)?, is_in_use.get()))
    }

    /// Whether it still holds too much because of frees that have not been reached.
    fn release_surplus(&self) -> bool {
        let State { policy, slabs, .. } = &mut *self.state.lock();
        let is_surplus = |reserved: usize| reserved as u64 > policy.release_threshold;
        if !is_surplus(slabs.reserved.current) {
            slabs.settle();
            return false;
        }
        slabs.shrink(is_surplus);
        is_surplus(slabs.reserved.current) && slabs.has_pending()
    }
}

fn kind_of(pool: Handle, home: Home) -> MemoryKind {
    match home {
        Home::Device(_) => MemoryKind::Pool(pool),
        Home::Host => MemoryKind::HostPool(pool),
        Home::Managed(_) => MemoryKind::ManagedPool(pool),
    }
}

/// Has every pool give back what it holds above its threshold, as it does whenever the host has waited for work.
pub(crate) fn release_surplus() {
    if MAY_HAVE_SURPLUS.load(Ordering::Relaxed) && MAY_HAVE_SURPLUS.swap(false, Ordering::Relaxed) {
        for (_, pool) in POOLS.entries() {
            MAY_HAVE_SURPLUS.fetch_or(pool.release_surplus(), Ordering::Relaxed);
        }
    }
}

/// Has the pools of `device` give back all that is not allocated, even if work before its free is still pending.
pub(crate) fn reclaim(device: &'static Device) {
    let pools = POOLS.entries().into_iter().filter(|(_, pool)| pool.properties.home.device() == device);
    for (_, pool) in pools {
        pool.shrink_to(0);
        pool.state.lock().slabs.write_off_pending();
    }
}
