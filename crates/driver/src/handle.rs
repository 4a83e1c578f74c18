//! Handles: what C callers hold in place of pointers.
//!
//! A handle packs a kind, a slot and the slot's generation. It is looked up and never dereferenced, so one that is
//! stale, made up or of another kind gives an error. Handles are multiples of 8 below 2^53, which survives clients that
//! tag pointers or keep them in doubles.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use cardless_abi::*;
use parking_lot::RwLock;

use crate::Cause;

const SLOT_SHIFT: u32 = 3;
const GENERATION_SHIFT: u32 = 27;
const KIND_SHIFT: u32 = 47;
const SLOTS: u64 = 1 << (GENERATION_SHIFT - SLOT_SHIFT);
const GENERATIONS: u64 = 1 << (KIND_SHIFT - GENERATION_SHIFT);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(pub u64);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// Whether this looks like a handle of that kind, live or not.
    pub fn is_a(self, kind: HandleKind) -> bool {
        self.0 >> KIND_SHIFT == kind as u64 && self.0.trailing_zeros() >= SLOT_SHIFT
    }

    fn new(kind: HandleKind, slot: usize, generation: u64) -> Self {
        Self((kind as u64) << KIND_SHIFT | generation << GENERATION_SHIFT | (slot as u64) << SLOT_SHIFT)
    }

    fn slot(self) -> usize {
        ((self.0 >> SLOT_SHIFT) % SLOTS) as usize
    }

    fn generation(self) -> u64 {
        (self.0 >> GENERATION_SHIFT) % GENERATIONS
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HandleKind {
    Context = 1,
    Stream,
    Event,
    Module,
    Function,
    Library,
    Kernel,
    Linker,
    Array,
    MipmappedArray,
    TextureReference,
    SurfaceReference,
    TextureObject,
    SurfaceObject,
    Graph,
    GraphNode,
    ExecutableGraph,
    UserObject,
    Condition,
    MemoryPool,
    PhysicalMemory,
    Callback,
    ExternalMemory,
    ExternalSemaphore,
    Multicast,
    GreenContext,
    ResourceDescription,
    GraphicsResource,
}

impl HandleKind {
    fn noun(self) -> &'static str {
        match self {
            Self::Context => "context",
            Self::Multicast => "multicast object",
            Self::GraphicsResource => "graphics resource",
            Self::Stream => "stream",
            Self::Event => "event",
            Self::Module => "module",
            Self::Function => "function",
            Self::Library => "library",
            Self::Kernel => "kernel",
            Self::Linker => "linker",
            Self::Array => "array",
            Self::MipmappedArray => "mipmapped array",
            Self::TextureReference => "texture reference",
            Self::SurfaceReference => "surface reference",
            Self::TextureObject => "texture object",
            Self::SurfaceObject => "surface object",
            Self::Graph => "graph",
            Self::GraphNode => "graph node",
            Self::ExecutableGraph => "executable graph",
            Self::UserObject => "user object",
            Self::Condition => "conditional handle",
            Self::MemoryPool => "memory pool",
            Self::PhysicalMemory => "physical allocation",
            Self::Callback => "callback",
            Self::ExternalMemory => "external memory",
            Self::ExternalSemaphore => "external semaphore",
            Self::GreenContext => "green context",
            Self::ResourceDescription => "description of resources",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum HandleError {
    #[error("the {} is null", kind.noun())]
    Null { kind: HandleKind, status: CUresult },
    #[error("{} {handle} has been destroyed", kind.noun())]
    Stale { kind: HandleKind, handle: Handle, status: CUresult },
    #[error("{handle} is not the handle of any {}", kind.noun())]
    Unknown { kind: HandleKind, handle: Handle, status: CUresult },
    #[error("more than {SLOTS} {} handles are in use", kind.noun())]
    Exhausted { kind: HandleKind },
}

impl Cause for HandleError {
    fn status(&self) -> CUresult {
        match self {
            Self::Null { status, .. } | Self::Stale { status, .. } | Self::Unknown { status, .. } => *status,
            Self::Exhausted { .. } => CUDA_ERROR_OUT_OF_MEMORY,
        }
    }
}

/// The live objects of one kind. Its lock is a leaf: nothing else is locked, and nothing dropped, while it is held.
pub struct HandleTable<T> {
    kind: HandleKind,
    status: CUresult,
    slots: RwLock<Slots<T>>,
}

struct Slots<T> {
    all: Vec<Slot<T>>,
    vacant: VecDeque<usize>,
}

struct Slot<T> {
    generation: u64,
    object: Option<Arc<T>>,
}

impl<T> HandleTable<T> {
    /// `status` is what a bad handle gives. The real driver's choice differs from kind to kind.
    pub const fn new(kind: HandleKind, status: CUresult) -> Self {
        Self { kind, status, slots: RwLock::new(Slots { all: Vec::new(), vacant: VecDeque::new() }) }
    }

    pub fn insert(&self, object: Arc<T>) -> Result<Handle, HandleError> {
        let handle = self.claim()?;
        self.slots.write().all[handle.slot()].object = Some(object);
        Ok(handle)
    }

    /// Inserts an object that knows its own handle.
    pub fn insert_with(&self, make: impl FnOnce(Handle) -> T) -> Result<Arc<T>, HandleError> {
        let handle = self.claim()?;
        let object = Arc::new(make(handle));
        self.slots.write().all[handle.slot()].object = Some(object.clone());
        Ok(object)
    }

    pub fn get(&self, handle: Handle) -> Result<Arc<T>, HandleError> {
        let slots = self.slots.read();
        let slot = self.locate(&slots, handle)?;
        slots.all[slot].object.clone().ok_or_else(|| self.unknown(handle))
    }

    pub fn remove(&self, handle: Handle) -> Result<Arc<T>, HandleError> {
        let mut slots = self.slots.write();
        let slot = self.locate(&slots, handle)?;
        let object = slots.all[slot].object.take().ok_or_else(|| self.unknown(handle))?;
        slots.all[slot].generation += 1;
        // A slot that has used up its generations is retired, so that no handle is ever issued twice.
        if slots.all[slot].generation < GENERATIONS {
            slots.vacant.push_back(slot);
        }
        Ok(object)
    }

    /// Gives a live handle a new object, and returns that.
    pub fn replace(&self, handle: Handle, object: Arc<T>) -> Result<Arc<T>, HandleError> {
        let mut slots = self.slots.write();
        let slot = self.locate(&slots, handle)?;
        let _replaced = slots.all[slot].object.replace(object.clone());
        drop(slots);
        Ok(object)
    }

    /// Every live object with its handle.
    pub fn entries(&self) -> Vec<(Handle, Arc<T>)> {
        let slots = self.slots.read();
        let entry = |(index, slot): (usize, &Slot<T>)| {
            Some((Handle::new(self.kind, index, slot.generation), slot.object.clone()?))
        };
        slots.all.iter().enumerate().filter_map(entry).collect()
    }

    /// Removes the objects that `doomed` picks, and returns them.
    pub fn remove_where(&self, doomed: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        let picked = self.entries().into_iter().filter(|(_, object)| doomed(object));
        picked.filter_map(|(handle, _)| self.remove(handle).ok()).collect()
    }

    fn claim(&self) -> Result<Handle, HandleError> {
        let mut slots = self.slots.write();
        let slot = match slots.vacant.pop_front() {
            Some(slot) => slot,
            None if slots.all.len() as u64 == SLOTS => return Err(HandleError::Exhausted { kind: self.kind }),
            None => {
                slots.all.push(Slot { generation: 0, object: None });
                slots.all.len() - 1
            }
        };
        Ok(Handle::new(self.kind, slot, slots.all[slot].generation))
    }

    fn locate(&self, slots: &Slots<T>, handle: Handle) -> Result<usize, HandleError> {
        let Self { kind, status, .. } = *self;
        match slots.all.get(handle.slot()).filter(|_| handle.is_a(kind)) {
            Some(slot) if slot.generation == handle.generation() => Ok(handle.slot()),
            Some(slot) if slot.generation > handle.generation() => Err(HandleError::Stale { kind, handle, status }),
            _ if handle.is_null() => Err(HandleError::Null { kind, status }),
            _ => Err(self.unknown(handle)),
        }
    }

    fn unknown(&self, handle: Handle) -> HandleError {
        HandleError::Unknown { kind: self.kind, handle, status: self.status }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(kind: HandleKind) -> HandleTable<u32> {
        HandleTable::new(kind, CUDA_ERROR_INVALID_HANDLE)
    }

    #[test]
    fn a_reused_slot_does_not_revive_its_old_handle() {
        let table = table(HandleKind::Event);
        let first = table.insert(Arc::new(1)).unwrap();
        table.remove(first).unwrap();
        let second = table.insert(Arc::new(2)).unwrap();
        assert_eq!(first.slot(), second.slot());
        assert!(matches!(table.get(first), Err(HandleError::Stale { .. })));
        assert!(matches!(table.remove(first), Err(HandleError::Stale { .. })));
        assert_eq!(*table.get(second).unwrap(), 2);
    }

    #[test]
    fn foreign_and_made_up_handles_are_refused() {
        let (events, streams) = (table(HandleKind::Event), table(HandleKind::Stream));
        let event = events.insert(Arc::new(1)).unwrap();
        streams.insert(Arc::new(2)).unwrap();
        assert!(matches!(streams.get(event), Err(HandleError::Unknown { .. })));
        assert!(matches!(events.get(Handle::NULL), Err(HandleError::Null { .. })));
        for made_up in [event.0 + 1, event.0 + 8, event.0 + (1 << GENERATION_SHIFT), u64::MAX] {
            assert!(matches!(events.get(Handle(made_up)), Err(HandleError::Unknown { .. })));
        }
    }
}
