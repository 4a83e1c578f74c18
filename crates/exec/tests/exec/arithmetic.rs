//! Instructions that the recordings of the card leave out, against their definitions.

use crate::rig::{Rig, expected, results};

#[test]
fn bfloat16_converts_to_and_from_bytes() {
    for (ty, least, greatest) in [("s8", -128.0, 127.0), ("u8", 0.0, 255.0)] {
        let body = format!(
            ".reg .b8 byte; .reg .b16 half; cvt.rn.f32.u32 x, t; fma.rn.f32 x, x, 20.0, -300.0; cvt.rn.bf16.f32 half, x;
            cvt.rzi.{ty}.bf16 byte, half; cvt.rn.bf16.{ty} half, byte; cvt.f32.bf16 x, half;"
        );
        let clamped = expected(32, |t| (t as f32 * 20.0 - 300.0).clamp(least, greatest).to_bits());
        assert_eq!(results(&Rig::new(), 32, &body), clamped);
    }
}

#[test]
fn clmad_multiplies_without_carries() {
    const B: u64 = 0xc2b2_ae3d_27d4_eb4f;
    for (half, shift) in [("lo", 0), ("hi", 64)] {
        let body = format!(
            "cvt.u64.u32 a, t; mul.lo.u64 a, a, {B}; clmad.{half}.u64 a, a, {B}, 5; mov.b64 {{x, y}}, a; add.u32 x, x, y;"
        );
        let model = |t| {
            let a = u128::from(B.wrapping_mul(u64::from(t)));
            let product = (0..64).filter(|bit| B >> bit & 1 == 1).fold(0, |sum, bit| sum ^ a << bit) >> shift ^ 5;
            (product as u32).wrapping_add((product >> 32) as u32)
        };
        assert_eq!(results(&Rig::new(), 32, &body), expected(32, model));
    }
}

#[test]
fn an_atomic_add_keeps_subnormals_only_with_noftz() {
    for (modifier, sum) in [("", 0), (".noftz", 3)] {
        let body = format!("red.global.add{modifier}.f32 [own], 0f00000003; ld.global.u32 x, [own];");
        assert_eq!(results(&Rig::new(), 1, &body), [sum]);
    }
}
