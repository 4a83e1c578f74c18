//! External memory and semaphores.

use std::os::fd::{AsRawFd, BorrowedFd};

use cardless_driver::external::{ExternalMemory, Semaphore, SemaphoreBatch};

use super::prelude::*;

objects::handles! {
    CUexternalMemory => ExternalMemory,
    CUexternalSemaphore => Semaphore,
}

/// A descriptor that is imported becomes the driver's, so it is closed if `import` succeeds.
///
/// # Safety
/// If the descriptor is open, it is the program's to give away.
unsafe fn take_descriptor(number: i32, import: impl FnOnce(BorrowedFd<'_>) -> Result<Handle>) -> Result<Handle> {
    // SAFETY: the caller's promise.
    unsafe {
        let file = super::ipc::descriptor(std::ptr::without_provenance_mut(number as usize))?;
        import(file).inspect(|_| _ = libc::close(file.as_raw_fd()))
    }
}

fn refuse(kind: impl std::fmt::Debug, name: Option<&str>) -> Error {
    match name {
        Some(name) => Error::not_supported(format!("{name} is not supported: only file descriptors are")),
        None => Error::invalid_value(format!("{kind:?} is no type of handle")),
    }
}

pub(crate) unsafe fn cuImportExternalMemory(
    out: Out<CUexternalMemory>,
    given: &CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
) -> Result<()> {
    let context = Context::current()?;
    check_flags(given.flags, CUDA_EXTERNAL_MEMORY_DEDICATED)?;
    if given.r#type != CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD {
        return Err(refuse(given.r#type, given.r#type.name()));
    }
    // SAFETY: the type says that the program has set this member.
    out.give(unsafe {
        take_descriptor(given.handle.fd, |file| ExternalMemory::import(&context, file, given.size as usize))
    }?)
}

pub(crate) fn cuExternalMemoryGetMappedBuffer(
    out: Out<CUdeviceptr>,
    memory: Arc<ExternalMemory>,
    buffer: &CUDA_EXTERNAL_MEMORY_BUFFER_DESC,
) -> Result<()> {
    check_flags(buffer.flags, 0u32)?;
    out.give(memory.buffer(buffer.offset as usize, buffer.size as usize)?)
}

pub(crate) fn cuExternalMemoryGetMappedMipmappedArray(
    out: Out<CUmipmappedArray>,
    memory: Arc<ExternalMemory>,
    array: &CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC,
) -> Result<()> {
    out.give(memory.array(array.offset as usize, &array.arrayDesc, array.numLevels)?.handle())
}

pub(crate) fn cuDestroyExternalMemory(memory: Handle) -> Result<()> {
    ExternalMemory::destroy(memory)
}

pub(crate) unsafe fn cuImportExternalSemaphore(
    out: Out<CUexternalSemaphore>,
    given: &CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC,
) -> Result<()> {
    Context::current()?;
    check_flags(given.flags, 0u32)?;
    let is_timeline = match given.r#type {
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD => false,
        CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD => true,
        other => return Err(refuse(other, other.name())),
    };
    // SAFETY: the type says that the program has set this member.
    out.give(unsafe { take_descriptor(given.handle.fd, |file| Semaphore::import(file, is_timeline)) }?)
}

pub(crate) fn cuDestroyExternalSemaphore(semaphore: Handle) -> Result<()> {
    Semaphore::destroy(semaphore)
}

macro_rules! semaphore_calls {
    ($($call:ident $batch:ident($parameters:ty) = $is_wait:literal;)*) => {$(
        /// # Safety
        /// Both lists have `count` elements.
        pub(crate) unsafe fn $batch(semaphores: List<CUexternalSemaphore>, parameters: List<$parameters>, count: u32) -> Result<SemaphoreBatch> {
            // SAFETY: the caller's promise.
            let pairs = unsafe { semaphores.get(count as usize)?.iter().zip(parameters.get(count as usize)?) };
            let entries = pairs.map(|(it, given)| Ok((Semaphore::get(Handle(it.0 as u64))?, given.params.fence.value)));
            Ok(SemaphoreBatch { is_wait: $is_wait, entries: entries.collect::<Result<_>>()? })
        }

        pub(crate) unsafe fn $call(
            semaphores: List<CUexternalSemaphore>, parameters: List<$parameters>, count: u32, stream: Arc<Stream>,
        ) -> Result<()> {
            // SAFETY: the program's promise.
            submit::operation(&stream, Operation::Semaphores(unsafe { $batch(semaphores, parameters, count) }?))
        }
    )*};
}

semaphore_calls! {
    cuSignalExternalSemaphoresAsync signals(CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS) = false;
    cuWaitExternalSemaphoresAsync waits(CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS) = true;
}
