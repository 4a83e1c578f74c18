"""Memory pools, virtual memory, interprocess handles and stream memory operations."""

import ctypes as C

import numpy as np
from driver import (
    ERRORS,
    Access,
    PoolProps,
    alloc,
    call,
    get,
    i32,
    library,
    load,
    make,
    start,
    status,
    struct,
    try_launch,
    u32,
    u64,
)
from probes.graph_memory import MIB, attributes, outcome, reachable, read
from probes.graph_rules import zeros
from probes.graphs import INCREMENT, words
from registry import add, probe

PAGE = 2 * MIB
Props = struct(type=i32, handleTypes=i32, locationType=i32, locationId=i32, win32=u64, flags=u64)
MemoryOperation = struct(operation=i32, address=u64, value=u64, flags=u32, alias=u64, pad=u64)
THRESHOLD, RESERVED, RESERVED_HIGH, USED, USED_HIGH = range(4, 9)


def new_pool(**fields):
    return get("cuMemPoolCreate", u64, PoolProps(**{"allocType": 1, "locationType": 1} | fields))


def usage(pool):
    values = [u64() for _ in range(4)]
    for number, value in enumerate(values, RESERVED):
        call("cuMemPoolGetAttribute", pool, number, value)
    return "reserved {} (high {}), used {} (high {})".format(*(value.value for value in values))


@probe
def pool_properties(rng):
    for name, values in {
        "allocType": [2, 3],
        "handleTypes": [1, 2, 4, 16],
        "locationType": [0, 2, 3, 4, 5],
        "locationId": [99, -1],
        "win32": [1],
        "maxSize": [1, 1 << 60],
    }.items():
        for value in values:
            yield f"{name} {value}", outcome(new_pool(**{name: value}))
    pool = new_pool()
    for number, value in [(0, 0), (1, 0), (1, 5), (RESERVED, 0), (RESERVED_HIGH, 1), (USED, 0), (USED_HIGH, 0), (9, 0)]:
        result = status("cuMemPoolSetAttribute", pool, number, u64(value))
        yield (
            f"set {number} to {value}",
            f"{result}, {status('cuMemPoolGetAttribute', pool, number, back := u64())}, {back.value}",
        )
    for fields in [(1, 0, 3), (1, 0, 1), (1, 0, 0), (1, 0, 2), (1, 99, 3), (0, 0, 3), (2, 0, 3), (3, 0, 3)]:
        result = status("cuMemPoolSetAccess", pool, Access(*fields), 1)
        yield f"access {fields}", f"{result}, {get('cuMemPoolGetAccess', i32, pool, Access(*fields))}"
    yield "no access entries", status("cuMemPoolSetAccess", pool, None, 0)
    default = make("cuDeviceGetDefaultMemPool", 0)
    call("cuDeviceSetMemPool", 0, pool)
    yield "current", make("cuDeviceGetMemPool", 0) == pool
    call("cuMemPoolDestroy", pool)
    yield "current after its end", make("cuDeviceGetMemPool", 0) == default
    yield (
        "null pool",
        str([status("cuDeviceSetMemPool", 0, 0), status("cuMemPoolTrimTo", 0, 0), status("cuMemPoolDestroy", 0)]),
    )
    yield "device 99", str([status("cuDeviceGetDefaultMemPool", u64(), 99), status("cuDeviceSetMemPool", 99, default)])
    for location in [(1, 0), (2, 0), (3, 0), (0, 0), (1, 99)]:
        for kind in (1, 2):
            yield (
                f"default of {location}, type {kind}",
                outcome(get("cuMemGetDefaultMemPool", u64, Access(*location), kind)),
            )
    yield "export a plain pool", status("cuMemPoolExportToShareableHandle", i32(), default, 1, 0)


