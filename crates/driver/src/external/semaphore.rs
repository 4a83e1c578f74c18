//! External semaphores. One is a shared file, such as a `memfd`, whose first eight bytes hold its value.

use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cardless_abi::*;

use crate::context::Context;
use crate::memory::Backing;
use crate::stream::{Work, poll_until};
use crate::{Error, Handle, HandleKind, HandleTable, Result, check, sharing};

static SEMAPHORES: HandleTable<Semaphore> = HandleTable::new(HandleKind::ExternalSemaphore, CUDA_ERROR_INVALID_HANDLE);

/// The checker knows a semaphore as a word at an address that no memory has.
const CHECKED_ADDRESSES: u64 = 1 << 63;

pub struct Semaphore {
    handle: Handle,
    /// Its value only rises. That of a binary one is 1 from a signal to the next wait.
    is_timeline: bool,
    memory: Backing,
    /// The same for every import of the file.
    checked_as: Range<u64>,
}

/// Waits or signals, each with its value.
#[derive(Clone)]
pub struct SemaphoreBatch {
    pub is_wait: bool,
    pub entries: Arc<[(Arc<Semaphore>, u64)]>,
}

impl Semaphore {
    pub fn import(file: BorrowedFd<'_>, is_timeline: bool) -> Result<Handle> {
        let memory = super::map_file(file)?;
        if memory.size() < size_of::<u64>() {
            return Err(Error::new(CUDA_ERROR_UNKNOWN, "a semaphore's file has at least 8 bytes"));
        }
        let word = CHECKED_ADDRESSES + 8 * (sharing::identity(file)? % (1 << 48));
        Ok(SEMAPHORES.insert_with(|handle| Self { handle, is_timeline, memory, checked_as: word..word + 8 })?.handle)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        Ok(SEMAPHORES.get(handle)?)
    }

    pub fn destroy(handle: Handle) -> Result<()> {
        Ok(SEMAPHORES.remove(handle).map(drop)?)
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    fn value(&self) -> &AtomicU64 {
        self.memory.atomic_u64(0)
    }

    fn signal(&self, value: u64) {
        check::value_written(self.checked_as.clone());
        self.value().fetch_max(if self.is_timeline { value } else { 1 }, Ordering::AcqRel);
    }

    fn wait(&self, context: &Context, value: u64) {
        poll_until(context, || match self.is_timeline {
            true => self.value().load(Ordering::Acquire) >= value,
            false => self.value().swap(0, Ordering::AcqRel) != 0,
        });
        check::value_awaited(self.checked_as.clone());
    }
}

impl SemaphoreBatch {
    /// Signals are given even after a fault, so that the other side does not hang.
    pub(crate) fn into_work(self) -> Work {
        Work::new(move |context| {
            for (semaphore, value) in &*self.entries {
                if self.is_wait { semaphore.wait(context, *value) } else { semaphore.signal(*value) }
            }
            Ok(())
        })
    }
}
