"""Stream capture in depth: what each call does to a capture, modes, events, dependencies and captured work."""

import ctypes as C
import threading

import numpy as np
from driver import Array2D, PoolProps, alloc, call, i32, load, make, start, status, try_launch, u64
from probes.graph_memory import add_empty, allocating
from probes.graph_rules import Callback, address_of, listed, zeros
from probes.graphs import INCREMENT, instantiate, new_graph, node_types, run, words
from registry import add, probe

GLOBAL, THREAD_LOCAL, RELAXED = range(3)
PER_THREAD = 2
NOTHING = Callback(lambda _: None)


def begin(mode=GLOBAL, flags=1):
    stream = make("cuStreamCreate", flags)
    call("cuStreamBeginCapture_v2", stream, mode)
    return stream


def end(stream):
    result = status("cuStreamEndCapture", stream, graph := u64(1))
    return f"{result} {node_types(graph.value) if graph.value > 1 else graph.value}"


def state(stream):
    result = status("cuStreamIsCapturing", stream, value := i32(9))
    return value.value if result == "SUCCESS" else result


def join(stream, source):
    call("cuEventRecord", event := make("cuEventCreate", 0), source)
    return status("cuStreamWaitEvent", stream, event, 0)


def elsewhere(action):
    def body():
        call("cuCtxSetCurrent", context)
        results.append(action())

    context, results = make("cuCtxGetCurrent"), []
    thread = threading.Thread(target=body)
    thread.start()
    thread.join()
    return results[0]


def calls():
    """Calls to try during a capture. Each entry prepares one, which then takes the capturing stream."""
    data, host, pinned = zeros(), np.zeros(1 << 14, np.uint8), make("cuMemAllocHost_v2", 64)
    other, event, (_, kernel) = make("cuStreamCreate", 1), make("cuEventCreate", 0), load(INCREMENT)
    call("cuEventRecord", event, other)
    call("cuCtxSynchronize")
    pool = make("cuDeviceGetDefaultMemPool", 0)

    def plain(name, *args):
        return lambda: lambda stream: status(name, *(stream if arg is ... else arg for arg in args))

    def on(create, name, *args):
        def prepare():
            thing = create()
            return lambda stream: status(name, thing, *(stream if arg is ... else arg for arg in args))

        return prepare

    return {
        "cuMemAlloc": plain("cuMemAlloc_v2", u64(), 16),
        "cuMemAllocPitch": plain("cuMemAllocPitch_v2", u64(), u64(), 16, 2, 4),
        "cuMemAllocManaged": plain("cuMemAllocManaged", u64(), 16, 1),
        "cuMemAllocHost": plain("cuMemAllocHost_v2", u64(), 16),
        "cuMemFree": on(lambda: alloc(16), "cuMemFree_v2"),
        "cuMemFreeHost": on(lambda: make("cuMemAllocHost_v2", 16), "cuMemFreeHost"),
        "cuArrayCreate": plain("cuArrayCreate_v2", u64(), Array2D(4, 4, 1, 1)),
        "cuMemGetInfo": plain("cuMemGetInfo_v2", u64(), u64()),
        "cuMemcpyHtoD": plain("cuMemcpyHtoD_v2", data, host, 16),
        "cuMemcpyDtoH": plain("cuMemcpyDtoH_v2", host, data, 16),
        "cuMemsetD8": plain("cuMemsetD8_v2", data, 0, 16),
        "cuCtxSynchronize": plain("cuCtxSynchronize"),
        "cuModuleLoadData": lambda: (
            lambda _: status("cuModuleLoadData", u64(), ".version 8.0\n.target sm_90\n.address_size 64\n")
        ),
        "cuModuleUnload": on(lambda: load(INCREMENT)[0], "cuModuleUnload"),
        "cuStreamCreate": plain("cuStreamCreate", u64(), 0),
        "synchronize another stream": plain("cuStreamSynchronize", other),
        "query another stream": plain("cuStreamQuery", other),
        "synchronize the default stream": plain("cuStreamSynchronize", 0),
        "query an older event": plain("cuEventQuery", event),
        "synchronize an older event": plain("cuEventSynchronize", event),
        "wait for an older event": plain("cuStreamWaitEvent", ..., event, 0),
        "wait for it as external": plain("cuStreamWaitEvent", ..., event, 1),
        "wait for an unrecorded event": plain("cuStreamWaitEvent", ..., make("cuEventCreate", 0), 0),
        "record as external": on(lambda: make("cuEventCreate", 0), "cuEventRecordWithFlags", ..., 1),
        "launch in the default stream": lambda: lambda _: try_launch(kernel, 1, 4, data, 1),
        "launch a bad grid": lambda: lambda stream: try_launch(kernel, 0, 4, data, 1, stream=stream),
        "copy from pageable memory": plain("cuMemcpyHtoDAsync_v2", data, host, 16, ...),
        "copy to pageable memory": plain("cuMemcpyDtoHAsync_v2", host, data, 16, ...),
        "copy from pinned memory": plain("cuMemcpyHtoDAsync_v2", data, pinned, 16, ...),
        "copy nothing": plain("cuMemcpyDtoDAsync_v2", data, data + 64, 0, ...),
        "copy from null": plain("cuMemcpyDtoDAsync_v2", data, 0, 16, ...),
        "set nothing": plain("cuMemsetD8Async", data, 0, 0, ...),
        "host function": plain("cuLaunchHostFunc", ..., address_of(NOTHING), 0),
        "callback": plain("cuStreamAddCallback", ..., address_of(NOTHING), 0, 0),
        "write a value": plain("cuStreamWriteValue32_v2", ..., data, 1, 0),
        "prefetch": on(lambda: make("cuMemAllocManaged", 16, 1), "cuMemPrefetchAsync", 16, 0, ...),
        "stream flags": plain("cuStreamGetFlags", ..., i32()),
        "launch a graph": on(lambda: instantiate(new_graph()), "cuGraphLaunch", ...),
        "launch a graph elsewhere": on(lambda: instantiate(allocating(free=True)[0]), "cuGraphLaunch", other),
        "upload a graph": on(lambda: instantiate(new_graph()), "cuGraphUpload", ...),
        "instantiate": plain("cuGraphInstantiateWithFlags", u64(), new_graph(), 0),
        "allocate in another stream": plain("cuMemAllocAsync", u64(), 16, other),
        "free in another stream": on(lambda: make("cuMemAllocAsync", 16, other), "cuMemFreeAsync", other),
        "cuMemPoolCreate": plain("cuMemPoolCreate", u64(), PoolProps(allocType=1, locationType=1)),
        "cuMemPoolTrimTo": plain("cuMemPoolTrimTo", pool, 0),
        "cuDeviceGraphMemTrim": plain("cuDeviceGraphMemTrim", 0),
    }


