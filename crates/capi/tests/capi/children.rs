//! Launches from kernels: their order, and what the checker makes of it.

use crate::support::*;

const DECLARATIONS: &str = "
    .extern .func (.param .b64 buffer) __cudaCDP2GetParameterBufferV2(
        .param .b64 kernel, .param .align 4 .b8 grid[12], .param .align 4 .b8 block[12], .param .b32 shared);
    .extern .func (.param .b32 status) __cudaCDP2LaunchDeviceV2(.param .b64 buffer, .param .b64 stream);
    .func launch(.reg .b64 kernel, .reg .b64 first, .reg .b64 second, .reg .b64 stream) {
        .param .align 4 .b8 one[12]; .reg .b64 buffer; .reg .b32 status;
        st.param.b32 [one], 1; st.param.b32 [one+4], 1; st.param.b32 [one+8], 1;
        call (buffer), __cudaCDP2GetParameterBufferV2, (kernel, one, one, 0);
        st.u64 [buffer], first; st.u64 [buffer+8], second;
        call (status), __cudaCDP2LaunchDeviceV2, (buffer, stream);
    }
    .entry append(.param .u64 number, .param .u64 digit) {
        .reg .b64 a; .reg .b32 v, d; ld.param.u64 a, [number]; ld.param.u32 d, [digit];
        ld.u32 v, [a]; mad.lo.u32 v, v, 10, d; st.u32 [a], v;
    }";
const OF_BLOCK: u64 = 0;
const TAIL: u64 = 3;
const FIRE_AND_FORGET: u64 = 4;

fn kernel(body: &str) -> Kernel {
    Kernel::of(get!(cuModuleLoadData(ptx(&[DECLARATIONS, &Kernel::text(body)].concat()).as_ptr().cast())))
}

/// The number that a parent begins with 9, and that a child in each of `streams` appends its own place to.
fn digits(streams: &[u64]) -> u32 {
    let (_machine, number) = (Machine::new(), allocate(4));
    let launches = streams.iter().zip(1..).map(|(stream, digit)| format!("call launch, (b, a, {digit}, {stream});"));
    let parent = kernel(&format!("st.u32 [a], 9; mov.u64 b, append; {}", launches.collect::<String>()));
    parent.launch(CUstream::NULL, number, 0);
    word(number)
}

#[test]
fn children_follow_their_parent_and_the_tail_follows_them() {
    let kinds = findings_of(|| assert_eq!(digits(&[TAIL, OF_BLOCK, TAIL, OF_BLOCK]), 92413));
    assert!(kinds.as_ref().is_none_or(|kinds| kinds.iter().all(|kind| kind == "leak")), "{kinds:?}");
}

#[test]
fn children_in_different_streams_race() {
    let kinds = findings_of(|| _ = digits(&[OF_BLOCK, FIRE_AND_FORGET]));
    assert!(kinds.as_ref().is_none_or(|kinds| kinds.contains(&"stream-race".into())), "{kinds:?}");
}

#[test]
fn nesting_ends_at_the_limit_of_pending_launches_and_a_chain_of_tails_does_not() {
    let _machine = Machine::new();
    let body = "ld.u32 v, [a]; add.u32 v, v, 1; st.u32 [a], v; setp.lt.u32 p, v, 2100;
        .reg .b64 own; mov.u64 own, kernel; @p call launch, (own, a, b, b);";
    for (stream, launches) in [(OF_BLOCK, 2049), (TAIL, 2100)] {
        let count = upload(&[0; 4]);
        assert_eq!((kernel(body).run(count, stream), word(count)), (CUDA_SUCCESS, launches));
    }
}

#[test]
fn a_fault_of_a_child_is_its_context_s() {
    let _machine = Machine::new();
    assert_eq!(kernel("mov.u64 b, append; call launch, (b, a, 1, 0);").run(0, 0), CUDA_ERROR_ILLEGAL_ADDRESS);
}
