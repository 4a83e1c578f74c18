//! Arrays, and the references and objects through which kernels read them and linear memory.
//!
//! Each reference or object keeps an entry in its context's [`TextureTable`](cardless_exec::texture::TextureTable) up to
//! date, so a launch takes its snapshot by cloning the table. An entry holds addresses and keeps no memory alive.

mod array;
mod error;
mod format;
mod layout;
mod object;
mod pages;
mod reference;
mod resource;
mod sampler;
mod surface;
mod tiles;

pub use array::{Array, MipmappedArray};
pub use error::TextureError;
pub use format::{ChannelFormat, widest_buffer};
pub use object::TextureObject;
pub use pages::{ArrayPart, Pages, PoolPlace};
pub use reference::{ReferenceState, TextureReference};
pub use resource::{PitchedRows, Resource};
pub use surface::{SurfaceObject, SurfaceReference};

use crate::context::Context;

/// Destroys the arrays, references and objects of a context that is being destroyed.
pub(crate) fn release_all(context: &Context) {
    object::release_all(context);
    surface::release_all(context);
    reference::release_all(context);
    array::release_all(context);
    *context.textures() = Default::default();
}
