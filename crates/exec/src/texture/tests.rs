//! The general sampler and the surface instructions. Every expected value is one that an H100 gave.

use cardless_ptx::ir::texture::{Fetch, Geometry, Level, Outside, Query, SurfaceAccess};
use cardless_ptx::ir::{BinaryOp, CANONICAL_NAN, TextureOp};

use super::testing::{ADDRESS, Fixture, HANDLE, in_every_lane, plain_fetch};
use super::{AddressMode, Element, Filter, Format, Sampler, Shape};
use crate::FaultKind;

const SINGLE: Format = Format::new(Element::F32, 1);

fn linear() -> Sampler {
    Sampler { filter: Filter::Linear, ..Sampler::default() }
}

fn floats(shape: Shape, extent: [u32; 3], sampler: Sampler, texels: &[f32]) -> Fixture {
    Fixture::new(shape, SINGLE, extent, sampler, texels.iter().map(|texel| texel.to_bits()))
}

fn sample(fixture: &Fixture, fetch: Fetch, operands: &[f32]) -> f32 {
    f32::from_bits(fixture.fetch(fetch, &operands.iter().map(|operand| operand.to_bits()).collect::<Vec<_>>())[0])
}

fn at(fixture: &Fixture, x: f32) -> f32 {
    sample(fixture, plain_fetch(Geometry::D1), &[x])
}

/// 256 by 256, and every texel of level n is n: it reads the level of detail, in 256ths.
fn level_of_detail(sampler: Sampler, level: Level, operands: &[f32]) -> f32 {
    let extents: Vec<_> = (0..9).map(|level| [256 >> level, 256 >> level, 1]).collect();
    let texels = (0..9).flat_map(|level| std::iter::repeat_n((level as f32).to_bits(), 65536 >> (2 * level)));
    let sampler = Sampler { normalized: true, level_filter: Filter::Linear, level_clamp: [0.0, 15.0], ..sampler };
    let fixture = Fixture::mipmapped(Shape::Plane, SINGLE, &extents, sampler, texels);
    256.0 * sample(&fixture, Fetch { level, ..plain_fetch(Geometry::D2) }, &[&[0.5, 0.5], operands].concat())
}

#[test]
fn weights_have_eight_bits() {
    assert_eq!(at(&floats(Shape::Plane, [2, 1, 1], linear(), &[0.0, 1.0]), 0.8), 0.300_781_25);
}

#[test]
fn only_normalized_coordinates_wrap() {
    let wrapping = |normalized| {
        let sampler = Sampler { address: [AddressMode::Wrap; 3], normalized, ..Sampler::default() };
        floats(Shape::Plane, [4, 1, 1], sampler, &[10.0, 20.0, 30.0, 40.0])
    };
    assert_eq!(at(&wrapping(false), 5.5), 40.0);
    let odd = [1.375, -1e-9, -1e-40, f32::NAN, f32::NEG_INFINITY, 3e9];
    assert_eq!(odd.map(|x| at(&wrapping(true), x)), [20.0, 40.0, 10.0, 10.0, 10.0, 10.0]);
}

#[test]
fn a_texel_whose_weight_rounds_to_nothing_still_spreads_an_infinity() {
    let fixture = floats(Shape::Plane, [2, 2, 1], linear(), &[1.0, 1.0, f32::NEG_INFINITY, f32::INFINITY]);
    let near = |x: f32, y: f32| sample(&fixture, plain_fetch(Geometry::D2), &[0.5 + x / 256.0, 0.5 + y / 256.0]);
    assert_eq!([near(1.0, 0.0), near(0.0, 1.0)], [1.0, f32::NEG_INFINITY]);
    assert_eq!(near(1.0, 1.0).to_bits(), CANONICAL_NAN);
}

#[test]
fn a_tie_rounds_away_from_zero_unless_a_finer_slice_pulls_it_down() {
    let half = Format { element: Element::F16, ..SINGLE };
    let blend = |texels: [f32; 2]| {
        let codes = texels.into_iter().map(|texel| half::f16::from_f32(texel).to_bits().into());
        let fixture = Fixture::new(Shape::Volume, half, [1, 1, 2], linear(), codes);
        sample(&fixture, plain_fetch(Geometry::D3), &[0.0, 0.0, 0.5 + 241.0 / 256.0])
    };
    assert_eq!([blend([-1880.0, 5.4e-5]), blend([1880.0, -5.4e-5])], [-110.1875, 110.125]);
}

