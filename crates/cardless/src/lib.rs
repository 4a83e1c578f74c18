//! A safe API for CUDA, with textures, 3D and peer copies, pools and graph memory. The same program runs on a GPU
//! through NVIDIA's driver, and on the CPU through cardless.
//!
//! ```
//! use cardless::{Buffer, Driver, LaunchConfig, Module, Stream};
//!
//! let context = Driver::from_env()?.device(0)?.primary_context()?;
//! let stream = Stream::new(&context)?;
//! # let ptx = include_str!("../examples/kernels.ptx");
//! let scale = Module::load(&context, ptx)?.kernel("scale")?;
//!
//! let input = Buffer::from_slice(&stream, &[1.0f32, 2.0, 3.0])?;
//! let mut output = Buffer::<f32>::new(&context, 3)?;
//! // SAFETY: `scale` reads 3 floats and writes 3 floats.
//! unsafe { stream.launch(&scale, LaunchConfig::covering(3, 128), (&input, &mut output, 10.0f32, 3u32)) }?;
//! assert_eq!(stream.read(&output)?, [10.0, 20.0, 30.0]);
//! # Ok::<(), cardless::Error>(())
//! ```
//!
//! # What the library sees to
//!
//! - **Lifetimes.** Everything frees itself, and never while queued work, a texture or a graph still uses it.
//! - **Order.** Memory knows which streams use it. Work on another stream waits for them, unless both only read.
//! - **Contexts.** Each call makes its own context current on the calling thread, and leaves it so.
//! - **Arguments.** A launch checks their number and sizes. It is `unsafe`, since a kernel can write anywhere.
//!
//! [`sys`] is the raw layer beneath, and `as_raw` and `from_raw` lead to and from it.
//!
//! # Features
//!
//! - `emulator` links the CPU driver into the program. Turn it on in `[dev-dependencies]`, and `cargo test` runs
//!   kernels on a machine without a GPU.
//! - `half` lets `half::f16` be an element, a texel and a kernel argument.

#![warn(missing_docs)]

#[macro_use]
mod error;
#[macro_use]
mod memory;

mod context;
mod device;
mod driver;
mod event;
mod extent;
mod graph;
mod kernel;
#[cfg(doctest)]
mod misuse;
mod resource;
mod stream;
pub mod sys;
mod texture;
mod usage;

pub use bytemuck::{Pod, Zeroable};

pub use context::Context;
pub use device::{Device, GraphMemory};
pub use driver::{Driver, DriverChoice, Vendor};
pub use error::{Error, ErrorKind, Result};
pub use event::Event;
pub use extent::Extent;
pub use graph::{Graph, GraphBuffer, GraphBuilder, Node};
pub use kernel::{Argument, Arguments, ByValue, Kernel, LaunchConfig, Module, Parameter};
pub use memory::{
    Array, ArrayShape, Buffer, MipmappedArray, PinnedBuffer, PinnedRead, PinnedWrite, Pool, PoolUsage, Swizzle,
    TensorElement, TensorMap, Tile, View, ViewMut, Volume,
};
pub use stream::Stream;
pub use texture::{
    AddressMode, ByteOffset, Channel, Compression, Filter, Format, Sampler, SurfaceObject, SurfaceReference, Texel,
    TextureObject, TextureReference,
};

/// Locks `mutex` even after a panic elsewhere: no critical section here leaves its data half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
