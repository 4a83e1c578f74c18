//! The objects and rules of the CUDA driver, in plain Rust.
//!
//! A process has one [`Driver`]. Its [devices](device) have [contexts](context), which own [memory], [modules](module)
//! and [streams](stream). All work reaches a stream through [`Stream::submit`](stream::Stream::submit).
//!
//! # Lock order
//!
//! 1. a device's primary context
//! 2. a library's modules
//! 3. a context's list of streams
//! 4. a stream's queue
//! 5. the dispatcher
//!
//! [Graphs](graph) and [pools](pool) come before the list of streams, and say in which order among themselves.
//!
//! Apart from these, the address space is locked before an allocation's state and a context's address map, and a
//! reference's state before its context's textures. Every other lock is a leaf.
//! No work runs under a lock, except the wait for a primary context that is being reset.

mod error;
mod handle;
mod process;

pub mod check;
pub mod context;
pub mod device;
pub mod graph;
pub mod journal;
pub mod launch;
pub mod log;
pub mod memory;
pub mod module;
pub mod pool;
pub mod sharing;
pub mod stream;
pub mod task;
pub mod texture;
pub mod transfer;

pub use cardless_settings as settings;
pub use error::{Cause, Error, Result};
pub use handle::{Handle, HandleError, HandleKind, HandleTable};
pub use process::Driver;
