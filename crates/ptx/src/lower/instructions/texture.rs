//! Texture fetches and queries.

use crate::error::Result;
use crate::ir::texture::{Fetch, Geometry, Level, Query, Texel};
use crate::ir::{self, Op, Operand, TextureOp};
use crate::lower::Context;
use crate::lower::operands::{Fit, Values};
use crate::syntax::Type::{self, B32, F16, F16x2, F32, Pred, S32, U32, U64};
use crate::syntax::{self, Opaque, OperandKind};

pub(super) const GEOMETRIES: &[(&str, Geometry)] = &[
    ("1d", Geometry::D1),
    ("2d", Geometry::D2),
    ("3d", Geometry::D3),
    ("a1d", Geometry::Layered1),
    ("a2d", Geometry::Layered2),
    ("cube", Geometry::Cube),
    ("acube", Geometry::LayeredCube),
];

/// The handle of an object, which a register holds, or of a reference or a kernel's parameter of one of `kinds`.
fn handle(cx: &mut Context, name: &str, offset: u32, kinds: &[Opaque]) -> Result<Operand> {
    if cx.is_register(name) {
        let place = cx.place(name, None, offset)?;
        return cx.check_fit(place, U64, Fit::Exact).map(|()| place.register.into());
    }
    let variable = cx.locate(name, offset)?;
    if !variable.shape.opaque.is_some_and(|kind| kinds.contains(&kind)) {
        let wanted = if kinds[0] == Opaque::Surface { ".surfref" } else { ".texref" };
        return Err(cx.error_at(offset, format!("`{name}` is not a {wanted}")));
    }
    let address = variable.address;
    let is_parameter = address.space == ir::Space::Parameter;
    Ok(if is_parameter { cx.load(ir::Access::weak(address.space, 8, 0), address.base) } else { address.base })
}

/// Operand `index`, `[image, {layer, x, y}]`, as the IR's operands.
pub(super) fn image_and_coordinates(
    cx: &mut Context,
    index: usize,
    kind: Opaque,
    geometry: Geometry,
    ty: Type,
) -> Result<Values> {
    let operand = cx.operand(index)?;
    let parts = if let OperandKind::Image(parts) = &operand.kind { &parts[..] } else { &[] };
    let (Some(name), [_, coordinates]) = (parts.first().and_then(syntax::Operand::bare_name), parts) else {
        let has_sampler = parts.len() == 3 && kind == Opaque::Texture;
        return Err(if has_sampler {
            cx.unsupported()
        } else {
            cx.error_at(operand.offset, "this must be `[image, {x, y}]`")
        });
    };
    let mut operands = Values::from_slice(&[handle(cx, name, operand.offset, &[kind])?]);
    if !geometry.is_layered() {
        operands.extend(padded_vector(cx, coordinates, ty, geometry.axes())?);
        return Ok(operands);
    }
    // The layer is an integer among what may be floats.
    match &coordinates.kind {
        OperandKind::Vector(parts) if [2, 4].contains(&parts.len()) && parts.len() > geometry.axes() => {
            for (index, part) in parts[..=geometry.axes()].iter().enumerate() {
                operands.push(cx.read(part, if index == 0 { U32 } else { ty }, Fit::SameSize)?);
            }
        }
        _ => operands.extend(padded_vector(cx, coordinates, B32, geometry.axes() + 1)?),
    }
    Ok(operands)
}

/// The first `count` elements of a vector of one, two or four.
fn padded_vector<'a, 't>(
    cx: &mut Context<'a, 't>,
    operand: &'a syntax::Operand<'t>,
    ty: Type,
    count: usize,
) -> Result<Values> {
    let length = cx.length_of(operand).clamp(count, 4).next_power_of_two();
    let mut values = cx.read_vector(operand, ty, length, Fit::Exact)?;
    values.truncate(count);
    Ok(values)
}

