"""The block-compressed formats BC1 to BC7, as arrays and as views."""

import dataclasses

import numpy as np
from driver import (
    ARRAY,
    HOST,
    Array2D,
    Array3D,
    Copy3D,
    Resource,
    Sampler,
    alloc,
    call,
    download,
    fill_array,
    get,
    launch,
    load,
    make,
    read_array,
    status,
    u64,
    upload,
)
from probes import sampling
from probes.sampling import BORDER, CUBEMAP, GATHER, GEOMETRY, INTEGER, LAYERED, NORMALIZED, SRGB, SURFACE, WRAP
from probes.textures import View
from registry import Observation, add, probe

# name: the array's format, its channels, the bytes of a block, and the view's format
CODECS = {
    "bc1": (145, 4, 8, 25), "bc1_srgb": (146, 4, 8, 0), "bc2": (147, 4, 16, 26), "bc2_srgb": (148, 4, 16, 0),
    "bc3": (149, 4, 16, 27), "bc3_srgb": (150, 4, 16, 0), "bc4": (151, 1, 8, 28), "bc4_signed": (152, 1, 8, 29),
    "bc5": (153, 2, 16, 30), "bc5_signed": (154, 2, 16, 31), "bc6": (155, 3, 16, 32), "bc6_signed": (156, 3, 16, 33),
    "bc7": (157, 4, 16, 34), "bc7_srgb": (158, 4, 16, 0),
}  # fmt: skip
U32 = 3


@dataclasses.dataclass
class Blocks(sampling.Texture):
    codec: str = "bc1"
    as_view: bool = False