def during(rng, mode, flags, threaded):
    start()
    for label, prepare in calls().items():
        attempt, stream = prepare(), begin(mode, flags)
        result = elsewhere(lambda attempt=attempt, stream=stream: attempt(stream)) if threaded else attempt(stream)
        yield label, f"{result}, then end: {end(stream)}"


add("during.global", during, GLOBAL, 1, False, context=False)
add("during.relaxed", during, RELAXED, 1, False, context=False)
add("during.relaxed_blocking_stream", during, RELAXED, 0, False, context=False)
add("during.global_from_another_thread", during, GLOBAL, 1, True, context=False)
add("during.thread_local_from_another_thread", during, THREAD_LOCAL, 1, True, context=False)


@probe(context=False)
def modes(rng):
    def allocate(mode):
        call("cuThreadExchangeStreamCaptureMode", old := i32(mode))
        result = status("cuMemAlloc_v2", u64(), 16)
        call("cuThreadExchangeStreamCaptureMode", old)
        return result

    start()
    for mode in range(3):
        for own in range(3):
            stream = begin(mode)
            yield f"capture {mode}, thread {own}", f"{allocate(own)}, {end(stream)}"
            stream = begin(mode)
            yield f"capture {mode}, other thread {own}", f"{elsewhere(lambda own=own: allocate(own))}, {end(stream)}"
        stream = begin(mode)
        yield f"end {mode} from another thread", f"{elsewhere(lambda s=stream: end(s))}, {state(stream)}, {end(stream)}"
    yield "mode 3", status("cuStreamBeginCapture_v2", make("cuStreamCreate", 1), 3)
    yield "thread mode 3", status("cuThreadExchangeStreamCaptureMode", i32(3))
    yield "per-thread stream", f"{status('cuStreamBeginCapture_v2', PER_THREAD, 0)}, {state(0)}, {end(PER_THREAD)}"
    yield "end into null", f"{status('cuStreamEndCapture', stream := begin(), None)}, {state(stream)}"


