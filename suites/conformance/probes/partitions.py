"""Green contexts, and compressible memory."""

import ctypes as C

import numpy as np
from driver import Access, alloc, call, download, get, i32, load, make, status, struct, try_launch, u32, u64
from probes.objects import STORE
from probes.ordering import Spinner
from registry import probe

Resource = struct(type=i32, private=C.c_uint8 * 92, count=u32, least=u32, alignment=u32, rest=u32 * 9)
Properties = struct(
    type=i32, handleTypes=i32, locationType=i32, locationId=i32, win32=u64, compression=C.c_uint8, rest=C.c_uint8 * 7
)
SM = 1


def resource_of(function, owner):
    resource = Resource()
    call(function, owner, resource, SM)
    return resource


def fields(resource):
    return [resource.type, resource.count, resource.least, resource.alignment]


def split(whole, size, flags=0, room=132):
    groups, count, rest = (Resource * 132)(), u32(room), Resource()
    return status("cuDevSmResourceSplitByCount", groups, count, whole, rest, flags, size), groups, count.value, rest


def green_context(size):
    groups = split(resource_of("cuDeviceGetDevResource", 0), size)[1]
    return make("cuGreenCtxCreate", make("cuDevResourceGenerateDesc", groups, 1), 0, 1)


@probe
def splitting(rng):
    whole = resource_of("cuDeviceGetDevResource", 0)
    yield "device", fields(whole)
    yield "context", fields(resource_of("cuCtxGetDevResource", make("cuCtxGetCurrent")))
    yield "other type", status("cuDeviceGetDevResource", 0, Resource(), 0)
    for flags, size, room in [
        (0, 0, 1), (0, 1, 4), (0, 9, 2), (0, 16, 3), (0, 60, 1), (0, 100, 9), (0, 132, 1), (0, 133, 1), (0, 8, 0),
        (1, 1, 132), (1, 9, 132), (1, 66, 132), (1, 132, 132), (2, 16, 2), (3, 8, 1), (4, 8, 1),
    ]:  # fmt: skip
        result, groups, count, rest = split(whole, size, flags, room)
        found = [count, fields(groups[0]), fields(rest)] if result == "SUCCESS" else result
        yield f"flags {flags}, size {size}, room for {room}", found
    yield "split a part", split(split(whole, 32)[1][0], 8)[0]


@probe
def most_groups(rng):
    whole, count = resource_of("cuDeviceGetDevResource", 0), u32()
    for flags in 0, 2:
        for size in 8, 16, 24, 32, 40, 48, 56, 64, 128:
            yield (
                f"{flags} {size}",
                [status("cuDevSmResourceSplitByCount", None, count, whole, None, flags, size), count.value],
            )


@probe
def descriptions(rng):
    whole = resource_of("cuDeviceGetDevResource", 0)
    _, groups, _, rest = split(whole, 16, room=2)
    mixed = (Resource * 2)(groups[0], split(whole, 32)[1][1])
    lists = {"whole": (whole, 1), "two": (groups, 2), "rest": (rest, 1)}
    for label, (resources, count) in (lists | {"two splits": (mixed, 2)}).items():
        description = get("cuDevResourceGenerateDesc", u64, resources, count)
        if isinstance(description, str):
            yield label, description
        else:
            green = make("cuGreenCtxCreate", description, 0, 1)
            yield label, fields(resource_of("cuGreenCtxGetDevResource", green))
            call("cuGreenCtxDestroy", green)
    yield "no flags", status("cuGreenCtxCreate", u64(), make("cuDevResourceGenerateDesc", whole, 1), 0, 0)


