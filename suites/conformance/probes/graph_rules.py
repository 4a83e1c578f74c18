"""Graphs without memory nodes: queries, edge data, parameters, updates, conditional nodes and user objects."""

import ctypes as C
import time

import numpy as np
from driver import (
    DEVICE,
    HOST,
    Copy3D,
    KernelNode,
    MemsetNode,
    alloc,
    call,
    get,
    i32,
    load,
    make,
    second_context,
    status,
    struct,
    u32,
    u64,
    upload,
)
from probes.graph_memory import Instantiation, add_empty, node_params, outcome, try_add, try_alloc, update
from probes.graphs import (
    INCREMENT,
    add_copy,
    add_fill,
    add_kernel,
    after,
    alloc_params,
    instantiate,
    kernel_params,
    new_graph,
    run,
    try_instantiate,
    words,
)
from registry import probe

Callback = C.CFUNCTYPE(None, C.c_void_p)
Conditional = struct(handle=u64, type=i32, size=u32, bodies=u64, context=u64)
IF, WHILE, SWITCH = range(3)
COUNT_DOWN = """
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry probe(.param .u64 counter, .param .u64 handle) {
  .reg .b32 v, t; .reg .b64 p, h; .reg .pred q;
  mov.u32 t, %tid.x; setp.ne.u32 q, t, 0; @q ret;
  ld.param.u64 p, [counter]; ld.param.u64 h, [handle];
  ld.global.u32 v, [p]; max.u32 v, v, 1; sub.u32 v, v, 1; st.global.u32 [p], v;
  { .param .b64 a; .param .b32 b; st.param.b64 [a], h; st.param.b32 [b], v; call.uni cudaGraphSetConditional, (a, b); }
  ret;
}"""


def address_of(callback):
    return C.cast(callback, C.c_void_p).value


def zeros():
    return upload(np.zeros(256, np.uint32))


def listed(name, handle, nodes, room, lists=1):
    """A query's status and count, and the places in `nodes` of what it wrote."""
    arrays, count = [np.full(max(room, 1), 1, np.uint64) for _ in range(lists)], u64(room)
    result = status(name, handle, *arrays, count)
    places = [[nodes.index(node) if node in nodes else f"={node}" for node in array.tolist()] for array in arrays]
    return f"{result}, {count.value}, {places}"


@probe
def queries(rng):
    graph = new_graph()
    nodes = [add_empty(graph) for _ in range(3)]
    nodes.append(add_empty(graph, nodes[2], nodes[0]))
    nodes.append(add_empty(graph, nodes[3], nodes[0]))
    call("cuGraphAddDependencies", graph, u64(nodes[1]), u64(nodes[3]), 1)
    call("cuGraphAddDependencies", graph, u64(nodes[0]), u64(nodes[1]), 1)
    for room in (0, 2, 7):
        yield f"nodes, room for {room}", listed("cuGraphGetNodes", graph, nodes, room)
        yield f"roots, room for {room}", listed("cuGraphGetRootNodes", graph, nodes, room)
        yield f"edges, room for {room}", listed("cuGraphGetEdges", graph, nodes, room, 2)
        yield f"dependencies, room for {room}", listed("cuGraphNodeGetDependencies", nodes[3], nodes, room)
        yield f"dependents, room for {room}", listed("cuGraphNodeGetDependentNodes", nodes[0], nodes, room)
    yield "no count", status("cuGraphGetNodes", graph, None, None)
    yield "edges with one list", status("cuGraphGetEdges", graph, np.zeros(9, np.uint64), None, u64(9))
    clone = make("cuGraphClone", graph)
    copies = [make("cuGraphNodeFindInClone", node, clone) for node in nodes]
    yield "clone's edges", listed("cuGraphGetEdges", clone, copies, 7, 2)
    yield "find a newer node", status("cuGraphNodeFindInClone", u64(), add_empty(graph), clone)
    yield "find in a clone's clone", status("cuGraphNodeFindInClone", u64(), nodes[0], make("cuGraphClone", clone))
    yield "find in the original", status("cuGraphNodeFindInClone", u64(), nodes[0], graph)
    call("cuGraphDestroyNode", copies[1])
    yield "find a destroyed copy", status("cuGraphNodeFindInClone", u64(), nodes[1], clone)
    copies[1] = add_empty(clone)
    yield "nodes after a destroy and an add", listed("cuGraphGetNodes", clone, copies, 5)
    yield "remove a missing edge", status("cuGraphRemoveDependencies", graph, u64(nodes[4]), u64(nodes[0]), 1)
    sources, targets = (u64 * 2)(nodes[1], nodes[0]), (u64 * 2)(nodes[2], nodes[3])
    yield "a good and a repeated edge", status("cuGraphAddDependencies", graph, sources, targets, 2)
    yield "what that left", listed("cuGraphNodeGetDependencies", nodes[2], nodes, 2)
    yield "no edges", status("cuGraphAddDependencies", graph, None, None, 0)
    yield "create with flags", status("cuGraphCreate", u64(), 1)
    yield (
        "null handles",
        str([status(name, 0) for name in ("cuGraphDestroy", "cuGraphExecDestroy", "cuGraphDestroyNode")]),
    )
    yield "launch null", status("cuGraphLaunch", 0, 0)
    yield "DOT to a missing folder", status("cuGraphDebugDotPrint", graph, "/missing/folder/graph.dot", 0)


