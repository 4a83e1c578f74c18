//! Memory and events between two processes.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const MESSAGE: &str = "SHARED_BY_THE_PARENT";

/// Runs `share` here, `use_shared` in another process on what that gave, and then `check` here.
fn between_processes<T: Copy, S>(share: impl FnOnce() -> (T, S), use_shared: impl FnOnce(T), check: impl FnOnce(S)) {
    let _machine = Machine::new();
    if let Ok(text) = std::env::var(MESSAGE) {
        let bytes: Vec<u8> = text.split(',').map(|byte| byte.parse().unwrap()).collect();
        return use_shared(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() });
    }
    let (message, state) = share();
    let bytes = unsafe { std::slice::from_raw_parts((&raw const message).cast::<u8>(), size_of::<T>()) };
    in_own_process(&[(MESSAGE, &bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(","))], || {});
    check(state);
}

/// A descriptor that a child process inherits.
fn inheritable(export: impl FnOnce(*mut c_void) -> CUresult) -> usize {
    let mut descriptor = -1;
    assert_eq!(export((&raw mut descriptor).cast()), CUDA_SUCCESS);
    let permissions = std::fs::metadata(format!("/proc/self/fd/{descriptor}")).unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, 0o600);
    assert_eq!(unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) }, 0);
    descriptor as usize
}

#[test]
fn another_process_reads_and_writes_a_buffer() {
    between_processes(
        || {
            let (buffer, freed) = (upload(&[7; 8]), allocate(4));
            let handles = [get!(cuIpcGetMemHandle(buffer + 4)), get!(cuIpcGetMemHandle(freed))];
            ok!(cuMemFree_v2(freed));
            (handles, buffer)
        },
        |[handle, stale]| {
            let buffer = get!(cuIpcOpenMemHandle_v2(handle, 1));
            assert_eq!((get!(cuIpcOpenMemHandle_v2(handle, 1)), download(buffer, 8)), (buffer, vec![7; 8]));
            gives!(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2(buffer));
            ok!(cuIpcCloseMemHandle(buffer));
            Kernel::store().launch(CUstream::NULL, buffer, 9);
            ok!(cuIpcCloseMemHandle(buffer));
            gives!(CUDA_ERROR_INVALID_VALUE, cuIpcCloseMemHandle(buffer));
            gives!(CUDA_ERROR_INVALID_HANDLE, cuIpcOpenMemHandle_v2(&mut 0, stale, 1));
            let mut damaged = handle;
            damaged.reserved[39] = 1;
            gives!(CUDA_ERROR_INVALID_VALUE, cuIpcOpenMemHandle_v2(&mut 0, damaged, 1));
        },
        |buffer| assert_eq!(word(buffer), 9),
    );
}

#[test]
fn opening_a_buffer_of_another_device_can_enable_access_to_it() {
    between_processes(
        || {
            let buffer = allocate(4);
            (get!(cuIpcGetMemHandle(buffer)), buffer)
        },
        |handle| {
            let _context: CUcontext = get!(cuCtxCreate_v2(0, 1));
            let buffer = get!(cuIpcOpenMemHandle_v2(handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS.0));
            assert_eq!(Kernel::store().run(buffer, 42), CUDA_SUCCESS);
        },
        |buffer| assert_eq!(word(buffer), 42),
    );
}

#[test]
fn another_process_waits_for_an_event_and_records_it() {
    between_processes(
        || {
            let (data, event) = (upload(&[0; 12]), get!(cuEventCreate(6)));
            let handles = (get!(cuIpcGetMemHandle(data)), get!(cuIpcGetEventHandle(event)));
            let stream = get!(cuStreamCreate(1));
            ok!(cuStreamWaitValue32_v2(stream, data, 1, 0));
            ok!(cuMemsetD32Async(data + 4, 5, 1, stream));
            ok!(cuEventRecord(event, stream));
            (handles, (data, event))
        },
        |(memory, event)| {
            let (data, event) = (get!(cuIpcOpenMemHandle_v2(memory, 1)), get!(cuIpcOpenEventHandle(event)));
            let stream = get!(cuStreamCreate(1));
            gives!(CUDA_ERROR_NOT_READY, cuEventQuery(event));
            ok!(cuStreamWaitEvent(stream, event, 0));
            ok!(cuMemcpyDtoDAsync_v2(data + 8, data + 4, 4, stream));
            ok!(cuEventRecord(event, stream));
            ok!(cuMemsetD32_v2(data, 1, 1));
            ok!(cuEventSynchronize(event));
        },
        |(data, event)| {
            ok!(cuEventQuery(event));
            assert_eq!(word(data + 8), 5);
        },
    );
}

#[test]
fn waiting_for_a_process_that_has_ended_is_an_error() {
    between_processes(
        || {
            let event = get!(cuEventCreate(6));
            (get!(cuIpcGetEventHandle(event)), event)
        },
        |event| {
            let _stuck: CUcontext = get!(cuCtxCreate_v2(0, 0));
            ok!(cuStreamWaitValue32_v2(CUstream::NULL, upload(&[0; 4]), 1, 0));
            ok!(cuEventRecord(get!(cuIpcOpenEventHandle(event)), CUstream::NULL));
        },
        |event| gives!(CUDA_ERROR_LAUNCH_FAILED, cuEventSynchronize(event)),
    );
}

#[test]
fn a_pool_and_physical_memory_pass_by_descriptor() {
    const PAGE: usize = 2 << 20;
    const KIND: CUmemAllocationHandleType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    let map = |memory| {
        let address = get!(cuMemAddressReserve(PAGE, 0, 0, 0));
        ok!(cuMemMap(address, PAGE, 0, memory, 0));
        ok!(cuMemSetAccess(address, PAGE, &read_write(0), 1));
        ok!(cuMemRelease(memory));
        address
    };
    between_processes(
        || {
            let pool = get!(cuMemPoolCreate(&pool_properties(0).handleTypes(KIND)));
            let token = inheritable(|out| unsafe { cuMemPoolExportToShareableHandle(out, pool, KIND, 0) });
            let pooled = [(); 2].map(|()| get!(cuMemAllocFromPoolAsync(4, pool, CUstream::NULL)));
            let properties =
                CUmemAllocationProp::default().r#type(CU_MEM_ALLOCATION_TYPE_PINNED).location(on_device(0));
            let memory = get!(cuMemCreate(PAGE, &properties.requestedHandleTypes(KIND), 0));
            let file = inheritable(|out| unsafe { cuMemExportToShareableHandle(out, memory, KIND, 0) });
            ((token, file, get!(cuMemPoolExportPointer(pooled[1]))), (pooled, map(memory)))
        },
        |(token, file, mut pointer)| {
            gives!(CUDA_ERROR_INVALID_VALUE, cuMemImportFromShareableHandle(&mut 0, token as *mut c_void, KIND));
            let pool = get!(cuMemPoolImportFromShareableHandle(token as *mut c_void, KIND, 0));
            let mapped = map(get!(cuMemImportFromShareableHandle(file as *mut c_void, KIND)));
            let outcomes = [(get!(cuMemPoolImportPointer(pool, &mut pointer)), 3), (mapped, 4)]
                .map(|(to, value)| Kernel::store().run(to, value));
            assert_eq!(outcomes, [CUDA_SUCCESS; 2]);
        },
        |(pooled, mapped)| {
            assert_eq!([pooled[0], pooled[1], mapped].map(word), [POISON, 3, 4]);
            pooled.into_iter().for_each(|address| ok!(cuMemFree_v2(address)));
            ok!(cuMemUnmap(mapped, PAGE));
        },
    );
}
