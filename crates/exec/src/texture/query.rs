//! `txq` and `suq`.

use cardless_ptx::ir::texture::Query;

use super::{AddressMode, Element, Filter, Image, Sampler, Shape};

pub(super) fn answer(query: Query, image: &Image, sampler: &Sampler, level: u32) -> u32 {
    let [width, height, depth] = image.levels.get(level as usize).map_or([0; 3], |level| level.extent);
    // The card reports layers as the next dimension.
    let size = match image.shape {
        Shape::Buffer => [width, 0, 0],
        Shape::LayeredLine => [width, depth, 0],
        Shape::Plane | Shape::Cube => [width, height, 0],
        Shape::Volume | Shape::LayeredPlane => [width, height, depth],
        Shape::LayeredCube => [width, height, depth / 6],
    };
    match query {
        Query::Width => size[0],
        Query::Height => size[1],
        Query::Depth => size[2],
        Query::ArraySize => match image.shape {
            Shape::LayeredLine | Shape::LayeredPlane => depth,
            Shape::LayeredCube => depth / 6,
            _ => 0,
        },
        Query::MipmapLevels => image.levels.len() as u32,
        Query::ChannelDataType => channel_type(image),
        // OpenCL's CL_R, CL_RG and CL_RGBA.
        Query::ChannelOrder => [0x10b0, 0x10b2, 0x10b5][usize::from(image.format.channels / 2)],
        Query::NormalizedCoordinates => sampler.normalized.into(),
        Query::FilterMode => (sampler.filter == Filter::Linear).into(),
        Query::AddressMode(axis) => match sampler.address[usize::from(axis) % 3] {
            AddressMode::Wrap => 0,
            AddressMode::Mirror => 1,
            AddressMode::Clamp => 3,
            AddressMode::Border => 4,
        },
        Query::Samples | Query::ForceUnnormalizedCoordinates | Query::MemoryLayout => 0,
    }
}

/// PTX uses OpenCL's numbers.
fn channel_type(image: &Image) -> u32 {
    match (image.format.element, image.format.normalized) {
        (Element::S8, true) => 0x10d0,
        (Element::S16, true) => 0x10d1,
        (Element::U8, true) => 0x10d2,
        (Element::U16, true) => 0x10d3,
        (Element::S8, _) => 0x10d7,
        (Element::S16, _) => 0x10d8,
        (Element::S32, _) => 0x10d9,
        (Element::U8, _) => 0x10da,
        (Element::U16, _) => 0x10db,
        (Element::U32, _) => 0x10dc,
        (Element::F16, _) => 0x10dd,
        (Element::F32, _) => 0x10de,
    }
}
