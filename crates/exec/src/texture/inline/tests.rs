//! The emitted IR against the general sampler, on random textures and hostile coordinates.

use cardless_ptx::ir::texture::{Fetch, Geometry, Level, Texel};
use cardless_ptx::ir::{self, BlockId, Builder, Function, Op, Operand, Type};
use fastrand::Rng;

use super::binding::Binding;
use super::{Inlined, emit};
use crate::texture::testing::{Fixture, HANDLE, plain_fetch};
use crate::texture::{AddressMode, Element, Filter, Format, Sampler, Shape};

const ODD_FLOATS: [f32; 12] =
    [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0, 0.0, 1e-40, -1e-40, -1e-30, 3e38, -3e9, 1.0, -1.0];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Floats of one character: full or short significands, near or far exponents, ordinary or not.
fn floats(random: &mut Rng) -> impl FnMut() -> f32 + use<> {
    let (spread, centre) = (pick(random, &[0, 0, 3, 12, 40]), pick(random, &[0, 0, 0, -17, 13, -90, -120, 120]));
    let (kept_bits, odd_share) = (pick(random, &[u32::MAX, u32::MAX, u32::MAX << 14]), pick(random, &[0, 0, 20, 200]));
    let mut random = random.fork();
    move || match random.u8(..) {
        chance if chance < odd_share => pick(&mut random, &ODD_FLOATS),
        _ => {
            let value = (random.f64() * 2.0 - 1.0) * 2f64.powi(centre - random.i32(0..=spread));
            f32::from_bits((value as f32).to_bits() & kept_bits)
        }
    }
}

fn random_case(random: &mut Rng) -> (Fixture, Fetch, [u32; 3]) {
    use {AddressMode::*, Element::*};
    let (shape, geometry) = pick(
        random,
        &[
            (Shape::Buffer, Geometry::D1),
            (Shape::Plane, Geometry::D1),
            (Shape::Plane, Geometry::D2),
            (Shape::Plane, Geometry::D2),
            (Shape::Volume, Geometry::D3),
            (Shape::Volume, Geometry::D3),
            (Shape::LayeredLine, Geometry::Layered1),
            (Shape::LayeredPlane, Geometry::Layered2),
            (Shape::Cube, Geometry::Cube),
            (Shape::LayeredCube, Geometry::LayeredCube),
        ],
    );
    let mut extent = [random.u32(1..7), random.u32(1..5), random.u32(1..4)];
    if random.u8(..12) == 0 {
        extent = [2, 1, 1];
        extent[random.usize(..2)] = pick(random, &[1000, 2047, 2048, 2049, 8193, 65537]);
    }
    extent[1] = if matches!(shape, Shape::Buffer | Shape::LayeredLine) { 1 } else { extent[1] };
    extent[2] = if matches!(shape, Shape::Buffer | Shape::Plane) { 1 } else { extent[2] };
    let is_cube = matches!(shape, Shape::Cube | Shape::LayeredCube);
    if is_cube {
        let side = random.u32(1..12);
        extent = [side, side, if shape == Shape::Cube { 6 } else { 12 }];
    }
    let levels = if shape == Shape::Buffer || random.bool() { 1 } else { random.u32(2..7) };
    let shrunk = |level: u32| {
        [0, 1, 2]
            .map(|axis| if axis < 2 || shape == Shape::Volume { (extent[axis] >> level).max(1) } else { extent[axis] })
    };
    let extents: Vec<_> = (0..levels).map(shrunk).collect();
    let element = pick(random, &[U8, S8, U16, S16, U32, S32, F16, F16, F32, F32, F32, F32]);
    let format = Format::new(element, if extent.iter().any(|&n| n > 99) { 1 } else { pick(random, &[1, 2, 4]) });
    let mut float = floats(random);
    let sampler = Sampler {
        address: [(); 3].map(|()| pick(random, &[Wrap, Clamp, Clamp, Mirror, Border])),
        filter: pick(random, &[Filter::Point, Filter::Linear, Filter::Linear]),
        level_filter: if levels > 1 || random.u8(..8) == 0 {
            pick(random, &[Filter::Point, Filter::Linear])
        } else {
            Filter::Point
        },
        level_bias: pick(random, &[0.0, 0.3, -1.6]),
        level_clamp: pick(random, &[[0.0, 15.0], [0.0, 15.0], [0.6, 2.3], [1.0, 0.0]]),
        max_anisotropy: pick(random, &[0, 0, 2, 16]),
        seamless: random.bool(),
        normalized: levels > 1 || random.bool(),
        read_as_integer: random.u8(..4) == 0,
        border: [(); 4].map(|()| float().to_bits()),
        ..Sampler::default()
    };
    let codes = std::iter::repeat_with(|| match element {
        F32 => float().to_bits(),
        F16 => half::f16::from_f32(float()).to_bits().into(),
        _ => random.u32(..),
    });
    let fixture = Fixture::mipmapped(shape, format, &extents, sampler, codes);
    let fixture = if random.bool() { fixture.padded() } else { fixture };
    let integer_coordinates = shape == Shape::Buffer || !is_cube && random.u8(..8) == 0;
    let gathers = !integer_coordinates && (geometry.axes() == 2 || is_cube) && random.u8(..5) == 0;
    let level = if !integer_coordinates && !gathers && random.u8(..3) > 0 { Level::Explicit } else { Level::Base };
    let result = if random.u8(..8) == 0 { Texel::F16 } else { Texel::F32 };
    (
        fixture,
        Fetch { integer_coordinates, level, gather: gathers.then(|| random.u8(..4)), result, ..plain_fetch(geometry) },
        extent,
    )
}