#[test]
fn srgb_is_filtered_from_a_coarse_table() {
    let bytes = Format { element: Element::U8, ..SINGLE };
    let fixture =
        Fixture::new(Shape::Plane, bytes, [2, 1, 1], Sampler { srgb: true, ..linear() }, [209, 52].into_iter());
    assert_eq!(at(&fixture, 0.5 + 206.0 / 256.0) * 65536.0, 9800.0);
}

#[test]
fn three_texels_share_the_corner_of_a_seamless_cube() {
    let weight = |texel: usize| {
        let texels: [f32; 24] = std::array::from_fn(|index| if index == texel { 256.0 } else { 0.0 });
        let fixture = floats(Shape::Cube, [2, 2, 6], Sampler { seamless: true, ..linear() }, &texels);
        sample(&fixture, plain_fetch(Geometry::Cube), &[234.9, 194.9, 256.0])
    };
    assert_eq!([0, 11, 17].map(weight), [88.0, 48.0, 120.0]);
}

#[test]
fn anisotropy_narrows_the_blend_between_levels() {
    let at = |max_anisotropy| level_of_detail(Sampler { max_anisotropy, ..linear() }, Level::Explicit, &[80.0 / 256.0]);
    assert_eq!([1, 2, 6, 8].map(at), [80.0, 57.0, 45.0, 32.0]);
}

#[test]
fn a_gradient_chooses_the_level_of_its_long_axis_or_with_anisotropy_its_short_one() {
    let at = |max_anisotropy| {
        let sampler = Sampler { max_anisotropy, full_trilinear: true, ..linear() };
        level_of_detail(sampler, Level::Gradient, &[-2.0, 3.0, 3.0, 3.0].map(|texels| texels / 256.0))
    };
    assert_eq!([1, 16].map(at), [544.0, 457.0]);
}

#[test]
fn an_instruction_of_another_geometry_reads_zero() {
    let fixture = floats(Shape::Plane, [1; 3], Sampler::default(), &[7.0]);
    let read = |geometry| sample(&fixture, plain_fetch(geometry), &[0.0; 3]);
    assert_eq!([Geometry::D1, Geometry::Layered2, Geometry::D3, Geometry::Layered1].map(read), [7.0, 7.0, 0.0, 0.0]);
    let concern = |geometry| {
        let op = TextureOp::Fetch(plain_fetch(geometry));
        fixture.table.concern(&fixture.memory, op, 0b100, &in_every_lane(&[0; 3])).map(|(lane, _)| lane)
    };
    assert_eq!([Geometry::D2, Geometry::D3].map(concern), [None, Some(2)]);
}

#[test]
fn a_binding_longer_than_its_allocation_reads_zero_beyond_it() {
    let mut fixture = floats(Shape::Buffer, [1 << 20, 1, 1], Sampler::default(), &[1.0, 2.0]);
    let fetch = Fetch { integer_coordinates: true, ..plain_fetch(Geometry::D1) };
    assert_eq!([1, 2, 1 << 19, u32::MAX].map(|index| fixture.fetch(fetch, &[index])[0]), [2f32.to_bits(), 0, 0, 0]);
    let concern = |fixture: &Fixture, index| {
        let found = fixture.table.concern(&fixture.memory, TextureOp::Fetch(fetch), 1, &in_every_lane(&[index]));
        found.map(|(_, concern)| concern.is_use_after_free())
    };
    assert_eq!([1, 2, 1 << 20].map(|index| concern(&fixture, index)), [None, Some(false), None]);

    fixture.memory.remove(ADDRESS);
    assert_eq!((fixture.fetch(fetch, &[1]), concern(&fixture, 1)), ([0; 4], Some(true)));
    assert!(fixture.table.binding(HANDLE, &fixture.memory).is_none());
}

