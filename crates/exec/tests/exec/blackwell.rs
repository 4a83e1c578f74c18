//! What targets after `sm_90` add, against the manual: there is no recording of such a card.

use cardless_exec::FaultKind;

use crate::rig::{Rig, expected, results};

fn rig(target: &'static str) -> Rig {
    let mut rig = Rig::new();
    rig.target = target;
    rig
}

/// What one thread leaves in `x`. It also has the halves `h` and `g`, and the byte `c`.
fn word(body: &str) -> u32 {
    results(&rig("sm_120a"), 1, &format!(".reg .b16 h, g; .reg .b8 c; {body}"))[0]
}

#[test]
fn vectors_of_256_bits_move_whole_and_must_be_aligned() {
    let rig = rig("sm_100");
    let fill = ".reg .b64 w<4>; mad.wide.u32 own, t, 32, data;";
    let body = format!(
        "{fill} st.global.L2::evict_last.v8.b32 [own], {{t, 1, 2, 3, 4, 5, 6, 7}};
        ld.global.nc.L1::no_allocate.L2::evict_first.v4.b64 {{w0, _, w2, w3}}, [own]; st.v4.u64 [own], {{w3, w2, 0, w0}};"
    );
    rig.run(1, 4, &body).unwrap();
    assert_eq!(rig.words(32), (0..4).flat_map(|t| [6, 7, 4, 5, 0, 0, t, 1]).collect::<Vec<_>>());
    let fault = rig.run(1, 4, &format!("{fill} ld.global.v4.b64 {{w0, w1, w2, w3}}, [own+16];")).unwrap_err();
    assert!(matches!(fault.kind(), FaultKind::Misaligned(access) if access.bytes == 32), "{fault}");
}

#[test]
fn extremes_of_three() {
    let nan = "0f7fc00001";
    for (instruction, result) in [
        ("max.f32 x, 1.0, -5.0, 3.0".to_owned(), 3f32.to_bits()),
        ("max.abs.f32 x, 1.0, -5.0, 3.0".to_owned(), 5f32.to_bits()),
        (format!("min.f32 x, {nan}, 2.0, {nan}"), 2f32.to_bits()),
        (format!("min.NaN.f32 x, 1.0, 2.0, {nan}"), 0x7fff_ffff),
        ("min.ftz.f32 x, 0.0, 0f80000001, 1.0".to_owned(), 0x8000_0000),
    ] {
        assert_eq!(word(&format!("{instruction};")), result, "{instruction}");
    }
}

#[test]
fn pairs_of_singles_and_mixed_precision() {
    let pairs = "mov.b32 x, 0f3f800000; mov.b32 y, 0f40400000; mov.b64 a, {x, y}; fma.rn.f32x2 a, a, a, a;
        sub.rz.ftz.f32x2 own, a, a; add.f32x2 a, a, own; mov.b64 {x, y}, a; div.rn.f32 x, y, x; mov.b64 own, data;";
    assert_eq!(word(pairs), 6f32.to_bits());
    assert_eq!(word("mov.b16 h, 0x3e00; sub.f32.f16 x, h, 4.0;"), (-2.5f32).to_bits());
    assert_eq!(word("mov.b16 h, 0x4040; fma.rn.f32.bf16 x, h, h, 0.5;"), 9.5f32.to_bits());
}

#[test]
fn floats_of_four_and_six_bits_round_to_even_and_saturate() {
    let halves = |upper: f32, lower: f32| {
        [upper, lower].into_iter().fold(0, |pair, each| pair << 16 | u32::from(half::f16::from_f32(each).to_bits()))
    };
    for (ty, register, inputs, results) in [
        ("e2m1x2", "c", "2.5, -0.75", halves(2.0, -1.0)),
        ("e2m1x2", "c", "-100.0, 0f7fc00000", halves(-6.0, 6.0)),
        ("e2m3x2", "h", "0.1875, 9.0", halves(0.25, 7.5)),
        ("e3m2x2", "h", "-0.07, 27.0", halves(-0.0625, 28.0)),
    ] {
        let body = format!("cvt.rn.satfinite.{ty}.f32 {register}, {inputs}; cvt.rn.f16x2.{ty} x, {register};");
        assert_eq!(word(&body), results, "{ty} of {inputs}");
    }
    assert_eq!(word("cvt.rp.satfinite.ue8m0x2.f32 h, 3.0, 0f7f800000; cvt.rn.bf16x2.ue8m0x2 x, h;"), 0x4080_7f00);
    assert_eq!(word("cvt.rz.ue8m0x2.f32 h, 3.0, 0.0; cvt.rn.bf16x2.ue8m0x2 x, h;"), 0x4000_0040);
    assert_eq!(word("cvt.rn.satfinite.tf32.f32 x, 0f7f7fffff;"), 0x7f7f_e000);
}

#[test]
fn a_warp_reduces_floats() {
    let values = "cvt.rn.f32.u32 x, t; sub.f32 x, x, 20.0; setp.eq.u32 p, t, 3; @p mov.b32 x, 0xffc00000;";
    for (form, result) in [("min", -20.0), ("max", 11.0), ("max.abs", 20.0), ("min.NaN", f32::from_bits(0x7fff_ffff))] {
        let found = results(&rig("sm_100f"), 32, &format!("{values} redux.sync.{form}.f32 x, x, -1;"));
        assert_eq!(found, expected(32, |_| f32::to_bits(result)), "{form}");
    }
}

#[test]
fn a_bulk_store_clears_shared_memory() {
    let body = "mov.u32 n, tile; mad.lo.u32 y, t, 4, n; st.shared.u32 [y], 7; bar.sync 0; setp.eq.u32 p, t, 0;
        @p st.bulk.weak.shared::cta [n+8], 16, 0; bar.sync 0; ld.shared.u32 x, [y];";
    assert_eq!(results(&rig("sm_100"), 8, body), [7, 7, 0, 0, 0, 0, 7, 7]);
}
