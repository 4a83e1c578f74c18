//! Lanes, warps, blocks and the host waiting for one another.

use std::sync::atomic::Ordering::SeqCst;

use cardless_exec::EngineChoice;

use crate::rig::{Rig, expected, results};

fn one_thread() -> Rig {
    Rig::with(|settings| settings.threads = 1.try_into().ok())
}

#[test]
fn every_block_runs_once() {
    let rig = Rig::new();
    rig.run(1000, 1, "mad.wide.u32 a, b, 4, data; red.global.add.u32 [a], 1;").unwrap();
    assert_eq!(rig.words(1001), [vec![1; 1000], vec![0]].concat());
}

#[test]
fn lanes_and_blocks_share_a_lock() {
    let rig = Rig::new();
    let body = "take: atom.global.cas.b32 x, [data], 0, 1; setp.ne.u32 p, x, 0; @p bra take;
        ld.volatile.global.u32 x, [data+4]; add.u32 x, x, 1; st.volatile.global.u32 [data+4], x;
        fence.sc.gpu; atom.global.exch.b32 x, [data], 0;";
    rig.run(3, 40, body).unwrap();
    assert_eq!(rig.words(2), [0, 120]);
}

#[test]
fn all_blocks_meet_on_any_number_of_threads() {
    let body = "setp.ne.u32 q, t, 0; @q bra wait; red.global.add.u32 [data], 1;
        spin: ld.acquire.gpu.global.u32 x, [data]; setp.lt.u32 p, x, 12; @p bra spin;
        wait: bar.sync 0; ld.global.u32 x, [data]; red.global.add.u32 [data+4], x;";
    for (mut rig, cooperative) in [(one_thread(), true), (one_thread(), false), (Rig::new(), true)] {
        rig.cooperative = cooperative;
        rig.run(12, 33, body).unwrap();
        assert_eq!(rig.words(2), [12, 12 * 12 * 33]);
    }
}

#[test]
fn a_block_that_polls_between_barriers_lets_a_later_block_run() {
    let body = "setp.eq.u32 p, b, 1; @p st.volatile.global.u32 [data], 1;
        spin: ld.volatile.global.u32 x, [data]; setp.ne.u32 p, x, 0; bar.red.or.pred q, 0, p; @!q bra spin;
        red.global.add.u32 [data+4], 1;";
    let rig = one_thread();
    rig.run(2, 64, body).unwrap();
    assert_eq!(rig.words(2), [1, 128]);
}

#[test]
fn a_kernel_waits_for_the_host_and_for_another_launch() {
    let relay = |from: u32| {
        format!(
            "spin: ld.volatile.global.u32 x, [data+{from}]; setp.eq.u32 p, x, 0; @p bra spin;
            add.u32 x, x, 1; st.volatile.global.u32 [data+{}], x;",
            from + 4
        )
    };
    for rig in Rig::of_each_engine() {
        std::thread::scope(|scope| {
            scope.spawn(|| rig.run(2, 32, &relay(4)).unwrap());
            scope.spawn(|| rig.run(2, 32, &relay(0).replace("ld.volatile", "ld.cv")).unwrap());
            rig.word(0).store(5, SeqCst);
        });
        assert_eq!(rig.words(3), [5, 6, 7]);
    }
}

/// Ways to wait until the word at `a` is at least `n`.
const WAITS: [&str; 6] = [
    "ld.volatile.u32 x, [a];",
    "ld.cv.u32 x, [a];",
    "ld.global.cg.u32 x, [a];",
    "atom.add.u32 x, [a], -1; red.add.u32 [a], 1;",
    "atom.max.u32 x, [a], 0;",
    // Nothing tells this from a search that ends by itself.
    "ld.u32 x, [a]; st.u32 [a+2048], x; and.b32 y, x, 0x100; mad.wide.u32 a, y, 4, a;",
];

/// Two parties, for which `me` is 0 and 1, hand a word to and fro.
fn ping_pong(me: &str, wait: &str) -> String {
    format!(
        ".reg .b32 me; {me} mov.u32 n, 1; mad.wide.u32 a, me, 4, data; xor.b32 y, me, 1; mad.wide.u32 own, y, 4, data;
        setp.eq.u32 q, me, 1; @q red.add.u32 [own], 1;
        wait: {wait} setp.lt.s32 p, x, n; @p bra wait;
        red.add.u32 [own], 1; add.u32 n, n, 1; setp.le.u32 p, n, 2; @p bra wait;"
    )
}

