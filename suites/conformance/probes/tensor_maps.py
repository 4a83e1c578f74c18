"""Tensor maps: what the driver refuses, and which bytes a copy through one moves."""

import numpy as np
from driver import alloc, download, i32, load, status, try_launch, u32, u64, upload
from registry import add, probe

from .clusters import COUNTED, awkward_floats, wait

TYPES = "u8 u16 u32 s32 u64 s64 f16 f32 f64 bf16 f32ftz tf32 tf32ftz".split()
SIZES = dict(zip(TYPES, [1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4]))
TILE, TENSOR = 4096, 65536


def blank(misalignment=0):
    room = np.zeros(384, np.uint8)
    return room[-room.ctypes.data % 128 + misalignment :][:128]


def array(kind, values):
    return None if values is None else (kind * 8)(*values)


def encode(out, address, sizes, box, kind="u16", strides=None, steps=(1,) * 6, interleave=0, swizzle=0, promotion=0,
           fill=0, corners=None, rank=None):  # fmt: skip
    """Im2col if it has `corners`, and then the box is the channels and the pixels. Strides are dense unless given."""
    if strides is None:
        unit = 8 << interleave if interleave else SIZES.get(kind, 4)
        strides = np.cumprod([-(-unit * sizes[0] // 16) * 16, *sizes[1:]], dtype=object).tolist()
    kind = TYPES.index(kind) if kind in TYPES else kind
    tensor = out, kind, len(sizes) if rank is None else rank, address, array(u64, sizes), array(u64, strides)
    layout = array(u32, steps), interleave, swizzle, promotion, fill
    if corners is None:
        return status("cuTensorMapEncodeTiled", *tensor, array(u32, box), *layout)
    return status("cuTensorMapEncodeIm2col", *tensor, *(array(i32, corner) for corner in corners), *box, *layout)


def refusals(rng, valid, changes):
    address = alloc(4096)
    for name, values in changes.items():
        forms = [{"out": blank(), "address": address} | valid | {name: value} for value in values]
        yield name, " ".join(encode(**form) for form in forms)
    yield "alignment of the map", [encode(blank(by), address, **valid) for by in (8, 32, 64)]
    yield "alignment of the tensor", [encode(blank(), address + by, **valid) for by in (8, 16, 32)]


CHANGES = {
    "out": [None],
    "address": [0, 16, 1 << 48, 1 << 56, 1 << 57, 1 << 63],
    "kind": range(18),
    "rank": range(7),
    "sizes": [(0, 8, 8), (1, 1, 1), (64, 0, 8), (64, 8, 1 << 31), (64, 8, 1 << 32), (64, 8, (1 << 32) + 1)],
    "strides": [(0, 0), (16, 16), (8, 1024), (144, 1024), (128, 1032), (128, (1 << 40) - 32), (128, 1 << 40)],
    "steps": [None, (0, 1, 1), (2, 1, 1), (8, 8, 8), (9, 1, 1), (1, 0, 1), (1, 1, 9)],
    "interleave": range(4),
    "swizzle": range(8),
    "promotion": range(5),
    "fill": range(3),
}
BOXES = [None, (0, 1, 1), (1, 1, 1), (4, 1, 1), (8, 0, 1), (12, 1, 1), (16, 4, 4), (24, 4, 4), (256, 1, 1), (264, 1, 1)]
BOXES += [
    (8, 256, 1),
    (8, 257, 1),
    (256, 256, 1),
    (256, 227, 2),
    (256, 228, 2),
    (256, 229, 2),
    (256, 256, 2),
    (256, 256, 256),
]
PIXELS = [
    (0, 8),
    (1, 8),
    (4, 8),
    (8, 0),
    (24, 8),
    (256, 8),
    (264, 8),
    (8, 1024),
    (8, 1025),
    (256, 456),
    (256, 457),
    (256, 1024),
]
for name, layout in {"plain": {}, "swizzled": {"swizzle": 1}, "nan": {"fill": 1, "kind": "f16"}, "interleaved_16": {"interleave": 1},
                     "interleaved_32": {"interleave": 2, "swizzle": 1}}.items():  # fmt: skip
    add(f"refusals.tiled.{name}", refusals, {"sizes": (64, 8, 8), "box": (16, 4, 4)} | layout, CHANGES | {"box": BOXES})
    add(f"refusals.im2col.{name}", refusals, {"sizes": (64, 8, 8), "box": (16, 8), "corners": [(0,), (0,)]} | layout,
        CHANGES | {"box": PIXELS})  # fmt: skip


@probe
def refusals_of_corners(rng):
    address = alloc(4096)
    for rank, most in [(3, 32767), (4, 127), (5, 15)]:
        pairs = [
            (-most - 1, most),
            (-most - 2, 0),
            (0, most + 1),
            (most, most),
            (most + 1, most),
            (-most - 1, -most - 1),
        ]
        pairs += [(7, 0), (8, 0), (9, 0), (0, -7), (0, -8), (4, -4), (3, -4)]
        for axis in range(rank - 2):
            corners = [[[0] * axis + [each] for each in pair] for pair in pairs]
            yield (
                f"{rank} {axis}",
                " ".join(encode(blank(), address, (8,) * rank, (8, 8), corners=each) for each in corners),
            )
    yield (
        "sizes",
        [encode(blank(), address, (8, 4, 12, 2), (8, 8), corners=[lower, (0, 0)]) for lower in [(6, 0), (0, 6)]],
    )


@probe
def replaced_address(rng):
    address, (plain, interleaved) = alloc(4096), (blank(), blank())
    encode(plain, address, (64, 8, 8), (16, 4, 4))
    encode(interleaved, address, (64, 8, 8), (16, 4, 4), interleave=2, swizzle=1)
    for name, out in {"plain": plain, "interleaved": interleaved}.items():
        yield (
            name,
            [status("cuTensorMapReplaceAddress", out, to) for to in (0, address + 8, address + 16, 1 << 57, address)],
        )


def kernel_of(body, top="", parameter=""):
    """One warp has the words of `source` in `tile`, and saves it to `out`, and then n. The c are the coordinates."""
    text = f""".version 8.8 .target sm_90a .address_size 64 {top}
.extern .shared .align 1024 .b8 tile[];
.visible .entry probe(.param .u64 map_, .param .u64 numbers, .param .u64 source, .param .u64 out {parameter}) {{
  .reg .b32 c<5>, t, n, x, at, bar, start; .reg .b16 o<3>; .reg .b64 map, p, l; .reg .pred q, first;
  ld.param.u64 map, [map_]; ld.param.u64 p, [numbers]; mov.u32 t, %tid.x; setp.eq.u32 first, t, 0; mov.u32 n, 0;
  {"".join(f"ld.global.u32 c{axis}, [p+{4 * axis}];" for axis in range(5))}
  {"".join(f"ld.global.u16 o{axis}, [p+{20 + 4 * axis}];" for axis in range(3))}
  ld.global.u32 start, [p+32]; mov.u32 x, tile; add.u32 start, start, x; add.u32 bar, x, {4 * TILE};
  {each_chunk("source", "ld.global.v2.u64 {a, b}, [l]; st.shared.v2.u64 [at], {a, b};")}
  @first mbarrier.init.shared.b64 [bar], 1; fence.proxy.async; bar.sync 0;
  {body}
  bar.sync 0; {each_chunk("out", "ld.shared.v2.u64 {a, b}, [at]; st.global.v2.u64 [l], {a, b};")}
  @first st.global.u32 [p+{TILE}], n;
}}"""
    return load(text)[1]


def each_chunk(pointer, move):
    return f"""{{ .reg .b64 a, b; ld.param.u64 p, [{pointer}]; mul.lo.u32 x, t, 16;
  chunk: mov.u32 at, tile; add.u32 at, at, x; cvt.u64.u32 l, x; add.u64 l, l, p; {move}
  add.u32 x, x, 512; setp.lt.u32 q, x, {TILE}; @q bra chunk; }}"""


def place(rank):
    return f"[map, {{{', '.join(f'c{axis}' for axis in range(rank))}}}]"


def loading(rank, is_im2col=False):
    """Expects too many bytes, and makes up for them 16 at a time, which leaves in n how many the copy counted."""
    mode, offsets = (".im2col", f", {{{', '.join(f'o{axis}' for axis in range(rank - 2))}}}") if is_im2col else ("", "")
    return f"""@!first bra done; mov.u32 n, {TILE + 16}; mbarrier.arrive.expect_tx.shared.b64 _, [bar], n;
  cp.async.bulk.tensor.{rank}d.shared::cluster.global{mode}.{COUNTED} [start], {place(rank)}, [bar]{offsets};
  {wait(tries=400)}
  more: mbarrier.complete_tx.shared.b64 [bar], 16; sub.s32 n, n, 16; mbarrier.test_wait.parity.shared.b64 q, [bar], 0;
  setp.gt.and.s32 q, n, 0, !q; @q bra more; done:"""


def storing(rank, is_im2col=False, reducer=None):
    name = "cp.reduce.async" if reducer else "cp.async"
    modes = f".{reducer}" * bool(reducer) + ".im2col_no_offs" * is_im2col
    return f"""@first {name}.bulk.tensor.{rank}d.global.shared::cta{modes}.bulk_group {place(rank)}, [start];
  cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""


def perform(kernel, map_, tile, at, offsets=(), shift=0, *more):
    """The status, and the tile with the count of bytes after it."""
    numbers = np.array([*(*at, 0, 0, 0, 0)[:5], *(*offsets, 0, 0, 0)[:3], shift], np.int32)
    out = alloc(TILE + 4)
    result = try_launch(kernel, 1, 32, map_, upload(numbers), upload(tile), out, *more, shared=4 * TILE + 256)
    result = status("cuCtxSynchronize") if result == "SUCCESS" else result
    return result, download(out, TILE // 2 + 2, np.uint16) if result == "SUCCESS" else None


def copies(rng, places, store=False, reducer=None, floats=False, shift=0, offsets=(), body=None, **layout):
    """Each 16 bits of the source hold their own number, from 1, unless they are `floats`."""
    numbered, untouched = np.arange(1, TENSOR // 2 + 1, dtype=np.uint16), np.full(TENSOR // 2, 0xEEEE, np.uint16)
    if floats:
        numbered = awkward_floats(rng, (TENSOR // 4,)).view(np.uint16)
        untouched[: TILE // 2] = awkward_floats(rng, (TILE // 4,)).view(np.uint16)
    tensor, tile = (untouched, numbered) if store else (numbered, untouched)
    rank, is_im2col = len(layout["sizes"]), "corners" in layout
    kernel = kernel_of(body or (storing(rank, is_im2col, reducer) if store else loading(rank, is_im2col)))
    for at in places:
        address, map_ = upload(tensor), blank()
        if (result := encode(map_, address, **layout)) == "SUCCESS":
            result, after = perform(kernel, upload(map_), tile[: TILE // 2], at, offsets, shift)
        if result != "SUCCESS":
            yield f"{at}", result
            return
        yield f"{at}", download(address, TENSOR // 2, np.uint16) if store else after


def both_ways(name, places, **layout):
    add(f"load.{name}", copies, places, **layout)
    layout.pop("offsets", None)
    add(f"store.{name}", copies, [at for at in places if min(at) >= 0], store=True, **layout)


both_ways("1d", [(0,), (72,), (-8,), (200,)], sizes=(100,), box=(64,))
both_ways("2d", [(0, 0), (24, 17), (-8, -3), (64, 0)], sizes=(37, 20), box=(24, 6))
both_ways("3d", [(16, 1, 2), (16, 4, 5), (0, -1, -1)], sizes=(41, 6, 7), box=(32, 3, 4), kind="u8")
both_ways("4d", [(4, 1, 2, 0), (0, 4, 3, 2), (-4, 0, 0, -1)], sizes=(9, 5, 4, 3), box=(8, 2, 3, 2), kind="u32")
both_ways("5d", [(0, 0, 0, 0, 0), (2, 2, 1, 2, 1)], sizes=(5, 3, 2, 3, 2), box=(4, 2, 2, 2, 2), kind="f64")
both_ways("padded_rows", [(8, 2, 1)], sizes=(20, 5, 3), strides=(4096, 64), box=(16, 4, 2))
add("load.repeated_rows", copies, [(0, 1)], sizes=(16, 4), strides=(0,), box=(16, 4))
for steps in [(1, 2, 1), (1, 3, 2), (2, 1, 1), (3, 2, 1)]:
    both_ways(f"steps.{steps}", [(0, 0, 0), (16, 15, 3), (-8, -3, 0)], sizes=(40, 20, 5), box=(48, 7, 3), steps=steps)
for swizzle in (1, 2, 3):
    for width in [8 << narrower for narrower in range(swizzle + 1)] + [24] * (swizzle > 1):
        both_ways(f"swizzle_{swizzle}.{width}", [(8, 1), (64, 25)], sizes=(77, 30), box=(width, 19), swizzle=swizzle)
    both_ways(
        f"swizzle_{swizzle}.shifted", [(0, 0)], sizes=(77, 30), box=(8 << swizzle, 12), swizzle=swizzle, shift=384
    )
for interleave, swizzle in [(1, 0), (1, 1), (1, 3), (2, 1)]:
    layout = {"interleave": interleave, "swizzle": swizzle}
    for box in [(8, 3, 2), (3, 2, 2), (16, 2, 1)]:
        both_ways(
            f"interleave_{interleave}.{swizzle}.{box}",
            [(0, 0, 0), (8, 3, 1), (1, 0, 0), (-2, -1, 0)],
            sizes=(12, 5, 3),
            box=box,
            **layout,
        )
    both_ways(
        f"interleave_{interleave}.{swizzle}.4d",
        [(0, 1, 1, 1)],
        sizes=(12, 5, 3, 3),
        box=(8, 2, 2, 2),
        kind="u32",
        **layout,
    )
    both_ways(
        f"interleave_{interleave}.{swizzle}.steps",
        [(0, 0, 0)],
        sizes=(12, 5, 3),
        box=(8, 4, 2),
        steps=(2, 2, 1),
        **layout,
    )
    both_ways(f"interleave_{interleave}.{swizzle}.im2col", [(0, 0, 0, 0), (2, 1, 1, 0)], sizes=(6, 5, 3, 2), box=(8 * interleave, 20),
              corners=[(0, 0), (-1, -1)], offsets=(1, 1), **layout)  # fmt: skip
for kind in TYPES[6:]:
    both_ways(f"floats.{kind}", [(0, 0), (32, 3)], sizes=(45, 4), box=(32, 4), kind=kind, fill=1, floats=True)
for kind in TYPES:
    for reducer in ["add", "min", "max", "inc", "dec", "and", "or", "xor"]:
        add(
            f"reduce.{kind}.{reducer}",
            copies,
            [(0, 1)],
            store=True,
            reducer=reducer,
            floats=True,
            sizes=(48, 4),
            box=(64, 4),
            kind=kind,
        )

both_ways(
    "im2col.3d",
    [(0, 0, 0), (8, 5, 1), (0, -2, 0)],
    sizes=(20, 9, 3),
    box=(16, 20),
    corners=[(-2,), (-1,)],
    offsets=(1,),
)
both_ways("im2col.4d", [(0, 0, 0, 0), (8, 3, 2, 1), (0, -1, -2, 0)], sizes=(16, 6, 5, 2), box=(8, 64),
          corners=[(-1, -2), (-2, 1)], offsets=(2, 1))  # fmt: skip
both_ways("im2col.5d", [(0, 0, 0, 0, 0), (0, 2, 1, 1, 0)], sizes=(8, 4, 3, 3, 2), box=(8, 50),
          corners=[(-1, 0, -1), (0, -1, -1)], offsets=(1, 0, 2))  # fmt: skip
both_ways("im2col.whole", [(0, 0, 0, 0), (8, 3, 2, 1)], sizes=(20, 6, 5, 2), box=(16, 40), corners=[(0, 0), (0, 0)])
both_ways(
    "im2col.inside",
    [(0, 1, 1, 0), (0, 0, 0, 0), (0, 5, 4, 0)],
    sizes=(8, 6, 5, 2),
    box=(8, 30),
    corners=[(1, 1), (-1, -1)],
)
for steps in [(1, 2, 3, 1), (1, 1, 1, 2), (2, 1, 1, 1)]:
    both_ways(f"im2col.steps.{steps}", [(0, 0, 0, 0), (0, 1, 2, 0), (0, -1, -1, 0)], sizes=(16, 7, 5, 4), box=(16, 60),
              corners=[(-1, -1), (-1, -1)], steps=steps)  # fmt: skip
for width in (32, 64):
    both_ways(
        f"im2col.swizzled.{width}",
        [(0, 1, 0, 0)],
        sizes=(70, 5, 4, 2),
        box=(width, 24),
        corners=[(0, 0), (0, 0)],
        swizzle=3,
    )

PLAIN = {"sizes": (64, 16), "box": (16, 4)}
IMAGE = {"sizes": (8, 6, 2), "box": (8, 8), "corners": [(-1,), (0,)]}
for name, (at, options) in {
    "misaligned_tile": ((0, 0), PLAIN | {"shift": 64}),
    "misaligned_source": ((0, 0), PLAIN | {"shift": 16, "store": True}),
    "past_shared_memory": ((0, 0), PLAIN | {"shift": 65536}),
    "misaligned_coordinate": ((4, 0), PLAIN),
    "misaligned_coordinate_of_store": ((4, 0), PLAIN | {"store": True}),
    "negative_store": ((-8, 0), PLAIN | {"store": True}),
    "negative_row_of_store": ((0, -1), PLAIN | {"store": True}),
    "negative_pixel_of_store": ((0, -1, 0), IMAGE | {"store": True}),
    "lower_rank": ((0, 0), PLAIN | {"body": loading(1)}),
    "higher_rank": ((0, 0), PLAIN | {"body": loading(3)}),
    "tiled_as_im2col": ((0, 0, 0), {"sizes": (8, 6, 2), "box": (8, 2, 2), "body": loading(3, True)}),
    "im2col_as_tiled": ((0, 0, 0), IMAGE | {"body": loading(3)}),
    "unmapped_tensor": ((0, 1), PLAIN | {"strides": (1 << 39,)}),
    "misaligned_map": ((0, 0), PLAIN | {"body": "add.u64 map, map, 32;" + loading(2)}),
    "unmapped_map": ((0, 0), PLAIN | {"body": "mov.u64 map, 4096;" + loading(2)}),
}.items():
    add(f"fault.{name}", copies, [at], **options)


def edited(rng, fields, from_zeros):
    """A kernel copies the map, or zeros, to shared memory, replaces fields, publishes it and loads through it."""
    edits = "".join(f"@first tensormap.replace.tile.{field.replace(' ', '.shared::cta.b1024.b' + bits(field) + ' [at], ', 1)};"
                    for field in fields)  # fmt: skip
    kernel = kernel_of(f"""add.u32 at, bar, 128; mad.wide.u32 l, t, 4, map; ld.global.u32 x, [l]; {"mov.u32 x, 0;" * from_zeros}
  mad.lo.u32 n, t, 4, at; st.shared.u32 [n], x; bar.sync 0; ld.param.u64 l, [other]; {edits} bar.sync 0;
  tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [map], [at], 128;
  fence.proxy.tensormap::generic.acquire.gpu [map], 128; {loading(2)}""", parameter=", .param .u64 other")  # fmt: skip
    address, map_ = upload(np.arange(1, TENSOR // 2 + 1, dtype=np.uint16)), blank()
    encode(map_, address, (40, 12), (16, 8), kind="f16")
    result, tile = perform(kernel, upload(map_), np.zeros(TILE, np.uint8), (32, 6), (), 0, address + 4096)
    yield "tile", tile if result == "SUCCESS" else result


def bits(field):
    return "64" if field.startswith(("global_address", "global_stride")) else "32"


EDITS = [
    "global_address l",
    "box_dim 0, 32",
    "box_dim 1, 3",
    "global_dim 0, 37",
    "global_dim 1, 9",
    "global_stride 0, 256",
]
EDITS += ["element_stride 1, 2", "elemtype 2", "swizzle_mode 1", "fill_mode 1"]
for field in EDITS:
    add(f"replace.{field}", edited, [field], False)
for number in range(13):
    add(f"replace.type_{number}", edited, [f"elemtype {number}"], False)
add("replace.everything", edited, [*EDITS[:7], "rank 1", "element_stride 0, 1", "elemtype 6", "interleave_layout 0",
                                   "swizzle_mode 2", "fill_mode 0"], True)  # fmt: skip


@probe
def map_as_a_parameter(rng):
    kernel = kernel_of("cvta.param.u64 map, whole; prefetch.tensormap [map];" + loading(2),
                       parameter=", .param .align 64 .b8 whole[128]")  # fmt: skip
    address, map_ = upload(np.arange(1, TENSOR // 2 + 1, dtype=np.uint16)), blank()
    encode(map_, 16, (40, 12), (16, 8))
    yield "replaced", status("cuTensorMapReplaceAddress", map_, address)
    out, zeros = alloc(TILE + 4), upload(np.zeros(TILE, np.uint8))
    slots = np.array([0, zeros, zeros, out], np.uint64)
    pointers = (u64 * 5)(*(slots.ctypes.data + 8 * np.arange(4)).tolist(), map_.ctypes.data)
    status("cuLaunchKernel", kernel, 1, 1, 1, 32, 1, 1, 4 * TILE + 256, 0, pointers, None)
    yield "tile", download(out, TILE // 2 + 2, np.uint16)