def in_blocks(size):
    return (-(-size[0] // 4), -(-size[1] // 4), size[2])


def random_blocks(rng, t, level):
    depth, height, width, _ = t.shape(level)
    if t.as_view:
        width, height = (4 * max(extent >> level, 1) for extent in in_blocks(t.size)[:2])
    blocks = rng.randint(0, 256, (*in_blocks((width, height, depth))[::-1], CODECS[t.codec][2]), np.uint8)
    if t.codec.startswith("bc7"):
        # The lowest set bit is the mode.
        blocks[..., 0] = (blocks[..., 0] | 1).astype(np.uint32) << rng.randint(0, 9, blocks.shape[:3]) & 255
    if t.codec.startswith("bc6"):
        blocks[..., 0] |= 2 * (rng.rand(*blocks.shape[:3]) < 0.7).astype(np.uint8)
    return blocks


def store(t, levels):
    format, channels, size, _ = CODECS[t.codec]
    flags = GEOMETRY[t.geometry][1] | GATHER * t.instruction.startswith("tld4")
    description = Array3D(*t.size, format, channels, flags)
    if t.as_view:
        description = Array3D(*in_blocks(t.size), U32, size // 4, flags)
    if t.storage == "array":
        fill_array(array := make("cuArray3DCreate_v2", description), levels[0])
        return Resource(0, array)
    mipmapped = make("cuMipmappedArrayCreate", description, t.levels)
    for level, blocks in enumerate(levels):
        fill_array(make("cuMipmappedArrayGetLevel", mipmapped, level), blocks)
    return Resource(1, mipmapped)


def sample(t, levels, points):
    (module, kernel), resource, out = load(sampling.kernel_for(t)), store(t, levels), alloc(len(points) * 16)
    if t.as_view:
        sampler = Sampler(t.address, t.linear, t.flags, t.anisotropy, t.mip_linear, t.bias, *t.level_range, t.border)
        last_layer = t.size[2] - 1 if t.geometry == "a2d" else 0
        view = View(CODECS[t.codec][3], *t.size, 0, t.levels - 1, 0, last_layer)
        texture = make("cuTexObjectCreate", resource, sampler, view)
    else:
        texture = sampling.bind(t, module, resource)
    launch(kernel, len(points) // 256, 256, upload(points), out, texture)
    return download(out, (len(points), 4), np.uint32)


def centres(width, height):
    points = np.zeros((height, width, 12), np.float32)
    points[..., 1], points[..., 0] = np.mgrid[:height, :width] + 0.5
    return points.reshape(-1, 12)


def every_texel(rng, t):
    yield "texels", sample(t, [random_blocks(rng, t, 0)], centres(*t.size[:2]))


def random_case(rng, t):
    levels, points = [random_blocks(rng, t, n) for n in range(t.levels)], sampling.random_points(rng, t)
    yield Observation("texels", sample(t, levels, points), inputs=points)


def case(name, codec, **fields):
    add(f"{codec}.{name}", random_case, Blocks(**{"via": "obj", "size": (16, 12, 0), "codec": codec} | fields))


MIP = {"storage": "mip", "levels": 5, "flags": NORMALIZED, "instruction": "tex.level", "linear": True}
for codec, (*_, view) in CODECS.items():
    case("srgb_flag", codec, flags=SRGB)
    if not view:
        continue
    side = 64 if codec in ("bc6", "bc6_signed", "bc7") else 32
    add(f"{codec}.texels", every_texel, Blocks(via="obj", size=(side, side, 0), codec=codec))
    case("linear", codec, linear=True, address=(WRAP,) * 3, flags=NORMALIZED)
    case("border", codec, address=(BORDER,) * 3, border=(0.3, -0.6, 0.9, 0.45))
    case("border.linear", codec, address=(BORDER,) * 3, border=(0.3, -0.6, 0.9, 0.45), linear=True)
    case("view", codec, as_view=True, linear=True)
    case("view.srgb_flag", codec, as_view=True, flags=SRGB)
for codec in ("bc1", "bc3", "bc4_signed", "bc5", "bc6", "bc7"):
    case("read_as_integer", codec, flags=INTEGER)
    case("view.read_as_integer", codec, flags=INTEGER, as_view=True)
    case("gather", codec, instruction="tld4.r")
    case("integer_coordinates", codec, coordinate="s32")
    case("volume", codec, geometry="3d", size=(8, 12, 4), linear=True)
    case("mip", codec, **MIP, size=(24, 20, 0), mip_linear=True)
for codec in ("bc1", "bc7"):
    case("view.mip", codec, **MIP | {"levels": 3}, size=(32, 16, 0), as_view=True)
    case("layered", codec, geometry="a2d", size=(8, 8, 3), linear=True)
    case("view.layered", codec, geometry="a2d", size=(8, 8, 3), as_view=True)
    case("cube", codec, geometry="cube", size=(8, 8, 6), linear=True)
    case("reference", codec, via="ref", linear=True)
    case("uneven", codec, size=(10, 7, 0), linear=True)


def created(*description):
    return status("cuArray3DCreate_v2", u64(), Array3D(*description))


@probe
def arrays(rng):
    for codec, (format, *_) in CODECS.items():
        yield f"{codec} by channels", " ".join(created(8, 8, 0, format, channels, 0) for channels in range(1, 5))
    for size in [(8, 0, 0), (8, 1, 0), (6, 8, 0), (8, 6, 0), (2, 2, 0), (8, 8, 3), (131072, 4, 0), (131076, 4, 0)]:
        yield f"size {size}", created(*size, 145, 4, 0)
    for size, flags in [((8, 8, 0), SURFACE), ((8, 0, 2), LAYERED), ((8, 8, 6), CUBEMAP)]:
        yield f"flags {flags}", created(*size, 145, 4, flags)
    mipmapped = make("cuMipmappedArrayCreate", Array3D(24, 20, 0, 145, 4, 0), 9)
    for index in range(6):
        level, found = get("cuMipmappedArrayGetLevel", u64, mipmapped, index), Array3D()
        if not isinstance(level, str):
            call("cuArray3DGetDescriptor_v2", found, level)
        yield f"level {index}", [found.Width, found.Height, found.Format, found.NumChannels]
    memory, srgb = alloc(4096), Resource(0, make("cuArray3DCreate_v2", Array3D(8, 8, 0, 146, 4)))
    yield "sRGB without its flag", status("cuTexObjectCreate", u64(), srgb, Sampler(), None)
    for name, resource in {
        "linear": Resource(2, memory, 145, 4, 64),
        "rows": Resource(3, memory, 145, 4, 8, 8, 32),
    }.items():
        yield f"{name} memory", status("cuTexObjectCreate", u64(), resource, Sampler(), None)
    yield (
        "rows of a reference",
        status("cuTexRefSetAddress2D_v3", make("cuTexRefCreate"), Array2D(8, 8, 145, 4), memory, 32),
    )
    yield (
        "surface",
        status("cuSurfObjectCreate", u64(), Resource(0, make("cuArray3DCreate_v2", Array3D(8, 8, 0, 145, 4)))),
    )
    yield "widest buffer", get("cuDeviceGetTexture1DLinearMaxWidth", u64, 145, 4, 0)


@probe
def copies(rng):
    host = rng.randint(0, 256, (16, 64), np.uint8)
    array = make("cuArray3DCreate_v2", Array3D(16, 12, 0, 145, 4, 0))
    for x, y, width, height in [(0, 0, 32, 3), (0, 0, 32, 4), (0, 0, 32, 12), (0, 0, 40, 1), (8, 1, 16, 2), (4, 0, 8, 1), (0, 0, 4, 1), (0, 3, 8, 1)]:  # fmt: skip
        fill_array(array, np.zeros((1, 3, 4, 8), np.uint8))
        copy = Copy3D(srcMemoryType=HOST, srcHost=host.ctypes.data, srcPitch=64, srcHeight=16, Depth=1)
        copy.dstMemoryType, copy.dstArray, copy.dstXInBytes, copy.dstY = ARRAY, array, x, y
        copy.WidthInBytes, copy.Height = width, height
        yield f"{width} x {height} at {x}, {y}", status("cuMemcpy3D_v2", copy)
        yield f"{width} x {height} at {x}, {y}: blocks", read_array(array, 1, 3, 32)


@probe
def views(rng):
    def viewed(description, format, *size):
        resource = Resource(0, make("cuArray3DCreate_v2", Array3D(*description, 0)))
        return status("cuTexObjectCreate", u64(), resource, Sampler(), View(format, *size))

    for name, format, channels in [("u32", 3, 2), ("u32", 3, 4), ("s32", 10, 2), ("f32", 32, 2), ("u16", 2, 4)]:
        for view in (25, 26):
            yield f"{channels} x {name} as {view}", viewed((4, 3, 0, format, channels), view, 16, 12, 0)
    for size in [(4, 3, 0), (15, 12, 0), (16, 9, 0), (20, 12, 0), (16, 12, 1)]:
        yield f"size {size}", viewed((4, 3, 0, U32, 2), 25, *size)
    for size in [(16, 0, 0), (16, 4, 0)]:
        yield f"a line as {size}", viewed((4, 0, 0, U32, 2), 25, *size)
    yield "a volume", viewed((4, 3, 2, U32, 2), 25, 16, 12, 2)
    for view, size in [(0, (16, 12)), (25, (16, 12)), (25, (64, 48)), (28, (16, 12)), (26, (16, 12)), (14, (4, 3)), (14, (16, 12)), (3, (16, 12))]:  # fmt: skip
        yield f"bc1 as {view}, {size}", viewed((16, 12, 0, 145, 4), view, *size, 0)
