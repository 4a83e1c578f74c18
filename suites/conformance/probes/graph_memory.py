"""Allocation and free nodes in depth: every field, placement, lifetimes, updates, child graphs and accounting."""

import ctypes as C

import numpy as np
from driver import (
    Access,
    AllocNode,
    MemsetNode,
    PoolProps,
    alloc,
    call,
    get,
    i32,
    load,
    make,
    second_context,
    start,
    status,
    struct,
    try_launch,
    u32,
    u64,
    upload,
)
from probes.graphs import (
    AUTO_FREE,
    INCREMENT,
    SIZE,
    add_alloc,
    add_copy,
    add_fill,
    add_free,
    add_kernel,
    after,
    alloc_params,
    instantiate,
    new_graph,
    node_types,
    run,
    try_free,
    try_instantiate,
    words,
)
from registry import add, probe

MIB = 1 << 20
ALLOC, FREE, CHILD, MOVE = 10, 11, 4, 1
NodeParams = struct(type=i32, reserved=i32 * 3, body=u64 * 29, last=u64)
UpdateInfo = struct(result=i32, node=u64, source=u64)
Instantiation = struct(flags=u64, stream=u64, node=u64, result=i32)


def node_params(kind, body):
    """CUgraphNodeParams around a structure, or around a list of 64-bit words."""
    params = NodeParams(kind)
    data = bytes((u64 * len(body))(*body) if isinstance(body, list) else body)
    C.memmove(params.body, data, len(data))
    return params


def try_add(graph, params, *nodes):
    return get("cuGraphAddNode", u64, graph, *after(*nodes), params)


def outcome(value):
    """A handle or an address as SUCCESS, an error as itself."""
    return value if isinstance(value, str) else "SUCCESS"


def try_alloc(params, graph=None):
    return status("cuGraphAddMemAllocNode", u64(), graph or new_graph(), None, 0, params)


def add_empty(graph, *nodes):
    return make("cuGraphAddEmptyNode", graph, *after(*nodes))


def update(executable, graph):
    result = status("cuGraphExecUpdate_v2", executable, graph, info := UpdateInfo())
    return f"{result}, result {info.result}, node {bool(info.node)}, from {bool(info.source)}"


def read(address):
    data = np.zeros(4, np.uint32)
    result = status("cuMemcpyDtoH_v2", data, address, 16)
    return str(data.tolist()) if result == "SUCCESS" else result


def reachable(address):
    return status("cuMemcpyDtoH_v2", np.zeros(1, np.uint8), address, 1)


def usage():
    values = [u64() for _ in range(4)]
    for attribute, value in enumerate(values):
        call("cuDeviceGetGraphMemAttribute", 0, attribute, value)
    return "used {} (high {}), reserved {} (high {}) MiB".format(*(value.value / MIB for value in values))


def attributes(address):
    """What cuPointerGetAttribute and cuMemGetAddressRange say of an address."""
    names = {1: "context", 2: "type", 3: "device pointer", 8: "managed", 9: "ordinal", 10: "legacy IPC"}
    names |= {11: "start", 12: "size", 13: "mapped", 14: "handle types", 16: "access", 17: "pool"}
    seen = []
    for number, name in names.items():
        value = get("cuPointerGetAttribute", u64, number, address)
        if not isinstance(value, str):
            value = bool(value) if number in (1, 17) else value - address if number in (3, 11) and value else value
        seen.append(f"{name} {value}")
    result = status("cuMemGetAddressRange_v2", base := u64(), size := u64(), address)
    return ", ".join([*seen, f"range {(base.value - address, size.value) if result == 'SUCCESS' else result}"])


def allocating(size=SIZE, value=7, free=False):
    graph = new_graph()
    node, address = add_alloc(graph, size=size)
    fill = add_fill(graph, address, value, node)
    if free:
        add_free(graph, address, fill)
    return graph, address


def freeing(address):
    add_free(graph := new_graph(), address)
    return graph


def pool_field(rng, name, values):
    for value in values:
        params = alloc_params()
        if name == "reserved":
            params.poolProps.reserved[value] = 1
        else:
            setattr(params.poolProps, name, value)
        graph = new_graph()
        node = get("cuGraphAddMemAllocNode", u64, graph, None, 0, params)
        yield str(value), outcome(node)
        if not isinstance(node, str):
            call("cuGraphMemAllocNodeGetParams", node, back := AllocNode())
            yield f"{value} comes back", bytes(back.poolProps) == bytes(params.poolProps)
            yield f"{value} runs", f"{run(instantiate(graph))}, {status('cuMemFree_v2', params.dptr)}"


for name, values in {
    "allocType": [2, 3, -1],
    "handleTypes": [2, 4, 8, 9, 16, -1],
    "locationType": [2, 3, 4, 5, -1],
    "locationId": [1 << 20],
    "win32": [1],
    "maxSize": [1, SIZE, 2 * MIB, 1 << 60],
    "reserved": [0, 1, 2, 55],
}.items():
    add(f"pool_field.{name}", pool_field, name, values)


