//! The way from a kernel to the device runtime, which the driver provides.

use cardless_ptx::DeviceCall;

use super::{Caller, ReadByte};
use crate::FaultKind;

/// No function has more 64-bit words of arguments.
const MOST_WORDS: usize = 10;

/// Answers the calls that the threads of one launch make to the device runtime.
pub trait DeviceRuntime: Sync {
    /// The answer, as [`STATUS_BITS`](cardless_ptx::STATUS_BITS) describes it.
    fn answer(&self, request: RuntimeRequest<'_, '_>) -> Result<u64, FaultKind>;
}

/// One thread's call to the device runtime.
pub struct RuntimeRequest<'a, 'b> {
    /// The function.
    pub call: DeviceCall,
    /// Each begins in a word of its own.
    pub arguments: [u64; MOST_WORDS],
    /// Whether the null stream means the thread's own.
    pub is_per_thread: bool,
    /// The linear indices of the block and the thread.
    pub thread: (u64, u32),
    read: &'a mut ReadByte<'b>,
}

impl RuntimeRequest<'_, '_> {
    /// The bytes at a generic address of the calling thread's.
    pub fn read(&mut self, address: u64, size: usize) -> Result<Vec<u8>, FaultKind> {
        (0..size as u64).map(|offset| (self.read)(address.wrapping_add(offset))).collect()
    }
}

impl Caller<'_, '_> {
    pub(super) fn ask_runtime(&mut self, [number, address, words, is_per_thread]: [u64; 4]) -> Result<u64, FaultKind> {
        let (call, runtime) = match (DeviceCall::ALL.get(number as usize), self.launch.runtime) {
            (Some(DeviceCall::CurrentGraph), None) => return Ok(0),
            (Some(&call), Some(runtime)) => (call, runtime),
            _ => return Err(FaultKind::Trap),
        };
        let (thread, is_per_thread) = ((self.block, self.thread), is_per_thread != 0);
        let mut request = RuntimeRequest { call, arguments: [0; MOST_WORDS], is_per_thread, thread, read: self.read };
        for (index, byte) in request.read(address, 8 * MOST_WORDS.min(words as usize))?.into_iter().enumerate() {
            request.arguments[index / 8] |= u64::from(byte) << (index % 8 * 8);
        }
        runtime.answer(request)
    }
}
