"""Sparse arrays and arrays with deferred mapping: their sizes, and memory mapped into them."""

import itertools

import numpy as np
from driver import (
    Array3D,
    Resource,
    Sampler,
    call,
    download,
    fill_array,
    get,
    i32,
    launch,
    load,
    make,
    read_array,
    status,
    struct,
    u32,
    u64,
    upload,
)
from probes.allocators import PAGE, props
from probes.sampling import CUBEMAP, LAYERED, SURFACE
from registry import probe

SPARSE, DEFERRED = 0x40, 0x80
TILE, TILE_POOL = 1 << 16, 1 << 16
MAP, UNMAP = 1, 2
Properties = struct(tile=u32 * 3, first_in_tail=u32, tail_bytes=u64, flags=u32, reserved=u32 * 4)
Requirements = struct(size=u64, alignment=u64, reserved=u32 * 4)
# For a mip tail, `part` is the layer, padding, and then an offset and a size of two words each.
Mapping = struct(
    type=i32, array=u64, is_tail=i32, padding=u32, part=u32 * 8, operation=i32, handle_type=i32, memory=u64,
    offset=u64, devices=u32, flags=u32, reserved=u32 * 2,
)  # fmt: skip

# A format and its channels, by the bytes of a texel; then BC1 and BC7.
TEXELS = [(1, 1), (2, 1), (3, 1), (3, 2), (3, 4), (145, 4), (157, 4)]
SHAPES = [
    (512, 512, 0, 0), (1000, 300, 0, 0), (16, 16, 0, 0), (128, 128, 0, 0), (260, 2052, 0, 0), (4096, 8, 0, 0),
    (2048, 20, 0, 0), (2048, 36, 0, 0), (2048, 100, 0, 0), (36, 4000, 0, 0), (70000, 0, 0, 0), (9000, 0, 5, LAYERED),
    (64, 64, 64, 0), (100, 40, 70, 0), (256, 256, 3, 0), (8, 8, 8, 0), (512, 512, 3, LAYERED), (300, 200, 5, LAYERED),
    (16, 16, 70, LAYERED), (256, 256, 6, CUBEMAP), (100, 100, 12, CUBEMAP | LAYERED),
]  # fmt: skip


def ask(question, answer, description, levels, *more):
    """An array's answer, or the name of the first error."""
    kind = "cuMipmappedArray" if levels else "cuArray"
    array = get(f"{kind}Create", u64, description, levels) if levels else get("cuArray3DCreate_v2", u64, description)
    if isinstance(array, str):
        return f"{array} at creation"
    result = status(kind + question, answer, array, *more)
    call(f"{kind}Destroy", array)
    return answer if result == "SUCCESS" else result


def properties(description, levels=0):
    found = ask("GetSparseProperties", Properties(), description, levels)
    return (
        found
        if isinstance(found, str)
        else f"{list(found.tile)} {found.first_in_tail} {found.tail_bytes} {found.flags}"
    )


def requirements(description, levels=0):
    found = ask("GetMemoryRequirements", Requirements(), description, levels, 0)
    return found if isinstance(found, str) else f"{found.size} {found.alignment}"


def by_shape(question, flag):
    for (*size, flags), levels in itertools.product(SHAPES, (0, 2, 20)):
        answers = [question(Array3D(*size, *texel, flags | flag), levels) for texel in TEXELS]
        yield f"{size}, flags {flags}, {levels} levels", "; ".join(answers)


@probe
def sparse_properties(rng):
    yield from by_shape(properties, SPARSE)


@probe
def deferred_requirements(rng):
    yield from by_shape(requirements, DEFERRED)


@probe
def flags(rng):
    for name, number in {"sparse": 112, "deferred": 121}.items():
        yield f"{name} arrays are supported", get("cuDeviceGetAttribute", i32, number, 0)
    for flags in (0, SPARSE, DEFERRED, SPARSE | DEFERRED, SPARSE | SURFACE, DEFERRED | SURFACE):
        description = Array3D(256, 256, 0, 3, 1, flags)
        yield f"flags {flags}", f"{properties(description)}; {requirements(description)}"
    for flag in (SPARSE, DEFERRED):
        level = make("cuMipmappedArrayGetLevel", make("cuMipmappedArrayCreate", Array3D(256, 256, 0, 3, 1, flag), 3), 1)
        call("cuArray3DGetDescriptor_v2", found := Array3D(), level)
        yield f"a level's flags with {flag}", found.Flags
        yield f"a level's properties with {flag}", status("cuArrayGetSparseProperties", Properties(), level)
        yield f"a level's needs with {flag}", status("cuArrayGetMemoryRequirements", Requirements(), level, 0)
    yield "larger than the device", properties(Array3D(16384, 16384, 1024, 3, 1, SPARSE))


