//! Multicast objects: addresses behind which each device of a team has memory of its own, for `multimem`.
//!
//! Nothing lies at a mapped address itself, so other instructions fault there. Each device's memory lies at a
//! [replica](window::replica) of it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use cardless_abi::*;
use cardless_ptx::ir::window;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::context::Context;
use crate::device::{Device, has_multicast};
use crate::mapped::{self, GRANULARITY, PhysicalMemory};
use crate::memory::{Access, Allocation, DeviceAddress, Mapping, MemoryKind, Storage, space};
use crate::pool::{device_at, rights, wants_descriptor};
use crate::{Error, Handle, HandleKind, HandleTable, Result, require};

/// The card's driver waits for the rest of a team without end.
const PATIENCE: Duration = Duration::from_secs(10);

static OBJECTS: HandleTable<Multicast> = HandleTable::new(HandleKind::Multicast, CUDA_ERROR_INVALID_VALUE);
/// Locked after an object's team, and before the address space.
static VIEWS: Mutex<Vec<View>> = Mutex::new(Vec::new());

pub struct Multicast {
    size: usize,
    team_size: usize,
    team: Mutex<Team>,
    joined: Condvar,
}

#[derive(Default)]
struct Team {
    devices: Vec<&'static Device>,
    bindings: Vec<Binding>,
}

/// One device's memory behind some bytes of the object.
struct Binding {
    device: &'static Device,
    bytes: Range<usize>,
    memory: Arc<PhysicalMemory>,
    /// Of the first byte in `memory`.
    offset: usize,
}

/// Some bytes of an object, at an address.
struct View {
    object: Arc<Multicast>,
    address: DeviceAddress,
    bytes: Range<usize>,
    access: Access,
    /// With the start of the binding that each shows.
    replicas: Vec<(usize, Arc<Allocation>)>,
}

pub fn check_properties(properties: &CUmulticastObjectProp) -> Result<()> {
    if !has_multicast() {
        return Err(Error::not_supported("multicast needs several devices of compute capability 9.0"));
    }
    let (count, all) = (properties.numDevices as usize, Device::all().len());
    require!((1..=all).contains(&count), "a team has 1 to {all} devices, not {count}");
    require!(properties.flags == 0, "the flags {:#x} mean nothing here", properties.flags);
    wants_descriptor(CUmemAllocationHandleType(properties.handleTypes as u32)).map(drop)
}

impl Multicast {
    pub fn create(properties: &CUmulticastObjectProp) -> Result<Handle> {
        check_properties(properties)?;
        let (size, team_size) = (pages(0, properties.size, usize::MAX)?.end, properties.numDevices as usize);
        Ok(OBJECTS.insert(Arc::new(Self { size, team_size, team: Mutex::default(), joined: Condvar::new() }))?)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(OBJECTS.get(handle)?)
    }

    /// It lasts while it is mapped.
    pub fn release(handle: Handle) -> Result<()> {
        Ok(OBJECTS.remove(handle).map(drop)?)
    }

    pub fn add_device(&self, device: &'static Device) -> Result<()> {
        let devices = &mut self.team.lock().devices;
        require!(!devices.contains(&device), "device {} is already in the team", device.ordinal());
        require!(devices.len() < self.team_size, "the team already has its {} devices", self.team_size);
        devices.push(device);
        self.joined.notify_all();
        Ok(())
    }

    /// Puts `size` bytes of a device's memory, from `offset` on, at `start` in the object.
    pub fn bind(self: &Arc<Self>, start: usize, memory: Arc<PhysicalMemory>, offset: usize, size: usize) -> Result<()> {
        let bytes = pages(start, size, self.size)?;
        pages(offset, size, memory.backing().size())?;
        let mut team = self.whole_team()?;
        let device = memory.device().filter(|device| team.devices.contains(device));
        let device = device.ok_or_else(|| Error::invalid_value("the memory is not on a device of the team"))?;
        let is_taken =
            team.bindings.iter().any(|other| other.device == device && !overlap(&other.bytes, &bytes).is_empty());
        require!(!is_taken, "device {} already has memory in bytes {bytes:?}", device.ordinal());
        let binding = Binding { device, bytes, memory, offset };
        VIEWS
            .lock()
            .iter_mut()
            .filter(|view| Arc::ptr_eq(&view.object, self))
            .try_for_each(|view| view.show(&binding))?;
        team.bindings.push(binding);
        Ok(())
    }

    pub fn unbind(self: &Arc<Self>, device: &Device, start: usize, size: usize) -> Result<()> {
        let (bytes, mut team) = (pages(start, size, self.size)?, self.team.lock());
        let position = team.bindings.iter().position(|each| each.device == device && each.bytes == bytes);
        team.bindings
            .remove(position.ok_or_else(|| Error::invalid_value(format!("bytes {bytes:?} are not one binding")))?);
        for view in VIEWS.lock().iter_mut().filter(|view| Arc::ptr_eq(&view.object, self)) {
            view.replicas
                .retain(|(from, replica)| !(*from == start && replica.device() == device && space::unmap(replica)));
        }
        Ok(())
    }

