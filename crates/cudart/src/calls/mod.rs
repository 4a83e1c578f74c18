//! The runtime's functions. Each has the name of its row in the table, and first takes what it needs: a [`Driver`] with
//! a current context, one [`WithoutContext`], or only the [`Runtime`]. Those that differ from the driver's only in name
//! are renamed imports.
//!
//! # Safety
//! Every function here has its C contract: a pointer is null, or points to what the runtime's manual says. Each either
//! checks a pointer for null as it reads or writes, or hands it to a driver function with the same contract.
#![allow(unsafe_op_in_unsafe_fn, reason = "every body relies on the one contract above")]
#![allow(clippy::too_many_arguments, reason = "the signatures are C's")]

mod array;
mod copy;
mod device;
mod execution;
mod external;
mod fill;
mod graph;
mod graph_copy;
mod graphics;
mod launch;
mod memory;
mod reference;
mod refused;
mod registration;
mod staged_launch;
mod stream;
mod system;
mod texture;

pub(crate) use self::{
    array::*, copy::*, device::*, execution::*, external::*, fill::*, graph::*, graph_copy::*, graphics::*, launch::*,
    memory::*, reference::*, refused::*, registration::*, staged_launch::*, stream::*, system::*, texture::*,
};

/// What every module here uses.
mod prelude {
    pub(super) use std::ptr::{null, null_mut};

    pub(super) use cardless_abi::*;

    pub(super) use crate::driver::Driver;
    pub(super) use crate::entry::{WithoutContext, output, read, write};
    pub(super) use crate::error::{Error, Result, Status};
    pub(super) use crate::registry::{self, HostAddress};
    pub(super) use crate::version::Runtime;
    pub(super) use crate::{context, types::*};
}
