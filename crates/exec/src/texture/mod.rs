//! The texture unit.

/// The textures and surfaces that a launch's handles name.
#[derive(Clone, Debug, Default)]
pub struct TextureTable {}
