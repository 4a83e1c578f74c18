//! Calls wait where the card's do and nowhere else, as far as that takes two devices or the checker to see.

use std::ptr::null_mut;

use crate::support::*;

/// Runs `test` under the checker, and asserts whether it finds a race between streams and nothing else.
fn assert_race(has_race: bool, test: impl FnOnce(CUstream)) {
    let kinds = findings_of(|| {
        let _machine = Machine::new();
        test(get!(cuStreamCreate(CU_STREAM_NON_BLOCKING.0)));
        ok!(cuCtxSynchronize());
    });
    if let Some(mut kinds) = kinds {
        kinds.retain(|kind| kind != "leak");
        assert_eq!(kinds, ["stream-race"][..usize::from(has_race)]);
    }
}

#[test]
fn a_free_waits_for_a_copy_in_a_context_without_access() {
    unsafe extern "C" fn dawdle(_: *mut c_void) {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let machine = Machine::new();
    let source = upload(&[42, 0, 0, 0]);
    machine.select(1);
    let (stream, target) = (get!(cuStreamCreate(0)), allocate(4));
    ok!(cuLaunchHostFunc(stream, Some(dawdle), null_mut()));
    ok!(cuMemcpyAsync(target, source, 4, stream));
    ok!(cuMemFree_v2(source));
    assert_eq!(word(target), 42);
}

#[test]
fn an_upload_from_pageable_memory_does_not_precede_other_streams() {
    assert_race(true, |stream| Kernel::store().launch(stream, upload(&[0; 4]), 1));
}

#[test]
fn an_upload_precedes_what_follows_a_wait() {
    assert_race(false, |stream| {
        let address = upload(&[0; 4]);
        ok!(cuStreamSynchronize(CUstream::NULL));
        Kernel::store().launch(stream, address, 1);
    });
}

#[test]
fn a_free_of_pool_memory_does_not_wait_for_its_users() {
    assert_race(true, |stream| {
        let (address, done) = (get!(cuMemAllocAsync(4, stream)), Flag::new());
        Kernel::store().launch(stream, address, 1);
        Kernel::store().launch(stream, done.address(), 1);
        while done.value() == 0 {
            std::thread::yield_now();
        }
        ok!(cuMemFree_v2(address));
    });
}

#[test]
fn pool_memory_that_was_never_used_can_be_freed_at_once() {
    assert_race(false, |stream| ok!(cuMemFree_v2(get!(cuMemAllocAsync(4, stream)))));
}

#[test]
fn registered_memory_that_has_been_unmapped_is_not_copied() {
    let _machine = Machine::new();
    let (rights, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let (device, page) = (allocate(4), unsafe { libc::mmap(0x1234_0000_0000_usize as _, 4096, rights, flags, -1, 0) });
    ok!(cuMemHostRegister_v2(page, 4096, 0));
    unsafe { libc::munmap(page, 4096) };
    gives!(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD_v2(device, page, 4));
    assert_eq!(Kernel::store().run(page as u64, 7), CUDA_SUCCESS);
}

#[test]
fn failures_go_to_the_log_file_too() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let fail = || {
        let _machine = Machine::new();
        gives!(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2(8));
    };
    if in_own_process(&[("CUDA_LOG_FILE", file.path().to_str().unwrap())], fail).is_some() {
        assert!(std::fs::read_to_string(file).unwrap().contains("cuMemFree_v2: 0x8 is in no allocation"));
    }
}