@probe
def green_contexts(rng):
    primary, green, store, word = make("cuCtxGetCurrent"), green_context(16), load(STORE)[1], alloc(4)
    context, stream, found = (
        make("cuCtxFromGreenCtx", green),
        make("cuGreenCtxStreamCreate", green, 1, -1),
        [u64(), u64()],
    )

    def name(handle):
        return {0: "null", primary: "primary", context: "converted"}.get(
            handle, "green" if handle == green else "other"
        )

    yield "conversion is stable", make("cuCtxFromGreenCtx", green) == context != primary
    yield "blocking stream", status("cuGreenCtxStreamCreate", u64(), green, 0, 0)
    call("cuStreamGetCtx_v2", stream, *found)
    yield "contexts of the stream", [name(found[0].value), found[1].value == green]
    call("cuStreamGetCtx", stream, found[0])
    yield "context of the stream", name(found[0].value)
    yield (
        "primary's kernel in the stream",
        [try_launch(store, 1, 1, word, 5, stream=stream), status("cuStreamSynchronize", stream)],
    )
    event = make("cuEventCreate", 2)
    yield "primary's event in the stream", status("cuEventRecord", event, stream)
    yield (
        "record and wait",
        [status("cuGreenCtxRecordEvent", green, event), status("cuGreenCtxWaitEvent", green, event)],
    )
    yield "primary waits for it", Spinner().waits(stream, ("cuCtxSynchronize",))
    spinner, apart = Spinner(), make("cuStreamCreate", 1)
    call("cuCtxPushCurrent_v2", context)
    yield "it waits for the primary", spinner.waits(apart, ("cuCtxSynchronize",))
    call("cuStreamSynchronize", apart)
    yield "current", [name(make("cuCtxGetCurrent")), get("cuCtxGetDevice", i32)]
    yield "resource", fields(resource_of("cuCtxGetDevResource", context))
    yield "split again", split(resource_of("cuGreenCtxGetDevResource", green), 8)[2]
    yield "multiprocessors", get("cuDeviceGetAttribute", i32, 16, 0)
    memory, own = alloc(4), make("cuStreamCreate", 0)
    yield "owner of memory", name(get("cuPointerGetAttribute", u64, 1, memory))
    call("cuStreamGetGreenCtx", own, found[1])
    yield "new streams are its", found[1].value == green
    yield "launch", [try_launch(store, 1, 1, memory, 6), status("cuCtxSynchronize")]
    for blocks in 16 * 32, 16 * 32 + 1:
        arguments = (u64 * 2)(*map(C.addressof, values := [u64(memory), u64(6)]))
        yield (
            f"cooperative launch of {blocks}",
            status("cuLaunchCooperativeKernel", store, blocks, 1, 1, 1, 1, 1, 0, 0, arguments),
        )
    call("cuCtxSynchronize")
    make("cuCtxPopCurrent_v2")
    yield (
        "destroy",
        [status("cuStreamDestroy_v2", own), status("cuStreamDestroy_v2", stream), status("cuGreenCtxDestroy", green)],
    )
    yield "memory outlives it", status("cuMemcpyDtoH_v2", values[1], memory, 4)


@probe
def compression(rng):
    yield "supported", get("cuDeviceGetAttribute", i32, 107, 0)
    for kind, location in (1, 1), (2, 1), (1, 3):
        asked, given = Properties(type=1, locationType=location, compression=kind), Properties()
        memory = get("cuMemCreate", u64, 2 << 20, asked, 0)
        if not isinstance(memory, str):
            call("cuMemGetAllocationPropertiesFromHandle", given, memory)
        yield f"kind {kind} at {location}", memory if isinstance(memory, str) else given.compression
    memory = make("cuMemCreate", 2 << 20, Properties(type=1, locationType=1, compression=1), 0)
    address = make("cuMemAddressReserve", 2 << 20, 0, 0, 0)
    call("cuMemMap", address, 2 << 20, 0, memory, 0)
    call("cuMemSetAccess", address, 2 << 20, Access(1, 0, 3), 1)
    call("cuMemsetD32_v2", address, 9, 4)
    yield "contents", download(address, 4, np.uint32).tolist()
