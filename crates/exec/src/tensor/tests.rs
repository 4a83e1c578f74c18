//! The vector routine against the definition.

use cardless_ptx::ir::matrix::Shape;
use cardless_ptx::ir::rare::Format;

use super::*;

const HALF: Element = Element::Float(Format::F16);
const SINGLE: Element = Element::Float(Format::F32);

/// Words of elements. Floats have exponents within `spread` of a centre, and are sometimes zero or full of ones.
fn random_register(rng: &mut fastrand::Rng, element: Element, centre: i32, spread: i32) -> Register {
    let (exponent_bits, bits) = match element {
        Element::Float(Format::E4M3) => (4, 8),
        Element::Float(Format::E5M2 | Format::F16) => (5, element.bits() as u32),
        Element::Float(_) | Element::Tf32 => (8, element.bits() as u32),
        Element::Signed(32) => return [0; WARP_SIZE].map(|_| rng.u32(..1 << 18).wrapping_add(0x7ffe_0000)),
        _ => return [0; WARP_SIZE].map(|_| rng.u32(..)),
    };
    let (fraction_bits, top) = (bits - 1 - exponent_bits, (1 << exponent_bits) - 1);
    let mut random_element = || {
        let exponent = (top / 2 + centre + rng.i32(-spread..=spread)).clamp(0, top) as u32;
        match (spread, rng.u8(..8)) {
            (0, _) => ((exponent + 1) << fraction_bits) - 1,
            (_, 0) => rng.u32(..2) << (bits - 1),
            _ => rng.u32(..2) << (bits - 1) | exponent << fraction_bits | rng.u32(..1 << fraction_bits),
        }
    };
    [0; WARP_SIZE].map(|_| (0..32).step_by(bits as usize).fold(0, |word, shift| word | random_element() << shift))
}

fn agrees_with_the_definition(op: MatrixOp) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut vectorised = 0;
    for (centre, spread) in [(0, 0), (0, 1), (0, 4), (-5, 3), (-13, 3), (0, 14), (0, 16), (-52, 3), (-126, 2), (60, 3)]
    {
        let mut operands = Vec::new();
        for (role, centre) in [(Role::A, centre), (Role::B, centre), (Role::C, 2 * centre)] {
            let element = op.fragment(role).element;
            operands.extend((0..op.register_count(role)).map(|_| random_register(&mut rng, element, centre, spread)));
        }
        let choices: &[u32] = if op.a == Element::Tf32 { &[0x4, 0xe] } else { &[0x4, 0x8, 0xc, 0x9, 0xd, 0xe] };
        let metadata =
            [0; WARP_SIZE].map(|_| (0..8).fold(0, |word, _| word << 4 | choices[rng.usize(..choices.len())]));
        let metadata = op.sparsity.map(|_| &metadata);
        let (a, rest) = operands.split_at(op.register_count(Role::A));
        let (b, c) = rest.split_at(op.register_count(Role::B));
        vectorised +=
            u32::from(Plan::of(op).unwrap().accumulate_in_vectors(a, b, &mut c.to_vec(), metadata) == Some(0));

        let operands: Vec<Lanes> = operands.iter().chain(metadata).map(|register| register.map(u64::from)).collect();
        let [mut found, mut defined] = [(); 2].map(|()| vec![[0; WARP_SIZE]; op.register_count(Role::D)]);
        multiply(op, &operands, &mut found);
        op.evaluate(&operands, &mut defined);
        assert!(found == defined, "{op:?} near 2^{centre}, within 2^{spread}");
    }
    assert!(vectorised >= 3 || !is_x86_feature_detected!("avx2"), "{op:?} is seldom vectorised");
}

#[test]
fn vectors_give_the_bits_of_the_definition() {
    let [bfloat, e4m3, e5m2] = [Format::BF16, Format::E4M3, Format::E5M2].map(Element::Float);
    let (word, saturate) = (Element::Signed(32), Method::Integer { saturate: true });
    let cases = [
        ([16, 8, 16], [HALF, HALF, SINGLE], Method::Blocks(16), true),
        ([16, 8, 16], [HALF, HALF, HALF], Method::Blocks(16), true),
        ([16, 8, 8], [HALF, HALF, HALF], Method::Blocks(16), true),
        ([16, 8, 16], [bfloat, bfloat, SINGLE], Method::Blocks(16), true),
        ([16, 16, 16], [HALF, HALF, SINGLE], Method::Blocks(16), false),
        ([32, 8, 16], [bfloat, bfloat, SINGLE], Method::Blocks(16), false),
        ([8, 32, 16], [HALF, HALF, HALF], Method::Blocks(16), false),
        ([16, 8, 8], [Element::Tf32, Element::Tf32, SINGLE], Method::Blocks(8), true),
        ([16, 16, 8], [Element::Tf32, Element::Tf32, SINGLE], Method::Blocks(4), false),
        ([16, 8, 32], [e4m3, e5m2, SINGLE], Method::InterleavedPairs, false),
        ([16, 8, 16], [e5m2, e4m3, HALF], Method::InterleavedPairs, false),
        ([16, 8, 32], [e4m3, e4m3, SINGLE], Method::EightBitBlock, true),
        ([16, 8, 32], [e5m2, e4m3, HALF], Method::EightBitBlock, true),
        ([16, 8, 32], [Element::Signed(8), Element::Unsigned(8), word], saturate, true),
        ([8, 32, 16], [Element::Signed(8), Element::Signed(8), word], Method::Integer { saturate: false }, false),
    ];
    for ([m, n, k], [a, b, d], method, has_sparse_form) in cases {
        let op = MatrixOp { shape: Shape { m, n, k: k.into() }, a, b, c: d, d, method, sparsity: None };
        agrees_with_the_definition(op);
        if has_sparse_form {
            agrees_with_the_definition(MatrixOp {
                shape: Shape { k: 2 * op.shape.k, ..op.shape },
                sparsity: Some(0),
                ..op
            });
        }
    }
}