@probe
def which_error_wins(rng):
    faults = {
        "size 0": lambda p: setattr(p, "bytesize", 0),
        "huge": lambda p: setattr(p, "bytesize", 1 << 50),
        "allocType": lambda p: setattr(p.poolProps, "allocType", 0),
        "handleTypes": lambda p: setattr(p.poolProps, "handleTypes", 1),
        "locationType": lambda p: setattr(p.poolProps, "locationType", 0),
        "locationId": lambda p: setattr(p.poolProps, "locationId", 99),
        "read only": lambda p: grant(p, (1, 0, 1)),
        "no such peer": lambda p: grant(p, (1, 99, 3)),
    }
    for index, first in enumerate(faults):
        for second in list(faults)[index + 1 :]:
            faults[first](params := alloc_params())
            faults[second](params)
            yield f"{first}, {second}", try_alloc(params)
    for name, fault in faults.items():
        fault(params := alloc_params())
        params.dptr = 0x1234
        result = status("cuGraphAddMemAllocNode", node := u64(5), graph := new_graph(), None, 1, params)
        yield f"{name}, null dependencies", f"{result}, node {node.value}, dptr {params.dptr:#x}, {node_types(graph)}"
        result = status("cuGraphAddMemAllocNode", node := u64(5), graph, None, 0, params)
        yield f"{name} leaves", f"{result}, node {node.value}, dptr {params.dptr:#x}, {node_types(graph)}"


def grant(params, *entries):
    params.entries = (Access * max(len(entries), 1))(*(Access(*entry) for entry in entries))
    params.accessDescs, params.accessDescCount = C.addressof(params.entries), len(entries)
    return params


def access_list(rng, entries):
    node = get("cuGraphAddMemAllocNode", u64, new_graph(), None, 0, grant(alloc_params(), *entries))
    yield "add", outcome(node)
    if not isinstance(node, str):
        call("cuGraphMemAllocNodeGetParams", node, back := AllocNode())
        yield "back", str(list((i32 * (3 * back.accessDescCount)).from_address(back.accessDescs or 8)))
        yield "has a list", bool(back.accessDescs)


OWN = (1, 0, 3)
for name, entries in {
    "empty": [],
    "twice": [OWN, OWN],
    "forty": [OWN] * 40,
    "read_then_write": [(1, 0, 1), OWN],
    "write_then_none": [OWN, (1, 0, 0)],
    "host": [(2, 0, 3)],
    "numa": [(3, 0, 3)],
    "current_numa": [(4, 0, 3)],
    "location_5": [(5, 0, 3)],
    "negative_device": [(1, -1, 3)],
    "flags_4": [(1, 0, 4)],
    "flags_7": [(1, 0, 7)],
    "bad_device_and_flags": [(1, 99, 2)],
    "bad_device_no_access": [(1, 99, 0)],
    "bad_location_read_only": [(0, 0, 1)],
}.items():
    add(f"access.{name}", access_list, entries)


