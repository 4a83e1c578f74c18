//! Host tasks, launched as a library launches them.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cardless_abi::task::*;

use crate::support::*;

type Body = Box<dyn Fn(*mut Call, &[*mut u32]) -> CUresult + Send + Sync>;

fn words(address: CUdeviceptr, count: usize, access: u32) -> Range {
    Range { name: c"x".as_ptr(), address, bytes: 4 * count, axes: null(), axis_count: 0, access }
}

fn launch(
    stream: CUstream,
    flags: u32,
    ranges: &[Range],
    body: impl Fn(*mut Call, &[*mut u32]) -> CUresult + Send + Sync + 'static,
) -> CUresult {
    unsafe extern "C" fn run(data: *mut c_void, call: *mut Call) -> CUresult {
        let (body, count) = unsafe { &*data.cast::<(Body, usize)>() };
        body(call, unsafe { std::slice::from_raw_parts((*call).pointers.cast(), *count) })
    }
    unsafe extern "C" fn destroy(data: *mut c_void) {
        drop(unsafe { Box::from_raw(data.cast::<(Body, usize)>()) });
    }
    let data = Box::into_raw(Box::new((Box::new(body) as Body, ranges.len()))).cast();
    let (name, range_count, ranges) = (c"work".as_ptr(), ranges.len(), ranges.as_ptr());
    let task = Task { name, ranges, range_count, run: Some(run), destroy: Some(destroy), data, flags };
    submit(stream, &task)
}

fn submit(stream: CUstream, task: &Task) -> CUresult {
    let mut function = null_mut();
    ok!(cuGetProcAddress(LAUNCH_TASK.as_ptr(), &mut function, 12000, 0));
    unsafe { std::mem::transmute::<*mut c_void, LaunchTask>(function)(stream, task) }
}

fn double(_: *mut Call, pointers: &[*mut u32]) -> CUresult {
    unsafe { *pointers[0] *= 2 };
    CUDA_SUCCESS
}

fn idle(_: *mut Call, _: &[*mut u32]) -> CUresult {
    CUDA_SUCCESS
}

#[test]
fn a_task_runs_in_stream_order() {
    let _machine = Machine::new();
    let (stream, flag, x) = (get!(cuStreamCreate(0)), Flag::new(), allocate(4));
    Kernel::spin().launch(stream, flag.address(), 0);
    Kernel::store().launch(stream, x, 21);
    assert_eq!(launch(stream, 0, &[words(x, 1, READ | WRITE)], double), CUDA_SUCCESS);
    flag.raise();
    assert_eq!(word(x), 42);
}

#[test]
fn tasks_on_their_calling_threads_take_turns_in_one_stream() {
    unsafe extern "C" fn nothing(_: *mut c_void) {}
    let machine = Machine::new();
    let (stream, x, context) = (get!(cuStreamCreate(0)), upload(&[0; 4]), machine.contexts[0]);
    let count = || {
        ok!(cuCtxSetCurrent(context));
        let caller = std::thread::current().id();
        for round in 0..200 {
            ok!(cuLaunchHostFunc(if round % 2 == 0 { stream } else { CUstream::NULL }, Some(nothing), null_mut()));
            let add = move |_, pointers: &[*mut u32]| {
                unsafe { *pointers[0] += u32::from(std::thread::current().id() == caller) };
                CUDA_SUCCESS
            };
            assert_eq!(launch(stream, ON_CALLING_THREAD, &[words(x, 1, READ | WRITE)], add), CUDA_SUCCESS);
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(count))));
    assert_eq!(word(x), 600);
}

#[test]
fn a_captured_task_runs_at_each_launch_and_is_destroyed_with_its_graph() {
    let _machine = Machine::new();
    for flags in [0, ON_CALLING_THREAD] {
        let (stream, x, alive) = (get!(cuStreamCreate(0)), upload(&[3, 0, 0, 0]), Arc::new(()));
        let (held, mut graph) = (alive.clone(), Graph(CUgraph::NULL, CUgraphExec::NULL));
        let body = move |call, pointers: &[*mut u32]| (&held, double(call, pointers)).1;
        ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        assert_eq!(launch(stream, flags, &[words(x, 1, READ | WRITE)], body), CUDA_SUCCESS);
        ok!(cuStreamEndCapture(stream, &mut graph.0));
        assert_eq!([word(x), (graph.run(), word(x)).1, (graph.run(), word(x)).1], [3, 6, 12]);
        assert_eq!(Arc::strong_count(&alive), 2);
        drop(graph);
        assert_eq!(Arc::strong_count(&alive), 1);
    }
}

#[test]
fn a_task_without_a_function_waits_for_its_turn_and_gives_pointers() {
    let _machine = Machine::new();
    let (x, mut pointer) = (allocate(4), null::<u32>());
    let (name, range, data) = (c"work".as_ptr(), words(x, 1, READ), (&raw mut pointer).cast());
    let task = Task { name, ranges: &range, range_count: 1, run: None, destroy: None, data, flags: ON_CALLING_THREAD };
    Kernel::store().launch(CUstream::NULL, x, 21);
    assert_eq!((submit(CUstream::NULL, &task), unsafe { *pointer }), (CUDA_SUCCESS, 21));
}

