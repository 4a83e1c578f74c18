//! Pools and virtual memory on several devices, and reuse between streams.

use crate::support::*;

const PAGE: usize = 2 << 20;

#[test]
fn a_pool_is_reached_only_by_the_devices_that_it_allows() {
    let machine = Machine::new();
    let pool = get!(cuMemPoolCreate(&pool_properties(1)));
    let earlier = get!(cuMemAllocFromPoolAsync(4, pool, CUstream::NULL));
    ok!(cuMemPoolSetAccess(pool, [read_write(2), read_write(3)].as_ptr(), 2));
    ok!(cuMemPoolSetAccess(pool, &read_write(3).flags(CU_MEM_ACCESS_FLAGS_PROT_NONE), 1));
    ok!(cuCtxEnablePeerAccess(machine.contexts[1], 0));
    let outcomes = [0, 1, 2, 3].map(|device| (machine.select(device), Kernel::store().run(earlier, device as u64)).1);
    assert_eq!(outcomes, [CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_SUCCESS, CUDA_SUCCESS, CUDA_ERROR_ILLEGAL_ADDRESS]);
    machine.select(1);
    assert_eq!((word(earlier), free_memory()), (2, MEMORY - (32 << 20)));
    ok!(cuMemPoolDestroy(pool));
    ok!(cuMemFree_v2(earlier));
    assert_eq!(free_memory(), MEMORY);
}

#[test]
fn a_captured_allocation_keeps_the_peers_of_its_pool() {
    let machine = Machine::new();
    let (pool, stream) = (get!(cuMemPoolCreate(&pool_properties(1))), get!(cuStreamCreate(1)));
    ok!(cuMemPoolSetAccess(pool, &read_write(0), 1));
    let (mut graph, store) = (Graph(CUgraph::NULL, CUgraphExec::NULL), Kernel::store());
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    let address = get!(cuMemAllocFromPoolAsync(4, pool, stream));
    store.launch(stream, address, 8);
    ok!(cuStreamEndCapture(stream, &mut graph.0));
    assert_eq!((graph.run(), word(address)), (CUDA_SUCCESS, 8));
    machine.select(1);
    assert!(free_memory() < MEMORY);
    ok!(cuMemFree_v2(address));
}

#[test]
fn a_pending_free_makes_room_for_another_stream_and_keeps_its_bytes() {
    let _machine = Machine::new();
    let ([first, second], gate) = ([(); 2].map(|()| get!(cuStreamCreate(1))), Flag::new());
    let (size, result) = (MEMORY * 3 / 4, allocate(4));
    let old = get!(cuMemAllocAsync(size, first));
    ok!(cuMemsetD32Async(old, 1, 1, first));
    Kernel::spin().launch(first, gate.address(), 0);
    ok!(cuMemcpyDtoDAsync_v2(result, old, 4, first));
    ok!(cuMemFreeAsync(old, first));
    // There is no room for two of these, and the first is still in use.
    let new = get!(cuMemAllocAsync(size, second));
    ok!(cuMemsetD32Async(new, 2, 1, second));
    ok!(cuStreamSynchronize(second));
    gate.raise();
    ok!(cuMemFreeAsync(new, second));
    ok!(cuCtxSynchronize());
    assert_eq!((word(result), free_memory()), (1, MEMORY - 512));
}

#[test]
fn what_a_pool_keeps_goes_to_an_allocation_that_needs_it() {
    let _machine = Machine::new();
    let (pool, mut everything) = (get!(cuMemPoolCreate(&pool_properties(0))), u64::MAX);
    ok!(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut everything).cast()));
    ok!(cuMemFree_v2(get!(cuMemAllocFromPoolAsync(MEMORY, pool, CUstream::NULL))));
    assert_eq!(free_memory(), 0);
    allocate(MEMORY);
}

#[test]
fn a_mapping_grows_across_devices_and_obeys_its_access() {
    let machine = Machine::new();
    let start = get!(cuMemAddressReserve(PAGE, 0, 0, 0));
    allocate(PAGE);
    assert_eq!(get!(cuMemAddressReserve(PAGE, 0, start + PAGE as u64, 0)), start + PAGE as u64);
    let pages = [start, start + PAGE as u64];
    for (device, page) in pages.into_iter().enumerate() {
        let properties =
            CUmemAllocationProp::default().r#type(CU_MEM_ALLOCATION_TYPE_PINNED).location(on_device(device));
        let memory = get!(cuMemCreate(PAGE, &properties, 0));
        ok!(cuMemMap(page, PAGE, 0, memory, 0));
        ok!(cuMemRelease(memory));
    }
    ok!(cuMemSetAccess(
        start,
        2 * PAGE,
        [read_write(0), read_write(2).flags(CU_MEM_ACCESS_FLAGS_PROT_READ)].as_ptr(),
        2
    ));
    assert_eq!((Kernel::store().run(pages[1], 4), free_memory()), (CUDA_SUCCESS, MEMORY - 2 * PAGE));
    assert_eq!(download(pages[1] - 2, 4), [0, 0, 4, 0]);
    let outcomes = [(1, "ld.volatile.u32 v, [a];"), (2, "ld.volatile.u32 v, [a];"), (2, "st.u32 [a], 1;")]
        .map(|(device, body)| (machine.select(device), Kernel::new(body).run(pages[1], 0)).1);
    assert_eq!(outcomes, [CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_SUCCESS, CUDA_ERROR_ILLEGAL_ADDRESS]);
    machine.select(0);
    ok!(cuMemUnmap(start, 2 * PAGE));
    pages.into_iter().for_each(|page| ok!(cuMemAddressFree(page, PAGE)));
    assert_eq!(free_memory(), MEMORY - PAGE);
}