@probe(context=False)
def pool_accounting(rng):
    def take(size, stream=0):
        return make("cuMemAllocFromPoolAsync", size, pool, stream)

    start()
    pool, stream = new_pool(), make("cuStreamCreate", 1)
    small = [take(size) for size in (1, 1000, 513, 4096)]
    yield "steps", str([b - a for a, b in zip(small, small[1:])])
    yield "small", usage(pool)
    yield "attributes", attributes(small[1] + 8)
    yield "past its end", f"{reachable(small[3] + 4095)}, {reachable(small[3] + 4096)}"
    large = take(40 * MIB)
    yield "large", usage(pool)
    call("cuMemFreeAsync", large, 0)
    yield "freed", usage(pool)
    call("cuCtxSynchronize")
    yield "synchronised", f"{usage(pool)}, {reachable(large)}"
    yield "free twice", status("cuMemFreeAsync", large, 0)
    yield "free inside", status("cuMemFreeAsync", small[1] + 8, 0)
    yield "the rest", f"{[status('cuMemFreeAsync', address, 0) for address in small]}, {usage(pool)}"
    call("cuCtxSynchronize")
    yield "all free", usage(pool)
    for number in (RESERVED_HIGH, USED_HIGH):
        call("cuMemPoolSetAttribute", pool, number, u64(0))
    call("cuMemPoolSetAttribute", pool, THRESHOLD, u64(40 * MIB))
    call("cuMemFreeAsync", first := take(128 * MIB, stream), stream)
    call("cuStreamSynchronize", stream)
    yield "threshold of 40 MiB", usage(pool)
    yield "reuse in another stream", take(MIB) == first
    call("cuMemPoolTrimTo", pool, 0)
    yield "trimmed while in use", usage(pool)
    yield (
        "destroy while in use",
        f"{status('cuMemPoolDestroy', pool)}, {reachable(first)}, {status('cuMemFreeAsync', first, 0)}",
    )
    yield "free null", status("cuMemFreeAsync", 0, 0)
    yield (
        "free cuMemAlloc's",
        f"{status('cuMemFreeAsync', plain := alloc(64), 0)}, {status('cuCtxSynchronize')}, {reachable(plain)}",
    )
    yield "free managed", status("cuMemFreeAsync", make("cuMemAllocManaged", 64, 1), 0)
    yield "free pinned", status("cuMemFreeAsync", make("cuMemAllocHost_v2", 64), 0)


@probe(context=False)
def pool_limit(rng):
    start()
    for limit in (32 * MIB, 64 * MIB, 40 * MIB):
        pool = new_pool(maxSize=limit)
        yield str(limit), str([outcome(get("cuMemAllocFromPoolAsync", u64, 16 * MIB, pool, 0)) for _ in range(6)])


@probe(context=False)
def pool_kinds(rng):
    start()
    for label, fields in {
        "managed": {"allocType": 2},
        "host": {"locationType": 2},
        "NUMA": {"locationType": 3},
    }.items():
        pool = new_pool(**fields)
        address = make("cuMemAllocFromPoolAsync", 1000, pool, 0)
        call("cuCtxSynchronize")
        yield label, f"{attributes(address + 8)}; {reachable(address)}; {usage(pool)}"
        yield f"{label}, access", str([get("cuMemPoolGetAccess", i32, pool, Access(kind, 0)) for kind in (1, 2, 3)])
        yield (
            f"{label}, granted",
            f"{status('cuMemPoolSetAccess', pool, Access(1, 0, 3), 1)}; {attributes(address + 8)}",
        )
        yield f"{label}, free", status("cuMemFreeAsync", address, 0)


@probe
def pool_export(rng):
    pool = new_pool(handleTypes=1)
    address = make("cuMemAllocFromPoolAsync", 64, pool, 0)
    yield "pointer before the pool", status("cuMemPoolExportPointer", data := (u64 * 8)(), address)
    yield "wrong type", status("cuMemPoolExportToShareableHandle", u64(), pool, 2, 0)
    yield "flags", status("cuMemPoolExportToShareableHandle", u64(), pool, 1, 1)
    yield "pool", status("cuMemPoolExportToShareableHandle", descriptor := i32(), pool, 1, 0)
    yield "pointer", status("cuMemPoolExportPointer", data, address)
    yield "a plain pool's pointer", status("cuMemPoolExportPointer", (u64 * 8)(), make("cuMemAllocAsync", 64, 0))
    imported = get("cuMemPoolImportFromShareableHandle", u64, descriptor.value, 1, 0)
    yield "import", outcome(imported)
    yield "allocate from the import", outcome(get("cuMemAllocFromPoolAsync", u64, 64, imported, 0))
    call("cuMemsetD32_v2", address, 6, 4)
    alias = get("cuMemPoolImportPointer", u64, imported, data)
    yield "import the pointer", alias if isinstance(alias, str) else f"{read(alias)}, {status('cuMemFree_v2', alias)}"


def props(**fields):
    return Props(**{"type": 1, "locationType": 1} | fields)


def create(size=PAGE, **fields):
    return get("cuMemCreate", u64, size, props(**fields), 0)


def reserve(size, alignment=0, hint=0, flags=0):
    return get("cuMemAddressReserve", u64, size, alignment, hint, flags)


def allow(address, size, flags=3):
    return status("cuMemSetAccess", address, size, Access(1, 0, flags), 1)


