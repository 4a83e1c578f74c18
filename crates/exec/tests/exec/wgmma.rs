//! When `wgmma` reads its operands, which a recording cannot show: on the card that is a race.

use cardless_exec::FaultKind;

use crate::rig::{Rig, expected, results};

/// Every element of B is `y`, a pair of halves, and of A 1. So each sum gains 16 times an element.
const START: &str = ".reg .f32 d<4>; mov.u32 n, tile; shr.u32 x, n, 4; cvt.u64.u32 a, x; shl.b32 x, t, 1;
    and.b32 x, x, 124; add.u32 n, n, x; mov.b32 y, 0x3c003c00; mov.b32 b, y; st.shared.b32 [n], y; fence.proxy.async; bar.sync 0;
    wgmma.fence.sync.aligned;";
const ISSUE: &str = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, {b, b, b, b}, a, 1, 1, 1, 0;
    wgmma.commit_group.sync.aligned;";
const WAIT: &str = "wgmma.wait_group.sync.aligned";
const DOUBLE_B: &str = "st.shared.b32 [n], 0x40004000;";

fn rigs() -> [Rig; 2] {
    Rig::of_each_engine().map(|mut rig| {
        rig.target = "sm_90a";
        rig
    })
}

fn assert_sums(body: &str, sum: f32) {
    for rig in rigs() {
        assert_eq!(results(&rig, 128, &format!("{START} {body} mov.b32 x, d3;")), expected(128, |_| sum.to_bits()));
    }
}

#[test]
fn an_operand_overwritten_before_the_wait_changes_the_sums() {
    assert_sums(&format!("{ISSUE} bar.sync 0; {DOUBLE_B} bar.sync 0; {WAIT} 0;"), 32.0);
    assert_sums(&format!("{ISSUE} {ISSUE} {WAIT} 1; {DOUBLE_B} bar.sync 0; {WAIT} 0;"), 48.0);
}

#[test]
fn one_warp_may_overwrite_an_operand_after_its_own_wait() {
    assert_sums(&format!("{ISSUE} {WAIT} 0; {DOUBLE_B}"), 16.0);
}

#[test]
fn lanes_that_use_a_sum_early_get_each_product_once() {
    let early = "and.b32 x, t, 1; setp.eq.u32 p, x, 0; @p st.global.f32 [own], d0;";
    assert_sums(&format!("{ISSUE} {early} {WAIT} 0;"), 16.0);
}

#[test]
fn part_of_a_warpgroup_faults() {
    for rig in rigs() {
        let fault = rig.run(1, 96, &format!("{START} {ISSUE} {WAIT} 0;")).unwrap_err();
        assert!(matches!(fault.kind(), FaultKind::IllegalInstruction { .. }), "{fault}");
    }
}

#[test]
fn a_warp_alone_gets_the_same_sums_from_mma() {
    let product =
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {d0, d1, d2, d3}, {b, b, b, b}, {y, y}, {d0, d1, d2, d3};";
    assert_sums(&format!("{product} mov.b32 y, 0x40004000; {product}"), 48.0);
}
