//! What the texture and surface references of a module are bound to. A launch of any of its kernels uses all of that.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::resource::Resource;
use crate::usage::Access;
use crate::{Format, Result, Sampler, lock};

#[derive(Default)]
pub(crate) struct References {
    /// Lets launches from a module without references skip the lock.
    is_used: AtomicBool,
    slots: Mutex<Vec<Slot>>,
}

/// One reference, whose state is shared by all who looked it up.
pub(crate) struct Slot {
    handle: usize,
    access: Access,
    pub(super) bound: Option<Arc<Resource>>,
    /// Absent for a surface.
    pub(super) texture: Option<TextureState>,
}

/// A copy of what the driver holds, against which each change is checked.
#[derive(Clone, Copy)]
pub(super) struct TextureState {
    pub(super) sampler: Sampler,
    pub(super) format: Format,
    pub(super) binding: Binding,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binding {
    Nothing,
    Buffer,
    Rows,
    Array,
    MipmappedArray,
}

/// Keeps every reference of a module bound as it is.
pub(crate) type Bindings<'a> = Option<MutexGuard<'a, Vec<Slot>>>;

impl References {
    /// The index of the slot for `handle`, which is added if it is new.
    pub(super) fn register(&self, handle: usize, texture: Option<TextureState>) -> usize {
        let access = if texture.is_some() { Access::Read } else { Access::Write };
        let mut slots = self.slots();
        self.is_used.store(true, Ordering::Release);
        slots.iter().position(|slot| (slot.handle, slot.access) == (handle, access)).unwrap_or_else(|| {
            slots.push(Slot { handle, access, bound: None, texture });
            slots.len() - 1
        })
    }

    #[inline]
    pub(super) fn slots(&self) -> MutexGuard<'_, Vec<Slot>> {
        lock(&self.slots)
    }

    /// Tells `uses` of everything that is bound.
    #[inline]
    pub(crate) fn hold(&self, mut uses: impl FnMut(&Arc<Resource>, Access) -> Result<()>) -> Result<Bindings<'_>> {
        if !self.is_used.load(Ordering::Acquire) {
            return Ok(None);
        }
        let slots = self.slots();
        for slot in slots.iter() {
            slot.bound.as_ref().map_or(Ok(()), |resource| uses(resource, slot.access))?;
        }
        Ok(Some(slots))
    }
}
