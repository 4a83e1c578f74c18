//! The driver API's functions, by topic, each under its C name.
//!
//! A function here takes its parameters as any types that they [convert](crate::arguments::FromC) to, and returns
//! `Result<()>`. Being re-exported below is what makes it the implementation of its symbol.

#![allow(clippy::too_many_arguments, reason = "the signatures are C's")]

mod array;
mod batch;
mod capture;
mod context;
mod copy;
mod device;
mod event;
mod external;
mod fill;
mod function;
mod graph;
mod graphics;
mod green;
mod ipc;
mod launch;
mod library;
mod link;
mod logs;
mod managed;
mod mapped;
mod memory;
mod module;
mod multi_device;
mod multicast;
mod narrow;
mod pointer;
mod pool;
mod private;
mod staged_launch;
mod stream;
mod system;
mod task;
mod tensor_map;
mod texture_object;
mod texture_reference;
mod values;

pub(crate) use array::*;
pub(crate) use batch::*;
pub(crate) use capture::*;
pub(crate) use context::*;
pub(crate) use copy::*;
pub(crate) use device::*;
pub(crate) use event::*;
pub(crate) use external::*;
pub(crate) use fill::*;
pub(crate) use function::*;
pub(crate) use graph::*;
pub(crate) use graphics::*;
pub(crate) use green::*;
pub(crate) use ipc::*;
pub(crate) use launch::*;
pub(crate) use library::*;
pub(crate) use link::*;
pub(crate) use logs::*;
pub(crate) use managed::*;
pub(crate) use mapped::*;
pub(crate) use memory::*;
pub(crate) use module::*;
pub(crate) use multi_device::*;
pub(crate) use multicast::*;
pub(crate) use narrow::*;
pub(crate) use pointer::*;
pub(crate) use pool::*;
pub(crate) use private::*;
pub(crate) use staged_launch::*;
pub(crate) use stream::*;
pub(crate) use system::*;
pub(crate) use task::*;
pub(crate) use tensor_map::*;
pub(crate) use texture_object::*;
pub(crate) use texture_reference::*;
pub(crate) use values::*;

/// What nearly every file here needs.
mod prelude {
    pub(crate) use std::sync::Arc;

    pub(crate) use cardless_abi::*;
    pub(crate) use cardless_driver::context::Context;
    pub(crate) use cardless_driver::device::Device;
    pub(crate) use cardless_driver::memory::DeviceAddress;
    pub(crate) use cardless_driver::operation::Operation;
    pub(crate) use cardless_driver::stream::Stream;
    pub(crate) use cardless_driver::{Error, Handle, Result, require, submit};

    pub(crate) use crate::arguments::{IntoC, List, Out, check_flags, set_optional};
    pub(crate) use crate::objects;
}
