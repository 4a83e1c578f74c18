//! Memory that kernels and copies can reach, in one address space that all devices share with the host.
//!
//! An [`Allocation`] puts a [`Backing`] at an address and says who may reach it. The address [space] finds allocations
//! by address, and keeps each context's address map in step with them.

mod addresses;
mod advice;
mod allocation;
mod array;
mod backing;
mod explain;
mod pages;
mod poison;
mod registered;
mod slab;
pub mod space;
mod storage;

use cardless_abi::*;

pub use addresses::{AddressRange, DeviceAddress};
pub use advice::{Advice, Location, ManagedRange};
pub use allocation::{Access, Allocation, Mapping, MemoryKind};
pub use array::ArrayStorage;
pub use backing::Backing;
pub(crate) use backing::anonymous_file;
pub(crate) use cardless_settings::host_memory;
pub(crate) use explain::explain_fault;
pub(crate) use pages::{PAGE, Pages, is_mapped, populate};
pub(crate) use registered::registered_region;
pub use slab::Gauge;
pub(crate) use slab::{CHUNK, QUARANTINE, Slab, padded};
pub(crate) use space::{SharedMap, Span};
pub use storage::Storage;

use crate::Cause;
use crate::device::DeviceFull;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MemoryError {
    #[error(transparent)]
    DeviceFull(#[from] DeviceFull),
    #[error("the system has no memory for {bytes} bytes")]
    HostFull { bytes: usize },
    #[error("{bytes} more bytes do not fit in a pool of at most {limit}")]
    PoolFull { bytes: usize, limit: usize },
    #[error("no range of {bytes} device addresses is free")]
    NoAddresses { bytes: usize },
    #[error("cannot share memory with other processes: {0}")]
    Sharing(rustix::io::Errno),
    #[error("{address} is in no allocation")]
    NotAllocated { address: DeviceAddress },
    #[error("{address} is {} bytes into the allocation at {start}, not its start", *address - *start)]
    NotTheStart { address: DeviceAddress, start: DeviceAddress },
    #[error("{address} is {kind}")]
    WrongKind { address: DeviceAddress, kind: MemoryKind },
    #[error("{size} bytes at {address} overrun their allocation, which has {available} bytes from there")]
    Overrun { address: DeviceAddress, size: usize, available: usize },
    #[error("{size} bytes at {address} overlap {kind} at {other}")]
    Overlap { address: DeviceAddress, size: usize, kind: MemoryKind, other: DeviceAddress },
    #[error("the host has no memory in all of the {size} bytes at {address:#x}")]
    NotHostMemory { address: u64, size: usize },
}

impl Cause for MemoryError {
    fn status(&self) -> CUresult {
        match self {
            Self::DeviceFull(_) | Self::HostFull { .. } | Self::PoolFull { .. } | Self::NoAddresses { .. } => {
                CUDA_ERROR_OUT_OF_MEMORY
            }
            Self::Sharing(_) => CUDA_ERROR_OPERATING_SYSTEM,
            Self::Overlap { kind: MemoryKind::Registered { .. }, .. } => CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
            _ => CUDA_ERROR_INVALID_VALUE,
        }
    }

    fn help(&self) -> Option<&str> {
        match self {
            Self::DeviceFull(full) => full.help(),
            Self::WrongKind { kind: MemoryKind::Pinned { .. }, .. } => Some("cuMemFreeHost frees pinned memory"),
            _ => None,
        }
    }
}
