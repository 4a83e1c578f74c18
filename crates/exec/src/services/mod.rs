//! What a kernel asks of its surroundings, the same on every engine: printing, the heap and special registers.

mod assertions;
mod console;
mod heap;
mod printf;
mod runtime;
pub(crate) mod special;

pub(crate) use assertions::Assertions;
use assertions::Failure;
use cardless_ptx::ir::{Location, Service, window};
use cardless_settings::MAX_DEVICES;
pub use console::Console;
pub use heap::Heap;
pub(crate) use printf::ReadByte;
pub use runtime::{DeviceRuntime, RuntimeRequest};

use crate::{FaultKind, Launch};

/// The thread that asks for a service.
pub(crate) struct Caller<'a, 'b> {
    pub(crate) launch: &'a Launch<'a>,
    pub(crate) assertions: &'a Assertions,
    pub(crate) location: Location,
    /// Linear indices.
    pub(crate) block: u64,
    pub(crate) thread: u32,
    pub(crate) read: &'a mut ReadByte<'b>,
}

impl Caller<'_, '_> {
    /// The operands and the result are those that [`Service`] lists.
    pub(crate) fn call(&mut self, service: Service, operands: [u64; 4]) -> Result<u64, FaultKind> {
        let [first, second, ..] = operands;
        match service {
            Service::Printf if first == 0 => Ok(u32::MAX.into()),
            Service::Printf => {
                let (text, argument_count) = printf::format(self.read, first, second)?;
                self.launch.console.append(&text);
                Ok(argument_count.into())
            }
            Service::Malloc => Ok(self.malloc(first, second).unwrap_or(0)),
            Service::Free if first == 0 || self.launch.heap.is_some_and(|heap| heap.free(first)) => Ok(0),
            Service::Free => Err(FaultKind::InvalidFree { address: first }),
            Service::NextReplica => {
                let (address, next) = (first % (1 << window::REPLICA_SHIFT), (first >> window::REPLICA_SHIFT) as usize);
                let mut replicas = (next..MAX_DEVICES).map(|device| window::replica(address, device));
                Ok(replicas.find(|&replica| self.launch.memory.find(replica).is_some()).unwrap_or(0))
            }
            Service::Runtime => self.ask_runtime(operands),
            Service::AssertFail => {
                let message = self.assert_message(operands)?;
                let Self { block, thread, location, .. } = *self;
                self.assertions.add(Failure { block, thread, location, message }).map(|()| 0)
            }
        }
    }

    fn malloc(&self, size: u64, alignment: u64) -> Option<u64> {
        let start = self.launch.heap?.allocate_aligned(size, alignment)?;
        let heap = self.launch.memory.find(start)?;
        // SAFETY: the piece lies in the heap, which is one region.
        unsafe { crate::poison(heap.host().as_ptr().add((start - heap.start()) as usize), size as usize) };
        Some(start)
    }

    fn assert_message(&mut self, [condition, file, line, function]: [u64; 4]) -> Result<String, FaultKind> {
        let [block, thread] = [self.launch.block_position(self.block), self.launch.thread_position(self.thread)]
            .map(|[x, y, z]| format!("[{x},{y},{z}]"));
        let (file, function, condition) = (self.text(file)?, self.text(function)?, self.text(condition)?);
        Ok(format!("{file}:{line}: {function}: block: {block}, thread: {thread} Assertion `{condition}` failed."))
    }

    fn text(&mut self, address: u64) -> Result<String, FaultKind> {
        let bytes = if address == 0 { Vec::new() } else { printf::read_string(self.read, address, usize::MAX)? };
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