@probe
def virtual_arguments(rng):
    yield "granularity", str([get("cuMemGetAllocationGranularity", u64, props(), option) for option in range(3)])
    for args in [
        (0,),
        (4096,),
        (65536,),
        (PAGE + 4096,),
        (PAGE, 3),
        (PAGE, 4096),
        (PAGE, 0, 4096),
        (PAGE, 0, 0, 1),
        (1 << 60,),
    ]:
        yield f"reserve {args}", outcome(reserve(*args))
    yield "aligned", reserve(PAGE, 1 << 30) % (1 << 30)
    for size in (0, 4096, 1 << 50):
        yield f"create {size}", outcome(create(size))
    for name, values in {
        "type": [0, 2],
        "handleTypes": [1, 2],
        "locationType": [0, 2, 3],
        "locationId": [99],
        "win32": [1],
    }.items():
        for value in values:
            yield f"create with {name} {value}", outcome(create(**{name: value}))
            yield (
                f"granularity with {name} {value}",
                get("cuMemGetAllocationGranularity", u64, props(**{name: value}), 0),
            )
    yield "create with flags", status("cuMemCreate", u64(), PAGE, props(), 1)
    yield "release null", status("cuMemRelease", 0)
    yield "free null", status("cuMemAddressFree", 0, PAGE)


@probe
def virtual_mapping(rng):
    base, first, second, (_, kernel) = reserve(8 * PAGE), create(), create(2 * PAGE), load(INCREMENT)
    yield "reserved", f"{reachable(base)}; {attributes(base + 8)}"
    for label, args in {
        "misaligned": (base + 4096, PAGE, 0, first, 0),
        "part of a page": (base, 4096, 0, first, 0),
        "more than the handle": (base, 2 * PAGE, 0, first, 0),
        "part of the handle": (base + 4 * PAGE, PAGE, 0, second, 0),
        "an offset": (base + 6 * PAGE, PAGE, PAGE, second, 0),
        "flags": (base, PAGE, 0, first, 1),
        "past the reservation": (base + 7 * PAGE, 2 * PAGE, 0, second, 0),
        "first": (base, PAGE, 0, first, 0),
        "over it": (base, PAGE, 0, first, 0),
        "second": (base + PAGE, 2 * PAGE, 0, second, 0),
        "first again": (base + 3 * PAGE, PAGE, 0, first, 0),
    }.items():
        yield f"map {label}", status("cuMemMap", *args)
    yield (
        "without access",
        f"{reachable(base)}; {get('cuMemGetAccess', u64, Access(1, 0), base)}; {attributes(base + 8)}",
    )
    yield "access to a hole", allow(base + 5 * PAGE, PAGE)
    yield "access to part of a mapping", allow(base + PAGE, PAGE)
    yield "access flags 2", allow(base, PAGE, 2)
    yield "access for device 99", status("cuMemSetAccess", base, PAGE, Access(1, 99, 3), 1)
    yield "access for the host", status("cuMemSetAccess", base, PAGE, Access(2, 0, 3), 1)
    yield (
        "access",
        f"{allow(base, 4 * PAGE)}; {get('cuMemGetAccess', u64, Access(1, 0), base + 8)}; {attributes(base + PAGE + 8)}",
    )
    call("cuMemsetD32_v2", base, 3, 4)
    yield "alias", words(base + 3 * PAGE)
    yield "set across mappings", status("cuMemsetD32_v2", base + PAGE - 8, 5, 4)
    yield "kernel across mappings", f"{try_launch(kernel, 1, 4, base + PAGE - 8, 1)}, {read(base + PAGE - 8)}"
    yield "retain", make("cuMemRetainAllocationHandle", base + 8) == first
    yield "retain cuMemAlloc's", get("cuMemRetainAllocationHandle", u64, alloc(64))
    yield "releases", str([status("cuMemRelease", first) for _ in range(2)])
    yield "still mapped", read(base)
    yield "cuMemFree", status("cuMemFree_v2", base)
    yield "IPC handle", status("cuIpcGetMemHandle", (u64 * 8)(), base)
    yield "export without the handle type", status("cuMemExportToShareableHandle", i32(), second, 1, 0)
    yield "read only", f"{allow(base, PAGE, 1)}, {read(base)}"
    yield "free while mapped", status("cuMemAddressFree", base, 8 * PAGE)
    yield "unmap part of a mapping", status("cuMemUnmap", base + PAGE, PAGE)
    yield "unmap two", status("cuMemUnmap", base, 3 * PAGE)
    yield "unmap a hole", status("cuMemUnmap", base, PAGE)
    yield "unmap a hole and mappings", status("cuMemUnmap", base, 8 * PAGE)
    other = reserve(4 * PAGE)
    yield "free part", status("cuMemAddressFree", other, PAGE)
    yield "free", str([status("cuMemAddressFree", other, 4 * PAGE) for _ in range(2)])
    yield "hint", reserve(PAGE, 0, other + PAGE) == other + PAGE