@probe(context=False)
def sizes(rng):
    start()
    call("cuMemGetInfo_v2", u64(), total := u64())
    total = total.value
    cases = {"half the device": total // 2, "the device": total, "1.5 devices": total * 3 // 2}
    cases |= {"3 devices": 3 * total, "20 devices": 20 * total, "2^63": 1 << 63, "2^64 - 1": (1 << 64) - 1}
    for label, size in cases.items():
        yield label, try_alloc(alloc_params(size), graph := new_graph())
        call("cuGraphDestroy", graph)


@probe(context=False)
def more_than_fits(rng):
    start()
    call("cuMemGetInfo_v2", free := u64(), u64())
    size = free.value * 6 // 10
    held, graph = alloc(size), new_graph()
    yield "add", try_alloc(params := alloc_params(size), graph)
    executable = instantiate(graph)
    yield "upload", status("cuGraphUpload", executable, 0)
    yield "launch", run(executable)
    call("cuMemFree_v2", held)
    yield "with room", run(executable)
    yield "free", status("cuMemFree_v2", params.dptr)
    yield "cuMemAlloc before a trim", outcome(get("cuMemAlloc_v2", u64, size))


@probe
def null_arguments(rng):
    graph = new_graph()
    node, address = add_alloc(graph)
    yield (
        "alloc, no node",
        f"{status('cuGraphAddMemAllocNode', None, graph, None, 0, alloc_params())}, {node_types(graph)}",
    )
    yield "free, no node", f"{status('cuGraphAddMemFreeNode', None, graph, *after(node), address)}, {node_types(graph)}"
    yield "free, no graph", try_free(0, address)
    yield "null dependency", status("cuGraphAddMemAllocNode", u64(), graph, *after(0), alloc_params())
    yield "get, no node", status("cuGraphMemAllocNodeGetParams", 0, AllocNode())
    yield "get, no result", status("cuGraphMemAllocNodeGetParams", node, None)
    yield "get free, no node", status("cuGraphMemFreeNodeGetParams", 0, u64())
    yield "attribute 4", status("cuDeviceGetGraphMemAttribute", 0, 4, u64())
    yield "attribute, no result", status("cuDeviceGetGraphMemAttribute", 0, 0, None)
    yield "attribute of device 99", status("cuDeviceGetGraphMemAttribute", 99, 0, u64())
    yield "set on device 99", status("cuDeviceSetGraphMemAttribute", 99, 1, u64())
    yield "set, no value", status("cuDeviceSetGraphMemAttribute", 0, 1, None)
    yield "set reserved", status("cuDeviceSetGraphMemAttribute", 0, 2, u64())
    yield "trim device 99", status("cuDeviceGraphMemTrim", 99)


@probe(context=False)
def without_a_context(rng):
    yield "before cuInit", status("cuGraphCreate", u64(), 0)
    call("cuInit", 0)
    yield "attribute", status("cuDeviceGetGraphMemAttribute", 0, 0, u64())
    yield "trim", status("cuDeviceGraphMemTrim", 0)
    graph = get("cuGraphCreate", u64, 0)
    yield "create", outcome(graph)
    start()
    graph, params = new_graph(), alloc_params()
    executable = instantiate(new_graph())
    call("cuCtxSetCurrent", 0)
    yield "alloc node", try_alloc(params, graph)
    yield "free node", try_free(graph, params.dptr)
    yield "empty node", status("cuGraphAddEmptyNode", u64(), graph, None, 0)
    yield "instantiate", try_instantiate(graph)
    yield "launch", status("cuGraphLaunch", executable, 0)


@probe
def generic_interface(rng):
    graph, params = new_graph(), node_params(ALLOC, alloc_params())
    node = try_add(graph, params)
    address = AllocNode.from_buffer(params.body).dptr
    yield "alloc", f"{outcome(node)}, address {bool(address)}"
    free = try_add(graph, node_params(FREE, [address]), node)
    yield "free", outcome(free)
    yield "bytes after a free's address", outcome(try_add(new_graph(), node_params(FREE, [allocating()[1], 1])))
    dirty = node_params(ALLOC, alloc_params())
    dirty.reserved[0] = 1
    yield "reserved0", outcome(try_add(graph, dirty))
    dirty.reserved[0], dirty.last = 0, 1
    yield "reserved2", outcome(try_add(graph, dirty))
    dirty.last, dirty.body[28] = 0, 1
    yield "end of the union", outcome(try_add(graph, dirty))
    yield "type 99", outcome(try_add(graph, node_params(99, [0])))
    executable = instantiate(graph)
    for name, handle, new in [("alloc", node, params), ("free", free, node_params(FREE, [address]))]:
        yield f"set {name}", status("cuGraphNodeSetParams", handle, new)
        yield f"set {name} on the instance", status("cuGraphExecNodeSetParams", executable, handle, new)
        yield f"disable {name}", status("cuGraphNodeSetEnabled", executable, handle, 0)
        yield f"is {name} enabled", status("cuGraphNodeGetEnabled", executable, handle, u32())


@probe
def editing(rng):
    graph = new_graph()
    node, address = add_alloc(graph)
    first, second = add_empty(graph), add_empty(graph)
    yield "add an edge", status("cuGraphAddDependencies", graph, u64(first), u64(node), 1)
    yield "remove no edges", status("cuGraphRemoveDependencies", graph, None, None, 0)
    yield "remove a missing edge", status("cuGraphRemoveDependencies", graph, u64(first), u64(second), 1)
    executable = instantiate(graph)
    yield "alloc node after instantiating", try_alloc(alloc_params(), graph)
    yield "free node after instantiating", try_free(graph, address, node)
    yield "the instance does not free", f"{run(executable)}, {reachable(address)}, {status('cuMemFree_v2', address)}"
    plain = new_graph()
    instances = [instantiate(plain), instantiate(plain)]
    yield "alloc node in a graph with two instances", try_alloc(alloc_params(), plain)
    yield "a third instance", try_instantiate(plain)
    yield "a fourth instance", try_instantiate(plain)
    yield "the first still runs", run(instances[0])
    only_free = new_graph()
    free = add_free(only_free, allocating()[1])
    yield "only a free: clone", status("cuGraphClone", u64(), only_free)
    yield "only a free: destroy it", status("cuGraphDestroyNode", free)
    yield "only a free: instances", f"{try_instantiate(only_free)}, {try_instantiate(only_free)}"
    for flags in (2, 4, 5, 8, 9, 16):
        yield f"flags {flags}", status("cuGraphInstantiateWithFlags", u64(), allocating()[0], flags)
    instantiate(graph := allocating()[0])
    result = status("cuGraphInstantiateWithParams", u64(), graph, params := Instantiation())
    yield "second instance, with parameters", f"{result}, result {params.result}, node {bool(params.node)}"
    child = new_graph()
    embedded = u64()
    call("cuGraphChildGraphNodeGetGraph", make("cuGraphAddChildGraphNode", new_graph(), None, 0, child), embedded)
    yield "alloc node in an embedded graph", try_alloc(alloc_params(), embedded.value)
    yield "free node in an embedded graph", try_free(embedded.value, allocating()[1])
    yield "alloc node in a clone", try_alloc(alloc_params(), make("cuGraphClone", child))


@probe
def free_node_rules(rng):
    graph, address = allocating()
    other = freeing(address)
    yield "twice in another graph", try_free(other, address)
    call("cuGraphDestroy", other)
    yield "in its own once the other is gone", try_free(graph, address)
    graph, address = allocating()
    call("cuGraphDestroy", graph)
    yield "its graph is gone, never launched", try_free(new_graph(), address)
    graph, address = allocating()
    executable = instantiate(graph)
    call("cuGraphDestroy", graph)
    yield "only its instance is left", try_free(new_graph(), address)
    run(executable)
    call("cuGraphExecDestroy", executable)
    yield "only the allocation is left", try_free(other := new_graph(), address)
    yield "which that frees", f"{run(instantiate(other))}, {reachable(address)}"
    graph, address = allocating()
    yield "launch before the allocation", run(instantiate(freeing(address)))
    executable = instantiate(graph)
    run(executable)
    call("cuMemFree_v2", address)
    yield "in its own after cuMemFree", try_free(graph, address)


@probe
def free_beside_its_allocation(rng):
    graph = new_graph()
    _, address = add_alloc(graph)
    add_free(graph, address)
    executable = get("cuGraphInstantiateWithFlags", u64, graph, 0)
    yield "instantiate", outcome(executable)
    if not isinstance(executable, str):
        yield "launches", f"{run(executable)}; {run(executable)}; {status('cuMemFree_v2', address)}"


@probe
def free_before_its_allocation(rng):
    graph = new_graph()
    node, address = add_alloc(graph)
    free = add_free(graph, address)
    yield "edge", status("cuGraphAddDependencies", graph, u64(free), u64(node), 1)
    executable = get("cuGraphInstantiateWithFlags", u64, graph, 0)
    yield "instantiate", outcome(executable)
    if not isinstance(executable, str):
        yield "launches", f"{run(executable)}; {run(executable)}; {status('cuMemFree_v2', address)}"


@probe(context=False)
def pointer_queries(rng):
    start()
    graph, address = allocating(1000)
    yield "added", f"{reachable(address)}; {attributes(address + 8)}"
    executable = instantiate(graph)
    yield "instantiated", f"{reachable(address)}; {attributes(address + 8)}"
    call("cuGraphUpload", executable, 0)
    call("cuCtxSynchronize")
    yield "uploaded", f"{reachable(address)}; {attributes(address + 8)}"
    run(executable)
    yield "live", f"{reachable(address)}; {attributes(address + 8)}"
    yield "past its end", f"{reachable(address + 999)}, {reachable(address + 1000)}, {reachable(address + 1024)}"
    yield "free inside it", f"{status('cuMemFree_v2', address + 8)}, {status('cuMemFreeAsync', address + 8, 0)}"
    yield "IPC handle", status("cuIpcGetMemHandle", (u64 * 8)(), address)
    yield "pool export", status("cuMemPoolExportPointer", (u64 * 8)(), address)
    call("cuMemFree_v2", address)
    yield "freed", f"{reachable(address)}; {attributes(address + 8)}"
    call("cuDeviceGraphMemTrim", 0)
    yield "trimmed", f"{reachable(address)}; {attributes(address + 8)}"
    graph, address = allocating(1000, free=True)
    run(instantiate(graph))
    yield "freed by its graph", f"{reachable(address)}; {attributes(address + 8)}"


@probe
def nodes_that_use_it(rng):
    def fill(graph, address, width=4):
        return status("cuGraphAddMemsetNode", u64(), graph, None, 0, MemsetNode(address, 0, 1, 4, width, 1), context)

    context, graph = make("cuCtxGetCurrent"), new_graph()
    node, address = add_alloc(graph, size=1000)
    yield "to its end", fill(graph, address, 250)
    yield "past its end", fill(graph, address, 251)
    yield "far past its end", fill(graph, address, 64 * MIB)
    yield "from another graph", fill(new_graph(), address)
    add_free(graph, address, node)
    yield "after its free node", fill(graph, address)
    yield "from another graph after its free node", fill(new_graph(), address)
    owner, address = allocating()
    user, out = new_graph(), alloc(16)
    add_copy(user, out, address)
    user = get("cuGraphInstantiateWithFlags", u64, user, 0)
    yield "instantiate a user first", outcome(user)
    yield "both", f"{run(instantiate(owner))}; {run(user)}; {words(out)}"


@probe
def across_streams_and_contexts(rng):
    (graph, address), stream, (_, kernel) = allocating(), make("cuStreamCreate", 1), load(INCREMENT)
    executable, out = instantiate(graph), alloc(16)
    yield "free before a launch", status("cuMemFreeAsync", address, stream)
    for round in range(3):
        results = [status("cuGraphLaunch", executable, stream), try_launch(kernel, 1, 4, address, round, stream=stream)]
        results += [status("cuMemcpyDtoDAsync_v2", out, address, 16, stream), status("cuMemFreeAsync", address, stream)]
        yield f"round {round}, unsynchronised", str(results)
    yield "free twice", status("cuMemFreeAsync", address, stream)
    yield "result", f"{status('cuCtxSynchronize')}, {words(out)}"
    run(executable)
    call("cuCtxPushCurrent_v2", other := second_context())
    yield "read from another context", read(address)
    yield "kernel of another context", f"{try_launch(load(INCREMENT)[1], 1, 4, address, 1)}, {read(address)}"
    yield "free from another context", status("cuMemFree_v2", address)
    yield "launch from another context", f"{run(executable)}, {read(address)}"
    graph, second = allocating()
    run(instantiate(graph))
    call("cuCtxDestroy_v2", other)
    yield "after the launching context is gone", f"{read(second)}, {status('cuMemFree_v2', second)}"


@probe
def auto_free(rng):
    graph, address = allocating()
    executable = instantiate(graph, AUTO_FREE)
    call("cuGraphExecGetFlags", executable, flags := u64())
    yield "flags", flags.value
    yield "launch, free, launch", f"{run(executable)}; {status('cuMemFree_v2', address)}; {run(executable)}"
    call("cuGraphExecDestroy", executable)
    yield "after its instance is gone", read(address)
    executable = instantiate(graph)
    yield "a new instance while it is live", run(executable)
    call("cuGraphExecDestroy", executable)
    yield "a new auto-free instance", run(executable := instantiate(graph, AUTO_FREE))
    releasing = instantiate(freeing(address), AUTO_FREE)
    yield "auto-free graph that frees", f"{run(releasing)}; {run(releasing)}"
    graph = new_graph()
    (_, first), (_, second) = add_alloc(graph), add_alloc(graph)
    executable = instantiate(graph)
    run(executable)
    call("cuMemFree_v2", first)
    yield (
        "one of two still live",
        f"{run(executable)}; {status('cuMemFree_v2', first)}; {status('cuMemFree_v2', second)}",
    )


def updating(rng, free, size, flags=0, launched=False):
    out = alloc(16)

    def build(size, value):
        graph = new_graph()
        node, address = add_alloc(graph, size=size)
        last = add_copy(graph, out, address, add_fill(graph, address, value, node))
        if free:
            add_free(graph, address, last)
        return graph, address

    (old, old_address), (new, new_address) = build(SIZE, 1), build(size, 2)
    executable = instantiate(old, flags)
    yield "with its own graph", update(executable, old)
    if launched:
        yield "first launch", run(executable)
    yield "with another", update(executable, new)
    yield "launch", f"{run(executable)}, {words(out)}"
    yield "free the old address", status("cuMemFree_v2", old_address)
    yield "free the new address", status("cuMemFree_v2", new_address)
    yield "instantiate the new graph", try_instantiate(new)
    yield "instantiate the old graph", try_instantiate(old)
    yield "back to the old graph", update(executable, old)


add("update.freed", updating, True, SIZE)
add("update.freed_launched", updating, True, SIZE, launched=True)
add("update.larger", updating, True, 64 * MIB)
add("update.smaller", updating, True, 16)
add("update.unfreed", updating, False, SIZE)
add("update.live", updating, False, SIZE, launched=True)
add("update.live_auto_free", updating, False, SIZE, AUTO_FREE, True)


@probe
def update_with_kernels(rng):
    def build(size):
        graph = new_graph()
        node, address = add_alloc(graph, size=size)
        add_free(graph, address, add_kernel(graph, kernel, out, size, add_kernel(graph, kernel, address, 1, node)))
        return graph

    out, (_, kernel) = upload(np.zeros(4, np.uint32)), load(INCREMENT)
    executable = instantiate(build(SIZE))
    for size in (SIZE, 64 * MIB, 16):
        yield f"{size} bytes", f"{update(executable, graph := build(size))}; {run(executable)}; {words(out)}"
        call("cuGraphDestroy", graph)


@probe
def managed_allocation(rng):
    (params := alloc_params(1000)).poolProps.allocType = 2
    try_alloc(params, graph := new_graph())
    yield "live", f"{run(instantiate(graph))}; {attributes(params.dptr + 8)}"


@probe
def update_rules(rng):
    executable, (taken, _) = instantiate(allocating(free=True)[0]), allocating(free=True)
    instantiate(taken)
    yield "from a graph that has an instance", update(executable, taken)
    (first, a), (second, b) = allocating(), allocating()
    executable = instantiate(freeing(a))
    yield "free another address", update(executable, freeing(b))
    run(instantiate(first)), run(instantiate(second))
    yield "which is freed", f"{run(executable)}; {status('cuMemFree_v2', a)}; {status('cuMemFree_v2', b)}"
    add_empty(empty := new_graph())
    add_alloc(one := new_graph())
    yield "empty node to alloc node", update(instantiate(empty), one)

    def two(freed):
        graph = new_graph()
        first, a = add_alloc(graph)
        second, b = add_alloc(graph, first)
        add_free(graph, (a, b)[freed], second)
        return graph

    yield "free the other allocation", update(instantiate(two(0)), two(1))


def move(parent, child, *nodes):
    return try_add(parent, node_params(CHILD, [child, MOVE]), *nodes)


@probe
def moved_child(rng):
    (child, address), parent, out = allocating(), new_graph(), alloc(16)
    node = move(parent, child)
    yield "move", outcome(node)
    call("cuGraphChildGraphNodeGetGraph", node, embedded := u64())
    yield "same handle", embedded.value == child
    copy = add_copy(parent, out, address, node)
    yield "free in the parent", try_free(parent, address, copy)
    yield "free elsewhere too", try_free(new_graph(), address)
    yield "instantiate the child", try_instantiate(child)
    yield "move it again", outcome(move(new_graph(), child))
    yield "embed a clone", status("cuGraphAddChildGraphNode", u64(), new_graph(), None, 0, child)
    yield "alloc node in the child", try_alloc(alloc_params(), child)
    yield "empty node in the child", status("cuGraphAddEmptyNode", u64(), child, None, 0)
    yield "clone the parent", status("cuGraphClone", u64(), parent)
    yield "destroy a node of the parent", status("cuGraphDestroyNode", copy)
    executable = instantiate(parent)
    yield "second instance", try_instantiate(parent)
    yield "launches", f"{run(executable)}; {run(executable)}; {words(out)}"
    yield "update from the child", update(executable, child)
    yield "destroy the child", status("cuGraphDestroy", child)


@probe
def moved_child_rules(rng):
    instantiate(child := allocating(free=True)[0])
    yield "a child that has an instance", outcome(move(new_graph(), child))
    yield "ownership 2", outcome(try_add(new_graph(), node_params(CHILD, [new_graph(), 2])))
    parent, address = allocating()
    node = move(parent, freeing(address))
    yield "child frees the parent's", outcome(node)
    yield "and the parent too", try_free(parent, address)
    parent, (child, first) = new_graph(), allocating(free=True)
    node = move(parent, child)
    yield "reuse after a child", add_alloc(parent, node)[1] == first
    (child, address), parent = allocating(), new_graph()
    move(parent, freeing(address), move(parent, child))
    executable = instantiate(parent)
    yield "one child allocates, one frees", f"{run(executable)}; {run(executable)}; {status('cuMemFree_v2', address)}"
    move(parent := new_graph(), plain := new_graph())
    yield "plain child: clone the parent", status("cuGraphClone", u64(), parent)
    yield "plain child: instantiate it", try_instantiate(plain)
    yield "plain child: alloc node", try_alloc(alloc_params(), plain)


@probe
def captured(rng):
    def capture(body):
        call("cuStreamBeginCapture_v2", stream, 0)
        result = body()
        return result, status("cuStreamEndCapture", stream, graph := u64()), graph.value

    def parameters(graph):
        call("cuGraphGetNodes", graph, node := u64(), u64(1))
        call("cuGraphMemAllocNodeGetParams", node.value, back := AllocNode())
        pool = back.poolProps
        access = list((i32 * (3 * back.accessDescCount)).from_address(back.accessDescs or 8))
        return str(
            [pool.allocType, pool.handleTypes, pool.locationType, pool.locationId, pool.maxSize, back.bytesize, access]
        )

    stream = make("cuStreamCreate", 1)
    address, _, graph = capture(lambda: make("cuMemAllocAsync", 1000, stream))
    yield "parameters", parameters(graph)
    result, end, other = capture(lambda: status("cuMemFreeAsync", address, stream))
    yield "free in another capture", f"{result}, {end}, {node_types(other)}"
    yield "run both", f"{run(instantiate(graph))}; {run(instantiate(other))}"
    result, end, graph = capture(lambda: get("cuMemAllocAsync", u64, 0, stream))
    yield "0 bytes", f"{result}, {end}, {graph and node_types(graph)}"
    result, end, graph = capture(lambda: status("cuMemFreeAsync", 0, stream))
    yield "free null", f"{result}, {end}, {graph and node_types(graph)}"
    yield "too much", str(capture(lambda: get("cuMemAllocAsync", u64, 1 << 50, stream))[:2])
    pooled = make("cuMemAllocAsync", 1000, stream)
    yield "free a pool's", str(capture(lambda: status("cuMemFreeAsync", pooled, stream))[:2])

    def twice():
        address = make("cuMemAllocAsync", 1000, stream)
        results = [status("cuMemFreeAsync", address, stream), status("cuMemFreeAsync", address, stream)]
        return [*results, make("cuMemAllocAsync", 1000, stream) == address, status("cuMemFreeAsync", address, stream)]

    yield "free twice, then reuse", str(capture(twice)[:2])
    for label, props in {"plain": {}, "exportable": {"handleTypes": 1}, "limited": {"maxSize": 64 * MIB}}.items():
        pool = make("cuMemPoolCreate", PoolProps(allocType=1, locationType=1, **props))
        result, end, graph = capture(lambda pool=pool: get("cuMemAllocFromPoolAsync", u64, 1000, pool, stream))
        yield f"{label} pool", f"{outcome(result)}, {end}, {parameters(graph) if outcome(result) == 'SUCCESS' else ''}"


def accounting(rng, script):
    """Graphs are lists of sizes in MiB; a negative number frees the allocation at that place, counted from 1."""
    start()
    instances, addresses, streams = {}, {}, [0, make("cuStreamCreate", 1), make("cuStreamCreate", 1)]
    for index, (action, *args) in enumerate(script):
        if action == "make":
            graph, last, addresses[args[0]] = new_graph(), (), []
            for step in args[1:]:
                if step > 0:
                    node, address = add_alloc(graph, *last, size=int(step * MIB))
                    addresses[args[0]].append(address)
                else:
                    node = add_free(graph, addresses[args[0]][-step - 1], *last)
                last = (node,)
            instances[args[0]] = instantiate(graph), graph
            continue
        if action in ("launch", "upload"):
            call(f"cuGraph{action.title()}", instances[args[0]][0], streams[args[1] if args[1:] else 0])
        elif action == "free":
            call("cuMemFree_v2", addresses[args[0]][args[1] - 1])
        elif action == "destroy":
            call("cuGraphExecDestroy", instances[args[0]][0])
            call("cuGraphDestroy", instances[args[0]][1])
        elif action == "trim":
            call("cuDeviceGraphMemTrim", 0)
        elif action == "reset":
            for attribute in (1, 3):
                call("cuDeviceSetGraphMemAttribute", 0, attribute, u64())
        call("cuCtxSynchronize")
        yield f"{index}: {' '.join(map(str, [action, *args]))}", usage()


for name, script in {
    "small": "make a .001; launch a; free a 1; reset; trim; reset; launch a; destroy a; trim; free a 1; trim",
    "rounding": "make a 3; make b 33; make c 65; launch a; launch b; launch c; free b 1; trim; free a 1; trim",
    "many_small": "make a 1 1 1 1 1; launch a; free a 1; free a 2; trim; free a 3; free a 4; free a 5; trim",
    "freed_inside": "make a 64 -1; launch a; launch a; trim; launch a; destroy a; trim",
    "reused_inside": "make a 64 -1 64 -2 32 -3; launch a; trim",
    "growing_inside": "make a 32 -1 64 -2 128 -3; launch a; trim",
    "part_freed": "make a 64 64 -1; launch a; trim; free a 2; trim",
    "part_freed_later": "make a 64 64; launch a; free a 1; trim; free a 2; launch a",
    "upload": "make a 64 -1; upload a; trim; upload a; launch a; make b 64; upload b; trim; launch b",
    "one_stream": "make a 64 -1; make b 64 -1; make c 128 -1; launch a 1; launch b 1; launch c 1; launch a 1; trim",
    "two_streams": "make a 64 -1; make b 64 -1; launch a 1; launch b 2; launch a 2; launch b 1; trim",
    "live_then_other": "make a 64; make b 64 -1; launch b; launch a; launch b; free a 1; launch b; trim",
    "freed_then_other": "make a 64; make b 64; launch a; free a 1; launch b; launch a; free a 1; free b 1; destroy a; destroy b",
    "destroyed_then_other": "make a 64 -1; make b 32 -1; launch a; destroy a; launch b; reset; trim",
}.items():

    def word(text):
        return text if text.isalpha() else float(text) if "." in text else int(text)

    add(f"accounting.{name}", accounting, [list(map(word, step.split())) for step in script.split(";")], context=False)


def placement(rng, sizes, steps=24):
    """Random allocations and frees in a chain, and where each allocation lands, counted from the first."""
    start()
    for round in range(8):
        graph, nodes, live, base, log = new_graph(), [], [], None, []
        for _ in range(steps):
            if nodes:  # The answers were recorded with these numbers drawn.
                rng.choice(len(nodes), min(len(nodes), rng.randint(3)), replace=False)
            before = [len(nodes) - 1] if nodes else []
            if live and rng.rand() < 0.45:
                index, address = live.pop(rng.randint(len(live)))
                log.append(f"free {index} after {before}")
                nodes.append(add_free(graph, address, *nodes[-1:]))
            else:
                size = int(rng.choice(sizes))
                node, address = add_alloc(graph, *nodes[-1:], size=size)
                base = base or address
                log.append(f"{size} after {before} at {address - base}")
                live.append((len(nodes), address))
                nodes.append(node)
        yield f"graph {round}", "; ".join(log)


for name, choices in {
    "equal": [SIZE],
    "small": [1, 512, 1000, SIZE, 65536, MIB],
    "large": [2 * MIB, 4 * MIB, 6 * MIB, 8 * MIB],
    "mixed": [100, SIZE, MIB, 3 * MIB, 20 * MIB, 32 * MIB, 70 * MIB],
}.items():
    add(f"placement.chain.{name}", placement, choices, context=False)


@probe(context=False)
def reuse(rng):
    start()
    for first, second in [(SIZE, 16), (SIZE, 2 * SIZE), (SIZE, 4 * MIB), (8 * MIB, SIZE), (8 * MIB, 64 * MIB)]:
        graph = new_graph()
        node, address = add_alloc(graph, size=first)
        free = add_free(graph, address, node)
        yield f"{first} then {second}", add_alloc(graph, free, size=second)[1] == address
    graph = new_graph()
    node, address = add_alloc(graph)
    free = add_free(graph, address, node)
    yield "through other nodes", add_alloc(graph, add_empty(graph, add_empty(graph, free)))[1] == address
    yield "only once", add_alloc(graph, free)[1] == address
    graph = new_graph()
    node, address = add_alloc(graph)
    free, empty = add_free(graph, address, node), add_empty(graph)
    call("cuGraphAddDependencies", graph, u64(free), u64(empty), 1)
    yield "through an edge added later", add_alloc(graph, empty)[1] == address
    graph = new_graph()
    node, address = add_alloc(graph)
    params = grant(alloc_params(), OWN)
    call("cuGraphAddMemAllocNode", u64(), graph, *after(add_free(graph, address, node)), params)
    yield "with an access list", params.dptr == address
    owner, address = allocating()
    other = new_graph()
    yield "after freeing another graph's", add_alloc(other, add_free(other, address))[1] == address
    yield "in another graph", allocating(free=True)[1] == allocating(free=True)[1]
    graph = new_graph()
    node, address = add_alloc(graph)
    second, again = add_alloc(graph, add_free(graph, address, node))
    add_kernel(graph, load(INCREMENT)[1], again, 1, add_fill(graph, again, 3, second))
    executable = instantiate(graph)
    yield (
        "reused and left live",
        f"{run(executable)}; {read(again)}; {run(executable)}; {status('cuMemFree_v2', again)}",
    )
    yield "and freed by another graph", f"{run(executable)}; {run(instantiate(freeing(again)))}"


@probe(context=False)
def layout(rng):
    start()
    for size in (1, 512, 513, SIZE, MIB, 2 * MIB, 2 * MIB + 1, 33 * MIB):
        graph = new_graph()
        a, b, c = (add_alloc(graph, size=size)[1] for _ in range(3))
        yield f"{size} bytes", f"first on 2 MiB {a % (2 * MIB) == 0}, steps {b - a}, {c - b}"


def touch(rng, when):
    start()
    (graph, address), (_, kernel) = allocating(free=when == "freed_by_its_graph"), load(INCREMENT)
    executable = instantiate(graph)
    if when != "before_launch":
        run(executable)
    if when in ("freed", "trimmed"):
        call("cuMemFree_v2", address)
    if when == "trimmed":
        call("cuDeviceGraphMemTrim", 0)
    offset = SIZE if when == "just_past_the_end" else 0
    yield "kernel", f"{try_launch(kernel, 1, 4, address + offset, 1)}, {status('cuCtxSynchronize')}"


for when in ("before_launch", "freed", "freed_by_its_graph", "trimmed", "just_past_the_end"):
    add(f"touch.{when}", touch, when, context=False)


def random_calls(rng):
    """Random calls on a few graphs that hand allocations to each other, and the status of each."""
    start()
    graphs, instances, addresses = [new_graph() for _ in range(3)], {}, []
    tails = {graph: () for graph in graphs}
    for step in range(60):
        which, action, pick, flag = rng.randint(3), rng.randint(10), rng.randint(1 << 16), rng.randint(2)
        graph, place = graphs[which], pick % max(len(addresses), 1)
        if action < 2 or not addresses:
            node, address = add_alloc(graph)
            addresses.append(address)
            tails[graph] += (node,)
            yield f"{step}: graph {which} allocates {len(addresses) - 1}", "SUCCESS"
        elif action < 4:
            yield f"{step}: graph {which} frees {place}", try_free(graph, addresses[place], *tails[graph])
        elif action == 4:
            yield f"{step}: free {place}", status("cuMemFreeAsync", addresses[place], 0)
        elif action == 5 and which in instances:
            yield f"{step}: destroy instance {which}", status("cuGraphExecDestroy", instances.pop(which))
        elif which not in instances:
            instances[which] = instantiate(graph, flag)
            yield f"{step}: instantiate {which} with flags {flag}", "SUCCESS"
        else:
            yield f"{step}: launch {which}", run(instances[which])


for number in range(8):
    add(f"random_calls.{number}", random_calls, context=False)
