//! Typed memory of every kind, views of it, and copies between views.

#[macro_use]
mod view;

mod array;
mod buffer;
mod compressible;
mod copy;
mod fill;
mod pinned;
mod pool;
mod region;
mod tensor_map;
mod volume;

pub use array::{Array, ArrayShape, MipmappedArray};
pub use buffer::Buffer;
pub(crate) use copy::Transfer;
pub(crate) use fill::Fill;
pub use pinned::{PinnedBuffer, PinnedRead, PinnedWrite};
pub use pool::{Pool, PoolUsage};
pub(crate) use region::{Region, Storage};
pub use tensor_map::{Swizzle, TensorElement, TensorMap, Tile};
pub use view::{View, ViewMut};
pub use volume::Volume;