@probe
def order_of_roots(rng):
    for label, edges in {"none": [], "one join": [(1, 4), (3, 4), (0, 4)], "pairs": [(2, 3), (0, 4)]}.items():
        graph = new_graph()
        nodes = [add_empty(graph) for _ in range(5)]
        for source, target in edges:
            call("cuGraphAddDependencies", graph, u64(nodes[source]), u64(nodes[target]), 1)
        yield label, listed("cuGraphGetRootNodes", graph, nodes, 5)
        nodes.append(add_empty(graph, nodes[2], nodes[1]))
        yield f"{label}, and a node after two", listed("cuGraphGetRootNodes", graph, nodes, 5)


@probe
def edge_data(rng):
    (_, kernel), data = load(INCREMENT), zeros()
    for kinds in ("kk", "ke", "ek"):
        for fields in [
            (0, 0, 1),
            (1, 0, 1),
            (2, 0, 1),
            (1, 0, 0),
            (2, 0, 0),
            (3, 0, 1),
            (0, 1, 0),
            (0, 0, 2),
            (0, 0, 0, 1),
        ]:
            graph = new_graph()
            a, b = (add_kernel(graph, kernel, data, 1) if kind == "k" else add_empty(graph) for kind in kinds)
            edge = (C.c_uint8 * 8)(*fields)
            yield f"{kinds} {fields}", status("cuGraphAddDependencies_v2", graph, u64(a), u64(b), edge, 1)
    graph, edge = new_graph(), (C.c_uint8 * 8)(1, 0, 1)
    a, b = add_kernel(graph, kernel, data, 1), add_kernel(graph, kernel, data, 1)
    call("cuGraphAddDependencies_v2", graph, u64(a), u64(b), edge, 1)
    yield "count without data", status("cuGraphGetEdges_v2", graph, None, None, None, u64())
    yield "list without data", status("cuGraphGetEdges_v2", graph, u64(), u64(), None, u64(1))
    yield "old query", status("cuGraphNodeGetDependencies", b, u64(), u64(1))
    yield "data alone", status("cuGraphNodeGetDependencies_v2", b, None, u64(), u64(1))
    yield "with data", f"{status('cuGraphNodeGetDependencies_v2', b, u64(), back := u64(), u64(1))}, {back.value:#x}"
    yield "a second, plain edge", status("cuGraphAddDependencies", graph, u64(a), u64(b), 1)
    yield "remove without data", status("cuGraphRemoveDependencies", graph, u64(a), u64(b), 1)
    yield "remove with data", status("cuGraphRemoveDependencies_v2", graph, u64(a), u64(b), edge, 1)


