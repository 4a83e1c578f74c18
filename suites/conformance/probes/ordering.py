"""Which calls wait for earlier work or take a place in a stream, registered memory, and NVIDIA's variables."""

import ctypes as C
import mmap
import os

from driver import (
    HEADER,
    Array2D,
    Array3D,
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
    try_launch,
    u32,
    u64,
)
from probes.objects import PAGE, SPIN, STORE
from registry import add, probe

libc = C.CDLL(None)
libc.mmap.restype = u64


def pages(count, protection):
    return libc.mmap(None, u64(count * PAGE), protection, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, u64(0))


class Spinner:
    """A kernel that runs until it is told to stop, or for 0.3 s."""

    def __init__(self):
        self.kernel, self.flag = load(SPIN)[1], make("cuMemHostAlloc", 8, 3)
        self.words = (u32 * 2).from_address(self.flag)

    def waits(self, stream, *calls):
        self.words[:] = 0, 0
        try_launch(self.kernel, 1, 1, self.flag, stream=stream)
        answer = ", ".join([*(status(*each) for each in calls), "waited" if self.words[1] else "returned"])
        self.words[0] = 1
        call("cuCtxSynchronize")
        return answer


def graph_allocation(stream):
    call("cuStreamBeginCapture_v2", stream, 0)
    address, graph = make("cuMemAllocAsync", 64, stream), u64()
    call("cuStreamEndCapture", stream, graph)
    call("cuGraphLaunch", make("cuGraphInstantiateWithFlags", graph.value, 0), stream)
    return address


@probe
def frees_that_wait(rng):
    spinner, stream, registered = Spinner(), make("cuStreamCreate", 1), pages(1, 3)
    call("cuMemHostRegister_v2", registered, PAGE, 0)
    array = Array2D(Width=1024, Height=1024, Format=1, NumChannels=4)
    mipmaps = Array3D(Width=1024, Height=1024, Format=1, NumChannels=4)
    pool = make("cuMemPoolCreate", PoolProps(allocType=1, locationType=1))
    calls = {
        "pool memory": ("cuMemFree_v2", make("cuMemAllocAsync", 64, stream)),
        "graph memory": ("cuMemFree_v2", graph_allocation(stream)),
        "small": ("cuMemFree_v2", alloc(64)),
        "null": ("cuMemFree_v2", 0),
        "managed": ("cuMemFree_v2", make("cuMemAllocManaged", 64, 1)),
        "registered": ("cuMemHostUnregister", registered),
        "array": ("cuArrayDestroy", make("cuArrayCreate_v2", array)),
        "mipmapped array": ("cuMipmappedArrayDestroy", make("cuMipmappedArrayCreate", mipmaps, 2)),
        "pool": ("cuMemPoolDestroy", pool),
        "unused library": (
            "cuLibraryUnload",
            make("cuLibraryLoadData", ".version 8.0\n.target sm_90\n", 0, 0, 0, 0, 0, 0),
        ),
        "stream": ("cuStreamDestroy_v2", make("cuStreamCreate", 1)),
    }
    call("cuCtxSynchronize")
    for label, each in calls.items():
        yield label, spinner.waits(stream, each)


@probe
def work_in_streams(rng):
    """Whether a call makes a blocking stream follow the legacy one."""
    spinner, stream, managed = Spinner(), make("cuStreamCreate", 0), make("cuMemAllocManaged", PAGE, 1)
    pooled, one, host = make("cuMemAllocAsync", 64, stream), (u64 * 1), 2
    calls = {
        "prefetch": ("cuMemPrefetchAsync_v2", managed, PAGE, host, 0, stream),
        "batch of prefetches": ("cuMemPrefetchBatchAsync", one(managed), one(PAGE), 1, one(1), one(0), 1, 0, stream),
        "discard": ("cuMemDiscardBatchAsync", one(managed), one(PAGE), 1, 0, stream),
        "attach": ("cuStreamAttachMemAsync", stream, managed, 0, 1),
        "attach to the stream": ("cuStreamAttachMemAsync", stream, managed, 0, 4),
        "allocate": ("cuMemAllocAsync", u64(), 64, stream),
        "free": ("cuMemFreeAsync", pooled, stream),
        "empty copy": ("cuMemcpyAsync", managed, managed, 0, stream),
        "empty memset": ("cuMemsetD8Async", managed, 0, 0, stream),
        "wait for a new event": ("cuStreamWaitEvent", stream, make("cuEventCreate", 0), 0),
    }
    for label, each in calls.items():
        yield label, spinner.waits(0, each, ("cuStreamSynchronize", stream))


