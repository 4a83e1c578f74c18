//! What the recorded probes cannot show of graphs: progress, lifetimes and limits.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use crate::support::*;

#[test]
fn branches_that_wait_for_each_other_make_progress() {
    let _machine = Machine::new();
    let (mut graph, flags) = (Graph::new(), [(); 8].map(|()| Flag::new()));
    let (spin, store) = (Kernel::spin(), Kernel::store());
    // Each branch waits for the one that was added after it.
    for pair in flags.windows(2) {
        store.add_to(graph.0, &[spin.add_to(graph.0, &[], pair[1].address(), 0)], pair[0].address(), 5);
    }
    store.add_to(graph.0, &[], flags[7].address(), 5);
    assert_eq!((graph.run(), flags[0].value()), (CUDA_SUCCESS, 5));
}

#[test]
fn launches_of_one_instance_take_turns_and_keep_their_parameters() {
    let _machine = Machine::new();
    let (mut graph, gate, counter) = (Graph::new(), Flag::new(), upload(&[0; 4]));
    let append =
        Kernel::new(".reg .b32 digit; cvt.u32.u64 digit, b; ld.u32 v, [a]; mad.lo.u32 v, v, 10, digit; st.u32 [a], v;");
    append.add_to(graph.0, &[], counter, 1);
    let streams = [get!(cuStreamCreate(1)), get!(cuStreamCreate(1))];
    Kernel::spin().launch(streams[0], gate.address(), 0);
    assert_eq!(graph.launch(streams[0]), CUDA_SUCCESS);
    let other = Graph::new();
    append.add_to(other.0, &[], counter, 2);
    ok!(cuGraphExecUpdate_v2(graph.1, other.0, &mut Default::default()));
    assert_eq!(graph.launch(streams[1]), CUDA_SUCCESS);
    drop(graph);
    gate.raise();
    ok!(cuStreamSynchronize(streams[1]));
    assert_eq!(word(counter), 12);
}

#[test]
fn event_nodes_order_a_graph_with_other_streams() {
    let _machine = Machine::new();
    let ([before, after], gate) = ([(); 2].map(|()| get!(cuEventCreate(0))), Flag::new());
    let ([producer, own, consumer], data) = ([(); 3].map(|()| get!(cuStreamCreate(1))), upload(&[0; 12]));
    let mut graph = Graph::new();
    let copy = graph.copy(&[get!(cuGraphAddEventWaitNode(graph.0, null(), 0, before))], data + 4, data);
    let _: CUgraphNode = get!(cuGraphAddEventRecordNode(graph.0, &copy, 1, after));
    Kernel::spin().launch(producer, gate.address(), 0);
    ok!(cuMemsetD32Async(data, 6, 1, producer));
    ok!(cuEventRecord(before, producer));
    assert_eq!(graph.launch(own), CUDA_SUCCESS);
    ok!(cuStreamWaitEvent(consumer, after, 0));
    ok!(cuMemcpyDtoDAsync_v2(data + 8, data + 4, 4, consumer));
    gives!(CUDA_ERROR_NOT_READY, cuEventQuery(after));
    gate.raise();
    ok!(cuStreamSynchronize(consumer));
    assert_eq!(word(data + 8), 6);
}

#[test]
fn a_captured_copy_can_be_read_back_and_set_again() {
    let _machine = Machine::new();
    let (stream, data, mut host) = (get!(cuStreamCreate(1)), upload(&[1, 2, 3, 4, 5, 6, 7, 8]), [0u8; 4]);
    let mut graph = Graph(CUgraph::NULL, CUgraphExec::NULL);
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    ok!(cuMemcpyDtoHAsync_v2(host.as_mut_ptr().cast(), data, 4, stream));
    ok!(cuStreamEndCapture(stream, &mut graph.0));
    let (mut node, mut copy) = (CUgraphNode::NULL, CUDA_MEMCPY3D::default());
    ok!(cuGraphGetNodes(graph.0, &mut node, &mut 1));
    ok!(cuGraphMemcpyNodeGetParams(node, &mut copy));
    assert_eq!((copy.srcDevice, copy.dstMemoryType, copy.WidthInBytes), (data, CU_MEMORYTYPE_HOST, 4));
    ok!(cuGraphMemcpyNodeSetParams(node, &copy.srcDevice(data + 4)));
    assert_eq!((graph.run(), host), (CUDA_SUCCESS, [5, 6, 7, 8]));
}