@probe
def node_parameters(rng):
    graph, context, data, (_, kernel) = new_graph(), make("cuCtxGetCurrent"), zeros(), load(INCREMENT)
    for fields in [(0, 1, 3, 4, 1), (0, 1, 4, 0, 1), (0, 1, 4, 4, 0), (0, 256, 1, 4, 1), (8, 1, 4, 4, 2), (18, 1, 4, 4, 2),
                   (0, 1, 4, 257, 1), (0, 1, 4, 4, 2), (1, 1, 4, 4, 1), (0, 1 << 16, 2, 4, 1)]:  # fmt: skip
        yield (
            f"memset {fields}",
            status("cuGraphAddMemsetNode", u64(), graph, None, 0, MemsetNode(data, *fields), context),
        )
    for label, target, owner in [("null", 0, context), ("misaligned", data + 1, context), ("no context", data, 0)]:
        fill = MemsetNode(target, 0, 1, 4, 4, 1)
        yield f"memset, {label}", status("cuGraphAddMemsetNode", u64(), graph, None, 0, fill, owner)
    host = np.zeros(16, np.uint8)
    for label, fields, owner in [
        ("plain", {}, context),
        ("no context", {}, 0),
        ("no width", {"WidthInBytes": 0}, context),
        ("no depth", {"Depth": 0}, context),
        ("too wide", {"WidthInBytes": 1 << 24}, context),
        ("pageable", {"srcMemoryType": HOST, "srcHost": host.ctypes.data}, context),
    ]:
        plain = {"srcMemoryType": DEVICE, "srcDevice": data, "dstMemoryType": DEVICE, "dstDevice": data + 64}
        copy = Copy3D(**plain | {"WidthInBytes": 16, "Height": 1, "Depth": 1} | fields)
        yield f"copy, {label}", status("cuGraphAddMemcpyNode", u64(), graph, None, 0, copy, owner)
    for label, name, value in [("no function", "func", 0), ("no arguments", "params", 0), ("no grid", "grid", (0, 1, 1)),
                               ("huge block", "block", (2048, 1, 1)), ("huge shared", "shared", 1 << 20)]:  # fmt: skip
        setattr(params := kernel_params(kernel, data, 1), name, value)
        yield f"kernel, {label}", status("cuGraphAddKernelNode_v2", u64(), graph, None, 0, params)
    yield "host, no function", status("cuGraphAddHostNode", u64(), graph, None, 0, (u64 * 2)())
    yield "record, no event", status("cuGraphAddEventRecordNode", u64(), graph, None, 0, 0)
    yield "wait, no event", status("cuGraphAddEventWaitNode", u64(), graph, None, 0, 0)
    yield "child, null", status("cuGraphAddChildGraphNode", u64(), graph, None, 0, 0)
    node, empty = add_kernel(graph, kernel, data, 9), add_empty(graph)
    call("cuGraphKernelNodeGetParams_v2", node, back := KernelNode())
    second = u64.from_address((u64 * 2).from_address(back.params)[1]).value
    yield (
        "kernel comes back",
        str([back.func == kernel, list(back.block), second, back.extra, bool(back.kern), back.ctx == context]),
    )
    yield "kernel parameters of an empty node", status("cuGraphKernelNodeGetParams_v2", empty, KernelNode())
    yield "set them", status("cuGraphKernelNodeSetParams_v2", empty, kernel_params(kernel, data, 1))
    yield "set another type", status("cuGraphNodeSetParams", node, node_params(5, [0]))
    yield "set an empty node", status("cuGraphNodeSetParams", empty, node_params(5, [0]))
    for number in range(17):
        result = status("cuGraphKernelNodeGetAttribute", node, number, value := (u32 * 16)())
        yield f"attribute {number}", f"{result}, {list(value)[:3]}"
    for number, value in [(2, 1), (8, -1), (8, -100), (8, 5), (3, 1), (99, 0)]:
        result = status("cuGraphKernelNodeSetAttribute", node, number, (i32 * 16)(value))
        status("cuGraphKernelNodeGetAttribute", node, number, back := (i32 * 16)())
        yield f"set attribute {number} to {value}", f"{result}, {back[0]}"
    yield "attribute of an empty node", status("cuGraphKernelNodeGetAttribute", empty, 8, (u32 * 16)())


