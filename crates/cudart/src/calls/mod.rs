//! The runtime's functions. Each module ends in the table of the names that it answers to.
//!
//! # Safety
//! Every function here has its C contract: a pointer is null, or points to what the runtime's manual says. Each either
//! checks a pointer for null as it reads or writes, or hands it to a driver function with the same contract.
#![allow(unsafe_op_in_unsafe_fn, reason = "every body relies on the one contract above")]
#![allow(clippy::too_many_arguments, reason = "the signatures are C's")]

mod array;
mod copy;
mod device;
mod fill;
mod graph;
mod graph_copy;
mod launch;
mod memory;
mod registration;
mod stream;
mod system;
mod texture;

use crate::entry::Mode;
use crate::exports::Address;

/// What every module here uses.
mod prelude {
    pub(super) use std::ptr::{null, null_mut};

    pub(super) use cardless_abi::*;

    pub(super) use crate::driver::{Driver, forwarded::*};
    pub(super) use crate::entry::{InContext, Mode, WithoutContext, output, read, write};
    pub(super) use crate::error::{Error, Result, Status};
    pub(super) use crate::registry::{self, HostAddress};
    pub(super) use crate::{context, types::*};

    /// Gives the caller a struct that ends in reserved space, `bytes` long in all.
    pub(super) unsafe fn write_padded<T>(pointer: *mut T, value: T, bytes: usize) -> Result {
        write(pointer, value)?;
        pointer.add(1).cast::<u8>().write_bytes(0, bytes.saturating_sub(size_of::<T>()));
        Ok(())
    }
}

pub(crate) fn find<M: Mode>(name: &str, major: u32) -> Option<Address> {
    let modules = [
        array::find::<M>,
        copy::find::<M>,
        device::find::<M>,
        fill::find::<M>,
        graph::find::<M>,
        graph_copy::find::<M>,
        launch::find::<M>,
        memory::find::<M>,
        registration::find::<M>,
        stream::find::<M>,
        system::find::<M>,
        texture::find::<M>,
    ];
    modules.iter().find_map(|find| find(name, major))
}
