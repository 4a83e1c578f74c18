//! The texture unit: what `tex`, `tld4`, `txq` and the surface instructions return on an H100, to the bit.
//!
//! A [`TextureTable`] maps handles to [`Texture`]s. A texture is plain data that holds device addresses, and is looked
//! up in the launch's address map when it is used: memory that has been freed reads as zero.
//!
//! A fetch chooses levels (`mipmap`, `gradient`) and points in them (`cube`, `anisotropy`), finds the texels around each
//! and their weights (`address`, `footprint`), and blends them (`filter`). `inline` does the common cases as IR.
//! `docs/textures.md` states the rules.

mod address;
mod anisotropy;
mod compressed;
mod concern;
mod cube;
mod description;
mod fetch;
mod filter;
mod footprint;
mod format;
mod gradient;
pub(crate) mod inline;
mod mipmap;
mod query;
mod reach;
mod srgb;
mod surface;
mod table;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod texels;

pub use compressed::Codec;
pub use concern::Concern;
pub use description::{AddressMode, Filter, Image, Level, Sampler, Shape, Texture};
pub use format::{Element, Format};
pub use table::{Lanes, TextureTable};