    pub fn map(self: &Arc<Self>, address: DeviceAddress, size: usize, offset: usize) -> Result<()> {
        let (bytes, team) = (pages(offset, size, self.size)?, self.whole_team()?);
        let fits = mapped::reservation_of(address).is_some_and(|(start, reserved)| size <= start + reserved - address);
        require!(fits && address.is_aligned_to(GRANULARITY), "{size} bytes at {address} are not reserved pages");
        let mut views = VIEWS.lock();
        let is_free =
            space::overlapping(address, size).is_empty() && !views.iter().any(|view| view.overlaps(address, size));
        require!(is_free, "memory is already mapped in the {size} bytes at {address}");
        let mut view = View { object: self.clone(), address, bytes, access: Access::NOBODY, replicas: Vec::new() };
        team.bindings.iter().try_for_each(|binding| view.show(binding))?;
        views.push(view);
        Ok(())
    }

    fn whole_team(&self) -> Result<MutexGuard<'_, Team>> {
        let mut team = self.team.lock();
        self.joined.wait_while_for(&mut team, |team| team.devices.len() < self.team_size, PATIENCE);
        let (joined, all) = (team.devices.len(), self.team_size);
        require!(joined == all, "only {joined} of the team's {all} devices were added in {} s", PATIENCE.as_secs());
        Ok(team)
    }
}

impl View {
    fn overlaps(&self, address: DeviceAddress, size: usize) -> bool {
        self.address.0 < address.0.saturating_add(size as u64) && address < self.address + self.bytes.len()
    }

    fn show(&mut self, binding: &Binding) -> Result<()> {
        let shown = overlap(&self.bytes, &binding.bytes);
        if shown.is_empty() {
            return Ok(());
        }
        let (address, offset) = (self.address + (shown.start - self.bytes.start), shown.start - binding.bytes.start);
        let replica = space::map(Mapping {
            address: DeviceAddress(window::replica(address.0, binding.device.ordinal())),
            size: shown.len(),
            kind: MemoryKind::Internal,
            device: binding.device,
            context: Handle::NULL,
            access: self.access,
            storage: Storage::without_margins(binding.memory.backing().clone(), binding.offset + offset),
            holds: Box::new(()),
        })?;
        self.replicas.push((binding.bytes.start, replica));
        Ok(())
    }
}

/// Whether an object is mapped anywhere in the range.
pub fn is_mapped(address: DeviceAddress, size: usize) -> bool {
    VIEWS.lock().iter().any(|view| view.overlaps(address, size))
}

pub fn set_access(address: DeviceAddress, size: usize, grants: &[CUmemAccessDesc]) -> Result<()> {
    let mut views = VIEWS.lock();
    let position = whole_view(&views, address, size)?;
    let view = &mut views[position];
    view.access = grants.iter().try_fold(view.access, |access, grant| {
        let device =
            device_at(grant.location)?.ok_or_else(|| Error::invalid_value("only devices use multicast memory"))?;
        rights(grant.flags).map(|(reads, writes)| access.with(device, reads, writes))
    })?;
    view.replicas.iter().for_each(|(_, replica)| space::set_access(replica, view.access));
    Ok(())
}

pub fn unmap(address: DeviceAddress, size: usize) -> Result<()> {
    let mut views = VIEWS.lock();
    let position = whole_view(&views, address, size)?;
    let view = views.swap_remove(position);
    drop(views);
    let waited = view.replicas.iter().try_for_each(|(_, replica)| Context::wait_for_users(replica));
    view.replicas.iter().for_each(|(_, replica)| _ = space::unmap(replica));
    waited
}

fn whole_view(views: &[View], address: DeviceAddress, size: usize) -> Result<usize> {
    let position = views.iter().position(|view| (view.address, view.bytes.len()) == (address, size));
    position
        .ok_or_else(|| Error::invalid_value(format!("{size} bytes at {address} are not one whole multicast mapping")))
}

/// Whole pages below `limit`.
fn pages(start: usize, size: usize, limit: usize) -> Result<Range<usize>> {
    let is_whole = size > 0 && (start | size).is_multiple_of(GRANULARITY);
    require!(is_whole, "{size} bytes at offset {start} are not whole pages of {GRANULARITY}");
    require!(size <= limit && start <= limit - size, "{size} bytes at offset {start} do not fit in {limit}");
    Ok(start..start + size)
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    one.start.max(other.start)..one.end.min(other.end)
}