#[test]
fn a_refused_task_is_destroyed() {
    let (_machine, alive) = (Machine::new(), Arc::new(()));
    let held = alive.clone();
    let status = launch(CUstream::NULL, 0, &[words(u64::MAX, 1, READ)], move |_, _| (&held, CUDA_SUCCESS).1);
    assert_eq!((status, Arc::strong_count(&alive)), (CUDA_ERROR_INVALID_VALUE, 1));
}

#[test]
fn a_task_follows_pointers_and_uses_the_workers() {
    unsafe extern "C" fn add(sum: *mut c_void, index: usize) {
        unsafe { &*sum.cast::<AtomicUsize>() }.fetch_add(index, Ordering::Relaxed);
    }
    let _machine = Machine::new();
    let x = allocate(4);
    let body = |call: *mut Call, pointers: &[*mut u32]| unsafe {
        let (sum, mut target) = (AtomicUsize::new(0), null_mut());
        ((*call).for_each)(100, add, (&raw const sum).cast_mut().cast());
        let status = ((*call).map)(call, &words(*pointers[0].cast(), 1, WRITE), &mut target);
        *target.cast() = sum.into_inner() as u32;
        status
    };
    assert_eq!(launch(CUstream::NULL, 0, &[words(upload(&x.to_le_bytes()), 2, READ)], body), CUDA_SUCCESS);
    assert_eq!(word(x), 4950);
}

#[test]
fn a_range_may_run_from_one_mapping_into_the_next() {
    const PAGE: usize = 2 << 20;
    let _machine = Machine::new();
    let base = get!(cuMemAddressReserve(2 * PAGE, 0, 0, 0));
    let properties = CUmemAllocationProp::default().r#type(CU_MEM_ALLOCATION_TYPE_PINNED).location(on_device(0));
    for page in [base, base + PAGE as u64] {
        let memory = get!(cuMemCreate(PAGE, &properties, 0));
        ok!(cuMemMap(page, PAGE, 0, memory, 0));
        ok!(cuMemRelease(memory));
    }
    ok!(cuMemSetAccess(base, 2 * PAGE, &read_write(0), 1));
    let start = base + PAGE as u64 - 12;
    ok!(cuMemsetD32_v2(start, 1, 5));
    let axis = Axis { count: 2, stride: 8 };
    let range = Range { axes: &axis, axis_count: 1, ..words(start + 4, 1, READ | WRITE) };
    let body = |call, pointers: &[*mut u32]| (double(call, pointers), double(call, &[pointers[0].wrapping_add(2)])).1;
    assert_eq!(launch(CUstream::NULL, 0, &[range], body), CUDA_SUCCESS);
    assert_eq!([0, 4, 8, 12, 16].map(|offset| word(start + offset)), [1, 2, 1, 2, 1]);
    ok!(cuMemUnmap(base, 2 * PAGE));
    ok!(cuMemAddressFree(base, 2 * PAGE));
}

#[test]
fn a_failure_or_a_stray_range_is_a_fault() {
    let machine = Machine::new();
    let on_first_device = allocate(4);
    assert_eq!(launch(CUstream::NULL, 0, &[], |_, _| CUDA_ERROR_LAUNCH_FAILED), CUDA_SUCCESS);
    gives!(CUDA_ERROR_LAUNCH_FAILED, cuCtxSynchronize());
    machine.select(1);
    assert_eq!(launch(CUstream::NULL, 0, &[words(on_first_device, 1, READ)], idle), CUDA_SUCCESS);
    gives!(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
    machine.select(2);
    let status = launch(CUstream::NULL, ON_CALLING_THREAD, &[words(allocate(4), 1 << 20, WRITE)], idle);
    assert_eq!(status, CUDA_ERROR_ILLEGAL_ADDRESS);
}

#[test]
fn the_checker_sees_what_tasks_touch() {
    let mut kinds = findings_of(|| {
        let _machine = Machine::new();
        let [one, other] = [0; 2].map(|_| get!(cuStreamCreate(CU_STREAM_NON_BLOCKING.0)));
        let (matrix, axis) = (allocate(64), Axis { count: 4, stride: 16 });
        let columns = |offset, access| Range { axes: &axis, axis_count: 1, ..words(matrix + offset, 2, access) };
        let run = |stream, range| assert_eq!(launch(stream, ON_CALLING_THREAD, &[range], idle), CUDA_SUCCESS);
        run(one, columns(0, WRITE));
        run(one, columns(0, READ));
        run(other, columns(8, READ | MAY_BE_UNWRITTEN));
        // Each of these is a bug.
        run(other, columns(8, READ));
        run(other, columns(0, READ));
        run(one, words(allocate(8), 3, WRITE));
    });
    kinds.iter_mut().for_each(|kinds| kinds.retain(|kind| kind != "leak"));
    assert!(
        kinds.as_ref().is_none_or(|kinds| *kinds == ["out-of-bounds", "stream-race", "uninitialised"]),
        "{kinds:?}"
    );
}