@probe
def instances(rng):
    graph, data, (_, kernel), context = new_graph(), zeros(), load(INCREMENT), make("cuCtxGetCurrent")
    step, fill, empty = add_kernel(graph, kernel, data, 1), add_fill(graph, data + 64, 1), add_empty(graph)
    copy = add_copy(graph, data + 128, data + 256)
    for flags in (1, 2, 4, 5, 8, 16):
        executable = get("cuGraphInstantiateWithFlags", u64, graph, flags)
        yield f"flags {flags}", outcome(executable)
        result = status("cuGraphInstantiateWithParams", made := u64(), graph, params := Instantiation(flags))
        status("cuGraphExecGetFlags", made.value, back := u64())
        yield f"flags {flags} in parameters", f"{result}, result {params.result}, flags {back.value}"
    executable, late = instantiate(graph), add_kernel(graph, kernel, data, 1)
    yield "disable an empty node", status("cuGraphNodeSetEnabled", executable, empty, 0)
    yield "disable a newer node", status("cuGraphNodeSetEnabled", executable, late, 0)
    yield (
        "set a newer node",
        status("cuGraphExecKernelNodeSetParams_v2", executable, late, kernel_params(kernel, data, 1)),
    )
    yield (
        "set the wrong type",
        status("cuGraphExecKernelNodeSetParams_v2", executable, fill, kernel_params(kernel, data, 1)),
    )
    for fields in [(0, 2, 4, 4, 1), (0, 2, 4, 64, 1), (0, 2, 1, 4, 1), (16, 2, 4, 4, 2), (0, 2, 4, 0, 1)]:
        yield (
            f"memset {fields}",
            status("cuGraphExecMemsetNodeSetParams", executable, fill, MemsetNode(data, *fields), context),
        )
    pinned = make("cuMemAllocHost_v2", 64)
    for label, fields in {
        "wider": {"WidthInBytes": 32},
        "empty": {"WidthInBytes": 0},
        "two rows": {"Height": 2, "srcPitch": 16, "dstPitch": 16},
        "from the host": {"srcMemoryType": HOST, "srcHost": pinned},
    }.items():
        plain = {"srcMemoryType": DEVICE, "srcDevice": data, "dstMemoryType": DEVICE, "dstDevice": data + 64}
        params = Copy3D(**plain | {"WidthInBytes": 16, "Height": 1, "Depth": 1} | fields)
        yield f"copy {label}", status("cuGraphExecMemcpyNodeSetParams", executable, copy, params, context)
    call("cuGraphDestroyNode", late)
    call("cuGraphNodeSetEnabled", executable, step, 0)
    yield "update", update(executable, graph)
    call("cuGraphNodeGetEnabled", executable, step, enabled := u32(9))
    yield "enabled after an update", enabled.value
    clone = make("cuGraphClone", graph)
    yield "update from a clone", update(executable, clone)
    yield "its node", status("cuGraphNodeSetEnabled", executable, make("cuGraphNodeFindInClone", step, clone), 1)
    yield "the original's node", status("cuGraphNodeSetEnabled", executable, step, 1)
    call("cuGraphAddDependencies", graph, (u64 * 2)(step, fill), (u64 * 2)(fill, step), 2)
    result = status("cuGraphInstantiateWithParams", u64(), graph, params := Instantiation())
    yield "a cycle", f"{result}, result {params.result}, node {bool(params.node)}"


