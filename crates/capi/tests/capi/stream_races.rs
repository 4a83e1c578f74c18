//! What the checker makes of work in several streams. Each case runs in order and out of order.

use std::collections::BTreeSet;
use std::ptr::{null, null_mut};

use crate::support::*;

/// Two streams that do not block, a kernel that copies the word at `b` to `a`, and four words that are written.
struct Bench {
    streams: [CUstream; 2],
    copy: Kernel,
    data: CUdeviceptr,
}

impl Bench {
    fn order_by_event(&self) {
        let event = get!(cuEventCreate(0));
        ok!(cuEventRecord(event, self.streams[0]));
        ok!(cuStreamWaitEvent(self.streams[1], event, 0));
    }

    /// The second stream reads what the first writes, with `order` between the two.
    fn hand_over(&self, order: impl FnOnce()) {
        self.copy.launch(self.streams[0], self.data + 4, self.data);
        order();
        self.copy.launch(self.streams[1], self.data + 8, self.data + 4);
    }
}

/// The kinds in the journal of a process that runs `case`.
fn kinds(case: impl FnOnce(&Bench)) -> Option<BTreeSet<String>> {
    let folder = tempfile::tempdir().unwrap();
    in_own_process(&[("CARDLESS_CHECK", folder.path().to_str().unwrap())], || {
        let _machine = Machine::new();
        let (copy, data) = (Kernel::new("ld.u32 v, [b]; st.u32 [a], v;"), upload(&[0; 16]));
        ok!(cuCtxSynchronize());
        case(&Bench { streams: [(); 2].map(|()| get!(cuStreamCreate(1))), copy, data });
        let _ = unsafe { (cuCtxSynchronize(), cuMemFree_v2(data)) };
    })?;
    let files = std::fs::read_dir(folder.path()).unwrap();
    let journal: String = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    Some(journal.split("\"kind\":\"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()).collect())
}

/// A test for each case, which must give exactly these kinds.
macro_rules! cases {
    ($($name:ident => [$($kind:literal),*], $case:expr;)*) => {$(
        #[test]
        fn $name() {
            if let Some(found) = kinds($case) {
                assert_eq!(found, BTreeSet::from([$($kind.to_owned()),*]));
            }
        }
    )*};
}

fn graph_with_a_free(bench: &Bench, is_ordered: bool) {
    let mut graph = Graph::new();
    let (node, address) = graph.allocate(&[], 4);
    let user = bench.copy.add_to(graph.0, &[node], address, bench.data);
    graph.free(&[if is_ordered { user } else { node }], address);
    (0..3).for_each(|_| assert_eq!(graph.launch(bench.streams[0]), CUDA_SUCCESS));
}

fn pool_memory_in_two_streams(bench: &Bench, orders_allocation: bool, orders_free: bool) {
    let address = get!(cuMemAllocAsync(4, bench.streams[0]));
    if orders_allocation {
        bench.order_by_event();
    }
    bench.copy.launch(bench.streams[1], address, bench.data);
    ok!(cuMemFreeAsync(address, bench.streams[usize::from(orders_free)]));
}

fn halves_of_rows(bench: &Bench, second_column: u64) {
    ok!(cuMemsetD2D8Async(bench.data, 8, 1, 4, 2, bench.streams[0]));
    ok!(cuMemsetD2D8Async(bench.data + second_column, 8, 2, 4, 2, bench.streams[1]));
}

cases! {
    nothing_orders_two_kernels => ["stream-race"], |bench| bench.hand_over(|| {});
    an_event_orders_them => [], |bench| bench.hand_over(|| bench.order_by_event());
    the_host_orders_them => [], |bench| bench.hand_over(|| ok!(cuStreamSynchronize(bench.streams[0])));
    a_query_that_succeeds_orders_them => [], |bench| {
        bench.hand_over(|| while unsafe { cuStreamQuery(bench.streams[0]) } != CUDA_SUCCESS {})
    };
    time_does_not_order_them => ["stream-race"], |bench| {
        bench.hand_over(|| std::thread::sleep(std::time::Duration::from_millis(50)))
    };
    a_wait_for_another_stream_does_not => ["stream-race"], |bench| {
        bench.hand_over(|| ok!(cuStreamSynchronize(bench.streams[1])))
    };
    a_value_orders_them => [], |bench| bench.hand_over(|| {
        ok!(cuStreamWaitValue32_v2(bench.streams[1], bench.data + 12, 1, 0));
        ok!(cuStreamWriteValue32_v2(bench.streams[0], bench.data + 12, 1, 0));
    });
    a_stream_that_was_destroyed_is_still_waited_for => [], |bench| bench.hand_over(|| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        ok!(cuStreamDestroy_v2(bench.streams[0]));
        ok!(cuCtxSynchronize());
    });
    the_legacy_stream_orders_blocking_ones => [], |bench| {
        let blocking = Bench { streams: [(); 2].map(|()| get!(cuStreamCreate(0))), ..*bench };
        blocking.hand_over(|| ok!(cuMemsetD8_v2(bench.data + 12, 0, 1)));
    };
    a_copy_to_the_host_overtakes_a_stream_that_does_not_block => ["stream-race"], |bench| {
        bench.copy.launch(bench.streams[0], bench.data + 4, bench.data);
        word(bench.data + 4);
    };
    interleaved_rows_do_not_meet => [], |bench| halves_of_rows(bench, 4);
    overlapping_rows_do => ["stream-race"], |bench| halves_of_rows(bench, 3);
    equal_memsets_do_not_race => [], |bench| {
        bench.streams.iter().for_each(|&stream| ok!(cuMemsetD8Async(bench.data, 1, 16, stream)))
    };
    a_free_node_follows_the_use => [], |bench| graph_with_a_free(bench, true);
    a_free_node_beside_the_use => ["stream-race"], |bench| graph_with_a_free(bench, false);
    pool_memory_is_handed_over => [], |bench| pool_memory_in_two_streams(bench, true, true);
    pool_memory_is_used_too_early => ["stream-race"], |bench| pool_memory_in_two_streams(bench, false, true);
    pool_memory_is_freed_too_early => ["stream-race"], |bench| pool_memory_in_two_streams(bench, true, false);
    pool_memory_is_used_after_its_free => ["use-after-free"], |bench| {
        let stale = get!(cuMemAllocAsync(4, bench.streams[0]));
        ok!(cuMemFreeAsync(stale, bench.streams[0]));
        let fresh = get!(cuMemAllocAsync(4, bench.streams[0]));
        bench.copy.launch(bench.streams[0], stale, bench.data);
        ok!(cuMemFreeAsync(fresh, bench.streams[0]));
    };
    pool_memory_is_overrun => ["out-of-bounds"], |bench| {
        let both = [(); 2].map(|()| get!(cuMemAllocAsync(512, bench.streams[0])));
        bench.copy.launch(bench.streams[0], both[0] + 512, bench.data);
        both.into_iter().for_each(|address| ok!(cuMemFreeAsync(address, bench.streams[0])));
    };
    a_copy_node_comes_after_the_free => ["use-after-free"], |bench| {
        let mut graph = Graph::new();
        let (node, address) = graph.allocate(&[], 4);
        let copy = graph.copy(&[], address, bench.data);
        ok!(cuGraphAddDependencies(graph.0, &graph.free(&[node], address), &copy, 1));
        assert_eq!(graph.run(), CUDA_SUCCESS);
    };
    unwritten_bytes_are_followed_through_a_copy => ["uninitialised"], |bench| {
        let unwritten = get!(cuMemAllocAsync(4, bench.streams[0]));
        ok!(cuMemcpyDtoDAsync_v2(bench.data, unwritten, 4, bench.streams[0]));
        ok!(cuMemFreeAsync(unwritten, bench.streams[0]));
        bench.copy.launch(bench.streams[0], bench.data + 4, bench.data);
    };
    the_body_of_a_conditional_node_is_in_order => [], |bench| {
        let mut graph = Graph::new();
        let (ctx, mut parameters) = (get!(cuCtxGetCurrent()), CUgraphNodeParams::default().r#type(CU_GRAPH_NODE_TYPE_CONDITIONAL));
        let handle = get!(cuGraphConditionalHandleCreate(graph.0, ctx, 1, 1));
        parameters.u.conditional = CUDA_CONDITIONAL_NODE_PARAMS::default().handle(handle).size(1).ctx(ctx);
        let before = graph.fill(&[], bench.data, 1);
        let node = get!(cuGraphAddNode(graph.0, &before, 1, &mut parameters));
        bench.copy.add_to(unsafe { *parameters.u.conditional.phGraph_out }, &[], bench.data + 4, bench.data);
        graph.copy(&[node], bench.data, bench.data + 4);
        assert_eq!(graph.run(), CUDA_SUCCESS);
    };
    mistakes_that_do_no_harm_are_warnings => ["failed-call", "leak", "undocumented"], |bench| {
        allocate(100);
        gives!(CUDA_ERROR_INVALID_VALUE, cuGraphAddEmptyNode(null_mut(), CUgraph::NULL, null(), 0));
        ok!(cuMemcpyDtoD_v2(bench.data + 2, bench.data, 8));
    };
}
