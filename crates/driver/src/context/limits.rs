//! A context's flags and limits, and the heap for `malloc` in kernels, whose size is one of them.

use std::sync::OnceLock;

use cardless_abi::*;
use cardless_exec::Heap;
use parking_lot::MutexGuard;

use super::Context;
use crate::device::limits;
use crate::memory::MemoryKind;
use crate::{Error, Result, require};

const MAX_STACK_SIZE: usize = 512 << 10;
const LEAST_PRINTF_BUFFER: usize = 512 << 10;
const LEAST_HEAP_SIZE: usize = 4 << 20;
const BUFFER_GRANULE: usize = 64 << 10;

/// What a program can set on a context. Most of it tunes hardware, and is only reported back.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Preferences {
    pub flags: u32,
    pub cache: CUfunc_cache,
    pub shared_banks: CUsharedconfig,
    /// The version of the function that created the context.
    pub api_version: u32,
    /// Uses counted by `cuCtxAttach`, beyond the creator's.
    pub attachments: usize,
    stack_size: usize,
    printf_buffer: usize,
    heap_size: usize,
    pending_launches: usize,
    fetch_granularity: usize,
    persisting_cache: usize,
}

impl Preferences {
    pub(super) fn new(flags: u32) -> Self {
        Self {
            flags,
            cache: CU_FUNC_CACHE_PREFER_NONE,
            shared_banks: CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE,
            api_version: 3020,
            attachments: 0,
            stack_size: 1024,
            printf_buffer: 8_650_752,
            heap_size: 8 << 20,
            pending_launches: 2048,
            fetch_granularity: 64,
            persisting_cache: 0,
        }
    }

    fn limit(&mut self, limit: CUlimit) -> Result<&mut usize> {
        Ok(match limit {
            CU_LIMIT_STACK_SIZE => &mut self.stack_size,
            CU_LIMIT_PRINTF_FIFO_SIZE => &mut self.printf_buffer,
            CU_LIMIT_MALLOC_HEAP_SIZE => &mut self.heap_size,
            CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => &mut self.pending_launches,
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY => &mut self.fetch_granularity,
            CU_LIMIT_PERSISTING_L2_CACHE_SIZE => &mut self.persisting_cache,
            _ if limit.0 >= CU_LIMIT_MAX.0 => return Err(Error::invalid_value(format!("{} is no limit", limit.0))),
            _ => return Err(Error::new(CUDA_ERROR_UNSUPPORTED_LIMIT, format!("the device has no {limit:?}"))),
        })
    }
}

#[derive(Default)]
pub(super) struct LazyHeap(OnceLock<Result<Heap>>);

impl Context {
    pub fn preferences(&self) -> MutexGuard<'_, Preferences> {
        self.preferences.lock()
    }

    pub fn limit(&self, limit: CUlimit) -> Result<usize> {
        match limit {
            CU_LIMIT_SHMEM_SIZE => Ok(crate::device::Multiprocessor::get().shared_per_block as usize),
            CU_LIMIT_CIG_ENABLED => Ok(0),
            _ => self.preferences().limit(limit).copied(),
        }
    }

    pub fn set_limit(&self, limit: CUlimit, value: usize) -> Result<()> {
        let at_least = |least: usize| value.max(least).checked_next_multiple_of(BUFFER_GRANULE).unwrap_or(value);
        let value = match limit {
            CU_LIMIT_PRINTF_FIFO_SIZE => at_least(LEAST_PRINTF_BUFFER),
            CU_LIMIT_STACK_SIZE => {
                require!(value <= MAX_STACK_SIZE, "a stack of {value} bytes is larger than {MAX_STACK_SIZE}");
                value.next_multiple_of(16)
            }
            CU_LIMIT_MALLOC_HEAP_SIZE => {
                require!(self.heap.0.get().is_none(), "the heap's size is fixed once a kernel has used malloc");
                at_least(LEAST_HEAP_SIZE)
            }
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY => {
                require!(value <= 128, "a fetch granularity of {value} bytes is larger than 128");
                value
            }
            CU_LIMIT_PERSISTING_L2_CACHE_SIZE => {
                require!(value <= limits::PERSISTING_CACHE, "only {} bytes can persist", limits::PERSISTING_CACHE);
                value
            }
            CU_LIMIT_SHMEM_SIZE | CU_LIMIT_CIG_ENABLED => {
                return Err(Error::new(CUDA_ERROR_NOT_PERMITTED, format!("{limit:?} can only be read")));
            }
            _ => value,
        };
        *self.preferences().limit(limit)? = value;
        Ok(())
    }

    pub(crate) fn stack_size(&self) -> u32 {
        self.preferences().stack_size as u32
    }

    /// Allocated for the first kernel that needs it.
    pub(crate) fn heap(&self) -> Result<&Heap> {
        let heap = self.heap.0.get_or_init(|| {
            let size = self.preferences().heap_size;
            let memory = self.allocate_on_device(size, MemoryKind::Heap)?;
            Ok(Heap::new(memory.address().0, size as u64))
        });
        heap.as_ref().map_err(Clone::clone)
    }
}
