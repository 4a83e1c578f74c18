"""The finer rules of contexts, memory, streams, events, functions, libraries and the linker."""

import ctypes as C

import numpy as np
from driver import (
    ARRAY,
    DEVICE,
    HEADER,
    HOST,
    UNIFIED,
    Array2D,
    Copy2D,
    Copy3D,
    alloc,
    call,
    download,
    f32,
    get,
    i32,
    load,
    make,
    second_context,
    start,
    status,
    try_launch,
    u32,
    u64,
    upload,
)
from registry import add, probe

PAGE = 4096
STORE = """
.global .align 4 .u32 counter = 5;
.global .attribute(.managed) .align 4 .u32 shared_with_host = 6;
.const .align 4 .u32 scale[2] = {2, 3};
.visible .entry probe(.param .u64 out, .param .u32 value) {
  .reg .b32 v; .reg .b64 p; ld.param.u64 p, [out]; ld.param.u32 v, [value]; st.global.u32 [p], v; ret;
}"""
SPIN = """.visible .entry probe(.param .u64 flag) {
  .reg .b32 v; .reg .b64 p, t, end; .reg .pred waiting; ld.param.u64 p, [flag];
  mov.u64 end, %globaltimer; add.u64 end, end, 300000000;
again: ld.volatile.u32 v, [p]; mov.u64 t, %globaltimer; setp.eq.u32 waiting, v, 0;
  setp.lt.and.u64 waiting, t, end, waiting; @waiting bra again; st.volatile.u32 [p+4], 1; ret;
}"""
KEPT = []  # registered memory must outlive its probe


def word(address):
    return int(download(address, 1, np.uint32)[0])


