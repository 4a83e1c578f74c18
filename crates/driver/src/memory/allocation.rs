//! One mapped range of addresses: where its bytes are, and who may reach them.

use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cardless_exec::Region;
use cardless_exec::check::Contents;
use parking_lot::Mutex;

use super::advice::AdviceLog;
use super::{DeviceAddress, Storage};
use crate::Handle;
use crate::device::Device;

/// Where memory came from, which decides how it may be freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    Device,
    /// A module's variable, or a launch's workspace.
    Internal,
    /// What `malloc` in kernels hands out. As on the card, the host cannot copy to or from it.
    Heap,
    Pinned {
        flags: u32,
    },
    Registered {
        flags: u32,
    },
    Managed,
    /// A module's managed variable.
    ManagedVariable,
    Pool(Handle),
    HostPool(Handle),
    ManagedPool(Handle),
    /// From another process's pool.
    ImportedPool(Handle),
    Graph,
    /// Put at reserved addresses by `cuMemMap`. A copy may run from one such mapping into the next.
    Mapped,
    /// A buffer of OpenGL's, while it is mapped.
    Graphics,
    /// Another process's memory.
    Imported,
    /// A buffer in external memory.
    External,
}

impl MemoryKind {
    pub fn is_host(self) -> bool {
        matches!(self, Self::Pinned { .. } | Self::Registered { .. } | Self::HostPool(_))
    }

    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::ManagedVariable | Self::ManagedPool(_))
    }

    pub fn pool(self) -> Option<Handle> {
        match self {
            Self::Pool(pool) | Self::HostPool(pool) | Self::ManagedPool(pool) | Self::ImportedPool(pool) => Some(pool),
            _ => None,
        }
    }

    pub(crate) fn lies_in_slab(self) -> bool {
        matches!(self, Self::Pool(_) | Self::HostPool(_) | Self::ManagedPool(_) | Self::Graph)
    }

    /// What the checker takes new memory of this kind to hold.
    pub(crate) fn contents(self) -> Contents {
        let is_private = matches!(self, Self::Device | Self::Pool(_) | Self::Graph);
        if is_private { Contents::Unwritten } else { Contents::HostVisible }
    }

    /// Whether the host program can use the same address.
    pub fn is_host_visible(self) -> bool {
        self.is_host() || self.is_managed()
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Device => "device memory",
            Self::Internal | Self::ManagedVariable => "memory that a module or a context owns",
            Self::Heap => "memory from malloc in a kernel",
            Self::Pinned { .. } => "pinned host memory",
            Self::Registered { .. } => "registered host memory",
            Self::Managed => "managed memory",
            Self::Pool(_) | Self::HostPool(_) | Self::ManagedPool(_) => "memory from a pool",
            Self::External => "external memory",
            Self::Graph => "memory of a graph",
            Self::Graphics => "a buffer of OpenGL's",
            Self::Mapped => "memory mapped with cuMemMap",
            Self::Imported | Self::ImportedPool(_) => "memory of another process",
        })
    }
}

/// Whose kernels may reach an allocation. Copies need no access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Every context on its device, and those that enabled peer access to the context that owns it.
    Owner,
    /// Every context on some devices, which are sets with one bit for each ordinal.
    Devices { readers: u16, writers: u16 },
}

impl Access {
    pub const EVERYONE: Self = Self::Devices { readers: u16::MAX, writers: u16::MAX };
    pub const NOBODY: Self = Self::Devices { readers: 0, writers: 0 };

    /// The same, but for `device`.
    #[must_use]
    pub(crate) fn with(self, device: &Device, reads: bool, writes: bool) -> Self {
        let Self::Devices { readers, writers } = self else { return self };
        let set =
            |devices: u16, is_member| devices & !(1 << device.ordinal()) | u16::from(is_member) << device.ordinal();
        Self::Devices { readers: set(readers, reads), writers: set(writers, writes) }
    }

