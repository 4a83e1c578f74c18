//! Textures and surfaces, as references that a module names and as objects that a launch passes.

mod bindings;
mod compressed;
mod linear;
mod object;
mod reference;
mod sampler;
mod surface;
mod texel;

pub(crate) use bindings::{Bindings, References};
pub use compressed::Compression;
pub use object::TextureObject;
pub use reference::{ByteOffset, TextureReference};
pub use sampler::{AddressMode, Filter, Sampler};
pub use surface::{SurfaceObject, SurfaceReference};
pub use texel::{Channel, Format, Texel};
