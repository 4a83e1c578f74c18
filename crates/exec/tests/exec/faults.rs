//! What ends a launch early, and what the fault says.

use std::sync::atomic::Ordering;
use std::time::Duration;

use cardless_exec::FaultKind;

use crate::rig::Rig;

fn fault(threads: u32, body: &str) -> String {
    Rig::new().run(1, threads, body).unwrap_err().to_string()
}

#[test]
fn a_fault_names_its_line_thread_and_address_and_no_lane_stores() {
    let rig = Rig::new();
    let fault = rig.run(1, 32, "st.global.u32 [own+8180], 1;").unwrap_err();
    let expected = "kernel `probe`, PTX line 5, block (0, 0, 0), thread (3, 0, 0): \
        illegal address: 4-byte write of global memory at 0x10002000";
    assert_eq!(fault.to_string(), expected);
    assert_eq!(rig.word(2045).load(Ordering::SeqCst), 0);
}

#[test]
fn every_space_is_bounded() {
    for (body, words) in [
        ("ld.global.u32 x, [own+-4];", "illegal address: 4-byte read of global"),
        ("mov.u64 a, -4; ld.u32 x, [a];", "illegal address"),
        ("cvta.shared.u64 a, tile; ld.global.u32 x, [a];", "read of global"),
        ("st.shared.u32 [tile+65536], t;", "write of shared"),
        ("mov.u32 x, 0x100000; st.local.u32 [x], t;", "write of local"),
        ("ld.global.v2.u32 {x, y}, [own];", "thread (1, 0, 0): misaligned address: 8-byte read"),
        (".local .b32 word; cvta.local.u64 a, word; red.add.u32 [a], 1;", "does not allow"),
    ] {
        let fault = fault(32, body);
        assert!(fault.contains(words), "{body}: {fault}");
    }
}

#[test]
fn endless_recursion_overflows_the_stack() {
    let mut rig = Rig::new();
    rig.top = ".func deeper() { call deeper; ret; }";
    assert_eq!(rig.run(1, 1, "call deeper;").unwrap_err().kind(), &FaultKind::StackOverflow { limit: 1024 });
}

#[test]
fn waits_that_cannot_end_are_deadlocks() {
    for (threads, body, words) in [
        (
            64,
            "shr.u32 x, t, 5; bar.sync x, 64;",
            "32 threads wait at barrier 0 for 64 threads (PTX line 5); 32 threads",
        ),
        (
            32,
            "setp.lt.u32 p, t, 8; @p bar.warp.sync -1; bar.sync 0;",
            "8 threads wait for the lanes of mask 0xffffffff",
        ),
        (1, "spin: ld.volatile.shared.u32 x, [tile]; setp.ne.u32 p, x, 1; @p bra spin;", "nothing will change"),
    ] {
        let fault = fault(threads, body);
        assert!(fault.contains("deadlock") && fault.contains(words), "{body}: {fault}");
    }
}

#[test]
fn a_wait_that_gives_up_is_no_deadlock() {
    let body = "spin: ld.volatile.shared.u32 x, [tile]; add.u32 n, n, 1; setp.lt.u32 p, n, 40000; @p bra spin;";
    assert_eq!(Rig::new().run(1, 1, body), Ok(()));
}

#[test]
fn an_endless_kernel_times_out_or_is_cancelled() {
    let limit = Duration::from_millis(10);
    let rig = Rig::with(|settings| settings.timeout = Some(limit));
    for grid in [1, 1 << 30] {
        assert_eq!(rig.run(grid, 1, "again: bra again;").unwrap_err().kind(), &FaultKind::Timeout { limit });
    }
    assert_eq!(rig.run(1 << 30, 1, "").unwrap_err().kind(), &FaultKind::Timeout { limit });
    let rig = Rig::new();
    rig.cancel.store(true, Ordering::SeqCst);
    assert_eq!(rig.run(1, 1, "again: bra again;").unwrap_err().kind(), &FaultKind::Cancelled);
}
