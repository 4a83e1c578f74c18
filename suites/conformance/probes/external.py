"""External memory and semaphores, as far as they can be had without a graphics API."""

import os

import numpy as np
from driver import Access, Array3D, call, download, get, i32, make, status, struct, u32, u64
from probes.partitions import Properties
from registry import probe

SIZE = 2 << 20
Memory = struct(type=i32, fd=u64, name=u64, size=u64, flags=u32, reserved=u32 * 16)
Buffer = struct(offset=u64, size=u64, flags=u32, reserved=u32 * 16)
Mipmaps = struct(offset=u64, array=Array3D, levels=u32, reserved=u32 * 16)
Semaphore = struct(type=i32, fd=u64, name=u64, flags=u32, reserved=u32 * 16)


def exported():
    """The address of some memory, and a descriptor for it."""
    memory = make("cuMemCreate", SIZE, Properties(type=1, handleTypes=1, locationType=1), 0)
    address = make("cuMemAddressReserve", SIZE, 0, 0, 0)
    call("cuMemMap", address, SIZE, 0, memory, 0)
    call("cuMemSetAccess", address, SIZE, Access(1, 0, 3), 1)
    return address, get("cuMemExportToShareableHandle", i32, memory, 1, 0)


@probe
def importing(rng):
    for label, fields in {
        "plain": {}, "dedicated": {"flags": 1}, "other flags": {"flags": 2}, "empty": {"size": 0},
        "smaller": {"size": 4096}, "larger": {"size": 2 * SIZE}, "no type": {"type": 0}, "Windows": {"type": 2},
        "a pipe": {"fd": os.pipe()[0]},
    }.items():  # fmt: skip
        yield (
            label,
            status("cuImportExternalMemory", u64(), Memory(**{"type": 1, "fd": exported()[1], "size": SIZE} | fields)),
        )
    for kind in 0, 1, 2, 9:
        yield (
            f"a pipe as semaphore {kind}",
            status("cuImportExternalSemaphore", u64(), Semaphore(type=kind, fd=os.pipe()[0])),
        )


@probe
def buffers(rng):
    address, descriptor = exported()
    memory = get("cuImportExternalMemory", u64, Memory(type=1, fd=descriptor, size=SIZE))
    if isinstance(memory, str):
        yield "import", memory
        return
    for offset, size, flags in (
        (0, SIZE, 0),
        (0, SIZE + 1, 0),
        (0, 0, 0),
        (4, 4, 0),
        (256, 4, 0),
        (SIZE, 4, 0),
        (0, 4, 1),
    ):
        yield (
            f"{size} at {offset}, flags {flags}",
            status("cuExternalMemoryGetMappedBuffer", u64(), memory, Buffer(offset, size, flags)),
        )
    buffer = make("cuExternalMemoryGetMappedBuffer", memory, Buffer(4096, 4096))
    for side in 16, 1024:
        mipmaps = Mipmaps(array=Array3D(Width=side, Height=side, Format=1, NumChannels=4), levels=1)
        yield f"array of {side}", status("cuExternalMemoryGetMappedMipmappedArray", u64(), memory, mipmaps)
    yield "destroy", status("cuDestroyExternalMemory", memory)
    call("cuMemsetD32_v2", buffer, 7, 2)
    yield "the exporter sees", download(address + 4096, 2, np.uint32).tolist()
    yield "free", status("cuMemFree_v2", buffer)