fn random_coordinate(random: &mut Rng, extent: u32, fetch: Fetch, normalized: bool) -> u32 {
    let texels = match random.u8(..12) {
        2.. if matches!(fetch.geometry, Geometry::Cube | Geometry::LayeredCube) => {
            let anywhere = random.f32() * 6.0 - 3.0;
            return pick(random, &[anywhere, anywhere, anywhere, 1.5, -1.5]).to_bits();
        }
        0 => return random.u32(..),
        1 => return pick(random, &ODD_FLOATS).to_bits(),
        2 | 3 => random.i32(-5..=4 * extent as i32 + 4) as f32 / 2.0,
        4 => pick(random, &[0.5, extent as f32 - 0.5]) + random.i32(-3..=3) as f32 / 512.0,
        5 => (random.f32() * 6.0 - 3.0) * extent as f32,
        _ => random.f32() * extent as f32,
    };
    if fetch.integer_coordinates {
        return texels as i32 as u32;
    }
    (if normalized { texels / extent as f32 } else { texels }).to_bits().wrapping_add_signed(random.i32(-1..=1))
}

/// Runs straight-line code whose first registers hold `inputs`. A load outside `bytes` panics.
fn execute(function: &Function, binding: &Binding, bytes: &[u8], inputs: &[u32], inlined: Inlined) -> Option<[u32; 4]> {
    let mut registers: Vec<u64> = inputs.iter().map(|&input| input.into()).collect();
    registers.resize(function.registers.len(), 0);
    let read = |registers: &[u64], operand| match operand {
        Operand::Register(register) => registers[register.index()],
        Operand::Constant(_, bits) => bits,
    };
    for instruction in function.instructions() {
        let operands: Vec<u64> = instruction.operands.iter().map(|&operand| read(&registers, operand)).collect();
        registers[instruction.results[0].index()] = match instruction.op {
            Op::TextureField(field) => binding.fields[usize::from(field)].into(),
            Op::LoadTexel { bytes: count } => {
                let loaded = &bytes[operands[1] as usize..][..count.into()];
                loaded.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
            }
            op => ir::evaluate(op, function.type_of(instruction.operands[0]), &operands),
        };
    }
    let is_sure = inlined.unsure.is_none_or(|unsure| read(&registers, unsure) == 0);
    is_sure.then(|| inlined.channels.map(|channel| read(&registers, channel) as u32))
}

