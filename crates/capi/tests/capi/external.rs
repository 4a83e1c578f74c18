//! External memory and semaphores, in files that the test can read and write too.

use std::fs::File;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::FileExt;

use crate::support::*;

fn file_of(size: u64) -> File {
    let file = tempfile::tempfile().unwrap();
    file.set_len(size).unwrap();
    file
}

fn value(file: &File) -> u64 {
    let mut bytes = [0; 8];
    file.read_exact_at(&mut bytes, 0).unwrap();
    u64::from_ne_bytes(bytes)
}

fn semaphore(file: &File, kind: CUexternalSemaphoreHandleType) -> CUexternalSemaphore {
    let mut description = CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC::default().r#type(kind);
    description.handle.fd = file.try_clone().unwrap().into_raw_fd();
    get!(cuImportExternalSemaphore(&description))
}

fn timeline(file: &File) -> CUexternalSemaphore {
    semaphore(file, CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD)
}

fn signal(semaphore: CUexternalSemaphore, value: u64, stream: CUstream) {
    let mut parameters = CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS::default();
    parameters.params.fence.value = value;
    ok!(cuSignalExternalSemaphoresAsync(&semaphore, &parameters, 1, stream));
}

fn wait(semaphore: CUexternalSemaphore, value: u64, stream: CUstream) {
    let mut parameters = CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS::default();
    parameters.params.fence.value = value;
    ok!(cuWaitExternalSemaphoresAsync(&semaphore, &parameters, 1, stream));
}

#[test]
fn buffers_and_arrays_are_the_file_s_bytes() {
    let (_machine, file) = (Machine::new(), file_of(4096));
    let mut description =
        CUDA_EXTERNAL_MEMORY_HANDLE_DESC::default().r#type(CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD).size(4096);
    description.handle.fd = file.try_clone().unwrap().into_raw_fd();
    let memory = get!(cuImportExternalMemory(&description));
    let buffer = get!(cuExternalMemoryGetMappedBuffer(memory, &CUDA_EXTERNAL_MEMORY_BUFFER_DESC::default().size(8)));
    assert_eq!((Kernel::store().run(buffer, 42), value(&file)), (CUDA_SUCCESS, 42));

    let shape = CUDA_ARRAY3D_DESCRIPTOR::default().Width(4).Format(CU_AD_FORMAT_UNSIGNED_INT32).NumChannels(1);
    let placed = CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC::default().offset(256).arrayDesc(shape).numLevels(1);
    let level = get!(cuMipmappedArrayGetLevel(get!(cuExternalMemoryGetMappedMipmappedArray(memory, &placed)), 0));
    file.write_all_at(&[7], 256 + 12).unwrap();
    let mut texels = [1u32; 4];
    ok!(cuMemcpyAtoH_v2(texels.as_mut_ptr().cast(), level, 0, 16));
    assert_eq!(texels, [0, 0, 0, 7]);
}

#[test]
fn a_timeline_holds_a_stream_until_the_other_side_gets_there() {
    let (_machine, file) = (Machine::new(), file_of(8));
    let (semaphore, stream) = (timeline(&file), get!(cuStreamCreate(0)));
    wait(semaphore, 2, stream);
    signal(semaphore, 5, stream);
    signal(semaphore, 4, stream);
    file.write_all_at(&[1], 0).unwrap();
    gives!(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
    file.write_all_at(&[3], 0).unwrap();
    ok!(cuStreamSynchronize(stream));
    assert_eq!(value(&file), 5);
}

#[test]
fn a_binary_semaphore_orders_two_streams_for_the_checker_too() {
    let kinds = findings_of(|| {
        let (_machine, file) = (Machine::new(), file_of(8));
        let [ours, theirs] = [0; 2].map(|_| semaphore(&file, CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD));
        let ([first, second], number) = ([0; 2].map(|_| get!(cuStreamCreate(0))), allocate(4));
        wait(theirs, 0, second);
        ok!(cuMemsetD32Async(number, 2, 1, second));
        ok!(cuMemsetD32Async(number, 1, 1, first));
        signal(ours, 0, first);
        assert_eq!((word(number), value(&file)), (2, 0));
        ok!(cuMemFree_v2(number));
    });
    assert!(kinds.as_ref().is_none_or(Vec::is_empty), "{kinds:?}");
}

#[test]
fn a_captured_signal_is_a_node_that_can_be_read_and_changed() {
    let (_machine, file) = (Machine::new(), file_of(8));
    let (semaphore, stream, mut graph) =
        (timeline(&file), get!(cuStreamCreate(0)), Graph(CUgraph::NULL, CUgraphExec::NULL));
    ok!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    signal(semaphore, 5, stream);
    ok!(cuStreamEndCapture(stream, &mut graph.0));
    assert_eq!((value(&file), graph.run(), value(&file)), (0, CUDA_SUCCESS, 5));

    let (mut node, mut parameters) = (CUgraphNode::NULL, CUDA_EXT_SEM_SIGNAL_NODE_PARAMS::default());
    ok!(cuGraphGetNodes(graph.0, &mut node, &mut 1));
    gives!(CUDA_ERROR_INVALID_VALUE, cuGraphExternalSemaphoresWaitNodeGetParams(node, &mut Default::default()));
    ok!(cuGraphExternalSemaphoresSignalNodeGetParams(node, &mut parameters));
    let mut changed = [unsafe { *parameters.paramsArray }];
    changed[0].params.fence.value += 1;
    ok!(cuGraphExecExternalSemaphoresSignalNodeSetParams(graph.1, node, &parameters.paramsArray(&changed)));
    assert_eq!((graph.run(), value(&file)), (CUDA_SUCCESS, 6));
}
