//! What one card could not record: several devices, their memories, and access between them.

use crate::support::*;

#[test]
fn each_device_runs_out_of_its_own_memory() {
    let machine = Machine::new();
    let most = allocate(MEMORY - (1 << 20));
    assert_eq!(free_memory(), 1 << 20);
    gives!(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&mut 0, 2 << 20));
    machine.select(3);
    allocate(MEMORY);
    ok!(cuMemFree_v2(most));
    assert_eq!(free_memory(), 0);
    machine.select(0);
    assert_eq!(free_memory(), MEMORY);
}

#[test]
fn a_large_allocation_starts_on_a_large_page() {
    let _machine = Machine::new();
    for size in [(1 << 20) + 1, 3 << 20, 5_000_001] {
        let (address, last) = ((allocate(100), allocate(size)).1, (size as u64 - 4) & !3);
        assert_eq!(address % (2 << 20), 0);
        assert_eq!((Kernel::store().run(address + last, 7), word(address + last)), (CUDA_SUCCESS, 7));
    }
}

#[test]
fn a_kernel_needs_peer_access_and_a_copy_does_not() {
    let machine = Machine::new();
    let (before, store) = (upload(&[0; 4]), [1, 2, 3].map(|device| (machine.select(device), Kernel::store()).1));
    for device in [1, 2] {
        machine.select(device);
        ok!(cuCtxEnablePeerAccess(machine.contexts[0], 0));
    }
    gives!(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, cuCtxEnablePeerAccess(machine.contexts[0], 0));
    machine.select(0);
    let after = upload(&[0; 4]);

    machine.select(1);
    assert_eq!([store[0].run(before, 5), store[0].run(after, 6)], [CUDA_SUCCESS; 2]);
    machine.select(2);
    ok!(cuCtxDisablePeerAccess(machine.contexts[0]));
    assert_eq!(store[1].run(before, 7), CUDA_ERROR_ILLEGAL_ADDRESS);
    machine.select(3);
    let own = allocate(4);
    ok!(cuMemcpyPeer(own, machine.contexts[3], after, machine.contexts[0], 4));
    assert_eq!(word(own), 6);
    assert_eq!(store[2].run(before, 8), CUDA_ERROR_ILLEGAL_ADDRESS);
    machine.select(0);
    assert_eq!(word(before), 5);
}

#[test]
fn a_peer_copy_follows_and_precedes_the_kernels_of_both_devices() {
    let machine = Machine::new();
    let (gate, seen) = (Flag::new(), Flag::new());
    machine.select(1);
    let source = allocate(4);
    Kernel::spin().launch(CUstream::NULL, gate.address(), 0);
    Kernel::store().launch(get!(cuStreamCreate(0)), source, 5);
    machine.select(2);
    let (target, read) = (allocate(4), Kernel::new("ld.u32 v, [a]; st.u32 [b], v;"));
    machine.select(0);
    ok!(cuMemcpyPeer(target, machine.contexts[2], source, machine.contexts[1], 4));
    machine.select(2);
    read.launch(CUstream::NULL, target, seen.address());
    gives!(CUDA_ERROR_NOT_READY, cuStreamQuery(CUstream::NULL));
    gate.raise();
    ok!(cuCtxSynchronize());
    assert_eq!(seen.value(), 5);
}

#[test]
fn peer_access_goes_one_way_and_ends_with_the_peer() {
    let machine = Machine::new();
    let ours = allocate(4);
    ok!(cuCtxEnablePeerAccess(machine.contexts[1], 0));
    machine.select(1);
    let theirs = allocate(4);
    assert_eq!(Kernel::store().run(ours, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
    ok!(cuCtxDestroy_v2(machine.contexts[1]));
    machine.select(0);
    assert_eq!(Kernel::store().run(theirs, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

#[test]
fn pinned_registered_and_managed_memory_reach_every_device() {
    let machine = Machine::new();
    let mut own = Box::new(0u32);
    let registered = &raw mut *own;
    ok!(cuMemHostRegister_v2(registered.cast(), 4, 0));
    let (pinned, managed) = (Flag::new(), get!(cuMemAllocManaged(4, CU_MEM_ATTACH_GLOBAL.0)));
    for device in 0..DEVICES {
        machine.select(device);
        for address in [pinned.address(), registered as u64, managed] {
            assert_eq!(Kernel::store().run(address, 10 + device as u64), CUDA_SUCCESS);
            assert_eq!(unsafe { *(address as *const u32) }, 10 + device as u32);
        }
    }
    ok!(cuMemHostUnregister(registered.cast()));
    assert_eq!(Kernel::store().run(registered as u64, 99), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_eq!(*own, 13);
}

#[test]
fn addresses_and_devices_say_whose_they_are() {
    let machine = Machine::new();
    let mut uuids = Vec::new();
    for device in 0..DEVICES as CUdevice {
        machine.select(device as usize);
        let (mut ordinal, mut bus) = (-1, [0; 16]);
        ok!(cuPointerGetAttribute((&raw mut ordinal).cast(), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, allocate(8) + 7));
        ok!(cuDeviceGetPCIBusId(bus.as_mut_ptr(), 16, device));
        assert_eq!([ordinal, get!(cuCtxGetDevice()), get!(cuDeviceGetByPCIBusId(bus.as_ptr()))], [device; 3]);
        let CUuuid { bytes } = get!(cuDeviceGetUuid_v2(device));
        assert!(!uuids.contains(&bytes));
        uuids.push(bytes);
    }
}

#[test]
fn a_small_overrun_is_harmless_and_a_freed_address_faults() {
    let _machine = Machine::new();
    let (first, second, store) = (upload(&[0; 512]), upload(&[0; 512]), Kernel::store());
    assert_eq!([store.run(first + 512, 1), store.run(second - 4, 1)], [CUDA_SUCCESS; 2]);
    assert_eq!([download(first, 512), download(second, 512)], [[0; 512]; 2]);
    ok!(cuMemFree_v2(first));
    allocate(512);
    assert_eq!(store.run(first, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

#[test]
fn a_reset_mends_a_primary_context_and_frees_what_it_had() {
    let _machine = Machine::new();
    let primary: CUcontext = get!(cuDevicePrimaryCtxRetain(2));
    ok!(cuCtxSetCurrent(primary));
    let (stream, event) = (get!(cuStreamCreate(0)), get!(cuEventCreate(0)));
    allocate(1 << 20);
    assert_eq!(Kernel::store().run(0, 0), CUDA_ERROR_ILLEGAL_ADDRESS);
    ok!(cuDevicePrimaryCtxReset_v2(2));
    gives!(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuCtxSynchronize());
    assert_eq!(primary, get!(cuDevicePrimaryCtxRetain(2)));
    assert_eq!(free_memory(), MEMORY);
    gives!(CUDA_ERROR_INVALID_HANDLE, cuStreamQuery(stream));
    gives!(CUDA_ERROR_INVALID_HANDLE, cuEventQuery(event));
    assert_eq!(Kernel::store().run(allocate(4), 0), CUDA_SUCCESS);
    (0..2).for_each(|_| ok!(cuDevicePrimaryCtxRelease_v2(2)));
}
