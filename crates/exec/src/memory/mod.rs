//! Memory as every engine sees it: which addresses exist, and atomic operations on their bytes.

pub(crate) mod atomic;
mod byte_set;
mod growth;
mod map;
mod poison;
pub(crate) mod whole;

pub(crate) use byte_set::{ByteSet, Sparse, push_range};
pub use growth::NoRoom;
pub(crate) use growth::lengthen;
pub use map::{AddressMap, Region};
pub use poison::poison;

use cardless_ptx::ir::Space;

use crate::{BadAccess, FaultKind, Operation};

impl AddressMap {
    /// The region that holds all of a global access, whose size is a power of two, or the fault that it causes.
    pub(crate) fn resolve(&self, operation: Operation, address: u64, bytes: u32) -> Result<&Region, FaultKind> {
        let access = BadAccess { operation, space: Space::Global, address, bytes };
        if !address.is_multiple_of(bytes.into()) {
            return Err(FaultKind::Misaligned(access));
        }
        self.find(address)
            .filter(|region| address - region.start() + u64::from(bytes) <= region.padded_size())
            .filter(|region| operation == Operation::Read || region.is_writable())
            .ok_or(FaultKind::IllegalAddress(access))
    }
}