def pages(count):
    """Pageable memory that begins on a page, and its address."""
    data = np.zeros((count + 1) * PAGE, np.uint8)
    return data, -(-data.ctypes.data // PAGE) * PAGE


def state_of_primary():
    flags, active = u32(), i32()
    call("cuDevicePrimaryCtxGetState", 0, flags, active)
    return f"flags {flags.value}, active {active.value}"


@probe(context=False)
def primary_context(rng):
    call("cuInit", 0)
    yield "at first", state_of_primary()
    yield "reset while inactive", status("cuDevicePrimaryCtxReset_v2", 0)
    for flags in (3, 8, 256, 4):
        yield f"set flags {flags}", status("cuDevicePrimaryCtxSetFlags_v2", 0, flags)
    context = make("cuDevicePrimaryCtxRetain", 0)
    call("cuCtxSetCurrent", context)
    yield "retained", f"{state_of_primary()}, context's flags {get('cuCtxGetFlags', u32)}"
    yield "set flags while active", f"{status('cuDevicePrimaryCtxSetFlags_v2', 0, 2)}, {state_of_primary()}"
    yield "the older call while active", status("cuDevicePrimaryCtxSetFlags", 0, 1)
    call("cuCtxGetId", context, first := u64())
    yield "reset", f"{status('cuDevicePrimaryCtxReset_v2', 0)}, {state_of_primary()}"
    yield "still current", make("cuCtxGetCurrent") == context
    yield "allocate after the reset", status("cuMemAlloc_v2", u64(), 16)
    yield "device after the reset", get("cuCtxGetDevice", i32)
    yield "version after the reset", status("cuCtxGetApiVersion", context, u32())
    yield "make current after the reset", status("cuCtxSetCurrent", context)
    yield "push after the reset", status("cuCtxPushCurrent_v2", context)
    yield "same handle again", make("cuDevicePrimaryCtxRetain", 0) == context
    yield "allocate again", status("cuMemAlloc_v2", u64(), 16)
    call("cuCtxGetId", context, second := u64())
    yield "same id", first.value == second.value
    for count in range(3):
        yield f"release {count}", f"{status('cuDevicePrimaryCtxRelease_v2', 0)}, {state_of_primary()}"


@probe
def context_settings(rng):
    for flags in (0, 1, 3, 4, 7, 8, 16, 128, 256):
        result = status("cuCtxCreate_v2", context := u64(), flags, 0)
        yield f"create with {flags}", f"{result}, {get('cuCtxGetFlags', u32) if result == 'SUCCESS' else ''}"
        if result == "SUCCESS":
            call("cuCtxDestroy_v2", context.value)
    context = make("cuCtxCreate_v2", 0, 0)
    call("cuCtxGetApiVersion", context, version := u32())
    yield "version", version.value
    for flags in (2, 8, 128, 256):
        yield f"set flags {flags}", f"{status('cuCtxSetFlags', flags)}, {get('cuCtxGetFlags', u32)}"
    yield "limits", str([get("cuCtxGetLimit", u64, limit) for limit in range(11) if limit != 6])
    for limit, value in [
        (0, 1), (0, 1000), (0, 4096), (0, 1 << 20), (1, 1000), (1, 1 << 25), (2, 1000), (2, 5_000_000), (2, 1 << 26),
        (3, 4), (4, 100), (5, 0), (5, 33), (5, 128), (5, 129), (7, 1), (8, 1), (10, 1),
    ]:  # fmt: skip
        yield (
            f"limit {limit} to {value}",
            f"{status('cuCtxSetLimit', limit, value)}, {get('cuCtxGetLimit', u64, limit)}",
        )
    for value in (2, 4):
        yield f"cache {value}", f"{status('cuCtxSetCacheConfig', value)}, {get('cuCtxGetCacheConfig', i32)}"
        yield f"banks {value}", f"{status('cuCtxSetSharedMemConfig', value)}, {get('cuCtxGetSharedMemConfig', i32)}"
    call("cuCtxGetStreamPriorityRange", least := i32(), greatest := i32())
    yield "priorities", f"{least.value} {greatest.value}"
    yield "attach", make("cuCtxAttach", 0) == context
    yield "detach", f"{status('cuCtxDetach', context)}, current {make('cuCtxGetCurrent') == context}"
    yield "detach again", f"{status('cuCtxDetach', context)}, current {make('cuCtxGetCurrent') == context}"
    yield "destroy null", status("cuCtxDestroy_v2", 0)
    yield "detach another context", status("cuCtxDetach", second_context())


@probe(context=False)
def without_a_context(rng):
    start()
    context, address, pinned, plain = make("cuCtxGetCurrent"), alloc(64), make("cuMemAllocHost_v2", 64), pages(1)
    stream, event, (module, kernel) = make("cuStreamCreate", 0), make("cuEventCreate", 0), load(STORE)
    spare = alloc(64)
    call("cuCtxSetCurrent", 0)
    for name, *args in [
        ("cuMemGetInfo_v2", u64(), u64()), ("cuMemAllocHost_v2", u64(), 16), ("cuStreamCreate", u64(), 0),
        ("cuEventCreate", u64(), 0), ("cuStreamSynchronize", 0), ("cuStreamSynchronize", stream),
        ("cuEventRecord", event, stream), ("cuEventSynchronize", event), ("cuMemcpyHtoD_v2", address, plain[1], 4),
        ("cuMemcpyHtoDAsync_v2", address, pinned, 4, stream), ("cuMemsetD8Async", address, 0, 4, stream),
        ("cuMemGetAddressRange_v2", u64(), u64(), address), ("cuPointerGetAttribute", u64(), 3, address),
        ("cuMemHostGetDevicePointer_v2", u64(), pinned, 0), ("cuMemHostGetFlags", u32(), pinned),
        ("cuModuleGetFunction", u64(), module, "probe"), ("cuModuleGetGlobal_v2", u64(), u64(), module, "counter"),
        ("cuFuncGetAttribute", i32(), 0, kernel), ("cuLinkCreate_v2", 0, None, None, u64()),
        ("cuMemcpyPeer", address, context, address + 32, context, 4), ("cuCtxGetStreamPriorityRange", i32(), i32()),
        ("cuLibraryLoadData", u64(), HEADER + STORE, None, None, 0, None, None, 0), ("cuProfilerStart",),
        ("cuMemFree_v2", 0), ("cuMemFree_v2", spare), ("cuMemFreeHost", pinned),
    ]:  # fmt: skip
        yield f"{name}{' of null' if args == [0] else ''}", status(name, *args)
    yield "launch in a stream", try_launch(kernel, 1, 1, address, 1, stream=stream)
    for name, handle in [("cuStreamDestroy_v2", stream), ("cuEventDestroy_v2", event), ("cuModuleUnload", module)]:
        yield name, status(name, handle)


@probe(context=False)
def after_a_fault(rng):
    start()
    context, address, pinned = make("cuCtxGetCurrent"), alloc(64), make("cuMemAllocHost_v2", 64)
    stream, event, (module, kernel) = make("cuStreamCreate", 0), make("cuEventCreate", 0), load(STORE)
    try_launch(kernel, 1, 1, 0, 1)
    for name, *args in [
        ("cuCtxSynchronize",), ("cuCtxGetDevice", i32()), ("cuCtxGetFlags", u32()), ("cuCtxGetLimit", u64(), 0),
        ("cuCtxSetCurrent", context), ("cuDeviceGetAttribute", i32(), 1, 0), ("cuMemGetInfo_v2", u64(), u64()),
        ("cuStreamQuery", stream), ("cuStreamGetFlags", stream, u32()), ("cuEventQuery", event),
        ("cuEventRecord", event, stream), ("cuPointerGetAttribute", u64(), 2, address),
        ("cuModuleGetFunction", u64(), module, "probe"), ("cuFuncGetAttribute", i32(), 0, kernel),
        ("cuMemFree_v2", address), ("cuMemFreeHost", pinned), ("cuStreamDestroy_v2", stream),
        ("cuEventDestroy_v2", event), ("cuModuleUnload", module), ("cuDevicePrimaryCtxReset_v2", 0),
    ]:  # fmt: skip
        yield name, status(name, *args)


def across_contexts(rng, subject):
    start()
    ours, theirs = make("cuCtxGetCurrent"), make("cuCtxCreate_v2", 0, 0)
    memory = {"device": alloc(64), "pinned": make("cuMemAllocHost_v2", 64), "managed": make("cuMemAllocManaged", 64, 1)}
    stream, event, (_, kernel) = make("cuStreamCreate", 0), make("cuEventCreate", 0), load(STORE)
    call("cuEventRecord", event, stream)
    call("cuCtxSetCurrent", ours)
    if subject in memory:
        yield "device pointer", status("cuPointerGetAttribute", u64(), 3, memory[subject])
        yield "memset", status("cuMemsetD8_v2", memory[subject], 0, 4)
        yield "store", f"{try_launch(load(STORE)[1], 1, 1, memory[subject], 1)}, {status('cuCtxSynchronize')}"
        return
    own = make("cuEventCreate", 0)
    yield "their kernel in our stream", try_launch(kernel, 1, 1, memory["pinned"], 1)
    yield "their kernel in their stream", try_launch(kernel, 1, 1, memory["pinned"], 1, stream=stream)
    yield "our kernel in their stream", try_launch(load(STORE)[1], 1, 1, memory["pinned"], 1, stream=stream)
    yield "our event in their stream", status("cuEventRecord", own, stream)
    yield "wait for their event", status("cuStreamWaitEvent", 0, event, 0)
    call("cuEventRecord", own, 0)
    call("cuCtxSynchronize")
    yield "time between the two", status("cuEventElapsedTime", f32(), event, own)
    yield "free their memory", status("cuMemFree_v2", memory["device"])
    call("cuCtxDestroy_v2", theirs)
    yield "their pinned memory after their end", status("cuPointerGetAttribute", u64(), 2, memory["pinned"])
    yield "their managed memory after their end", status("cuPointerGetAttribute", u64(), 2, memory["managed"])


for subject in ("device", "pinned", "managed", "objects"):
    add(f"across_contexts.{subject}", across_contexts, subject, context=False)


def kinds_of_memory():
    plain, registered = pages(2), pages(2)
    call("cuMemHostRegister_v2", registered[1], 1000, 0)
    module = load(STORE)[0]
    call("cuModuleGetGlobal_v2", variable := u64(), None, module, "scale")
    call("cuModuleGetGlobal_v2", managed := u64(), None, module, "shared_with_host")
    kinds = {
        "device": alloc(1000), "pinned": make("cuMemAllocHost_v2", 1000), "registered": registered[1],
        "managed": make("cuMemAllocManaged", 1000, 1), "variable": variable.value, "managed variable": managed.value,
        "plain": plain[1],
    }  # fmt: skip
    KEPT.append((plain, registered))
    return kinds


@probe
def pointer_attributes(rng):
    def describe(result, raw, address):
        """The value, and how many bytes of it were written."""
        width = len(raw.tobytes().rstrip(b"\xaa"))
        value = int.from_bytes(raw[:width].tobytes(), "little", signed=width == 4)
        names = {address: "the start", address + 2: "the address", make("cuCtxGetCurrent"): "the context"}
        return f"{names.get(value, value)} in {width}" if result == "SUCCESS" else result

    for kind, address in kinds_of_memory().items():
        for number in (0, 1, 2, 3, 4, 6, 8, 9, 10, 11, 12, 13, 14, 16, 17, 22):
            one, many = np.full(16, 0xAA, np.uint8), np.full(16, 0xAA, np.uint8)
            single = status("cuPointerGetAttribute", one, number, address + 2)
            listed = status("cuPointerGetAttributes", 1, u32(number), u64(many.ctypes.data), address + 2)
            yield f"{kind} {number}", f"{describe(single, one, address)}; {describe(listed, many, address)}"


@probe
def host_memory(rng):
    for kind, address in kinds_of_memory().items():
        yield f"{kind}: flags", get("cuMemHostGetFlags", u32, address)
        yield f"{kind}: device pointer", status("cuMemHostGetDevicePointer_v2", u64(), address + 2, 0)
        yield f"{kind}: range", f"{status('cuMemGetAddressRange_v2', u64(), size := u64(), address + 2)}, {size.value}"
        if kind != "plain":
            yield f"{kind}: register", status("cuMemHostRegister_v2", address, 4, 0)
        if kind not in ("device", "managed"):
            yield f"{kind}: cuMemFree", status("cuMemFree_v2", address)
        if kind != "pinned":
            yield f"{kind}: cuMemFreeHost", status("cuMemFreeHost", address)
        if kind != "registered":
            yield f"{kind}: unregister", status("cuMemHostUnregister", address)
    for flags in (1, 4, 7, 8):
        address = get("cuMemHostAlloc", u64, 16, flags)
        yield f"pinned with {flags}", address if isinstance(address, str) else get("cuMemHostGetFlags", u32, address)
    yield "0 pinned bytes", get("cuMemAllocHost_v2", u64, 0)
    yield "0 managed bytes", get("cuMemAllocManaged", u64, 0, 1)
    yield "managed flags", " ".join(status("cuMemAllocManaged", u64(), 16, flags) for flags in range(5))
    yield "too much pinned", status("cuMemAllocHost_v2", u64(), 1 << 50)
    yield "too much managed", status("cuMemAllocManaged", u64(), 1 << 50, 1)
    yield "free inside pinned", status("cuMemFreeHost", make("cuMemAllocHost_v2", 64) + 8)
    yield "free null", status("cuMemFreeHost", 0)
    yield "no room for the sizes", status("cuMemGetInfo_v2", None, None)
    KEPT.append(memory := pages(4))
    base = memory[1]
    for label, offset, size, flags in [
        ("first", 100, 100, 0), ("same page", 300, 100, 0), ("overlapping", 150, 100, 0), ("around", 0, PAGE, 0),
        ("0 bytes", PAGE, 0, 0), ("bad flags", PAGE, 16, 16), ("read-only", 2 * PAGE, PAGE, 8),
    ]:  # fmt: skip
        yield f"register {label}", status("cuMemHostRegister_v2", base + offset, size, flags)
    yield "register null", status("cuMemHostRegister_v2", 0, 16, 0)
    yield "register unmapped", status("cuMemHostRegister_v2", 1 << 16, 16, 0)
    yield "beside the registered bytes", status("cuPointerGetAttribute", u64(), 2, base + 250)
    yield "copy into read-only", status("cuMemcpyDtoH_v2", base + 2 * PAGE, alloc(64), 4)
    yield "unregister inside", status("cuMemHostUnregister", base + 104)
    yield "unregister null", status("cuMemHostUnregister", 0)


@probe
def copies_between_kinds(rng):
    kinds, device = kinds_of_memory(), alloc(2 * PAGE)
    for kind in ("device", "pinned", "registered", "managed", "plain"):
        address = kinds[kind]
        yield f"{kind} as a host source", status("cuMemcpyHtoD_v2", device, address, 16)
        yield f"{kind} as a host target", status("cuMemcpyDtoH_v2", address, device, 16)
        yield f"{kind} as a device source", status("cuMemcpyDtoH_v2", kinds["plain"], address, 16)
        yield f"{kind} as a device target", status("cuMemcpyHtoD_v2", address, kinds["plain"] + 64, 16)
        yield f"{kind}, memset", status("cuMemsetD8_v2", address, 0, 16)
        yield f"{kind}, past its end", status("cuMemcpy", device, address, 1100)
        if kind != "device":
            yield f"{kind}, past its end as a host source", status("cuMemcpyHtoD_v2", device, address, 1100)
        for name, number in [("host", HOST), ("device", DEVICE), ("unified", UNIFIED)]:
            if (kind, name) != ("device", "host"):
                copy = Copy2D(srcMemoryType=number, srcHost=address, srcDevice=address, WidthInBytes=16, Height=1)
                copy.dstMemoryType, copy.dstDevice = DEVICE, device
                yield f"{kind} called {name}", status("cuMemcpy2D_v2", copy)
    yield "peer copy without contexts", status("cuMemcpyPeer", device, 0, kinds["device"], 0, 16)
    yield "memset nothing at null", status("cuMemsetD32_v2", 0, 0, 0)
    for pitch, width, height in [(0, 4, 1), (4, 4, 1), (0, 4, 2), (18, 4, 2), (18, 4, 1), (16, 0, 2), (1 << 40, 4, 1)]:
        yield f"memset, pitch {pitch}, {width} x {height}", status("cuMemsetD2D32_v2", device, pitch, 0, width, height)
    array = make("cuArrayCreate_v2", Array2D(16, 4, 1, 1))
    yield "two rows of an array as one", status("cuMemcpyHtoA_v2", array, 0, kinds["plain"], 32)
    yield "the second row of an array by offset", status("cuMemcpyHtoA_v2", array, 16, kinds["plain"], 16)
    yield "a null array", status("cuMemcpyHtoA_v2", 0, 0, kinds["plain"], 16)
    yield "nothing to a null array", status("cuMemcpyHtoA_v2", 0, 0, kinds["plain"], 0)


BOXES = {
    "pitch 0 with x": {"srcPitch": 0, "srcXInBytes": 3}, "pitch 0 with y": {"srcPitch": 0, "srcY": 1},
    "pitch 0 with x, one row": {"srcPitch": 0, "srcXInBytes": 3, "Height": 1, "Depth": 1},
    "pitch 0 with y, one row": {"srcPitch": 0, "srcY": 1, "Height": 1, "Depth": 1},
    "height 0 with y": {"srcHeight": 0, "srcY": 1}, "height 0 with z": {"srcHeight": 0, "srcZ": 1},
    "height 0 with y, one slice": {"srcHeight": 0, "srcY": 1, "Depth": 1},
    "height 0 with z, one slice": {"srcHeight": 0, "srcZ": 1, "Depth": 1},
    "low height, one slice": {"srcHeight": 1, "Depth": 1}, "y past the height, one slice": {"srcY": 5, "Depth": 1},
    "x past the pitch, one row": {"srcXInBytes": 9, "Height": 1, "Depth": 1},
    "x past the pitch, one slice": {"srcXInBytes": 9, "Depth": 1},
    "huge pitch, one row": {"srcPitch": 1 << 40, "Height": 1, "Depth": 1},
    "huge height, one slice": {"srcHeight": 1 << 40, "Depth": 1},
    "empty with a bad type": {"Depth": 0, "srcMemoryType": 0}, "empty from null": {"Height": 0, "srcDevice": 0},
    "empty with a small pitch": {"Height": 0, "srcPitch": 1},
    "empty from a null array": {"WidthInBytes": 0, "srcMemoryType": ARRAY},
}  # fmt: skip


def odd_boxes(rng, function):
    """A valid 2 x 2 x 2 copy from a volume 8 bytes wide and 4 rows high, with some things changed."""
    source = upload(np.arange(256, dtype=np.uint8))
    for label, changes in BOXES.items():
        target = np.full(8, 255, np.uint8)
        copy = Copy2D() if "2D" in function else Copy3D(Depth=2, srcHeight=4, dstHeight=2)
        copy.srcMemoryType, copy.srcDevice, copy.srcPitch = DEVICE, source, 8
        copy.dstMemoryType, copy.dstHost, copy.dstPitch = HOST, target.ctypes.data, 2
        copy.WidthInBytes, copy.Height = 2, 2
        for name, value in changes.items():
            setattr(copy, name, value)
        yield label, f"{status(function, copy)}, {target.tolist()}"


for function in ("cuMemcpy2D_v2", "cuMemcpy3D_v2", "cuMemcpy3DPeer"):
    add(f"odd_boxes.{function}", odd_boxes, function)


@probe
def calls_that_wait(rng):
    """Whether a call returns before a kernel that was launched earlier has ended."""
    (_, spin), (module, _), flag = load(SPIN), load(STORE), make("cuMemHostAlloc", 8, 2)
    blocking, apart = make("cuStreamCreate", 0), make("cuStreamCreate", 1)
    kinds, device, words = kinds_of_memory(), alloc(PAGE), (u32 * 2).from_address(flag)
    plain, pinned, managed = kinds["plain"], kinds["pinned"], kinds["managed"]
    for label, stream, name, *args in [
        ("pageable to device", 0, "cuMemcpyHtoD_v2", device, plain, 64),
        ("pinned to device", 0, "cuMemcpyHtoD_v2", device, pinned, 64),
        ("device to device", 0, "cuMemcpyDtoD_v2", device, kinds["device"], 64),
        ("device to managed", 0, "cuMemcpy", managed, device, 64),
        ("pageable to pageable", 0, "cuMemcpy", plain, plain + 64, 64),
        ("memset of device", 0, "cuMemsetD8_v2", device, 0, 64),
        ("memset of pinned", 0, "cuMemsetD8_v2", pinned, 0, 64),
        ("memset of managed", 0, "cuMemsetD8_v2", managed, 0, 64),
        ("async from pageable", apart, "cuMemcpyHtoDAsync_v2", device, plain, 64, apart),
        ("async to pageable", apart, "cuMemcpyDtoHAsync_v2", plain, device, 64, apart),
        ("async pinned to pinned", apart, "cuMemcpyAsync", pinned, pinned + 64, 64, apart),
        ("async pageable to managed", apart, "cuMemcpyAsync", managed, plain, 64, apart),
        ("legacy stream, after a blocking one", blocking, "cuStreamSynchronize", 0),
        ("legacy stream, after a non-blocking one", apart, "cuStreamSynchronize", 0),
        ("blocking stream, after the legacy one", 0, "cuStreamSynchronize", blocking),
        ("per-thread stream, after the legacy one", 0, "cuStreamSynchronize", 2),
        ("query of the legacy stream", blocking, "cuStreamQuery", 0),
        ("query of a blocking stream", 0, "cuStreamQuery", blocking),
        ("allocate", apart, "cuMemAlloc_v2", u64(), 64), ("free", apart, "cuMemFree_v2", alloc(1 << 22)),
        ("free pinned", apart, "cuMemFreeHost", make("cuMemAllocHost_v2", 1 << 22)),
        ("unload", apart, "cuModuleUnload", module),
    ]:  # fmt: skip
        words[:] = 0, 0
        try_launch(spin, 1, 1, flag, stream=stream)
        yield label, f"{status(name, *args)}, {'waited' if words[1] else 'returned'}"
        words[0] = 1
        call("cuCtxSynchronize")


@probe
def streams_and_events(rng):
    yield "stream flags", " ".join(status("cuStreamCreate", u64(), flags) for flags in range(3))
    yield "event flags", " ".join(status("cuEventCreate", u64(), flags) for flags in range(9))
    for asked in (3, -2, -99):
        call("cuStreamGetPriority", make("cuStreamCreateWithPriority", 0, asked), priority := i32())
        yield f"priority {asked}", priority.value
    stream, event = make("cuStreamCreate", 1), make("cuEventCreate", 0)
    for handle in range(3):
        yield f"flags of stream {handle}", f"{status('cuStreamGetFlags', handle, flags := u32(9))}, {flags.value}"
    yield "destroy the null stream", status("cuStreamDestroy_v2", 0)
    yield "destroy a null event", status("cuEventDestroy_v2", 0)
    yield "record a null event", status("cuEventRecord", 0, stream)
    yield "wait for a null event", status("cuStreamWaitEvent", stream, 0, 0)
    for flags in (1, 2):
        yield f"record with {flags}", status("cuEventRecordWithFlags", event, stream, flags)
        yield f"wait with {flags}", status("cuStreamWaitEvent", stream, event, flags)
    for number in (0, 1, 2, 3, 8, 9, 10):
        value = np.zeros(16, np.int32)
        yield f"attribute {number}", f"{status('cuStreamGetAttribute', stream, number, value)}, {value[0]}"


def kernel_with(tuning="", shared=0):
    tile = f".shared .align 4 .b8 tile[{shared}]; st.volatile.shared.u32 [tile], 0;" if shared else ""
    return load(f".visible .entry probe() {tuning} {{ {tile} ret; }}")[1]


@probe
def functions(rng):
    module, kernel = load(STORE)
    tiled = kernel_with(".maxntid 64, 2, 1", 1000)
    for label, function in [("plain", kernel), ("tiled", tiled)]:
        yield label, str([get("cuFuncGetAttribute", i32, number, function) for number in range(17) if number != 4])
    for number, value in [(0, 64), (8, -1), (8, 231448), (8, 231449), (9, -2), (9, 50), (9, 101), (14, 1), (15, 3)]:
        result = status("cuFuncSetAttribute", tiled, number, value & 0xFFFFFFFF)
        yield f"set {number} to {value}", f"{result}, {get('cuFuncGetAttribute', i32, number, tiled)}"
    yield "above maxntid", " ".join(try_launch(tiled, 1, block) for block in (128, 129, (1, 128)))
    required = kernel_with(".reqntid 32, 2")
    yield "reqntid", " ".join(try_launch(required, 1, block) for block in ((32, 2), 64, 32))
    yield "reqntid's most threads", get("cuFuncGetAttribute", i32, 0, required)
    yield "the same handle again", make("cuModuleGetFunction", module, "probe") == kernel
    yield "a variable as a function", status("cuModuleGetFunction", u64(), module, "counter")
    yield "a function as a variable", status("cuModuleGetGlobal_v2", u64(), u64(), module, "probe")
    yield "no room for a variable", status("cuModuleGetGlobal_v2", None, None, module, "counter")
    yield "null module", status("cuModuleGetFunction", u64(), 0, "probe")
    yield "null name", status("cuModuleGetFunction", u64(), module, None)
    yield "null image", status("cuModuleLoadData", u64(), None)
    for index in range(3):
        result = status("cuFuncGetParamInfo", kernel, index, offset := u64(), size := u64())
        yield f"parameter {index}", f"{result}, {offset.value}, {size.value}"
    packed, idle = (u64 * 1024)(), load(".visible .entry probe(.param .u64 a, .param .u32 b) { ret; }")[1]
    for size in (0, 8, 12, 13, 16, 17, 64, 4096, 8000):
        length = u64(size)
        extra = (u64 * 5)(1, C.addressof(packed), 2, C.addressof(length), 0)
        yield f"{size} packed bytes", status("cuLaunchKernel", idle, 1, 1, 1, 1, 1, 1, 0, 0, None, extra)


@probe
def staged_launch(rng):
    (_, kernel), out = load(STORE), upload(np.zeros(1, np.uint32))
    yield "set the address", status("cuParamSetv", kernel, 0, u64(out), 8)
    yield "set the value", status("cuParamSeti", kernel, 8, 77)
    yield "set far outside", status("cuParamSeti", kernel, 1 << 20, 0)
    yield "set the size", status("cuParamSetSize", kernel, 12)
    yield "launch without a shape", status("cuLaunchGrid", kernel, 1, 1)
    yield "shapes", " ".join(status("cuFuncSetBlockShape", kernel, x, 1, 1) for x in (0, 1025, 32))
    yield "launch", f"{status('cuLaunchGrid', kernel, 2, 2)}, {word(out)}"
    yield "an empty grid", status("cuLaunchGrid", kernel, 0, 1)


@probe
def occupancy(rng):
    for shared in (0, 20000):
        kernel = kernel_with(shared=shared)
        for threads, dynamic in [(0, 0), (1, 0), (65, 0), (1024, 0), (1025, 0), (32, 9000), (32, 49152), (32, 60000)]:
            blocks = get("cuOccupancyMaxActiveBlocksPerMultiprocessor", i32, kernel, threads, dynamic)
            yield f"{shared} + {dynamic} bytes, {threads} threads", blocks
        for dynamic, limit in [(0, 0), (0, 100), (0, 700), (25000, 200), (1 << 20, 0)]:
            result = status(
                "cuOccupancyMaxPotentialBlockSize", grid := i32(), block := i32(), kernel, 0, dynamic, limit
            )
            yield f"{shared} + {dynamic} bytes, up to {limit}", f"{result}, {grid.value} x {block.value}"
        for blocks in (0, 1, 7, 16, 33):
            yield (
                f"{shared} bytes, {blocks} blocks",
                get("cuOccupancyAvailableDynamicSMemPerBlock", u64, kernel, blocks, 64),
            )
    for grid in (264, 265):
        result = status("cuLaunchCooperativeKernel", kernel_with(), grid, 1, 1, 1024, 1, 1, 0, 0, None)
        yield f"{grid} cooperative blocks", result


def load_library(text):
    return make("cuLibraryLoadData", text, None, None, 0, None, None, 0)


@probe
def libraries(rng):
    loaded, out = load_library(HEADER + STORE), alloc(4)
    kernel, module = make("cuLibraryGetKernel", loaded, "probe"), make("cuLibraryGetModule", loaded)
    function = make("cuKernelGetFunction", kernel)
    yield "one function", make("cuModuleGetFunction", module, "probe") == function
    yield "launch the kernel", f"{try_launch(kernel, 1, 1, out, 9)}, {word(out)}"
    yield "unknown kernel", status("cuLibraryGetKernel", u64(), loaded, "other")
    for name in ("counter", "shared_with_host"):
        yield (
            f"{name} as global, managed",
            " ".join(
                status(getter, u64(), u64(), loaded, name) for getter in ("cuLibraryGetGlobal", "cuLibraryGetManaged")
            ),
        )
    call("cuKernelSetAttribute", 8, 60000, kernel, 0)
    yield "the function follows the kernel", get("cuFuncGetAttribute", i32, 8, function)
    call("cuFuncSetAttribute", function, 8, 70000)
    yield "the kernel follows the function", get("cuKernelGetAttribute", i32, 8, kernel, 0)
    call("cuKernelSetAttribute", 8, 80000, kernel, 0)
    yield "the function's own value", get("cuFuncGetAttribute", i32, 8, function)
    yield "unload its module", status("cuModuleUnload", module)
    yield "unload", status("cuLibraryUnload", loaded)
    yield "unload null", status("cuLibraryUnload", 0)


CALLER = """.extern .func (.param .b32 r) seven();
.visible .entry probe(.param .u64 out) {
  .reg .b32 v; .reg .b64 p; .param .b32 r; call (r), seven; ld.param.b32 v, [r];
  ld.param.u64 p, [out]; st.global.u32 [p], v; ret;
}"""
CALLEE = ".visible .func (.param .b32 r) seven() { st.param.b32 [r], 7; ret; }"


@probe
def linker(rng):
    def link(*texts, kind=1):
        log = C.create_string_buffer(1024)
        options, values = (i32 * 2)(5, 6), (u64 * 2)(C.addressof(log), len(log))
        call("cuLinkCreate_v2", 2, options, values, state := u64())
        steps = [status("cuLinkAddData_v2", state.value, kind, t, len(t) + 1, "name", 0, None, None) for t in texts]
        if set(steps) <= {"SUCCESS"}:
            steps.append(status("cuLinkComplete", state.value, image := u64(), u64()))
        if texts and set(steps) == {"SUCCESS"}:
            kernel, out = make("cuModuleGetFunction", make("cuModuleLoadData", image.value), "probe"), alloc(4)
            steps.append(f"{try_launch(kernel, 1, 1, out)} {word(out)}")
        call("cuLinkDestroy", state.value)
        return f"{' '.join(steps)}, {'a log' if log.value else 'no log'}, size - length {values[1] - len(log.value)}"

    yield "two parts", link(HEADER + CALLER, HEADER + CALLEE)
    yield "a missing part", link(HEADER + CALLER)
    yield "a part twice", link(HEADER + CALLER, HEADER + CALLEE, HEADER + CALLEE)
    yield "bad PTX", link(HEADER + CALLEE.replace("ret;", "wrong;"))
    yield "prose", link("hello")
    yield "nothing", link()
    yield "an unknown kind", link(HEADER + CALLEE, kind=9)


@probe
def managed_advice(rng):
    def attribute(number, address, size=PAGE, count=1):
        values = np.full(count, 99, np.int32)
        result = status("cuMemRangeGetAttribute", values, 4 * count, number, address, size)
        return values.tolist() if result == "SUCCESS" else result

    size, cpu, stream = 1 << 22, 0xFFFFFFFF, make("cuStreamCreate", 1)
    base = make("cuMemAllocManaged", size, 1)
    yield "at first", str([attribute(number, base) for number in range(10)])
    for advice, device in [(1, 0), (3, cpu), (5, 0), (5, cpu), (0, 0), (7, 0), (3, 99)]:
        yield f"advice {advice} for {device}", status("cuMemAdvise", base, size // 2, advice, device)
    yield "prefetch", status("cuMemPrefetchAsync", base, size // 2, 0, stream)
    call("cuCtxSynchronize")
    yield "advised half", str([attribute(number, base) for number in range(1, 9)])
    yield "accessed by", str(attribute(3, base, count=3))
    yield "whole", str([attribute(number, base, size) for number in range(1, 5)])
    yield "too large a result", attribute(1, base, count=2)
    for label, address, length in [("0 bytes", base, 0), ("past the end", base, size + 1), ("device", alloc(64), 64)]:
        yield f"{label}: advise, prefetch, query", " ".join([
            status("cuMemAdvise", address, length, 1, 0), status("cuMemPrefetchAsync", address, length, 0, stream),
            str(attribute(1, address, length)),
        ])  # fmt: skip
    yield "prefetch to device 99", status("cuMemPrefetchAsync", base, size, 99, stream)
    for where, address, length, flags in [
        (stream, 0, 0, 4), (stream, 0, size, 1), (stream, 0, 64, 4), (stream, 64, 0, 4), (0, 0, 0, 4),
    ]:  # fmt: skip
        result = status("cuStreamAttachMemAsync", where, base + address, length, flags)
        yield f"attach {length} at {address} with {flags} to {'a' if where else 'no'} stream", result


@probe
def batches(rng):
    stream, source, target = (
        make("cuStreamCreate", 1),
        upload(np.arange(8, dtype=np.uint8)),
        upload(np.zeros(8, np.uint8)),
    )
    call("cuCtxSynchronize")

    def batch(sizes=(2, 2), order=1, starts=(0,), where=stream):
        attributes = (u32 * 12)(order, 0, 0, 0, 0, 0, order)
        lists = (u64 * 2)(target, target + 4), (u64 * 2)(source + 1, source + 6), (u64 * 2)(*sizes)
        result = status("cuMemcpyBatchAsync_v2", *lists, len(sizes), attributes, (u64 * 2)(*starts), len(starts), where)
        call("cuCtxSynchronize")
        return download(target, 8).tolist() if result == "SUCCESS" else result

    yield "second overruns", batch(sizes=(2, 9))
    yield "no order", batch(order=0)
    yield "starts at 1", batch(starts=(1,))
    yield "legacy stream", batch(where=0)
    yield "no copies", batch(sizes=())
    yield "an empty copy", batch(sizes=(2, 0))
    yield "valid", batch(starts=(0, 1))


@probe
def devices(rng):
    for size in (1, 5):
        name = C.create_string_buffer(b"x" * 8)
        yield f"name in {size} bytes", f"{status('cuDeviceGetName', name, size, 0)}, {len(name.value)}"
    for size in (5, 12, 13):
        yield f"bus id in {size} bytes", status("cuDeviceGetPCIBusId", C.create_string_buffer(16), size, 0)
    for text in ("0000:fe:1f.0", "nonsense", ""):
        yield f"device at {text}", get("cuDeviceGetByPCIBusId", i32, text)
    yield "attribute of device 99", get("cuDeviceGetAttribute", i32, 1, 99)
    yield "peer 99", get("cuDeviceCanAccessPeer", i32, 0, 99)
    yield "pair of one device", get("cuDeviceGetP2PAttribute", i32, 2, 0, 0)
    yield "affinity", get("cuDeviceGetExecAffinitySupport", i32, 0, 0)
    yield "profiler", f"{status('cuProfilerStart')} {status('cuProfilerStop')}"
    for flags in (0, 3, 4):
        yield f"lookup with {flags}", status("cuGetProcAddress_v2", "cuMemcpy", u64(), 12000, flags, None)
    yield "the older lookup of nothing", status("cuGetProcAddress", "cuNoSuchCall", u64(), 12000, 0)


def narrow_calls(rng, creator):
    """The forms from before CUDA 3.2, whose addresses and sizes have 32 bits."""
    call("cuInit", 0)
    context = make(creator, 0, 0)
    call("cuCtxGetApiVersion", context, version := u32())
    yield "version", version.value
    data, address = np.arange(16, dtype=np.uint8), u32()
    for name, *args in [("cuMemGetInfo", u32(), u32()), ("cuMemAlloc", address, 64), ("cuMemAllocHost", u64(), 64)]:
        yield name, status(name, *args)
    yield "cuMemcpyHtoD", status("cuMemcpyHtoD", address.value, data, 16)
    yield "cuMemsetD8", status("cuMemsetD8", address.value, 0, 16)
    yield "cuMemFree", status("cuMemFree", address.value)
    yield "cuMemAlloc_v2", status("cuMemAlloc_v2", u64(), 64)


for creator in ("cuCtxCreate", "cuCtxCreate_v2"):
    add(f"narrow_calls.{creator}", narrow_calls, creator, context=False)