def pool(flags=TILE_POOL):
    return make("cuMemCreate", PAGE, props(flags=flags), 0)


def mapping(array, memory, offset=0, part=(0,) * 8, **fields):
    operation = MAP if memory else UNMAP
    common = {"array": array, "part": part, "operation": operation, "memory": memory, "offset": offset, "devices": 1}
    return Mapping(**common | fields)


def remap(*args, **fields):
    return status("cuMemMapArrayAsync", mapping(*args, **fields), 1, 0)


def tiles(x, y, width=128, height=128, level=0, layer=0):
    return (level, layer, x, y, 0, width, height, 1)


def fetch(resource, points, linear=False, level=0.0):
    """The first channel at each point, and whether it was resident."""
    _, kernel = load(f""".visible .entry probe(.param .u64 io, .param .u64 object) {{
  .reg .b32 t, c<2>, v<4>; .reg .b64 p, h; .reg .pred resident;
  mov.u32 t, %tid.x; ld.param.u64 h, [object]; ld.param.u64 p, [io]; mad.wide.u32 p, t, 8, p;
  ld.global.v2.b32 {{c0, c1}}, [p];
  tex.level.2d.v4.f32.f32 {{v0, v1, v2, v3}}|resident, [h, {{c0, c1}}], {level};
  selp.f32 v1, 1.0, 0.0, resident; st.global.v2.b32 [p], {{v0, v1}}; ret;
}}""")
    io = upload(np.float32(points))
    launch(
        kernel, 1, len(points), io, make("cuTexObjectCreate", resource, Sampler((1, 1, 1), linear, max_level=15), None)
    )
    return download(io, (len(points), 2), np.float32)


def counting(height, width, first=1):
    return np.arange(first, first + height * width, dtype=np.float32).reshape(1, height, width, 1)


def corners(array):
    return read_array(array, 1, 256, 1024).view(np.float32)[0, 5::128, 7::128].tolist()


@probe
def sparse_levels(rng):
    mipmapped, memory = make("cuMipmappedArrayCreate", Array3D(256, 256, 0, 32, 1, SPARSE), 5), pool()
    levels = [make("cuMipmappedArrayGetLevel", mipmapped, level) for level in range(5)]
    yield "level 1", remap(mipmapped, memory, 0, tiles(0, 0, level=1), type=1)
    yield "a level in the tail", remap(mipmapped, memory, 2 * TILE, tiles(0, 0, 64, 64, level=2), type=1)
    remap(mipmapped, 0, 0, tiles(0, 0, 64, 64, level=2), type=1)
    yield "a level as an array", remap(levels[0], memory, 3 * TILE, tiles(128, 128))
    for offset, size in [(0, 512), (0, 2 * TILE), (TILE, TILE), (0, TILE)]:
        yield f"tail {offset} + {size}", remap(mipmapped, memory, TILE, (0, 0, offset, 0, size, 0), type=1, is_tail=1)
    for index, level in enumerate(levels):
        fill_array(level, counting(256 >> index, 256 >> index, 100000 * index))
    for index in range(5):
        yield f"fetched from {index}", fetch(Resource(1, mipmapped), [(0.3, 0.2)], level=float(index))


@probe
def deferred_texels(rng):
    first, second = (make("cuArray3DCreate_v2", Array3D(256, 256, 0, 32, 1, DEFERRED)) for _ in range(2))
    memory, texture = pool(), Resource(0, first)
    yield "an object before the mapping", status("cuTexObjectCreate", u64(), texture, Sampler(), None)
    remap(first, memory, TILE)
    fill_array(first, counting(256, 256))
    yield "fetched", fetch(texture, [(5.5, 7.5), (200.25, 130.75)], linear=True)
    remap(second, memory, TILE)
    yield "an alias", corners(second)
    remap(first, 0)
    remap(first, memory, 8 * TILE)
    fill_array(first, counting(256, 256, 7))
    yield "apart", [corners(first), corners(second)]
    mipmapped = make("cuMipmappedArrayCreate", Array3D(64, 64, 0, 32, 1, DEFERRED), 3)
    yield "mipmapped", remap(mipmapped, memory, 16 * TILE, type=1)
    fill_array(make("cuMipmappedArrayGetLevel", mipmapped, 2), counting(16, 16))
    yield "fetched from a level", fetch(Resource(1, mipmapped), [(0.3, 0.2)], level=2.0)
