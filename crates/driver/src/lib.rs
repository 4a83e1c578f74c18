//! The objects and rules of the CUDA driver, in plain Rust.
//!
//! The modules form layers, and each names only those before it. `tests/layers.rs` keeps that so.
//!
//! | Layer | Modules |
//! |---|---|
//! | base | errors, handles, [log], the [`Driver`], [check] |
//! | memory | [device], [memory] |
//! | queues | [context] and [stream], which run closures in order and know nothing of what those do |
//! | work | [texture], [transfer], [module], [launch], [task], [sharing], [external], [pool], [mapped], [operation] |
//! | graphs | [graph], with capture |
//! | calls | [graphics]; [submit], the one way into a stream, and [lifecycle], which starts the driver and ends contexts |
//!
//! # Lock order
//!
//! 1. a device's primary context
//! 2. a library's modules
//! 3. a context's stream order
//! 4. a stream's queue
//! 5. the dispatcher
//!
//! [Graphs](graph) and [pools](pool) come before the stream order, and say in which order among themselves.
//!
//! Apart from these, the address space is locked before an allocation's state and a context's address map, and a
//! reference's state before its context's textures. Every other lock is a leaf.
//! No work runs under a lock, except the wait for a primary context that is being reset.

mod error;
mod handle;
mod process;
mod range;

pub mod check;
pub mod context;
pub mod device;
pub mod environment;
pub mod external;
pub mod graph;
pub mod graphics;
pub mod journal;
pub mod launch;
pub mod lifecycle;
pub mod log;
pub mod mapped;
pub mod memory;
pub mod module;
pub mod multicast;
pub mod operation;
pub mod pool;
pub mod sharing;
pub mod stream;
pub mod submit;
pub mod task;
pub mod tensor_map;
pub mod texture;
pub mod transfer;

pub use cardless_settings as settings;
pub use error::{Cause, Error, Result};
pub use handle::{Handle, HandleError, HandleKind, HandleTable};
pub use process::Driver;
pub use range::StridedRange;