#[test]
fn nesting_has_a_limit_and_no_loops() {
    let _machine = Machine::new();
    let move_into = |parent, child| {
        let mut parameters = CUgraphNodeParams::default().r#type(CU_GRAPH_NODE_TYPE_GRAPH);
        parameters.u.graph =
            CUDA_CHILD_GRAPH_NODE_PARAMS { graph: child, ownership: CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE };
        unsafe { cuGraphAddNode(&mut CUgraphNode::default(), parent, null(), 0, &mut parameters) }
    };
    let (mut top, result) = (Graph::new(), allocate(4));
    let levels: Vec<_> = (1..100).map(|_| Graph::new()).collect();
    let deepest =
        levels.iter().fold(top.0, |parent, child| (assert_eq!(move_into(parent, child.0), CUDA_SUCCESS), child.0).1);
    assert_eq!([move_into(deepest, Graph::new().0), move_into(levels[3].0, top.0)], [CUDA_ERROR_INVALID_VALUE; 2]);
    gives!(CUDA_ERROR_INVALID_VALUE, cuGraphAddChildGraphNode(&mut CUgraphNode::default(), top.0, null(), 0, top.0));
    levels[98].fill(&[], result, 3);
    assert_eq!((top.run(), word(result)), (CUDA_SUCCESS, 3));
    drop(top);
    gives!(CUDA_ERROR_INVALID_VALUE, cuGraphGetNodes(deepest, null_mut(), &mut 0));
}

#[test]
fn a_graph_whose_context_is_gone_does_not_launch() {
    let machine = Machine::new();
    machine.select(1);
    let mut graph = Graph::new();
    Kernel::store().add_to(graph.0, &[], allocate(4), 1);
    machine.select(0);
    assert_eq!(graph.run(), CUDA_SUCCESS);
    ok!(cuCtxDestroy_v2(machine.contexts[1]));
    assert_eq!(graph.launch(CUstream::NULL), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

#[test]
fn a_stream_waits_for_a_value_that_another_writes() {
    let _machine = Machine::new();
    let ([waiter, writer], data) = ([(); 2].map(|()| get!(cuStreamCreate(1))), upload(&[0; 24]));
    ok!(cuStreamWaitValue64_v2(waiter, data, 1 << 40, CU_STREAM_WAIT_VALUE_GEQ.0));
    ok!(cuMemcpyDtoDAsync_v2(data + 16, data + 8, 4, waiter));
    ok!(cuStreamWriteValue64_v2(writer, data, 5, 0));
    ok!(cuStreamSynchronize(writer));
    gives!(CUDA_ERROR_NOT_READY, cuStreamQuery(waiter));
    ok!(cuStreamWriteValue32_v2(writer, data + 8, 77, 0));
    ok!(cuStreamWriteValue64_v2(writer, data, 1 << 41, 0));
    ok!(cuStreamSynchronize(waiter));
    assert_eq!(word(data + 16), 77);
}

#[test]
fn dot_names_every_node_and_edge() {
    let _machine = Machine::new();
    let (graph, file) = (Graph::new(), tempfile::NamedTempFile::new().unwrap());
    let (node, address) = graph.allocate(&[], 1234);
    graph.free(&[Kernel::store().add_to(graph.0, &[node], address, 0)], address);
    let path = CString::new(file.path().to_str().unwrap()).unwrap();
    ok!(cuGraphDebugDotPrint(graph.0, path.as_ptr(), CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE.0));
    let dot = std::fs::read_to_string(file).unwrap();
    assert!(["MEM_ALLOC\nbytesize 1234", "\nkernel\n", "MEM_FREE"].iter().all(|part| dot.contains(part)), "{dot}");
    assert_eq!(dot.matches(" -> ").count(), 2);
}
