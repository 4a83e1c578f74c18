//! Runs a lowered kernel against an address map.
//!
//! An [`Executor`] takes a [`Launch`], spreads its blocks over threads, and gives each run of blocks to an engine.
//! A kernel reaches memory only through the launch's [`AddressMap`]; anything else is a [`Fault`].

pub mod check;
mod cluster;
mod collective;
mod engine;
mod executor;
mod fault;
mod interp;
mod jit;
mod kernel;
mod lanes;
mod launch;
mod memory;
mod observe;
pub mod profile;
mod services;
mod stats;
mod tensor;
pub mod texture;

pub use cardless_settings::{EngineChoice, Execution as Settings, InstructionSet};
pub use executor::Executor;
pub use fault::{BadAccess, Fault, FaultKind, Operation, SourceLine};
pub use jit::{LlvmLibrary, compiler};
pub use kernel::Kernel;
pub use launch::Launch;
pub use memory::{AddressMap, NoRoom, Region, poison};
pub use services::{Console, DeviceRuntime, Heap, RuntimeRequest};
pub use stats::{has_compiled, has_interpreted};
