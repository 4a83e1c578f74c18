"""The rest of the texture and surface instructions: offsets, halves, views, queries, reductions, indirect references."""

import ctypes
import dataclasses
import itertools

import numpy as np
from driver import (
    FORMATS,
    Array3D,
    KernelNode,
    Resource,
    Sampler,
    alloc,
    call,
    download,
    dtype,
    fill_array,
    get,
    i32,
    launch,
    load,
    make,
    parameters,
    read_array,
    start,
    status,
    struct,
    try_launch,
    u32,
    u64,
    upload,
)
from probes import sampling, texref
from probes.sampling import BORDER, CLAMP, FILTERS, GEOMETRY, INTEGER, MODES, NORMALIZED, SEAMLESS, SRGB, SURFACE
from registry import Observation, add, probe

View = struct(
    format=i32, width=u64, height=u64, depth=u64,
    first_level=u32, last_level=u32, first_layer=u32, last_layer=u32, reserved=u32 * 16,
)  # fmt: skip
SIZES = ["width", "height", "depth"]
VIEW_FORMATS = ["u8", "s8", "u16", "s16", "u32", "s32", "f16", "f32"]
NORMALIZED_FORMATS = {"u8": 0xC0, "u16": 0xC3, "s8": 0xC6, "s16": 0xC9}


def view_format(format, channels):
    return 1 + 3 * VIEW_FORMATS.index(format) + channels // 2


@dataclasses.dataclass
class Fetch(sampling.Texture):
    offset: tuple = ()
    returns: str = ""  # the instruction's result type, where it is not the texture's own
    view: tuple = ()  # format, channels, first and last level, first and last layer
    normalized_format: bool = False

    @property
    def result(self):
        return self.returns or super().result


def kernel_for(t):
    text = sampling.kernel_for(t)
    if t.offset:
        text = text.replace(";\n  st.global", f", {{{', '.join(map(str, t.offset))}}};\n  st.global")
    if t.returns == "f16x2":
        text = text.replace("v4.f16x2.f32 {v0, v1, v2, v3}", "v2.f16x2.f32 {v0, v1}")
        text = text.replace("st.global", "mov.b32 v2, 0; mov.b32 v3, 0; st.global")
    return text


def store(t, levels):
    if not t.normalized_format:
        return sampling.store(t, levels)
    format = NORMALIZED_FORMATS[t.format] + t.channels // 2
    array = make("cuArray3DCreate_v2", Array3D(*t.size, format, t.channels, 0))
    fill_array(array, levels[0])
    return Resource(0, array)


def bind(t, module, resource):
    if not t.view:
        return sampling.bind(t, module, resource)
    sampler = Sampler(t.address, t.linear, t.flags, t.anisotropy, t.mip_linear, t.bias, *t.level_range, t.border)
    return make("cuTexObjectCreate", resource, sampler, View(view_format(*t.view[:2]), *t.size, *t.view[2:]))


