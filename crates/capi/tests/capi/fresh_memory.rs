//! New device memory holds poison, and reaches kernels that are running already.

use std::ptr::null_mut;

use crate::support::*;

#[test]
fn memory_of_any_size_is_poisoned_whatever_it_held() {
    let _machine = Machine::new();
    for size in [4, 300 << 10, 300 << 10, 5 << 20, 200 << 20] {
        let start = allocate(size);
        for place in [start, start + size as u64 / 8 * 4, start + size as u64 - 4] {
            assert_eq!(word(place), POISON, "{size}");
        }
        ok!(cuMemsetD8_v2(start, 0, size.min(1 << 20)));
        assert_eq!(word(start), 0);
        ok!(cuMemFree_v2(start));
    }
}

#[test]
fn a_pool_poisons_a_block_only_after_its_last_owner_is_done() {
    let _machine = Machine::new();
    let (stream, flag, kept) = (get!(cuStreamCreate(0)), Flag::new(), allocate(4));
    let first = get!(cuMemAllocAsync(4, stream));
    assert_eq!(word(first), POISON);
    ok!(cuMemsetD32_v2(first, 7, 1));
    ok!(cuCtxSynchronize());
    Kernel::spin().launch(stream, flag.address(), 0);
    ok!(cuMemcpyDtoDAsync_v2(kept, first, 4, stream));
    ok!(cuMemFreeAsync(first, stream));
    let second = get!(cuMemAllocAsync(4, stream));
    flag.raise();
    assert_eq!((second, word(kept), word(second)), (first, 7, POISON));
    ok!(cuMemFree_v2(second));
}

#[test]
fn every_launch_of_a_graph_gets_poison() {
    let _machine = Machine::new();
    let (mut graph, seen) = (Graph::new(), allocate(4));
    let (allocation, address) = graph.allocate(&[], 4);
    graph.free(&[graph.fill(&[graph.copy(&[allocation], seen, address)], address, 0)], address);
    assert_eq!([0; 2].map(|_| (graph.run(), word(seen))), [(CUDA_SUCCESS, POISON); 2]);
}

#[test]
fn an_array_is_poisoned() {
    let _machine = Machine::new();
    let shape = CUDA_ARRAY_DESCRIPTOR::default().Width(1).Format(CU_AD_FORMAT_UNSIGNED_INT32).NumChannels(1);
    let mut texel = 0u32;
    ok!(cuMemcpyAtoH_v2((&raw mut texel).cast(), get!(cuArrayCreate_v2(&shape)), 0, 4));
    assert_eq!(texel, POISON);
}

#[test]
fn the_heap_is_poisoned_and_closed_to_the_host() {
    let _machine = Machine::new();
    let declaration = ".extern .func (.param .b64 piece) malloc(.param .b64 bytes);";
    let body = Kernel::text("call (b), malloc, (b); st.u64 [a], b; ld.u32 v, [b]; st.u32 [a+8], v;");
    let (kernel, out) =
        (Kernel::of(get!(cuModuleLoadData(ptx(&[declaration, &body].concat()).as_ptr().cast()))), allocate(12));
    assert_eq!((kernel.run(out, 4), word(out + 8)), (CUDA_SUCCESS, POISON));
    let piece = u64::from_le_bytes(download(out, 8).try_into().unwrap());
    gives!(CUDA_ERROR_INVALID_VALUE, cuMemcpyDtoD_v2(out, piece, 4));
}

#[test]
fn a_running_kernel_reaches_memory_that_is_allocated_after_it_began() {
    let _machine = Machine::new();
    let (stream, started) = (get!(cuStreamCreate(CU_STREAM_NON_BLOCKING.0)), Flag::new());
    let mut mailbox = null_mut();
    ok!(cuMemAllocHost_v2(&mut mailbox, 8));
    let body =
        "st.volatile.u32 [a], 1; again: ld.volatile.u64 a, [b]; setp.eq.u64 p, a, 0; @p bra again; st.u32 [a], 42;";
    Kernel::new(body).launch(stream, started.address(), mailbox as u64);
    while started.value() == 0 {
        std::thread::yield_now();
    }
    let late = allocate(4);
    unsafe { mailbox.cast::<u64>().write_volatile(late) };
    ok!(cuStreamSynchronize(stream));
    assert_eq!(word(late), 42);
}
