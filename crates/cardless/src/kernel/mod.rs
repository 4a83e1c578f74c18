//! Modules, their kernels, and launches.

mod argument;
mod image;
mod launch;
mod module;

pub use argument::{Argument, Arguments, ByValue, Parameter};
pub use launch::LaunchConfig;
pub(crate) use module::Loaded;
pub use module::{Kernel, Module};
