//! Allocation nodes on several devices, and when memory is short.

use std::ptr::null;

use crate::support::*;

const CHUNK: usize = 32 << 20;

fn reserved(device: usize) -> usize {
    let mut bytes = 0usize;
    ok!(cuDeviceGetGraphMemAttribute(
        device as CUdevice,
        CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
        (&raw mut bytes).cast()
    ));
    bytes
}

#[test]
fn the_pool_properties_pick_the_device() {
    let machine = Machine::new();
    let mut graph = Graph::new();
    let (node, address) = graph.allocate_on(2, &[], &[], CHUNK + 1);
    graph.fill(&[node], address, 7);
    assert_eq!(graph.run(), CUDA_SUCCESS);
    assert_eq!([0, 1, 2, 3].map(reserved), [0, 0, 2 * CHUNK, 0]);
    let mut ordinal = -1;
    ok!(cuPointerGetAttribute((&raw mut ordinal).cast(), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address));
    assert_eq!((ordinal, word(address), free_memory()), (2, 7, MEMORY));
    machine.select(2);
    assert_eq!(free_memory(), MEMORY - 2 * CHUNK);
    ok!(cuMemFree_v2(address));
}

#[test]
fn only_the_devices_in_the_access_list_reach_it() {
    let machine = Machine::new();
    let mut graph = Graph::new();
    let (_, address) = graph.allocate_on(1, &[read_write(2)], &[], 4);
    assert_eq!(graph.run(), CUDA_SUCCESS);
    machine.select(3);
    ok!(cuCtxEnablePeerAccess(machine.contexts[1], 0));
    let outcomes = [1, 2, 3].map(|device| (machine.select(device), Kernel::store().run(address, device as u64)).1);
    assert_eq!(outcomes, [CUDA_SUCCESS, CUDA_SUCCESS, CUDA_ERROR_ILLEGAL_ADDRESS]);
    machine.select(0);
    assert_eq!(word(address), 2);
    ok!(cuMemFree_v2(address));
}

#[test]
fn an_address_is_not_reused_across_devices_or_access_lists() {
    let _machine = Machine::new();
    let graph = Graph::new();
    let (node, first) = graph.allocate_on(0, &[read_write(1)], &[], 4);
    let after = [graph.free(&[node], first)];
    assert_ne!(graph.allocate_on(0, &[], &after, 4).1, first);
    assert_ne!(graph.allocate_on(1, &[read_write(0)], &after, 4).1, first);
    assert_eq!(graph.allocate_on(0, &[read_write(1), read_write(0)], &after, 4).1, first);
}

#[test]
fn one_graph_runs_kernels_on_several_devices_and_reports_their_faults() {
    let machine = Machine::new();
    let increment = "ld.u32 v, [a]; add.u32 v, v, 1; st.u32 [a], v;";
    let kernels = [1, 2, 3].map(|device| (machine.select(device), Kernel::new(increment)).1);
    machine.select(0);
    let result = allocate(4);
    for (count, expected) in [(2, CUDA_SUCCESS), (3, CUDA_ERROR_ILLEGAL_ADDRESS)] {
        let mut graph = Graph::new();
        let (node, address) = graph.allocate_on(1, &[read_write(2)], &[], 4);
        let start = graph.fill(&[node], address, 40);
        let last = kernels[..count].iter().fold(start, |last, kernel| kernel.add_to(graph.0, &[last], address, 0));
        graph.free(&[graph.copy(&[last], result, address)], address);
        assert_eq!(graph.run(), expected);
        assert!(expected != CUDA_SUCCESS || word(result) == 42);
    }
}

#[test]
fn graphs_share_a_device_that_cannot_hold_both() {
    let _machine = Machine::new();
    let size = MEMORY * 3 / 4;
    let [mut first, mut second, mut keeping] = [Graph::new(), Graph::new(), Graph::new()];
    for graph in [&first, &second] {
        let (node, address) = graph.allocate(&[], size);
        graph.free(&[graph.fill(&[node], address + size as u64 - 4, 1)], address);
    }
    let (_, kept) = keeping.allocate(&[], size);
    let streams = [get!(cuStreamCreate(1)), get!(cuStreamCreate(1))];
    assert_eq!([first.launch(streams[0]), second.launch(streams[1]), keeping.run()], [CUDA_SUCCESS; 3]);
    assert_eq!(reserved(0), size);
    assert_eq!(first.launch(streams[0]), CUDA_ERROR_OUT_OF_MEMORY);
    gives!(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&mut 0, size));
    ok!(cuMemFree_v2(kept));
    allocate(MEMORY);
}

#[test]
fn pending_work_keeps_memory_that_has_been_freed_trimmed_and_destroyed() {
    let _machine = Machine::new();
    let (gate, stream, result) = (Flag::new(), get!(cuStreamCreate(1)), allocate(4));
    let mut graph = Graph::new();
    let (node, address) = graph.allocate(&[], 4);
    graph.fill(&[node], address, 9);
    Kernel::spin().launch(stream, gate.address(), 0);
    assert_eq!(graph.launch(stream), CUDA_SUCCESS);
    ok!(cuMemcpyDtoDAsync_v2(result, address, 4, stream));
    ok!(cuMemFreeAsync(address, stream));
    drop(graph);
    ok!(cuDeviceGraphMemTrim(0));
    gate.raise();
    ok!(cuStreamSynchronize(stream));
    assert_eq!(word(result), 9);
}

#[test]
fn a_list_of_peers_that_is_missing_or_wild_is_refused() {
    let _machine = Machine::new();
    let (graph, grants) = (Graph::new(), [0, 1, 2, 3, 0].map(read_write));
    for (list, count) in [(null(), 1), (grants.as_ptr(), usize::MAX)] {
        let mut parameters = CUDA_MEM_ALLOC_NODE_PARAMS::default().poolProps(pool_properties(0)).bytesize(4);
        (parameters.accessDescs, parameters.accessDescCount) = (list, count);
        gives!(
            CUDA_ERROR_INVALID_VALUE,
            cuGraphAddMemAllocNode(&mut CUgraphNode::default(), graph.0, null(), 0, &mut parameters)
        );
    }
}

#[test]
fn cards_without_peer_access_grant_none() {
    in_own_process(&[("CARDLESS_PEER_ACCESS", "0")], || {
        let _machine = Machine::new();
        let (graph, grants) = (Graph::new(), [read_write(1)]);
        let mut parameters =
            CUDA_MEM_ALLOC_NODE_PARAMS::default().poolProps(pool_properties(0)).accessDescs(&grants).bytesize(4);
        gives!(
            CUDA_ERROR_INVALID_DEVICE,
            cuGraphAddMemAllocNode(&mut CUgraphNode::default(), graph.0, null(), 0, &mut parameters)
        );
        gives!(CUDA_ERROR_INVALID_DEVICE, cuMemPoolSetAccess(get!(cuDeviceGetDefaultMemPool(0)), grants.as_ptr(), 1));
    });
}
