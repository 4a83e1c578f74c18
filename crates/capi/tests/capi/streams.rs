//! The order in which streams run their work, and that they run it at all.

use std::ptr::null_mut;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::support::*;

const APART: u32 = CU_STREAM_NON_BLOCKING.0;

fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::yield_now();
    }
}

#[test]
fn work_starts_without_anyone_waiting_even_after_a_pause() {
    let _machine = Machine::new();
    let (flag, store) = (Flag::new(), Kernel::store());
    for value in [2, 3] {
        store.launch(CUstream::NULL, flag.address(), value.into());
        eventually(|| flag.value() == value);
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn many_spinning_kernels_do_not_hold_up_the_one_that_frees_them() {
    let _machine = Machine::new();
    let (flag, spin, store) = (Flag::new(), Kernel::spin(), Kernel::store());
    (0..12).for_each(|_| spin.launch(get!(cuStreamCreate(APART)), flag.address(), 0));
    store.launch(get!(cuStreamCreate(APART)), flag.address(), 1);
    ok!(cuCtxSynchronize());
    assert_eq!(flag.value(), 1);
}

#[test]
fn only_blocking_streams_follow_the_legacy_stream() {
    let _machine = Machine::new();
    let (gate, store) = (Flag::new(), Kernel::store());
    Kernel::spin().launch(CUstream::NULL, gate.address(), 0);
    let streams = [get!(cuStreamCreate(0)), CU_STREAM_PER_THREAD, get!(cuStreamCreate(APART))];
    let marks = streams.map(|stream| {
        let mark = Flag::new();
        store.launch(stream, mark.address(), 2);
        mark
    });
    ok!(cuStreamSynchronize(streams[2]));
    assert_eq!(marks.each_ref().map(Flag::value), [0, 0, 2]);
    gate.raise();
    ok!(cuStreamSynchronize(CU_STREAM_LEGACY));
    assert_eq!(marks.each_ref().map(Flag::value), [2; 3]);
}

#[test]
fn the_per_thread_forms_use_a_stream_of_each_threads_own() {
    let machine = Machine::new();
    let (gate, context) = (Flag::new(), machine.contexts[0]);
    Kernel::spin().launch(CU_STREAM_PER_THREAD, gate.address(), 0);
    gives!(CUDA_ERROR_NOT_READY, cuStreamQuery_ptsz(CUstream::NULL));
    let other_thread = move || {
        ok!(cuCtxSetCurrent(context));
        ok!(cuStreamSynchronize_ptsz(CUstream::NULL));
        gives!(CUDA_ERROR_NOT_READY, cuStreamQuery(CUstream::NULL));
    };
    std::thread::spawn(other_thread).join().unwrap();
}

#[test]
fn a_long_chain_of_events_across_devices_keeps_its_order() {
    let machine = Machine::new();
    let (gate, counter) = (Flag::new(), Flag::new());
    let steps: [_; DEVICES] = std::array::from_fn(|device| {
        machine.select(device);
        Kernel::new(
            ".reg .b32 w; cvt.u32.u64 w, b; ld.u32 v, [a]; setp.eq.u32 p, v, w; add.u32 v, v, 1; @p st.u32 [a], v;",
        )
    });
    let (mut stream, mut event) = (get!(cuStreamCreate(APART)), get!(cuEventCreate(0)));
    Kernel::spin().launch(stream, gate.address(), 0);
    for step in 0..3000 {
        ok!(cuEventRecord(event, stream));
        ok!(cuStreamDestroy_v2(stream));
        machine.select(step % DEVICES);
        stream = get!(cuStreamCreate(APART));
        ok!(cuStreamWaitEvent(stream, event, 0));
        ok!(cuEventDestroy_v2(std::mem::replace(&mut event, get!(cuEventCreate(0)))));
        steps[step % DEVICES].launch(stream, counter.address(), step as u64);
    }
    assert_eq!(counter.value(), 0);
    gate.raise();
    ok!(cuStreamSynchronize(stream));
    assert_eq!(counter.value(), 3000);
}

#[test]
fn waiting_for_an_event_does_not_run_what_comes_after_it() {
    let _machine = Machine::new();
    let (gate, mark, stream, event) = (Flag::new(), Flag::new(), get!(cuStreamCreate(0)), get!(cuEventCreate(0)));
    let (spin, store) = (Kernel::spin(), Kernel::store());
    store.launch(stream, mark.address(), 2);
    ok!(cuEventRecord(event, stream));
    spin.launch(stream, gate.address(), 0);
    ok!(cuEventSynchronize(event));
    assert_eq!(mark.value(), 2);
    gives!(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
}

#[test]
fn a_context_event_covers_every_stream() {
    let machine = Machine::new();
    let (gate, event) = (Flag::new(), get!(cuEventCreate(0)));
    Kernel::spin().launch(get!(cuStreamCreate(APART)), gate.address(), 0);
    ok!(cuCtxRecordEvent(machine.contexts[0], event));
    gives!(CUDA_ERROR_NOT_READY, cuEventQuery(event));
    machine.select(1);
    ok!(cuCtxWaitEvent(machine.contexts[1], event));
    let (mark, later) = (Flag::new(), get!(cuStreamCreate(APART)));
    Kernel::store().launch(later, mark.address(), 2);
    std::thread::sleep(Duration::from_millis(10));
    assert_eq!(mark.value(), 0);
    gate.raise();
    ok!(cuStreamSynchronize(later));
    assert_eq!(mark.value(), 2);
}

#[test]
fn callbacks_run_on_the_drivers_thread_and_hear_of_a_fault() {
    static SEEN: Mutex<Vec<(CUresult, bool)>> = Mutex::new(Vec::new());
    fn note(status: CUresult) {
        SEEN.lock().unwrap().push((status, std::thread::current().name() == Some("cardless-stream")));
    }
    unsafe extern "C" fn callback(_: CUstream, status: CUresult, _: *mut c_void) {
        note(status);
    }
    unsafe extern "C" fn waits_for_itself(_: *mut c_void) {
        note(unsafe { cuCtxSynchronize_v2(CONTEXT.lock().unwrap().to_owned()) });
    }
    static CONTEXT: Mutex<CUcontext> = Mutex::new(CUcontext::NULL);

    let machine = Machine::new();
    *CONTEXT.lock().unwrap() = machine.contexts[0];
    let (gate, stream, store) = (Flag::new(), get!(cuStreamCreate(0)), Kernel::store());
    Kernel::spin().launch(stream, gate.address(), 0);
    for address in [allocate(4), 0] {
        store.launch(stream, address, 1);
        ok!(cuStreamAddCallback(stream, Some(callback), null_mut(), 0));
        ok!(cuLaunchHostFunc(stream, Some(waits_for_itself), null_mut()));
    }
    gate.raise();
    gives!(CUDA_ERROR_ILLEGAL_ADDRESS, cuStreamSynchronize(stream));
    let expected = [CUDA_SUCCESS, CUDA_ERROR_NOT_PERMITTED, CUDA_ERROR_ILLEGAL_ADDRESS].map(|status| (status, true));
    assert_eq!(*SEEN.lock().unwrap(), expected);
}

#[test]
fn threads_that_share_a_stream_lose_no_work() {
    let machine = Machine::new();
    let (counter, context) = (upload(&[0; 4]), machine.contexts[0]);
    let increment = Kernel::new("ld.u32 v, [a]; add.u32 v, v, 1; st.u32 [a], v;");
    let blocking = get!(cuStreamCreate(0));
    std::thread::scope(|scope| {
        for stream in [CUstream::NULL, CUstream::NULL, blocking, blocking] {
            scope.spawn(move || {
                ok!(cuCtxSetCurrent(context));
                for round in 0..500 {
                    increment.launch(stream, counter, 0);
                    if round % 7 == 0 {
                        ok!(cuStreamSynchronize(stream));
                    }
                }
            });
        }
    });
    assert_eq!(word(counter), 2000);
}
