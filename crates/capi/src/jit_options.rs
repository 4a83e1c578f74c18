//! The options of the loaders and the linker. Of those that steer a compiler only the limit on registers matters here.
//! The logs and the time are written back.

use std::time::{Duration, Instant};

use cardless_abi::*;
use cardless_driver::launch::registers_for;
use cardless_driver::{Error, Result, require};

use crate::arguments::{List, write_text};

/// Places in the program's list of values, as addresses, since a linker keeps them from call to call.
#[derive(Clone, Copy, Default)]
pub(crate) struct JitOptions {
    info_log: Log,
    error_log: Log,
    wall_time: Option<usize>,
    max_registers: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct Log {
    buffer: usize,
    capacity: usize,
    /// Where the number of bytes written goes.
    size_slot: Option<usize>,
}

impl JitOptions {
    /// # Safety
    /// Both lists have `count` elements.
    pub(crate) unsafe fn new(count: u32, options: List<CUjit_option>, values: List<*mut c_void>) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (options, values) = unsafe { (options.get(count as usize)?, values.get_mut(count as usize)?) };
        let mut read = Self::default();
        for (&option, slot) in options.iter().zip(values) {
            let (value, place) = (slot.expose_provenance(), Some(std::ptr::from_mut(slot).expose_provenance()));
            let sized = |log: Log| Log { capacity: value as u32 as usize, size_slot: place, ..log };
            match option {
                CU_JIT_INFO_LOG_BUFFER => read.info_log.buffer = value,
                CU_JIT_ERROR_LOG_BUFFER => read.error_log.buffer = value,
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => read.info_log = sized(read.info_log),
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => read.error_log = sized(read.error_log),
                CU_JIT_MAX_REGISTERS if value as u32 > 0 => read.max_registers = Some(value as u32),
                CU_JIT_THREADS_PER_BLOCK if value as u32 > 0 => read.max_registers = Some(registers_for(value as u32)),
                CU_JIT_WALL_TIME => read.wall_time = place,
                // Later versions add options, which can only be more of those that steer a compiler.
                _ => require!(option.0 < 2 * CU_JIT_NUM_OPTIONS.0, "{} is no option", option.0),
            }
        }
        Ok(read)
    }

    pub(crate) fn max_registers(&self) -> Option<u32> {
        self.max_registers
    }

    /// Runs `work`, and writes how it went to the places that the options name.
    ///
    /// # Safety
    /// The list of values, and the buffers in it, are still valid.
    pub(crate) unsafe fn report<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (start, outcome) = (Instant::now(), work());
        // SAFETY: the caller's promise.
        unsafe { self.write(outcome.as_ref().err(), start.elapsed()) };
        outcome
    }

    /// # Safety
    /// As for [`Self::report`].
    pub(crate) unsafe fn write(&self, failure: Option<&Error>, time: Duration) {
        let message = failure.map(|error| format!("error: {error}")).unwrap_or_default();
        // SAFETY: the caller's promise.
        unsafe {
            self.info_log.write("");
            self.error_log.write(&message);
            if let Some(slot) = self.wall_time {
                std::ptr::with_exposed_provenance_mut::<f32>(slot).write(time.as_secs_f32() * 1e3);
            }
        }
    }
}

impl Log {
    /// # Safety
    /// As for [`JitOptions::report`].
    unsafe fn write(&self, text: &str) {
        let buffer = List::new(std::ptr::with_exposed_provenance_mut(self.buffer), "the log");
        // SAFETY: the caller's promise.
        unsafe {
            let written = buffer.get_mut(self.capacity).map_or(0, |buffer| write_text(buffer, text));
            if let Some(slot) = self.size_slot {
                std::ptr::with_exposed_provenance_mut::<usize>(slot).write(written);
            }
        }
    }
}