@probe
def updates(rng):
    data, kernels, pinned = zeros(), [load(INCREMENT)[1] for _ in range(2)], make("cuMemAllocHost_v2", 1024)
    call("cuCtxPushCurrent_v2", second_context())
    foreign, foreign_data = load(INCREMENT)[1], alloc(64)
    make("cuCtxPopCurrent_v2")
    context = make("cuCtxGetCurrent")

    def fill(*fields, target=data):
        return lambda g, *n: make("cuGraphAddMemsetNode", g, *after(*n), MemsetNode(target, *fields), context)

    def copy(**fields):
        plain = {"srcMemoryType": DEVICE, "srcDevice": data, "dstMemoryType": DEVICE, "dstDevice": data + 512}
        params = Copy3D(**plain | {"WidthInBytes": 16, "Height": 1, "Depth": 1} | fields)
        return lambda g, *n: make("cuGraphAddMemcpyNode", g, *after(*n), params, context)

    def kernel(function, attribute=None):
        def build(g, *n):
            node = add_kernel(g, function, data, 1, *n)
            if attribute:
                call("cuGraphKernelNodeSetAttribute", node, attribute[0], (i32 * 16)(attribute[1]))
            return node

        return build

    def graph_of(*steps):
        graph, nodes = new_graph(), []
        for build, *before in (step if isinstance(step, tuple) else (step,) for step in steps):
            nodes.append(build(graph, *(nodes[at] for at in before)))
        return graph

    def child(*steps):
        return lambda g, *n: make("cuGraphAddChildGraphNode", g, *after(*n), graph_of(*steps))

    k, e, line, rows = kernel(kernels[0]), add_empty, fill(0, 1, 4, 4, 1), {"Height": 2, "srcPitch": 32, "dstPitch": 32}
    for label, (old, new) in {
        "another function": ([k], [kernel(kernels[1])]),
        "a function of another context": ([k], [kernel(foreign)]),
        "cooperative": ([k], [kernel(kernels[0], (2, 1))]),
        "priority": ([k], [kernel(kernels[0], (8, -1))]),
        "type": ([k], [line]),
        "one more node": ([k], [k, k]),
        "one more edge": ([k, k], [k, (k, 0)]),
        "one edge fewer": ([k, (k, 0)], [k, k]),
        "roots in another order": ([k, line], [line, k]),
        "dependencies in another order": ([k, line, (e, 0, 1)], [k, line, (e, 1, 0)]),
        "added in another order": ([k, line, (e, 0, 1)], [line, k, (e, 1, 0)]),
        "another dependency": ([k, (k, 0), (k, 0), (k, 1, 2)], [k, (k, 0), (k, 1), (k, 1, 2)]),
        "memset width": ([line], [fill(0, 1, 4, 64, 1)]),
        "memset element": ([line], [fill(0, 1, 1, 4, 1)]),
        "memset height": ([line], [fill(32, 1, 4, 4, 2)]),
        "2D memset value": ([fill(32, 1, 4, 4, 2)], [fill(32, 2, 4, 4, 2)]),
        "2D memset width": ([fill(32, 1, 4, 4, 2)], [fill(32, 1, 4, 2, 2)]),
        "memset of host memory": ([line], [fill(0, 1, 4, 4, 1, target=pinned)]),
        "copy width": ([copy()], [copy(WidthInBytes=32)]),
        "copy from the host": ([copy()], [copy(srcMemoryType=HOST, srcHost=pinned)]),
        "copy from another context": ([copy()], [copy(srcDevice=foreign_data)]),
        "copy rows": ([copy()], [copy(**rows)]),
        "the same 2D copy": ([copy(**rows)], [copy(**rows)]),
        "2D copy address": ([copy(**rows)], [copy(**rows, srcDevice=data + 128)]),
        "2D copy width": ([copy(**rows)], [copy(**rows, WidthInBytes=8)]),
        "child's function": ([child(k)], [child(kernel(kernels[1]))]),
        "child's shape": ([child(k)], [child(k, k)]),
        "child's type": ([child(k)], [child(line)]),
    }.items():
        yield label, update(instantiate(graph_of(*old)), graph_of(*new))
    yield "null graph", update(instantiate(new_graph()), 0)