@probe
def batches_in_a_capture(rng):
    stream, managed, one = make("cuStreamCreate", 1), make("cuMemAllocManaged", PAGE, 1), (u64 * 1)
    in_order = (u32 * 6)(1)
    calls = {
        "copy": ("cuMemcpyBatchAsync_v2", one(alloc(4)), one(alloc(4)), one(4), 1, in_order, one(0), 1, stream),
        "prefetch": ("cuMemPrefetchBatchAsync", one(managed), one(PAGE), 1, one(1), one(0), 1, 0, stream),
        "discard": ("cuMemDiscardBatchAsync", one(managed), one(PAGE), 1, 0, stream),
        "attach": ("cuStreamAttachMemAsync", stream, managed, 0, 1),
    }
    for label, each in calls.items():
        call("cuStreamBeginCapture_v2", stream, 0)
        yield label, [status(*each), status("cuStreamEndCapture", stream, u64())]


@probe
def registering(rng):
    for label, protection in {"no access": 0, "read-only": 1, "writable": 3}.items():
        for flags in 0, 8:
            yield f"{label}, flags {flags}", status("cuMemHostRegister_v2", pages(2, protection), 2 * PAGE, flags)
    mixed = pages(3, 3)
    libc.mprotect(u64(mixed + PAGE), u64(PAGE), 1)
    yield "read-only in the middle", status("cuMemHostRegister_v2", mixed, 3 * PAGE, 0)
    libc.munmap(u64(mixed + PAGE), u64(PAGE))
    yield "hole in the middle", status("cuMemHostRegister_v2", mixed, 3 * PAGE, 0)


@probe
def registered_and_then_unmapped(rng):
    store, memory = load(STORE)[1], pages(2, 3)
    call("cuMemHostRegister_v2", memory, 2 * PAGE, 0)
    libc.munmap(u64(memory), u64(PAGE))
    for offset in 0, PAGE:
        yield f"store at {offset}", [try_launch(store, 1, 1, memory + offset, 7 + offset), status("cuCtxSynchronize")]
    yield "the host sees", u32.from_address(memory + PAGE).value
    yield "unregister", status("cuMemHostUnregister", memory)


@probe
def free_under_a_copy_in_another_context(rng):
    spinner, source, target = Spinner(), alloc(1 << 22), make("cuMemHostAlloc", 4, 3)
    call("cuMemsetD32_v2", source, 42, 1)
    call("cuCtxSynchronize")
    call("cuCtxPushCurrent_v2", second_context())
    stream = make("cuStreamCreate", 1)
    try_launch(load(SPIN)[1], 1, 1, spinner.flag, stream=stream)
    call("cuMemcpyDtoHAsync_v2", target, source, 4, stream)
    make("cuCtxPopCurrent_v2")
    yield "free", status("cuMemFree_v2", source)
    yield "copy", [status("cuStreamSynchronize", stream), u32.from_address(target).value]


def launch_blocking(rng, value):
    os.environ["CUDA_LAUNCH_BLOCKING"] = value
    start()
    spinner, stream, device, graph = Spinner(), make("cuStreamCreate", 1), alloc(64), u64()
    yield "launch", spinner.waits(stream)
    call("cuStreamBeginCapture_v2", stream, 0)
    yield "captured launch", try_launch(spinner.kernel, 1, 1, spinner.flag, stream=stream)
    call("cuStreamEndCapture", stream, graph)
    executable = make("cuGraphInstantiateWithFlags", graph.value, 0)
    spinner.words[:] = 0, 0
    yield "graph", [status("cuGraphLaunch", executable, stream), spinner.words[1]]
    spinner.words[0] = 1
    call("cuMemsetD8Async", device, 0, 64, stream)
    call("cuCtxSynchronize")
    if value == "1":
        yield "fault", try_launch(load(STORE)[1], 1, 1, 0, 0, stream=stream)


def with_variable(rng, name, value):
    os.environ |= {name: value, "CUDA_CACHE_DISABLE": "1"}
    yield "start", status("cuInit", 0)
    if status("cuDeviceGet", i32(), 0) == "SUCCESS":
        start()
        yield "loading mode", get("cuModuleGetLoadingMode", i32)
        yield "load PTX", status("cuModuleLoadData", u64(), HEADER + STORE)


for value in "0", "1", "2", "true":
    add(f"launch_blocking.{value}", launch_blocking, value, context=False)
for setting in [
    "CUDA_MODULE_LOADING=EAGER", "CUDA_MODULE_LOADING=eager", "CUDA_MODULE_LOADING=other", "CUDA_MODULE_DATA_LOADING=EAGER",
    "CUDA_DISABLE_PTX_JIT=1", "CUDA_DISABLE_JIT=1", "CUDA_FORCE_PTX_JIT=1", "CUDA_DEVICE_ORDER=PCI_BUS_ID",
    "CUDA_DEVICE_ORDER=other", "CUDA_DEVICE_MAX_CONNECTIONS=0", "CUDA_SCALE_LAUNCH_QUEUES=other",
]:  # fmt: skip
    add(setting, with_variable, *setting.split("="), context=False)
