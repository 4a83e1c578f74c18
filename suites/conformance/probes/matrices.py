"""Warp-wide matrix instructions: the layout of each fragment, and how tensor cores round their sums."""

import numpy as np
from driver import call, download, launch, load, upload
from probes.instructions import spellings
from registry import Observation, add

WARPS = 8
THREADS = 32 * WARPS
FLOATS = {
    "f16": (5, 10),
    "bf16": (8, 7),
    "tf32": (8, 23),
    "f32": (8, 23),
    "f64": (11, 52),
    "e4m3": (4, 3),
    "e5m2": (5, 2),
}


def width(kind):
    return 1 + sum(FLOATS[kind]) if kind in FLOATS else int(kind[1:])


def random_bits(rng, shape, bits):
    return rng.randint(0, 1 << 64, shape, np.uint64) >> np.uint64(64 - bits)


def floats(rng, kind, count):
    """Each warp has its own range: near one, wide, subnormal, huge, and with zeros, infinities and NaNs."""
    exponent, fraction = FLOATS[kind]
    bias, top = (1 << exponent - 1) - 1, (1 << exponent) - 1
    tiny = (0, bias // 2 + 2)
    ranges = [
        (bias, bias + 1),
        (bias - 3, bias + 3),
        (bias - 7, bias + 6),
        (0, 3),
        tiny,
        (0, top),
        (bias - 1, bias + 2),
        (bias - 1, bias + 2),
    ]
    powers = np.stack([rng.randint(low, high, (32, count)) for low, high in ranges]).astype(np.uint64)
    values = powers << np.uint64(fraction) | random_bits(rng, powers.shape, fraction)
    values[6][rng.rand(32, count) < 0.8] = 0
    special = rng.rand(32, count) < 0.03
    values[7][special] = rng.choice(
        np.uint64([0, top << fraction, top << fraction, (top + 1 << fraction) - 1]), special.sum()
    )
    values |= random_bits(rng, powers.shape, 1) << np.uint64(exponent + fraction)
    return values.reshape(THREADS, count)


def fragment(rng, kind, registers):
    """A row of registers for each thread."""
    if kind == "s32":  # some sums overflow
        return random_bits(rng, (THREADS, registers), 1) << np.uint64(31) ^ np.uint64(0x7FFFFFFF) - random_bits(
            rng, (THREADS, registers), 16
        )
    if kind not in FLOATS:
        return random_bits(rng, (THREADS, registers), 32)
    packed = max(32 // width(kind), 1)
    values = floats(rng, kind, registers * packed).reshape(THREADS, registers, packed)
    return np.bitwise_or.reduce(values << np.arange(packed, dtype=np.uint64) * np.uint64(width(kind)), axis=2)


def vector(name, count):
    return "{" + ", ".join(f"{name}{index}" for index in range(count)) + "}"


def run(body, bits, sources, results, memory=None):
    """Run `body` on the registers in `sources`. `tile` is shared memory that starts as `memory`, as does `[mem]`."""
    names = [f"{name}{index}" for name, values in sources.items() for index in range(values.shape[1])]
    inputs = np.hstack([*sources.values(), np.zeros((THREADS, 1), np.uint64)])
    memory = np.zeros(THREADS * 8, np.uint32) if memory is None else memory
    loads = " ".join(
        f".reg .b{bits} {name}; ld.global.b{bits} {name}, [from+{8 * at}];" for at, name in enumerate(names)
    )
    stores = " ".join(f"st.global.b{bits} [to+{bits // 8 * at}], d{at};" for at in range(results))
    module, kernel = load(f""".visible .entry probe(.param .u64 in, .param .u64 out, .param .u64 memory) {{
  .reg .b32 t, w, warp, at; .reg .b64 from, to, mem, own; .reg .b{bits} d<9>; .shared .align 128 .b8 tile[{THREADS * 32}];
  mov.u32 t, %tid.x; shr.u32 warp, t, 5; ld.param.u64 mem, [memory];
  ld.param.u64 from, [in]; mad.wide.u32 from, t, {inputs[0].nbytes}, from;
  ld.param.u64 to, [out]; mad.wide.u32 to, t, {bits // 8 * results}, to;
  {loads}
  {body};
  {stores} ret;
}}""")
    out, scratch = upload(np.zeros((THREADS, results + 1), f"u{bits // 8}")), upload(memory)
    launch(kernel, 1, THREADS, upload(inputs), out, scratch)
    if results:
        yield Observation("d", download(out, (THREADS, results), f"u{bits // 8}"))
    else:
        yield Observation("memory", download(scratch, memory.shape, memory.dtype))
    call("cuModuleUnload", module)


def sizes(name):
    shape = next(part for part in name.split(".") if part[0] == "m" and part[1].isdigit())
    return map(int, shape[1:].replace("n", " ").replace("k", " ").split())


def types(name):
    return [part for part in name.split(".") if part in FLOATS or part in ("s32", "s8", "u8", "s4", "u4", "b1")]


def registers(kind, elements):
    return max(elements * min(width(kind), 32) // 1024, 1)


def multiply(rng, name, kinds, counts, tail="", **more):
    d, a, b, c = (vector(*pair) for pair in zip("dabc", counts))
    sources = {letter: fragment(rng, kind, count) for letter, kind, count in zip("abc", kinds[1:], counts[1:])}
    yield from run(f"{name} {d}, {a}, {b}, {c}{tail}", 64 if kinds[0] == "f64" else 32, sources | more, counts[0])


def mma(rng, name, addend=True):
    (m, n, k), kinds = sizes(name), types(name)
    products = 4 if (m, n, k, kinds[1]) == (8, 8, 4, "f16") else 1
    counts = [registers(kind, products * size) for kind, size in zip(kinds, (m * n, m * k, k * n, m * n))]
    zeros = {} if addend else {"c": np.zeros((THREADS, counts[3]), np.uint64)}
    yield from multiply(rng, name, kinds, counts, **zeros)


def sparse_mma(rng, name, selector):
    (m, n, k), kinds = sizes(name), types(name)
    counts = [registers(kind, size) for kind, size in zip(kinds, (m * n, m * k // 2, k * n, m * n))]
    choices = [0x4, 0xE] if kinds[1] == "tf32" else [0x4, 0x8, 0xC, 0x9, 0xD, 0xE]
    nibbles = rng.choice(np.uint64(choices), (THREADS, 1, 8)) << np.arange(0, 32, 4, dtype=np.uint64)
    yield from multiply(rng, name, kinds, counts, f", e0, {selector}", e=nibbles.sum(axis=2))


def wmma_registers(name, role, kind):
    m, n, k = sizes(name)
    return 8 if kind == "f16" and role in "ab" else registers(kind, {"a": m * k, "b": k * n}.get(role, m * n))


def wmma(rng, name):
    kinds = types(name)
    kinds = kinds if len(kinds) == 4 else [kinds[0], "f16", "f16", kinds[1]]
    yield from multiply(rng, name, kinds, [wmma_registers(name, *pair) for pair in zip("dabc", kinds)])


def wmma_transfer(rng, name, padded):
    """Each warp has 4 KiB of memory."""
    (kind,), role = types(name), name.split(".")[2]
    count, bits = wmma_registers(name, role, kind), 64 if kind == "f64" else 32
    stride = f", {max(32, 256 // width(kind)) if width(kind) > 16 else max(64, 256 // width(kind))}" if padded else ""
    place = "mad.wide.u32 own, warp, 4096, mem"
    if role == "d":
        values = np.tile(np.arange(1, 32 * count + 1, dtype=np.uint64).reshape(32, count), (WARPS, 1))
        values = values * np.uint64(2) | values * np.uint64(2) + np.uint64(1) << np.uint64(16)
        memory = np.zeros(WARPS * 1024, np.uint32)
        yield from run(f"{place}; {name} [own], {vector('a', count)}{stride}", bits, {"a": values}, 0, memory)
    else:
        memory = np.tile(rng.randint(0, 1 << 32, 1024, np.uint32), WARPS)
        yield from run(f"{place}; {name} {vector('d', count)}, [own]{stride}", bits, {}, count, memory)


def shared_transfer(rng, name):
    """Each lane names a row of its own, in a scrambled order."""
    count = int(name.split(".x")[1][0])
    own = "mov.u32 at, tile; mad.lo.u32 at, t, 16, at"
    scrambled = (
        "mul.lo.u32 w, t, 11; and.b32 w, w, 31; mad.lo.u32 w, warp, 32, w; mov.u32 t, tile; mad.lo.u32 w, w, 16, t"
    )
    row = "[w]" if "shared" in name else "[own]"
    start = f"{own}; st.shared.v4.b32 [at], {vector('a', 4)}; bar.sync 0; {scrambled}; cvt.u64.u32 own, w; cvta.shared.u64 own, own"
    sources = {"a": fragment(rng, "b32", 4), "b": fragment(rng, "b32", 4)}
    if name.startswith("ld"):
        yield from run(f"{start}; {name} {vector('d', count)}, {row}", 32, sources, count)
    else:
        finish = f"bar.sync 0; ld.shared.v4.b32 {vector('d', 4)}, [at]"
        yield from run(f"{start}; {name} {row}, {vector('b', count)}; {finish}", 32, sources, 4)


def each(function, *patterns, **cases):
    for name in (name for pattern in patterns for name in spellings(pattern)):
        short = name.replace(".sync.aligned", "")
        if not cases:
            add(short, function, name)
        for case, argument in cases.items():
            add(f"{short}:{case}", function, name, argument)


MMA, WMMA, SPARSE = "mma.sync.aligned", "wmma.mma.sync.aligned", "mma.sp::ordered_metadata.sync.aligned"
LAYOUT, SHAPE = "(row|col)", "(m16n16k16|m8n32k16|m32n8k16)"
HALVES = "(f16.f16.f16.f16|f32.f16.f16.f32|f32.bf16.bf16.f32)"
BYTES, NIBBLES = "(|.satfinite).s32.(s8.s8|u8.s8).s32", "(|.satfinite).s32.(s4.u4|u4.s4).s32"
each(
    mma,
    f"{MMA}.m8n8k4.{LAYOUT}.{LAYOUT}.(f16.f16.f16.f16|f32.f16.f16.f16|f32.f16.f16.f32)",
    f"{MMA}.(m16n8k8|m16n8k16).row.col.{HALVES}",
    f"{MMA}.(m16n8k4|m16n8k8).row.col.f32.tf32.tf32.f32",
    f"{MMA}.(m16n8k16|m16n8k32).row.col.(f32.e4m3.e4m3.f32|f32.e5m2.e4m3.f32|f16.e4m3.e5m2.f16)",
    f"{MMA}.(m8n8k4|m16n8k4|m16n8k8|m16n8k16).row.col.f64.f64.f64.f64",
    f"{MMA}.m8n8k4.row.col.f64.f64.f64.f64.(rz|rp)",
    f"{MMA}.(m8n8k16|m16n8k16|m16n8k32).row.col{BYTES}",
    f"{MMA}.(m8n8k32|m16n8k32|m16n8k64).row.col{NIBBLES}",
    f"{MMA}.(m8n8k128|m16n8k128|m16n8k256).row.col.s32.b1.b1.s32.(xor|and).popc",
)
each(
    mma,
    f"{MMA}.m16n8k16.row.col.{HALVES}",
    f"{MMA}.m16n8k8.row.col.f32.tf32.tf32.f32",
    f"{MMA}.m16n8k32.row.col.f16.e5m2.e5m2.f16",
    tiny_sums=False,
)
each(
    sparse_mma,
    f"{SPARSE}.(m16n8k16|m16n8k32).row.col.{HALVES}",
    f"{SPARSE}.(m16n8k8|m16n8k16).row.col.f32.tf32.tf32.f32",
    f"{SPARSE}.m16n8k32.row.col.s32.s8.u8.s32",
    f"{SPARSE}.m16n8k64.row.col.s32.s4.u4.s32",
    first=0,
    second=1,
)
each(sparse_mma, "mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", fourth=3)
each(
    sparse_mma,
    f"{SPARSE}.m16n8k64.row.col.(satfinite.s32.u8.s8.s32|f32.e4m3.e5m2.f32)",
    f"{SPARSE}.m16n8k128.row.col.s32.u4.s4.s32",
    first=0,
)
each(
    wmma,
    f"{WMMA}.{LAYOUT}.{LAYOUT}.{SHAPE}.(f32.f32|f32.bf16.bf16.f32|s32.s8.s8.s32)",
    f"{WMMA}.row.col.{SHAPE}.(f16.f16|f16.f32|f32.f16|s32.u8.u8.s32.satfinite)",
    f"{WMMA}.(row.col|col.row).(m16n16k8.f32.tf32.tf32.f32|m8n8k4.f64.f64.f64.f64|m8n8k4.rm.f64.f64.f64.f64)",
    f"{WMMA}.row.col.m8n8k32.s32.(s4.s4.s32|u4.u4.s32.satfinite)",
    "wmma.mma.(xor|and).popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32",
)
each(
    wmma_transfer,
    f"wmma.load.(a|b).sync.aligned.{LAYOUT}.{SHAPE}.(f16|bf16|s8)",
    f"wmma.load.(a|b).sync.aligned.{LAYOUT}.(m16n16k8.tf32|m8n8k4.global.f64)",
    "wmma.load.(a.sync.aligned.row|b.sync.aligned.col).(m8n8k32.u4|m8n8k128.b1)",
    f"wmma.(load.c|store.d).sync.aligned.{LAYOUT}.{SHAPE}.(f16|f32|s32)",
    f"wmma.(load.c|store.d).sync.aligned.{LAYOUT}.(m16n16k8.f32|m8n8k4.f64|m8n8k32.s32|m8n8k128.global.s32)",
    dense=False,
    padded=True,
)
each(
    shared_transfer,
    "(ld|st)matrix.sync.aligned.m8n8.(x1|x2|x4)(|.trans).shared.b16",
    "(ld|st)matrix.sync.aligned.m8n8.x2.b16",
)