#[test]
fn layers_are_reported_as_the_next_dimension() {
    let size = |shape, extent| {
        let fixture = floats(shape, extent, Sampler::default(), &[0.0]);
        [Query::Width, Query::Height, Query::Depth]
            .map(|query| fixture.perform(TextureOp::Query(query), &[0]).unwrap()[0])
    };
    assert_eq!(size(Shape::LayeredLine, [13, 1, 3]), [13, 3, 0]);
    assert_eq!(size(Shape::LayeredCube, [4, 4, 12]), [4, 4, 2]);
}

#[test]
fn a_surface_access_outside_traps_clamps_or_does_nothing() {
    let fixture =
        Fixture::new(Shape::Plane, Format { element: Element::U32, ..SINGLE }, [3, 2, 1], Sampler::default(), 0..);
    let access =
        |elements, outside| SurfaceAccess { geometry: Geometry::D2, bytes: 4, elements, formatted: false, outside };
    let load = |elements, outside, x| fixture.perform(TextureOp::SurfaceLoad(access(elements, outside)), &[x, 1]);
    assert_eq!(load(2, Outside::Clamp, 8), Ok([3, 4, 0, 0]));
    assert_eq!(load(2, Outside::Zero, 8), Ok([0; 4]));
    assert!(matches!(load(1, Outside::Trap, 12), Err(FaultKind::OutsideSurface { at: [12, 1, 0], .. })));
    assert!(matches!(load(1, Outside::Zero, 6), Err(FaultKind::Misaligned(_))));

    fixture.perform(TextureOp::SurfaceStore(access(1, Outside::Clamp)), &[40, 7, 30]).unwrap();
    fixture.perform(TextureOp::SurfaceReduce(access(1, Outside::Trap), BinaryOp::Add), &[8, 1, 12]).unwrap();
    assert_eq!(load(1, Outside::Trap, 8), Ok([42, 0, 0, 0]));
}

#[test]
fn no_operand_makes_the_sampler_panic() {
    use Geometry::{Cube, D1, D2, D3, Layered1, Layered2, LayeredCube};
    let random = &mut fastrand::Rng::with_seed(1);
    let any = |random: &mut fastrand::Rng| match random.u8(..4) {
        0 => random.u32(..),
        1 => [f32::NAN, f32::INFINITY, f32::MIN, 0.0, 1e-42][random.usize(..5)].to_bits(),
        _ => (random.f32() * 3.0 - 1.0).to_bits(),
    };
    let shapes = [(Shape::Plane, D1), (Shape::Plane, D2), (Shape::Volume, D3), (Shape::LayeredLine, Layered1)];
    let shapes =
        [shapes.as_slice(), &[(Shape::LayeredPlane, Layered2), (Shape::Cube, Cube), (Shape::LayeredCube, LayeredCube)]]
            .concat();
    for _ in 0..400 {
        let (shape, geometry) = shapes[random.usize(..shapes.len())];
        let mut filter = || if random.bool() { Filter::Linear } else { Filter::Point };
        let sampler = Sampler {
            filter: filter(),
            level_filter: filter(),
            address: [[AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border]
                [random.usize(..4)]; 3],
            normalized: random.bool(),
            srgb: random.bool(),
            seamless: random.bool(),
            max_anisotropy: random.u32(..20),
            level_bias: f32::from_bits(any(random)),
            level_clamp: [(); 2].map(|()| f32::from_bits(any(random))),
            border: [(); 4].map(|()| any(random)),
            ..Sampler::default()
        };
        let element = [Element::U8, Element::S16, Element::S32, Element::F16, Element::F32][random.usize(..5)];
        let (format, codes) = (Format::new(element, 2), std::iter::repeat_with(|| any(random)));
        let fixture = Fixture::mipmapped(shape, format, &[[3, 3, 6], [1, 1, 6]], sampler, codes);
        let fetch = Fetch {
            level: [Level::Base, Level::Explicit, Level::Gradient][random.usize(..3)],
            integer_coordinates: random.u8(..8) == 0,
            has_offset: random.bool(),
            ..plain_fetch(geometry)
        };
        for _ in 0..20 {
            assert_eq!(fixture.fetch(fetch, &[(); 13].map(|()| any(random)))[2..], [0, 0]);
        }
    }
}
