//! Lanes, warps, blocks and the host waiting for one another.

use std::sync::atomic::Ordering::SeqCst;

use crate::rig::Rig;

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
    let rig = Rig::new();
    let relay = |from: u32| {
        format!(
            "spin: ld.volatile.global.u32 x, [data+{from}]; setp.eq.u32 p, x, 0; @p bra spin;
            add.u32 x, x, 1; st.volatile.global.u32 [data+{}], x;",
            from + 4
        )
    };
    std::thread::scope(|scope| {
        scope.spawn(|| rig.run(2, 32, &relay(4)).unwrap());
        scope.spawn(|| rig.run(2, 32, &relay(0)).unwrap());
        rig.word(0).store(5, SeqCst);
    });
    assert_eq!(rig.words(3), [5, 6, 7]);
}
