//! Asynchronous copies and clusters, in what no recording can show: late effects, and waits that never end.

use cardless_exec::FaultKind;

use crate::rig::{Rig, expected};

const BARRIER: &str = ".shared .align 8 .b64 full; .shared .align 128 .b8 stage[256]; setp.eq.u32 p, t, 0;
    mov.u32 n, stage; mad.lo.u32 n, t, 4, n; st.shared.u32 [n], 7; @p mbarrier.init.shared.b64 [full], 1;
    barrier.cluster.arrive; barrier.cluster.wait;";
const LOAD: &str = "@p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes";
const WAIT: &str = "again: mbarrier.try_wait.parity.shared.b64 q, [full], 0; @!q bra again;";

/// Word `t` of the buffer starts as `100 + t`.
fn on_both_engines(cluster: u32, test: impl Fn(&Rig)) {
    for mut rig in Rig::of_each_engine() {
        rig.cluster = Some([cluster, 1, 1]);
        (0..64).for_each(|t| rig.word(t).store(100 + t as u32, std::sync::atomic::Ordering::SeqCst));
        test(&rig);
    }
}

fn seen(rig: &Rig, body: &str) -> Vec<u32> {
    rig.run(1, 64, &format!("{BARRIER} {body} st.global.u32 [own+1024], x;")).unwrap();
    rig.words(320).split_off(256)
}

fn deadlock(rig: &Rig, blocks: u32, body: &str) -> String {
    match rig.run(blocks, 64, &format!("{BARRIER} {body}")).unwrap_err().kind() {
        FaultKind::Deadlock { waits } => waits.clone(),
        other => panic!("{other}"),
    }
}

#[test]
fn a_small_copy_arrives_only_at_the_wait_for_its_group() {
    on_both_engines(1, |rig| {
        let copy = "cp.async.ca.shared.global [n], [own], 4;";
        for (wait, arrives) in [
            ("bar.sync 0;", false),
            ("cp.async.wait_group 0;", false),
            ("cp.async.commit_group; cp.async.wait_group 1;", false),
            ("cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1;", true),
            ("cp.async.wait_all;", true),
        ] {
            let wanted = expected(64, |t| if arrives { 100 + t } else { 7 });
            assert_eq!(seen(rig, &format!("{copy} {wait} ld.shared.u32 x, [n];")), wanted, "{wait}");
        }
    });
}

#[test]
fn lanes_that_commit_apart_count_their_own_groups() {
    on_both_engines(1, |rig| {
        let copy =
            "cp.async.ca.shared.global [n], [own], 4; cp.async.commit_group; and.b32 x, t, 1; setp.eq.u32 q, x, 1;";
        let many = "mov.u32 x, 0; more: @q cp.async.commit_group; add.u32 x, x, 1; setp.lt.u32 p, x, 300; @p bra more;";
        for (wait, parity) in [
            ("@q cp.async.commit_group; cp.async.wait_group 1;", Some(1)),
            ("@!q cp.async.wait_group 0;", Some(0)),
            (&format!("{many} cp.async.wait_group 0;"), None),
        ] {
            let wanted = expected(64, |t| if parity.is_none_or(|parity| t % 2 == parity) { 100 + t } else { 7 });
            assert_eq!(seen(rig, &format!("{copy} {wait} ld.shared.u32 x, [n];")), wanted, "{wait}");
        }
    });
}

#[test]
fn a_phase_brings_only_the_bytes_that_it_expects() {
    on_both_engines(1, |rig| {
        let copies = format!("{LOAD} [stage], [data], 128, [full]; {LOAD} [stage+128], [data+128], 128, [full];");
        for (bytes, wait, threads) in [(256, WAIT, 64), (128, WAIT, 32), (256, "bar.sync 0;", 0)] {
            let expect = format!("@p mbarrier.arrive.expect_tx.shared.b64 _, [full], {bytes};");
            let wanted = expected(64, |t| if t < threads { 100 + t } else { 7 });
            assert_eq!(seen(rig, &format!("{expect} {copies} {wait} ld.shared.u32 x, [n];")), wanted);
        }
    });
}

#[test]
fn a_bulk_store_reads_its_source_at_the_wait_and_writes_by_the_end() {
    on_both_engines(1, |rig| {
        let store =
            "@p cp.async.bulk.global.shared::cta.bulk_group [data+512], [stage], 256; cp.async.bulk.commit_group;";
        for (wait, stored) in [("", 9), ("cp.async.bulk.wait_group.read 0;", 7)] {
            let rest = "bar.sync 0; st.shared.u32 [n], 9; ld.volatile.global.u32 x, [own+512]; bar.sync 0;";
            let before = rig.words(192).split_off(128);
            assert_eq!(seen(rig, &format!("{store} {wait} {rest}")), before);
            assert_eq!(rig.words(192).split_off(128), [stored; 64]);
        }
    });
}

#[test]
fn a_copy_that_nobody_waits_for_still_ends_a_spin_on_its_bytes() {
    on_both_engines(1, |rig| {
        let spin = "spin: ld.volatile.shared.u32 x, [n]; setp.eq.u32 q, x, 7; @q bra spin;";
        assert_eq!(seen(rig, &format!("{LOAD} [stage], [data], 256, [full]; {spin}")), expected(64, |t| 100 + t));
    });
}

#[test]
fn a_stuck_mbarrier_is_named_with_what_it_lacks() {
    on_both_engines(1, |rig| {
        let short =
            format!("@p mbarrier.arrive.expect_tx.shared.b64 _, [full], 256; {LOAD} [stage], [data], 64, [full];");
        assert_eq!(
            deadlock(rig, 1, &format!("{short} {WAIT}")),
            "2 warps wait (PTX line 7) for parity 0 of the mbarrier at byte 0 of `full`, which lacks 0 of 1 arrivals \
             and 192 bytes"
        );
    });
}

#[test]
fn a_stuck_cluster_barrier_is_named_with_those_that_it_waits_for() {
    on_both_engines(2, |rig| {
        let body =
            format!("setp.eq.u32 q, b, 0; @q bra meet; {WAIT} meet: barrier.cluster.arrive; barrier.cluster.wait;");
        let waits = deadlock(rig, 2, &body);
        assert!(waits.starts_with("2 warps of the block of rank 1 wait (PTX line 7) for parity 0 of"), "{waits}");
        assert!(
            waits.ends_with("rank 0 wait (PTX line 7) at the cluster barrier, where 64 of 128 threads have arrived")
        );
    });
}

#[test]
fn a_block_that_waits_for_a_busy_one_is_not_stuck() {
    on_both_engines(2, |rig| {
        // Each of these barriers gives the other block's spin a look.
        let work = "mov.u32 x, 0; work: add.u32 x, x, 1; bar.sync 0; mbarrier.test_wait.parity.shared.b64 q, [full], 0;
            setp.lt.u32 q, x, 3000; @q bra work;";
        let signal = "mapa.shared::cluster.u32 y, n, 0; st.volatile.shared::cluster.u32 [y], x; bra done;";
        let spin =
            "spin: ld.volatile.shared.u32 x, [n]; setp.eq.u32 q, x, 7; @q bra spin; st.global.u32 [own], x; done:";
        rig.run(2, 64, &format!("{BARRIER} setp.eq.u32 q, b, 0; @q bra spin; {work} {signal} {spin}")).unwrap();
        assert_eq!(rig.words(64), [3000; 64]);
    });
}