@probe
def children_and_events(rng):
    parent, child, data, (_, kernel) = new_graph(), new_graph(), zeros(), load(INCREMENT)
    original = add_kernel(child, kernel, data, 1)
    node = make("cuGraphAddChildGraphNode", parent, None, 0, child)
    call("cuGraphChildGraphNodeGetGraph", node, embedded := u64())
    call("cuGraphGetNodes", embedded.value, inner := u64(), u64(1))
    yield "find in the embedded graph", status("cuGraphNodeFindInClone", u64(), original, embedded.value)
    call("cuGraphKernelNodeSetParams_v2", inner.value, kernel_params(kernel, data, 5))
    executable = instantiate(parent)
    yield "edited through the parent", f"{run(executable)}, {words(data)}"
    result = status("cuGraphExecKernelNodeSetParams_v2", executable, inner.value, kernel_params(kernel, data, 100))
    yield "set an inner node", f"{result}, {run(executable)}, {words(data)}"
    yield "disable an inner node", status("cuGraphNodeSetEnabled", executable, inner.value, 1)
    yield (
        "set the child",
        f"{status('cuGraphExecChildGraphNodeSetParams', executable, node, child)}, {run(executable)}, {words(data)}",
    )
    yield "set another shape", status("cuGraphExecChildGraphNodeSetParams", executable, node, new_graph())
    yield "instantiate the embedded graph", try_instantiate(embedded.value)
    yield "clone the embedded graph", status("cuGraphClone", u64(), embedded.value)
    graph, events = new_graph(), [make("cuEventCreate", 0) for _ in range(2)]
    make(
        "cuGraphAddEventRecordNode",
        graph,
        *after(make("cuGraphAddEventRecordNode", graph, None, 0, events[0])),
        events[1],
    )
    make("cuGraphAddEventWaitNode", graph, None, 0, make("cuEventCreate", 0))
    yield "event nodes", f"{run(instantiate(graph))}, {status('cuEventElapsedTime', C.c_float(), *events)}"
    yield "event nodes in a child", status("cuGraphAddChildGraphNode", u64(), new_graph(), None, 0, graph)
    yield "destroy the embedded graph", status("cuGraphDestroy", embedded.value)


def new_handle(graph, default=0, flags=1):
    return make("cuGraphConditionalHandleCreate", graph, make("cuCtxGetCurrent"), default, flags)


def add_conditional(graph, handle, kind, size, *nodes):
    """The node, or an error, and its bodies."""
    params = node_params(13, Conditional(handle, kind, size, 0, make("cuCtxGetCurrent")))
    node = try_add(graph, params, *nodes)
    bodies = Conditional.from_buffer(params.body).bodies
    return node, [] if isinstance(node, str) else list((u64 * size).from_address(bodies))


@probe
def conditional_defaults(rng):
    for kind, size, value in [
        (IF, 1, 0),
        (IF, 1, 7),
        (IF, 2, 0),
        (IF, 2, 1),
        (SWITCH, 3, 2),
        (SWITCH, 3, 3),
        (WHILE, 1, 0),
    ]:
        graph, data = new_graph(), zeros()
        for index, body in enumerate(add_conditional(graph, new_handle(graph, value), kind, size)[1]):
            add_fill(body, data, index + 1)
        yield f"type {kind}, {size} bodies, value {value}", f"{run(instantiate(graph))}, {words(data)}"


@probe
def conditional_set_by_a_kernel(rng):
    (_, count_down), (_, step), counter, data = load(COUNT_DOWN), load(INCREMENT), upload(np.uint32([4] * 4)), zeros()
    graph = new_graph()
    handle = new_handle(graph, 1)
    (body,) = add_conditional(graph, handle, WHILE, 1)[1]
    add_kernel(body, count_down, counter, handle, add_kernel(body, step, data, 1))
    executable = instantiate(graph)
    for round in range(2):
        yield f"while, launch {round}", f"{run(executable)}, {words(counter)}, {words(data)}"
    graph, counter = new_graph(), upload(np.uint32([3] * 4))
    handle = new_handle(graph, 0, 0)
    bodies = add_conditional(graph, handle, SWITCH, 3, add_kernel(graph, count_down, counter, handle))[1]
    for index, body in enumerate(bodies):
        add_fill(body, data, 10 + index)
    executable = instantiate(graph)
    for round in range(3):
        yield f"switch, launch {round}", f"{run(executable)}, {words(data)}"


