//! Parses, checks, links and lowers PTX.
//!
//! ```text
//! fatbin ► text ► Module::parse ► Program::link ► Program::lower ► ir::Kernel ► passes
//! ```

#![forbid(unsafe_code)]

mod architecture;
mod error;
pub mod fatbin;
pub mod ir;
pub mod limits;
mod lower;
mod module;
pub mod passes;
mod pressure;
mod program;
mod syntax;

pub use architecture::{Architecture, Features, dotted};
pub use error::{Error, ErrorKind, Unsupported};
pub use module::{Header, Module, Tuning, Version, is_library_source};
pub use pressure::least_registers;
pub use program::{
    DeviceCall, Footprint, KernelInfo, LowerOptions, Parameter, Program, STATUS_BITS, Variable, VariableKind,
};
