//! Divergence, reconvergence, calls and warp operations.

use cardless_exec::{FaultKind, InstructionSet};

use crate::rig::{Rig, expected, results};

#[test]
fn a_branch_ignores_what_inactive_lanes_hold() {
    let body = "mov.u32 x, 0; and.b32 y, t, 1; setp.eq.u32 p, y, 0; @p bra even;
        not.b32 n, t; not.b32 y, n; add.u32 x, y, n; bra done;
        even: setp.gt.u32 q, t, 99; @q bra done; mov.u32 x, 7; done:";
    for cap in [None, Some(InstructionSet::Baseline)] {
        let rig = Rig::with(|settings| settings.instruction_set = cap);
        assert_eq!(results(&rig, 32, body), expected(32, |t| if t % 2 == 0 { 7 } else { u32::MAX }));
    }
}

#[test]
fn lanes_meet_again_at_each_iteration_and_after_the_loop() {
    let body = "mov.u32 n, 0; mov.u32 x, 0xffffffff;
        again: activemask.b32 y; and.b32 x, x, y; add.u32 n, n, 1; setp.gt.u32 q, n, 4; @q bra after;
        and.b32 y, t, n; setp.eq.u32 p, y, 0; @p bra again; add.u32 b, b, 1; bra again;
        after: sub.u32 n, n, 1; setp.gt.s32 p, n, t; @p bra after; activemask.b32 y; and.b32 x, x, y;";
    assert_eq!(results(&Rig::new(), 40, body), expected(40, |t| if t < 32 { u32::MAX } else { 0xff }));
}

#[test]
fn a_register_that_was_never_written_is_zero() {
    let body = "not.b32 y, t; st.global.u32 [own], y; setp.lt.u32 p, t, 3; @!p bra skip; mov.u32 x, 5; skip:";
    assert_eq!(results(&Rig::new(), 64, body), expected(64, |t| if t < 3 { 5 } else { 0 }));
}

#[test]
fn a_shuffle_joins_two_branches() {
    let body = "and.b32 y, t, 1; setp.eq.u32 p, y, 0; @p bra even;
        add.u32 y, t, 100; shfl.sync.bfly.b32 x, y, 1, 31, -1; bra done;
        even: shfl.sync.bfly.b32 n, t, 1, 31, -1; add.u32 x, n, 1000; done:";
    assert_eq!(results(&Rig::new(), 32, body), expected(32, |t| if t % 2 == 0 { t + 1101 } else { t - 1 }));
}

#[test]
fn each_group_of_a_warp_reduces_alone() {
    let body = "and.b32 y, t, 24; shl.b32 y, 255, y; redux.sync.add.u32 x, t, y;";
    assert_eq!(results(&Rig::new(), 32, body), expected(32, |t| t / 8 * 64 + 28));
}

#[test]
fn a_barrier_counts_votes_without_the_threads_that_left() {
    let body = "setp.gt.u32 p, t, 69; @p ret; setp.gt.u32 p, t, 9; bar.red.popc.u32 x, 0, p;";
    assert_eq!(results(&Rig::new(), 128, body), expected(128, |t| if t < 70 { 60 } else { 0 }));
}

#[test]
fn lanes_recurse_to_different_depths_with_their_own_frames() {
    for mut rig in Rig::of_each_engine() {
        rig.top = ".func (.reg .b32 total) sum(.reg .b32 k) { .local .b32 kept; .reg .pred z; .reg .b32 r; \
            mov.u32 total, 0; setp.eq.u32 z, k, 0; @z ret; st.local.u32 [kept], k; sub.u32 r, k, 1; \
            call (total), sum, (r); ld.local.u32 r, [kept]; add.u32 total, total, r; ret; }";
        assert_eq!(results(&rig, 32, "call (x), sum, (t);"), expected(32, |t| t * (t + 1) / 2));
        let overflow = rig.run(1, 32, "mul.lo.u32 x, t, 4; call (x), sum, (x);").unwrap_err();
        assert!(matches!(overflow.kind(), FaultKind::StackOverflow { .. }));
    }
}

#[test]
fn two_functions_call_each_other_more_than_once() {
    fn fibonacci(k: u32) -> u32 {
        if k < 2 { k } else { fibonacci(k - 1) + fibonacci(k - 2) }
    }
    for mut rig in Rig::of_each_engine() {
        rig.top = ".func (.reg .b32 f) pair(.reg .b32 k); \
            .func (.reg .b32 f) term(.reg .b32 k) { .reg .pred z; mov.u32 f, k; setp.ge.u32 z, k, 2; \
            @z call (f), pair, (k); ret; } \
            .func (.reg .b32 f) pair(.reg .b32 k) { .reg .b32 r, s; .reg .b64 w; sub.u32 r, k, 1; call (r), term, (r); \
            mov.b64 w, {k, r}; sub.u32 s, k, 2; call (s), term, (s); mov.b64 {f, r}, w; add.u32 f, r, s; ret; }";
        assert_eq!(results(&rig, 40, "rem.u32 x, t, 12; call (x), term, (x);"), expected(40, |t| fibonacci(t % 12)));
    }
}

#[test]
fn each_thread_allocates_its_own_amount_on_the_stack() {
    let body = |bytes: u32| {
        format!(
            "mad.lo.u32 n, t, 4, {bytes}; alloca.u32 y, n; st.local.u32 [y], t; alloca.u32 x, n; st.local.u32 [x], 7;
            ld.local.u32 n, [y]; ld.local.u32 x, [x]; add.u32 x, x, n;"
        )
    };
    for rig in Rig::of_each_engine() {
        assert_eq!(results(&rig, 40, &body(4)), expected(40, |t| t + 7));
        assert!(matches!(rig.run(1, 40, &body(600)).unwrap_err().kind(), FaultKind::StackOverflow { .. }));
    }
}

#[test]
fn shared_memory_starts_with_stale_bytes_in_every_block() {
    let body =
        "ld.shared.u32 x, [tile+252]; st.shared.u32 [tile+252], 0; mad.wide.u32 a, b, 4, data; st.global.u32 [a], x;";
    for rig in Rig::of_each_engine() {
        rig.run(9, 1, body).unwrap();
        assert_eq!(rig.words(9), [0x5a5a_5a5a; 9]);
    }
}

#[test]
fn a_pointer_to_another_modules_function_faults() {
    let call = "form: .callprototype _ (); mov.u64 a, nothing; ld.global.u64 a, [data]; call a, form;";
    for mut rig in Rig::of_each_engine() {
        rig.top = ".func nothing() { ret; }";
        rig.run(1, 1, &format!("mov.u64 a, nothing; st.global.u64 [data], a; {call}")).unwrap();
        assert!(matches!(rig.run(1, 1, call).unwrap_err().kind(), FaultKind::InvalidFunctionPointer { .. }));
    }
}
