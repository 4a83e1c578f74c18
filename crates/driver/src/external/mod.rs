//! Memory and semaphores that another API or process hands over as file descriptors.

mod memory;
mod semaphore;

use std::os::fd::BorrowedFd;

use cardless_abi::*;

pub use memory::ExternalMemory;
pub use semaphore::{Semaphore, SemaphoreBatch};

use crate::memory::Backing;
use crate::{Error, Result, sharing};

/// The whole of a file, which the caller still owns.
fn map_file(file: BorrowedFd<'_>) -> Result<Backing> {
    let backing = sharing::duplicate(file).and_then(|file| Ok(Backing::of_file(file)?));
    // The card gives this status too, which is otherwise kept for bugs.
    backing.map_err(|cause| Error::new(CUDA_ERROR_UNKNOWN, format!("the descriptor is of no shared memory: {cause}")))
}