def sample(t, levels, points):
    module, kernel = load(kernel_for(t))
    out = alloc(len(points) * 16)
    launch(kernel, len(points) // 256, 256, upload(points), out, bind(t, module, store(t, levels)))
    return download(out, (len(points), 4), np.uint32)


def random_case(rng, t):
    levels, points = [sampling.random_texels(rng, t, n) for n in range(t.levels)], sampling.random_points(rng, t)
    yield Observation("texels", sample(t, levels, points), inputs=points)


def case(name, **fields):
    add(name, random_case, Fetch(**{"via": "obj", "channels": 1} | fields))


MIP = {"storage": "mip", "levels": 4, "flags": NORMALIZED, "instruction": "tex.level", "size": (24, 16, 0)}
OFFSETS = {"1d": (-3,), "2d": (7, -8), "3d": (1, -2, 3, 0), "a2d": (-1, 2)}
for (filter, linear), (mode, code) in itertools.product(FILTERS.items(), MODES.items()):
    common = {"linear": linear, "address": (code,) * 3, "flags": NORMALIZED}
    for geometry, offset in OFFSETS.items():
        case(f"offset.{geometry}.{mode}.{filter}", geometry=geometry, offset=offset, **common)
    case(f"gather.{mode}.{filter}", instruction="tld4.r", offset=(2, -1), **common)
    case(f"cube.{mode}.{filter}", geometry="cube", **common)
for filter, linear in FILTERS.items():
    case(f"offset.texels.{filter}", offset=(2, -3), linear=linear)
    case(f"offset.mip.{filter}", offset=(2, -3), linear=linear, mip_linear=linear, **MIP)
    for format in ("f32", "f16", "u8", "s8", "u16", "s16"):
        case(f"half.{format}.{filter}", format=format, channels=4, returns="f16x2", linear=linear)
    for format, channels in zip(NORMALIZED_FORMATS, (4, 2, 1, 4)):
        common = {"format": format, "channels": channels, "normalized_format": True, "linear": linear}
        case(f"normalized.{format}.{filter}", **common)
        case(f"normalized.{format}.{filter}.read_as_integer", flags=INTEGER, **common)
    for width in (8192, 8193, 16384, 16385, 65536, 65537, 131072):
        case(f"wide.{width}.{filter}", geometry="1d", size=(width, 0, 0), flags=NORMALIZED, linear=linear)
    case(f"wide.tall.{filter}", size=(5, 40001, 0), flags=NORMALIZED, linear=linear)
    for format in ("u8", "s8", "u16", "s16", "f16"):
        common = {"format": format, "linear": linear}
        case(f"volume.{format}.{filter}", geometry="3d", **common)
        case(f"seamless.{format}.{filter}", geometry="cube", flags=NORMALIZED | SEAMLESS, **common)
    for channels in (1, 2, 4):
        common = {"format": "u8", "channels": channels, "flags": SRGB, "linear": linear}
        case(f"srgb.x{channels}.{filter}", address=(BORDER, CLAMP, CLAMP), border=(0.3, 0.01, 0.9, 0.5), **common)
for name, fields in {
    "2": {"anisotropy": 2}, "6": {"anisotropy": 6}, "10": {"anisotropy": 10}, "bias": {"bias": 0.4},
    "level_clamp": {"level_range": (0.6, 1.3)}, "point": {"linear": False}, "nearest_level": {"mip_linear": False},
    "u8": {"format": "u8"}, "f16": {"format": "f16"}, "wrap": {"address": (0, 2, 0)},
    "flat": {"storage": "array", "levels": 1}, "layered": {"geometry": "a2d", "size": (24, 16, 3)},
}.items():  # fmt: skip
    common = {"instruction": "tex.grad", "linear": True, "mip_linear": True, "anisotropy": 16}
    case(f"anisotropy.{name}", **MIP | common | fields)
for geometry, size in {"a1d": (24, 0, 3), "cube": (16, 16, 6), "acube": (8, 8, 12)}.items():
    common = {"instruction": "tex.grad", "linear": True, "mip_linear": True, "anisotropy": 4}
    case(f"gradient.{geometry}", **MIP | common | {"geometry": geometry, "size": size})
for format in ("u8", "s16", "u32", "s32"):
    common = {"format": format, "channels": 2, "flags": INTEGER, "linear": True}
    case(f"filtered_integers.{format}", address=(BORDER, CLAMP, CLAMP), border=(300.7, -2.5, 0, 0), **common)
case("srgb.volume", geometry="3d", format="u8", channels=4, flags=SRGB, linear=True)
case("mip.clamp_reversed", level_range=(2.5, 1.25), mip_linear=True, **MIP)
case("mip.unnormalized", **MIP | {"flags": 0, "address": (0, 2, 0)})
case("buffer.float_coordinates", storage="buffer", geometry="1d")
case("layered.integer_coordinates", geometry="a2d", coordinate="s32")
case("offset.integer_coordinates", offset=(2, -3), coordinate="s32")
case("gather.integers", instruction="tld4.r", format="s16", flags=INTEGER)
case("gather.missing_channel", instruction="tld4.a", channels=2)
case("view.format", format="u32", view=("u8", 4, 0, 0, 0, 0), returns="f32", linear=True)
case("view.bits", view=("u16", 2, 0, 0, 0, 0), flags=INTEGER, returns="u32")
case("view.levels", view=("f32", 1, 1, 2, 0, 0), linear=True, mip_linear=True, **MIP)
case("view.layers", geometry="a2d", size=(9, 7, 5), view=("f32", 1, 0, 0, 1, 3))


def other_geometry(rng, t, geometry):
    module, kernel = load(kernel_for(dataclasses.replace(t, geometry=geometry)))
    resource, points = store(t, [sampling.random_texels(rng, t, 0)]), sampling.random_points(rng, t)
    launch(kernel, 1, 256, upload(points), out := alloc(4096), bind(t, module, resource))
    yield Observation("texels", download(out, (256, 4), np.uint32), inputs=points)


for stored, fetched in [("1d", "2d"), ("2d", "a2d"), ("2d", "3d"), ("a1d", "1d"), ("a2d", "2d"), ("acube", "cube")]:
    add(f"geometry.{stored}_as_{fetched}", other_geometry, Fetch(geometry=stored, channels=1), fetched)


def wide_range(rng, t):
    levels = [sampling.random_texels(rng, t, n) for n in range(t.levels)]
    levels = [np.ldexp(texels, rng.randint(-20, 10, texels.shape)).astype(texels.dtype) for texels in levels]
    points = sampling.random_points(rng, t, 1024)
    yield Observation("texels", sample(t, levels, points), inputs=points)


for format in ("f32", "f16"):
    common = MIP | {"format": format, "channels": 2, "linear": True, "mip_linear": True}
    add(f"wide_range.volume.{format}", wide_range, Fetch(**common | {"geometry": "3d", "size": (8, 8, 8)}))
    add(f"wide_range.anisotropy.{format}", wide_range, Fetch(**common | {"instruction": "tex.grad", "anisotropy": 16}))


@probe
def srgb_border(rng):
    t = Fetch(via="obj", format="u8", flags=SRGB, address=(BORDER,) * 3)
    (module, kernel), resource = load(kernel_for(t)), store(t, [sampling.random_texels(rng, t, 0)])
    outside, out = upload(np.full(12, -9, np.float32)), alloc(64 * 16)
    for index, border in enumerate(rng.uniform(-0.05, 1.05, (64, 4)) ** 3):
        launch(
            kernel,
            1,
            1,
            outside,
            out + 16 * index,
            bind(dataclasses.replace(t, border=tuple(border)), module, resource),
        )
    yield "colours", download(out, (64, 4), np.float32)


def query(rng, t, names):
    handle = "tex" if t.via == "ref" else "h"
    for name in names:
        level = ", 2" if name.startswith("level") else ""
        module, kernel = load(f""".global .texref tex;
.visible .entry probe(.param .u64 out, .param .u64 object) {{
  .reg .b32 v; .reg .b64 p, h; ld.param.u64 p, [out]; ld.param.u64 h, [object];
  txq.{name}.b32 v, [{handle}]{level}; st.u32 [p], v; ret;
}}""")
        out, levels = alloc(4), [sampling.random_texels(rng, t, n) for n in range(t.levels)]
        launch(kernel, 1, 1, out, bind(t, module, store(t, levels)))
        yield name, int(download(out, 1, np.uint32)[0])


# The card loads no kernel that asks for anything else.
for geometry in GEOMETRY:
    add(f"query.{geometry}", query, Fetch(geometry=geometry, via="obj"), SIZES)
add("query.mip", query, Fetch(**MIP), SIZES + [f"level.{name}" for name in SIZES])
add("query.rows", query, Fetch(storage="rows"), SIZES)
add("query.buffer", query, Fetch(storage="buffer", geometry="1d"), SIZES)


def on_surface(instruction, format, channels, texels, points, geometry="2d"):
    """Thread t holds row t of `points` in c0..c3 and v0..v3 (w is v0 and v1). Returns the v's and the surface."""
    _, kernel = load(f""".visible .entry probe(.param .u64 io, .param .u64 object) {{
  .reg .b32 t, c<4>, v<4>; .reg .b64 p, h, w; .reg .b16 s;
  mov.u32 t, %tid.x; ld.param.u64 h, [object]; ld.param.u64 p, [io]; mad.wide.u32 p, t, 32, p;
  ld.global.v4.b32 {{c0, c1, c2, c3}}, [p]; ld.global.v4.b32 {{v0, v1, v2, v3}}, [p+16]; mov.b64 w, {{v0, v1}};
  {instruction};
  st.global.v4.b32 [p+16], {{v0, v1, v2, v3}}; ret;
}}""")
    depth, height, row = texels.shape
    size = row // channels // dtype(format[0]).itemsize, height, depth * (geometry != "2d")
    array = make("cuArray3DCreate_v2", Array3D(*size, format[1], channels, SURFACE | GEOMETRY[geometry][1]))
    fill_array(array, texels)
    io = upload(points)
    launch(kernel, 1, len(points), io, make("cuSurfObjectCreate", Resource(0, array)))
    return download(io, points.shape, np.uint32)[:, 4:], read_array(array, *texels.shape)


def surface_points(rng, xs, ys):
    points = rng.randint(-(2**31), 2**31, (len(xs) * len(ys), 8), np.int64).astype(np.int32)
    points[:, :2] = list(itertools.product(xs, ys))
    return points


def reduction(rng, operation, format):
    wide, by_sample = "64" in operation, operation[0] == "p"
    step = 1 if by_sample else 8 if wide else 4
    points = np.vstack([surface_points(rng, range(-step, 9 * step, step), range(-1, 4)) for _ in range(3)])
    instruction = f"sured.{operation}.zero [h, {{c0, c1}}], {'w' if wide else 'v0'}"
    texels = rng.randint(0, 256, (1, 3, 32), np.uint8)
    yield "reduced", on_surface(instruction, (format, FORMATS[format]), 1 + wide, texels, points)[1]


for operation in "add.2d.u32 add.2d.u64 min.2d.s32 max.2d.u32 min.2d.u64 max.2d.s64 and.2d.b32 or.2d.b32".split():
    add(f"sured.b.{operation}", reduction, f"b.{operation}", "u32")
for operation, format in itertools.product(("add.2d.b32", "min.2d.b32", "max.2d.b64"), ("u32", "s32")):
    add(f"sured.p.{operation}.{format}", reduction, f"p.{operation}", format)

ACCESSES = {
    1: "b8.{} {{s}}, [h, {{c0, c1}}]; cvt.u32.u16 v0, s", 2: "b16.{} {{s}}, [h, {{c0, c1}}]; cvt.u32.u16 v0, s",
    4: "b32.{} {{v0}}, [h, {{c0, c1}}]", 8: "v2.b32.{} {{v0, v1}}, [h, {{c0, c1}}]",
    16: "v4.b32.{} {{v0, v1, v2, v3}}, [h, {{c0, c1}}]",
}  # fmt: skip


def surface_width(rng, size, mode):
    """Accesses narrower and wider than the 4-byte texels of a surface whose rows are 44 bytes."""
    points, texels = (
        surface_points(rng, range(-size, 49, size), range(-1, 3)),
        rng.randint(0, 256, (1, 2, 44), np.uint8),
    )
    yield "loaded", on_surface(f"suld.b.2d.{ACCESSES[size].format(mode)}", ("u32", 3), 1, texels, points)[0]


for size, mode in itertools.product(ACCESSES, ("clamp", "zero")):
    add(f"suld.{size}_bytes.{mode}", surface_width, size, mode)


def surface_layer(rng, mode):
    points, texels = surface_points(rng, [4], [1] * 8), rng.randint(0, 256, (3, 2, 16), np.uint8)
    points[:, 3] = [0, 2, 3, 100, 65536, 65537, -1, -65535]
    instruction = f"suld.b.a2d.b32.{mode} {{v0}}, [h, {{c3, c0, c1, c1}}]"
    yield "loaded", on_surface(instruction, ("u32", 3), 1, texels, points, "a2d")[0]


for mode in ("clamp", "zero"):
    add(f"suld.layer.{mode}", surface_layer, mode)


def formatted_store(rng, format, code):
    points = surface_points(rng, range(32), range(4))
    if format[0] == "f" or code >= 0xC0:
        points[:, 4:] = rng.uniform(-1.2, 1.2, (128, 4)).astype(np.float32).view(np.int32)
        points[:2, 4:] = np.float32([[np.nan, np.inf, -np.inf, -0.0], [1e-40, 1e6, 1e-6, 0.5]]).view(np.int32)
    else:
        points[:, 4:] >>= rng.randint(0, 32, (128, 4))
    texels = np.zeros((1, 4, 128 * dtype(format).itemsize), np.uint8)
    instruction = "sust.p.2d.v4.b32.trap [h, {c0, c1}], {v0, v1, v2, v3}"
    yield "stored", on_surface(instruction, (format, code), 4, texels, points)[1]


for format, code in FORMATS.items():
    add(f"sust.p.{format}", formatted_store, format, code)
for format, code in NORMALIZED_FORMATS.items():
    add(f"sust.p.normalized.{format}", formatted_store, format, code + 2)


def surface_query(rng, geometry):
    texels, points = np.zeros((1 + 4 * (geometry != "2d"), 3, 48), np.uint8), np.zeros((1, 8), np.int32)
    for name in SIZES:
        yield name, int(on_surface(f"suq.{name}.b32 v0, [h]", ("s16", 9), 2, texels, points, geometry)[0][0, 0])


for geometry in ("2d", "3d", "a2d"):
    add(f"suq.{geometry}", surface_query, geometry)


def surface_fault(rng, instruction, x):
    start()
    try:
        points, texels = np.int32([[x, 0, 0, 0, 1, 2, 3, 4]]), np.arange(32, dtype=np.uint8).reshape(1, 2, 16)
        loaded, stored = on_surface(instruction, ("u32", 3), 1, texels, points)
        yield "result", f"{loaded.tolist()} {stored.tolist()}"
    except RuntimeError as error:
        yield "result", str(error)


for name, instruction, x in [
    ("load_past_the_end", "suld.b.2d.b32.trap {v0}, [h, {c0, c1}]", 16),
    ("store_before_the_start", "sust.b.2d.b32.trap [h, {c0, c1}], {v0}", -4),
    ("misaligned", "suld.b.2d.b32.trap {v0}, [h, {c0, c1}]", 6),
    ("misaligned_with_zero", "suld.b.2d.b32.zero {v0}, [h, {c0, c1}]", 6),
    ("clamped_store", "sust.b.2d.b32.clamp [h, {c0, c1}], {v0}", 40),
]:
    add(f"surface.{name}", surface_fault, instruction, x, context=False)


def bind_values(tex, first):
    call("cuTexRefSetAddress_v2", None, tex, upload(np.arange(first, first + 4, dtype=np.float32)), 16)


@probe
def reference_passed_to_a_function(rng):
    module, kernel = load(""".global .texref first; .global .texref second;
.func (.param .f32 value) fetch(.param .u64 texture, .param .u32 at) {
  .reg .b32 t; .reg .b64 h; .reg .f32 v<4>; ld.param.u64 h, [texture]; ld.param.u32 t, [at];
  tex.1d.v4.f32.s32 {v0, v1, v2, v3}, [h, {t}]; st.param.f32 [value], v0; ret;
}
.visible .entry probe(.param .u64 out) {
  .reg .b32 t; .reg .b64 p, a, b; .reg .f32 v; .reg .pred low;
  mov.u32 t, %tid.x; ld.param.u64 p, [out]; mad.wide.u32 p, t, 4, p;
  mov.u64 a, first; mov.u64 b, second; setp.lt.u32 low, t, 2; selp.b64 a, a, b, low;
  { .param .u64 texture; .param .u32 at; .param .f32 value; st.param.u64 [texture], a; st.param.u32 [at], t;
    call (value), fetch, (texture, at); ld.param.f32 v, [value]; }
  st.global.f32 [p], v; ret;
}""")
    bind_values(make("cuModuleGetTexRef", module, "first"), 10)
    bind_values(make("cuModuleGetTexRef", module, "second"), 20)
    yield "fetch", str(texref.fetched(kernel, 4))


@probe
def reference_in_a_capture(rng):
    (tex, kernel), out, stream = texref.reference(), alloc(16), make("cuStreamCreate", 0)
    bind_values(tex, 10)
    call("cuStreamBeginCapture_v2", stream, 2)
    yield "launch", try_launch(kernel, 1, 4, out, stream=stream)
    yield "end", status("cuStreamEndCapture", stream, u64())


@probe
def reference_in_a_graph(rng):
    (tex, kernel), out, graph = texref.reference(), alloc(16), make("cuGraphCreate", 0)
    bind_values(tex, 10)
    arguments = parameters([out])
    node = KernelNode(kernel, (1, 1, 1), (4, 1, 1), 0, ctypes.addressof(arguments))
    yield "add", status("cuGraphAddKernelNode_v2", u64(), graph, None, 0, node)


@probe
def reference_with_another_format(rng):
    """The reference's format is set after the bind, and differs from the array's."""
    t = Fetch(format="u8", returns="u32", flags=INTEGER)
    levels, points = [sampling.random_texels(rng, t, 0)], upload(sampling.random_points(rng, t))
    for format, channels in [("s8", 4), ("u32", 1)]:
        module, kernel = load(kernel_for(t))
        bind(t, module, store(t, levels))
        call("cuTexRefSetFormat", make("cuModuleGetTexRef", module, "tex"), FORMATS[format], channels)
        yield (
            f"launch as {format}x{channels}",
            try_launch(kernel, 1, 256, points, out := upload(np.zeros(1024, np.uint32)), 0),
        )
        yield f"{format}x{channels}", download(out, (256, 4), np.uint32)


@probe
def initialised_reference(rng):
    t = Fetch(geometry="1d", channels=1)
    fields = "filter_mode = linear, addr_mode_0 = wrap, addr_mode_1 = clamp_to_border, normalized_coords = 1"
    module, kernel = load(kernel_for(t).replace(".texref tex;", f".texref tex = {{ {fields} }};"))
    tex = make("cuModuleGetTexRef", module, "tex")
    modes = [get("cuTexRefGetAddressMode", i32, tex, dim) for dim in range(3)]
    yield "state", str([*modes, *(get(f"cuTexRefGet{name}", i32, tex) for name in ("FilterMode", "Flags"))])
    call("cuTexRefSetArray", tex, store(t, [sampling.random_texels(rng, t, 0)]).handle, 1)
    launch(kernel, 1, 256, upload(sampling.random_points(rng, t)), out := alloc(4096), 0)
    yield "texels", download(out, (256, 4), np.float32)


@probe
def object_getters(rng):
    array = texref.array("u8", 4)
    given = Sampler((0, 2, 3), 1, 0x12, 40, 1, 0.3, 1.5, 99.0, (0.25, -1, 7, 0.1))
    for label, view in [("plain", None), ("view", View(view_format("u32", 1), 8, 8, 0))]:
        handle = make("cuTexObjectCreate", Resource(0, array), given, view)
        call("cuTexObjectGetResourceDesc", resource := Resource(), handle)
        yield f"{label} resource", [resource.type, resource.handle == array]
        call("cuTexObjectGetTextureDesc", sampler := Sampler(), handle)
        yield f"{label} sampler", np.frombuffer(sampler, np.uint32)[:14].tolist()
        result = status("cuTexObjectGetResourceViewDesc", found := View(), handle)
        yield f"{label} view", [result, *np.frombuffer(found, np.uint32)[:12].tolist()]
        yield f"{label} destroy", status("cuTexObjectDestroy", handle)
    for address in [(3, 3, 3), (3, 1, 1), (1, 1, 3), (1, 1, 1)]:
        given.address, given.flags = address, 0
        call("cuTexObjectGetTextureDesc", sampler, make("cuTexObjectCreate", Resource(0, array), given, None))
        yield f"sampler with modes {address}", np.frombuffer(sampler, np.uint32)[:14].tolist()
    yield "destroy 0", [status("cuTexObjectDestroy", 0), status("cuSurfObjectDestroy", 0)]
    yield "describe 0", status("cuTexObjectGetResourceDesc", Resource(), 0)


@probe
def view_errors(rng):
    def create(resource, *view):
        return status("cuTexObjectCreate", u64(), resource, Sampler(), View(*view))

    flat, levels, bytes4 = Resource(0, texref.array()), Resource(1, texref.mipmapped()), view_format("u8", 4)
    for label, resource, *view in [
        ("no format", flat, 0, 8, 8, 0), ("narrower texels", flat, 1, 8, 8, 0), ("format 99", flat, 99, 8, 8, 0),
        ("other width", flat, bytes4, 4, 8, 0), ("no size", flat, bytes4), ("depth 1", flat, bytes4, 8, 8, 1),
        ("levels of a flat array", flat, bytes4, 8, 8, 0, 0, 1), ("layers of a flat array", flat, bytes4, 8, 8, 0, 0, 0, 0, 1),
        ("levels reversed", levels, bytes4, 8, 8, 0, 2, 1), ("levels past the last", levels, bytes4, 8, 8, 0, 1, 4),
        ("linear memory", Resource(2, alloc(512), FORMATS["f32"], 1, 512), bytes4, 128),
    ]:  # fmt: skip
        yield label, create(resource, *view)


@probe
def surface_errors(rng):
    module, _ = load(".global .surfref surf;\n.visible .entry probe() { ret; }")
    surf, plain = make("cuModuleGetSurfRef", module, "surf"), texref.array()
    writable = make("cuArray3DCreate_v2", Array3D(8, 8, 0, FORMATS["u32"], 1, SURFACE))
    yield "unbound", status("cuSurfRefGetArray", u64(), surf)
    yield "unknown name", status("cuModuleGetSurfRef", u64(), module, "other")
    yield "a surface's name as a texture", status("cuModuleGetTexRef", u64(), module, "surf")
    for label, array, flags in [("plain", plain, 0), ("null", 0, 0), ("flags 1", writable, 1), ("fine", writable, 0)]:
        yield f"bind {label}", status("cuSurfRefSetArray", surf, array, flags)
    yield "bound", make("cuSurfRefGetArray", surf) == writable
    for label, resource in [
        ("plain", Resource(0, plain)), ("null", Resource(0, 0)), ("mipmapped", Resource(1, texref.mipmapped())),
        ("linear memory", Resource(2, alloc(512), FORMATS["f32"], 1, 512)),
    ]:  # fmt: skip
        yield f"object of {label}", status("cuSurfObjectCreate", u64(), resource)


@probe
def resource_errors(rng):
    def create(resource, **sampler):
        return status("cuTexObjectCreate", u64(), resource, Sampler(**sampler), None)

    base, f32 = alloc(4096), FORMATS["f32"]
    for label, resource in [
        ("empty buffer", Resource(2, base, f32, 1, 0)), ("buffer past its allocation", Resource(2, base, f32, 1, 1 << 24)),
        ("null buffer", Resource(2, 0, f32, 1, 512)), ("format 7", Resource(2, base, 7, 1, 512)),
        ("buffer too wide", Resource(2, base, 1, 1, 1 << 32)), ("no rows", Resource(3, base, f32, 1, 8, 0, 32)),
        ("width 0", Resource(3, base, f32, 1, 0, 4, 32)), ("pitch below a row", Resource(3, base, f32, 1, 16, 4, 32)),
        ("rows past their allocation", Resource(3, base, f32, 1, 16, 60000, 512)), ("buffer +256", Resource(2, base + 256, f32, 1, 512)),
    ]:  # fmt: skip
        yield label, create(resource)
    yield "normalized buffer", create(Resource(2, base, 0xC0, 1, 512))
    yield "normalized rows", create(Resource(3, base, 0xC0, 1, 8, 8, 128))
    yield "half rows", create(Resource(3, base, FORMATS["f16"], 1, 8, 8, 128), filter=1)
    yield "byte rows", create(Resource(3, base, FORMATS["u8"], 1, 8, 8, 128), filter=1)
    flat = Resource(0, texref.array())
    for name, value in [("address", (4, 0, 0)), ("mip_filter", 2), ("flags", 4), ("flags", 0x40), ("flags", 0x80)]:
        yield f"{name} {value}", create(flat, **{name: value})
    for format, channels in [(0xC0, 1), (0xC0, 2), (0xC2, 4), (0xC2, 1), (0xC2, 0)]:
        yield (
            f"array of {format:#x} x{channels}",
            status("cuArray3DCreate_v2", u64(), Array3D(8, 8, 0, format, channels)),
        )
    for flags in (0x10, 0x20, 0x200, 8 | 1):
        yield f"array flags {flags:#x}", status("cuArray3DCreate_v2", u64(), Array3D(8, 8, flags & 1, f32, 1, flags))
    yield "destroy null", [status("cuArrayDestroy", 0), status("cuMipmappedArrayDestroy", 0)]
    yield "describe null", status("cuArray3DGetDescriptor_v2", Array3D(), 0)
    yield "destroy a level", status("cuArrayDestroy", make("cuMipmappedArrayGetLevel", texref.mipmapped(), 1))
    yield "level of null", status("cuMipmappedArrayGetLevel", u64(), 0, 0)
