// Written by tools/abi/generate.py. Do not edit.

mod array;
mod context;
mod copy;
mod device;
mod graph;
mod interop;
mod launch;
mod memory;
mod module;
mod pool;
mod result;
mod stream;
mod system;
mod texture;

pub use array::*;
pub use context::*;
pub use copy::*;
pub use device::*;
pub use graph::*;
pub use interop::*;
pub use launch::*;
pub use memory::*;
pub use module::*;
pub use pool::*;
pub use result::*;
pub use stream::*;
pub use system::*;
pub use texture::*;
