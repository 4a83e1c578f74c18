//! `printf`, `assert` and the heap.

use cardless_exec::FaultKind;

use crate::rig::{DATA, Rig, expected, results};

pub const SERVICES: &str = ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a); \
    .extern .func (.param .b64 r) malloc(.param .b64 n); .extern .func free(.param .b64 a); \
    .extern .func __assertfail(.param .b64 m, .param .b64 f, .param .b32 l, .param .b64 n, .param .b64 s);";

fn rig(text: &[u8; 4]) -> Rig {
    let mut rig = Rig::new();
    rig.top = SERVICES;
    rig.word(100).store(u32::from_le_bytes(*text), std::sync::atomic::Ordering::SeqCst);
    rig
}

#[test]
fn threads_print_in_order_from_their_own_stacks() {
    let rig = rig(b"%2d,");
    let body = ".local .b32 value; .reg .b64 text; st.local.u32 [value], t; cvta.local.u64 a, value;
        add.u64 text, data, 400; call (x), vprintf, (text, a);";
    assert_eq!(results(&rig, 3, body), [1; 3]);
    assert_eq!(rig.console.take(), b" 0, 1, 2,");
}

#[test]
fn an_assertion_is_worded_as_on_the_card() {
    let body = "add.u64 a, data, 400; rem.u32 x, t, 40; setp.eq.u32 p, x, 2; @p call __assertfail, (a, a, 7, a, 1); bar.sync 0;";
    let line =
        |(block, thread)| format!("it:7: it: block: [{block},0,0], thread: [{thread},0,0] Assertion `it` failed.");
    let message = [(0, 2), (0, 42), (1, 2), (1, 42)].map(line).join("\n");
    assert_eq!(rig(b"it\0\0").run(2, 64, body).unwrap_err().kind(), &FaultKind::Assert { message });
}

#[test]
fn malloc_gives_distinct_memory_until_the_heap_is_full() {
    let body = "call (a), malloc, (512); setp.eq.u64 p, a, 0; mov.u32 x, 99; @!p st.u32 [a+508], t;
        bar.sync 0; @!p ld.u32 x, [a+508]; call free, (a);";
    let rig = rig(&[0; 4]);
    assert_eq!(results(&rig, 20, body), expected(20, |t| if t < 16 { t } else { 99 }));
    assert_eq!(rig.run(1, 1, "call free, (data);").unwrap_err().kind(), &FaultKind::InvalidFree { address: DATA });
}