#[test]
fn any_wait_lets_other_warps_and_blocks_run() {
    let warps = "and.b32 x, t, 31; setp.ne.u32 p, x, 0; @p bra done; shr.u32 me, t, 5;";
    for wait in WAITS {
        for (grid, block, me, end) in
            [(1, 64, warps, "bar.sync 0;"), (1, 64, warps, "bar.sync 1, 64;"), (2, 1, "mov.u32 me, b;", "")]
        {
            for rig in Rig::of_each_engine() {
                let body = format!(
                    "{} done: {end} ld.global.u32 x, [data+4]; red.global.add.u32 [data+8], x;",
                    ping_pong(me, wait)
                );
                rig.run(grid, block, &body).unwrap();
                assert_eq!(rig.words(2), [3, 2], "{body}");
                assert!(end.is_empty() || rig.words(3)[2] == 128, "the barrier opened early: {body}");
            }
        }
    }
}

#[test]
fn a_wait_lets_the_other_lanes_of_its_warp_run() {
    for wait in &WAITS[..5] {
        for rig in Rig::of_each_engine() {
            let body = format!(
                "setp.ne.u32 p, t, 0; @p bra after; mov.u64 a, data; wait: {wait} setp.lt.s32 p, x, 1; @p bra wait;
                after: red.global.add.u32 [data], 1;"
            );
            rig.run(1, 2, &body).unwrap();
            assert_eq!(rig.words(1), [2], "{wait}");
        }
    }
}

#[test]
fn a_block_that_only_passes_barriers_lets_a_later_block_run() {
    let body = "setp.eq.u32 p, b, 1; @p st.global.u32 [data], 1; setp.eq.u32 q, t, 0;
        spin: @q ld.global.cg.u32 x, [data]; @q st.shared.u32 [tile], x; bar.sync 0; ld.shared.u32 x, [tile]; bar.sync 0;
        setp.eq.u32 p, x, 0; @p bra spin; red.global.add.u32 [data+4], 1;";
    for rig in Rig::of_each_engine() {
        rig.run(2, 64, body).unwrap();
        assert_eq!(rig.words(2), [1, 128]);
    }
}

#[test]
fn preempted_groups_keep_their_local_memory() {
    let body = ".local .b32 kept[2]; mov.u64 a, kept; mad.wide.u32 a, b, 4, a; st.local.u32 [a], t; mov.u32 n, 0;
        again: add.u32 n, n, 1; setp.lt.u32 p, n, 100000; @p bra again; ld.local.u32 x, [a];";
    let rig = Rig::with(|settings| settings.engine = EngineChoice::Jit);
    assert_eq!(results(&rig, 200, body), expected(200, |t| t));
}

#[test]
fn lanes_of_one_warp_pass_each_other_in_a_wait_that_skips_the_cache_and_also_stores() {
    for operator in ["cg", "cv"] {
        let wait = format!("ld.{operator}.u32 x, [a]; st.u32 [a+2048], x;");
        for rig in Rig::of_each_engine() {
            rig.run(1, 2, &ping_pong("mov.u32 me, t;", &wait)).unwrap();
            assert_eq!(rig.words(2), [3, 2]);
        }
    }
}

/// As `cuda::barrier` does under `-G`.
#[test]
fn a_stuck_wait_may_keep_the_time_and_load_constants() {
    let body = ".shared .b64 meeting; .local .b64 now; .reg .b64 time; mbarrier.init.shared.b64 [meeting], 2;
        mbarrier.arrive.shared.b64 a, [meeting];
        spin: mov.u64 time, %globaltimer; ld.global.u32 x, [data]; cvta.local.u64 own, now;
        st.u64 [own], time; nanosleep.u32 x; mbarrier.test_wait.shared.b64 q, [meeting], a; @!q bra spin;
        ld.u64 time, [own]; st.global.u64 [data], time;";
    std::thread::scope(|scope| {
        for engine in [EngineChoice::Interpreter, EngineChoice::Jit] {
            let fault = move || Rig::with(|settings| settings.engine = engine).run(1, 1, body).unwrap_err();
            scope.spawn(move || assert!(fault().to_string().contains("lacks 1 of 2 arrivals")));
        }
    });
}