def forbidden(rng, flags):
    start()
    call("cuMemMap", base := reserve(PAGE), PAGE, 0, create(), 0)
    if flags:
        allow(base, PAGE, flags)
    yield "copy to it", status("cuMemcpyHtoD_v2", base, np.zeros(4, np.uint32), 16)
    yield "kernel", f"{try_launch(load(INCREMENT)[1], 1, 4, base, 1)}, {status('cuCtxSynchronize')}"


add("virtual_without_access", forbidden, 0, context=False)
add("virtual_read_only", forbidden, 1, context=False)


@probe
def virtual_export(rng):
    handle, base = create(handleTypes=1), reserve(2 * PAGE)
    yield "export", status("cuMemExportToShareableHandle", descriptor := i32(), handle, 1, 0)
    imported = make("cuMemImportFromShareableHandle", descriptor.value, 1)
    call("cuMemGetAllocationPropertiesFromHandle", back := Props(), imported)
    yield "properties", str([back.type, back.handleTypes, back.locationType, back.locationId])
    call("cuMemMap", base, PAGE, 0, handle, 0)
    call("cuMemMap", base + PAGE, PAGE, 0, imported, 0)
    allow(base, 2 * PAGE)
    call("cuMemsetD32_v2", base, 8, 4)
    yield "alias", words(base + PAGE)


class IpcHandle(C.Structure):
    _fields_ = (("words", u64 * 8),)


@probe
def interprocess_handles(rng):
    def by_value(name, *args):
        code = getattr(library(), name)(C.byref(u64()), *args)
        return ERRORS.get(code, f"ERROR_{code}")

    address, handle, again = alloc(4 * MIB), IpcHandle(), IpcHandle()
    yield "get", status("cuIpcGetMemHandle", handle, address)
    yield "inside", status("cuIpcGetMemHandle", again, address + 512)
    for label, pointer in {
        "null": 0,
        "managed": make("cuMemAllocManaged", 64, 1),
        "pinned": make("cuMemAllocHost_v2", 64),
        "pool": make("cuMemAllocAsync", 64, 0),
    }.items():
        yield label, status("cuIpcGetMemHandle", again, pointer)
    yield "open in the same process", by_value("cuIpcOpenMemHandle_v2", handle, 1)
    yield "open with flags 2", by_value("cuIpcOpenMemHandle_v2", handle, 2)
    yield "open zeros", by_value("cuIpcOpenMemHandle_v2", IpcHandle(), 1)
    yield "close what was not opened", status("cuIpcCloseMemHandle", address)
    for flags in (0, 2, 6):
        yield f"event with flags {flags}", status("cuIpcGetEventHandle", handle, make("cuEventCreate", flags))
    yield "open the event in the same process", by_value("cuIpcOpenEventHandle", handle)
    yield "open an event of zeros", by_value("cuIpcOpenEventHandle", IpcHandle())


@probe
def stream_memory_operations(rng):
    data, stream = zeros(), make("cuStreamCreate", 1)
    call("cuCtxSynchronize")
    for label, args in {
        "null": (0, 1, 0),
        "misaligned": (data + 2, 1, 0),
        "flags 1": (data, 1, 1),
        "flags 2": (data, 1, 2),
    }.items():
        yield f"write, {label}", status("cuStreamWriteValue32_v2", stream, *args)
    yield "write 64, misaligned", status("cuStreamWriteValue64_v2", stream, data + 4, 1, 0)
    yield "write to pageable memory", status("cuStreamWriteValue32_v2", stream, np.zeros(4, np.uint32), 1, 0)
    yield "write", status("cuStreamWriteValue32_v2", stream, data, 1, 0)
    yield "old write", status("cuStreamWriteValue32", stream, data, 1, 0)
    for flags in (0, 1, 2, 3, 4, 1 << 30):
        yield f"wait, flags {flags}", status("cuStreamWaitValue32_v2", stream, data, 1, flags)
    write = MemoryOperation(5, data + 8, 3 << 32 | 2)
    for label, (count, operation, flags) in {
        "one": (1, write, 0),
        "none": (0, write, 0),
        "flags": (1, write, 1),
        "type 0": (1, MemoryOperation(0), 0),
        "flush": (1, MemoryOperation(3), 0),
        "barrier": (1, MemoryOperation(6), 0),
        "256": (256, (MemoryOperation * 256)(*[write] * 256), 0),
        "257": (257, (MemoryOperation * 257)(*[write] * 257), 0),
    }.items():
        yield f"batch, {label}", status("cuStreamBatchMemOp_v2", stream, count, operation, flags)
    yield "result", f"{status('cuStreamSynchronize', stream)}, {words(data)}"
