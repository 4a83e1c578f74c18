//! Memory and semaphores of other processes and APIs.

use super::prelude::*;
pub(crate) use crate::driver::in_context::{
    cuDestroyExternalMemory as cudaDestroyExternalMemory, cuDestroyExternalSemaphore as cudaDestroyExternalSemaphore,
    cuGraphAddExternalSemaphoresSignalNode as cudaGraphAddExternalSemaphoresSignalNode,
    cuGraphAddExternalSemaphoresWaitNode as cudaGraphAddExternalSemaphoresWaitNode,
    cuGraphExecExternalSemaphoresSignalNodeSetParams as cudaGraphExecExternalSemaphoresSignalNodeSetParams,
    cuGraphExecExternalSemaphoresWaitNodeSetParams as cudaGraphExecExternalSemaphoresWaitNodeSetParams,
    cuGraphExternalSemaphoresSignalNodeGetParams as cudaGraphExternalSemaphoresSignalNodeGetParams,
    cuGraphExternalSemaphoresSignalNodeSetParams as cudaGraphExternalSemaphoresSignalNodeSetParams,
    cuGraphExternalSemaphoresWaitNodeGetParams as cudaGraphExternalSemaphoresWaitNodeGetParams,
    cuGraphExternalSemaphoresWaitNodeSetParams as cudaGraphExternalSemaphoresWaitNodeSetParams,
    cuSignalExternalSemaphoresAsync as cudaSignalExternalSemaphoresAsync_v2,
    cuWaitExternalSemaphoresAsync as cudaWaitExternalSemaphoresAsync_v2,
};

pub(crate) unsafe fn cudaImportExternalMemory(
    cu: &Driver,
    memory: *mut CUexternalMemory,
    handle: *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
) -> Result {
    cu.cuImportExternalMemory(memory, &cu.runtime.read(handle)?)
}

pub(crate) unsafe fn cudaExternalMemoryGetMappedBuffer(
    cu: &Driver,
    address: *mut CUdeviceptr,
    memory: CUexternalMemory,
    buffer: *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC,
) -> Result {
    cu.cuExternalMemoryGetMappedBuffer(address, memory, &cu.runtime.read(buffer)?)
}

pub(crate) unsafe fn cudaExternalMemoryGetMappedMipmappedArray(
    cu: &Driver,
    array: *mut CUmipmappedArray,
    memory: CUexternalMemory,
    description: *const ExternalArray,
) -> Result {
    cu.cuExternalMemoryGetMappedMipmappedArray(array, memory, &read(description)?.to_driver()?)
}

pub(crate) unsafe fn cudaImportExternalSemaphore(
    cu: &Driver,
    semaphore: *mut CUexternalSemaphore,
    handle: *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC,
) -> Result {
    cu.cuImportExternalSemaphore(semaphore, &cu.runtime.read(handle)?)
}

pub(crate) unsafe fn cudaSignalExternalSemaphoresAsync(
    cu: &Driver,
    semaphores: *const CUexternalSemaphore,
    early: *const SignalV1,
    count: u32,
    stream: CUstream,
) -> Result {
    let widened = (0..count as usize).map(|index| {
        let SignalV1 { words, flags } = read(early.wrapping_add(index))?;
        let mut signal = CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS::default().flags(flags);
        write((&raw mut signal).cast(), words).map(|()| signal)
    });
    cu.cuSignalExternalSemaphoresAsync(semaphores, widened.collect::<Result<Vec<_>>>()?.as_ptr(), count, stream)
}

pub(crate) unsafe fn cudaWaitExternalSemaphoresAsync(
    cu: &Driver,
    semaphores: *const CUexternalSemaphore,
    early: *const WaitV1,
    count: u32,
    stream: CUstream,
) -> Result {
    let widened = (0..count as usize).map(|index| {
        let WaitV1 { words, flags } = read(early.wrapping_add(index))?;
        let mut wait = CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS::default().flags(flags);
        write((&raw mut wait).cast(), words).map(|()| wait)
    });
    cu.cuWaitExternalSemaphoresAsync(semaphores, widened.collect::<Result<Vec<_>>>()?.as_ptr(), count, stream)
}