fn compile(binding: &Binding, fetch: Fetch, used: [bool; 4]) -> Option<(Function, Inlined)> {
    let mut function = Function::default();
    function.new_block();
    let count =
        fetch.geometry.axes() + usize::from(fetch.geometry.is_layered()) + usize::from(fetch.level == Level::Explicit);
    let inputs = (0..count).map(|_| function.new_register(Type::B32).into());
    let operands: Vec<_> = std::iter::once(Operand::b64(HANDLE)).chain(inputs).collect();
    let inlined = emit(&mut Builder::new(&mut function, BlockId::ENTRY), binding.kind, fetch, &operands, used)?;
    Some((function, inlined))
}

#[test]
fn inlined_fetches_give_the_general_sampler_s_bits() {
    let cases = std::env::var("CARDLESS_TEST_CASES").map_or(1600, |cases| cases.parse().unwrap());
    let (mut compared, mut unsure) = (0, 0);
    for seed in 0..cases {
        let random = &mut Rng::with_seed(seed);
        let (fixture, fetch, extent) = random_case(random);
        let (binding, used) =
            (fixture.table.binding(HANDLE, &fixture.memory).unwrap(), [(); 4].map(|()| random.u8(..4) > 0));
        let Some((function, inlined)) = compile(&binding, fetch, used) else { continue };
        for _ in 0..40 {
            let layer = fetch.geometry.is_layered().then(|| pick(random, &[0, 1, 2, 3, u32::MAX]));
            let normalized = binding.kind.coordinate_bits.is_some();
            let anywhere = random.f32() * 6.0 - 1.0;
            let odd = pick(random, &ODD_FLOATS);
            let level = (fetch.level == Level::Explicit)
                .then(|| pick(random, &[anywhere, anywhere, anywhere.round(), odd]).to_bits());
            let coordinates = extent[..fetch.geometry.axes()]
                .iter()
                .map(|&extent| random_coordinate(random, extent, fetch, normalized));
            let inputs: Vec<u32> = layer.into_iter().chain(coordinates).chain(level).collect();
            let Some(got) = execute(&function, &binding, fixture.bytes(), &inputs, inlined) else {
                unsure += 1;
                continue;
            };
            let wanted = fixture.fetch(fetch, &inputs);
            let differs = (0..4).any(|channel| used[channel] && got[channel] != wanted[channel]);
            assert!(
                !differs,
                "seed {seed}: {got:x?}, not {wanted:x?}, at {inputs:x?} of {extent:?}: {binding:?} {fetch:?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 27 * cases && unsure > 0, "{compared} compared, {unsure} unsure");
}

#[test]
fn ordinary_values_and_zeros_never_need_the_general_sampler() {
    let random = &mut Rng::with_seed(1);
    let sampler = Sampler { filter: Filter::Linear, normalized: true, ..Sampler::default() };
    let format = Format::new(Element::F32, 1);
    let codes = std::iter::repeat_with(|| pick(random, &[0.0, 0.0, 0.0, 0.1, -3.0, 7.5f32]).to_bits());
    let fixture = Fixture::new(Shape::Volume, format, [5; 3], sampler, codes);
    let binding = fixture.table.binding(HANDLE, &fixture.memory).unwrap();
    let fetch = plain_fetch(Geometry::D3);
    let (function, inlined) = compile(&binding, fetch, [true; 4]).unwrap();
    for _ in 0..1000 {
        let inputs = [(); 3].map(|()| random.f32().to_bits());
        assert_eq!(
            execute(&function, &binding, fixture.bytes(), &inputs, inlined),
            Some(fixture.fetch(fetch, &inputs))
        );
    }
}