@probe
def conditional_rules(rng):
    for kind, size in [(IF, 0), (IF, 3), (WHILE, 2), (SWITCH, 0), (3, 1)]:
        yield (
            f"type {kind}, {size} bodies",
            outcome(add_conditional(graph := new_graph(), new_handle(graph), kind, size)[0]),
        )
    graph, context = new_graph(), make("cuCtxGetCurrent")
    yield "handle flags 2", status("cuGraphConditionalHandleCreate", u64(), graph, context, 0, 2)
    yield "handle without a context", status("cuGraphConditionalHandleCreate", u64(), new_graph(), 0, 0, 0)
    handle = new_handle(graph)
    result = status("cuGraphInstantiateWithParams", u64(), graph, params := Instantiation())
    yield "unused handle", f"{result}, result {params.result}"
    yield "clone with only a handle", status("cuGraphClone", u64(), graph)
    node, (body,) = add_conditional(graph, handle, IF, 1)
    yield "handle twice", outcome(add_conditional(graph, handle, IF, 1)[0])
    yield "clone", status("cuGraphClone", u64(), graph)
    yield "as a child", status("cuGraphAddChildGraphNode", u64(), new_graph(), None, 0, graph)
    yield "nested, with the top graph's handle", outcome(add_conditional(body, new_handle(graph), IF, 1)[0])
    yield "nested, with the body's handle", outcome(add_conditional(body, new_handle(body), IF, 1)[0])
    yield "instantiate the body", try_instantiate(body)
    yield "instances", f"{try_instantiate(graph)}, {try_instantiate(graph)}"
    callback = Callback(lambda _: None)
    for label, attempt in {
        "alloc": lambda body: try_alloc(alloc_params(), body),
        "host": lambda body: status("cuGraphAddHostNode", u64(), body, None, 0, (u64 * 2)(address_of(callback))),
        "event": lambda body: status("cuGraphAddEventRecordNode", u64(), body, None, 0, make("cuEventCreate", 0)),
    }.items():
        (body,) = add_conditional(other := new_graph(), new_handle(other), IF, 1)[1]
        added = attempt(body)
        result = status("cuGraphInstantiateWithParams", u64(), other, params := Instantiation())
        yield f"{label} node in a body", f"{added}, then {result}, result {params.result}"
    yield "another graph's handle", outcome(add_conditional(other := new_graph(), new_handle(new_graph()), IF, 1)[0])
    yield "instantiate that", try_instantiate(other)
    yield "destroy the node", status("cuGraphDestroyNode", node)


@probe
def conditional_update(rng):
    def build(default, kind=IF):
        graph = new_graph()
        add_fill(add_conditional(graph, new_handle(graph, default), kind, 1)[1][0], data, 5 + default)
        return graph

    data = zeros()
    executable = instantiate(build(0))
    yield "default value", f"{update(executable, build(1))}; {run(executable)}, {words(data)}"
    yield "type", update(executable, build(1, SWITCH))


@probe
def user_objects(rng):
    def settled():
        call("cuCtxSynchronize")
        time.sleep(0.2)
        return str(destroyed)

    def create(tag, count=1):
        return make("cuUserObjectCreate", tag, address_of(callback), count, 1)

    destroyed, callback = [], Callback(lambda tag: destroyed.append(tag))
    for label, args in {"no flag": (1, 0), "no references": (0, 1), "too many": (1 << 31, 1)}.items():
        yield label, status("cuUserObjectCreate", u64(), 1, address_of(callback), *args)
    yield "no destructor", status("cuUserObjectCreate", u64(), 1, 0, 1, 1)
    thing, graph = create(1, 2), new_graph()
    yield "retain 0", status("cuUserObjectRetain", thing, 0)
    yield "release 0", status("cuUserObjectRelease", thing, 0)
    yield "graph flags 2", status("cuGraphRetainUserObject", graph, thing, 1, 2)
    call("cuGraphRetainUserObject", graph, thing, 1, 1)
    call("cuUserObjectRelease", thing, 1)
    clone, executable = make("cuGraphClone", graph), instantiate(graph)
    for label, handle in {"graph": graph, "clone": clone, "instance": executable}.items():
        yield f"before the {label} goes", settled()
        call("cuGraphExecDestroy" if label == "instance" else "cuGraphDestroy", handle)
    yield "at the end", settled()