pub(super) fn fetch(cx: &mut Context) -> Result<()> {
    if cx.has("2dms") || cx.has("a2dms") {
        return Err(cx.unsupported());
    }
    cx.take("uni");
    let gathers = cx.opcode() == "tld4";
    let gather = if gathers { Some(cx.require_one(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])?) } else { None };
    let levels = [("base", Level::Base), ("level", Level::Explicit), ("grad", Level::Gradient)];
    let level = if gathers { None } else { cx.take_one(&levels) }.unwrap_or(Level::Base);
    let geometry = cx.require_one(GEOMETRIES)?;
    let is_cube = matches!(geometry, Geometry::Cube | Geometry::LayeredCube);
    if gathers && !is_cube && geometry.axes() != 2 {
        return Err(cx.error("it gathers from .2d, .a2d, .cube or .acube"));
    }
    let result_type = cx.take_type(if gathers { &[U32, S32, F32] } else { &[U32, S32, F32, F16, F16x2] })?;
    let coordinate_type = cx.take_type(if gathers || is_cube { &[F32] } else { &[S32, F32] })?;
    cx.require(if result_type == F16x2 { "v2" } else { "v4" })?;

    let mut operands = image_and_coordinates(cx, 1, Opaque::Texture, geometry, coordinate_type)?;
    let mut next = 2;
    let mut take_vector = |cx: &mut Context, ty, count| {
        let operand = cx.operand(next)?;
        next += 1;
        padded_vector(cx, operand, ty, count).map(|values| operands.extend(values))
    };
    let level_operands = match level {
        Level::Base => Ok(0),
        Level::Explicit => take_vector(cx, coordinate_type, 1).map(|()| 1),
        Level::Gradient => {
            take_vector(cx, F32, geometry.axes()).and_then(|()| take_vector(cx, F32, geometry.axes())).map(|()| 2)
        }
    }?;
    let options = &cx.instruction.operands[2 + level_operands..];
    let has_offset = options.len() > 1 || options.first().is_some_and(|first| is_offset(cx, first));
    let has_depth_compare = options.len() > usize::from(has_offset);
    if has_offset {
        if is_cube {
            return Err(cx.error("a fetch from a cube takes no offset"));
        }
        take_vector(cx, S32, geometry.axes())?;
    }
    if has_depth_compare {
        take_vector(cx, F32, 1)?;
    }

    let result = match result_type {
        U32 => Texel::U32,
        S32 => Texel::S32,
        F32 => Texel::F32,
        _ => Texel::F16,
    };
    let integer_coordinates = coordinate_type == S32;
    let fetch = Fetch { geometry, integer_coordinates, level, has_offset, has_depth_compare, gather, result };
    let mut channels = cx.values(Op::Texture(TextureOp::Fetch(fetch)), ir::Type::B32, 4, &operands);
    if result_type == F16x2 {
        channels = channels.chunks(2).map(|pair| cx.pack(pair, 16)).collect();
    }
    let (destination, is_resident) = cx.destinations()?;
    if let Some(predicate) = is_resident {
        cx.needs(60, (7, 1))?;
        let question = Op::Texture(TextureOp::Fetch(Fetch { result: Texel::Residency, ..fetch }));
        let missing = cx.values(question, ir::Type::B32, 4, &operands)[0];
        let answer = cx.compare(ir::Comparison::Unsigned(ir::Relation::Equal), missing, Operand::b32(0));
        cx.write_or_discard(predicate, Pred, answer)?;
    }
    cx.write_elements(destination, result_type, &channels, Fit::Exact)
}

/// An offset is a vector, and a depth to compare with is a scalar.
fn is_offset<'t>(cx: &Context<'_, 't>, operand: &syntax::Operand<'t>) -> bool {
    matches!(operand.kind, OperandKind::Vector(_)) || cx.length_of(operand) > 1
}

const SIZE_QUERIES: [(&str, Query); 3] = [("width", Query::Width), ("height", Query::Height), ("depth", Query::Depth)];
const FORMAT_QUERIES: [(&str, Query); 3] = [
    ("channel_data_type", Query::ChannelDataType),
    ("channel_order", Query::ChannelOrder),
    ("array_size", Query::ArraySize),
];
const TEXTURE_QUERIES: [(&str, Query); 8] = [
    ("normalized_coords", Query::NormalizedCoordinates),
    ("force_unnormalized_coords", Query::ForceUnnormalizedCoordinates),
    ("filter_mode", Query::FilterMode),
    ("addr_mode_0", Query::AddressMode(0)),
    ("addr_mode_1", Query::AddressMode(1)),
    ("addr_mode_2", Query::AddressMode(2)),
    ("num_mipmap_levels", Query::MipmapLevels),
    ("num_samples", Query::Samples),
];

pub(super) fn query(cx: &mut Context) -> Result<()> {
    let of_texture = cx.opcode() == "txq";
    let has_level = of_texture && cx.take("level");
    let query = match (has_level, of_texture) {
        (true, _) => cx.require_one(&SIZE_QUERIES),
        (_, true) => cx.require_one(&[&SIZE_QUERIES[..], &FORMAT_QUERIES, &TEXTURE_QUERIES].concat()),
        _ => cx.require_one(&[&SIZE_QUERIES[..], &FORMAT_QUERIES, &[("memory_layout", Query::MemoryLayout)]].concat()),
    }?;
    cx.take_type(&[B32])?;
    let operand = cx.operand(1)?;
    let OperandKind::Address { base: Some(name), displacement: 0 } = operand.kind else {
        return Err(cx.error_at(operand.offset, "this must be `[image]`"));
    };
    let result = if of_texture {
        let handle = handle(cx, name, operand.offset, &[Opaque::Texture, Opaque::Sampler])?;
        let level = if has_level { cx.source(2, S32)? } else { Operand::b32(0) };
        cx.value(Op::Texture(TextureOp::Query(query)), ir::Type::B32, &[handle, level])
    } else {
        let handle = handle(cx, name, operand.offset, &[Opaque::Surface])?;
        cx.value(Op::Texture(TextureOp::SurfaceQuery(query)), ir::Type::B32, &[handle])
    };
    cx.write(0, B32, result)
}

/// A handle in a register does not say what it is a handle of, so only a variable can be asked about.
pub(super) fn is_of_type(cx: &mut Context) -> Result<()> {
    let kind = cx.take_with(Opaque::named).ok_or_else(|| cx.error("it needs .texref, .surfref or .samplerref"))?;
    let operand = cx.operand(1)?;
    let name = operand.bare_name().filter(|name| !cx.is_register(name)).ok_or_else(|| cx.unsupported())?;
    let matches = cx.locate(name, operand.offset)?.shape.opaque == Some(kind);
    cx.write(0, Pred, Operand::pred(matches))
}