@probe(context=False)
def events(rng):
    start()
    data, event, fresh = zeros(), make("cuEventCreate", 0), lambda: make("cuStreamCreate", 1)
    for label, attempt in {
        "query": lambda: status("cuEventQuery", event),
        "synchronize": lambda: status("cuEventSynchronize", event),
        "elapsed": lambda: status("cuEventElapsedTime", C.c_float(), event, event),
        "the default stream waits": lambda: status("cuStreamWaitEvent", 0, event, 0),
        "a stream waits": lambda: status("cuStreamWaitEvent", fresh(), event, 0),
        "a stream waits as external": lambda: status("cuStreamWaitEvent", fresh(), event, 1),
    }.items():
        call("cuEventRecord", event, stream := begin(RELAXED))
        yield f"{label} during", f"{attempt()}, {end(stream)}"
        call("cuEventRecord", event, stream := begin(RELAXED))
        yield f"{label} after", f"{end(stream)}, {attempt()}"
    yield "record it again", f"{status('cuEventRecord', event, 0)}, {status('cuEventSynchronize', event)}"
    yield "record as external outside a capture", status("cuEventRecordWithFlags", event, fresh(), 1)
    yield "wait as external outside a capture", status("cuStreamWaitEvent", fresh(), event, 1)
    first, second = begin(RELAXED), begin(RELAXED)
    yield "merge", f"{join(first, second)}, {end(first)}, {end(second)}"
    main, side = begin(RELAXED), fresh()
    join(side, main)
    yield "end on the side", f"{end(side)}, {state(main)}, {state(side)}, {end(main)}, {state(side)}"
    main, side = begin(RELAXED), fresh()
    join(side, main)
    yield "begin on the side", f"{status('cuStreamBeginCapture_v2', side, 2)}, {end(main)}"
    main, side = begin(RELAXED), fresh()
    call("cuMemsetD8Async", data, 0, 4, main)
    join(side, main)
    yield "an idle side stream", f"{end(main)}, {state(side)}"
    main = begin(RELAXED)
    status("cuStreamQuery", main)
    results = [state(main), status("cuMemsetD8Async", data, 0, 4, main), status("cuEventRecord", event, main)]
    results += [status("cuStreamSynchronize", main), status("cuStreamBeginCapture_v2", main, 2)]
    results += [status("cuStreamGetCaptureInfo_v2", main, info := i32(), None, None, None, None), info.value]
    yield "once invalid", f"{results}, {end(main)}, {state(main)}"
    main = begin(RELAXED, 0)
    yield "is the default stream capturing", f"{state(0)}, {end(main)}"
    yield "destroy while capturing", f"{status('cuStreamDestroy_v2', begin())}, {status('cuMemAlloc_v2', u64(), 16)}"


@probe(context=False)
def dependencies(rng):
    def info():
        call("cuStreamGetCaptureInfo_v2", main, i32(), u64(), graph := u64(), pointer := u64(), count := u64())
        return graph.value, list((u64 * count.value).from_address(pointer.value or 8))

    def nodes():
        call("cuGraphGetNodes", graph, array := np.zeros(16, np.uint64), count := u64(16))
        return array[: count.value].tolist()

    def tail():
        return str([nodes().index(node) for node in info()[1]])

    def work(stream):
        call("cuMemsetD8Async", data, 0, 4, stream)

    start()
    data, main, side = zeros(), begin(RELAXED), make("cuStreamCreate", 1)
    graph = info()[0]
    yield "at first", tail()
    work(main), join(side, main), work(side), join(main, side)
    yield "after a fork and a join", tail()
    join(main, side)
    yield "joined twice", tail()
    work(main), work(side), join(main, side), work(main)
    yield "edges", listed("cuGraphGetEdges", graph, nodes(), 8, 2)
    extra = add_empty(graph)
    yield "add", f"{status('cuStreamUpdateCaptureDependencies', main, u64(extra), 1, 0)}, {tail()}"
    yield "add again", f"{status('cuStreamUpdateCaptureDependencies', main, u64(extra), 1, 0)}, {tail()}"
    yield "a foreign node", status("cuStreamUpdateCaptureDependencies", main, u64(add_empty(new_graph())), 1, 0)
    yield "flags 2", status("cuStreamUpdateCaptureDependencies", main, u64(extra), 1, 2)
    yield "set", f"{status('cuStreamUpdateCaptureDependencies', main, u64(extra), 1, 1)}, {tail()}"
    yield "instantiate meanwhile", status("cuGraphInstantiateWithFlags", u64(), graph, 0)
    yield "clone meanwhile", status("cuGraphClone", u64(), graph)
    yield "end", end(main)
    yield "not capturing", status("cuStreamUpdateCaptureDependencies", main, None, 0, 1)
    graph = info()[0] if (main := begin(RELAXED)) else 0
    add_empty(graph)
    yield "a loose node added by hand", end(main)
    graph = new_graph()
    first, _ = add_empty(graph), add_empty(graph)
    yield "into a graph", status("cuStreamBeginCaptureToGraph", main, graph, u64(first), None, 1, 2)
    yield "into it twice", status("cuStreamBeginCaptureToGraph", side, graph, None, None, 0, 2)
    work(main)
    yield "its end", f"{status('cuStreamEndCapture', main, back := u64())}, {back.value == graph}"
    status("cuStreamEndCapture", side, u64())
    yield "its edges", listed("cuGraphGetEdges", graph, nodes(), 2, 2)
    graph = info()[0] if (main := begin(RELAXED)) else 0
    yield "destroy the graph meanwhile", status("cuGraphDestroy", graph)


@probe
def captured_copies_read_at_launch(rng):
    data, source, target = zeros(), np.uint32([1] * 4), np.zeros(4, np.uint32)
    stream = begin(RELAXED)
    call("cuMemcpyHtoDAsync_v2", data, source, 16, stream)
    call("cuMemcpyDtoHAsync_v2", target, data, 16, stream)
    call("cuStreamEndCapture", stream, graph := u64())
    executable = instantiate(graph.value)
    source[:] = 2
    yield "launch", f"{run(executable)}, {words(data)}, {target.tolist()}"