    /// What every context on `device` is allowed: nothing, or whether it may write.
    pub(crate) fn rights_of(self, device: &Device) -> Option<bool> {
        let Self::Devices { readers, writers } = self else { return None };
        let bit = 1 << device.ordinal();
        ((readers | writers) & bit != 0).then_some(writers & bit != 0)
    }
}

/// What [`map`](super::space::map) needs to know.
pub struct Mapping {
    pub address: DeviceAddress,
    pub size: usize,
    pub kind: MemoryKind,
    pub device: &'static Device,
    /// The context whose end frees it. Null for memory that outlives contexts.
    pub context: Handle,
    pub access: Access,
    pub storage: Storage,
    /// What must live as long as the allocation, such as its [`AddressRange`](super::AddressRange) and its
    /// [`Charge`](crate::device::Charge).
    pub holds: Box<dyn Send + Sync>,
}

pub struct Allocation {
    id: u64,
    address: DeviceAddress,
    size: usize,
    kind: MemoryKind,
    device: &'static Device,
    context: Handle,
    _holds: Box<dyn Send + Sync>,
    pub(super) state: Mutex<(Storage, Access)>,
    pub(super) advice: Mutex<AdviceLog>,
    synchronous_copies: AtomicBool,
    /// The contexts, other than its own, that have been given a copy or a fill of it. Those need no access.
    named_in: Mutex<Vec<Handle>>,
}

impl Allocation {
    pub(super) fn new(mapping: Mapping) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let Mapping { address, size, kind, device, context, access, storage, holds } = mapping;
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            address,
            size,
            kind,
            device,
            context,
            _holds: holds,
            state: Mutex::new((storage, access)),
            advice: Mutex::default(),
            synchronous_copies: AtomicBool::new(false),
            named_in: Mutex::default(),
        }
    }

    /// A number that no other allocation of this process ever has.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn address(&self) -> DeviceAddress {
        self.address
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn end(&self) -> DeviceAddress {
        self.address + self.size
    }

    pub fn kind(&self) -> MemoryKind {
        self.kind
    }

    pub fn device(&self) -> &'static Device {
        self.device
    }

    /// The owning context, or null.
    pub fn context(&self) -> Handle {
        self.context
    }

    pub(crate) fn bytes(&self) -> Range<u64> {
        self.address.0..self.end().0
    }

    pub fn storage(&self) -> Storage {
        self.state.lock().0.clone()
    }

    pub fn access(&self) -> Access {
        self.state.lock().1
    }

    /// Whether some device may read it, and none may write.
    pub(crate) fn is_read_only(&self) -> bool {
        matches!(self.access(), Access::Devices { readers: 1.., writers: 0 })
    }

    pub(crate) fn was_named_in(&self, context: Handle) -> bool {
        self.named_in.lock().contains(&context)
    }

    pub(crate) fn note_named_in(&self, context: Handle) {
        if context != self.context && !self.was_named_in(context) {
            self.named_in.lock().push(context);
        }
    }

    /// Whether copies and fills that name no stream always wait for their end.
    pub fn has_synchronous_copies(&self) -> bool {
        self.synchronous_copies.load(Ordering::Relaxed)
    }

    pub fn set_synchronous_copies(&self, synchronous: bool) {
        self.synchronous_copies.store(synchronous, Ordering::Relaxed);
    }

    /// The allocation as kernels see it, and the margin before it if there is one.
    pub(super) fn regions(&self) -> (Region, Option<Region>) {
        let Storage { backing, offset, margins: [before, after] } = self.storage();
        let region = |start: u64, offset: usize, size: usize, padded_size: usize| {
            let host = NonNull::new(backing.at(offset, padded_size)).expect("memory is never at address 0");
            // SAFETY: `at` has checked that the bytes lie in the backing, which the region keeps alive. Addresses and
            // backings are both aligned to 64 bytes or more, or are the same number.
            unsafe { Region::new(start, size as u64, padded_size as u64, host, backing.clone()) }
        };
        let margin = (before > 0).then(|| region(self.address.0 - before as u64, offset - before, 0, before));
        (region(self.address.0, offset, self.size, self.size + after), margin)
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of {} at {}", self.size, self.kind, self.address)
    }
}
